//! Atomics. Those on global memory take effect in gang order, unless that cannot show.

use super::access::Unit;
use super::atomic_counts::update;
use super::context::Context;
use super::gather::find_offsets;
use super::lanes::{GROUP, Lane, Mask, Value, WARP, WARPS, bits_of, from_words, lanes_of, warps_of};
use super::observe::{Shown, Where};
use super::row::Row;
use super::step::{Handler, Op, Outcome, Step};
use crate::memory::{Block, Kind};
use std::cell::Cell;
use std::marker::PhantomData;

/// Flags in an atomic's first immediate.
pub mod atomic {
    /// The order among gangs cannot show: the operation commutes, and its result is not used.
    pub const ANY_ORDER: u32 = 1;
    pub const COMPARE_AND_SWAP: u32 = 2;
    /// Of integers.
    pub const ADDS: u32 = 4;
    /// accscope's own count of the gangs that have finished, from zero and back to zero. It gives the gang's number.
    pub const COUNTS_GANGS: u32 = 8;
}

/// The operands are the address and two values; the function gives the new contents from the old and those.
pub struct Atomic<U>(PhantomData<U>);

impl<U: Unit> Handler for Atomic<U> {
    #[inline(always)]
    fn full(step: &mut Step) -> Outcome {
        let (op, active, flags) = (step.op, step.context.active, step.op.immediates[0]);
        let addresses = step.spread::<u64>(0);
        let address_of = |lane: usize| addresses.lanes::<u64>()[lane].get();
        if flags & atomic::ANY_ORDER == 0
            && !step.context.has_turn
            && lanes_of(active.mask).any(|lane| step.context.block(address_of(lane), true).kind.is_global())
        {
            step.context.take_turn()?;
        }
        let [b, c] = [1, 2].map(|index| step.spread::<U::Register>(index).lanes::<U::Register>());
        let (results, context) = (&step.context.spare.result, &mut *step.context);
        let block = context.block(address_of(active.first), true);
        let is_only_atomic = block.kind == Kind::Global && !context.launch.not_only_atomic.may_hold(block.start);
        let (spare, mut progress) = (context.spare, false);
        if is_only_atomic
            && let Some((lowest, highest)) =
                find_offsets(addresses, &active, &block, U::BYTES, &spare.offsets, &spare.shown)
        {
            context.tally.note_reach(op, block.start + u64::from(lowest)..block.start + u64::from(highest) + U::BYTES);
            // Nothing can look at the sums before the launch ends. Threads that keep their own do not fight over them.
            let is_deferred = context.launch.kernel.only_adds && !context.launch.kernel.takes_turns;
            let sums = (is_deferred && context.launch.is_repeat)
                .then(|| context.tally.atomics.sums(&block, U::BYTES, active.count))
                .flatten();
            match sums {
                Some(sums) => add_to_sums::<U>(sums, &spare.offsets, b, active.mask),
                None => count_unraced::<U>(context, op, &block, addresses, is_deferred.then_some(b)),
            }
            if is_deferred {
                context.tally.atomic_lanes += active.count as u64;
                step.set(Value::uniform(0));
                return Ok(());
            }
        } else {
            count_and_show::<U>(context, op, addresses)?;
        }
        for lane in lanes_of(active.mask) {
            let (address, b, c) = (address_of(lane), b[lane].get().bits(), c[lane].get().bits());
            let block = context.locate(op, lane, address, U::BYTES, true)?;
            let offset = block.offset(address);
            let next = |old| Some(U::of((op.function)(old, b, c)).bits()).filter(|&new| new != old);
            // SAFETY: `locate` checked the bounds and the alignment.
            let outcome = unsafe { update::<U>(context.place(&block, offset, lane), next) };
            let (Ok(old) | Err(old)) = outcome;
            progress |= outcome.is_ok() || flags & atomic::COMPARE_AND_SWAP != 0 && old == b;
            results.lanes()[lane].set(U::Register::of(old));
        }
        context.tally.atomic_lanes += active.count as u64;
        if progress {
            context.polls = 0;
        } else if flags & atomic::ANY_ORDER == 0 {
            context.poll(8);
        }
        step.commit_any::<U::Register>(results);
        Ok(())
    }
}

#[inline(always)]
fn add_to_sums<U: Unit>(sums: &mut [u64], offsets: &Row, addends: &[Cell<U::Register>; GROUP], mask: Mask) {
    super::lanes::try_each_lane(mask, |lane| {
        let sum = &mut sums[offsets.lanes::<u32>()[lane].get() as usize / size_of::<U>()];
        *sum = sum.wrapping_add(addends[lane].get().bits());
        Some(())
    });
}

/// Checks every lane first.
#[inline(never)]
fn count_and_show<U: Unit>(context: &mut Context, op: &Op, addresses: &Row) -> Outcome {
    let (active, mut pending, lanes) = (context.active, [0; WARPS], addresses.lanes::<u64>());
    let mut previous = context.block(lanes[active.first].get(), true);
    for lane in lanes_of(active.mask) {
        let address = lanes[lane].get();
        let block = context.locate(op, lane, address, U::BYTES, true)?;
        if block.host != previous.host || block.kind != previous.kind {
            let mask: Mask = from_words(std::mem::take(&mut pending));
            context.show(op, &previous, mask, Where::Scattered(addresses), Shown::Same(0));
            previous = block;
        }
        context.tally.note_reach(op, address..address + U::BYTES);
        pending[lane / WARP] |= 1 << (lane % WARP);
        if block.kind.is_global() && context.tally.atomics.count(op.site, address, U::BYTES, 0) {
            // SAFETY: `locate` checked the bounds.
            [false, true]
                .into_iter()
                .for_each(|write| unsafe { context.tally.footprint.mark(&block, block.offset(address), write) });
        }
    }
    context.show(op, &previous, from_words(pending), Where::Scattered(addresses), Shown::Same(0));
    Ok(())
}

/// For lanes that all lie in a block which the launch reaches only by atomics. The checker is shown each address once.
#[inline(always)]
fn count_unraced<U: Unit>(
    context: &mut Context,
    op: &Op,
    block: &Block,
    addresses: &Row,
    addends: Option<&[Cell<U::Register>; GROUP]>,
) {
    let (mask, lanes, mut new) = (context.active.mask, addresses.lanes::<u64>(), [0; WARPS]);
    let (counts, site) = (&mut context.tally.atomics, op.site);
    for (warp, word) in warps_of(mask) {
        for bit in bits_of(word) {
            let lane = warp * WARP + bit;
            if counts.count(site, lanes[lane].get(), U::BYTES, addends.map_or(0, |addends| addends[lane].get().bits()))
            {
                new[warp] |= 1 << bit;
            }
        }
    }
    for offset in lanes_of(from_words(new)).map(|lane| block.offset(lanes[lane].get())) {
        // SAFETY: the block holds every lane.
        [false, true].into_iter().for_each(|write| unsafe { context.tally.footprint.mark(block, offset, write) });
    }
    let shown = if context.tally.is_sampled { mask } else { from_words(new) };
    if shown != 0 {
        context.show(op, block, shown, Where::Scattered(addresses), Shown::Same(0));
    }
}
