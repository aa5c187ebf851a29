//! Async queues, and waiting for them.

use crate::constants::{ASYNC_DEFAULT, ASYNC_NOVAL, ASYNC_SYNC};
use crate::profiling::Event;
use crate::{Result, Runtime, Stop};
use accscope_device::Collection;
use accscope_settings::Queues as QueueSetting;
use accscope_trace::{EventKind, QueueId};
use rustc_hash::FxHashMap;
use std::cell::Cell;

/// The queue of a bare `async` clause until the program sets another. It needs a number, so that it can be restored,
/// and has one that programs do not use, so that a wait for their own queues does not cover it by chance.
pub const INITIAL_DEFAULT_ASYNC: i32 = 1 << 30;

/// Finished work is collected this often even if the program never waits, so that memory stays bounded.
const HARVEST_EVERY: usize = 256;

thread_local! {
    /// The queue of a bare `async` clause.
    pub static DEFAULT_ASYNC: Cell<i32> = const { Cell::new(INITIAL_DEFAULT_ASYNC) };
}

fn resolve(number: i32) -> i32 {
    if matches!(number, ASYNC_NOVAL | ASYNC_DEFAULT) { DEFAULT_ASYNC.get() } else { number }
}

pub struct Queues {
    by_number: FxHashMap<i32, QueueId>,
    /// Whether each queue has had work since the host last waited for it. Both devices agree on this.
    busy: Vec<bool>,
    pieces_given: Vec<u64>,
    /// Those whose work keeps the synchronous queue busy.
    synchronous_threads: Vec<u16>,
}

impl Default for Queues {
    fn default() -> Queues {
        Queues {
            by_number: FxHashMap::default(),
            busy: vec![false],
            pieces_given: vec![0],
            synchronous_threads: Vec::new(),
        }
    }
}

impl Queues {
    pub fn is_busy(&self, queue: QueueId) -> bool {
        self.busy[usize::from(queue.0)]
    }

    /// Queues are numbered over all devices. Another's is never busy here.
    pub fn know_of(&mut self, count: usize) {
        self.busy.resize(count, false);
        self.pieces_given.resize(count, 0);
    }

    /// Of work, since the program started.
    pub fn pieces_given(&self, queue: QueueId) -> u64 {
        self.pieces_given[usize::from(queue.0)]
    }

    /// Makes an `async` argument stand for another queue.
    pub fn rebind(&mut self, number: i32, queue: QueueId) {
        self.by_number.insert(resolve(number), queue);
    }

    /// The `async` argument that stands for a queue. A CUDA stream may have none, and counts as a bare `async`.
    pub fn number_of(&self, queue: QueueId) -> i32 {
        let numbers = self.by_number.iter().filter(|(_, known)| **known == queue).map(|(number, _)| *number);
        if queue == QueueId::SYNC { ASYNC_SYNC } else { numbers.min().unwrap_or(ASYNC_NOVAL) }
    }

    pub fn busy(&self) -> Vec<QueueId> {
        (0..self.busy.len()).filter(|&index| self.busy[index]).map(|index| QueueId(index as u16)).collect()
    }
}

impl Runtime {
    /// The queue of an `async` argument.
    pub fn queue(&mut self, number: i32) -> Result<QueueId> {
        let number = resolve(number);
        if number == ASYNC_SYNC || self.settings.queues == QueueSetting::Sync {
            return Ok(QueueId::SYNC);
        }
        if number < 0 {
            return Err(Stop::invalid_async(number));
        }
        if let Some(&queue) = self.queues.by_number.get(&number) {
            return Ok(queue);
        }
        let name = if number == INITIAL_DEFAULT_ASYNC { "async".into() } else { format!("async({number})") };
        let queue = self.new_queue(&name)?;
        self.queues.by_number.insert(number, queue);
        Ok(queue)
    }

    pub fn new_queue(&mut self, name: &str) -> Result<QueueId> {
        let id = self.recorder.define_queue(name)?;
        self.queues.know_of(self.recorder.queue_count());
        if let Some(checker) = &mut self.checker {
            let known = &mut checker.program.queues;
            known.extend(self.recorder.queue_names().skip(known.len()).map(String::from));
        }
        Ok(id)
    }

