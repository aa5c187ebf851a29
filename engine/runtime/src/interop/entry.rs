//! The libraries' symbols, which are made from the tables in `engine/libraries/api`.

use super::cublas::{self, helpers::*};
use super::{Out, copies::*, device::*, events::*, memory::*, ranges::*, status::*, streams::*, take_announced};
use super::{cufft::*, curand::*};
use accscope_numerics::{Complex, Element};
use std::ffi::c_char;

/// A call that needed no site must not leave its own to the next.
fn finished<T>(result: T) -> T {
    take_announced();
    result
}

/// The start of Fortran's `CFI_cdesc_t`.
#[repr(C)]
struct Descriptor {
    first: u64,
    element_bytes: u64,
    version: i32,
    rank: i8,
    attribute: i8,
    of: i16,
}

/// A Fortran argument of any type, kind and rank, or one that is absent.
#[repr(transparent)]
struct Described<'a>(Option<&'a Descriptor>);

impl Described<'_> {
    /// 0 when it is absent.
    fn integer(&self) -> i64 {
        let Some(&Descriptor { first, element_bytes, .. }) = self.0 else { return 0 };
        // SAFETY: the program passes a variable of this size.
        unsafe {
            match element_bytes {
                1 => (first as *const i8).read().into(),
                2 => (first as *const i16).read().into(),
                4 => (first as *const i32).read().into(),
                _ => (first as *const i64).read(),
            }
        }
    }

    /// A `c_ptr` or a `c_devptr` stands for what it points to.
    fn address(&self) -> u64 {
        const POINTER: i16 = 7;
        match self.0 {
            Some(Descriptor { rank: 0, of: POINTER, .. }) => self.integer() as u64,
            other => other.map_or(0, |descriptor| descriptor.first),
        }
    }
}

include!(concat!(env!("OUT_DIR"), "/library_entries.rs"));
