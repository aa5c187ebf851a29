//! The bytes of one block that a launch's gangs have touched, in bitmaps that all host threads share.
//!
//! Gangs may add their bytes in any order with the same result, so findings do not depend on the number of threads.
//! The bitmaps are all zeros between launches, and take memory only where they have been used.

use super::page_bitmaps::Bitmap;
use super::plane::Plane;
use crate::bytes::{Bytes, PAGE, Page, WORDS};
use crate::memory::{Bitmaps, Zeros};
use memmap2::{Advice, MmapOptions};
use std::ops::Range;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// What a page's first touch found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State(u64);

impl State {
    /// No byte is unset or stale.
    pub const CLEAN: State = State(Self::OPEN | Self::FRESH | Self::SET);
    pub const UNSET: State = State(Self::OPEN | Self::FRESH);
    pub const STALE: State = State(Self::OPEN);
    const OPEN: u64 = 1;
    const FRESH: u64 = 2;
    const SET: u64 = 4;
    const LOCKED: u64 = 8;
    /// And the next two, for the planes that have bits.
    const USED: u64 = 16;

    pub fn is_open(self) -> bool {
        self.0 & Self::OPEN != 0
    }

    /// Also open.
    pub fn is_fresh(self) -> bool {
        self.0 & Self::FRESH != 0
    }

    pub fn is_clean(self) -> bool {
        self.0 & Self::SET != 0
    }

    /// What holds of both pages.
    pub fn and(self, other: State) -> State {
        State(self.0 & other.0)
    }
}

/// The planes of [`Plane::SHARED`], and then reads by gangs that wrote nothing to the block.
const FOREIGN: usize = 3;
const LINE_WORDS: usize = 8;

impl Bitmaps {
    pub fn footprint(&self, block: &Bytes) -> Footprint<'_> {
        const MAPPED_FROM: usize = 1 << 14;
        const HUGE_PAGES: Range<usize> = 4 << 20..2 << 30;
        let start = block.start / PAGE * PAGE;
        let (pages, words) = ((block.end - start).div_ceil(PAGE) as usize, (block.end - start).div_ceil(64) as usize);
        let make = || match (FOREIGN + 1) * words + LINE_WORDS * pages {
            length if length < MAPPED_FROM => Zeros::Few((0..length).map(|_| AtomicU64::new(0)).collect()),
            length => {
                let map = MmapOptions::new().len(length * 8).no_reserve_swap().map_anon();
                let map = map.expect("the host has address space for half of a block that it holds");
                // Gangs come by many places in turn, and each would miss in the processor's table of pages.
                if HUGE_PAGES.contains(&map.len()) {
                    let _ = map.advise(Advice::HugePage);
                }
                Zeros::Many(map)
            }
        };
        let all = match self.0.get_or_init(make) {
            Zeros::Few(words) => words,
            // SAFETY: the mapping is aligned, writable, and only ever seen as these atomics.
            Zeros::Many(map) => unsafe { std::slice::from_raw_parts(map.as_ptr().cast(), map.len() / 8) },
        };
        let planes = std::array::from_fn(|plane| &all[plane * words..][..words]);
        Footprint { start, planes, pages: all[(FOREIGN + 1) * words..].as_chunks().0 }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Footprint<'a> {
    start: u64,
    /// Each one's [`State`], and whether it has foreign reads, which take no lock. Threads that work on neighbouring
    /// pages would fight over a cache line that held both.
    pages: &'a [[AtomicU64; LINE_WORDS]],
    planes: [&'a [AtomicU64]; FOREIGN + 1],
}

/// The bytes of a page on which a gang met those before it.
#[derive(Default)]
pub struct Meeting {
    /// One gang changed these, and another read them; or one used an atomic and another did not.
    pub racy: Option<Page>,
    /// Two gangs wrote these, which is harmless if they wrote the same.
    pub written_twice: Option<Page>,
}

/// All that a launch did to a page. A block's last page may have fewer words.
pub struct Closed<'a> {
    /// By [`Plane`]; `None` for no bytes.
    pub planes: [Option<&'a [u64]>; FOREIGN],
    pub foreign: Option<&'a [u64]>,
}

impl Footprint<'_> {
    #[inline(always)]
    fn cell(&self, page: u64) -> &AtomicU64 {
        &self.pages[(page - self.start / PAGE) as usize][0]
    }

