//! The CUDA device. The driver is loaded at run time, so nothing here needs CUDA to build or to start.
//!
//! | What makes it fast | |
//! |---|---|
//! | Arguments | Each kernel's block stays on the device. A launch of up to 16,384 threads carries up to four changed words as parameters; any other change costs an upload of 2 µs. |
//! | Kernel times | A kernel stamps its own start and end from the GPU's clock, since two CUDA events cost 3 µs a launch. Twenty launches a second also get events, which place the stamps on the host's clock to within a few microseconds. Copies and cuBLAS calls always lie between events. Times are fetched in batches while the GPU is busy, so a crash or a SIGKILL can lose the durations of the last 2,000 operations or 100 ms of work, but not the operations. |
//! | Copies | `transfers=staged` moves 1 MiB pieces through pinned buffers, filled by up to 8 threads. Host pages that the program has not used yet are requested in bulk first, which counts as the call's time, not the copy's. `transfers=pinned` locks the program's own pages, and keeps `malloc` from returning memory to the system. |
//! | Recording | Transfers, launches, waits and allocations are written at once. Changes to reference counts, a directive's start, and the end of one that only dropped references are written with the next operation, so a crash can lose the last of those. A thread prepares the next part of the file. |
//! | Allocation | Freed blocks go to a pool by size class, and are given back to the driver only when memory runs out. |
//! | Gangs | Up to 32 for each multiprocessor, and up to 65,535 for long loops (one for each 16 rounds, or 256 in a loop with gangs only); 16 for each where a gang costs scratch or a partial result. Scratch stays within 2 GiB unless that would idle multiprocessors, and always within half the free memory. |
//!
//! A launch that can reach device `malloc` is waited for at once, even on an async queue, so that its heap counters are its own.
//! The clock starts after the device, the program's kernels and the device heap are ready. The driver takes about half a
//! millisecond for each MiB of heap.

#![expect(unsafe_code, reason = "every call of the driver is")]

mod arguments;
mod clock;
mod copiers;
mod device;
mod driver;
mod events;
mod globals;
mod heap;
mod library;
mod link;
mod native;
mod pages;
mod pinning;
mod staging;
mod stamps;

pub use device::CudaDevice;
pub use driver::{Unavailable, device_count, device_memory, device_name, driver_version};
