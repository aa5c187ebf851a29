//! One gang: its groups take turns, and meet at barriers.

use super::access_cache::AccessCaches;
use super::cache_sample::{Cache, Sampler};
use super::context::{Spare, Stop};
use super::group::{Group, Pause, Surroundings};
use super::lanes::{GROUP, WARP, bits_of, warps_of};
use super::tally::{Tally, Visits};
use crate::launch::Running;
use crate::place::Place;
use accscope_device::watch::Observer;
use accscope_device::{Fault, FaultKind};

/// What one host thread needs to run any gang.
#[derive(Default)]
pub struct Bench {
    pub tally: Tally,
    pub visits: Visits,
    pub spare: Spare,
    pub caches: AccessCaches,
}

pub enum Ending {
    Finished,
    /// It goes on when every lower gang has finished.
    Suspended,
    Faulted(Fault),
    /// A lower gang has faulted.
    Abandoned,
}

/// A gang in flight. Its memory is used again for later ones.
#[derive(Default)]
pub struct Gang {
    pub number: u32,
    /// The first `in_use` are this gang's.
    groups: Vec<Group>,
    in_use: usize,
    current: usize,
    shared: Vec<u64>,
    cache: Cache,
}

impl Gang {
    pub fn start(
        &mut self,
        number: u32,
        launch: &Running,
        observer: Option<&mut (dyn Observer + '_)>,
    ) -> Result<(), Fault> {
        (self.number, self.current, self.in_use) = (number, 0, 0);
        match launch.is_repeat {
            true => self.cache.stop(),
            false => self.cache.start(number, launch.schedule.gangs, launch.neighbours),
        }
        let shared_bytes = launch.program.shared_bytes;
        self.shared.resize(shared_bytes.div_ceil(8) as usize, 0);
        if let Some(observer) = observer {
            observer.begin_gang(number, self.shared.as_ptr().cast(), shared_bytes);
        }
        // Within one worker `%tid.x` is affine and `%tid.y` uniform. Warps span workers only if those are not whole warps.
        let (length, threads) = (launch.schedule.vector_length, launch.schedule.threads_per_gang());
        let span = if length.is_multiple_of(WARP as u32) { length } else { threads };
        let mut first_thread = 0;
        while first_thread < threads {
            let lanes = (span - first_thread % span).min(GROUP as u32);
            let (gangs, worker) = (launch.schedule.gangs, first_thread / length);
            let place = Place { gang: number, gangs, worker, first_thread, first_lane: first_thread % length, lanes };
            if self.groups.len() == self.in_use {
                self.groups.push(Group::default());
            }
            let started = self.groups[self.in_use].start(place, launch.kernel);
            started.map_err(|kind| Fault {
                kind,
                stack: launch.program.sites.stack(launch.kernel.details[0].site),
                thread: None,
            })?;
            (self.in_use, first_thread) = (self.in_use + 1, first_thread + lanes);
        }
        Ok(())
    }

    /// `look_up` is called every so many instructions.
    pub fn run(
        &mut self,
        launch: &Running,
        bench: &mut Bench,
        mut observer: Option<&mut (dyn Observer + '_)>,
        has_turn: bool,
        look_up: &mut dyn FnMut(),
    ) -> Ending {
        loop {
            bench.tally.is_sampled = self.cache.is_sampling();
            let ending = if self.cache.is_sampling() {
                // The sampler must be shown what the checker has no need of.
                bench.caches.close(&mut bench.tally, observer.as_deref_mut());
                let (mut cache, sites) = (std::mem::take(&mut self.cache), &launch.program.sites);
                let mut sampler = Sampler { cache: &mut cache, sites, checker: observer.as_deref_mut() };
                let ending = self.run_a_while(launch, bench, Some(&mut sampler), has_turn);
                bench.caches.close(&mut bench.tally, observer.as_deref_mut());
                cache.drain_into(&mut bench.tally.cache_sample);
                self.cache = cache;
                ending
            } else {
                self.run_a_while(launch, bench, observer.as_deref_mut(), has_turn)
            };
            match ending {
                Some(ending) => return ending,
                None => look_up(),
            }
        }
    }

    /// `None` when a group has had its share of instructions.
    fn run_a_while(
        &mut self,
        launch: &Running,
        bench: &mut Bench,
        observer: Option<&mut (dyn Observer + '_)>,
        has_turn: bool,
    ) -> Option<Ending> {
        let (shared, busy_barriers) = (self.shared.as_mut_ptr().cast(), self.busy_barriers());
        let mut around = Surroundings { launch, bench, observer, shared, has_turn, busy_barriers };
        let mut idle = 0;
        let ending = loop {
            match self.groups[self.current].run(&mut around) {
                Pause::Suspended => return Some(Ending::Suspended),
                Pause::Faulted(stop) => break self.faulted(stop, launch),
                Pause::Finished | Pause::AtBarrier => idle += 1,
                Pause::Yielded => {
                    if launch.is_abandoned(self.number) {
                        break Ending::Abandoned;
                    } else if let Some(kind) = launch.overtime() {
                        break self.faulted(self.groups[self.current].stop(kind), launch);
                    }
                    self.open_barriers(&mut around);
                    self.current = (self.current + 1) % self.in_use;
                    return None;
                }
            }
            if self.open_barriers(&mut around) {
                // The last to arrive goes on at once, while its registers are in the cache.
                if std::mem::take(&mut idle) != 0 {
                    continue;
                }
            } else if idle == self.in_use {
                let Some(stuck) = self.groups().iter().position(|group| group.progress.alive != 0) else {
                    break Ending::Finished;
                };
                self.current = stuck;
                let kind = FaultKind::Other(
                    "a barrier that never completes: some of the gang's threads cannot reach it".into(),
                );
                break self.faulted(self.groups[stuck].stop(kind), launch);
            }
            self.current = if self.current + 1 == self.in_use { 0 } else { self.current + 1 };
        };
        self.groups().iter().for_each(|group| group.account(around.bench));
        Some(ending)
    }

    fn groups(&self) -> &[Group] {
        &self.groups[..self.in_use]
    }

    fn busy_barriers(&self) -> u32 {
        self.groups().iter().fold(0, |waiting, group| waiting | group.progress.barriers)
    }

    /// Returns whether any barrier was complete.
    fn open_barriers(&mut self, around: &mut Surroundings) -> bool {
        let mut opened = false;
        around.busy_barriers = self.busy_barriers();
        for barrier in bits_of(around.busy_barriers) {
            let living: u32 =
                self.groups().iter().map(|group| (warps_of(group.progress.alive).count() * WARP) as u32).sum();
            let given =
                self.groups().iter().map(|group| group.progress.arrived[barrier].1).max().filter(|&given| given != 0);
            if self.groups().iter().map(|group| group.arrivals(barrier)).sum::<u32>() < given.unwrap_or(living) {
                continue;
            }
            (opened, around.busy_barriers) = (true, around.busy_barriers & !(1 << barrier));
            if let Some(observer) = around.observer.as_deref_mut() {
                match self.groups().iter().find(|group| group.progress.barriers >> barrier & 1 != 0) {
                    Some(group) if barrier != 0 => {
                        observer.worker_barrier(group.place.worker);
                    }
                    _ => observer.barrier(),
                }
            }
            self.groups[..self.in_use].iter_mut().for_each(|group| group.release(barrier));
        }
        opened
    }

    #[cold]
    fn faulted(&self, stop: Stop, launch: &Running) -> Ending {
        const MOST_CALLS: usize = 32;
        let group = &self.groups[self.current];
        let sites = [stop.site].into_iter().chain(group.calls());
        let stack = sites.flat_map(|site| launch.program.sites.stack(site)).take(MOST_CALLS).collect();
        let (thread, length) = (group.place.first_thread + stop.lane as u32, launch.schedule.vector_length);
        Ending::Faulted(Fault { kind: stop.kind, stack, thread: Some([self.number, thread / length, thread % length]) })
    }
}
