//! Watches one launch.
//!
//! Each host thread's observer logs its gangs' accesses as compressed [runs](run), checks reads against the bytes that
//! are unset or stale, and looks for races inside a gang at each barrier ([`phase`]). When a gang ends, the bytes that it
//! [touched] are added to each block's [footprint], where races between gangs show. Reads of a block that the launch
//! cannot write, which the simulator works out, are only checked for unset and stale bytes.
//!
//! Only barriers order accesses: a lock that the program builds from atomics does not. Nor does a barrier order two
//! iterations of `gang vector` loops, which a larger input would give to different gangs.

mod footprint;
mod gang;
mod lanes;
mod mask;
mod observer;
mod page_bitmaps;
mod pages;
mod pages_before;
mod pattern;
mod phase;
mod plane;
mod private;
mod run;
mod tally;
mod touched;

pub use run::{Kind, for_each_piece};
pub use tally::{BlockAccess, Parties, Rival, Spot, Subject, Tally};

use crate::bytes::ByteSet;
use crate::memory::Memory;
use crate::program::Program;
use crate::{Checker, lock};
use accscope_device::watch::{Code, InstructionId, Observer, OnAllThreads, Operation, Pattern, Watch};
use accscope_trace::{Location, Schedule};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

/// With more, the iterations that meet are all but sure to do so between gangs as well.
const FEW_GANGS: u32 = 16;

#[derive(Clone)]
pub struct Instruction {
    operation: Operation,
    width: u8,
    /// In the user's own source.
    pub location: Option<Arc<Location>>,
    /// Under `acc atomic`, for which GCC also uses plain loads and stores.
    in_atomic: bool,
    /// `acc atomic write`, which does not use the old value.
    only_writes: bool,
    in_helper: bool,
}

/// What is known of the device code's instructions, from one launch to the next.
#[derive(Default)]
pub struct Instructions(RwLock<FxHashMap<InstructionId, Instruction>>);

impl Instructions {
    fn learn(&self, id: InstructionId, code: &dyn Code, program: &Program) -> Instruction {
        let describe = || {
            let described = code.describe(id);
            let location = described.location.and_then(|location| program.in_source(&location));
            let atomic = location.as_ref().and_then(|location| program.atomic_directive(location));
            Instruction {
                operation: described.operation,
                width: described.width as u8,
                location: location.map(Arc::new),
                in_atomic: atomic.is_some()
                    || described.feeds_swap
                    || ["__sync_", "__atomic_"].iter().any(|p| described.function.starts_with(p)),
                only_writes: atomic.is_some_and(|atomic| atomic.only_writes),
                in_helper: described.function.contains("accscope_") && !described.function.contains("_omp_fn"),
            }
        };
        let learn =
            || self.0.write().unwrap_or_else(PoisonError::into_inner).entry(id).or_insert_with(describe).clone();
        self.known(id).unwrap_or_else(learn)
    }

    fn known(&self, id: InstructionId) -> Option<Instruction> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(&id).cloned()
    }

    pub fn location(&self, id: InstructionId) -> Option<Arc<Location>> {
        self.known(id)?.location
    }
}

/// Buffers that one launch leaves to the next, which saves page faults.
#[derive(Default)]
pub struct Spares {
    records: Mutex<Vec<gang::Record>>,
    logs: Mutex<Vec<run::Log>>,
    launches: AtomicU64,
}

pub struct LaunchWatch<'a> {
    memory: &'a Memory,
    program: &'a Program,
    instructions: &'a Instructions,
    spares: &'a Spares,
    schedule: Schedule,
    /// Counts from 1.
    number: u64,
    /// Other queues' work may overlap the launch.
    meets_queues: bool,
    /// Its tally needs every byte, for that or for its pattern.
    keeps_all: bool,
    /// The host's changes to each page, found before any thread writes to it.
    host_newer: Mutex<ByteSet>,
    largest_kept: u64,
    pages_before: Mutex<pages_before::PagesBefore>,
    /// The lines of the loops whose lanes could as well be in different gangs, if a barrier may come between two.
    gang_vector_loops: Vec<RangeInclusive<u32>>,
    region_file: &'a str,
    copies_unset: AtomicBool,
    writes_twice: AtomicBool,
    tally: Mutex<Option<Tally>>,
}

fn gang_vector_loops(checker: &Checker) -> Option<Vec<RangeInclusive<u32>>> {
    let plan = checker.program.site(checker.now.site).filter(|_| checker.has_any_gangs)?;
    let loops =
        || plan.kernels.get(checker.kernel).into_iter().flat_map(|it| &it.loops).filter(|it| it.gang && it.vector);
    let lines = |line| plan.loops.iter().find(|it| it.line == line).map(|it| it.line..=it.end_line);
    (loops().count() > 1 || loops().any(|it| it.parent.is_some()))
        .then(|| loops().filter_map(|it| lines(it.line)).collect())
}

impl<'a> LaunchWatch<'a> {
    pub(crate) fn new(checker: &'a Checker, schedule: Schedule, meets_queues: bool) -> Self {
        let Checker { memory, program, instructions, spares, .. } = checker;
        let (host_newer, pages_before, copies_unset, writes_twice, tally) = Default::default();
        LaunchWatch {
            memory,
            program,
            instructions,
            spares,
            schedule,
            number: spares.launches.fetch_add(1, Relaxed) + 1,
            meets_queues,
            keeps_all: meets_queues,
            host_newer,
            largest_kept: checker.largest_kept(),
            pages_before,
            gang_vector_loops: gang_vector_loops(checker).filter(|_| schedule.gangs <= FEW_GANGS).unwrap_or_default(),
            region_file: program.site(checker.now.site).map_or("", |plan| &plan.site.file),
            copies_unset,
            writes_twice,
            tally,
        }
    }

    fn is_in_gang_vector_loop(&self, place: InstructionId) -> bool {
        let at = self.instructions.location(place).filter(|at| at.file == self.region_file);
        at.is_some_and(|at| self.gang_vector_loops.iter().any(|lines| lines.contains(&at.line)))
    }

    /// Observers that end together add up their tallies in pairs, side by side.
    fn hand_in(&self, mut tally: Tally) {
        loop {
            let mut waiting = lock(&self.tally);
            let Some(other) = waiting.take() else { return *waiting = Some(tally) };
            drop(waiting);
            tally.absorb(other);
        }
    }

    pub fn finish(self) -> Tally {
        Tally {
            pages_before: std::mem::take(&mut lock(&self.pages_before)),
            ..lock(&self.tally).take().unwrap_or_default()
        }
    }
}

impl Watch for LaunchWatch<'_> {
    fn observer<'a>(&'a self, code: &'a dyn Code) -> Box<dyn Observer + 'a> {
        Box::new(observer::GangObserver::new(self, code))
    }

    fn expect_repeats(&mut self) {
        self.keeps_all = true;
    }

    fn pattern(&mut self) -> Option<Pattern> {
        self.make_pattern().map(|pattern| Pattern {
            bytes: pattern.bytes(),
            contents: Box::new(pattern),
            moves: Vec::new(),
        })
    }

    fn repeat(&mut self, pattern: &mut Pattern, on_all_threads: OnAllThreads) -> bool {
        let Some(own) = pattern.contents.downcast_mut::<pattern::Pattern>() else { return false };
        pattern.moves.drain(..).for_each(|it| own.move_block(it));
        self.follow_pattern(own, on_all_threads).is_some()
    }
}
