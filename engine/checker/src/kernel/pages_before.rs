//! What pages held before a launch, to tell the stores that changed nothing.

use crate::bytes::PAGE;
use rustc_hash::FxHashMap;

/// The device's bytes in some pages, by page, as a launch found them. Pages with no set bytes are left out.
#[derive(Default)]
pub struct PagesBefore(FxHashMap<u64, Box<[u8]>>);

impl PagesBefore {
    pub fn insert(&mut self, page: u64, contents: Box<[u8]>) {
        self.0.insert(page, contents);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether these were the bytes at an address.
    pub fn holds(&self, address: u64, bytes: &[u8]) -> bool {
        let page = self.0.get(&(address / PAGE));
        page.and_then(|page| page.get((address % PAGE) as usize..)).is_some_and(|rest| rest.starts_with(bytes))
    }
}
