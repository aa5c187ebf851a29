//! Fortran: each program compares the device's results with the host's, and names any that differ.

use crate::harness::{Folder, Report, counts, matches_serial, program, run, schedule};

#[test]
fn loops_privates_and_reductions_match_the_host() {
    let (output, report) = run("fortran/loops.f90", &[]);
    assert_eq!(output.succeeds().stdout, "done\n");
    assert_eq!(report.findings("error"), [""; 0]);
    // One slice of 71 integers and one shared flag for each of 13 gangs.
    assert_eq!(report.region("private(work, t, found)")["scratch_peak_bytes"], 13 * (71 * 4 + 4));
    assert_eq!(report.0["totals"]["device_mallocs"], 0);
}

#[test]
fn array_syntax_runs_in_parallel() {
    let name = "fortran/arrays.f90";
    let (output, report) = run(name, &[]);
    assert_eq!(output.succeeds().stdout, "TTTT\n96048728\n");
    assert_eq!(report.findings("error"), [""; 0]);
    for text in ["b = a(1:n,:)", "where (b >", "! overlaps", "forall", "do concurrent", "count(b", "dot_product"] {
        assert!(schedule(&report, name, text).starts_with("gang, vector(128)"), "{text}");
    }
    assert!(schedule(&report, name, "c(j) = sum(b(:,j))").starts_with("vector(128)"));
    assert!(schedule(&report, name, "! time").starts_with("sequential, on the host"));
    assert!(schedule(&report, name, "! a constructor").starts_with("gang"));
    assert_eq!(schedule(&report, name, "! recurrence"), "sequential: b(i,1) depends on b(i-1,1)");
}

#[test]
fn transformational_intrinsics_and_sweeps_use_every_gang() {
    let name = "fortran/intrinsics.f90";
    let report = matches_serial(name, &[]);
    let intrinsics = ["x = [", "b = reshape", "c = matmul", "spread", "cshift", "eoshift", "norm2", "maxloc", "minloc"];
    for text in intrinsics.into_iter().chain(["! overlaps", "! across the sweep", "! the greatest"]) {
        assert!(schedule(&report, name, text).starts_with("gang, vector(128)"), "{text}");
    }
}

#[test]
fn a_cycle_of_an_outer_loop_keeps_the_values_that_it_passes() {
    matches_serial("fortran/outer_cycles.f90", &[]);
}

#[test]
fn bounds_and_arguments_are_read_at_the_right_moment() {
    matches_serial("fortran/moving_bounds.f90", &[]);
}

#[test]
fn jumps_and_statement_functions_hide_no_dependence() {
    let name = "fortran/pitfalls.f90";
    let report = matches_serial(name, &[]);
    assert_eq!(counts(report.region("copyin(cells%x)"))[..2], [20 * 4; 2]);
    assert_eq!(counts(report.region("update device(cells"))[0], 3 * 4);
    for text in ["! leaves only the inner loop", "! skips to its end", "! in a while", "! before an exit"] {
        assert!(schedule(&report, name, text).starts_with("gang"), "{text}");
    }
}

#[test]
fn storage_with_two_names_hides_no_dependence() {
    let name = "fortran/aliases.f90";
    let report = matches_serial(name, &[]);
    let staged = ["! staged by another name", "! through a pointer", "! in a time loop", "! masked"];
    for text in staged.into_iter().chain(["! two components", "! of another type", "! reads other data"]) {
        assert!(schedule(&report, name, text).starts_with("gang"), "{text}");
    }
}

#[test]
fn reads_and_writes_that_no_statement_spells_out_are_kept() {
    let name = "fortran/hidden.f90";
    assert!(schedule(&matches_serial(name, &[]), name, "! sets both parts").starts_with("gang"));
}

#[test]
fn a_contiguous_dummy_gets_the_array_that_is_present() {
    let (output, report) = run("fortran/passing.f90", &[program("fortran/passed.f90").to_str().unwrap()]);
    assert_eq!((output.succeeds().stdout.as_str(), report.findings("error")), ("70 8 8\n", vec![]));
}

#[test]
fn an_array_of_components_is_passed_where_it_lies() {
    matches_serial("fortran/component_arguments.f90", &[]);
}

#[test]
fn a_contiguous_dummy_gets_it_in_a_constructs_head_too() {
    matches_serial("fortran/heads.f90", &[]);
}

#[test]
fn a_copy_of_an_absent_argument_is_absent_too() {
    matches_serial("fortran/absent.f90", &[]);
    matches_serial("fortran/absent.f90", &["-O0"]);
}

