//! Bytes that may be as large as the program's arrays.

use memmap2::{Advice, MmapMut};
use std::ops::{Deref, DerefMut};

const MAPPED_FROM: usize = 1 << 20;

/// A large one is left out of the process's copies, which would be slow to make with it.
pub enum Buffer {
    Small(Vec<u8>),
    Large(MmapMut),
}

impl Buffer {
    pub fn zeros(bytes: usize) -> Buffer {
        match (bytes >= MAPPED_FROM).then(|| MmapMut::map_anon(bytes)) {
            Some(Ok(map)) => {
                [Advice::DontFork, Advice::HugePage].into_iter().for_each(|advice| _ = map.advise(advice));
                Buffer::Large(map)
            }
            _ => Buffer::Small(vec![0; bytes]),
        }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Buffer {
        let mut clone = Buffer::zeros(self.len());
        accscope_verify::copy(&mut clone, self);
        clone
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Buffer::Small(bytes) => bytes,
            Buffer::Large(map) => map,
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Buffer::Small(bytes) => bytes,
            Buffer::Large(map) => map,
        }
    }
}
