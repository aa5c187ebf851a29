//! A page's first touch in a launch, and what is learned from it when every gang has ended. Both are the work of
//! the thread that touched it first, so a launch leaves little for one thread alone.

use super::footprint::{Closed, State};
use super::gang::Target;
use super::plane::Plane;
use super::tally::Sets;
use super::{LaunchWatch, lock};
use crate::bytes::LARGEST_SCALAR;
use crate::bytes::{ByteSet, PAGE, Page, by_page};
use crate::memory::{Block, Mapping, Memory};
use std::sync::atomic::Ordering::Relaxed;

pub fn sole_mapping<'a>(memory: &'a Memory, block: &Block) -> Option<&'a Mapping> {
    let mut mappings = memory.mappings_in(block.range());
    mappings.next().filter(|_| mappings.next().is_none())
}

fn note(set: &mut ByteSet, page: u64, bits: &[u64]) {
    Page::from_bits(bits, 0).inspect(|bits| set.insert_page(page, bits));
}

fn any_word(ours: &[u64], theirs: &[u64], test: impl Fn(u64, u64) -> u64) -> bool {
    ours.iter().zip(theirs).fold(0, |any, (&ours, &theirs)| any | test(ours, theirs)) != 0
}

/// Whether two copies of the start of a page agree in the chosen bytes, as far as a quick look tells.
fn agree(chosen: &Page, host: &[u8], device: &[u8]) -> bool {
    let Page::Part { first, words } = chosen else { return host == device };
    let ((host_words, host_rest), (device_words, device_rest)) = (host.as_chunks::<8>(), device.as_chunks::<8>());
    let differences = |index: usize| match (host_words.get(index), device_words.get(index)) {
        (Some(&host), Some(&device)) => u64::from_ne_bytes(host) ^ u64::from_ne_bytes(device),
        _ => (host_rest != device_rest).into(),
    };
    // No branch depends on the bytes, so that the misses in the cache overlap.
    let mut found = 0;
    for (line, &word) in (*first..).zip(words).filter(|&(_, &word)| word != 0) {
        if let (u64::MAX, Some(host), Some(device)) =
            (word, host_words.get(8 * line..8 * line + 8), device_words.get(8 * line..8 * line + 8))
        {
            found |=
                host.iter().zip(device).fold(0, |any, (&a, &b)| any | u64::from_ne_bytes(a) ^ u64::from_ne_bytes(b));
            continue;
        }
        let mut left = word;
        while left != 0 {
            let eighth = left.trailing_zeros() as usize / 8;
            let index = 8 * line + eighth;
            // Each bit becomes a byte.
            let bytes = (((word >> (8 * eighth) & 0xff) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201).to_le_bytes();
            let mask = if index < host_words.len() {
                u64::from_ne_bytes(bytes.map(|bit| u8::from(bit != 0) * 0xff))
            } else {
                1
            };
            (found, left) = (found | differences(index) & mask, left & !(0xff << (8 * eighth)));
        }
    }
    found == 0
}

impl LaunchWatch<'_> {
    /// A short way to tell that the host has changed nothing in a page, for the usual block of one array. `storage` is how
    /// far the simulator's copy lies from its address.
    fn is_as_copied(&self, mapping: &Mapping, storage: u64, page: u64) -> bool {
        let bytes = page * PAGE..mapping.on_device().end.min((page + 1) * PAGE);
        if !mapping.before_input.is_empty()
            || mapping.host_snapshot.is_some()
            || bytes.start < mapping.device
            || bytes.is_empty()
        {
            return false;
        }
        let Some((in_step, host)) = self.memory.in_step.page(page).zip(mapping.host_contents(bytes.clone())) else {
            return true;
        };
        // SAFETY: the block holds its mapping, and no thread writes to a page while it is being opened.
        let device = unsafe { std::slice::from_raw_parts(bytes.start.wrapping_add(storage) as *const u8, host.len()) };
        agree(in_step, host, device)
    }

    /// A shorter way still: it has written nothing there since the page was last as copied.
    pub(super) fn is_as_left(&self, mapping: Option<&Mapping>, storage: u64, page: u64) -> bool {
        let Some(mapping @ Mapping { host_pages: Some(host_pages), host_is_readable: true, .. }) = mapping else {
            return false;
        };
        let on_host = |page: u64| {
            let start = (page * PAGE).wrapping_sub(mapping.device).wrapping_add(mapping.host);
            start..start.saturating_add(PAGE)
        };
        host_pages.is_untouched(on_host(page), self.number, |host| {
            let mut pages = by_page(mapping.to_device(host)).map(|(page, _)| page);
            pages.all(|page| !host_pages.holds(&on_host(page)) || self.is_as_copied(mapping, storage, page))
        })
    }

    /// The bytes of a page that the host has changed since they were copied.
    pub(super) fn host_changes(&self, mapping: Option<&Mapping>, storage: u64, page: u64) -> Option<Page> {
        let is_same =
            self.is_as_left(mapping, storage, page) || mapping.is_some_and(|it| self.is_as_copied(it, storage, page));
        (!is_same).then(|| self.memory.host_newer(page)).flatten()
    }

    /// As the page is opened.
    pub(super) fn keep(&self, target: &Target, page: u64) {
        let bytes = page * PAGE..target.bytes.end.min((page + 1) * PAGE);
        let is_wanted =
            target.bytes.end - target.bytes.start <= self.largest_kept && target.bytes.contains(&bytes.start);
        if is_wanted && !self.memory.unset.covers(bytes.clone()) {
            let contents = self.memory.contents(bytes).into();
            lock(&self.pages_before).insert(page, contents);
        }
    }

    /// Whether data still holds what it held before the launch.
    pub(super) fn is_unchanged(&self, bytes: crate::bytes::Bytes) -> bool {
        !self.memory.unset.touches(bytes.clone())
            && lock(&self.pages_before).holds(bytes.start, self.memory.contents(bytes))
    }

    pub(super) fn inspect(&self, target: &Target, page: u64) -> State {
        match self.host_changes(target.mapping, target.storage, page) {
            Some(newer) => {
                lock(&self.host_newer).insert_page(page, &newer);
                State::STALE
            }
            None if self.memory.unset.page(page).is_some() => State::UNSET,
            None => State::CLEAN,
        }
    }

    /// Whether writing these bytes changes what is known of them. In a program's time loop it seldom does.
    pub(super) fn is_news(&self, mapping: Option<&Mapping>, page: u64, changed: &[u64]) -> bool {
        let memory = self.memory;
        let is_known = |newer: &Page| {
            let Page::Part { first, words } = newer else { return true };
            let (before, rest) = changed.split_at(changed.len().min(*first));
            before.iter().chain(rest.iter().skip(words.len())).all(|&word| word == 0)
                && !any_word(rest, words, |ours, newer| ours & !newer)
        };
        let meets = |set: &ByteSet| {
            let window = set.page(page).map(Page::window);
            window.is_some_and(|(first, words)| any_word(changed.get(first..).unwrap_or(&[]), words, |a, b| a & b))
        };
        let is_small = |mapping: &Mapping| mapping.bytes <= LARGEST_SCALAR;
        !memory.device_newer.page(page).is_some_and(is_known)
            || meets(&memory.unset)
            || meets(&memory.in_step)
            || self.copies_unset.load(Relaxed)
            || mapping.map_or_else(|| memory.mappings_in(page * PAGE..(page + 1) * PAGE).any(is_small), is_small)
    }

    /// # Safety
    /// Every gang has ended, and this thread opened the page.
    pub(super) unsafe fn close(&self, target: &Target, page: u64, sets: &mut Sets) {
        let learn = |Closed { planes, foreign }: Closed| {
            let plane = |plane: Plane| planes[plane as usize];
            if self.keeps_all {
                [foreign, plane(Plane::Read)].into_iter().flatten().for_each(|read| note(&mut sets.read, page, read));
            }
            for (changed, set) in [(plane(Plane::Written), &mut sets.written), (plane(Plane::Atomic), &mut sets.atomic)]
            {
                let Some(changed) = changed else { continue };
                if let Some(foreign) = foreign.filter(|foreign| any_word(changed, foreign, |a, b| a & b)) {
                    note(&mut sets.racy, page, &changed.iter().zip(foreign).map(|(a, b)| a & b).collect::<Vec<_>>());
                }
                if self.keeps_all || self.is_news(target.mapping, page, changed) {
                    note(set, page, changed);
                }
            }
        };
        // SAFETY: the caller's conditions.
        unsafe { target.footprint.close(page, learn) }
    }
}
