// What lanes, workers and gangs share, and sizes that only the device knows.
#include <stdio.h>
#include <stdlib.h>
#define FILL(T, p, n) \
  for (long z = 0; z < (n); z++) ((T*)(p))[z] = z * 7 % 11 + 1
#define SHOW(T, p, n)                                                          \
  do {                                                                         \
    double sum = 0;                                                            \
    for (long z = 0; z < (n); z++) sum += (z % 13 + 1) * (double)((T*)(p))[z]; \
    printf("%.3f\n", sum);                                                     \
  } while (0)

typedef struct {
  double scale, w[64];
} Work;
static void firstprivate_structure(void) {
  Work k = {2};
  static double a[8][64], b[8][64];
  FILL(double, a, 512);
#pragma acc parallel loop gang firstprivate(k) copyin(a) copyout(b)
  for (int i = 0; i < 8; i++) {
#pragma acc loop vector
    for (int j = 0; j < 64; j++) k.w[j] = k.scale * a[i][j];
#pragma acc loop vector
    for (int j = 0; j < 64; j++) b[i][j] = k.w[63 - j];
  }
  SHOW(double, b, 512);
}

#pragma acc routine vector
void find(const int* x, int n, int key, int* pos) {
#pragma acc loop vector
  for (int j = 0; j < n; j++)
    if (x[j] == key) *pos = j;
}
static void stored_through_a_pointer(void) {
  static int a[2][4][64], o[2][4];
  for (int i = 0; i < 8; i++) a[i / 4][i % 4][5 * i + 3] = 7;
#pragma acc parallel loop gang copyin(a) copyout(o)
  for (int g = 0; g < 2; g++) {
#pragma acc loop worker
    for (int i = 0; i < 4; i++) {
      int p = -1;
      find(a[g][i], 64, 7, &p);
      o[g][i] = p;
    }
  }
  SHOW(int, o, 8);
}

static void counter_of_a_gang(void) {
  static int a[4][8][64], out[4];
  FILL(int, a, 4 * 8 * 64);
#pragma acc parallel loop gang copyin(a) copyout(out)
  for (int g = 0; g < 4; g++) {
    int cnt = 0;
#pragma acc loop worker
    for (int w = 0; w < 8; w++) {
#pragma acc loop vector
      for (int v = 0; v < 64; v++)
        if (a[g][w][v] > 5) {
#pragma acc atomic update
          cnt++;
        }
    }
    out[g] = cnt;
  }
  SHOW(int, out, 4);
}

static void reduction_under_default_present(void) {
  int n = 1000, *a = malloc(n * sizeof *a), h[12] = {0};
  FILL(int, a, n);
#pragma acc data copyin(a[0 : n])
  {
#pragma acc parallel loop default(present) reduction(+ : h)
    for (int i = 0; i < n; i++) h[a[i]]++;
  }
  SHOW(int, h, 12);
}

static void size_on_the_device(void) {
  int len[50], m = 1;
  static double o[50];
  FILL(int, len, 50);
#pragma acc data copyin(len) copy(m) copyout(o)
  {
#pragma acc parallel loop reduction(max : m)
    for (int i = 0; i < 50; i++) m = len[i] > m ? len[i] : m;
#pragma acc parallel loop gang
    for (int i = 0; i < 50; i++) {
      double t[m];
#pragma acc loop vector
      for (int k = 0; k < m; k++) t[k] = k + i;
      o[i] = t[m - 1] + t[len[i] - 1];
    }
  }
  SHOW(double, o, 50);
}

typedef struct {
  int m;
} Filt;
void run(const Filt* f, double* o, int use) {
#pragma acc parallel loop copy(o[0 : 32]) copyin(f[0 : use])
  for (int i = 0; i < 32; i++) {
    o[i] += i;
    if (use) {
      double t[f->m];
      for (int k = 0; k < f->m; k++) t[k] = k * i;
      o[i] += t[i % f->m];
    }
  }
}
static void size_behind_a_guard(void) {
  Filt c = {9};
  double o[32] = {0};
  run(&c, o, 1);
  run(0, o, 0);
  SHOW(double, o, 32);
}

#pragma acc routine gang
void scale(double* a, int n, double s) {
#pragma acc loop gang vector
  for (int i = 0; i < n; i++) a[i] *= s;
}
static void total_for_a_gang_routine(void) {
  double a[500], w[64], s = 0;
  FILL(double, a, 500);
  FILL(double, w, 64);
#pragma acc parallel num_gangs(4) copy(a) copyin(w)
  {
#pragma acc loop vector reduction(+ : s)
    for (int j = 0; j < 64; j++) s += w[j];
    scale(a, 500, s);
  }
  SHOW(double, a, 500);
}

#pragma acc routine gang
void shift(const double* x, double* y, int n) {
#pragma acc loop gang vector
  for (int j = 0; j < n; j++) y[j] = x[(j + 77) % n] + 1;
}
static void gang_routines_in_kernels(void) {
  static double a[600], b[600];
  FILL(double, a, 600);
#pragma acc kernels copy(a) create(b)
  {
    shift(a, b, 600);
    shift(b, a, 600);
  }
  SHOW(double, a, 600);
}

static void array_of_a_gang(void) {
  static double a[100][100], b[100][100];
  double t[100];
  FILL(double, a, 10000);
#pragma acc parallel num_gangs(2) private(t) copyin(a) copy(b)
  {
#pragma acc loop gang
    for (int i = 0; i < 100; i++) {
#pragma acc loop vector
      for (int j = i; j < 100; j++) {
        t[j] = a[i][j] * 2;
        b[i][j] = t[j] + 1;
      }
    }
  }
  SHOW(double, b, 10000);
}

static void sequential_auto_beside(void) {
  static double a[600], b[600];
  FILL(double, a, 600);
#pragma acc parallel copy(a, b)
  {
#pragma acc loop auto
    for (int i = 1; i < 600; i++) a[i] += a[i - 1];
#pragma acc loop auto
    for (int i = 0; i < 600; i++) b[i] = 2 * i;
  }
  SHOW(double, a, 600);
  SHOW(double, b, 600);
}

static void sequential_auto_around(void) {
  static double a[6][600];
  FILL(double, a, 3600);
#pragma acc parallel loop auto copy(a)
  for (int t = 1; t < 6; t++) {
#pragma acc loop auto
    for (int i = 1; i < 599; i++) a[t][i] = a[t - 1][i - 1] + a[t - 1][i + 1];
  }
  SHOW(double, a, 3600);
}

static void size_declared_inside(void) {
  static double a[8][64], b[8][64];
  FILL(double, a, 512);
#pragma acc parallel loop gang copyin(a) copyout(b)
  for (int i = 0; i < 8; i++) {
    enum { M = 64 };
    double t[M];
#pragma acc loop vector
    for (int j = 0; j < M; j++) t[j] = a[i][j];
#pragma acc loop vector
    for (int j = 0; j < M; j++) b[i][j] = t[M - 1 - j];
  }
  SHOW(double, b, 512);
}

int main(void) {
  firstprivate_structure();
  stored_through_a_pointer();
  counter_of_a_gang();
  reduction_under_default_present();
  size_on_the_device();
  size_behind_a_guard();
  total_for_a_gang_routine();
  gang_routines_in_kernels();
  array_of_a_gang();
  sequential_auto_beside();
  sequential_auto_around();
  size_declared_inside();
}
