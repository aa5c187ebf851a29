//! Copies to and from device memory. A large one is mostly page faults, which several threads take side by side.

use crate::pool::Pool;

/// A thread is worth waking for this much.
const PART: usize = 2 << 20;

/// # Safety
/// As for [`std::ptr::copy`].
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize, pool: &mut Pool) {
    let parts = (bytes / PART).min(pool.threads());
    if parts < 2 || from.addr().abs_diff(to.addr()) < bytes {
        // SAFETY: the caller's conditions.
        return unsafe { from.copy_to(to, bytes) };
    }
    // SAFETY: the caller's conditions, and the ranges do not overlap.
    let (from, to) = unsafe { (std::slice::from_raw_parts(from, bytes), std::slice::from_raw_parts_mut(to, bytes)) };
    // A huge page is faulted in whole, so each goes to one thread.
    let head = to.as_ptr().align_offset(PART);
    let (head_to, to) = to.split_at_mut(head);
    let pieces =
        std::sync::Mutex::new(to.chunks_mut(PART).zip(from[head..].chunks(PART)).chain([(head_to, &from[..head])]));
    let next = || crate::waiting::lock(&pieces).next();
    let work = || std::iter::from_fn(next).for_each(|(to, from)| to.copy_from_slice(from));
    pool.share(parts - 1, &|_| work(), |_, share| {
        share();
        work()
    });
}

#[test]
fn every_byte_arrives() {
    let from: Vec<u32> = (0..(PART as u32 + 77)).collect();
    let mut to = vec![0; from.len() + 2];
    // SAFETY: both have room.
    unsafe { copy(from.as_ptr().cast(), to[1..].as_mut_ptr().cast(), size_of_val(&*from), &mut Pool::new(3)) };
    assert!(to[1..=from.len()] == from && (to[0], to[from.len() + 1]) == (0, 0));
}
