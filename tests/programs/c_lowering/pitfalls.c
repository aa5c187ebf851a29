/* Valid code that a careless schedule gets wrong. It must print what a serial build prints. */
#include <stdio.h>
#include <stdlib.h>

enum { N = 600, ROWS = 20, WIDTH = 40 };
static double a[N], b[N], global[N];

struct row {
  double cells[WIDTH];
};

static void show(const char *what, double *values) {
  double sum = 0;
  for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
  printf("%s %.17g\n", what, sum);
  for (int i = 0; i < N; i++) a[i] = i % 2 ? 1.5 : -0.75, b[i] = 0;
}

static void shift(double *same) {
#pragma acc kernels present(same[0:N])
  for (int i = 1; i < N; i++) global[i] = same[i - 1] + 1;
}

#pragma acc routine seq
static void add_to(double *cell, int amount) { *cell += amount; }

#pragma acc routine vector
static void fill(double *cells, int first) {
#pragma acc loop vector
  for (int j = 0; j < WIDTH; j++) cells[j] = first + j;
}

static void hidden_dependences(int n) {
  int i, whole = 0;
  double kept = 0;
#pragma acc kernels
  {
    for (i = 0; i < n - 3; i += 4) b[i] = b[i + 1] = b[i + 2] = b[i + 3] = 1;
    for (; i < n; i++) b[i] += 2;
  }
  show("remainder", b);

#pragma acc data copy(global)
  shift(global);
  show("a parameter that is the global", global);

#pragma acc kernels
  for (i = 0; i < N; i++) whole += a[i];
  printf("cut at each step %d\n", whole);

#pragma acc kernels
  for (i = 0; i < N; i++) {
    if (i % 5) goto keep;
    kept = i;
  keep:
    b[i] = kept;
  }
  show("a skipped assignment", b);

#pragma acc kernels
  {
    if (a[0] < 0) goto skip;
    for (i = 0; i < N; i++) b[i] = 5;
  skip:
    b[1] += 1;
  }
  show("a skipped loop", b);

  double total = 0;
#pragma acc kernels
  for (i = 0; i < N; i++) {
    double *other = &total;
    *other += a[i];
    b[i] = total;
  }
  show("a second name", b);

#pragma acc parallel loop
  for (size_t down = n - 1; down != (size_t)-1; down--) b[down] = down;
  show("an index that wraps", b);
}

static void loops_around_launches(void) {
  double most = 9, *from = a, *to = b;
  int sweeps = 0, step;
#pragma acc kernels
  while (most > 0.1 && sweeps < 50) {
    most = 0;
    for (int i = 0; i < N; i++) {  /* in a while */
      b[i] += a[i] /= 2;
      if (a[i] > most) most = a[i];
    }
    sweeps++;
  }
  printf("%d sweeps, %g\n", sweeps, most);
  show("a while", b);

#pragma acc kernels
  for (step = 0; step < 50; step++) {
    most = 0;
    for (int i = 0; i < N; i++) most += a[i] /= 2;  /* before a break */
    if (most < 10) break;
    most = -1;
  }
  printf("%d steps, %g\n", step, most);

#pragma acc kernels copy(a, b)
  for (int turn = 0; turn < 3; turn++) {
    for (int i = 1; i < 40; i++) to[i] = from[i - 1] + from[i + 1];
    double *old = from;
    from = to, to = old;
  }
  show("pointers that change places", b);

  int turns = 2, last;
#pragma acc enter data copyin(turns)
#pragma acc kernels
  turns = 5;
#pragma acc kernels
  for (int turn = 0; turn < turns; turn++)
    for (int i = 0; i < N; i++) b[i] += 1;
#pragma acc exit data delete(turns)
#pragma acc kernels
  for (last = 0; last < 7; last++) b[last] += 1;
  b[last] = 0;
  show("a bound that the device has changed, and an index that the host reads", b);
}

