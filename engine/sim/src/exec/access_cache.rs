//! The loads and stores of machine code. Each instruction remembers its block, the pages in which the checker need not
//! be told, and the stretch that it has been moving through. The footprint and the counts hear of those later, at once.
//! Whatever is irregular goes the interpreter's way.

use super::access::{Unit, common_value, displacement, scalar_elsewhere};
use super::context::Context;
use super::lanes::{Value, first_lanes};
use super::observe::{Shown, Where};
use super::reach::span;
use super::request::{transfer_run, vector};
use super::row::{Row, spread_out_of_line};
use super::runs::{Memo, Run};
use super::step::Op;
use super::tally::Tally;
use super::traffic::Traffic;
use crate::memory::{Block, Kind, SECTOR};
use accscope_device::watch::{InlineCheck, InstructionId, Observer};
use rustc_hash::FxHashMap;
use std::mem::offset_of;
use std::ops::Range;

/// Besides a place in host memory and null for a fault, what a load of a scalar can give.
pub const VARIED: usize = 1;

const RECENT_PAGES: usize = 128;

/// One instruction's, on one host thread.
#[repr(C, align(64))]
pub struct AccessCache {
    /// Every sector of these bytes has been touched, and the footprint has yet to be told.
    touched: Range<u64>,
    /// Their length if the checker is not shown them, and otherwise 0. Another access there only has to be counted.
    repeatable: u64,
    /// Where address 0 would lie in host memory.
    origin: *mut u8,
    /// Requests whose lanes were all at one address.
    broadcasts: u64,
    /// Bytes of the block that the checker need not be shown.
    unshown: Range<u64>,
    /// Other such pages, by a hash of their numbers; empty until there is one. A gang that strides through its loop
    /// comes by many places in turn, and the next gang by the same ones.
    recent_pages: Vec<u64>,
    /// The address that would follow the last by the same step as that did, and the steps that an inline check still covers.
    next: u64,
    step: i64,
    steps_left: u32,
    /// Zero if there is no inline check.
    steps_lent: u32,
    inline_check: InlineCheck,
    block: Block,
    traffic: Traffic,
    /// From the least to the greatest byte of the block that was read unshown, if the checker wants to know.
    reach: Option<Range<u64>>,
    /// In a repeated launch: the requests that are yet to be served without looking for runs.
    pub gathers_left: u8,
    is_open: bool,
    width: u8,
    writes: bool,
    pub op: Op,
}

#[derive(Default)]
pub struct AccessCaches {
    /// Machine code holds their addresses, so they are only ever reached by pointer.
    all: FxHashMap<InstructionId, *mut AccessCache>,
    open: Vec<*mut AccessCache>,
    inlined: Vec<*mut AccessCache>,
}

// SAFETY: it owns the caches, like boxes, and their pointers into blocks are used only during a launch.
unsafe impl Send for AccessCaches {}

impl Drop for AccessCaches {
    fn drop(&mut self) {
        // SAFETY: `of` made each from a box.
        self.all.values().for_each(|&cache| drop(unsafe { Box::from_raw(cache) }));
    }
}

impl AccessCaches {
    pub fn of(&mut self, op: &Op, width: u8, writes: bool) -> *mut AccessCache {
        *self.all.entry(op.site).or_insert_with(|| Box::into_raw(Box::new(AccessCache::new(*op, width, writes))))
    }

