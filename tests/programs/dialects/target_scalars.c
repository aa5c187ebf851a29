/* Where OpenMP's rules for scalars are not OpenACC's. */
#include <stdio.h>

int main(void) {
  int scale = 2, named = 1, a[64], i;
#pragma omp target data map(to: scale) map(tofrom: named)
  {
    scale = 3;
#pragma omp target teams loop map(from: a)
    for (int k = 0; k < 64; k++) a[k] = scale * k;
#pragma omp target map(tofrom: a, named)
    {
#pragma omp simd
      for (i = 0; i < 40; i++) a[i] += 1;
      named += i;
    }
  }
  printf("%d %d\n", a[10], named);
}
