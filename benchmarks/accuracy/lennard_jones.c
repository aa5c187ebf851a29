// Pair forces over neighbour lists.
#include "fill.h"

int main(void) {
  const int n = 60000, neighbours = 48;
  double *x = doubles(3 * n), *force = malloc(3 * n * sizeof *force);
  int *list = integers_below(n * neighbours, 600);
  for (int i = 0; i < n * neighbours; i++) list[i] = (i % n + 1 + list[i]) % n;
#pragma acc data copyin(x[0:3*n], list[0:n*neighbours]) copyout(force[0:3*n])
  for (int r = 0; r < REPEATS; r++) {
#pragma acc parallel loop
    for (int i = 0; i < n; i++) {
      double fx = 0, fy = 0, fz = 0;
#pragma acc loop seq
      for (int k = 0; k < neighbours; k++) {
        int j = list[k * n + i];
        double dx = x[3 * i] - x[3 * j], dy = x[3 * i + 1] - x[3 * j + 1], dz = x[3 * i + 2] - x[3 * j + 2];
        double inverse = 1 / (dx * dx + dy * dy + dz * dz + 1), sixth = inverse * inverse * inverse;
        double f = sixth * (sixth - 0.5) * inverse;
        fx += f * dx, fy += f * dy, fz += f * dz;
      }
      force[3 * i] = fx, force[3 * i + 1] = fy, force[3 * i + 2] = fz;
    }
  }
  printf("%.5f\n", force[30]);
}
