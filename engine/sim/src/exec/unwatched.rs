//! The loads and stores of machine code in a launch that repeats an earlier one. Their counts are known, and so is all
//! that the checker would learn, so they only have their bounds checked. Whatever is not global goes the usual way.

use super::access::{Unit, displacement};
use super::access_cache::{self, AccessCache};
use super::context::Context;
use super::lanes::{Lane, Value, try_each_lane};
use super::observe::Where;
use super::request::{transfer_run, vector};
use super::row::{CHUNK, Row};
use super::runs::{Memo, Run};
use super::step::Op;
use crate::memory::Block;
use std::ops::Range;

/// After addresses that made no runs, so many requests do not look for any.
const GATHERS: u8 = 15;

/// As [`access_cache::scalar`]. The cache then serves the whole block with no call.
///
/// # Safety
/// The cache is the context's, and of such an instruction.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt"))]
pub unsafe extern "C" fn scalar<U: Unit, const WRITE: bool>(
    context: &mut Context,
    cache: *mut AccessCache,
    address: u64,
    value: u64,
    row: &Row,
) -> *mut U {
    let block = context.memory.block(address);
    // SAFETY: the caller's condition.
    unsafe {
        match block.admit(address, U::BYTES).filter(|_| block.kind.is_global()) {
            Some(offset) => {
                (*cache).admit_all(context, &block);
                block.host.add(offset as usize).cast()
            }
            None => access_cache::scalar::<U, WRITE>(context, cache, address, value, row, false),
        }
    }
}

/// Serves ascending runs inside one global block, or does nothing.
#[inline(always)]
fn serve_runs<U: Unit, const WRITE: bool>(context: &Context, op: &Op, runs: &[Run], data: &Row) -> Option<()> {
    let Range { start, end } = Run::extent(runs, displacement(op), U::BYTES)?;
    let (block, bytes) = (context.memory.block(start), end - start);
    (block.kind.is_global() && block.holds(block.offset(start), bytes)).then_some(())?;
    let host = block.host.wrapping_add(block.offset(start) as usize);
    context.spare.read_ahead.after(host.wrapping_add(bytes as usize), bytes);
    for run in runs {
        let place = host.wrapping_add((run.address - runs[0].address) as usize);
        // SAFETY: the block holds everything from the first run to the end of the last.
        unsafe { transfer_run::<U, WRITE>(data, run.lane, run.lanes, place.cast(), 1) };
    }
    Some(())
}

/// Serves lanes in order for as long as they are in the first one's global block. To serve some again does no harm.
#[inline(always)]
fn serve_lanes<U: Unit, const WRITE: bool>(
    context: &Context,
    op: &Op,
    address_of: impl Fn(usize) -> u64,
    data: &Row,
) -> Option<()> {
    let (active, cells) = (&context.active, data.lanes::<U::Register>());
    let block = context.memory.block(address_of(active.first).wrapping_add(displacement(op)));
    let Block { start, host, bytes, .. } = Some(block).filter(|block| block.kind.is_global())?;
    let (origin, elements) = (start.wrapping_sub(displacement(op)), bytes / U::BYTES);
    let serve = |lane: usize| {
        // The rotation makes a misaligned offset huge.
        let element = address_of(lane).wrapping_sub(origin).rotate_right(U::BYTES.ilog2());
        // SAFETY: the element is one of the block's.
        (element < elements).then(|| unsafe {
            let place = host.cast::<U>().add(element as usize);
            if WRITE {
                place.write(U::of(cells[lane].get().bits()))
            } else {
                cells[lane].set(Lane::of(place.read().bits()))
            }
        })
    };
    try_each_lane(active.mask, serve)
}

/// As [`access_cache::affine`].
///
/// # Safety
/// As for `scalar`.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt"))]
pub unsafe extern "C" fn affine<U: Unit, const WRITE: bool>(
    context: &mut Context,
    cache: *mut AccessCache,
    data: &Row,
    base: u64,
    stride: u64,
) -> bool {
    // SAFETY: the caller's condition.
    let (cache, active, at) = (unsafe { &*cache }, &context.active, Value { base, stride });
    let run = Run { lane: active.first, lanes: active.count, address: at.at(active.first) };
    let served = match stride == U::BYTES && active.is_dense() {
        true => serve_runs::<U, WRITE>(context, &cache.op, &[run], data),
        false => serve_lanes::<U, WRITE>(context, &cache.op, |lane| at.at(lane), data),
    };
    served.is_some() || vector::<U, WRITE>(context, &{ cache.op }, Where::Affine(at), data).is_ok()
}

/// Where lane 0 of a load lies: in its block if that holds whole chunks of neighbouring lanes, and otherwise in `data`,
/// which is filled. Null after a fault.
///
/// # Safety
/// As for `scalar`.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt"))]
pub unsafe extern "C" fn find_lanes<U: Unit>(
    context: &mut Context,
    cache: *mut AccessCache,
    data: &Row,
    base: u64,
    stride: u64,
) -> *const U {
    // SAFETY: the caller's condition.
    unsafe {
        let address = base.wrapping_add(displacement(&(*cache).op));
        let (block, lanes) = (context.memory.block(address), (context.active.last + 1).next_multiple_of(CHUNK));
        let fits = |&offset: &u64| block.kind.is_global() && block.holds(offset, lanes as u64 * U::BYTES);
        match block.admit(address, U::BYTES).filter(|_| stride == U::BYTES).filter(fits) {
            Some(offset) => {
                (*cache).admit_all(context, &block);
                block.host.add(offset as usize).cast()
            }
            None if affine::<U, false>(context, cache, data, base, stride) => {
                data.lanes::<U::Register>().as_ptr().cast()
            }
            None => std::ptr::null(),
        }
    }
}

/// As [`access_cache::scattered`].
///
/// # Safety
/// As for `scalar`.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt"))]
pub unsafe extern "C" fn scattered<U: Unit, const WRITE: bool>(
    context: &mut Context,
    cache: *mut AccessCache,
    data: &Row,
    addresses: &Row,
    memo: Memo,
) -> bool {
    // SAFETY: the caller's condition.
    let cache = unsafe { &mut *cache };
    if cache.gathers_left == 0 {
        let runs = memo.runs(&context.spare.runs, addresses, context.active.mask, U::BYTES);
        if serve_runs::<U, WRITE>(context, &cache.op, &runs, data).is_some() {
            return true;
        }
        cache.gathers_left = GATHERS;
    } else {
        cache.gathers_left -= 1;
        memo.clear(&context.spare.runs);
    }
    serve_lanes::<U, WRITE>(context, &cache.op, |lane| addresses.lanes::<u64>()[lane].get(), data).is_some() || {
        let op = Op { immediates: [cache.op.immediates[0], memo.filled().0], ..cache.op };
        vector::<U, WRITE>(context, &op, Where::Scattered(addresses), data).is_ok()
    }
}
