//! The index at the end of a long packed trace, with which a reader can start at any event.

use serde::{Deserialize, Serialize};
use std::fs::File;
use std::os::unix::fs::FileExt;

/// The last block of an indexed file: a length, and a frame that zstd skips, of the 8 bytes that follow.
const TRAILER_HEAD: [u8; 12] = [16, 0, 0, 0, 0x50, 0x2A, 0x4D, 0x18, 8, 0, 0, 0];

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Block {
    pub offset: u64,
    pub first_event: u64,
    /// The start of the event before it.
    pub origin: u64,
    /// It has records that are not events.
    pub defines: bool,
}

pub(crate) fn trailer(index_offset: u64) -> Vec<u8> {
    [&TRAILER_HEAD[..], &index_offset.to_le_bytes()].concat()
}

pub(crate) fn index_offset(file: &File) -> Option<u64> {
    let (mut trailer, length) = ([0; TRAILER_HEAD.len() + 8], file.metadata().ok()?.len());
    let at = length.checked_sub(trailer.len() as u64)?;
    file.read_exact_at(&mut trailer, at).ok()?;
    Some(u64::from_le_bytes(trailer.strip_prefix(&TRAILER_HEAD)?.try_into().ok()?))
}
