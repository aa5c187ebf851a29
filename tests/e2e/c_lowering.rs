//! C and C++ as people write them for NVIDIA's compilers.

use crate::harness::{Folder, Output, counts, matches_serial, program, run, schedule};
use std::fmt::Write;

#[track_caller]
fn passes(name: &str, options: &[&str], checks: usize) -> crate::harness::Report {
    let options = [options, &["-Wall", "-Wextra", "-Wshadow", "-Wpedantic", "-Werror"]].concat();
    let (output, report) = run(&format!("c_lowering/{name}"), &options);
    assert_eq!(output.succeeds().stdout, format!("{checks} checks\n"));
    assert_eq!(report.findings("error"), [""; 0]);
    report
}

#[test]
fn every_iteration_runs_once() {
    passes("loops.c", &[], 17);
}

#[test]
fn reductions_cover_operators_levels_and_aggregates() {
    let report = passes("reductions.c", &[], 11);
    assert_eq!(counts(report.region("reduction(&:bits)")), [40, 40, 1, 1]);
}

#[test]
fn private_arrays_use_scratch_or_the_heap() {
    let first_region = |setting| passes("privates.c", &["--set", setting], 5).region("private(work)").clone();
    let (scratch, heap) = (first_region("temporaries=as-written"), first_region("temporaries=malloc"));
    // The routine that it calls takes one block for each of the 40 rows as well.
    assert_eq!([&scratch["scratch_peak_bytes"], &scratch["device_mallocs"]], [40 * 800, 40]);
    assert_eq!([&heap["scratch_peak_bytes"], &heap["device_mallocs"]], [0, 80]);
}

#[test]
fn data_clauses_move_what_they_name() {
    let report = passes("data.c", &[], 9);
    assert_eq!(counts(report.region("update self(grid"))[..2], [0, 2 * 3 * 8]);
    assert_eq!(counts(report.region("enter data copyin(lists"))[..2], [3 * 16 + 3 * 32, 0]);
}

#[test]
fn classes_templates_and_lambdas_need_no_routine() {
    passes("classes.cpp", &[], 6);
}

#[test]
fn the_liberties_of_nvidias_compilers_are_taken() {
    let report = passes("liberties.c", &["-O3", "-fopenmp"], 14);
    let shape =
        |text| ["workers", "vector_length"].map(|key| report.region(text)["kernels"][0]["schedule"][key].clone());
    assert_eq!([shape("vector_length(lanes)"), shape("num_workers(workers)")], [[1, 256], [4, 32]]);
    // Eight numbers of each of two rows come back.
    assert_eq!(counts(report.region("collapse(2)"))[1], 2 * 8 * 8);
}

#[test]
fn restrict_is_taken_in_cpp_and_before_the_star() {
    let folder = crate::harness::Folder::new();
    let text = "static void twice(int n, double *restrict to, unsigned restrict char *from) {\n\
                #pragma acc kernels\nfor (int i = 0; i < n; i++) to[i] = 2 * from[i];\n}\n\
                int main() { double a[3]; unsigned char b[] = {1, 2, 3}; twice(3, a, b); return a[2] != 6; }\n";
    for name in ["a.cpp", "a.c"] {
        folder.write(name, text);
        let (output, report) = folder.run(&[name]);
        output.succeeds();
        assert_eq!(report.0["regions"][0]["loops"][0]["schedule"], "gang, vector(128)", "{name}");
    }
}

#[test]
fn namespaces_closures_and_members_reach_the_device() {
    let report = passes("idioms.cpp", &[], 8);
    assert_eq!(report.region("loop copyout(sums)")["loops"][0]["schedule"], "gang");
    assert_eq!(report.region("vector_length(Lanes)")["kernels"][0]["schedule"]["vector_length"], 64);
    assert_eq!(report.region("collapse(2)")["loops"][1]["parallel"], true);
}

#[test]
fn hidden_dependences_and_shared_locals_give_a_serial_builds_results() {
    let name = "c_lowering/pitfalls.c";
    let report = matches_serial(name, &[]);
    for text in ["in a while", "before a break"] {
        assert!(schedule(&report, name, text).starts_with("gang"), "{text}");
    }
    matches_serial("c_lowering/pitfalls.cpp", &[]);
}

#[test]
fn sources_read_the_same_however_they_were_saved() {
    let plain = std::fs::read_to_string(program("c_lowering/saved.c")).unwrap();
    let changed = plain.replace("  ", "\t").replace(" copy(", " \\\n copy(").replace('\n', "\r\n");
    let changed = changed.split("cafe").map(str::as_bytes).collect::<Vec<_>>().join(&b"caf\xE9"[..]);
    let folder = Folder::new();
    folder.write("à part/un \"nom\".c", [b"\xEF\xBB\xBF", &changed[..]].concat());
    let (output, report) = folder.run(&["à part/un \"nom\".c", "-std=c89", "-Wall", "-Wpedantic", "-Werror"]);
    assert_eq!(output.succeeds().stdout, "4950 233\n");
    let region = &report.0["regions"][0];
    assert!(region["file"].as_str().unwrap().ends_with("à part/un \"nom\".c"), "{region}");
    assert_eq!((region["line"].as_u64(), report.counts()), (Some(7), [404, 404, 1, 1]));
}

