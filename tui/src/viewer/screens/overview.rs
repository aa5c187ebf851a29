//! Where the time and the bytes went, and which line to change.

use super::WIDE;
use crate::viewer::draw::describe::{self, figure};
use crate::viewer::draw::table::{Table, number, text};
use crate::viewer::draw::{Canvas, Cut, Words, bar, cells, code, faint, plain, strong, styled, tracks};
use crate::viewer::index::Activity;
use crate::viewer::keys::Action;
use crate::viewer::screen::Screen;
use crate::viewer::state::{App, Pick, Window};
use crate::viewer::{Recording, theme};
use accscope_analysis::{Report, counted, percent, variable_name};
use accscope_trace::{Severity, units};
use ratatui::layout::Rect;
use std::cmp::Reverse;

pub fn draw(canvas: &mut Canvas, mut area: Rect, app: &App) {
    let (recording, overview) = (app.recording(), &app.view().overview);
    let report = &recording.report;
    if let Some(problem) = report.problem().filter(|_| !app.is_live) {
        canvas.paragraph(&mut area, styled("Incomplete: ", theme::BAD.patch(theme::STRONG)).plain(problem));
    }
    if report.regions.is_empty() && report.findings.is_empty() {
        return super::nothing(canvas, area, "No OpenACC directive or call has run.");
    }
    let gap = u16::from(area.height > 25);
    let mut top = area.cut_top(7 + gap);
    time(canvas, top.cut_left(top.width * 11 / 20), report);
    top.cut_left(2);
    data(canvas, top, report);
    if area.height > 24 {
        whole_run(canvas, area.cut_top(5), recording);
    }
    let has_source = !recording.sources.files.is_empty();
    let mut line = match area.width >= WIDE {
        _ if !has_source => area.cut_bottom(if report.findings.is_empty() { 0 } else { 4 }),
        true => area.cut_right(area.width * 9 / 20),
        false => {
            let lists = cells(report.regions.len() + report.findings.len().max(1)) + 3 + 2 * gap;
            area.cut_bottom((area.height / 3).max(4).max(area.height.saturating_sub(lists)))
        }
    };
    line.cut_left(if line.x > area.x { 2 } else { 0 });

    let room = usize::from(area.height.saturating_sub(3 + 2 * gap));
    let findings = report.findings.len().min((room / 2).max(room.saturating_sub(report.regions.len())));
    let mut regions = Vec::from_iter(0..report.regions.len());
    regions.sort_by_key(|&region| Reverse(report.regions[region].counters.time_ns));
    regions.truncate(room.saturating_sub(findings.max(1)));
    // An error matters more than any time, so errors come first and have the selection.
    let errors_first = report.count(Severity::Error) > 0;
    let mut sections = [
        Vec::from_iter(regions.into_iter().map(Pick::Region)),
        Vec::from_iter(varied_findings(report, findings).into_iter().map(Pick::Finding)),
    ];
    sections.rotate_left(errors_first.into());
    overview.rows.replace(sections.concat());
    let mut first_row = 0;
    for (rows, are_findings) in sections.iter().zip([errors_first, !errors_first]) {
        let section = area.cut_top(cells(rows.len()).max(are_findings.into()) + 1 + u16::from(!are_findings) + gap);
        list(canvas, section, report, rows, are_findings, (first_row, overview.pick()));
        first_row += rows.len();
    }
    overview.pick().into_iter().for_each(|pick| guilty_line(canvas, line, recording, pick));
}

/// In the report's order. The first of each kind is chosen ahead of the rest, so that one habit does not hide the others.
fn varied_findings(report: &Report, most: usize) -> Vec<usize> {
    let mut seen = std::collections::HashSet::new();
    let (firsts, repeats): (Vec<_>, Vec<_>) =
        (0..report.findings.len()).partition(|&at| seen.insert(report.findings[at].kind));
    let mut chosen = Vec::from_iter(firsts.into_iter().chain(repeats).take(most));
    chosen.sort();
    chosen
}

