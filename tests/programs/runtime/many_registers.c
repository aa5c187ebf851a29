/* Each lane keeps 48 doubles at once, which is more than a gang of 1,024 lanes has registers for. */
#include <stdio.h>

enum { CELLS = 4096 };
#define FOUR(apply, k) apply(k##0) apply(k##1) apply(k##2) apply(k##3)
#define TWELVE(apply, k) FOUR(apply, k##0) FOUR(apply, k##1) FOUR(apply, k##2)
#define ALL(apply) TWELVE(apply, 1) TWELVE(apply, 2) TWELVE(apply, 3) TWELVE(apply, 4)
#define DECLARE(k) double term##k = cells[i] + k;
#define STEP(k) term##k += last, last = term##k > 4096 ? term##k - 4096 : 1;
#define ADD(k) last += term##k;

int main(int count, char **arguments) {
  static double cells[CELLS];
  double total = 0;
  for (int i = 0; i < CELLS; i++) cells[i] = i % 7;
#pragma acc parallel loop gang vector vector_length(1024) copy(cells)
  for (int i = 0; i < CELLS; i++) {
    double last = 1;
    ALL(DECLARE)
    for (int round = 0; round <= count; round++) { ALL(STEP) }
    ALL(ADD)
    cells[i] = last;
  }
  for (int i = 0; i < CELLS; i++) total += cells[i];
  printf("%.0f\n", total);
}
