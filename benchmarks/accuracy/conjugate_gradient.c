// Conjugate gradients on a banded sparse matrix: a product, dot products and vector updates.
#include "fill.h"

int main(void) {
  const int n = 400000, per_row = 7, offsets[] = {-6400, -80, -1, 0, 1, 80, 6400};
  int *column = malloc(n * per_row * sizeof *column);
  double *value = doubles(n * per_row), *x = doubles(n), *r = doubles(n + 1), *p = doubles(n + 1), *q = doubles(n), rr = 0;
  for (int i = 0; i < n * per_row; i++) {
    column[i] = (i / per_row + offsets[i % per_row] + n) % n;
    value[i] = i % per_row == 3 ? 6.5 : -1;
  }
  for (int i = 0; i < n; i++) rr += r[i] * r[i];
#pragma acc data copyin(column[0:n*per_row], value[0:n*per_row], r[0:n], p[0:n]) create(q[0:n]) copy(x[0:n])
  for (int step = 0; step < 8; step++) {
    double pq = 0, next = 0;
#pragma acc parallel loop reduction(+:pq)
    for (int i = 0; i < n; i++) {
      double sum = 0;
#pragma acc loop seq
      for (int k = i * per_row; k < (i + 1) * per_row; k++) sum += value[k] * p[column[k]];
      q[i] = sum;
      pq += sum * p[i];
    }
#pragma acc parallel loop reduction(+:next)
    for (int i = 0; i < n; i++) {
      x[i] += rr / pq * p[i];
      r[i] -= rr / pq * q[i];
      next += r[i] * r[i];
    }
#pragma acc parallel loop
    for (int i = 0; i < n; i++) p[i] = r[i] + next / rr * p[i];
    rr = next;
  }
  printf("%.4f\n", x[77]);
}