fn time(canvas: &mut Canvas, mut area: Rect, report: &Report) {
    let (totals, whole) = (&report.totals, report.active_ns);
    let mut note = strong(units::nanoseconds(whole)).faint(format!(" {}", report.basis()));
    // The rest of a measured run is start-up and the program's own host code.
    if report.elapsed_ns - report.elapsed_ns / 50 > whole {
        note = note.faint(format!(", of {}", units::nanoseconds(report.elapsed_ns)));
    }
    canvas.heading(&mut area, "Time", note);
    let work = [totals.kernel_ns, totals.transfer_ns(), totals.allocation_ns];
    let rest = work.into_iter().fold(whole, u64::saturating_sub);
    // The rest also holds the copies within the device.
    let rest_name = if totals.copy_ns > rest / 10 { "other" } else { "overhead" };
    let parts = [
        (Activity::Kernel, "kernels", "kernel_ns", totals.kernel_ns),
        (Activity::Upload, "uploads", "upload_ns", totals.upload_ns),
        (Activity::Download, "downloads", "download_ns", totals.download_ns),
        (Activity::Allocation, "allocation", "allocation_ns", totals.allocation_ns),
        (Activity::Other, rest_name, "elapsed_ns", rest),
        (Activity::Wait, "host waits", "wait_ns", totals.wait_ns),
    ];
    for (activity, name, field, ns) in parts {
        let (symbol, style) = theme::activity(activity);
        let figures = figure(report, field, ns, units::nanoseconds)
            .right(8)
            .then(faint(if ns > 0 { percent(ns, whole) } else { String::new() }).right(5));
        let words = styled(symbol, style).then(plain(format!(" {name}")).padded(11)).then(figures).plain(" ");
        let room = area.width.saturating_sub(words.width());
        let length = match activity {
            Activity::Wait if ns > 0 => faint("meanwhile"),
            _ => bar(ns, whole, room, style),
        };
        canvas.line(&mut area, words.then(length));
    }
}

fn data(canvas: &mut Canvas, mut area: Rect, report: &Report) {
    let totals = &report.totals;
    let launches = report.knows("launches").then(|| faint(counted(totals.launches, "launch")));
    canvas.heading(&mut area, "Data", launches.unwrap_or_default());
    let row = |name: &str, field: &str, value: u64, note: String| {
        let note = if value > 0 && report.knows(field) { faint(format!(" {note}")) } else { Words::default() };
        plain(name).padded(10).then(figure(report, field, value, units::bytes).right(9)).then(note)
    };
    let of = |limit: u64| if limit > 0 { format!("of {}", units::bytes(limit)) } else { String::new() };
    let mut heap = row("heap peak", "heap_peak_bytes", totals.heap_peak_bytes, of(report.run.heap_bytes));
    if totals.heap_failures > 0 {
        heap = heap.plain(" ✗").with(theme::BAD);
    }
    let most_moved = report.variables.first().filter(|variable| variable.moved_bytes() > 0).map(|variable| {
        let moved = row("most moved", "h2d_bytes", variable.moved_bytes(), String::new());
        let name = describe::ending(variable_name(&variable.name), area.width.saturating_sub(moved.width()));
        moved.then(name.with(theme::STRONG))
    });
    let lines = [
        row("uploaded", "h2d_bytes", totals.h2d_bytes, counted(totals.uploads, "time")),
        row("downloaded", "d2h_bytes", totals.d2h_bytes, counted(totals.downloads, "time")),
        most_moved.unwrap_or_else(|| row("most moved", "h2d_bytes", 0, String::new())),
        row("memory", "memory_peak_bytes", report.memory_peak_bytes, of(report.run.memory_bytes)),
        heap,
        row("scratch", "scratch_peak_bytes", totals.scratch_peak_bytes, String::new()),
    ];
    canvas.lines(&mut area, lines);
}

