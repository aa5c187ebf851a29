//! The ends of blocks. Whatever changes the set of running lanes or the frame is left to the scheduler.

use super::elementwise::Relation;
use super::lanes::{Mask, WARP};
use super::step::{Flow, Step, Terminator};
use std::marker::PhantomData;

/// To the block in the first immediate.
pub struct Jump;

impl Terminator for Jump {
    #[inline(always)]
    fn quick(step: &mut Step) -> Option<Flow> {
        Some(Flow(step.op.immediates[0]))
    }
}

#[inline(always)]
fn branch(step: &mut Step, flags: Mask) -> Flow {
    let active = step.context.active.mask;
    match flags & active {
        0 => Flow(step.op.immediates[1]),
        taken if taken == active => Flow(step.op.immediates[0]),
        taken => {
            step.context.taken = taken;
            Flow::EXIT
        }
    }
}

/// The immediates are the blocks for a set and for a clear predicate.
pub struct Branch;

impl Terminator for Branch {
    #[inline(always)]
    fn quick(step: &mut Step) -> Option<Flow> {
        Some(branch(step, step.operand(0).mask()))
    }
}

/// A comparison and the branch that is its only use.
pub struct CompareAndBranch<R>(PhantomData<R>);

impl<R: Relation> Terminator for CompareAndBranch<R> {
    #[inline(always)]
    fn quick(step: &mut Step) -> Option<Flow> {
        R::decide(step).map(|holds| Flow(step.op.immediates[usize::from(!holds)]))
    }

    #[inline(always)]
    fn full(step: &mut Step) -> Flow {
        branch(step, R::mask(step))
    }
}

/// Costs nothing when the running lanes are the whole gang. The operands are its number and its thread count, or 0.
pub struct Barrier;

impl Terminator for Barrier {
    #[inline(always)]
    fn quick(step: &mut Step) -> Option<Flow> {
        let (number, threads) = (step.operand(0), step.operand(1));
        let context = &mut *step.context;
        if context.active.mask != context.whole_gang
            || number.base | number.stride | threads.stride != 0
            || threads.base != 0 && threads.base != context.active.warps * WARP as u64
        {
            return Some(Flow::EXIT);
        }
        (context.observer.is_none() || !context.has_shown).then_some(Flow(step.op.immediates[0]))
    }

    #[inline(always)]
    fn full(step: &mut Step) -> Flow {
        step.context.end_streams();
        step.context.has_shown = false;
        if let Some(observer) = step.context.observer.as_deref_mut() {
            observer.barrier();
        }
        Flow(step.op.immediates[0])
    }
}

/// Calls, returns, exits and traps.
pub struct Leave;

impl Terminator for Leave {
    #[inline(always)]
    fn quick(_: &mut Step) -> Option<Flow> {
        Some(Flow::EXIT)
    }
}
