//! The way from the program's host code to the checker. It takes the runtime's lock only for bytes that matter.

use crate::construct::with_thread;
use crate::process::with_each_device;
use crate::threads::is_inside;
use accscope_abi::Directive;
use accscope_checker::{Checker, HostAccess, shadow};
use accscope_trace::QueueId;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

/// For a larger block, the lock is cheaper than a look at the shadow.
const LARGEST_SCANNED: u64 = 64 << 10;
const DEEPEST_STACK: usize = 48;

static IS_CHECKING: AtomicBool = AtomicBool::new(false);
/// The end of each mapping's host bytes, by their start. `free` asks this, and must not wait for a kernel to end.
static MAPPED: RwLock<BTreeMap<u64, u64>> = RwLock::new(BTreeMap::new());

pub fn set_checking(is_on: bool) {
    IS_CHECKING.store(is_on, Relaxed);
    if !is_on {
        super::allocation::stop_marking_blocks();
    }
}

pub fn is_checking() -> bool {
    IS_CHECKING.load(Relaxed) && !is_inside()
}

pub fn note_mapping(start: u64, end: u64) {
    MAPPED.write().unwrap_or_else(PoisonError::into_inner).insert(start, end);
}

pub fn forget_mapping(start: u64) {
    MAPPED.write().unwrap_or_else(PoisonError::into_inner).remove(&start);
}

fn is_mapped(bytes: &Range<u64>) -> bool {
    let mapped = MAPPED.read().unwrap_or_else(PoisonError::into_inner);
    mapped.range(..bytes.end).next_back().is_some_and(|(_, &end)| end > bytes.start)
}

pub fn return_addresses() -> Vec<u64> {
    let mut frames = [std::ptr::null_mut(); DEEPEST_STACK];
    // SAFETY: the buffer holds as many frames as it says.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr(), DEEPEST_STACK as i32) };
    frames[..depth.max(0) as usize].iter().map(|&frame| frame as u64).collect()
}

pub fn tell(tell: impl FnOnce(&mut Checker) + Clone) {
    keeping_errno(|runtime| runtime.check(QueueId::SYNC, tell));
}

fn keeping_errno(action: impl FnOnce(&mut crate::Runtime) -> crate::Result<()> + Clone) {
    // The program may be about to look at errno.
    // SAFETY: each thread has its own errno, for as long as it runs.
    let errno = unsafe { libc::__errno_location().read() };
    with_each_device(action);
    // SAFETY: as above.
    unsafe { libc::__errno_location().write(errno) };
}

fn is_watched(address: u64, bytes: u64) -> Option<Range<u64>> {
    Some(address..address.saturating_add(bytes)).filter(|range| is_checking() && shadow::is_watched(range.clone()))
}

/// There the host runs only the front end's code, which copies scalars, and reads loops' bounds to choose gangs.
fn is_in_compute_region() -> bool {
    with_thread(|thread| {
        thread.open.last().is_some_and(|open| open.on_device && open.site.plan.directive == Directive::Compute)
    })
}

pub fn access(address: u64, bytes: u64, writes: bool, value_bytes: u64, is_instrumented: bool) {
    if shadow::is_away(address) && !is_inside() {
        keeping_errno(|runtime| runtime.migrate_to_host(address));
    }
    let Some(bytes) = is_watched(address, bytes) else { return };
    if is_in_compute_region() {
        if !writes {
            tell(|checker| checker.read_for_launch(bytes));
        }
    } else {
        tell(|checker| {
            checker.host_access(&HostAccess { bytes, writes, value_bytes, is_instrumented }, &return_addresses)
        });
    }
}

/// A library uses values of `value_bytes` each, or only copies the bytes if that is 0.
pub fn read(address: u64, bytes: u64, value_bytes: u64) {
    access(address, bytes, false, value_bytes, false);
}

pub fn write(address: u64, bytes: u64) {
    access(address, bytes, true, 0, false);
}

/// A library is given a buffer, of which it may fill any part.
pub fn may_write(address: u64, bytes: u64) {
    let bytes = address..address.saturating_add(bytes);
    if is_checking() && (is_mapped(&bytes) || shadow::is_watched(bytes.clone())) {
        tell(|checker| checker.host_may_write(bytes, &return_addresses));
    }
}

pub fn free(block: Range<u64>) {
    if is_checking()
        && (block.end - block.start > LARGEST_SCANNED || shadow::is_watched(block.clone()) || is_mapped(&block))
    {
        keeping_errno(|runtime| {
            let is_declared = runtime.is_declared(block.start);
            runtime.check(QueueId::SYNC, |checker| checker.host_free(block, is_declared, &return_addresses))
        });
    }
}
