//! Runs the gangs of one launch on several host threads, with the results of running them in order on one.
//!
//! Threads take gangs in ascending batches. A gang that reaches a global atomic, `malloc` or `printf` before every
//! lower gang has finished is set aside until they have, and its thread starts the next gang of the batch. So a
//! reduction runs in parallel up to its last step, and results, output and counts never depend on the thread count.
//! Where no gang can be set aside, every second thread starts from the top, away from the others' pages.

use crate::compile::Code;
use crate::exec::{Bench, Ending, Gang};
use crate::heap::Heap;
use crate::host::HostMemory;
use crate::memory::{BlockSet, Memory};
use crate::printf;
use crate::program::Program;
use crate::waiting::{lock, spin_until};
use accscope_device::watch::{Observer, Watch};
use accscope_device::{Fault, FaultKind};
use accscope_trace::Schedule;
use crossbeam::utils::CachePadded;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The most gangs that one thread sets aside.
const MOST_SUSPENDED: usize = 16;
/// Neighbouring gangs share cache lines and pages: a page of one result for each gang is 512 or 1,024 of them.
const LARGEST_BATCH: u64 = 1024;

/// A launch in progress.
pub struct Running<'a> {
    pub schedule: Schedule,
    /// How many gangs would share a multiprocessor on the GPU.
    pub neighbours: u32,
    pub kernel: &'a Arc<Code>,
    pub program: &'a Program,
    pub memory: &'a Memory,
    /// The blocks that the kernel may change.
    pub written: BlockSet,
    /// The blocks that it may load from or store to, if it has atomics.
    pub not_only_atomic: BlockSet,
    /// Where kernels may use host addresses.
    pub host: Option<&'a HostMemory>,
    pub heap: &'a Mutex<Heap>,
    pub watch: Option<&'a dyn Watch>,
    /// It makes the accesses of an earlier one, whose counts stand for its own.
    pub is_repeat: bool,
    pub timeout: Option<Duration>,
    pub started: Instant,
    pub threads: usize,
    pub shared: Board,
}

/// What the threads of a launch tell each other.
#[derive(Default)]
pub struct Board {
    /// The gangs that have been taken, or more.
    taken: CachePadded<AtomicU64>,
    /// Those taken from the bottom, and from the top.
    from_ends: CachePadded<[AtomicU64; 2]>,
    /// Every gang below this has finished.
    finished_below: CachePadded<AtomicU32>,
    /// The threads that may be running gangs.
    working: CachePadded<AtomicU32>,
    finished: Mutex<Finished>,
    advanced: Condvar,
    /// The bitwise complement of the lowest gang that faulted; 0 for none.
    faulted: AtomicU32,
    fault: Mutex<Option<Fault>>,
    printed: AtomicBool,
}

#[derive(Default)]
struct Finished {
    /// The starts and ends of finished batches that lie above an unfinished one.
    batches: BTreeMap<u32, u32>,
    sleepers: usize,
}

impl Running<'_> {
    pub fn heap(&self) -> MutexGuard<'_, Heap> {
        lock(self.heap)
    }

    pub fn print(&self, text: &[u8]) {
        self.shared.printed.store(true, Relaxed);
        printf::write(text);
    }

    /// Lower gangs go on after a fault, because one of them may fault too, and the lowest is reported.
    pub fn is_abandoned(&self, gang: u32) -> bool {
        gang > !self.shared.faulted.load(Relaxed)
    }

    pub fn overtime(&self) -> Option<FaultKind> {
        let timeout = self.timeout.filter(|&timeout| self.started.elapsed() > timeout)?;
        Some(FaultKind::Other(format!("the kernel was still running after the timeout of {} s", timeout.as_secs_f64())))
    }

    pub fn has_gangs_left(&self) -> bool {
        self.shared.taken.load(Relaxed) < self.schedule.gangs.into()
    }

    pub fn finish(self) -> Option<Fault> {
        if self.shared.printed.into_inner() {
            printf::flush();
        }
        lock(&self.shared.fault).take()
    }

    fn report(&self, gang: u32, fault: Fault) {
        let mut lowest = lock(&self.shared.fault);
        if self.shared.faulted.fetch_max(!gang, Relaxed) < !gang {
            *lowest = Some(fault);
        }
    }

    fn conclude(&self, gang: u32, ending: Ending) {
        if let Ending::Faulted(fault) = ending {
            self.report(gang, fault);
        }
    }

    fn take_batch(&self, from_top: bool) -> Option<Range<u32>> {
        let (gangs, threads) = (u64::from(self.schedule.gangs), self.threads as u64);
        // Batches shrink towards the end, so that the threads finish together.
        let left = gangs.saturating_sub(self.shared.taken.load(Relaxed));
        let largest =
            if self.kernel.takes_turns { (gangs / (threads * 8)).min(MOST_SUSPENDED as u64) } else { LARGEST_BATCH };
        let size = (left / (threads * 4)).min(largest).max(1);
        let before = Some(self.shared.taken.fetch_add(size, SeqCst)).filter(|&before| before < gangs)?;
        let size = size.min(gangs - before);
        let start = match self.kernel.takes_turns || self.kernel.has_calls {
            true => before,
            false if from_top => gangs - size - self.shared.from_ends[1].fetch_add(size, Relaxed),
            false => self.shared.from_ends[0].fetch_add(size, Relaxed),
        };
        (!self.is_abandoned(start as u32)).then(|| start as u32..(start + size) as u32)
    }

    fn has_turn(&self, batch_start: u32) -> bool {
        self.shared.finished_below.load(Acquire) == batch_start
    }

    /// Whoever makes `is_ready` true does so, or then wakes the sleepers, under the lock of `finished`.
    fn wait_until(&self, is_ready: impl Fn() -> bool) {
        if spin_until(|| is_ready().then_some(())).is_none() {
            let mut finished = lock(&self.shared.finished);
            finished.sleepers += 1;
            let woken = self.shared.advanced.wait_while(finished, |_| !is_ready());
            woken.unwrap_or_else(PoisonError::into_inner).sleepers -= 1;
        }
    }

    /// Returns when every gang has ended. The caller has found none left to take.
    fn stop_working(&self) {
        if self.shared.working.fetch_sub(1, SeqCst) != 1 {
            self.wait_until(|| self.shared.working.load(SeqCst) == 0);
        } else if lock(&self.shared.finished).sleepers != 0 {
            self.shared.advanced.notify_all();
        }
    }

    fn finish_batch(&self, batch: Range<u32>) {
        let mut finished = lock(&self.shared.finished);
        if !self.has_turn(batch.start) {
            finished.batches.insert(batch.start, batch.end);
            return;
        }
        let mut end = batch.end;
        while let Some(further) = finished.batches.remove(&end) {
            end = further;
        }
        self.shared.finished_below.store(end, Release);
        if finished.sleepers != 0 {
            self.shared.advanced.notify_all();
        }
    }
}

