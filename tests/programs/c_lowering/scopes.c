/* Names must mean on the device what they mean where written. It must print what a serial build prints. */
#include <stdio.h>

enum { N = 100, GHOSTS = 1 };

static void show(const char *what, const int *values) {
  long sum = 0;
  for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
  printf("%s %ld\n", what, sum);
}

static void a_typedef_in_kernels(void) {
  int a[N];
#pragma acc kernels
  {
    typedef double real;
    for (int i = 0; i < N; i++) {
      real x = i;
      a[i] = x * 2.5;
    }
  }
  show(__func__, a);
}

static void a_struct_in_kernels(void) {
  int a[N];
#pragma acc kernels
  {
    struct point { int x, y; };
    for (int i = 0; i < N; i++) {
      struct point p = {i, 2};
      a[i] = p.x * p.y;
    }
  }
  show(__func__, a);
}

static void an_enum_that_hides_another(void) {
  int a[N] = {0};
#pragma acc kernels
  {
    enum { GHOSTS = 3 };
    for (int i = GHOSTS; i < N - GHOSTS; i++) a[i] = i;
  }
  show(__func__, a);
}

static void a_static_table_in_a_time_loop(void) {
  int a[N] = {0};
#pragma acc kernels
  for (int step = 0; step < 3; step++) {
    static const int weights[3] = {1, 2, 4};
    for (int i = 0; i < N; i++) a[i] += weights[i % 3];
  }
  show(__func__, a);
}

static void collapsed_loops_whose_ends_share_a_name(void) {
  int a[N] = {0}, rows = 5, width = 20;
#pragma acc parallel loop collapse(2) copy(a)
  for (int i = 0, end = rows; i < end; i++)
    for (int j = 0, end = width; j < end; j++) a[i * width + j] = i * j;
  show(__func__, a);
}

static void constant_pointers_in_a_local_table(int *const u, int *const v) {
#pragma acc parallel loop copy(u[0:N], v[0:N])
  for (int i = 0; i < N; i++) {
    int *fields[2] = {u, v};
    for (int d = 0; d < 2; d++) fields[d][i] += d + i;
  }
  show(__func__, u);
  show(__func__, v);
}

static void a_prototype_in_a_block(void) {
  int square(int);
  int a[N];
#pragma acc parallel loop
  for (int i = 0; i < N; i++) a[i] = square(i);
  show(__func__, a);
}

int trace(const int *diagonal) { return diagonal[0] + diagonal[1] + diagonal[2]; }

static void a_prototype_with_a_local_length(void) {
  enum { AXES = 3 };
  int trace(const int diagonal[AXES]);
  int a[N];
#pragma acc parallel loop
  for (int i = 0; i < N; i++) {
    int diagonal[AXES] = {i, 1, 2};
    a[i] = trace(diagonal);
  }
  show(__func__, a);
}

int cube(int x) { return x * x * x; }

#pragma acc routine seq
int sum_of_cubes(int x, int y) {
  int cube(int);
  return cube(x) + cube(y);
}

static void a_prototype_in_a_routine(void) {
  int a[N];
#pragma acc parallel loop
  for (int i = 0; i < N; i++) a[i] = sum_of_cubes(i, 2);
  show(__func__, a);
}

static int at_the_end(int profile(int)) { return profile(N); }
static int profile(int x) { return 3 * x; }

static void a_function_parameter_named_as_a_helper(void) {
  int a[N], last = at_the_end(profile);
#pragma acc parallel loop
  for (int i = 0; i < N; i++) a[i] = last - profile(i);
  show(__func__, a);
}

int twice(int), successor(int);
#pragma acc routine(twice) seq
#pragma acc routine(successor) seq

static void two_prototypes_in_one_declaration(void) {
  int a[N];
#pragma acc parallel loop
  for (int i = 0; i < N; i++) a[i] = twice(i) + successor(i);
  show(__func__, a);
}

int even_factor = 2, odd_factor = 3;
#pragma acc declare copyin(even_factor, odd_factor)

#pragma acc routine seq
int digit(int k) {
  int table[] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4, 6, 2, 6, 4, 3, 3, 8,
                 3, 2, 7, 9, 5, 0, 2, 8, 8, 4, 1, 9, 7, 1, 6, 9, 3, 9, 9, 3, 7, 5, 1, 0, 5, 8, 2,
                 0, 9, 7, 4, 9, 4, 4, 5, 9, 2, 3, 0, 7, 8, 1, 6, 4, 0, 6, 2, 8, 6, 2, 0, 8, 9};
  return table[k % 80];
}

#pragma acc routine seq
int factor(int k) {
  int table[2] = {even_factor, odd_factor};
  return table[k % 2];
}

static void a_large_and_a_small_table_of_one_name(void) {
  int a[N];
#pragma acc parallel loop
  for (int i = 0; i < N; i++) a[i] = digit(i) * factor(i);
  show(__func__, a);
}

int main(void) {
  int u[N] = {0}, v[N] = {0};
  a_typedef_in_kernels();
  a_struct_in_kernels();
  an_enum_that_hides_another();
  a_static_table_in_a_time_loop();
  collapsed_loops_whose_ends_share_a_name();
  constant_pointers_in_a_local_table(u, v);
  a_prototype_in_a_block();
  a_prototype_with_a_local_length();
  a_prototype_in_a_routine();
  a_function_parameter_named_as_a_helper();
  two_prototypes_in_one_declaration();
  a_large_and_a_small_table_of_one_name();
}

int square(int x) { return x * x; }
int twice(int x) { return 2 * x; }
int successor(int x) { return x + 1; }
