//! Times device work, and places it on the host's clock.
//!
//! Copies and library calls lie between two CUDA events. Kernels have [`Stamps`], and only some also get events, which
//! tie the GPU's clock to the host's and show how far a queue has got.

use crate::driver::cu;
use crate::events::{has_happened, new_event};
use crate::stamps::Stamps;
use accscope_device::{Collection, DeviceAddress, Result, Ticket};
use accscope_trace::{QueueId, Span};
use cudarc::driver::sys::{self, CUevent, CUstream};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The two clocks drift apart by up to 30 µs a second, so they are tied together anew this often.
const ANCHOR_LIFE: Duration = Duration::from_millis(50);
const ANCHOR_TRIES: usize = 3;
/// The host hears of an event within about this, however long the event took to start.
const NEWS_LAG: Duration = Duration::from_micros(3);
/// With more than this in flight on a queue, finished work is looked for even though nobody waited.
const POLL_ABOVE: usize = 64;
/// On a queue that nobody waits for, one launch in this many gets events.
const EVENTS_EVERY: u64 = 64;
/// Times are fetched in batches, which start small so that a short run that is killed has them.
const LARGEST_BATCH: u64 = 1024;

struct Timed {
    ticket: Ticket,
    events: Option<[CUevent; 2]>,
    stamp: Option<usize>,
}

/// Work that is about to be queued.
pub struct Started {
    event: Option<CUevent>,
    pub stamp: Option<(usize, DeviceAddress)>,
}

#[derive(Default)]
struct InFlight {
    work: VecDeque<Timed>,
    /// How many at the front are known to have finished.
    finished: usize,
}

pub struct Clock {
    epoch: Instant,
    /// An idle stream, on which the anchor is stamped at a known host time.
    stream: CUstream,
    anchor: CUevent,
    anchored_at: Instant,
    spare_events: Vec<CUevent>,
    queues: Vec<InFlight>,
    tickets: u64,
    stamps: Stamps,
    /// When a launch last got events, and whether the next should.
    sampled_at: Instant,
    sample_is_due: bool,
    /// Finished work whose stamps have been sent for.
    batch: VecDeque<Timed>,
    batched_at: Instant,
    /// How much of the batch a cheap extent may take.
    allowance: usize,
}

fn nanoseconds_between(from: CUevent, to: CUevent) -> Result<f64> {
    let mut milliseconds = 0.0;
    cu!(cuEventElapsedTime(&mut milliseconds, from, to))?;
    Ok(f64::from(milliseconds) * 1e6)
}

impl Clock {
    pub fn new(stream: CUstream) -> Result<Clock> {
        let (anchor, now) = (new_event(sys::CUevent_flags::CU_EVENT_DEFAULT)?, Instant::now());
        let (spare_events, queues) = (Vec::new(), Vec::new());
        let mut clock = Clock {
            epoch: now,
            stream,
            anchor,
            anchored_at: now,
            spare_events,
            queues,
            tickets: 0,
            stamps: Stamps::new()?,
            sampled_at: now,
            sample_is_due: true,
            batch: VecDeque::new(),
            batched_at: now,
            allowance: 0,
        };
        clock.restart()?;
        Ok(clock)
    }

    pub fn restart(&mut self) -> Result<Instant> {
        self.renew_anchor()?;
        self.stamps.offset = None;
        self.epoch = self.anchored_at;
        Ok(self.epoch)
    }

    /// The event happens at some time between the call and the return, so the quickest of a few tries is kept.
    fn renew_anchor(&mut self) -> Result<()> {
        let mut quickest = Duration::MAX;
        for _ in 0..ANCHOR_TRIES {
            let called = Instant::now();
            let mut event = self.record(self.stream)?;
            cu!(cuEventSynchronize(event))?;
            let took = called.elapsed();
            if took < quickest {
                (quickest, self.anchored_at) = (took, called + took - NEWS_LAG.min(took / 2));
                std::mem::swap(&mut self.anchor, &mut event);
            }
            self.spare_events.push(event);
        }
        Ok(())
    }

    fn record(&mut self, stream: CUstream) -> Result<CUevent> {
        let event = self.spare_events.pop().map_or_else(|| new_event(sys::CUevent_flags::CU_EVENT_DEFAULT), Ok)?;
        cu!(cuEventRecord(event, stream))?;
        Ok(event)
    }

    pub fn start(&mut self, stream: CUstream) -> Result<Started> {
        Ok(Started { event: Some(self.record(stream)?), stamp: None })
    }

