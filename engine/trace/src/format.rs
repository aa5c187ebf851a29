//! The bytes of a trace: a header, then records of a tag, a length and a payload.
//!
//! Events are numbers, as `codec` lays them out. The rarer records are JSON, so that they can gain fields.
//!
//! # Records
//!
//! A record is a tag byte, its payload's length as a LEB128 number, and the payload. Sites, names, queues, launches and
//! stacks are numbered in the order that they appear, queues and stacks from 1, and each comes before its first use.
//!
//! | Tag | Record | Payload |
//! |---|---|---|
//! | 1 | Event | numbers |
//! | 2 | Event whose device work has not finished; live only | numbers |
//! | 3 | Completion of such an event: how many events back it is, and its device span | numbers |
//! | 4 | Run, always first: device, command, rank, settings, machine profile | JSON |
//! | 5 | Source file: path and text | JSON |
//! | 6 | Site: a directive or call, with its file, lines, loop schedules and implicit clauses | JSON |
//! | 7 | Name of a variable, range or call | JSON string |
//! | 8 | Name of a queue; queue 0 is the synchronous one | JSON string |
//! | 9 | Launch: schedule, heap and scratch use, counted work; equal launches share one | JSON |
//! | 10 | Finding; a later one with the same kind, variable and line replaces it | JSON |
//! | 11 | Ending: elapsed time, why the end was abnormal if it was, a hash of standard output and its first 256 KiB | JSON |
//! | 12 | Stack: the innermost function, its file and line, and the stack of its caller | JSON |
//! | 14 | A better spelling for a name, which holds for its earlier uses too | JSON |
//! | 15 | The work and the host time of source lines | JSON |
//! | 16, 17 | The index of the blocks, and the summary | JSON, postcard |
//! | 13 | A queue of a device after the first, in the place of tag 8: its name and its device. The first of each is its synchronous one. An event's queue tells its device. | JSON |
//!
//! JSON records may gain fields within a version, and readers ignore those that they do not know. A trace is complete when
//! it has an ending that is not abnormal, and no damage.
//!
//! # Events
//!
//! Events are in the order that the host issued them. Each is a row of LEB128 numbers: a host span, a site, a thread, a queue,
//! a kind with its own fields, and a stack, which is 0 when it is not known. `codec` has the table. Events
//! may gain fields at their end: a reader takes one that is missing for 0, and ignores those that it does not know.
//!
//! | Kind | Meaning |
//! |---|---|
//! | `Begin`, `End` | One call of a site. They nest on each thread. |
//! | `Map` | The present table changed: create, retain, release, delete, attach or detach, with both reference counts. |
//! | `Allocate`, `Free` | A device block, for a mapping, `acc_malloc`, scratch or the runtime itself. |
//! | `Transfer` | A copy or a fill, with its direction, route, variable, bytes and device span. |
//! | `Launch` | A kernel, with its device span and its launch record. |
//! | `Wait` | The host blocks until one queue, or every queue, is empty. |
//! | `Order` | One queue waits for another; the host does not block. |
//! | `RangeBegin`, `RangeEnd` | One of the program's own NVTX ranges. |
//! | `Call` | Host time in a call that has no event of its own. |
//!
//! Times are nanoseconds from the start of the run: measured on a GPU, modelled on the simulator. A span is stored as a
//! zigzag distance and a length. A host span's distance is from the start of the previous event, and a device span's is from
//! the start of the latest one.

use crate::*;
use std::path::PathBuf;

pub const FORMAT_VERSION: u16 = 2;

pub(crate) const MAGIC: &[u8; 8] = b"ACCSCOPE";
pub(crate) const HEADER_BYTES: usize = 12;
/// The most that one record, or one block unpacked, may hold.
pub(crate) const MAX_BLOCK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Bare records up to the first zero tag, as a running program writes them.
    Live = 0,
    /// Blocks of a 32-bit length and a checksummed zstd frame of whole records.
    Packed = 1,
}

pub(crate) fn header(layout: Layout) -> [u8; HEADER_BYTES] {
    let mut bytes = [0; HEADER_BYTES];
    bytes[..8].copy_from_slice(MAGIC);
    bytes[8..10].copy_from_slice(&FORMAT_VERSION.to_le_bytes());
    bytes[10] = layout as u8;
    bytes
}

pub(crate) mod tag {
    pub const EVENT: u8 = 1;
    /// An event whose device span follows in a `COMPLETION`.
    pub const PENDING_EVENT: u8 = 2;
    pub const COMPLETION: u8 = 3;
    pub const RUN: u8 = 4;
    pub const SOURCE: u8 = 5;
    pub const SITE: u8 = 6;
    pub const NAME: u8 = 7;
    pub const QUEUE: u8 = 8;
    pub const LAUNCH: u8 = 9;
    pub const FINDING: u8 = 10;
    pub const ENDING: u8 = 11;
    pub const STACK: u8 = 12;
    pub const DEVICE_QUEUE: u8 = 13;
    pub const RENAME: u8 = 14;
    pub const LINES: u8 = 15;
    pub const INDEX: u8 = 16;
    pub const SUMMARY: u8 = 17;
}

/// Sites, names, queues, launches and stacks take their ids from their order, and come before their first use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Run(RunInfo),
    Source(SourceFile),
    Site(Site),
    Name(String),
    /// A better spelling for a name, which holds for its earlier uses too.
    Rename(NameId, String),
    Queue(String),
    DeviceQueue(DeviceQueue),
    Launch(Box<LaunchDetail>),
    Stack(Stack),
    Event(Event),
    Finding(Finding),
    Lines(Lines),
    Ending(Ending),
}

impl Record {
    /// The paths of source files in it.
    pub fn files_mut(&mut self) -> Vec<&mut String> {
        match self {
            Record::Source(source) => vec![&mut source.path],
            Record::Site(site) => vec![&mut site.file],
            Record::Stack(stack) => vec![&mut stack.frame.location.file],
            Record::Finding(Finding { location, steps, stack, .. }) => {
                let others =
                    steps.iter_mut().map(|it| &mut it.location).chain(stack.iter_mut().map(|it| &mut it.location));
                others.chain([location]).map(|it| &mut it.file).collect()
            }
            Record::Lines(Lines { kernels, routines, .. }) => {
                let lines = kernels.iter_mut().flat_map(|it| &mut it.lines).filter_map(|it| it.location.as_mut());
                lines.map(|it| &mut it.file).chain(routines.iter_mut().map(|it| &mut it.file)).collect()
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
    #[error("{} is not an accscope trace", .0.display())]
    NotATrace(PathBuf),
    #[error("{} is cut short or damaged at its very start, so nothing in it can be read", .0.display())]
    Unreadable(PathBuf),
    #[error(
        "{} has trace format {version}, from a newer accscope; this one reads formats up to {FORMAT_VERSION}",
        path.display()
    )]
    TooNew { path: PathBuf, version: u16 },
}
