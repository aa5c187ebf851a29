//! The common arithmetic of PTX, lane by lane.
//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#instructions>

use super::affine::{self, Operands};
use super::elementwise::{Operation, Relation};
use super::lanes::{Active, Mask, Value};

macro_rules! or {
    (, $($default:tt)*) => { $($default)* };
    ($given:ty, $($default:tt)*) => { $given };
}

macro_rules! operations {
    ($($name:ident($a:ident: $A:ty $(, $b:ident: $B:ty $(, $c:ident: $C:ty)?)?) -> $result:ty = $apply:expr,
       $affine:expr $(, vector $vector:expr)? $(, constant $constant:literal)?;)*) => {$(
        operations!(@one $name [$a $(, $b $(, $c)?)?] $A, or!($($B)?, ()), or!($($($C)?)?, ()), $result, $apply, $affine, [$($constant)?] $(, $vector)?);
    )*};
    (@one $name:ident [$a:pat] $($rest:tt)*) => { operations!(@one $name [$a, _, _] $($rest)*); };
    (@one $name:ident [$a:pat, $b:pat] $($rest:tt)*) => { operations!(@one $name [$a, $b, _] $($rest)*); };
    (@one $name:ident [$a:pat, $b:pat, $c:pat] $A:ty, $B:ty, $C:ty, $result:ty, $apply:expr, $affine:expr, [$($constant:literal)?] $(, $vector:expr)?) => {
        pub struct $name;

        impl Operation for $name {
            type A = $A;
            type B = $B;
            type C = $C;
            type Result = $result;
            $(const HAS_CONSTANT: bool = $constant;)?

            #[inline(always)]
            fn apply($a: $A, $b: $B, $c: $C) -> $result {
                $apply
            }

            #[inline(always)]
            fn affine(operands: Operands, active: &Active) -> Option<Value> {
                $affine(operands, active)
            }

            $(#[inline(always)]
            fn apply_in_vector($a: $A, $b: $B, $c: $C) -> $result {
                $vector
            })?
        }
    };
}

/// The low 32 bits of a whole number, without the branches of a saturating cast.
#[inline(always)]
fn low_bits(whole: f64) -> u32 {
    (whole + (3u64 << 51) as f64).to_bits() as u32
}

/// Doubles divide 32-bit integers exactly, and there is no vector instruction for integers.
#[inline(always)]
fn quotient(a: impl Into<f64>, b: impl Into<f64>) -> u32 {
    low_bits((a.into() / b.into()).trunc())
}

/// Unlike `f64::min`, it orders the zeros, as the GPU does.
macro_rules! extreme {
    ($float:ty, $a:ident $beats:tt $b:ident, $join:tt) => {
        if $a == $b { <$float>::from_bits($a.to_bits() $join $b.to_bits()) } else if $a $beats $b || $b.is_nan() { $a } else { $b }
    };
}

