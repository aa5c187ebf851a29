//! What machine code calls, apart from loads and stores.

use super::allocate::{Allocation, SPARE_ROWS};
use super::ir::{Interpreted, Scalar, Value};
use crate::exec::Context;
use crate::exec::control::Jump;
use crate::exec::lanes::{self, Active, Class, Mask};
use crate::exec::row::{Row, spread_out_of_line};
use crate::exec::step::{self, Flow, Op, Routine, Slot, run_block};

#[repr(u32)]
pub enum Status {
    Done,
    Fault,
    Waits,
    Polled,
}

/// An op whose slots are the region's rows.
pub struct InterpretedCall {
    ops: [Op; 2],
    operands: [Option<Value>; 3],
    result: Option<(Class, Value)>,
}

impl InterpretedCall {
    pub fn new(&Interpreted { op, operands, result, .. }: &Interpreted, allocation: &Allocation) -> Self {
        let slot = |value: Option<Value>, spare: usize| match value {
            Some(Value::Row(row)) => Slot::new(allocation.rows[row.0 as usize].expect("it is read outside a loop")),
            _ => Slot::new(spare),
        };
        let op = Op {
            operands: [0, 1, 2].map(|index| slot(operands[index], index)),
            result: slot(result.map(|(_, value)| value), SPARE_ROWS - 1),
            ..op
        };
        Self { ops: [op, Op::new(Routine::ending::<Jump>(), [0; 2])], operands, result }
    }
}

/// A region's words.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Frame(pub *mut u64);

impl Frame {
    /// # Safety
    /// The frame is of the region that has the scalar.
    pub unsafe fn word<'a>(self, scalar: Scalar) -> &'a mut u64 {
        // SAFETY: the caller's condition.
        unsafe { &mut *self.0.add(FIRST_SCALAR + scalar.0 as usize) }
    }

    /// A value that has no row, as the interpreter keeps it. The one stride that it cannot keep is spelled out.
    ///
    /// # Safety
    /// As for `word`.
    #[inline(always)]
    pub unsafe fn regular(self, value: Value, mask: Mask, row: &Row) -> lanes::Value {
        let (base, stride) = match value {
            Value::Affine(a, b) | Value::Bits([a, b]) => (a, b),
            Value::Flag(flag) => (flag, flag),
            Value::Row(_) | Value::FlagRow(_) => return lanes::Value::VARYING,
        };
        // SAFETY: the caller's condition.
        let regular = unsafe { lanes::Value { base: *self.word(base), stride: *self.word(stride) } };
        if matches!(value, Value::Affine(..)) && regular.is_varying() {
            spread_out_of_line(row, regular, mask, 8);
            return lanes::Value::VARYING;
        }
        regular
    }
}

/// # Safety
/// The context's registers and the frame are those of the region that holds the call.
pub unsafe extern "C" fn interpret(context: &mut Context, call: &InterpretedCall, frame: Frame) -> Status {
    let (registers, op, active) = (context.registers, &call.ops[0], context.active);
    for (slot, operand) in op.operands.into_iter().zip(call.operands).filter_map(|(slot, it)| Some((slot.index(), it?)))
    {
        // SAFETY: the caller's conditions.
        registers.values[slot].set(unsafe { frame.regular(operand, active.mask, &registers.rows[slot]) });
    }
    // SAFETY: the ops end in a terminator, and their slots are rows of these registers.
    match unsafe { run_block(context, &call.ops, 0) } {
        Flow(0) => {}
        Flow::FAULT => return Status::Fault,
        _ => return Status::Waits,
    }
    let (slot, found) = (op.result, registers.values[op.result.index()].get());
    // SAFETY: the caller's conditions.
    unsafe {
        match call.result {
            Some((_, Value::Bits([low, high]))) => (*frame.word(low), *frame.word(high)) = (found.base, found.stride),
            Some((class, Value::Affine(to, _))) => {
                *frame.word(to) = registers.lane(crate::exec::Typed { slot, class }, active.first)
            }
            Some((class, _)) if !found.is_varying() => {
                spread_out_of_line(&registers.rows[slot.index()], found, active.mask, class.bytes())
            }
            _ => {}
        }
    }
    if context.polls == 0 { Status::Done } else { Status::Polled }
}

#[expect(improper_ctypes_definitions, reason = "machine code only passes the pointer on")]
pub extern "C" fn apply(a: u64, b: u64, c: u64, function: step::Scalar) -> u64 {
    function(a, b, c)
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "bmi1,lzcnt,popcnt"))]
pub unsafe extern "C" fn activate(context: &mut Context, low: u64, high: u64) {
    context.active = Active::new(Mask::from(high) << 64 | Mask::from(low));
}

pub extern "C" fn meet(context: &mut Context, whole_gang: bool) {
    context.show_barrier((!whole_gang).then_some(context.place.worker));
}

pub extern "C" fn finish(context: &mut Context) {
    context.finish_lanes();
}

// The words of a frame, which goes on with constants and working space.
pub const SHARED_REQUESTS: usize = 0;
pub const BUDGET_LEFT: usize = 1;
pub const FIRST_SCALAR: usize = 2;
