//! Loads and stores. Every lane's address is checked against its block before host memory is touched.
//!
//! Gangs on other host threads may touch the same bytes if the program has a race; they then see one value or the
//! other, as on a GPU.

use super::context::Context;
use super::lanes::{Lane, Value, lanes_of};
use super::observe::{Shown, Where};
use super::request::{contiguous, vector};
use super::row::Row;
use super::step::{Handler, Op, Outcome, Step};
use super::traffic::Footprint;
use crate::memory::Kind;
use std::marker::PhantomData;

/// What is moved to or from memory, and the register lane that holds it.
pub trait Unit: Lane {
    type Register: Lane;
    const BYTES: u64 = size_of::<Self>() as u64;
}

impl Unit for u8 {
    type Register = u32;
}
impl Unit for u16 {
    type Register = u32;
}
impl Unit for u32 {
    type Register = u32;
}
impl Unit for u64 {
    type Register = u64;
}

#[inline(always)]
pub(super) fn displacement(op: &Op) -> u64 {
    i64::from(op.immediates[0] as i32) as u64
}

/// The first operand is the address, and the first immediate its displacement. The second is a `runs::Memo`.
pub struct Load<U>(PhantomData<U>);

impl<U: Unit> Handler for Load<U> {
    #[inline(always)]
    fn quick(step: &mut Step) -> bool {
        let Some(address) = common_address(step) else { return false };
        let host = plain::<U, false>(step.context, step.op, address);
        // SAFETY: `plain` checked the bounds and the alignment.
        host.map(|host| step.set(Value::uniform(unsafe { host.read() }.bits()))).is_some()
    }

    #[inline(always)]
    fn full(step: &mut Step) -> Outcome {
        let address = step.operand(0);
        if address.is_uniform() {
            let address = address.base.wrapping_add(displacement(step.op));
            if let Some(host) = scalar::<U, false>(step.context, step.op, address, 0) {
                // SAFETY: `scalar` checked the bounds and the alignment.
                step.set(Value::uniform(unsafe { host.read() }.bits()));
                return Ok(());
            }
        } else if contiguous::<U, false>(step.context, step.op, address, step.target()) {
            step.commit_any::<U::Register>(step.target());
            return Ok(());
        }
        load_lanes::<U>(step)
    }
}

#[inline(never)]
fn load_lanes<U: Unit>(step: &mut Step) -> Outcome {
    let (addresses, target) = (Where::of(step), step.target());
    let local = vector::<U, false>(step.context, step.op, addresses, target)?;
    // Values that all lanes keep on their stacks, such as array descriptors, are often the same.
    match local.then(|| common_value::<U::Register>(target, step.context)).flatten() {
        Some(value) => step.set(Value::uniform(value)),
        None => {
            if local {
                step.context.tally.varying_loads.insert(step.op.site);
            }
            step.commit_any::<U::Register>(target)
        }
    }
    Ok(())
}

#[inline(always)]
pub(super) fn common_value<T: Lane>(row: &Row, context: &Context) -> Option<u64> {
    let (active, lanes) = (&context.active, row.lanes::<T>());
    let value = lanes[active.first].get().bits();
    let all_agree = || match active.is_dense() {
        true => {
            lanes[active.first..=active.last].iter().fold(0, |differing, lane| differing | lane.get().bits() ^ value)
                == 0
        }
        false => lanes_of(active.mask).all(|lane| lanes[lane].get().bits() == value),
    };
    (lanes[active.last].get().bits() == value && all_agree()).then_some(value)
}

/// As [`Load`], and the second operand is the value.
pub struct Store<U>(PhantomData<U>);

impl<U: Unit> Handler for Store<U> {
    #[inline(always)]
    fn quick(step: &mut Step) -> bool {
        let value = step.operand(1);
        let Some(address) = common_address(step).filter(|_| value.is_uniform()) else { return false };
        let host = plain::<U, true>(step.context, step.op, address);
        // SAFETY: `plain` checked the bounds and the alignment.
        host.map(|host| unsafe { host.write(U::of(value.base)) }).is_some()
    }

    #[inline(always)]
    fn full(step: &mut Step) -> Outcome {
        let (address, value) = (step.operand(0), step.operand(1));
        if address.stride | value.stride == 0 {
            let address = address.base.wrapping_add(displacement(step.op));
            if let Some(host) = scalar::<U, true>(step.context, step.op, address, value.base) {
                // SAFETY: `scalar` checked the bounds and the alignment.
                unsafe { host.write(U::of(value.base)) };
                return Ok(());
            }
        } else if value.is_varying() && contiguous::<U, true>(step.context, step.op, address, step.row(1)) {
            return Ok(());
        }
        store_lanes::<U>(step)
    }
}

