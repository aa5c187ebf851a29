//! The events of OpenACC's profiling interface, and their two listeners: callbacks, and `NV_ACC_NOTIFY`.
//!
//! A callback runs in the middle of the operation that it is told of, and may call the runtime itself.

#[expect(unsafe_code)]
mod libraries;
mod notify;
#[expect(unsafe_code)]
mod records;
mod registry;
mod timing;

pub use timing::TimingTable;

use crate::constants::ASYNC_SYNC;
use crate::stop::ErrorCode;
use crate::{Result, Runtime, process};
use accscope_abi::SitePlan;
use accscope_trace::{NameId, QueueId, Schedule};
use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// As `acc_event_t` numbers them. Where an event has a start and an end, this is the start, and the end is next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    DeviceInit = 1,
    DeviceShutdown = 3,
    RuntimeShutdown = 5,
    Create = 6,
    Delete = 7,
    Alloc = 8,
    Free = 9,
    EnterData = 10,
    ExitData = 12,
    Update = 14,
    Compute = 16,
    Launch = 18,
    Upload = 20,
    Download = 22,
    Wait = 24,
    Error = 100,
}

/// The bytes that a data event is about. An address is 0 where there is none.
pub struct Data {
    pub variable: NameId,
    pub bytes: u64,
    pub host: u64,
    pub device: u64,
    /// They are the runtime's own.
    pub is_internal: bool,
}

enum Detail {
    None,
    Data { name: String, bytes: u64, host: u64, device: u64 },
    Launch { name: String, schedule: Schedule },
    Error { code: ErrorCode, message: String },
}

/// One event, with all that its listeners are told.
struct Notice {
    event: Event,
    is_end: bool,
    implicit: bool,
    plan: Option<&'static SitePlan>,
    on_host: bool,
    device_number: u32,
    queue: QueueId,
    async_number: i32,
    /// The `CUcontext` and `CUstream`, on a GPU.
    cuda: Option<[u64; 2]>,
    detail: Detail,
    /// What the start's callbacks leave for the end's.
    tool_info: u64,
}

/// An event whose end is still to come. It is empty if no one was listening.
#[derive(Default)]
pub struct Started(Option<Box<Notice>>);

static HAS_LISTENERS: AtomicBool = AtomicBool::new(false);
static HAS_SHUT_DOWN: AtomicBool = AtomicBool::new(false);

fn is_heard() -> bool {
    HAS_LISTENERS.load(Relaxed) && !HAS_SHUT_DOWN.load(Relaxed)
}

impl Notice {
    fn new(event: Event, implicit: bool, detail: Detail) -> Box<Notice> {
        Box::new(Notice {
            event,
            is_end: false,
            implicit,
            plan: None,
            on_host: false,
            device_number: 0,
            queue: QueueId::SYNC,
            async_number: ASYNC_SYNC,
            cuda: None,
            detail,
            tool_info: 0,
        })
    }

    fn deliver(&mut self) {
        notify::print(self);
        records::call_back(self);
    }
}

/// Before the device is opened: loads the tools, and tells them so. Only the first call does anything.
pub fn start() -> Started {
    static ONCE: Once = Once::new();
    thread_local!(static IS_STARTING: Cell<bool> = const { Cell::new(false) });
    let mut started = Started::default();
    // A tool may call the runtime while it loads.
    if !ONCE.is_completed() && !IS_STARTING.replace(true) {
        ONCE.call_once(|| {
            HAS_LISTENERS.fetch_or(notify::is_on(), Relaxed);
            libraries::load();
            let mut notice = Notice::new(Event::DeviceInit, true, Detail::None);
            notice.device_number = crate::selection::initial_number().unwrap_or(0);
            notice.deliver();
            started.0 = Some(notice);
        });
    }
    started
}

/// The device could not be opened, so there is no runtime.
pub fn report_failure_to_start(message: String) {
    Notice::new(Event::Error, true, Detail::Error { code: ErrorCode::DeviceInit, message }).deliver();
}

