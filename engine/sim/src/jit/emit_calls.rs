//! Machine code for what needs the rest of the simulator: memory, barriers and rare instructions.

use super::assembler::Operand::{At, Indexed, Is};
use super::assembler::*;
use super::calls::{self, InterpretedCall, Status};
use super::emit::{CONTEXT, Emitter, FRAME, ROWS, home};
use super::ir::{Access, Interpreted, Scalar, Value, Vector, ZERO};
use crate::exec::access_cache::{self, AccessCache};
use crate::exec::lanes::Class::{Narrow, Wide};
use crate::exec::row::CHUNK;
use crate::exec::{Context, unwatched};
use accscope_device::watch::{InlineCheck, mix};
use std::mem::offset_of;

/// Picks one of a function's forms, by an access's width and direction.
macro_rules! for_access {
    ($module:ident::$function:ident, $access:expr) => {
        match ($access.width, $access.writes) {
            (1, false) => $module::$function::<u8, false> as *const (),
            (2, false) => $module::$function::<u16, false> as *const (),
            (4, false) => $module::$function::<u32, false> as *const (),
            (_, false) => $module::$function::<u64, false> as *const (),
            (1, true) => $module::$function::<u8, true> as *const (),
            (2, true) => $module::$function::<u16, true> as *const (),
            (4, true) => $module::$function::<u32, true> as *const (),
            (_, true) => $module::$function::<u64, true> as *const (),
        }
    };
}

impl<'a> Emitter<'a> {
    fn row_address(&mut self, register: Register, row: Vector) {
        self.out.op(LOAD_ADDRESS, Wide, register, At(ROWS, self.row_of(row)));
    }

    /// Between a scalar and the memory at an offset from RCX.
    fn transfer(&mut self, data: Scalar, width: u8, offset: usize, writes: bool) {
        let (place, class) = (At(RCX, offset), if width == 8 { Wide } else { Narrow });
        if writes {
            self.load(RAX, data);
            if width == 2 {
                self.out.byte(0x66);
            }
            self.out.op(if width == 1 { STORE_BYTE } else { STORE }, class, RAX, place);
        } else {
            self.out.op([LOAD_BYTE, LOAD_HALF].get(usize::from(width) - 1).unwrap_or(&LOAD), class, RAX, place);
            self.set(data);
        }
    }

    pub fn exchange(&mut self, data: Scalar, width: u8, offset: u32, writes: bool) {
        self.out.op(LOAD, Wide, RCX, At(CONTEXT, offset_of!(Context, shared)));
        self.transfer(data, width, offset as usize, writes);
    }

    pub fn access(&mut self, access: &'a Access) {
        let cache = self.caches.of(&access.op, access.width, access.writes).expose_provenance() as u64;
        let is_unwatched = self.request.is_unwatched(&access.op);
        let function = match (access.address, access.data) {
            (Value::Affine(base, stride), Value::Row(row)) if access.found_at.is_some() => {
                return self.find_lanes(access, cache, [base, stride], row);
            }
            (Value::Affine(address, _), Value::Affine(data, _)) if is_unwatched => {
                return self.unwatched_scalar_access(access, cache, address, data);
            }
            (Value::Affine(address, _), Value::Affine(data, _)) => {
                return self.scalar_access(access, cache, address, data);
            }
            (Value::Affine(base, stride), Value::Row(data)) => {
                self.row_address(RDX, data);
                self.load(RCX, base);
                self.load(R8, stride);
                if is_unwatched {
                    for_access!(unwatched::affine, access)
                } else {
                    for_access!(access_cache::affine, access)
                }
            }
            (Value::Row(addresses), Value::Row(data)) => {
                self.row_address(RDX, data);
                self.row_address(RCX, addresses);
                self.out.constant(R8, access.op.immediates[1].into());
                if is_unwatched {
                    for_access!(unwatched::scattered, access)
                } else {
                    for_access!(access_cache::scattered, access)
                }
            }
            _ => unreachable!("an address is a number, and uniform if the data is"),
        };
        self.out.constant(RSI, cache);
        self.call(function);
        self.out.test(RAX, 0xff);
        self.leave_if(Condition::EQUAL, access.fault);
    }

    fn scalar_arguments(&mut self, access: &Access, cache: u64, address: Scalar) {
        self.load(RDX, address);
        if access.op.immediates[0] != 0 {
            self.out.with_constant(ADD, Wide, Is(RDX), access.op.immediates[0] as i32);
        }
        self.out.constant(RSI, cache);
    }

    /// Goes on at `found` with the place in RCX, or leaves.
    fn call_for_scalar(&mut self, function: *const (), access: &Access, stored: Scalar, found: Label) {
        self.load(RCX, stored);
        match access.varied {
            Some((row, _)) => self.row_address(R8, row),
            None => self.out.op(LOAD, Wide, R8, Is(ROWS)),
        }
        self.call(function);
        self.out.op(LOAD, Wide, RCX, Is(RAX));
        self.out.with_constant(COMPARE, Wide, Is(RAX), access_cache::VARIED as i32);
        self.out.jump_if(Condition::ABOVE, found);
        access.varied.inspect(|&(_, exit)| self.leave_if(Condition::EQUAL, exit));
        self.leave(access.fault);
    }

