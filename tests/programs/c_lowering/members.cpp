// Members that a region names with no `this`. It must print what a serial build prints.
#include <cstdio>
#include <cstdlib>

constexpr int N = 256;

static void show(const char *what, const int *values) {
  long sum = 0;
  for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
  std::printf("%s %ld\n", what, sum);
}

struct Grid {
  int spacing = 3;
  int position(int i) const { return i * spacing; }
};

struct Solver : Grid {
  using Base = Grid;
  int a[N];

  void a_base_named_by_an_alias() {
#pragma acc parallel loop
    for (int i = 0; i < N; i++) a[i] = Base::position(i);
    show(__func__, a);
  }
};

template <class Geometry> struct Model : Geometry {
  int a[N];

  void a_base_named_by_a_template_parameter() {
#pragma acc parallel loop
    for (int i = 0; i < N; i++) a[i] = Geometry::position(i);
    show(__func__, a);
  }
};

struct Field {
  int scale = 2, a[N], b[N], work[4];

  int abs(int i) const { return scale * i; }

  void a_using_declaration_in_another_block() {
#pragma acc parallel loop
    for (int i = 0; i < N; i++) a[i] = abs(i);
    {
      using std::abs;
      a[0] = abs(a[3] - 100);
    }
    show(__func__, a);
  }

  void a_member_made_private_under_two_spellings() {
#pragma acc parallel
    {
#pragma acc loop gang vector private(this->work)
      for (int i = 0; i < N; i++) {
        for (int k = 0; k < 4; k++) work[k] = i + k;
        a[i] = work[i % 4];
      }
#pragma acc loop gang vector private(work)
      for (int i = 0; i < N; i++) {
        for (int k = 0; k < 4; k++) work[k] = i * k;
        b[i] = work[i % 4];
      }
    }
    show(__func__, a);
    show(__func__, b);
  }
};

static void a_method_of_a_local_class() {
  struct Ramp {
    int slope, a[N];

    int height(int i) const { return i * slope; }
    void fill() {
#pragma acc parallel loop
      for (int i = 0; i < N; i++) a[i] = height(i);
    }
  };
  Ramp ramp = {5, {}};
  ramp.fill();
  show(__func__, ramp.a);
}

int main() {
  Solver solver;
  solver.a_base_named_by_an_alias();
  Model<Grid> model;
  model.a_base_named_by_a_template_parameter();
  Field field;
  field.a_using_declaration_in_another_block();
  field.a_member_made_private_under_two_spellings();
  a_method_of_a_local_class();
}
