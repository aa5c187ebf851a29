//! Spares comparing a large array with its device copy at every launch. Linux 6.7 and later can tell which pages of a
//! process have been written since a given time, by any code: <https://docs.kernel.org/admin-guide/mm/pagemap.html>.
//! Where it cannot, or is not allowed to, every page counts as written.

use crate::bytes::{Bytes, PAGE};
use crate::lock;
use linux_raw_sys::general as linux;
use linux_raw_sys::ioctl::{UFFDIO_API, UFFDIO_REGISTER, UFFDIO_UNREGISTER, UFFDIO_WRITEPROTECT};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, LazyLock, Mutex};

/// A smaller array is compared about as fast as Linux is asked.
const SMALLEST_ARRAY: u64 = 256 << 10;
const CHUNK: u64 = 2 << 20;
/// The host's first write to a followed page costs it a fault, so a chunk is compared this often before it is followed.
const COMPARISONS: u32 = 6;

const PAGEMAP_SCAN: u32 = libc::_IOWR::<linux::pm_scan_arg>(b'f' as u32, 16) as u32;
const WRITE_PROTECT: u64 = 1;

/// One device's. No two can follow the same page.
#[derive(Clone, Debug)]
pub struct WriteTracker(Arc<LazyLock<Option<Files>>>);

#[derive(Debug)]
struct Files {
    faults: File,
    pagemap: File,
}

/// What the request returns, unless it fails.
fn request<T>(file: &File, code: u32, mut argument: T) -> Option<i32> {
    // SAFETY: each caller passes the structure that goes with its code.
    Some(unsafe { libc::ioctl(file.as_raw_fd(), code.into(), &raw mut argument) }).filter(|&result| result >= 0)
}

fn range_of(pages: &Bytes) -> linux::uffdio_range {
    linux::uffdio_range { start: pages.start, len: pages.end - pages.start }
}

impl Default for WriteTracker {
    fn default() -> Self {
        Self(Arc::new(LazyLock::new(Files::open)))
    }
}

impl Files {
    fn open() -> Option<Self> {
        // SAFETY: the call makes a descriptor that nothing else owns.
        let faults = unsafe {
            let descriptor = libc::syscall(libc::SYS_userfaultfd, libc::O_CLOEXEC | linux::UFFD_USER_MODE_ONLY as i32);
            (descriptor >= 0).then(|| File::from_raw_fd(descriptor as i32))?
        };
        let features = (linux::UFFD_FEATURE_WP_ASYNC | linux::UFFD_FEATURE_WP_UNPOPULATED).into();
        request(&faults, UFFDIO_API, linux::uffdio_api { api: linux::UFFD_API.into(), features, ioctls: 0 })?;
        Some(Self { faults, pagemap: File::open("/proc/self/pagemap").ok()? })
    }

    /// Another process could write to a page of a file, or of shared memory.
    fn follow(&self, pages: &Bytes) -> Option<i32> {
        let (range, mode) = (range_of(pages), linux::UFFDIO_REGISTER_MODE_WP.into());
        // SAFETY: it only maps the pages, as reading them would.
        let are_mapped = unsafe { libc::madvise(range.start as _, range.len as usize, libc::MADV_POPULATE_READ) } == 0;
        (are_mapped && self.has_none(pages, linux::PAGE_IS_FILE, 0)).then_some(())?;
        request(&self.faults, UFFDIO_REGISTER, linux::uffdio_register { range, mode, ioctls: 0 })?;
        request(&self.faults, UFFDIO_WRITEPROTECT, linux::uffdio_writeprotect { range, mode: WRITE_PROTECT })
    }

    fn is_untouched(&self, pages: &Bytes) -> bool {
        self.has_none(pages, linux::PAGE_IS_WRITTEN, linux::PM_SCAN_CHECK_WPASYNC)
    }

    fn has_none(&self, pages: &Bytes, category: u32, flags: u32) -> bool {
        let mut found = linux::page_region { start: 0, end: 0, categories: 0 };
        let scan = linux::pm_scan_arg {
            size: size_of::<linux::pm_scan_arg>() as u64,
            flags: flags.into(),
            start: pages.start,
            end: pages.end,
            walk_end: 0,
            vec: (&raw mut found).expose_provenance() as u64,
            vec_len: 1,
            max_pages: 0,
            category_inverted: 0,
            category_mask: category.into(),
            category_anyof_mask: 0,
            return_mask: category.into(),
        };
        request(&self.pagemap, PAGEMAP_SCAN, scan) == Some(0)
    }
}

