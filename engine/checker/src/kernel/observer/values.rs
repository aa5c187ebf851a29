//! Whether the values that a load finds are set and fresh, and where unset ones are copied to.

use super::GangObserver;
use crate::bytes::Bytes;
use crate::kernel::Instruction;
use crate::kernel::gang::{Class, Target};
use crate::kernel::lanes::LanesExt;
use crate::kernel::tally::{Spot, Subject};
use accscope_device::watch::{Access, Lanes, Operation, Source};
use accscope_trace::FindingKind;

impl GangObserver<'_> {
    /// Notes which lanes of a load found unset bytes. It is a defect if the value is used; if it is only stored
    /// elsewhere, as a struct's padding is, the copy is unset too.
    #[inline]
    pub(super) fn loaded_unset(&mut self, slot: usize, access: &Access, lanes: u128, subject: Subject, address: u64) {
        if lanes == 0 && self.slots[slot].carried.is_empty() {
            return;
        }
        let spot = Spot { subject, place: self.place(slot, access), address };
        let (slot, row) = (&mut self.slots[slot], access.thread as usize / 32);
        if slot.instruction.operation == (Operation::Load { used: false }) {
            self.carries_unset = true;
            self.ends_inline_checks |= slot.carried.is_empty();
            slot.carried.resize(slot.carried.len().max(row + 1), 0);
            slot.carried[row] = slot.carried[row] & !access.lanes.mask() | lanes;
            slot.carried_from = Some(spot).filter(|_| lanes != 0).or(slot.carried_from);
        } else if lanes != 0 && !slot.instruction.only_writes && !slot.instruction.in_helper {
            self.gang.tally.defect(FindingKind::UninitializedRead, spot, None);
        }
    }

    /// Whether this is a load that has found unset bytes, or a store of what such a load found.
    #[inline(always)]
    pub(super) fn may_move_unset(&self, slot: usize) -> bool {
        let load = || match self.slots[slot].instruction.operation {
            Operation::Store(Source::Load(load)) => self.known_slot(load),
            _ => Some(slot),
        };
        self.carries_unset && load().is_some_and(|load| !self.slots[load].carried.is_empty())
    }

    /// The lanes of a store whose values are unset, and where they were loaded.
    #[inline]
    pub(super) fn stored_unset(&self, source: Source, access: &Access) -> Option<(u128, Spot)> {
        let Source::Load(load) = source else { return None };
        let load = &self.slots[self.known_slot(load)?];
        let lanes = load.carried.get(access.thread as usize / 32)? & access.lanes.mask();
        (lanes != 0).then_some((lanes, load.carried_from?))
    }

    /// Memory in which each thread has its own `slice_bytes`, from `base` on.
    #[inline(never)]
    pub(super) fn private_access(
        &mut self,
        slot: usize,
        access: &Access,
        memory: usize,
        base: u64,
        slice_bytes: u64,
        subject: Subject,
    ) {
        let Instruction { operation, width, .. } = self.slots[slot].instruction;
        let (thread, width, lanes) = (access.thread, u64::from(width), self.watch.schedule.vector_length);
        let copied = if let Operation::Store(source) = operation { self.stored_unset(source, access) } else { None };
        let (memory, mut unset, mut unset_offset) = (self.private(memory), 0, u64::MAX);
        let mut touch = |mask: u128, address: u64| {
            let offset = if base == 0 { address } else { (address - base) % slice_bytes };
            if operation == Operation::Store(Source::Broadcast) {
                return memory.broadcast(thread, mask, thread / lanes * lanes, offset, width);
            }
            let found = if matches!(operation, Operation::Store(_)) {
                0
            } else {
                memory.unset_lanes(thread, mask, offset, width)
            };
            if found != 0 {
                (unset, unset_offset) = (unset | found, unset_offset.min(offset));
            }
            if !matches!(operation, Operation::Load { .. }) {
                memory.set(thread, mask, offset, width);
                copied.inspect(|(lanes, _)| memory.unset(thread, lanes & mask, offset, width));
            }
        };
        match access.lanes {
            Lanes::Run { count, address, stride, .. } if count == 1 || stride == 0 || stride as u64 == slice_bytes => {
                touch(access.lanes.mask(), address)
            }
            lanes => lanes.for_each(|lane, address| touch(1 << lane, address)),
        }
        self.loaded_unset(slot, access, unset, subject, unset_offset);
    }

    #[inline(never)]
    pub(super) fn inspect_read(&mut self, slot: usize, access: &Access, target: usize) {
        let (width, gang, memory) = (u64::from(self.slots[slot].instruction.width), &self.gang, self.watch.memory);
        let Target { class, subject, .. } = gang.targets[target];
        let sets = [&gang.own.unset, &*memory.unset, &self.host_newer];
        let is_plain = |piece: Bytes| !sets.iter().any(|set| set.touches(piece.clone()));
        let (mut unset, mut unset_address, mut stale) = (0, u64::MAX, None::<u64>);
        if class == Class::GangPrivate || !access.lanes.all_pieces(width, is_plain) {
            access.lanes.for_each(|lane, address| {
                let bytes = || address..address + width;
                let was_unset = class == Class::GangPrivate || memory.unset.covers(bytes());
                if gang.own.unset.covers(bytes()) || (was_unset && !gang.has_written(target, bytes())) {
                    (unset, unset_address) = (unset | 1 << lane, unset_address.min(address));
                } else if self
                    .host_newer
                    .first_in(bytes())
                    .is_some_and(|byte| !gang.has_written(target, byte..byte + 1))
                {
                    stale = Some(stale.map_or(address, |stale| stale.min(address)));
                }
            });
        }
        self.loaded_unset(slot, access, unset, subject, unset_address);
        if let Some(address) = stale.filter(|_| !self.slots[slot].instruction.only_writes) {
            let spot = Spot { subject, place: self.place(slot, access), address };
            self.gang.tally.defect(FindingKind::StaleDeviceRead, spot, None);
        }
    }
}
