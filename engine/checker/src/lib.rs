//! Finds data bugs while a program runs on the simulator.
//!
//! The runtime tells a [`Checker`] of every allocation, mapping, transfer and wait; the simulator shows it every
//! device access; instrumented host code calls it on the few bytes that it has marked. State is kept for each byte,
//! as sets of addresses. `docs/findings.md` says what each check can miss.
//!
//! | Module | Finds |
//! |---|---|
//! | `kernel`, `launch`, `race`, `blame` | races and whose fault they are, and device reads of unset or stale bytes |
//! | `idle_stores` | whether the stores of a race change anything |
//! | `host` | host reads of stale or unset bytes, and writes that go unused |
//! | `attachments` | device pointers that the host has left behind |
//! | `order` | missing waits |
//! | `waste` | redundant transfers |
//! | `lifetime` | leaks, and clauses that exceed their array |
//! | `fault` | what a bad address or a full heap means |

mod attachments;
mod blame;
mod bytes;
mod clock;
mod element_clause;
mod fault;
mod findings;
mod host;
mod idle_stores;
mod inspection;
#[expect(unsafe_code)]
mod kernel;
mod launch;
mod lifetime;
#[expect(unsafe_code)]
mod memory;
mod naming;
mod order;
mod program;
mod race;
mod revised;
mod transfer;
#[expect(unsafe_code)]
mod untouched;
mod variable;
#[expect(unsafe_code)]
mod waste;

pub use element_clause::explain_element_clause;
pub use host::{HostAccess, HostStack, shadow};
pub use inspection::Lag;
pub use kernel::{LaunchWatch, Tally};
pub use program::Program;
pub use transfer::Extent;
pub use variable::Variable;

use accscope_trace::{Finding, FindingKind, Location, NameId, QueueId, SiteId};
use bytes::ByteSet;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the runtime is doing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub site: SiteId,
    pub queue: QueueId,
    pub event: u64,
}

/// The runtime keeps `program`, `now` and `kernel` up to date.
#[derive(Default)]
pub struct Checker {
    pub program: Program,
    pub now: Moment,
    /// Which of its site's kernels runs.
    pub kernel: usize,
    /// The program has left the number of its gangs open.
    pub has_any_gangs: bool,
    findings: findings::Findings,
    memory: memory::Memory,
    instructions: kernel::Instructions,
    spares: kernel::Spares,
    order: order::Order,
    waste: waste::Waste,
    attachments: attachments::Attachments,
    /// By block.
    unset_sources: FxHashMap<u64, accscope_findings::UnsetSource>,
    idle_stores: idle_stores::IdleStores,
    heap_blocks: lifetime::HeapBlocks,
    freed_while_mapped: FxHashSet<u64>,
    /// For each variable, the host address that it last took to the device, and the region that passed it.
    untranslated: FxHashMap<NameId, (u64, SiteId)>,
    /// Likewise the device address that it last led to.
    reached_through: FxHashMap<NameId, (u64, SiteId)>,
    /// A variable of which the latest kernel got a stale, unset or raced value.
    wrong_value: Option<String>,
    /// The variables of the latest compute construct, and their host addresses.
    pub operands: Vec<(NameId, u64)>,

    marks: host::Marks,
    lines: host::Lines,
    /// For each host page.
    harmless_calls: FxHashMap<u64, u32>,
    host_is_instrumented: bool,
    /// Marking waits for the end of the directive, whose downloads often make it needless.
    unmarked_writes: ByteSet,
    written_mappings: BTreeSet<u64>,
    /// Marked host bytes that the next launch may be given by value.
    by_value: Vec<bytes::Bytes>,
    unmarked_unset: Vec<(ByteSet, host::Origin)>,
}

impl Checker {
    fn report(&mut self, finding: impl Into<Finding>) {
        self.report_at(self.now, finding.into());
    }

    fn report_at(&mut self, Moment { site, event, .. }: Moment, finding: Finding) {
        self.findings.add(Finding { site: finding.site.or(Some(site)), event, count: finding.count.max(1), ..finding });
    }

    /// Findings that are new, or whose count has grown much. Each replaces any earlier one of its identity.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        self.findings.take_due().into_iter().map(|finding| self.sharpen(finding)).collect()
    }

    /// Moves each place from a statement's first line to where the variable stands.
    fn sharpen(&self, mut finding: Finding) -> Finding {
        let writes = matches!(finding.kind, FindingKind::Race | FindingKind::UnusedHostWrite);
        let place = |at: &Location| {
            let statement = naming::Statement::at(&self.program, at, self.now.site);
            statement.mention(&finding.variable, writes).map_or((at.line, finding.column), |it| (it.line, it.column))
        };
        finding.steps.iter_mut().for_each(|step| step.location.line = place(&step.location).0);
        (finding.location.line, finding.column) = place(&finding.location);
        finding
    }

    /// The program has ended. `left` is `None` if it was stopped; else it gives the device address of each mapping and
    /// block that it should have ended.
    pub fn finish(&mut self, left: Option<&[u64]>) {
        self.report_held_races(None);
        self.settle_waste(left.is_some());
        left.inspect(|left| self.report_leaks(left));
        self.findings.make_all_due();
    }
}
