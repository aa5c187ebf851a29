//! The experiments that find out whether a region's results differ from its reference's, and why.

use super::Trial;
use super::reach::Datum;
use super::reference::{Part, Room, Rounding};
use crate::construct::Construct;
use crate::{Result, Runtime};
use accscope_verify::{
    Comparison, Difference, Format, Outcome, Summation, Tolerance, Verdict, are_equal, copy, differing_runs,
};

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// A reference may take this many times as long as the device did, and the shortest limit besides.
const PATIENCE: u32 = 2000;
const SHORTEST_LIMIT: Duration = Duration::from_secs(60);
/// Each with the seed of a nudge to the inputs.
const EXPERIMENTS: [(Rounding, Option<u64>); 4] =
    [(Rounding::Up, None), (Rounding::Down, None), (Rounding::Nearest, Some(0)), (Rounding::Nearest, Some(1))];

const LARGEST_SCALAR: usize = 16;

/// Why the reference has no result.
type Obstacle = &'static str;

/// Which of the data start from the host's newer values.
type Inputs<'a> = &'a dyn Fn(usize) -> bool;

pub enum Cause {
    /// The index of a datum whose device copy lags behind the host's.
    Input(usize),
    Region,
    Rounding,
    /// The reference writes beyond the mapped section.
    ShortSection,
}

/// The worst that a run shows.
pub struct Divergence {
    pub datum: usize,
    pub difference: Difference,
}

struct Inquiry<'a> {
    trial: &'a mut Trial,
    room: Room,
    end: usize,
    /// Where each datum lies in it. Its margin follows.
    places: Vec<Range<usize>>,
    limit: Duration,
    tolerance: Tolerance,
    /// By datum.
    summations: &'a [Summation],
}

fn input(datum: &Datum, takes_newer: bool) -> Cow<'_, [u8]> {
    let mut bytes = Cow::from(&datum.before[..]);
    for (start, newer) in datum.newer.iter().filter(|_| takes_newer) {
        bytes.to_mut()[*start..][..newer.len()].copy_from_slice(newer);
    }
    bytes
}

