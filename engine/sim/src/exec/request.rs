//! Loads and stores whose lanes differ in address or value.

use super::access::{Unit, displacement};
use super::context::Context;
use super::gather::{FewOffsets, find_offsets};
use super::lanes::{GROUP, Lane, Mask, Value, WARP, WARPS, bits_of, first_lanes, from_words, lanes_of, warps_of};
use super::observe::{Shown, Where};
use super::row::{Row, lanes_where, spread_out_of_line, vectorised};
use super::runs::{Memo, Run};
use super::step::{Flow, Op, Outcome};
use super::traffic::Footprint;
use crate::memory::{Block, Kind, slot_of};
use std::marker::PhantomData;

/// Up to this many lanes are cheaper one by one than through vectors.
const FEW_LANES: usize = 6;

/// One instruction's access, while its lanes are sorted out.
struct Request<'r, 'a, 'w, U, const WRITE: bool> {
    context: &'r mut Context<'a, 'w>,
    op: &'r Op,
    /// The register that is loaded or stored.
    data: &'r Row,
    unit: PhantomData<U>,
}

/// Returns whether all lanes were at one place on their own stacks.
#[inline(never)]
pub fn vector<U: Unit, const WRITE: bool>(context: &mut Context, op: &Op, at: Where, data: &Row) -> Result<bool, Flow> {
    vectorised(
        #[inline(always)]
        || Request::<U, WRITE> { context, op, data, unit: PhantomData }.serve(at),
    )
}

/// Serves neighbouring elements of one global block, which is the commonest request, or does nothing.
#[inline(always)]
pub fn contiguous<U: Unit, const WRITE: bool>(context: &mut Context, op: &Op, at: Value, data: &Row) -> bool {
    let active = &context.active;
    let run = Run { lane: active.first, lanes: active.count, address: at.at(active.first) };
    at.stride == U::BYTES
        && active.is_dense()
        && Request::<U, WRITE> { context, op, data, unit: PhantomData }.runs(&[run], displacement(op))
}

