//! The user's code, with the time and bytes of each directive and line in the margin.

use super::WIDE;
use crate::viewer::draw::table::{Table, number, text};
use crate::viewer::draw::{Canvas, Cut, Words, bar, code, describe, faint, plain, styled};
use crate::viewer::keys::Action;
use crate::viewer::sources::Mark;
use crate::viewer::state::{Cursor, View};
use crate::viewer::{Recording, theme};
use accscope_analysis::{Line, counted, percent, place};
use accscope_trace::units;
use ratatui::layout::Rect;

pub fn draw(canvas: &mut Canvas, mut area: Rect, recording: &Recording, view: &View) {
    let (files, place) = (&recording.sources.files, &view.source);
    let Some(source) = files.get(place.file) else {
        return super::nothing(
            canvas,
            area,
            "This trace carries no source. Regions has each directive's file and line.",
        );
    };
    if files.len() > 1 && area.width >= WIDE {
        file_list(canvas, area.cut_right(38), recording, place.file);
        area.cut_right(2);
    }
    selected_line(canvas, area.cut_bottom(if area.height > 30 { 5 } else { 3 }), recording, view);
    let note = if files.len() > 1 { format!("file {} of {}", place.file + 1, files.len()) } else { String::new() };
    let path = if plain(&source.path).width() + 20 > area.width {
        accscope_analysis::place(&source.path, 0)
    } else {
        source.path.clone()
    };
    canvas.heading(&mut area, path, faint(note));
    let (digits, unmarked) = (source.lines.len().to_string().len(), Mark::default());
    let gauge = if area.width >= 100 { 8 } else { 2 };
    for row in place.line.window(source.lines.len(), area.height.into()) {
        let mark = source.marks.get(&(row as u32 + 1)).unwrap_or(&unmarked);
        let number = format!("{:digits$}", row + 1);
        let number = match row == place.line.row {
            true => styled("▶", theme::HEADING).and(number, theme::SELECTED),
            false => plain(" ").faint(number),
        };
        let mut words = margin(recording, mark, gauge).then(number).faint("│");
        words = words.then(code::highlighted(source, row).split_at(place.shift).1);
        if let Some(scheduled) = &mark.schedule {
            let note = styled(
                format!("  ◀ {}", scheduled.schedule),
                if scheduled.parallel { theme::FAINT } else { theme::CAUTION },
            );
            if words.width() + note.width() <= area.width {
                words = words.then(note);
            }
        }
        let line = canvas.line(&mut area, words);
        canvas.on_click(line, Action::Select(row));
    }
}

fn margin(recording: &Recording, mark: &Mark, gauge: u16) -> Words {
    let (time, moved) = match (mark.region, &mark.cost) {
        (Some(_), _) => (plain(units::nanoseconds(mark.time_ns)), (mark.bytes, theme::BYTES)),
        (None, Some(line)) => (faint(units::nanoseconds(mark.longest_ns())), (line.bytes(), theme::FAINT)),
        (None, None) => (Words::default(), (0, theme::PLAIN)),
    };
    let moved = if moved.0 > 0 { styled(units::bytes(moved.0), moved.1) } else { Words::default() };
    let severity = mark.finding.map(|finding| theme::severity(recording.report.findings[finding].severity()));
    let (symbol, style) = severity.unwrap_or((" ", theme::PLAIN));
    let heat = bar(mark.longest_ns(), recording.sources.longest_ns, gauge, theme::TIME);
    time.right(7).plain(" ").then(heat).then(moved.right(9)).plain(" ").and(symbol, style)
}

fn cost(line: &Line) -> String {
    let time = |ns, place| (ns > 0).then(|| format!("{} {place}", units::nanoseconds(ns)));
    let facts = [
        time(line.time_ns, "on the device"),
        time(line.host_ns, "in host code, measured"),
        line.coalescing().map(|used| format!("{:.0}% of {} used", 100.0 * used, units::bytes(line.bytes()))),
        line.idle_lanes().map(|idle| format!("{:.0}% of lanes idle", 100.0 * idle)),
    ];
    Vec::from_iter(facts.into_iter().flatten()).join(", ")
}

fn selected_line(canvas: &mut Canvas, mut area: Rect, recording: &Recording, view: &View) {
    let (report, line) = (&recording.report, view.source.line.row as u32 + 1);
    canvas.heading(&mut area, format!("Line {line}"), faint("the margin shows time and bytes moved"));
    let mark = recording.sources.files[view.source.file].marks.get(&line);
    let mut lines = Vec::new();
    if let Some(region) = view.source_region(recording).map(|region| &report.regions[region]) {
        let own = &region.counters;
        let time = format!("{} ({})", units::nanoseconds(own.time_ns), percent(own.time_ns, report.totals.time_ns));
        let mut facts = vec![format!(": {time} in {}", counted(region.calls, "call"))];
        facts.extend((own.h2d_bytes > 0).then(|| format!("{} up", units::bytes(own.h2d_bytes))));
        facts.extend((own.d2h_bytes > 0).then(|| format!("{} down", units::bytes(own.d2h_bytes))));
        facts.extend(region.schedule.filter(|schedule| schedule.gangs > 0).map(describe::schedule));
        lines.push(styled(&region.site.construct, theme::ACCENT).plain(facts.join(", ")).clipped(area.width));
    }
    lines.extend(mark.and_then(|mark| mark.cost.as_ref()).map(|line| plain(cost(line)).clipped(area.width)));
    let scheduled = mark.and_then(|mark| mark.schedule.as_ref());
    lines.extend(scheduled.map(|scheduled| describe::scheduled_loop(scheduled).clipped(area.width)));
    if let Some(finding) = mark.and_then(|mark| mark.finding) {
        lines.truncate(usize::from(area.height).saturating_sub(1));
        let finding = describe::finding(&report.findings[finding]);
        lines.extend(if area.height > 2 { finding.wrapped(area.width, 2) } else { vec![finding] });
    }
    canvas.lines(&mut area, lines);
}

fn file_list(canvas: &mut Canvas, mut area: Rect, recording: &Recording, current: usize) {
    canvas.heading(&mut area, "Files", Words::default());
    let (files, columns) = (&recording.sources.files, [text("", 0), number("", 8)]);
    let (table, mut cursor) = (Table::new(&columns, area.width, None), Cursor::default());
    cursor.jump(current);
    for file in cursor.window(files.len(), area.height.into()) {
        let time = files[file].time_ns;
        let cells = vec![
            plain(place(&files[file].path, 0)),
            describe::figure(&recording.report, "time_ns", time, units::nanoseconds),
        ];
        let row = table.row(canvas, &mut area, cells, file == current);
        canvas.on_click(row, Action::ShowFile(file));
    }
}
