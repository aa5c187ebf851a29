//! Has the system supply host pages that the program has not used yet. That takes longer than copying them, and is
//! faster in bulk than one fault at a time.

use std::sync::atomic::{AtomicU8, Ordering};

const PAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Access {
    Read,
    Write,
}

fn page_of(address: usize) -> *mut libc::c_void {
    (address - address % PAGE_BYTES) as *mut _
}

/// Judges by a few pages. One that has only been read is shared, and still has to be supplied for a write.
pub fn seem_supplied(at: usize, bytes: usize, access: Access) -> bool {
    let is_resident = |quarter: usize| {
        let mut state = 0;
        // SAFETY: one page, and one byte for its state.
        unsafe { libc::mincore(page_of(at + bytes / 4 * quarter), 1, &mut state) != 0 || state & 1 != 0 }
    };
    access == Access::Read && (1..4).all(is_resident)
}

/// No value changes. The program keeps the range mapped meanwhile.
pub fn touch(at: usize, bytes: usize, access: Access) {
    let (first_page, end) = (page_of(at), at + bytes);
    let advice = if access == Access::Read { libc::MADV_POPULATE_READ } else { libc::MADV_POPULATE_WRITE };
    // SAFETY: this advice changes no contents.
    if unsafe { libc::madvise(first_page, end - first_page as usize, advice) } == 0 || access == Access::Read {
        return;
    }
    // Linux has had that advice only since 5.14.
    for page in (first_page as usize..end).step_by(PAGE_BYTES) {
        // SAFETY: a byte of the range. The exchange is atomic, so it undoes no other thread's store.
        let byte = unsafe { AtomicU8::from_ptr(page.max(at) as *mut u8) };
        _ = byte.compare_exchange(0, 0, Ordering::Relaxed, Ordering::Relaxed);
    }
}

#[test]
fn touching_supplies_pages_and_changes_no_value() {
    // Large enough for `calloc` to map it afresh.
    let mut bytes = vec![0u8; 64 << 20];
    bytes[5] = 7;
    let at = bytes.as_mut_ptr() as usize;
    assert!(!seem_supplied(at, bytes.len(), Access::Read));
    touch(at + 3, bytes.len() - 3, Access::Write);
    assert!(seem_supplied(at, bytes.len(), Access::Read));
    assert_eq!(bytes[4..7], [0, 7, 0]);
}
