//! Allocatables and pointers in a module's `declare` directive have device storage whenever they have any.
//!
//! Any file may allocate one: by a statement, by assignment, through an argument or with `move_alloc`. So rather than
//! be told, the runtime looks at their descriptors before each directive and each call.

use super::descriptor::{Descriptor, Layout};
use crate::host_memory::host_bytes;
use crate::present::Lookup;
use crate::section::{Lifetime, Section};
use crate::{Result, Runtime};
use accscope_abi::{Action, Dynamic};
use accscope_trace::NameId;

pub struct Declared {
    site: i64,
    variable: NameId,
    dynamic: Dynamic,
    /// The descriptor, or a scalar's address.
    slot: u64,
    slot_bytes: u64,
    /// The slot when it was last followed, and what was mapped for it then.
    seen: Vec<u8>,
    mapped: Option<Section>,
}

impl Declared {
    pub fn new(site: i64, slot: &Section, dynamic: Dynamic) -> Declared {
        let (variable, slot_bytes) = (slot.variable, slot.bytes);
        Declared {
            site,
            variable,
            dynamic,
            slot: slot.host,
            slot_bytes,
            seen: vec![0; slot_bytes as usize],
            mapped: None,
        }
    }

    fn slot(&self) -> &[u8] {
        // SAFETY: it is a global variable of the program.
        unsafe { host_bytes(self.slot, self.slot_bytes) }
    }

    fn storage(&self) -> Option<Section> {
        let base = u64::from_le_bytes(*self.slot().first_chunk()?);
        let (host, bytes) = match self.dynamic.scalar_bytes {
            _ if base == 0 => return None,
            Some(bytes) => (base, bytes),
            None if self.slot_bytes > 2 * size_of::<u64>() as u64 => {
                // SAFETY: the front end says that the variable is an array's descriptor.
                unsafe { Layout::of(self.slot as *const Descriptor) }.range()
            }
            None => return None,
        };
        let section = Section::new(Action::Create, self.variable, host, bytes);
        Some(Section { base, slot: self.slot, slot_bytes: self.slot_bytes, ..section })
    }
}

impl Runtime {
    /// `needed`: the bases of the data that is about to be looked up.
    pub fn follow_declared(&mut self, needed: impl Fn(u64) -> bool) -> Result<()> {
        let changed: Vec<usize> =
            (0..self.declared.len()).filter(|&at| self.declared[at].slot() != self.declared[at].seen).collect();
        // One variable's new storage may be another's old.
        changed.iter().try_for_each(|&at| self.unmap_declared(at))?;
        for at in changed {
            let declared = &self.declared[at];
            let storage = declared.storage();
            // A pointer's target may be another variable, which the program has yet to copy in.
            let is_early = |section: &Section| {
                !needed(section.base) && self.present.lookup(section.host, section.bytes) == Lookup::Absent
            };
            if declared.dynamic.is_pointer && storage.as_ref().is_some_and(is_early) {
                continue;
            }
            let (site, seen) = (declared.site, declared.slot().to_vec());
            let mut sections: Vec<Section> = storage.into_iter().collect();
            if !sections.is_empty() {
                self.for_declare(site, |runtime, queue| runtime.enter(&mut sections, Lifetime::Structured, queue))?;
            }
            (self.declared[at].seen, self.declared[at].mapped) = (seen, sections.pop());
        }
        Ok(())
    }

    /// Whether this is the storage of an allocatable in a `declare` directive.
    pub fn is_declared(&self, address: u64) -> bool {
        self.declared.iter().filter_map(|declared| declared.mapped.as_ref()).any(|mapped| mapped.host == address)
    }

    /// When the host frees the storage at `address`, or with `None` when the program ends.
    pub fn release_declared(&mut self, address: Option<u64>) -> Result<()> {
        for at in 0..self.declared.len() {
            if self.declared[at]
                .mapped
                .as_ref()
                .is_some_and(|mapped| address.is_none_or(|address| mapped.host == address))
            {
                self.unmap_declared(at)?;
            }
        }
        Ok(())
    }

    fn unmap_declared(&mut self, at: usize) -> Result<()> {
        let declared = &mut self.declared[at];
        let (site, Some(section)) = (declared.site, declared.mapped.take()) else { return Ok(()) };
        declared.seen.fill(0);
        if let Some(entry) =
            section.held.and_then(|key| self.present.get_mut(key)).filter(|_| !declared.dynamic.is_pointer)
        {
            entry.dynamic = 0;
        }
        self.for_declare(site, |runtime, queue| runtime.leave(&mut [section], Lifetime::Structured, false, queue))
    }

    fn for_declare(
        &mut self,
        site: i64,
        action: impl FnOnce(&mut Runtime, accscope_trace::QueueId) -> Result<()>,
    ) -> Result<()> {
        self.call(
            Some(site),
            "declare",
            |_| Ok(accscope_trace::QueueId::SYNC),
            |runtime, _, queue| action(runtime, queue),
        )
    }
}
