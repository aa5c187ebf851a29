//! The bytes that one gang has touched. Its bitmaps are used again by the next gang, so a gang allocates nothing.

use crate::bytes::{Bytes, PAGE, WORDS, by_page, by_word};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plane {
    Written,
    /// Without reads of what the same gang had written.
    Read,
    Atomic,
    /// Written, but of no concern to other gangs.
    Aside,
}

impl Plane {
    /// Those that other gangs can meet.
    pub const SHARED: [Plane; 3] = [Plane::Written, Plane::Read, Plane::Atomic];

    fn key(self, page: u64) -> u64 {
        page * PLANES as u64 + self as u64
    }
}

const PLANES: usize = 4;
const RECENT: usize = 256;

/// One plane of one page.
pub struct Bitmap {
    key: u64,
    target: usize,
    /// The words that may have bits.
    used: Range<usize>,
    /// It stays in place, because the simulator may hold a lease on it.
    bits: Vec<u64>,
}

impl Bitmap {
    /// The index of the first word that may have bits, and the words from there.
    #[inline]
    pub fn window(&self) -> (usize, &[u64]) {
        (self.used.start, &self.bits[self.used.clone()])
    }
}

pub struct Touched {
    /// The first `in_use` are this gang's.
    bitmaps: Vec<Bitmap>,
    in_use: usize,
    by_key: FxHashMap<u64, u32>,
    /// Guesses that save looking in `by_key`.
    recent: Box<[Cell<u32>; RECENT]>,
    has_plane: [bool; PLANES],
}

impl Default for Touched {
    fn default() -> Self {
        let (bitmaps, by_key, has_plane) = Default::default();
        Touched { bitmaps, in_use: 0, by_key, recent: Box::new([const { Cell::new(0) }; RECENT]), has_plane }
    }
}

impl Touched {
    #[inline(always)]
    fn guess(&self, key: u64) -> &Cell<u32> {
        &self.recent[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT.ilog2())) as usize]
    }

    #[inline(always)]
    fn index(&self, key: u64) -> Option<usize> {
        let guess = self.guess(key);
        if self.bitmaps[..self.in_use].get(guess.get() as usize).is_none_or(|bitmap| bitmap.key != key) {
            guess.set(*self.by_key.get(&key)?);
        }
        Some(guess.get() as usize)
    }

    #[inline(always)]
    fn find(&self, plane: Plane, page: u64) -> Option<&Bitmap> {
        self.has_plane[plane as usize].then(|| self.index(plane.key(page)))?.map(|index| &self.bitmaps[index])
    }

    #[inline(always)]
    fn words(&mut self, plane: Plane, target: usize, page: u64, words: Range<usize>) -> &mut [u64] {
        let index = self.index(plane.key(page)).unwrap_or_else(|| self.add(plane, target, page, words.start));
        let Bitmap { used, bits, .. } = &mut self.bitmaps[index];
        *used = used.start.min(words.start)..used.end.max(words.end);
        &mut bits[words]
    }

    #[inline(never)]
    fn add(&mut self, plane: Plane, target: usize, page: u64, word: usize) -> usize {
        let (index, key) = (self.in_use, plane.key(page));
        if index == self.bitmaps.len() {
            self.bitmaps.push(Bitmap { key, target, used: 0..0, bits: vec![0; WORDS] });
        }
        let bitmap = &mut self.bitmaps[index];
        (bitmap.key, bitmap.target, bitmap.used) = (key, target, word..word);
        self.by_key.insert(key, index as u32);
        self.guess(key).set(index as u32);
        (self.in_use, self.has_plane[plane as usize]) = (index + 1, true);
        index
    }

    #[inline(always)]
    pub fn insert(&mut self, plane: Plane, target: usize, bytes: Bytes) {
        let mut start = bytes.start;
        while start < bytes.end {
            let last = (start | (PAGE - 1)).min(bytes.end - 1);
            let (low, high) = (!0 << (start % 64), !0 >> (63 - last % 64));
            let words = (start % PAGE / 64) as usize..(last % PAGE / 64) as usize + 1;
            match self.words(plane, target, start / PAGE, words) {
                [only] => *only |= low & high,
                [first, middle @ .., last] => {
                    (*first, *last) = (*first | low, *last | high);
                    middle.fill(!0);
                }
                [] => {}
            }
            start = last + 1;
        }
    }

    /// A page's bits, which stay where they are until `clear`.
    pub fn lend(&mut self, plane: Plane, target: usize, page: u64) -> *mut u64 {
        self.words(plane, target, page, 0..WORDS);
        let index = self.index(plane.key(page)).expect("it was just added");
        self.bitmaps[index].bits.as_mut_ptr()
    }

    #[inline(always)]
    pub fn covers(&self, plane: Plane, bytes: Bytes) -> bool {
        let (bit, length) = (bytes.start % 64, bytes.end - bytes.start);
        if bit + length <= 64 {
            let (word, bits) = ((bytes.start % PAGE / 64) as usize, !0 >> (64 - length) << bit);
            return self.find(plane, bytes.start / PAGE).is_some_and(|found| found.bits[word] & bits == bits);
        }
        by_page(bytes).all(|(page, offsets)| {
            self.find(plane, page)
                .is_some_and(|found| by_word(offsets).all(|(word, bits)| found.bits[word] & bits == bits))
        })
    }

    pub fn touches(&self, plane: Plane, bytes: Bytes) -> bool {
        by_page(bytes).any(|(page, offsets)| {
            self.find(plane, page)
                .is_some_and(|found| by_word(offsets).any(|(word, bits)| found.bits[word] & bits != 0))
        })
    }

    /// Visits each page once, with its target and its planes of [`Plane::SHARED`].
    #[inline]
    pub fn for_each_shared_page(&self, mut visit: impl FnMut(usize, u64, [Option<&Bitmap>; 3])) {
        for bitmap in &self.bitmaps[..self.in_use] {
            let (page, own) = (bitmap.key / PLANES as u64, bitmap.key as usize % PLANES);
            let mut planes = [None; 3];
            for plane in Plane::SHARED {
                planes[plane as usize] = if plane as usize == own { Some(bitmap) } else { self.find(plane, page) };
            }
            if planes.iter().position(Option::is_some) == Some(own) {
                visit(bitmap.target, page, planes);
            }
        }
    }

    pub fn clear(&mut self) {
        for Bitmap { used, bits, .. } in &mut self.bitmaps[..self.in_use] {
            bits[used.clone()].fill(0);
        }
        self.by_key.clear();
        (self.in_use, self.has_plane) = (0, [false; PLANES]);
    }

    /// The pages that it has room for.
    pub fn capacity(&self) -> usize {
        self.bitmaps.len()
    }
}
