//! One host thread's atomics on global memory, by instruction and address.

use super::access::Unit;
use super::lanes::Lane;
use super::sectors::LINE;
use crate::memory::{Block, Memory};
use accscope_device::watch::InstructionId;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

/// Neighbouring elements that are kept together.
const CHUNK: u64 = 8;
const RECENT: usize = 1024;

#[derive(Clone, Copy, Default)]
struct Element {
    count: u64,
    /// What has yet to be added to it.
    addend: u64,
}

#[derive(Clone, Copy)]
struct Chunk {
    start: u64,
    site: InstructionId,
    number: u32,
}

#[derive(Default)]
pub struct AtomicCounts {
    /// Those of each chunk in turn.
    elements: Vec<Element>,
    /// The start and the width of each chunk.
    chunks: Vec<(u64, u64)>,
    numbers: FxHashMap<(InstructionId, u64), u32>,
    /// Guesses that save looking in `numbers`; empty until there is a chunk.
    recent: Vec<Chunk>,
    /// Where nothing is counted: the lanes so far, and for some blocks the start, the width, and a sum for each element.
    uncounted_lanes: u64,
    tables: Vec<(u64, u64, Vec<u64>)>,
}

impl AtomicCounts {
    /// Returns whether it is the instruction's first at this address.
    #[inline(always)]
    pub fn count(&mut self, site: InstructionId, address: u64, width: u64, addend: u64) -> bool {
        let (number, start) = (address / (CHUNK * width), address / (CHUNK * width) * (CHUNK * width));
        let guess = (number as usize).wrapping_add(site.0 as usize * 97) % RECENT;
        let guessed = self.recent.get(guess).filter(|it| it.start == start && it.site == site).map(|it| it.number);
        let number = guessed.unwrap_or_else(|| self.find(site, start, width, guess));
        let element = &mut self.elements[(u64::from(number) * CHUNK + address / width % CHUNK) as usize];
        *element = Element { count: element.count + 1, addend: element.addend.wrapping_add(addend) };
        element.count == 1
    }

    /// A sum for each element of a block, once there have been enough lanes to pay for that.
    #[inline(always)]
    pub fn sums(&mut self, block: &Block, width: u64, lanes: usize) -> Option<&mut [u64]> {
        const MOST_ELEMENTS: u64 = 1 << 20;
        self.uncounted_lanes += lanes as u64;
        let index = self.tables.iter().position(|(start, ..)| *start == block.start).or_else(|| {
            (block.bytes / width <= self.uncounted_lanes.min(MOST_ELEMENTS)).then_some(())?;
            self.tables.push((block.start, width, vec![0; (block.bytes / width) as usize]));
            self.uncounted_lanes = 0;
            Some(self.tables.len() - 1)
        })?;
        Some(&mut self.tables[index].2)
    }

    #[inline(never)]
    fn find(&mut self, site: InstructionId, start: u64, width: u64, guess: usize) -> u32 {
        let number = *self.numbers.entry((site, start)).or_insert_with(|| {
            self.chunks.push((start, width));
            self.elements.extend([Element::default(); CHUNK as usize]);
            self.chunks.len() as u32 - 1
        });
        let chunk = Chunk { start, site, number };
        self.recent.resize(RECENT, chunk);
        self.recent[guess] = chunk;
        number
    }

    /// With their addresses and widths.
    fn elements(&self) -> impl Iterator<Item = (u64, u64, Element)> {
        let places =
            self.chunks.iter().flat_map(|&(start, width)| (0..CHUNK).map(move |index| (start + index * width, width)));
        places.zip(&self.elements).map(|((address, width), &element)| (address, width, element))
    }

    /// Once, when this thread has run its last gang.
    pub fn add_deferred(&self, memory: &Memory) {
        let tables = self.tables.iter().flat_map(|(start, width, sums)| {
            (0..).zip(sums).map(move |(index, &sum)| (start + index * width, *width, sum))
        });
        let counted = self.elements().map(|(address, width, element)| (address, width, element.addend));
        for (address, width, addend) in counted.chain(tables).filter(|&(.., addend)| addend != 0) {
            let host = memory.range(address, width).expect("a kernel whose additions are deferred frees nothing");
            let add = |old: u64| Some(old.wrapping_add(addend));
            // SAFETY: `range` checked the bounds, and the atomic the alignment.
            _ = unsafe { if width == 8 { update::<u64>(host, add) } else { update::<u32>(host, add) } };
        }
    }
}

/// The most atomic operations on any one address, and on any one line, over all threads. It empties their counts.
pub fn hottest_atomics<'a>(threads: impl Iterator<Item = &'a mut AtomicCounts>) -> (u64, u64) {
    let mut counts: Vec<(u64, u64)> = Vec::new();
    for thread in threads.map(std::mem::take) {
        counts.extend(thread.elements().filter(|it| it.2.count != 0).map(|(address, _, it)| (address, it.count)));
    }
    counts.sort_unstable();
    let hottest = |unit: u64| {
        let places = counts.chunk_by(|a, b| a.0 / unit == b.0 / unit);
        places.map(|place| place.iter().map(|(_, count)| count).sum()).max().unwrap_or(0)
    };
    (hottest(1), hottest(LINE))
}

/// # Safety
/// `host` is aligned, and inside a live block.
#[inline(always)]
pub unsafe fn update<U: Unit>(host: *mut u8, next: impl Fn(u64) -> Option<u64>) -> Result<u64, u64> {
    macro_rules! through {
        ($atomic:ty) => {{
            // SAFETY: the caller's conditions.
            let atomic = unsafe { <$atomic>::from_ptr(host.cast()) };
            let outcome = atomic.fetch_update(SeqCst, SeqCst, |old| next(old.bits()).map(Lane::of));
            outcome.map(Lane::bits).map_err(Lane::bits)
        }};
    }
    match U::BYTES {
        1 => through!(AtomicU8),
        2 => through!(AtomicU16),
        4 => through!(AtomicU32),
        _ => through!(AtomicU64),
    }
}
