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

int main(void) {
  array_of_structures_case::array_of_structures();
  flag_by_reference_case::flag_by_reference();
}