impl Inquiry<'_> {
    fn run(
        &mut self,
        inputs: Inputs,
        rounding: Rounding,
        alter: &dyn Fn(usize, &Datum, &mut [u8]),
    ) -> Result<(), Obstacle> {
        for (index, (datum, place)) in self.trial.data.iter().zip(&self.places).enumerate() {
            copy(&mut self.room[place.clone()], &datum.before);
            for (start, newer) in datum.newer.iter().filter(|_| inputs(index)) {
                self.room[place.start + start..][..newer.len()].copy_from_slice(newer);
            }
            alter(index, datum, &mut self.room[place.clone()]);
            self.room[place.end..][..datum.margin.len()].copy_from_slice(&datum.margin);
        }
        let part = |(datum, place): (&Datum, &Range<usize>)| Part {
            host: datum.host,
            offset: place.start,
            bytes: place.len() + datum.margin.len(),
        };
        let parts = Vec::from_iter(self.trial.data.iter().zip(&self.places).map(part));
        self.trial.reference.run(&parts, rounding, self.limit)
    }

    fn result(&self, index: usize) -> &[u8] {
        &self.room[self.places[index].clone()]
    }

    fn compare(&self, index: usize, takes_newer: bool) -> Comparison {
        let datum = &self.trial.data[index];
        let (format, before) = (datum.description.format, &datum.before[..]);
        let device = Outcome { before, after: datum.after.as_ref().unwrap_or(&datum.before) };
        let is_ignored = |offset: usize, bits: u64| {
            let number = offset..before.len().min(offset + format.bytes());
            let is_pointer = format == Format::Words && bits >> 40 != 0 && bits >> 48 == datum.device >> 48;
            is_pointer
                || !datum.is_passed && datum.after.is_none()
                || datum.description.is_in_doubt && before[number.clone()] == device.after[number]
        };
        let reference = Outcome { before: &input(datum, takes_newer), after: self.result(index) };
        Comparison::new(format, device, reference, self.tolerance, is_ignored)
    }

    /// Compares the last run with the device, and then rounds it in other ways if that is needed.
    fn judge(&mut self, inputs: Inputs) -> Option<Divergence> {
        let mut comparisons = Vec::from_iter((0..self.places.len()).map(|index| self.compare(index, inputs(index))));
        let summations = self.summations;
        let worst = |comparisons: &[Comparison], input_scale| {
            let judged = comparisons.iter().zip(summations).enumerate();
            let judged = judged.map(|(datum, (it, &sum))| Divergence { datum, difference: it.judge(sum, input_scale) });
            judged.min_by_key(|it| std::cmp::Reverse(it.difference.verdict))
        };
        let is_settled =
            |worst: &Option<Divergence>| worst.as_ref().is_none_or(|it| it.difference.verdict <= Verdict::Rounding);
        for (rounding, seed) in EXPERIMENTS {
            // Further experiments, and the inputs' scale, could only excuse more.
            let found = worst(&comparisons, 0.0);
            if is_settled(&found) {
                return found;
            }
            let nudge = |_, datum: &Datum, bytes: &mut [u8]| {
                seed.into_iter().for_each(|it| datum.description.format.nudge(bytes, it))
            };
            if comparisons.iter().any(Comparison::needs_experiments) && self.run(inputs, rounding, &nudge).is_ok() {
                comparisons.iter_mut().enumerate().for_each(|(index, it)| it.add_experiment(self.result(index)));
            }
        }
        worst(&comparisons, self.input_scale())
    }

    /// The median, since one table of huge numbers must not excuse every difference.
    fn input_scale(&self) -> f64 {
        let reals = self.trial.data.iter().filter(|it| it.description.format != Format::Words);
        let mut scales = Vec::from_iter(reals.map(|it| it.description.format.scale(&it.before)).filter(|&it| it > 0.0));
        scales.sort_by(f64::total_cmp);
        scales.get(scales.len() / 2).copied().unwrap_or(0.0)
    }

    fn overrun(&self) -> Option<Divergence> {
        self.trial.data.iter().zip(&self.places).enumerate().find_map(|(index, (datum, place))| {
            let size = datum.description.format.bytes();
            let runs = differing_runs(&datum.margin, &self.room[place.end..][..datum.margin.len()], size);
            let (offset, count) = (place.len() + runs.first()?.start, runs.iter().map(|run| run.len() / size).sum());
            let (device, reference) = Default::default();
            Some(Divergence {
                datum: index,
                difference: Difference { verdict: Verdict::Different, offset, device, reference, count },
            })
        })
    }

    fn agrees(&mut self, inputs: Inputs) -> bool {
        self.run(inputs, Rounding::Nearest, &|_, _, _| {}).is_ok()
            && self.judge(inputs).is_none_or(|it| it.difference.verdict < Verdict::Different)
    }

    fn cause(&mut self, divergence: &Divergence) -> Cause {
        let lagging = Vec::from_iter((0..self.places.len()).filter(|&it| !self.trial.data[it].newer.is_empty()));
        if divergence.difference.verdict != Verdict::Different {
            return Cause::Rounding;
        }
        if lagging.is_empty() || !self.agrees(&|_| false) {
            return Cause::Region;
        }
        // Halves the suspects, keeping those whose newer values make the difference.
        let mut suspects = &lagging[..];
        while suspects.len() > 1 {
            let (first, second) = suspects.split_at(suspects.len() / 2);
            suspects = if self.agrees(&|index| first.contains(&index)) { second } else { first };
        }
        Cause::Input(suspects[0])
    }

    /// The data whose unordered bytes the region reads: with those spoilt, the last run's result changes.
    fn unordered_reads(&mut self) -> Vec<usize> {
        let suspects = Vec::from_iter((0..self.places.len()).filter(|&it| !self.trial.data[it].unordered.is_empty()));
        let expected = if suspects.is_empty() { Vec::new() } else { self.room[..self.end].to_vec() };
        let is_read = |&suspect: &usize| {
            let spoil = |index, datum: &Datum, bytes: &mut [u8]| {
                let runs = datum.unordered.iter().filter(|_| index == suspect);
                runs.for_each(|run| bytes[run.clone()].iter_mut().for_each(|byte| *byte ^= 0x15))
            };
            let has_run = self.run(&|_| true, Rounding::Nearest, &spoil).is_ok();
            for run in &self.trial.data[suspect].unordered {
                let place = self.places[suspect].start + run.start..self.places[suspect].start + run.end;
                self.room[place.clone()].copy_from_slice(&expected[place]);
            }
            let differs = |(datum, place): (&Datum, &Range<usize>)| {
                !datum.description.is_in_doubt && self.room[place.clone()] != expected[place.clone()]
            };
            !has_run || self.trial.data.iter().zip(&self.places).any(differs)
        };
        suspects.into_iter().filter(is_read).collect()
    }
}

