//! The host bytes whose next access matters, and why.

use super::shadow;
use crate::bytes::{ByteSet, Bytes, PAGE, WORDS};
use crate::memory::{Writer, view};
use crate::variable::Variable;
use accscope_trace::SiteId;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// The device has a newer value.
    Stale,
    /// Copied back from device bytes that were never set.
    Unset,
    /// Copied back, and not read since.
    Unread,
    /// Being written by a download that the host has not waited for.
    Arriving,
    /// Being read by such an upload.
    Leaving,
}

/// The story of some marked bytes, which may outlive their mapping.
#[derive(Clone)]
pub struct Origin {
    pub host: Bytes,
    pub variable: Variable,
    pub mapped_at: SiteId,
    pub writer: Option<Writer>,
    pub downloaded_at: Option<SiteId>,
    pub deleted_at: Option<SiteId>,
    pub idle_copyout: Option<(SiteId, u32)>,
    pub unset_source: Option<accscope_findings::UnsetSource>,
}

impl Origin {
    pub fn new(host: Bytes, variable: Variable, mapped_at: SiteId) -> Origin {
        Origin {
            host,
            variable,
            mapped_at,
            writer: None,
            downloaded_at: None,
            deleted_at: None,
            idle_copyout: None,
            unset_source: None,
        }
    }
}

#[derive(Default)]
pub struct Marks {
    sets: [ByteSet; 5],
    /// For each page, a checksum of its stale and unset bytes. Libraries, system calls and assignments to scalars
    /// write host memory unseen; once they have, the page's marks no longer hold.
    checksums: FxHashMap<u64, u64>,
    origins: BTreeMap<u64, Origin>,
}

impl std::ops::Index<Mark> for Marks {
    type Output = ByteSet;

    fn index(&self, mark: Mark) -> &ByteSet {
        &self.sets[mark as usize]
    }
}

impl Marks {
    fn checksum(&self, page: u64) -> Option<u64> {
        let mut checksum = None;
        for marked in [Mark::Stale, Mark::Unset].iter().filter_map(|&mark| self[mark].page(page)) {
            marked.for_each_run(|run| {
                // SAFETY: callers come with an address of the program's in this page, so the page is there.
                let bytes = unsafe { view(page * PAGE + run.start..page * PAGE + run.end) };
                checksum = Some(xxh3_64_with_seed(bytes, checksum.unwrap_or(0)));
            });
        }
        checksum
    }

    fn paint(&self, page: u64) {
        let mut bits = [0; WORDS];
        for (first, words) in self.sets.iter().filter_map(|set| Some(set.page(page)?.window())) {
            bits[first..].iter_mut().zip(words).for_each(|(bits, word)| *bits |= word);
        }
        shadow::paint(page, &bits);
    }

    /// Drops the stale and unset marks of a page that was written unseen. Returns whether they stand.
    pub fn verify(&mut self, page: u64) -> bool {
        let stands = self.checksums.get(&page).is_none_or(|&checksum| Some(checksum) == self.checksum(page));
        if !stands {
            self.checksums.remove(&page);
            self.sets[Mark::Stale as usize].remove_page(page);
            self.sets[Mark::Unset as usize].remove_page(page);
            self.paint(page);
        }
        stands
    }

    /// The next frame's writes to such bytes go unseen, and may leave the checksum as it was.
    fn forget_ended_frames(&mut self, page: u64) {
        let mut ended = Vec::new();
        for marked in [Mark::Stale, Mark::Unset].iter().filter_map(|&mark| self[mark].page(page)) {
            marked.for_each_run(|run| {
                let run = page * PAGE + run.start..page * PAGE + run.end;
                ended.extend(shadow::is_overwritten(run.clone()).then_some(run));
            });
        }
        if !ended.is_empty() && self.verify(page) {
            for run in ended {
                self.sets[Mark::Stale as usize].remove(run.clone());
                self.sets[Mark::Unset as usize].remove(run);
            }
            self.seal(page);
        }
    }

    fn seal(&mut self, page: u64) {
        match self.checksum(page) {
            Some(checksum) => self.checksums.insert(page, checksum),
            None => self.checksums.remove(&page),
        };
    }

    pub fn add(&mut self, mark: Mark, bytes: &ByteSet) {
        for (number, page) in bytes.pages() {
            self.forget_ended_frames(number);
            let is_sealed = matches!(mark, Mark::Stale | Mark::Unset);
            if is_sealed {
                self.verify(number);
            }
            self.sets[mark as usize].insert_page(number, page);
            if is_sealed {
                self.seal(number);
            }
            self.paint(number);
        }
    }

    pub fn remove(&mut self, mark: Mark, bytes: Bytes) {
        if self[mark].is_empty() {
            return;
        }
        for page in self[mark].pages_in(&bytes) {
            let inside = bytes.start.max(page * PAGE)..bytes.end.min((page + 1) * PAGE);
            if !self[mark].touches(inside.clone()) {
                continue;
            }
            self.forget_ended_frames(page);
            let is_sealed = matches!(mark, Mark::Stale | Mark::Unset);
            if is_sealed && inside.end - inside.start < PAGE {
                self.verify(page);
            }
            self.sets[mark as usize].remove(inside);
            if is_sealed {
                self.seal(page);
            }
            self.paint(page);
        }
    }

    pub fn origin(&self, address: u64) -> Option<&Origin> {
        self.origins.range(..=address).next_back().map(|(_, origin)| origin).filter(|origin| address < origin.host.end)
    }

    pub fn set_origin(&mut self, origin: Origin) {
        self.forget_origins(origin.host.clone());
        self.origins.insert(origin.host.start, origin);
    }

    pub fn forget_origins(&mut self, bytes: Bytes) {
        while let Some((&start, _)) = self.origins.range(bytes.clone()).next() {
            self.origins.remove(&start);
        }
    }
}
