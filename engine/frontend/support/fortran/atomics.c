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

/* Read as integers, positive reals keep their order, and negative ones reverse it. A NaN becomes the infinity that
 * beats nothing. */
#define EXTREME(name, opposite, beats, type, integer, kind, bits)                                   \
  _Pragma("acc routine seq") type accscope_##name##_real##kind(long long target, type own) {        \
    type old;                                                                                       \
    if (ON_DEVICE) {                                                                                \
      union { type real; integer word; } mine = {own}, theirs;                                      \
      if (own != own) mine.real = -__builtin_inf() beats 0 ? __builtin_inf() : -__builtin_inf();    \
      if (mine.word >= 0)                                                                           \
        __asm__ volatile("atom." #name ".s" #bits " %0, [%1], %2;" : "=r"(theirs.word) : "r"(target), "r"(mine.word) : "memory"); \
      else                                                                                          \
        __asm__ volatile("atom." #opposite ".u" #bits " %0, [%1], %2;" : "=r"(theirs.word) : "r"(target), "r"(mine.word) : "memory"); \
      return theirs.real;                                                                           \
    }                                                                                               \
    ON_HOST(type, own beats old ? own : old)                                                        \
  }

ADD(float, 4, 32)
ADD(double, 8, 64)
EXTREME(max, min, >, float, int, 4, 32)
EXTREME(max, min, >, double, long long, 8, 64)
EXTREME(min, max, <, float, int, 4, 32)
EXTREME(min, max, <, double, long long, 8, 64)
