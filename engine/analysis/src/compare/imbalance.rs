//! How unevenly work falls on the ranks of an MPI job.

use super::{Comparison, verdict};
use crate::words::{percent, ratio};
use accscope_trace::units;
use serde_json::{Value, json};

/// Of one quantity over the ranks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Imbalance {
    pub least: u64,
    pub mean: u64,
    pub most: u64,
    /// Indices of runs.
    pub lightest: usize,
    pub heaviest: usize,
}

impl Imbalance {
    pub fn of(values: impl Iterator<Item = u64>) -> Imbalance {
        let values: Vec<(usize, u64)> = values.enumerate().collect();
        let (lightest, least) = values.iter().copied().min_by_key(|(_, value)| *value).unwrap_or_default();
        let (heaviest, most) = values.iter().copied().rev().max_by_key(|(_, value)| *value).unwrap_or_default();
        let sum: u128 = values.iter().map(|(_, value)| u128::from(*value)).sum();
        Imbalance { least, mean: (sum / values.len().max(1) as u128) as u64, most, lightest, heaviest }
    }

    /// What the heaviest rank would shed if the work were even.
    pub fn excess(self) -> u64 {
        self.most - self.mean
    }

    pub fn json(self, comparison: &Comparison) -> Value {
        json!({
            "min_ns": self.least,
            "mean_ns": self.mean,
            "max_ns": self.most,
            "max_over_mean": self.most as f64 / self.mean.max(1) as f64,
            "slowest_rank": comparison.runs[self.heaviest].report.run.rank,
        })
    }
}

pub(super) fn verdict(comparison: &Comparison) -> Vec<String> {
    let runs = &comparison.runs;
    let time = Imbalance::of(runs.iter().map(|run| run.time_ns));
    let mut sentences: Vec<String> = runs.iter().filter_map(verdict::failure).collect();
    if time.excess() <= time.mean / 20 {
        sentences.push(format!(
            "The ranks are balanced: the imbalance (slowest over mean) is {}, at a mean of {}.",
            ratio(time.most, time.mean),
            units::nanoseconds(time.mean)
        ));
    } else {
        sentences.push(format!(
            "The imbalance (slowest over mean) is {}: `{}` takes {} and `{}` {}. Even shares would save {} ({}).",
            ratio(time.most, time.mean),
            runs[time.heaviest].label,
            units::nanoseconds(time.most),
            runs[time.lightest].label,
            units::nanoseconds(time.least),
            units::nanoseconds(time.excess()),
            percent(time.excess(), time.most)
        ));
        let excess = |matched| {
            let mean = Imbalance::of((0..runs.len()).map(|run| comparison.time_in(matched, run))).mean;
            (comparison.time_in(matched, time.heaviest).saturating_sub(mean), &matched.title)
        };
        sentences.extend(
            comparison
                .regions
                .iter()
                .map(excess)
                .max()
                .map(|(ns, title)| format!("The largest part, {}, is at {title}.", units::nanoseconds(ns))),
        );
    }
    let bytes = Imbalance::of(runs.iter().map(|run| run.report.totals.moved_bytes()));
    if bytes.excess() > bytes.mean / 20 {
        let (most, mean) = (units::bytes(bytes.most), units::bytes(bytes.mean));
        sentences
            .push(format!("`{}` moves the most data: {most}, against a mean of {mean}.", runs[bytes.heaviest].label));
    }
    sentences
}
