//! Several runs: the verdict, bars, timelines on one scale, and the regions that differ most.

use super::WIDE;
use crate::viewer::draw::describe::{self, figure};
use crate::viewer::draw::table::{Table, number, text};
use crate::viewer::draw::{Canvas, Cut, Words, bar, cells, faint, plain, strong, styled, tracks};
use crate::viewer::keys::Action;
use crate::viewer::state::{App, Target};
use crate::viewer::theme;
use accscope_analysis::{Comparison, MatchedRegion, Run, ratio};
use accscope_trace::units;
use ratatui::layout::Rect;
use ratatui::style::Style;
use std::ops::Range;

/// The width of a time or a size, with a space.
const FIGURE: u16 = 9;
/// The headings of the bars, the timelines and the table, with the ruler, the columns' titles and one region.
const FIXED_ROWS: u16 = 6;

struct Measure {
    title: &'static str,
    short_title: &'static str,
    field: &'static str,
    value: fn(&Run) -> u64,
    unit: fn(u64) -> String,
    style: Style,
}

const MEASURES: [Measure; 4] = [
    Measure {
        title: "Time",
        short_title: "Time",
        field: "elapsed_ns",
        value: |run| run.time_ns,
        unit: units::nanoseconds,
        style: theme::TIME,
    },
    Measure {
        title: "Bytes moved",
        short_title: "Moved",
        field: "h2d_bytes",
        value: |run| run.report.totals.moved_bytes(),
        unit: units::bytes,
        style: theme::BYTES,
    },
    Measure {
        title: "Heap peak",
        short_title: "Heap",
        field: "heap_peak_bytes",
        value: |run| run.report.totals.heap_peak_bytes,
        unit: units::bytes,
        style: theme::HEAP,
    },
    Measure {
        title: "Scratch",
        short_title: "Scratch",
        field: "scratch_peak_bytes",
        value: |run| run.report.totals.scratch_peak_bytes,
        unit: units::bytes,
        style: theme::SCRATCH,
    },
];

struct Runs<'a> {
    app: &'a App,
    comparison: &'a Comparison,
    /// Without the `key=` that all share.
    labels: Vec<&'a str>,
    label_width: u16,
    /// The labels are too long to head the table's columns, so each run has a number.
    is_numbered: bool,
}

pub fn draw(canvas: &mut Canvas, mut area: Rect, app: &App) {
    let Some(comparison) = &app.comparison else { return };
    let runs = &comparison.runs;
    let key = runs[0].label.find('=').map_or("", |end| &runs[0].label[..=end]);
    let is_shared = runs.iter().all(|run| run.label.starts_with(key) && run.label.matches('=').count() == 1);
    let labels = Vec::from_iter(runs.iter().map(|run| &run.label[if is_shared { key.len() } else { 0 }..]));
    let longest = labels.iter().map(|label| plain(label).width()).max().unwrap_or(0);
    let is_numbered =
        longest > (area.width.saturating_sub(40) / cells(runs.len())).clamp(FIGURE, area.width.max(40) / 4);
    let label_width =
        longest.min(area.width.div_ceil(4)) + 3 + if is_numbered { runs.len().ilog10() as u16 + 2 } else { 0 };

    let sentence = |(at, text): (usize, &String)| {
        let words = describe::prose(text);
        if at == 0 { words.with(theme::STRONG) } else { words }.wrapped(area.width, 2)
    };
    let verdict = Vec::from_iter(comparison.verdict.iter().enumerate().flat_map(sentence));
    let needed = verdict.len() + 3 * runs.len() + comparison.regions.len().min(5) + 7;
    let gap = u16::from(area.height >= cells(needed) + 4);
    // Each run takes a row of each band of bars, and one of the timelines.
    let spare = area.height.saturating_sub(2 * cells(runs.len()) + FIXED_ROWS + 1);
    let room = if app.compare.shows_whole_verdict { area.height } else { spare.max(3).min(area.height / 3) };
    let mut top = area.cut_top(cells(verdict.len()).min(room) + 1);
    canvas.on_click(top, Action::Verdict);
    let is_cut = cells(verdict.len()) >= top.height;
    canvas.heading(&mut top, "Verdict", styled(if is_cut { "v shows the rest" } else { "" }, theme::CAUTION));
    canvas.lines(&mut top, verdict);
    area.cut_top(gap);

    // Where rows are short, the bars have them first: they say which run is best.
    let left_for_runs = area.height.saturating_sub(FIXED_ROWS + 2 * gap);
    let has_two_bands = 3 * cells(runs.len()) + gap < left_for_runs;
    let with_bars = app.compare.runs.window(runs.len(), left_for_runs.saturating_sub(2).max(2).into());
    let runs = Runs { app, comparison, labels, label_width, is_numbered };
    for band in MEASURES.chunks(if has_two_bands { 2 } else { 4 }) {
        runs.bars(canvas, area.cut_top(cells(with_bars.len()) + 1), band, with_bars.clone());
        area.cut_top(gap);
    }
    let room = area.height.saturating_sub(FIXED_ROWS - 1 + gap).max(2);
    let with_timelines = app.compare.runs.clone().window(comparison.runs.len(), room.into());
    let (rows, wanted) = (cells(with_timelines.len()), cells(comparison.regions.len()).min(8) + 2);
    let pitch = if area.height >= 3 * rows + 2 + wanted { 3 } else { 1 };
    runs.timelines(canvas, area.cut_top(pitch * rows + 2), pitch, with_timelines);
    area.cut_top(if pitch == 1 { gap } else { 0 });
    runs.regions(canvas, area);
}