#[test]
fn an_undefined_pointer_component_has_no_target_to_copy() {
    matches_serial("fortran/undefined_component.f90", &["-O0"]);
    matches_serial("fortran/undefined_component.f90", &["-O0", "-gpu=deepcopy"]);
}

#[test]
fn lanes_go_to_the_innermost_loop_of_a_loose_nest() {
    let name = "fortran/loose_nest.f90";
    let report = matches_serial(name, &[]);
    assert!(schedule(&report, name, "do k").starts_with("gang"));
    assert!(schedule(&report, name, "do i").starts_with("vector"));
}

#[test]
fn empty_arrays_pass_the_checks_of_bounds() {
    matches_serial("fortran/empty_arrays.f90", &["-Mbounds"]);
}

#[test]
fn a_reduction_on_one_element_may_call_another_files_routine() {
    let folder = Folder::new();
    folder.write(
        "twice.f90",
        "module tools\ncontains\nreal function twice(x)\n!$acc routine seq\ntwice = 2 * x\nend function\nend module\n",
    );
    let main = "module means\nreal, allocatable :: total(:)\nend module\nuse means\nuse tools\ntotal = [1, 2]\n\
                !$acc parallel loop reduction(+:total(2))\ndo i = 1, 1000\ntotal(2) = total(2) + twice(real(i))\nend do\n\
                print '(i0, 1x, i0)', nint(total)\nend\n";
    folder.write("main.f90", main);
    let (output, report) = folder.run(&["twice.f90", "main.f90"]);
    assert_eq!((output.succeeds().stdout.as_str(), report.findings("error")), ("1 1001002\n", vec![]));
}

#[test]
fn a_kernel_whose_work_is_all_dead_still_gets_its_arguments() {
    let folder = Folder::new();
    let fortran = "module levels\ninteger :: top = 20\nreal, allocatable :: depth(:)\ncontains\nsubroutine measure\n!$acc serial\n\
                   unused = sum(depth(top - 4:top))\n!$acc end serial\nend subroutine\nend module\nuse levels\n\
                   allocate(depth(2000), source=1.0)\n!$acc data copyin(depth)\ncall measure\n!$acc end data\nend\n";
    folder.write("a.f90", fortran);
    folder.write("a.c", "int main(int n) {\nfloat unused, a[400] = {0};\n#pragma acc serial\nunused = a[n];\n}\n");
    for source in ["a.f90", "a.c"] {
        let (output, report) = folder.run(&[source, "-O2"]);
        output.succeeds();
        assert_eq!((report.counts()[2], report.findings("error")), (1, vec![]));
    }
}

#[test]
fn stores_that_gcc_would_join_may_come_before_a_vector_loop() {
    matches_serial("fortran/vector_register.f90", &[]);
}

#[test]
fn a_lost_scalar_and_a_loop_outside_any_construct_are_found() {
    let folder = Folder::new();
    let text = "real :: a(4)\nlost = 1\n!$acc serial\nlost = 2\nspare = 3\na = lost + spare\n!$acc end serial\n\
                !$acc loop\ndo i = 1, 4\na(i) = 0\nend do\nspare = 0\nprint *, lost, spare, a\nend\n";
    folder.write("lost.f90", text);
    let findings = folder.run(&["lost.f90"]).1.0["findings"].clone();
    let named = |kind| {
        Vec::from_iter(findings.as_array().unwrap().iter().filter(|it| it["kind"] == kind).map(|it| &it["variable"]))
    };
    assert_eq!(named("lost-write"), ["lost"]);
    assert_eq!(named("orphaned-loop").len(), 1);
}

#[test]
fn a_return_ends_data_constructs_and_the_host_asks_an_object_for_bounds() {
    let report = matches_serial("fortran/objects.f90", &[]);
    assert_eq!(report.findings("warning").iter().filter(|it| it.contains("leak")).count(), 0);
}

#[test]
fn a_construct_may_name_an_undefined_pointer_that_it_does_not_use() {
    matches_serial("fortran/undefined.f90", &["-O0"]);
}

#[test]
fn the_habits_of_working_codes_keep_their_results() {
    let name = "fortran/habits.f90";
    assert!(schedule(&matches_serial(name, &[]), name, "! its index is assigned later").starts_with("gang"));
}

#[test]
fn internal_procedures_reach_the_variables_of_their_host() {
    let name = "fortran/contained.f90";
    assert!(schedule(&matches_serial(name, &[]), name, "! through two calls").starts_with("gang"));
}

