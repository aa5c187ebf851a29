//! The run, one event at a time: the source line, the present table, the queues and the heap.

use super::WIDE;
use crate::viewer::draw::table::{Column, Table, number, text};
use crate::viewer::draw::{Canvas, Cut, Words, bar, cells, code, describe, faint, plain, strong, styled};
use crate::viewer::index::{Entry, Newer};
use crate::viewer::keys::Action;
use crate::viewer::state::{Target, View};
use crate::viewer::{Recording, theme};
use accscope_analysis::{counted, variable_name};
use accscope_trace::{DeviceKind, FindingKind, units};
use ratatui::layout::Rect;

const PRESENT: &[Column] = &[
    text("variable", 0),
    number("size", 8),
    number("struct", 6),
    number("dyn", 3),
    text("newer", 7),
    text("since", 32).needing(72),
];

pub fn draw(canvas: &mut Canvas, mut area: Rect, recording: &Recording, view: &View) {
    let event = view.replay.event;
    controls(canvas, area.cut_top(2), recording, view);
    let (here, width) = (recording.findings_at(event), area.width);
    let lines = Vec::from_iter(here.flat_map(|finding| describe::finding(finding).wrapped(width, 2)).take(3));
    canvas.lines(&mut area, lines);

    let (mut source, events, present, machine);
    if recording.sources.files.is_empty() {
        (source, events) = (area.cut_top(1), area.cut_top(area.height / 2));
        machine = area.cut_right((area.width / 3).max(29));
        area.cut_right(2);
        present = area;
    } else if area.width >= WIDE {
        source = area.cut_left(area.width / 2);
        area.cut_left(2);
        events = area.cut_top(area.height / 3);
        machine = area.cut_bottom(area.height / 3);
        present = area;
    } else {
        events = area.cut_top(4);
        source = area.cut_top(area.height * 2 / 5);
        machine = area.cut_right(29);
        area.cut_right(2);
        present = area;
    }
    let mut location = recording.location(event);
    if let Some(finding) = recording.findings_at(event).next()
        && recording.sources.holding(&finding.location).is_some()
    {
        location = finding.location.clone();
    }
    let enclosing = recording.index.enclosing(&recording.events, event);
    let path = Vec::from_iter(enclosing.iter().map(|(lane, at)| describe::label(recording, lane.event(*at))));
    let title = describe::source_title(&location);
    let path = describe::ending(&path.join(" › "), source.width.saturating_sub(plain(&title).width() + 5));
    canvas.heading(&mut source, title, path.with(theme::FAINT));
    code::excerpt(canvas, source, recording, &location);
    neighbours(canvas, events, recording, event);
    present_table(canvas, present, recording, view);
    queues_and_heap(canvas, machine, recording, event);
}

fn controls(canvas: &mut Canvas, mut area: Rect, recording: &Recording, view: &View) {
    let (replay, last) = (&view.replay, recording.last_event().unwrap_or(0));
    let mut row = area.cut_top(1);
    let number = |event: usize| units::count(recording.number_of(event) + 1);
    let time = describe::moment(recording.events[replay.event].host.end, 100);
    canvas.put_right(
        &mut row,
        faint("event ")
            .strong(number(replay.event))
            .faint(format!(" of {}, at ", units::count(recording.report.events)))
            .strong(time),
    );
    let state = if replay.is_playing { styled("▶ playing", theme::GOOD) } else { strong("┃┃ paused") };
    canvas.put(row, state.faint(format!("  {} a second", counted(replay.speed().into(), "event"))));
    canvas.on_click(row, Action::Play);

    let column = |event: usize| cells(event * usize::from(area.width.saturating_sub(1)) / last.max(1));
    let done = usize::from(column(replay.event));
    canvas.put(area, styled("━".repeat(done), theme::ACCENT).faint("─".repeat(usize::from(area.width) - done)));
    let cell = |event: usize| Rect { x: area.x + column(event), width: area.width.min(1), ..area };
    for finding in recording.report.findings.iter().rev() {
        let (symbol, style) = theme::severity(finding.severity());
        recording.event_of(finding).into_iter().for_each(|event| canvas.put(cell(event), styled(symbol, style)));
    }
    canvas.put(cell(replay.event), styled("●", theme::HEADING));
    canvas.targets.push((area, Target::Scrubber));
}

fn neighbours(canvas: &mut Canvas, mut area: Rect, recording: &Recording, here: usize) {
    canvas.heading(&mut area, "Events", Words::default());
    let (count, height) = (recording.events.len(), usize::from(area.height));
    let first = here.saturating_sub(height / 2).min(count.saturating_sub(height));
    let columns = [text("", 0), text("", 10), number("", 8)];
    let table = Table::new(&columns, area.width, None);
    for number in first..count.min(first + height) {
        let event = &recording.events[number];
        let duration = event.kind.device_span().unwrap_or(event.host).duration();
        let mut cells = vec![
            describe::event(recording, number),
            faint(if event.queue.0 > 0 { recording.catalog.queue_name(event.queue) } else { "" }),
            plain(if duration > 0 { units::nanoseconds(duration) } else { String::new() }),
        ];
        if number > here {
            cells = cells.into_iter().map(|cell| cell.with(theme::FAINT)).collect();
        }
        let row = table.row(canvas, &mut area, cells, number == here);
        canvas.on_click(row, Action::Select(number));
    }
}

