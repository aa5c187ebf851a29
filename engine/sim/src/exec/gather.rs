//! Requests whose lanes lie anywhere in one block. As offsets of 32 bits, they are checked and counted by vectors.

use super::lanes::{Active, GROUP, WARP, warps_of};
use super::row::{Row, choose};
use crate::memory::Block;
use std::array::from_fn;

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
