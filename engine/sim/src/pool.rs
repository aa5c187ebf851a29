//! The host threads. They start with the first launch that is shared, and then stay.

use crate::launch::{Runner, Running};
use crate::waiting::spin_until;
use crossbeam::channel::{Receiver, Sender, unbounded};
use rustc_hash::FxHashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

/// Waking a thread takes about as long, so shorter launches stay on the caller's.
const WORTH_SHARING: Duration = Duration::from_micros(30);

fn receive<T>(from: &Receiver<T>) -> Option<T> {
    spin_until(|| from.try_recv().ok()).or_else(|| from.recv().ok())
}

struct Job {
    task: &'static (dyn Fn(&mut Runner) + Sync),
    runner: Box<Runner>,
}

pub struct Pool {
    threads: usize,
    started: bool,
    /// Kernels whose last launch was not worth sharing. The others are shared from their start.
    brief: FxHashSet<usize>,
    own: Runner,
    others: Vec<Box<Runner>>,
    jobs: (Sender<Job>, Receiver<Job>),
    done: (Sender<Box<Runner>>, Receiver<Box<Runner>>),
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        let threads = threads.max(1);
        let others = (1..threads).map(|_| Box::default()).collect();
        Self {
            threads,
            started: false,
            brief: FxHashSet::default(),
            own: Runner::default(),
            others,
            jobs: unbounded(),
            done: unbounded(),
        }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn runners(&mut self) -> impl Iterator<Item = &mut Runner> {
        [&mut self.own].into_iter().chain(self.others.iter_mut().map(|runner| &mut **runner))
    }

    /// Runs `own` here. Once that calls its argument, up to `helpers` other threads run `task` beside it.
    pub fn share(
        &mut self,
        helpers: usize,
        task: &(dyn Fn(&mut Runner) + Sync),
        own: impl FnOnce(&mut Runner, &mut dyn FnMut()),
    ) {
        let Self { threads, started, own: runner, others, jobs, done, .. } = self;
        let mut shared = *threads == 1;
        let mut share = || {
            if std::mem::replace(&mut shared, true) {
                return;
            }
            if !std::mem::replace(started, true) {
                (1..*threads).for_each(|_| spawn(jobs.1.clone(), done.0.clone()));
            }
            // SAFETY: this function takes every job back before it returns, and aborts rather than unwind.
            let task = unsafe {
                std::mem::transmute::<&(dyn Fn(&mut Runner) + Sync), &'static (dyn Fn(&mut Runner) + Sync)>(task)
            };
            for runner in others.drain(others.len().saturating_sub(helpers)..) {
                jobs.0.send(Job { task, runner }).expect("the pool holds a receiver");
            }
        };
        abort_on_panic(|| own(runner, &mut share));
        others.extend(jobs.1.try_iter().map(|job| job.runner));
        while others.len() + 1 < *threads {
            others.push(receive(&done.1).expect("the pool holds a sender"));
        }
    }

    pub fn run_on_all(&mut self, task: &(dyn Fn() + Sync)) {
        self.share(self.threads, &|_| task(), |_, share| {
            share();
            task()
        });
    }

    pub fn run(&mut self, launch: &Running) {
        let patience = if self.brief.contains(&launch.kernel.number) { WORTH_SHARING } else { Duration::ZERO };
        let (helpers, mut shared) = (launch.schedule.gangs as usize - 1, self.threads == 1);
        self.share(helpers, &|runner| runner.run(launch, &mut || ()), |own, share| {
            let mut share_if_long = || {
                if !shared && launch.started.elapsed() >= patience && launch.has_gangs_left() {
                    shared = true;
                    share();
                }
            };
            if helpers > 0 {
                share_if_long();
            }
            own.run(launch, &mut share_if_long)
        });
        let brief = &mut self.brief;
        // Sharing takes time too, which must not make a brief kernel seem long for good.
        if launch.started.elapsed() < 8 * WORTH_SHARING {
            brief.insert(launch.kernel.number);
        } else {
            brief.remove(&launch.kernel.number);
        }
    }
}

fn abort_on_panic(work: impl FnOnce()) {
    if catch_unwind(AssertUnwindSafe(work)).is_err() {
        std::process::abort();
    }
}

/// If the thread cannot start, its jobs are never taken and the caller does the work.
fn spawn(jobs: Receiver<Job>, done: Sender<Box<Runner>>) {
    let _ = std::thread::Builder::new().name("accscope-sim".into()).spawn(move || {
        while let Some(Job { task, mut runner }) = receive(&jobs) {
            abort_on_panic(|| task(&mut runner));
            let _ = done.send(runner);
        }
    });
}