operations! {
    Add32(a: u32, b: u32) -> u32 = a.wrapping_add(b), affine::add::<u32>;
    Add64(a: u64, b: u64) -> u64 = a.wrapping_add(b), affine::add::<u64>;
    Subtract32(a: u32, b: u32) -> u32 = a.wrapping_sub(b), affine::subtract::<u32>;
    Subtract64(a: u64, b: u64) -> u64 = a.wrapping_sub(b), affine::subtract::<u64>;
    Multiply32(a: u32, b: u32) -> u32 = a.wrapping_mul(b), affine::multiply_add::<u32>;
    Multiply64(a: u64, b: u64) -> u64 = a.wrapping_mul(b), affine::multiply_add::<u64>;
    MultiplyAdd32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_mul(b).wrapping_add(c), affine::multiply_add::<u32>;
    MultiplyAdd64(a: u64, b: u64, c: u64) -> u64 = a.wrapping_mul(b).wrapping_add(c), affine::multiply_add::<u64>;
    MultiplyHighU32(a: u32, b: u32) -> u32 = ((u64::from(a) * u64::from(b)) >> 32) as u32, affine::none;
    MultiplyHighS32(a: i32, b: i32) -> i32 = ((i64::from(a) * i64::from(b)) >> 32) as i32, affine::none;
    MultiplyHighU64(a: u64, b: u64) -> u64 = ((u128::from(a) * u128::from(b)) >> 64) as u64, affine::none;
    MultiplyHighS64(a: i64, b: i64) -> i64 = ((i128::from(a) * i128::from(b)) >> 64) as i64, affine::none;

    // Division by zero gives all ones on the GPU.
    DivideU32(a: u32, b: u32) -> u32 = a.checked_div(b).unwrap_or(u32::MAX), affine::divide::<u32>,
        vector if b == 0 { u32::MAX } else { quotient(a, b) };
    DivideS32(a: i32, b: i32) -> i32 = if b == 0 { -1 } else { a.wrapping_div(b) }, affine::divide::<i32>,
        vector if b == 0 { -1 } else { quotient(a, b) as i32 };
    RemainderU32(a: u32, b: u32) -> u32 = a.checked_rem(b).unwrap_or(u32::MAX), affine::remainder::<u32>,
        vector if b == 0 { u32::MAX } else { a.wrapping_sub(quotient(a, b).wrapping_mul(b)) };
    RemainderS32(a: i32, b: i32) -> i32 = if b == 0 { -1 } else { a.wrapping_rem(b) }, affine::remainder::<i32>,
        vector if b == 0 { -1 } else { a.wrapping_sub((quotient(a, b) as i32).wrapping_mul(b)) };
    DivideU64(a: u64, b: u64) -> u64 = a.checked_div(b).unwrap_or(u64::MAX), affine::divide::<u64>;
    DivideS64(a: i64, b: i64) -> i64 = if b == 0 { -1 } else { a.wrapping_div(b) }, affine::divide::<i64>;
    RemainderU64(a: u64, b: u64) -> u64 = a.checked_rem(b).unwrap_or(u64::MAX), affine::remainder::<u64>;
    RemainderS64(a: i64, b: i64) -> i64 = if b == 0 { -1 } else { a.wrapping_rem(b) }, affine::remainder::<i64>;

    MinimumU32(a: u32, b: u32) -> u32 = a.min(b), affine::minimum::<u32>;
    MinimumS32(a: i32, b: i32) -> i32 = a.min(b), affine::minimum::<i32>;
    MinimumU64(a: u64, b: u64) -> u64 = a.min(b), affine::minimum::<u64>;
    MinimumS64(a: i64, b: i64) -> i64 = a.min(b), affine::minimum::<i64>;
    MaximumU32(a: u32, b: u32) -> u32 = a.max(b), affine::maximum::<u32>;
    MaximumS32(a: i32, b: i32) -> i32 = a.max(b), affine::maximum::<i32>;
    MaximumU64(a: u64, b: u64) -> u64 = a.max(b), affine::maximum::<u64>;
    MaximumS64(a: i64, b: i64) -> i64 = a.max(b), affine::maximum::<i64>;
    Absolute32(a: i32) -> i32 = a.wrapping_abs(), affine::none;
    Absolute64(a: i64) -> i64 = a.wrapping_abs(), affine::none;

    And32(a: u32, b: u32) -> u32 = a & b, affine::and::<u32>;
    And64(a: u64, b: u64) -> u64 = a & b, affine::and::<u64>;
    Or32(a: u32, b: u32) -> u32 = a | b, affine::none;
    Or64(a: u64, b: u64) -> u64 = a | b, affine::none;
    Xor32(a: u32, b: u32) -> u32 = a ^ b, affine::exclusive_or::<u32>;
    Xor64(a: u64, b: u64) -> u64 = a ^ b, affine::exclusive_or::<u64>;
    ShiftLeft32(a: u32, b: u32) -> u32 = a.unbounded_shl(b), affine::shift_left::<u32>;
    ShiftLeft64(a: u64, b: u32) -> u64 = a.unbounded_shl(b), affine::shift_left::<u64>;
    ShiftRightU32(a: u32, b: u32) -> u32 = a.unbounded_shr(b), affine::shift_right::<u32>;
    ShiftRightS32(a: i32, b: u32) -> i32 = a >> b.min(31), affine::shift_right::<i32>;
    ShiftRightU64(a: u64, b: u32) -> u64 = a.unbounded_shr(b), affine::shift_right::<u64>;
    ShiftRightS64(a: i64, b: u32) -> i64 = a >> b.min(63), affine::shift_right::<i64>;

    Truncate(a: u64) -> u32 = a as u32, affine::truncate;
    HighHalf(a: u64) -> u32 = (a >> 32) as u32, affine::none;
    Pack(a: u32, b: u32) -> u64 = u64::from(b) << 32 | u64::from(a), affine::none;
    WidenU32(a: u32) -> u64 = a.into(), affine::widen::<u32>;
    WidenS32(a: i32) -> i64 = a.into(), affine::widen::<i32>;
    ExtendS8(a: u32) -> i32 = (a as i8).into(), affine::none;
    ExtendS16(a: u32) -> i32 = (a as i16).into(), affine::none;

    AddF32(a: f32, b: f32) -> f32 = a + b, affine::none;
    AddF64(a: f64, b: f64) -> f64 = a + b, affine::none;
    SubtractF32(a: f32, b: f32) -> f32 = a - b, affine::none;
    SubtractF64(a: f64, b: f64) -> f64 = a - b, affine::none;
    MultiplyF32(a: f32, b: f32) -> f32 = a * b, affine::none;
    MultiplyF64(a: f64, b: f64) -> f64 = a * b, affine::none;
    FusedF32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c), affine::none;
    FusedF64(a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c), affine::none;
    DivideF32(a: f32, b: f32) -> f32 = a / b, affine::none;
    DivideF64(a: f64, b: f64) -> f64 = a / b, affine::none;
    RootF32(a: f32) -> f32 = a.sqrt(), affine::none;
    RootF64(a: f64) -> f64 = a.sqrt(), affine::none;
    MinimumF32(a: f32, b: f32) -> f32 = extreme!(f32, a < b, |), affine::none;
    MinimumF64(a: f64, b: f64) -> f64 = extreme!(f64, a < b, |), affine::none;
    MaximumF32(a: f32, b: f32) -> f32 = extreme!(f32, a > b, &), affine::none;
    MaximumF64(a: f64, b: f64) -> f64 = extreme!(f64, a > b, &), affine::none;

    // What `fusion` makes of several instructions.
    Index64(a: u64, b: u32, c: u64) -> u64 = c.wrapping_add(a.wrapping_shl(b)), affine::index, constant true;
    IndexS32(a: i32, b: u32, c: u64) -> u64 = c.wrapping_add((a as u64).wrapping_shl(b)), affine::widened_index,
        constant true;
    Leftover32(a: u32, b: u32, c: u32) -> u32 = if b == 0 { u32::MAX } else { a.wrapping_sub(b.wrapping_mul(c)) },
        affine::leftover;
    FusedFromF32(a: f32, b: f32, c: f32) -> f32 = (-a).mul_add(b, c), affine::none;
    FusedFromF64(a: f64, b: f64, c: f64) -> f64 = (-a).mul_add(b, c), affine::none;
    FusedLessF32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, -c), affine::none;
    FusedLessF64(a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, -c), affine::none;

    F32ToF64(a: f32) -> f64 = a.into(), affine::none;
    F64ToF32(a: f64) -> f32 = a as f32, affine::none;
    S32ToF32(a: i32) -> f32 = a as f32, affine::none;
    S32ToF64(a: i32) -> f64 = a.into(), affine::none;
    U32ToF32(a: u32) -> f32 = a as f32, affine::none;
    U32ToF64(a: u32) -> f64 = a.into(), affine::none;
    S64ToF64(a: i64) -> f64 = a as f64, affine::none;
    F32ToS32(a: f32) -> i32 = a as i32, affine::none,
        vector if a.is_nan() { 0 } else { saturated(a.into()) };
    F64ToS32(a: f64) -> i32 = if a.is_nan() { i32::MIN } else { a as i32 }, affine::none, vector saturated(a);
    RoundF64(a: f64) -> f64 = a.round_ties_even(), affine::none;
    FloorF64(a: f64) -> f64 = a.floor(), affine::none;
    CeilingF64(a: f64) -> f64 = a.ceil(), affine::none;
    ChopF64(a: f64) -> f64 = a.trunc(), affine::none;
}

