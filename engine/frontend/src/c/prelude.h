/* Follows accscope_abi.h at the start of each lowered source. */

/* The API under names that cannot clash with the program's own declarations of it. */
int accscope_is_present(const volatile void *, unsigned long) __asm__("acc_is_present");
int accscope_device_type(void) __asm__("acc_get_device_type");
void accscope_set_device_type(int) __asm__("acc_set_device_type");
void accscope_set_device_num(int, int) __asm__("acc_set_device_num");
void accscope_set_default_async(int) __asm__("acc_set_default_async");
void accscope_init(int) __asm__("acc_init");
void accscope_init_device(int, int) __asm__("acc_init_device");
void accscope_shutdown(int) __asm__("acc_shutdown");
void accscope_shutdown_device(int, int) __asm__("acc_shutdown_device");

/* From accscope_lanes.c. */
double accscope_lanes_real(double, int, int) __attribute__((__nothrow__));
long accscope_lanes_integer(long, int, int) __attribute__((__nothrow__));
__int128 accscope_lanes_wide(__int128, int, int) __attribute__((__nothrow__));
void accscope_post_real(void *, int, double) __attribute__((__nothrow__));
void accscope_post_integer(void *, int, long) __attribute__((__nothrow__));
void accscope_post_wide(void *, int, __int128) __attribute__((__nothrow__));
double accscope_gangs_real(void *, int, int, double) __attribute__((__nothrow__));
long accscope_gangs_integer(void *, int, int, long) __attribute__((__nothrow__));
__int128 accscope_gangs_wide(void *, int, int, __int128) __attribute__((__nothrow__));
int accscope_last_gang(void *) __attribute__((__nothrow__));
long accscope_off_stack(long) __attribute__((__nothrow__));
typedef void *accscope_address;

/* From accscope_routine_memory.c. */
void accscope_empty_stacks(void) __attribute__((__nothrow__));
long accscope_take(long) __attribute__((__nothrow__));
void accscope_give_back(long) __attribute__((__nothrow__));

static __inline__ __attribute__((__always_inline__)) void accscope_close(int *construct) { accscope_end(); }

static __inline__ __attribute__((__always_inline__)) void accscope_release(long *block) { __builtin_free((void *)*block); }
static __inline__ __attribute__((__always_inline__)) void accscope_leave(long *memory) { accscope_give_back(*memory); }

/* The device's C library has no __assert_fail. */
static __inline__ __attribute__((__always_inline__, __noreturn__)) void accscope_assert_fail(
    const char *assertion, const char *file, unsigned line) {
  __builtin_printf("%s:%u: Assertion `%s' failed.\n", file, line, assertion);
  __builtin_abort();
}
