// Ranks pulled along the random edges of a graph.
#include "fill.h"

int main(void) {
  const int n = 500000;
  int *start = integers_below(n + 1, 16), edges = 0;
  for (int i = 0; i <= n; i++) {
    int degree = start[i] + 1;
    start[i] = edges, edges += i < n ? degree : 0;
  }
  int *from = integers_below(edges, n);
  float *rank = floats(n), *next = floats(n);
#pragma acc data copyin(start[0:n+1], from[0:edges]) copy(rank[0:n]) create(next[0:n])
  for (int r = 0; r < REPEATS; r++) {
#pragma acc parallel loop gang vector
    for (int i = 0; i < n; i++) {
      float sum = 0;
#pragma acc loop seq
      for (int e = start[i]; e < start[i + 1]; e++) sum += rank[from[e]];
      next[i] = 0.15f + 0.1f * sum;
    }
#pragma acc parallel loop
    for (int i = 0; i < n; i++) rank[i] = next[i];
  }
  printf("%.3f\n", rank[9]);
}
