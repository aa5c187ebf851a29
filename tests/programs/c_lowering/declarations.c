// Declarations in `kernels`, and sizes that change there under another name.
#include <stdio.h>
#define N 64
#define FILL(a, n) \
  for (int z = 0; z < (n); z++) (a)[z] = (z * 7 + 3) % 11
#define SHOW(a, n)                                               \
  do {                                                           \
    for (int z = 0; z < (n); z++) printf("%g ", (double)(a)[z]); \
    puts("");                                                    \
  } while (0)

typedef double real;
static void initialisers(void) {
  int a[N];
  FILL(a, N);
#pragma acc kernels
  {
    for (int i = 0; i < N; i++) a[i] += 1;
    const real w = a[1] / 2.0, v = 2 * w;
    unsigned char c = a[2] * 100;
    _Bool on = a[3];
    int(q) = {a[4]};
    for (int i = 0; i < N; i++) a[i] = v * a[i] + c + on + q;
  }
  SHOW(a, N);
}

static void declared_after_a_label(void) {
  int a[N];
  FILL(a, N);
#pragma acc kernels
  {
    int rounds = 0;
  again:;
    int step = 1;
    for (int i = 0; i < N; i++) a[i] += step;
    step += 10;
    rounds++;
    if (rounds < 3) goto again;
    a[0] = step;
  }
  SHOW(a, N);
}

enum { W = 4 };
static void hides_an_enumerator(void) {
  int a[N];
  FILL(a, N);
#pragma acc kernels
  {
    for (int i = 0; i < N; i++) a[i] += W;
    int W = 9;
    for (int i = 0; i < N; i++) a[i] *= W;
  }
  SHOW(a, N);
}

static void bound_set_through_a_pointer(void) {
  int a[N], n = N;
  FILL(a, N);
  int* pn = &n;
#pragma acc kernels
  {
    *pn = 10;
    for (int i = 0; i < n; i++) a[i] = -1;
  }
  SHOW(a, N);
}

static void element_set_through_a_pointer(void) {
  int a[N];
  FILL(a, N);
  int dims[2] = {N, 0};
  int* d = dims;
#pragma acc kernels
  {
    d[0] = 10;
    for (int i = 0; i < dims[0]; i++) a[i] = -1;
  }
  SHOW(a, N);
}

int main(void) {
  initialisers();
  declared_after_a_label();
  hides_an_enumerator();
  bound_set_through_a_pointer();
  element_set_through_a_pointer();
}
