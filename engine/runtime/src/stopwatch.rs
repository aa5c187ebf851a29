//! The host's time for events. Asking the system takes 45 ns, several times for each directive. So it is asked about
//! once a millisecond, and the processor's counter fills in between.

use std::cell::Cell;
use std::time::Instant;
use std::time::SystemTime;

/// A counter that has gone this far, or backwards on another core, is not trusted.
const MOST_TICKS: u64 = 1 << 21;

#[cfg(target_arch = "x86_64")]
fn ticks() -> Option<u64> {
    // SAFETY: every x86-64 processor has the counter.
    Some(unsafe { std::arch::x86_64::_rdtsc() })
}

#[cfg(not(target_arch = "x86_64"))]
fn ticks() -> Option<u64> {
    None
}

#[derive(Clone, Copy, Default)]
struct Reading {
    ns: u64,
    ticks: u64,
}

pub struct Stopwatch {
    epoch: Instant,
    first: Reading,
    last: Cell<Reading>,
    /// Unknown until two readings lie far enough apart.
    ns_per_tick: Cell<Option<f64>>,
    latest_ns: Cell<u64>,
}

impl Stopwatch {
    pub fn since(epoch: Instant) -> Stopwatch {
        let first = Self::read(epoch);
        Stopwatch { epoch, first, last: first.into(), ns_per_tick: None.into(), latest_ns: 0.into() }
    }

    fn read(epoch: Instant) -> Reading {
        Reading { ns: epoch.elapsed().as_nanos() as u64, ticks: ticks().unwrap_or(0) }
    }

    /// It never goes back.
    #[inline]
    pub fn nanoseconds(&self) -> u64 {
        let last = self.last.get();
        let ns = match (ticks().map(|now| now.wrapping_sub(last.ticks)), self.ns_per_tick.get()) {
            (Some(since @ ..MOST_TICKS), Some(rate)) => last.ns + (since as f64 * rate) as u64,
            _ => self.ask_the_system(),
        };
        self.latest_ns.set(ns.max(self.latest_ns.get()));
        self.latest_ns.get()
    }

    #[cold]
    fn ask_the_system(&self) -> u64 {
        let now = Self::read(self.epoch);
        let span = now.ticks.checked_sub(self.first.ticks).filter(|&span| span > 8 * MOST_TICKS);
        self.ns_per_tick.set(span.map(|span| (now.ns - self.first.ns) as f64 / span as f64));
        self.last.set(now);
        now.ns
    }
}

pub fn unix_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64)
}

#[test]
fn it_keeps_the_systems_time() {
    let epoch = Instant::now();
    let (watch, mut errors, mut previous) = (Stopwatch::since(epoch), Vec::new(), 0);
    while epoch.elapsed().as_millis() < 100 {
        let (ours, theirs) = (watch.nanoseconds(), epoch.elapsed().as_nanos() as u64);
        assert!(ours >= std::mem::replace(&mut previous, ours));
        errors.push(ours.abs_diff(theirs));
    }
    // The thread may be suspended between any two readings.
    errors.sort_unstable();
    assert!(errors[errors.len() * 3 / 4] < 20_000);
}
