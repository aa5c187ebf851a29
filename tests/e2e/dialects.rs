//! Sources that are first brought to standard form: NVIDIA's extensions, OpenMP's `target`, and CUDA Fortran.

use crate::harness::{Folder, program, run};

#[test]
fn each_liberty_gets_its_note() {
    let (output, report) = run("dialects/liberties.f90", &[program("dialects/tables.f90").to_str().unwrap()]);
    let output = output.succeeds();
    assert_eq!((output.stdout.as_str(), report.findings("error")), ("255\n", vec![]));

    let findings = report.0["findings"].to_string();
    let liberties = "intent(in),`common`,widest kind,int_ptr_kind,on logicals,module `openacc`,`allocated`,\
                     default(none),empty line,acc_compare,`sngl`,`equivalence`";
    for words in liberties.split(',') {
        assert!(findings.contains(words), "{words}\n{findings}");
    }
}

#[test]
fn an_input_may_be_changed_through_this_files_generics_and_bindings() {
    let folder = Folder::new();
    let text = |name| std::fs::read_to_string(program(name)).unwrap();
    folder.write("one.f90", text("dialects/tables.f90") + &text("dialects/liberties.f90"));
    assert_eq!(folder.run(&["one.f90"]).0.succeeds().stdout, "255\n");
}

#[test]
fn an_inputs_allocatable_component_may_be_assigned() {
    let folder = Folder::new();
    let text = |component: &str| {
        format!(
            "type grid\ninteger, allocatable :: work(:)\ninteger :: plain(1)\nend type\ntype(grid) :: g\ng%work = [1]\n\
             call fill(g)\nprint '(i0)', g%work\ncontains\nsubroutine fill(own)\ntype(grid), intent(in) :: own\n\
             !$acc kernels\nown%{component}(1) = 7\n!$acc end kernels\nend subroutine\nend\n"
        )
    };
    folder.write("a.f90", text("work"));
    assert_eq!(folder.run(&["a.f90"]).0.succeeds().stdout, "7\n");
    folder.write("b.f90", text("plain"));
    assert!(folder.accscope(&["fc", "b.f90"]).stderr.contains("INTENT(IN)"));
}

#[test]
fn a_fortran_macro_may_paste_tokens() {
    let folder = Folder::new();
    let text = "#define PASTE(a, b) a ## b\n#define KIND(bits) PASTE(int, bits)\n#define BITS 16\n\
                use iso_fortran_env\nprint '(a, i0)', 'a ## b ', KIND(BITS)\nend\n";
    folder.write("a.F90", text);
    assert_eq!(folder.run(&["a.F90"]).0.succeeds().stdout, "a ## b 2\n");
}

#[test]
fn a_generic_may_join_host_and_device_procedures_of_other_files() {
    let folder = Folder::new();
    let specific = |side: &str, attribute: &str| {
        format!(
            "module {side}_side\ncontains\nsubroutine on_{side}(a)\nreal{attribute} :: a(:)\nprint '(a)', '{side}'\n\
             end subroutine\nend module\n"
        )
    };
    folder.write("host.f90", specific("host", ""));
    folder.write("device.f90", specific("device", ", device"));
    let generic = "module both\nuse host_side\nuse device_side\ninterface send\nprocedure :: on_host\nprocedure :: on_device\n\
                   end interface\nend module\n";
    folder.write("both.f90", generic);
    folder.write("main.f90", "use both\nreal :: a(4)\nreal, device :: b(4)\ncall send(b)\ncall send(a)\nend\n");
    let (output, _) = folder.run(&["host.f90", "device.f90", "both.f90", "main.f90", "-cuda"]);
    assert_eq!(output.succeeds().stdout, "device\nhost\n");
}

#[test]
fn a_programs_own_comparison_of_logicals_is_left_alone() {
    let folder = Folder::new();
    let text = "module own\ninterface operator(==)\nmodule procedure differ\nend interface\ncontains\n\
                logical function differ(a, b)\nlogical, intent(in) :: a, b\ndiffer = a .neqv. b\nend function\nend module\n\
                use own\nprint '(l1)', .true. == .false.\nend\n";
    folder.write("own.f90", text);
    assert_eq!(folder.run(&["own.f90"]).0.succeeds().stdout, "T\n");
}

fn target_twins(device: &str) {
    for source in ["dialects/target.f90", "dialects/target.cpp"] {
        let (output, report) = run(source, &["-mp=gpu", "--device", device]);
        assert_eq!((output.succeeds().stdout.as_str(), report.findings("error")), ("10300 10300 3\n", vec![]));
        assert_eq!(report.region("target enter data")["h2d_bytes"], 400);
        assert_eq!(report.region("target update")["d2h_bytes"], 8);
        assert_eq!(report.counts()[2], 4);
    }
}

#[test]
fn openmp_target_shares_the_present_table() {
    target_twins("sim");
}

fn cuda_fortran(device: &str) {
    let fields = program("dialects/fields.f90");
    let (output, report) = run("dialects/cuda.f90", &[fields.to_str().unwrap(), "-cuda", "--device", device]);
    assert_eq!((output.succeeds().stdout.as_str(), report.findings("error")), ("done\n", vec![]));
    assert_eq!(report.region("work = host")["h2d_bytes"], 32);
    assert_eq!(run("dialects/managed.f90", &["-cuda", "--device", device]).0.succeeds().stdout, "5150\n");
}

#[test]
fn managed_arguments_choose_a_procedure_and_rows_are_copied() {
    let (output, report) = run("dialects/rows.f90", &["-cuda"]);
    assert_eq!((output.succeeds().stdout.as_str(), report.findings("error")), ("2 1 26\n", vec![]));
}

#[test]
fn the_host_side_of_cuda_fortran_runs() {
    cuda_fortran("sim");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_gpu_runs_target_loops_and_cuda_fortran() {
    target_twins("cuda");
    cuda_fortran("cuda");
}

#[test]
fn what_has_no_twin_is_refused_by_name() {
    let folder = Folder::new();
    for (text, words) in [
        ("attributes(global) subroutine k()\nend\n", "CUDA Fortran's `attributes(global)`"),
        ("call k<<<1, 1>>>()\nend\n", "CUDA Fortran's `<<<`"),
        ("!$omp target teams loop lastprivate(i)\ndo i = 1, 2\nend do\nend\n", "`lastprivate(i)`"),
    ] {
        folder.write("kernel.f90", text);
        let told = folder.accscope(&["fc", "-cuda", "-mp=gpu", "-c", "kernel.f90"]).stderr;
        assert!(told.contains(words) && told.contains("kernel.f90:1"), "{told}");
    }
}

#[test]
fn the_host_reads_device_elements_in_subscripts_and_bounds() {
    let (output, report) = run("dialects/subscripts.f90", &["-cuda"]);
    assert_eq!((output.succeeds().stdout.as_str(), report.findings("error")), ("3 4 1 7 4\n", vec![]));
}

#[test]
fn scalars_follow_openmps_rules_in_a_target_region() {
    for source in ["dialects/target_scalars.c", "dialects/target_scalars.cpp", "dialects/target_scalars.f90"] {
        crate::harness::matches_serial(source, &["-mp=gpu"]);
    }
}
