//! accscope in the place of NVHPC: its names, its flags, and what a failed build says.

use crate::harness::{Folder, Output, matches_serial, program, run};
use std::process::Command;

/// Any program, with the links first on its PATH.
fn with_links(folder: &Folder, line: &str) -> Command {
    let mut shell = folder.command("sh");
    shell.args(["-c", &format!("eval \"$(accscope links \"it's bin\")\" && {line}")]);
    shell
}

#[test]
fn cmake_takes_the_links_for_nvhpc() {
    let folder = Folder::new();
    let line = "mv \"it's bin\" bin && PATH=$PWD/bin:$PATH CC=nvc CXX=nvc++ FC=nvfortran \
                cmake -G Ninja -S \"$PROJECT\" -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo";
    let configured = Output::of(with_links(&folder, line).env("PROJECT", program("stand_in/project"))).succeeds();
    assert_eq!(configured.stdout.matches("compiler identification is NVHPC 25.5").count(), 3, "{}", configured.stdout);
    assert!(configured.stdout.contains("OpenACC: -acc 202211 202211"), "{}", configured.stdout);
    let build = || Output::of(folder.command("cmake").args(["--build", "build"])).succeeds().stdout;
    let built = build();
    assert!(!built.contains("arning"), "{built}");
    assert!(build().contains("no work to do"));

    let (output, report) = folder.run(&["build/app"]);
    assert_eq!((output.succeeds().stdout.as_str(), report.counts()[2]), ("15253 15250\n", 3));
    assert_eq!(report.0["settings"]["transfers"], "pinned");
    assert_eq!(folder.run(&["build/app", "--set", "transfers=staged"]).1.0["settings"]["transfers"], "staged");
}

#[test]
fn a_library_may_come_before_the_object_that_needs_it() {
    let folder = Folder::new();
    folder.write("zero.c", "int zero(void) { return 0; }\n");
    folder.write("a.c", "int zero(void);\nint main(void) { return zero(); }\n");
    let line = "gcc -shared -fPIC zero.c -o libzero.so && nvc -acc -L. -lzero a.c && LD_LIBRARY_PATH=. ./a.out";
    Output::of(&mut with_links(&folder, line)).succeeds();
}

#[test]
fn gccs_warnings_do_not_fail_a_build_for_nvhpc() {
    let folder = Folder::new();
    folder.write("a.f90", "integer :: unused\nend\n");
    let built = Output::of(&mut with_links(&folder, "nvfortran -Wall -Werror a.f90")).succeeds();
    assert!(built.stderr.contains("Unused variable"), "{}", built.stderr);
    assert!(folder.accscope(&["fc", "-Wall", "-Werror", "a.f90"]).stderr.contains("treated as errors"));
}

#[test]
fn the_links_answer_as_nvidias_compilers_do() {
    let folder = Folder::new();
    let answer = |line: &str| Output::of(&mut with_links(&folder, line)).succeeds();
    let version = answer("nvfortran -V; pgcc --version").stdout;
    assert!(version.starts_with("\nnvfortran 25.5-0 ") && version.contains("\npgcc 25.5-0 "), "{version}");
    assert_eq!(version.matches("this is accscope").count(), 2);

    folder.write("names.F90", "__NVCOMPILER __GNUC__ _OPENACC _CUDA\n");
    assert_eq!(answer("nvfortran -E -P -acc -cuda names.F90").stdout.trim(), "1 __GNUC__ 202211 1");
    assert_eq!(answer("mpif90 -E -P names.F90").stdout.trim(), "1 __GNUC__ _OPENACC _CUDA");
    let as_gcc = answer("accscope fc -E -P names.F90").stdout;
    assert!(as_gcc.trim().starts_with("__NVCOMPILER 1") && as_gcc.contains(" 202211 _CUDA"), "{as_gcc}");

    folder.write("headers.c", "#include <math.h>\n#include <stdlib.h>\n");
    assert!(answer("nvc -U__GNUC__ -c headers.c").stderr.contains("`-U__GNUC__` has no effect"));

    folder.write("taken/nvc", "another compiler");
    assert_eq!(folder.accscope(&["links", "taken"]).code, Some(2));
    assert_eq!(folder.path("taken").read_dir().unwrap().count(), 1);
}

#[test]
fn flags_choose_the_memory_and_the_target() {
    for options in [["-DUNIFIED", "-gpu=mem:unified"], ["-DZEROINIT", "-gpu=zeroinit"], ["-DHOST", "-acc=multicore"]] {
        let (output, report) = run("stand_in/memory.c", &options);
        assert_eq!((output.succeeds().stdout.as_str(), report.findings("error")), ("28\n", vec![]), "{options:?}");
    }
}

