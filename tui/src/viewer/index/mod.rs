//! Look-ups over a trace's events that take the same time at any size. Built in one pass, and extended as a live
//! trace grows. Events are referred to by number and never copied.

mod curve;
mod lane;
mod present;
mod waits;

pub use curve::Curve;
pub use lane::{Activity, Column, Lane, Layer, Track};
pub use present::{Entry, Newer, PresentHistory};
pub use waits::Backlog;

use accscope_analysis::slot;
use accscope_trace::{Catalog, Direction, Event, EventKind, NameId, Purpose, Route, SiteId, Span};

/// Regions and ranges nested deeper than this get no lane.
const DEEPEST: usize = 12;

/// A thread's open regions, or its open ranges.
#[derive(Default)]
struct Nesting {
    open: Vec<u32>,
    lanes: Vec<usize>,
}

#[derive(Default)]
struct Thread {
    calls: Option<usize>,
    regions: Nesting,
    ranges: Nesting,
}

#[derive(Default)]
pub struct Index {
    pub memory: Curve,
    pub scratch: Curve,
    pub heap: Curve,
    /// Above zero while a kernel runs to which the heap refused a request.
    pub refusals: Curve,
    pub present: PresentHistory,
    /// When the last event ended.
    pub end: u64,
    lanes: Vec<Lane>,
    lane_order: Vec<usize>,
    threads: Vec<Thread>,
    queue_lanes: Vec<Option<usize>>,
    queue_orders: Vec<Vec<u32>>,
    engine_lanes: [Option<usize>; 2],
    /// By variable.
    transfers: Vec<Vec<u32>>,
    /// By site: the duration and first event of its longest call.
    slowest_calls: Vec<Option<(u64, u32)>>,
    /// By site.
    first_events: Vec<Option<u32>>,
    /// By queue: when its last work ends, and when its last block was freed.
    queue_times: Vec<(u64, u64)>,
    /// By device.
    heap_held: Vec<u64>,
    indexed: usize,
}

fn new_lane(lanes: &mut Vec<Lane>, track: Track) -> usize {
    lanes.push(Lane::new(track));
    lanes.len() - 1
}

#[inline]
fn push_to(lanes: &mut Vec<Lane>, lane: &mut Option<usize>, track: Track, number: u32) {
    let lane = *lane.get_or_insert_with(|| new_lane(lanes, track));
    lanes[lane].push(number);
}

fn signed(bytes: u64) -> i64 {
    bytes.min(i64::MAX as u64) as i64
}

impl Nesting {
    fn begin(&mut self, lanes: &mut Vec<Lane>, number: u32, thread: u16, layer: fn(u8) -> Layer) {
        let depth = self.open.len();
        self.open.push(number);
        if depth == self.lanes.len() && depth < DEEPEST {
            self.lanes.push(new_lane(lanes, Track::Host { thread, layer: layer(depth as u8) }));
        }
        if let Some(&lane) = self.lanes.get(depth) {
            lanes[lane].open(number);
        }
    }

    fn end(&mut self, lanes: &mut [Lane], number: u32) -> Option<u32> {
        let begin = self.open.pop()?;
        if let Some(&lane) = self.lanes.get(self.open.len()) {
            lanes[lane].close(number);
        }
        Some(begin)
    }
}

impl Index {
    /// Starts with the events that a part has from earlier ones.
    pub fn inherit(&mut self, events: &[Event], catalog: &Catalog) {
        self.extend(events, catalog);
        self.present.end_inheritance(events.len() as u32);
    }

    /// Takes in the events that were added since the last call.
    pub fn extend(&mut self, events: &[Event], catalog: &Catalog) {
        for number in self.indexed..events.len() {
            self.add(events, number as u32, catalog);
        }
        self.indexed = events.len();
        for lane in &mut self.lanes {
            lane.settle(events, self.end);
        }
        for curve in [&mut self.memory, &mut self.scratch, &mut self.heap, &mut self.refusals] {
            curve.settle();
        }
        self.lane_order.extend(self.lane_order.len()..self.lanes.len());
        self.lane_order.sort_by_key(|&lane| self.lanes[lane].track);
    }

