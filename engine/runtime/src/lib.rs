//! The OpenACC runtime that programs load, written once over [`accscope_device::Device`].
//!
//! `entry` holds the C symbols. Each takes the one lock in `process` and calls a method of [`Runtime`], whose
//! parts are the other modules. A method that returns [`Stop`] ends the program with a finding.

#[expect(unsafe_code)]
mod apart;
#[expect(unsafe_code)]
mod arguments;
#[expect(unsafe_code)]
mod attach;
mod block_names;
#[expect(unsafe_code)]
mod checks;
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
mod pool;
mod present;
#[expect(unsafe_code)]
mod process;
mod profiling;
mod queues;
mod recorder;
mod runtime;
mod scheduler;
mod selection;
mod sites;
#[expect(unsafe_code)]
mod stacks;
mod stop;
#[expect(unsafe_code)]
mod stopwatch;
#[expect(unsafe_code)]
mod transfer;
mod variables;
#[expect(unsafe_code)]
mod verification;

use runtime::Runtime;
use stop::{Result, Stop};
