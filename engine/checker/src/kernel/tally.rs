//! What an observer learns from its gangs, and how the observers' tallies add up to a launch's.

use super::pages_before::PagesBefore;
use super::run::{Kind, Log, Run, span};
use crate::bytes::{ByteSet, Bytes};
use crate::memory::Memory;
use accscope_device::watch::InstructionId;
use accscope_trace::{FindingKind, NameId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The memory that a defect is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Data(NameId),
    Scratch(NameId),
    /// Stack, shared or heap memory, which only the source line can name.
    Unnamed,
}

pub use accscope_findings::Parties;

/// The side of a race that is not the defect's own place, which writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rival {
    pub parties: Parties,
    pub place: InstructionId,
    pub kind: Kind,
    pub own_kind: Kind,
    pub several_writers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub subject: Subject,
    pub place: InstructionId,
    pub address: u64,
}

/// How far one instruction reached in one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockAccess {
    pub block: u64,
    pub kind: Kind,
    pub place: InstructionId,
}

/// The bytes that a launch touched. Unless it keeps all, `read` is empty, and `written` and `atomic` leave out
/// the pages where nothing that is known of the bytes changes.
#[derive(Clone, Default)]
pub struct Sets {
    /// Without reads of what the same gang had written.
    pub read: ByteSet,
    pub written: ByteSet,
    pub atomic: ByteSet,
    /// One gang changed these, and another read them; or one used an atomic and another did not.
    pub racy: ByteSet,
    /// Two gangs wrote these, which is harmless if they wrote the same.
    pub written_twice: ByteSet,
}

impl Sets {
    fn absorb(&mut self, other: &mut Sets) {
        self.read.absorb(&mut other.read);
        self.written.absorb(&mut other.written);
        self.atomic.absorb(&mut other.atomic);
        self.racy.absorb(&mut other.racy);
        self.written_twice.absorb(&mut other.written_twice);
    }
}

#[derive(Default)]
pub struct Tally {
    /// The lowest address of each kind of defect at each place.
    pub defects: BTreeMap<(FindingKind, Subject, InstructionId), (u64, Option<Rival>)>,
    pub footprint: Sets,
    /// The first writes of each gang, to tell whether two gangs wrote the same values.
    pub writes: Vec<Log>,
    pub reach: FxHashMap<BlockAccess, Bytes>,
    pub written_by_helpers: ByteSet,
    pub copied_unset: ByteSet,
    /// For each block that was given unset bytes, where they were read.
    pub unset_sources: BTreeMap<u64, Spot>,
    /// The size and the call of each heap block that outlived its gang.
    pub heap_kept: Vec<(u64, u64, Option<InstructionId>)>,
    pub heap_freed: Vec<u64>,
    /// The kept pages, as they were before the launch.
    pub pages_before: PagesBefore,
    /// Some accesses met, but only with stores that changed nothing.
    pub has_idle_stores: bool,
    /// Some accesses within a gang met, and their values were looked at.
    pub has_compared_values: bool,
    /// The addresses of those that it reached, once for each observer.
    pub blocks: Vec<u64>,
}

impl Tally {
    pub fn defect(&mut self, kind: FindingKind, spot: Spot, rival: Option<Rival>) {
        let found = (spot.address, rival);
        let known = self.defects.entry((kind, spot.subject, spot.place)).or_insert(found);
        *known = found.min(*known);
    }

    pub fn extend_reach(&mut self, reach: BlockAccess, bytes: Bytes) {
        let known = self.reach.entry(reach).or_insert(bytes.clone());
        *known = span(known, &bytes);
    }

    pub fn unset_source(&mut self, block: u64, source: Spot) {
        let known = self.unset_sources.entry(block).or_insert(source);
        *known = source.min(*known);
    }

    pub fn absorb(&mut self, mut other: Tally) {
        for ((kind, subject, place), (address, rival)) in other.defects {
            self.defect(kind, Spot { subject, place, address }, rival);
        }
        self.footprint.absorb(&mut other.footprint);
        self.writes.append(&mut other.writes);
        other.reach.into_iter().for_each(|(reach, bytes)| self.extend_reach(reach, bytes));
        self.written_by_helpers.absorb(&mut other.written_by_helpers);
        self.copied_unset.absorb(&mut other.copied_unset);
        other.unset_sources.into_iter().for_each(|(block, source)| self.unset_source(block, source));
        self.heap_kept.append(&mut other.heap_kept);
        self.heap_freed.append(&mut other.heap_freed);
        self.has_idle_stores |= other.has_idle_stores;
        self.has_compared_values |= other.has_compared_values;
        self.blocks.append(&mut other.blocks);
    }

