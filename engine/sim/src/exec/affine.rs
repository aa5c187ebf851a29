//! Arithmetic on affine values. Each rule gives the exact result in every active lane, or `None`.

use super::lanes::{Active, Class, Lane, Mask, Value, first_lanes};

pub type Operands = [Value; 3];

/// An integer type, seen as the whole numbers that it holds.
pub trait Whole: Lane {
    /// The values of the first and last active lanes, if the lanes between do not wrap. They lie in between, then.
    fn ends(value: Value, active: &Active) -> Option<(i64, i64)>;
}

macro_rules! whole {
    ($($lane:ty, $signed:ty;)*) => {$(
        impl Whole for $lane {
            #[inline(always)]
            fn ends(value: Value, active: &Active) -> Option<(i64, i64)> {
                let first = i64::try_from(value.at(active.first) as $lane).ok()?;
                let rise = i64::from(value.stride as $signed).checked_mul((active.last - active.first) as i64)?;
                let last = first.checked_add(rise)?;
                <$lane>::try_from(last).is_ok().then_some((first, last))
            }
        }
    )*};
}

whole! { u32, i32; i32, i32; u64, i64; i64, i64; }

#[inline(always)]
fn value<T: Lane>(base: u64, stride: u64) -> Option<Value> {
    let value = Value { base: T::CLASS.truncate(base), stride: T::CLASS.truncate(stride) };
    (!value.is_varying()).then_some(value)
}

#[inline(always)]
pub fn none(_: Operands, _: &Active) -> Option<Value> {
    None
}

#[inline(always)]
pub fn add<T: Lane>([a, b, _]: Operands, _: &Active) -> Option<Value> {
    value::<T>(a.base.wrapping_add(b.base), a.stride.wrapping_add(b.stride))
}

#[inline(always)]
pub fn subtract<T: Lane>([a, b, _]: Operands, _: &Active) -> Option<Value> {
    value::<T>(a.base.wrapping_sub(b.base), a.stride.wrapping_sub(b.stride))
}

/// Also plain multiplication, whose absent third operand is zero.
#[inline(always)]
pub fn multiply_add<T: Lane>([a, b, c]: Operands, _: &Active) -> Option<Value> {
    if !a.is_uniform() && !b.is_uniform() {
        return None;
    }
    let stride = a.stride.wrapping_mul(b.base).wrapping_add(b.stride.wrapping_mul(a.base));
    value::<T>(a.base.wrapping_mul(b.base).wrapping_add(c.base), stride.wrapping_add(c.stride))
}

#[inline(always)]
pub fn shift_left<T: Lane>([a, b, _]: Operands, _: &Active) -> Option<Value> {
    if !b.is_uniform() || b.base >= 64 {
        return None;
    }
    value::<T>(a.base << b.base, a.stride << b.base)
}

#[inline(always)]
pub fn truncate([a, ..]: Operands, _: &Active) -> Option<Value> {
    value::<u32>(a.base, a.stride)
}

#[inline(always)]
pub fn widen<T: Whole>([a, ..]: Operands, active: &Active) -> Option<Value> {
    debug_assert_eq!(T::CLASS, Class::Narrow);
    let (first, _) = T::ends(a, active)?;
    let stride = i64::from(a.stride as i32);
    value::<u64>((first - stride * active.first as i64) as u64, stride as u64)
}

#[inline(always)]
pub fn index(operands @ [_, _, base]: Operands, active: &Active) -> Option<Value> {
    add::<u64>([shift_left::<u64>(operands, active)?, base, base], active)
}

#[inline(always)]
pub fn widened_index(operands @ [_, shift, base]: Operands, active: &Active) -> Option<Value> {
    index([widen::<i32>(operands, active)?, shift, base], active)
}

#[inline(always)]
pub fn leftover([a, divisor, quotient]: Operands, active: &Active) -> Option<Value> {
    let is_known = divisor.is_uniform() && divisor.base != 0;
    multiply_add::<u32>([Value::uniform(divisor.base.wrapping_neg()), quotient, a], active).filter(|_| is_known)
}

