//! One variable's two results, and what their difference amounts to.

use crate::{Format, differing_runs};

/// A difference of so many roundings needs no experiment. It allows for a GPU's mathematical library.
const PLAIN_ROUNDINGS: f64 = 16.0;
/// How much further than any experiment the device may move a number.
const MARGIN: f64 = 4.0;
/// So many numbers may cross a threshold on the device that no experiment took across.
const CHANCE_CROSSINGS: usize = 3;

/// The user's: a real may differ by either.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

/// How long the sums may be that a variable comes from. Their rounding grows with the number of terms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Summation {
    None,
    /// Some loop of its region has a reduction.
    Partial,
    /// It is itself the result of the region's reduction.
    Whole,
}

/// A variable's bytes before a region and after it.
#[derive(Clone, Copy)]
pub struct Outcome<'a> {
    pub before: &'a [u8],
    pub after: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Same,
    Rounding,
    /// The bytes that differ may be a structure's padding.
    Undecided,
    /// Rounding explains it, but a branch or a conversion has made it large.
    Amplified,
    Different,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub verdict: Verdict,
    /// Of the first number that has this verdict.
    pub offset: usize,
    pub device: String,
    pub reference: String,
    pub count: usize,
}

struct Suspect {
    offset: usize,
    device: u64,
    reference: u64,
    /// The furthest that an experiment has moved the reference.
    noise: f64,
}

pub struct Comparison {
    format: Format,
    suspects: Vec<Suspect>,
    /// Some of the numbers that the reference wrote, to tell how far rounding moves them as a rule.
    samples: Vec<Suspect>,
    /// The size of the largest of them all.
    scale: f64,
    is_exact: bool,
}

impl Comparison {
    /// Only numbers that one side has changed are compared, and none for which `is_ignored` holds, given its offset
    /// and the device's bits.
    pub fn new(
        format: Format,
        device: Outcome,
        reference: Outcome,
        tolerance: Tolerance,
        is_ignored: impl Fn(usize, u64) -> bool,
    ) -> Comparison {
        const SAMPLES: usize = 4096;
        let mut comparison =
            Comparison { format, suspects: Vec::new(), samples: Vec::new(), scale: 0.0, is_exact: true };
        let (bits, size) = (|data, offset| format.bits(data, offset), format.bytes());
        let changed = |side: Outcome, offset| format.bits(side.before, offset) != format.bits(side.after, offset);
        let pair = |offset| Suspect {
            offset,
            device: bits(device.after, offset),
            reference: bits(reference.after, offset),
            noise: 0.0,
        };
        let magnitude = |bits| format.real(bits).map(f64::abs).filter(|it| it.is_finite()).unwrap_or(0.0);
        for offset in differing_runs(device.after, reference.after, size).into_iter().flat_map(|it| it.step_by(size)) {
            let suspect = pair(offset);
            if (changed(device, offset) || changed(reference, offset)) && !is_ignored(offset, suspect.device) {
                comparison.is_exact = false;
                let relative = tolerance.relative.max(PLAIN_ROUNDINGS * format.epsilon());
                let allowed = tolerance.absolute.max(relative * magnitude(suspect.reference));
                comparison
                    .suspects
                    .extend((format.distance(suspect.device, suspect.reference) > allowed).then_some(suspect));
            }
        }
        if !comparison.suspects.is_empty() {
            let written = differing_runs(reference.before, reference.after, size);
            let offsets = || written.iter().flat_map(|run| run.clone().step_by(size));
            comparison.scale = offsets().map(|offset| magnitude(bits(reference.after, offset))).fold(0.0, f64::max);
            comparison.samples = offsets().step_by(offsets().count() / SAMPLES + 1).map(pair).collect();
        }
        comparison
    }

