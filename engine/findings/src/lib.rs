//! What accscope can find, as data, and how each case is put to the user.
//!
//! The checker, the runtime and the analysis detect; each type here turns into the [`Finding`] that a trace stores.
//!
//! ```
//! use accscope_findings::{Leak, Leaked};
//! use accscope_trace::{Finding, Location};
//!
//! let at = Location { file: "a.c".into(), line: 7 };
//! let finding = Finding::from(Leak { what: Leaked::Mapping, name: "u".into(), bytes: 2048, at });
//! assert_eq!(finding.message, "`u` (2.00 KiB) is still mapped at exit");
//! ```

mod addresses;
mod advice;
mod heap;
mod leaks;
mod presence;
mod races;
mod transfers;
mod values;
mod waits;

pub use addresses::{BadAddress, HostPointer, PointerSource, help_after_wrong_value};
pub use advice::{Advice, on_implied};
pub use heap::{HeapShortage, heap_size};
pub use leaks::{Leak, Leaked};
pub use presence::{BadMapping, Mapped};
pub use races::{AccessKind, Parties, Race, RaceCause};
pub use transfers::{IdleTransfer, IdleTransferSign, UnusedHostWrite, Waste, WastedTransfer};
pub use values::{BadRead, Datum, Holder, Reader, UnsetSource, under_local_name};
pub use waits::{Actor, MissingWait, Operation, Stage, UnorderedStages, Waiter};

use accscope_trace::{Finding, FindingKind, Location, Step};

/// A finding that lacks its help.
struct Draft(Finding);

fn draft(kind: FindingKind, variable: &str, at: &Location, message: impl Into<String>) -> Draft {
    let (variable, location, message) = (variable.into(), at.clone(), message.into());
    Draft(Finding { kind, variable, location, message, ..Finding::default() })
}

impl Draft {
    /// Nothing is added for `None`.
    fn step<'a>(mut self, at: impl Into<Option<&'a Location>>, text: impl Into<String>) -> Draft {
        self.0.steps.extend(at.into().map(|at| Step { location: at.clone(), text: text.into() }));
        self
    }

    /// A step on the guilty line.
    fn here(self, text: impl Into<String>) -> Draft {
        let at = self.0.location.clone();
        self.step(&at, text)
    }

    fn help(self, help: impl Into<String>) -> Finding {
        Finding { help: help.into(), ..self.0 }
    }
}

/// A name in backquotes, or words for what has none.
fn quoted(name: &str, otherwise: &str) -> String {
    if name.is_empty() { otherwise.into() } else { format!("`{name}`") }
}

fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}