    /// Whether the launch has no defect, and would have none with other values.
    pub fn rests_on_addresses(&self) -> bool {
        let Sets { racy, written_twice, .. } = &self.footprint;
        [racy, written_twice, &self.copied_unset].iter().all(|set| set.is_empty())
            && self.defects.is_empty()
            && self.unset_sources.is_empty()
            && !self.has_compared_values
    }

    /// Takes out of the racy bytes those that hold what they held, and that no known store has made anything else.
    fn drop_idle_stores(&mut self, memory: &Memory, reach: &[(BlockAccess, Bytes)]) {
        let (racy, mut idle) = (&mut self.footprint.racy, ByteSet::default());
        racy.for_each_run(|run| {
            let unchanged = run.filter(|&at| self.pages_before.holds(at, memory.contents(at..at + 1)));
            unchanged.for_each(|at| idle.insert(at..at + 1));
        });
        idle.subtract(&memory.unset.intersection(&idle));
        reach.iter().filter(|(reach, _)| reach.kind == Kind::Atomic).for_each(|(_, bytes)| idle.remove(bytes.clone()));
        for (log, run) in self.writes.iter().flat_map(|log| log.runs.iter().map(move |run| (log, run))) {
            if !idle.is_empty() && disagreement(log, run, &idle, memory).is_some() {
                log.for_each_range(run, |range| idle.remove(range));
            }
        }
        racy.subtract(&idle);
        self.has_idle_stores |= !idle.is_empty() && racy.is_empty();
    }

    /// Turns the bytes on which gangs met into defects. `reach` is this tally's, sorted.
    pub fn find_races_between_gangs(&mut self, memory: &Memory, reach: &[(BlockAccess, Bytes)]) {
        if !self.footprint.racy.is_empty() && !self.pages_before.is_empty() {
            self.drop_idle_stores(memory, reach);
        }
        let mut races: BTreeMap<u64, (u64, Option<InstructionId>)> = BTreeMap::new();
        self.footprint.racy.for_each_run(|run| {
            races.extend(
                memory
                    .block(run.start)
                    .filter(|block| !races.contains_key(&block.address))
                    .map(|block| (block.address, (run.start, None))),
            );
        });
        let twice = &self.footprint.written_twice;
        for log in self.writes.iter().filter(|_| !twice.is_empty()) {
            log.runs.iter().filter_map(|run| disagreement(log, run, twice, memory)).for_each(|(block, found)| {
                races.entry(block).and_modify(|known| *known = found.min(*known)).or_insert(found);
            });
        }
        for (block, (address, disagreeing)) in races {
            let of_block = &reach[reach.partition_point(|(reach, _)| reach.block < block)..];
            let there = of_block.iter().take_while(|(reach, _)| reach.block == block);
            let there: Vec<_> = there.filter(|(_, bytes)| bytes.contains(&address)).collect();
            let writers = || there.iter().filter(|(reach, _)| reach.kind != Kind::Read);
            let Some((writer, written)) =
                writers().find(|(reach, _)| Some(reach.place) == disagreeing).or(writers().next())
            else {
                continue;
            };
            // Of `a[i] = a[i] + a[i - 1]`, the guilty read is the one that reaches differently from the write.
            let readers = there.iter().filter(|(reach, _)| reach.kind == Kind::Read && disagreeing.is_none());
            let rival = readers.min_by_key(|(_, bytes)| bytes == written).or(writers().next_back());
            let rival = rival.map_or(writer, |(reach, _)| reach);
            let several_writers = self.footprint.written_twice.touches(address..address + 1);
            let (place, kind, own_kind) = (rival.place, rival.kind, writer.kind);
            let rival = Rival { parties: Parties::Gangs, place, kind, own_kind, several_writers };
            let spot = Spot { subject: Subject::Data(memory.blocks[&block].name), place: writer.place, address };
            self.defect(FindingKind::Race, spot, Some(rival));
        }
    }
}

/// If a run wrote bytes that another gang also wrote, and its values are gone: its block, address and place.
fn disagreement(log: &Log, run: &Run, twice: &ByteSet, memory: &Memory) -> Option<(u64, (u64, Option<InstructionId>))> {
    let mut shared = None::<u64>;
    log.for_each_range(run, |range| shared = shared.into_iter().chain(twice.first_in(range)).min());
    let (address, block) = (shared?, memory.block(shared?)?);
    // SAFETY: a run lies in one block, and that block is live.
    let remain = unsafe { log.values_remain(run, block.distance_to_storage()) };
    (!remain).then_some((block.address, (address, Some(run.place))))
}
