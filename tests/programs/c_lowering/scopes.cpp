// Names must mean on the device what they mean where written. It must print what a serial build prints.
#include <algorithm>
#include <cstdio>
#include <utility>

constexpr int N = 300;

static void show(const char *what, const int *values) {
  long sum = 0;
  for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
  std::printf("%s %ld\n", what, sum);
}

namespace workspace {
int cells[4];
}

static void a_private_array_of_a_namespace() {
  int a[N];
#pragma acc parallel loop private(workspace::cells)
  for (int i = 0; i < N; i++) {
    for (int k = 0; k < 4; k++) workspace::cells[k] = i + k;
    a[i] = workspace::cells[i % 4];
  }
  show(__func__, a);
}

namespace stats {
long total = 0;
long bins[4];
}

static void add_to(long &sum, int amount) { sum += amount; }

static void reductions_on_variables_of_a_namespace() {
#pragma acc parallel loop reduction(+:stats::total)
  for (int i = 0; i < N; i++) add_to(stats::total, i);
#pragma acc parallel loop reduction(+:stats::bins)
  for (int i = 0; i < N; i++) stats::bins[i % 4] += i;
  std::printf("%s %ld %ld %ld\n", __func__, stats::total, stats::bins[0], stats::bins[3]);
}

struct Stencil {
  static int weights[2];
};
int Stencil::weights[2] = {1, 2};

static void a_firstprivate_static_member() {
  int a[N];
#pragma acc parallel loop gang firstprivate(Stencil::weights)
  for (int i = 0; i < N; i++) {
    Stencil::weights[0] = i;
    a[i] = Stencil::weights[0] + Stencil::weights[1];
  }
  show(__func__, a);
}

struct Xyz {
  static constexpr int order[3] = {0, 1, 2};
};
struct Zxy {
  static constexpr int order[3] = {2, 0, 1};
};

template <class From, class To> void convert(const int *in, int *out, int n) {
#pragma acc parallel loop copyin(in[0:3 * n]) copyout(out[0:3 * n])
  for (int i = 0; i < n; i++)
    for (int d = 0; d < 3; d++) out[3 * i + To::order[d]] = in[3 * i + From::order[d]];
}

static void tables_of_one_name_in_two_template_arguments() {
  int in[N], out[N];
  for (int i = 0; i < N; i++) in[i] = i * i;
  convert<Xyz, Zxy>(in, out, N / 3);
  show(__func__, out);
  convert<Zxy, Xyz>(in, out, N / 3);
  show(__func__, out);
}

const int halo = 1;

static void a_constant_that_hides_another() {
  int a[N] = {};
#pragma acc kernels
  for (int step = 0; step < 3; step++) {
    const int halo = 4;
    for (int i = halo; i < N - halo; i++) a[i] += 1;
  }
  show(__func__, a);
}

struct Grid {
  int heights[N];
};

static void a_reference_in_a_time_loop() {
  Grid grid = {};
#pragma acc kernels
  for (int step = 0; step < 3; step++) {
    auto &heights = grid.heights;
    for (int i = 0; i < N; i++) heights[i] += i;
  }
  show(__func__, grid.heights);
}

inline int limit(int x) { return x; }
namespace minmod {
inline int limit(int x) { return x > 9 ? 9 : x; }
}

static void using_declarations_in_kernels() {
  int a[N];
#pragma acc kernels
  {
    using minmod::limit;
    for (int i = 0; i < N; i++) a[i] = limit(i);
  }
  show(__func__, a);
#pragma acc kernels
  {
    using std::min;
    for (int i = 0; i < N; i++) a[i] = min(a[i], 5);
  }
  show(__func__, a);
}

namespace config {
int first = 3;
constexpr double threshold = 0.5;
}

static void comparisons_that_look_like_template_arguments() {
  int a[N] = {}, b[N], i, least = 0;
  for (i = 0; i < N; i++) b[i] = i % 5 - 2;
#pragma acc parallel loop
  for (i = 0; i < N; i++)
    if (config::first < i && b[i] > -1) a[i] = 1;
  show(__func__, a);
#pragma acc parallel loop
  for (int j = 0; j < N; j++) a[j] = (config::threshold < a[j] && b[j] > (least + 1));
  show(__func__, a);
}

struct Margin {
  enum { LEFT = 10 };
};

static void comparisons_after_an_enumerator_or_around_other_operators(int cut) {
  int a[N];
#pragma acc parallel loop
  for (int i = 0; i < N; i++) a[i] = Margin::LEFT < i && i > (cut + 1) ? 1 : 0;
  show(__func__, a);
#pragma acc parallel loop
  for (int i = 0; i < N; i++) a[i] = config::first < i ? 1 : i > (cut / 4) ? 2 : 3;
  show(__func__, a);
#pragma acc parallel loop
  for (int i = 0; i < N; i++) a[i] = (config::first < i & i > (cut - 1));
  show(__func__, a);
}

// Only the host can run this one.
static FILE *journal;
static int swaps;
void swap(const char *what) {
  swaps++;
  if (journal) std::fprintf(journal, "%s\n", what);
}

static void a_host_function_named_as_a_library_one() {
  int a[N] = {1}, b[N] = {2, 3};
  swap("buffers");
#pragma acc parallel loop
  for (int i = 0; i < N; i++) std::swap(a[i], b[i]);
  show(__func__, a);
}

inline int energy(int x) { return x * x; }

struct Field {
  int a[N], b[N], work[4];

  int &operator()(int i) { return a[i]; }
  int max() const { return *std::max_element(a, a + N); }

  int energy() {
    int sum = 0;
#pragma acc parallel loop reduction(+:sum)
    for (int i = 0; i < N; i++) sum += ::energy(a[i]);
    return sum;
  }

  void a_private_member_named_through_this() {
#pragma acc parallel loop private(this->work)
    for (int i = 0; i < N; i++) {
      for (int k = 0; k < 4; k++) this->work[k] = i + k;
      a[i] = this->work[i % 4];
    }
    show(__func__, a);
  }

  void a_using_declaration_that_hides_a_method() {
    using std::max;
#pragma acc parallel loop
    for (int i = 0; i < N; i++) b[i] = max(a[i], 100);
    show(__func__, b);
  }

  void an_operator_called_by_name() {
#pragma acc parallel loop
    for (int i = 0; i < N; i++) b[i] = 2 * operator()(i);
    show(__func__, b);
  }
};

template <class T> struct Fluxes {
  T a[N];

  template <int Direction> T flux(int i) const { return Direction * i; }

  void a_member_template_with_explicit_arguments() {
#pragma acc parallel loop
    for (int i = 0; i < N; i++) a[i] = flux<2>(i);
    show(__func__, a);
  }
};

int main() {
  a_private_array_of_a_namespace();
  reductions_on_variables_of_a_namespace();
  a_firstprivate_static_member();
  tables_of_one_name_in_two_template_arguments();
  a_constant_that_hides_another();
  a_reference_in_a_time_loop();
  using_declarations_in_kernels();
  comparisons_that_look_like_template_arguments();
  comparisons_after_an_enumerator_or_around_other_operators(8);
  a_host_function_named_as_a_library_one();

  Field field = {};
  field.a_private_member_named_through_this();
  field.a_using_declaration_that_hides_a_method();
  field.an_operator_called_by_name();
  std::printf("a_global_function_named_as_the_method %d\n", field.energy());

  Fluxes<int> fluxes;
  fluxes.a_member_template_with_explicit_arguments();
}