/// What the experiments have shown.
#[derive(Default)]
pub struct Findings {
    worst: Option<(Divergence, Cause)>,
    /// For each datum, the runs that the reference changed.
    pub written: Vec<Vec<Range<usize>>>,
    pub unordered_reads: Vec<usize>,
}

fn experiment(
    trial: &mut Trial,
    tolerance: Tolerance,
    summations: &[Summation],
    limit: Duration,
) -> Result<Findings, Obstacle> {
    trial.obstacle.map_or(Ok(()), Err)?;
    let mut end = 0;
    let mut places = Vec::new();
    for datum in &trial.data {
        end = Part::first_offset(datum.host, datum.before.len(), end);
        places.push(end..end + datum.before.len());
        end += datum.before.len() + datum.margin.len();
    }
    let room = trial.reference.room(end).map_err(|_| "there is no memory for its reference")?;
    let mut inquiry = Inquiry { trial, room, end, places, limit, tolerance, summations };
    inquiry.run(&|_| true, Rounding::Nearest, &|_, _, _| {})?;
    let changes = |(index, datum): (usize, &Datum)| match datum.is_passed && !datum.description.is_in_doubt {
        true => differing_runs(&input(datum, true), inquiry.result(index), datum.description.format.bytes()),
        false => Vec::new(),
    };
    let written = inquiry.trial.data.iter().enumerate().map(changes).collect();
    let mut unordered_reads = Vec::new();
    if inquiry.trial.data.iter().any(|datum| !datum.unordered.is_empty()) {
        unordered_reads = inquiry.unordered_reads();
        inquiry.run(&|_| true, Rounding::Nearest, &|_, _, _| {})?;
    }
    let worst = inquiry.overrun().map(|overrun| (overrun, Cause::ShortSection)).or_else(|| {
        let divergence = inquiry.judge(&|_| true)?;
        let cause = inquiry.cause(&divergence);
        Some((divergence, cause))
    });
    Ok(Findings { worst, written, unordered_reads })
}

impl Runtime {
    pub(super) fn inquire(&mut self, construct: &Construct, mut trial: Trial) -> Result<()> {
        self.let_device_finish()?;
        let limit = SHORTEST_LIMIT + trial.start.elapsed() * PATIENCE;
        trial.data.retain(|datum| self.present.get(datum.host).is_some_and(|entry| entry.device == datum.device));
        for datum in &mut trial.data {
            let after = self.inspect(datum.host)?.0;
            datum.after = (!Arc::ptr_eq(&after, &datum.before) && !are_equal(&after, &datum.before)).then_some(after);
        }
        if let Some(verifier) = &mut self.verifier {
            verifier.regions.entry(construct.site.id).or_default().bytes =
                trial.data.iter().map(|it| it.before.len() as u64).sum();
        }
        let tolerance = Tolerance { relative: self.settings.verify_rtol.0, absolute: self.settings.verify_atol.0 };
        let reduces = construct.site.plan.kernels.iter().any(|kernel| kernel.reduces);
        let is_result = |datum: &Datum| {
            datum.before.len() <= LARGEST_SCALAR
                || construct
                    .sections
                    .iter()
                    .any(|it| it.held == Some(datum.host) && it.operand.is_some_and(|operand| operand.reduced))
        };
        let summation = |datum| match () {
            _ if !reduces => Summation::None,
            _ if is_result(datum) => Summation::Whole,
            _ => Summation::Partial,
        };
        let summations = Vec::from_iter(trial.data.iter().map(summation));
        let found = experiment(&mut trial, tolerance, &summations, limit);
        self.tell_checker(construct, &trial, found.as_ref().ok())?;
        self.conclude(construct, &trial, found.map(|found| found.worst))
    }
}