    #[inline(never)]
    fn end_inline_checks(&mut self, tally: &mut Tally, mut observer: Option<&mut (dyn Observer + '_)>) {
        for cache in self.inlined.drain(..) {
            // SAFETY: the caches live as long as this does, and none is in use while the checker is called.
            unsafe { &mut *cache }.end_inline_check(tally, observer.as_deref_mut());
        }
    }

    /// Tells the footprint, the counts and the checker all that they have yet to hear, and forgets every block.
    pub fn close(&mut self, tally: &mut Tally, mut observer: Option<&mut (dyn Observer + '_)>) {
        self.end_inline_checks(tally, observer.as_deref_mut());
        for cache in self.open.drain(..) {
            // SAFETY: as in `end_inline_checks`.
            let cache = unsafe { &mut *cache };
            cache.leave_block(tally, observer.as_deref_mut());
            let mut traffic = std::mem::take(&mut cache.traffic);
            traffic.broadcast(std::mem::take(&mut cache.broadcasts), cache.width.into());
            if traffic.requests != 0 {
                tally.count(&cache.op, cache.writes, |total| *total += traffic);
            }
            cache.is_open = false;
        }
    }
}

impl Context<'_, '_> {
    /// Before the running lanes change, or meet others.
    #[inline(always)]
    pub fn end_inline_checks(&mut self) {
        if !self.caches.inlined.is_empty() {
            self.caches.end_inline_checks(self.tally, self.observer.as_deref_mut());
        }
    }

    /// When blocks go, or the checker wants to be shown more.
    #[cold]
    pub fn close_caches(&mut self) {
        self.caches.close(self.tally, self.observer.as_deref_mut());
    }
}

fn contains(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn end_pages(bytes: &Range<u64>) -> [u64; 2] {
    [bytes.start / InlineCheck::PAGE, (bytes.end - 1) / InlineCheck::PAGE]
}

fn place_of(page: u64) -> usize {
    (page.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_PAGES.ilog2())) as usize
}

impl AccessCache {
    // Where its fields lie, for machine code.
    pub const START: usize = offset_of!(Self, touched.start);
    pub const END: usize = offset_of!(Self, touched.end);
    pub const UNSHOWN: [usize; 2] = [offset_of!(Self, unshown.start), offset_of!(Self, unshown.end)];
    pub const NEXT: usize = offset_of!(Self, next);
    pub const STEP: usize = offset_of!(Self, step);
    pub const STEPS_LEFT: usize = offset_of!(Self, steps_left);
    pub const INLINE_CHECK: usize = offset_of!(Self, inline_check);
    pub const REPEATABLE: usize = offset_of!(Self, repeatable);
    pub const ORIGIN: usize = offset_of!(Self, origin);
    pub const BROADCASTS: usize = offset_of!(Self, broadcasts);

    fn new(op: Op, width: u8, writes: bool) -> Self {
        Self {
            touched: 0..0,
            repeatable: 0,
            origin: std::ptr::null_mut(),
            broadcasts: 0,
            unshown: 0..0,
            recent_pages: Vec::new(),
            next: 0,
            step: 0,
            steps_left: 0,
            steps_lent: 0,
            // SAFETY: it is not used while no steps are lent.
            inline_check: unsafe { InlineCheck::new(std::ptr::null_mut(), false, 0) },
            block: Block::NONE,
            traffic: Traffic::default(),
            reach: None,
            gathers_left: 0,
            is_open: false,
            width,
            writes,
            op,
        }
    }

    #[inline(always)]
    fn host<U>(&self, address: u64) -> *mut U {
        self.origin.wrapping_add(address as usize).cast()
    }

    /// Whether these bytes leave no sector untouched between themselves and the others, which are alike.
    #[inline(always)]
    fn adjoins(&self, bytes: &Range<u64>, is_unshown: bool) -> bool {
        bytes.start / SECTOR <= self.touched.end.div_ceil(SECTOR)
            && self.touched.start / SECTOR <= bytes.end.div_ceil(SECTOR)
            && (self.repeatable != 0) == is_unshown
            && self.touched.end != 0
    }

    #[inline(always)]
    fn set_touched(&mut self, bytes: Range<u64>, is_unshown: bool) {
        self.repeatable = if is_unshown { bytes.end - bytes.start } else { 0 };
        self.touched = bytes;
    }

    /// The block holds the bytes.
    #[inline(always)]
    fn touch(&mut self, bytes: Range<u64>, is_unshown: bool, tally: &mut Tally) {
        if self.adjoins(&bytes, is_unshown) {
            self.set_touched(span(&self.touched, &bytes), is_unshown);
        } else {
            self.mark_touched(tally);
            self.set_touched(bytes, is_unshown);
        }
    }

    #[inline(always)]
    fn mark_touched(&mut self, tally: &mut Tally) {
        let Range { start, end } = self.touched;
        if let Some(reach) = self.reach.as_mut().filter(|_| self.repeatable != 0) {
            *reach = span(reach, &self.touched);
        }
        if end != 0 {
            tally.note_reach(&self.op, start..end);
            // SAFETY: the block holds the bytes, and its storage stays until the launch ends.
            unsafe { tally.footprint.mark_range(&self.block, self.block.offset(start), end - start, self.writes) };
        }
    }

    fn leave_block(&mut self, tally: &mut Tally, observer: Option<&mut (dyn Observer + '_)>) {
        self.mark_touched(tally);
        if let Some((reach, observer)) = self.reach.take().zip(observer) {
            observer.read_unoffered(self.op.site, reach);
        }
        self.recent_pages.clear();
        (self.touched, self.repeatable, self.unshown, self.block) = (0..0, 0, 0..0, Block::NONE);
    }

    fn end_inline_check(&mut self, tally: &mut Tally, observer: Option<&mut (dyn Observer + '_)>) {
        let Some(observer) = observer.filter(|_| self.steps_lent != 0) else { return };
        let steps = std::mem::take(&mut self.steps_lent) - std::mem::take(&mut self.steps_left);
        observer.finish_inline_check(self.op.site, &self.inline_check, steps);
        let (next, step, width) = (self.next, self.step, u64::from(self.width));
        let before = |back: u32| next.wrapping_add_signed(-step * i64::from(back));
        if steps != 0 && step.unsigned_abs() <= SECTOR {
            self.touch(before(steps).min(before(1))..before(steps).max(before(1)) + width, false, tally);
        } else {
            (1..=steps).for_each(|back| self.touch(before(back)..before(back) + width, false, tally));
        }
    }

    /// Whether an access within these bytes need not be shown. `None` unless they lie in one global block.
    #[inline(always)]
    fn admit(&mut self, context: &mut Context, bytes: &Range<u64>) -> Option<bool> {
        if contains(&self.unshown, bytes) {
            return Some(true);
        } else if !self.block.holds(self.block.offset(bytes.start), bytes.end - bytes.start) {
            self.enter_block(context, bytes)?;
        }
        let is_constant = !self.writes && !context.launch.written.may_hold(bytes.start);
        Some(contains(&self.unshown, bytes) || is_constant && (self.is_recent(bytes) || self.offer(context, bytes)))
    }

    #[inline(always)]
    fn is_recent(&self, bytes: &Range<u64>) -> bool {
        let [first, last] = end_pages(bytes);
        let is_known = |page| self.recent_pages.get(place_of(page)) == Some(&page);
        last - first <= 1 && is_known(first) && is_known(last)
    }

    #[inline(never)]
    fn enter_block(&mut self, context: &mut Context, bytes: &Range<u64>) -> Option<()> {
        let block = context.block(bytes.start, self.writes);
        (block.kind.is_global() && block.holds(block.offset(bytes.start), bytes.end - bytes.start)).then_some(())?;
        self.leave_block(context.tally, context.observer.as_deref_mut());
        (self.block, self.origin) = (block, block.host.wrapping_sub(block.start as usize));
        if context.observer.is_none() || !block.kind.is_shown() {
            self.unshown = block.start..block.start + block.bytes;
        }
        self.open(context);
        Some(())
    }

    fn open(&mut self, context: &mut Context) {
        if !std::mem::replace(&mut self.is_open, true) {
            context.caches.open.push(self);
        }
    }

    /// Lets machine code repeat any access to a global block, and marks none of them.
    #[inline(always)]
    pub fn admit_all(&mut self, context: &mut Context, block: &Block) {
        (self.touched, self.repeatable) = (block.start..0, block.bytes & !u64::from(self.width - 1));
        self.origin = block.host.wrapping_sub(block.start as usize);
        self.open(context);
    }

    #[inline(never)]
    fn offer(&mut self, context: &mut Context, bytes: &Range<u64>) -> bool {
        let observer = context.observer.as_deref_mut();
        let Some(around) = observer.and_then(|it| it.read_constant(self.op.site, bytes.clone())) else { return false };
        self.unshown = around.start.max(self.block.start)..around.end.min(self.block.start + self.block.bytes);
        if self.reach.is_some() {
            self.recent_pages.resize(RECENT_PAGES, 0);
            end_pages(bytes).into_iter().for_each(|page| self.recent_pages[place_of(page)] = page);
        }
        self.reach.get_or_insert(bytes.clone());
        true
    }

    /// After an access that was shown. If it was an even step, the checker may let the next ones go unshown.
    fn follow(&mut self, context: &mut Context, address: u64) {
        /// Fewer steps do not repay an inline check.
        const FEWEST_STEPS: u64 = 4;
        let (is_even, width) = (self.next == address, u64::from(self.width));
        self.step = self.step.wrapping_add(address.wrapping_sub(self.next) as i64);
        self.next = address.wrapping_add_signed(self.step);
        let (offset, in_page, distance) =
            (self.block.offset(address), address % InlineCheck::PAGE, self.step.unsigned_abs());
        if !is_even || !self.is_open || !distance.is_multiple_of(width) {
            return;
        }
        let room = match self.step {
            ..0 => offset.min(in_page),
            _ => (self.block.bytes - offset).min(InlineCheck::PAGE - in_page) - width,
        };
        if room / FEWEST_STEPS >= distance
            && let Some(inline_check) =
                context.observer.as_deref_mut().and_then(|it| it.start_inline_check(self.op.site, address, self.step))
        {
            self.inline_check = inline_check;
            self.steps_lent = room.checked_div(distance).unwrap_or(u64::MAX).min(InlineCheck::MOST_STEPS.into()) as u32;
            self.steps_left = self.steps_lent;
            context.caches.inlined.push(self);
        }
    }
}

/// Where the lanes find one address, if that takes no more than the cache and they need only be counted; or null.
pub extern "C" fn next_step<U: Unit, const WRITE: bool>(value: u64, cache: &mut AccessCache, address: u64) -> *mut U {
    if cache.steps_left != 0 {
        if address != cache.next {
            return std::ptr::null_mut();
        } else if WRITE {
            cache.inline_check.note_store(address, U::BYTES, U::of(value).bits());
        } else if !cache.inline_check.admits_load(address, U::BYTES) {
            return std::ptr::null_mut();
        }
        (cache.next, cache.steps_left) = (address.wrapping_add_signed(cache.step), cache.steps_left - 1);
        return cache.host(address);
    }
    let bytes = address..address.saturating_add(U::BYTES);
    if !contains(&cache.unshown, &bytes) || !address.is_multiple_of(U::BYTES) || !cache.adjoins(&bytes, true) {
        return std::ptr::null_mut();
    }
    cache.set_touched(span(&cache.touched, &bytes), true);
    cache.host(address)
}

/// Checks, counts and shows an access that all lanes make to one address, and returns where to make it. If each lane
/// has its own stack there, it is made here, by way of `row`.
///
/// # Safety
/// The cache is the context's, and of such an instruction. `may_check_inline` only if the same lanes always run it.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt"))]
pub unsafe extern "C" fn scalar<U: Unit, const WRITE: bool>(
    context: &mut Context,
    cache: *mut AccessCache,
    address: u64,
    value: u64,
    row: &Row,
    may_check_inline: bool,
) -> *mut U {
    // SAFETY: the caller's condition. Showing may close the cache, so it is borrowed anew after that.
    let (own, bytes) = (unsafe { &mut *cache }, address..address.saturating_add(U::BYTES));
    if own.steps_lent != 0 {
        own.end_inline_check(context.tally, context.observer.as_deref_mut());
    }
    let is_own_block = own.block.holds(own.block.offset(address), U::BYTES);
    let block = if is_own_block { own.block } else { context.memory.block(address) };
    if let Some(offset) = block.admit(address, U::BYTES).filter(|_| block.kind == Kind::Exchange) {
        context.tally.shared_requests += context.active.warps;
        return context.place(&block, offset, 0).cast();
    } else if block.kind != Kind::Local
        && address.is_multiple_of(U::BYTES)
        && let Some(is_unshown) = own.admit(context, &bytes)
    {
        own.broadcasts += context.active.warps;
        own.touch(bytes, is_unshown, context.tally);
        let host = own.host(address);
        if !is_unshown {
            let (op, block, at) = (own.op, own.block, Where::Affine(Value::uniform(address)));
            context.show(&op, &block, context.active.mask, at, Shown::Same(value));
            if may_check_inline {
                // SAFETY: as above.
                unsafe { &mut *cache }.follow(context, address);
            }
        }
        return host;
    }
    let op = own.op;
    if let Some(host) = scalar_elsewhere::<U, WRITE>(context, &op, address, value) {
        return host;
    } else if WRITE {
        spread_out_of_line(row, Value::uniform(value), context.active.mask, size_of::<U::Register>());
    }
    match vector::<U, WRITE>(context, &op, Where::Affine(Value::uniform(address.wrapping_sub(displacement(&op)))), row)
    {
        Err(_) => std::ptr::null_mut(),
        Ok(_) if !WRITE && common_value::<U::Register>(row, context).is_none() => {
            std::ptr::without_provenance_mut(VARIED)
        }
        Ok(_) => row.lanes::<U::Register>()[context.active.first].as_ptr().cast(),
    }
}

/// Serves ascending runs inside one global block, or does nothing.
///
/// # Safety
/// As for `scalar`.
#[inline(always)]
unsafe fn serve_runs<U: Unit, const WRITE: bool>(
    context: &mut Context,
    cache: *mut AccessCache,
    runs: &[Run],
    data: &Row,
) -> Option<()> {
    // SAFETY: the caller's condition. Showing may close the cache, so it is not used after that.
    let cache = unsafe { &mut *cache };
    let displacement = displacement(&cache.op);
    let Range { start, end } = Run::extent(runs, displacement, U::BYTES)?;
    let (is_unshown, origin) = (cache.admit(context, &(start..end))?, cache.origin);
    cache.traffic.ascending(runs, displacement, U::BYTES);
    for run in runs {
        let address = run.address.wrapping_add(displacement);
        cache.touch(address..address + run.lanes as u64 * U::BYTES, is_unshown, context.tally);
    }
    let shown = (!is_unshown).then_some((cache.op, cache.block));
    for run in runs {
        let address = run.address.wrapping_add(displacement);
        if let Some((op, block)) = &shown {
            let at = Where::Affine(Value { base: address.wrapping_sub(run.lane as u64 * U::BYTES), stride: U::BYTES });
            context.show(op, block, first_lanes(run.lanes) << run.lane, at, Shown::of::<U, WRITE>(data));
        }
        // SAFETY: the block holds everything from the first run to the end of the last.
        unsafe { transfer_run::<U, WRITE>(data, run.lane, run.lanes, origin.wrapping_add(address as usize).cast(), 1) };
    }
    context.spare.read_ahead.after(origin.wrapping_add(end as usize), end - start);
    Some(())
}

/// Returns false after a fault.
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
    let (active, at) = (&context.active, Value { base, stride });
    let run = Run { lane: active.first, lanes: active.count, address: at.at(active.first) };
    // SAFETY: the caller's conditions.
    unsafe {
        stride == U::BYTES && active.is_dense() && serve_runs::<U, WRITE>(context, cache, &[run], data).is_some()
            || vector::<U, WRITE>(context, &{ (*cache).op }, Where::Affine(at), data).is_ok()
    }
}

/// As `affine`. The copies of an instruction share a cache, but each has a memo of its own.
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
    // SAFETY: the caller's conditions.
    unsafe {
        let runs = memo.runs(&context.spare.runs, addresses, context.active.mask, U::BYTES);
        if !runs.is_empty() && serve_runs::<U, WRITE>(context, cache, &runs, data).is_some() {
            return true;
        }
        drop(runs);
        let op = Op { immediates: [(*cache).op.immediates[0], memo.filled().0], ..(*cache).op };
        vector::<U, WRITE>(context, &op, Where::Scattered(addresses), data).is_ok()
    }
}
