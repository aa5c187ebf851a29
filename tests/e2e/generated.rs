//! Programs from the generator, with fixed seeds. `generator/src/main.rs` says how to run many more.

use crate::harness::BINARY;
use accscope_generator::{Checker, Language};
use std::ops::Range;
use std::path::Path;

fn check(language: Language, seeds: Range<u64>, level: &str) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated");
    let checker = Checker::new(BINARY.as_ref(), &folder, vec![level.into()]).unwrap();
    let summary = checker.check(language, &Vec::from_iter(seeds)).unwrap();
    assert!(summary.failures.is_empty() && summary.refusals.is_empty(), "{summary:#?}");
    // Running every loop in order would give the right answers too.
    assert!(3 * summary.parallel_loops > summary.loops && summary.analysed_loops > 0, "{summary}");
}

/// Most of the time is GCC's, so more programs are built without optimisation.
fn give_their_serial_answers(language: Language) {
    check(language, 1..61, "-O0");
    check(language, 61..91, "-O2");
}

#[test]
fn c_programs_give_their_serial_answers() {
    give_their_serial_answers(Language::C);
}

#[test]
fn cpp_programs_give_their_serial_answers() {
    give_their_serial_answers(Language::Cpp);
}

#[test]
fn fortran_programs_give_their_serial_answers() {
    give_their_serial_answers(Language::Fortran);
}

/// GCC's loop distribution crashes on a kernel of seed 297.
#[test]
fn a_loop_that_gcc_would_version_still_builds() {
    check(Language::Cpp, 295..300, "-O2");
}