impl Runs<'_> {
    fn name(&self, canvas: &mut Canvas, row: Rect, run: usize) {
        let marker = if run == self.app.current { styled("▶ ", theme::HEADING) } else { plain("  ") };
        let style = if self.comparison.runs[run].is_sound() { theme::PLAIN } else { theme::BAD };
        let digits = self.labels.len().ilog10() as usize + 1;
        let marker = if self.is_numbered { marker.faint(format!("{:digits$} ", run + 1)) } else { marker };
        canvas.put(row, marker.and(self.labels[run], style).clipped(self.label_width - 1));
        canvas.on_click(row, Action::ShowRun(run));
    }

    fn hidden(&self, shown: &Range<usize>) -> Words {
        let hidden = self.labels.len() - shown.len();
        faint(if hidden > 0 { format!("+{hidden} more") } else { String::new() })
    }

    /// How a run's time stands to the best.
    fn standing(&self, run: usize) -> Words {
        let own = &self.comparison.runs[run];
        match self.comparison.fastest() {
            _ if !own.is_sound() => styled(if own.report.complete { "✗ wrong" } else { "✗ failed" }, theme::BAD),
            Some(best) if best == run && self.comparison.is_ranks() => faint("least"),
            Some(best) if best == run => styled("✓ best", theme::GOOD.patch(theme::STRONG)),
            Some(best) => styled(
                format!("{}×", ratio(own.time_ns, self.comparison.runs[best].time_ns)),
                theme::CAUTION.patch(theme::STRONG),
            ),
            None => Words::default(),
        }
    }

    fn bars(&self, canvas: &mut Canvas, mut area: Rect, measures: &[Measure], shown: Range<usize>) {
        let runs = &self.comparison.runs;
        let mut names = area.cut_left(self.label_width);
        canvas.line(&mut names, self.hidden(&shown));
        shown.clone().for_each(|run| self.name(canvas, names.cut_top(1), run));
        // The first pane also has the standing, and lines up with the one below it.
        const STANDING: u16 = 9;
        let width = (area.width + 2).saturating_sub(STANDING) / cells(measures.len());
        // Stubs of bars say nothing, so then the first pane has the only one.
        let is_narrow = width < FIGURE + 7;
        for (at, measure) in measures.iter().enumerate() {
            let extra = if at == 0 { STANDING } else { 0 };
            let mut pane = area.cut_left(match (is_narrow, at) {
                (false, _) => (width + extra).saturating_sub(2),
                (true, 0) => area.width.saturating_sub((FIGURE + 1) * cells(measures.len() - 1)),
                (true, _) => FIGURE - 1,
            });
            area.cut_left(2);
            let full = runs.iter().map(measure.value).max().unwrap_or(0);
            let limits = Vec::from_iter(runs.iter().map(|run| run.report.run.heap_bytes));
            let note = match measure.field {
                "elapsed_ns" if runs.iter().all(|run| run.report.is_modelled()) => "modelled".into(),
                "elapsed_ns" if runs.iter().all(|run| run.spread.is_some()) => "measured, medians".into(),
                "elapsed_ns" if runs.iter().all(|run| !run.report.is_modelled()) => "measured".into(),
                "heap_peak_bytes" if limits[0] > 0 && limits.iter().all(|&limit| limit == limits[0]) => {
                    format!("limit {}", units::bytes(limits[0]))
                }
                _ => String::new(),
            };
            canvas.heading(&mut pane, if is_narrow { measure.short_title } else { measure.title }, faint(note));
            for run in shown.clone() {
                let (own, value) = (&runs[run], (measure.value)(&runs[run]));
                let remark = match measure.field {
                    "elapsed_ns" => self.standing(run),
                    "heap_peak_bytes" if own.report.totals.heap_failures > 0 => styled("✗ full", theme::BAD),
                    _ => Words::default(),
                };
                let mut words = figure(&own.report, measure.field, value, measure.unit).right(FIGURE - 1);
                if let Some(length) = pane.width.checked_sub(FIGURE + extra) {
                    words = words.plain(" ").then(bar(value, full, length, measure.style));
                }
                canvas.line(&mut pane, words.then(remark.right(extra)));
            }
        }
    }

    fn timelines(&self, canvas: &mut Canvas, mut area: Rect, pitch: u16, shown: Range<usize>) {
        canvas.heading(&mut area, "Timelines, on one scale", tracks::legend());
        let mut names = area.cut_left(self.label_width.max(if pitch > 1 { 10 } else { 0 }));
        let edges = self.app.compare.window.edges(self.app.common_extent(), area.width);
        canvas.targets.push((area, Target::Times { lane: None }));
        let gutter = names.cut_top(1);
        if edges[0] == 0 {
            canvas.put(gutter, self.hidden(&shown));
        }
        tracks::ruler(canvas, gutter, area.cut_top(1), &edges);
        for run in shown.clone() {
            let (recording, mut name, mut rows) =
                (&self.app.recordings[run], names.cut_top(pitch), area.cut_top(pitch));
            self.name(canvas, name.cut_top(1), run);
            if pitch == 1 {
                tracks::lane(canvas, rows, recording, &tracks::summary(recording, &edges));
            } else {
                tracks::lane(canvas, rows.cut_top(1), recording, &tracks::merged(recording, &edges, tracks::is_queue));
                canvas.put(name, faint("    host"));
                tracks::lane(canvas, rows, recording, &tracks::merged(recording, &edges, tracks::is_host));
            }
        }
    }

    fn regions(&self, canvas: &mut Canvas, mut area: Rect) {
        let (comparison, cursor) = (self.comparison, &self.app.compare.regions);
        let is_wide = area.width >= WIDE;
        let runs = self
            .app
            .compare
            .runs
            .clone()
            .window(comparison.runs.len(), usize::from(area.width.saturating_sub(38) / 10).max(2));
        let width = if self.is_numbered {
            FIGURE
        } else {
            (self.label_width - 2).min(area.width.saturating_sub(40) / cells(runs.len())).max(FIGURE)
        };
        let title = |run: usize| if self.is_numbered { format!("run {}", run + 1) } else { self.labels[run].into() };
        let titles = Vec::from_iter(runs.clone().map(title));
        let mut columns = vec![text("region", 0)];
        columns.extend(titles.iter().map(|title| number(title, width)));
        columns.push(number("time gap", 9));
        let is_roomy = is_wide && area.width >= 90 + (width + 1) * cells(runs.len());
        columns
            .extend([text("", 20), number("bytes gap", 10), number("syncs gap", 10)].into_iter().filter(|_| is_roomy));
        let position = format!("{} of {}", (cursor.row + 1).min(comparison.regions.len()), comparison.regions.len());
        canvas.heading(&mut area, "Regions that differ most", faint(position));
        let table = Table::new(&columns, area.width, None);
        table.header(canvas, &mut area, None);
        let gap = |matched: &MatchedRegion, value: fn(&accscope_analysis::Counters) -> u64| {
            let values = || {
                (0..comparison.runs.len())
                    .map(|run| comparison.region(matched, run).map_or(0, |own| value(&own.counters)))
            };
            values().max().unwrap_or(0) - values().min().unwrap_or(0)
        };
        let widest = comparison.regions.first().map_or(0, |matched| gap(matched, |own| own.time_ns));
        let report = &comparison.runs[0].report;
        table.rows(canvas, area, cursor, comparison.regions.len(), |row| {
            let matched = &comparison.regions[row];
            let time = |run| {
                comparison
                    .region(matched, run)
                    .map_or(faint("absent"), |own| plain(units::nanoseconds(own.counters.time_ns)))
            };
            let time_gap = gap(matched, |own| own.time_ns);
            let mut cells = vec![plain(&matched.title)];
            cells.extend(runs.clone().map(time));
            cells.push(if time_gap > 0 { strong(units::nanoseconds(time_gap)) } else { faint("–") });
            cells.push(bar(time_gap, widest, 20, theme::CAUTION));
            cells.push(figure(report, "h2d_bytes", gap(matched, |own| own.moved_bytes()), units::bytes));
            cells.push(figure(report, "syncs", gap(matched, |own| own.syncs), units::count));
            cells
        });
    }
}
