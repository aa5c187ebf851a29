//! Real builds: several files and languages, make, CMake, OpenMP, MPI, and the cache.

use crate::harness::{BINARY, Folder, Output, Report, on_two_ranks, program};
use std::os::unix::fs::{MetadataExt, symlink};

fn project() -> Folder {
    let folder = Folder::new();
    Output::of(folder.command("cp").arg("-R").arg(program("builds/project/.")).arg(".")).succeeds();
    folder
}

#[track_caller]
fn check_project((output, report): (Output, Report)) {
    assert_eq!(output.succeeds().stdout, "30400\n");
    assert_eq!(report.counts()[..3], [0, 800, 3]);
    assert_eq!(report.findings("error"), [""; 0]);
    for file in ["main.F90", "scale.c", "shift.cpp"] {
        let regions = report.0["regions"].as_array().unwrap();
        assert!(regions.iter().any(|region| region["file"].as_str().unwrap().ends_with(file)), "{file}");
    }
}

#[test]
fn run_orders_modules_leaves_no_litter_and_builds_only_what_changed() {
    let folder = project();
    // One that an earlier build left behind must not be used.
    folder.write("field.mod", "stale");
    folder.write("logging-gcc", "#!/bin/sh\necho \"$@\" >> \"$0.log\"\nexec gcc \"$@\"\n");
    Output::of(folder.command("chmod").args(["+x", "logging-gcc"])).succeeds();
    let before = folder.names();
    let run = || {
        let mut command = folder.command(BINARY);
        command.env("ACCSCOPE_CC", "./logging-gcc").args(["run", "main.F90", "scale.c", "shift.cpp", "field.f90"]);
        let output = Output::of(command.args(["-I", "include"])).succeeds();
        let log = std::fs::read_to_string(folder.path("logging-gcc.log")).unwrap();
        std::fs::remove_file(folder.path("logging-gcc.log")).unwrap();
        (output, log.contains("cpp-output"))
    };

    let (output, compiled_c) = run();
    let trace = output.stderr.rsplit_once("accscope view ").unwrap().1.trim().replace('\\', "");
    let trace = trace.replacen('~', &std::env::var("HOME").unwrap_or_default(), usize::from(trace.starts_with('~')));
    check_project((output, folder.report(&trace)));
    assert_eq!((compiled_c, folder.names()), (true, before));
    assert!(!run().1);

    folder.replace("field.f90", "2 * i", "4 * i");
    let (output, compiled_c) = run();
    assert_eq!((output.stdout.as_str(), compiled_c), ("60700\n", false));
    folder.replace("include/scale.h", "SCALE 3", "SCALE 1");
    assert_eq!(run().0.stdout, "20300\n");
}

#[test]
fn a_module_of_the_same_file_hides_a_stale_one() {
    let folder = Folder::new();
    folder.write("state.mod", "stale");
    folder.write("both.f90", "module state\ninteger :: n = 7\nend module\nuse state\nprint '(i0)', n\nend\n");
    assert_eq!(folder.accscope(&["run", "both.f90"]).succeeds().stdout, "7\n");
}

#[test]
fn a_makefile_for_nvhpc_builds_a_program_that_runs_with_only_accscope() {
    let folder = project();
    let make = || Output::of(folder.command("make").args(["CC=accscope cc", "CXX=accscope c++", "FC=accscope fc"]));
    let built = make().succeeds();
    assert!(built.stderr.lines().all(|line| line.contains(": note: ")), "{}", built.stderr);
    assert!(built.stderr.contains("shift.cpp:4: note:   loop is gang"), "{}", built.stderr);
    assert!(folder.path("modules/field.mod").exists());
    assert_eq!(Output::of(&mut folder.command("./app")).succeeds().stdout, "30400\n");
    let dynamic = Output::of(folder.command("readelf").args(["-d", "app"])).stdout;
    assert!(dynamic.contains("RUNPATH") && !dynamic.contains("TEXTREL"), "{dynamic}");
    assert_eq!(std::fs::read_to_string(folder.path("scale.d")).unwrap(), "scale.o: scale.c include/scale.h\n");

    // Another machine has no compiler, and a cache of its own.
    let mut elsewhere = folder.command(BINARY);
    elsewhere.env("PATH", "").env("ACCSCOPE_CACHE", folder.path("cache")).env("LD_DEBUG", "libs");
    let output = Output::of(elsewhere.args(["run", "./app", "-o", "app.acctrace"]));
    assert!(output.stderr.contains(&format!("calling init: {}", folder.path("cache").display())));
    assert_eq!(folder.path("cache").metadata().unwrap().mode() & 0o777, 0o700);
    check_project((output, folder.report("app.acctrace")));

    let refused = folder.accscope(&["run", "./app", "--set", "vector-length=64"]);
    assert!(refused.code == Some(2) && refused.stderr.contains("vector-length"), "{}", refused.stderr);
}

