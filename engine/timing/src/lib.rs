//! Turns counted work into modelled GPU time. The result is a pure function of a trace's events, the settings
//! and a machine profile: nothing here reads a clock, and no constant belongs to a particular program.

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