impl<U: Unit, const WRITE: bool> Request<'_, '_, '_, U, WRITE> {
    #[inline(always)]
    fn serve(&mut self, at: Where) -> Result<bool, Flow> {
        let (active, spare) = (self.context.active, &self.context.spare.addresses);
        let displacement = displacement(self.op);
        match at {
            Where::Affine(unmoved) => {
                let value = Value { base: unmoved.base.wrapping_add(displacement), ..unmoved };
                if value.is_uniform() && self.stack_row(value.base) {
                    return Ok(true);
                } else if contiguous::<U, WRITE>(self.context, self.op, unmoved, self.data) {
                    return Ok(false);
                }
                spread_out_of_line(spare, value, active.mask, 8);
                if value.stride == U::BYTES {
                    let runs = Memo::OWN.runs(&self.context.spare.runs, spare, active.mask, U::BYTES);
                    if !runs.is_empty() && self.runs(&runs, 0) {
                        return Ok(false);
                    }
                }
            }
            Where::Scattered(row) | Where::Bounded(row, ..) => {
                let runs = Memo(self.op.immediates[1]).runs(&self.context.spare.runs, row, active.mask, U::BYTES);
                if !runs.is_empty() && self.runs(&runs, displacement)
                    || WRITE && active.count <= FEW_LANES && self.exchange(row)
                {
                    return Ok(false);
                }
                if self.within_warp(row, displacement) || displacement == 0 && self.within_block(row, at) {
                    return Ok(false);
                }
                // A copy, also because a load may overwrite its own address register.
                for warp in active.warp_range() {
                    for (to, from) in spare.warps::<u64>()[warp].iter().zip(&row.warps::<u64>()[warp]) {
                        let from = from.get();
                        to.set(std::array::from_fn(|lane| from[lane].wrapping_add(displacement)));
                    }
                }
            }
        }
        let at = match at {
            Where::Affine(value) => Where::Affine(Value { base: value.base.wrapping_add(displacement), ..value }),
            _ => Where::Scattered(spare),
        };
        if self.within_block(spare, at) { Ok(false) } else { self.lanes(spare, at).map(|()| false) }
    }

    /// Serves lanes without gaps, of one warp and in one global block, or does nothing. Its work follows their number.
    #[inline(always)]
    fn within_warp(&mut self, addresses: &Row, displacement: u64) -> bool {
        let active = self.context.active;
        if active.warps != 1 || !active.is_dense() {
            return false;
        }
        let lanes = &addresses.lanes::<u64>()[active.first..=active.last];
        let block = self.context.block(lanes[0].get().wrapping_add(displacement), WRITE);
        let Some(few) = FewOffsets::of(lanes, displacement, &block, U::BYTES).filter(|_| block.kind.is_global()) else {
            return false;
        };
        let (least, greatest) = (block.start + u64::from(few.lowest), block.start + u64::from(few.highest));
        self.context.tally.note_reach(self.op, least..greatest + U::BYTES);
        if !self.context.skips_observer(self.op, &block, least..greatest + U::BYTES, WRITE) {
            let moved = &self.context.spare.addresses;
            (active.first..).zip(few.all()).for_each(|(lane, at)| moved.lanes()[lane].set(block.start + at));
            self.show(&block, active.mask, Where::Bounded(moved, least, greatest));
        }
        self.context.tally.count(self.op, WRITE, |it| it.few(&few, U::BYTES));
        // SAFETY: `FewOffsets` checked the bounds and the alignment.
        unsafe {
            let mut is_marked = true;
            for (lane, offset) in (active.first..).zip(few.all()) {
                self.transfer(lane, block.host.add(offset as usize).cast());
                is_marked &= Footprint::is_marked(&block, offset, WRITE);
            }
            if !is_marked {
                few.all().for_each(|offset| self.context.tally.footprint.mark(&block, offset, WRITE));
            }
        }
        true
    }

    #[inline(never)]
    fn within_block(&mut self, addresses: &Row, at: Where) -> bool {
        self.context.active.count > FEW_LANES
            && vectorised(
                #[inline(always)]
                || self.serve_within_block(addresses, at),
            )
    }

    /// Serves lanes that are all in one global block, or does nothing.
    #[inline(always)]
    fn serve_within_block(&mut self, addresses: &Row, at: Where) -> bool {
        let (active, spare) = (self.context.active, self.context.spare);
        let block = self.context.block(addresses.lanes()[active.first].get(), WRITE);
        if !block.kind.is_global() {
            return false;
        }
        let Some((lowest, highest)) = find_offsets(addresses, &active, &block, U::BYTES, &spare.offsets, &spare.shown)
        else {
            return false;
        };
        let (least, greatest) = (block.start + u64::from(lowest), block.start + u64::from(highest));
        self.context.tally.note_reach(self.op, least..greatest + U::BYTES);
        if !self.context.skips_observer(self.op, &block, least..greatest + U::BYTES, WRITE) {
            let is_run = matches!(at, Where::Affine(_)) && active.is_dense();
            self.show(&block, active.mask, if is_run { at } else { Where::Bounded(addresses, least, greatest) });
        }
        let (offsets, tally) = (spare.offsets.lanes::<u32>(), &mut *self.context.tally);
        tally.count(
            self.op,
            WRITE,
            #[inline(always)]
            |it| it.at_offsets(&spare.offsets, active.mask, U::BYTES),
        );
        // SAFETY: `find_offsets` checked the bounds and the alignment of every lane of the active warps.
        unsafe {
            let is_marked = Footprint::is_short_and_marked(&block, lowest.into(), highest.into(), WRITE);
            for (warp, word) in warps_of(active.mask) {
                let offsets = &offsets[warp * WARP..][..WARP];
                let host = |lane: usize| block.host.add(offsets[lane].get() as usize).cast();
                if WRITE && word != u32::MAX {
                    bits_of(word).for_each(|lane| self.transfer(warp * WARP + lane, host(lane)));
                } else {
                    (0..WARP).for_each(|lane| self.transfer(warp * WARP + lane, host(lane)));
                }
                let offsets = || offsets.iter().map(|offset| u64::from(offset.get()));
                if !is_marked && !offsets().all(|offset| Footprint::is_marked(&block, offset, WRITE)) {
                    self.context.tally.footprint.mark_all(&block, offsets().map(|offset| block.start + offset), WRITE);
                }
            }
        }
        true
    }

    #[inline(always)]
    fn show(&mut self, block: &Block, mask: Mask, at: Where) {
        self.context.show(self.op, block, mask, at, Shown::of::<U, WRITE>(self.data));
    }

    /// # Safety
    /// `host` is aligned and inside a live block.
    #[inline(always)]
    unsafe fn transfer(&self, lane: usize, host: *mut U) {
        let cell = &self.data.lanes::<U::Register>()[lane % GROUP];
        // SAFETY: the caller's conditions.
        unsafe { if WRITE { host.write(U::of(cell.get().bits())) } else { cell.set(Lane::of(host.read().bits())) } }
    }

    /// All lanes at one place on their own stacks, which are interleaved word by word.
    #[inline(always)]
    fn stack_row(&mut self, address: u64) -> bool {
        let (block, active) = (self.context.block(address, WRITE), self.context.active);
        let Some(offset) = block.admit(address, U::BYTES).filter(|_| block.kind == Kind::Local) else { return false };
        self.context.tally.local_requests += active.warps;
        self.context.tally.note_reach(self.op, address..address + U::BYTES);
        self.show(&block, active.mask, Where::Affine(Value::uniform(address)));
        let (host, step) = (self.context.place(&block, offset, 0).cast::<U>(), 8 / size_of::<U>());
        // SAFETY: every lane of the group has a stack that holds the offset.
        unsafe {
            if !WRITE || active.is_dense() {
                transfer_run::<U, WRITE>(
                    self.data,
                    active.first,
                    active.last - active.first + 1,
                    host.add(active.first * step),
                    step,
                );
            } else {
                lanes_of(active.mask).for_each(|lane| self.transfer(lane, host.add(lane * step)));
            }
        }
        true
    }

    /// Serves lanes that are all in one of GCC's shared buffers, as when each warp posts its part of a reduction.
    #[inline(always)]
    fn exchange(&mut self, addresses: &Row) -> bool {
        let (active, displacement) = (self.context.active, displacement(self.op));
        let address = |lane: usize| addresses.lanes::<u64>()[lane].get().wrapping_add(displacement);
        let block = self.context.memory.block(address(active.first));
        if block.kind != Kind::Exchange
            || lanes_of(active.mask).any(|lane| block.admit(address(lane), U::BYTES).is_none())
        {
            return false;
        }
        self.context.tally.shared_requests += active.warps;
        for lane in lanes_of(active.mask) {
            // SAFETY: the block admits every lane.
            unsafe { self.transfer(lane, self.context.place(&block, block.offset(address(lane)), lane).cast()) };
        }
        true
    }

    /// Serves ascending runs inside one global block, or does nothing.
    #[inline(always)]
    fn runs(&mut self, runs: &[Run], displacement: u64) -> bool {
        let (first, last) = (runs[0], runs[runs.len() - 1]);
        let start = first.address.wrapping_add(displacement);
        let block = self.context.block(start, WRITE);
        let bytes = (last.address - first.address).saturating_add(last.lanes as u64 * U::BYTES);
        if !block.kind.is_global()
            || !block.holds(block.offset(start), bytes)
            || runs.iter().any(|run| !run.address.wrapping_add(displacement).is_multiple_of(U::BYTES))
        {
            return false;
        }
        self.context.tally.count(self.op, WRITE, |it| it.ascending(runs, displacement, U::BYTES));
        self.context.tally.note_reach(self.op, start..start + bytes);
        let skips_observer = self.context.skips_observer(self.op, &block, start..start + bytes, WRITE);
        for run in runs {
            let address = run.address.wrapping_add(displacement);
            let (offset, base) = (block.offset(address), address.wrapping_sub(run.lane as u64 * U::BYTES));
            if !skips_observer {
                self.show(&block, first_lanes(run.lanes) << run.lane, Where::Affine(Value { base, stride: U::BYTES }));
            }
            // SAFETY: the block holds everything from the first run to the end of the last.
            unsafe {
                self.context.tally.footprint.mark_range(&block, offset, run.lanes as u64 * U::BYTES, WRITE);
                transfer_run::<U, WRITE>(self.data, run.lane, run.lanes, block.host.add(offset as usize).cast(), 1);
            }
        }
        self.context.spare.read_ahead.after(block.host.wrapping_add((block.offset(start) + bytes) as usize), bytes);
        true
    }

    /// The general case: any addresses, in any blocks.
    #[inline(always)]
    fn lanes(&mut self, addresses: &Row, at: Where) -> Outcome {
        let cells = addresses.lanes::<u64>();
        let (mut left, mut global, mut shared, mut local) = (self.context.active.mask, 0, 0, 0);
        while left != 0 {
            let first = left.trailing_zeros() as usize;
            let address = cells[first].get();
            let block = self.context.locate(self.op, first, address, U::BYTES, WRITE)?;
            let start = block.start;
            let piece = lanes_inside(addresses, left, start, block.bytes, U::BYTES);
            left &= !piece;
            self.context.tally.note_lanes(self.op, addresses, piece, U::BYTES);
            self.show(&block, piece, at);
            *match block.kind {
                Kind::Global | Kind::Fixed => &mut global,
                Kind::Shared | Kind::Exchange => &mut shared,
                Kind::Local => &mut local,
            } |= piece;
            // SAFETY: `lanes_inside` checked these lanes' bounds and alignment.
            unsafe {
                if block.kind.is_global() {
                    self.gather(&block, addresses, piece);
                } else {
                    for lane in lanes_of(piece) {
                        self.transfer(lane, self.context.place(&block, cells[lane].get() - start, lane).cast());
                    }
                }
            }
        }
        let tally = &mut *self.context.tally;
        if global != 0 {
            tally.count(self.op, WRITE, |it| it.scattered(addresses, global, U::BYTES));
        }
        tally.shared_requests += warps_of(shared).count() as u64;
        tally.local_requests += warps_of(local).count() as u64;
        Ok(())
    }

    /// # Safety
    /// The lanes in `mask` are aligned and inside `block`, which is global.
    #[inline(always)]
    unsafe fn gather(&mut self, block: &Block, addresses: &Row, mut mask: Mask) {
        while mask != 0 {
            let first = mask.trailing_zeros() as usize;
            let end = first + (mask >> first).trailing_ones() as usize;
            mask &= !first_lanes(end);
            let (addresses, mut all_marked) = (&addresses.lanes::<u64>()[first..end], true);
            // SAFETY: the caller's conditions.
            unsafe {
                for (lane, address) in (first..).zip(addresses) {
                    let offset = block.offset(address.get());
                    self.transfer(lane, block.host.add(offset as usize).cast());
                    all_marked &= Footprint::is_marked(block, offset, WRITE);
                }
                if !all_marked {
                    self.context.tally.footprint.mark_all(block, addresses.iter().map(|address| address.get()), WRITE);
                }
            }
        }
    }
}

