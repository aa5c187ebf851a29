//! One row of the timeline: spans in order of their start, with running totals.
//!
//! A lane holds only event numbers. Every [`BLOCK`] spans it notes how long each activity has kept it busy so far, so
//! the content of a column is the difference of two look-ups, whether the column covers one span or a million.

use accscope_trace::{Direction, Event, EventKind, QueueId, Span};

const BLOCK: usize = 32;
const STILL_OPEN: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Kernel,
    Upload,
    Download,
    Wait,
    Allocation,
    Other,
    Region,
}

impl Activity {
    pub const ALL: [Activity; 7] =
        [Self::Kernel, Self::Upload, Self::Download, Self::Wait, Self::Allocation, Self::Other, Self::Region];

    #[inline]
    pub fn of(event: &Event) -> Activity {
        match event.kind {
            EventKind::Launch { .. } => Activity::Kernel,
            EventKind::Transfer { direction: Direction::HostToDevice, .. } => Activity::Upload,
            EventKind::Transfer { direction: Direction::DeviceToHost, .. } => Activity::Download,
            EventKind::Wait { .. } => Activity::Wait,
            EventKind::Allocate { .. } | EventKind::Free { .. } => Activity::Allocation,
            EventKind::Begin | EventKind::End | EventKind::RangeBegin { .. } | EventKind::RangeEnd => Activity::Region,
            _ => Activity::Other,
        }
    }
}

/// What a lane shows. Lanes are drawn in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    Host { thread: u16, layer: Layer },
    Queue(QueueId),
    Uploads,
    Downloads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Ranges { depth: u8 },
    Regions { depth: u8 },
    Calls,
}

type Busy = [u64; Activity::ALL.len()];

/// Where spans overlap, the time goes to the one that started first.
#[derive(Clone, Copy, Default)]
struct Totals {
    covered_until: u64,
    busy: Busy,
}

impl Totals {
    fn add(&mut self, span: Span, activity: Activity) {
        self.busy[activity as usize] += span.end.saturating_sub(span.start.max(self.covered_until));
        self.covered_until = self.covered_until.max(span.end);
    }
}

/// What falls in one column of the screen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Column {
    /// The one that takes the most time here.
    pub activity: Activity,
    /// From 0 to 1.
    pub busy: f64,
    /// The event whose span covers at least half the column.
    pub owner: Option<usize>,
    /// The event that is under way where the column starts, or else the next.
    pub first: Option<usize>,
}

pub struct Lane {
    pub track: Track,
    events: Vec<u32>,
    /// For regions and ranges: the event that ends each.
    closers: Vec<u32>,
    /// The totals before each block.
    totals: Vec<Totals>,
    sorted: usize,
    /// Where a region that has not ended is taken to end.
    horizon: u64,
}

#[inline]
fn own_span(track: Track, event: &Event) -> Span {
    match track {
        Track::Host { .. } => event.host,
        _ => event.kind.device_span().unwrap_or(event.host),
    }
}

impl Lane {
    pub(super) fn new(track: Track) -> Lane {
        Lane { track, events: Vec::new(), closers: Vec::new(), totals: vec![Totals::default()], sorted: 0, horizon: 0 }
    }

    #[inline]
    pub(super) fn push(&mut self, event: u32) {
        self.events.push(event);
    }

    pub(super) fn open(&mut self, event: u32) {
        self.events.push(event);
        self.closers.push(STILL_OPEN);
    }

    pub(super) fn close(&mut self, event: u32) {
        if let Some(closer) = self.closers.last_mut() {
            *closer = event;
        }
    }

    /// Takes in what was pushed since the last call.
    pub(super) fn settle(&mut self, events: &[Event], horizon: u64) {
        self.horizon = horizon;
        let track = self.track;
        let start = |event: &u32| own_span(track, &events[*event as usize]).start;
        // Several queues feed a copy engine out of turn. Regions nest, and so are in order already.
        if self.closers.is_empty() && !self.events[self.sorted.saturating_sub(1)..].is_sorted_by_key(start) {
            let earliest = self.events[self.sorted..].iter().map(start).min().unwrap_or(0);
            let from = self.events[..self.sorted].partition_point(|event| start(event) <= earliest);
            self.events[from..].sort_by_key(start);
            self.totals.truncate(from / BLOCK + 1);
        }
        self.sorted = self.events.len();
        // The last span may still be open, so a block is summed only once another follows it.
        while self.totals.len() * BLOCK < self.events.len() {
            let block = self.totals.len() - 1;
            let mut totals = self.totals[block];
            for position in block * BLOCK..(block + 1) * BLOCK {
                totals.add(self.span(events, position), Activity::of(&events[self.event(position)]));
            }
            self.totals.push(totals);
        }
    }

    pub fn count(&self) -> usize {
        self.events.len()
    }

    pub fn event(&self, position: usize) -> usize {
        self.events[position] as usize
    }

