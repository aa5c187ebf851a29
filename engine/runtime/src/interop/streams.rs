//! CUDA streams as queues, and the legacy default stream's order with the streams that are not non-blocking.
//!
//! As under NVIDIA's compilers, OpenACC's synchronous queue is a blocking stream and its async queues are not.

use super::status::{self, Status};
use super::{Call, Failure, Out, Outcome, cuda_call, give, library_call};
use crate::{Result, Runtime};
use accscope_settings::Queues;
use accscope_trace::QueueId;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};

const NULL_STREAM: u64 = 0;
const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;
const NON_BLOCKING: u32 = 1;
/// The simulator's handles count from here, so that they need 64 bits as a GPU's do.
const FIRST_HANDLE: u64 = 0x5_8000_0100;
/// With this many spare queues that all may still have work, the oldest is used again.
const MOST_SPARE: usize = 64;

/// Queues of destroyed streams or events, since a trace has room for only so many.
#[derive(Default)]
pub struct SpareQueues {
    queues: VecDeque<QueueId>,
    made: u32,
}

impl SpareQueues {
    pub fn give(&mut self, queue: QueueId) {
        self.queues.push_back(queue);
    }
}

struct Stream {
    queue: QueueId,
    /// OpenACC uses it too, so its queue outlives it.
    is_shared: bool,
}

#[derive(Default)]
pub struct Streams {
    by_handle: FxHashMap<u64, Stream>,
    by_thread: FxHashMap<u16, QueueId>,
    spare: SpareQueues,
    /// Made on first use.
    default: Option<QueueId>,
    /// The blocking queues, each with whether the default stream has had work that it does not follow yet.
    blocking: BTreeMap<QueueId, bool>,
}

impl Runtime {
    /// An idle queue from `spare`, or else a new one named `kind N`.
    pub(super) fn spare_queue(&mut self, kind: &str, spare: fn(&mut Runtime) -> &mut SpareQueues) -> Result<QueueId> {
        let mut pool = std::mem::take(spare(self));
        let idle = pool.queues.iter().position(|&queue| !self.queues.is_busy(queue));
        let reused =
            idle.or((pool.queues.len() >= MOST_SPARE).then_some(0)).and_then(|index| pool.queues.remove(index));
        pool.made += u32::from(reused.is_none());
        let name = format!("{kind} {}", pool.made);
        *spare(self) = pool;
        reused.map_or_else(|| self.new_queue(&name), Ok)
    }

    fn new_stream_queue(&mut self, is_blocking: bool) -> Result<QueueId> {
        let queue = self.spare_queue("stream", |runtime| &mut runtime.interop.streams.spare)?;
        if is_blocking {
            self.interop.streams.blocking.insert(queue, true);
        } else {
            self.interop.streams.blocking.remove(&queue);
        }
        Ok(queue)
    }

    /// On a GPU it is the driver's own handle, so that any library can be given it.
    fn stream_handle(&mut self, queue: QueueId, is_shared: bool) -> Result<u64> {
        let streams = &self.interop.streams;
        if streams.default == Some(queue) {
            return Ok(NULL_STREAM);
        }
        let simulated = Ok(FIRST_HANDLE + u64::from(queue.0));
        let handle = self.device.native().map_or(simulated, |gpu| gpu.stream_handle(queue))?;
        self.interop.streams.by_handle.insert(handle, Stream { queue, is_shared });
        Ok(handle)
    }

    pub(super) fn stream_queue(&mut self, handle: u64) -> Outcome<QueueId> {
        let streams = &self.interop.streams;
        let known = match handle {
            NULL_STREAM | LEGACY_STREAM => streams.default,
            PER_THREAD_STREAM => streams.by_thread.get(&self.recorder.thread).copied(),
            _ => Some(streams.by_handle.get(&handle).ok_or_else(no_such_stream)?.queue),
        };
        Ok(match known {
            _ if self.settings.queues == Queues::Sync => QueueId::SYNC,
            Some(queue) => queue,
            None if handle == PER_THREAD_STREAM => {
                let queue = self.new_stream_queue(true)?;
                self.interop.streams.by_thread.insert(self.recorder.thread, queue);
                queue
            }
            None => {
                let queue = self.new_queue("default stream")?;
                self.interop.streams.blocking.insert(QueueId::SYNC, false);
                *self.interop.streams.default.insert(queue)
            }
        })
    }

