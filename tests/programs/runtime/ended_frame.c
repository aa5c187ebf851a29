/* A discarded device value in a frame that has ended is nothing to the frame that lies there next. */
#include <stdio.h>

__attribute__((noinline)) static void discard(void) {
  int first = 0, second = 0, third = 0, fourth = 0;
#pragma acc serial create(first, second, third, fourth)
  first = second = third = fourth = 1;
}

__attribute__((noinline)) static int add_up(int *values, int count) {
  int total = 0, unused = 0;
  for (int i = 0; i < count; i++) values[i] = 0;
#pragma acc serial create(unused)
  unused = 1;
  for (int i = 0; i < count; i++) total += values[i];
  return total;
}

__attribute__((noinline)) static int reuse(void) {
  int values[100];
  return add_up(values, 100);
}

int main(void) {
  discard();
  printf("%d\n", reuse());
}
