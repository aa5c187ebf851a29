//! Rows along a time axis. `edges` are the times at the left of each column, and at the right of the last.

use super::{Canvas, Words, cells, describe, faint, histogram, plain, styled};
use crate::viewer::index::{Activity, Column, Curve, Layer, Track};
use crate::viewer::{Recording, theme};
use accscope_trace::Span;
use ratatui::layout::Rect;
use ratatui::style::Style;

const COLUMNS_PER_TICK: usize = 10;
const NARROWEST_LABEL: usize = 4;
const SPARSE: f64 = 0.1;

pub fn column_of(edges: &[u64], time: u64) -> Option<u16> {
    let after = edges.partition_point(|&edge| edge <= time);
    (1..edges.len()).contains(&after).then(|| cells(after - 1))
}

/// The columns that a span touches, as part of `row`.
pub fn part(row: Rect, edges: &[u64], span: Span) -> Rect {
    let start = edges.partition_point(|&edge| edge <= span.start).saturating_sub(1);
    let end = edges.partition_point(|&edge| edge < span.end.max(span.start.saturating_add(1)));
    Rect { x: row.x + cells(start), width: cells(end.saturating_sub(start)), ..row }.intersection(row)
}

/// Far into a run, `gutter` shows the time that the ticks are counted from.
pub fn ruler(canvas: &mut Canvas, gutter: Rect, row: Rect, edges: &[u64]) {
    let (start, end) = (edges[0], edges[edges.len() - 1]);
    let least = ((end - start) / (edges.len() / COLUMNS_PER_TICK).max(1) as u64).max(1);
    let power = 10u64.pow(least.ilog10());
    let step =
        [1, 2, 5, 10].map(|times| power.saturating_mul(times)).into_iter().find(|&step| step >= least).unwrap_or(least);
    let round = power.saturating_mul(100);
    let base = if start / step > 1000 { start - start % round } else { 0 };
    if base > 0 {
        canvas.put(gutter, faint(describe::moment(base, round)));
    }
    let ticks = std::iter::successors(start.checked_next_multiple_of(step), |tick| tick.checked_add(step));
    for (tick, column) in ticks.map_while(|tick| Some((tick, column_of(edges, tick)?))) {
        let label = faint(format!("│{}{}", if base > 0 { "+" } else { "" }, describe::moment(tick - base, step)));
        if column + label.width() <= row.width {
            canvas.put(Rect { x: row.x + column, width: label.width(), ..row }, label);
        }
    }
}

fn cell(column: Option<Column>) -> Words {
    let Some(Column { activity, busy, .. }) = column else { return plain(" ") };
    let (symbol, style) = theme::activity(activity);
    match activity {
        // The height is the share of the column in which kernels ran.
        Activity::Kernel => styled(theme::HEIGHTS[((busy * 8.0).round() as usize).clamp(1, 8)], style),
        Activity::Wait | Activity::Region => styled(symbol, style),
        _ if busy >= 0.5 => styled(symbol, style.patch(theme::FILLED)),
        // A few bytes in every column must not look like a busy bus.
        Activity::Upload if busy < SPARSE => styled("▴", style),
        Activity::Download if busy < SPARSE => styled("▾", style),
        _ => styled(symbol, style),
    }
}

/// For a stretch of regions that are each too short to be named: the one that takes the most time, if its name fits.
fn crowd_label(recording: &Recording, run: &[Option<Column>]) -> Option<Words> {
    let regions = run.iter().flatten().filter(|it| it.activity == Activity::Region).filter_map(|it| it.first);
    let mut labels = Vec::from_iter(regions.map(|event| describe::label(recording, event)));
    labels.sort();
    let commonest = labels.chunk_by(|a, b| a == b).max_by_key(|alike| alike.len())?;
    let label = faint(format!("{} {} ", if commonest.len() == labels.len() { "many" } else { "most" }, commonest[0]));
    (usize::from(label.width()) < labels.len()).then_some(label)
}