    fn unwatched_scalar_access(&mut self, access: &'a Access, cache: u64, address: Scalar, data: Scalar) {
        let (found, stored) = (self.out.label(), if access.writes { data } else { ZERO });
        let is_new =
            self.detour(move |it| it.call_for_scalar(for_access!(unwatched::scalar, access), access, stored, found));
        self.scalar_arguments(access, cache, address);
        self.repeat(access, is_new);
        self.out.op(LOAD, Wide, RCX, At(RSI, AccessCache::ORIGIN));
        self.out.op(ADD, Wide, RCX, Is(RDX));
        self.place(found);
        self.transfer(data, access.width, 0, access.writes);
    }

    /// Lanes stay in memory if the cache's block holds all that a vector loop will read: whole chunks, from lane 0 on.
    fn find_lanes(&mut self, access: &'a Access, cache: u64, [base, stride]: [Scalar; 2], row: Vector) {
        let (found, width) = (self.out.label(), usize::from(access.width));
        let is_elsewhere = self.detour(move |it| {
            it.row_address(RDX, row);
            it.load(RCX, base);
            it.load(R8, stride);
            it.out.constant(RSI, cache);
            it.call([unwatched::find_lanes::<u32> as *const (), unwatched::find_lanes::<u64> as _][width / 8]);
            it.out.with_constant(COMPARE, Wide, Is(RAX), 0);
            it.leave_if(Condition::EQUAL, access.fault);
            it.out.jump(found);
        });
        if self.graph.constant(stride).is_none() {
            self.out.with_constant(COMPARE, Wide, home(stride), width as i32);
            self.out.jump_if(!Condition::EQUAL, is_elsewhere);
        }
        self.scalar_arguments(access, cache, base);
        self.repeat(access, is_elsewhere);
        match self.mask {
            Some(mask) => self.out.constant(RAX, mask.ilog2().into()),
            None => self.out.op(LOAD, Wide, RAX, At(CONTEXT, offset_of!(Context, active.last))),
        }
        self.out.with_constant(OR, Wide, Is(RAX), CHUNK as i32 - 1);
        self.out.op(LOAD_ADDRESS, Wide, RCX, Indexed(RCX, 0, width, RAX));
        self.out.op(COMPARE, Wide, RCX, At(RSI, AccessCache::REPEATABLE));
        self.out.jump_if(!Condition::BELOW, is_elsewhere);
        self.out.op(LOAD, Wide, RAX, At(RSI, AccessCache::ORIGIN));
        self.out.op(ADD, Wide, RAX, Is(RDX));
        self.place(found);
        access.found_at.inspect(|&place| self.set(place));
    }

    fn scalar_access(&mut self, access: &'a Access, cache: u64, address: Scalar, data: Scalar) {
        let (found, stored) = (self.out.label(), if access.writes { data } else { ZERO });
        let (is_counted, is_inside) = (self.out.label(), self.out.label());
        // A lane that runs alone spends its time in sequential loops, and other lanes on what their loops do not change.
        let is_sequential = self.mask.is_some_and(|mask| mask.is_power_of_two()) && access.width >= 4;
        let is_new = self.detour(move |it| {
            let [is_beyond, is_irregular] = [(); 2].map(|()| it.out.label());
            if is_sequential {
                it.repeat(access, is_beyond);
                it.out.jump(is_inside);
            }
            it.place(is_beyond);
            it.extend(access, is_irregular);
            it.out.jump(is_inside);
            it.place(is_irregular);
            it.load(RDI, stored);
            it.out.call(for_access!(access_cache::next_step, access));
            it.out.op(LOAD, Wide, RCX, Is(RAX));
            it.out.constant(RSI, cache);
            it.out.with_constant(COMPARE, Wide, Is(RAX), 0);
            it.out.jump_if(!Condition::EQUAL, found);
            it.scalar_arguments(access, cache, address);
            it.out.constant(R9, it.mask.is_some().into());
            it.call_for_scalar(for_access!(access_cache::scalar, access), access, stored, is_counted);
        });
        self.scalar_arguments(access, cache, address);
        if is_sequential {
            self.step_with_inline_check(access, data, is_new);
        } else {
            self.repeat(access, is_new);
        }
        self.place(is_inside);
        self.out.op(LOAD, Wide, RCX, At(RSI, AccessCache::ORIGIN));
        self.out.op(ADD, Wide, RCX, Is(RDX));
        self.place(found);
        self.add_for_each(false, 1, At(RSI, AccessCache::BROADCASTS));
        self.place(is_counted);
        self.transfer(data, access.width, 0, access.writes);
    }

    /// Goes on if the address in RDX is among those that the cache in RSI has been through. So do the next two, for
    /// the cases of `next_step` that are worth having no call.
    fn repeat(&mut self, access: &Access, otherwise: Label) {
        self.out.op(LOAD, Wide, RCX, Is(RDX));
        self.out.op(SUBTRACT, Wide, RCX, At(RSI, AccessCache::START));
        self.out.op(COMPARE, Wide, RCX, At(RSI, AccessCache::REPEATABLE));
        self.out.jump_if(!Condition::BELOW, otherwise);
        self.out.test(RDX, u32::from(access.width) - 1);
        self.out.jump_if(!Condition::EQUAL, otherwise);
    }

