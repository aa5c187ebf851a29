//! Transfers that the program could do without.

use crate::Checker;
use crate::bytes::{Bytes, overlap};

use crate::host::{Mark, has_foreign_libraries};
use crate::memory::view;
use accscope_findings::{Waste as Reason, WastedTransfer};
use accscope_trace::{Direction, Finding, NameId, SiteId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use xxhash_rust::xxh3::xxh3_64;

/// A site's waste on one variable is reported once it comes to this.
const LEAST_BYTES: u64 = 1024;
const LEAST_REPEATS: u64 = 16;
/// A small variable's readers may be uninstrumented, and a small struct may be mapped only to hold pointers.
const SMALLEST_FOLLOWED: u64 = 1024;
const MOST_REMEMBERED: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Sent {
    end: u64,
    site: SiteId,
    name: NameId,
}

/// Sent bytes that no one has read yet, by first address. They do not overlap.
#[derive(Default)]
struct Unread(BTreeMap<u64, Sent>);

impl Unread {
    fn take(&mut self, bytes: &Bytes) -> Vec<(Bytes, Sent)> {
        let below = self.0.range(..bytes.end).rev().take_while(|(_, sent)| sent.end > bytes.start);
        let taken: Vec<_> = below.map(|(&start, &sent)| (start..sent.end, sent)).collect();
        taken.iter().for_each(|(bytes, _)| _ = self.0.remove(&bytes.start));
        taken
    }
}

/// The site, the variable, and whether these are its uploads.
type TabKey = (SiteId, NameId, bool);

struct Tab {
    reason: Reason,
    other: Option<SiteId>,
    size: u64,
    count: u64,
    bytes: u64,
    event: u64,
    is_reported: bool,
}

#[derive(Default)]
pub struct Waste {
    /// The last transfer of each host range, with a hash of what it carried.
    history: FxHashMap<(u64, u64), (Direction, SiteId, u64)>,
    uploads: Unread,
    downloads: Unread,
    tabs: BTreeMap<TabKey, Tab>,
}

fn covers(outer: &Bytes, inner: &Bytes) -> bool {
    overlap(outer, inner).as_ref() == Some(inner)
}

impl Checker {
    fn remember(&mut self, host: &Bytes, direction: Direction, hash: u64) -> Option<(Direction, SiteId, u64)> {
        if self.waste.history.len() >= MOST_REMEMBERED {
            self.waste.history.clear();
        }
        self.waste.history.insert((host.start, host.end), (direction, self.now.site, hash))
    }

    /// Before an upload. Returns whether the device has these very bytes already.
    pub(crate) fn weigh_upload(&mut self, device: Bytes, host: Bytes, name: NameId) -> bool {
        // SAFETY: the upload is about to read the same bytes.
        let (contents, size) = (unsafe { view(host.clone()) }, host.end - host.start);
        let (was_unset, sent) =
            (self.memory.unset.touches(device.clone()), Sent { end: device.end, site: self.now.site, name });
        self.download_was_read(host.clone());
        if !was_unset && self.memory.contents(device.clone()) == contents {
            let last = self.waste.history.get(&(host.start, host.end)).map(|&(_, site, _)| site);
            // Setting a counter back to zero is needed, even if it happens not to have moved.
            if size >= SMALLEST_FOLLOWED || self.memory.in_step.covers(device) {
                self.waste(Reason::AlreadyThere, sent, size, last);
            }
            return true;
        }
        let hash = xxh3_64(contents);
        match self.remember(&host, Direction::HostToDevice, hash).filter(|last| was_unset && last.2 == hash) {
            Some((Direction::HostToDevice, site, _)) => self.waste(Reason::SentBefore, sent, size, Some(site)),
            Some((_, site, _)) => self.waste(Reason::RoundTrip, sent, size, Some(site)),
            None => {
                self.upload_is_lost(device.clone());
                if size >= SMALLEST_FOLLOWED {
                    self.waste.uploads.0.insert(device.start, sent);
                }
            }
        }
        false
    }

    /// Before a download.
    pub(crate) fn weigh_download(&mut self, host: Bytes, device: Bytes, name: NameId, is_own_copy: bool) {
        let (size, sent) = (host.end - host.start, Sent { end: host.end, site: self.now.site, name });
        let contents = self.memory.contents(device.clone());
        let is_unchanged = is_own_copy
            && self.memory.in_step.covers(device.clone())
            && self.memory.mapping(device.start).and_then(|mapping| mapping.host_contents(device.clone()))
                == Some(contents);
        let undone = if is_own_copy && !is_unchanged { self.changed_by_host_alone(device.clone()) } else { 0 };
        let last = self.remember(&host, Direction::DeviceToHost, xxh3_64(contents));
        if undone > 0 {
            self.waste(Reason::UndoesChanges, sent, undone, last.map(|(_, site, _)| site));
        }
        if self.memory.in_step.touches(device.clone()) || !is_own_copy {
            self.upload_was_read(device);
        }
        if is_unchanged {
            return self.waste(Reason::UnchangedDownload, sent, size, last.map(|(_, site, _)| site));
        }
        self.download_is_lost(host.clone(), Some(self.now.site));
        if size >= SMALLEST_FOLLOWED {
            self.waste.downloads.0.insert(host.start, sent);
            self.marks.add(Mark::Unread, &host.into());
        }
    }

    /// How many bytes the host has changed, of those that the device has not.
    fn changed_by_host_alone(&self, device: Bytes) -> u64 {
        let (mapping, mut changed) = (self.memory.mapping(device.start), 0);
        self.memory.in_step.within(device).for_each_run(|run| {
            let on_device = self.memory.contents(run.clone());
            if let Some(host) = mapping.and_then(|it| it.host_contents(run)).filter(|&host| host != on_device) {
                changed += host.iter().zip(on_device).filter(|(ours, theirs)| ours != theirs).count() as u64;
            }
        });
        changed
    }

    /// The device has changed its copy, so the next upload of the old values is needed.
    pub(crate) fn forget_upload(&mut self, host: Bytes) {
        self.waste.history.remove(&(host.start, host.end));
    }

    pub(crate) fn upload_was_read(&mut self, device: Bytes) {
        self.waste.uploads.take(&device);
    }

    /// These device bytes are overwritten or released.
    pub(crate) fn upload_is_lost(&mut self, device: Bytes) {
        for (bytes, sent) in self.waste.uploads.take(&device).into_iter().filter(|(bytes, _)| covers(&device, bytes)) {
            self.waste(Reason::UnreadUpload, sent, bytes.end - bytes.start, Some(self.now.site));
        }
    }

    pub(crate) fn download_was_read(&mut self, host: Bytes) {
        for (bytes, _) in self.waste.downloads.take(&host) {
            self.marks.remove(Mark::Unread, bytes);
        }
    }

    /// These host bytes are overwritten or freed.
    pub(crate) fn download_is_lost(&mut self, host: Bytes, by: Option<SiteId>) {
        for (bytes, sent) in self.waste.downloads.take(&host) {
            self.marks.remove(Mark::Unread, bytes.clone());
            if covers(&host, &bytes) {
                self.waste(Reason::UnreadDownload, sent, bytes.end - bytes.start, by);
            }
        }
    }

    fn waste(&mut self, reason: Reason, Sent { site, name, .. }: Sent, size: u64, other: Option<SiteId>) {
        let fresh = Tab { reason, other, size, count: 0, bytes: 0, event: self.now.event, is_reported: false };
        let key = (site, name, reason.is_upload());
        let tab = self.waste.tabs.entry(key).or_insert(fresh);
        (tab.count, tab.bytes) = (tab.count + 1, tab.bytes + size);
        // The first report keeps a killed program's finding; the rest of the tab is settled at the end.
        if !tab.is_reported && tab.reason != Reason::UnreadDownload {
            self.settle_tab(key);
        }
    }

    pub(crate) fn settle_waste(&mut self, ended_normally: bool) {
        if ended_normally {
            self.download_is_lost(0..u64::MAX, None);
        }
        let sees_all_reads = self.host_is_instrumented && !has_foreign_libraries();
        self.waste.tabs.retain(|_, tab| sees_all_reads || tab.reason != Reason::UnreadDownload);
        let keys: Vec<_> = self.waste.tabs.iter().filter(|(_, tab)| tab.count > 0).map(|(&key, _)| key).collect();
        keys.into_iter().for_each(|key| self.settle_tab(key));
    }

    fn settle_tab(&mut self, key @ (site, name, is_upload): TabKey) {
        let is_due = |tab: &&mut Tab| {
            tab.is_reported
                || tab.reason == Reason::UndoesChanges
                || tab.bytes >= LEAST_BYTES
                || tab.count >= LEAST_REPEATS
        };
        let opposite = self.waste.tabs.get(&(site, name, !is_upload)).map(|tab| tab.reason);
        let Some(tab) = self.waste.tabs.get_mut(&key).filter(is_due) else { return };
        tab.is_reported = true;
        let (count, wasted_bytes) = (std::mem::take(&mut tab.count), std::mem::take(&mut tab.bytes));
        let (at, other) = (self.program.location(site), tab.other.map(|site| self.program.location(site)));
        let is_update = self.program.site(site).is_some_and(|plan| plan.site.construct == "update");
        let transfer =
            WastedTransfer { is_update, waste: tab.reason, name: self.program.name(name), bytes: tab.size, at, other };
        let finding = Finding { site: Some(site), event: tab.event, count, wasted_bytes, ..transfer.finding() };
        if let Some(known) = self.findings.like(&finding) {
            transfer.join(known, opposite);
        }
        self.findings.add(finding);
    }
}
