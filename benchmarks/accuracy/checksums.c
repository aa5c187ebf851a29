// A table-driven CRC of each record.
#include "fill.h"

int main(void) {
  const int records = 100000, length = 120;
  unsigned char *bytes = (unsigned char *)integers_below(records * length / 4, 1u << 31);
  unsigned table[256], *sums = malloc(records * sizeof *sums);
  for (unsigned i = 0; i < 256; i++) {
    table[i] = i;
    for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320u : 0);
  }
#pragma acc data copyin(bytes[0:records*length], table) copyout(sums[0:records])
  for (int r = 0; r < REPEATS; r++) {
#pragma acc parallel loop gang vector
    for (int i = 0; i < records; i++) {
      unsigned sum = ~0u;
#pragma acc loop seq
      for (int k = 0; k < length; k++) sum = sum >> 8 ^ table[(sum ^ bytes[i * length + k]) & 255];
      sums[i] = sum;
    }
  }
  printf("%08x\n", sums[3]);
}
