//! Ranges of host addresses, each with a value.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Nearly every event names a range by its first byte, which a hash finds. Only the rest pay for a search.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ranges<T> {
    /// By first byte: the length, and the value.
    entries: FxHashMap<u64, (u64, T)>,
    starts: BTreeSet<u64>,
}

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Ranges { entries: FxHashMap::default(), starts: BTreeSet::new() }
    }
}

impl<T> Ranges<T> {
    /// Returns the value of a range that had the same start.
    pub fn insert(&mut self, start: u64, bytes: u64, value: T) -> Option<T> {
        self.starts.insert(start);
        self.entries.insert(start, (bytes, value)).map(|(_, older)| older)
    }

    fn start_of(&self, address: u64) -> Option<u64> {
        if self.entries.contains_key(&address) { Some(address) } else { self.start_before(address) }
    }

    #[inline(never)]
    fn start_before(&self, address: u64) -> Option<u64> {
        self.starts.range(..address).next_back().copied().filter(|start| address - start < self.entries[start].0)
    }

    /// An empty range holds its start.
    #[inline]
    pub fn holding(&self, address: u64) -> Option<&T> {
        let entry = self.entries.get(&address).or_else(|| self.entries.get(&self.start_before(address)?));
        entry.map(|(_, value)| value)
    }

    pub fn holding_mut(&mut self, address: u64) -> Option<&mut T> {
        self.entries.get_mut(&self.start_of(address)?).map(|(_, value)| value)
    }

    pub fn remove_holding(&mut self, address: u64) -> Option<T> {
        let start = self.start_of(address)?;
        self.starts.remove(&start);
        self.entries.remove(&start).map(|(_, value)| value)
    }

    /// In no order.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.entries.values().map(|(_, value)| value)
    }
}

#[test]
fn a_range_holds_its_own_bytes_only() {
    let mut ranges = Ranges::default();
    assert_eq!(
        [ranges.insert(10, 5, 'x'), ranges.insert(20, 0, 'b'), ranges.insert(10, 4, 'a')],
        [None, None, Some('x')]
    );
    let held = [9, 10, 13, 14, 20, 21].map(|address| ranges.holding(address).copied());
    assert_eq!(held, [None, Some('a'), Some('a'), None, Some('b'), None]);
    assert_eq!((ranges.remove_holding(12), ranges.holding(11)), (Some('a'), None));
}
