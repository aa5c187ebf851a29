/* Follows prelude.hpp where the language has lambdas. A closure travels by value. */

/* GCC spells the type of a closure as `<lambda(int)>`. */
template <class T> constexpr bool accscope_is_closure() {
  return __PRETTY_FUNCTION__[sizeof __PRETTY_FUNCTION__ - 4] == ')' && __is_class(T) && __is_trivially_copyable(T);
}
template <class T> struct accscope_closure_box {
  T value;
  static void describe(int, const T &) {}
  static accscope_closure_box of(int index, const T &value) {
    accscope_closure_box box = {value};
    accscope_translate(index, box);
    return box;
  }
  __attribute__((__always_inline__)) T &get() { return value; }
};
template <class T> struct accscope_boxed<T, true> { typedef accscope_closure_box<T> type; };
template <class T> typename accscope_boxed<T, accscope_is_closure<T>()>::type accscope_box_for(T &);