fn whole_run(canvas: &mut Canvas, mut area: Rect, recording: &Recording) {
    canvas.on_click(area, Action::Show(Screen::Timeline));
    canvas.heading(&mut area, recording.scope(), tracks::legend());
    let mut names = area.cut_left(8);
    let edges = Window::default().edges(recording.extent(), area.width);
    tracks::ruler(canvas, names.cut_top(1), area.cut_top(1), &edges);
    for (name, passes) in [("host", tracks::is_host as fn(_) -> _), ("device", tracks::is_queue)] {
        canvas.line(&mut names, plain(name));
        tracks::lane(canvas, area.cut_top(1), recording, &tracks::merged(recording, &edges, passes));
    }
}

fn list(
    canvas: &mut Canvas,
    mut area: Rect,
    report: &Report,
    rows: &[Pick],
    are_findings: bool,
    (first_row, selected): (usize, Option<Pick>),
) {
    const REGIONS: &[crate::viewer::draw::table::Column] =
        &[text("region", 0), number("time", 8), number("", 4), text("", 10), number("calls", 7), number("moved", 9)];
    let kinds = report.findings.iter().map(|finding| describe::finding_kind(finding).width());
    let findings = [text("", kinds.max().unwrap_or(1)), text("", 0)];
    let table = Table::new(if are_findings { &findings } else { REGIONS }, area.width, None);
    if are_findings {
        canvas.heading(&mut area, "Top findings", faint(report.finding_counts()));
        if report.findings.is_empty() {
            canvas.put(area, styled("  ✓ ", theme::GOOD).plain("none"));
        }
    } else {
        canvas.heading(&mut area, "Top regions", faint(format!("{} of {}", rows.len(), report.regions.len())));
        table.header(canvas, &mut area, None);
    }
    for (&pick, row) in rows.iter().zip(first_row..) {
        let cells = match pick {
            Pick::Finding(finding) => {
                let finding = &report.findings[finding];
                vec![describe::finding_kind(finding), describe::prose(&finding.message)]
            }
            Pick::Region(region) => {
                let (region, whole) = (&report.regions[region], report.totals.time_ns);
                let own = &region.counters;
                vec![
                    describe::site(&region.site),
                    plain(units::nanoseconds(own.time_ns)),
                    faint(percent(own.time_ns, whole)),
                    bar(own.time_ns, whole, 10, theme::TIME),
                    figure(report, "calls", region.calls, units::count),
                    figure(report, "h2d_bytes", own.moved_bytes(), units::bytes),
                ]
            }
        };
        let place = table.row(canvas, &mut area, cells, Some(pick) == selected);
        canvas.on_click(place, Action::Select(row));
    }
}

fn guilty_line(canvas: &mut Canvas, mut area: Rect, recording: &Recording, pick: Pick) {
    let report = &recording.report;
    let (location, finding) = match pick {
        Pick::Finding(finding) => (report.findings[finding].location.clone(), report.findings.get(finding)),
        Pick::Region(region) => {
            let region = &report.regions[region];
            (region.site.location(), report.findings.iter().find(|finding| finding.site == Some(region.id)))
        }
    };
    canvas.on_click(area, Action::FollowTo(Screen::Source));
    canvas.heading(&mut area, describe::source_title(&location), Words::default());
    if let Some(finding) = finding {
        let mut lines = if area.height > 11 || area.height > 5 && matches!(pick, Pick::Finding(_)) {
            describe::finding(finding).wrapped(area.width, 2)
        } else {
            Vec::new()
        };
        if !finding.help.is_empty() {
            lines.extend(styled("Fix: ", theme::GOOD).then(describe::prose(&finding.help)).wrapped(area.width, 2));
        }
        let mut advice = area.cut_bottom(cells(lines.len()).min(area.height.saturating_sub(1)));
        area.cut_bottom(u16::from(area.height > 8));
        canvas.lines(&mut advice, lines);
    }
    code::excerpt(canvas, area, recording, &location);
}