#[inline(never)]
fn store_lanes<U: Unit>(step: &mut Step) -> Outcome {
    let (addresses, values) = (Where::of(step), step.spread::<U::Register>(1));
    vector::<U, true>(step.context, step.op, addresses, values).map(drop)
}

#[inline(always)]
fn common_address(step: &Step) -> Option<u64> {
    Some(step.operand(0)).filter(|address| address.is_uniform()).map(|it| it.base.wrapping_add(displacement(step.op)))
}

/// A [`Load`] from a fixed place in GCC's own shared buffers. The second immediate is its offset in the gang's.
pub struct Receive<U>(PhantomData<U>);

impl<U: Unit> Handler for Receive<U> {
    #[inline(always)]
    fn quick(step: &mut Step) -> bool {
        // SAFETY: the compiler checked the bounds and the alignment.
        step.set(Value::uniform(unsafe { exchange_place::<U>(step).read() }.bits()));
        step.context.tally.shared_requests += step.context.active.warps;
        true
    }
}

/// A [`Store`] to such a place.
pub struct Send<U>(PhantomData<U>);

impl<U: Unit> Handler for Send<U> {
    #[inline(always)]
    fn quick(step: &mut Step) -> bool {
        let value = step.operand(1);
        if value.is_uniform() {
            // SAFETY: the compiler checked the bounds and the alignment.
            unsafe { exchange_place::<U>(step).write(U::of(value.base)) };
            step.context.tally.shared_requests += step.context.active.warps;
        }
        value.is_uniform()
    }

    fn full(step: &mut Step) -> Outcome {
        store_lanes::<U>(step)
    }
}

#[inline(always)]
pub fn exchange_place<U>(step: &Step) -> *mut U {
    step.context.shared.wrapping_add(step.op.immediates[1] as usize).cast()
}

/// The cases of `scalar` that need no call: memory that the checker has no interest in, and no new sector.
#[inline(always)]
fn plain<U: Unit, const WRITE: bool>(context: &mut Context, op: &Op, address: u64) -> Option<*mut U> {
    let block = context.memory.block(address);
    if block.kind == Kind::Global
        || context.observer.is_some() && block.kind.is_shown()
        || context.tally.reaches.is_some()
    {
        return None;
    }
    let offset = block.admit(address, U::BYTES)?;
    if !block.kind.is_global() {
        context.tally.shared_requests += context.active.warps;
        return Some(context.shared.wrapping_add(block.host.addr() + offset as usize).cast());
    }
    // SAFETY: the block holds the offset.
    unsafe { Footprint::is_marked(&block, offset, WRITE) }.then(|| {
        context.tally.count(op, WRITE, |it| it.broadcast(context.active.warps, U::BYTES));
        block.host.wrapping_add(offset as usize).cast()
    })
}

/// Counts and shows an access that all lanes make to one place, and returns that place. `None`, with nothing done,
/// if the address is bad or each lane has its own memory there.
#[inline(always)]
fn scalar<U: Unit, const WRITE: bool>(context: &mut Context, op: &Op, address: u64, value: u64) -> Option<*mut U> {
    let block = context.memory.block(address);
    if let Some(offset) =
        block.admit(address, U::BYTES).filter(|_| block.kind == Kind::Global && context.active.is_dense())
    {
        // By far the commonest case, and what a loop with gangs only spends its time on.
        context.tally.count(op, WRITE, |it| it.broadcast(context.active.warps, U::BYTES));
        // SAFETY: the block holds the offset.
        unsafe { context.tally.footprint.mark(&block, offset, WRITE) };
        context.tally.note_reach(op, address..address + U::BYTES);
        if !context.skips_observer(op, &block, address..address + U::BYTES, WRITE) {
            context.show_scalar(op, address, value);
        }
        return Some(block.host.wrapping_add(offset as usize).cast());
    }
    scalar_elsewhere::<U, WRITE>(context, op, address, value)
}

#[inline(never)]
pub(super) fn scalar_elsewhere<U: Unit, const WRITE: bool>(
    context: &mut Context,
    op: &Op,
    address: u64,
    value: u64,
) -> Option<*mut U> {
    let block = context.block(address, WRITE);
    let offset = block.admit(address, U::BYTES)?;
    let warps = context.active.warps;
    if block.kind.is_global() {
        context.tally.count(op, WRITE, |it| it.broadcast(warps, U::BYTES));
        // SAFETY: the block holds the offset.
        unsafe { context.tally.footprint.mark(&block, offset, WRITE) };
    } else if block.kind != Kind::Local {
        context.tally.shared_requests += warps;
    } else if context.active.is_single() {
        context.tally.local_requests += 1;
    } else {
        return None;
    }
    context.tally.note_reach(op, address..address + U::BYTES);
    context.show(op, &block, context.active.mask, Where::Affine(Value::uniform(address)), Shown::Same(value));
    Some(context.place(&block, offset, context.active.first).cast())
}
