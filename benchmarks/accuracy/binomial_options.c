// A tree for each option, folded level by level by one gang.
#include "fill.h"

enum { LEVELS = 200 };

int main(void) {
  const int options = 2000;
  float *strike = floats(options), *price = malloc(options * sizeof *price), now[LEVELS + 1], before[LEVELS + 1];
#pragma acc parallel loop gang private(now, before) copyin(strike[0:options]) copyout(price[0:options])
  for (int o = 0; o < options; o++) {
#pragma acc loop vector
    for (int i = 0; i <= LEVELS; i++) now[i] = fmaxf(expf(0.01f * (2 * i - LEVELS)) - strike[o], 0);
    for (int level = LEVELS; level > 0; level -= 2) {
#pragma acc loop vector
      for (int i = 0; i < level; i++) before[i] = 0.499f * (now[i] + now[i + 1]);
#pragma acc loop vector
      for (int i = 0; i < level - 1; i++) now[i] = 0.499f * (before[i] + before[i + 1]);
    }
    price[o] = now[0];
  }
  printf("%.4f\n", price[5]);
}
