//! What the runtime knows of the calling thread. A signal handler may ask.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Those that have called the runtime.
static THREADS: AtomicU16 = AtomicU16::new(0);

thread_local! {
    static THREAD: u16 = THREADS.fetch_add(1, Relaxed);
    pub static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Of a `fork` after the runtime had started.
pub static IS_CHILD: AtomicBool = AtomicBool::new(false);

pub fn is_child() -> bool {
    IS_CHILD.load(Relaxed)
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn thread_number() -> u16 {
    THREAD.with(|thread| *thread)
}

pub fn has_several_threads() -> bool {
    THREADS.load(Relaxed) > 1
}

/// Whether this thread is in the runtime, as a signal handler or `free` may find it, or has none after a fork.
pub fn is_inside() -> bool {
    INSIDE.get() || is_child()
}

pub fn is_main_thread() -> bool {
    // SAFETY: the calls take nothing and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) == i64::from(libc::getpid()) }
}
