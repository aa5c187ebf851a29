//! Reads the program's own memory.

/// # Safety
/// The program must own these bytes for as long as the slice is used.
pub unsafe fn host_bytes<'a>(host: u64, bytes: u64) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(host as *const u8, bytes as usize) }
}

/// A copy of readable host bytes, which may be in use, even by the allocator that makes room for the copy.
pub fn copy_of_host(host: u64, bytes: u64) -> std::sync::Arc<[u8]> {
    let mut copy = std::sync::Arc::<[u8]>::new_uninit_slice(bytes as usize);
    let to = std::sync::Arc::get_mut(&mut copy).map_or(std::ptr::null_mut(), |copy| copy.as_mut_ptr().cast());
    // SAFETY: the new slice has one owner and room for the bytes, which then fill it.
    unsafe {
        std::ptr::copy(host as *const u8, to, bytes as usize);
        copy.assume_init()
    }
}
