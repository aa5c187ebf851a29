//! Small runs written out event by event, so that the screens do not move when the timing model does.

use crate::viewer::{App, Recording};
use accscope_analysis::Comparison;
use accscope_trace::*;

pub const MIB: u64 = 1 << 20;

const SOURCE: &str = "\
program columns
  implicit none
  integer, parameter :: n = 16384, levels = 64
  real(8) :: field(levels, n), total(n), damping
  real(8), allocatable :: work(:)
  integer :: step, i

  ! Each column needs a temporary of its own.
  !$acc data copyin(field) create(total, damping)
  do step = 1, 4
    damping = 0.5d0 / step
    !$acc update device(field) async(1)
    !$acc parallel loop gang private(work) async(2) wait(1)
    do i = 1, n
      allocate(work(levels))
      call smooth(field(:, i), work, damping)
      total(i) = sum(work)
      deallocate(work)
    end do
    !$acc wait(2)
  end do
  !$acc update self(total)
  !$acc end data
  print *, 'checksum', sum(total)
end program
";

/// Writes events one after another on the host, and in order on each queue.
pub struct Script {
    pub writer: Writer,
    folder: tempfile::TempDir,
    now: u64,
    free_at: [u64; 3],
    pub site: SiteId,
    pub queue: QueueId,
    pub stack: StackId,
}

impl Script {
    pub fn new(label: &str, change: impl FnOnce(&mut RunInfo)) -> Script {
        let folder = tempfile::tempdir().unwrap();
        let mut run = RunInfo {
            device_name: "NVIDIA H100".into(),
            label: label.into(),
            memory_bytes: 80 << 30,
            heap_bytes: 8 * MIB,
            ..RunInfo::default()
        };
        change(&mut run);
        let mut writer = Writer::packed(&folder.path().join("run"), &run).unwrap();
        for name in ["async(1)", "async(2)"] {
            writer.queue(name).unwrap();
        }
        Script {
            writer,
            folder,
            now: 0,
            free_at: [0; 3],
            site: SiteId(0),
            queue: QueueId::SYNC,
            stack: StackId::UNKNOWN,
        }
    }

    pub fn add(&mut self, host_ns: u64, kind: EventKind) {
        let host = Span::new(self.now, self.now.saturating_add(host_ns));
        self.now = host.end;
        self.writer
            .event(&Event { host, site: self.site, thread: 0, queue: self.queue, stack: self.stack, kind })
            .unwrap();
    }

    /// Later events come from these functions and lines, the outermost first.
    pub fn reach(&mut self, file: &str, frames: &[(&str, u32)]) {
        self.stack = frames.iter().fold(StackId::UNKNOWN, |caller, &(function, line)| {
            let frame = StackFrame { function: function.into(), location: Location { file: file.into(), line } };
            self.writer.stack(&Stack { frame, caller }).unwrap()
        });
    }

    pub fn begin(&mut self, site: SiteId, queue: u16) {
        (self.site, self.queue) = (site, QueueId(queue));
        self.add(0, EventKind::Begin);
    }

    fn on_device(&mut self, ns: u64) -> Span {
        let free_at = &mut self.free_at[usize::from(self.queue.0)];
        let start = self.now.saturating_add(4_000).max(*free_at);
        *free_at = start.saturating_add(ns);
        Span::new(start, *free_at)
    }

    pub fn map(&mut self, action: MapAction, (name, host_address, bytes): (&str, u64, u64), structured: u32) {
        let (variable, purpose) = (self.writer.name(name).unwrap(), Purpose::Mapping);
        if action == MapAction::Create {
            self.add(60_000, EventKind::Allocate { purpose, variable, address: host_address, bytes, pooled: false });
        }
        self.add(0, EventKind::Map { action, variable, host_address, bytes, structured, dynamic: 0 });
        if action == MapAction::Delete {
            self.add(20_000, EventKind::Free { purpose, variable, address: host_address, bytes, pooled: false });
        }
    }

    pub fn copy(&mut self, direction: Direction, (name, host_address, bytes): (&str, u64, u64)) {
        let (variable, device) = (self.writer.name(name).unwrap(), self.on_device(7_000 + bytes / 40));
        self.add(5_000, EventKind::Transfer { device, direction, route: Route::Pinned, variable, host_address, bytes });
    }

    pub fn launch(&mut self, ns: u64, detail: &LaunchDetail) {
        let (detail, device) = (self.writer.launch(detail).unwrap(), self.on_device(ns));
        self.add(4_000, EventKind::Launch { device, detail });
    }

    pub fn order_after(&mut self, after: u16) {
        self.free_at[usize::from(self.queue.0)] = self.free_at[usize::from(after)];
        self.add(1_000, EventKind::Order { after: QueueId(after) });
    }

    pub fn wait(&mut self) {
        let ns = self.free_at[usize::from(self.queue.0)].saturating_sub(self.now).saturating_add(2_000);
        self.add(ns, EventKind::Wait { all: false, implicit: self.queue == QueueId::SYNC });
    }

    /// With the report of one pass over all the events.
    pub fn in_parts(self, part_events: u64) -> (Recording, accscope_analysis::Report) {
        let path = self.folder.path().join("run");
        self.writer.close().unwrap();
        accscope_analysis::pack(&path, part_events, |_, elapsed_ns| Ending { elapsed_ns, ..Ending::default() })
            .unwrap();
        (
            Recording::open(&path).unwrap(),
            accscope_analysis::Report::from_trace(&Trace::open(&path).unwrap()).named_after(&path),
        )
    }