#[test]
fn stdpar_implies_managed_memory() {
    let folder = Folder::new();
    folder.accscope(&["fc", "-stdpar", program("stand_in/concurrent.f90").to_str().unwrap(), "-o", "app"]).succeeds();
    let uploaded = |options: &[&str], memory: &str| {
        let (output, report) = folder.run(&[&["./app"], options].concat());
        assert_eq!(output.succeeds().stdout, "1100000\n");
        assert_eq!(report.0["settings"]["memory"], memory);
        report.counts()[0]
    };
    assert!(uploaded(&[], "managed") < 500_000);
    assert_eq!(uploaded(&["-gpu=mem:separate"], "separate"), 4_000_000);
}

#[test]
#[ignore = "needs a GPU"]
fn stdpar_copies_on_a_gpu_and_the_report_says_so() {
    let (output, report) = run("stand_in/concurrent.f90", &["-stdpar", "--device", "cuda"]);
    assert!(output.stderr.contains("not used, though -stdpar implies it"), "{}", output.stderr);
    assert_eq!((output.succeeds().stdout.as_str(), report.counts()[0]), ("1100000\n", 4_000_000));
}

#[test]
fn fortran_flags_keep_their_meaning() {
    let (output, report) = run("stand_in/fortran_flags.f90", &["-gpu=deepcopy", "-Mstack_arrays", "-Mbounds", "-Mdaz"]);
    assert!(output.stderr.contains("`-Mdaz` has no effect"), "{}", output.stderr);
    assert_eq!(output.succeeds().stdout, "24\n3300\n7\n3\n");
    assert_eq!((report.findings("error"), report.findings("warning").join(" ").contains("leak")), (vec![], false));
}

#[test]
fn a_helpers_globals_are_the_regions_own() {
    let report = matches_serial("stand_in/helper_globals.c", &[]);
    assert_eq!(report.findings("note").iter().filter(|it| it.starts_with("portability")).count(), 3);
}

#[test]
fn the_devices_link_names_every_missing_routine_with_its_line() {
    let folder = Folder::new();
    let region =
        "real :: a(8)\n!$acc parallel loop\ndo i = 1, 8\ncall one(a(i))\ncall other(a(i))\nend do\nprint *, a\nend\n";
    folder.write("main.f90", region);
    folder.write("host.f90", "subroutine one(x)\nx = 1\nend\nsubroutine other(x)\nx = 2\nend\n");
    let failed = folder.accscope(&["fc", "main.f90", "host.f90"]);
    for expected in ["uses `one`, which has no device version", "main.f90:4", "uses `other`", "main.f90:5"] {
        assert!(failed.code == Some(1) && failed.stderr.contains(expected), "{}", failed.stderr);
    }
}

#[test]
fn one_check_of_syntax_shows_every_files_blockers() {
    let folder = Folder::new();
    folder.write(
        "wide.c",
        "#pragma acc routine seq\ndouble f(double x) {\n  long double y = x;\n  return y * y / 3;\n}\n",
    );
    let procedure = "subroutine s(a)\nreal :: a(8)\n!$acc update device(absent)\nend subroutine\n";
    folder.write("first.f90", format!("module first\ncontains\n{procedure}end module\n"));
    folder.write("second.f90", format!("module second\nuse first, only:\ncontains\n{procedure}end module\n"));
    let failed = folder.accscope(&["fc", "-fsyntax-only", "wide.c", "first.f90", "second.f90"]);
    for expected in ["wide.c:3", "no `long double`", "first.f90:5", "second.f90:6"] {
        assert!(failed.code == Some(1) && failed.stderr.contains(expected), "{}", failed.stderr);
    }
}

/// GCC's tracking of variables took minutes over this.
#[test]
fn many_arrays_build_quickly_with_debug_information() {
    let folder = Folder::new();
    let each = |form: &str| Vec::from_iter((0..48).map(|n| form.replace('#', &format!("f{n}")))).join(", ");
    let (names, blocks) = (each("#"), each("#(:,:,b)"));
    let source = format!(
        "subroutine driver(n, l, nb, {names})\ninteger :: b\nreal(8), dimension(n, l, nb) :: {names}\n\
         !$acc routine(kernel) seq\nexternal kernel\n!$acc data copy({names})\n!$acc parallel loop gang\n\
         do b = 1, nb\ncall kernel(n, l, {blocks})\nend do\n!$acc end data\nend\n"
    );
    folder.write("driver.f90", source);
    Output::of(folder.command("sh").args(["-c", "ulimit -t 30; accscope fc -O2 -g -c driver.f90"])).succeeds();
}