/// A stale read that was found since the last copy settles what the events leave open.
fn newer(recording: &Recording, entry: &Entry, now: usize) -> Words {
    let name = recording.catalog.name(entry.variable);
    let since = entry.because as u64..=now as u64;
    let has = |kind| {
        recording
            .report
            .findings
            .iter()
            .any(|own| own.kind == kind && since.contains(&own.event) && own.variable == name)
    };
    match entry.newer {
        _ if has(FindingKind::StaleDeviceRead) => styled("host ✗", theme::BAD),
        _ if has(FindingKind::StaleHostRead) => styled("device✗", theme::BAD),
        Newer::Host => styled("host", theme::BYTES),
        Newer::Neither => faint("same"),
        Newer::MaybeNeither => plain("same?"),
        Newer::Unknown => faint("?"),
        Newer::Partly => plain("partly"),
        Newer::MaybeDevice => styled("device?", theme::GOOD),
        Newer::Device => styled("device", theme::GOOD),
    }
}

fn present_table(canvas: &mut Canvas, mut area: Rect, recording: &Recording, view: &View) {
    let (history, now) = (&recording.index.present, view.replay.event);
    let count = history.count_after(now);
    let shown = view.replay.present.window(count, area.height.saturating_sub(2).into());
    let note = match shown.len() < count {
        true => format!("{}–{} of {}", shown.start + 1, shown.end, units::count(count as u64)),
        false if count == 0 => String::new(),
        false => counted(count as u64, "variable"),
    };
    canvas.heading(&mut area, "Present table", faint(note));
    if count == 0 {
        let is_unknown = history.is_empty() && recording.catalog.run.device == DeviceKind::Imported;
        return canvas
            .put(area, faint(if is_unknown { "  unknown: the capture lacks it" } else { "  nothing is mapped" }));
    }
    let table = Table::new(PRESENT, area.width, None);
    table.header(canvas, &mut area, None);
    for entry in history.entries_after(&recording.events, now, shown.start).take(shown.len()) {
        let (catalog, name) = (&recording.catalog, variable_name(recording.catalog.name(entry.variable)));
        let name =
            catalog.device_label(catalog.device_of(entry.queue)).map_or(name.into(), |gpu| format!("{name}, {gpu}"));
        let cells = vec![
            describe::ending(&name, table.width_of(0)),
            plain(units::bytes(entry.bytes)),
            plain(entry.structured.to_string()),
            plain(entry.dynamic.to_string()),
            newer(recording, &entry, now),
            describe::event(recording, entry.because),
        ];
        table.row(canvas, &mut area, cells, false);
    }
}

fn queues_and_heap(canvas: &mut Canvas, mut area: Rect, recording: &Recording, event: usize) {
    let (index, own, run) = (&recording.index, &recording.events[event], &recording.catalog.run);
    let mut memory = area.cut_bottom(3);
    let time = own.host.end;
    canvas.heading(&mut area, "Queues", Words::default());
    let mut queues =
        Vec::from_iter(index.queues().map(|queue| (queue, index.backlog(&recording.events, queue, event + 1, time))));
    queues.sort_by_key(|(_, backlog)| backlog.is_none());
    let widest = queues.iter().map(|&(queue, _)| plain(recording.catalog.queue_name(queue)).width()).max().unwrap_or(0);
    let lines = queues.into_iter().map(|(queue, backlog)| {
        let name = plain(recording.catalog.queue_name(queue)).padded(widest.min(14)).plain(" ");
        match backlog {
            None => name.faint("idle"),
            Some(backlog) if backlog.operations == 1 => name.plain(describe::label(recording, backlog.first)),
            Some(backlog) => {
                let more = strong(format!(" +{}", backlog.operations - 1));
                name.plain(describe::label(recording, backlog.first))
                    .clipped(area.width.saturating_sub(more.width()))
                    .then(more)
            }
        }
    });
    let lines = Vec::from_iter(lines);
    canvas.lines(&mut area, lines);

    // A kernel's use of the heap is over in the one step that launches it, so that step shows its peak.
    let span = own.kind.device_span().unwrap_or(accscope_trace::Span::instant(time));
    let heap = index.heap.peak_between(span.start, span.end).max(index.heap.at(time));
    let limit = (run.heap_bytes > 0).then(|| faint(format!("heap limit {}", units::bytes(run.heap_bytes))));
    canvas.heading(&mut memory, "Memory", limit.unwrap_or_default());
    let gauges = [
        ("device", "memory_peak_bytes", index.memory.at(time), index.memory.peak(), theme::MEMORY),
        ("heap", "heap_peak_bytes", heap, run.heap_bytes, theme::HEAP),
    ];
    for (name, field, value, full, style) in gauges {
        let words =
            plain(name).padded(7).then(describe::figure(&recording.report, field, value, units::bytes).right(8));
        let gauge = bar(value, full, memory.width.saturating_sub(16), style);
        canvas.line(&mut memory, words.plain(" ").then(gauge));
    }
}
