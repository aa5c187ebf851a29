//! Sets of lanes, a bit for each.

/// The lanes of a mask that has no gaps.
#[inline]
pub fn unbroken(mask: u128) -> Option<std::ops::Range<u32>> {
    let (first, end) = (mask.trailing_zeros(), u128::BITS - mask.leading_zeros());
    (mask != 0 && (mask >> first).trailing_ones() == end - first).then_some(first..end)
}

#[inline]
pub fn each_bit(mut mask: u128, mut visit: impl FnMut(u32)) {
    if let Some(lanes) = unbroken(mask) {
        return lanes.for_each(visit);
    }
    for base in [0, 64] {
        let mut half = mask as u64;
        while half != 0 {
            visit(base + half.trailing_zeros());
            half &= half - 1;
        }
        mask >>= 64;
    }
}
