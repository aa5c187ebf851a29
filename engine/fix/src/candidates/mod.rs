//! The edits that might mend a finding, likeliest first.
//!
//! | Finding | What is tried |
//! |---|---|
//! | `stale-host-read` | `copyout` or `copy` where the data is dropped; `update self` before the read or after the region, outside as many loops as can be, also in a caller; running the statement on the device |
//! | `stale-device-read` | `update device` after the host's assignment, or before the region |
//! | `uninitialized-read` | `copy` for `copyout`, `copyin` for `create`, `firstprivate` for `private` |
//! | `not-present`, `host-pointer` | A clause on the region or on a `data` construct around it; `attach` |
//! | `out-of-bounds`, `partially-present` | The extent that the array is allocated with, or one close to the written one, in every directive that has it |
//! | `stale-attachment` | `detach` and `attach` before the region |
//! | `race` | `reduction`, `private`, `atomic`, and as a last resort `seq` |
//! | `missing-wait` | `wait`, or `cudaDeviceSynchronize` for a library's stream |
//! | `lost-write`, `portability` | `copy` of the scalar; the `reduction` that was inferred; `seq` where a last value is used |
//! | `orphaned-loop` | `parallel loop` |
//! | `unused-host-write` | `kernels` around the statement |
//! | `leak` | `exit data` before the array is freed |
//! | `redundant-transfer`, `repeated-allocation` | A `data` construct around the time loop, also in a caller; a narrower clause |
//! | `heap-overflow`, `hot-device-malloc` | A region's own `allocate` or `malloc` moves before it, and the array becomes `private` |

mod data;
mod places;
mod races;
mod sections;
mod temporaries;
mod transfers;
mod waits;

use crate::source::{Pragma, Source, Statement};
use crate::{Change, Edit, Files};
use accscope_analysis::{Region, Report};
use accscope_frontend::directive::{Clause, ClauseKind, Variable};
use accscope_trace::{Finding, FindingKind, Location};

/// Each costs a build and a run.
const MOST_CANDIDATES: usize = 16;

/// One finding, and the edits that are proposed for it so far.
struct Case<'a> {
    sources: &'a [Source<'a>],
    finding: &'a Finding,
    /// The one that was running.
    region: Option<&'a Region>,
    changes: Vec<Change>,
}

/// A directive, in its file.
#[derive(Clone, Copy)]
struct Written<'a> {
    source: &'a Source<'a>,
    statement: &'a Statement,
    pragma: &'a Pragma,
}

pub fn candidates(files: &Files, report: &Report, finding: &Finding) -> Vec<Change> {
    use FindingKind::*;
    let propose: fn(&mut Case) = match finding.kind {
        StaleHostRead => |case| case.bring_back(),
        StaleDeviceRead => |case| case.send_up(),
        UninitializedRead => |case| case.initialise(),
        NotPresent => |case| case.map_absent(),
        OutOfBounds | PartiallyPresent => |case| case.resize(),
        HostPointer => |case| case.map_target(),
        StaleAttachment => |case| case.attach_again(),
        Leak => |case| case.unmap(),
        LostWrite => |case| {
            case.state_inference();
            case.add_to_region(&["copy"])
        },
        OrphanedLoop => |case| case.adopt_loop(),
        UnusedHostWrite => |case| case.run_on_device(),
        MissingWait => |case| case.wait(),
        Race => |case| case.separate_iterations(),
        Portability => |case| case.state_inference(),
        RedundantTransfer | RepeatedAllocation => |case| case.spare_transfers(),
        HeapOverflow | HotDeviceMalloc => |case| case.make_private(),
        _ => return Vec::new(),
    };
    let sources = Vec::from_iter(files.iter().map(|(path, text)| Source::read(path, text)));
    let region = report.regions.iter().find(|region| Some(region.id) == finding.site);
    let mut case = Case { sources: &sources, finding, region, changes: Vec::new() };
    propose(&mut case);
    case.changes.truncate(MOST_CANDIDATES);
    case.changes
}

impl<'a> Written<'a> {
    fn items_named(self, name: &str) -> impl Iterator<Item = (&'a Clause, &'a Variable)> {
        self.pragma.items().filter(move |(_, item)| item.name().trim_start_matches("this->") == name)
    }

    fn location(self) -> Location {
        Location { file: self.source.path.into(), line: self.statement.first }
    }
}

impl<'a> Case<'a> {
    fn name(&self) -> &'a str {
        &self.finding.variable
    }

    fn source(&self, place: &Location) -> Option<&'a Source<'a>> {
        self.sources.iter().find(|source| source.path == place.file)
    }

    fn directive_at(&self, place: &Location) -> Option<Written<'a>> {
        let source = self.source(place)?;
        source.directive_at(place.line).map(|(statement, pragma)| Written { source, statement, pragma })
    }

    /// The directives that hold a line, innermost first.
    fn directives_around(&self, place: &Location) -> Vec<Written<'a>> {
        let Some(source) = self.source(place) else { return Vec::new() };
        source
            .around(place.line)
            .filter_map(|it| Some(Written { source, statement: it, pragma: it.pragma()? }))
            .collect()
    }

    fn running(&self) -> Option<Written<'a>> {
        self.directive_at(&self.region?.site.location())
    }

    /// The directives that the finding's steps show, in order.
    fn shown(&self) -> Vec<Written<'a>> {
        self.finding.steps.iter().filter_map(|step| self.directive_at(&step.location)).collect()
    }

    fn propose(&mut self, summary: String, edits: Vec<Edit>) {
        if self.changes.iter().all(|known| known.edits != edits) {
            self.changes.push(Change { summary, edits });
        }
    }

    fn add_clause(&mut self, at: Written, clause: &str) {
        let summary = format!("add `{clause}` to `{}`", at.pragma.directive.kind.name());
        self.propose(summary, vec![at.source.add_clauses(at.pragma, clause)]);
    }

    /// Moves the variable from each clause of the first kind to one of the second.
    fn change_clause(&mut self, at: Written, choices: &[(ClauseKind, ClauseKind)]) {
        for (clause, item) in at.items_named(self.name()) {
            for (old, new) in choices.iter().filter(|(old, _)| *old == clause.kind) {
                let summary = format!("change `{}({text})` to `{}({text})`", old.name(), new.name(), text = item.text);
                self.propose(summary, at.source.move_item(at.pragma, clause, item, new.name()));
            }
        }
    }
}
