//! Each kind of finding, in C and in Fortran: the defect with its message, and the same code mended.

use crate::harness::{BINARY, Folder, Output, Report, on_two_ranks, program};

/// The case, and what must be found in it.
type Case = (&'static str, &'static [&'static str]);

const C_CASES: &[Case] = &[
    ("not_present", &["not-present b"]),
    ("partially_present", &["partially-present a"]),
    ("host_pointer", &["host-pointer field.values"]),
    ("past_section", &["out-of-bounds b"]),
    ("after_release", &["out-of-bounds buffer"]),
    ("long_clause", &["out-of-bounds b"]),
    ("stale_on_device", &["stale-device-read a"]),
    ("stale_on_host", &["stale-host-read a"]),
    ("never_copied_back", &["stale-host-read a"]),
    ("unset_on_device", &["uninitialized-read b"]),
    ("unset_copied_back", &["uninitialized-read b"]),
    ("unset_private", &["uninitialized-read weights"]),
    ("missing_atomic", &["race counts"]),
    ("false_independent", &["race a"]),
    ("different_values", &["race last"]),
    ("two_queues", &["missing-wait b"]),
    ("read_before_wait", &["missing-wait a"]),
    ("heap_overflow", &["heap-overflow column"]),
    ("copied_each_step", &["redundant-transfer a", "redundant-transfer rate"]),
    ("unread_transfers", &["redundant-transfer a", "redundant-transfer b"]),
    ("unread_updates", &["redundant-transfer a"]),
    ("leaks", &["leak block", "leak freed", "leak kept"]),
    ("stale_globals", &["stale-host-read hits", "stale-host-read levels"]),
    ("stale_text", &["stale-host-read word"]),
    ("shared_counter", &["race hits"]),
    ("loops_in_one_region", &["race b"]),
    ("unset_scalar", &["uninitialized-read sum"]),
    ("struct_members", &["host-pointer mesh->y", "stale-device-read mesh"]),
    ("region_ends_early", &["missing-wait a"]),
    ("stale_firstprivate", &["stale-host-read step"]),
    ("stale_row", &["stale-host-read table"]),
    ("past_private", &["out-of-bounds weights"]),
    ("lost_boundary", &["redundant-transfer a"]),
    ("both_ways_unread", &["redundant-transfer a"]),
    ("device_block_on_host", &["device-pointer block"]),
    ("device_address_in_library", &["device-pointer a"]),
];

const FORTRAN_CASES: &[Case] = &[
    ("not_present", &["not-present a"]),
    ("partially_present", &["partially-present a"]),
    ("host_pointer", &["host-pointer field%values"]),
    ("past_section", &["out-of-bounds u"]),
    ("stale_on_device", &["stale-device-read u"]),
    ("stale_on_host", &["stale-host-read squares"]),
    ("stale_scalar", &["stale-host-read mass"]),
    ("unset_on_device", &["uninitialized-read a"]),
    ("unset_private", &["uninitialized-read flux"]),
    ("missing_private", &["race pair"]),
    ("update_before_wait", &["missing-wait a"]),
    ("heap_overflow", &["heap-overflow column"]),
    ("needless_update", &["redundant-transfer rate"]),
    ("leaks", &["leak a"]),
    ("stale_module_scalar", &["stale-host-read energy"]),
    ("through_intrinsics", &["stale-device-read u", "stale-host-read u"]),
    ("long_clause", &["out-of-bounds a"]),
    ("unset_scalar", &["uninitialized-read scale"]),
    ("continued_statement", &["host-pointer old%values"]),
];

const CAUSES: &[Case] = &[
    ("swapped_members", &["stale-attachment pair.from", "stale-attachment pair.to"]),
    ("swapped_rows", &["stale-attachment rows"]),
    ("counted_twice", &["stale-host-read a"]),
    ("scalar_set_in_a_region", &["lost-write level"]),
    ("sum_through_a_reference", &["lost-write sum"]),
    ("cleared_on_the_host", &["unused-host-write a"]),
    ("virtual_call", &["host-pointer shape"]),
    ("device_address_as_source", &["invalid-call other"]),
    ("pageable_upload", &["missing-wait block"]),
];

/// A folder with a copy of the program, so that messages hold no path.
fn folder_with(source: &str) -> Folder {
    let folder = Folder::new();
    std::fs::copy(program(&format!("findings/{source}")), folder.path(source)).unwrap();
    folder
}

fn defects(report: &Report) -> Vec<String> {
    let mut found = [report.findings("error"), report.findings("warning")].concat();
    found.sort();
    found
}

/// The errors and warnings as the report prints them. Savings in time are the model's, and are left out.
fn messages(output: &Output) -> String {
    let is_defect = |paragraph: &&str| paragraph.starts_with("error[") || paragraph.starts_with("warning[");
    let paragraphs = output.stderr.split("\n\n").filter(is_defect);
    let lines = paragraphs.flat_map(str::lines).filter(|line| !line.contains("to be saved"));
    lines.map(|line| format!("{}\n", line.trim_end())).collect()
}

fn each_defect_is_explained(source: &str, cases: &[Case]) -> String {
    let folder = folder_with(source);
    let explain = |&(case, expected): &Case| {
        let (output, report) = folder.run(&[source, "--", case]);
        assert_eq!(defects(&report), expected, "{case}:\n{}", output.stderr);
        format!("== {case}\n{}", messages(&output))
    };
    cases.iter().map(explain).collect::<Vec<_>>().join("\n")
}

fn mended_code_is_clean(source: &str, cases: &[Case]) {
    let folder = folder_with(source);
    for (case, _) in cases {
        let (output, report) = folder.run(&[source, "-DFIXED", "--", case]);
        assert_eq!(defects(&report), [""; 0], "{case}:\n{}", output.stderr);
        output.succeeds();
    }
}

#[test]
fn c_defects_are_explained() {
    insta::assert_snapshot!(each_defect_is_explained("defects.c", C_CASES));
}

#[test]
fn fortran_defects_are_explained() {
    insta::assert_snapshot!(each_defect_is_explained("defects.F90", FORTRAN_CASES));
}

#[test]
fn causes_are_shown() {
    insta::assert_snapshot!(each_defect_is_explained("causes.cpp", CAUSES));
    mended_code_is_clean("causes.cpp", CAUSES);
}

#[test]
fn a_loop_in_no_region_is_an_orphan_unless_the_device_runs_it() {
    let folder = Folder::new();
    let fill = |name| format!("void {name}(int *a) {{\n#pragma acc loop\nfor (int i = 0; i < 9; i++) a[i] = i;\n}}\n");
    let main =
        "int main() {\nint a[9];\non_host(a);\n#pragma acc parallel copyout(a)\non_device(a);\nreturn a[0];\n}\n";
    folder.write("loops.c", fill("on_host") + &fill("on_device") + main);
    assert_eq!(defects(&folder.run(&["loops.c"]).1), ["orphaned-loop a"]);
}

#[test]
fn mended_c_is_clean() {
    mended_code_is_clean("defects.c", C_CASES);
}

#[test]
fn mended_fortran_is_clean() {
    mended_code_is_clean("defects.F90", FORTRAN_CASES);
}

#[test]
fn innocent_code_is_not_blamed() {
    for source in ["innocent.c", "innocent.f90"] {
        let (output, report) = folder_with(source).run(&[source]);
        assert_eq!(report.findings("error"), [""; 0], "{}", output.stderr);
        assert_eq!(output.succeeds().stdout, "0 wrong\n");
    }
}

#[test]
fn mpi_calls_read_and_write_their_buffers() {
    for (source, collective) in [("messages.c", "gathered"), ("messages.F90", "summed")] {
        let folder = folder_with(source);
        let errors = || {
            let mut found = folder.report("app.rank0.acctrace").findings("error");
            found.sort();
            found
        };
        on_two_ranks(&folder, &[source]);
        let stale = format!("stale-host-read {collective}");
        assert_eq!(errors(), ["missing-wait direct", "stale-device-read unreceived", &stale, "stale-host-read unsent"]);
        assert_eq!(on_two_ranks(&folder, &[source, "-DFIXED"]).stdout, "201 201 201 201\n");
        assert_eq!(errors(), [""; 0]);
    }
}

#[test]
fn findings_do_not_depend_on_the_number_of_threads() {
    let folder = folder_with("defects.c");
    let found = |threads: &str| {
        let mut command = folder.command(BINARY);
        command.env("ACCSCOPE_THREADS", threads).args(["run", "-o", "run.acctrace", "defects.c", "--"]);
        Output::of(command.args(["missing_atomic", "false_independent", "different_values", "unset_private"]));
        folder.report("run.acctrace").0["findings"].clone()
    };
    let alone = found("1");
    assert_eq!(alone.as_array().unwrap().iter().filter(|finding| finding["severity"] == "error").count(), 4);
    assert_eq!(alone, found("5"));
}

#[test]
fn checks_can_be_turned_off() {
    let (output, report) = folder_with("defects.c").run(&["defects.c", "--set", "checks=off", "--", "stale_on_host"]);
    assert_eq!(report.findings("error"), [""; 0]);
    output.succeeds();
}

fn run_c(body: &str, options: &[&str]) -> (Output, Report) {
    let folder = Folder::new();
    folder.write("a.c", format!("#include <stdio.h>\n#include <stdlib.h>\nint main(void) {{\n{body}\n}}\n"));
    folder.run(&[&["a.c"], options].concat())
}

#[test]
fn the_caret_is_on_the_variable_in_a_continued_directive() {
    let (output, _) = run_c(
        "double a[9], b[9];\n#pragma acc parallel loop copyout(a) \\\n  present(b)\nfor (int i = 0; i < 9; i++) a[i] = b[i];",
        &[],
    );
    assert!(output.stderr.contains("6 |   present(b)\n  |           ^"), "{}", output.stderr);
}

#[test]
fn a_store_of_the_value_that_is_there_is_no_race() {
    let store = |value: &str| {
        let body = format!(
            "static int a[4096], b[4096];\n#pragma acc parallel loop copy(a, b)\n\
            for (int i = 1; i < 4096; i++) {{ b[i] = a[i - 1]; a[i] = {value}; }}\nprintf(\"%d\", a[5] + b[5]);"
        );
        run_c(&body, &[]).1.findings("error")
    };
    assert_eq!([store("i >> 20"), store("i")], [vec![], vec!["race a".to_string()]]);
}

#[test]
fn a_tiny_input_shows_a_race_that_one_warp_would_hide() {
    let body = "int a[9] = {1};\n#pragma acc parallel loop copy(a)\nfor (int i = 1; i < 9; i++) a[i] = a[i - 1] + 1;";
    assert_eq!(run_c(body, &[]).1.findings("error"), ["race a"]);
}

#[test]
fn a_heap_that_only_may_overflow_is_a_warning_and_a_tested_malloc_gets_null() {
    let columns = |bytes: &str, test: &str| {
        let body = format!(
            "int served = 0;\n#pragma acc parallel loop gang reduction(+:served)\nfor (int i = 0; i < 4000; i++) {{\n\
            volatile char *column = malloc({bytes}); {test} column[0] = 1; served += column[0]; free((void *)column); }}\n\
            printf(\"%d\", served);"
        );
        let (output, report) = run_c(&body, &[]);
        (output.stdout, report.findings("error").len(), report.findings("warning").len())
    };
    assert_eq!(columns("16384", ""), ("4000".into(), 0, 1));
    assert_eq!(columns("1 << 24", ""), (String::new(), 1, 0));
    let (served, errors, _) = columns("1 << 24", "if (!column) continue;");
    assert_eq!((served.as_str(), errors), ("0", 0));
}

#[test]
fn help_gives_the_name_that_a_dummy_argument_has_for_the_array() {
    let folder = Folder::new();
    let text = "subroutine unpack(field, halo)\nreal field(32), halo(2, 32)\nhalo = 5\n!$acc parallel loop default(present)\n\
                do i = 1, 32\nfield(i) = halo(1, i)\nend do\nend\n\
                real a(32), buffer(64)\na = 1; buffer = 2\n!$acc data copy(a) copyin(buffer)\ncall unpack(a, buffer)\n!$acc end data\nend\n";
    folder.write("halo.f90", text);
    let (_, report) = folder.run(&["halo.f90"]);
    assert_eq!(report.findings("error"), ["stale-device-read buffer"]);
    let help = report.0["findings"][0]["help"].as_str().unwrap();
    assert!(help.ends_with("`buffer` is called `halo`"), "{help}");
}

#[test]
fn a_frame_inherits_no_stale_values_from_one_that_has_ended() {
    for level in ["-O0", "-O2"] {
        crate::harness::matches_serial("runtime/ended_frame.c", &[level]);
    }
}
