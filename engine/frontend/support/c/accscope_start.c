/* Another library's constructor may call the program's copy of an inline function, which has checks, before the runtime
 * has started. Only a program can have this section. */

extern const char accscope_has_host_checks[] __attribute__((weak, visibility("hidden")));
void accscope_require_shadow(void);

static void start(void) {
  const char *volatile has_checks = accscope_has_host_checks;
  if (has_checks) accscope_require_shadow();
}

__attribute__((section(".preinit_array"), used, visibility("hidden"))) void (*accscope_start_early)(void) = start;
