//! Counts the sectors and lines that requests to global memory touch, and the launch's footprint.

use super::gather::FewOffsets;
use super::lanes::{Mask, WARP, warps_of};
use super::row::{Row, lanes_where, vectorised};
use super::runs::Run;
use super::sectors::{LINE, distinct_nearby};
use crate::memory::{Block, SECTOR};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Loads, or stores.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub requests: u64,
    pub sectors: u64,
    pub lines: u64,
    pub bytes: u64,
}

impl std::ops::AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.sectors += other.sectors;
        self.lines += other.lines;
        self.bytes += other.bytes;
    }
}

impl Traffic {
    pub fn add_to(&self, work: &mut accscope_trace::Work, are_stores: bool) {
        *(if are_stores { &mut work.global_stores } else { &mut work.global_loads }) += self.requests;
        *(if are_stores { &mut work.store_sectors } else { &mut work.load_sectors }) += self.sectors;
        work.lines += self.lines;
        work.requested_bytes += self.bytes;
    }

    /// Every lane at one address.
    #[inline(always)]
    pub fn broadcast(&mut self, warps: u64, width: u64) {
        *self += Self { requests: warps, sectors: warps, lines: warps, bytes: warps * width };
    }

    /// Each run lies wholly above the one before, and all are moved by `displacement`.
    #[inline(always)]
    pub fn ascending(&mut self, runs: &[Run], displacement: u64, width: u64) {
        let (mut warp, mut previous) = (usize::MAX, 0);
        let (mut requests, mut sectors, mut lines, mut bytes) = (0, 0, 0, 0);
        for run in runs {
            let (first, last_warp) = (run.address.wrapping_add(displacement), (run.lane + run.lanes - 1) / WARP);
            let (last, is_new_warp) = (first + run.lanes as u64 * width - 1, run.lane / WARP != warp);
            // A sector or a line is asked for twice where a new warp starts inside it.
            let (starts, second) =
                ((last_warp - run.lane / WARP) as u64, first + (WARP - run.lane % WARP) as u64 * width);
            let split = |unit: u64| match (WARP as u64 * width).is_multiple_of(unit) {
                true => starts * u64::from(!second.is_multiple_of(unit)),
                false => {
                    (0..starts).filter(|n| !(second + n * WARP as u64 * width).is_multiple_of(unit)).count() as u64
                }
            };
            let count =
                |unit| last / unit - first / unit + u64::from(is_new_warp | (first ^ previous >= unit)) + split(unit);
            requests += starts + u64::from(is_new_warp);
            (sectors, lines) = (sectors + count(SECTOR), lines + count(LINE));
            (warp, previous) = (last_warp, last);
            bytes += run.lanes as u64 * width;
        }
        self.requests += requests;
        self.sectors += sectors;
        self.lines += lines;
        self.bytes += bytes;
    }

    #[inline(always)]
    pub fn few(&mut self, few: &FewOffsets, width: u64) {
        self.requests += 1;
        self.sectors += few.sectors;
        self.lines += few.lines;
        self.bytes += if few.lowest == few.highest { width } else { few.all().len() as u64 * width };
    }

    /// `offsets` is narrow, and its idle lanes repeat active ones.
    #[inline(always)]
    pub fn at_offsets(&mut self, offsets: &Row, mask: Mask, width: u64) {
        for (warp, word) in warps_of(mask) {
            let ((own, before), followers) = (offsets.with_neighbours::<u32>(warp), word & word << 1);
            let differing = |unit: u64| {
                lanes_where(
                    #[inline(always)]
                    |lane| (own[lane].get() ^ before[lane].get()) / unit as u32 != 0,
                )
            };
            let descents = lanes_where(
                #[inline(always)]
                |lane| own[lane].get() < before[lane].get(),
            );
            let (sectors, lines) = if (word & !followers).is_power_of_two() && descents & followers == 0 {
                let count = |differing: u32| 1 + u64::from((followers & differing).count_ones());
                (count(differing(SECTOR)), count(differing(LINE)))
            } else {
                distinct_nearby(&std::array::from_fn(|lane| own[lane].get() / SECTOR as u32), WARP)
            };
            let is_broadcast = sectors == 1 && differing(1) <= 1;
            self.requests += 1;
            self.sectors += sectors;
            self.lines += lines;
            self.bytes += if is_broadcast { width } else { u64::from(word.count_ones()) * width };
        }
    }

