//! Sets of byte addresses: a bit for each byte, kept only for pages that are partly in the set.

use rustc_hash::FxHashMap;
use std::ops::Range;

pub const LARGEST_SCALAR: u64 = 16;
pub const PAGE: u64 = 4096;
pub const WORDS: usize = 64;

pub type Bytes = Range<u64>;
/// One page's bits in full.
pub type Bits = [u64; WORDS];

#[derive(Clone, Debug)]
pub enum Page {
    Full,
    /// Words outside `first..first + words.len()` are zero, so a small object costs a word or two.
    Part {
        first: usize,
        words: Vec<u64>,
    },
}

/// The pages that a range touches, each with the offsets inside it.
pub fn by_page(range: Bytes) -> impl Iterator<Item = (u64, Range<usize>)> {
    let pages = if range.is_empty() { 0..0 } else { range.start / PAGE..(range.end - 1) / PAGE + 1 };
    pages.map(move |page| {
        let base = page * PAGE;
        (page, range.start.saturating_sub(base) as usize..(range.end - base).min(PAGE) as usize)
    })
}

/// The words that offsets in a page touch, each with its bits.
pub fn by_word(offsets: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (offsets.start / 64, (offsets.end - 1) / 64);
    (first..last + 1).map(move |word| {
        let low = if word == first { !0 << (offsets.start % 64) } else { !0 };
        let high = if word == last { !0 >> (63 - (offsets.end - 1) % 64) } else { !0 };
        (word, low & high)
    })
}

/// The page, word and bits of a range that lies in one word, as a single element does.
#[inline]
fn in_one_word(range: &Bytes) -> Option<(u64, usize, u64)> {
    let (bit, bytes) = (range.start % 64, range.end.wrapping_sub(range.start));
    (bytes.wrapping_sub(1) < 64 - bit)
        .then(|| (range.start / PAGE, (range.start % PAGE / 64) as usize, !0 >> (64 - bytes) << bit))
}

pub fn overlap(a: &Bytes, b: &Bytes) -> Option<Bytes> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

impl Page {
    const EMPTY: Page = Page::Part { first: 0, words: Vec::new() };

    /// `None` for no bytes.
    pub fn from_bits(bits: &[u64], first: usize) -> Option<Page> {
        if bits == [0; WORDS] {
            return None;
        }
        let start = bits.iter().position(|&word| word != 0)?;
        let end = bits.iter().rposition(|&word| word != 0)? + 1;
        if bits == [!0; WORDS] {
            return Some(Page::Full);
        }
        Some(Page::Part { first: first + start, words: bits[start..end].to_vec() })
    }

    /// The index of the first word that may have bits, and the words from there.
    #[inline]
    pub fn window(&self) -> (usize, &[u64]) {
        match self {
            Page::Full => (0, &[!0; WORDS]),
            Page::Part { first, words } => (*first, words),
        }
    }

    #[inline]
    pub fn word(&self, index: usize) -> u64 {
        let (first, words) = self.window();
        words.get(index.wrapping_sub(first)).copied().unwrap_or(0)
    }

    pub fn bits(&self) -> Bits {
        let (mut bits, (first, words)) = ([0; WORDS], self.window());
        bits[first..first + words.len()].copy_from_slice(words);
        bits
    }

    fn words_mut(&mut self, wanted: Range<usize>) -> &mut [u64] {
        match self {
            Page::Part { first, words } if words.is_empty() => (*first, *words) = (wanted.start, vec![0; wanted.len()]),
            Page::Part { first, words } if *first <= wanted.start && wanted.end <= *first + words.len() => {}
            _ => *self = Page::Part { first: 0, words: self.bits().to_vec() },
        }
        let Page::Part { first, words } = self else { unreachable!("a full page was just spelled out") };
        &mut words[wanted.start - *first..wanted.end - *first]
    }

    fn insert(&mut self, offsets: Range<usize>) {
        if offsets.len() == PAGE as usize {
            *self = Page::Full;
        } else if !matches!(self, Page::Full) {
            let words = self.words_mut(offsets.start / 64..offsets.end.div_ceil(64));
            let (low, high) = (!0 << (offsets.start % 64), !0 >> (63 - (offsets.end - 1) % 64));
            match words {
                [only] => *only |= low & high,
                [first, middle @ .., last] => {
                    (*first, *last) = (*first | low, *last | high);
                    middle.fill(!0);
                }
                [] => {}
            }
        }
    }

