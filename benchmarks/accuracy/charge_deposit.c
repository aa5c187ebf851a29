// Particles move, and add their charge to a grid with atomics.
#include "fill.h"

int main(void) {
  const int n = 1500000, side = 256;
  double *x = doubles(n), *y = doubles(n + 1), *grid = calloc(side * side, sizeof *grid);
#pragma acc data copy(x[0:n], y[0:n], grid[0:side*side])
  for (int r = 0; r < REPEATS; r++) {
#pragma acc parallel loop
    for (int i = 0; i < n; i++) {
      x[i] += 0.01 * (0.5 - x[i]);
      y[i] += 0.01 * (0.5 - y[i]);
      int cell = (int)(y[i] * (side - 1)) * side + (int)(x[i] * (side - 1));
#pragma acc atomic update
      grid[cell] += 0.25;
#pragma acc atomic update
      grid[cell + 1] += 0.75;
    }
  }
  printf("%.2f\n", grid[side * 100 + 100]);
}
