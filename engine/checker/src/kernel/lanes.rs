//! The lanes of one access, whichever way the simulator gave them.

use super::mask::each_bit;
use super::run::{for_each_piece, hull};
use crate::bytes::Bytes;
use accscope_device::watch::{LANES, Lanes, Values};

pub trait LanesExt {
    fn mask(&self) -> u128;
    /// Visits each lane with its address.
    fn for_each(&self, visit: impl FnMut(u32, u64));
    fn hull(&self, width: u64) -> Bytes;
    fn for_each_piece(&self, width: u64, visit: impl FnMut(Bytes));
    /// The sum of the values written. It is spoiled if lanes write different values to one address.
    fn sum(&self, values: Values, width: u64) -> u64;

    #[inline(always)]
    fn all_pieces(&self, width: u64, mut test: impl FnMut(Bytes) -> bool) -> bool {
        let mut all = true;
        self.for_each_piece(
            width,
            #[inline(always)]
            |piece| all = all && test(piece),
        );
        all
    }
}

impl LanesExt for Lanes<'_> {
    #[inline(always)]
    fn mask(&self) -> u128 {
        match *self {
            Lanes::Run { first, count, .. } => u128::MAX >> (LANES as u32 - count) << first,
            Lanes::Scattered { mask, .. } => mask,
        }
    }

    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(u32, u64)) {
        match *self {
            Lanes::Run { first, count, address, stride } => {
                (0..count).for_each(|n| visit(first + n, address.wrapping_add_signed(stride.wrapping_mul(n.into()))))
            }
            Lanes::Scattered { mask, addresses, .. } => each_bit(mask, |lane| visit(lane, addresses[lane as usize])),
        }
    }

    #[inline(always)]
    fn hull(&self, width: u64) -> Bytes {
        match *self {
            Lanes::Run { count, address, stride, .. } => hull(address, stride, count.into(), width),
            Lanes::Scattered { lowest, highest, .. } => lowest..highest + width,
        }
    }

    #[inline(always)]
    fn for_each_piece(&self, width: u64, mut visit: impl FnMut(Bytes)) {
        match *self {
            Lanes::Run { count, address, stride, .. } => for_each_piece(address, stride, count.into(), width, visit),
            Lanes::Scattered { .. } => self.for_each(|_, address| visit(address..address + width)),
        }
    }

    #[inline(always)]
    fn sum(&self, values: Values, width: u64) -> u64 {
        #[inline(always)]
        fn add<T: Copy + Into<u64>>(lanes: &Lanes, values: &[T], bits: u64) -> u64 {
            let value = |value: &T| (*value).into() & bits;
            match *lanes {
                Lanes::Run { first, count, stride, .. } => {
                    let values = &values[first as usize..][..count as usize];
                    let disagree = stride == 0 && values.iter().any(|other| value(other) != value(&values[0]));
                    // Sums side by side, which the compiler keeps in vectors.
                    let ((chunks, rest), mut sums) = (values.as_chunks::<8>(), [0u64; 8]);
                    for chunk in chunks {
                        for (sum, lane) in sums.iter_mut().zip(chunk) {
                            *sum = sum.wrapping_add(value(lane));
                        }
                    }
                    let sum = sums.iter().fold(u64::from(disagree) << 61, |all, &sum| all.wrapping_add(sum));
                    rest.iter().map(value).fold(sum, u64::wrapping_add)
                }
                Lanes::Scattered { mask, .. } => {
                    let mut sum = 0u64;
                    each_bit(mask, |lane| sum = sum.wrapping_add(value(&values[lane as usize])));
                    sum
                }
            }
        }
        let bits = u64::MAX >> (64 - 8 * width);
        match values {
            Values::Same(value) => (value & bits).wrapping_mul(self.mask().count_ones().into()),
            Values::Narrow(values) => add(self, values, bits),
            Values::Wide(values) => add(self, values, bits),
        }
    }
}
