//! Lanes for the host, each queue and the copy engines, above graphs of memory and the selected event.

use crate::viewer::draw::{Canvas, Cut, Words, cells, code, describe, faint, plain, strong, styled, tracks};
use crate::viewer::index::{Activity, Curve, Layer, Track};
use crate::viewer::keys::Action;
use crate::viewer::state::{Target, View};
use crate::viewer::{Recording, theme};
use accscope_analysis::place;
use accscope_trace::{QueueId, Span, units};
use ratatui::layout::Rect;
use ratatui::style::Style;

const GUTTER: u16 = 15;

struct Graph<'a> {
    name: &'static str,
    curve: &'a Curve,
    limit: Option<(u64, &'a Curve)>,
    style: Style,
}

fn graphs(recording: &Recording) -> Vec<Graph<'_>> {
    let (index, heap_limit) = (&recording.index, Some(recording.catalog.run.heap_bytes).filter(|&limit| limit > 0));
    let all = [
        Graph { name: "memory", curve: &index.memory, limit: None, style: theme::MEMORY },
        Graph { name: "scratch", curve: &index.scratch, limit: None, style: theme::SCRATCH },
        Graph {
            name: "heap",
            curve: &index.heap,
            limit: heap_limit.map(|limit| (limit, &index.refusals)),
            style: theme::HEAP,
        },
    ];
    all.into_iter()
        .filter(|graph| graph.curve.peak() > 0 || graph.limit.is_some_and(|limit| limit.1.peak() > 0))
        .collect()
}

pub fn draw(canvas: &mut Canvas, mut area: Rect, recording: &Recording, view: &View) {
    let (timeline, graphs) = (&view.timeline, graphs(recording));
    let (window, whole) = (&timeline.window, recording.extent());
    let lane_count = cells(recording.index.lanes().count());
    let mut details = area.cut_bottom(if area.height > 30 { 12 } else { 5 });

    let extent = match window.is_whole() {
        true => format!("{}: {}", recording.scope(), units::nanoseconds(whole.duration())),
        false => {
            format!("{} of {}", units::nanoseconds(window.span(whole).duration()), units::nanoseconds(whole.duration()))
        }
    };
    canvas.heading(&mut area, extent, tracks::legend());
    let mut gutter = area.cut_left(GUTTER);
    let edges = window.edges(whole, area.width);
    canvas.targets.push((area, Target::Times { lane: None }));
    gutter.cut_top(1);
    let map = area.cut_top(1);
    if !window.is_whole() {
        canvas.put(map, faint("─".repeat(map.width.into())));
        let seen =
            tracks::part(map, &crate::viewer::state::Window::default().edges(whole, map.width), window.span(whole));
        canvas.put(seen, styled("━".repeat(seen.width.into()), theme::HEADING));
    }
    tracks::ruler(canvas, gutter.cut_top(1), area.cut_top(1), &edges);
    let whole = area;

    let graph_count = cells(graphs.len());
    let pitch = if area.height >= 2 * lane_count + 3 * graph_count { 2 } else { 1 };
    let graph_rows = (area.height.saturating_sub(pitch * lane_count) / graph_count.max(1)).clamp(2, 7);
    let lane_rows = area.height.saturating_sub(graph_rows * graph_count).min(pitch * lane_count);
    lanes(canvas, (gutter.cut_top(lane_rows), area.cut_top(lane_rows)), pitch, &edges, recording, view);
    for graph in &graphs {
        let (mut names, mut plot) = (gutter.cut_top(graph_rows), area.cut_top(graph_rows));
        if graph_rows > 3 {
            names.cut_bottom(1);
            plot.cut_bottom(1);
        }
        tracks::graph(canvas, plot, &edges, graph.curve, graph.limit, graph.style);
        let scale = match graph.limit {
            Some((limit, _)) => faint(format!("of {}", units::bytes(limit))),
            None => faint(format!("max {}", units::bytes(graph.curve.peak()))),
        };
        canvas.lines(&mut names, [plain("  ").and(graph.name, graph.style), plain("  ").then(scale)]);
    }
    if let Some(column) = tracks::column_of(&edges, timeline.cursor) {
        for position in (Rect { x: whole.x + column, width: 1, height: area.y - whole.y, ..whole }).positions() {
            let cell = &mut canvas.buffer[position];
            if cell.symbol() == " " && cell.modifier.is_empty() {
                cell.set_symbol("│").set_style(theme::ACCENT);
            }
        }
    }
    let level = |words: Words, graph: &Graph| {
        words.faint(format!(" {} ", graph.name)).plain(units::bytes(graph.curve.at(timeline.cursor)))
    };
    let at = describe::moment(timeline.cursor, window.span(recording.extent()).duration() / 1000);
    canvas.heading(&mut details, format!("At {at}"), graphs.iter().fold(Words::default(), level));
    timeline.selected.into_iter().for_each(|event| selection(canvas, details, recording, event));
}

