//! Reports as text for people.

mod calls;
mod comparison;
mod finding;
mod lines;
mod listing;
mod ranks;
mod report;
mod table;

use crate::words::{counted, percent, place, printable, ratio, title, variable_name};
use std::io::IsTerminal;
use std::os::fd::AsFd;
use unicode_width::UnicodeWidthStr;

const NARROWEST: usize = 60;

#[derive(Clone, Debug)]
pub struct TextOptions {
    pub color: bool,
    pub width: usize,
    /// Every row and note, not only those that matter most.
    pub all: bool,
    /// Also the measured time in the program's host code, which differs between two simulated runs.
    pub host_time: bool,
    /// Of each table, unless all are shown.
    pub most_rows: usize,
}

impl Default for TextOptions {
    fn default() -> TextOptions {
        TextOptions { color: false, width: 100, all: false, host_time: false, most_rows: usize::MAX }
    }
}

impl TextOptions {
    /// For a terminal: no wider than it is, and in colour unless `NO_COLOR` is set.
    pub fn for_stream(stream: &(impl IsTerminal + AsFd)) -> TextOptions {
        let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        let plain = TextOptions::default();
        let columns = terminal_size::terminal_size_of(stream).map_or(plain.width, |(width, _)| width.0.into());
        TextOptions { color: stream.is_terminal() && !declined, width: columns.clamp(NARROWEST, plain.width), ..plain }
    }

    fn bold(&self, text: &str) -> String {
        if self.color { format!("\x1b[1m{text}\x1b[0m") } else { text.into() }
    }

    fn limit(&self, rows: usize) -> usize {
        if self.all { usize::MAX } else { rows.min(self.most_rows) }
    }
}

/// How many items to show, and a line that counts the rest.
fn top<T>(items: &[T], limit: usize, noun: &str) -> (usize, String) {
    match items.len().saturating_sub(limit) {
        0 => (items.len(), String::new()),
        left => (limit, format!("and {}; --all shows them\n", counted(left as u64, &format!("more {noun}")))),
    }
}

/// Breaks lines between words, and not inside `code`. A word longer than `width` gets a line to itself.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.split('\n') {
        let mut in_code = false;
        let words = paragraph.split(|c| {
            in_code ^= c == '`';
            c == ' ' && !in_code
        });
        let mut line: Option<String> = None;
        for word in words.map(printable) {
            match &mut line {
                Some(line) if line.width() + 1 + word.width() <= width => *line += &format!(" {word}"),
                _ => lines.extend(line.replace(word.into_owned())),
            }
        }
        lines.extend(line);
    }
    lines
}

/// `lead`, then the text, with later lines indented to match.
fn hanging(lead: &str, text: &str, width: usize) -> String {
    let lines = wrap(text, width.saturating_sub(lead.width()).max(20));
    format!("{lead}{}\n", lines.join(&format!("\n{}", " ".repeat(lead.width()))))
}

#[test]
fn control_characters_become_text() {
    assert_eq!(printable("é\x1b[2J\n\u{9b}"), "é\\u{1b}[2J\\n\\u{9b}");
    assert_eq!(wrap("use `loop seq` here\x07", 12), ["use", "`loop seq`", "here\\u{7}"]);
}