    #[inline(never)]
    pub fn scattered(&mut self, addresses: &Row, mask: Mask, width: u64) {
        vectorised(
            #[inline(always)]
            || {
                for (warp, word) in warps_of(mask) {
                    self.request(addresses, warp, word, width);
                }
            },
        );
    }

    #[inline(always)]
    fn request(&mut self, addresses: &Row, warp: usize, word: u32, width: u64) {
        let (own, before) = addresses.with_neighbours::<u64>(warp);
        let followers = word & word << 1;
        let is_dense = (word & !followers).is_power_of_two();
        let changes = |unit: u64| {
            1 + u64::from(
                (followers
                    & lanes_where(
                        #[inline(always)]
                        |lane| (own[lane].get() ^ before[lane].get()) / unit != 0,
                    ))
                .count_ones(),
            )
        };
        let descents = lanes_where(
            #[inline(always)]
            |lane| (own[lane].get() as i64) < before[lane].get() as i64,
        );
        let (lowest, highest) = (own[word.trailing_zeros() as usize % WARP].get(), own[word.ilog2() as usize].get());
        let (sectors, lines, is_broadcast) = if is_dense && descents & followers == 0 {
            (changes(SECTOR), changes(LINE), lowest == highest)
        } else {
            // A repeat of an active lane's address adds nothing.
            let all: [u64; WARP] =
                std::array::from_fn(|lane| if word >> lane & 1 != 0 { own[lane].get() } else { lowest });
            let differing = all.iter().fold(0, |differing, address| differing | address ^ lowest);
            let (sectors, lines) = if differing / SECTOR <= u32::MAX.into() {
                distinct_nearby(&all.map(|address| (address / SECTOR) as u32), WARP)
            } else {
                distinct_anywhere(all)
            };
            (sectors, lines, differing == 0)
        };
        self.requests += 1;
        self.sectors += sectors;
        self.lines += lines;
        self.bytes += if is_broadcast { width } else { u64::from(word.count_ones()) * width };
    }
}

#[inline(never)]
fn distinct_anywhere(mut addresses: [u64; WARP]) -> (u64, u64) {
    addresses.sort_unstable();
    let distinct = |unit| addresses.chunk_by(|a, b| a / unit == b / unit).count() as u64;
    (distinct(SECTOR), distinct(LINE))
}

/// One thread's share of the sectors that a launch touches. The bitmaps are common to all threads, and whoever sets a
/// bit counts it, so the sum does not depend on who ran which gang.
#[derive(Default)]
pub struct Footprint {
    /// Read, and written: of the program's blocks, and then of the libraries'.
    pub sectors: [[u64; 2]; 2],
    /// The starts of the blocks, with repeats.
    pub written: Vec<u64>,
    /// The addresses of the words that this thread was first to change.
    touched: Vec<usize>,
}

impl Footprint {
    /// # Safety
    /// `block` is live global memory, and holds `offset`.
    #[inline(always)]
    pub unsafe fn mark(&mut self, block: &Block, offset: u64, write: bool) {
        // SAFETY: the caller's conditions.
        unsafe { self.mark_word(block, offset / SECTOR / 64, 1 << (offset / SECTOR % 64), write) }
    }

