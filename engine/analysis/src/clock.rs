//! Decides how much time each event is to blame for.
//!
//! Time spent waiting for device work belongs to that work, not to the wait. So the costs of a synchronous program
//! add up to its time in directives, and an async kernel costs the same as a synchronous one.

use crate::totals::slot;
use accscope_trace::{Event, EventKind, QueueId, Span};
use serde::{Deserialize, Serialize};

/// Work that takes longer than this to start was held up by other work, which has been charged already.
const LONGEST_LATENCY_NS: u64 = 50_000;

/// The length of a union of spans that arrive in order of their starts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Union {
    covered_until: u64,
    total: u64,
}

impl Union {
    /// Returns the part of `span` that is new.
    fn cover(&mut self, span: Span) -> u64 {
        let new = span.end.saturating_sub(span.start.max(self.covered_until));
        self.covered_until = self.covered_until.max(span.end);
        self.total += new;
        new
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Clock {
    synchronous: Union,
    active: Union,
    /// By queue, when its last work ends.
    busy_until: Vec<u64>,
    /// By device, likewise.
    all_busy_until: Vec<u64>,
    pub setup_ns: u64,
    pub last_ns: u64,
}

impl Clock {
    pub fn active_ns(&self) -> u64 {
        self.active.total
    }

    #[inline]
    pub fn cost(&mut self, event: &Event, on_device: usize) -> u64 {
        let device = event.kind.device_span();
        let in_flight = Span::new(event.host.start, device.map_or(event.host.end, |span| span.end.max(event.host.end)));
        self.last_ns = self.last_ns.max(in_flight.end);
        match event.kind {
            EventKind::RangeBegin { .. } | EventKind::RangeEnd => return 0,
            EventKind::Call { .. } => {
                self.setup_ns = self.setup_ns.saturating_add(event.host.duration());
                return 0;
            }
            _ => self.active.cover(in_flight),
        };
        let queue = usize::from(event.queue.0);
        let all_busy_until = slot(&mut self.all_busy_until, on_device);
        if let Some(device) = device {
            let busy_until = slot(&mut self.busy_until, queue);
            *busy_until = device.end.max(*busy_until);
            *all_busy_until = device.end.max(*all_busy_until);
        }
        let after = |busy_until: u64| event.host.end.saturating_sub(event.host.start.max(busy_until));
        match (event.kind, device) {
            (EventKind::Wait { all: true, .. }, _) => after(*all_busy_until),
            _ if event.queue == QueueId::SYNC => {
                let own = event.host.duration().saturating_add(device.map_or(0, Span::duration));
                self.synchronous.cover(in_flight).min(own.saturating_add(LONGEST_LATENCY_NS))
            }
            (EventKind::Wait { .. }, _) => after(self.busy_until.get(queue).copied().unwrap_or(0)),
            (_, Some(device)) => {
                let both = Span::new(event.host.start.max(device.start), event.host.end.min(device.end));
                (event.host.duration() - both.duration()).saturating_add(device.duration())
            }
            (_, None) => event.host.duration(),
        }
    }
}
