/* What kernels call to find their place and to combine reductions. Every order of combining is fixed.
 * On the host a kernel has one gang of one lane, and the device's instructions fold away. */

#define ON_DEVICE __builtin_acc_on_device(5)
#define INLINE static inline __attribute__((always_inline))
#define HELPER __attribute__((noinline))

/* As in the front end's Operator. Logical values are 0 and 1, and use the bitwise operators. */
enum { ADD, MULTIPLY, MAX, MIN, BIT_AND, BIT_OR, BIT_XOR };
/* Whose values are combined: the vector lanes of one worker, or all the threads of the gang. */
enum { WORKER, GANG };
enum { WARP = 32, COUNTER_BYTES = 64, SLOT_BYTES = 16 };

#define SPECIAL_REGISTER(name, source, on_host)                       \
  _Pragma("acc routine seq") INLINE int name(void) {                  \
    int value = on_host;                                              \
    if (ON_DEVICE) __asm__ volatile("mov.u32 %0, %%" source ";" : "=r"(value)); \
    return value;                                                     \
  }                                                                   \
  _Pragma("acc routine seq") int accscope_##name(void) { return name(); }

/* GCC leaves the table of arguments unset if the host's version of a kernel turns out to use none. */
#pragma acc routine seq
void accscope_keep(long argument) { (void)argument; }

SPECIAL_REGISTER(gang, "ctaid.x", 0)
SPECIAL_REGISTER(gangs, "nctaid.x", 1)
SPECIAL_REGISTER(worker, "tid.y", 0)
SPECIAL_REGISTER(workers, "ntid.y", 1)
SPECIAL_REGISTER(lane, "tid.x", 0)
SPECIAL_REGISTER(lanes, "ntid.x", 1)

/* GCC gives barrier 0 to the gang, and barrier w + 1 to worker w. */
#pragma acc routine seq
INLINE void meet(int scope) {
  if (scope == GANG || workers() == 1)
    __asm__ volatile("bar.sync 0;" ::: "memory");
  else
    __asm__ volatile("bar.sync %0, %1;" : : "r"(worker() + 1), "r"(lanes()) : "memory");
}

#define SHUFFLE(other, value)                                                 \
  __asm__ volatile("{ .reg .b32 %%low, %%high; mov.b64 {%%low, %%high}, %1;"  \
                   " shfl.sync.bfly.b32 %%low, %%low, %2, 31, 0xffffffff;"    \
                   " shfl.sync.bfly.b32 %%high, %%high, %2, 31, 0xffffffff;"  \
                   " mov.b64 %0, {%%low, %%high}; }"                          \
                   : "=r"(other)                                              \
                   : "r"(value), "r"(distance));
#define SHUFFLE_real SHUFFLE(other, value)
#define SHUFFLE_integer SHUFFLE(other, value)
#define SHUFFLE_wide                              \
  unsigned long long low, high;                   \
  SHUFFLE(low, (unsigned long long)value)         \
  SHUFFLE(high, (unsigned long long)(value >> 64)) \
  other = (unsigned __int128)high << 64 | low;

#define ACROSS_WARP(type, suffix, op)                                               \
  _Pragma("GCC unroll 5") for (int distance = WARP / 2; distance; distance /= 2) {  \
    type other;                                                                     \
    SHUFFLE_##suffix value = combine_##suffix(value, other, op);                    \
  }

/* With a branch on the values, GCC would copy the next shuffle into both arms, and the lanes would not meet. */
#pragma acc routine seq
INLINE double combine_real(double a, double b, int op) {
  if (ON_DEVICE && op >= MAX) {
    if (op == MAX)
      __asm__("max.f64 %0, %0, %1;" : "+r"(a) : "r"(b));
    else
      __asm__("min.f64 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
  }
  return op == ADD ? a + b : op == MULTIPLY ? a * b : op == MAX ? (a > b ? a : b) : a < b ? a : b;
}

#define COMBINE_INTEGERS(type, suffix)                                        \
  _Pragma("acc routine seq") INLINE type combine_##suffix(type a, type b, int op) { \
    switch (op) {                                                             \
    case ADD: return (type)((unsigned type)a + (unsigned type)b);             \
    case MULTIPLY: return (type)((unsigned type)a * (unsigned type)b);        \
    case MAX: return a > b ? a : b;                                           \
    case MIN: return a < b ? a : b;                                           \
    case BIT_AND: return a & b;                                               \
    case BIT_OR: return a | b;                                                \
    default: return a ^ b;                                                    \
    }                                                                         \
  }

