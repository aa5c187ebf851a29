//! How host threads wait for each other.

use crossbeam::utils::Backoff;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tries for a moment, since a sleeping thread is slow to wake and the next launch often follows at once.
pub fn spin_until<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    const PATIENCE: Duration = Duration::from_micros(500);
    let (backoff, mut since) = (Backoff::new(), None);
    loop {
        let found = attempt();
        if found.is_some() || since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return found;
        }
        backoff.snooze();
    }
}
