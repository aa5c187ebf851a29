/* Atomic updates of reals in one instruction. GCC's compare-and-swap loop is hundreds of times slower under contention.
 * Each function returns the old value. */

#define ON_DEVICE __builtin_acc_on_device(5)

#define ON_HOST(type, updated)                                                                      \
  type new;                                                                                         \
  __atomic_load((type *)target, &old, __ATOMIC_RELAXED);                                            \
  do new = updated;                                                                                 \
  while (!__atomic_compare_exchange((type *)target, &old, &new, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)); \
  return old;

#define ADD(type, kind, bits)                                                                       \
  _Pragma("acc routine seq") type accscope_add_real##kind(long long target, type own) {             \
    type old;                                                                                       \
    if (ON_DEVICE) {                                                                                \
      __asm__ volatile("atom.add.f" #bits " %0, [%1], %2;" : "=r"(old) : "r"(target), "r"(own) : "memory"); \
      return old;                                                                                   \
    }                                                                                               \
    ON_HOST(type, old + own)                                                                        \
  }

/* Only registers of plain bits go with both reals and integer instructions. */
#define ON_BITS(instruction, bits)                                                                  \
  __asm__ volatile("{ .reg .b" #bits " %%own, %%old; mov.b" #bits " %%own, %2;"                      \
                   " atom." instruction #bits " %%old, [%1], %%own; mov.b" #bits " %0, %%old; }"     \
                   : "=r"(old)                                                                      \
                   : "r"(target), "r"(own)                                                          \
                   : "memory")

/* Read as integers, positive reals keep their order, and negative ones reverse it. A NaN beats nothing. */
#define EXTREME(name, opposite, beats, loser, type, kind, bits)                                     \
  _Pragma("acc routine seq") type accscope_##name##_real##kind(long long target, type own) {        \
    type old;                                                                                       \
    if (ON_DEVICE) {                                                                                \
      if (own != own) own = loser;                                                                  \
      own += 0; /* Makes a negative zero positive. */                                               \
      if (own >= 0)                                                                                 \
        ON_BITS(#name ".s", bits);                                                                  \
      else                                                                                          \
        ON_BITS(#opposite ".u", bits);                                                              \
      return old;                                                                                   \
    }                                                                                               \
    ON_HOST(type, own beats old ? own : old)                                                        \
  }

ADD(float, 4, 32)
ADD(double, 8, 64)
EXTREME(max, min, >, -__builtin_inff(), float, 4, 32)
EXTREME(max, min, >, -__builtin_inf(), double, 8, 64)
EXTREME(min, max, <, __builtin_inff(), float, 4, 32)
EXTREME(min, max, <, __builtin_inf(), double, 8, 64)
