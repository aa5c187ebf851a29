//! The accesses of the gang that an observer is watching, from its log into the observer's tally.

use super::LaunchWatch;
use super::footprint::{Footprint, Meeting};
use super::phase::{Apart, Conflict, Contents, PhaseChecker, is_one_party};
use super::plane::Plane;
use super::private::PrivateMemory;
use super::run::{Kind, Log, Run, span};
use super::tally::{BlockAccess, Parties, Rival, Spot, Subject, Tally};
use super::touched::Touched;
use crate::bytes::{ByteSet, Bytes};
use crate::memory::Mapping;
use accscope_trace::{FindingKind, Schedule};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

/// A longer stretch between two barriers is checked in parts, and races from one part to another are missed.
const LONGEST_LOG: usize = 60_000;
/// After a barrier the log is emptied sooner, so that it stays in the cache.
const USUAL_LOG: usize = 4096;
const RECENT_REACHES: usize = 256;
/// Shared out among a launch's gangs.
const WRITES_KEPT: usize = 400_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Mapped or allocated by the program, and open to all gangs.
    Data,
    /// Shared memory, or scratch for gangs or workers. Unset when the gang starts.
    GangPrivate,
    /// Scratch with a slice for each lane, and the index of its private memory.
    LanePrivate { slice_bytes: u64, memory: usize },
    /// The runtime's own.
    Internal,
    /// Between blocks: the heap, arguments, and the libraries' variables.
    Unknown,
}

/// A stretch of addresses that is treated alike.
pub struct Target<'a> {
    pub bytes: Bytes,
    pub class: Class,
    pub subject: Subject,
    /// From an address to where the simulator keeps it.
    pub storage: u64,
    /// Of data.
    pub footprint: Footprint<'a>,
    /// Bytes that its footprint is known to have as read.
    pub all_read: Bytes,
    /// Pages that are known to be open and clean.
    pub clean_pages: std::ops::Range<u64>,
    /// If it has exactly one.
    pub mapping: Option<&'a Mapping>,
    pub apart: Apart,
    /// The last gang and phase that wrote here, by [`Gang::number`] and [`Gang::phase`].
    pub written_in_gang: u64,
    pub written_in_phase: u64,
    /// Unset bytes have been copied here.
    pub has_unset_copies: bool,
}

impl Target<'_> {
    /// Where a gang notes its plain stores.
    #[inline(always)]
    pub fn plane(&self) -> Plane {
        if self.class == Class::Data { Plane::Written } else { Plane::Aside }
    }
}

pub struct HeapBlock {
    pub bytes: u64,
    pub storage: u64,
    pub call: Option<accscope_device::watch::InstructionId>,
    pub is_logged: bool,
}

/// What belongs to one gang, and is set aside with it.
#[derive(Default)]
pub struct Record {
    pub log: Log,
    /// Runs before this index are closed: a barrier has come since.
    pub open_from: usize,
    phase_start: usize,
    phase_has_writes: bool,
    /// For each worker that has written since its lanes last met, and where its accesses since then start.
    workers: Vec<(bool, usize)>,
    /// The accesses of its `gang vector` loops, across barriers.
    of_loops: Log,
    pub touched: Touched,
    written_targets: Vec<usize>,
    /// Heap blocks, and copies of unset bytes.
    pub unset: ByteSet,
    pub heap: BTreeMap<u64, HeapBlock>,
    /// The stack, and then by [`Class::LanePrivate`].
    pub private: Vec<PrivateMemory>,
    /// Where shared memory lies.
    shared: u64,
    writes_left: usize,
}

pub struct Gang<'a> {
    watch: &'a LaunchWatch<'a>,
    schedule: Schedule,
    /// Counts from 1 the gangs that this observer has begun or resumed.
    pub number: u64,
    /// Counts barriers, over all of them.
    pub phase: u64,
    /// A phase that began before its gang was set aside, of which the targets have seen only a part.
    resumed_phase: u64,
    /// The least power of two that holds them.
    pub threads: u64,
    /// The first is shared memory.
    pub targets: Vec<Target<'a>>,
    pub own: Record,
    checker: PhaseChecker,
    pub writes: Log,
    /// By instruction, on their way to the tally.
    reaches: Vec<Option<(BlockAccess, Bytes)>>,
    pub tally: Tally,
}

