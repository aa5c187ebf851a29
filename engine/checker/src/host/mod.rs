//! Host accesses to bytes that are stale, unset or still on their way.
//!
//! Such bytes are marked in the [shadow], so instrumented code runs at full speed until it touches one. After a
//! finding the whole variable is unmarked, until the device writes it again.

mod by_value;
#[expect(unsafe_code)]
mod lines;
#[expect(unsafe_code)]
mod marks;
#[expect(unsafe_code)]
pub mod shadow;
mod writes;

pub use lines::HostStack;
pub(crate) use lines::{Lines, has_foreign_libraries, is_virtual_table};
pub(crate) use marks::{Mark, Marks, Origin};

use crate::Checker;
use crate::bytes::{ByteSet, Bytes, PAGE, by_page, overlap};
use crate::kernel::Kind;
use crate::memory::{Mapping, Writer};
use accscope_findings::{Actor, BadRead, Datum, Holder};
use accscope_trace::{Finding, FindingKind, Location, SiteId};

/// A page stops being watched after this many harmless calls, which would otherwise slow a host loop a hundredfold.
const PATIENCE: u32 = 1024;
/// A host loop that overwrites a stale array is soon recognised.
const COST_OF_A_WRITE: u32 = PATIENCE / 8;
/// Buffers of one mapping that are remembered from one kernel to the next.
const MOST_INPUTS: usize = 64;
/// Stale bytes are compared with the device's in these units.
const UNIT: u64 = 4;

#[derive(Clone, Debug)]
pub struct HostAccess {
    pub bytes: Bytes,
    pub writes: bool,
    /// Values of this size are used, so unset ones matter; 0 if the bytes are only copied.
    pub value_bytes: u64,
    /// It comes from compiled-in checks, not from a library call that the runtime stands in for.
    pub is_instrumented: bool,
}

impl Mapping {
    pub(crate) fn origin(&self) -> Origin {
        Origin {
            writer: self.writer.clone(),
            idle_copyout: self.idle_copyout,
            ..Origin::new(self.on_host(), self.variable.clone(), self.site)
        }
    }
}

impl Checker {
    /// The host is about to go on: marks what the device has written, and what came back unset.
    pub fn return_to_host(&mut self) {
        for (bytes, origin) in std::mem::take(&mut self.unmarked_unset) {
            self.marks.add(Mark::Unset, &bytes);
            self.marks.set_origin(origin);
        }
        self.by_value.clear();
        let written = std::mem::take(&mut self.unmarked_writes);
        for device in std::mem::take(&mut self.written_mappings) {
            let Some(mapping) = self.memory.mapping(device).filter(|mapping| mapping.host_is_readable) else {
                continue;
            };
            let written = written.within(mapping.on_device());
            if !written.is_empty() {
                self.marks.add(Mark::Stale, &written.shifted(mapping.host.wrapping_sub(mapping.device)));
                self.marks.set_origin(mapping.origin());
            }
        }
    }

    /// Those of some device bytes that the host would miss: they differ from its own, and are not device pointers.
    fn missed_by_host(&self, mapping: &Mapping, bytes: &ByteSet) -> ByteSet {
        let mut missed = ByteSet::default();
        bytes.for_each_run(|run| {
            let (Some(host), device) = (mapping.host_contents(run.clone()), self.memory.contents(run.clone())) else {
                return;
            };
            if host == device {
                return;
            }
            // Few numbers start as a device address does, which saves looking most words up.
            let word = |at: u64| device.get((at & !7).wrapping_sub(run.start) as usize..)?.first_chunk::<8>();
            let may_be_pointer =
                |at| word(at).is_some_and(|word| u64::from_le_bytes(*word) >> 48 == mapping.device >> 48);
            let units =
                host.chunks(UNIT as usize).zip(device.chunks(UNIT as usize)).zip(run.clone().step_by(UNIT as usize));
            let mut start = run.start;
            for ((host, device), at) in units {
                if host == device || (may_be_pointer(at) && self.memory.holds_pointer(at)) {
                    missed.insert(start..at);
                    start = at + UNIT;
                }
            }
            missed.insert(start..run.end);
        });
        missed
    }