#[test]
fn cmake_takes_the_wrappers_for_gcc() {
    let folder = project();
    symlink(BINARY, folder.path("accscope-c++")).unwrap();
    let mut configure = folder.command("cmake");
    configure.env("CC", "accscope cc").env("CXX", folder.path("accscope-c++")).env("FC", "accscope fc");
    let configured = Output::of(configure.args(["-G", "Ninja", "-B", "build"])).succeeds();
    assert_eq!(configured.stdout.matches("compiler identification is GNU").count(), 3, "{}", configured.stdout);
    assert_eq!(configured.stderr, "");
    Output::of(folder.command("cmake").args(["--build", "build"])).succeeds();
    check_project(folder.run(&["build/app"]));
}

#[test]
fn openmp_threads_share_the_device_and_processes_share_the_cache() {
    let (folder, source) = (Folder::new(), program("builds/threads.c"));
    std::thread::scope(|scope| {
        for trace in ["a", "b", "c"] {
            let (folder, source) = (&folder, source.to_str().unwrap());
            scope.spawn(move || {
                assert_eq!(folder.accscope(&["run", "-fopenmp", source, "-o", trace]).succeeds().stdout, "10\n");
                let report = folder.report(trace);
                assert_eq!((report.counts(), report.findings("error")), ([0, 1600, 4, 4], vec![]));
            });
        }
    });
}

#[test]
fn each_mpi_rank_writes_its_own_trace() {
    let (folder, source) = (Folder::new(), program("builds/ranks.f90"));
    Output::of(folder.command("mpif90").env("OMPI_FC", "accscope fc").arg(&source).args(["-o", "app"])).succeeds();
    for input in ["./app", source.to_str().unwrap()] {
        let output = on_two_ranks(&folder, &[input]);
        assert_eq!(output.stdout, "300\n");
        assert!(output.stderr.contains("accscope report app.rank*.acctrace"), "{}", output.stderr);
        for (trace, bytes) in [("app.rank0.acctrace", 400), ("app.rank1.acctrace", 800)] {
            assert_eq!(folder.report(trace).counts()[..3], [0, bytes, 1]);
            std::fs::remove_file(folder.path(trace)).unwrap();
        }
    }
}

#[test]
fn a_report_on_all_ranks_shows_their_imbalance() {
    let (folder, source) = (Folder::new(), program("builds/ranks.c"));
    Output::of(folder.command("mpicc").env("OMPI_CC", "accscope cc").arg(&source).args(["-o", "app"])).succeeds();
    assert_eq!(on_two_ranks(&folder, &["./app"]).stdout, "700000\n");
    let command = ["report", "app.rank0.acctrace", "app.rank1.acctrace"];
    let text = folder.accscope(&command).succeeds().stdout;
    assert!(text.contains("`rank 1` moves the most data: 2.29 MiB") && text.contains("at ranks.c:14"), "{text}");
    let json = folder.accscope(&[&command[..], &["--json"]].concat()).succeeds().stdout;
    let imbalance = &serde_json::from_str::<serde_json::Value>(&json).unwrap()["imbalance"];
    // Three times the work gives 1.5, less what both ranks pay alike.
    assert!((1.2..1.5).contains(&imbalance["max_over_mean"].as_f64().unwrap()), "{imbalance}");
    assert_eq!(imbalance["slowest_rank"], 1);
}

#[test]
fn the_wrappers_answer_as_a_compiler_does() {
    let folder = Folder::new();
    folder.write("a b.c", "#include <openacc.h>\nint version = _OPENACC + EXTRA;\n");
    folder.write("flags", "-DEXTRA=7 'a b.c'");
    assert!(folder.accscope(&["cc", "-E", "-P", "@flags"]).succeeds().stdout.contains("version = 202211 + 7;"));
    assert_eq!(folder.accscope(&["cc", "-MM", "@flags"]).succeeds().stdout, "a\\ b.o: a\\ b.c\n");
    folder.accscope(&["cc", "-S", "@flags"]).succeeds();
    folder.accscope(&["c++", "-fsyntax-only", "@flags"]).succeeds();
    assert_eq!(folder.names(), ["a b.c", "a b.s", "flags"]);
    assert!(folder.accscope(&["fc", "--version"]).succeeds().stdout.starts_with("GNU Fortran"));
}

#[test]
fn names_and_defines_pass_through_no_shell() {
    let folder = Folder::new();
    let odd = "$(touch x) `touch y`; 'a\" *";
    let (c, fortran) = (format!("{odd}/{odd}.c"), format!("{odd}/{odd}.F90"));
    folder.write(&c, "int puts(const char *);\nvoid say_(void) { puts(TEXT); }\n");
    folder.write(&fortran, "real a(9)\n!$acc kernels\na = 1\n!$acc end kernels\ncall say\nend\n");
    let (output, report) = folder.run(&[&c, &fortran, "-I", odd, "-DTEXT=\"$HOME; `id` > z\""]);
    assert_eq!((output.succeeds().stdout.as_str(), report.counts()[2]), ("$HOME; `id` > z\n", 1));
    assert_eq!(folder.names(), [odd, "run.acctrace"]);
}

