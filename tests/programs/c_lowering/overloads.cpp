// Routines of one name and different levels. It must print what a serial build prints.
#include <cstdio>

constexpr int N = 512, ROWS = 8, WIDTH = 64;

static void show(const char *what, const int *values) {
  long sum = 0;
  for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
  std::printf("%s %ld\n", what, sum);
}

struct Row {
#pragma acc routine vector
  void apply(int *a, int n) const {
#pragma acc loop vector
    for (int j = 0; j < n; j++) a[j] += j;
  }
};

struct Whole {
#pragma acc routine gang
  void apply(int *a, int n) const {
#pragma acc loop gang
    for (int j = 0; j < n; j++) a[j] += 2;
  }
};

static void a_vector_and_a_gang_method() {
  int a[N] = {};
  Row row;
  Whole whole;
#pragma acc parallel num_gangs(4)
  whole.apply(a, N);
#pragma acc parallel loop num_gangs(4)
  for (int i = 0; i < ROWS; i++) row.apply(a + WIDTH * i, WIDTH);
  show(__func__, a);
}

#pragma acc routine seq
void deposit(int *bins, int i) {
#pragma acc atomic
  bins[i % 8] += 1;
}

#pragma acc routine gang
void deposit(int *bins, int first, int end) {
#pragma acc loop gang
  for (int i = first; i < end; i++) deposit(bins, i);
}

static void a_sequential_and_a_gang_function() {
  int bins[N] = {};
#pragma acc parallel loop num_gangs(4) copy(bins)
  for (int i = 0; i < N; i++) deposit(bins, i);
  show(__func__, bins);
}

struct Tally {
  int *bins;

#pragma acc routine seq
  void operator()(int i) const;
};

void Tally::operator()(int i) const {
#pragma acc atomic
  bins[i % 8] += 1;
}

struct Clear {
#pragma acc routine gang
  void operator()(int *bins, int n) const {
#pragma acc loop gang
    for (int i = 0; i < n; i++) bins[i] = 0;
  }
};

static void a_sequential_and_a_gang_functor() {
  int bins[N];
  Clear clear;
#pragma acc data copyout(bins)
  {
#pragma acc parallel
    clear(bins, N);
#pragma acc parallel loop num_gangs(4)
    for (int i = 0; i < N; i++) {
      Tally tally{bins};
      tally(i);
    }
  }
  show(__func__, bins);
}

int main() {
  a_vector_and_a_gang_method();
  a_sequential_and_a_gang_function();
  a_sequential_and_a_gang_functor();
}
