// Initialisers, and names that mean one thing in a lambda and another in the region.
#include <stdio.h>
#define N 64
#define FILL(a, n) \
  for (int z = 0; z < (n); z++) (a)[z] = (z * 7 + 3) % 11
#define SHOW(a, n)                                               \
  do {                                                           \
    for (int z = 0; z < (n); z++) printf("%g ", (double)(a)[z]); \
    puts("");                                                    \
  } while (0)

namespace braces_case {
static void braces(void) {
  int a[N];
  FILL(a, N);
#pragma acc kernels
  {
    for (int i = 0; i < N; i++) a[i] += 1;
    const int first{a[0]};
    int second(a[1]), zero{};
    long both = first + second;
    for (int i = 0; i < N; i++) a[i] += both + zero;
  }
  SHOW(a, N);
}
}  // namespace braces_case

namespace parentheses_case {
static void parentheses(void) {
  double a[N], s = 0;
  FILL(a, N);
#pragma acc kernels
  {
    for (int i = 0; i < N; i++) s += a[i];
    const double total(s);
    for (int i = 0; i < N; i++) a[i] = total - a[i];
  }
  SHOW(a, N);
}
}  // namespace parentheses_case

namespace hides_a_function_case {
static int width() { return 4; }
static void hides_a_function(void) {
  int a[N];
  FILL(a, N);
#pragma acc kernels
  {
    for (int i = 0; i < N; i++) a[i] += width();
    int width = 9;
    for (int i = 0; i < N; i++) a[i] *= width;
  }
  SHOW(a, N);
}
}  // namespace hides_a_function_case

namespace bound_set_through_a_reference_case {
static void bound_set_through_a_reference(void) {
  int a[N], n = N;
  FILL(a, N);
  int& count = n;
#pragma acc kernels
  {
    count = 0;
    for (int i = 0; i < 10; i++) count++;
    for (int i = 0; i < n; i++) a[i] = -1;
  }
  SHOW(a, N);
}
}  // namespace bound_set_through_a_reference_case

namespace hides_an_enumerator_case {
typedef double T;
enum { K = 2 };
static void hides_an_enumerator(void) {
  double a[N];
  FILL(a, N);
  auto half = [&](int i) { return T(a[i]) / K; };
#pragma acc parallel loop
  for (int i = 0; i < N; i++) {
    const int K = i % 3;
    a[i] = half(i) + K;
  }
  SHOW(a, N);
}
}  // namespace hides_an_enumerator_case

namespace hides_a_type_case {
typedef double real;
static void hides_a_type(void) {
  double a[N];
  FILL(a, N);
  auto half = [&](int i) { return real(a[i]) / 2; };
#pragma acc parallel loop
  for (int i = 0; i < N; i++) {
    typedef int real;
    a[i] = half(i) + real(1.5);
  }
  SHOW(a, N);
}
}  // namespace hides_a_type_case

namespace hides_a_constant_case {
constexpr int K = 2;
static void hides_a_constant(void) {
  int a[N];
  FILL(a, N);
  auto f = [&](int i) { return a[i] * K; };
#pragma acc parallel loop
  for (int i = 0; i < N; i++) {
    const int K = i % 3;
    a[i] = f(i) + K;
  }
  SHOW(a, N);
}
}  // namespace hides_a_constant_case

namespace global_with_no_capture_case {
int scale = 3;
static void global_with_no_capture(void) {
  int a[N];
  FILL(a, N);
#pragma acc parallel loop
  for (int i = 0; i < N; i++) {
    auto f = [](int x) { return x * scale; };
    a[i] = f(a[i]);
  }
  SHOW(a, N);
}
}  // namespace global_with_no_capture_case

namespace global_is_not_copied_case {
int level = 3;
static void global_is_not_copied(void) {
  int a[N];
  FILL(a, N);
#pragma acc serial copy(level)
  {
    int k = 2;
    auto f = [=](int x) { return x * k + level; };
    for (int i = 0; i < N; i++) {
      level++;
      a[i] = f(a[i]);
    }
  }
  SHOW(a, N);
}
}  // namespace global_is_not_copied_case

namespace operator_of_an_enumeration_case {
enum class F : unsigned char { none, a, b, c };
inline F& operator|=(F& x, F y) { return x = F((int(x) * 2 + int(y)) % 4); }
static void operator_of_an_enumeration(void) {
  F v[N], f = F::none;
  for (int i = 0; i < N; i++) v[i] = F(i * i / 3 % 4);
#pragma acc kernels
  for (int i = 0; i < N; i++) f |= v[i];
  printf("%d\n", int(f));
}
}  // namespace operator_of_an_enumeration_case

int main(void) {
  braces_case::braces();
  parentheses_case::parentheses();
  hides_a_function_case::hides_a_function();
  bound_set_through_a_reference_case::bound_set_through_a_reference();
  hides_an_enumerator_case::hides_an_enumerator();
  hides_a_type_case::hides_a_type();
  hides_a_constant_case::hides_a_constant();
  global_with_no_capture_case::global_with_no_capture();
  global_is_not_copied_case::global_is_not_copied();
  operator_of_an_enumeration_case::operator_of_an_enumeration();
}
