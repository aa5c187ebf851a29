// Values that only the device has, and types that only look like numbers. It must print what a serial build prints.
#include <array>
#include <complex>
#include <cstdio>

constexpr int N = 64;

template <class T> void show(const char *what, const T *values) {
  double sum = 0;
  for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
  std::printf("%s %.17g\n", what, sum);
}

template <class T> void ramp(const T &slope, T *x, int n) {
#pragma acc kernels present(x[0:n])
  for (int i = 0; i < n; i++) x[i] = slope * i;
}

template <class T> void a_present_scalar_in_each_instance() {
  T x[N], slope = 0;
#pragma acc data copyout(x) copyin(slope)
  {
#pragma acc serial
    slope = 3;
    ramp(slope, x, N);
  }
  show(__func__, x);
}

template <class T> void fill(T *x, const T &value) {
#pragma acc kernels copyout(x[0:N])
  for (int i = 0; i < N; i++) x[i] = value;
}

static void a_present_scalar_that_is_an_object_in_another_instance() {
  double x[N], value = 0;
  std::complex<double> z[N];
#pragma acc data copy(value)
  {
#pragma acc serial
    value = 2;
    fill(x, value);
    fill(z, {1, 3});
  }
  std::printf("%s %g %g\n", __func__, x[3], z[3].imag());
}

struct Solver {
  int a[N] = {};
  double residual = 64;

  bool converged() const { return residual <= 1; }

  void a_break_whose_method_reads_a_member() {
    int step;
#pragma acc kernels
    for (step = 0; step < 20; step++) {
      for (int i = 0; i < N; i++) a[i] += 1;
      residual /= 2;
      if (converged()) break;
    }
    show(__func__, a);
  }
};

struct Columns {
  int levels = 1;
  double tops[N];

  void an_array_sized_by_a_member_that_the_device_set() {
#pragma acc data copy(this[0:1])
    {
#pragma acc serial
      levels = 40;
#pragma acc parallel loop gang
      for (int i = 0; i < N; i++) {
        double column[levels];
#pragma acc loop vector
        for (int k = 0; k < levels; k++) column[k] = i + k;
        tops[i] = column[levels - 1];
      }
    }
    show(__func__, tops);
  }
};

template <class Work> void timed(Work work) { work(); }

static void a_reduction_in_a_lambda_in_a_data_region() {
  double a[N], total = 0;
  for (int i = 0; i < N; i++) a[i] = 1;
#pragma acc data copy(a, total)
  {
    timed([&] {
#pragma acc parallel loop reduction(+:total)
      for (int i = 0; i < N; i++) total += a[i];
#pragma acc parallel loop
      for (int i = 0; i < N; i++) a[i] *= total;
    });
  }
  show(__func__, a);
}

static void a_store_in_a_lambda_in_a_data_region() {
  double a[4] = {1, 2, 3, 4}, pivot = 0;
#pragma acc data copyin(a) copy(pivot)
  {
    timed([&] {
#pragma acc serial
      pivot = a[2];
    });
  }
  std::printf("%s %g\n", __func__, pivot);
}

struct Velocity {
  double x, y;
  double squared() const { return x * x + y * y; }
};

static void a_private_object_captured_by_value() {
  double a[N];
  Velocity v;
#pragma acc parallel loop private(v)
  for (int i = 0; i < N; i++) {
    v.x = i;
    v.y = 1;
    auto energy = [=](double mass) { return mass * v.squared(); };
    a[i] = energy(2);
  }
  show(__func__, a);
}

static void captures_by_reference_in_an_atomic() {
  double bins[N] = {}, mass = 2;
  int count = 8;
  auto bin = [&](int i) { return i % count; };
  auto energy = [&](int i) { return mass * i; };
#pragma acc parallel loop copy(bins)
  for (int i = 0; i < N; i++) {
#pragma acc atomic update
    bins[bin(i)] += energy(i);
  }
  show(__func__, bins);
}

static void a_capture_by_reference_in_a_bound() {
  int starts[N + 1], a[N];
  for (int i = 0; i <= N; i++) starts[i] = i * i;
  auto length = [&](int row) { return starts[row + 1] - starts[row]; };
#pragma acc parallel loop gang copyin(starts) copyout(a)
  for (int row = 0; row < N; row++) {
    int sum = 0;
#pragma acc loop vector reduction(+:sum)
    for (int k = 0; k < length(row); k++) sum += k;
    a[row] = sum;
  }
  show(__func__, a);
}

