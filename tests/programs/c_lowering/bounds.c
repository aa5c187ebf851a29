/* Lengths and loop headers that change, or that divide. It must print what a serial build prints. */
#include <stdio.h>

enum { N = 128 };

static void show(const char *what, const int *values) {
  long sum = 0;
  for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
  printf("%s %ld\n", what, sum);
}

static void a_parameters_length_that_is_halved(int n, int a[n]) {
#pragma acc data copy(a)
  while (n > 1) {
    n /= 2;
#pragma acc parallel loop
    for (int i = 0; i < n; i++) a[i] += a[i + n];
  }
  show(__func__, a);
}

static void halve(int *n) { *n /= 2; }

static void a_parameters_length_that_a_callee_changes(int n, int a[n]) {
  halve(&n);
#pragma acc parallel loop copy(a)
  for (int i = 0; i < N; i++) a[i] += n;
  show(__func__, a);
}

static void a_divisor_spelled_as_the_start_of_another(int n, int b, int bs) {
  int a[N];
#pragma acc parallel loop gang copyout(a)
  for (int i = 0; i < N; i++) {
    int tile[n / b][n / bs];
#pragma acc loop vector
    for (int j = 0; j < n / b; j++) tile[j][0] = i + j;
    a[i] = tile[3][0];
  }
  show(__func__, a);
}

static int blocks(int n, int width) { return (n + width - 1) / width; }

static void a_guarded_bound_whose_callee_divides(int *a, int n, int width) {
#pragma acc parallel copy(a[0:n])
  if (width > 0) {
#pragma acc loop
    for (int i = 0; i < blocks(n, width); i++) a[i] += 1;
  }
  show(__func__, a);
}

static void an_index_that_an_inner_loop_sets(void) {
  int a[N] = {0}, step, steps = 10;
#pragma acc kernels
  for (step = 0; step < steps; step++)
    for (int i = 0; i < N; i++) {
      a[i] += i;
      if (a[i] > 3 * N) step = steps;
    }
  show(__func__, a);
}

static void a_stride_that_an_inner_loop_sets(void) {
  int a[N] = {0}, stride = 1;
#pragma acc kernels
  for (int time = 0; time < 16; time += stride)
    for (int i = 0; i < N; i++) {
      a[i] += time;
      stride = 1 + i / 40;
    }
  show(__func__, a);
}

static void a_bound_that_one_lane_sets(void) {
  int a[N] = {0};
#pragma acc parallel loop gang copy(a)
  for (int row = 0; row < 2; row++) {
    int sweeps = 10;
    for (int sweep = 0; sweep < sweeps; sweep++) {
#pragma acc loop vector
      for (int j = 0; j < 64; j++) {
        a[64 * row + j] += j;
        if (j == 40 && a[64 * row + j] > 100) sweeps = 0;
      }
    }
  }
  show(__func__, a);
}

int main(void) {
  int a[N];
  for (int i = 0; i < N; i++) a[i] = i;
  a_parameters_length_that_is_halved(N, a);
  a_parameters_length_that_a_callee_changes(N, a);
  a_divisor_spelled_as_the_start_of_another(64, 8, 16);
  a_guarded_bound_whose_callee_divides(a, N, 2);
  a_guarded_bound_whose_callee_divides(a, N, 0);
  an_index_that_an_inner_loop_sets();
  a_stride_that_an_inner_loop_sets();
  a_bound_that_one_lane_sets();
}
