//! A set of bytes that can tell that a part of it has not changed.

use crate::bytes::{ByteSet, Bytes, PAGE, overlap};

const REGION: u64 = 1 << 30;
const COUNTERS: usize = 251;
const LARGE: u64 = 256 * PAGE;
const MOST_GAPS: usize = 256;

pub struct RevisedSet {
    set: ByteSet,
    /// Each counts the changes to some regions.
    changes: Box<[u64; COUNTERS]>,
    /// Large ranges that have been removed, and need not be searched again.
    gaps: Vec<Bytes>,
}

impl Default for RevisedSet {
    fn default() -> Self {
        Self { set: ByteSet::default(), changes: Box::new([0; COUNTERS]), gaps: Vec::new() }
    }
}

impl std::ops::Deref for RevisedSet {
    type Target = ByteSet;

    fn deref(&self) -> &ByteSet {
        &self.set
    }
}

fn counters(range: &Bytes) -> impl Iterator<Item = usize> + use<> {
    (range.start / REGION..range.end.div_ceil(REGION)).take(COUNTERS).map(|region| region as usize % COUNTERS)
}

impl RevisedSet {
    /// It grows whenever these bytes may have changed.
    pub fn revision(&self, range: &Bytes) -> u64 {
        counters(range).map(|counter| self.changes[counter]).sum()
    }

    fn revise(&mut self, range: &Bytes) -> &mut ByteSet {
        counters(range).for_each(|counter| self.changes[counter] += 1);
        &mut self.set
    }

    fn revise_all(&mut self, bytes: &ByteSet) -> &mut ByteSet {
        bytes.pages().for_each(|(page, _)| _ = self.revise(&(page * PAGE..(page + 1) * PAGE)));
        &mut self.set
    }

    pub fn insert(&mut self, range: Bytes) {
        self.gaps.retain(|gap| overlap(gap, &range).is_none());
        self.revise(&range).insert(range);
    }

    pub fn remove(&mut self, range: Bytes) {
        if range.end.saturating_sub(range.start) >= LARGE {
            if self.gaps.contains(&range) {
                return;
            }
            self.gaps.truncate(MOST_GAPS);
            self.gaps.push(range.clone());
        }
        self.revise(&range).remove(range);
    }

    pub fn union(&mut self, bytes: &ByteSet) {
        if !bytes.is_empty() {
            self.gaps.clear();
        }
        self.revise_all(bytes).union(bytes);
    }

    pub fn subtract(&mut self, bytes: &ByteSet) {
        self.revise_all(bytes).subtract(bytes);
    }
}

#[test]
fn a_large_range_is_removed_again_once_it_has_gained_bytes() {
    let mut set = RevisedSet::default();
    for add in [RevisedSet::insert, |set: &mut RevisedSet, range: Bytes| set.union(&range.into())] {
        set.remove(0..LARGE);
        add(&mut set, 8..16);
        set.remove(0..LARGE);
        assert!(set.is_empty());
    }
}
