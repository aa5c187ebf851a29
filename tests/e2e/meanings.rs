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

/// The source must not compile, and the refusal must have these words.
#[track_caller]
fn is_refused(compiler: &str, name: &str, text: &str, words: &str) {
    let folder = Folder::new();
    folder.write(name, text);
    let output = folder.accscope(&[compiler, "-c", name]);
    assert_eq!(output.code, Some(1), "{text}");
    assert!(output.stderr.contains("cannot lower") && output.stderr.contains(words), "{}", output.stderr);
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
fn lengths_and_loop_headers_are_read_when_c_reads_them() {
    matches_serial("c_lowering/bounds.c", &[]);
}

#[test]
fn gangs_repeat_no_work_and_keep_their_own_sums() {
    matches_serial("c_lowering/gangs.c", &[]);
}

#[test]
fn members_are_found_however_they_are_named() {
    matches_serial("c_lowering/members.cpp", &[]);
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
fn each_overload_has_its_own_level() {
    matches_serial("c_lowering/overloads.cpp", &[]);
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
fn do_concurrent_leaves_what_one_iteration_sets() {
    let name = "fortran/results.f90";
    let report = matches_serial(name, &["-stdpar"]);
    assert!(schedule(&report, name, "! skips the zeros").starts_with("gang"));
}

#[test]
fn what_lanes_write_is_kept() {
    matches_serial("fortran/lane_writes.f90", &[]);
}

#[test]
fn lanes_share_an_array_through_a_cray_pointer() {
    let text = "
subroutine reverse(column)
  !$acc routine vector
  integer :: column(40), work(80), flux(40)
  pointer (address, flux)
  address = loc(work(41))
  !$acc loop vector
  do i = 1, 40
    flux(i) = i*column(i)
  end do
  !$acc loop vector
  do i = 1, 40
    column(i) = flux(41 - i)
  end do
end

!$acc routine(reverse) vector
integer :: a(40,3)
a = 1
!$acc parallel loop gang
do j = 1, 3
  call reverse(a(1,j))
end do
print '(i0, 1x, i0)', sum(a), a(1,1)
end
";
    assert_eq!(fortran_prints(text, &["-fcray-pointer"]), "2460 40\n");
}

#[test]
fn pointers_assumed_sizes_and_declared_allocatables_need_no_copy_clause() {
    matches_serial("fortran/unlisted.f90", &[]);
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
    for (compiler, name, text, words) in [
        ("c++", "a.cpp", default_argument, "`add`, a gang routine that cannot move out of its class"),
        ("c++", "a.cpp", structured_binding, lanes_write),
        ("c++", "a.cpp", declared_in_a_condition, lanes_write),
        ("cc", "a.c", large_member, "reduction on `h`, whose members it cannot combine one by one"),
    ] {
        is_refused(compiler, name, text, words);
    }
}

#[test]
fn calls_that_would_lose_their_meaning_are_refused_by_name() {
    let gang_lambda = "
void f(double *a) {
#pragma acc routine gang
  auto bump = [](double *x, int n) {
#pragma acc loop gang
    for (int i = 0; i < n; i++) x[i] += 1;
  };
#pragma acc parallel num_gangs(4) copy(a[0:64])
  bump(a, 64);
}
";
    let gang_functor = "
struct Bump {
#pragma acc routine gang
  void operator()(double *x, int n, double amount = 1) const {
#pragma acc loop gang
    for (int i = 0; i < n; i++) x[i] += amount;
  }
};
void f(double *a, Bump bump) {
#pragma acc parallel num_gangs(4) copy(a[0:64])
  bump(a, 64);
}
";
    let global_default = "
double dt = 1;
inline double advance(double speed, double time = dt) { return speed * time; }
void f(double *a) {
#pragma acc data copy(dt)
  {
#pragma acc serial
    dt = 0.5;
#pragma acc parallel loop
    for (int i = 0; i < 40; i++) a[i] = advance(i);
  }
}
";
    is_refused("c++", "a.cpp", gang_lambda, "`bump`, a lambda that is a gang routine");
    is_refused("c++", "a.cpp", gang_functor, "`operator()`, a gang routine that cannot move out of its class");
    is_refused("c++", "a.cpp", global_default, "`dt` as a default argument");
}

#[test]
fn writes_that_lanes_would_lose_are_refused_by_name() {
    let range_variable = "
struct Row { double cells[32]; };
Row rows[8];
void f(double *a) {
#pragma acc parallel loop gang worker copyin(rows) copyout(a[0:4])
  for (int i = 0; i < 4; i++) {
    for (Row row : rows) {
#pragma acc loop vector
      for (int j = 0; j < 32; j++) row.cells[j] += i + j;
      a[i] = row.cells[31];
    }
  }
}
";
    let equivalent_arrays = "
subroutine f(a)
  !$acc routine vector
  real :: a(40), work(40,2), flat(80)
  equivalence (work, flat)
  !$acc loop vector
  do i = 1, 40
    work(i,2) = a(i)
  end do
  a(1) = flat(80)
end
";
    let equivalent_privates = "
subroutine f(a)
  real :: a(30), x
  integer :: bits
  equivalence (x, bits)
  !$acc parallel loop private(x, bits)
  do i = 1, 30
    x = a(i)
    bits = ibclr(bits, 31)
    a(i) = x
  end do
end
";
    let complex_product = "
subroutine f(z)
  complex :: z(4)
  !$acc parallel loop
  do i = 1, 36
    k = mod(i, 4) + 1
    !$acc atomic update
    z(k) = z(k)*(0., 2.)
  end do
end
";
    is_refused("c++", "a.cpp", range_variable, "`row`, which lanes write");
    is_refused("fc", "a.f90", equivalent_arrays, "`work`, which lanes write");
    is_refused("fc", "a.f90", equivalent_privates, "a private copy of `x`, which shares its storage with `bits`");
    is_refused("fc", "a.f90", complex_product, "an atomic operation on a complex number other than adding to it");
}
#[test]
fn msave_warns_that_it_leaves_out_a_routine() {
    let text = "
subroutine convert(x, is_first)
  !$acc routine seq
  logical :: is_first
  real :: table(20)
  if (is_first) table = x
  x = table(3)
end
";
    let folder = Folder::new();
    folder.write("a.f90", text);
    let stderr = folder.accscope(&["fc", "-c", "a.f90", "-Msave"]).succeeds().stderr;
    assert!(stderr.contains("warning: `-Msave` does not apply to `convert`"), "{stderr}");
}
