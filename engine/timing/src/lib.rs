//! Turns counted work into modelled GPU time. The result is a pure function of a trace's events, the settings
//! and a machine profile: nothing here reads a clock, and no constant belongs to a particular program.
//!
//! # Events
//!
//! The host thread, each queue, the upload and download engines, the multiprocessors and the device heap each keep the
//! time at which they are next free. An event starts when all that it needs are free.
//!
//! | Event | Needs | Takes |
//! |---|---|---|
//! | Copy | its queue, the engine for its direction | the measured curve for its size and route: one for a piece that goes this way for the first time, and one for a repeat; with `transfers=pinned`, a new piece is locked first |
//! | Launch | its queue; the multiprocessors, for the share of them that it fills; the heap, if it calls `malloc` | see below; the first launch of each kernel costs the host more |
//! | Directive | | next to nothing, but 90 µs for the run's first, whose code is still being paged in |
//! | Wait | the queue to be empty | the measured cost of a sync |
//! | Allocation | | next to nothing from the pool, else the measured curve, which is higher at a new peak of memory; a free outside the pool waits for the device |
//!
//! # Kernels
//!
//! Each resource gets a time from the launch's counts. The kernel takes somewhat more than the largest, which the report
//! gives as its bound.
//!
//! | Bound | From |
//! |---|---|
//! | memory bandwidth | the distinct sectors touched, unless they and all that has run since the kernel's last launch fit in L2 |
//! | cache traffic | sectors that miss L1, and the 128-byte lines of each warp's request: this is where coalescing counts |
//! | arithmetic | warp instructions by class on the busiest multiprocessor: a divergent warp pays for each path |
//! | latency | each warp's dependent instructions and rounds of loads, in waves of the gangs that registers and gang size keep resident |
//! | atomics | the operations on the busiest address, and on the busiest line |
//! | device malloc | calls, at the measured cost for their size class and number of callers; each caller's first costs far more |
//! | launch overhead | the number of gangs |
//!
//! Misses in L1 come from a sample: the simulator follows the first accesses of one or two gangs through their share of the
//! cache. It also marks the loops that the driver's compiler will unroll, whose loads overlap.
//!
//! # Managed memory
//!
//! Its costs come from the literature, not from `calibrate`. Each migration costs 20 µs for the fault, the low end of the 20 to 50 µs in T. Zheng and others,
//! "Towards High Performance Paged Memory for GPUs" (HPCA 2016). It moves at 43% of the pinned rate, the share of copying in
//! the fault-handling time of a published nvprof profile of a Tesla P100 (N. Sakharnykh, "Maximizing Unified Memory
//! Performance in CUDA", NVIDIA, 2017). Both figures are taken from quotations of those works.

mod difference;
mod heap;
mod history;
mod kernel;
mod lines;
mod locality;
mod model;
mod node;
mod profile;

pub use difference::Handicap;
pub use kernel::{Bound, KernelTime};
pub use model::Model;
pub use node::Node;
pub use profile::*;