#[test]
fn what_the_host_runs_in_kernels_sees_the_devices_values() {
    let (output, report) = run("fortran/steering.f90", &[program("fortran/steered.f90").to_str().unwrap()]);
    assert_eq!(output.succeeds().stdout, "done\n");
    assert_eq!(report.findings("error"), [""; 0]);
    for text in ["! counted elsewhere", "! its index is present"] {
        assert!(schedule(&report, "fortran/steering.f90", text).starts_with("sequential, on the host"), "{text}");
    }
}

#[test]
fn rewriting_keeps_operands_names_and_order() {
    let name = "fortran/rewritten.f90";
    let report = matches_serial(name, &[]);
    for text in ["! an operand", "! a private pointer"] {
        assert!(schedule(&report, name, text).starts_with("gang"), "{text}");
    }
}

#[test]
fn what_stands_for_a_name_means_what_the_name_did() {
    let name = "fortran/substituted.f90";
    assert!(schedule(&matches_serial(name, &[]), name, "! a component of a dummy").starts_with("gang"));
}

#[test]
fn a_bare_stop_in_kernels_runs() {
    let folder = Folder::new();
    folder.write("stops.f90", "integer :: a(300)\n!$acc kernels\na = 1\nstop\n!$acc end kernels\nprint *, a(1)\nend\n");
    let told = folder.accscope(&["run", "--device", "sim", "stops.f90"]).stderr;
    assert!(told.contains("a `stop`, in device code"), "{told}");
}

#[test]
fn expressions_mean_what_gfortran_says() {
    let name = "fortran/meanings.f90";
    let report = matches_serial(name, &[]);
    let resolved =
        ["! a scalar operation", "! an elemental assignment", "! an elemental operation", "! a generic name"];
    for text in resolved.into_iter().chain(["! leaves only a block", "! its own bound", "! its own element"]) {
        assert!(schedule(&report, name, text).starts_with("gang"), "{text}");
    }
}

#[test]
fn each_iteration_of_do_concurrent_has_its_own_locals() {
    let (output, report) = run("fortran/locality.f90", &[]);
    assert_eq!(output.succeeds().stdout, "93300 5 9\n93300 5 9\n");
    assert_eq!(report.findings("error"), [""; 0]);
}

#[test]
fn an_assignment_resizes_its_array_or_is_refused_by_name() {
    matches_serial("fortran/resizing.f90", &[]);
    let folder = Folder::new();
    let on_device = "!$acc kernels\nn = sum(b)/2\na = b(:n)\n!$acc end kernels";
    let while_present = "!$acc data copy(a)\n!$acc kernels\na = b\n!$acc end kernels\n!$acc end data";
    for statements in [on_device, while_present] {
        let start = "integer, allocatable :: a(:); integer :: b(100) = 1; allocate(a(10))";
        folder.write("resized.f90", format!("{start}\n{statements}\nend\n"));
        let told = folder.accscope(&["run", "--device", "sim", "resized.f90"]).stderr;
        assert!(told.contains("error[unsupported]: accscope cannot change the size of `a`"), "{told}");
        assert!(told.contains("--> resized.f90:"), "{told}");
    }
}

#[test]
fn temporaries_move_between_heap_and_scratch() {
    let private = ["firstprivate(work)", "private(plane)", "private(assigned)"];
    let allocated = ["private(own)", "! in a block", "! in a routine"];
    for (setting, on_heap) in [("as-written", [false, true]), ("malloc", [true; 2]), ("scratch", [false; 2])] {
        let report = matches_serial("fortran/temporaries.f90", &["--set", &format!("temporaries={setting}")]);
        for (texts, on_heap) in [private, allocated].into_iter().zip(on_heap) {
            for text in texts {
                let region = report.region(text);
                assert_eq!(region["device_mallocs"], if on_heap { 40 } else { 0 }, "{setting}: {text}");
                assert_eq!(region["scratch_peak_bytes"] == 0, on_heap, "{setting}: {text}");
            }
        }
    }
}

#[test]
fn narrow_gangs_that_allocate_fit_the_default_heap() {
    let folder = Folder::new();
    folder.write(
        "narrow.f90",
        "integer :: n = 256\nreal, allocatable :: t(:)\nreal :: r(5000)\n\
         !$acc parallel loop gang private(t)\ndo i = 1, 5000\nallocate(t(n))\nt(1 + mod(i, n)) = n\n\
         r(i) = t(1 + mod(i, n))\ndeallocate(t)\nend do\nprint '(i0)', nint(sum(r))\nend\n",
    );
    let (output, report) = folder.run(&["narrow.f90"]);
    assert_eq!(output.succeeds().stdout, "1280000\n");
    assert_eq!(report.0["totals"]["device_mallocs"], 5000);
}

