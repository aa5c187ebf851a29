//! CUDA events. Each is a queue with no work of its own: recording orders it after the stream, so waiting for the
//! event is waiting for that queue, and the timing model and the checks need know nothing more.

use super::status::{self, Status};
use super::streams::SpareQueues;
use super::{Failure, Out, Outcome, cuda_call, give};
use crate::Runtime;
use accscope_trace::QueueId;
use rustc_hash::FxHashMap;

const DISABLE_TIMING: u32 = 2;

#[derive(Clone, Copy)]
struct Event {
    is_timed: bool,
    /// From its first recording.
    queue: Option<QueueId>,
    /// The driver's event on a GPU; the modelled time on the simulator.
    stamp: Option<u64>,
}

#[derive(Default)]
pub struct Events {
    by_handle: FxHashMap<u64, Event>,
    made: u64,
    spare_queues: SpareQueues,
    spare_stamps: Vec<u64>,
}

impl Runtime {
    fn event(&self, handle: u64) -> Outcome<Event> {
        let unknown =
            || Failure::Mistake(status::INVALID_HANDLE, "its event was never created, or is destroyed already".into());
        self.interop.events.by_handle.get(&handle).copied().ok_or_else(unknown)
    }
}

fn create(name: &'static str, handle: Out<u64>, flags: u32) -> Status {
    cuda_call(name, |runtime, _| {
        let events = &mut runtime.interop.events;
        events.made += 1;
        events.by_handle.insert(events.made, Event { is_timed: flags & DISABLE_TIMING == 0, queue: None, stamp: None });
        give(handle, events.made)
    })
}

pub fn cudaEventCreate(handle: Out<u64>) -> Status {
    create("cudaEventCreate", handle, 0)
}

pub fn cudaEventCreateWithFlags(handle: Out<u64>, flags: u32) -> Status {
    create("cudaEventCreateWithFlags", handle, flags)
}

pub fn cudaEventDestroy(handle: u64) -> Status {
    cuda_call("cudaEventDestroy", |runtime, _| {
        let (event, on_gpu) = (runtime.event(handle)?, !runtime.is_simulated());
        let events = &mut runtime.interop.events;
        events.by_handle.remove(&handle);
        events.spare_stamps.extend(event.stamp.filter(|_| on_gpu));
        event.queue.into_iter().for_each(|queue| events.spare_queues.give(queue));
        Ok(())
    })
}

pub fn cudaEventRecord(handle: u64, stream: u64) -> Status {
    cuda_call("cudaEventRecord", |runtime, call| {
        let mut event = runtime.event(handle)?;
        let (_, queue) = call.begin_work(runtime, stream)?;
        let own = match event.queue {
            Some(own) => own,
            None => runtime.spare_queue("event", |runtime| &mut runtime.interop.events.spare_queues)?,
        };
        event.queue = Some(own);
        if event.is_timed {
            event.stamp = match runtime.device.native() {
                Some(gpu) => Some(gpu.stamp(queue, event.stamp.or_else(|| runtime.interop.events.spare_stamps.pop()))?),
                None => runtime.recorder.modelled_idle_time(queue),
            };
        }
        runtime.interop.events.by_handle.insert(handle, event);
        Ok(runtime.order(own, Some(queue))?)
    })
}

pub fn cudaStreamWaitEvent(stream: u64, handle: u64, _flags: u32) -> Status {
    cuda_call("cudaStreamWaitEvent", |runtime, call| {
        let Some(own) = runtime.event(handle)?.queue else { return Ok(()) };
        let (_, queue) = call.begin_work(runtime, stream)?;
        Ok(runtime.order(queue, Some(own))?)
    })
}

pub fn cudaEventSynchronize(handle: u64) -> Status {
    crate::polling::until_empty(|runtime| Ok(Vec::from_iter(runtime.event(handle).ok().and_then(|it| it.queue))));
    cuda_call("cudaEventSynchronize", |runtime, call| {
        let event = runtime.event(handle)?;
        let Some(own) = event.queue else { return Ok(()) };
        call.begin(runtime, own)?;
        runtime.wait(Some(own), false)?;
        // On an idle stream nothing is ordered, but the driver's stamp still takes a moment.
        if let (Some(gpu), Some(stamp)) = (runtime.device.native(), event.stamp) {
            gpu.wait_for_stamp(stamp)?;
        }
        Ok(())
    })
}

pub fn cudaEventQuery(handle: u64) -> Status {
    cuda_call("cudaEventQuery", |runtime, call| {
        runtime.event(handle)?.queue.map_or(Ok(()), |own| runtime.query(call, own))
    })
}

pub fn cudaEventElapsedTime(milliseconds: Out<f32>, from: u64, to: u64) -> Status {
    cuda_call("cudaEventElapsedTime", |runtime, _| {
        let events = [runtime.event(from)?, runtime.event(to)?];
        let [Some(from), Some(to)] = events.map(|event| event.stamp) else {
            let message = "one of its events was never recorded, or was created with cudaEventDisableTiming";
            return Err(Failure::Mistake(status::INVALID_HANDLE, message.into()));
        };
        for own in events.into_iter().filter_map(|event| event.queue) {
            if !runtime.device.is_idle(own)? {
                return Err(Failure::Status(status::NOT_READY));
            }
        }
        let elapsed = match runtime.device.native() {
            Some(gpu) => gpu.milliseconds_between(from, to)?,
            None => ((to as f64 - from as f64) / 1e6) as f32,
        };
        give(milliseconds, elapsed)
    })
}