struct Random(u64);

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        choices[(self.0 >> 33) as usize % choices.len()]
    }

    fn header(&mut self, index: &str, size: &str) -> String {
        let form = self.pick(&[
            "@ = 1; @ < #; @++",
            "@ = #; @ > 0; --@",
            "@ = 2; @ <= #; @ += 2",
            "@ = # - 1; @ >= 1; @ -= 3",
        ]);
        format!("for ({})", form.replace('@', index).replace('#', size))
    }

    /// A nest in `kernels` may have any dependence; one with stated levels has none.
    fn nest(&mut self) -> String {
        let (rows, columns) = (self.pick(&["3", "n", "n / 2"]), self.pick(&["5", "m", "m", "i"]));
        let (outer, inner) = (self.header("i", rows), self.header("j", columns));
        if self.pick(&[true, true, false]) {
            let places = [
                "a[i][j]",
                "a[i][j]",
                "a[i - 1][j]",
                "a[i][j + 1]",
                "a[j][i]",
                "b[i * W + j]",
                "b[i * W + j]",
                "b[i + j * W]",
                "b[i + j]",
                "b[i]",
                "b[2 * j]",
                "t",
                "t",
                "s",
            ];
            let mut statement = || {
                let (condition, operator) = (self.pick(&["", "", "if ((i + j) % 3) "]), self.pick(&["=", "+=", "^="]));
                format!("{condition}{} {operator} {} + i + 3 * j;", self.pick(&places), self.pick(&places))
            };
            return format!("#pragma acc kernels\n{outer} {inner} {{ {} {} }}", statement(), statement());
        }
        let (outer_levels, inner_levels) = self.pick(&[
            ("", ""),
            ("gang", "vector"),
            ("gang", "worker vector"),
            ("gang worker", "vector"),
            ("gang", "worker"),
            ("gang vector", "seq"),
        ]);
        let shape = self.pick(&["", "num_gangs(3)", "vector_length(32)", "num_workers(3) vector_length(96)"]);
        format!(
            "#pragma acc parallel loop {outer_levels} {shape} reduction(+:s)\n{outer} {{ unsigned row = i;\n\
             #pragma acc loop {inner_levels} reduction(+:row)\n{inner} row += a[i][j] *= 3;\nb[i] = row; s += row; }}"
        )
    }
}