    /// The advice that the analysis adds is left out: its wording is tested there.
    pub fn finish(mut self) -> Recording {
        self.writer.ending(&Ending { elapsed_ns: self.now, ..Ending::default() }).unwrap();
        self.writer.close().unwrap();
        let mut recording = Recording::open(&self.folder.path().join("run")).unwrap();
        let mut report = recording.report.clone();
        report.findings = recording.catalog.findings.clone();
        recording.set_report(report);
        recording
    }
}

fn at(line: u32) -> Location {
    Location { file: "src/columns.f90".into(), line }
}

pub fn columns(uses_malloc: bool) -> Recording {
    let mut script = Script::new(if uses_malloc { "temporaries=malloc" } else { "temporaries=scratch" }, |_| {});
    script.writer.source(&SourceFile { path: at(0).file, text: SOURCE.into() }).unwrap();
    let places = [(9, 23, "data"), (12, 12, "update"), (13, 19, "parallel loop"), (20, 20, "wait"), (22, 22, "update")];
    let [data, refresh, kernel, wait, fetch] = places.map(|(line, end_line, construct)| {
        let mut site = Site { file: at(0).file, line, end_line, construct: construct.into(), ..Site::default() };
        site.function = "columns".into();
        if line == 13 {
            let (schedule, reason) = ("gang".into(), "marked independent".into());
            site.loops.push(LoopReport { line: 14, schedule, parallel: true, reason });
            site.implied.push(Implied { variable: "i".into(), clause: "private(i)".into(), ..Implied::default() });
        }
        script.writer.site(&site).unwrap()
    });
    let variables @ [field, total, _] = [("field", MIB, 8 * MIB), ("total", 16 * MIB, MIB / 8), ("damping", 64, 8)];
    let mut detail = LaunchDetail { name: "columns_14_gpu".into(), line: 14, ..LaunchDetail::default() };
    detail.schedule = Schedule { gangs: 2112, workers: 1, vector_length: 128 };
    match uses_malloc {
        true => {
            detail.heap =
                HeapUse { calls: 16384, frees: 16384, largest_request: 512, peak_bytes: 5 * MIB, ..HeapUse::default() }
        }
        false => detail.scratch_bytes = 5 * MIB,
    }

    script.begin(data, 0);
    variables.into_iter().for_each(|variable| script.map(MapAction::Create, variable, 1));
    script.copy(Direction::HostToDevice, field);
    script.wait();
    let mut launches = Vec::new();
    for step in 0..4 {
        script.begin(refresh, 1);
        script.copy(Direction::HostToDevice, field);
        script.add(0, EventKind::End);
        script.begin(kernel, 2);
        script.order_after(1);
        variables.into_iter().for_each(|variable| script.map(MapAction::Retain, variable, 2));
        launches.push(script.writer.event_count());
        script.launch((10 + step * step) * if uses_malloc { 100_000 } else { 4_000 }, &detail);
        variables.into_iter().for_each(|variable| script.map(MapAction::Release, variable, 1));
        script.add(0, EventKind::End);
        script.begin(wait, 2);
        script.wait();
        script.add(0, EventKind::End);
    }
    script.begin(fetch, 0);
    script.copy(Direction::DeviceToHost, total);
    script.wait();
    script.add(0, EventKind::End);
    script.site = data;
    variables.into_iter().for_each(|variable| script.map(MapAction::Delete, variable, 0));
    script.add(0, EventKind::End);

    let redundant = Finding {
        kind: FindingKind::RedundantTransfer,
        variable: "field".into(),
        location: at(12),
        message: "`field` is uploaded again, unchanged".into(),
        steps: vec![
            Step { location: at(9), text: "uploaded".into() },
            Step { location: at(12), text: "and again".into() },
        ],
        help: "remove this `update`".into(),
        site: Some(refresh),
        event: 10,
        count: 4,
        wasted_bytes: 32 * MIB,
        wasted_ns: 866_000,
        ..Finding::default()
    };
    let hot = Finding {
        kind: FindingKind::HotDeviceMalloc,
        variable: "work".into(),
        location: at(15),
        message: "`work` is allocated 65,536 times on the device, and those calls take turns".into(),
        help: "allocate it once on the host, and keep `private(work)`".into(),
        site: Some(kernel),
        event: launches[0],
        count: 1,
        ..Finding::default()
    };
    for finding in [redundant].iter().chain(uses_malloc.then_some(&hot)) {
        script.writer.finding(finding).unwrap();
    }
    script.finish()
}

pub fn one_run() -> App {
    App::new(vec![columns(true)], None)
}

pub fn two_runs() -> App {
    let recordings = vec![columns(true), columns(false)];
    let mut comparison = Comparison::new(recordings.iter().map(|recording| recording.report.clone()).collect());
    comparison.verdict = vec![
        "`temporaries=scratch` is fastest: 4.11 times as fast as `temporaries=malloc`.".into(),
        "`temporaries=malloc` needs a device heap of 7 MiB; the 8.00 MiB that it had is enough.".into(),
    ];
    App::new(recordings, Some(comparison))
}
