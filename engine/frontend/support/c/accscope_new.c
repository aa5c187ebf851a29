/* What GCC's device libraries lack of the C++ run-time library, under its mangled names. None of it exists on the host. */

/* Lowered C++ names this, so that the linker takes the file. */
const char accscope_new = 0;

#define DEVICE_ONLY(result, name, symbol, parameters)                 \
  _Pragma("acc routine seq nohost") result name parameters __asm__(symbol); \
  result name parameters

DEVICE_ONLY(void *, accscope_new_object, "_Znwm", (unsigned long bytes)) { return __builtin_malloc(bytes); }
DEVICE_ONLY(void *, accscope_new_elements, "_Znam", (unsigned long bytes)) { return __builtin_malloc(bytes); }
DEVICE_ONLY(void, accscope_delete_object, "_ZdlPv", (void *block)) { __builtin_free(block); }
DEVICE_ONLY(void, accscope_delete_elements, "_ZdaPv", (void *block)) { __builtin_free(block); }
DEVICE_ONLY(void, accscope_delete_sized_object, "_ZdlPvm", (void *block, unsigned long bytes)) { __builtin_free(block); }
DEVICE_ONLY(void, accscope_delete_sized_elements, "_ZdaPvm", (void *block, unsigned long bytes)) { __builtin_free(block); }

/* For an `assert` in a function that is inlined, and not rewritten. */
DEVICE_ONLY(void, accscope_failed_assertion, "__assert_fail",
            (const char *assertion, const char *file, unsigned line, const char *function)) {
  __builtin_printf("%s:%u: Assertion `%s' failed.\n", file, line, assertion);
  __builtin_abort();
}

/* Where the standard library would throw, the kernel stops. */
#define THROWS(exception, name, symbol, parameters)                              \
  DEVICE_ONLY(void, name, symbol, parameters) {                                  \
    __builtin_printf("device code cannot throw std::%s\n", exception);           \
    __builtin_abort();                                                           \
  }

THROWS("bad_alloc", accscope_bad_alloc, "_ZSt17__throw_bad_allocv", (void))
THROWS("bad_array_new_length", accscope_bad_length, "_ZSt28__throw_bad_array_new_lengthv", (void))
THROWS("bad_array_new_length", accscope_bad_new_length, "__cxa_throw_bad_array_new_length", (void))
THROWS("length_error", accscope_length_error, "_ZSt20__throw_length_errorPKc", (const char *what))
THROWS("out_of_range", accscope_out_of_range, "_ZSt24__throw_out_of_range_fmtPKcz", (const char *format, ...))
