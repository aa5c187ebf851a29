//! Races inside a gang, among the accesses between two barriers.
//!
//! Runs whose extents overlap form a cluster. Arithmetic clears most clusters, since each thread keeps to addresses
//! of its own. In the rest, every written element notes its writer, and every read is tested against that.

use super::run::{Kind, Log, Run};
use crate::bytes::Bytes;
use rustc_hash::FxHashMap;

const CELLS_PER_CHUNK: u64 = 64;
/// 64 MiB of cells. Elements beyond them go unchecked.
const MOST_CHUNKS: usize = 1 << 18;
const SEVERAL: u16 = u16::MAX;

pub struct Conflict {
    pub address: u64,
    pub write: Run,
    pub other: Run,
    pub several_writers: bool,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The writer plus one; 0 for none.
    party: u16,
    /// The first run that wrote it, by its place in the cluster.
    run: u16,
}

/// What is in memory now.
pub struct Contents<'a> {
    /// Every value that a run wrote.
    pub holds_values_of: &'a dyn Fn(&Run) -> bool,
    /// At an address that a run wrote, what was there before the launch.
    pub is_unchanged: &'a dyn Fn(&Run, u64) -> bool,
}

/// Buffers that are kept from one phase to the next.
#[derive(Default)]
pub struct PhaseChecker {
    extents: Vec<(Bytes, usize)>,
    cluster: Vec<usize>,
    chunks: FxHashMap<u64, usize>,
    cells: Vec<Cell>,
}

/// An access by neighbouring threads to neighbouring elements.
pub struct Elements {
    pub address: u64,
    pub thread: u16,
    pub lanes: u8,
    pub width: u8,
}

/// Follows the accesses to one block as they come, for as long as they plainly keep each thread to elements of its own.
/// Most phases then need no other check.
#[derive(Default)]
pub struct Apart {
    phase: u64,
    holds: bool,
    /// From `floor` on, elements of this width belong to the threads in turn, and thread 0 has one at `origin`.
    width: u64,
    origin: u64,
    floor: u64,
    /// Nothing has been touched from here on.
    ceiling: u64,
}

impl Apart {
    /// `threads` is a power of two, and no less than the gang's.
    #[inline(always)]
    pub fn add(&mut self, phase: u64, threads: u64, access: Option<Elements>) {
        if self.phase != phase {
            *self = Self { phase, holds: true, ..Self::default() };
        }
        let Some(Elements { address, thread, lanes, width }) = access else { return self.give_up() };
        let width = u64::from(width);
        let origin = address.wrapping_sub(u64::from(thread) * width);
        if width != self.width || origin.wrapping_sub(self.origin) & (threads * width - 1) != 0 {
            (self.width, self.origin, self.floor) = (width, origin, self.ceiling);
        }
        self.holds &= address >= self.floor;
        self.ceiling = self.ceiling.max(address + u64::from(lanes) * width);
    }

    pub fn give_up(&mut self) {
        self.holds = false;
    }

    pub fn holds_in(&self, phase: u64) -> bool {
        self.holds && self.phase == phase
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[inline]
pub fn is_one_party<'a>(mut runs: impl Iterator<Item = &'a Run>, party_threads: u16) -> bool {
    let mut party = None;
    runs.all(|run| {
        let first = *party.get_or_insert_with(|| run.thread - run.thread % party_threads);
        !run.is_scattered && first <= run.thread && run.thread + u16::from(run.lanes) <= first + party_threads
    })
}

/// Whether the addresses alone show that no two threads meet.
fn threads_keep_apart<'a>(runs: impl Iterator<Item = &'a Run> + Clone) -> bool {
    if runs.clone().any(|run| run.is_scattered) {
        return false;
    }
    let Some(stride) = runs.clone().find(|run| run.lanes > 1).map(|run| run.stride) else { return false };
    // Where thread 0 would be.
    let origin = |run: &Run| (run.address as i64).wrapping_sub(stride.wrapping_mul(run.thread.into()));
    let base = runs.clone().next().map_or(0, origin);
    let (mut low, mut high, mut period, mut first, mut last) = (i64::MAX, i64::MIN, 0, u16::MAX, 0);
    for run in runs {
        if (run.lanes > 1 && run.stride != stride) || u64::from(run.width) > stride.unsigned_abs() {
            return false;
        }
        let (start, travel) = (origin(run).wrapping_sub(base), run.step.saturating_mul(i64::from(run.repeats) - 1));
        low = low.min(start.saturating_add(travel.min(0)));
        high = high.max(start.saturating_add(travel.max(0)).saturating_add(run.width.into()));
        period = gcd(gcd(start.unsigned_abs(), period), run.step.unsigned_abs());
        (first, last) = (first.min(run.thread), last.max(run.thread + u16::from(run.lanes)));
    }
    let each_has_a_window = high.abs_diff(low) <= stride.unsigned_abs();
    each_has_a_window || period >= stride.unsigned_abs().saturating_mul((last - first).into())
}

