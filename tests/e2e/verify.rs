//! `--verify`: each region against its serial reading.

use crate::harness::{Folder, Report, program, run};

/// A case of `cases.c`, its error, and words of the message.
const DEFECTS: [(&str, &str, &str); 6] = [
    ("border", "divergence c", "from unset device memory"),
    ("stale_input", "divergence rate", "call 2 leaves `b[5]` = 1.00166"),
    ("never_copied", "divergence a", "only the host has set it"),
    ("stale_result", "divergence a", "the host reads `a[9]`"),
    ("dependence", "divergence counts", "its inputs were equal"),
    ("unordered", "missing-wait b", "on `async(2)`"),
];

fn verify(folder: &Folder, device: &str, options: &[&str], case: &str) -> (String, Report) {
    let source = program("verify/cases.c");
    let fixed = [source.to_str().unwrap(), "--verify", "--set", "checks=off", "--device", device];
    let (output, report) = folder.run(&[&fixed, options, &["--", case]].concat());
    (output.succeeds().stdout, report)
}

fn messages(report: &Report, kind: &str) -> String {
    let findings = report.0["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == kind);
    Vec::from_iter(findings.map(|it| it["message"].as_str().unwrap())).join("\n")
}

fn defects_are_traced(device: &str) {
    let folder = Folder::new();
    for (case, error, words) in DEFECTS {
        let report = verify(&folder, device, &[], case).1;
        assert_eq!(report.findings("error"), [error], "{case}");
        let message = messages(&report, error.split(' ').next().unwrap());
        assert!(message.contains(words), "{case}: {message}");
        assert_eq!(verify(&folder, device, &["-DFIXED"], case).1.findings("error"), [""; 0], "{case}");
    }
}

fn rounding_is_no_error(device: &str) {
    let folder = Folder::new();
    let report = verify(&folder, device, &[], "rounding").1;
    assert_eq!([report.findings("error"), report.findings("warning")], [[""; 0]; 2]);
    assert_eq!(messages(&report, "verification"), "2 of 2 calls, in 2 of 2 regions; 2 with rounding differences");
    assert_eq!(verify(&folder, device, &[], "amplified").1.findings("warning"), ["amplified-rounding seeds"]);
    assert_eq!(verify(&folder, device, &["-Mnofma"], "amplified").1.findings("warning"), [""; 0]);
}

#[test]
fn defects_are_traced_to_their_region_with_no_checks() {
    defects_are_traced("sim");
}

#[test]
fn rounding_is_no_error_and_the_advice_on_it_works() {
    rounding_is_no_error("sim");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn the_gpu_is_verified_alike() {
    defects_are_traced("cuda");
    rounding_is_no_error("cuda");
    // The simulator stops at such a store.
    let report = verify(&Folder::new(), "cuda", &[], "short_section").1;
    assert!(messages(&report, "divergence").contains("writes `b[3999]` when run serially"));
}

#[test]
fn output_and_figures_stay_and_the_report_says_what_was_covered() {
    let folder = Folder::new();
    let (printed, report) = verify(&folder, "sim", &[], "unrepeatable");
    assert_eq!((printed.as_str(), report.findings("error")), ("once\n1\n", vec![]));
    assert!(messages(&report, "verification").contains("the order of its atomics"));

    let (printed, report) = verify(&folder, "sim", &[], "linked");
    let (output, plain) = run("verify/cases.c", &["--", "linked"]);
    assert_eq!((printed, &report.0["totals"]), (output.stdout, &plain.0["totals"]));
    assert_eq!(messages(&report, "verification"), "4 of 20 calls, in 1 of 1 region");
    let report = verify(&folder, "sim", &["--set", "verify-calls=5-6+20"], "linked").1;
    assert_eq!(messages(&report, "verification"), "3 of 20 calls, in 1 of 1 region");
}

#[test]
fn fortran_is_verified_beside_the_checks_under_nvidias_flag() {
    let report = run("verify/columns.F90", &["-gpu=autocompare"]).1;
    assert_eq!(report.findings("error"), ["stale-device-read pond%depth", "divergence pond%depth"]);
    assert!(messages(&report, "divergence").contains("`flux(3,2)` = 2.0 on the device, but 4.0"));
    let mended = run("verify/columns.F90", &["-gpu=autocompare", "-DFIXED"]).1;
    assert_eq!(
        (mended.findings("error"), messages(&mended, "verification").as_str()),
        (vec![], "4 of 4 calls, in 2 of 2 regions")
    );
}

#[test]
fn a_callee_that_asks_where_it_runs_is_no_divergence() {
    let folder = Folder::new();
    let text = "inline int place() { return __builtin_is_device_code() ? 1 : 2; }\nint main() { int a[8];\n\
                #pragma acc parallel loop\nfor (int i = 0; i < 8; i++) a[i] = place();\nreturn a[3] - 1; }\n";
    folder.write("place.cpp", text);
    let (output, report) = folder.run(&["place.cpp", "--verify"]);
    assert_eq!(report.findings("error"), [""; 0], "{}", output.succeeds().stderr);
    assert!(report.findings("note").iter().any(|it| it.starts_with("verification")));

    let text = "module m\nuse openacc\ncontains\ninteger function place()\n!$acc routine seq\n\
                place = merge(1, 2, acc_on_device(acc_device_not_host))\nend function\nend module\n\
                use m\ninteger a(8)\n!$acc parallel loop\ndo i = 1, 8\na(i) = place()\nend do\nprint *, a\nend\n";
    folder.write("place.f90", text);
    let report = folder.run(&["place.f90", "--verify", "--set", "verify-regions=all+advect"]).1;
    assert_eq!(report.findings("error"), [""; 0]);
    assert_eq!(messages(&report, "verification"), "1 of 1 call, in 1 of 1 region; `advect` names no region that ran");
}

#[test]
fn a_routine_of_another_file_may_ask_where_it_runs() {
    let folder = Folder::new();
    let routine = "#pragma acc routine seq\nint place(void)";
    folder.write("place.c", format!("#include <openacc.h>\n{routine} {{ return acc_on_device(acc_device_host); }}\n"));
    let main = "int main(void) {\nint a[9];\n#pragma acc parallel loop\nfor (int i = 0; i < 9; i++) a[i] = place();\nreturn a[8];\n}\n";
    folder.write("main.c", format!("{routine};\n{main}"));
    let (output, report) = folder.run(&["main.c", "place.c", "--verify", "-O2"]);
    assert_eq!((output.code, report.findings("error")), (Some(0), vec![]));
    assert!(messages(&report, "verification").contains("asks where it runs"));
}