    fn union(&mut self, other: &Page) {
        let (first, theirs) = other.window();
        if matches!(other, Page::Full) {
            *self = Page::Full;
        } else if !matches!(self, Page::Full) {
            let ours = self.words_mut(first..first + theirs.len());
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs);
            let (_, words) = self.window();
            if words.len() == WORDS && words[WORDS - 1] == !0 && words.iter().all(|&word| word == !0) {
                *self = Page::Full;
            }
        }
    }

    /// Our words and theirs, where both have any, and the index of the first.
    fn beside<'a>(&'a self, other: &'a Page) -> (usize, &'a [u64], &'a [u64]) {
        let ((a, ours), (b, theirs)) = (self.window(), other.window());
        let (start, end) = (a.max(b), (a + ours.len()).min(b + theirs.len()));
        if start < end { (start, &ours[start - a..end - a], &theirs[start - b..end - b]) } else { (0, &[], &[]) }
    }

    pub fn intersects(&self, other: &Page) -> bool {
        let (_, ours, theirs) = self.beside(other);
        ours.iter().zip(theirs).fold(0, |any, (ours, theirs)| any | ours & theirs) != 0
    }

    fn intersection(&self, other: &Page) -> Option<Page> {
        if !self.intersects(other) {
            return None;
        }
        let (first, ours, theirs) = self.beside(other);
        Page::from_bits(&ours.iter().zip(theirs).map(|(ours, theirs)| ours & theirs).collect::<Vec<_>>(), first)
    }

    fn without(&self, other: &Page) -> Option<Page> {
        if matches!(other, Page::Full) {
            return None;
        }
        let (mut bits, (first, theirs)) = (self.bits(), other.window());
        bits[first..].iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours &= !theirs);
        Page::from_bits(&bits, 0)
    }

    /// Calls `visit` with each longest run of offsets, in order.
    pub fn for_each_run(&self, mut visit: impl FnMut(Range<u64>)) {
        let Page::Part { first, words } = self else { return visit(0..PAGE) };
        let mut open = None;
        for (index, &word) in words.iter().enumerate() {
            let mut edges = word ^ (word << 1 | u64::from(open.is_some()));
            while edges != 0 {
                let at = (first + index) as u64 * 64 + u64::from(edges.trailing_zeros());
                match open.take() {
                    Some(start) => visit(start..at),
                    None => open = Some(at),
                }
                edges &= edges - 1;
            }
        }
        if let Some(start) = open {
            visit(start..(first + words.len()) as u64 * 64);
        }
    }
}

/// No page in it is empty.
#[derive(Clone, Debug, Default)]
pub struct ByteSet(FxHashMap<u64, Page>);

impl From<Bytes> for ByteSet {
    fn from(range: Bytes) -> ByteSet {
        let mut set = ByteSet::default();
        set.insert(range);
        set
    }
}

