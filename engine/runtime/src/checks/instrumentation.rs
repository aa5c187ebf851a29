//! What GCC's `-fsanitize=kernel-address` code needs: its shadow memory, and the calls that it makes on a marked byte.

use super::host;
use accscope_checker::shadow;
use std::sync::LazyLock;

#[used]
#[unsafe(link_section = ".init_array")]
static MAP_SHADOW: extern "C" fn() = {
    extern "C" fn map_shadow() {
        if SHADOW.is_ok() {
            super::allocation::start_marking_blocks()
        }
    }
    map_shadow
};

static SHADOW: LazyLock<std::io::Result<()>> = LazyLock::new(shadow::map);

/// A program or library with checked host code calls this as it loads. That code would crash with no shadow.
#[unsafe(no_mangle)]
extern "C" fn accscope_require_shadow() {
    let Err(error) = &*SHADOW else { return };
    eprintln!(
        "accscope: cannot reserve 16 TiB of addresses for the checks of host code: {error}; \
         run `ulimit -v unlimited`, or build with `--set checks=off`"
    );
    // SAFETY: the call only ends the process. `exit` would run the program's destructors, which are checked code.
    unsafe { libc::_exit(crate::stop::REFUSED_STATUS) }
}

/// GCC checks inline and calls the first two. In a very large function it leaves the check to the second two.
macro_rules! accesses {
    ($($report_load:ident $report_store:ident $load:ident $store:ident ($($size:ident)?) => $bytes:expr, $value_bytes:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $report_load(address: u64 $(, $size: u64)?) {
            host::access(address, $bytes, false, $value_bytes, true);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $report_store(address: u64 $(, $size: u64)?) {
            host::access(address, $bytes, true, 0, true);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $load(address: u64 $(, $size: u64)?) {
            $report_load(address $(, $size)?);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $store(address: u64 $(, $size: u64)?) {
            $report_store(address $(, $size)?);
        }
    )*};
}

accesses! {
    __asan_report_load1_noabort __asan_report_store1_noabort __asan_load1_noabort __asan_store1_noabort () => 1, 1;
    __asan_report_load2_noabort __asan_report_store2_noabort __asan_load2_noabort __asan_store2_noabort () => 2, 2;
    __asan_report_load4_noabort __asan_report_store4_noabort __asan_load4_noabort __asan_store4_noabort () => 4, 4;
    __asan_report_load8_noabort __asan_report_store8_noabort __asan_load8_noabort __asan_store8_noabort () => 8, 8;
    __asan_report_load16_noabort __asan_report_store16_noabort __asan_load16_noabort __asan_store16_noabort () => 16, 16;
    __asan_report_load_n_noabort __asan_report_store_n_noabort __asan_loadN_noabort __asan_storeN_noabort (size) => size, 0;
}

// GCC also calls these, for checks of the stack and of initialisation order that accscope does not make.

#[unsafe(no_mangle)]
extern "C" fn __asan_handle_no_return() {}

#[unsafe(no_mangle)]
extern "C" fn __asan_before_dynamic_init() {}

#[unsafe(no_mangle)]
extern "C" fn __asan_after_dynamic_init() {}
