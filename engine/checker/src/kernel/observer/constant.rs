//! Loads from blocks that the launch does not write. Nothing can race with them, so if their bytes are set and fresh
//! they stay out of the log, and only their reach is kept.

use super::{GangObserver, Slot, contains};
use crate::bytes::{Bytes, PAGE};
use crate::kernel::gang::Class;
use crate::kernel::run::{Kind, span};
use crate::kernel::tally::BlockAccess;
use accscope_device::watch::InstructionId;

/// One instruction's reads of one block.
pub struct Reader {
    instruction: InstructionId,
    block: u64,
    /// Around its latest read.
    clean: Bytes,
    reach: Bytes,
}

impl GangObserver<'_> {
    #[inline(always)]
    pub(super) fn constant_read(&mut self, instruction: InstructionId, bytes: Bytes) -> Option<Bytes> {
        let slot = self.known_slot(instruction)?;
        if let Slot { reader: Some(reader), carried, .. } = &mut self.slots[slot]
            && carried.is_empty()
            && contains(&reader.clean, &bytes)
        {
            reader.reach = span(&reader.reach, &bytes);
            return Some(reader.clean.clone());
        }
        self.any_constant_read(slot, instruction, bytes)
    }

    #[inline(never)]
    fn any_constant_read(&mut self, slot: usize, instruction: InstructionId, bytes: Bytes) -> Option<Bytes> {
        if self.watch.keeps_all || self.slots[slot].plainly_stores.is_none() || self.may_move_unset(slot) {
            return None;
        }
        let (number, first, last) = (self.target_at(slot, bytes.start), bytes.start / PAGE, (bytes.end - 1) / PAGE);
        let target = &self.gang.targets[number];
        // The pages between are opened only by the lanes that touch them.
        (target.class == Class::Data && contains(&target.bytes, &bytes)).then_some(())?;
        self.reads_constant = true;
        let is_clean = self.is_clean(number, first) && self.is_clean(number, last);
        self.reads_constant = false;
        is_clean.then_some(())?;
        let target = &mut self.gang.targets[number];
        let pages = target.footprint.clean_around(&mut target.clean_pages, first, last)?;
        let (block, clean) = (
            target.bytes.start,
            (pages.start * PAGE).max(target.bytes.start)..(pages.end * PAGE).min(target.bytes.end),
        );
        let reach = self.slots[slot]
            .reader
            .take_if(|reader| reader.block == block)
            .map_or(bytes.clone(), |own| span(&own.reach, &bytes));
        self.hand_in_reach(slot);
        self.slots[slot].reader = Some(Reader { instruction, block, clean: clean.clone(), reach });
        Some(clean)
    }

    pub(super) fn hand_in_reach(&mut self, slot: usize) {
        if let Some(Reader { instruction, block, reach, .. }) = self.slots[slot].reader.take() {
            self.gang.tally.extend_reach(BlockAccess { block, kind: Kind::Read, place: instruction }, reach);
        }
    }
}