    #[inline]
    pub fn span(&self, events: &[Event], position: usize) -> Span {
        let span = own_span(self.track, &events[self.event(position)]);
        match self.closers.get(position) {
            None => span,
            Some(&STILL_OPEN) => Span::new(span.start, self.horizon),
            Some(&closer) => Span::new(span.start, events[closer as usize].host.end),
        }
    }

    /// How many spans start before `time`.
    pub fn started_before(&self, events: &[Event], time: u64) -> usize {
        self.events.partition_point(|&event| own_span(self.track, &events[event as usize]).start < time)
    }

    /// How many spans the host issued before `event`. For a thread or a queue, whose spans are in order of issue.
    pub fn issued_before(&self, event: usize) -> usize {
        self.events.partition_point(|&own| (own as usize) < event)
    }

    /// The position of the region or range that is open at `event`, its two ends included.
    pub fn open_at(&self, event: usize) -> Option<usize> {
        let position = self.issued_before(event + 1).checked_sub(1)?;
        (*self.closers.get(position)? as usize >= event).then_some(position)
    }

    /// The position of the first span that ends after `time`.
    pub fn unfinished_at(&self, events: &[Event], time: u64) -> usize {
        self.probe(events, time).1
    }

    /// The position of the span at `time`, or else of the closest one.
    pub fn nearest(&self, events: &[Event], time: u64) -> Option<usize> {
        let next = self.unfinished_at(events, time);
        let distance = |&position: &usize| {
            let span = self.span(events, position);
            span.start.saturating_sub(time).max(time.saturating_sub(span.end))
        };
        (next.saturating_sub(1)..self.count().min(next + 1)).rev().min_by_key(distance)
    }

    fn probe(&self, events: &[Event], time: u64) -> (Busy, usize) {
        let block = self.totals.partition_point(|totals| totals.covered_until <= time) - 1;
        let mut totals = self.totals[block];
        for position in block * BLOCK..self.count() {
            let span = self.span(events, position);
            totals.add(Span::new(span.start, span.end.min(time)), Activity::of(&events[self.event(position)]));
            if span.end > time {
                return (totals.busy, position);
            }
        }
        (totals.busy, self.count())
    }

    /// One entry for each pair of neighbouring `edges`; `None` where the lane is idle.
    pub fn columns(&self, events: &[Event], edges: &[u64]) -> Vec<Option<Column>> {
        let probes: Vec<_> = edges.iter().map(|&edge| self.probe(events, edge)).collect();
        let column = |(edges, probes): (&[u64], &[(Busy, usize)])| {
            let width = edges[1] - edges[0];
            let time_in = |activity: &Activity| probes[1].0[*activity as usize] - probes[0].0[*activity as usize];
            let busy: u64 = Activity::ALL.iter().map(time_in).sum();
            let covers_half = |&position: &usize| {
                let span = self.span(events, position);
                span.end.min(edges[1]).saturating_sub(span.start.max(edges[0])) >= width.div_ceil(2)
            };
            let owner = [probes[0].1, probes[1].1].into_iter().filter(|&at| at < self.count()).find(covers_half);
            (busy > 0).then(|| Column {
                activity: Activity::ALL.into_iter().max_by_key(time_in).unwrap_or(Activity::Other),
                busy: busy as f64 / width as f64,
                owner: owner.map(|position| self.event(position)),
                first: self.events.get(probes[0].1).map(|&event| event as usize),
            })
        };
        edges.windows(2).zip(probes.windows(2)).map(column).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use accscope_trace::{LaunchId, SiteId};
    use proptest::prelude::*;

    proptest! {
            #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

            #[test]
            fn columns_agree_with_counting_every_nanosecond(
                spans in prop::collection::vec((0..2000u64, 1..20u64), 1..200),
                batch in 1..80usize,
                step in 1..300usize,
            ) {
                let launch = |&(start, length): &(u64, u64)| Event {
    stack: Default::default(),
                    host: Span::default(),
                    site: SiteId(0),
                    thread: 0,
                    queue: QueueId::SYNC,
                    kind: EventKind::Launch { device: Span::new(start, start + length), detail: LaunchId(0) },
                };
                let events: Vec<Event> = spans.iter().map(launch).collect();
                let mut lane = Lane::new(Track::Uploads);
                for event in 0..events.len() {
                    lane.push(event as u32);
                    if event % batch == 0 || event + 1 == events.len() {
                        lane.settle(&events, 2020);
                    }
                }
                let edges: Vec<u64> = (0..2400).step_by(step).collect();
                for (edges, column) in edges.windows(2).zip(lane.columns(&events, &edges)) {
                    let is_busy = |time: &u64| spans.iter().any(|&(start, length)| (start..start + length).contains(time));
                    let expected = (edges[0]..edges[1]).filter(is_busy).count();
                    prop_assert_eq!(column.map_or(0.0, |column| column.busy), expected as f64 / step as f64);
                }
            }
        }
}
