//! A map that keeps its entries in the order of their first use.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::hash::Hash;

/// A directive names the same things in the same order on every call, so most look-ups need no hash.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "K: Deserialize<'de> + Eq + std::hash::Hash, V: Deserialize<'de>"))]
pub(crate) struct ByFirstUse<K, V> {
    pub entries: Vec<(K, V)>,
    places: FxHashMap<K, usize>,
    last: usize,
}

impl<K: Copy + Eq + Hash, V> ByFirstUse<K, V> {
    #[inline(always)]
    pub fn entry(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        let is_at = |place: &usize| self.entries.get(*place).is_some_and(|entry| entry.0 == key);
        self.last = [self.last, self.last + 1].into_iter().find(is_at).unwrap_or_else(|| self.place(key, new));
        &mut self.entries[self.last].1
    }

    #[inline(never)]
    fn place(&mut self, key: K, new: impl FnOnce() -> V) -> usize {
        *self.places.entry(key).or_insert_with(|| {
            self.entries.push((key, new()));
            self.entries.len() - 1
        })
    }
}
