/* The generators behind curand_kernel.h and the Fortran module curand_device. */
#pragma once
#include <stdint.h>

typedef struct {
  uint32_t words[6];
  uint8_t is_philox, place, spare_kind, spare_kind_double;
  float spare;
  double spare_double;
} accscope_random;

#ifdef __cplusplus
extern "C" {
#endif
#pragma acc routine seq
void accscope_random_start(accscope_random *, int, uint64_t, uint64_t, uint64_t);
#pragma acc routine seq
void accscope_random_skip(accscope_random *, uint64_t);
#pragma acc routine seq
void accscope_random_skip_sequences(accscope_random *, uint64_t);
#pragma acc routine seq
uint32_t accscope_random_bits(accscope_random *);
#pragma acc routine seq
float accscope_random_uniform(accscope_random *);
#pragma acc routine seq
double accscope_random_uniform_double(accscope_random *);
#pragma acc routine seq
float accscope_random_normal(accscope_random *);
#pragma acc routine seq
double accscope_random_normal_double(accscope_random *);
#pragma acc routine seq
float accscope_random_log_normal(accscope_random *, float, float);
#pragma acc routine seq
double accscope_random_log_normal_double(accscope_random *, double, double);
#ifdef __cplusplus
}
#endif
