//! Making and ending a copy of the process, and its first use of shared memory, cost by the page. Where Linux refuses huge
//! pages, they are just slower.

use memmap2::MmapMut;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

pub const HUGE_PAGE: usize = 2 << 20;

pub fn move_to_huge_pages(address: usize, bytes: usize) {
    let (start, end) = (address.next_multiple_of(HUGE_PAGE), (address + bytes) / HUGE_PAGE * HUGE_PAGE);
    for advice in [libc::MADV_HUGEPAGE, libc::MADV_COLLAPSE].into_iter().filter(|_| start < end) {
        // SAFETY: neither changes what the pages hold.
        unsafe { libc::madvise(start as *mut _, end - start, advice) };
    }
}

/// That takes a view of the file that starts at a huge page, with a page in use in each.
pub fn move_file_to_huge_pages(file: &File, bytes: usize) -> io::Result<()> {
    let mut space = MmapMut::map_anon(bytes + HUGE_PAGE)?;
    let start = (space.as_mut_ptr() as usize).next_multiple_of(HUGE_PAGE);
    (0..bytes).step_by(HUGE_PAGE).try_for_each(|offset| file.write_all_at(&[0], offset as u64))?;
    // SAFETY: the view lies inside `space`, and goes with it.
    unsafe {
        libc::mmap(start as *mut _, bytes, libc::PROT_READ, libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd(), 0)
    };
    move_to_huge_pages(start, bytes);
    Ok(())
}
