//! The bytes of a trace: a header, then records of a tag, a length and a payload.
//!
//! Events are numbers, as `codec` lays them out. The rarer records are JSON, so that they can gain fields.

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