impl PhaseChecker {
    fn conflicts(
        &mut self,
        watch: &LaunchWatch,
        (log, targets, heap): (&Log, &[Target], &BTreeMap<u64, HeapBlock>),
        chosen: impl Iterator<Item = usize>,
        party_threads: u16,
        tally: &mut Tally,
    ) -> Vec<Conflict> {
        let has_compared = Cell::new(false);
        let holds_values_of = &|run: &Run| {
            has_compared.set(true);
            let (target, start) = (&targets[run.target as usize], log.hull(run).start);
            let in_heap =
                || heap.range(..=start).next_back().map(|(address, block)| block.storage.wrapping_sub(*address));
            let storage = if target.class == Class::Unknown { in_heap() } else { Some(target.storage) };
            // SAFETY: blocks outlive the launch, shared memory the gang, and a heap block's runs are checked before it goes.
            storage.is_none_or(|storage| unsafe { log.values_remain(run, storage) })
        };
        let (has_idle_stores, mut conflicts) = (Cell::new(false), Vec::new());
        let is_unchanged = &|run: &Run, address: u64| {
            let is_idle = targets[run.target as usize].class == Class::Data
                && watch.is_unchanged(address..address + u64::from(run.width));
            has_idle_stores.set(has_idle_stores.get() || is_idle);
            is_idle
        };
        self.check(log, chosen, party_threads, &Contents { holds_values_of, is_unchanged }, &mut conflicts);
        tally.has_compared_values |= has_compared.get();
        tally.has_idle_stores |= has_idle_stores.get() && conflicts.is_empty();
        conflicts
    }
}

impl Conflict {
    fn as_race(&self, targets: &[Target], parties: Parties) -> (Spot, Rival) {
        let Conflict { address, write, other, several_writers } = *self;
        let spot = Spot { subject: targets[write.target as usize].subject, place: write.place, address };
        (spot, Rival { parties, place: other.place, kind: other.kind, own_kind: write.kind, several_writers })
    }
}

impl<'a> Gang<'a> {
    pub fn new(watch: &'a LaunchWatch<'a>, own: Record, writes: Log) -> Self {
        let (number, phase, targets, checker, tally) = Default::default();
        let reaches = vec![None; RECENT_REACHES];
        let threads = watch.schedule.threads_per_gang().next_power_of_two().into();
        Gang {
            watch,
            schedule: watch.schedule,
            resumed_phase: 0,
            threads,
            number,
            phase,
            targets,
            own,
            checker,
            writes,
            reaches,
            tally,
        }
    }

    pub fn begin(&mut self, shared: u64) {
        let own = &mut self.own;
        (own.shared, own.writes_left) = (shared, (WRITES_KEPT / self.schedule.gangs.max(1) as usize).max(4));
        own.workers.resize(self.schedule.workers as usize, (false, 0));
        own.private.iter_mut().for_each(PrivateMemory::clear);
        self.take_up_record();
    }

    /// `own` has become another gang's.
    pub fn take_up_record(&mut self) {
        (self.number, self.phase) = (self.number + 1, self.phase + 1);
        self.targets[0].storage = self.own.shared;
        if !self.own.log.runs.is_empty() {
            self.resumed_phase = self.phase;
        }
        for &target in &self.own.written_targets {
            let target = &mut self.targets[target];
            (target.written_in_gang, target.written_in_phase) = (self.number, self.phase);
        }
    }

    pub fn has_written(&self, target: usize, bytes: Bytes) -> bool {
        [Plane::Written, Plane::Aside, Plane::Atomic]
            .iter()
            .any(|&plane| self.own.touched.touches(plane, target, bytes.clone()))
    }

    #[inline(always)]
    pub fn note_write(&mut self, number: usize, thread: u32) {
        let target = &mut self.targets[number];
        if target.written_in_gang != self.number {
            self.own.written_targets.push(number);
        }
        (target.written_in_gang, target.written_in_phase) = (self.number, self.phase);
        self.own.phase_has_writes = true;
        if self.own.workers.len() > 1 {
            self.own.workers[(thread / self.schedule.vector_length) as usize].0 = true;
        }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.own.log.weight() >= LONGEST_LOG
    }

    pub fn heap_block(&mut self, bytes: &Bytes) -> Option<&mut HeapBlock> {
        let (start, block) = self.own.heap.range_mut(..=bytes.start).next_back()?;
        (bytes.end <= start + block.bytes).then_some(block)
    }

    fn check(&mut self, from: usize, worker: Option<u32>, parties: Parties) {
        let (log, targets, heap, phase, schedule) =
            (&self.own.log, &self.targets, &self.own.heap, self.phase, self.schedule);
        let is_resumed = phase == self.resumed_phase;
        let chosen = (from..log.runs.len()).filter(|&index| {
            let run = &log.runs[index];
            let target = &targets[run.target as usize];
            target.written_in_phase == phase
                && (is_resumed || !target.apart.holds_in(phase))
                && !run.is_ordered
                && worker.is_none_or(|worker| u32::from(run.thread) / schedule.vector_length == worker)
        });
        let party_threads = if parties == Parties::Workers { schedule.vector_length as u16 } else { 1 };
        if is_one_party(chosen.clone().map(|index| &log.runs[index]), party_threads) {
            return;
        }
        let conflicts =
            self.checker.conflicts(self.watch, (log, targets, heap), chosen, party_threads, &mut self.tally);
        for conflict in conflicts {
            let (spot, rival) = conflict.as_race(targets, parties);
            self.tally.defect(FindingKind::Race, spot, Some(rival));
        }
    }

