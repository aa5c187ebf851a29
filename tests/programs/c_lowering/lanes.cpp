// Objects and references that lanes write.
#include <stdio.h>
#include <stdlib.h>
#define FILL(T, p, n) \
  for (long z = 0; z < (n); z++) ((T*)(p))[z] = z * 7 % 11 + 1
#define SHOW(T, p, n)                                                          \
  do {                                                                         \
    double sum = 0;                                                            \
    for (long z = 0; z < (n); z++) sum += (z % 13 + 1) * (double)((T*)(p))[z]; \
    printf("%.3f\n", sum);                                                     \
  } while (0)

namespace array_of_structures_case {
struct P {
  double x, y;
};
#pragma acc routine vector
void rev(double* b, int i) {
  P t[64];
#pragma acc loop vector
  for (int j = 0; j < 64; j++) {
    t[j].x = j + i;
    t[j].y = 2 * j;
  }
#pragma acc loop vector
  for (int j = 0; j < 64; j++) b[j] = t[63 - j].x + t[j].y;
}
static void array_of_structures(void) {
  static double b[8][64];
#pragma acc parallel loop gang copyout(b)
  for (int i = 0; i < 8; i++) rev(b[i], i);
  SHOW(double, b, 512);
}
}  // namespace array_of_structures_case

namespace flag_by_reference_case {
#pragma acc routine vector
void check(const int* x, int n, int& bad) {
#pragma acc loop vector
  for (int j = 0; j < n; j++)
    if (x[j] < 0) bad = j;
}
static void flag_by_reference(void) {
  static int a[8][64];
  a[2][37] = -1;
  int bad = -1;
#pragma acc parallel loop gang copyin(a) copy(bad)
  for (int i = 0; i < 8; i++) check(a[i], 64, bad);
  printf("%d\n", bad);
}
}  // namespace flag_by_reference_case

namespace inlined_search_case {
struct Found {
  int at = -1;
  ~Found() {}
};
#pragma acc routine vector
void find(const int* x, int n, int* at) {
#pragma acc loop vector
  for (int j = 0; j < n; j++)
    if (x[j]) *at = j;
}
// With the routine inlined, GCC would keep these in registers, and crash on the host's call.
static void inlined_search(void) {
  static int a[8][64], where[8][4];
  for (int i = 0; i < 8; i++) a[i][5 * i + 3] = 1;
  int named;
#pragma acc parallel loop gang copyin(a) copyout(where) private(named)
  for (int i = 0; i < 8; i++) {
    int plain = -1;
    Found object;
    named = -1;
    find(a[i], 64, &plain), find(a[i], 64, &object.at), find(a[i], 64, &named);
    where[i][0] = plain, where[i][1] = object.at, where[i][2] = named;
    for (int own = -1, tries = 0; own < 0 && tries < 2; tries++) find(a[i], 64, &own), where[i][3] = own;
  }
  for (int i = 0; i < 4; i++) find(a[7 - i], 64, &where[i][0]);
  SHOW(int, where, 32);
}
}  // namespace inlined_search_case

namespace queued_local_case {
static void shift(double* a) {
#pragma acc kernels async(1) present(a[0:64])
  {
    double sum = 0;
    for (int i = 0; i < 64; i++) sum += a[i];
    for (int i = 0; i < 64; i++) a[i] += sum;
  }
}
static void queued_local(void) {
  double a[64] = {1};
#pragma acc data copy(a)
  {
    for (int step = 0; step < 3; step++) shift(a);
#pragma acc wait(1)
  }
  SHOW(double, a, 64);
}
}  // namespace queued_local_case

int main(void) {
  inlined_search_case::inlined_search();
  queued_local_case::queued_local();
  array_of_structures_case::array_of_structures();
  flag_by_reference_case::flag_by_reference();
}