    /// The device copy goes, so what the host would miss is worked out now and stays marked.
    pub(crate) fn mark_lost_writes(&mut self, mapping: &Mapping, site: SiteId) {
        let newer = self.memory.device_newer.within(mapping.on_device());
        if newer.is_empty() || !mapping.host_is_readable {
            return;
        }
        let (unmarked, to_host) =
            (self.unmarked_writes.within(mapping.on_device()), mapping.host.wrapping_sub(mapping.device));
        self.unmarked_writes.remove(mapping.on_device());
        self.marks[Mark::Stale].pages_in(&mapping.on_host()).into_iter().for_each(|page| _ = self.marks.verify(page));
        let mut stale = self.marks[Mark::Stale].within(mapping.on_host()).shifted(to_host.wrapping_neg());
        stale.union(&unmarked);
        let missed = self.missed_by_host(mapping, &stale).shifted(to_host);
        self.marks.remove(Mark::Stale, mapping.on_host());
        if !missed.is_empty() {
            self.marks.add(Mark::Stale, &missed);
            self.marks.set_origin(Origin { deleted_at: Some(site), ..mapping.origin() });
        }
    }

    /// The host's copy of these bytes is about to be good, or is no longer worth watching.
    pub(crate) fn unmark(&mut self, host: Bytes) {
        self.marks.remove(Mark::Stale, host.clone());
        self.marks.remove(Mark::Unset, host.clone());
        if !self.memory.device_newer.is_empty() {
            for device in self.memory.device_ranges(host) {
                self.memory.device_newer.remove(device.clone());
                self.unmarked_writes.remove(device);
            }
        }
    }

    pub fn host_access(&mut self, access: &HostAccess, stack: HostStack) {
        let HostAccess { ref bytes, writes, value_bytes, is_instrumented } = *access;
        self.host_is_instrumented |= is_instrumented;
        if self.check_host_against_queues(
            bytes.clone(),
            Actor::Host,
            if writes { Kind::Write } else { Kind::Read },
            stack,
        ) {
            return;
        }
        if writes {
            self.note_host_write(bytes.clone(), true, stack);
            self.host_write(bytes.clone());
        } else {
            self.download_was_read(bytes.clone());
            self.host_read(bytes.clone(), value_bytes, stack);
        }
        let page = bytes.start / PAGE;
        let calls = self.harmless_calls.entry(page).or_default();
        *calls += if writes && self.marks[Mark::Stale].page(page).is_some() { COST_OF_A_WRITE } else { 1 };
        if *calls >= PATIENCE {
            let whole = page * PAGE..(page + 1) * PAGE;
            self.harmless_calls.remove(&page);
            self.unmark(whole.clone());
            self.download_was_read(whole.clone());
            self.marks.remove(Mark::Leaving, whole);
        }
    }

    /// A library gets a buffer, of which it may fill any part.
    pub fn host_may_write(&mut self, host: Bytes, stack: HostStack) {
        self.check_host_against_queues(host.clone(), Actor::Host, Kind::Write, stack);
        self.note_host_write(host.clone(), false, stack);
        self.download_was_read(host.clone());
        for device in self.memory.device_ranges(host.clone()) {
            // A network card writes without the system's knowing.
            self.memory.mapping_mut(device.start).into_iter().for_each(|mapping| mapping.host_pages = None);
            let is_newer = self.memory.device_newer.touches(device.clone());
            let mapping = self.memory.mapping_mut(device.start).filter(|_| is_newer);
            let Some(mapping) = mapping.filter(|mapping| mapping.before_input.len() < MOST_INPUTS) else { continue };
            let before = mapping.host_contents(device.clone()).map(Box::from);
            mapping.before_input.extend(before.map(|before| (device, before)));
        }
        self.unmark(host);
    }

    fn host_write(&mut self, host: Bytes) {
        let overwritten = self.marks[Mark::Stale].within(host.clone());
        for device in self.memory.device_ranges(host.clone()).into_iter().filter(|_| !overwritten.is_empty()) {
            // From here on, a difference is the host's change.
            let newer = self.memory.device_newer.within(device);
            self.memory.in_step.union(&newer);
        }
        self.unmark(host.clone());
        self.download_is_lost(host, None);
    }

