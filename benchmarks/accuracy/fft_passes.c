// The butterfly passes of a complex Fourier transform.
#include "fill.h"

int main(void) {
  const int n = 1 << 20;
  double *z = doubles(2 * n), *twiddle = malloc(n * sizeof *twiddle);
  for (int k = 0; k < n / 2; k++) twiddle[2 * k] = cos(2 * M_PI * k / n), twiddle[2 * k + 1] = -sin(2 * M_PI * k / n);
#pragma acc data copy(z[0:2*n]) copyin(twiddle[0:n])
  for (int half = n / 2, pass = 0; half > 0; half /= 2, pass++) {
#pragma acc parallel loop
    for (int k = 0; k < n / 2; k++) {
      int within = k & (half - 1), a = 2 * (2 * k - within), b = a + 2 * half, t = 2 * (within << pass);
      double re = z[a] - z[b], im = z[a + 1] - z[b + 1];
      z[a] += z[b], z[a + 1] += z[b + 1];
      z[b] = re * twiddle[t] - im * twiddle[t + 1], z[b + 1] = re * twiddle[t + 1] + im * twiddle[t];
    }
  }
  printf("%.2f\n", z[0]);
}
