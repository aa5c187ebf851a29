//! Defects and advice, with the selected one explained as the report explains it.

use crate::viewer::draw::table::{Column, Table, number, text};
use crate::viewer::draw::{Canvas, Cut, Words, cells, describe, faint, plain, styled};
use crate::viewer::sources::without_tabs;
use crate::viewer::state::View;
use crate::viewer::{Recording, theme};
use accscope_analysis::{TextOptions, place};
use accscope_fix::Suggestion;
use accscope_trace::{Finding, units};
use ratatui::layout::Rect;

const COLUMNS: &[Column] = &[
    text("finding", 21),
    text("variable", 14),
    text("where", 0),
    number("times", 7),
    number("to save", 8),
    text("", 70).needing(150),
];

pub fn draw(canvas: &mut Canvas, mut area: Rect, recording: &Recording, view: &View) {
    let (report, listing) = (&recording.report, &view.findings);
    let Some(selected) = listing.selected() else {
        let why = match report.run.settings.get("checks").map(String::as_str) {
            _ if !report.findings.is_empty() => "No finding matches.",
            _ if !report.is_modelled() => {
                "No findings in the events. The simulator also checks every access to memory."
            }
            Some("off") => "No findings, but this run had checks=off.",
            _ => "No findings.",
        };
        return super::nothing(canvas, area, why);
    };
    let mut top = area.cut_top((cells(listing.rows.len()) + 1).min(area.height / 3));
    let table = Table::new(COLUMNS, top.width, None);
    table.header(canvas, &mut top, None);
    table.rows(canvas, top, &listing.cursor, listing.rows.len(), |row| {
        let finding = &report.findings[listing.rows[row]];
        vec![
            describe::finding_kind(finding),
            describe::ending(&finding.variable, table.width_of(1)),
            describe::ending(&place(&finding.location.file, finding.location.line), table.width_of(2)),
            describe::figure(report, "findings", finding.count, units::count),
            describe::figure(report, "findings", finding.wasted_ns, units::nanoseconds),
            describe::prose(&finding.message),
        ]
    });
    area.cut_top(u16::from(area.height > 20));

    let finding = &report.findings[selected];
    let text =
        report.render_finding(finding, &TextOptions { width: area.width.min(140).into(), ..TextOptions::default() });
    let width = area.width;
    let edit = recording.suggestion(selected);
    let lines = Vec::from_iter(
        coloured(&text, finding)
            .into_iter()
            .chain(edit.as_ref().as_ref().map(likely_edit).unwrap_or_default())
            .flat_map(|line| match line.width() > width {
                true => line.wrapped(width, 8),
                false => vec![line],
            }),
    );
    let shown = view.explanation.window(lines.len(), area.height.saturating_sub(1).into());
    let note =
        if shown.end < lines.len() { styled("→ for more", theme::CAUTION) } else { faint(report.finding_counts()) };
    let moment = recording
        .event_of(finding)
        .map(|event| format!(", at {}", units::nanoseconds(recording.events[event].host.start)));
    canvas.heading(
        &mut area,
        format!("{} of {}{}", listing.cursor.row + 1, listing.rows.len(), moment.unwrap_or_default()),
        note,
    );
    canvas.lines(&mut area, lines.into_iter().skip(shown.start));
}

fn likely_edit(suggestion: &Suggestion) -> Vec<Words> {
    let mut lines = vec![
        styled("likely edit", theme::GOOD)
            .plain(format!(": {}", suggestion.summary))
            .faint("; `accscope fix` tries it"),
    ];
    for hunk in &suggestion.hunks {
        lines.push(faint(format!("  {}", place(&hunk.file, hunk.line))));
        for (sign, text, style) in [('-', &hunk.old, theme::CAUTION), ('+', &hunk.new, theme::GOOD)] {
            lines.extend(text.lines().map(|line| styled(format!("  {sign} {}", without_tabs(line)), style)));
        }
    }
    lines
}

/// Colours a compiler-style message by the shape of its lines.
fn coloured(text: &str, finding: &Finding) -> Vec<Words> {
    let severity = theme::severity(finding.severity()).1;
    let language = crate::viewer::highlight::Language::of(&finding.location.file);
    let mut in_title = true;
    let colour = |(number, line): (usize, &str)| {
        let start = line.trim_start();
        let margin =
            line.find('|').filter(|&bar| line[..bar].bytes().all(|byte| byte == b' ' || byte.is_ascii_digit()));
        in_title &= margin.is_none() && !start.starts_with("-->") && !start.starts_with("= ");
        match (margin, line.split_once(": ")) {
            (_, Some((kind, message))) if number == 0 => styled(kind, severity).strong(": ").strong(message),
            _ if in_title => styled(line, theme::STRONG),
            (Some(bar), _) if line[..bar].trim().is_empty() => {
                let marks = &line[bar + 1..];
                faint(&line[..=bar]).and(marks, if marks.contains('^') { severity } else { theme::ACCENT })
            }
            (Some(bar), _) => {
                let mut words = faint(&line[..=bar]);
                language.scan(&line[bar + 1..], Default::default(), |piece, style| {
                    words = std::mem::take(&mut words).and(piece, style)
                });
                words
            }
            (None, Some((label, rest))) if start.starts_with("= ") => {
                styled(label, if start.starts_with("= help") { theme::GOOD } else { theme::ACCENT })
                    .plain(": ")
                    .plain(rest)
            }
            _ => plain(line),
        }
    };
    text.lines().enumerate().map(colour).collect()
}