impl ByteSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn page(&self, page: u64) -> Option<&Page> {
        self.0.get(&page)
    }

    pub fn pages(&self) -> impl Iterator<Item = (u64, &Page)> {
        self.0.iter().map(|(&number, page)| (number, page))
    }

    #[inline]
    pub fn insert(&mut self, range: Bytes) {
        if let Some((page, word, bits)) = in_one_word(&range)
            && let Some(Page::Part { first, words }) = self.0.get_mut(&page)
            && let Some(word) = words.get_mut(word.wrapping_sub(*first))
        {
            return *word |= bits;
        }
        self.insert_anywhere(range);
    }

    #[inline(never)]
    fn insert_anywhere(&mut self, range: Bytes) {
        for (page, offsets) in by_page(range) {
            self.0.entry(page).or_insert(Page::EMPTY).insert(offsets);
        }
    }

    pub fn insert_page(&mut self, number: u64, page: &Page) {
        self.0.entry(number).and_modify(|ours| ours.union(page)).or_insert_with(|| page.clone());
    }

    pub fn remove_page(&mut self, number: u64) -> Option<Page> {
        self.0.remove(&number)
    }

    /// Gives other numbers to our pages that a range touches.
    pub fn move_pages(&mut self, range: Bytes, moved: impl Fn(u64) -> u64) {
        for number in self.pages_in(&range) {
            self.remove_page(number).map(|page| self.0.insert(moved(number), page));
        }
    }

    /// Our pages that a range touches, in order, at a cost that the smaller of the two decides.
    pub fn pages_in(&self, range: &Bytes) -> Vec<u64> {
        let wanted = range.start / PAGE..range.end.div_ceil(PAGE);
        if wanted.end.saturating_sub(wanted.start) <= self.0.capacity() as u64 {
            return wanted.filter(|page| self.0.contains_key(page)).collect();
        }
        let mut pages: Vec<u64> = self.0.keys().copied().filter(|page| wanted.contains(page)).collect();
        pages.sort_unstable();
        pages
    }

    pub fn remove(&mut self, range: Bytes) {
        if range.end.saturating_sub(range.start) <= PAGE {
            return by_page(range).for_each(|(page, offsets)| self.remove_offsets(page, offsets));
        }
        for page in self.pages_in(&range) {
            let inside = range.start.max(page * PAGE)..range.end.min((page + 1) * PAGE);
            by_page(inside).for_each(|(page, offsets)| self.remove_offsets(page, offsets));
        }
    }

    fn remove_offsets(&mut self, number: u64, offsets: Range<usize>) {
        let Some(page) = self.0.get_mut(&number) else { return };
        if offsets.len() < PAGE as usize {
            let (first, words) = page.window();
            let held = offsets.start.max(first * 64)..offsets.end.min((first + words.len()) * 64);
            if held.is_empty() {
                return;
            }
            let words = page.words_mut(held.start / 64..held.end.div_ceil(64));
            words.iter_mut().zip(by_word(held)).for_each(|(word, (_, bits))| *word &= !bits);
            if page.window().1.iter().rev().any(|&word| word != 0) {
                return;
            }
        }
        self.0.remove(&number);
    }

    /// The lowest address of the range that is in the set.
    pub fn first_in(&self, range: Bytes) -> Option<u64> {
        if self.is_empty() {
            return None;
        }
        by_page(range).find_map(|(number, offsets)| {
            let page = self.page(number)?;
            by_word(offsets).find_map(|(word, bits)| {
                let found = page.word(word) & bits;
                (found != 0).then(|| number * PAGE + word as u64 * 64 + u64::from(found.trailing_zeros()))
            })
        })
    }

    pub fn touches(&self, range: Bytes) -> bool {
        self.first_in(range).is_some()
    }

    #[inline]
    pub fn covers(&self, range: Bytes) -> bool {
        match in_one_word(&range) {
            Some((page, word, bits)) => self.page(page).is_some_and(|page| page.word(word) & bits == bits),
            None => self.covers_anywhere(range),
        }
    }

    #[inline(never)]
    fn covers_anywhere(&self, range: Bytes) -> bool {
        by_page(range).all(|(number, offsets)| match self.page(number) {
            None => false,
            Some(Page::Full) => true,
            Some(page) => by_word(offsets).all(|(word, bits)| page.word(word) & bits == bits),
        })
    }

    pub fn union(&mut self, other: &ByteSet) {
        other.pages().for_each(|(number, page)| self.insert_page(number, page));
    }

    /// Moves all of `other` into this set.
    pub fn absorb(&mut self, other: &mut ByteSet) {
        for (number, page) in other.0.drain() {
            match self.0.get_mut(&number) {
                Some(ours) => ours.union(&page),
                None => drop(self.0.insert(number, page)),
            }
        }
    }

    pub fn subtract(&mut self, other: &ByteSet) {
        let (few, many) = if self.0.len() < other.0.len() { (&*self, other) } else { (other, &*self) };
        let common: Vec<u64> = few.0.keys().copied().filter(|page| many.0.contains_key(page)).collect();
        for number in common {
            if self.0[&number].intersects(&other.0[&number]) {
                match self.0[&number].without(&other.0[&number]) {
                    Some(rest) => self.0.insert(number, rest),
                    None => self.0.remove(&number),
                };
            }
        }
    }

    pub fn difference(&self, other: &ByteSet) -> ByteSet {
        let rest = |(number, page): (u64, &Page)| match other.page(number) {
            Some(theirs) => Some((number, page.without(theirs)?)),
            None => Some((number, page.clone())),
        };
        ByteSet(self.pages().filter_map(rest).collect())
    }

    pub fn intersection(&self, other: &ByteSet) -> ByteSet {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        let both = |(number, page): (u64, &Page)| Some((number, page.intersection(many.page(number)?)?));
        ByteSet(few.pages().filter_map(both).collect())
    }

    /// The part of the set that lies in a range.
    pub fn within(&self, range: Bytes) -> ByteSet {
        let mut part = ByteSet(self.pages_in(&range).into_iter().map(|page| (page, self.0[&page].clone())).collect());
        part.remove(range.start / PAGE * PAGE..range.start);
        part.remove(range.end..range.end.next_multiple_of(PAGE));
        part
    }

    /// Calls `visit` with runs of bytes, in order. A run ends at the end of its page.
    pub fn for_each_run(&self, mut visit: impl FnMut(Bytes)) {
        for number in self.pages_in(&(0..u64::MAX)) {
            self.0[&number].for_each_run(|run| visit(number * PAGE + run.start..number * PAGE + run.end));
        }
    }

    /// The same bytes, `distance` further on (wrapping).
    pub fn shifted(&self, distance: u64) -> ByteSet {
        let mut moved = ByteSet::default();
        self.for_each_run(|run| moved.insert(run.start.wrapping_add(distance)..run.end.wrapping_add(distance)));
        moved.0.values_mut().filter(|page| page.window().1 == [!0; WORDS]).for_each(|page| *page = Page::Full);
        moved
    }

    pub fn first(&self) -> Option<u64> {
        let page = self.0.keys().min()? * PAGE;
        self.first_in(page..page + PAGE)
    }

    pub fn memory_bytes(&self) -> u64 {
        let words = |page: &Page| if let Page::Part { words, .. } = page { words.len() } else { 0 };
        self.0.values().map(|page| size_of::<(u64, Page)>() + 8 * words(page)).sum::<usize>() as u64
    }

    pub fn count(&self) -> u64 {
        self.0.values().flat_map(|page| page.window().1).map(|word| u64::from(word.count_ones())).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    fn range() -> impl Strategy<Value = Bytes> {
        (0..3 * PAGE, prop_oneof![0..20u64, 0..2 * PAGE]).prop_map(|(start, bytes)| start..start + bytes)
    }

    fn sets() -> impl Strategy<Value = (ByteSet, BTreeSet<u64>)> {
        prop::collection::vec((range(), prop::bool::weighted(0.7)), 0..6).prop_map(|edits| {
            let (mut set, mut model) = (ByteSet::default(), BTreeSet::new());
            for (range, insert) in edits {
                if insert {
                    model.extend(range.clone());
                    set.insert(range);
                } else {
                    model.retain(|byte| !range.contains(byte));
                    set.remove(range);
                }
            }
            (set, model)
        })
    }

    fn members(set: &ByteSet) -> BTreeSet<u64> {
        let mut members = BTreeSet::new();
        set.for_each_run(|run| members.extend(run));
        assert_eq!((set.is_empty(), set.first()), (members.is_empty(), members.first().copied()));
        assert_eq!(set.count(), members.len() as u64);
        members
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn agrees_with_a_plain_set((a, model_a) in sets(), (b, model_b) in sets(), range in range()) {
            let (mut union, mut rest) = (a.clone(), a.clone());
            union.absorb(&mut b.clone());
            rest.subtract(&b);
            prop_assert_eq!(members(&union), &model_a | &model_b);
            prop_assert_eq!(members(&rest), &model_a - &model_b);
            prop_assert_eq!(members(&a.difference(&b)), &model_a - &model_b);
            prop_assert_eq!(members(&a.intersection(&b)), &model_a & &model_b);
            prop_assert_eq!(members(&a.within(range.clone())), model_a.range(range.clone()).copied().collect());
            prop_assert_eq!(members(&a.shifted(77)), model_a.iter().map(|byte| byte + 77).collect());
            prop_assert_eq!(a.first_in(range.clone()), model_a.range(range.clone()).next().copied());
            prop_assert_eq!(a.covers(range.clone()), range.clone().all(|byte| model_a.contains(&byte)));
        }
    }
}