    /// Neighbours that share a word of the bitmap set it together.
    ///
    /// # Safety
    /// As for `mark`, for each address.
    #[inline(always)]
    pub unsafe fn mark_all(&mut self, block: &Block, addresses: impl Iterator<Item = u64>, write: bool) {
        let mut sectors = addresses.map(|address| block.offset(address) / SECTOR).peekable();
        while let Some(sector) = sectors.next() {
            let mut bits = 1 << (sector % 64);
            while let Some(neighbour) = sectors.next_if(|next| next / 64 == sector / 64) {
                bits |= 1 << (neighbour % 64);
            }
            // SAFETY: the caller's conditions.
            unsafe { self.mark_word(block, sector / 64, bits, write) };
        }
    }

    /// # Safety
    /// As for `mark`.
    #[inline(always)]
    pub unsafe fn is_marked(block: &Block, offset: u64, write: bool) -> bool {
        // SAFETY: a block has two words for every 64 sectors.
        let word = unsafe { &*block.marks.add(2 * (offset / SECTOR / 64) as usize + usize::from(write)) };
        word.load(Relaxed) >> (offset / SECTOR % 64) & 1 != 0
    }

    /// Whether every sector from one offset to another is marked. False if looking would take long.
    ///
    /// # Safety
    /// As for `mark`, for both offsets.
    #[inline(always)]
    pub unsafe fn is_short_and_marked(block: &Block, first: u64, last: u64, write: bool) -> bool {
        const MOST_WORDS: u64 = 128;
        let (first, last) = (first / SECTOR, last / SECTOR);
        let is_full = |index: u64| {
            let below = if index == first / 64 { !(u64::MAX << (first % 64)) } else { 0 };
            let above = if index == last / 64 { !(u64::MAX >> (63 - last % 64)) } else { 0 };
            // SAFETY: a block has two words for every 64 sectors.
            unsafe { &*block.marks.add(2 * index as usize + usize::from(write)) }.load(Relaxed) | below | above
                == u64::MAX
        };
        last / 64 - first / 64 < MOST_WORDS && (first / 64..last / 64 + 1).all(is_full)
    }

    /// # Safety
    /// `block` is live global memory, and holds the range, which is not empty.
    #[inline(always)]
    pub unsafe fn mark_range(&mut self, block: &Block, offset: u64, bytes: u64, write: bool) {
        let (first, last) = (offset / SECTOR, (offset + bytes - 1) / SECTOR);
        let mut bits = u64::MAX << (first % 64);
        // SAFETY: the caller's conditions.
        unsafe {
            for word in first / 64..last / 64 {
                self.mark_word(block, word, bits, write);
                bits = u64::MAX;
            }
            self.mark_word(block, last / 64, bits & u64::MAX >> (63 - last % 64), write);
        }
    }

    #[inline(always)]
    unsafe fn mark_word(&mut self, block: &Block, index: u64, bits: u64, write: bool) {
        // SAFETY: a block has two words for every 64 sectors.
        let word = unsafe { &*block.marks.add(2 * index as usize + usize::from(write)) };
        if bits & !word.load(Relaxed) != 0 {
            self.set(word, bits, block.start, block.is_library, write);
        }
    }

    #[inline(never)]
    fn set(&mut self, word: &AtomicU64, bits: u64, block: u64, is_library: bool, write: bool) {
        let before = word.fetch_or(bits, Relaxed);
        self.sectors[usize::from(is_library)][usize::from(write)] += u64::from((bits & !before).count_ones());
        if before == 0 {
            if write && self.written.last() != Some(&block) {
                self.written.push(block);
            }
            self.touched.push(word.as_ptr().expose_provenance());
        }
    }

    pub fn touched(&self) -> impl Iterator<Item = usize> {
        self.touched.iter().copied()
    }

    /// Once every gang has ended. The counts stay.
    ///
    /// # Safety
    /// The storage of every block that was marked is still there.
    pub unsafe fn clear(&mut self) {
        for word in self.touched.drain(..) {
            // SAFETY: the caller's condition.
            unsafe { &*std::ptr::with_exposed_provenance::<AtomicU64>(word) }.store(0, Relaxed);
        }
    }
}
