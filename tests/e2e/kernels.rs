//! What the lowering must get right in every language: counts, launch sizes, and the meaning of a copy.

use crate::harness::{Report, matches_serial};

/// The gangs and the vector length of a region's first kernel.
#[track_caller]
fn shape(report: &Report, region: &str) -> [u64; 2] {
    ["gangs", "vector_length"].map(|key| report.region(region)["kernels"][0]["schedule"][key].as_u64().unwrap())
}

#[test]
fn loops_are_counted_and_reduced_for_every_integer_type() {
    matches_serial("kernels/counts.c", &[]);
}

#[test]
fn launches_follow_bounds_in_memory_and_sizes_in_expressions() {
    let report = matches_serial("kernels/shapes.c", &[]);
    let regions = ["an element", "a bit-field", "the device's own", "width())"];
    assert_eq!(regions.map(|it| shape(&report, it)), [[4, 128], [3, 128], [65_535, 128], [4, 64]]);
    assert!(report.findings("warning").iter().all(|it| it.starts_with("redundant-transfer")));
}

#[test]
fn fortran_launches_and_copies_do_the_same() {
    let report = matches_serial("kernels/shapes.f90", &[]);
    let regions = ["a component", "an element", "vector_length(lanes)"];
    assert_eq!(regions.map(|it| shape(&report, it)), [[3, 128], [4, 128], [2, 256]]);
    // Only the copies that are passed as allocatables need the heap.
    assert_eq!(report.0["totals"]["device_mallocs"], 8);
}

#[test]
fn cpp_names_keep_their_meaning_in_a_kernel() {
    assert_eq!(shape(&matches_serial("kernels/names.cpp", &[]), "private(work)"), [2, 128]);
}

#[test]
fn under_gvmode_a_vector_routine_is_as_wide_as_its_caller() {
    for name in ["c_lowering/wide.c", "fortran/wide.f90"] {
        for (options, lanes) in [(&[][..], 32), (&["-gpu=gvmode"], 128)] {
            let report = crate::harness::matches_serial(name, options);
            assert_eq!(report.region("vector_length(128)")["kernels"][0]["schedule"]["vector_length"], lanes, "{name}");
        }
    }
}

/// `weights` is sound, which alone would have its loops unrolled.
#[test]
fn unrolling_hides_no_defect_of_a_small_array() {
    let errors = |clause: &str, declaration: &str, fill: &str| {
        let folder = crate::harness::Folder::new();
        let text = format!(
            "#include <math.h>
int main(void) {{
  double a[256], terms[6];
  for (int i = 0; i < 256; i++) a[i] = i;
#pragma acc parallel loop gang vector copy(a) {clause}
  for (int i = 0; i < 256; i++) {{
    double weights[6]; {declaration}
    for (int k = 0; k < 6; k++) {{ weights[k] = sqrt(a[i] + k); {fill} = 1 / (weights[k] + 1); }}
    for (int k = 0; k < 6; k++) a[i] += sqrt(terms[k] * weights[k] + 1) / (terms[k] + 2);
  }}
  return a[3] < 0;
}}
"
        );
        folder.write("a.c", text);
        folder
            .run(&["a.c"])
            .1
            .findings("error")
            .iter()
            .map(|it| it.split(' ').next().unwrap().to_string())
            .collect::<Vec<_>>()
    };
    for (clause, declaration) in [("private(terms)", ""), ("", "double terms[6];")] {
        assert_eq!(errors(clause, declaration, "terms[k]"), [""; 0]);
        assert_eq!(errors(clause, declaration, "if (i > k) terms[k]"), ["uninitialized-read"]);
    }
}

#[test]
fn constructors_reach_the_device_at_any_level_of_optimisation() {
    for level in ["-O0", "-O2", "-fno-inline"] {
        matches_serial("kernels/constructed_privates.cpp", &[level]);
    }
}
