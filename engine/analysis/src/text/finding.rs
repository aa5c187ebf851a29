//! A finding in the shape of a compiler's message, with lines from the source that the trace carries.

use super::{TextOptions, printable, wrap};
use crate::Report;
use accscope_trace::{Finding, Location, Severity, StackFrame, Step, units};
use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use std::collections::BTreeMap;
use std::ops::Range;
use unicode_width::UnicodeWidthStr;

/// The gutter, and `= help: `.
const FOOTER_INDENT: usize = 14;

/// Stands on both sides of a label's index. It is among the characters that `printable` escapes, so no text has it.
const PLACEHOLDER: char = '\u{fffc}';
const NARROWEST_LABEL: usize = 36;

/// The marked lines of one file, cleaned for a terminal. The others are blank, and folded away.
struct Excerpt {
    text: String,
    first_line: usize,
    spans: BTreeMap<u32, Range<usize>>,
}

impl Excerpt {
    /// `caret`: the line and the column near which the guilty variable stands.
    fn new(source: &str, lines: &[u32], variable: &str, caret: (u32, u32)) -> Option<Excerpt> {
        let (first, last) = (*lines.iter().min()?, *lines.iter().max()?);
        let (mut text, mut spans) = (String::new(), BTreeMap::new());
        let numbered = source.trim_start_matches('\u{feff}').lines().zip(1..);
        for (line, number) in numbered.skip(first as usize - 1).take_while(|(_, number)| *number <= last) {
            if lines.iter().any(|marked| marked.abs_diff(number) <= 2) {
                let line = printable(line.replace('\t', "    ").trim_end()).into_owned();
                let span =
                    mark(&line, variable, Some(caret.1 as usize).filter(|&column| column > 0 && number == caret.0));
                spans.insert(number, text.len() + span.start..text.len() + span.end);
                text += &line;
            }
            text.push('\n');
        }
        Some(Excerpt { text, first_line: first as usize, spans })
    }
}

/// The variable where it stands once on the line or nearest to a column, and otherwise the whole line.
fn mark(line: &str, variable: &str, column: Option<usize>) -> Range<usize> {
    let (lower, variable) = (line.to_ascii_lowercase(), variable.to_ascii_lowercase());
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    let uses = |name: &str| {
        let spans = lower.match_indices(name).map(|(start, found)| start..start + found.len());
        let is_whole =
            |it: &Range<usize>| !lower[..it.start].ends_with(in_name) && !lower[it.end..].starts_with(in_name);
        Vec::from_iter(spans.filter(|span| !span.is_empty()).filter(is_whole))
    };
    let whole = line.len() - line.trim_start().len()..line.len();
    match (column, &uses(&variable)[..]) {
        (_, [only]) => only.clone(),
        // Subscripts may stand between the parts of a member's name.
        (Some(column), found) => {
            let roots = uses(variable.split(|it| !in_name(it)).next().unwrap_or_default());
            let spans = if found.is_empty() { &roots } else { found };
            spans.iter().min_by_key(|span| (span.start + 1).abs_diff(column)).cloned().unwrap_or(whole)
        }
        (None, _) => whole,
    }
}

/// Puts a label in place of its index, on as many lines as it needs: the renderer's own labels have only one.
fn with_label(line: &str, labels: &[String], width: usize) -> Option<String> {
    let (marks, rest) = line.split_once(PLACEHOLDER)?;
    let (index, style_reset) = rest.split_once(PLACEHOLDER)?;
    let label = labels.get(index.parse::<usize>().ok()?)?;
    let mut pieces = marks.split('\x1b');
    let first = pieces.next()?;
    let visible = first.to_owned() + &String::from_iter(pieces.filter_map(|piece| Some(piece.split_once('m')?.1)));
    let (bar, start, end) = (visible.find('|')?, visible.find(['^', '-'])?, visible.width());
    let fits_beside = end + label.width().min(NARROWEST_LABEL) <= width;
    let column = if fits_beside { end } else { start.min(width.saturating_sub(NARROWEST_LABEL)) }.max(bar + 2);
    let mut lines = wrap(label, width.saturating_sub(column).max(NARROWEST_LABEL)).into_iter();
    let beside = if fits_beside { lines.next()? } else { String::new() };
    let style = marks.rfind('\x1b').map_or("", |escape| marks[escape..].trim_end());
    let gutter = &marks[..=marks.find('|')?];
    let indent = " ".repeat(column - bar - 1);
    let below =
        lines.filter(|text| !text.is_empty()).map(|text| format!("\n{gutter}{indent}{style}{text}{style_reset}"));
    Some(format!("{marks}{beside}").trim_end().to_owned() + style_reset + &String::from_iter(below))
}

