//! Compares what a region left on the device with what its serial reference left, and tells rounding from the rest.
//!
//! It sees only bytes. The runtime makes the experiments, in which the reference is rounded in other ways, and a
//! difference counts as rounding if they move the reference about as far.

mod bulk;
mod comparison;
mod number;

pub use bulk::{BLOCK, are_equal, copy, differing_runs};
pub use comparison::{Comparison, Difference, Outcome, Summation, Tolerance, Verdict};
pub use number::Format;
