//! What a comparison of strategies comes to, in plain words.

use super::cause::{NOTICEABLE, cause};
use super::{Comparison, Run, with_output};
use crate::output::largest_relative_difference;
use crate::words::{heap_size, place, ratio};
use accscope_trace::{FindingKind, units};

const QUOTED_CHARACTERS: usize = 60;

pub(super) fn verdict(comparison: &Comparison) -> Vec<String> {
    let mut sentences = speed(comparison);
    sentences.extend(comparison.runs.iter().filter_map(failure));
    sentences.extend(comparison.runs.iter().filter_map(temporaries));
    // A faster program that prints something else is no answer, so that comes first.
    let position = if comparison.same_output == Some(false) { 0 } else { sentences.len() };
    sentences.splice(position..position, output(comparison));
    sentences
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items = Vec::from_iter(items);
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

fn is_clearly_slower(run: &Run, fastest: &Run) -> bool {
    let spreads_overlap = run.spread.zip(fastest.spread).is_some_and(|(slow, fast)| slow.min_ns <= fast.max_ns);
    run.time_ns as f64 > fastest.time_ns as f64 * NOTICEABLE && !spreads_overlap
}

fn speed(comparison: &Comparison) -> Vec<String> {
    let runs = &comparison.runs;
    let Some(best) = comparison.fastest() else { return vec!["No run finished without an error.".into()] };
    let fastest = &runs[best];
    let mut others: Vec<usize> = (0..runs.len()).filter(|run| *run != best && runs[*run].is_sound()).collect();
    others.sort_by_key(|run| runs[*run].time_ns);
    let time = match [fastest.time_ns, fastest.report.active_ns, fastest.host_ns].map(units::nanoseconds) {
        [all, device, host] if fastest.host_ns > 0 && fastest.report.is_modelled() => {
            format!("{all} ({device} modelled, and {host} measured in host code)")
        }
        [all, ..] => format!("{all} {}", fastest.report.basis()),
    };
    if others.is_empty() {
        let only = if runs.len() > 1 { "is the only run that" } else { "is the only run, and" };
        return vec![format!("{} {only} finished without an error: {time}.", fastest.name())];
    }
    let (slower, level): (Vec<usize>, Vec<usize>) =
        others.iter().partition(|run| is_clearly_slower(&runs[**run], fastest));
    let leaders = listed([best].iter().chain(&level).map(|run| runs[*run].name()));
    let against =
        |run: &usize| format!("{} times as fast as {}", ratio(runs[*run].time_ns, fastest.time_ns), runs[*run].name());
    // The table has every ratio; the nearest and the farthest say enough.
    let ends = slower.iter().enumerate().filter(|(place, _)| *place == 0 || *place + 1 == slower.len());
    let against = listed(ends.map(|(_, run)| against(run)));
    let mut sentences = vec![match (level.is_empty(), slower.is_empty()) {
        (true, _) => format!("{leaders} is fastest, at {time}: {against}."),
        (false, true) => format!("{leaders} take about the same time, {time}."),
        (false, false) => format!("{leaders} are fastest, at about {time}: {against}."),
    }];
    if runs.iter().any(|run| run.report.is_modelled() != fastest.report.is_modelled()) {
        sentences.push(
            "Some of these times are modelled and some measured, so part of any gap is the model's error.".into(),
        );
    } else {
        sentences.extend(slower.last().map(|slowest| cause(comparison, *slowest, best)));
    }
    sentences
}

pub(super) fn failure(run: &Run) -> Option<String> {
    let Some(error) = run.first_error() else {
        return run.report.problem().map(|problem| format!("{} is incomplete: {problem}.", run.name()));
    };
    let on = if error.variable.is_empty() { String::new() } else { format!(" on `{}`", error.variable) };
    let at = match place(&error.location.file, error.location.line) {
        place if place.is_empty() => place,
        place => format!(" at {place}"),
    };
    let outcome = match error.kind {
        FindingKind::Unsupported => "does something that accscope cannot run",
        _ if run.report.complete => "is wrong, so its time does not count",
        _ => "stopped",
    };
    Some(format!("{} {outcome}: {}{on}{at}.", run.name(), error.kind.name()))
}

fn temporaries(run: &Run) -> Option<String> {
    let (report, totals) = (&run.report, &run.report.totals);
    let scratch = format!("{} of scratch", units::bytes(totals.scratch_peak_bytes));
    let needed = report.heap_needed_bytes();
    if needed == 0 {
        return (totals.scratch_peak_bytes > 0).then(|| format!("{} needs {scratch}, and no device heap.", run.name()));
    }
    let overflowed = report.findings.iter().any(|it| it.kind == FindingKind::HeapOverflow && !it.is_only_a_risk);
    let had = units::bytes(report.run.heap_bytes);
    if overflowed && needed <= report.run.heap_bytes {
        return Some(format!("{} needs a larger device heap than the {had} that it had.", run.name()));
    }
    let remedy = format!("`--set heap-size={}`", heap_size(needed));
    let standing = if overflowed {
        format!("and had {had}: use {remedy}")
    } else if needed > report.run.heap_bytes {
        format!("so the {had} that it had may overflow: use {remedy}")
    } else {
        format!("for a peak of {}; the {had} that it had is enough", units::bytes(totals.heap_peak_bytes))
    };
    let also = if totals.scratch_peak_bytes > 0 { format!(" It also needs {scratch}.") } else { String::new() };
    Some(format!("{} needs a device heap of {} MiB, {standing}.{also}", run.name(), needed.div_ceil(1 << 20)))
}

fn output(comparison: &Comparison) -> Option<String> {
    let runs = &comparison.runs;
    // One run, timed in several ways, has no other output to be compared with.
    let origin = |run: &Run| (run.report.run.started_unix_ns, run.report.run.process_id);
    if runs.iter().all(|run| origin(run) == origin(&runs[0]) && origin(run) != (0, 0)) {
        return None;
    }
    let (recorded, tolerance) = (with_output(runs), comparison.tolerance);
    let finished = runs.iter().filter(|run| run.report.complete).count();
    let Some(is_same) = comparison.same_output else {
        return (finished > 1)
            .then(|| "These traces do not record what the runs printed, so that was not compared.".into());
    };
    if is_same {
        let all = match recorded.len() {
            count if count == runs.len() => "The runs".into(),
            count if count == finished => "The runs that finished".into(),
            _ => listed(recorded.iter().map(|run| run.name())),
        };
        let is_exact = recorded.iter().all(|run| run.output_hash() == recorded[0].output_hash());
        return Some(format!("{all} printed the same output{}.", if is_exact { "" } else { ", within the tolerance" }));
    }
    let reference = recorded[0];
    let others = Vec::from_iter(recorded.iter().filter(|run| !run.printed_the_same(reference, tolerance)));
    let quote = |line: Option<&str>| {
        line.map_or("nothing".into(), |line| {
            format!("\"{}\"", String::from_iter(line.trim().chars().take(QUOTED_CHARACTERS)))
        })
    };
    let are_whole = reference.output.is_some() && others[0].output.is_some();
    let detail = (reference.known_output().zip(others[0].known_output()))
        .and_then(|(reference, other)| tolerance.first_difference(reference, other))
        .filter(|(_, reference, other)| are_whole || reference.and(*other).is_some())
        .map_or(String::new(), |(line, reference, other)| {
            format!(": on line {line}, {} against {}", quote(other), quote(reference))
        });
    let gap = |run: &Run| largest_relative_difference(reference.output.as_ref()?, run.output.as_ref()?);
    let largest = others.iter().try_fold(0.0, |largest: f64, run| Some(largest.max(gap(run)?)));
    let size = largest.map_or(String::new(), |gap| format!(" Only numbers differ, by a relative {gap:.1e} at most."));
    Some(format!(
        "The output of {} differs from that of {}{detail}.{size}",
        listed(others.iter().map(|run| run.name())),
        reference.name()
    ))
}
