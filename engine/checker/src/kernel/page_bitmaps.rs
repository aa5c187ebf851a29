//! The scattered bytes that one gang has touched. Its bitmaps are used again by the next gang.

use super::plane::{PLANES, Plane};
use crate::bytes::{Bytes, PAGE, WORDS, by_page, by_word};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::ops::Range;

const RECENT: usize = 256;

/// One plane of one page.
pub struct Bitmap {
    /// The words that may have bits.
    used: Range<usize>,
    /// It stays in place, because the simulator may hold an inline check on it.
    bits: Vec<u64>,
}

impl Bitmap {
    /// The index of the first word that may have bits, and the words from there.
    #[inline]
    pub fn window(&self) -> (usize, &[u64]) {
        (self.used.start, &self.bits[self.used.clone()])
    }
}

struct Page {
    number: u64,
    target: usize,
    /// By plane, its index among the bitmaps.
    planes: [Option<u32>; PLANES],
}

pub struct PageBitmaps {
    pages: Vec<Page>,
    /// The first `in_use` are this gang's.
    bitmaps: Vec<Bitmap>,
    in_use: usize,
    by_number: FxHashMap<u64, u32>,
    /// Guesses that save looking in `by_number`.
    recent: Box<[Cell<u32>; RECENT]>,
}

impl Default for PageBitmaps {
    fn default() -> Self {
        let (pages, bitmaps, by_number) = Default::default();
        PageBitmaps { pages, bitmaps, in_use: 0, by_number, recent: Box::new([const { Cell::new(0) }; RECENT]) }
    }
}

/// A page's place in a table of guesses, whose size is a power of two.
#[inline(always)]
pub fn guess_for(page: u64, size: usize) -> usize {
    (page.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - size.ilog2())) as usize
}

impl PageBitmaps {
    #[inline(always)]
    fn guessed(&self, page: u64) -> Option<usize> {
        Some(self.recent[guess_for(page, RECENT)].get() as usize)
            .filter(|&index| self.pages.get(index).is_some_and(|found| found.number == page))
    }

    #[inline(always)]
    fn find(&self, plane: Plane, page: u64) -> Option<&Bitmap> {
        let look_up = || self.by_number.get(&page).inspect(|&&index| self.recent[guess_for(page, RECENT)].set(index));
        let index = self.guessed(page).or_else(|| look_up().map(|&index| index as usize))?;
        Some(&self.bitmaps[self.pages[index].planes[plane as usize]? as usize])
    }

    /// Makes one if there is none, and notes that these words of it are in use.
    #[inline(always)]
    fn bitmap(&mut self, plane: Plane, target: usize, page: u64, words: &Range<usize>) -> &mut Bitmap {
        let known = self.guessed(page).and_then(|index| self.pages[index].planes[plane as usize]);
        let index = known.unwrap_or_else(|| self.add(plane, target, page, words.start));
        let bitmap = &mut self.bitmaps[index as usize];
        bitmap.used = bitmap.used.start.min(words.start)..bitmap.used.end.max(words.end);
        bitmap
    }

    #[inline(never)]
    fn add(&mut self, plane: Plane, target: usize, page: u64, word: usize) -> u32 {
        let index = self.guessed(page).unwrap_or_else(|| {
            *self.by_number.entry(page).or_insert_with(|| {
                self.pages.push(Page { number: page, target, planes: [None; PLANES] });
                self.pages.len() as u32 - 1
            }) as usize
        });
        self.recent[guess_for(page, RECENT)].set(index as u32);
        *self.pages[index].planes[plane as usize].get_or_insert_with(|| {
            if self.in_use == self.bitmaps.len() {
                self.bitmaps.push(Bitmap { used: 0..0, bits: vec![0; WORDS] });
            }
            self.bitmaps[self.in_use].used = word..word;
            self.in_use += 1;
            self.in_use as u32 - 1
        })
    }

    #[inline(always)]
    pub fn insert(&mut self, plane: Plane, target: usize, bytes: Bytes) {
        let mut start = bytes.start;
        while start < bytes.end {
            let last = (start | (PAGE - 1)).min(bytes.end - 1);
            let (low, high) = (!0 << (start % 64), !0 >> (63 - last % 64));
            let words = (start % PAGE / 64) as usize..(last % PAGE / 64) as usize + 1;
            match &mut self.bitmap(plane, target, start / PAGE, &words).bits[words] {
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
    pub fn start_inline_check(&mut self, plane: Plane, target: usize, page: u64) -> *mut u64 {
        self.bitmap(plane, target, page, &(0..WORDS)).bits.as_mut_ptr()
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
        for Page { number, target, planes } in &self.pages {
            let shared = Plane::SHARED.map(|plane| planes[plane as usize].map(|index| &self.bitmaps[index as usize]));
            if shared.iter().any(Option::is_some) {
                visit(*target, *number, shared);
            }
        }
    }

    pub fn clear(&mut self) {
        if self.pages.is_empty() {
            return;
        }
        for Bitmap { used, bits } in &mut self.bitmaps[..std::mem::take(&mut self.in_use)] {
            match &mut bits[used.clone()] {
                [only] => *only = 0,
                words => words.fill(0),
            }
        }
        self.pages.clear();
        self.by_number.clear();
    }

    /// The pages that it has room for.
    pub fn capacity(&self) -> usize {
        self.bitmaps.len()
    }
}
