//! Lanes, masks, and the three forms that a register's contents take.

pub const WARP: usize = 32;
/// The lanes that are stepped together: up to four warps of one worker.
pub const GROUP: usize = 128;
pub const WARPS: usize = GROUP / WARP;

/// One bit per lane of a group.
pub type Mask = u128;

pub fn first_lanes(count: usize) -> Mask {
    if count >= GROUP { Mask::MAX } else { (1 << count) - 1 }
}

pub fn words(mask: Mask) -> [u32; WARPS] {
    [mask as u32, (mask >> 32) as u32, (mask >> 64) as u32, (mask >> 96) as u32]
}

pub fn from_words(words: [u32; WARPS]) -> Mask {
    words.iter().rev().fold(0, |mask, &word| mask << WARP | Mask::from(word))
}

/// The warps that have lanes in `mask`, each with its own part of the mask.
#[inline(always)]
pub fn warps_of(mut mask: Mask) -> impl Iterator<Item = (usize, u32)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        while mask != 0 {
            let (warp, word) = (next % WARPS, mask as u32);
            (next, mask) = (next + 1, mask >> WARP);
            if word != 0 {
                return Some((warp, word));
            }
        }
        None
    })
}

#[inline(always)]
pub fn bits_of(mut word: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize % WARP);
        word &= word.wrapping_sub(1);
        bit
    })
}

#[inline(always)]
pub fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % GROUP);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// As `lanes_of`, for a hot loop: a whole warp's is unrolled. It stops at the first `None`.
#[inline(always)]
pub fn try_each_lane(mask: Mask, mut visit: impl FnMut(usize) -> Option<()>) -> Option<()> {
    for (warp, word) in warps_of(mask) {
        match word {
            u32::MAX => (0..WARP).try_for_each(|bit| visit(warp * WARP + bit))?,
            _ => bits_of(word).try_for_each(|bit| visit(warp * WARP + bit))?,
        }
    }
    Some(())
}

/// The lanes that are running, with what instructions need to know of them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Active {
    pub mask: Mask,
    pub first: usize,
    pub last: usize,
    pub count: usize,
    pub warps: u64,
    /// One bit for each of those warps.
    pub warp_set: usize,
}

impl Active {
    /// `mask` is not empty.
    #[inline(always)]
    pub fn new(mask: Mask) -> Self {
        let [a, b, c, d] = words(mask).map(|word| (u64::from(word) + u64::from(u32::MAX)) >> u32::BITS);
        Self {
            mask,
            first: mask.trailing_zeros() as usize % GROUP,
            last: mask.ilog2() as usize,
            count: mask.count_ones() as usize,
            warps: a + b + c + d,
            warp_set: (a + 2 * b + 4 * c + 8 * d) as usize,
        }
    }

    /// As it lies in memory.
    pub fn words(&self) -> [u64; 8] {
        let Self { mask, first, last, count, warps, warp_set } = *self;
        [mask as u64, (mask >> 64) as u64, first as u64, last as u64, count as u64, warps, warp_set as u64, 0]
    }

    pub fn is_single(&self) -> bool {
        self.count == 1
    }

    /// From the first active warp to the last.
    #[inline(always)]
    pub fn warp_range(&self) -> std::ops::Range<usize> {
        self.first / WARP..self.last % GROUP / WARP + 1
    }

    /// No lane between the first and the last is missing.
    pub fn is_dense(&self) -> bool {
        self.last - self.first + 1 == self.count
    }
}

const _: () = assert!(size_of::<Active>() == size_of::<[u64; 8]>());

/// How a register is stored. Registers of 8 and 16 bits are narrow, and their upper bits mean nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Narrow,
    Wide,
    Flag,
}

impl Class {
    /// Of one lane in a row.
    pub fn bytes(self) -> usize {
        if self == Self::Wide { 8 } else { 4 }
    }

    pub fn truncate(self, bits: u64) -> u64 {
        if self == Self::Narrow { bits & 0xffff_ffff } else { bits }
    }
}

/// Lane `n` holds `base + n * stride`, wrapping at the register's width; or the value is varying, and each lane's
/// lies in the register's row. Most address arithmetic and loop control never leaves the first form.
///
/// A predicate keeps its mask in the same two words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Value {
    pub base: u64,
    pub stride: u64,
}

impl Value {
    pub const VARYING: Self = Self { base: 0, stride: 1 << 63 };

    pub const fn uniform(base: u64) -> Self {
        Self { base, stride: 0 }
    }

    pub fn flags(mask: Mask) -> Self {
        Self { base: mask as u64, stride: (mask >> 64) as u64 }
    }

    pub fn mask(self) -> Mask {
        Mask::from(self.stride) << 64 | Mask::from(self.base)
    }

    pub fn is_uniform(self) -> bool {
        self.stride == 0
    }

    pub fn is_varying(self) -> bool {
        self.stride == Self::VARYING.stride
    }

    pub fn at(self, lane: usize) -> u64 {
        self.base.wrapping_add(self.stride.wrapping_mul(lane as u64))
    }
}

/// What one lane of a register can be read as. `()` stands for an operand that an operation lacks.
///
/// # Safety
/// The type has at most 8 bytes, and every bit pattern is one of its values.
pub unsafe trait Lane: Copy + Default + 'static {
    const CLASS: Class = if size_of::<Self>() == 8 { Class::Wide } else { Class::Narrow };
    const ABSENT: bool = size_of::<Self>() == 0;
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! lanes {
    ($($lane:ty: $of:expr, $bits:expr;)*) => {$(
        // SAFETY: a plain number of at most 8 bytes, or nothing.
        unsafe impl Lane for $lane {
            #[inline(always)]
            fn of(bits: u64) -> Self {
                $of(bits)
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                $bits(self)
            }
        }
    )*};
}

lanes! {
    (): |_| (), |()| 0;
    u8: |bits| bits as u8, u64::from;
    u16: |bits| bits as u16, u64::from;
    u32: |bits| bits as u32, u64::from;
    i32: |bits| bits as i32, |lane| u64::from(lane as u32);
    u64: |bits| bits, |lane| lane;
    i64: |bits| bits as i64, |lane| lane as u64;
    f32: |bits| f32::from_bits(bits as u32), |lane: f32| u64::from(lane.to_bits());
    f64: f64::from_bits, f64::to_bits;
}
