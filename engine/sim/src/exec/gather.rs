//! Requests whose lanes lie anywhere in one block. As offsets of 32 bits, they are checked and counted by vectors.

use super::lanes::{Active, GROUP, WARP, warps_of};
use super::read_ahead::prefetch;
use super::row::{Row, choose};
use super::sectors::{LINE, distinct_nearby};
use crate::memory::{Block, SECTOR};
use std::array::from_fn;
use std::cell::Cell;

/// The offsets of up to a warp's lanes.
pub struct FewOffsets {
    offsets: [u32; WARP],
    count: usize,
    pub lowest: u32,
    pub highest: u32,
    pub sectors: u64,
    pub lines: u64,
}

impl FewOffsets {
    /// `None` unless each access is aligned and inside `block`.
    #[inline(always)]
    pub fn of(addresses: &[Cell<u64>], displacement: u64, block: &Block, width: u64) -> Option<Self> {
        let offset_of = |address: &Cell<u64>| block.offset(address.get().wrapping_add(displacement));
        let (first, count) = (offset_of(addresses.first()?), addresses.len());
        let (mut offsets, mut all_bits, mut last, mut descents) = ([first as u32; WARP], 0, first, 0);
        // They often ascend, as the columns of a sparse matrix do, and are then counted on the way.
        let (mut sectors, mut lines) = (1, 1);
        for (narrow, offset) in offsets.iter_mut().zip(addresses.iter().map(offset_of)) {
            (sectors, lines) = (sectors + u64::from(offset ^ last >= SECTOR), lines + u64::from(offset ^ last >= LINE));
            (*narrow, all_bits, descents) = (offset as u32, all_bits | offset, descents | offset.wrapping_sub(last));
            last = offset;
            prefetch(block.host.wrapping_add(offset as usize));
        }
        let (mut lowest, mut highest) = (first as u32, last as u32);
        if (descents as i64) < 0 {
            (lowest, highest) = offsets.iter().fold((u32::MAX, 0), |(low, high), &it| (low.min(it), high.max(it)));
            let mut sector_of = offsets;
            sector_of.iter_mut().for_each(|offset| *offset /= SECTOR as u32);
            (sectors, lines) = distinct_nearby(&sector_of, count);
        }
        (all_bits >> u32::BITS == 0 && all_bits.is_multiple_of(width) && block.holds(highest.into(), width))
            .then_some(Self { offsets, count, lowest, highest, sectors, lines })
    }

    #[inline(always)]
    pub fn all(&self) -> impl ExactSizeIterator<Item = u64> {
        self.offsets[..self.count].iter().map(|&offset| offset.into())
    }
}

/// The least and the greatest offset, if every active lane's access is aligned and inside `block`, which holds the
/// first lane's. `offsets` gets the offsets of all lanes of the active warps; an idle lane repeats an active one's.
#[inline(always)]
pub fn find_offsets(
    addresses: &Row,
    active: &Active,
    block: &Block,
    width: u64,
    offsets: &Row,
    spare: &Row,
) -> Option<(u32, u32)> {
    let (mut all_bits, mut lowest, mut highest) = (0, u32::MAX, 0);
    for (warp, word) in warps_of(active.mask) {
        let mut from = addresses;
        if word != u32::MAX {
            let (filled, own) = (&spare.warps::<u64>()[warp], addresses.lanes::<u64>());
            let filler = own[(warp * WARP + word.trailing_zeros() as usize) % GROUP].get();
            filled.iter().for_each(|chunk| chunk.set(from_fn(|_| filler)));
            choose(filled, &addresses.warps()[warp], filled, word);
            from = spare;
        }
        let (from, mut narrow) = (&from.lanes::<u64>()[warp * WARP..][..WARP], [0; WARP]);
        // Hiding the length keeps these loops, which the compiler vectorises.
        let lanes = std::hint::black_box(WARP).min(WARP) / 8 * 8;
        for (narrow, address) in narrow[..lanes].iter_mut().zip(from) {
            let offset = block.offset(address.get());
            (all_bits, *narrow) = (all_bits | offset, offset as u32);
        }
        for &offset in &narrow[..lanes] {
            (lowest, highest) = (lowest.min(offset), highest.max(offset));
        }
        offsets.lanes::<u32>()[warp * WARP..].iter().zip(narrow).for_each(|(to, offset)| to.set(offset));
    }
    (all_bits >> u32::BITS == 0 && all_bits.is_multiple_of(width) && block.holds(highest.into(), width))
        .then_some((lowest, highest))
}