#[derive(Debug, Default)]
struct Chunk {
    /// Twice the number of the last launch that asked, plus one if it was untouched then.
    answer: AtomicU64,
    state: Mutex<ChunkState>,
}

#[derive(Debug, Default)]
struct ChunkState {
    comparisons: u32,
    is_registered: bool,
    /// It agreed with the device when it began to be followed.
    is_followed: bool,
}

/// The host's side of one mapping.
#[derive(Debug)]
pub struct HostPages {
    tracker: WriteTracker,
    /// The whole pages in it. The others hold its neighbours too.
    pages: Bytes,
    chunks: Vec<Chunk>,
    /// A child of `fork` has the files, which still speak of its parent's memory.
    process: u32,
}

impl HostPages {
    pub fn of(host: Bytes, tracker: &WriteTracker) -> Option<Arc<Self>> {
        let pages = host.start.next_multiple_of(PAGE)..host.end / PAGE * PAGE;
        (host.end - host.start >= SMALLEST_ARRAY).then(|| {
            let chunks = (pages.start / CHUNK..pages.end.div_ceil(CHUNK)).map(|_| Chunk::default()).collect();
            Arc::new(Self { tracker: tracker.clone(), pages, chunks, process: std::process::id() })
        })
    }

    pub fn holds(&self, host: &Bytes) -> bool {
        self.pages.start <= host.start && host.end <= self.pages.end
    }

    fn pages_of(&self, index: usize) -> Bytes {
        let start = (self.pages.start / CHUNK + index as u64) * CHUNK;
        start.max(self.pages.start)..self.pages.end.min(start + CHUNK)
    }

    /// Whether up to a page of bytes is as it was when it last agreed with the device. `agrees` compares other host bytes.
    /// It is called before the first answer that concerns them in this launch, and so before the launch writes to them.
    pub fn is_untouched(&self, host: Bytes, launch: u64, agrees: impl Fn(Bytes) -> bool) -> bool {
        let is_untouched = |address: u64| {
            let index = (address / CHUNK - self.pages.start / CHUNK) as usize;
            let chunk = &self.chunks[index];
            let known = || Some(chunk.answer.load(Acquire)).filter(|answer| answer / 2 == launch).map(|it| it % 2 == 1);
            known().unwrap_or_else(|| {
                let mut state = lock(&chunk.state);
                known().unwrap_or_else(|| {
                    self.look_at(self.pages_of(index), &mut state, &agrees);
                    chunk.answer.store(2 * launch + u64::from(state.is_followed), Release);
                    state.is_followed
                })
            })
        };
        self.holds(&host) && is_untouched(host.start) & is_untouched(host.end - 1)
    }

    fn look_at(&self, pages: Bytes, state: &mut ChunkState, agrees: impl Fn(Bytes) -> bool) {
        state.comparisons += u32::from(!state.is_followed);
        if !state.is_followed && !state.comparisons.is_multiple_of(COMPARISONS) {
            return;
        }
        let Some(files) = &**self.tracker.0 else { return };
        state.is_followed = match state.is_followed {
            true => files.is_untouched(&pages),
            false => files.follow(&pages).inspect(|_| state.is_registered = true).is_some() && agrees(pages),
        };
    }
}

impl Drop for HostPages {
    fn drop(&mut self) {
        let registered = (0..self.chunks.len()).filter(|&index| lock(&self.chunks[index].state).is_registered);
        for index in registered.filter(|_| self.process == std::process::id()) {
            (**self.tracker.0)
                .as_ref()
                .map(|files| request(&files.faults, UFFDIO_UNREGISTER, range_of(&self.pages_of(index))));
        }
    }
}

#[test]
fn a_write_by_the_kernel_is_never_missed() {
    let mut array = vec![1u8; 3 * CHUNK as usize];
    let start = array.as_ptr() as u64;
    let pages = HostPages::of(start..start + 3 * CHUNK, &WriteTracker::default()).unwrap();
    let middle = start + CHUNK + CHUNK / 2..start + CHUNK + CHUNK / 2 + 8;
    let answers = Vec::from_iter((1..10).map(|launch| pages.is_untouched(middle.clone(), launch, |_| true)));
    assert_eq!((answers[4], answers[8]), (false, pages.tracker.0.is_some()));
    let place = &mut array[(middle.start - start) as usize..][..8];
    std::io::Read::read_exact(&mut File::open("/dev/zero").unwrap(), place).unwrap();
    assert!(!pages.is_untouched(middle, 10, |_| true));
}
