//! How fast a trace of 200 million events opens and draws: `cargo bench -p accscope --bench viewer`.
//!
//! The run is a GPU's: 200 regions on four queues over 50 arrays, with a deep copy of 100,000 objects mapped throughout.

use accscope::viewer::{App, Recording, Theme, draw};
use accscope_trace::*;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{Event as Input, KeyCode};
use ratatui::layout::Rect;
use ratatui::{Terminal, TerminalOptions, Viewport};
use std::path::Path;
use std::time::{Duration, Instant};

const EVENTS: u64 = 200_000_000;
const SITES: u32 = 200;
const ARRAYS: u64 = 50;
const OBJECTS: u64 = 100_000;

fn write_trace(path: &Path) -> Result<(), Error> {
    let mut writer =
        Writer::packed(path, &RunInfo { device: DeviceKind::Cuda, heap_bytes: 8 << 20, ..RunInfo::default() })?;
    let text = "#pragma acc parallel loop\nfor (int i = 0; i < n; i++)\n  a[i] += 2.0 * b[i];\n".repeat(SITES as usize);
    writer.source(&SourceFile { path: "large.c".into(), text })?;
    for site in 0..SITES {
        let (line, heap) =
            (3 * site + 1, HeapUse { calls: u64::from(site % 2), peak_bytes: site.into(), ..HeapUse::default() });
        writer.site(&Site { file: "large.c".into(), line, construct: "parallel loop".into(), ..Site::default() })?;
        writer.launch(&LaunchDetail { name: format!("large_{line}_gpu"), line, heap, ..LaunchDetail::default() })?;
    }
    (0..ARRAYS).try_for_each(|array| writer.name(&format!("a{array}")).map(drop))?;
    (1..4).try_for_each(|queue| writer.queue(&format!("async({queue})")).map(drop))?;

    let place = |object: u64| (NameId((object % ARRAYS) as u32), (object + 1) << 20);
    let map = |action, object, structured| {
        let (variable, host_address) = place(object);
        EventKind::Map { action, variable, host_address, bytes: 1 << 16, structured, dynamic: 1 }
    };
    let (mut now, mut free_at) = (0, [0; 4]);
    for call in 0.. {
        let (site, queue, jitter) = ((call % u64::from(SITES)) as u32, call as usize % 4, call * 7_919 % 1_000);
        let mut on_device = |ns: u64| {
            let start = free_at[queue].max(now + 9_000);
            free_at[queue] = start + ns;
            Span::new(start, start + ns)
        };
        let (array, purpose) = (call % ARRAYS, Purpose::Mapping);
        let (variable, host_address) = place(array);
        let copy = |direction, device| EventKind::Transfer {
            device,
            direction,
            route: Route::Pinned,
            variable,
            host_address,
            bytes: 1 << 16,
        };
        let kinds = match call {
            ..OBJECTS => vec![
                EventKind::Allocate { purpose, variable, address: call << 16, bytes: 1 << 16, pooled: true },
                map(MapAction::Create, call, 0),
            ],
            _ => vec![
                EventKind::Begin,
                map(MapAction::Retain, array, 1),
                copy(Direction::HostToDevice, on_device(5_000 + jitter)),
                EventKind::Launch { device: on_device(3_000 + 20 * jitter), detail: LaunchId(site) },
                copy(Direction::DeviceToHost, on_device(5_000 + jitter)),
                map(MapAction::Release, array, 0),
                EventKind::Wait { all: true, implicit: false },
                EventKind::End,
            ],
        };
        for kind in kinds {
            let end = match kind {
                EventKind::Wait { .. } if queue > 0 => continue,
                EventKind::Wait { .. } => free_at.into_iter().fold(now, u64::max) + jitter,
                EventKind::Begin | EventKind::End | EventKind::Map { .. } => now,
                _ => now + 3_000 + jitter,
            };
            writer.event(&Event {
                stack: Default::default(),
                host: Span::new(now, end),
                site: SiteId(site),
                thread: 0,
                queue: QueueId(queue as u16),
                kind,
            })?;
            now = end;
        }
        if writer.event_count() >= EVENTS {
            break;
        }
    }
    writer.close()?;
    accscope_analysis::pack(path, accscope_analysis::PART_EVENTS, |_, elapsed_ns| Ending {
        elapsed_ns,
        ..Ending::default()
    })
}

fn peak_memory() -> anyhow::Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or_default();
    Ok(line.trim().trim_end_matches(" kB").parse::<u64>()? << 10)
}

#[expect(unsafe_code)]
fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("large.acctrace");
    write_trace(&path)?;

    let options = TerminalOptions { viewport: Viewport::Fixed(Rect::new(0, 0, 160, 48)) };
    let mut terminal = Terminal::with_options(CrosstermBackend::new(std::io::sink()), options)?;
    let mut frame = |app: &mut App| terminal.draw(|frame| draw(app, Theme::FULL, frame.buffer_mut())).map(drop);
    let (started, cpu_before) = (Instant::now(), cpu_time());
    let recording = Recording::open(&path)?;
    let events = recording.report.events;
    let mut app = App::new(vec![recording], None);
    frame(&mut app)?;
    let (elapsed, cpu) = (started.elapsed(), cpu_time() - cpu_before);
    println!("{} events open, to the first frame, in {elapsed:.2?} ({cpu:.2?} of CPU)", units::count(events));

    // From the key to the bytes for the terminal. Each `+` halves the view, down to a microsecond.
    let tours: [(&str, String); 8] = [
        ("overview", "1jjjjjjjjj".into()),
        ("timeline", format!("2{}0G{}", "+LljjkH".repeat(28), "+hjk".repeat(28))),
        ("replay", format!("3{}G{}", "\x06ljh".repeat(20), "hH".repeat(10))),
        ("regions", format!("4{}", "sjG".repeat(11))),
        ("variables", format!("5{}", "sjl".repeat(10))),
        ("source", format!("6{}", "l\x06".repeat(10))),
        ("findings", "7jjjjG".into()),
        ("parts", "2}}{".into()),
    ];
    for (screen, keys) in tours {
        let mut times: Vec<Duration> = Vec::new();
        for key in keys.chars() {
            let started = Instant::now();
            app.handle(Input::Key(if key == '\x06' { KeyCode::PageDown } else { KeyCode::Char(key) }.into()));
            frame(&mut app)?;
            times.push(started.elapsed());
        }
        times.sort();
        let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
        println!("{screen:<10} {:>4} frames at 160x48: median {median:>9.2?}, slowest {slowest:>9.2?}", times.len());
    }
    println!("peak memory {}", units::bytes(peak_memory()?));
    Ok(())
}
