// Arrays whose length differs between a template's instances, and overloads of different levels.
#include <cstdio>

template <int N> double moments() {
  double m[N] = {};
#pragma acc parallel loop reduction(+ : m) copy(m)
  for (int i = 0; i < 300; i++) m[i % N] += i;
  return m[N - 1];
}

template <int N> double rows() {
  double work[N], first[N], out[4][4];
  for (int i = 0; i < N; i++) first[i] = i;
#pragma acc parallel loop gang num_workers(2) copyin(first[:]) copyout(out)
  for (int k = 0; k < 4; k++) {
#pragma acc loop worker private(work)
    for (int j = 0; j < 4; j++) {
#pragma acc loop vector
      for (int i = 0; i < N; i++) work[i] = first[i] + j * k;
      double total = 0;
      for (int i = 0; i < N; i++) total += work[i];
      out[k][j] = total;
    }
  }
  return out[3][2];
}

template <class T, int N> T squares(const T (&x)[N]) {
  T sum{};
#pragma acc kernels
  for (int i = 0; i < N; i++) sum += x[i] * x[i];
  return sum;
}

#pragma acc routine gang
void scale(double *a, int n, double by) {
#pragma acc loop gang vector
  for (int i = 0; i < n; i++) a[i] *= by;
}

#pragma acc routine seq
void scale(double &x, double by) { x += by; }

struct Flags {
  unsigned solid : 1, kind : 3;
};

int main() {
  double a[200];
  int three[3] = {1, 2, 3};
  Flags flags[100] = {};
  for (double &x : a) x = 1;
#pragma acc parallel loop copy(a)
  for (int i = 0; i < 200; i++) scale(a[i], 2);
#pragma acc parallel num_gangs(4) copy(a)
  scale(a, 200, 3);
#pragma acc kernels
  {
    for (int i = 0; i < 100; i++) flags[i].kind = i % 8;
    for (int i = 0; i < 99; i++) flags[i].solid = flags[i + 1].kind > 3;
  }
  std::printf("%g %g %g %g\n", moments<3>(), moments<5>(), rows<8>(), rows<27>());
  std::printf("%g %d %d%d\n", squares(a), squares(three), flags[2].solid, flags[3].solid);
}
