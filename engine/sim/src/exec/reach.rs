//! How far each instruction reaches in each block, in a launch that is to be remembered.

use crate::memory::slot_of;
use accscope_device::watch::InstructionId;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// From the least byte to the greatest.
pub type Reaches = FxHashMap<(InstructionId, usize), Range<u64>>;

pub fn extend(reaches: &mut Reaches, site: InstructionId, bytes: Range<u64>) {
    let known = reaches.entry((site, slot_of(bytes.start))).or_insert(bytes.clone());
    *known = span(known, &bytes);
}

#[inline(always)]
pub fn span(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}
