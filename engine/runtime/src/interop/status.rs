//! The CUDA runtime's status codes, and its memory of the last failure.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

pub type Status = i32;

include!(concat!(env!("OUT_DIR"), "/library_statuses.rs"));

const UNKNOWN: &CStr = c"unrecognized error code";

macro_rules! statuses {
    ($($constant:ident = $code:literal, $text:literal;)*) => {
        $(pub const $constant: Status = $code;)*
        const TEXTS: &[(Status, &CStr)] = &[$(($code, $text)),*];
    };
}

statuses! {
    SUCCESS = 0, c"no error";
    INVALID_VALUE = 1, c"invalid argument";
    MEMORY_ALLOCATION = 2, c"out of memory";
    INVALID_PITCH = 12, c"invalid pitch argument";
    INVALID_DIRECTION = 21, c"invalid copy direction for memcpy";
    INVALID_DEVICE = 101, c"invalid device ordinal";
    PEER_ACCESS_UNSUPPORTED = 217, c"peer access is not supported between these two devices";
    INVALID_HANDLE = 400, c"invalid resource handle";
    NOT_READY = 600, c"device not ready";
    PEER_ACCESS_NOT_ENABLED = 705, c"peer access has not been enabled";
    ALREADY_REGISTERED = 712, c"part or all of the requested memory range is already mapped";
    NOT_REGISTERED = 713, c"pointer does not correspond to a registered memory region";
}

thread_local! {
    static LAST_FAILURE: Cell<Status> = const { Cell::new(SUCCESS) };
}

pub fn name_in(names: &[(Status, &'static CStr)], status: Status) -> &'static CStr {
    names.iter().find(|(own, _)| *own == status).map_or(UNKNOWN, |(_, name)| name)
}

/// Remembers a failure. Work that is not ready yet is none.
pub fn note(status: Status) -> Status {
    if !matches!(status, SUCCESS | NOT_READY) {
        LAST_FAILURE.set(status);
    }
    status
}

pub fn cudaGetLastError() -> Status {
    LAST_FAILURE.replace(SUCCESS)
}

pub fn cudaPeekAtLastError() -> Status {
    LAST_FAILURE.get()
}

pub fn cudaGetErrorName(status: Status) -> *const c_char {
    name_in(CUDART_STATUSES, status).as_ptr()
}

pub fn cudaGetErrorString(status: Status) -> *const c_char {
    name_in(TEXTS, status).as_ptr()
}
