//! Runs a region's original statements in copies of the process, where they can do no harm.
//!
//! A first copy is forked as the region starts, and keeps that moment. For each experiment it forks a second, which
//! loads the data, returns to the program to run the statements, and hands back what they left.

use super::huge_pages::{HUGE_PAGE, move_file_to_huge_pages};
use crate::threads::lock;
use memmap2::{Advice, MmapMut};
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::{Deref, DerefMut};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

/// Statuses of a run that did not come to the region's end.
const CALLS_RUNTIME: i32 = 101;
const LEAVES_REGION: i32 = 102;
const CANNOT_LOAD: i32 = 103;
const WORD: usize = size_of::<u64>();
const PAGE: usize = 4096;
const SMALLEST_MAPPED_PART: usize = 16 * PAGE;

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Rounding {
    Nearest = 0,
    Down = if cfg!(target_arch = "aarch64") { 0x80_0000 } else { 0x400 },
    Up = if cfg!(target_arch = "aarch64") { 0x40_0000 } else { 0x800 },
}

unsafe extern "C" {
    fn fesetround(mode: i32) -> i32;
}

/// In a second copy: where the room lies, and the parts of it that are copied to the program's data and back.
static RUNNING: OnceLock<(usize, Vec<Part>)> = OnceLock::new();
/// The last room, whose pages need not be made again.
static SPARE_ROOM: Mutex<Option<(File, Option<MmapMut>)>> = Mutex::new(None);

/// Some of the program's data, in the room.
#[derive(Clone, Copy)]
pub struct Part {
    pub host: u64,
    pub offset: usize,
    pub bytes: usize,
}

impl Part {
    /// The lowest offset from `free` on. A large part lies in its pages as the data does, so they can stand in for the data's.
    pub fn first_offset(host: u64, bytes: usize, free: usize) -> usize {
        let page = if bytes < 4 * HUGE_PAGE { PAGE } else { HUGE_PAGE };
        if bytes < SMALLEST_MAPPED_PART { free } else { free + (host as usize).wrapping_sub(free) % page }
    }
}

pub struct Reference {
    keeper: libc::pid_t,
    orders: UnixStream,
    shared: Option<(File, Option<MmapMut>)>,
}

/// Memory that the copies share with the program. Each run starts from the data there, and overwrites it.
pub struct Room(Option<(File, MmapMut)>);

impl Deref for Room {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |(_, map)| map)
    }
}

impl DerefMut for Room {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0.as_mut().map_or(&mut [], |(_, map)| map)
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        *lock(&SPARE_ROOM) = self.0.take().map(|(file, map)| (file, Some(map)));
    }
}

fn end(status: i32) -> ! {
    // SAFETY: it ends this copy, and runs none of the program's handlers.
    unsafe { libc::_exit(status) }
}

fn fork() -> io::Result<libc::pid_t> {
    // SAFETY: the child runs on this thread alone, and glibc readies its allocator for that.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            // SAFETY: it only asks for a signal.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
            Ok(0)
        }
        child => Ok(child),
    }
}

