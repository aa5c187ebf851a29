//! Holds the runs of a scenario's strategies to its expectations.

use crate::{Baseline, Faster, Metric, Scenario, Strategy};
use accscope_analysis::{Report, Run, TextOptions, printable};
use accscope_trace::{Finding, FindingKind, Location, Severity, units};

/// Of what a program wrote, in a failure.
pub(crate) const SHOWN_LINES: usize = 10;

/// What came of trying to run one strategy.
#[derive(Debug)]
pub enum Attempt {
    /// With what the program wrote to standard error, and its exit status.
    Ran {
        run: Box<Run>,
        errors: String,
        status: u8,
        /// For each of [`Strategy::files`], what the program left there.
        files: Vec<Option<Vec<u8>>>,
    },
    /// It could not be built or started.
    Broke(String),
    Skipped(String),
}

impl Attempt {
    pub fn run(&self) -> Option<&Run> {
        match self {
            Attempt::Ran { run, .. } => Some(run),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Judged {
    pub scenario: String,
    /// The strategies, then the claims of speed.
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: String,
    /// What was seen, in one line; or why it was skipped.
    pub summary: String,
    pub failures: Vec<Failure>,
    pub is_skipped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug)]
pub struct Failure {
    /// A finding's kind, or the kind of expectation.
    pub rule: &'static str,
    pub message: String,
    /// More lines, safe for a terminal.
    pub detail: String,
    /// The line of the scenario.
    pub expectation: Location,
    /// The line of the program that is most to blame.
    pub culprit: Option<Location>,
    /// For a finding: the likeliest edit, which no run has proven.
    pub fix: Option<Fix>,
}

#[derive(Clone, Debug)]
pub struct Fix {
    pub summary: String,
    /// For each: the first line to go, how many go, and what takes their place.
    pub replacements: Vec<(Location, u32, String)>,
}

impl Fix {
    fn of(report: &Report, finding: &Finding) -> Option<Fix> {
        let suggestion = accscope_fix::suggest(report, finding)?;
        let replacement = |hunk: accscope_fix::Hunk| {
            (Location { file: hunk.file, line: hunk.line }, hunk.old.lines().count() as u32, hunk.new)
        };
        Some(Fix { summary: suggestion.summary, replacements: suggestion.hunks.into_iter().map(replacement).collect() })
    }
}

impl Case {
    pub fn status(&self) -> Status {
        match (self.failures.is_empty(), self.is_skipped) {
            (false, _) => Status::Failed,
            (true, true) => Status::Skipped,
            (true, false) => Status::Passed,
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        writeln!(out, "{}", printable(&format!("{}: {}", self.expectation, self.message)))?;
        self.detail.lines().try_for_each(|line| writeln!(out, "  {line}"))
    }
}

/// The errors that the runtime reports on any device. The others need the simulator, which sees every access.
fn shows_on_a_gpu(kind: FindingKind) -> bool {
    use FindingKind::*;
    matches!(kind, NotPresent | PartiallyPresent | HeapOverflow | OutOfMemory | DeviceFault | InvalidCall)
}

impl Strategy {
    /// Why a GPU cannot show what this strategy is about, if it cannot.
    pub fn needs_simulator(&self) -> Option<String> {
        if self.settings.memory.is_shared() {
            return Some("managed memory is for the simulator".into());
        }
        let mut kinds = self.findings.iter().map(|(pattern, _)| pattern.kind);
        let unseen = kinds.find(|kind| kind.severity() == Severity::Error && !shows_on_a_gpu(*kind))?;
        Some(format!("only the simulator is sure to find {}", unseen.name()))
    }
}

impl Scenario {
    /// `attempts` has one for each strategy. With no baseline, nothing is compared with one.
    pub fn judge(&self, attempts: &[Attempt], baseline: Option<&Baseline>) -> Judged {
        let strategies = self.strategies.iter().zip(attempts);
        let cases = strategies.map(|(strategy, attempt)| self.judge_strategy(strategy, attempt, baseline));
        let claims = self.faster.iter().map(|claim| self.judge_claim(claim, attempts));
        Judged { scenario: self.name.clone(), cases: cases.chain(claims).collect() }
    }

    pub(crate) fn failure(&self, rule: &'static str, line: u32, message: impl Into<String>) -> Failure {
        let expectation = Location { file: self.path.to_string_lossy().into_owned(), line };
        Failure { rule, message: message.into(), detail: String::new(), expectation, culprit: None, fix: None }
    }

    fn judge_strategy(&self, strategy: &Strategy, attempt: &Attempt, baseline: Option<&Baseline>) -> Case {
        let case = Case { name: strategy.name.clone(), ..Case::default() };
        match attempt {
            Attempt::Skipped(reason) => Case { summary: reason.clone(), is_skipped: true, ..case },
            Attempt::Broke(cause) => {
                let failure = self.failure("build", strategy.line, "the program could not be built or started");
                Case { failures: vec![Failure { detail: clean(cause.lines()), ..failure }], ..case }
            }
            Attempt::Ran { run, errors, status, files } => {
                let mut failures = self.findings(strategy, &run.report);
                failures.extend(self.ending(strategy, &run.report, errors, *status));
                // The output and counts of a run that was cut short would only repeat that it was.
                if run.report.complete || strategy.is_meant_to_fail() {
                    failures.extend(self.output(strategy, run.output.as_deref().unwrap_or("")));
                    failures.extend(self.result_files(strategy, files));
                    failures.extend(self.budgets(strategy, &run.report));
                    failures
                        .extend(baseline.into_iter().flat_map(|baseline| self.drift(strategy, &run.report, baseline)));
                }
                Case { summary: summary(run), failures, ..case }
            }
        }
    }

    fn findings(&self, strategy: &Strategy, report: &Report) -> Vec<Failure> {
        // Which warnings and notes appear on a GPU depends on what events alone show, and on measured times.
        let counts = |kind: FindingKind| report.is_modelled() || kind.severity() == Severity::Error;
        let mut failures = Vec::new();
        for (pattern, line) in strategy.findings.iter().filter(|(pattern, _)| counts(pattern.kind)) {
            if !report.findings.iter().any(|finding| pattern.matches(finding)) {
                failures.push(self.failure(
                    "findings",
                    *line,
                    format!("expected the finding {pattern}, but it did not appear"),
                ));
            }
        }
        let is_expected = |finding: &Finding| strategy.findings.iter().any(|(pattern, _)| pattern.matches(finding));
        for finding in &report.findings {
            let severity = finding.severity();
            if severity > Severity::Note && counts(finding.kind) && !is_expected(finding) {
                let message = format!("unexpected {}: {}", severity.name(), named(finding));
                failures.push(Failure {
                    detail: report.render_finding(finding, &TextOptions { width: 92, ..TextOptions::default() }),
                    culprit: Some(finding.location.clone()),
                    fix: Fix::of(report, finding),
                    ..self.failure(finding.kind.name(), strategy.line, message)
                });
            }
        }
        failures
    }

    fn ending(&self, strategy: &Strategy, report: &Report, errors: &str, status: u8) -> Option<Failure> {
        let stopped = !report.complete || status != 0;
        let how = || {
            report.problem().map_or(format!("the program exited with status {status}"), |problem| {
                problem.split("; ").next().unwrap_or(&problem).to_owned()
            })
        };
        let (line, message) = match strategy.stops {
            // A GPU may well stop at what the simulator finds only a risk.
            Some((true, line)) if !stopped && !report.findings.iter().any(|it| it.is_only_a_risk) => {
                (line, "expected the program to be stopped, but it finished".into())
            }
            Some((false, line)) if stopped => (line, how()),
            // An error that stopped it has been reported as a finding.
            None if stopped && !strategy.is_meant_to_fail() && report.count(Severity::Error) == 0 => {
                (strategy.line, how())
            }
            _ => return None,
        };
        let skipped = errors.lines().count().saturating_sub(SHOWN_LINES);
        Some(Failure { detail: clean(errors.lines().skip(skipped)), ..self.failure("exit", line, message) })
    }

    /// Budgets of time are for modelled times, which repeat exactly.
    fn budgets(&self, strategy: &Strategy, report: &Report) -> Vec<Failure> {
        let mut failures = Vec::new();
        for budget in strategy.budgets.iter().filter(|budget| report.is_modelled() || !budget.metric.is_time()) {
            let (metric, value) = (budget.metric, budget.metric.of(report));
            if value > budget.limit {
                let [value, limit] = metric.show_apart([value, budget.limit]);
                let message = format!("{} is {value}, over its budget of {limit}", metric.name());
                failures.push(blame(self.failure("budget", budget.line, message), metric, report, None));
            }
        }
        failures
    }

    fn drift(&self, strategy: &Strategy, report: &Report, baseline: &Baseline) -> Vec<Failure> {
        let Some((_, line)) = self.baseline.as_ref().filter(|_| !strategy.is_meant_to_fail()) else {
            return Vec::new();
        };
        let mut failures = Vec::new();
        for metric in self.baseline_metrics(strategy) {
            let Some(before) = baseline.get(&strategy.name, metric) else {
                let message = format!("the baseline has no {} for this strategy; --bless records it", metric.name());
                return vec![self.failure("baseline", *line, message)];
            };
            let percent = self.tolerances.iter().find(|(known, _)| *known == metric).map_or(0.0, |found| found.1);
            let now = metric.of(report);
            let applies = report.is_modelled() || Metric::EXACT.contains(&metric);
            if applies && now.abs_diff(before) as f64 * 100.0 > before as f64 * percent {
                let [from, to] = metric.show_apart([before, now]);
                let way = if now > before { "rose" } else { "fell" };
                let allowed = if percent > 0.0 { format!(", by more than {percent}%") } else { String::new() };
                let failure =
                    self.failure("baseline", *line, format!("{} {way} from {from} to {to}{allowed}", metric.name()));
                failures.push(if now > before { blame(failure, metric, report, Some(now - before)) } else { failure });
            }
        }
        failures
    }

    fn judge_claim(&self, claim: &Faster, attempts: &[Attempt]) -> Case {
        let [quick, slow] = [claim.strategy, claim.than].map(|index| &self.strategies[index].name);
        let case = Case { name: format!("{quick} beats {slow}"), ..Case::default() };
        let sides = [&attempts[claim.strategy], &attempts[claim.than]];
        if sides.iter().any(|attempt| matches!(attempt, Attempt::Skipped(_))) {
            return Case { summary: "one of them was skipped".into(), is_skipped: true, ..case };
        }
        let times = sides.map(|attempt| attempt.run().filter(|run| run.report.complete).map(|run| run.time_ns));
        let [Some(quick_ns), Some(slow_ns)] = times else {
            return Case { failures: vec![self.failure("faster", claim.line, "one of them did not finish")], ..case };
        };
        let ratio = slow_ns as f64 / quick_ns.max(1) as f64;
        let summary = format!("{ratio:.2} times as fast; at least {} expected", claim.times);
        let [quick_time, slow_time] = [quick_ns, slow_ns].map(units::nanoseconds);
        let message = format!("{quick} takes {quick_time} and {slow} {slow_time}: {summary}");
        let failures = Vec::from_iter((ratio < claim.times).then(|| self.failure("faster", claim.line, message)));
        Case { summary, failures, ..case }
    }
}

pub(crate) fn clean<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| printable(&line.replace('\t', "    ")).into_owned() + "\n").collect()
}

fn named(finding: &Finding) -> String {
    let variable = Some(finding.variable.clone()).filter(|name| !name.is_empty());
    accscope_analysis::Pattern { kind: finding.kind, variable }.to_string()
}

/// Points at the region whose part of a figure is just its rise, as a new directive's is, or else at the largest part.
fn blame(failure: Failure, metric: Metric, report: &Report, rise: Option<u64>) -> Failure {
    let part = |region: &&accscope_analysis::Region| metric.of_counters(&region.counters);
    let Some(region) =
        report.regions.iter().max_by_key(|it| (Some(part(it)) == rise, part(it))).filter(|region| part(region) > 0)
    else {
        return failure;
    };
    let moved = |variable: &&accscope_analysis::Variable| match metric {
        Metric::H2dBytes => variable.h2d_bytes,
        Metric::D2hBytes => variable.d2h_bytes,
        _ => 0,
    };
    let variable = region.variables.iter().max_by_key(moved).filter(|variable| moved(variable) > 0);
    let line = format!(
        "{} of it at {} ({}, called {}){}",
        metric.show(part(&region)),
        region.site.location(),
        region.site.construct,
        if region.calls == 1 { "once".into() } else { format!("{} times", units::count(region.calls)) },
        variable.map_or(String::new(), |variable| format!(", most for `{}`", variable.name))
    );
    Failure { detail: clean(line.lines()), culprit: Some(region.site.location()), ..failure }
}

fn summary(run: &Run) -> String {
    if let Some(error) = run.first_error() {
        let outcome = if run.report.complete { "wrong" } else { "stopped" };
        return printable(&format!("{outcome}: {}", named(error))).into_owned();
    }
    let totals = &run.report.totals;
    let mut parts = vec![
        units::nanoseconds(run.time_ns),
        format!("up {}", units::bytes(totals.h2d_bytes)),
        format!("down {}", units::bytes(totals.d2h_bytes)),
        format!("syncs {}", units::count(totals.syncs)),
    ];
    for (name, bytes) in [("heap", totals.heap_peak_bytes), ("scratch", totals.scratch_peak_bytes)] {
        parts.extend((bytes > 0).then(|| format!("{name} {}", units::bytes(bytes))));
    }
    parts.join(", ")
}