    fn add(&mut self, events: &[Event], number: u32, catalog: &Catalog) {
        let event = &events[number as usize];
        self.end = self.end.max(event.host.end);
        let on_device = catalog.device_of(event.queue);
        self.present.add(number, event, on_device);
        slot(&mut self.first_events, event.site.0 as usize).get_or_insert(number);
        let (lanes, thread) = (&mut self.lanes, slot(&mut self.threads, event.thread.into()));
        if event.host.duration() > 0 && Activity::of(event) != Activity::Region {
            push_to(lanes, &mut thread.calls, Track::Host { thread: event.thread, layer: Layer::Calls }, number);
        }
        match event.kind {
            EventKind::Begin => thread.regions.begin(lanes, number, event.thread, |depth| Layer::Regions { depth }),
            EventKind::End => {
                let Some(begin) = thread.regions.end(lanes, number) else { return };
                let duration = event.host.end.saturating_sub(events[begin as usize].host.start);
                let slowest = slot(&mut self.slowest_calls, events[begin as usize].site.0 as usize);
                if slowest.is_none_or(|(longest, _)| duration > longest) {
                    *slowest = Some((duration, begin));
                }
            }
            EventKind::RangeBegin { .. } => {
                thread.ranges.begin(lanes, number, event.thread, |depth| Layer::Ranges { depth });
            }
            EventKind::RangeEnd => _ = thread.ranges.end(lanes, number),
            // A block is in use until the work before it on its queue has ended, and only then can be used again.
            EventKind::Allocate { purpose, bytes, .. } => {
                let (_, freed_at) = *slot(&mut self.queue_times, event.queue.0.into());
                self.change_memory(event.host.start.max(freed_at), purpose, signed(bytes));
            }
            EventKind::Free { purpose, bytes, .. } => {
                let (drains_at, freed_at) = slot(&mut self.queue_times, event.queue.0.into());
                let time = event.host.end.max(*drains_at);
                *freed_at = time;
                self.change_memory(time, purpose, -signed(bytes));
            }
            EventKind::Transfer { device, direction, route, variable, .. } => {
                self.add_device_work(number, event, device);
                if route != Route::Internal {
                    slot(&mut self.transfers, variable.0 as usize).push(number);
                }
                let (engine, track) = match direction {
                    Direction::HostToDevice => (0, Track::Uploads),
                    Direction::DeviceToHost => (1, Track::Downloads),
                    Direction::DeviceToDevice | Direction::Fill => return,
                };
                if device.duration() > 0 {
                    push_to(&mut self.lanes, &mut self.engine_lanes[engine], track, number);
                }
            }
            EventKind::Launch { device, detail } => {
                self.add_device_work(number, event, device);
                let heap = catalog.launch(detail).heap;
                let held = slot(&mut self.heap_held, on_device);
                if heap.calls > 0 || heap.frees > 0 {
                    let span = if device.duration() > 0 { device } else { event.host };
                    let peak = signed(heap.peak_bytes.max(*held));
                    self.heap.change(span.start, peak - signed(*held));
                    self.heap.change(span.end, signed(heap.live_bytes) - peak);
                    *held = heap.live_bytes;
                    self.refusals.change(span.start, (heap.failures > 0).into());
                    self.refusals.change(span.end, -i64::from(heap.failures > 0));
                }
            }
            EventKind::Order { .. } => slot(&mut self.queue_orders, event.queue.0.into()).push(number),
            EventKind::Map { .. } | EventKind::Wait { .. } | EventKind::Call { .. } => {}
        }
    }

    #[inline]
    fn add_device_work(&mut self, number: u32, event: &Event, device: Span) {
        // Work that never finished has an empty span.
        if device.duration() > 0 {
            self.end = self.end.max(device.end);
            slot(&mut self.queue_times, event.queue.0.into()).0 = device.end;
            let lane = slot(&mut self.queue_lanes, event.queue.0.into());
            push_to(&mut self.lanes, lane, Track::Queue(event.queue), number);
        }
    }

    fn change_memory(&mut self, time: u64, purpose: Purpose, by: i64) {
        self.memory.change(time, by);
        if purpose == Purpose::Scratch {
            self.scratch.change(time, by);
        }
    }

    /// From the top of the timeline down.
    pub fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.lane_order.iter().map(|&lane| &self.lanes[lane])
    }

    pub fn lane(&self, track: Track) -> Option<&Lane> {
        let found = self.lane_order.binary_search_by_key(&track, |&lane| self.lanes[lane].track).ok()?;
        Some(&self.lanes[self.lane_order[found]])
    }

    pub fn thread_count(&self) -> usize {
        self.threads.len()
    }

    pub fn transfers_of(&self, variable: NameId) -> &[u32] {
        self.transfers.get(variable.0 as usize).map_or(&[], Vec::as_slice)
    }

    /// The start of the site's longest call; where none has ended, its first event.
    pub fn slowest_call(&self, site: SiteId) -> Option<usize> {
        let begin = self.slowest_calls.get(site.0 as usize).copied().flatten().map(|(_, begin)| begin);
        begin.or(*self.first_events.get(site.0 as usize)?).map(|event| event as usize)
    }

    /// The ranges and regions that are open on an event's thread, outermost first: their lanes and positions there.
    pub fn enclosing(&self, events: &[Event], number: usize) -> Vec<(&Lane, usize)> {
        let thread = &self.threads[usize::from(events[number].thread)];
        let lanes = thread.ranges.lanes.iter().chain(&thread.regions.lanes).map(|&lane| &self.lanes[lane]);
        let mut open: Vec<_> = lanes.filter_map(|lane| Some((lane, lane.open_at(number)?))).collect();
        open.sort_by_key(|(lane, position)| lane.event(*position));
        open
    }

    /// The lane that shows an event best, and its span there.
    pub fn place(&self, events: &[Event], number: usize) -> (Track, Span) {
        let event = &events[number];
        if let Some(device) = event.kind.device_span().filter(|device| device.duration() > 0) {
            return (Track::Queue(event.queue), device);
        }
        let is_region = matches!(event.kind, EventKind::Begin | EventKind::End);
        let is_range = matches!(event.kind, EventKind::RangeBegin { .. } | EventKind::RangeEnd);
        let own = self.enclosing(events, number).into_iter().rfind(|(lane, _)| match lane.track {
            Track::Host { layer: Layer::Regions { .. }, .. } => is_region,
            _ => is_range,
        });
        match own {
            Some((lane, position)) => (lane.track, lane.span(events, position)),
            None => (Track::Host { thread: event.thread, layer: Layer::Calls }, event.host),
        }
    }
}