    fn check_across_loops(&mut self) {
        let (log, targets) = (&self.own.of_loops, &self.targets[..]);
        let all = 0..log.runs.len();
        for conflict in self.checker.conflicts(self.watch, (log, targets, &self.own.heap), all, 1, &mut self.tally) {
            let (spot, rival) = conflict.as_race(targets, Parties::Gangs);
            let key = (FindingKind::Race, spot.subject, spot.place);
            self.tally.defects.entry(key).or_insert((spot.address, Some(rival)));
        }
        self.own.of_loops.clear();
    }

    pub fn worker_barrier(&mut self, worker: u32) {
        if self.own.workers.len() <= 1 {
            return self.barrier();
        }
        self.own.open_from = self.own.log.runs.len();
        let (has_written, start) =
            std::mem::replace(&mut self.own.workers[worker as usize], (false, self.own.open_from));
        if has_written {
            self.check(start, Some(worker), Parties::Lanes);
        }
    }

    fn end_phase(&mut self) {
        if std::mem::take(&mut self.own.phase_has_writes) {
            let several = self.own.workers.len() > 1;
            (0..self.own.workers.len() as u32).filter(|_| several).for_each(|worker| self.worker_barrier(worker));
            self.check(self.own.phase_start, None, if several { Parties::Workers } else { Parties::Lanes });
        }
        self.phase += 1;
    }

    #[inline]
    pub fn barrier(&mut self) {
        self.end_phase();
        if self.own.log.weight() >= USUAL_LOG {
            self.empty_log(false);
        }
        self.start_phase();
    }

    fn start_phase(&mut self) {
        (self.own.phase_start, self.own.open_from) = (self.own.log.runs.len(), self.own.log.runs.len());
        self.own.workers.fill((false, self.own.open_from));
    }

    fn empty_log(&mut self, gang_is_over: bool) {
        let Record { log, touched, writes_left, of_loops, .. } = &mut self.own;
        for run in &log.runs {
            let (number, target) = (run.target as usize, &mut self.targets[run.target as usize]);
            if !self.watch.gang_vector_loops.is_empty()
                && target.class == Class::Data
                && !run.is_ordered
                && of_loops.weight() < USUAL_LOG
                && self.watch.is_in_gang_vector_loop(run.place)
            {
                of_loops.copy_from(log, run);
            }
            if target.class != Class::Data || run.reads_own {
                continue;
            }
            let (reach, hull) =
                (BlockAccess { block: target.bytes.start, kind: run.kind, place: run.place }, log.hull(run));
            match &mut self.reaches[run.place.0 as usize % RECENT_REACHES] {
                Some((known, bytes)) if *known == reach => *bytes = span(bytes, &hull),
                recent => {
                    if let Some((reach, bytes)) = recent.replace((reach, hull.clone())) {
                        self.tally.extend_reach(reach, bytes);
                    }
                }
            }
            match run.kind {
                Kind::Read if run.is_ordered => {}
                Kind::Read if gang_is_over && target.written_in_gang != self.number => match () {
                    () if Log::is_solid(run) => target.footprint.read_foreign(hull),
                    () if target.footprint.is_all_read(&mut target.all_read, &hull) => {}
                    () if run.is_scattered => {
                        target.footprint.read_foreign_elements(log.addresses(run), run.width.into())
                    }
                    () => log.for_each_range(run, |range| target.footprint.read_foreign(range)),
                },
                Kind::Read if Log::is_solid(run) => touched.insert(Plane::Read, number, hull),
                Kind::Read => log.for_each_range(run, |range| touched.insert(Plane::Read, number, range)),
                Kind::Write if *writes_left > 0 && !run.is_ordered => {
                    let cost = if run.is_scattered { 1 + usize::from(run.lanes) / 4 } else { 1 };
                    *writes_left = writes_left.saturating_sub(cost);
                    self.writes.copy_from(log, run);
                }
                _ => {}
            }
        }
        log.clear();
    }

    pub fn end(&mut self) {
        self.end_phase();
        self.empty_log(true);
        if !self.own.of_loops.runs.is_empty() {
            self.check_across_loops();
        }
        self.start_phase();
        let (own, sets) = (&mut self.own, &mut self.tally.footprint);
        own.touched.add_to(
            |target| &self.targets[target].footprint,
            |page, Meeting { racy, written_twice }| {
                racy.inspect(|racy| sets.racy.insert_page(page, racy));
                if let Some(twice) = written_twice {
                    sets.written_twice.insert_page(page, &twice);
                    self.watch.writes_twice.store(true, Relaxed);
                }
            },
        );
        own.touched.clear();
        own.written_targets.clear();
        if !own.unset.is_empty() {
            self.watch.copies_unset.store(true, Relaxed);
            self.tally.copied_unset.absorb(&mut own.unset);
        }
        let kept = std::mem::take(&mut own.heap).into_iter();
        self.tally.heap_kept.extend(kept.map(|(address, block)| (address, block.bytes, block.call)));
    }

    pub fn take_tally(&mut self) -> Tally {
        self.reaches.drain(..).flatten().for_each(|(reach, bytes)| self.tally.extend_reach(reach, bytes));
        std::mem::take(&mut self.tally)
    }
}