#[test]
fn a_library_works_after_libgomp_through_dlclose_and_with_unused_sections_dropped() {
    let (folder, plugin) = (Folder::new(), program("builds/plugin.c"));
    for flags in [["-o", "plain.so", "-DPLAIN"], ["-o", "declared.so", "-DDECLARED"]] {
        let mut build = folder.command(BINARY);
        build.args(["cc", "-shared", "-fPIC", "-ffunction-sections", "-Wl,--gc-sections"]).args(flags).arg(&plugin);
        assert_eq!(Output::of(&mut build).succeeds().stderr, "");
    }
    Output::of(folder.command("gcc").arg("-fopenmp").arg(program("builds/plugin_host.c")).arg("-ldl")).succeeds();
    let (output, report) = folder.run(&["./a.out", "--", "./plain.so", "./declared.so", "./plain.so", "./declared.so"]);
    assert_eq!((output.succeeds().stdout, report.findings("error")), ("198\n".repeat(4), vec![]));
    assert_eq!(report.counts()[..3], [4, 1600, 4]);
}

#[test]
fn another_librarys_constructor_may_call_the_programs_inline_function() {
    let (folder, shared) = (Folder::new(), "struct Count { int value; Count(int first) : value(first) {} };\n");
    folder.write("other.cpp", format!("{shared}Count world(7);\n"));
    folder.write(
        "a.cpp",
        format!("{shared}extern Count world;\nint main() {{ return Count(7).value - world.value; }}\n"),
    );
    Output::of(folder.command("g++").args(["-O0", "-shared", "-fPIC", "other.cpp", "-o", "libother.so"])).succeeds();
    folder.accscope(&["c++", "-O0", "a.cpp", "-L.", "-lother", "-Wl,-rpath,$ORIGIN"]).succeeds();
    Output::of(&mut folder.command(folder.path("a.out"))).succeeds();
}

#[test]
fn the_cache_follows_what_the_compiler_and_the_linker_read() {
    let folder = Folder::new();
    let source = "#include <deep/er/size.h>\n#if __has_include(\"extra.h\")\n#define EXTRA 100\n#else\n#define EXTRA 0\n#endif\n\
        int printf(const char *, ...), v(void), w(void);\nlong getauxval(long);\n\
        int main(void) { printf(\"%s\\n%d\", (char *)getauxval(31), SIZE + EXTRA + v() + w()); }\n";
    folder.write("a.c", source);
    folder.write("late/deep/er/size.h", "#define SIZE 10\n");
    let archive = |path: &str, name: &str, value: u32| {
        folder.write(&format!("{path}.c"), format!("int {name}(void) {{ return {value}; }}\n"));
        let script = format!("gcc -c {path}.c -o {path}.o && ar rcs {path} {path}.o");
        Output::of(folder.command("sh").args(["-c", &script])).succeeds();
    };
    archive("late/libv.a", "v", 1);
    archive("libw.a", "w", 1000);
    // The program also prints its own path, which tells whether it was linked again.
    let run = || {
        let mut command = folder.command(BINARY);
        command.env("CPATH", "early:late");
        let output =
            Output::of(command.args(["run", "a.c", "-Learly", "-Llate", "-l:libv.a", "-Wl,libw.a"])).succeeds();
        let (program, sum) = output.stdout.split_once('\n').unwrap();
        (sum.to_owned(), program.to_owned())
    };
    folder.write("early/empty", "");
    let first = run();
    assert_eq!((first.0.as_str(), &run()), ("1011", &first));
    let changes: [(&dyn Fn(), &str); 5] = [
        (&|| archive("late/libv.a", "v", 2), "1012"),
        (&|| archive("early/libv.a", "v", 3), "1013"),
        (&|| archive("libw.a", "w", 2000), "2013"),
        (&|| folder.write("extra.h", ""), "2113"),
        (&|| folder.write("early/deep/er/size.h", "#define SIZE 20\n"), "2123"),
    ];
    for (change, expected) in changes {
        change();
        let changed = run();
        assert_eq!((changed.0.as_str(), &run()), (expected, &changed));
    }
}

#[test]
fn an_unused_member_of_an_archive_does_not_shift_the_kernels() {
    let folder = Folder::new();
    for (name, value) in [("unused", 1), ("used", 2)] {
        let region = format!("!$acc parallel loop\ndo i = 1, 4\nx(i) = {value}\nend do");
        folder.write(
            &format!("{name}.f90"),
            format!("subroutine {name}(x)\ninteger x(4)\ncommon /state/ k\n{region}\nend\n"),
        );
    }
    folder.write("main.f90", "integer x(4)\ncommon /state/ k\ncall used(x)\nprint '(i0)', sum(x)\nend\n");
    folder.accscope(&["fc", "-c", "unused.f90", "used.f90"]).succeeds();
    Output::of(folder.command("ar").args(["rcs", "libparts.a", "unused.o", "used.o"])).succeeds();
    for library in [&["libparts.a"][..], &["-L.", "-lparts"], &["-Wl,--start-group,libparts.a,--end-group"]] {
        folder.accscope(&[&["fc", "main.f90", "-o", "app"], library].concat()).succeeds();
        assert_eq!(folder.run(&["./app"]).0.succeeds().stdout, "8\n");
    }
}
