// Valid code whose templates, references and lambdas hide what it does. It must print what a serial build prints.
#include <array>
#include <cstdio>

constexpr int N = 300;
static double a[N];

template <class T> struct Width;
template <> struct Width<float> { static const int bytes = 4; };
template <> struct Width<double> { static const int bytes = 8; };
template <int K> struct Square { static constexpr int value = K * K; };

template <class Values> inline void accumulate(Values values, int i) { values[i] += values[i - 1]; }
template <class Values> inline double before(Values values, int i) { return values[i - 1]; }

struct Base { double inherited; };
struct Derived : Base { double own; };

static void show(const char *what) {
  double sum = 0;
  for (int i = 0; i < N; i++) sum += a[i] * (i % 7 + 1), a[i] = i % 3;
  std::printf("%s %.17g\n", what, sum);
}

static void templates(double *p) {
#pragma acc parallel loop
  for (int i = 0; i < N; i++) a[i] = Width<double>::bytes + Square<2>::value + 10 * Square<3>::value;
  show("constants of several instances");
#pragma acc kernels copy(p[0:N])
  for (int i = 1; i < N; i++) accumulate(p, i);
  show("a write in a template");
#pragma acc kernels copy(p[0:N])
  for (int i = 1; i < N; i++) p[i] = before(p, i) + 1;
  show("a read in a template");
}

static void reductions() {
  Derived both{};
  std::array<int, 3> counts{1, 2, 3};
  std::array<std::array<double, 2>, 2> most{};
#pragma acc parallel loop reduction(+:both, counts) reduction(max:most)
  for (int i = 0; i < N; i++) {
    both.inherited += i, both.own += 1;
    counts[i % counts.size()] += i;
    if (i > most[i % 2][i % 3 % 2]) most[i % 2][i % 3 % 2] = i;
  }
  std::printf("%g %g, %d %d, %g %g\n", both.inherited, both.own, counts[0], counts[2], most[0][1], most[1][0]);

  double total = 0;
#pragma acc kernels
  for (int i = 0; i < N; i++) {
    double &same = total;
    same += a[i];
  }
  std::printf("through a reference %g\n", total);
}

static void lambdas(double *p, int terms) {
#pragma acc parallel loop
  for (int i = 0; i < N; i++) {
    auto series = [&](int count) {
      double sum = 0;
      for (int k = 0; k < count; k++) sum += k + i;
      return sum;
    };
    a[i] = series(terms);
  }
  show("a loop in a lambda");

  double scale = 2, table[2] = {3, 4};
  int calls = 0;
  auto value = [&](int i) { return scale * table[i % 2] + terms; };
  auto store = [&p, &value](int i) { p[i] = value(i); };
  auto count = [&] { calls++; };
  scale = 5;
#pragma acc parallel loop copy(p[0:N])
  for (int i = 0; i < N; i++) store(i);
#pragma acc serial
  count(), count();
  show("captures by reference");
  std::printf("%d calls\n", calls);

  int index;
  auto visit = [&] { a[index] = index; };
#pragma acc kernels
  for (index = 0; index < 9; index++) visit();
  show("a captured index");
}

struct Samples {
  long count;
  int values[15];
  double *more;
  int tree(int k) const { return k >= 15 ? 0 : values[k] + tree(2 * k + 1) + tree(2 * k + 2); }
};

// GCC builds `made` in its caller's place.
static Samples sampled() {
  Samples made = {0, {}, a};
#pragma acc parallel loop
  for (int i = 0; i < 15; i++) made.values[i] = i * i;
#pragma acc parallel loop copy(made, made.more[0:N])
  for (int i = 0; i < N; i++) made.more[i] = made.values[i % 15];
  return made;
}

struct Point {
  double x, y;
  Point(double across, double up) : x(across), y(up) {}
};

static void objects() {
  Samples samples = sampled();
  show("a result that regions fill");
  Point point(0, 0);
#pragma acc parallel loop private(point)
  for (int i = 0; i < 15; i++) point = Point(samples.tree(i), 2), a[i] = point.x * point.y;
  show("a recursive member, and a private with no default constructor");
}

static void caught(int fails) {
  int last = -1;
  try {
#pragma acc kernels
    for (int i = 0; i < N; i++)
      if (a[i] == 2) last = i;
    if (fails) throw fails;
    last = -1;
  } catch (int) {
  }
  std::printf("a value that only an exception keeps %d\n", last);
}

static void bounds_that_move() {
  int lengths[40], length = 1, sum = 3;
  for (int i = 0; i < 40; i++) lengths[i] = i % 9;
#pragma acc parallel loop reduction(+:sum)
  for (const int &length : lengths)
    for (int j = 0; j < length; j++) sum += j;
#pragma acc parallel loop reduction(max:length)
  for (int i = length; i < 40; i++) length = lengths[i] > length ? lengths[i] : length;
  std::printf("bounds from an element and from a reduction %d %d\n", sum, length);
}

int main(int count, char **) {
  bounds_that_move();
  show("start");
  caught(count);
  objects();
  templates(a);
  reductions();
  lambdas(a, 2 + count);
}