impl Runtime {
    fn notice(&mut self, event: Event, queue: QueueId, implicit: bool, detail: Detail) -> Box<Notice> {
        let mut notice = Notice::new(event, implicit, detail);
        let is_placed = !matches!(event, Event::DeviceInit | Event::DeviceShutdown | Event::RuntimeShutdown);
        notice.plan = self.sites.plan(self.recorder.site).filter(|_| is_placed);
        (notice.queue, notice.async_number) = (queue, self.queues.number_of(queue));
        notice.device_number = self.device_number;
        notice.cuda = self.device.native().map(|gpu| [gpu.context_handle(), gpu.stream_handle(queue).unwrap_or(0)]);
        notice
    }

    fn deliver(&mut self, mut notice: Box<Notice>) -> Started {
        let site = self.recorder.site;
        process::lend(self, || notice.deliver());
        self.recorder.site = site;
        Started(Some(notice))
    }

    #[inline]
    fn tell(&mut self, event: Event, queue: QueueId, describe: impl FnOnce(&Runtime) -> (bool, Detail)) -> Started {
        if !is_heard() {
            return Started::default();
        }
        let (implicit, detail) = describe(self);
        let notice = self.notice(event, queue, implicit, detail);
        self.deliver(notice)
    }

    /// Tells of an event of the site that is running, or of its start.
    pub fn notify(&mut self, event: Event, queue: QueueId, implicit: bool) -> Started {
        self.tell(event, queue, |_| (implicit, Detail::None))
    }

    #[inline]
    pub fn notify_end(&mut self, started: Started) {
        if let Some(mut notice) = started.0.filter(|_| is_heard()) {
            notice.is_end = true;
            self.deliver(notice);
        }
    }

    pub fn notify_around(
        &mut self,
        event: Event,
        queue: QueueId,
        action: impl FnOnce(&mut Runtime) -> Result<()>,
    ) -> Result<()> {
        let started = self.notify(event, queue, false);
        action(self).map(|()| self.notify_end(started))
    }

    pub fn notify_compute_on_host(&mut self) -> Started {
        if !is_heard() {
            return Started::default();
        }
        let mut notice = self.notice(Event::Compute, QueueId::SYNC, false, Detail::None);
        (notice.on_host, notice.device_number, notice.cuda) = (true, 0, None);
        self.deliver(notice)
    }

    pub fn notify_data(&mut self, event: Event, queue: QueueId, data: Data) -> Started {
        self.tell(event, queue, |runtime| {
            let Data { variable, bytes, host, device, is_internal } = data;
            let name = runtime.recorder.name_of(variable);
            let mut operands = runtime.sites.plan(runtime.recorder.site).into_iter().flat_map(|plan| &plan.operands);
            let implicit = is_internal || operands.find(|it| it.name == name).is_some_and(|it| it.implicit);
            (implicit, Detail::Data { name: name.into(), bytes, host, device })
        })
    }

    pub fn notify_launch(&mut self, queue: QueueId, name: &str, schedule: Schedule) -> Started {
        self.tell(Event::Launch, queue, |_| (false, Detail::Launch { name: name.into(), schedule }))
    }

    pub fn notify_error(&mut self, code: ErrorCode, message: String) {
        self.tell(Event::Error, QueueId::SYNC, |_| (true, Detail::Error { code, message }));
        self.notify_runtime_shutdown();
    }

    /// No event follows this one.
    pub fn notify_runtime_shutdown(&mut self) {
        self.notify(Event::RuntimeShutdown, QueueId::SYNC, true);
        HAS_SHUT_DOWN.store(true, Relaxed);
    }

    /// The device stays open after `acc_shutdown`, but for tools its next use starts it again.
    #[inline]
    pub fn restart_device(&mut self, implicit: bool) {
        if std::mem::take(&mut self.is_shut_down) {
            let started = self.notify(Event::DeviceInit, QueueId::SYNC, implicit);
            self.notify_end(started);
        }
    }
}
