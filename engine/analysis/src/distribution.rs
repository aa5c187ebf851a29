//! Durations, kept as a histogram.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Nanoseconds. The extremes are exact, and percentiles are within 1%.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Distribution {
    /// Made when a second value appears: most sites run once, and modelled times often repeat.
    #[serde(with = "as_counts")]
    histogram: Option<Box<Histogram<u64>>>,
    count: u64,
    min: u64,
    max: u64,
}

/// Longer than any run, and short enough for the histogram's own arithmetic.
const LONGEST_NS: u64 = 1 << 60;

/// Hundreds of histograms do not stay in the cache, so each takes its values a batch at a time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Durations {
    recent: Vec<u64>,
    earlier: Distribution,
}

impl Durations {
    const BATCH: usize = 64;

    #[inline]
    pub fn record(&mut self, ns: u64) {
        self.recent.push(ns);
        if self.recent.len() == Self::BATCH {
            self.recent.drain(..).for_each(|ns| self.earlier.record(ns));
        }
    }

    pub fn distribution(&self) -> Distribution {
        let mut all = self.earlier.clone();
        self.recent.iter().for_each(|&ns| all.record(ns));
        all
    }
}

fn histogram_of(counts: impl IntoIterator<Item = (u64, u64)>) -> Box<Histogram<u64>> {
    let mut histogram = Histogram::new(2).expect("two digits are a valid precision");
    counts
        .into_iter()
        .for_each(|(ns, count)| histogram.record_n(ns.min(LONGEST_NS), count).expect("the histogram grows"));
    Box::new(histogram)
}

mod as_counts {
    use super::*;

    pub fn serialize<S: serde::Serializer>(histogram: &Option<Box<Histogram<u64>>>, to: S) -> Result<S::Ok, S::Error> {
        let counts = |it: &Histogram<u64>| {
            Vec::from_iter(it.iter_recorded().map(|bin| (bin.value_iterated_to(), bin.count_at_value())))
        };
        histogram.as_deref().map(counts).serialize(to)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Box<Histogram<u64>>>, D::Error> {
        Ok(Option::<Vec<_>>::deserialize(from)?.map(histogram_of))
    }
}

impl Distribution {
    fn record(&mut self, ns: u64) {
        let ns = ns.min(LONGEST_NS);
        if self.count == 0 {
            (self.min, self.max) = (ns, ns);
        } else if self.histogram.is_some() || ns != self.min {
            let histogram = self.histogram.get_or_insert_with(|| histogram_of([(self.min, self.count)]));
            histogram.record(ns).expect("the histogram grows");
            (self.min, self.max) = (self.min.min(ns), self.max.max(ns));
        }
        self.count += 1;
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn min(&self) -> u64 {
        self.min
    }

    pub fn max(&self) -> u64 {
        self.max
    }

    /// `percent` is from 0 to 100.
    pub fn percentile(&self, percent: f64) -> u64 {
        let value = self.histogram.as_ref().map_or(self.min, |histogram| histogram.value_at_percentile(percent));
        value.clamp(self.min, self.max)
    }

    /// At most `wanted` bins from the least value to the greatest, on a logarithmic scale, with their counts.
    pub fn bins(&self, wanted: usize) -> Vec<(Range<u64>, u64)> {
        let Some(histogram) = &self.histogram else {
            return Vec::from_iter((self.count > 0).then_some((self.min..self.min + 1, self.count)));
        };
        let (low, high) = (self.min.max(1) as f64, (self.max + 1) as f64);
        let inner = (1..wanted).map(|step| (low * (high / low).powf(step as f64 / wanted as f64)) as u64);
        let mut edges = vec![self.min];
        edges.extend(inner.map(|edge| edge.clamp(self.min, self.max)));
        edges.push(self.max + 1);
        edges.dedup();
        let mut bins: Vec<_> = edges.windows(2).map(|edge| (edge[0]..edge[1], 0)).collect();
        for step in histogram.iter_recorded() {
            let value = step.value_iterated_to().clamp(self.min, self.max);
            let index = bins.partition_point(|(range, _)| range.end <= value);
            bins[index].1 += step.count_at_value();
        }
        bins
    }
}

#[test]
fn percentiles_are_close_and_bins_hold_every_value() {
    let mut recorded = Durations::default();
    [7_000; 3].into_iter().for_each(|ns| recorded.record(ns));
    let durations = recorded.distribution();
    assert_eq!((durations.percentile(99.0), durations.bins(8)), (7_000, vec![(7_000..7_001, 3)]));

    (1..=997).for_each(|step| recorded.record(step * 1_000));
    let durations = recorded.distribution();
    assert_eq!((durations.min(), durations.percentile(100.0)), (1_000, 997_000));
    assert!(durations.percentile(50.0).abs_diff(497_000) < 5_000);
    assert_eq!(durations.bins(12).iter().map(|(_, count)| count).sum::<u64>(), 1_000);
}