    pub fn note_work(&mut self, queue: QueueId) -> Result<()> {
        self.queues.busy[usize::from(queue.0)] = true;
        self.queues.pieces_given[usize::from(queue.0)] += 1;
        if queue == QueueId::SYNC && !self.queues.synchronous_threads.contains(&self.recorder.thread) {
            self.queues.synchronous_threads.push(self.recorder.thread);
        }
        if self.recorder.in_flight() % HARVEST_EVERY == HARVEST_EVERY - 1 {
            self.harvest(Collection::Cheap)
        } else {
            Ok(())
        }
    }

    /// Records the times of GPU work that has finished.
    pub fn harvest(&mut self, extent: Collection) -> Result<()> {
        let mut completed = Vec::new();
        self.device.take_completed(extent, &mut completed);
        completed.into_iter().try_for_each(|(ticket, span)| self.recorder.complete(ticket, span))
    }

    fn drain(&mut self, queues: &[QueueId]) -> Result<()> {
        for &queue in queues {
            self.device.wait(queue)?;
            self.queues.busy[usize::from(queue.0)] = false;
            self.queues.synchronous_threads.retain(|_| queue != QueueId::SYNC);
            self.memory.pool.queue_drained(queue);
        }
        queues.last().map_or(Ok(()), |&last| self.check(last, |checker| checker.wait(queues)))
    }

    /// A wait for the runtime's own ends, which is not one of the program's syncs.
    pub fn drain_queues(&mut self) -> Result<()> {
        self.drain(&self.queues.busy())
    }

    /// Blocks the host until one queue, or all of them, are empty.
    pub fn wait(&mut self, queue: Option<QueueId>, implicit: bool) -> Result<()> {
        if let Some(device) = queue.and_then(|queue| self.other_device_of(queue)) {
            return self.at_device(device, |runtime| runtime.wait(queue, implicit));
        }
        let _range = self.live_range(|| "host wait".into());
        let one = queue.map(|queue| self.notify(Event::Wait, queue, implicit));
        let all = if queue.is_none() { self.queues.busy() } else { Vec::new() };
        let all: Vec<_> = all.into_iter().map(|queue| self.notify(Event::Wait, queue, implicit)).collect();
        let start = self.recorder.now();
        // Writing, and reading the times of earlier work, cost nothing while the GPU is busy with the latest.
        self.recorder.catch_up()?;
        self.harvest(Collection::Cheap)?;
        match queue {
            Some(queue) => self.drain(&[queue])?,
            None => self.drain_queues()?,
        }
        let kind = EventKind::Wait { all: queue.is_none(), implicit };
        self.recorder.call(start, queue.unwrap_or(QueueId::SYNC), kind, None)?;
        one.into_iter().chain(all).for_each(|started| self.notify_end(started));
        Ok(())
    }

    /// The end of a directive or call: if it is synchronous, the host waits for what it queued. Returns whether it did.
    pub fn complete_if_synchronous(&mut self, queue: QueueId) -> Result<bool> {
        let waits = queue == QueueId::SYNC && self.queues.synchronous_threads.contains(&self.recorder.thread);
        if waits {
            self.wait(Some(queue), true)?;
        }
        Ok(waits)
    }

    /// Later work on `queue` waits for `after`, or for all queues.
    pub fn order(&mut self, queue: QueueId, after: Option<QueueId>) -> Result<()> {
        if let Some(device) = self.other_device_of(queue) {
            let after = after.filter(|after| self.recorder.device_of(*after).is_some());
            return after.map_or(Ok(()), |after| self.at_device(device, |runtime| runtime.order(queue, Some(after))));
        } else if after.is_some_and(|after| self.other_device_of(after).is_some()) {
            return self.wait(after, true);
        }
        for after in after.map_or_else(|| self.queues.busy(), |after| vec![after]) {
            if after != queue && self.queues.is_busy(after) {
                let start = self.recorder.now();
                self.device.order(queue, after)?;
                self.check(queue, |checker| checker.order(queue, after))?;
                self.recorder.call(start, queue, EventKind::Order { after }, None)?;
                self.note_work(queue)?;
            }
        }
        Ok(())
    }

    /// The `wait` directive: on the host if `queue` is the synchronous one, else on the device.
    pub fn wait_on(&mut self, queue: QueueId, awaited: Option<QueueId>) -> Result<()> {
        match queue {
            QueueId::SYNC if self.settings.queues == QueueSetting::Sync => Ok(()),
            QueueId::SYNC => self.wait(awaited, false),
            _ => self.order(queue, awaited),
        }
    }
}
