//! Stamps events with measured or modelled times, and writes them to the trace.

use crate::destination;
use crate::profiling::TimingTable;
use crate::stacks::Stacks;
use crate::stopwatch::Stopwatch;
use crate::{Result, Stop, host_time, nvtx};
use accscope_device::Ticket;
use accscope_timing::{Node, Profile};
use accscope_trace::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const MOST_DEFERRED: usize = 256;

thread_local! {
    /// When this thread began to wait for a GPU, if it did so just before calling the runtime.
    pub static WAITING_SINCE: Cell<Option<u64>> = const { Cell::new(None) };
}

/// A directive or call between its `Begin` and its `End`.
struct OpenCall {
    thread: u16,
    site: SiteId,
    stack: StackId,
    first_event: u64,
}

/// A device after the first.
struct LaterDevice {
    /// As the program knows it.
    number: u32,
    /// What stands for its synchronous queue in the trace.
    synchronous: QueueId,
    /// When its clock started, on the first one's.
    offset_ns: u64,
}

pub struct Recorder {
    /// `None` when no trace was asked for.
    writer: Option<Writer>,
    /// The trace, unless `accscope run` will compress it.
    to_pack: Option<PathBuf>,
    /// Bookkeeping that is written with the next operation, while the device works on that.
    deferred: Vec<Event>,
    /// The end of the last event.
    latest: u64,
    /// The clock stands there until the running thread's first call of the device has ended.
    waiting_since: Option<u64>,
    /// Times the events of a simulated device.
    model: Option<Node>,
    stopwatch: Stopwatch,
    /// As in [`Ending`].
    pub host_compute: Duration,
    /// Kept here as well as in the trace, because findings need them with or without one.
    names: Vec<String>,
    name_ids: FxHashMap<String, NameId>,
    sites: Vec<Site>,
    /// By path; `None` once it is in the trace.
    sources: FxHashMap<&'static str, Option<EncodedSource>>,
    /// From queue 1 on: its name on its device, and that device.
    queues: Vec<(String, usize)>,
    later_devices: Vec<LaterDevice>,
    stacks: Stacks,
    open: Vec<OpenCall>,
    /// The event of each piece of work that is still on the GPU, and when its call began.
    in_flight: FxHashMap<Ticket, (u64, u64)>,
    /// Work whose clock was started before a library loaded it. Its call is taken to begin after the loading.
    pub late_starts: FxHashSet<Ticket>,
    pub timing: Option<TimingTable>,
    events: u64,
    /// The site and host thread of the next event.
    pub site: SiteId,
    pub thread: u16,
    /// Its device, in the order that they were opened.
    pub device: usize,
}

impl Recorder {
    pub fn new(run: &RunInfo, model: Option<Node>) -> std::result::Result<Recorder, Error> {
        let destination = destination::open(run)?;
        Ok(Recorder {
            to_pack: destination.as_ref().filter(|it| !it.is_supervised).map(|it| it.writer.path().into()),
            writer: destination.map(|it| it.writer),
            deferred: Vec::new(),
            latest: 0,
            waiting_since: None,
            model,
            stopwatch: Stopwatch::since(Instant::now()),

            host_compute: Duration::ZERO,
            names: Vec::new(),
            name_ids: FxHashMap::default(),
            sites: Vec::new(),
            sources: FxHashMap::default(),
            queues: Vec::new(),
            later_devices: Vec::new(),
            device: 0,
            stacks: Stacks::default(),
            open: Vec::new(),
            in_flight: FxHashMap::default(),
            late_starts: FxHashSet::default(),
            timing: None,
            events: 0,
            site: SiteId(0),
            thread: 0,
        })
    }

