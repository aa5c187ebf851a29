//! The OpenACC runtime that programs load, written once over [`accscope_device::Device`].
//!
//! `entry` holds the C symbols. Each takes the one lock in `process` and calls a method of [`Runtime`], whose
//! parts are the other modules. A method that returns [`Stop`] ends the program with a finding.
//!
//! # The life of a directive
//!
//! 1. The front end gives the directive a number in its file's site table, which holds its line, its variables' names and
//!    the schedule of each loop. The table travels in a section of the object file.
//! 2. In its place go calls from `engine/abi/include/accscope_abi.h`: `accscope_begin`, one `accscope_operand` for each
//!    variable, and `accscope_commit`. The runtime applies the data actions in `mapping.rs`. For data with no clause, the table
//!    holds the subscripts as formulas (`plan/data.rs`), and the runtime works out from them how much to map and whether to upload it.
//! 3. For each kernel, `accscope_plan` picks the gangs, and GCC's `GOACC_parallel_keyed` call launches it. Scalars,
//!    pointers and Fortran descriptors go into a block made for that launch alone. They never pass through the present
//!    table, so they are never stale.
//! 4. `accscope_end` copies back and, unless the directive is `async`, waits.
//!
//! Each step is an event. The recorder times it from the GPU's clock or from the model, and appends it to a file mapped in
//! memory, which survives a SIGKILL. The file is compressed at the end: by `accscope run`, or by the runtime in a program
//! that was started on its own.

#[expect(unsafe_code)]
mod apart;
#[expect(unsafe_code)]
mod arguments;
#[expect(unsafe_code)]
mod attach;
mod block_names;
#[expect(unsafe_code)]
mod checks;
mod claimed;
mod constants;
mod construct;
#[expect(unsafe_code)]
mod destination;
mod devices;
#[expect(unsafe_code)]
mod entry;
mod footprint;
#[expect(unsafe_code)]
mod fork;
#[expect(unsafe_code)]
mod fortran;
#[expect(unsafe_code)]
mod frames;
#[expect(unsafe_code)]
mod host_memory;
#[expect(unsafe_code)]
mod host_time;
mod images;
mod inferred;
#[expect(unsafe_code)]
mod interop;
mod launch;
mod lines;
mod links;
#[expect(unsafe_code)]
mod loader;
#[expect(unsafe_code)]
mod managed;
mod mapping;
#[cfg(test)]
mod mapping_model;
mod memory;
mod nvtx;
mod overlap;
#[expect(unsafe_code)]
mod pages;
#[expect(unsafe_code)]
mod peers;
mod polling;
mod pool;
mod present;
#[expect(unsafe_code)]
mod process;
mod profiling;
mod queues;
mod recorder;
mod runtime;
mod scheduler;
mod section;
mod selection;
mod sites;
#[expect(unsafe_code)]
mod stacks;
mod stop;
#[expect(unsafe_code)]
mod stopwatch;
#[expect(unsafe_code)]
mod threads;
#[expect(unsafe_code)]
mod transfer;
mod variables;
#[expect(unsafe_code)]
mod verification;

use runtime::Runtime;
use stop::{Result, Stop};
