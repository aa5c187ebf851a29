// Work of one kind whose amount is an argument: `objects N`, `regions N`, `kibibytes N` or `queues N`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { double *values; } Object;

static double deep_copy(int n) {
  Object *objects = malloc(n * sizeof *objects);
  double sum = 0;
#pragma acc enter data create(objects[0:n])
  for (int i = 0; i < n; i++) {
    objects[i].values = calloc(4, sizeof(double));
    objects[i].values[1] = 1;
#pragma acc enter data copyin(objects[i].values[0:4])
  }
#pragma acc parallel loop present(objects[0:n]) reduction(+:sum)
  for (int i = 0; i < n; i++) sum += objects[i].values[1];
  for (int i = 0; i < n; i++) {
#pragma acc exit data delete(objects[i].values[0:4])
    free(objects[i].values);
  }
#pragma acc exit data delete(objects[0:n])
  return sum;
}

static double increment(int regions, long n) {
  double *x = calloc(n, sizeof *x);
#pragma acc data copy(x[0:n])
  for (int region = 0; region < regions; region++) {
#pragma acc parallel loop present(x[0:n])
    for (long i = 0; i < n; i++) x[i] += 1;
  }
  return x[n - 1] * n;
}

static double on_queues(int queues) {
  double *x = calloc(32L * queues, sizeof *x), sum = 0;
#pragma acc data copy(x[0:32L * queues])
  {
    for (int queue = 0; queue < queues; queue++) {
#pragma acc parallel loop present(x[0:32L * queues]) async(queue)
      for (int i = 0; i < 32; i++) x[32L * queue + i] += 1;
    }
#pragma acc wait
  }
  for (int queue = 0; queue < queues; queue++) sum += x[32L * queue];
  return sum;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  int n = atoi(argv[2]);
  if (!strcmp(argv[1], "objects")) printf("%.0f\n", deep_copy(n));
  else if (!strcmp(argv[1], "regions")) printf("%.0f\n", increment(n, 32) / 32);
  else if (!strcmp(argv[1], "queues")) printf("%.0f\n", on_queues(n));
  else printf("%.0f\n", increment(1, n * 128L) / 128);
}