/// The first lanes of `mask`, as far as they are aligned and inside the block at `start`. The very first is.
#[inline(always)]
fn lanes_inside(addresses: &Row, mask: Mask, start: u64, bytes: u64, width: u64) -> Mask {
    let cells = addresses.lanes::<u64>();
    if lanes_of(mask).nth(1).is_none_or(|second| slot_of(cells[second].get()) != slot_of(start)) {
        return mask & mask.wrapping_neg();
    }
    let is_outside = |address: u64| {
        let offset = address.wrapping_sub(start);
        (offset > bytes - width) | !offset.is_multiple_of(width)
    };
    if mask.count_ones() as usize <= FEW_LANES {
        return mask & first_lanes(lanes_of(mask).find(|&lane| is_outside(cells[lane].get())).unwrap_or(GROUP));
    }
    let mut outside = [0; WARPS];
    for (warp, word) in warps_of(mask) {
        let lanes = &cells[warp * WARP..][..WARP];
        outside[warp] = word
            & lanes_where(
                #[inline(always)]
                |lane| is_outside(lanes[lane].get()),
            );
        if outside[warp] != 0 {
            break;
        }
    }
    mask & first_lanes(from_words(outside).trailing_zeros() as usize)
}

/// Moves lanes next to each other, whose places are `step` units apart.
///
/// # Safety
/// All the places are aligned and inside a live block.
#[inline(always)]
pub unsafe fn transfer_run<U: Unit, const WRITE: bool>(
    data: &Row,
    first: usize,
    lanes: usize,
    host: *mut U,
    step: usize,
) {
    let cells = &data.lanes::<U::Register>()[first..first + lanes];
    let register = cells.as_ptr().cast::<U>().cast_mut();
    // SAFETY: the caller's conditions; cells may be written through a shared reference.
    unsafe {
        if step == 1 && size_of::<U>() == size_of::<U::Register>() {
            let (from, to) = if WRITE { (register, host) } else { (host, register) };
            to.copy_from_nonoverlapping(from, lanes);
            return;
        }
        for (index, cell) in cells.iter().enumerate() {
            let host = host.add(index * step);
            if WRITE { host.write(U::of(cell.get().bits())) } else { cell.set(Lane::of(host.read().bits())) }
        }
    }
}