    /// `watched`: the caller will poll for this launch's end.
    pub fn start_kernel(&mut self, queue: QueueId, stream: CUstream, watched: bool) -> Result<Started> {
        let stamp = self.stamps.reserve();
        let is_due = self.stamps.offset.is_none() || self.sample_is_due;
        let in_flight = self.in_flight(queue);
        let unwaited = in_flight.work.len() - in_flight.finished;
        let shows_progress = unwaited >= POLL_ABOVE / 2 && self.tickets.is_multiple_of(EVENTS_EVERY);
        if stamp.is_some() && !watched && !is_due && !shows_progress {
            return Ok(Started { event: None, stamp });
        }
        self.sampled_at = Instant::now();
        Ok(Started { stamp, ..self.start(stream)? })
    }

    /// Ends the timing of what was queued since the start.
    pub fn finish(&mut self, queue: QueueId, stream: CUstream, started: Started) -> Result<Ticket> {
        let events = started.event.map(|start| self.record(stream).map(|end| [start, end])).transpose()?;
        let ticket = Ticket(self.tickets);
        (self.tickets, self.allowance) = (self.tickets + 1, self.allowance + 2);
        // Here, because the GPU has its work and no longer waits for us.
        self.sample_is_due = self.sampled_at.elapsed() > ANCHOR_LIFE;
        self.in_flight(queue).work.push_back(Timed { ticket, events, stamp: started.stamp.map(|(index, _)| index) });
        Ok(ticket)
    }

    fn in_flight(&mut self, queue: QueueId) -> &mut InFlight {
        let index = usize::from(queue.0);
        if index >= self.queues.len() {
            self.queues.resize_with(index + 1, InFlight::default);
        }
        &mut self.queues[index]
    }

    pub fn queue_drained(&mut self, queue: QueueId) {
        let in_flight = self.in_flight(queue);
        in_flight.finished = in_flight.work.len();
    }

    /// Asks the driver how far the queue has got. Returns how much of its work is left.
    pub fn poll(&mut self, queue: QueueId) -> Result<usize> {
        let in_flight = self.in_flight(queue);
        for (index, timed) in in_flight.work.iter().enumerate().skip(in_flight.finished) {
            match timed.events {
                Some([_, end]) if has_happened(end)? => in_flight.finished = index + 1,
                Some(_) => break,
                None => {}
            }
        }
        Ok(in_flight.work.len() - in_flight.finished)
    }

    /// A cheap extent takes about as much as was queued since the last, so it fits in the time that the GPU is busy.
    pub fn take_completed(&mut self, extent: Collection, completed: &mut Vec<(Ticket, Span)>) -> Result<()> {
        let allowance = std::mem::take(&mut self.allowance);
        if extent == Collection::All {
            self.take_batch(completed)?;
            self.next_batch(extent)?;
            return self.take_batch(completed);
        }
        if self.batch.is_empty() || self.stamps.have_arrived()? {
            self.take_from_batch(allowance, completed)?;
        }
        if self.batch.is_empty() { self.next_batch(extent) } else { Ok(()) }
    }

    fn next_batch(&mut self, extent: Collection) -> Result<()> {
        let mut finished = 0;
        for index in 0..self.queues.len() {
            if self.queues[index].work.len() - self.queues[index].finished > POLL_ABOVE {
                self.poll(QueueId(index as u16))?;
            }
            finished += self.queues[index].finished as u64;
        }
        let is_whole = extent == Collection::All || finished >= (self.tickets / 2).min(LARGEST_BATCH);
        if finished == 0 || !(is_whole || self.batched_at.elapsed() > ANCHOR_LIFE) {
            return Ok(());
        }
        self.batched_at = Instant::now();
        self.batch
            .extend(self.queues.iter_mut().flat_map(|queue| queue.work.drain(..std::mem::take(&mut queue.finished))));
        if self.batch.iter().any(|timed| timed.stamp.is_some()) { self.stamps.fetch(self.stream) } else { Ok(()) }
    }

    fn take_batch(&mut self, completed: &mut Vec<(Ticket, Span)>) -> Result<()> {
        self.stamps.await_arrival()?;
        self.take_from_batch(usize::MAX, completed)
    }

    fn take_from_batch(&mut self, most: usize, completed: &mut Vec<(Ticket, Span)>) -> Result<()> {
        for _ in 0..most {
            let Some(timed) = self.batch.pop_front() else { break };
            let around = timed.events.map(|events| self.span(events)).transpose()?;
            let span = timed.stamp.map(|index| self.stamps.take(index, around)).or(around);
            completed.push((timed.ticket, span.unwrap_or_default()));
            self.spare_events.extend(timed.events.into_iter().flatten());
        }
        Ok(())
    }

    fn span(&mut self, [start, end]: [CUevent; 2]) -> Result<Span> {
        if self.anchored_at.elapsed() > ANCHOR_LIFE {
            self.renew_anchor()?;
        }
        let anchor_ns = (self.anchored_at - self.epoch).as_nanos() as f64;
        let start_ns = (anchor_ns + nanoseconds_between(self.anchor, start)?) as u64;
        Ok(Span::new(start_ns, start_ns + nanoseconds_between(start, end)? as u64))
    }
}