#[test]
fn lanes_share_local_arrays_and_update_atomically() {
    let name = "fortran/sharing.f90";
    let report = matches_serial(name, &[]);
    assert!(schedule(&report, name, "! a block's array").starts_with("vector(128)"));
    assert_eq!(report.region("vector_length(calls/40)")["schedule"]["vector_length"], 64);
    // Only the five calls of `wide` outgrow shared memory.
    assert_eq!(report.region("! routines")["device_mallocs"], 5);
}

#[test]
fn associate_names_selectors_and_common_blocks_reach_the_device() {
    let (output, report) = run("fortran/names.f90", &[]);
    assert_eq!(
        output.succeeds().stdout.split_whitespace().collect::<Vec<_>>(),
        ["900.000000", "10600.0000", "3", "7", "5"]
    );
    assert_eq!(counts(report.region("! shares a scalar"))[..2], [50 * 4 * 4; 2]);
    assert_eq!(report.findings("error"), [""; 0]);
}

#[test]
fn what_only_nvfortran_takes_is_taken() {
    let (folder, name) = (Folder::new(), "fortran/dialect.f90");
    let (output, report) = folder.run(&[program(name).to_str().unwrap(), "-stdpar=gpu"]);
    assert_eq!(output.succeeds().stdout.split_whitespace().collect::<Vec<_>>(), ["10200", "2"]);
    assert!(schedule(&report, name, "do concurrent").starts_with("gang, vector(128)"));
    let trace = accscope_trace::Trace::open(&folder.path("run.acctrace")).unwrap();
    assert!(trace.catalog.names.contains(&"own phase".into()), "{:?}", trace.catalog.names);
}

#[test]
fn every_kind_of_operand_moves_its_own_bytes() {
    let (output, report) = run("fortran/data.f90", &[program("fortran/fields.f90").to_str().unwrap()]);
    assert_eq!(output.succeeds().stdout, "done\n");
    assert_eq!(report.findings("error"), [""; 0]);
    assert!(
        !report.findings("warning").iter().any(|finding| finding.starts_with("leak")),
        "{:?}",
        report.findings("warning")
    );
    assert_eq!(counts(report.region("! gaps"))[..2], [0, 4 * 2 * 4]);
    assert_eq!(counts(report.region("! strided"))[..2], [0, 2 * 4]);
    assert_eq!(counts(report.region("! inferred"))[..2], [0, 6 * 3 * 4]);
}

#[test]
fn idioms_of_modern_fortran_work_on_the_device() {
    let (output, report) = run("fortran/idioms.f90", &[]);
    let printed = output.succeeds().stdout;
    let (scalars, lists) = printed.split_once(" rows").unwrap();
    assert_eq!(scalars, "1400 2800 5600 4 100 240 600 594 1500 327\n 100% it's           3 T abc     \n");
    assert_eq!(
        lists.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "),
        "11 F 21 22 T of 7 8 9 10\n"
    );
    assert_eq!(report.findings("error"), [""; 0]);
}

#[test]
fn openmp_lines_count_only_when_asked_for() {
    assert_eq!(run("fortran/threads.f90", &["-fopenmp"]).0.succeeds().stdout, "with OpenMP\n2000\n");
    assert_eq!(run("fortran/threads.f90", &[]).0.succeeds().stdout, "2000\n");
}

#[test]
fn fixed_form_reads_the_same_however_it_was_saved() {
    let (output, plain) = run("fortran/legacy.f", &[]);
    assert_eq!(output.succeeds().stdout, "IT'S TOTAL 6275\n");

    let text = std::fs::read_to_string(program("fortran/legacy.f")).unwrap().to_lowercase();
    let text = text.replace("\n      do", "\n\tdo").replace("\n     &", "\n\t1").replace('\n', "\r\n");
    let folder = Folder::new();
    folder.write("saved é.f", [b"\xEF\xBB\xBFc caf\xE9 ", text.as_bytes()].concat());
    folder.write("legacy.inc", std::fs::read(program("fortran/legacy.inc")).unwrap());
    let (output, saved) = folder.run(&["saved é.f"]);
    assert_eq!(output.succeeds().stdout, "it's total 6275\n");
    let lines = |report: &Report| {
        report.0["regions"].as_array().unwrap().iter().map(|it| it["line"].clone()).collect::<Vec<_>>()
    };
    assert_eq!((saved.counts(), lines(&saved)), (plain.counts(), lines(&plain)));
}

