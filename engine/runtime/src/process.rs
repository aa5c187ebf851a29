//! The one runtime of a process: its lock, its lazy start, and its end.

use crate::images::Image;
use crate::interop::RangeCall;
use crate::stop::{REFUSED_STATUS, STOPPED_STATUS};
use crate::threads::{INSIDE, lock, thread_number};
use crate::{Result, Runtime, Stop, fork, profiling, selection};
use accscope_abi::Unit;
use std::cell::Cell;
use std::sync::{Mutex, MutexGuard};

enum State {
    Unstarted,
    Running(Box<Runtime>),
    /// Destructors may still call in; their calls do nothing.
    Over,
}

static STATE: Mutex<State> = Mutex::new(State::Unstarted);

/// What constructors have announced, which the runtime takes up on its next call.
#[derive(Default)]
pub struct Announced {
    pub units: Vec<Unit>,
    pub images: Vec<Image>,
    /// From `cudaDeviceSetLimit`, before the device is opened.
    pub heap_bytes: Option<u64>,
    /// The program's NVTX calls until then.
    pub ranges: Vec<RangeCall>,
}

static ANNOUNCED: Mutex<Option<Announced>> = Mutex::new(None);

thread_local! {
    /// The runtime, while this thread holds its lock and runs one of the program's callbacks.
    static LENT: Cell<*mut Runtime> = const { Cell::new(std::ptr::null_mut()) };
}

pub fn announce<T>(action: impl FnOnce(&mut Announced) -> T) -> T {
    action(lock(&ANNOUNCED).get_or_insert_default())
}

/// Runs the program's own code from inside the runtime, which that code may call.
pub fn lend(runtime: &mut Runtime, callbacks: impl FnOnce()) {
    let outer = LENT.replace(runtime);
    callbacks();
    LENT.set(outer);
}

fn with_lent<T>(action: impl FnOnce(&mut Runtime) -> T) -> T {
    let lent = LENT.replace(std::ptr::null_mut());
    // SAFETY: callers have seen that it is lent. `lend` holds the only other reference, and does not use it meanwhile.
    let value = action(unsafe { &mut *lent });
    LENT.set(lent);
    value
}

fn is_in_callback() -> bool {
    !LENT.get().is_null()
}

fn status_of(stop: &Stop) -> i32 {
    if matches!(stop, Stop::Output(_)) { REFUSED_STATUS } else { STOPPED_STATUS }
}

/// A callback calls the runtime. After an error, its further errors are passed over.
#[cold]
fn reenter<T: Default>(action: impl FnOnce(&mut Runtime) -> Result<T>) -> T {
    let outcome = with_lent(|runtime| match action(runtime) {
        Ok(value) => Ok(value),
        Err(_) if runtime.is_finished => Ok(T::default()),
        Err(stop) => {
            let status = status_of(&stop);
            runtime.finish(Some(stop));
            Err(status)
        }
    });
    outcome.unwrap_or_else(|status| std::process::exit(status))
}

pub fn has_started() -> bool {
    is_in_callback() || crate::threads::is_child() || !matches!(*lock(&STATE), State::Unstarted)
}

/// Runs `action` under the lock, on this thread's device, which starts on first use. If it fails, the program ends here.
pub fn with_runtime<T: Default>(action: impl FnOnce(&mut Runtime) -> Result<T>) -> T {
    let (choice, is_nested) = (selection::choice(), is_in_callback());
    with_any_device(|runtime| {
        if !is_nested {
            return runtime.select(choice).and_then(|()| action(runtime));
        }
        // A callback must leave the device as it found it, for the directive that is under way.
        let (device, on_host) = (runtime.devices.current(), runtime.on_host);
        let value = runtime.at_device(device, |runtime| runtime.select(choice).and_then(|()| action(runtime)));
        runtime.on_host = on_host;
        value
    })
}

/// The same on each device that is open.
pub fn with_each_device(action: impl FnOnce(&mut Runtime) -> Result<()> + Clone) {
    with_any_device(|runtime| runtime.on_each_device(action))
}

/// For what is no device's own.
pub fn with_any_device<T: Default>(action: impl FnOnce(&mut Runtime) -> Result<T>) -> T {
    if crate::threads::is_child() {
        crate::verification::reference::refuse_call();
        fork::stop_child();
        return T::default();
    }
    if is_in_callback() {
        return reenter(action);
    }
    let starting = profiling::start();
    let mut state = lock(&STATE);
    INSIDE.set(true);
    let announced = lock(&ANNOUNCED).take();
    if matches!(*state, State::Unstarted) {
        let lead_in = crate::host_time::end_stretch();
        match Runtime::start(announced.as_ref().unwrap_or(&Announced::default())) {
            Ok(mut runtime) => {
                runtime.recorder.host_compute = lead_in;
                crate::host_time::end_stretch();
                *state = State::Running(Box::new(runtime));
            }
            Err(message) => {
                eprintln!("accscope: {message}");
                leave_for_good(state);
                profiling::report_failure_to_start(message);
                std::process::exit(REFUSED_STATUS);
            }
        }
        settle_at_exit();
    }
    let State::Running(runtime) = &mut *state else {
        INSIDE.set(false);
        return T::default();
    };
    crate::host_time::follow_thread();
    runtime.recorder.enter(thread_number());
    let adopted = announced.map_or(Ok(()), |announced| runtime.adopt(announced));
    match adopted.map(|()| runtime.notify_end(starting)).and_then(|()| action(runtime)) {
        Ok(value) => {
            runtime.recorder.leave();
            INSIDE.set(false);
            value
        }
        Err(stop) => {
            let status = status_of(&stop);
            runtime.finish(Some(stop));
            leave_for_good(state);
            // An ordinary exit, so that C and Fortran flush the program's output.
            std::process::exit(status)
        }
    }
}

/// Ends the program for a reason found outside the lock.
pub fn stop(stop: Stop) {
    with_any_device(|_| Err(stop))
}

fn leave_for_good(mut state: MutexGuard<State>) {
    // The device may be in no state to be torn down.
    std::mem::forget(std::mem::replace(&mut *state, State::Over));
    drop(state);
    INSIDE.set(false);
}

/// Registered after the CUDA driver's own handler, so it runs while the driver still works.
fn settle_at_exit() {
    extern "C" fn settle() {
        if !INSIDE.get() || is_in_callback() {
            with_any_device(Runtime::wind_down);
        }
    }
    // SAFETY: it is a plain function of a library that stays loaded.
    unsafe { libc::atexit(settle) };
}

/// Runs after the program's own destructors, which may hold directives.
#[used]
#[unsafe(link_section = ".fini_array")]
static FINISH: extern "C" fn() = {
    extern "C" fn finish() {
        // The trace is the parent's.
        if crate::threads::is_child() {
            return;
        }
        if is_in_callback() {
            return with_lent(|runtime| runtime.finish(None));
        }
        // A signal handler that calls exit may have interrupted the runtime.
        if INSIDE.replace(true) {
            return;
        }
        let mut state = lock(&STATE);
        if let State::Running(mut runtime) = std::mem::replace(&mut *state, State::Over) {
            runtime.recorder.enter(thread_number());
            runtime.finish(None);
            std::mem::forget(runtime);
        }
    }
    finish
};