/// One host thread's memory, kept from launch to launch.
#[derive(Default)]
pub struct Runner {
    pub bench: Bench,
    gangs: Vec<Gang>,
}

type Watcher<'a> = Option<Box<dyn Observer + 'a>>;

impl Runner {
    /// Runs gangs until none is left. `look_up` is called every so often.
    pub fn run(&mut self, launch: &Running, look_up: &mut dyn FnMut()) {
        let _arithmetic = crate::float_mode::Standard::enter();
        let mut observer: Watcher = None;
        // The first thread goes upwards, so it runs every gang below one that has faulted.
        let from_top = launch.shared.working.fetch_add(1, SeqCst) % 2 == 1;
        while let Some(mut batch) = launch.take_batch(from_top) {
            observer = observer.or_else(|| launch.watch.map(|watch| watch.observer(&launch.program.sites)));
            while !batch.is_empty() {
                batch.start = self.run_batch(launch, batch.clone(), &mut observer, look_up);
            }
        }
        self.bench.caches.close(&mut self.bench.tally, observer.as_deref_mut());
        self.bench.tally.atomics.add_deferred(launch.memory);
        launch.stop_working();
        if launch.host.is_none() {
            // SAFETY: no storage is released during a launch.
            unsafe { self.bench.tally.footprint.clear() };
        }
    }

    /// Returns how far it came, which is short of the end if too many gangs had to be set aside.
    fn run_batch(
        &mut self,
        launch: &Running,
        mut batch: Range<u32>,
        observer: &mut Watcher,
        look_up: &mut dyn FnMut(),
    ) -> u32 {
        let mut suspended = 0;
        for number in batch.clone() {
            // The turn first: whoever passed it on has reported any fault.
            let has_turn = suspended == 0 && launch.has_turn(batch.start);
            if launch.is_abandoned(number) {
                break;
            } else if suspended == MOST_SUSPENDED {
                batch.end = number;
                break;
            }
            self.gangs.resize_with(self.gangs.len().max(suspended + 1), Gang::default);
            let gang = &mut self.gangs[suspended];
            let ending = match gang.start(number, launch, observer.as_deref_mut()) {
                Ok(()) => gang.run(launch, &mut self.bench, observer.as_deref_mut(), has_turn, look_up),
                Err(fault) => Ending::Faulted(fault),
            };
            if let Ending::Suspended = ending {
                suspended += 1;
                observer.iter_mut().for_each(|observer| observer.set_aside());
            } else {
                observer.iter_mut().for_each(|observer| observer.end_gang());
                launch.conclude(number, ending);
            }
            look_up();
        }
        if suspended != 0 {
            launch.wait_until(|| launch.has_turn(batch.start));
        }
        for gang in &mut self.gangs[..suspended] {
            observer.iter_mut().for_each(|observer| observer.resume());
            if !launch.is_abandoned(gang.number) {
                let ending = gang.run(launch, &mut self.bench, observer.as_deref_mut(), true, look_up);
                launch.conclude(gang.number, ending);
            }
            // The checker's last look at memory. The rest of its work need not hold up the next turn.
            if let Some(observer) = observer {
                observer.barrier();
                observer.set_aside();
            }
        }
        if let Some(kind) = launch.overtime().filter(|_| batch.end < launch.schedule.gangs) {
            launch.report(batch.end - 1, Fault { kind, stack: Vec::new(), thread: None });
        }
        launch.finish_batch(batch.clone());
        if let Some(observer) = observer {
            for _ in 0..suspended {
                observer.resume();
                observer.end_gang();
            }
        }
        batch.end
    }
}
