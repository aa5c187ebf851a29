/* Defects in the middle of the long, regular stretches that the simulator and its checks take short ways through.
 * Arrays whose names start with `fine` are used rightly. */
#include <stdio.h>
#include <stdlib.h>

enum { GANGS = 300, N = 700, ALL = GANGS * N };

static float *ones(void) {
  float *a = malloc(ALL * sizeof *a);
  for (int i = 0; i < ALL; i++) a[i] = 1;
  return a;
}

static double total(const float *a) {
  double sum = 0;
  for (int i = 0; i < ALL; i++) sum += a[i];
  return sum;
}

/* Every gang sets its part and reads it back, but one gang leaves a hole. */
static double hole_in_own_values(void) {
  float *hole = ones(), *out = ones();
#pragma acc parallel loop gang create(hole[0:ALL]) copy(out[0:ALL])
  for (int g = 0; g < GANGS; g++) {
#pragma acc loop seq
    for (int i = 0; i < N; i++)
      if (g != 200 || i != 333) hole[g * N + i] = (float)i;
#pragma acc loop seq
    for (int i = N - 1; i >= 0; i--) out[g * N + i] += hole[g * N + i];
  }
  return total(out);
}

/* A copy loop meets its first unset element after many steps, and a later loop uses the copy. */
static double hole_in_a_copy(void) {
  float *copied = ones(), *copy = ones(), *out = ones();
#pragma acc data create(copied[0:ALL]) copy(copy[0:ALL], out[0:ALL])
  {
#pragma acc parallel loop
    for (int i = 0; i < ALL; i++)
      if (i != 9 * N + 600) copied[i] = 3;
#pragma acc parallel loop gang
    for (int g = 0; g < GANGS; g++) {
#pragma acc loop seq
      for (int i = 0; i < N; i++) copy[g * N + N - 1 - i] = copied[g * N + i];
#pragma acc loop seq
      for (int i = g * N; i < g * N + N; i++) out[i] *= copy[i];
    }
#pragma acc update device(copy[0:ALL])
  }
  return total(out) + total(copy);
}

/* One gang's recurrence starts in the part of the gang before. */
static double one_step_too_far(void) {
  float *far = ones();
#pragma acc parallel loop gang copy(far[0:ALL])
  for (int g = 0; g < GANGS; g++) {
#pragma acc loop seq
    for (int i = g * N + N - 1; i > g * N - (g == 150); i--) far[i] += far[i - 1];
  }
  return total(far);
}

/* All gangs write one table. They agree, or one of them differs in one element. */
static double shared_table(int odd_gang) {
  float *differing = ones(), *fine_table = ones();
#pragma acc parallel loop gang copy(differing[0:ALL], fine_table[0:ALL])
  for (int g = 0; g < GANGS; g++) {
#pragma acc loop seq
    for (int i = 0; i < N; i++) differing[i] = (float)(i + (g == odd_gang && i == 400)), fine_table[i] = (float)i;
  }
  return total(differing) + total(fine_table);
}

/* Rows gather from an array of which one row changes one element. The total makes gangs wait for their turns. */
static double gather(void) {
  float *gathered = ones(), *fine_rows = ones();
  double all = 0;
#pragma acc parallel loop gang copy(gathered[0:ALL], fine_rows[0:ALL]) reduction(+:all)
  for (int g = 0; g < GANGS; g++) {
    double sum = 0;
#pragma acc loop vector reduction(+:sum)
    for (int i = 0; i < 100; i++) sum += gathered[(i * i + g * 7) % 5000];
    fine_rows[g] += (float)sum;
    if (g == 250) gathered[4321] = 2;
    all += sum;
  }
  return all + total(gathered) + total(fine_rows);
}

/* In the third launch, which writes what the others wrote, the host's new value is still missed. */
static double stale_in_a_time_loop(void) {
  float *stale = ones(), *fine_sums = ones();
#pragma acc data copyin(stale[0:ALL]) copy(fine_sums[0:ALL])
  for (int step = 0; step < 3; step++) {
    if (step == 2) stale[77 * N + 500] = 2;
#pragma acc parallel loop gang
    for (int g = 0; g < GANGS; g++) {
#pragma acc loop seq
      for (int i = g * N; i < g * N + N; i++) fine_sums[i] += stale[i];
    }
  }
  return total(fine_sums);
}

/* Short rows of a product. Only the second call's arguments show that it writes what it reads. */
static void product(const float *x, float *y) {
#pragma acc parallel loop gang present(x[0:ALL], y[0:ALL])
  for (int row = 0; row < 10 * GANGS; row++) {
    float sum = 0;
#pragma acc loop vector reduction(+:sum)
    for (int i = 0; i < 3 + row % 9; i++) sum += x[(row * 31 + i * i) % ALL];
    y[row] = sum;
  }
}

static double aliased_product(void) {
  float *aliased = ones(), *fine_product = ones();
#pragma acc data copy(aliased[0:ALL], fine_product[0:ALL])
  {
    product(aliased, fine_product);
    product(aliased, aliased);
  }
  return total(aliased) > 0 ? total(fine_product) : 0;
}

/* Histograms. One has a bin that was never set, and one is also read while it is being counted. */
static int histograms(void) {
  static int fine_bins[100], unset_bin[100], peeked[100], seen[1];
#pragma acc data copy(fine_bins, peeked, seen) create(unset_bin)
  {
#pragma acc parallel loop
    for (int bin = 0; bin < 100; bin++)
      if (bin != 71) unset_bin[bin] = 0;
#pragma acc parallel loop
    for (int i = 0; i < ALL; i++) {
#pragma acc atomic
      fine_bins[i % 100] += i % 3;
#pragma acc atomic
      unset_bin[i / 2100]++;
#pragma acc atomic
      peeked[i % 97]++;
      if (i == 150000) seen[0] = peeked[13] > 0;
    }
  }
  return fine_bins[1] + fine_bins[99];
}

/* Each lane keeps to its own elements of every row, until one row of one gang is shifted by an element. */
static double shifted_row(void) {
  float *shifted = ones();
#pragma acc parallel loop gang vector_length(32) copy(shifted[0:ALL])
  for (int g = 0; g < GANGS; g++) {
#pragma acc loop seq
    for (int row = 0; row < 10; row++) {
      float *own = shifted + g * N + row * 70;
      int shift = g == 222 && row == 7;
#pragma acc loop vector
      for (int i = 0; i < 64; i++) own[i] += own[i + shift];
    }
  }
  return total(shifted);
}

int main(void) {
  double racy = hole_in_own_values() + hole_in_a_copy() + one_step_too_far() + shared_table(120) + shifted_row();
  printf("%d %d %.0f %.0f %d\n", racy > 0, gather() > 480000, stale_in_a_time_loop(), aliased_product(), histograms());
}