/// NaN gives the least integer.
#[inline(always)]
fn saturated(value: f64) -> i32 {
    let value = if value > i32::MIN.into() { value } else { i32::MIN.into() };
    let value = if value < i32::MAX.into() { value } else { i32::MAX.into() };
    low_bits(value.trunc()) as i32
}

macro_rules! relations {
    ($($name:ident($a:ident, $b:ident: $lane:ty) = $holds:expr, $affine:expr $(, $mask:expr)?;)*) => {$(
        pub struct $name;

        impl Relation for $name {
            type Lane = $lane;

            #[inline(always)]
            fn holds($a: $lane, $b: $lane) -> bool {
                $holds
            }

            #[inline(always)]
            fn affine(operands: Operands, active: &Active) -> Option<bool> {
                $affine(operands, active)
            }

            $(#[inline(always)]
            fn affine_mask(operands: Operands, active: &Active) -> Option<Mask> {
                $mask(operands, active)
            })?
        }
    )*};
}

// Every other comparison is one of these, with its operands swapped or its answer negated.
relations! {
    Equal32(a, b: i32) = a == b, affine::equal::<i32>;
    Equal64(a, b: i64) = a == b, affine::equal::<i64>;
    LessU32(a, b: u32) = a < b, affine::less::<u32>, affine::less_in::<u32>;
    LessS32(a, b: i32) = a < b, affine::less::<i32>, affine::less_in::<i32>;
    LessU64(a, b: u64) = a < b, affine::less::<u64>, affine::less_in::<u64>;
    LessS64(a, b: i64) = a < b, affine::less::<i64>, affine::less_in::<i64>;
    EqualF32(a, b: f32) = a == b, affine::undecided;
    EqualF64(a, b: f64) = a == b, affine::undecided;
    LessF32(a, b: f32) = a < b, affine::undecided;
    LessF64(a, b: f64) = a < b, affine::undecided;
    AtMostF32(a, b: f32) = a <= b, affine::undecided;
    AtMostF64(a, b: f64) = a <= b, affine::undecided;
    UnorderedF32(a, b: f32) = a.is_nan() | b.is_nan(), affine::undecided;
    UnorderedF64(a, b: f64) = a.is_nan() | b.is_nan(), affine::undecided;
}
