/* Work that gangs must not repeat, and sums that each keeps. It must print what a serial build prints. */
#include <stdio.h>

enum { N = 128 };

static void show(const char *what, const int *values) {
  long sum = 0;
  for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
  printf("%s %ld\n", what, sum);
}

#pragma acc routine gang
void bump_interior(int *a, int n, int halo) {
#pragma acc loop gang
  for (int i = halo; i + halo < n; i++) a[i] += 1;
}

static void an_uncounted_loop_in_a_gang_routine(void) {
  int a[N] = {0};
#pragma acc parallel num_gangs(4) copy(a)
  bump_interior(a, N, 2);
  show(__func__, a);
}

static void an_uncounted_loop_in_a_sequential_one(int n) {
  int a[N] = {0};
#pragma acc parallel num_gangs(4) copy(a)
  for (int field = 0; field < 2; field++) {
#pragma acc loop gang
    for (int i = 0; 2 * i < n; i++) a[2 * i + field] += i;
  }
  show(__func__, a);
}

#pragma acc routine gang
int sweep(int *a, int n) {
#pragma acc loop gang
  for (int i = 0; i < n; i++) a[i] += 1;
  return 1;
}

static void a_count_of_calls_to_a_gang_routine(void) {
  int a[N] = {0}, sweeps = 0;
#pragma acc kernels num_gangs(4)
  { sweeps += sweep(a, N); }
  a[0] += sweeps;
  show(__func__, a);
}

static void a_partial_sum_over_two_loops_that_is_scaled(void) {
  int part = 0, total = 0;
#pragma acc parallel num_gangs(4) copy(total)
  {
#pragma acc loop gang
    for (int i = 0; i < N; i++) part += i;
#pragma acc loop gang
    for (int i = 0; i < N; i++) part += i % 3;
    part *= 2;
#pragma acc atomic
    total += part;
  }
  printf("%s %d\n", __func__, total);
}

static void the_sum_of_a_single_gang(void) {
  int part = 0, total[1];
#pragma acc parallel num_gangs(1) copyout(total)
  {
#pragma acc loop gang
    for (int i = 0; i < N; i++) part += i;
    total[0] = part;
  }
  printf("%s %d\n", __func__, total[0]);
}

int main(void) {
  an_uncounted_loop_in_a_gang_routine();
  an_uncounted_loop_in_a_sequential_one(N);
  a_count_of_calls_to_a_gang_routine();
  a_partial_sum_over_two_loops_that_is_scaled();
  the_sum_of_a_single_gang();
}