struct Link {
  const int *next;
  int at;

  Link &operator++() {
    at = next[at];
    return *this;
  }
  bool operator!=(const Link &other) const { return at != other.at; }
  int operator*() const { return at; }
};

static void a_forward_iterator() {
  int next[8] = {3, -1, -1, 5, -1, -1, -1, -1}, sum = 0;
#pragma acc kernels copyin(next)
  for (Link link = Link{next, 0}; link != Link{next, -1}; ++link) sum += *link;
  std::printf("%s %d\n", __func__, sum);
}

struct Cursor {
  int *at;

  int &operator*() const { return *at; }
  Cursor &operator++() {
    ++at;
    return *this;
  }
  Cursor operator+(long count) const { return {at + count}; }
  long operator-(Cursor other) const { return at - other.at; }
  bool operator<(Cursor other) const { return at < other.at; }
  bool operator!=(Cursor other) const { return at != other.at; }
};

static void a_random_access_iterator_with_a_private_clause() {
  int a[N], old;
  for (int i = 0; i < N; i++) a[i] = i;
#pragma acc kernels loop private(old) copy(a)
  for (Cursor cursor = Cursor{a}; cursor != Cursor{a + N}; ++cursor) {
    old = *cursor;
    *cursor = old * old;
  }
  show(__func__, a);
}

enum Axis { X, Y, Z, AXES };
inline Axis &operator++(Axis &axis) { return axis = Axis(axis + 1); }

static void an_enum_as_an_index() {
  int lengths[AXES] = {1, 2, 3};
  long sum = 0;
#pragma acc parallel loop reduction(+:sum)
  for (int i = 0; i < N; i++)
    for (Axis axis = X; axis < AXES; ++axis) sum += lengths[axis] * i;
  std::printf("%s %ld\n", __func__, sum);
}

struct Red {
  int at;

  Red(int first) : at(first) {}
  operator int() const { return at; }
  Red &operator++() {
    at += 2;
    return *this;
  }
};

static void an_index_whose_increment_is_two() {
  int a[N], sum = 0;
  for (int i = 0; i < N; i++) a[i] = i;
#pragma acc kernels
  for (Red i = 0; i < N; ++i) sum += a[i];
  std::printf("%s %d\n", __func__, sum);
}

enum class Status { fine, doubtful, failed };

static void the_greatest_of_an_enum_class() {
  Status statuses[N] = {}, worst = Status::fine;
  statuses[9] = Status::doubtful;
#pragma acc kernels
  for (int i = 0; i < N; i++)
    if (statuses[i] > worst) worst = statuses[i];
  std::printf("%s %d\n", __func__, static_cast<int>(worst));
}

struct Totals {
  double energy;
  std::array<double, 3> momentum;
};

static void a_reduction_on_a_struct_with_a_std_array() {
  Totals totals = {};
#pragma acc parallel loop reduction(+:totals)
  for (int i = 0; i < N; i++) {
    totals.energy += i;
    totals.momentum[i % 3] += 1;
  }
  std::printf("%s %g %g %g\n", __func__, totals.energy, totals.momentum[0], totals.momentum[2]);
}

int main() {
  a_present_scalar_in_each_instance<float>();
  a_present_scalar_in_each_instance<double>();
  a_present_scalar_that_is_an_object_in_another_instance();
  Solver solver;
  solver.a_break_whose_method_reads_a_member();
  Columns columns;
  columns.an_array_sized_by_a_member_that_the_device_set();
  a_reduction_in_a_lambda_in_a_data_region();
  a_store_in_a_lambda_in_a_data_region();
  a_private_object_captured_by_value();
  captures_by_reference_in_an_atomic();
  a_capture_by_reference_in_a_bound();
  a_forward_iterator();
  a_random_access_iterator_with_a_private_clause();
  an_enum_as_an_index();
  an_index_whose_increment_is_two();
  the_greatest_of_an_enum_class();
  a_reduction_on_a_struct_with_a_std_array();
}
