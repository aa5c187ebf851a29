//! The bytes that the operands of one directive have moved so far.

use std::collections::BTreeMap;
use std::ops::Range;

/// The bytes that a directive has dealt with so far: the end of each range, by its start.
#[derive(Default)]
pub struct Claimed(BTreeMap<u64, u64>);

impl Claimed {
    pub fn holds(&self, address: u64) -> bool {
        self.0.range(..=address).next_back().is_some_and(|(_, &end)| address < end)
    }

    /// Returns the parts of the range that were still free.
    pub fn claim(&mut self, range: Range<u64>) -> Vec<Range<u64>> {
        let (mut free, mut end) = (Vec::new(), range.end);
        for (&taken, &taken_end) in self.0.range(..range.end).rev().take_while(|(_, end)| **end > range.start) {
            free.push(taken_end..end);
            end = taken;
        }
        free.push(range.start..end);
        free.retain(|part| !part.is_empty());
        free.reverse();
        self.0.extend(free.iter().map(|part| (part.start, part.end)));
        free
    }
}

#[test]
fn each_byte_is_claimed_once() {
    let mut claimed = Claimed::default();
    let mut claim = |range| Vec::from_iter(claimed.claim(range).into_iter().map(|part| (part.start, part.end)));
    assert_eq!([claim(10..20), claim(30..40), claim(12..18)], [vec![(10, 20)], vec![(30, 40)], vec![]]);
    assert_eq!(claim(5..45), [(5, 10), (20, 30), (40, 45)]);
    assert_eq!(claim(0..46), [(0, 5), (45, 46)]);
}