static void locals_that_lanes_share(void) {
#pragma acc parallel loop gang
  for (int i = 0; i < ROWS; i++) {
    double cells[WIDTH] = {7};
#pragma acc loop vector
    for (int j = 0; j < WIDTH; j++) cells[j] += i + j;
    b[i] = cells[0] + cells[WIDTH - 1];
  }
  show("a gang's array", b);

#pragma acc parallel loop gang worker
  for (int i = 0; i < ROWS; i++) {
    double cells[WIDTH] = {7}, given[WIDTH] = {0};
    struct row row;
#pragma acc loop vector
    for (int j = 0; j < WIDTH; j++) cells[j] += i + j, row.cells[j] = 3 * i + j;
    fill(given, i);
    b[i] = cells[0] + cells[WIDTH - 1] + row.cells[WIDTH - 2] + given[WIDTH - 3];
  }
  show("a worker's arrays and structure", b);

  double first[2] = {1, 2};
#pragma acc parallel loop gang firstprivate(first) num_gangs(ROWS)
  for (int i = 0; i < ROWS; i++) {
    add_to(&first[0], i);
    b[i] = first[0] + sizeof first;
    add_to(&first[0], -i);
  }
  show("a lent element", b);
}

static void a_value_that_one_iteration_leaves(void) {
  int found = -1;
#pragma acc kernels loop independent
  for (int i = 0; i < ROWS; i++)
    if (i == 2) {
      found = 10 * i;
      b[i] = found;
    }
  printf("found %d\n", found);
}

#define TEN(x) x##0.5, x##1.5, x##2.5, x##3.5, x##4.5, x##5.5, x##6.5, x##7.5, x##8.5, x##9.5
static double from_long_tables(int i) {
  const double fixed[] = {TEN(1), TEN(2), TEN(3), TEN(4), TEN(5)}, scale = i;
  double changed[50] = {TEN(5), TEN(4), TEN(3), TEN(2), TEN(1)};
  changed[i % 3] += scale;
  return fixed[i] + changed[i % 2];
}

static void tables_in_a_routine(void) {
#pragma acc parallel loop
  for (int i = 0; i < ROWS; i++) b[i] = from_long_tables(i % 50);
  show("a routine's tables", b);
}

static void a_chosen_buffer(int is_first) {
  double *first = __builtin_malloc(sizeof a), *second = __builtin_malloc(sizeof a);
  for (int i = 0; i < N; i++) first[i] = second[i] = 1;
  double *chosen = is_first ? first : second;
#pragma acc kernels copy(first[0:N])
  for (int i = 1; i < N; i++) first[i] += chosen[i - 1];
  show("a pointer that a conditional chose", first);
  __builtin_free(first), __builtin_free(second);

  double sized[N - 1 + is_first], *same = sized;
  for (int i = 0; i < N; i++) sized[i] = 1;
#pragma acc kernels
  for (int i = 1; i < N; i++) sized[i] += same[i - 1];
  show("a pointer to an array of variable length", sized);
}

static void step_back(int *cell) { cell[1]--; }
static void exchange(double **pair) {
  double *first = pair[0];
  pair[0] = pair[1], pair[1] = first;
}
static double left_of(const double *values, int i) {
  int cell[2] = {0, i};
  step_back(cell);
  return values[cell[1]];
}
static double punned_left_of(const double *values, int i) {
  union { int index; unsigned bits; } at;
  at.index = i, at.bits--;
  return values[at.index];
}

static void places_with_two_spellings(void) {
#pragma acc kernels
  for (int i = 1; i < N; i++) a[i] = left_of(a, i) + 1;
#pragma acc kernels
  for (int i = 1; i < N; i++) a[i] += punned_left_of(a, i);
  show("a subscript that a callee moves", a);
#pragma acc parallel loop
  for (int i = 0; i < N; i++) {
    double *pair[2] = {a, b};
    exchange(pair);
    pair[0][i] = i;
  }
  show("pointers that a callee exchanges", b);

  struct head { double x; };
  struct { struct head head; double y; } items[N];
  for (int i = 0; i < N; i++) items[i].y = 2;
#pragma acc parallel loop
  for (int i = 0; i < N; i++) *(struct head *)&items[i] = (struct head){i};
  for (int i = 0; i < N; i++) a[i] = items[i].head.x + items[i].y;
  show("a store to a first member", a);
}

int main(int count, char **words) {
  places_with_two_spellings();
  a_chosen_buffer(count);
  show(words[count] ? "" : "start", a);
  hidden_dependences(N - count);
  loops_around_launches();
  locals_that_lanes_share();
  a_value_that_one_iteration_leaves();
  tables_in_a_routine();
}
