//! Several runs side by side: strategies for one program, or the ranks of one MPI job.

mod cause;
mod imbalance;
mod matching;
mod verdict;

pub(crate) use imbalance::Imbalance;

use crate::json::merged;
use crate::{Region, Report, Tolerance, printable};
use accscope_trace::{DeviceKind, Finding, Location, Severity};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Comparison {
    /// In the order given.
    pub runs: Vec<Run>,
    /// Those whose times differ most come first.
    pub regions: Vec<MatchedRegion>,
    /// Whether the runs that finished printed the same; `None` when fewer than two recorded their output.
    pub same_output: Option<bool>,
    /// Within which their numbers count as the same.
    pub tolerance: Tolerance,
    /// Sentences, the most important first.
    pub verdict: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub label: String,
    /// Of the repeat with the median time.
    pub report: Report,
    /// [`Report::active_ns`], and `host_ns`.
    pub time_ns: u64,
    /// In host code, if that differs between the runs by more than noise; else 0.
    pub host_ns: u64,
    pub spread: Option<Spread>,
    /// The whole of standard output, where that is known.
    pub output: Option<String>,
}

/// Of the times of a repeated run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Spread {
    pub repeats: usize,
    pub min_ns: u64,
    pub max_ns: u64,
}

/// The same region in each run that has it.
#[derive(Clone, Debug)]
pub struct MatchedRegion {
    pub title: String,
    /// By run: an index into its report's regions.
    pub per_run: Vec<Option<usize>>,
}

impl Run {
    pub fn new(report: Report) -> Run {
        let excerpt = report.ending.as_ref().and_then(|ending| ending.output.as_ref());
        let output = excerpt.filter(|excerpt| !excerpt.is_cut).map(|excerpt| excerpt.text.clone());
        Run { label: report.label.clone(), time_ns: report.active_ns, host_ns: 0, report, spread: None, output }
    }

    /// The median of several runs of one program.
    pub fn of_repeats(mut repeats: Vec<Run>) -> Option<Run> {
        repeats.sort_by_key(|run| run.time_ns);
        let spread =
            Spread { repeats: repeats.len(), min_ns: repeats.first()?.time_ns, max_ns: repeats.last()?.time_ns };
        let median = repeats.swap_remove((repeats.len() - 1) / 2);
        Some(Run { spread: (spread.repeats > 1).then_some(spread), ..median })
    }

    fn name(&self) -> String {
        format!("`{}`", self.label)
    }

    pub fn first_error(&self) -> Option<&Finding> {
        self.report.findings.iter().find(|finding| finding.severity() == Severity::Error)
    }

    /// It finished with no error, so its time is that of a working program.
    pub fn is_sound(&self) -> bool {
        self.report.complete && self.first_error().is_none()
    }

    fn output_hash(&self) -> Option<u64> {
        self.report.ending.as_ref().filter(|_| self.report.complete)?.output_hash
    }

    /// Its output, or else the start of it.
    fn known_output(&self) -> Option<&str> {
        self.output.as_deref().or_else(|| Some(&self.report.ending.as_ref()?.output.as_ref()?.text))
    }

    fn printed_the_same(&self, reference: &Run, tolerance: Tolerance) -> bool {
        let texts = reference.output.as_deref().zip(self.output.as_deref()).filter(|_| !tolerance.is_exact());
        self.output_hash() == reference.output_hash()
            || texts.is_some_and(|(reference, own)| tolerance.first_difference(reference, own).is_none())
    }
}

impl Comparison {
    pub fn new(reports: Vec<Report>) -> Comparison {
        Comparison::of_runs(reports.into_iter().map(Run::new).collect())
    }

    pub fn of_runs(runs: Vec<Run>) -> Comparison {
        Comparison::within(Tolerance::default(), runs)
    }

    pub fn within(tolerance: Tolerance, mut runs: Vec<Run>) -> Comparison {
        make_labels_distinct(&mut runs);
        let recorded = with_output(&runs);
        let same_output =
            (recorded.len() > 1).then(|| recorded.iter().all(|run| run.printed_the_same(recorded[0], tolerance)));
        let mut comparison = Comparison { regions: Vec::new(), runs, same_output, tolerance, verdict: Vec::new() };
        if !comparison.is_ranks() {
            count_host_code(&mut comparison.runs);
        }
        let mut regions = matching::match_regions(&comparison.runs);
        regions.sort_by_cached_key(|matched| {
            let times = || (0..comparison.runs.len()).map(|run| comparison.time_in(matched, run));
            let (least, most) = (times().min().unwrap_or(0), times().max().unwrap_or(0));
            std::cmp::Reverse((most - least, most))
        });
        comparison.regions = regions;
        let verdict =
            if comparison.is_ranks() { imbalance::verdict(&comparison) } else { verdict::verdict(&comparison) };
        comparison.verdict = verdict.iter().map(|sentence| printable(sentence).into_owned()).collect();
        comparison
    }

    /// The runs are different ranks of an MPI job.
    pub fn is_ranks(&self) -> bool {
        let ranks: std::collections::BTreeSet<u32> = self.runs.iter().filter_map(|run| run.report.run.rank).collect();
        ranks.len() > 1 && ranks.len() == self.runs.len()
    }

    pub fn region(&self, matched: &MatchedRegion, run: usize) -> Option<&Region> {
        matched.per_run[run].map(|index| &self.runs[run].report.regions[index])
    }

