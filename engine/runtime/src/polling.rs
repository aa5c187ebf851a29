//! Waits for a GPU with the runtime's lock free, so that a thread that waits holds up no other.
//!
//! A call that would block polls first. Its own wait is then short, and is recorded from the start of the polling.

use crate::process::with_runtime;
use crate::threads::has_several_threads;
use crate::{Result, Runtime};
use accscope_trace::QueueId;
use std::time::{Duration, Instant};

/// Longer than another thread takes to wake and get the lock.
const PAUSE: Duration = Duration::from_micros(20);

impl Runtime {
    /// The pieces of work that these queues have been given, unless all are done.
    fn unfinished_work(&mut self, queues: &[QueueId]) -> Result<Option<u64>> {
        for &queue in queues {
            if self.queues.is_busy(queue) && !self.device.is_idle(queue)? {
                return Ok(Some(queues.iter().map(|&queue| self.queues.pieces_given(queue)).sum()));
            }
        }
        Ok(None)
    }

    /// Those that `wait` names, where `None` stands for all.
    pub fn awaited_queues(&mut self, numbers: &[Option<i32>]) -> Result<Vec<QueueId>> {
        match numbers.contains(&None) {
            true => Ok(self.queues.busy()),
            false => numbers.iter().flatten().map(|&number| self.queue(number)).collect(),
        }
    }
}

/// Returns once the queues are empty, or another thread has added to them, or the time limit has passed. The caller's
/// next call of the runtime must wait for them.
pub fn until_empty(queues: impl FnOnce(&mut Runtime) -> Result<Vec<QueueId>>) {
    if !has_several_threads() {
        return;
    }
    let started = Instant::now();
    let polled = with_runtime(|runtime| {
        let queues = if runtime.is_simulated() || runtime.on_host { Vec::new() } else { queues(runtime)? };
        Ok(runtime.unfinished_work(&queues)?.map(|pieces| (queues, pieces, runtime.recorder.now())))
    });
    let Some((queues, pieces, start)) = polled else { return };
    let limit = crate::variables::timeout().ok().flatten().unwrap_or(Duration::MAX);
    while with_runtime(|runtime| runtime.unfinished_work(&queues)) == Some(pieces) && started.elapsed() < limit {
        let paused = Instant::now();
        while paused.elapsed() < PAUSE {
            std::thread::yield_now();
        }
    }
    crate::recorder::WAITING_SINCE.set(Some(start));
}
