//! Code means on the device what it means in a serial build, or is refused by name.

use crate::harness::{Folder, matches_serial, schedule};

/// What a Fortran source prints. It must have no error.
#[track_caller]
fn fortran_prints(text: &str, options: &[&str]) -> String {
    let folder = Folder::new();
    folder.write("a.f90", text);
    let (output, report) = folder.run(&[&["a.f90"], options].concat());
    assert_eq!(report.findings("error"), [""; 0]);
    output.succeeds().stdout
}

#[test]
fn c_names_keep_their_scopes() {
    matches_serial("c_lowering/scopes.c", &[]);
}

#[test]
fn cpp_names_keep_their_scopes() {
    matches_serial("c_lowering/scopes.cpp", &[]);
}

#[test]
fn conditions_bounds_pointers_and_atomics_keep_their_values() {
    matches_serial("c_lowering/values.c", &[]);
}

#[test]
fn members_captures_and_class_indices_keep_their_values() {
    matches_serial("c_lowering/values.cpp", &[]);
}

#[test]
fn each_call_finds_its_own_routine() {
    matches_serial("c_lowering/routines.cpp", &[]);
}

#[test]
fn implicit_names_and_statement_functions_reach_the_device() {
    matches_serial("fortran/implicit.f", &[]);
}

#[test]
fn callees_see_their_callers_variables() {
    matches_serial("fortran/callees.f90", &[]);
}

#[test]
fn iterations_have_their_own_temporaries_and_leave_their_results() {
    let name = "fortran/iterations.f90";
    matches_serial(name, &[]);
    let report = matches_serial(name, &["-stdpar"]);
    assert!(schedule(&report, name, "! no directive").starts_with("gang"));
}

#[test]
fn declarations_hints_and_constructs_around_regions_keep_their_meaning() {
    matches_serial("fortran/constructs.f90", &[]);
    matches_serial("fortran/constructs.f90", &["-fopenmp"]);
}

// A defined assignment changes how its whole file is lowered, so it has a file to itself.
#[test]
fn a_defined_assignment_of_scalars_is_not_used_for_arrays() {
    let text = "
module cells
  type cell
    integer :: generation
  end type
  interface assignment(=)
    module procedure descend
  end interface
contains
  subroutine descend(child, parent)
    !$acc routine seq
    type(cell), intent(out) :: child
    type(cell), intent(in) :: parent
    child%generation = parent%generation + 1
  end subroutine
end module

use cells
type(cell) :: a(100), b(100)
b%generation = 1
!$acc kernels
a = b
!$acc end kernels
print '(i0)', sum(a%generation)
end
";
    assert_eq!(fortran_prints(text, &[]), "100\n");
}

#[test]
fn msave_keeps_locals_between_calls_and_threads_apart() {
    let text = "
subroutine work(is_first)
  logical :: is_first
  integer :: a(1000), calls, total, term, i
  if (is_first) calls = 0
  calls = calls + 1
  total = 0
  !$acc parallel loop reduction(+:total)
  do i = 1, 1000
    term = calls*i
    a(i) = term
    total = total + term
  end do
  print '(i0, 2(1x, i0))', calls, total, sum(a)
end

recursive subroutine overwrite_the_stack
  integer, volatile :: filler(4000)
  filler = -7
end

call work(.true.)
call overwrite_the_stack
call work(.false.)
end
";
    assert_eq!(fortran_prints(text, &["-Msave"]), "1 500500 500500\n2 1001000 1001000\n");
}

#[test]
fn what_would_lose_its_meaning_is_refused_by_name() {
    let default_argument = "
struct Field {
  double a[64];
#pragma acc routine gang
  void add(double amount = 1) {
#pragma acc loop gang vector
    for (int i = 0; i < 64; i++) a[i] += amount;
  }
};
void f(Field field) {
#pragma acc parallel num_gangs(4) copy(field)
  field.add();
}
";
    let structured_binding = "
struct Point { double x, y; };
void f(double *a) {
#pragma acc parallel loop gang
  for (int i = 0; i < 8; i++) {
    auto [x, y] = Point{1.0 * i, 0};
#pragma acc loop vector
    for (int j = 0; j < 64; j++) if (j == 37) y = x + j;
    a[i] = y;
  }
}
";
    let declared_in_a_condition = "
void f(int *a) {
#pragma acc parallel loop gang
  for (int i = 0; i < 8; i++) {
    if (int found = -1; i > 0) {
#pragma acc loop vector
      for (int j = 0; j < 64; j++) if (j == 37 + i) found = j;
      a[i] = found;
    }
  }
}
";
    let large_member = "
struct histogram { long count; int bins[300]; };
long f(void) {
  struct histogram h = {0};
#pragma acc parallel loop reduction(+:h)
  for (int i = 0; i < 600; i++) { h.count++; h.bins[i % 300] += i; }
  return h.count;
}
";
    let lanes_write = "whose lanes write a variable of a structured binding or a condition";
    let folder = Folder::new();
    for (compiler, name, text, words) in [
        ("c++", "a.cpp", default_argument, "`add`, a gang routine that cannot move out of its class"),
        ("c++", "a.cpp", structured_binding, lanes_write),
        ("c++", "a.cpp", declared_in_a_condition, lanes_write),
        ("cc", "a.c", large_member, "reduction on `h`, whose members it cannot combine one by one"),
    ] {
        folder.write(name, text);
        let output = folder.accscope(&[compiler, "-c", name]);
        assert_eq!(output.code, Some(1), "{text}");
        assert!(output.stderr.contains("cannot lower") && output.stderr.contains(words), "{}", output.stderr);
    }
}
