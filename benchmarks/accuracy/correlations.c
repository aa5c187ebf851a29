// Correlations between all pairs of series, a gang to each pair.
#include "fill.h"

int main(void) {
  const int series = 160, length = 2000;
  double *x = doubles(series * length), *result = malloc(series * series * sizeof *result);
#pragma acc parallel loop gang collapse(2) copyin(x[0:series*length]) copyout(result[0:series*series])
  for (int a = 0; a < series; a++)
    for (int b = 0; b < series; b++) {
      double sum = 0;
#pragma acc loop vector reduction(+:sum)
      for (int t = 0; t < length; t++) sum += (x[a * length + t] - 0.5) * (x[b * length + t] - 0.5);
      result[a * series + b] = 12 * sum / length;
    }
  printf("%.6f\n", result[series + 2]);
}