impl PhaseChecker {
    /// `chosen` indexes the log. A party is `party_threads` threads that count as one: a lane, or a worker.
    pub fn check(
        &mut self,
        log: &Log,
        chosen: impl Iterator<Item = usize>,
        party_threads: u16,
        contents: &Contents,
        conflicts: &mut Vec<Conflict>,
    ) {
        let mut extents = std::mem::take(&mut self.extents);
        extents.clear();
        extents.extend(chosen.map(|index| (log.hull(&log.runs[index]), index)));
        extents.sort_unstable_by_key(|(extent, _)| extent.start);
        let mut rest = &extents[..];
        while let Some((first, _)) = rest.first() {
            let mut end = first.end;
            let joins =
                |(extent, _): &&(Bytes, usize)| (extent.start < end).then(|| end = end.max(extent.end)).is_some();
            let cluster;
            (cluster, rest) = rest.split_at(rest.iter().take_while(joins).count());
            let runs = cluster.iter().map(|&(_, index)| &log.runs[index]);
            let all = |kind| runs.clone().all(|run| run.kind == kind);
            if !(all(Kind::Read)
                || all(Kind::Atomic)
                || is_one_party(runs.clone(), party_threads)
                || threads_keep_apart(runs.clone()))
            {
                self.cluster.clear();
                self.cluster.extend(cluster.iter().map(|&(_, index)| index));
                self.cluster.sort_unstable();
                conflicts.extend(self.check_elements(log, party_threads, contents));
            }
        }
        self.extents = extents;
    }

    fn check_elements(&mut self, log: &Log, party_threads: u16, contents: &Contents) -> Option<Conflict> {
        let PhaseChecker { cluster, chunks, cells, .. } = self;
        let run_at = |place: u16| &log.runs[cluster[usize::from(place)]];
        let shift = cluster.iter().map(|&index| log.runs[index].width).min()?.ilog2();
        let mut remain = FxHashMap::default();
        let mut agrees = |place: u16| *remain.entry(place).or_insert_with(|| (contents.holds_values_of)(run_at(place)));
        chunks.clear();
        cells.clear();
        let places = 0..cluster.len().min(u16::MAX.into()) as u16;
        let is_read = |&place: &u16| run_at(place).kind == Kind::Read;
        for place in places.clone().filter(|place| !is_read(place)).chain(places.filter(is_read)) {
            let (run, mut conflict, mut last_chunk) = (run_at(place), None, (u64::MAX, None));
            let mut visit = |address: u64, thread: u16| {
                let party = if party_threads == 1 { thread } else { thread / party_threads } + 1;
                for element in address >> shift..(address + u64::from(run.width)) >> shift {
                    let chunk = element / CELLS_PER_CHUNK;
                    if chunk != last_chunk.0 {
                        if run.kind != Kind::Read && chunks.len() < MOST_CHUNKS {
                            chunks.entry(chunk).or_insert_with(|| {
                                cells.resize(cells.len() + CELLS_PER_CHUNK as usize, Cell::default());
                                cells.len() - CELLS_PER_CHUNK as usize
                            });
                        }
                        last_chunk = (chunk, chunks.get(&chunk).copied());
                    }
                    let Some(start) = last_chunk.1 else { continue };
                    let cell = &mut cells[start + (element % CELLS_PER_CHUNK) as usize];
                    if cell.party == 0 && run.kind != Kind::Read {
                        *cell = Cell { party, run: place };
                    }
                    if cell.party == 0 || cell.party == party {
                        continue;
                    }
                    let write = run_at(cell.run);
                    let is_harmless = match (write.kind, run.kind) {
                        (Kind::Atomic, Kind::Atomic) => true,
                        (Kind::Write, Kind::Write) => agrees(cell.run) && agrees(place),
                        // They all wrote one value, and only then read it.
                        (Kind::Write, Kind::Read) if cell.party == SEVERAL && cell.run < place => true,
                        (Kind::Write, Kind::Read) => {
                            conflict.is_none() && agrees(cell.run) && (contents.is_unchanged)(write, address)
                        }
                        _ => false,
                    };
                    if run.kind != Kind::Read {
                        cell.party = SEVERAL;
                    }
                    if !is_harmless && conflict.is_none() {
                        let (address, several_writers) = (element << shift, cell.party == SEVERAL);
                        conflict = Some(Conflict { address, write: *write, other: *run, several_writers });
                    }
                }
            };
            let times = if run.step == 0 { 1 } else { run.repeats };
            (0..times).for_each(|time| log.for_each_lane(run, time, &mut visit));
            if conflict.is_some() {
                return conflict;
            }
        }
        None
    }
}
