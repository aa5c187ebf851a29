// A sorting network: many short kernels with changing strides.
#include "fill.h"

int main(void) {
  const int n = 1 << 18;
  float *keys = floats(n);
#pragma acc data copy(keys[0:n])
  for (int size = 2; size <= n; size *= 2)
    for (int stride = size / 2; stride > 0; stride /= 2) {
#pragma acc parallel loop
      for (int i = 0; i < n; i++) {
        int partner = i ^ stride;
        if (partner > i && (keys[i] > keys[partner]) == !(i & size)) {
          float held = keys[i];
          keys[i] = keys[partner], keys[partner] = held;
        }
      }
    }
  printf("%.6f\n", keys[n / 2]);
}