    /// Before work goes on `queue`: the default stream waits for the blocking streams, and they wait for it.
    pub fn order_as_cuda_does(&mut self, queue: QueueId) -> Result<()> {
        let streams = &mut self.interop.streams;
        let Some(default) = streams.default else { return Ok(()) };
        if queue == default {
            streams.blocking.values_mut().for_each(|is_behind| *is_behind = true);
            let blocking: Vec<QueueId> = streams.blocking.keys().copied().collect();
            blocking.into_iter().try_for_each(|other| self.order(default, Some(other)))
        } else if streams.blocking.get_mut(&queue).is_some_and(std::mem::take) {
            self.order(queue, Some(default))
        } else {
            Ok(())
        }
    }

    /// Programs poll with this, so only the query that finds work newly finished becomes a region.
    pub(super) fn query(&mut self, call: &mut Call, queue: QueueId) -> Outcome {
        if !self.queues.is_busy(queue) {
            return Ok(());
        }
        if !self.device.is_idle(queue)? {
            return Err(Failure::Status(status::NOT_READY));
        }
        call.begin(self, queue)?;
        Ok(self.wait(Some(queue), false)?)
    }
}

fn no_such_stream() -> Failure {
    Failure::Mistake(status::INVALID_HANDLE, "its stream was never created, or is destroyed already".into())
}

fn create(name: &'static str, stream: Out<u64>, flags: u32) -> Status {
    cuda_call(name, |runtime, _| {
        let queue = runtime.new_stream_queue(flags & NON_BLOCKING == 0)?;
        give(stream, runtime.stream_handle(queue, false)?)
    })
}

pub fn cudaStreamCreate(stream: Out<u64>) -> Status {
    create("cudaStreamCreate", stream, 0)
}

pub fn cudaStreamCreateWithFlags(stream: Out<u64>, flags: u32) -> Status {
    create("cudaStreamCreateWithFlags", stream, flags)
}

/// There is one priority, as `cudaDeviceGetStreamPriorityRange` says; CUDA clamps any other to the range.
pub fn cudaStreamCreateWithPriority(stream: Out<u64>, flags: u32, _priority: i32) -> Status {
    create("cudaStreamCreateWithPriority", stream, flags)
}

pub fn cudaDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Status {
    cuda_call("cudaDeviceGetStreamPriorityRange", |_, _| {
        [least, greatest].into_iter().flatten().try_for_each(|bound| give(Some(bound), 0))
    })
}

pub fn cudaStreamDestroy(handle: u64) -> Status {
    cuda_call("cudaStreamDestroy", |runtime, _| {
        let streams = &mut runtime.interop.streams;
        let stream = streams.by_handle.remove(&handle).ok_or_else(no_such_stream)?;
        if !stream.is_shared {
            streams.spare.give(stream.queue);
        }
        Ok(())
    })
}

pub fn cudaStreamSynchronize(stream: u64) -> Status {
    crate::polling::until_empty(|runtime| Ok(Vec::from_iter(runtime.stream_queue(stream).ok())));
    cuda_call("cudaStreamSynchronize", |runtime, call| {
        let (_, queue) = call.begin_work(runtime, stream)?;
        Ok(runtime.wait(Some(queue), false)?)
    })
}

pub fn cudaStreamQuery(stream: u64) -> Status {
    cuda_call("cudaStreamQuery", |runtime, call| {
        let queue = runtime.stream_queue(stream)?;
        runtime.query(call, queue)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_get_cuda_stream(number: i32) -> u64 {
    let mut handle = NULL_STREAM;
    library_call("acc_get_cuda_stream", |runtime, _| {
        let queue = runtime.queue(number)?;
        handle = runtime.stream_handle(queue, true)?;
        Ok(())
    });
    handle
}

/// Returns 1 on success. Work that either side has queued already stays ahead of what follows.
#[unsafe(no_mangle)]
pub extern "C" fn acc_set_cuda_stream(number: i32, handle: u64) -> i32 {
    let status = library_call("acc_set_cuda_stream", |runtime, call| {
        let (old, new) = (runtime.queue(number)?, runtime.stream_queue(handle)?);
        call.site(runtime)?;
        // The synchronous queue keeps its identity, so there the stream joins the queue.
        let (kept, dropped) = if old == QueueId::SYNC { (old, new) } else { (new, old) };
        runtime.order(kept, Some(dropped))?;
        if let Some(stream) = runtime.interop.streams.by_handle.get_mut(&handle) {
            *stream = Stream { queue: kept, is_shared: true };
        }
        runtime.queues.rebind(number, kept);
        Ok(())
    });
    i32::from(status == status::SUCCESS)
}