    fn host_read(&mut self, host: Bytes, value_bytes: u64, stack: HostStack) {
        for (page, offsets) in by_page(host.clone()) {
            let inside = page * PAGE + offsets.start as u64..page * PAGE + offsets.end as u64;
            let is_marked = [Mark::Stale, Mark::Unset].iter().any(|&mark| self.marks[mark].touches(inside.clone()));
            if !is_marked {
                continue;
            }
            if !self.marks.verify(page) {
                self.unmark(page * PAGE..(page + 1) * PAGE);
            } else if let Some(address) = self.first_stale(inside.clone()) {
                return self.report_host_read(FindingKind::StaleHostRead, address, stack);
            } else if value_bytes > 0 {
                let first = inside.start - (inside.start - host.start) % value_bytes;
                let mut values = (first..inside.end).step_by(value_bytes as usize);
                if let Some(address) = values.find(|&value| self.marks[Mark::Unset].covers(value..value + value_bytes))
                {
                    return self.report_host_read(FindingKind::UninitializedRead, address, stack);
                }
            }
        }
    }

    /// Within one page.
    fn first_stale(&mut self, host: Bytes) -> Option<u64> {
        let first = self.marks[Mark::Stale].first_in(host.clone())?;
        let Some(mapping) = self.memory.mappings_of_host(first..first + 1).next() else { return Some(first) };
        if self.marks.origin(first).is_some_and(|origin| origin.deleted_at.is_some()) {
            return Some(first);
        }
        let page = overlap(&(first / PAGE * PAGE..(first / PAGE + 1) * PAGE), &mapping.on_host())?;
        let to_host = mapping.host.wrapping_sub(mapping.device);
        let marked = self.marks[Mark::Stale].within(page.clone()).shifted(to_host.wrapping_neg());
        let missed = self.missed_by_host(mapping, &marked);
        // The device wrote what the host has anyway. A later write marks these bytes again.
        self.memory.device_newer.subtract(&marked.difference(&missed));
        let missed = missed.shifted(to_host);
        self.marks.remove(Mark::Stale, page);
        self.marks.add(Mark::Stale, &missed);
        missed.first_in(host)
    }

    /// For a scalar, which lies within one page.
    fn is_stale(&mut self, host: Bytes) -> bool {
        let page = host.start / PAGE;
        host.end <= (page + 1) * PAGE && self.marks.verify(page) && self.first_stale(host).is_some()
    }

    fn device_write(&self, writer: Option<Writer>) -> Option<Location> {
        writer.map(|it| it.line.map_or_else(|| self.program.location(it.site), |line| (*line).clone()))
    }

    fn host_datum(&self, origin: &Origin, address: u64) -> Datum {
        let (name, size) = (self.program.name(origin.variable.name), origin.host.end - origin.host.start);
        Datum {
            name: name.into(),
            element: origin.variable.element(name, (address - origin.host.start) as i64, size),
            section: origin.variable.section(name, size),
            holder: Holder::Mapping,
            made_at: self.program.location(origin.mapped_at),
        }
    }

    fn report_host_read(&mut self, kind: FindingKind, address: u64, stack: HostStack) {
        let Some(origin) = self.marks.origin(address).cloned() else {
            return self.unmark(address / PAGE * PAGE..(address / PAGE + 1) * PAGE);
        };
        self.unmark(origin.host.clone());
        let (datum, at) = (self.host_datum(&origin, address), self.lines.locate(stack, &self.program));
        let place = |site| self.program.location(site);
        let read = if kind == FindingKind::StaleHostRead {
            let mapping =
                self.memory.mappings_of_host(address..address + 1).next().filter(|_| origin.deleted_at.is_none());
            let idle_copyout = mapping.map_or(origin.idle_copyout, |it| it.idle_copyout);
            let idle_copyout = idle_copyout.map(|(site, left)| (place(site), left + 1));
            let (device_write, deleted_at) = (self.device_write(origin.writer), origin.deleted_at.map(place));
            BadRead::StaleOnHost { datum, at, device_write, deleted_at, idle_copyout }
        } else {
            let (source, downloaded_at) = (origin.unset_source, origin.downloaded_at.map(place));
            BadRead::UnsetOnHost { datum, at, source, downloaded_at }
        };
        self.report(Finding { site: Some(origin.mapped_at), ..read.into() });
    }
}
