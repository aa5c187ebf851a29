// A heat equation whose edge rows go to the host and back at each step.
#include "fill.h"

int main(void) {
  const int rows = 700, columns = 3000, n = rows * columns;
  double *u = doubles(n), *v = doubles(n);
#pragma acc data copy(u[0:n]) copyin(v[0:n])
  for (int step = 0; step < 20; step++) {
#pragma acc kernels
#pragma acc loop independent
    for (int j = 1; j < rows - 1; j++)
#pragma acc loop independent
      for (int i = 1; i < columns - 1; i++) {
        int at = j * columns + i;
        v[at] = u[at] + 0.2 * (u[at - 1] + u[at + 1] + u[at - columns] + u[at + columns] - 4 * u[at]);
      }
#pragma acc update self(v[columns:columns], v[n-2*columns:columns])
    for (int i = 0; i < columns; i++) v[i] = v[n - 2 * columns + i], v[n - columns + i] = v[columns + i];
#pragma acc update device(v[0:columns], v[n-columns:columns])
    double *held = u;
    u = v, v = held;
  }
  printf("%.6f\n", u[n / 2 + 9]);
}