/// The way to the function that holds the finding, if it was called.
fn callers(finding: &Finding) -> Option<String> {
    const MOST_SHOWN: usize = 6;
    let (innermost, callers) = finding.stack.split_first().filter(|(_, callers)| !callers.is_empty())?;
    let call = |it: &StackFrame| format!("`{}` ({})", it.function, super::place(&it.location.file, it.location.line));
    let more = (callers.len() > MOST_SHOWN).then(|| format!("{} more", callers.len() - MOST_SHOWN));
    let calls = Vec::from_iter(callers.iter().take(MOST_SHOWN).map(call).chain(more));
    Some(format!("in `{}`, called from {}", innermost.function, calls.join(", from ")))
}

/// What a group holds besides its first finding.
fn others(findings: &[&Finding]) -> Option<String> {
    const MOST_NAMED: usize = 8;
    let (first, rest) = findings.split_first().filter(|(_, rest)| !rest.is_empty())?;
    let name = |it: &&Finding| {
        let kind = (it.kind != first.kind).then(|| format!("{} of", it.kind.name()));
        let variable = (!it.variable.is_empty()).then(|| format!("`{}`", it.variable));
        let place = (it.location != first.location).then(|| format!("at {}", it.location));
        Vec::from_iter([kind, variable, place].into_iter().flatten()).join(" ")
    };
    let more = rest.len().checked_sub(MOST_NAMED).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    Some(format!(
        "with the same cause: {}",
        Vec::from_iter(rest.iter().take(MOST_NAMED).map(name).chain(more)).join(", ")
    ))
}

impl Report {
    pub fn render_finding(&self, finding: &Finding, options: &TextOptions) -> String {
        self.render_group(&[finding], options)
    }

