//! Host memory that device code may use directly, which is all of it with managed memory, and otherwise what is pinned.
//!
//! The kernel's list of the process's mappings is read when a launch first leaves device memory, and each mapping
//! becomes a block. So a wild pointer is a fault in the kernel, and never a signal.

use crate::memory::{Block, Kind, MARK_SPAN, Storage};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

const PAGE: u64 = 4096;

struct Mapping {
    start: u64,
    end: u64,
    writable: bool,
    /// The footprint bitmap, made on first use.
    marks: OnceLock<Option<Storage>>,
}

/// For one launch.
#[derive(Default)]
pub struct HostMemory {
    /// In order of address.
    mappings: OnceLock<Vec<Mapping>>,
    /// The only pages that may be used, in order and apart.
    bounds: Option<Vec<Range<u64>>>,
}

fn read_mappings() -> Vec<Mapping> {
    let text = std::fs::read("/proc/self/maps").unwrap_or_default();
    let parse = |line: &str| {
        let (range, rights) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|digits| u64::from_str_radix(digits, 16).ok());
        // The kernel's own pages, such as `[vvar]`, can raise a signal although they are readable.
        (rights.starts_with('r') && !line.contains(" [v")).then_some(())?;
        Some(Mapping { start: start?, end: end?, writable: rights.starts_with("rw"), marks: OnceLock::new() })
    };
    String::from_utf8_lossy(&text).lines().filter_map(parse).collect()
}

impl HostMemory {
    /// The pages that hold some ranges, which are given as the bytes at each address.
    pub fn within(ranges: &BTreeMap<u64, u64>) -> HostMemory {
        let mut bounds: Vec<Range<u64>> = Vec::new();
        for (&start, &bytes) in ranges {
            let pages = start / PAGE * PAGE..(start + bytes).checked_next_multiple_of(PAGE).unwrap_or(u64::MAX);
            let start = bounds.pop_if(|last| last.end >= pages.start).map_or(pages.start, |last| last.start);
            bounds.push(start..pages.end);
        }
        HostMemory { bounds: Some(bounds), ..HostMemory::default() }
    }

    fn usable_mappings(&self) -> Vec<Mapping> {
        let Some(bounds) = &self.bounds else { return read_mappings() };
        let parts = |Mapping { start, end, writable, .. }| {
            let parts = bounds.iter().map(move |it| (it.start.max(start), it.end.min(end)));
            parts.map(move |(start, end)| Mapping { start, end, writable, marks: OnceLock::new() })
        };
        read_mappings().into_iter().flat_map(parts).filter(|part| part.start < part.end).collect()
    }

    #[inline(never)]
    pub fn block(&self, address: u64, write: bool) -> Option<Block> {
        let mappings = self.mappings.get_or_init(|| self.usable_mappings());
        let mapping = mappings.get(mappings.partition_point(|mapping| mapping.end <= address))?;
        let Mapping { start, end, .. } = *Some(mapping).filter(|it| it.start <= address && (it.writable || !write))?;
        let marks = mapping.marks.get_or_init(|| Storage::new(((end - start) / MARK_SPAN * 16) as usize)).as_ref()?;
        let host = std::ptr::with_exposed_provenance_mut(start as usize);
        Some(Block { start, host, bytes: end - start, kind: Kind::Fixed, marks: marks.host().cast(), ..Block::NONE })
    }

    /// The pages that these words of footprint bitmaps stand for, in order.
    pub fn pages(&self, words: impl Iterator<Item = usize>) -> Vec<u64> {
        let mappings = self.mappings.get().into_iter().flatten();
        let used: Vec<_> =
            mappings.filter_map(|mapping| Some((mapping, mapping.marks.get()?.as_ref()?.host().addr()))).collect();
        let page_of = |word: usize| {
            used.iter().find_map(|&(mapping, marks)| {
                let offset = (word.checked_sub(marks)? as u64 / 16).checked_mul(MARK_SPAN)?;
                (offset < mapping.end - mapping.start).then(|| (mapping.start + offset) / PAGE * PAGE)
            })
        };
        let mut pages: Vec<u64> = words.filter_map(page_of).collect();
        pages.sort_unstable();
        pages.dedup();
        pages
    }
}