fn new_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and the descriptor is new.
    match unsafe { libc::memfd_create(c"accscope-reference".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: nothing else owns it.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

fn wait_for(child: libc::pid_t) -> i32 {
    let mut status = 0;
    // SAFETY: the status outlives the call.
    while unsafe { libc::waitpid(child, &mut status, 0) } < 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
    status
}

fn read_word(from: &mut UnixStream) -> io::Result<u64> {
    let mut word = [0; WORD];
    from.read_exact(&mut word).map(|()| u64::from_le_bytes(word))
}

/// Cuts a copy off from all that it shares with the program: files, shared memory and signal handlers.
fn isolate(kept: [i32; 2]) -> io::Result<()> {
    extern "C" fn exiting() {
        end(LEAVES_REGION)
    }
    let maps = std::fs::read("/proc/self/maps")?;
    let shared = String::from_utf8_lossy(&maps).into_owned();
    let shared = shared.lines().filter_map(|line| {
        let (start, end) = line.split_once(" rw-s ")?.0.split_once('-')?;
        usize::from_str_radix(start, 16).ok().zip(usize::from_str_radix(end, 16).ok())
    });
    let nowhere = File::options().read(true).write(true).open("/dev/null")?;
    let files = std::fs::read_dir("/proc/self/fd")?.filter_map(|it| it.ok()?.file_name().to_str()?.parse::<i32>().ok());
    // SAFETY: all of this changes only the copy, which never returns to code that relies on it.
    unsafe {
        shared.for_each(|(start, end)| _ = libc::mprotect(start as *mut _, end - start, libc::PROT_READ));
        for file in Vec::from_iter(files).into_iter().filter(|file| !kept.contains(file)) {
            libc::dup2(nowhere.as_raw_fd(), file);
        }
        (1..libc::SIGRTMIN()).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        libc::setrlimit(libc::RLIMIT_CORE, &std::mem::zeroed());
        libc::atexit(exiting);
    }

    Ok(())
}

/// The first copy's life. It returns only in a second copy.
fn keep(mut orders: UnixStream, shared: File) -> io::Result<()> {
    isolate([orders.as_raw_fd(), shared.as_raw_fd()])?;
    loop {
        let (rounding, seconds) = (read_word(&mut orders)?, read_word(&mut orders)?);
        let parts = (0..read_word(&mut orders)?).map(|_| {
            let (host, offset) = (read_word(&mut orders)?, read_word(&mut orders)? as usize);
            Ok(Part { host, offset, bytes: read_word(&mut orders)? as usize })
        });
        let parts = parts.collect::<io::Result<Vec<_>>>()?;
        match fork()? {
            0 => return load(&shared, parts, rounding as i32, seconds as u32),
            runner => orders.write_all(&i64::from(wait_for(runner)).to_le_bytes())?,
        }
    }
}

/// Each part of the shared bytes with its place in the program.
fn for_each_part(copy: impl Fn(&mut [u8], &mut [u8])) {
    let Some((start, parts)) = RUNNING.get() else { return };
    for &Part { host, offset, bytes } in parts {
        // SAFETY: this is a copy of the process, with one thread, and a bad address only ends it.
        unsafe {
            let [shared, own] =
                [start + offset, host as usize].map(|at| std::slice::from_raw_parts_mut(at as *mut u8, bytes));
            // A constant cannot be written, and an unchanged page need not be copied.
            shared.chunks_mut(PAGE).zip(own.chunks_mut(PAGE)).filter(|(a, b)| a != b).for_each(|(a, b)| copy(a, b));
        }
    }
}

/// Puts a large part's whole pages in the place of the program's own, and returns what is left to be copied.
fn map_in_place(shared: &File, part @ Part { host, offset, bytes }: Part) -> Vec<Part> {
    let head = (host as usize).wrapping_neg() % PAGE;
    let whole = bytes.saturating_sub(head) / PAGE * PAGE;
    let (place, flags) = ((host as usize + head) as *mut libc::c_void, libc::MAP_SHARED | libc::MAP_FIXED);
    // SAFETY: this is a copy of the process, in which these pages hold nothing but that data.
    let is_mapped = bytes >= SMALLEST_MAPPED_PART
        && (offset + head).is_multiple_of(PAGE)
        && place
            == unsafe {
                libc::mmap(
                    place,
                    whole,
                    libc::PROT_READ | libc::PROT_WRITE,
                    flags,
                    shared.as_raw_fd(),
                    (offset + head) as i64,
                )
            };
    let tail = Part {
        host: host + (head + whole) as u64,
        offset: offset + head + whole,
        bytes: bytes.saturating_sub(head + whole),
    };
    if is_mapped { vec![Part { bytes: head, ..part }, tail] } else { vec![part] }
}

fn load(shared: &File, parts: Vec<Part>, rounding: i32, seconds: u32) -> io::Result<()> {
    // SAFETY: the program waits, and leaves the file alone meanwhile.
    let map = Box::leak(Box::new(unsafe { MmapMut::map_mut(shared) }?));
    RUNNING.get_or_init(|| {
        (map.as_mut_ptr() as usize, parts.into_iter().flat_map(|part| map_in_place(shared, part)).collect())
    });
    for_each_part(|shared, own| own.copy_from_slice(shared));
    // SAFETY: from here on, only the program's arithmetic is done in this copy.
    unsafe {
        libc::alarm(seconds);
        fesetround(rounding);
    }
    Ok(())
}

/// The original statements have run.
pub fn finish() -> ! {
    for_each_part(|shared, own| shared.copy_from_slice(own));
    end(0)
}

pub fn is_running() -> bool {
    RUNNING.get().is_some()
}

/// A reference has no runtime.
pub fn refuse_call() {
    if is_running() {
        end(CALLS_RUNTIME)
    }
}

impl Reference {
    /// Returns `None` in a copy that is to run the statements.
    pub fn fork() -> io::Result<Option<Reference>> {
        let (orders, keepers_end) = UnixStream::pair()?;
        let spare = lock(&SPARE_ROOM).take();
        let (shared, map) = match spare {
            Some(room) => room,
            None => (new_file()?, None),
        };
        match accscope_checker::shadow::without_marks(fork)? {
            0 => {
                // This copy has not been given its pages.
                std::mem::forget(map);
                Ok(keep(keepers_end, shared).map_or_else(|_| end(CANNOT_LOAD), |()| None))
            }
            keeper => Ok(Some(Reference { keeper, orders, shared: Some((shared, map)) })),
        }
    }

    /// Once, and of at least so many bytes.
    pub fn room(&mut self, bytes: usize) -> io::Result<Room> {
        let (file, map) = self.shared.take().ok_or(io::ErrorKind::AlreadyExists)?;
        if let Some(map) = map.filter(|map| map.len() >= bytes) {
            return Ok(Room(Some((file, map))));
        }
        file.set_len(bytes.max(1) as u64)?;
        move_file_to_huge_pages(&file, bytes / HUGE_PAGE * HUGE_PAGE)?;
        // SAFETY: a copy uses the file only while `run` waits for it.
        let map = unsafe { MmapMut::map_mut(&file) }?;
        map.advise(Advice::DontFork)?;
        Ok(Room(Some((file, map))))
    }

    /// The error says why there is no result.
    pub fn run(&mut self, parts: &[Part], rounding: Rounding, limit: Duration) -> Result<(), &'static str> {
        let head = [rounding as u64, limit.as_secs(), parts.len() as u64];
        let words =
            head.into_iter().chain(parts.iter().flat_map(|part| [part.host, part.offset as u64, part.bytes as u64]));
        let sent = self.orders.write_all(&Vec::from_iter(words.flat_map(u64::to_le_bytes)));
        match sent.and_then(|()| read_word(&mut self.orders)).map(|status| status as i32) {
            Ok(0) => Ok(()),
            Ok(status) if libc::WIFSIGNALED(status) => Err(match libc::WTERMSIG(status) {
                libc::SIGALRM => "on the host it did not end in time",
                libc::SIGKILL => "on the host it ran out of memory",
                _ => "on the host it crashed, as code does that follows a device address",
            }),
            Ok(status) if libc::WEXITSTATUS(status) == CALLS_RUNTIME => Err("it calls OpenACC's runtime"),
            Ok(status) if libc::WEXITSTATUS(status) != CANNOT_LOAD => Err("on the host it ended the program"),
            _ => Err("no process could be started"),
        }
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        // SAFETY: it is our own child, which has not been waited for.
        unsafe { libc::kill(self.keeper, libc::SIGKILL) };
        wait_for(self.keeper);
    }
}