    /// The element after those, which need not be shown either.
    fn extend(&mut self, access: &Access, otherwise: Label) {
        let (out, [start, end]) = (&mut self.out, AccessCache::UNSHOWN);
        out.op(COMPARE, Wide, RDX, At(RSI, AccessCache::END));
        out.jump_if(!Condition::EQUAL, otherwise);
        out.with_constant(COMPARE, Wide, At(RSI, AccessCache::REPEATABLE), 0);
        out.jump_if(Condition::EQUAL, otherwise);
        out.op(COMPARE, Wide, RDX, At(RSI, start));
        out.jump_if(Condition::BELOW, otherwise);
        out.op(LOAD_ADDRESS, Wide, RCX, At(RDX, access.width.into()));
        out.op(COMPARE, Wide, RCX, At(RSI, end));
        out.jump_if(Condition::ABOVE, otherwise);
        out.op(STORE, Wide, RCX, At(RSI, AccessCache::END));
        out.with_constant(ADD, Wide, At(RSI, AccessCache::REPEATABLE), access.width.into());
    }

    /// Of four or eight bytes.
    fn step_with_inline_check(&mut self, access: &Access, data: Scalar, otherwise: Label) {
        let (out, inlined) = (&mut self.out, |field: usize| At(RSI, AccessCache::INLINE_CHECK + field));
        out.op(COMPARE, Wide, RDX, At(RSI, AccessCache::NEXT));
        out.jump_if(!Condition::EQUAL, otherwise);
        out.with_constant(COMPARE, Narrow, At(RSI, AccessCache::STEPS_LEFT), 0);
        out.jump_if(Condition::EQUAL, otherwise);
        // In RDI the inline check's byte for this address, and in EAX the access's bits in it.
        out.op(LOAD, Narrow, RDI, Is(RDX));
        out.with_constant(AND, Narrow, Is(RDI), InlineCheck::PAGE as i32 - 1);
        out.shift(Shift::Right, Narrow, RDI, 3);
        out.op(ADD, Wide, RDI, inlined(InlineCheck::WRITTEN));
        out.constant(RAX, (1 << access.width) - 1);
        if access.width == 4 {
            out.constant(RCX, 0xf0);
            out.test(RDX, 4);
            out.load_if(!Condition::EQUAL, Narrow, RAX, Is(RCX));
        }
        if access.writes {
            out.op(OR_BYTE_TO, Narrow, RAX, At(RDI, 0));
            out.constant(RCX, mix(1, 0));
            out.op(MULTIPLY, Wide, RCX, inlined(InlineCheck::CHECKSUM));
            out.op(ADD, Wide, RCX, home(data));
            out.op(STORE, Wide, RCX, inlined(InlineCheck::CHECKSUM));
        } else {
            out.op(LOAD_BYTE, Narrow, RCX, At(RDI, 0));
            out.op(AND, Narrow, RCX, Is(RAX));
            out.op(COMPARE, Narrow, RCX, Is(RAX));
            out.set_if(Condition::EQUAL, RCX);
            out.op(COMPARE_BYTE, Narrow, RCX, inlined(InlineCheck::READS_OWN));
            out.jump_if(!Condition::EQUAL, otherwise);
        }
        out.with_constant(SUBTRACT, Narrow, At(RSI, AccessCache::STEPS_LEFT), 1);
        out.op(LOAD, Wide, RCX, At(RSI, AccessCache::STEP));
        out.op(ADD_TO, Wide, RCX, At(RSI, AccessCache::NEXT));
    }

    pub fn interpret(&mut self, interpreted: &Interpreted) {
        let call = Box::new(InterpretedCall::new(interpreted, self.allocation));
        self.out.constant(RSI, std::ptr::from_ref(&*call).expose_provenance() as u64);
        self.emitted.calls.push(call);
        self.out.op(LOAD, Wide, RDX, Is(FRAME));
        self.call(calls::interpret as *const ());
        let Interpreted { fault, waits, polled, .. } = *interpreted;
        for (status, exit) in [(Status::Fault, Some(fault)), (Status::Waits, waits), (Status::Polled, polled)] {
            if let Some(exit) = exit {
                self.out.with_constant(COMPARE, Narrow, Is(RAX), status as i32);
                self.leave_if(Condition::EQUAL, exit);
            }
        }
        waits.inspect(|&exit| self.resume_here(exit));
    }

    pub fn meet(&mut self, whole_gang: bool) {
        let back = self.out.label();
        let tell = self.detour(move |it| {
            it.out.constant(RSI, whole_gang.into());
            it.call(calls::meet as *const ());
            it.out.jump(back);
        });
        self.out.op(LOAD_BYTE, Narrow, RCX, At(CONTEXT, offset_of!(Context, has_shown)));
        self.out.test(RCX, 1);
        self.out.jump_if(!Condition::EQUAL, tell);
        self.place(back);
    }
}