/// The quotient, if it is the same in every lane.
#[inline(always)]
pub fn divide<T: Whole>([a, b, _]: Operands, active: &Active) -> Option<Value> {
    let ((first, last), (divisor, _)) = (T::ends(a, active)?, T::ends(b, active)?);
    if !b.is_uniform() || divisor <= 0 || first.min(last) < 0 {
        return None;
    }
    let quotient = first / divisor;
    (0..divisor).contains(&(last - quotient * divisor)).then_some(Value::uniform(quotient as u64))
}

#[inline(always)]
pub fn remainder<T: Whole>(operands @ [a, b, _]: Operands, active: &Active) -> Option<Value> {
    value::<T>(a.base.wrapping_sub(divide::<T>(operands, active)?.base * b.base), a.stride)
}

#[inline(always)]
pub fn shift_right<T: Whole>([a, b, _]: Operands, active: &Active) -> Option<Value> {
    if !b.is_uniform() || b.base >= 32 {
        return None;
    }
    let (first, last) = T::ends(a, active)?;
    let stride = if T::CLASS == Class::Narrow { i64::from(a.stride as i32) } else { a.stride as i64 };
    let stride = match () {
        () if first >> b.base == last >> b.base => 0,
        () if u64::from(stride.trailing_zeros()) >= b.base => stride >> b.base,
        () => return None,
    };
    value::<T>((first >> b.base).wrapping_sub(stride.wrapping_mul(active.first as i64)) as u64, stride as u64)
}

/// A mask that keeps all the bits in which the lanes differ, or none of them.
#[inline(always)]
pub fn and<T: Whole>([a, b, _]: Operands, active: &Active) -> Option<Value> {
    let (first, last) = T::ends(a, active).filter(|_| b.is_uniform())?;
    let differing = u64::MAX.unbounded_shr((first ^ last).leading_zeros());
    match b.base & differing {
        0 => Some(Value::uniform(first as u64 & b.base)),
        kept if kept == differing => value::<T>(a.base.wrapping_sub(first as u64 & !b.base), a.stride),
        _ => None,
    }
}

/// Only `not`, which is `-1 - a`.
#[inline(always)]
pub fn exclusive_or<T: Lane>([a, b, _]: Operands, _: &Active) -> Option<Value> {
    (b == Value::uniform(T::CLASS.truncate(u64::MAX))).then(|| value::<T>(!a.base, a.stride.wrapping_neg()))?
}

/// Whether `a < b`, if all lanes agree.
#[inline(always)]
pub fn less<T: Whole>([a, b, _]: Operands, active: &Active) -> Option<bool> {
    let (a, b) = (T::ends(a, active)?, T::ends(b, active)?);
    ((a.0 < b.0) == (a.1 < b.1)).then_some(a.0 < b.0)
}

/// The lanes in which `a < b`, if the answer changes once between the first active lane and the last.
#[inline(always)]
pub fn less_in<T: Whole>([a, b, _]: Operands, active: &Active) -> Option<Mask> {
    let (a, b, steps) = (T::ends(a, active)?, T::ends(b, active)?, (active.last - active.first) as u64);
    let (first, last) = (b.0.checked_sub(a.0)?, b.1.checked_sub(a.1)?);
    let (way, change) = (first.unsigned_abs().checked_mul(steps)?, first.abs_diff(last));
    match (first > 0, last > 0) {
        (true, false) => Some(first_lanes(active.first + way.div_ceil(change) as usize)),
        (false, true) => Some(!first_lanes(active.first + (way / change) as usize + 1)),
        _ => None,
    }
}

#[inline(always)]
pub fn equal<T: Whole>([a, b, _]: Operands, active: &Active) -> Option<bool> {
    if a.stride == b.stride {
        return Some(a.base == b.base);
    }
    let (a, b) = (T::ends(a, active)?, T::ends(b, active)?);
    (a.0.cmp(&b.0) == a.1.cmp(&b.1)).then_some(a.0 == b.0)
}

#[inline(always)]
pub fn undecided(_: Operands, _: &Active) -> Option<bool> {
    None
}

#[inline(always)]
pub fn minimum<T: Whole>(operands @ [a, b, _]: Operands, active: &Active) -> Option<Value> {
    less::<T>(operands, active).map(|less| if less { a } else { b })
}

#[inline(always)]
pub fn maximum<T: Whole>(operands @ [a, b, _]: Operands, active: &Active) -> Option<Value> {
    less::<T>(operands, active).map(|less| if less { b } else { a })
}
