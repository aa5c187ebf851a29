//! How a tool gets to register its callbacks: by its own calls, by being linked or preloaded, or through `ACC_PROFLIB`.

use super::records::Callback;
use super::registry;
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};

type Register = extern "C" fn(i32, Option<Callback>, i32);
type Lookup = extern "C" fn(*const c_char) -> *const c_void;
type RegisterLibrary = unsafe extern "C" fn(Register, Register, Lookup);

#[unsafe(no_mangle)]
extern "C" fn acc_callback_register(event: i32, callback: Option<Callback>, how: i32) {
    registry::change(event, callback, how, true);
}

#[unsafe(no_mangle)]
extern "C" fn acc_callback_unregister(event: i32, callback: Option<Callback>, how: i32) {
    registry::change(event, callback, how, false);
}

#[unsafe(no_mangle)]
extern "C" fn acc_prof_register(event: i32, callback: Option<Callback>, how: i32) {
    registry::change(event, callback, how, true);
}

#[unsafe(no_mangle)]
extern "C" fn acc_prof_unregister(event: i32, callback: Option<Callback>, how: i32) {
    registry::change(event, callback, how, false);
}

/// OpenACC defines no inquiry functions.
#[unsafe(no_mangle)]
extern "C" fn acc_prof_lookup(_name: *const c_char) -> *const c_void {
    std::ptr::null()
}

/// Because this exists, the linker exports a program's own. A shared library's comes after it, and gets the call.
#[unsafe(no_mangle)]
extern "C" fn acc_register_library(register: Register, unregister: Register, lookup: Lookup) {
    if let Some(next) = find(libc::RTLD_NEXT) {
        // SAFETY: the standard gives it this signature.
        unsafe { next(register, unregister, lookup) };
    }
}

/// libgomp has a function of this name too, which aborts.
fn find(scope: *mut c_void) -> Option<RegisterLibrary> {
    // SAFETY: the scope is one of the loader's own, and null is `None`.
    let found: Option<RegisterLibrary> =
        unsafe { std::mem::transmute(libc::dlsym(scope, c"acc_register_library".as_ptr())) };
    found.filter(|&tool| !file_of(tool as usize).rsplit('/').next().is_some_and(|name| name.starts_with("libgomp")))
}

fn file_of(address: usize) -> String {
    // SAFETY: dladdr only looks the address up, and leaves the name null or makes it a C string.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const _, &mut found);
        if found.dli_fname.is_null() { c"" } else { CStr::from_ptr(found.dli_fname) }.to_string_lossy().into_owned()
    }
}

fn open(path: &str) -> Result<RegisterLibrary, libloading::Error> {
    // SAFETY: the user names the library as a tool for this interface. It stays loaded.
    unsafe { Box::leak(Box::new(Library::new(path)?)).get(b"acc_register_library\0").map(|found| *found) }
}

pub fn load() {
    // libgomp, in a program with OpenMP, has read the variable too and handed the tools our routines.
    let registered: Vec<_> = registry::addresses().into_iter().map(file_of).collect();
    // Not `RTLD_DEFAULT`: this library is linked to find its own symbols first.
    let mut tools = Vec::from_iter(find(libloading::os::unix::Library::this().into_raw()));
    let paths = std::env::var("ACC_PROFLIB").unwrap_or_default();
    for path in paths.split(';').map(str::trim).filter(|path| !path.is_empty()) {
        match open(path) {
            Ok(tool) => tools.extend((!registered.contains(&file_of(tool as usize))).then_some(tool)),
            Err(error) => {
                let cause = std::error::Error::source(&error).unwrap_or(&error);
                eprintln!("accscope: running without `{path}` of ACC_PROFLIB: {cause}");
            }
        }
    }
    for tool in tools {
        // SAFETY: the standard gives it this signature.
        unsafe { tool(acc_callback_register, acc_callback_unregister, acc_prof_lookup) };
    }
}
