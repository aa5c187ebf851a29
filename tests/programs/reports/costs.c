/* A cheap line and a costly one on the device, slow host code, and arrays from one allocator. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { N = 1 << 18 };
struct grid { double *rho, *flux; };

static double *allocate(int n) {
  double *ptr = calloc(n, sizeof *ptr);
#pragma acc enter data copyin(ptr[0:n])
  return ptr;
}

__attribute__((noinline)) static double dawdle(void) {
  double sum = 0;
  for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
    for (int i = 1; i < 1000000; i++) sum += 1.0 / i;
  return sum;
}

int main(void) {
  struct grid grid = {allocate(N), allocate(16 * N)};
#pragma acc enter data copyin(grid) attach(grid.rho, grid.flux)
#pragma acc parallel loop present(grid)
  for (int i = 0; i < N; i++) {
    grid.rho[i] = i;
    grid.flux[16 * i] += 1;
  }
  printf("%d\n", dawdle() > 0);
}
