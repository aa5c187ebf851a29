//! The bytes that one gang has touched. In most blocks they are a few ranges, and where they are not, bitmaps.

use super::footprint::{Footprint, Meeting};
use super::page_bitmaps::PageBitmaps;
use super::plane::{PLANES, Plane};
use crate::bytes::{Bytes, PAGE};

/// With more ranges than this, a block goes over to bitmaps. The second is for ranges that come in no order.
const MOST_RANGES: usize = 4096;
const MOST_RANGES_MOVED: usize = 32;

#[derive(Default)]
struct Block {
    /// By plane, in order and with gaps between.
    ranges: [Vec<Bytes>; PLANES],
    is_used: bool,
    is_in_bitmaps: bool,
}

#[derive(Default)]
pub struct Touched {
    /// By target.
    blocks: Vec<Block>,
    used: Vec<usize>,
    bitmaps: PageBitmaps,
}

impl Touched {
    #[inline(always)]
    pub fn insert(&mut self, plane: Plane, target: usize, bytes: Bytes) {
        match self.blocks.get_mut(target).map(|block| (block.is_in_bitmaps, block.ranges[plane as usize].last_mut())) {
            Some((_, Some(last))) if last.start <= bytes.start && bytes.start <= last.end => {
                last.end = last.end.max(bytes.end)
            }
            Some((true, _)) => self.bitmaps.insert(plane, target, bytes),
            _ => self.insert_range(plane, target, bytes),
        }
    }

    #[inline(always)]
    fn block(&mut self, target: usize) -> &mut Block {
        if self.blocks.len() <= target {
            self.blocks.resize_with(target + 1, Block::default);
        }
        if !std::mem::replace(&mut self.blocks[target].is_used, true) {
            self.used.push(target);
        }
        &mut self.blocks[target]
    }

    #[inline(never)]
    fn insert_range(&mut self, plane: Plane, target: usize, bytes: Bytes) {
        let ranges = &mut self.block(target).ranges[plane as usize];
        if ranges.last().is_none_or(|last| last.end < bytes.start) && ranges.len() < MOST_RANGES {
            return ranges.push(bytes);
        }
        let first = ranges.partition_point(|range| range.end < bytes.start);
        let end = first + ranges[first..].iter().take_while(|range| range.start <= bytes.end).count();
        if first < end {
            ranges[first] = ranges[first].start.min(bytes.start)..ranges[end - 1].end.max(bytes.end);
            ranges.drain(first + 1..end);
        } else {
            ranges.insert(first, bytes);
        }
        if ranges.len() > MOST_RANGES_MOVED && end != first + 1 {
            self.move_to_bitmaps(target);
        }
    }

    fn move_to_bitmaps(&mut self, target: usize) {
        self.block(target).is_in_bitmaps = true;
        for plane in [Plane::Written, Plane::Read, Plane::Atomic, Plane::Aside] {
            self.blocks[target].ranges[plane as usize]
                .drain(..)
                .for_each(|range| self.bitmaps.insert(plane, target, range));
        }
    }

    /// A page's bits, which stay where they are until `clear`.
    pub fn start_inline_check(&mut self, plane: Plane, target: usize, page: u64) -> *mut u64 {
        self.move_to_bitmaps(target);
        self.bitmaps.start_inline_check(plane, target, page)
    }

    #[inline(always)]
    pub fn covers(&self, plane: Plane, target: usize, bytes: Bytes) -> bool {
        let Some(block) = self.blocks.get(target) else { return false };
        match &block.ranges[plane as usize][..] {
            [] => block.is_in_bitmaps && self.bitmaps.covers(plane, bytes),
            [.., last] if last.start <= bytes.start => bytes.end <= last.end,
            ranges => {
                let found = ranges.get(ranges.partition_point(|range| range.end < bytes.end));
                found.is_some_and(|range| range.start <= bytes.start)
            }
        }
    }

    pub fn touches(&self, plane: Plane, target: usize, bytes: Bytes) -> bool {
        let Some(block) = self.blocks.get(target) else { return false };
        let ranges = &block.ranges[plane as usize];
        ranges.get(ranges.partition_point(|range| range.end <= bytes.start)).is_some_and(|it| it.start < bytes.end)
            || block.is_in_bitmaps && self.bitmaps.touches(plane, bytes)
    }

    /// Adds them to their blocks' footprints, and tells of the pages on which other gangs were there before.
    #[inline]
    pub fn add_to<'a>(&mut self, footprint: impl Fn(usize) -> &'a Footprint<'a>, mut meet: impl FnMut(u64, Meeting)) {
        for &target in &self.used {
            let mut left = Plane::SHARED.map(|plane| &self.blocks[target].ranges[plane as usize][..]);
            let mut end = 0;
            while let Some(start) = left.iter().filter_map(|ranges| Some(ranges.first()?.start)).min() {
                let page = start.max(end) / PAGE;
                end = (page + 1) * PAGE;
                let here = left.map(|ranges| &ranges[..ranges.iter().take_while(|range| range.start < end).count()]);
                if !footprint(target).add_if_apart(page, here) {
                    for (plane, ranges) in Plane::SHARED.into_iter().zip(here) {
                        let parts = ranges.iter().map(|range| range.start.max(end - PAGE)..range.end.min(end));
                        parts.for_each(|part| self.bitmaps.insert(plane, target, part));
                    }
                }
                for (left, here) in left.iter_mut().zip(here) {
                    *left = &left[here.len() - usize::from(here.last().is_some_and(|range| range.end > end))..];
                }
            }
        }
        self.bitmaps.for_each_shared_page(|target, page, planes| meet(page, footprint(target).add(page, planes)));
    }

    pub fn clear(&mut self) {
        for target in self.used.drain(..) {
            let block = &mut self.blocks[target];
            block.ranges.iter_mut().for_each(Vec::clear);
            (block.is_used, block.is_in_bitmaps) = (false, false);
        }
        self.bitmaps.clear();
    }

    /// The pages that its bitmaps have room for.
    pub fn capacity(&self) -> usize {
        self.bitmaps.capacity()
    }
}

#[test]
fn ranges_and_bitmaps_hold_the_same_bytes() {
    for spread in [300, 3 * PAGE] {
        let (mut touched, mut model, mut seed) = (Touched::default(), vec![false; 4 * PAGE as usize], 1u64);
        let mut range = || {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % spread..(seed >> 33) % spread + 1 + (seed >> 20) % 24
        };
        for _ in 0..200 {
            let (added, asked) = (range(), range());
            model[added.start as usize..added.end as usize].fill(true);
            touched.insert(Plane::Written, 2, added);
            let bytes = &model[asked.start as usize..asked.end as usize];
            assert_eq!(touched.covers(Plane::Written, 2, asked.clone()), !bytes.contains(&false));
            assert_eq!(touched.touches(Plane::Written, 2, asked), bytes.contains(&true));
        }
        assert_eq!(touched.blocks[2].is_in_bitmaps, spread > PAGE);
    }
}