    /// The first finding, with what all of them cost.
    pub(super) fn render_group(&self, findings: &[&Finding], options: &TextOptions) -> String {
        let wasted_bytes = findings.iter().fold(0, |sum: u64, it| sum.saturating_add(it.wasted_bytes));
        let finding =
            &Finding { wasted_bytes, wasted_ns: crate::findings::groups::saving_ns(findings), ..findings[0].clone() };
        let severity = finding.severity();
        let level = match severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let lead = severity.name().len() + finding.kind.name().len() + "[]: ".len();
        let title = wrap(&finding.message, options.width.saturating_sub(lead).max(30)).join("\n");
        let mut group = Group::with_title(level.secondary_title(title).id(finding.kind.name()));

        let number = |(index, step): (usize, &Step)| match finding.steps.len() {
            1 => step.clone(),
            _ => Step { location: step.location.clone(), text: format!("({}) {}", index + 1, step.text) },
        };
        let mut steps: Vec<Step> = finding.steps.iter().enumerate().map(number).collect();
        if steps.iter().all(|step| step.location != finding.location) {
            steps.push(Step { location: finding.location.clone(), text: String::new() });
        }
        let has_source = |place: &Location| self.source_line(&place.file, place.line).is_some();
        let (shown, unshown): (Vec<_>, Vec<_>) = steps.iter().partition(|step| has_source(&step.location));

        if !has_source(&finding.location) && !finding.location.file.is_empty() {
            let origin = Origin::path(printable(&finding.location.file));
            group = group.element(origin.line(finding.location.line as usize));
        }
        let mut files: Vec<&str> = shown.iter().map(|step| step.location.file.as_str()).collect();
        files.sort_by_key(|file| (*file != finding.location.file, *file));
        files.dedup();
        let mut labels = Vec::new();
        for file in files {
            let steps: Vec<&Step> = shown.iter().copied().filter(|step| step.location.file == file).collect();
            group = group.elements(self.snippet(finding, file, &steps, &mut labels));
        }

        let mut footers = Vec::new();
        for step in unshown.into_iter().filter(|step| !step.text.is_empty()) {
            let place = if step.location.file.is_empty() { String::new() } else { format!(", at {}", step.location) };
            footers.push((Level::NOTE, format!("{}{place}", step.text)));
        }
        footers.extend(callers(finding).map(|callers| (Level::NOTE, callers)));
        footers.extend(others(findings).map(|others| (Level::NOTE, others)));
        footers.extend(self.cost_of(finding).map(|cost| (Level::NOTE, cost)));
        footers.extend((!finding.help.is_empty()).then(|| (Level::HELP, finding.help.clone())));
        let footer_width = options.width.saturating_sub(FOOTER_INDENT).max(30);
        let footers = footers.into_iter().map(|(level, text)| level.message(wrap(&text, footer_width).join("\n")));

        let renderer = if options.color { Renderer::styled() } else { Renderer::plain() };
        let rendered = renderer.term_width(options.width.max(140)).render(&[group.elements(footers)]);
        rendered.lines().map(|line| with_label(line, &labels, options.width).unwrap_or(line.into()) + "\n").collect()
    }

    /// Each marked line gets a placeholder for its label, which is an index into `labels`.
    fn snippet<'a>(
        &self,
        finding: &Finding,
        file: &'a str,
        steps: &[&Step],
        labels: &mut Vec<String>,
    ) -> Option<Snippet<'a, Annotation<'a>>> {
        let lines: Vec<u32> = steps.iter().map(|step| step.location.line).collect();
        let caret = if file == finding.location.file { (finding.location.line, finding.column) } else { (0, 0) };
        let excerpt = Excerpt::new(self.source(file)?, &lines, &finding.variable, caret)?;
        let mut annotations = Vec::new();
        for (line, span) in &excerpt.spans {
            let here = || steps.iter().filter(|step| step.location.line == *line);
            let Some(first) = here().next() else { continue };
            let kind =
                if first.location == finding.location { AnnotationKind::Primary } else { AnnotationKind::Context };
            annotations.push(kind.span(span.clone()).label(format!("{PLACEHOLDER}{}{PLACEHOLDER}", labels.len())));
            labels.push(Vec::from_iter(here().map(|step| step.text.as_str())).join("\n"));
        }
        Some(
            Snippet::source(excerpt.text).line_start(excerpt.first_line).path(printable(file)).annotations(annotations),
        )
    }

    /// How often it happened, and what a fix would save.
    fn cost_of(&self, finding: &Finding) -> Option<String> {
        let repeats = (finding.count > 1).then(|| format!("happened {} times", units::count(finding.count)));
        let basis = if self.is_modelled() { "modelled " } else { "" };
        let time = format!(
            "{} ({} of the {basis}time)",
            units::nanoseconds(finding.wasted_ns),
            super::percent(finding.wasted_ns.min(self.active_ns), self.active_ns)
        );
        let saving = match (finding.wasted_bytes, finding.wasted_ns) {
            (0, 0) => None,
            (0, _) => Some(format!("up to {time} to be saved")),
            (bytes, 0) => Some(format!("{} to be saved", units::bytes(bytes))),
            (bytes, _) => Some(format!("{} and {time} to be saved", units::bytes(bytes))),
        };
        let parts: Vec<String> = repeats.into_iter().chain(saving).collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}