    fn write(&mut self, write: impl FnOnce(&mut Writer) -> std::result::Result<(), Error>) -> Result<()> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let written = self.deferred.iter().try_for_each(|event| writer.event(event)).and_then(|()| write(writer));
        self.deferred.clear();
        let Err(error) = written else { return Ok(()) };
        self.writer = None;
        Err(error.into())
    }

    pub fn catch_up(&mut self) -> Result<()> {
        self.write(|_| Ok(()))
    }

    pub fn start_clock(&mut self, epoch: Instant) {
        self.stopwatch = Stopwatch::since(epoch);
    }

    /// The start of a call that is about to be made. The model sets its own times.
    pub fn now(&self) -> u64 {
        let is_measured = self.model.is_none() && (self.writer.is_some() || self.timing.is_some());
        if is_measured { self.waiting_since.unwrap_or_else(|| self.stopwatch.nanoseconds()) } else { 0 }
    }

    fn since(&mut self, start: u64) -> Span {
        self.waiting_since = None;
        Span::new(start, self.now())
    }

    /// The machine that is simulated.
    pub fn profile(&self) -> Option<&Profile> {
        self.model.as_ref().map(Node::profile)
    }

    pub fn modelled_idle_time(&self, queue: QueueId) -> Option<u64> {
        self.model.as_ref().map(|model| model.idle_ns(self.device_of(queue).unwrap_or(self.device), queue))
    }

    /// A host thread calls the runtime.
    pub fn enter(&mut self, thread: u16) {
        (self.thread, self.waiting_since) = (thread, WAITING_SINCE.take());
        self.latest = self.waiting_since.unwrap_or(self.latest);
        if self.model.is_some() {
            self.host_compute += host_time::end_stretch();
        }
    }

    pub fn leave(&mut self) {
        if self.model.is_some() {
            host_time::end_stretch();
        }
    }

    pub fn event_count(&self) -> u64 {
        self.events
    }

    pub fn name(&mut self, name: &str) -> Result<NameId> {
        if let Some(&id) = self.name_ids.get(name) {
            return Ok(id);
        }
        self.write(|writer| writer.name(name).map(drop))?;
        let id = NameId(self.names.len() as u32);
        self.names.push(name.into());
        self.name_ids.insert(name.into(), id);
        Ok(id)
    }

    /// A name that is spelled as another for now.
    pub fn copy_name(&mut self, of: NameId) -> Result<NameId> {
        let name = self.name_of(of).to_owned();
        self.write(|writer| writer.new_name(&name).map(drop))?;
        self.names.push(name);
        Ok(NameId(self.names.len() as u32 - 1))
    }

    pub fn rename(&mut self, id: NameId, name: &str) -> Result<()> {
        self.names[id.0 as usize] = name.into();
        self.write(|writer| writer.rename(id, name))
    }

    pub fn lines(&mut self, lines: &Lines) -> Result<()> {
        if *lines == Lines::default() { Ok(()) } else { self.write(|writer| writer.lines(lines)) }
    }

    pub fn record_host_time(&mut self) -> Result<()> {
        let mut host = BTreeMap::new();
        for (calls, ns) in host_time::finish() {
            *host.entry(self.stacks.of(&calls)).or_default() += ns;
        }
        host.remove(&StackId::UNKNOWN);
        self.write_stacks()?;
        self.lines(&Lines { host: host.into_iter().collect(), ..Lines::default() })
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn is_tracing(&self) -> bool {
        self.writer.is_some()
    }

    pub fn name_of(&self, id: NameId) -> &str {
        &self.names[id.0 as usize]
    }

    pub fn define_site(&mut self, site: &Site) -> Result<SiteId> {
        self.write(|writer| writer.site(site).map(drop))?;
        self.sites.push(site.clone());
        Ok(SiteId(self.sites.len() as u32 - 1))
    }

    pub fn site_of(&self, id: SiteId) -> Option<&Site> {
        self.sites.get(id.0 as usize)
    }

    pub fn location_of(&self, id: SiteId) -> Location {
        self.site_of(id).map(Site::location).unwrap_or_default()
    }

    pub fn prepare_source(&mut self, source: &'static SourceFile) {
        if self.writer.is_some() {
            self.sources.entry(&source.path).or_insert_with(|| Some(source.into()));
            self.stacks.add_source(&source.path);
        }
    }

    /// Writes a prepared source, the first time that it is needed.
    pub fn include_source(&mut self, path: &str) -> Result<()> {
        let source = self.sources.get_mut(path).and_then(Option::take);
        source.map_or(Ok(()), |source| self.write(|writer| writer.encoded_source(&source)))
    }

    /// Of the current device.
    pub fn define_queue(&mut self, name: &str) -> Result<QueueId> {
        self.define_queue_of(self.device, name)
    }

    fn define_queue_of(&mut self, device: usize, name: &str) -> Result<QueueId> {
        let id =
            u16::try_from(self.queue_count()).map_err(|_| Stop::unsupported("more than 65,535 queues are in use"))?;
        let number = device.checked_sub(1).map(|later| self.later_devices[later].number);
        let later = number.map(|number| DeviceQueue { name: format!("GPU {number} {name}"), device: device as u8 });
        self.write(|writer| match &later {
            Some(queue) => writer.device_queue(queue).map(drop),
            None => writer.queue(name).map(drop),
        })?;
        self.queues.push((name.into(), device));
        Ok(QueueId(id))
    }

    /// With [`QueueId::SYNC`].
    pub fn queue_count(&self) -> usize {
        1 + self.queues.len()
    }

    /// From queue 1 on.
    pub fn queue_names(&self) -> impl Iterator<Item = &str> {
        self.queues.iter().map(|(name, _)| name.as_str())
    }

    /// `None` for [`QueueId::SYNC`], which each device has.
    pub fn device_of(&self, queue: QueueId) -> Option<usize> {
        Some(self.queues.get(usize::from(queue.0).checked_sub(1)?)?.1)
    }

    /// `epoch` is the time 0 of its measured spans.
    pub fn add_device(&mut self, number: u32, epoch: Instant) -> Result<()> {
        let offset_ns = self.stopwatch.nanoseconds().saturating_sub(epoch.elapsed().as_nanos() as u64);
        self.later_devices.push(LaterDevice { number, synchronous: QueueId(self.queue_count() as u16), offset_ns });
        self.define_queue_of(self.later_devices.len(), "sync").map(drop)
    }

    fn later_device(&self) -> Option<&LaterDevice> {
        self.later_devices.get(self.device.checked_sub(1)?)
    }

    /// Each device numbers its own.
    fn unique(&self, ticket: Ticket) -> Ticket {
        Ticket(ticket.0 ^ (self.device as u64) << 56)
    }

    /// This thread's, which the trace then has.
    fn current_stack(&mut self) -> Result<StackId> {
        let id = self.stacks.current();
        self.write_stacks().map(|()| id)
    }

    fn write_stacks(&mut self) -> Result<()> {
        while let Some(stack) = self.stacks.next_unwritten() {
            self.include_source(&stack.frame.location.file)?;
            self.write(|writer| writer.stack(&stack).map(drop))?;
        }
        Ok(())
    }

    /// That of the running directive or call.
    pub fn open_stack(&self) -> StackId {
        self.open_call(self.site).map_or(StackId::UNKNOWN, |at| self.open[at].stack)
    }

    pub fn frames(&self, stack: StackId) -> Vec<StackFrame> {
        self.stacks.frames(stack)
    }

    fn open_call(&self, site: SiteId) -> Option<usize> {
        self.open.iter().rposition(|call| call.site == site && call.thread == self.thread)
    }

    /// That of the next event's `Begin`, if it had one.
    #[inline(always)]
    fn stack_for(&mut self, kind: &EventKind) -> Result<StackId> {
        match self.open_call(self.site) {
            Some(at) if *kind == EventKind::End => Ok(self.open.remove(at).stack),
            Some(at) => Ok(self.open[at].stack),
            None => self.current_stack(),
        }
    }

    /// With the present stack, if this is where it happened. Some are found only later.
    fn with_stack(&mut self, finding: &Finding) -> Result<Finding> {
        let id = self.current_stack()?;
        let stack = self.stacks.frames(id);
        let call = finding.site.and_then(|site| self.open_call(site)).map(|at| &self.open[at]);
        let stack = match call.filter(|call| call.first_event <= finding.event) {
            _ if stack.first().is_some_and(|frame| frame.location == finding.location) => stack,
            Some(call) => self.stacks.frames(call.stack),
            None => Vec::new(),
        };
        Ok(Finding { stack, ..finding.clone() })
    }

    /// An event that took no time worth measuring.
    pub fn mark(&mut self, queue: QueueId, kind: EventKind) -> Result<()> {
        // Before the clock is read, since a new stack takes long to name.
        if kind == EventKind::Begin && self.writer.is_some() {
            let stack = self.current_stack()?;
            self.open.push(OpenCall { thread: self.thread, site: self.site, stack, first_event: self.events });
        }
        self.mark_at(self.now(), queue, kind)
    }

    /// One that follows the last event at once, which saves reading the clock.
    pub fn mark_next(&mut self, queue: QueueId, kind: EventKind) -> Result<()> {
        self.mark_at(self.latest, queue, kind)
    }

    #[inline(always)]
    fn mark_at(&mut self, at: u64, queue: QueueId, kind: EventKind) -> Result<()> {
        match (kind, self.site_of(self.site)) {
            (EventKind::Begin, Some(site)) => nvtx::push(|| nvtx::placed(&site.construct, site)),
            (EventKind::End, _) => nvtx::pop(),
            _ => {}
        }
        self.record(Span::instant(at), queue, kind, None, None)
    }

    /// A call that began at `start`, from [`Recorder::now`]. `ticket` names its device work, if that is still running.
    pub fn call(&mut self, start: u64, queue: QueueId, kind: EventKind, ticket: Option<Ticket>) -> Result<()> {
        let host = self.since(start);
        self.record(host, queue, kind, ticket, None)
    }

    pub fn launch(&mut self, start: u64, queue: QueueId, launch: &LaunchDetail, ticket: Option<Ticket>) -> Result<()> {
        let (host, mut detail) = (self.since(start), LaunchId(0));
        self.write(|writer| writer.launch(launch).map(|id| detail = id))?;
        self.record(host, queue, EventKind::Launch { device: Span::default(), detail }, ticket, Some(launch))
    }

    #[inline(always)]
    fn record(
        &mut self,
        host: Span,
        queue: QueueId,
        kind: EventKind,
        ticket: Option<Ticket>,
        launch: Option<&LaunchDetail>,
    ) -> Result<()> {
        let stack = if self.writer.is_some() { self.stack_for(&kind)? } else { StackId::UNKNOWN };
        let mut event = Event { host, site: self.site, thread: self.thread, queue, stack, kind };
        if let Some(device) = event.kind.device_span_mut() {
            *device = Span::instant(host.end);
        }
        if let Some(model) = &mut self.model {
            model.time(self.device, &mut event, launch);
        }
        let ticket = ticket.map(|ticket| self.unique(ticket));
        let event = self.later_device().map_or(event, |device| event.requeued(QueueId::SYNC, device.synchronous));
        if let Some(timing) = &mut self.timing {
            timing.add(&event, launch, ticket);
        }
        (self.events, self.latest) = (self.events + 1, host.end);
        if self.writer.is_none() {
            return Ok(());
        }
        if self.model.is_none() && self.can_wait(&kind) {
            self.deferred.push(event);
            return Ok(());
        }
        let Some(ticket) = ticket else { return self.write(|writer| writer.event(&event)) };
        self.in_flight.insert(ticket, (self.events - 1, host.start));
        self.write(|writer| writer.pending_event(&event).map(drop))
    }

    /// Whether an event is only bookkeeping: a change to a reference count, or the edge of a directive next to one.
    #[inline(always)]
    fn can_wait(&self, kind: &EventKind) -> bool {
        let is_count =
            |kind: &EventKind| matches!(kind, EventKind::Map { action: MapAction::Retain | MapAction::Release, .. });
        let ends_counts = *kind == EventKind::End && self.deferred.last().is_some_and(|last| is_count(&last.kind));
        (*kind == EventKind::Begin || is_count(kind) || ends_counts) && self.deferred.len() < MOST_DEFERRED
    }

    pub fn complete(&mut self, ticket: Ticket, device: Span) -> Result<()> {
        let (is_late, ticket) = (self.late_starts.remove(&ticket), self.unique(ticket));
        let offset_ns = self.later_device().map_or(0, |device| device.offset_ns);
        let device = Span::new(device.start + offset_ns, device.end + offset_ns);
        if let Some(timing) = &mut self.timing {
            timing.complete(ticket, device);
        }
        let Some((index, called)) = self.in_flight.remove(&ticket) else { return Ok(()) };
        let device = after_call(device, called, is_late);
        self.write(|writer| writer.complete(index, device))
    }

    pub fn print_timing(&self, device_number: u32) {
        if let Some(timing) = &self.timing {
            eprint!("{}", timing.text(&self.sites, device_number));
        }
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    pub fn finding(&mut self, finding: &Finding) -> Result<()> {
        if self.writer.is_none() {
            return Ok(());
        }
        let finding = self.with_stack(finding)?;
        self.write(|writer| writer.finding(&finding))
    }

    /// Returns whether there is a trace, and it now holds `finding`.
    pub fn close(&mut self, finding: Option<&Finding>, abnormal: Option<String>) -> bool {
        let ending = Ending {
            abnormal,
            elapsed_ns: self.model.as_ref().map_or(self.now(), Node::elapsed_ns),
            host_compute_ns: self.host_compute.as_nanos() as u64,
            ..Ending::default()
        };
        let with_stack = finding.filter(|_| self.writer.is_some()).and_then(|finding| self.with_stack(finding).ok());
        let Some(writer) = self.writer.take() else { return false };
        self.write_end(writer, with_stack.as_ref(), ending).inspect_err(|error| eprintln!("accscope: {error}")).is_ok()
    }

    fn write_end(
        &self,
        mut writer: Writer,
        finding: Option<&Finding>,
        ending: Ending,
    ) -> std::result::Result<(), Error> {
        self.deferred.iter().try_for_each(|event| writer.event(event))?;
        finding.map_or(Ok(()), |finding| writer.finding(finding))?;
        writer.ending(&ending)?;
        writer.close()?;
        self.to_pack
            .as_ref()
            .map_or(Ok(()), |path| accscope_analysis::pack(path, accscope_analysis::PART_EVENTS, |_, _| ending))
    }
}

/// No work starts before its call. Loading is cut off; any other lead is the drift of the GPU's clock.
fn after_call(device: Span, called: u64, includes_loading: bool) -> Span {
    let start = device.start.max(called);
    Span::new(start, if includes_loading { device.end.max(start) } else { start + device.duration() })
}

#[test]
fn drift_moves_work_and_loading_shortens_it() {
    let measured = Span::new(100, 900);
    assert_eq!([after_call(measured, 90, false), after_call(measured, 90, true)], [measured; 2]);
    assert_eq!(after_call(measured, 105, false), Span::new(105, 905));
    assert_eq!(after_call(measured, 880, true), Span::new(880, 900));
}
