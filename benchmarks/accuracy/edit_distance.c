// Many small dynamic programs, each with a private row.
#include "fill.h"

enum { LENGTH = 24 };

int main(void) {
  const int pairs = 50000;
  int *a = integers_below(pairs * LENGTH, 4), *b = integers_below(pairs * LENGTH, 5), *distance = malloc(pairs * 4);
#pragma acc data copyin(a[0:pairs*LENGTH], b[0:pairs*LENGTH]) copyout(distance[0:pairs])
  for (int r = 0; r < REPEATS; r++) {
#pragma acc parallel loop gang vector
    for (int p = 0; p < pairs; p++) {
      int row[LENGTH + 1];
#pragma acc loop seq
      for (int j = 0; j <= LENGTH; j++) row[j] = j;
#pragma acc loop seq
      for (int i = 1; i <= LENGTH; i++) {
        int diagonal = row[0]++;
#pragma acc loop seq
        for (int j = 1; j <= LENGTH; j++) {
          int swap = diagonal + (a[(i - 1) * pairs + p] != b[(j - 1) * pairs + p]);
          int gap = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
          diagonal = row[j];
          row[j] = swap < gap ? swap : gap;
        }
      }
      distance[p] = row[LENGTH];
    }
  }
  printf("%d\n", distance[11]);
}
