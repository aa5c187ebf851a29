//! A set of bytes that can tell that a part of it has not changed.

use crate::bytes::{ByteSet, Bytes, PAGE};

const REGION: u64 = 1 << 30;
const COUNTERS: usize = 251;

pub struct RevisedSet {
    set: ByteSet,
    /// Each counts the changes to some regions.
    changes: Box<[u64; COUNTERS]>,
}

impl Default for RevisedSet {
    fn default() -> Self {
        Self { set: ByteSet::default(), changes: Box::new([0; COUNTERS]) }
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
        self.revise(&range).insert(range);
    }

    pub fn remove(&mut self, range: Bytes) {
        self.revise(&range).remove(range);
    }

    pub fn union(&mut self, bytes: &ByteSet) {
        self.revise_all(bytes).union(bytes);
    }

    pub fn subtract(&mut self, bytes: &ByteSet) {
        self.revise_all(bytes).subtract(bytes);
    }
}