    pub fn needs_experiments(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// `after`: the reference's result when it is rounded in another way.
    pub fn add_experiment(&mut self, after: &[u8]) {
        for number in self.suspects.iter_mut().chain(&mut self.samples) {
            number.noise =
                number.noise.max(self.format.distance(number.reference, self.format.bits(after, number.offset)));
        }
    }

    /// `input_scale`: the size of the region's inputs, of whose difference nothing but rounding may be left.
    pub fn judge(&self, summation: Summation, input_scale: f64) -> Difference {
        let (format, epsilon) = (self.format, self.format.epsilon());
        let mut noises = Vec::from_iter(self.samples.iter().map(|it| it.noise).filter(|it| it.is_finite()));
        noises.sort_by(f64::total_cmp);
        let usual = MARGIN * noises.get(noises.len() / 2).copied().unwrap_or(0.0);
        let floor = usual.max(PLAIN_ROUNDINGS * epsilon * self.scale);
        let furthest = self.suspects.iter().chain(&self.samples).map(|it| it.noise).fold(0.0, f64::max);

        let distance = |it: &Suspect| format.distance(it.device, it.reference);
        let (padding, rest): (Vec<_>, Vec<_>) =
            self.suspects.iter().partition(|it| format.may_be_padding(it.device, it.reference));
        let (sensitive, unexplained): (Vec<&Suspect>, Vec<_>) =
            rest.iter().filter(|it| distance(it) > floor).partition(|it| distance(it) <= MARGIN * it.noise);
        let is_different = unexplained.len() > sensitive.len().max(CHANCE_CROSSINGS)
            || unexplained.iter().any(|it| distance(it) > MARGIN * furthest);
        let share = if summation == Summation::None { epsilon.sqrt() } else { epsilon.sqrt().sqrt() };
        let small = (share * self.scale).max(epsilon.sqrt() * input_scale);
        let is_large =
            |it: &&Suspect| distance(it) > small && (summation != Summation::Whole || distance(it).is_infinite());
        let large = Vec::from_iter(rest.into_iter().filter(is_large));
        let (verdict, numbers) = match () {
            _ if is_different => (Verdict::Different, unexplained),
            _ if !large.is_empty() => (Verdict::Amplified, large),
            _ if !padding.is_empty() => (Verdict::Undecided, padding),
            _ if self.is_exact => (Verdict::Same, Vec::new()),
            _ => (Verdict::Rounding, Vec::new()),
        };
        let (offset, device, reference) = numbers.first().map_or((0, 0, 0), |it| (it.offset, it.device, it.reference));
        Difference {
            verdict,
            offset,
            device: format.show(device),
            reference: format.show(reference),
            count: numbers.len(),
        }
    }
}

impl Format {
    /// The size of the largest real.
    pub fn scale(self, data: &[u8]) -> f64 {
        let reals = (0..data.len()).step_by(self.bytes()).filter_map(|offset| self.real(self.bits(data, offset)));
        // Beyond this lies only what was never set.
        reals.map(f64::abs).filter(|it| *it < 1e30).fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(device: &[f64], reference: &[f64], experiment: &[f64], tolerance: Tolerance) -> Difference {
        compared(device, reference, experiment, tolerance).judge(Summation::None, 1.0)
    }

    fn compared(device: &[f64], reference: &[f64], experiment: &[f64], tolerance: Tolerance) -> Comparison {
        let [device, reference, experiment] =
            [device, reference, experiment].map(|it| Vec::from_iter(it.iter().flat_map(|it| it.to_le_bytes())));
        let before = &vec![0; device.len()][..];
        let sides = [&device, &reference].map(|after| Outcome { before, after });
        let mut comparison = Comparison::new(Format::Double, sides[0], sides[1], tolerance, |_, _| false);
        comparison.add_experiment(&experiment);
        comparison
    }

    #[test]
    fn a_sum_in_the_region_excuses_small_differences_but_not_a_turned_branch() {
        let verdicts = |turned: f64| {
            let comparison = compared(&[1.0, turned], &[1.0, 1.0], &[1.0, turned], Tolerance::default());
            [Summation::None, Summation::Partial, Summation::Whole].map(|it| comparison.judge(it, 1.0).verdict)
        };
        assert_eq!(verdicts(1.0 + 1e-6), [Verdict::Amplified, Verdict::Rounding, Verdict::Rounding]);
        assert_eq!(verdicts(2.0), [Verdict::Amplified, Verdict::Amplified, Verdict::Rounding]);
    }

    #[test]
    fn the_same_difference_is_rounding_only_if_an_experiment_makes_it_too() {
        let verdict = |experiment| judged(&[1e-9 + 1e-16], &[1e-9], &[experiment], Tolerance::default()).verdict;
        assert_eq!([verdict(1e-9 - 1e-16), verdict(1e-9)], [Verdict::Rounding, Verdict::Different]);
    }

    #[test]
    fn a_branch_that_rounding_turns_is_told_from_a_wrong_value() {
        let (reference, turned) = ([1.0, 1.0, 1.0], [1.0, 2.0, 1.0]);
        assert_eq!(judged(&turned, &reference, &turned, Tolerance::default()).verdict, Verdict::Amplified);
        let wrong = judged(&[1.0, 2.0, 70.0], &reference, &turned, Tolerance::default());
        assert_eq!(
            (wrong.verdict, wrong.offset, wrong.device.as_str(), wrong.count),
            (Verdict::Different, 16, "70.0", 1)
        );
    }

    #[test]
    fn tolerances_are_the_users_and_a_nan_is_never_within_one() {
        let loose = Tolerance { relative: 0.2, absolute: 0.0 };
        assert_eq!(judged(&[1.1], &[1.0], &[1.0], loose).verdict, Verdict::Rounding);
        assert_eq!(judged(&[f64::NAN], &[1.0], &[1.0], loose).verdict, Verdict::Different);
    }
}
