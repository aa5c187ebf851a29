//! A process that forks after it has used OpenACC. As with CUDA, the child has no device, so a directive stops it.
//! A child that only runs host code is left alone, and one that is forked earlier starts a runtime of its own.

use crate::recorder::Recorder;
use crate::threads::IS_CHILD;
use accscope_trace::{Finding, FindingKind, RunInfo};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MESSAGE: &str = "this process uses OpenACC after `fork`, but the device stayed with its parent";
const HELP: &str = "fork before the first directive or OpenACC call, or `exec` a program in the child";

static PARENT: OnceLock<RunInfo> = OnceLock::new();
/// Destructors then release what the parent had mapped, which is no fault of the child's.
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// From now on, a fork is a child with no device.
pub fn watch(run: &RunInfo) {
    extern "C" fn exiting() {
        IS_EXITING.store(true, Relaxed);
    }
    extern "C" fn forked() {
        IS_CHILD.store(true, Relaxed);
        // SAFETY: it is a plain function of a library that stays loaded. Registered last, it runs first.
        unsafe { libc::atexit(exiting) };
    }
    if PARENT.set(run.clone()).is_ok() {
        // SAFETY: as above.
        unsafe { libc::pthread_atfork(None, None, Some(forked)) };
    }
}

/// Ends the child, unless it is ending already. Its parent may not look at its status, so it leaves a trace too.
pub fn stop_child() {
    let Some(parent) = PARENT.get().filter(|_| !IS_EXITING.swap(true, Relaxed)) else { return };
    eprintln!("accscope: {MESSAGE}; {HELP}");
    let kind = FindingKind::InvalidCall;
    let finding = Finding { kind, message: MESSAGE.into(), help: HELP.into(), count: 1, ..Finding::default() };
    let run =
        RunInfo { process_id: std::process::id(), started_unix_ns: crate::stopwatch::unix_ns(), ..parent.clone() };
    match Recorder::new(&run, None) {
        Ok(mut recorder) => _ = recorder.close(Some(&finding), Some("was stopped by an error after `fork`".into())),
        Err(error) => eprintln!("accscope: {error}"),
    }
    std::process::exit(crate::stop::STOPPED_STATUS)
}
