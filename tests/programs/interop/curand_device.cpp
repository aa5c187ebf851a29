// Each thread's generator gives the numbers that the host interface has at the same place in the same subsequence.
#include <cmath>
#include <cstdio>
#include <openacc_curand.h>
#include <vector>

constexpr int THREADS = 40, SEED = 1234;

// The host interface deals numbers out to `sequences` subsequences in turn, `run` at a time.
template <class State> int mismatches(curandRngType_t kind, int sequences, int run) {
  std::vector<unsigned> expected(8 * sequences * run);
  curandGenerator_t generator;
  curandCreateGeneratorHost(&generator, kind);
  curandSetPseudoRandomGeneratorSeed(generator, SEED);
  curandGenerate(generator, expected.data(), expected.size());
  curandDestroyGenerator(generator);

  unsigned drawn[THREADS][2];
#pragma acc parallel loop copyout(drawn)
  for (int thread = 0; thread < THREADS; thread++) {
    State state;
    curand_init(SEED, 101 * thread, thread % 7, &state);
    drawn[thread][0] = curand(&state);
    drawn[thread][1] = curand(&state);
  }
  int count = 0;
  for (int thread = 0; thread < THREADS; thread++)
    for (int draw = 0; draw < 2; draw++) {
      int at = thread % 7 + draw;
      count += drawn[thread][draw] != expected[(at / run * sequences + 101 * thread) * run + at % run];
    }
  return count;
}

int main() {
  printf("%d %d\n", mismatches<curandState_t>(CURAND_RNG_PSEUDO_XORWOW, 4096, 1),
         mismatches<curandStatePhilox4_32_10_t>(CURAND_RNG_PSEUDO_PHILOX4_32_10, 65536, 4));
  double values[3];
  curandState_t state;
#pragma acc serial private(state) copyout(values)
  {
    curand_init(SEED, 3, 5, &state);
    values[0] = curand_uniform(&state);
    values[1] = curand_normal_double(&state);
    values[2] = curand_log_normal(&state, 1, 0.5);
  }
  printf("%.4f %.4f %.4f\n", values[0], values[1], values[2]);
}
