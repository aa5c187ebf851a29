//! Finds the edits that a run proves.
//!
//! One defect can hide another, and the output is right only once all are mended. So an edit that removes its finding
//! but leaves the output wrong is followed further, and a chain of edits counts only if its last run is right.

use crate::{Change, Files, Output, candidates};
use accscope_analysis::Report;
use accscope_trace::{Finding, FindingKind, Severity};
use std::time::{Duration, Instant};

const LONGEST_CHAIN: usize = 12;
/// How many unproven edits of one finding are followed further, and how many of the errors that each leaves.
const BREADTH: usize = 2;
const MOST_TRIALS_FOR_A_FINDING: usize = 120;
/// About what a few directives cost, however little they move.
const NEGLIGIBLE_NS: u64 = 40_000;

/// Where trials are slow, the search for a cheaper edit than one that helps ends after this long.
const LONGEST_COMPARISON: Duration = Duration::from_secs(60);
const LEAST_SAVING_PERCENT: u64 = 2;

/// One run of the program with OpenACC.
#[derive(Clone)]
pub struct Trial {
    pub report: Report,
    pub output: Output,
}

/// Builds and runs a copy of the program.
pub trait Bench {
    type Error;

    /// `None` if it does not build, or does not end.
    fn run(&mut self, files: &Files) -> Result<Option<Trial>, Self::Error>;
}

#[derive(Clone)]
pub struct Repair {
    pub finding: Finding,
    pub summary: String,
}

#[derive(Clone)]
pub struct Patched {
    pub files: Files,
    pub trial: Trial,
    pub repairs: Vec<Repair>,
    /// The errors of the last proven program, at their lines in this one. Any other is new.
    known_errors: Vec<Finding>,
    /// Those that have been tried, likewise.
    tried: Vec<Finding>,
}

fn is_error(finding: &&Finding) -> bool {
    finding.severity() == Severity::Error
}

/// Its edits are for speed, and the program is right without them.
fn is_about_speed(kind: FindingKind) -> bool {
    use FindingKind::*;
    matches!(kind, RedundantTransfer | RepeatedAllocation | HotDeviceMalloc)
}

fn holds(findings: &[Finding], wanted: &Finding) -> bool {
    findings.iter().any(|it| it.identity() == wanted.identity())
}

impl Patched {
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.trial.report.findings.iter().filter(is_error)
    }

    fn cost(&self) -> (usize, u64) {
        (self.errors().count(), self.trial.report.active_ns)
    }

    /// `None` if the finding is still there.
    fn after(&self, finding: &Finding, change: Change, files: Files, trial: Trial) -> Option<Patched> {
        let moved = |it: &Finding| Finding { location: change.moved(&self.files, &it.location), ..it.clone() };
        let [known_errors, tried] = [&self.known_errors, &self.tried].map(|all| all.iter().map(moved).collect());
        // A run that stops earlier has merely not come so far.
        let is_gone =
            !holds(&trial.report.findings, &moved(finding)) && (trial.report.complete || !self.trial.report.complete);
        let repairs =
            [&self.repairs[..], &[Repair { finding: finding.clone(), summary: change.summary.clone() }]].concat();
        is_gone.then_some(Patched { files, trial, repairs, known_errors, tried })
    }
}

struct Search<'a, B> {
    bench: &'a mut B,
    /// The outputs that count as right.
    right: Vec<Output>,
    /// The time that an edit for speed must beat.
    longest_ns: u64,
    trials_left: usize,
}

impl<B: Bench> Search<'_, B> {
    fn is_proven(&self, state: &Patched) -> bool {
        let Trial { report, output } = &state.trial;
        report.complete
            && report.active_ns < self.longest_ns
            && self.right.iter().any(|it| it.agrees_with(output))
            && state.errors().all(|error| holds(&state.known_errors, error))
    }

    fn repair(&mut self, from: &Patched, finding: &Finding, depth: usize) -> Result<Option<Patched>, B::Error> {
        let mut states = Vec::new();
        let (start, mut has_progress) = (Instant::now(), false);
        for change in candidates(&from.files, &from.trial.report, finding).into_iter().take(self.trials_left) {
            if has_progress && start.elapsed() > LONGEST_COMPARISON {
                break;
            }
            self.trials_left -= 1;
            let files = change.applied_to(&from.files);
            states.extend(self.bench.run(&files)?.and_then(|trial| from.after(finding, change, files, trial)));
            has_progress |=
                states.last().is_some_and(|it| self.is_proven(it) || it.errors().count() < from.errors().count());
        }
        // Of edits that cost nearly the same, the likeliest is kept.
        let least = states.iter().filter(|it| self.is_proven(it)).map(Patched::cost).min();
        if let Some((errors, ns)) = least {
            let is_best = |it: &Patched| self.is_proven(it) && it.cost() <= (errors, ns + NEGLIGIBLE_NS.max(ns / 100));
            return Ok(states.into_iter().find(is_best));
        }
        states.sort_by_key(|it| (!it.trial.report.complete, it.errors().count()));
        for state in states.iter().filter(|_| depth < LONGEST_CHAIN).take(BREADTH) {
            let suspects = state
                .trial
                .report
                .findings
                .iter()
                .filter(|it| it.severity() > Severity::Note && !is_about_speed(it.kind));
            let mut suspects = Vec::from_iter(suspects.filter(|it| it.kind != FindingKind::Leak));
            suspects.sort_by_key(|it| (!is_error(it), holds(&state.known_errors, it)));
            for suspect in suspects.into_iter().take(BREADTH) {
                if let Some(proven) = self.repair(state, suspect, depth + 1)? {
                    return Ok(Some(proven));
                }
            }
        }
        Ok(None)
    }
}

/// `reference`: the output of the program without OpenACC. With none, only its speed can be mended.
pub fn find_patch<B: Bench>(
    bench: &mut B,
    files: Files,
    trial: Trial,
    reference: Option<Output>,
) -> Result<Patched, B::Error> {
    let mut state = Patched { files, trial, repairs: Vec::new(), known_errors: Vec::new(), tried: Vec::new() };
    while let Some(finding) = state.trial.report.findings.iter().find(|it| !holds(&state.tried, it)).cloned() {
        state.tried.push(finding.clone());
        state.known_errors = state.errors().cloned().collect();
        let is_for_speed = is_about_speed(finding.kind);
        // A transfer may seem needless only because the program is wrong.
        let seems_right =
            state.known_errors.is_empty() && reference.as_ref().is_none_or(|it| it.resembles(&state.trial.output));
        let before = (is_for_speed && seems_right).then(|| state.trial.output.clone());
        let right = Vec::from_iter(reference.clone().into_iter().chain(before));
        let longest_ns =
            if is_for_speed { state.trial.report.active_ns / 100 * (100 - LEAST_SAVING_PERCENT) } else { u64::MAX };
        let trials_left = if right.is_empty() { 0 } else { MOST_TRIALS_FOR_A_FINDING };
        if let Some(better) = (Search { bench, right, longest_ns, trials_left }).repair(&state, &finding, 0)? {
            state = better;
        }
    }
    Ok(state)
}