    #[inline(always)]
    pub fn state(&self, page: u64) -> State {
        State(self.cell(page).load(Acquire))
    }

    /// Open and clean pages that include these, whose first and last are. `known` is a range of such pages, which moves
    /// and grows by a bounded search each time.
    pub fn clean_around(&self, known: &mut Range<u64>, first: u64, last: u64) -> Option<Range<u64>> {
        const MOST_PAGES: usize = 64;
        /// A gather may come back to pages this far behind, so they are not forgotten.
        const NEAR: u64 = 256;
        let (is_clean, is_short) = (|page: &u64| self.state(*page).is_clean(), last - first <= 1);
        let gap = if is_short { NEAR } else { 0 };
        if known.end + gap < first || last + gap < known.start {
            *known = first..first;
        }
        known.start -= (first..known.start).rev().take(MOST_PAGES).take_while(is_clean).count() as u64;
        known.end += (known.end..last + 1).take(MOST_PAGES).take_while(is_clean).count() as u64;
        if known.start <= first && last < known.end { Some(known.clone()) } else { is_short.then_some(first..last + 1) }
    }

    /// Returns the bits, which the caller stores to unlock.
    fn lock(&self, page: u64) -> u64 {
        for attempt in 0u64.. {
            let bits = self.cell(page).load(Relaxed) & !State::LOCKED;
            if self.cell(page).compare_exchange_weak(bits, bits | State::LOCKED, Acquire, Relaxed).is_ok() {
                return bits;
            }
            if attempt < 200 { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        unreachable!("the attempts never run out")
    }

    /// The first thread to touch a page inspects it, and the others wait, so that none has written to it yet.
    pub fn open(&self, page: u64, inspect: impl FnOnce() -> State) -> State {
        let found = State(self.lock(page));
        let state = if found.is_open() { found } else { inspect() };
        self.cell(page).store(state.0, Release);
        state
    }

    /// A block's last page may have fewer words.
    #[inline]
    fn words(&self, plane: usize, page: u64) -> &[AtomicU64] {
        let words = &self.planes[plane][(page - self.start / PAGE) as usize * WORDS..];
        &words[..words.len().min(WORDS)]
    }

    #[inline(always)]
    fn note_foreign(&self, offset: u64) {
        let mark = &self.pages[(offset / PAGE) as usize][1];
        if mark.load(Relaxed) == 0 {
            mark.store(1, Relaxed);
        }
    }

    /// A read by a gang that wrote nothing to the block. Its pages are open.
    #[inline(always)]
    pub fn read_foreign(&self, bytes: Bytes) {
        // Looking first keeps the cache line shared where many gangs read the same data.
        let set = |word: &AtomicU64, bits: u64| {
            if word.load(Relaxed) & bits != bits {
                word.fetch_or(bits, Relaxed);
            }
        };
        let (first, last) = (bytes.start - self.start, bytes.end - 1 - self.start);
        (first / PAGE..last / PAGE + 1).for_each(|page| self.note_foreign(page * PAGE));
        let (low, high) = (!0 << (first % 64), !0 >> (63 - last % 64));
        match &self.planes[FOREIGN][(first / 64) as usize..(last / 64) as usize + 1] {
            [only] => set(only, low & high),
            [first, middle @ .., last] => {
                set(first, low);
                set(last, high);
                if middle.iter().fold(!0, |all, word| all & word.load(Relaxed)) != !0 {
                    middle.iter().for_each(|word| word.store(!0, Relaxed));
                }
            }
            [] => {}
        }
    }

    /// The same for single elements, which are aligned.
    #[inline(always)]
    pub fn read_foreign_elements(&self, addresses: impl Iterator<Item = u64>, width: u64) {
        let (words, start, element) = (self.planes[FOREIGN], self.start, !0u64 >> (64 - width));
        for address in addresses {
            let (word, bits) = (&words[((address - start) / 64) as usize], element << (address % 64));
            if bits & !word.load(Relaxed) != 0 {
                self.note_foreign(address - start);
                word.fetch_or(bits, Relaxed);
            }
        }
    }

    /// Whether such reads cover all of `bytes` already, as they soon do where gangs gather from a table. `known` is a
    /// range that they cover, which moves and grows by a bounded search each time.
    #[inline]
    pub fn is_all_read(&self, known: &mut Bytes, bytes: &Bytes) -> bool {
        const MOST_WORDS: usize = 64;
        if !(known.start..=known.end).contains(&bytes.start) {
            *known = bytes.start / 64 * 64..bytes.start / 64 * 64;
        }
        if known.end < bytes.end {
            let words = self.planes[FOREIGN][((known.end - self.start) / 64) as usize..].iter().take(MOST_WORDS);
            known.end += 64 * words.take_while(|word| word.load(Relaxed) == !0).count() as u64;
        }
        bytes.end <= known.end
    }

    /// Adds the parts of one gang's ranges that lie in an open page, by [`Plane`], unless another gang has met them.
    #[inline]
    pub fn add_if_apart(&self, page: u64, gang: [&[Bytes]; FOREIGN]) -> bool {
        // The words of a range in a plane, and its bits in the first and the last.
        let place = |plane: usize, range: &Bytes| {
            let (first, last) = (range.start.max(page * PAGE), (range.end - 1).min(page * PAGE + PAGE - 1));
            let words = ((first - self.start) / 64) as usize..((last - self.start) / 64) as usize + 1;
            (&self.planes[plane][words], !0u64 << (first % 64), !0u64 >> (63 - last % 64))
        };
        let mut state = self.lock(page);
        let mut met = 0;
        for (ours, ranges) in gang.into_iter().enumerate() {
            let is_rival = |&theirs: &usize| {
                (state / State::USED) >> theirs & 1 != 0 && (ours != theirs || ours == Plane::Written as usize)
            };
            for range in ranges {
                for theirs in (0..FOREIGN).filter(is_rival) {
                    met |= match place(theirs, range) {
                        ([only], low, high) => only.load(Relaxed) & low & high,
                        ([first, middle @ .., last], low, high) => {
                            middle.iter().fold(first.load(Relaxed) & low | last.load(Relaxed) & high, |any, word| {
                                any | word.load(Relaxed)
                            })
                        }
                        ([], ..) => 0,
                    };
                }
            }
        }
        let set = |word: &AtomicU64, bits: u64| word.store(word.load(Relaxed) | bits, Relaxed);
        for (plane, ranges) in gang.into_iter().enumerate().filter(|_| met == 0) {
            for range in ranges {
                state |= State::USED << plane;
                match place(plane, range) {
                    ([only], low, high) => set(only, low & high),
                    ([first, middle @ .., last], low, high) => {
                        set(first, low);
                        set(last, high);
                        middle.iter().for_each(|word| word.store(!0, Relaxed));
                    }
                    ([], ..) => {}
                }
            }
        }
        self.cell(page).store(state, Release);
        met == 0
    }

    /// Adds what one gang did to an open page, by [`Plane`].
    #[inline]
    pub fn add(&self, page: u64, gang: [Option<&Bitmap>; FOREIGN]) -> Meeting {
        let mut state = self.lock(page);
        let (mut meeting, used) = (Meeting::default(), state / State::USED);
        for (ours, bitmap) in gang.into_iter().enumerate() {
            let Some((first, words)) = bitmap.map(Bitmap::window) else { continue };
            for theirs in (0..FOREIGN).filter(|theirs| used >> theirs & 1 != 0) {
                let found = match ours == theirs {
                    true if ours == Plane::Written as usize => &mut meeting.written_twice,
                    true => continue,
                    false => &mut meeting.racy,
                };
                let both = || words.iter().zip(&self.words(theirs, page)[first..]).map(|(a, b)| a & b.load(Relaxed));
                if both().fold(0, |any, word| any | word) != 0 {
                    let mut bits = found.as_ref().map_or([0; WORDS], Page::bits);
                    bits[first..].iter_mut().zip(both()).for_each(|(bits, more)| *bits |= more);
                    *found = Page::from_bits(&bits, 0);
                }
            }
        }
        for (plane, bitmap) in gang.into_iter().enumerate() {
            let Some((first, words)) = bitmap.map(Bitmap::window) else { continue };
            state |= State::USED << plane;
            for (ours, all) in words.iter().zip(&self.words(plane, page)[first..]) {
                all.store(if used >> plane & 1 == 0 { *ours } else { all.load(Relaxed) | ours }, Relaxed);
            }
        }
        self.cell(page).store(state, Release);
        meeting
    }

    /// Shows a page's bits, and leaves zeros for the next launch.
    ///
    /// # Safety
    /// Every gang has ended, and no other thread closes this page.
    pub unsafe fn close(&self, page: u64, inspect: impl FnOnce(Closed)) {
        let [state, has_foreign, ..] = &self.pages[(page - self.start / PAGE) as usize];
        let used = (state.load(Relaxed) / State::USED) | (has_foreign.load(Relaxed) << FOREIGN);
        [state, has_foreign].into_iter().for_each(|word| word.store(0, Relaxed));
        let planes: [_; FOREIGN + 1] = std::array::from_fn(|plane| {
            let words = Some(self.words(plane, page)).filter(|_| used >> plane & 1 != 0)?;
            // SAFETY: the caller's conditions leave these words to this thread.
            Some(unsafe { std::slice::from_raw_parts_mut(words.as_ptr().cast::<u64>().cast_mut(), words.len()) })
        });
        inspect(Closed {
            planes: std::array::from_fn(|plane| planes[plane].as_deref()),
            foreign: planes[FOREIGN].as_deref(),
        });
        planes.into_iter().flatten().for_each(|words| words.fill(0));
    }
}

#[test]
fn gangs_meet_only_on_the_bytes_that_they_share() {
    use super::touched::Touched;
    let (bitmaps, block) = (Bitmaps::default(), PAGE..2 * PAGE + 100);
    let footprint = bitmaps.footprint(&block);
    let gang = |accesses: &[(Plane, Bytes)]| {
        let (mut touched, mut met) = (Touched::default(), [Vec::new(), Vec::new()]);
        accesses.iter().for_each(|(plane, bytes)| touched.insert(*plane, 0, bytes.clone()));
        touched.add_to(
            |_| &footprint,
            |page, Meeting { racy, written_twice }| {
                for (met, found) in met.iter_mut().zip([racy, written_twice]) {
                    found.inspect(|found| {
                        found.for_each_run(|run| met.push((page * PAGE + run.start, run.end - run.start)))
                    });
                }
            },
        );
        met
    };
    let (edge, nothing) = (2 * PAGE, [vec![], vec![]]);
    assert_eq!(gang(&[(Plane::Read, edge - 8..edge + 8), (Plane::Written, edge - 8..edge + 8)]), nothing);
    assert_eq!(gang(&[(Plane::Written, edge + 8..edge + 20), (Plane::Atomic, edge + 96..edge + 100)]), nothing);
    assert_eq!(gang(&[(Plane::Atomic, edge + 96..edge + 100), (Plane::Aside, edge..edge + 9)]), nothing);
    assert_eq!(gang(&[(Plane::Written, edge + 16..edge + 98)]), [vec![(edge + 96, 2)], vec![(edge + 16, 4)]]);
    assert_eq!(gang(&[(Plane::Read, edge - 200..edge - 7)]), [vec![(edge - 8, 1)], vec![]]);

    footprint.read_foreign(edge - 130..edge + 4);
    let close = |page| {
        let mut foreign = None;
        // SAFETY: there is no other thread.
        unsafe { footprint.close(page, |closed| foreign = closed.foreign.map(<[u64]>::to_vec)) };
        foreign
    };
    assert_eq!(close(1).unwrap()[WORDS - 4..], [0, 3 << 62, !0, !0]);
    assert_eq!((close(2).unwrap()[0], close(2)), (15, None));
    assert_eq!(gang(&[(Plane::Written, block.clone())]), nothing);
}
