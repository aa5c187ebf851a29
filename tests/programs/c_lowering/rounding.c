/* An atomic adds in the wider of its two types, and a bound that a pointer could change still gives an extent. */
#include <stdio.h>
#include <stdlib.h>

int count = 50;

static void mark(unsigned char *flags, const int *restrict values) {
#pragma acc kernels present(flags[0:50])
  for (int i = 0; i < count; i++) flags[i] = values[i] > 20;
}

int main(int words, char **arguments) {
  float sums[2] = {1, 1};
  double small = 0x1p-24 + 0x1p-50 * (arguments[words] == 0);
#pragma acc serial copy(sums)
  {
#pragma acc atomic
    sums[0] += small;
#pragma acc atomic
    sums[1] += 0.5;
  }
  unsigned char *flags = malloc(50);
  int *values = malloc(50 * sizeof *values);
  for (int i = 0; i < 50; i++) values[i] = i;
#pragma acc data copyout(flags[0:50])
  mark(flags, values);
  printf("%a %a %d %d\n", sums[0], sums[1], flags[20], flags[49]);
}
