//! Events, regions and findings in words.

use super::{Words, faint, plain, strong, styled};
use crate::viewer::index::Activity;
use crate::viewer::{Recording, theme};
use accscope_analysis::{Kernel, Report, counted, place, variable_name};
use accscope_trace::units::{bytes, nanoseconds};
use accscope_trace::{
    Direction, EventKind, Finding, LaunchDetail, Location, LoopReport, MapAction, Purpose, Route, Schedule, Site,
};

/// A figure of the report, by its name in JSON: unknown, a quiet dash for zero, or its value.
pub fn figure(report: &Report, field: &str, value: u64, show: fn(u64) -> String) -> Words {
    match value {
        _ if !report.knows(field) => faint("unknown"),
        0 => faint("–"),
        _ => plain(show(value)),
    }
}

/// The end of a name or place, which is the part that tells it from others.
pub fn ending(text: &str, width: u16) -> Words {
    match plain(text).width().checked_sub(width) {
        Some(excess @ 1..) => faint("…").then(plain(text).split_at(usize::from(excess) + 1).1),
        _ => plain(text),
    }
}

/// The heading of an excerpt.
pub fn source_title(location: &Location) -> String {
    Some(place(&location.file, location.line)).filter(|place| !place.is_empty()).unwrap_or_else(|| "Source".into())
}

pub fn site(site: &Site) -> Words {
    match place(&site.file, site.line) {
        place if place.is_empty() => plain(&site.construct),
        place => plain(place).plain(" ").and(&site.construct, theme::ACCENT),
    }
}

/// Text in which `code` is marked as in Markdown.
pub fn prose(text: &str) -> Words {
    let styles = [theme::PLAIN, theme::STRONG].into_iter().cycle();
    text.replace('\n', " ")
        .split('`')
        .zip(styles)
        .fold(Words::default(), |words, (piece, style)| words.and(piece, style))
}

pub fn finding_kind(finding: &Finding) -> Words {
    let (symbol, style) = theme::severity(finding.severity());
    styled(format!("{symbol} {}", finding.kind.name()), style)
}

pub fn finding(finding: &Finding) -> Words {
    finding_kind(finding).plain(" ").then(prose(&finding.message))
}

pub fn schedule(schedule: Schedule) -> String {
    let workers = if schedule.workers > 1 { format!(" × {} workers", schedule.workers) } else { String::new() };
    format!("{}{workers} × {}", counted(schedule.gangs.into(), "gang"), counted(schedule.vector_length.into(), "lane"))
}

pub fn scheduled_loop(scheduled: &LoopReport) -> Words {
    let words = styled(&scheduled.schedule, if scheduled.parallel { theme::GOOD } else { theme::CAUTION });
    if scheduled.reason.is_empty() { words } else { words.faint(format!(": {}", scheduled.reason)) }
}

fn launch(detail: &LaunchDetail) -> Vec<String> {
    let heap = detail.heap;
    let facts = [
        (detail.schedule.gangs > 0).then(|| schedule(detail.schedule)),
        (heap.calls > 0).then(|| format!("{}, heap {}", counted(heap.calls, "malloc"), bytes(heap.peak_bytes))),
        (heap.failures > 0).then(|| format!("{} refused", counted(heap.failures, "malloc"))),
        (detail.scratch_bytes > 0).then(|| format!("scratch {}", bytes(detail.scratch_bytes))),
    ];
    facts.into_iter().flatten().collect()
}

pub fn kernel(kernel: &Kernel) -> Words {
    let mut facts = launch(&kernel.detail);
    facts.extend(kernel.bound.as_ref().map(|bound| format!("bound by {bound}")));
    plain(format!("{} {}", kernel.name, nanoseconds(kernel.ns))).faint(format!(": {}", facts.join(", ")))
}

/// The few letters on an event's bar.
pub fn label(recording: &Recording, number: usize) -> String {
    let (catalog, event) = (&recording.catalog, &recording.events[number]);
    let symbol = theme::activity(Activity::of(event)).0;
    match event.kind {
        EventKind::Launch { detail, .. } => catalog.launch(detail).name.clone(),
        EventKind::Transfer { variable, bytes: size, .. } | EventKind::Allocate { variable, bytes: size, .. } => {
            format!("{symbol}{} {}", catalog.name(variable), bytes(size))
        }
        EventKind::Free { variable, .. } => format!("{symbol}free {}", catalog.name(variable)),
        EventKind::Wait { .. } => "wait".into(),
        EventKind::RangeBegin { name } | EventKind::Call { name } => catalog.name(name).into(),
        _ => match catalog.site(event.site) {
            site if site.line == 0 => site.construct.clone(),
            // Among several files, a line number alone says little.
            site if recording.sources.files.len() > 1 && !site.function.is_empty() => {
                format!("{}:{} {}", site.function, site.line, site.construct)
            }
            site => format!("{}:{}", site.construct, site.line),
        },
    }
}