/// A span that is wide enough gets its name; elsewhere each column shows what took most of it.
pub fn lane(canvas: &mut Canvas, row: Rect, recording: &Recording, columns: &[Option<Column>]) {
    let owner = |column: &Option<Column>| column.and_then(|column| column.owner);
    let mut words = Words::default();
    for run in columns.chunk_by(|left, right| owner(left) == owner(right)) {
        words = match owner(&run[0]).filter(|_| run.len() >= NARROWEST_LABEL) {
            Some(event) => {
                let style = theme::activity(Activity::of(&recording.events[event])).1.patch(theme::FILLED);
                words.then(plain("▏").plain(describe::label(recording, event)).padded(cells(run.len())).with(style))
            }
            None if let Some(label) = crowd_label(recording, run) => {
                let rest = run[usize::from(label.width())..].iter();
                rest.fold(words.then(label), |words, &column| words.then(cell(column)))
            }
            None => run.iter().fold(words, |words, &column| words.then(cell(column))),
        };
    }
    canvas.put(row, words);
}

/// For each column, what is busiest among the lanes that pass.
pub fn merged(recording: &Recording, edges: &[u64], passes: impl Fn(Track) -> bool) -> Vec<Option<Column>> {
    let mut merged: Vec<Option<Column>> = vec![None; edges.len() - 1];
    for lane in recording.index.lanes().filter(|lane| passes(lane.track)) {
        keep_busier(&mut merged, lane.columns(&recording.events, edges));
    }
    merged
}

fn keep_busier(kept: &mut [Option<Column>], others: Vec<Option<Column>>) {
    for (kept, other) in kept.iter_mut().zip(others) {
        if other.map(|column| column.busy) > kept.map(|column| column.busy) {
            *kept = other;
        }
    }
}

pub fn is_queue(track: Track) -> bool {
    matches!(track, Track::Queue(_))
}

pub fn is_host(track: Track) -> bool {
    matches!(track, Track::Host { layer: Layer::Calls, .. })
}

/// A whole run on one row: the device's work, or the host's where the device is idle.
pub fn summary(recording: &Recording, edges: &[u64]) -> Vec<Option<Column>> {
    let mut host = merged(recording, edges, is_host);
    // The host is in a call for as long as synchronous work takes, and that work is the better explanation.
    host.iter_mut().flatten().for_each(|column| column.busy /= 4.0);
    let mut columns = merged(recording, edges, is_queue);
    keep_busier(&mut columns, host);
    columns
}

/// Each column is the peak within it. A `limit` is a line along the top, marked where it is passed or its
/// second curve is above zero.
pub fn graph(
    canvas: &mut Canvas,
    mut area: Rect,
    edges: &[u64],
    curve: &Curve,
    limit: Option<(u64, &Curve)>,
    style: Style,
) {
    let peaks = Vec::from_iter(edges.windows(2).map(|edge| curve.peak_between(edge[0], edge[1].saturating_sub(1))));
    if let Some((limit, refusals)) = limit {
        let is_full = |(edge, &peak): (&[u64], &u64)| peak > limit || refusals.peak_between(edge[0], edge[1]) > 0;
        let line =
            String::from_iter(edges.windows(2).zip(&peaks).map(|column| if is_full(column) { '✗' } else { '┄' }));
        canvas.line(&mut area, styled(line, theme::BAD));
    }
    // A little headroom sets the graph off from the row above it.
    let full = limit.map_or(curve.peak().saturating_add(curve.peak() / 3), |(limit, _)| limit);
    histogram::columns(canvas, area, &peaks, full, style);
}

pub fn legend() -> Words {
    let names = ["kernel", "up", "down", "wait", "alloc", "other"];
    let entry = |words: Words, (activity, name): (Activity, &str)| {
        let (symbol, style) = theme::activity(activity);
        let gap = if activity == Activity::Kernel { "" } else { "  " };
        words.plain(gap).and(symbol, style).faint(format!(" {name}"))
    };
    Activity::ALL.into_iter().zip(names).fold(Words::default(), entry)
}
