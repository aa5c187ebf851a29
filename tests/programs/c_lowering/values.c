/* Conditions, bounds, pointers and sums that the host could misjudge. It must print what a serial build prints. */
#include <limits.h>
#include <stdio.h>

enum { N = 300 };

static void show(const char *what, const double *values) {
  double sum = 0;
  for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
  printf("%s %.17g\n", what, sum);
}

double error = 64, residual = 32;
#pragma acc declare copyin(error, residual)

#pragma acc routine seq
static int converged(void) { return error <= 1; }

static void a_while_whose_callee_reads_a_device_global(void) {
  double a[N] = {0};
  int sweeps = 0;
#pragma acc kernels
  {
    while (!converged() && sweeps < 20) {
      for (int i = 0; i < N; i++) a[i] += 1;
      error = error / 2;
      sweeps++;
    }
  }
  show(__func__, a);
}

static int done(void) { return residual < 2; }

static void a_break_whose_callee_reads_a_device_global(void) {
  double a[N] = {0};
  int step;
#pragma acc kernels
  for (step = 0; step < 20; step++) {
    for (int i = 0; i < N; i++) a[i] += i;
    residual = residual / 2;
    if (done()) break;
  }
  show(__func__, a);
}

static void a_recurrence_in_an_unsigned_countdown(void) {
  double a[N] = {0};
#pragma acc kernels
  for (unsigned i = N - 2; i != UINT_MAX; i--) a[i] = a[i + 1] + 1;
  show(__func__, a);
}

static void the_extent_of_an_unsigned_countdown(double *a, unsigned n) {
#pragma acc parallel loop
  for (unsigned i = n - 1; i != -1u; i--) a[i] += i;
  show(__func__, a);
}

static void a_size_that_divides_by_the_trip_count(double *a, int n, int blocks) {
#pragma acc parallel loop gang copy(a[0:n])
  for (int block = 0; block < blocks; block++) {
    double work[n / blocks];
    for (int j = 0; j < n / blocks; j++) work[j] = j;
    for (int j = 0; j < n / blocks; j++) a[block * (n / blocks) + j] += work[j];
  }
  show(__func__, a);
}

static void receive(void *buffer, int n) {
  double *cells = buffer;
#pragma acc parallel loop deviceptr(cells)
  for (int i = 0; i < n; i++) cells[i] = i;
}

static void the_address_of_an_array_in_host_data(void) {
  double a[N] = {0};
#pragma acc data copy(a)
  {
#pragma acc host_data use_device(a)
    receive(&a, N);
  }
  show(__func__, a);
}

double *current, *next;
#pragma acc declare create(current, next)

static void pointers_that_the_device_exchanges(void) {
  static double even[N], odd[N];
  current = even;
  next = odd;
#pragma acc enter data copyin(current[0:N], next[0:N])
  for (int step = 0; step < 4; step++) {
#pragma acc parallel loop
    for (int i = 0; i < N; i++) next[i] = current[i] + i;
#pragma acc serial
    {
      double *old = current;
      current = next;
      next = old;
    }
  }
#pragma acc update self(even, odd)
  show(__func__, even);
  show(__func__, odd);
}

double *front, *back;
#pragma acc declare create(front, back)

#pragma acc routine seq
void flip(void) {
  double *old = front;
  front = back;
  back = old;
}

static void a_present_pointer_that_a_routine_exchanges(void) {
  static double zeros[N], ramp[N];
  double a[N];
  for (int i = 0; i < N; i++) ramp[i] = i;
  front = zeros;
  back = ramp;
#pragma acc enter data copyin(front[0:N], back[0:N])
#pragma acc serial
  flip();
#pragma acc parallel loop present(front) copyout(a)
  for (int i = 0; i < N; i++) a[i] = front[i];
  show(__func__, a);
}

static void a_firstprivate_pointer_under_default_none(void) {
  double a[N], *cells;
#pragma acc data copyout(a)
  {
#pragma acc host_data use_device(a)
    cells = a;
#pragma acc parallel loop default(none) firstprivate(cells)
    for (int i = 0; i < N; i++) cells[i] = i;
  }
  show(__func__, a);
}

static void a_pointer_that_stays_on_the_device(void) {
  double a[N], *best = 0, found[1];
  for (int i = 0; i < N; i++) a[i] = i * 7 % N;
#pragma acc data copyin(a) create(best) copyout(found)
  {
#pragma acc serial
    {
      best = a;
      for (int i = 1; i < N; i++)
        if (a[i] > *best) best = &a[i];
    }
#pragma acc serial
    found[0] = *best;
  }
  printf("%s %g\n", __func__, found[0]);
}

static void atomics_that_do_not_commute(void) {
  unsigned hash[1] = {1}, a[N];
  for (int i = 0; i < N; i++) a[i] = i;
#pragma acc kernels
  for (int i = 0; i < N; i++) {
#pragma acc atomic
    hash[0] *= 31u;
#pragma acc atomic
    hash[0] += a[i];
  }
  printf("%s %u\n", __func__, hash[0]);
}

static void an_atomic_with_two_additions(void) {
  int sums[2] = {0};
#pragma acc parallel loop copy(sums)
  for (int i = 0; i < N; i++) {
#pragma acc atomic
    sums[i % 2] = sums[i % 2] + i + 1;
  }
  printf("%s %d %d\n", __func__, sums[0], sums[1]);
}

static void an_atomic_with_two_factors(void) {
  double product = 1, weight = 0.5;
#pragma acc parallel loop copy(product)
  for (int i = 0; i < 16; i++) {
#pragma acc atomic update
    product = product * weight * 4;
  }
  printf("%s %g\n", __func__, product);
}

static void captures_with_two_terms(void) {
  int top = 0, header = 1;
  double level = 0, sum = 0;
#pragma acc parallel loop copy(top, level) reduction(+:sum)
  for (int i = 0; i < N; i++) {
    int start;
    double reached;
#pragma acc atomic capture
    { start = top; top = top + 3 + header; }
#pragma acc atomic capture
    { level = level + 3 - 1; reached = level; }
    sum += start + reached;
  }
  printf("%s %d %g %g\n", __func__, top, level, sum);
}

static void a_partial_count_in_each_gang(void) {
  int count = 0, total = 0;
#pragma acc parallel num_gangs(4) copy(total)
  {
#pragma acc loop gang
    for (int i = 0; i < N; i++) count += i % 3;
#pragma acc atomic
    total += count;
  }
  printf("%s %d\n", __func__, total);
}

int main(void) {
  double a[N] = {0};
  a_while_whose_callee_reads_a_device_global();
  a_break_whose_callee_reads_a_device_global();
  a_recurrence_in_an_unsigned_countdown();
  the_extent_of_an_unsigned_countdown(a, N);
  a_size_that_divides_by_the_trip_count(a, N, 4);
  a_size_that_divides_by_the_trip_count(a, N, 0);
  the_address_of_an_array_in_host_data();
  pointers_that_the_device_exchanges();
  a_present_pointer_that_a_routine_exchanges();
  a_firstprivate_pointer_under_default_none();
  a_pointer_that_stays_on_the_device();
  atomics_that_do_not_commute();
  an_atomic_with_two_additions();
  an_atomic_with_two_factors();
  captures_with_two_terms();
  a_partial_count_in_each_gang();
}
