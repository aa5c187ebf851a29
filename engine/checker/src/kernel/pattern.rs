//! What a launch with no defect has read and written. One that makes the same accesses has no race either, so only the
//! state of those bytes is left to check, and that can be done before it runs.

use super::pages::sole_mapping;
use super::run::Kind;
use super::tally::{BlockAccess, Sets, Tally};
use super::{LaunchWatch, lock};
use crate::bytes::{ByteSet, Bytes, PAGE, Page};
use crate::memory::Block;
use accscope_device::watch::{Move, OnAllThreads};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// A thread takes this many pages at a time.
const PORTION: usize = 256;

pub struct Pattern {
    blocks: Vec<BlockUse>,
    footprint: Sets,
    /// Atomics and accscope's own code may read these too.
    also_read: ByteSet,
    reach: FxHashMap<BlockAccess, Bytes>,
    written_by_helpers: ByteSet,
}

struct BlockUse {
    block: Block,
    pages: Vec<u64>,
    /// The block's revision when all that is read was last found set, and nothing that is written was news.
    settled_at: Option<u64>,
}

impl Pattern {
    fn reads(&self, page: u64, bytes: &Page) -> bool {
        [&self.footprint.read, &self.also_read].iter().any(|set| set.page(page).is_some_and(|it| it.intersects(bytes)))
    }

    pub fn move_block(&mut self, Move { from, to }: Move) {
        let Some(BlockUse { block, pages, settled_at }) = self.blocks.iter_mut().find(|it| it.block.address == from)
        else {
            return;
        };
        let (distance, Sets { read, written, atomic, .. }) = (to.wrapping_sub(from), &mut self.footprint);
        let moved = |page: u64| (page * PAGE).wrapping_add(distance) / PAGE;
        for set in [read, written, atomic, &mut self.also_read, &mut self.written_by_helpers] {
            set.move_pages(block.range(), moved);
        }
        pages.iter_mut().for_each(|page| *page = moved(*page));
        (block.address, *settled_at) = (to, None);
        for (reach, bytes) in Vec::from_iter(self.reach.extract_if(|reach, _| reach.block == from)) {
            self.reach.insert(
                BlockAccess { block: to, ..reach },
                bytes.start.wrapping_add(distance)..bytes.end.wrapping_add(distance),
            );
        }
    }

    pub fn bytes(&self) -> u64 {
        let Sets { read, written, atomic, .. } = &self.footprint;
        let sets: u64 = [read, written, atomic, &self.also_read].map(ByteSet::memory_bytes).iter().sum();
        let pages: usize = self.blocks.iter().map(|it| size_of_val(it) + size_of_val(&it.pages[..])).sum();
        sets + (pages + self.reach.len() * size_of::<(BlockAccess, Bytes)>()) as u64
    }
}

impl LaunchWatch<'_> {
    /// After a launch that has kept every byte. `None` if it was found harmless only for the values that it stored.
    pub(super) fn make_pattern(&self) -> Option<Pattern> {
        let tally = lock(&self.tally);
        let Tally { footprint, reach, written_by_helpers, .. } = tally.as_ref().filter(|it| it.rests_on_addresses())?;
        let mut also_read = footprint.atomic.clone();
        for (reach, bytes) in reach.iter().filter(|(reach, _)| reach.kind == Kind::Read) {
            if self
                .instructions
                .known(reach.place)
                .is_none_or(|it| it.in_helper || it.in_atomic || it.location.is_none())
            {
                also_read.insert(bytes.clone());
            }
        }
        let mut pages =
            [&footprint.read, &footprint.written, &also_read].map(|set| set.pages_in(&(0..u64::MAX))).concat();
        pages.sort_unstable();
        pages.dedup();
        let blocks = BTreeSet::from_iter(&tally.as_ref()?.blocks).into_iter().map(|address| {
            let block = self.memory.blocks[address];
            let [first, end] = [block.pages().start, block.pages().end].map(|at| pages.partition_point(|&it| it < at));
            BlockUse { block, pages: pages[first..end].into(), settled_at: None }
        });
        let (footprint, reach, written_by_helpers) = (footprint.clone(), reach.clone(), written_by_helpers.clone());
        Some(Pattern { blocks: blocks.collect(), footprint, also_read, reach, written_by_helpers })
    }

    /// Makes the tally of a launch with this pattern, unless it would read bytes that are unset or stale.
    pub(super) fn follow_pattern(&mut self, pattern: &mut Pattern, on_all_threads: OnAllThreads) -> Option<()> {
        let mut portions = Vec::new();
        for BlockUse { block, pages, settled_at } in &pattern.blocks {
            let block = self.memory.blocks.get(&block.address).filter(|now| now.is_like(block))?;
            let is_settled = *settled_at == Some(self.memory.revision(block.range()));
            portions.extend(pages.chunks(PORTION).map(|pages| (block, is_settled, pages)));
        }
        let (next, objects, news) = (AtomicUsize::new(0), AtomicBool::new(false), Mutex::new(ByteSet::default()));
        let examine = || {
            while let Some(&(block, is_settled, pages)) = portions.get(next.fetch_add(1, Relaxed)) {
                match self.examine(pattern, block, pages, is_settled) {
                    Some(found) if found.is_empty() => {}
                    Some(mut found) => lock(&news).absorb(&mut found),
                    None => objects.store(true, Relaxed),
                }
            }
        };
        let pages: usize = portions.iter().map(|(.., pages)| pages.len()).sum();
        if pages > PORTION {
            on_all_threads(&examine)
        } else {
            examine()
        }
        (!objects.into_inner()).then_some(())?;
        let written = std::mem::take(&mut *lock(&news));
        for BlockUse { block, pages, settled_at } in &mut pattern.blocks {
            let has_news = !written.is_empty() && pages.iter().any(|&page| written.page(page).is_some());
            *settled_at = (!has_news).then(|| self.memory.revision(block.range()));
        }
        *lock(&self.tally) = Some(Tally {
            footprint: if self.meets_queues { pattern.footprint.clone() } else { Sets { written, ..Sets::default() } },
            reach: pattern.reach.clone(),
            written_by_helpers: pattern.written_by_helpers.clone(),
            ..Tally::default()
        });
        Some(())
    }

    /// The written bytes that are news. `None` if a read would be a defect.
    fn examine(&self, pattern: &Pattern, block: &Block, pages: &[u64], is_settled: bool) -> Option<ByteSet> {
        let (mapping, mut news) = (sole_mapping(self.memory, block), ByteSet::default());
        for &page in pages {
            if self.is_as_left(mapping, block.distance_to_storage(), page) && is_settled {
                continue;
            }
            let is_read = pattern.reads(page, &Page::Full);
            let stale = is_read.then(|| self.host_changes(mapping, block.distance_to_storage(), page)).flatten();
            if stale.as_ref().into_iter().chain(self.memory.unset.page(page)).any(|bytes| pattern.reads(page, bytes)) {
                return None;
            }
            for set in [&pattern.footprint.written, &pattern.footprint.atomic].into_iter().filter(|_| !is_settled) {
                let changed = set.page(page).filter(|changed| self.is_news(mapping, page, &changed.bits()));
                changed.inspect(|changed| news.insert_page(page, changed));
            }
        }
        Some(news)
    }
}