    pub(crate) fn time_in(&self, matched: &MatchedRegion, run: usize) -> u64 {
        self.region(matched, run).map_or(0, |region| region.counters.time_ns)
    }

    /// The index of the fastest sound run.
    pub fn fastest(&self) -> Option<usize> {
        (0..self.runs.len()).filter(|run| self.runs[*run].is_sound()).min_by_key(|run| self.runs[*run].time_ns)
    }

    pub fn json(&self) -> Value {
        let run = |run: &Run| {
            merged(
                run.report.json(),
                json!({"label": run.label, "spread": run.spread, "time_ns": run.time_ns, "host_ns": run.host_ns}),
            )
        };
        let matched = |matched: &MatchedRegion| json!({"title": matched.title, "per_run": matched.per_run});
        let imbalance = self.is_ranks().then(|| Imbalance::of(self.runs.iter().map(|run| run.time_ns)).json(self));
        json!({
            "runs": Value::from_iter(self.runs.iter().map(run)),
            "matched_regions": Value::from_iter(self.regions.iter().map(matched)),
            "same_output": self.same_output,
            "fastest": self.fastest().filter(|_| !self.is_ranks()).map(|run| &self.runs[run].label),
            "imbalance": imbalance,
            "verdict": self.verdict,
        })
    }
}

impl Run {
    /// The indices of the runs whose host code takes longer than the quickest's by more than the usual noise.
    pub fn slower_on_the_host(runs: &[Run]) -> Vec<usize> {
        const LEAST_NOISE_NS: u64 = 1_000_000;
        /// Up to here, a time may be twice what it was.
        const SHORT_NS: u64 = 20_000_000;
        /// Up to here, a busy machine may triple it, but not in the program's own lines alone.
        const STALL_NS: u64 = 250_000_000;
        let finished = || runs.iter().filter(|run| run.report.complete).map(|run| &run.report);
        let Some(quickest) = finished().min_by_key(|report| report.host_ns).filter(|it| it.host_ns > 0) else {
            return Vec::new();
        };
        let least = quickest.host_ns;
        let is_slower = |report: &Report| {
            let gap = report.host_ns.saturating_sub(least);
            let in_lines = || host_gains(report, quickest).fold(0, |sum: u64, (_, ns)| sum.saturating_add(ns));
            gap > LEAST_NOISE_NS + least.min(SHORT_NS) + least / 5
                && (gap > least.saturating_mul(2).min(STALL_NS) || in_lines() > gap / 2)
        };
        if finished().any(|it| it.run.device != runs[0].report.run.device) {
            return Vec::new();
        }
        (0..runs.len()).filter(|&run| is_slower(&runs[run].report)).collect()
    }
}

/// Measured times vary, and modelled ones may differ by microseconds. So runs whose host code takes about as long as the
/// quickest's are given the same time for it, and where all do, it is left out.
fn count_host_code(runs: &mut [Run]) {
    let slower = Run::slower_on_the_host(runs);
    let least = runs.iter().filter(|run| run.report.complete).map(|run| run.report.host_ns).min();
    let Some(least) = least.filter(|_| !slower.is_empty()) else { return };
    for (index, run) in runs.iter_mut().enumerate() {
        run.host_ns = if slower.contains(&index) { run.report.host_ns } else { least };
        let spread = run.spread.iter_mut().flat_map(|spread| [&mut spread.min_ns, &mut spread.max_ns]);
        spread.chain([&mut run.time_ns]).for_each(|ns| crate::totals::grow(ns, run.host_ns));
    }
}

/// The lines whose host code takes over twice as long as in the other run, each with the difference.
fn host_gains<'a>(slower: &'a Report, faster: &Report) -> impl Iterator<Item = (&'a Location, u64)> {
    let others = FxHashMap::from_iter(faster.lines.iter().map(|line| (&line.location, line.host_ns)));
    slower.lines.iter().filter_map(move |line| {
        let other = others.get(&line.location).copied().unwrap_or(0);
        (line.host_ns / 2 > other).then(|| (&line.location, line.host_ns - other))
    })
}

/// The runs whose output was recorded. The first is the reference, so sound ones come first.
fn with_output(runs: &[Run]) -> Vec<&Run> {
    let mut recorded = Vec::from_iter(runs.iter().filter(|run| run.output_hash().is_some()));
    recorded.sort_by_key(|run| !run.is_sound());
    recorded
}

fn make_labels_distinct(runs: &mut [Run]) {
    let mut tell_apart = |suffix: &dyn Fn(usize, &Run) -> String| {
        let before: Vec<(String, String)> =
            runs.iter().enumerate().map(|(index, run)| (run.label.clone(), suffix(index, run))).collect();
        for (run, (label, suffix)) in runs.iter_mut().zip(&before) {
            if label.is_empty() || before.iter().any(|other| other.0 == *label && other.1 != *suffix) {
                run.label = format!("{label} {suffix}").trim().into();
            }
        }
    };
    tell_apart(&|_, run| match run.report.run.device {
        _ if run.label.is_empty() => "run".into(),
        DeviceKind::Sim => "(sim)".into(),
        DeviceKind::Cuda => "(GPU)".into(),
        DeviceKind::Imported => "(imported)".into(),
    });
    tell_apart(&|index, _| format!("#{}", index + 1));
}