pub fn event(recording: &Recording, number: usize) -> Words {
    let (catalog, event) = (&recording.catalog, &recording.events[number]);
    let name = |id| strong(variable_name(catalog.name(id)));
    let sized = |verb: &str, id, size| plain(format!("{verb} ")).then(name(id)).plain(format!(" {}", bytes(size)));
    let queue = catalog.queue_name(event.queue);
    let words = match event.kind {
        EventKind::Begin => plain("begin ").strong(&catalog.site(event.site).construct),
        EventKind::End => plain("end ").strong(&catalog.site(event.site).construct),
        EventKind::Map { action, variable, bytes: size, .. } => match action {
            MapAction::Create => sized("map", variable, size),
            MapAction::Retain => plain("use ").then(name(variable)).faint(" already present"),
            MapAction::Release => plain("release ").then(name(variable)),
            MapAction::Delete => plain("unmap ").then(name(variable)),
            MapAction::Attach => plain("attach ").then(name(variable)),
            MapAction::Detach => plain("detach ").then(name(variable)),
        },
        EventKind::Allocate { purpose, variable, bytes: size, pooled, .. } => {
            let verb = if purpose == Purpose::Scratch { "allocate scratch for" } else { "allocate" };
            sized(verb, variable, size).faint(if pooled { " from the pool" } else { "" })
        }
        EventKind::Free { variable, bytes: size, pooled, .. } => {
            sized("free", variable, size).faint(if pooled { " to the pool" } else { "" })
        }
        EventKind::Transfer { direction, variable, bytes: size, .. } => match direction {
            Direction::HostToDevice => sized("upload", variable, size),
            Direction::DeviceToHost => sized("download", variable, size),
            Direction::DeviceToDevice => sized("device copy", variable, size),
            Direction::Fill => sized("fill", variable, size),
        },
        EventKind::Launch { detail, .. } => plain("kernel ").strong(&catalog.launch(detail).name),
        EventKind::Wait { all: true, .. } => plain("wait for ").strong("every queue"),
        EventKind::Wait { implicit: true, .. } => plain("wait").faint(" at the end of the directive"),
        EventKind::Wait { .. } => plain("wait for ").strong(queue),
        EventKind::Order { after } => strong(queue).plain(" waits for ").strong(catalog.queue_name(after)),
        EventKind::RangeBegin { name: id } => plain("range ").then(name(id)),
        EventKind::RangeEnd => plain("end of a range"),
        EventKind::Call { name: id } => plain("call ").then(name(id)),
    };
    let (symbol, style) = match event.kind {
        EventKind::Map { .. } | EventKind::Order { .. } => ("·", theme::FAINT),
        _ => theme::activity(Activity::of(event)),
    };
    styled(symbol, style).plain(" ").then(words)
}

/// What else is known of device work, and what a wait was waiting for.
pub fn particulars(recording: &Recording, number: usize) -> Vec<Words> {
    let (catalog, own) = (&recording.catalog, &recording.events[number]);
    let (device, mut facts) = match own.kind {
        EventKind::Launch { device, detail } => (device, launch(catalog.launch(detail))),
        EventKind::Transfer { device, route, bytes: size, .. } => {
            let route = match route {
                Route::Staged => "staged through pinned memory",
                Route::Pageable => "pageable memory",
                Route::Pinned => "pinned memory",
                Route::Managed => "managed pages",
                Route::Internal => "the runtime's own bytes",
            };
            (device, vec![format!("{:.1} GB/s", size as f64 / device.duration().max(1) as f64), route.into()])
        }
        EventKind::Wait { .. } => return awaited(recording, number),
        _ => return Vec::new(),
    };
    if device.duration() == 0 {
        return vec![styled("It never finished.", theme::CAUTION)];
    }
    let delay = nanoseconds(device.start.saturating_sub(own.host.start));
    facts.push(format!("started on {} {delay} after the call", catalog.queue_name(own.queue)));
    vec![plain(facts.join(", "))]
}

fn awaited(recording: &Recording, number: usize) -> Vec<Words> {
    let backlogs = recording.index.awaited(&recording.events, &recording.catalog, number);
    if backlogs.is_empty() {
        return vec![plain("It waited for nothing: the work had already finished.")];
    }
    let start = recording.events[number].host.start;
    let line = |backlog: &crate::viewer::index::Backlog| {
        let others = match backlog.operations - 1 {
            0 => String::new(),
            others => format!(", behind {others} more"),
        };
        styled("Waited for ", theme::CAUTION).then(event(recording, backlog.last)).plain(format!(
            " on {}{others}: {}",
            recording.catalog.queue_name(backlog.queue),
            nanoseconds(backlog.drains_at.saturating_sub(start))
        ))
    };
    backlogs.iter().take(8).map(line).collect()
}

/// A moment, with as many digits as it takes to tell times `resolution` apart.
pub fn moment(time: u64, resolution: u64) -> String {
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "µs")];
    let (unit, name) = units.into_iter().find(|&(unit, _)| time >= unit).unwrap_or((1, "ns"));
    let decimals = unit.ilog10().saturating_sub(resolution.max(1).ilog10()) as usize;
    if time == 0 { "0".into() } else { format!("{:.decimals$} {name}", time as f64 / unit as f64) }
}
