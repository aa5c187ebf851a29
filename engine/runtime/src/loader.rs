//! What the runtime asks of the dynamic loader, about the program and its libraries.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The start of the loader's `link_map`.
#[repr(C)]
struct Loaded {
    offset: u64,
    /// Empty for the program.
    path: *const c_char,
}

/// The file that holds the code at `address`, and what was added to its addresses when it was loaded.
pub fn file_of(address: u64) -> Option<(PathBuf, u64)> {
    const LINK_MAP: i32 = 2;
    // SAFETY: dladdr1 only looks the address up, and gives the loader's own record of a file that is loaded.
    let (path, offset) = unsafe {
        let mut loaded: *mut c_void = std::ptr::null_mut();
        libc::dladdr1(address as *const _, &mut std::mem::zeroed(), &mut loaded, LINK_MAP);
        let loaded = loaded.cast::<Loaded>().as_ref()?;
        (CStr::from_ptr(loaded.path), loaded.offset)
    };
    Some((if path.is_empty() { "/proc/self/exe".into() } else { OsStr::from_bytes(path.to_bytes()).into() }, offset))
}

/// It tells one loaded file from another.
pub fn offset_of(address: u64) -> Option<u64> {
    file_of(address).map(|(_, offset)| offset)
}

/// The library that holds `address`, which `dlclose` then leaves in memory. Null for the program itself.
pub fn keep_loaded(address: *const c_void) -> *mut c_void {
    // SAFETY: dladdr only looks the address up, and with RTLD_NOLOAD dlopen loads nothing.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address, &mut found) == 0 {
            return std::ptr::null_mut();
        }
        let library = libc::dlopen(found.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        // The program must not find an error of ours.
        libc::dlerror();
        library
    }
}

/// This library's function of a name, even if libgomp's comes first in the process.
#[unsafe(no_mangle)]
unsafe extern "C" fn accscope_entry_point(name: *const c_char) -> *mut c_void {
    // SAFETY: the driver's forwarders pass a string constant.
    unsafe { libc::dlsym(keep_loaded(keep_loaded as *const c_void), name) }
}
