// The first steps of Gaussian elimination.
#include "fill.h"

int main(void) {
  const int n = 1500;
  double *a = doubles(n * n);
  for (int i = 0; i < n; i++) a[i * n + i] += n;
#pragma acc data copy(a[0:n*n])
  for (int k = 0; k < 12; k++) {
#pragma acc parallel loop
    for (int i = k + 1; i < n; i++) a[i * n + k] /= a[k * n + k];
#pragma acc parallel loop gang
    for (int i = k + 1; i < n; i++)
#pragma acc loop vector
      for (int j = k + 1; j < n; j++) a[i * n + j] -= a[i * n + k] * a[k * n + j];
  }
  printf("%.6f\n", a[100 * n + 200]);
}
