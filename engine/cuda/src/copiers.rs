//! Threads for the host's side of a large copy.

use crate::pages::{self, Access};
use crossbeam::channel::{Receiver, Sender, unbounded};
use crossbeam::utils::Backoff;
use std::time::{Duration, Instant};

const MOST_THREADS: usize = 8;
/// A thread that is awake takes a job within this.
const PATIENCE: Duration = Duration::from_micros(20);

/// Its memory is a pinned buffer of ours, or host memory that `Device`'s caller keeps alive.
#[derive(Clone, Copy)]
pub enum Job {
    Copy { to: usize, from: usize, bytes: usize },
    Touch { at: usize, bytes: usize, access: Access },
}

impl Job {
    pub fn run(self) {
        match self {
            // SAFETY: see `Job`.
            Job::Copy { to, from, bytes } => unsafe {
                std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes)
            },
            Job::Touch { at, bytes, access } => pages::touch(at, bytes, access),
        }
    }
}

pub struct Copiers {
    jobs: Sender<(usize, Job)>,
    queued: Receiver<(usize, Job)>,
    done: Receiver<usize>,
}

impl Copiers {
    pub fn start() -> Copiers {
        let ((jobs, queued), (finished, done)) = (unbounded::<(usize, Job)>(), unbounded());
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        for _ in 0..cores.div_ceil(2).min(MOST_THREADS) {
            let (queued, finished) = (queued.clone(), finished.clone());
            std::thread::spawn(move || {
                queued.iter().try_for_each(|(id, job)| {
                    job.run();
                    finished.send(id)
                })
            });
        }
        Copiers { jobs, queued, done }
    }

    pub fn send(&self, id: usize, job: Job) {
        self.jobs.send((id, job)).expect("the copiers run for as long as the process");
    }

    /// The id of a finished job. A sleeping core can take longer to wake than a job takes, so the caller stays
    /// awake, and does any job that is left waiting.
    pub fn next_done(&self) -> usize {
        let (since, backoff) = (Instant::now(), Backoff::new());
        loop {
            if let Ok(id) = self.done.try_recv() {
                return id;
            }
            if since.elapsed() > PATIENCE
                && let Ok((id, job)) = self.queued.try_recv()
            {
                job.run();
                return id;
            }
            backoff.snooze();
        }
    }
}

#[test]
fn each_job_is_done_once() {
    let (from, mut to, copiers) = (Vec::from_iter(0..=255u8), vec![0u8; 256], Copiers::start());
    let (source, target) = (from.as_ptr() as usize, to.as_mut_ptr() as usize);
    (0..64).for_each(|id| copiers.send(id, Job::Copy { to: target + 4 * id, from: source + 4 * id, bytes: 4 }));
    let mut done = Vec::from_iter((0..64).map(|_| copiers.next_done()));
    done.sort_unstable();
    assert_eq!((done, to), (Vec::from_iter(0..64), from));
}