/// Set `ACCSCOPE_SEED` to try other nests.
#[test]
fn generated_loop_nests_match_a_serial_build() {
    let mut random = Random(std::env::var("ACCSCOPE_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let mut source = String::from(
        "#include <stdio.h>\nenum { W = 160 };\nstatic unsigned a[W][W], b[W * W];\n\
         static void show(int line, unsigned s) {\n\
         for (int k = 0; k < W * W; k++) s = s * 31 + a[k / W][k % W] + 7 * b[k], a[k / W][k % W] = k, b[k] = 5 * k;\n\
         printf(\"line %d: %u\\n\", line, s);\n}\n\
         int main(int argc, char **argv) {\nint n = 20 + argc, m = 149 + argc, i, j;\nshow(0, 0);\n",
    );
    for _ in 0..40 {
        let result = random.pick(&["s", "s + t"]);
        writeln!(source, "{{ unsigned s = 1, t = 2;\n{}\nshow(__LINE__, {result}); }}", random.nest()).unwrap();
    }
    let folder = Folder::new();
    folder.write("nests.c", source.clone() + "}\n");
    Output::of(folder.command("gcc").args(["nests.c", "-o", "serial"])).succeeds();
    let expected = Output::of(&mut folder.command(folder.path("serial"))).succeeds().stdout;
    let (output, report) = folder.run(&["nests.c"]);
    assert_eq!(accscope_analysis::first_difference(&output.succeeds().stdout, &expected), None, "in\n{source}");
    assert_eq!(report.findings("error"), [""; 0], "in\n{source}");
    assert_eq!(report.0["regions"].as_array().unwrap().len(), 40);
}

#[test]
fn what_the_text_hides_keeps_its_serial_meaning() {
    matches_serial("c_lowering/hidden.cpp", &[]);
}

#[test]
fn scalars_keep_their_values_into_through_and_out_of_regions() {
    let name = "c_lowering/scalars.cpp";
    let report = matches_serial(name, &[]);
    assert!(schedule(&report, name, "a global that only counts").starts_with("gang"));
}

#[test]
fn what_one_private_copy_cannot_stand_for_is_refused_by_name() {
    let folder = Folder::new();
    let text = "struct Stack { double items[64], *top = items; };\nint main() {\n double e[2] = {};\n\
        #pragma acc parallel loop reduction(+:e[0]) reduction(max:e[1])\nfor (int i = 0; i < 9; i++) e[0] += i, e[1] = i;\n\
        #pragma acc parallel loop gang\nfor (int i = 0; i < 2; i++) { Stack s;\n\
        #pragma acc loop vector\nfor (int j = 0; j < 64; j++) s.items[j] = j;\ne[i] = *s.top; }\n}\n";
    folder.write("a.cpp", text);
    let said = folder.accscope(&["c++", "-c", "a.cpp"]).stderr;
    assert!(
        said.contains("cannot lower a reduction on `e[0]`") && said.contains("cannot lower `s`, which points"),
        "{said}"
    );
}

#[test]
fn sections_with_too_many_dimensions_are_taken_with_a_note() {
    let folder = Folder::new();
    let text = "struct Mesh { int n; };\nint main() {\n const Mesh mesh = {6};\n int *p = new int[6]();\n\
        #pragma acc parallel loop copyin(mesh[:1]) copyout(p[:2][:3])\nfor (int i = 0; i < mesh.n; i++) p[i] = i;\n\
        return p[5] != 5;\n}\n";
    folder.write("a.cpp", text);
    let (output, report) = folder.run(&["a.cpp"]);
    output.succeeds();
    assert_eq!((&report.counts()[..2], report.findings("note").len()), (&[4, 24][..], 2));
}

#[test]
fn names_that_look_alike_are_told_apart() {
    matches_serial("c_lowering/namesakes.cpp", &[]);
}

#[test]
fn a_routine_of_another_file_is_no_library_function_whatever_it_is_called() {
    let folder = Folder::new();
    let heads = "#pragma acc routine seq\nint trap(int);\n#pragma acc routine seq\nint member(int);\n";
    folder.write("b.c", format!("{heads}int trap(int i) {{ return i; }}\nint member(int i) {{ return i; }}\n"));
    let main = "int main(void) {\nint a[99] = {0};\n#pragma acc kernels\n{\nfor (int i = 1; i < 99; i++) a[i] = trap(1) + a[i - 1];\n\
                for (int i = 0; i < 99; i++) a[i] += member(i);\n}\nreturn a[98] != 196;\n}\n";
    folder.write("a.c", [heads, main].concat());
    let (output, report) = folder.run(&["a.c", "b.c"]);
    output.succeeds();
    assert_eq!(report.0["regions"][0]["loops"][1]["reason"], "it calls member");
}

#[test]
fn under_nvidias_name_openacc_h_has_cudas_atomic_functions() {
    let folder = Folder::new();
    let text = "#include <openacc.h>\nint main() {\nint first = 0, most = 0; double sum = 0;\n\
        #pragma acc parallel loop copy(first, most, sum)\nfor (int i = 1; i <= 100; i++)\n\
        atomicAdd(&sum, i), atomicMax(&most, i), atomicCAS(&first, 0, 7);\nprintf(\"%d %d %g\", first, most, sum);\n}\n";
    folder.write("atomics.cpp", text);
    let (output, report) = folder.run(&["atomics.cpp", "-D__NVCOMPILER"]);
    assert_eq!((output.succeeds().stdout.as_str(), report.findings("error").len()), ("7 100 5050", 0));
}

#[test]
fn declarations_and_lambdas_keep_the_meaning_of_their_names() {
    matches_serial("c_lowering/declarations.c", &[]);
    matches_serial("c_lowering/declarations.cpp", &[]);
}

#[test]
fn what_lanes_write_reaches_the_thread_that_owns_it() {
    matches_serial("c_lowering/lanes.c", &[]);
    matches_serial("c_lowering/lanes.cpp", &[]);
}

#[test]
fn each_instance_and_overload_keeps_its_own_lengths_and_level() {
    matches_serial("c_lowering/instances.cpp", &[]);
}

#[test]
fn a_declaration_in_kernels_reads_the_global_that_another_file_set_on_the_device() {
    let folder = Folder::new();
    folder.write(
        "set.c",
        "int g = 1;\nvoid set(void) {\n#pragma acc enter data copyin(g)\n#pragma acc serial present(g)\ng = 5;\n}\n",
    );
    let region = "#pragma acc kernels\n{ int k = 2 * g; for (int i = 0; i < 8; i++) b[i] = k; }";
    folder.write(
        "main.c",
        format!(
            "extern int g;\nvoid set(void);\nint main(void) {{ int b[8];\nset();\n{region}\nreturn b[1] - 10; }}\n"
        ),
    );
    let (output, report) = folder.run(&["main.c", "set.c"]);
    assert_eq!(report.findings("error"), [""; 0], "{}", output.succeeds().stderr);
}

#[test]
fn an_atomic_rounds_once_and_a_global_bound_gives_an_extent() {
    matches_serial("c_lowering/rounding.c", &[]);
    matches_serial("fortran/rounding.f90", &[]);
}
