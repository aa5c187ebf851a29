// Each call must find its own routine, at its own level. It must print what a serial build prints.
#include <array>
#include <cassert>
#include <cstdio>
#include <utility>

constexpr int N = 512, ROWS = 8, WIDTH = 64;

static void show(const char *what, const int *values) {
  long sum = 0;
  for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
  std::printf("%s %ld\n", what, sum);
}

#pragma acc routine gang
void fill(int *a, int n, int value) {
#pragma acc loop gang vector
  for (int i = 0; i < n; i++) a[i] = value;
}

static void a_method_named_as_a_gang_routine() {
  int a[N];
#pragma acc parallel copyout(a)
  fill(a, N, 1);
#pragma acc parallel loop copy(a)
  for (int i = 0; i < N; i++) {
    std::array<int, 3> corner;
    corner.fill(i);
    a[i] += corner[1];
  }
  show(__func__, a);
}

#pragma acc routine gang
void swap(int *a, int *b, int n) {
#pragma acc loop gang vector
  for (int i = 0; i < n; i++) {
    int old = a[i];
    a[i] = b[i];
    b[i] = old;
  }
}

static void a_library_function_named_as_a_gang_routine() {
  long sum = 0;
#pragma acc parallel loop reduction(+:sum)
  for (int i = 0; i < N; i++) {
    int low = i, high = N - 1 - i;
    if (low > high) std::swap(low, high);
    sum += high - low;
  }
  std::printf("%s %ld\n", __func__, sum);
}

#pragma acc routine gang
void add_ramp(int a[], int n);

void add_ramp(int *a, int n) {
#pragma acc loop gang vector
  for (int i = 0; i < n; i++) a[i] += i;
}

static void an_array_parameter_defined_as_a_pointer() {
  int a[N] = {};
#pragma acc parallel num_gangs(4) copy(a)
  add_ramp(a, N);
  show(__func__, a);
}

#pragma acc routine gang
void tally(int *bins, int n);

void tally(int *bins, const int n) {
#pragma acc loop gang vector
  for (int i = 0; i < n; i++) {
#pragma acc atomic
    bins[i % 4]++;
  }
}

static void a_parameter_defined_as_const() {
  int bins[4] = {};
#pragma acc parallel copy(bins)
  tally(bins, N);
  std::printf("%s %d %d\n", __func__, bins[0], bins[3]);
}

namespace sources {
#pragma acc routine gang
void heat(int *a, int n);
}

void sources::heat(int *a, int n) {
#pragma acc loop gang vector
  for (int i = 0; i < n; i++) a[i] += 3 * i;
}

static void a_definition_with_a_qualified_name() {
  int a[N] = {};
#pragma acc parallel num_gangs(4) copy(a)
  sources::heat(a, N);
  show(__func__, a);
}

struct Tilt {
  int slope;

#pragma acc routine vector
  void operator()(int *row, int n) const {
#pragma acc loop vector
    for (int j = 0; j < n; j++) row[j] += slope * j;
  }
};

static void a_functor_that_is_a_vector_routine() {
  int a[N] = {};
  Tilt tilt{2};
#pragma acc parallel loop copy(a) copyin(tilt)
  for (int i = 0; i < ROWS; i++) tilt(a + WIDTH * i, WIDTH);
  show(__func__, a);
}

struct Block {
  int cells[N];

#pragma acc routine vector
  void operator+=(int slope) {
#pragma acc loop vector
    for (int j = 0; j < N; j++) cells[j] += slope * j;
  }
};

static void an_operator_that_is_a_vector_routine() {
  Block blocks[ROWS] = {};
#pragma acc parallel loop
  for (int i = 0; i < ROWS; i++) blocks[i] += i;
  show(__func__, blocks[5].cells);
}

struct Checked {
  int cells[N], count = N;

  int &operator[](int i) {
    assert(i < count);
    return cells[i];
  }
};

static void an_assert_in_an_accessor() {
  Checked checked;
#pragma acc parallel loop
  for (int i = 0; i < N; i++) checked[i] = i;
  show(__func__, checked.cells);
}

constexpr int flat(int i, int j, int width) {
  assert(j < width);
  return i * width + j;
}

static void an_assert_in_a_constexpr_function() {
  int a[N];
#pragma acc parallel loop collapse(2)
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < WIDTH; j++) a[flat(i, j, WIDTH)] = i - j;
  show(__func__, a);
}

struct Mesh {
  int a[N];
  void a_method_defined_after_its_use();
  int position(int i) const;
};

void Mesh::a_method_defined_after_its_use() {
#pragma acc parallel loop
  for (int i = 0; i < N; i++) a[i] = position(i);
  show(__func__, a);
}

#pragma acc routine seq
int Mesh::position(int i) const { return 2 * i; }

struct Leaf {
  int size(int) const { return 1; }
};

struct Tree {
  int fan;

#pragma acc routine seq
  int size(int n) const;
};

// This looks like a use of the routine before its definition.
int size_of(Leaf leaf) { return leaf.size(0); }

#pragma acc routine seq
int Tree::size(int n) const { return n < 2 ? 1 : size(n / fan) + size(n - n / fan - 1); }

static void a_recursive_method_named_as_another() {
  int a[N];
  Tree tree{2};
#pragma acc parallel loop copyin(tree)
  for (int i = 0; i < N; i++) a[i] = tree.size(i % 32);
  show(__func__, a);
}

int main() {
  a_method_named_as_a_gang_routine();
  a_library_function_named_as_a_gang_routine();
  an_array_parameter_defined_as_a_pointer();
  a_parameter_defined_as_const();
  a_definition_with_a_qualified_name();
  a_functor_that_is_a_vector_routine();
  an_operator_that_is_a_vector_routine();
  an_assert_in_an_accessor();
  an_assert_in_a_constexpr_function();
  Mesh mesh;
  mesh.a_method_defined_after_its_use();
  a_recursive_method_named_as_another();
}
