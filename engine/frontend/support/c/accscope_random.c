/* cuRAND's device interface: Marsaglia's XORWOW and the Philox4x32-10 of Salmon et al., seeded and scaled as NVIDIA does. */
#include <accscope_random.h>
#include <math.h>

#define ROUTINE _Pragma("acc routine seq")
/* Fortran holds a state under another type, so GCC must not look into these from their callers. */
#define ENTRY ROUTINE __attribute__((noipa))
enum { WORDS = 5, DEGREE = 32 * WORDS, WEYL_STEP = 362437 };
enum { NO_SPARE, SPARE_NORMAL, SPARE_LOG_NORMAL };

/* Over GF(2), the lowest power first. XORWOW moves n steps by x^n modulo its characteristic polynomial. */
typedef struct { uint32_t terms[WORDS]; } polynomial;
#define CHARACTERISTIC_BELOW_DEGREE (polynomial){{0x00060001, 0x08610030, 0x00062121, 0x0f3c0035, 0x00000f0e}}
/* x^(2^67), from one subsequence to the next. */
#define SUBSEQUENCE (polynomial){{0x26294934, 0x77bbc248, 0x1a87dad0, 0x930052d4, 0x947e6dd2}}

ROUTINE static inline uint32_t term(const polynomial *of, int power) { return -(of->terms[power / 32] >> power % 32 & 1); }

ROUTINE static polynomial squared(polynomial value) {
  polynomial result = {{0}}, wrapped = CHARACTERISTIC_BELOW_DEGREE;
  for (int power = DEGREE - 1; power >= 0; power--) {
    uint32_t overflows = -(result.terms[WORDS - 1] >> 31), adds = term(&value, power), carry = 0;
    _Pragma("GCC unroll 5") for (int word = 0; word < WORDS; word++) {
      uint32_t old = result.terms[word];
      result.terms[word] = (old << 1 | carry) ^ (wrapped.terms[word] & overflows) ^ (value.terms[word] & adds);
      carry = old >> 31;
    }
  }
  return result;
}

ROUTINE static inline void shift(uint32_t *words) {
  uint32_t first = words[0] ^ words[0] >> 2, last = words[WORDS - 1];
  _Pragma("GCC unroll 4") for (int word = 1; word < WORDS; word++) words[word - 1] = words[word];
  words[WORDS - 1] = last ^ last << 4 ^ first ^ first << 1;
}

ROUTINE static void jump(uint32_t *words, polynomial distance, uint64_t times) {
  for (; times; times /= 2) {
    if (times % 2) {
      uint32_t sum[WORDS] = {0}, start[WORDS] = {words[0], words[1], words[2], words[3], words[4]};
      for (int power = DEGREE - 1; power >= 0; power--) {
        uint32_t adds = term(&distance, power);
        shift(sum);
        _Pragma("GCC unroll 5") for (int word = 0; word < WORDS; word++) sum[word] ^= start[word] & adds;
      }
      _Pragma("GCC unroll 5") for (int word = 0; word < WORDS; word++) words[word] = sum[word];
    }
    if (times > 1) distance = squared(distance);
  }
}

/* Philox's first four words are a counter, and the other two its key. Returns the carry. */
ROUTINE static inline int count_up(uint32_t *half, uint64_t amount) {
  uint64_t sum = (half[0] | (uint64_t)half[1] << 32) + amount;
  half[0] = sum, half[1] = sum >> 32;
  return sum < amount;
}

ENTRY void accscope_random_skip_sequences(accscope_random *state, uint64_t count) {
  if (state->is_philox) count_up(state->words + 2, count);
  else jump(state->words, SUBSEQUENCE, count);
}

ENTRY void accscope_random_skip(accscope_random *state, uint64_t count) {
  if (state->is_philox) {
    uint32_t place = state->place + count % 4;
    state->place = place % 4;
    count_up(state->words + 2, count_up(state->words, count / 4 + place / 4));
  } else {
    jump(state->words, (polynomial){{2}}, count);
    state->words[WORDS] += WEYL_STEP * (uint32_t)count;
  }
}

ENTRY void accscope_random_start(accscope_random *state, int is_philox, uint64_t seed, uint64_t sequence, uint64_t offset) {
  uint32_t low = ((uint32_t)seed ^ 0xaad26b49) * 1099087573u, high = ((uint32_t)(seed >> 32) ^ 0xf7dcefdd) * 2591861531u;
  *state = is_philox ? (accscope_random){.words = {0, 0, 0, 0, seed, seed >> 32}, .is_philox = 1}
                     : (accscope_random){.words = {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high,
                                                   5783321 + low, 6615241 + high + low}};
  accscope_random_skip_sequences(state, sequence);
  accscope_random_skip(state, offset);
}

ENTRY uint32_t accscope_random_bits(accscope_random *state) {
  uint32_t *words = state->words;
  if (!state->is_philox) {
    shift(words);
    return words[WORDS - 1] + (words[WORDS] += WEYL_STEP);
  }
  uint32_t a = words[0], b = words[1], c = words[2], d = words[3], place = state->place;
  for (uint32_t round = 0; round < 10; round++) {
    uint64_t first = 0xd2511f53ull * a, second = 0xcd9e8d57ull * c;
    a = second >> 32 ^ b ^ (words[4] + round * 0x9e3779b9), b = second;
    c = first >> 32 ^ d ^ (words[5] + round * 0xbb67ae85), d = first;
  }
  accscope_random_skip(state, 1);
  return place < 2 ? (place ? b : a) : place == 2 ? c : d;
}

ENTRY float accscope_random_uniform(accscope_random *state) { return accscope_random_bits(state) * 0x1p-32f + 0x1p-33f; }

ROUTINE static double fine_uniform(accscope_random *state) {
  uint64_t low = accscope_random_bits(state), high = accscope_random_bits(state);
  return (low ^ high << 21) * 0x1p-53 + 0x1p-54;
}

ENTRY double accscope_random_uniform_double(accscope_random *state) {
  return state->is_philox ? (accscope_random_bits(state) + 1.0) * 0x1p-32 : fine_uniform(state);
}

/* Box and Muller's method makes two numbers, and the second waits for the next call of the same kind. */
#define NORMAL(real, suffix, f, uniform)                                                                                \
  ROUTINE static real draw##suffix(accscope_random *state, int kind, real mean, real deviation) {                       \
    if (state->spare_kind##suffix == kind) return state->spare_kind##suffix = NO_SPARE, state->spare##suffix;           \
    real radius = sqrt##f(-2 * log##f(uniform(state))), angle = (real)(2 * M_PI) * uniform(state);                      \
    real first = radius * sin##f(angle), second = radius * cos##f(angle);                                               \
    if (kind == SPARE_LOG_NORMAL) first = exp##f(mean + deviation * first), second = exp##f(mean + deviation * second); \
    state->spare_kind##suffix = kind, state->spare##suffix = second;                                                    \
    return first;                                                                                                       \
  }                                                                                                                     \
  ENTRY real accscope_random_normal##suffix(accscope_random *state) { return draw##suffix(state, SPARE_NORMAL, 0, 1); } \
  ENTRY real accscope_random_log_normal##suffix(accscope_random *state, real mean, real deviation) {                    \
    return draw##suffix(state, SPARE_LOG_NORMAL, mean, deviation);                                                      \
  }

NORMAL(float, , f, accscope_random_uniform)
NORMAL(double, _double, , fine_uniform)
