//! Turns a trace into a report: counters per region and variable, findings and advice, as data, text or JSON.
//!
//! ```no_run
//! use accscope_analysis::{Report, TextOptions};
//!
//! let report = Report::open("jacobi.acctrace".as_ref())?;
//! print!("{}", report.text(&TextOptions::default()));
//! assert_eq!(report.json()["totals"]["launches"], report.totals.launches);
//! # Ok::<(), accscope_trace::Error>(())
//! ```
//!
//! Events are read once, in order, and not kept. Nothing here builds or runs a program.

mod analyzer;
mod calls;
mod clock;
mod compare;
mod distribution;
mod findings;
mod first_use;
mod json;
mod kernels;
mod lines;
mod output;
mod processes;
mod ranges;
mod report;
mod retime;
mod summary;
mod text;
mod totals;
mod words;

pub use analyzer::Analyzer;
pub use calls::{CallCost, CallOrder, CallPath, CallRow};
pub use compare::{Comparison, MatchedRegion, Run, Spread};
pub use distribution::Distribution;
pub use findings::{Deny, Pattern};
pub use kernels::Kernel;
pub use lines::{HeapArray, Line};
pub use output::{Tolerance, first_difference};
pub use ranges::Ranges;
pub use report::{Counters, Region, Report, Variable};
pub use retime::RetimeError;
pub use summary::{LongTrace, PART_EVENTS, Part, move_sources, pack};
pub use text::TextOptions;
pub use totals::{share_of, slot};
pub use words::{counted, hint, percent, place, printable, ratio, title, variable_name};
