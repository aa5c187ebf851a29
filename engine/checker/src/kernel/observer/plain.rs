//! The short ways for the accesses that kernels spend their time on: the user's own loads and stores, of values that
//! are set and fresh.

use super::{GangObserver, contains};
use crate::bytes::{Bytes, PAGE};
use crate::kernel::footprint::State;
use crate::kernel::gang::Class;
use crate::kernel::lanes::LanesExt;
use crate::kernel::run::Kind;
use accscope_device::watch::{Access, InlineCheck, InstructionId, Lanes};

/// Lanes that are spread wider are looked at one by one.
const MOST_PAGES: u64 = 16;

impl GangObserver<'_> {
    /// Returns false, having changed nothing, for any other access.
    #[inline(always)]
    fn plain(&mut self, slot: usize, access: &Access, hull: Bytes) -> bool {
        let (moves_unset, number, gang) = (self.may_move_unset(slot), self.slots[slot].target, &mut self.gang);
        let (target, width) = (&gang.targets[number], u64::from(self.slots[slot].instruction.width));
        let Some(stores) = self.slots[slot].plainly_stores else { return false };
        if moves_unset || target.has_unset_copies || !contains(&target.bytes, &hull) || gang.is_full() {
            return false;
        }
        let (first, last) = (hull.start / PAGE, (hull.end - 1) / PAGE);
        let state = match target.class {
            Class::Data if last - first <= 1 => target.footprint.state(first).and(target.footprint.state(last)),
            Class::Data if last - first < MOST_PAGES => {
                (first..last).fold(target.footprint.state(last), |all, page| all.and(target.footprint.state(page)))
            }
            Class::GangPrivate => State::UNSET,
            _ => return false,
        };
        let (plane, lanes, touched) = (target.plane(), &access.lanes, &mut gang.own.touched);
        if !state.is_fresh() {
            return false;
        } else if stores {
            lanes.for_each_piece(
                width,
                #[inline(always)]
                |piece| touched.insert(plane, number, piece),
            );
            gang.note_write(number, access.thread);
            self.log(slot, access, number, Kind::Write, false, false, hull);
            return true;
        }
        let reads_own = target.written_in_gang == gang.number
            && lanes.all_pieces(
                width,
                #[inline(always)]
                |piece| touched.covers(plane, number, piece),
            );
        if reads_own || state.is_clean() {
            self.log(slot, access, number, Kind::Read, reads_own, false, hull);
        }
        reads_own || state.is_clean()
    }

    #[inline(never)]
    pub(super) fn plain_lanes(&mut self, slot: usize, access: &Access) -> bool {
        self.plain(slot, access, access.lanes.hull(self.slots[slot].instruction.width.into()))
    }

    /// Neighbouring elements, for which the compiler drops what other lanes need.
    #[inline(always)]
    pub(super) fn plain_run(&mut self, slot: usize, access: &Access, first: u32, count: u32, address: u64) -> bool {
        let width = self.slots[slot].instruction.width;
        let access = Access { lanes: Lanes::Run { first, count, address, stride: width.into() }, ..*access };
        self.plain(slot, &access, address..address + u64::from(count) * u64::from(width))
    }

    /// One lane, for which the compiler drops all the loops of `plain`.
    #[inline(never)]
    pub(super) fn plain_lane(&mut self, slot: usize, access: &Access, first: u32, address: u64) -> bool {
        let access = Access { lanes: Lanes::Run { first, count: 1, address, stride: 0 }, ..*access };
        self.plain(slot, &access, address..address + u64::from(self.slots[slot].instruction.width))
    }

    pub(super) fn inline_check_for(
        &mut self,
        instruction: InstructionId,
        address: u64,
        step: i64,
    ) -> Option<InlineCheck> {
        let slot = self.known_slot(instruction).filter(|&slot| !self.may_move_unset(slot))?;
        let (slot, gang) = (&self.slots[slot], &mut self.gang);
        let (stores, page) = (slot.plainly_stores?, address / PAGE);
        let run = gang.own.log.runs.get(slot.run).filter(|_| slot.run >= gang.own.open_from && !gang.is_full())?;
        let target = &gang.targets[run.target as usize];
        let follows = (run.instruction, run.step, run.stride, run.is_scattered) == (instruction, step, 0, false)
            && (2..u32::MAX - InlineCheck::MOST_STEPS).contains(&run.repeats)
            && address == run.address.wrapping_add_signed(step.wrapping_mul(i64::from(run.repeats) - 1));
        if !follows || target.has_unset_copies || stores && run.lanes > 1 {
            return None;
        }
        let is_clean = match target.class {
            Class::Data => target.footprint.state(page).is_clean(),
            Class::GangPrivate => false,
            _ => return None,
        };
        let (reads_own, checksum, number) = (run.reads_own, run.checksum, run.target as usize);
        gang.targets[number].apart.give_up();
        let target = &gang.targets[number];
        // SAFETY: the bits stay until the gang ends, and only this thread uses them.
        (stores || reads_own || is_clean).then(|| unsafe {
            InlineCheck::new(gang.own.touched.start_inline_check(target.plane(), number, page), reads_own, checksum)
        })
    }

    pub(super) fn extend_run(&mut self, instruction: InstructionId, inline_check: &InlineCheck, steps: u32) {
        let slot = self.known_slot(instruction).expect("it has an inline check");
        let run = &mut self.gang.own.log.runs[self.slots[slot].run];
        (run.repeats, run.checksum) = (run.repeats + steps, inline_check.checksum());
    }
}