fn lane_name(recording: &Recording, track: Track) -> String {
    let on_thread = |name: &str, thread: u16| match recording.index.thread_count() {
        1 => name.into(),
        _ => format!("{name} t{thread}"),
    };
    match track {
        Track::Host { thread, layer: Layer::Ranges { depth: 0 } } => on_thread("ranges", thread),
        Track::Host { thread, layer: Layer::Regions { depth: 0 } } => on_thread("regions", thread),
        Track::Host { thread, layer: Layer::Calls } => on_thread("host", thread),
        Track::Host { .. } => " └ inside".into(),
        Track::Queue(QueueId::SYNC) => "sync queue".into(),
        Track::Queue(queue) => recording.catalog.queue_name(queue).into(),
        Track::Uploads => "up engine".into(),
        Track::Downloads => "down engine".into(),
    }
}

fn lanes(
    canvas: &mut Canvas,
    (mut gutter, mut area): (Rect, Rect),
    pitch: u16,
    edges: &[u64],
    recording: &Recording,
    view: &View,
) {
    let (timeline, index, events) = (&view.timeline, &recording.index, &recording.events[..]);
    let count = index.lanes().count();
    let shown = timeline.lanes.window(count, usize::from(area.height / pitch));
    let awaited = timeline.selected.map(|event| index.awaited(events, &recording.catalog, event)).unwrap_or_default();
    for (at, lane) in index.lanes().enumerate().skip(shown.start).take(shown.len()) {
        let (name_row, row) = (gutter.cut_top(pitch).cut_top(1), area.cut_top(pitch).cut_top(1));
        let name = lane_name(recording, lane.track);
        let name = match at {
            _ if at == timeline.lanes.row => styled("▶ ", theme::HEADING).strong(name),
            _ if at == shown.start && at > 0 => faint("↑ ").plain(name),
            _ if at + 1 == shown.end && at + 1 < count => faint("↓ ").plain(name),
            _ => plain("  ").plain(name),
        };
        canvas.put(name_row, name.clipped(GUTTER - 1));
        canvas.on_click(name_row, Action::Select(at));
        canvas.targets.push((row, Target::Times { lane: Some(at) }));
        let columns = lane.columns(events, edges);
        tracks::lane(canvas, row, recording, &columns);

        let mut mark = |event: usize, span: Span, style: Style| {
            let owns = |x: u16| columns[usize::from(x - row.x)].is_some_and(|column| column.owner == Some(event));
            let touched = tracks::part(row, edges, span);
            let is_narrow = !touched.positions().any(|position| owns(position.x));
            for position in touched.positions().filter(|position| is_narrow || owns(position.x)) {
                let cell = &mut canvas.buffer[position];
                // Reversed, a block would vanish.
                let is_block =
                    theme::HEIGHTS.contains(&cell.symbol()) || cell.symbol() == theme::activity(Activity::Region).0;
                if is_block && cell.modifier.is_empty() {
                    cell.set_symbol("●");
                }
                cell.set_style(style.patch(theme::MATCH));
            }
        };
        for backlog in awaited.iter().filter(|backlog| lane.track == Track::Queue(backlog.queue)) {
            mark(backlog.last, recording.span(backlog.last), theme::CAUTION.patch(theme::FILLED));
        }
        if let Some(event) = timeline.selected.filter(|_| at == timeline.lanes.row) {
            let on_host = matches!(lane.track, Track::Host { layer: Layer::Calls, .. });
            mark(event, if on_host { events[event].host } else { recording.span(event) }, theme::SELECTED);
        }
    }
}

fn selection(canvas: &mut Canvas, mut area: Rect, recording: &Recording, event: usize) {
    let location = recording.location(event);
    let has_room = area.width >= super::WIDE && recording.sources.holding(&location).is_some();
    if has_room {
        code::excerpt(canvas, area.cut_right(area.width / 2), recording, &location);
        area.cut_right(2);
    }
    let title = match recording.events[event].kind {
        accscope_trace::EventKind::Begin => {
            let site = recording.catalog.site(recording.events[event].site);
            strong(&site.construct).plain(if site.function.is_empty() {
                String::new()
            } else {
                format!(" in {}", site.function)
            })
        }
        _ => describe::event(recording, event),
    };
    let duration = strong(units::nanoseconds(recording.span(event).duration()));
    canvas.line(&mut area, title.faint("  took ").then(duration));
    let mut lines = describe::particulars(recording, event);
    lines.extend(recording.findings_at(event).map(|finding| {
        if has_room { describe::finding(finding) } else { describe::finding(finding).clipped(area.width) }
    }));
    let mut last = area.cut_bottom(u16::from(!has_room));
    let width = area.width;
    canvas.lines(&mut area, lines.into_iter().flat_map(|line| line.wrapped(width, 2)));
    if !has_room {
        last.y = last.y.min(area.y);
        canvas.put(
            last,
            faint(place(&location.file, location.line))
                .plain("  ")
                .then(code::line(recording, &location).unwrap_or_default()),
        );
    } else {
        canvas.put(area, faint(place(&location.file, location.line)));
    }
}
