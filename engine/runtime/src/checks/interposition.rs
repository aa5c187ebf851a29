//! Stands in front of another library's function, and passes the call on.

use libc::c_void;
use std::ffi::CStr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// The definition of a function that this library's own hides.
pub struct Next(&'static CStr, AtomicPtr<c_void>);

impl Next {
    pub const fn new(name: &'static CStr) -> Next {
        Next(name, AtomicPtr::new(std::ptr::null_mut()))
    }

    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn get<F: Copy>(&self) -> Option<F> {
        if self.1.load(Relaxed).is_null() {
            // SAFETY: the name is a C string.
            self.1.store(unsafe { libc::dlsym(libc::RTLD_NEXT, self.0.as_ptr()) }, Relaxed);
        }
        // SAFETY: the caller's promise.
        Some(self.1.load(Relaxed))
            .filter(|found| !found.is_null())
            .map(|found| unsafe { std::mem::transmute_copy(&found) })
    }
}

/// Every argument of these functions is a pointer or an integer, and so passes as a word. A check may change them.
macro_rules! interpose {
    ($($($name:ident)|+ => $arguments:tt $check:block)*) => {$($(interpose!(@one $name $arguments $check);)+)*};
    (@one $name:ident($($argument:ident),*) $check:block) => {
        #[unsafe(no_mangle)]
        #[allow(unused_mut)]
        unsafe extern "C" fn $name($(mut $argument: u64),*) -> u64 {
            static NEXT: Next = match std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => Next::new(name),
                Err(_) => unreachable!(),
            };
            // SAFETY: the arguments are as the function's documentation gives them, and are passed on as they came.
            unsafe {
                let Some(next) = NEXT.get::<unsafe extern "C" fn($($argument: u64),*) -> u64>() else {
                    super::interposition::missing(stringify!($name))
                };
                $check
                next($($argument),*)
            }
        }
    };
}
pub(super) use interpose;

pub fn missing(name: &str) -> ! {
    eprintln!("accscope: `{name}` is in no shared library of this program; link its library dynamically");
    std::process::exit(crate::stop::REFUSED_STATUS)
}