#[test]
fn mistakes_and_limits_are_told_on_their_own_lines() {
    let folder = Folder::new();
    let refusal = |statements: &str| {
        let declarations = "type t; real :: x; end type; type(t) :: cells(4); real :: speed(4,4)";
        folder.write(
            "wrong.f90",
            format!("subroutine s(open_ended)\n{declarations}, open_ended(*)\n{statements}\nend\n"),
        );
        let output = folder.accscope(&["fc", "-c", "wrong.f90"]);
        assert_ne!(output.code, Some(0), "{statements}");
        output.stderr
    };
    let told = refusal(
        "!$acc update device(sped)\n!$acc update device(speed(1))\n!$acc enter data copyin(cells%x)\n\
         !$acc serial copy(open_ended)\nreturn\n!$acc end serial\n\
         !$acc parallel default(none)\nspeed = 0\n!$acc update self(speed)\n!$acc end parallel",
    );
    for (line, message) in [
        (3, "`sped` is not a variable here"),
        (4, "`speed` has rank 2, but is given 1 subscripts"),
        (5, "accscope cannot lower `cells%x`, a component of many elements at once"),
        (6, "`open_ended` has an assumed size"),
        (7, "this statement leaves the `serial` construct of line 6"),
        (9, "`speed` is used in this construct, which has `default(none)`"),
        (11, "accscope cannot lower the `update` directive in code that runs on the device"),
    ] {
        let after = told.split_once(message).unwrap_or_else(|| panic!("{message}\n{told}")).1;
        assert!(after.lines().nth(1).unwrap().contains(&format!("wrong.f90:{line}:")), "{message}\n{told}");
    }
    assert!(refusal("real, shared :: on_card(4)").contains("accscope cannot lower CUDA Fortran's `shared`"));
    let wide = refusal("!$acc kernels\nspeed = speed*1.5_16\n!$acc end kernels");
    assert!(wide.contains("cannot lower `speed*1.5_16`, because the device has no reals of kind 16"), "{wide}");
    assert!(told.contains("did you mean `speed`?"));
    let internal =
        "!$acc serial\ncall inner\n!$acc end serial\ncontains\nsubroutine inner\nopen_ended(1) = 0\nend subroutine";
    assert!(refusal(internal).contains("cannot lower `inner` on the device, which uses its host's `open_ended`"));
    let cut =
        "character(4) :: c, w\nlogical :: f\nf(c) = c(1:1) == w\n!$acc serial\nif (f(w)) speed = 0\n!$acc end serial";
    assert!(refusal(cut).contains("cannot lower the statement function `f` with these arguments"));
    let shared = "equivalence (i, j)\n!$acc serial\ncall inner\n!$acc end serial\ncontains\nsubroutine inner\ni = j + 1\nend subroutine";
    assert!(refusal(shared).contains("cannot lower `inner` on the device, which uses its host's `i`"));
    let swapped = "real, pointer, save :: p(:), q(:)\n!$acc kernels\np => q\n!$acc end kernels";
    assert!(refusal(swapped).contains("cannot lower a change of where `p` points"));
    let text = "common l\ncharacter(l) :: words(3)\n!$acc kernels\nwords = 'a'\n!$acc end kernels";
    assert!(refusal(text).contains("cannot lower `words` on the device, because its length is not a constant"));
    let holder = "type w\nreal t(64)\nreal, allocatable :: u(:)\nend type\ntype(w) own\n!$acc parallel loop worker private(own)\n\
                  do i = 1, 4\nown%t = i\nend do";
    assert!(refusal(holder).contains("cannot lower `own`, which lanes write"));
    assert!(refusal("!$acc kernels\nspeed = 0").contains("`kernels` has no `end kernels`"));
    assert!(refusal("!$acc kernels\nspeed = 'a' + &\n 1\n!$acc end kernels").contains("wrong.f90:4:"));
}

#[test]
fn indices_associates_and_namesakes_stand_for_what_the_language_says() {
    matches_serial("fortran/stand_ins.f90", &[]);
}

#[test]
fn what_lanes_write_reaches_the_thread_that_owns_it() {
    matches_serial("fortran/lanes.f90", &[]);
}

#[test]
fn namesakes_from_other_modules_are_kept_apart() {
    matches_serial("fortran/namesakes.f90", &[]);
    let module = |name: &str, first: &str| {
        format!(
            "module {name}_module\ntype state\n{first}\nreal, allocatable :: t(:)\nend type\ntype(state) :: {name}\nend module\n"
        )
    };
    let main = "use sea_module, only: sea\nuse air_module, only: air\nallocate(sea%t(9), air%t(9))\n\
                !$acc enter data create(sea, air, sea%t, air%t)\nend\n";
    let folder = Folder::new();
    folder.write("two.f90", module("sea", "integer n") + &module("air", "real c(9)") + main);
    assert!(folder.accscope(&["run", "two.f90"]).stderr.contains("accscope cannot lower `sea%t`"));
}
