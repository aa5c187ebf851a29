//! The processor time of the program's own code: its total, and samples of where it goes.
//!
//! A timer on each thread's processor clock signals it, so a thread that sleeps or waits for input is never woken.

use crate::stacks::walk;
use crate::threads::is_inside;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

/// It is ignored by default, so a program that resets its handlers comes to no harm.
const SIGNAL: i32 = libc::SIGURG;
const PERIOD_NS: i64 = 1_000_000;
const DEEPEST: usize = 40;
/// Room is taken beforehand, since a handler cannot allocate. It takes memory only as it fills.
const MOST_PLACES: usize = 1 << 16;
/// Fewer would say more of chance than of the program.
const FEWEST_SAMPLES: u64 = 3;
/// A stretch this short is taken not to have been descheduled, which saves asking the system.
const UNINTERRUPTED: Duration = Duration::from_micros(30);

/// Return addresses, innermost first, and then zeros.
type Place = [u64; DEEPEST];

#[derive(Default)]
struct Samples {
    /// By a hash of the place: an index into `places`, plus one.
    slots: Vec<u32>,
    places: Vec<(Place, u64)>,
    count: u64,
}

static SAMPLES: Mutex<Option<Samples>> = Mutex::new(None);
static IS_SAMPLING: AtomicBool = AtomicBool::new(false);

struct Timer(libc::timer_t);

thread_local! {
    static TIMER: Option<Timer> = Timer::start();
    static LAST_SAMPLE: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static STRETCH: Cell<Option<Stretch>> = const { Cell::new(None) };
}

fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

impl Samples {
    fn add(&mut self, place: Place, ns: u64) {
        let hash = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, place) as usize;
        let is_usable =
            |&at: &usize| self.slots[at].checked_sub(1).is_none_or(|it| self.places[it as usize].0 == place);
        let Some(at) = (0..64).map(|step| hash.wrapping_add(step) % self.slots.len()).find(is_usable) else { return };
        if self.slots[at] == 0 && self.places.len() < MOST_PLACES {
            self.places.push((place, 0));
            self.slots[at] = self.places.len() as u32;
        }
        if let Some(index) = self.slots[at].checked_sub(1) {
            self.places[index as usize].1 += ns;
            self.count += 1;
        }
    }
}

extern "C" fn sample(_: i32) {
    // SAFETY: each thread has its own errno.
    let errno = unsafe { libc::__errno_location().read() };
    let now = processor_time();
    let ns = now.saturating_sub(LAST_SAMPLE.replace(now)).as_nanos() as u64;
    if !is_inside()
        && let Ok(mut samples) = SAMPLES.try_lock()
        && let Some(samples) = &mut *samples
    {
        let (mut place, mut depth, mut is_reached) = ([0; DEEPEST], 0, false);
        walk(&mut |call, is_interrupted| {
            is_reached |= is_interrupted;
            place[depth] = call.address * u64::from(is_reached);
            depth += usize::from(is_reached);
            depth < DEEPEST
        });
        samples.add(place, ns);
    }
    // SAFETY: as above.
    unsafe { libc::__errno_location().write(errno) };
}

impl Timer {
    fn start() -> Option<Timer> {
        let period = libc::timespec { tv_sec: 0, tv_nsec: PERIOD_NS };
        LAST_SAMPLE.set(processor_time());
        // SAFETY: the structures are plain data, and the timer is this thread's own.
        unsafe {
            let (mut event, mut timer): (libc::sigevent, _) = (std::mem::zeroed(), std::ptr::null_mut());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
            event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as i32;
            (libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) == 0).then_some(())?;
            libc::timer_settime(
                timer,
                0,
                &libc::itimerspec { it_interval: period, it_value: period },
                std::ptr::null_mut(),
            );
            Some(Timer(timer))
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // A child of `fork` has none of its parent's timers, and its own may have the same number.
        if !crate::threads::is_child() {
            // SAFETY: it is deleted once.
            unsafe { libc::timer_delete(self.0) };
        }
    }
}

/// The program has loaded. One that has a use of its own for the signal is not sampled.
pub fn start() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: the structures are plain data, and the handler touches only what is set up before the first timer.
        let is_ours = unsafe {
            let (mut old, mut new): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            (new.sa_sigaction, new.sa_flags) = (sample as *const () as usize, libc::SA_RESTART);
            libc::sigaction(SIGNAL, std::ptr::null(), &mut old) == 0
                && old.sa_sigaction == libc::SIG_DFL
                && libc::sigaction(SIGNAL, &new, std::ptr::null_mut()) == 0
        };
        // The unwinder sets itself up on first use, which a handler must not be.
        walk(&mut |_, _| true);
        let samples = Samples { slots: vec![0; 2 * MOST_PLACES], places: Vec::with_capacity(MOST_PLACES), count: 0 };
        if let Ok(mut all) = SAMPLES.lock() {
            *all = is_ours.then_some(samples);
        }
        IS_SAMPLING.store(is_ours, Relaxed);
        follow_thread();
        end_stretch();
    });
}

pub fn follow_thread() {
    if IS_SAMPLING.load(Relaxed) {
        // The handler must not be the first to use these, which may allocate.
        is_inside();
        _ = TIMER.try_with(|_| ());
    }
}

/// Stops sampling, and returns the time at each stack of return addresses. The checks of host accesses are left out.
pub fn finish() -> BTreeMap<Vec<u64>, u64> {
    let samples = SAMPLES.lock().ok().and_then(|mut it| it.take()).filter(|it| it.count >= FEWEST_SAMPLES);
    let own_offset = crate::loader::offset_of(finish as *const () as u64);
    let places = samples
        .into_iter()
        .flat_map(|it| it.places)
        .map(|(place, ns)| (Vec::from_iter(place.into_iter().take_while(|&address| address != 0)), ns));
    places.filter(|(place, _)| place.iter().all(|&address| crate::loader::offset_of(address) != own_offset)).collect()
}

/// Since this thread last entered or left the runtime.
#[derive(Clone, Copy)]
struct Stretch {
    start: Instant,
    processor_time: Duration,
}

/// Returns this thread's processor time since the last call.
pub fn end_stretch() -> Duration {
    let (start, last) = (Instant::now(), STRETCH.get());
    let brief = last.map(|it| (it.processor_time, start - it.start)).filter(|(_, length)| *length < UNINTERRUPTED);
    let processor_time = brief.map_or_else(processor_time, |(before, length)| before + length);
    STRETCH.set(Some(Stretch { start, processor_time }));
    last.map_or(Duration::ZERO, |last| processor_time.saturating_sub(last.processor_time))
}