COMBINE_INTEGERS(long long, integer)
COMBINE_INTEGERS(__int128, wide)

/* Room for one value from each warp. Each use ends with a barrier, so the next may follow at once. */
#pragma acc routine seq
INLINE void *warp_values(int bytes) {
  void *values;
  if (bytes > 8)
    __asm__ volatile("{ .shared .align 16 .b8 accscope_warps[512]; cvta.shared.u64 %0, accscope_warps; }" : "=r"(values));
  else
    __asm__ volatile("{ .shared .align 8 .b8 accscope_warps[256]; cvta.shared.u64 %0, accscope_warps; }" : "=r"(values));
  return values;
}

#pragma acc routine seq
INLINE void *slot_of(void *work, int slot) { return (char *)work + COUNTER_BYTES + (long)slot * gangs() * SLOT_BYTES; }

/* A kernel gets as many registers as the hungriest function that it calls, and unrolling makes them hungry. */
#define KEEP_ROLLED() if (ON_DEVICE) __asm__ volatile(".pragma \"nounroll\";")

/* accscope_lanes_real, _integer and _wide. Every thread of the scope calls; each gets the result. */
#define ACROSS_LANES(type, suffix)                                                                 \
  _Pragma("acc routine seq") HELPER type accscope_lanes_##suffix(type value, int op, int scope) {  \
    if (!ON_DEVICE) return value;                                                                  \
    if (op == ADD) {                                                                               \
      ACROSS_WARP(type, suffix, ADD)                                                               \
    } else {                                                                                       \
      ACROSS_WARP(type, suffix, op)                                                                \
    }                                                                                              \
    unsigned per_worker = (unsigned)lanes() / WARP, own = (unsigned)worker() * per_worker;         \
    unsigned first = scope == GANG ? 0 : own, warps = per_worker * (scope == GANG ? (unsigned)workers() : 1); \
    if (warps == 1) return value;                                                                  \
    type *values = warp_values(sizeof(type));                                                      \
    if ((unsigned)lane() % WARP == 0) values[own + (unsigned)lane() / WARP] = value;               \
    meet(scope);                                                                                   \
    value = values[first];                                                                         \
    for (unsigned warp = 1; warp < warps; warp++) value = combine_##suffix(value, values[first + warp], op); \
    meet(scope);                                                                                   \
    return value;                                                                                  \
  }                                                                                                \
                                                                                                   \
  /* One thread of each gang posts the gang's value for the kernel's reduction number `slot`. */   \
  _Pragma("acc routine seq") HELPER void accscope_post_##suffix(void *work, int slot, type value) { \
    ((volatile type *)slot_of(work, slot))[gang()] = value;                                        \
  }                                                                                                \
                                                                                                   \
  /* Every vector lane of the last gang's first worker calls; each gets the result. */             \
  _Pragma("acc routine seq") HELPER type accscope_gangs_##suffix(void *work, int slot, int op, type identity) { \
    const volatile type *posted = slot_of(work, slot);                                             \
    type value = identity;                                                                         \
    const int count = gangs(), step = lanes();                                                     \
    for (int next = lane(); next < count; next += 2 * step) {                                      \
      KEEP_ROLLED();                                                                               \
      type first = posted[next], second = next + step < count ? posted[next + step] : identity;    \
      value = combine_##suffix(combine_##suffix(value, first, op), second, op);                    \
    }                                                                                              \
    return accscope_lanes_##suffix(value, op, WORKER);                                             \
  }

ACROSS_LANES(double, real)
ACROSS_LANES(long long, integer)
ACROSS_LANES(__int128, wide)

/* One thread of each gang calls, after its posts. True in the gang that comes last, which finds every post made. */
#pragma acc routine seq
HELPER int accscope_last_gang(void *work) {
  unsigned finished = 0;
  if (ON_DEVICE)
    __asm__ volatile("membar.gl; atom.inc.u32 %0, [%1], %2; membar.gl;"
                     : "=r"(finished)
                     : "r"(work), "r"(gangs() - 1)
                     : "memory");
  return finished == (unsigned)gangs() - 1;
}

/* The address, or -1 if it is on this thread's stack, which is far smaller than its window of addresses. */
#pragma acc routine seq
HELPER long accscope_off_stack(long address) {
  volatile char own;
  return __builtin_labs(address - (long)&own) < 1 << 20 ? -1 : address;
}
