//! Notes an access in its gang's log, and a write in the bytes that the gang has touched.

use super::GangObserver;
use crate::bytes::Bytes;
use crate::kernel::Instruction;
use crate::kernel::gang::{Class, Target};
use crate::kernel::lanes::LanesExt;
use crate::kernel::phase::Elements;
use crate::kernel::plane::Plane;
use crate::kernel::run::{Kind, Run};
use accscope_device::watch::{Access, Lanes, Operation, mix};

impl GangObserver<'_> {
    #[inline]
    pub(super) fn write(&mut self, slot: usize, access: &Access, target: usize, kind: Kind) {
        let Instruction { operation, width, in_helper, .. } = self.slots[slot].instruction;
        let copied = if let Operation::Store(source) = operation { self.stored_unset(source, access) } else { None };
        let (gang, width) = (&mut self.gang, u64::from(width));
        gang.note_write(target, access.thread);
        let Target { class, has_unset_copies, .. } = gang.targets[target];
        access.lanes.for_each_piece(width, |piece| {
            if has_unset_copies || class == Class::Unknown {
                gang.own.unset.remove(piece.clone());
            }
            match class {
                Class::Unknown => {}
                Class::Data if in_helper => {
                    gang.own.touched.insert(Plane::Aside, target, piece.clone());
                    gang.tally.written_by_helpers.insert(piece);
                }
                Class::Data if kind == Kind::Atomic => gang.own.touched.insert(Plane::Atomic, target, piece),
                Class::Data => gang.own.touched.insert(Plane::Written, target, piece),
                _ => gang.own.touched.insert(Plane::Aside, target, piece),
            }
        });
        if let Some((lanes, source)) = copied {
            self.ends_inline_checks |= !std::mem::replace(&mut gang.targets[target].has_unset_copies, true);
            access.lanes.for_each(|lane, address| {
                if lanes >> lane & 1 != 0 {
                    gang.own.unset.insert(address..address + width);
                }
            });
            if class == Class::Data {
                gang.tally.unset_source(gang.targets[target].bytes.start, source);
            }
        }
    }

    #[inline(always)]
    #[expect(clippy::too_many_arguments)]
    pub(super) fn log(
        &mut self,
        slot: usize,
        access: &Access,
        target: usize,
        kind: Kind,
        reads_own: bool,
        is_ordered: bool,
        hull: Bytes,
    ) {
        let (place, target) = (self.place(slot, access), target as u32);
        let (slot, log) = (&mut self.slots[slot], &mut self.gang.own.log);
        let width = slot.instruction.width;
        let sum = if kind == Kind::Write { access.lanes.sum(access.values, width.into()) } else { 0 };
        let (first, count, address, stride, is_scattered) = match access.lanes {
            Lanes::Run { first, count, address, stride } => (first, count, address, stride, false),
            Lanes::Scattered { mask, addresses, .. } => {
                (mask.trailing_zeros(), mask.count_ones(), log.scatter(mask, addresses, hull), 0, true)
            }
        };
        let (thread, lanes, instruction) = ((access.thread + first) as u16, count as u8, access.instruction);
        let own_elements = (!is_scattered && (count == 1 || stride == i64::from(width))).then_some(Elements {
            address,
            thread,
            lanes,
            width,
        });
        self.gang.targets[target as usize].apart.add(self.gang.phase, self.gang.threads, own_elements);
        if slot.run >= self.gang.own.open_from
            && let Some(run) = log.runs.get_mut(slot.run)
            && (run.instruction, run.place, run.target, run.thread, run.lanes)
                == (instruction, place, target, thread, lanes)
            && (run.stride, run.reads_own, run.is_scattered | is_scattered) == (stride, reads_own, false)
        {
            let travel = address.wrapping_sub(run.address) as i64;
            if run.repeats == 1 {
                run.step = travel;
            }
            if travel == run.step.wrapping_mul(run.repeats.into()) && run.repeats < u32::MAX {
                (run.repeats, run.checksum) = (run.repeats + 1, mix(run.checksum, sum));
                return;
            }
        }
        slot.run = log.runs.len();
        log.runs.push(Run {
            address,
            stride,
            step: 0,
            checksum: sum,
            repeats: 1,
            instruction,
            place,
            target,
            thread,
            lanes,
            width,
            kind,
            is_scattered,
            reads_own,
            is_ordered,
        });
    }
}
