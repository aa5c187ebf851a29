/* The part of cuRAND's device interface that accscope provides. The states have NVIDIA's sizes. */
#pragma once
#include <accscope_random.h>
#include <curand.h>

typedef struct curandStateXORWOW {
  accscope_random own;
  double padding[1];
} curandStateXORWOW_t, curandState_t, curandState;

typedef struct curandStatePhilox4_32_10 {
  accscope_random own;
  double padding[3];
} curandStatePhilox4_32_10_t;

#define ACCSCOPE_DRAW(result, name, State) \
  static inline result curand_##name(State *state) { return accscope_random_##name(&state->own); }
#define ACCSCOPE_DRAW_SCALED(real, name, State)                               \
  static inline real curand_##name(State *state, real mean, real deviation) { \
    return accscope_random_##name(&state->own, mean, deviation);              \
  }
#define ACCSCOPE_GENERATOR(State, is_philox)                                                                             \
  static inline void curand_init(uint64_t seed, uint64_t sequence, uint64_t offset, State *state) {                      \
    accscope_random_start(&state->own, is_philox, seed, sequence, offset);                                               \
  }                                                                                                                      \
  static inline void skipahead(uint64_t count, State *state) { accscope_random_skip(&state->own, count); }               \
  static inline void skipahead_sequence(uint64_t count, State *state) { accscope_random_skip_sequences(&state->own, count); } \
  static inline unsigned curand(State *state) { return accscope_random_bits(&state->own); }                              \
  ACCSCOPE_DRAW(float, uniform, State)                                                                                   \
  ACCSCOPE_DRAW(double, uniform_double, State)                                                                           \
  ACCSCOPE_DRAW(float, normal, State)                                                                                    \
  ACCSCOPE_DRAW(double, normal_double, State)                                                                            \
  ACCSCOPE_DRAW_SCALED(float, log_normal, State)                                                                         \
  ACCSCOPE_DRAW_SCALED(double, log_normal_double, State)

ACCSCOPE_GENERATOR(curandStateXORWOW_t, 0)
#ifdef __cplusplus
ACCSCOPE_GENERATOR(curandStatePhilox4_32_10_t, 1)
#endif
#undef ACCSCOPE_GENERATOR
#undef ACCSCOPE_DRAW_SCALED
#undef ACCSCOPE_DRAW
