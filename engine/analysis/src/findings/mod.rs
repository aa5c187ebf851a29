//! Gathers a report's findings: those stored in the trace, those that events alone show, and advice.
//!
//! The simulator's checker sees every access, so a simulated trace already holds its defects. For a GPU or an
//! imported capture they are derived here, and only where the events leave no innocent reading.

mod advice;
pub(crate) mod groups;
mod habits;
mod mappings;
mod ordering;
mod suppress;
mod transfers;
mod uses;

pub use suppress::Pattern;

use crate::Report;
use crate::totals::{grow, share_of};
use accscope_trace::{Catalog, DeviceKind, Event, Finding, FindingKind, Location, NameId, Severity, SiteId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Watchers {
    habits: habits::Habits,
    /// Decided at the first event.
    seeks_defects: Option<bool>,
    mappings: mappings::Mappings,
    ordering: ordering::Ordering,
    transfers: transfers::Transfers,
}

impl Watchers {
    #[inline]
    pub fn add(&mut self, event: &Event, index: u64, cost: u64, catalog: &Catalog) {
        self.habits.add(event, index, cost);
        let run = &catalog.run;
        let is_off = || run.settings.get("checks").is_some_and(|checks| checks == "off");
        if *self.seeks_defects.get_or_insert_with(|| run.device != DeviceKind::Sim && !is_off()) {
            self.transfers.add(event, index, catalog);
            self.ordering.add(event, index, &self.mappings, catalog);
            self.mappings.add(event, index, catalog);
        }
    }
}

/// Repeats of one pattern, at one site, on one variable.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Repeats {
    /// The site of the other side.
    earlier: SiteId,
    first_event: u64,
    count: u64,
    bytes: u64,
    ns: u64,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de> + Eq + std::hash::Hash"))]
struct Tally<P>(FxHashMap<(P, SiteId, NameId), Repeats>);

impl<P> Default for Tally<P> {
    fn default() -> Self {
        Tally(FxHashMap::default())
    }
}

impl<P: Copy + Ord + std::hash::Hash> Tally<P> {
    fn add(&mut self, key: (P, SiteId, NameId), earlier: SiteId, event: u64, bytes: u64, ns: u64) {
        let repeats = self.0.entry(key).or_insert(Repeats { earlier, first_event: event, count: 0, bytes: 0, ns: 0 });
        repeats.first_event = repeats.first_event.min(event);
        repeats.count += 1;
        grow(&mut repeats.bytes, bytes);
        grow(&mut repeats.ns, ns);
    }

    /// In the order that they first happened.
    fn cases<'a>(&self, catalog: &'a Catalog) -> Vec<Case<'a, P>> {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_by_key(|(key, repeats)| (repeats.first_event, **key));
        let case = |(&(pattern, site, name), &repeats): (&(P, SiteId, NameId), &Repeats)| {
            let [at, earlier] = [site, repeats.earlier].map(|site| catalog.site(site).location());
            Case { pattern, name: catalog.name(name), site, at, earlier, repeats }
        };
        let mut cases: Vec<Case<P>> = Vec::new();
        let mut places = FxHashMap::default();
        // Several of a trace's names may be spelled alike.
        for case in entries.into_iter().map(case) {
            let place = *places.entry((case.pattern, case.site, case.name)).or_insert(cases.len());
            match cases.get_mut(place).map(|known| &mut known.repeats) {
                Some(known) => {
                    known.count += case.repeats.count;
                    grow(&mut known.bytes, case.repeats.bytes);
                    grow(&mut known.ns, case.repeats.ns);
                }
                None => cases.push(case),
            }
        }
        cases
    }
}

struct Case<'a, P> {
    pattern: P,
    name: &'a str,
    site: SiteId,
    at: Location,
    earlier: Location,
    repeats: Repeats,
}

impl<P> Case<'_, P> {
    fn counted(&self, finding: impl Into<Finding>) -> Finding {
        Finding { site: Some(self.site), event: self.repeats.first_event, count: self.repeats.count, ..finding.into() }
    }
}

pub(crate) fn attach(report: &mut Report, watchers: &Watchers, catalog: &Catalog) {
    let mut findings = catalog.findings.clone();
    for finding in findings.iter_mut().filter(|finding| finding.wasted_bytes > 0) {
        finding.wasted_ns = time_to_move(report, finding);
    }
    let mut derived = watchers.transfers.findings(catalog);
    derived.extend(watchers.ordering.findings(catalog));
    derived.extend(watchers.mappings.leaks(catalog));
    derived.extend(advice::heap_failures(report));
    derived.extend(watchers.habits.advice(report, catalog));
    derived.extend(advice::on_kernels(report));
    derived.extend(advice::on_implied_clauses(report));
    derived.retain(|new| !findings.iter().any(|stored| covers(stored, new)));
    findings.extend(derived);
    findings.sort_by_key(|finding| {
        let severity = finding.severity();
        (Reverse(severity), Reverse(if severity == Severity::Error { 0 } else { finding.wasted_ns }), finding.event)
    });
    report.findings = findings;
    suppress::by_comments(report);
}

/// Whether a finding made while running already says what a derived one would.
fn covers(stored: &Finding, derived: &Finding) -> bool {
    let same_region = stored.location == derived.location || (stored.site.is_some() && stored.site == derived.site);
    stored.kind == derived.kind
        && match stored.kind {
            FindingKind::HeapOverflow => same_region,
            FindingKind::Portability => same_region && stored.variable == derived.variable,
            _ => stored.variable == derived.variable,
        }
}

/// At the rate that this variable moved at the guilty site, or failing that in the whole run.
fn time_to_move(report: &Report, finding: &Finding) -> u64 {
    let regions = report.regions.iter().filter(|region| region.site.location() == finding.location);
    let (ns, bytes) = (regions.flat_map(|region| &region.variables).chain(&report.variables))
        .find(|variable| variable.name == finding.variable && variable.moved_bytes() > 0)
        .map_or((report.totals.transfer_ns(), report.totals.moved_bytes()), |variable| {
            (variable.transfer_ns, variable.moved_bytes())
        });
    share_of(ns, finding.wasted_bytes, bytes)
}

/// The value of `--deny`: the least severity that fails a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deny(pub Severity);

impl std::str::FromStr for Deny {
    type Err = String;

    fn from_str(word: &str) -> Result<Deny, String> {
        match word.to_ascii_lowercase().trim_end_matches('s') {
            "error" => Ok(Deny(Severity::Error)),
            "warning" => Ok(Deny(Severity::Warning)),
            _ => Err("use `error` or `warning`".into()),
        }
    }
}

impl Deny {
    /// Why the run fails, if it does. Suppressed findings do not count.
    pub fn verdict(self, processes: &[Report]) -> Option<String> {
        let findings = processes.iter().flat_map(|report| &report.findings);
        let denied = findings.filter(|finding| finding.severity() >= self.0).count() as u64;
        (denied > 0).then(|| format!("{} denied by --deny {}", crate::words::counted(denied, "finding"), self.0.name()))
    }
}
