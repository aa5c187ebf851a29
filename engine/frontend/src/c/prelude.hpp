/* Follows prelude.h in C++. It holds for C++98 too. */

extern const char accscope_declared;
#pragma acc declare create(accscope_declared)

/* Carries a variable whose type only the compiler knows: a scalar by value, a pointer translated, and an object or an
 * array by its device address. */
template <class T, bool object = __is_class(T) || __is_union(T)> struct accscope_box {
  T value;
  static void describe(int, const T &) {}
  static accscope_box of(int, const T &value) {
    accscope_box box = {value};
    return box;
  }
  __attribute__((__always_inline__)) T &get() { return value; }
};
template <class T> struct accscope_box<T, true> {
  T *address;
  static void describe(int index, T &value) {
    accscope_operand(index, __builtin_addressof(value), sizeof value, __builtin_addressof(value), 0, 0);
  }
  static accscope_box of(int index, T &value) {
    accscope_box box = {(T *)accscope_device_pointer(index, __builtin_addressof(value))};
    return box;
  }
  __attribute__((__always_inline__)) T &get() { return *address; }
};
template <class T> struct accscope_pointer_box {
  T *value;
  static void describe(int, T *) {}
  static accscope_pointer_box of(int index, T *value) {
    accscope_pointer_box box = {(T *)accscope_device_pointer(index, (const void *)value)};
    return box;
  }
  __attribute__((__always_inline__)) T *&get() { return value; }
};
/* OpenACC translates the pointers that a lambda has captured. Only the compiler knows where they lie in the closure, so
 * every word that points into present data is taken for one. */
template <class T> void accscope_translate(int index, T &closure) {
  for (unsigned long at = 0; __alignof__(T) >= sizeof(void *) && at < sizeof closure; at += sizeof(void *)) {
    void *word;
    __builtin_memcpy(&word, (const char *)&closure + at, sizeof word);
    if (!word || !accscope_is_present(word, 1)) continue;
    word = accscope_device_pointer(index, word);
    __builtin_memcpy((char *)&closure + at, &word, sizeof word);
  }
}
template <class T, bool closure = false> struct accscope_boxed { typedef accscope_box<T> type; };
template <class T> struct accscope_boxed<T *> { typedef accscope_pointer_box<T> type; };
template <class T> struct accscope_boxed<T *const> : accscope_boxed<T *> {};
template <class T> struct accscope_boxed<T *__restrict> : accscope_boxed<T *> {};
template <class T> struct accscope_boxed<T *const __restrict> : accscope_boxed<T *> {};
template <class T, unsigned long N> struct accscope_boxed<T[N]> { typedef accscope_box<T[N], true> type; };

/* A private object. One that has no default constructor is left unset, if assigning to it only copies bytes. */
template <class T, bool unset = !__is_constructible(T) && __is_trivially_copyable(T)> struct accscope_private {
  T value;
  __attribute__((__always_inline__)) T &get() const { return const_cast<T &>(value); }
};
template <class T> struct accscope_private<T, true> {
  char bytes[sizeof(T)] __attribute__((__aligned__(__alignof__(T))));
  __attribute__((__always_inline__)) T &get() const { return *(T *)(void *)bytes; }
};

/* A variable that is a pointer, or else null. */
template <class T> char *accscope_as_pointer(const T &) { return 0; }
template <class T> T *accscope_as_pointer(T *const &pointer) { return pointer; }

/* The real or the imaginary part of a std::complex. A number is its own only part. */
template <class T, bool complex> struct accscope_part_of { typedef T type; };
template <class T> struct accscope_part_of<T, true> { typedef __typeof__(((T *)0)->imag()) type; };
template <class T> struct accscope_parts : accscope_part_of<T, __is_class(T)> {};
template <int part, class T>
inline __attribute__((__always_inline__)) typename accscope_parts<T>::type &accscope_part(T &number) {
  return ((typename accscope_parts<T>::type *)&number)[__is_class(T) ? part : 0];
}

/* The numbers in a std::array, at any depth. */
template <class T> struct accscope_element_of { typedef T type; };
template <template <class, unsigned long> class Array, class T, unsigned long N>
struct accscope_element_of<Array<T, N> > : accscope_element_of<T> {};

/* The type of a loop's counters. */
template <bool wide> struct accscope_unsigned { static unsigned zero(); };
template <> struct accscope_unsigned<true> { static unsigned long zero(); };

/* Whether the host may read `of[at]`. A class's own operator could do anything, unless it holds just its elements. */
template <class T, class I> bool accscope_has_element(const T &, I) { return false; }
template <class T, class I> bool accscope_has_element(T *const &of, I at) { return accscope_is_readable(of + at, sizeof *of); }
template <class T, unsigned long N, class I> bool accscope_has_element(const T (&of)[N], I at) {
  return accscope_is_readable(of + at, sizeof *of);
}
template <template <class, unsigned long> class Array, class T, unsigned long N, class I>
bool accscope_has_element(const Array<T, N> &of, I at) {
  return sizeof of == N * sizeof(T) && (unsigned long)at < N && accscope_is_readable(&of, sizeof of);
}

/* The ends of the range of a range-based for. */
template <class T, unsigned long N> T *accscope_first_of(T (&array)[N]) { return array; }
template <class T, unsigned long N> long accscope_size_of(T (&)[N]) { return N; }
template <class T> __decltype(((T *)0)->begin()) accscope_first_of(T &range) { return range.begin(); }
template <class T> __decltype(((T *)0)->end() - ((T *)0)->begin()) accscope_size_of(T &range) {
  return range.end() - range.begin();
}

/* The device has no operator new, so device code allocates with malloc. */
struct accscope_heap {};
inline __attribute__((__always_inline__)) void *operator new(unsigned long bytes, accscope_heap) {
  return __builtin_malloc(bytes);
}
inline __attribute__((__always_inline__)) void *operator new[](unsigned long bytes, accscope_heap) {
  return __builtin_malloc(bytes);
}
struct accscope_place { void *address; };
inline __attribute__((__always_inline__)) void *operator new(unsigned long, accscope_place place) {
  return place.address;
}
/* The Itanium ABI keeps the count before elements that have a destructor. */
template <class T> inline __attribute__((__always_inline__)) unsigned long accscope_count_bytes(T *) {
  return __has_trivial_destructor(T) ? 0 : __alignof__(T) > sizeof(long) ? __alignof__(T) : sizeof(long);
}
template <class T> inline __attribute__((__always_inline__)) T *accscope_new_array(unsigned long count, bool cleared) {
  const unsigned long before = accscope_count_bytes((T *)0);
  char *block = (char *)__builtin_malloc(before + count * sizeof(T));
  if (!block) return 0;
  T *elements = (T *)(block + before);
  if (before) ((unsigned long *)elements)[-1] = count;
  for (unsigned long k = 0; k < count; k++) {
    accscope_place place = {(void *)(elements + k)};
    if (cleared) new (place) T(); else new (place) T;
  }
  return elements;
}
template <class T> inline __attribute__((__always_inline__)) void accscope_delete(T *object) {
  if (object) object->~T();
  __builtin_free((void *)object);
}
template <class T> inline __attribute__((__always_inline__)) void accscope_delete_array(T *elements) {
  if (!elements) return;
  if (!__has_trivial_destructor(T))
    for (unsigned long left = ((unsigned long *)elements)[-1]; left;) elements[--left].~T();
  __builtin_free((char *)elements - accscope_count_bytes(elements));
}
