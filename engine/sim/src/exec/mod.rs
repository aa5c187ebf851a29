//! Runs compiled code. Up to 128 lanes step together, so dispatch, bounds and counts are paid once for four warps.

pub mod access;
pub mod access_cache;
mod affine;
pub mod atomic_counts;
pub mod atomics;
mod cache_sample;
pub mod collective;
mod context;
pub mod control;
pub mod elementwise;
pub mod externals;
mod gang;
mod gather;
mod group;
pub mod lanes;
pub mod mailbox;
mod observe;
pub mod operations;
mod paths;
pub mod reach;
mod read_ahead;
mod request;
pub mod row;
pub mod runs;
mod scheduler;
mod sectors;
pub mod step;

pub mod tally;
pub mod traffic;
pub mod unwatched;

pub use context::Context;
pub use gang::{Bench, Ending, Gang};
pub use group::Spent;
pub use paths::{Cursor, Paths, Registers, Typed};
