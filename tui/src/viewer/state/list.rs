//! Selections in lists, and the sorted and filtered tables.

use crate::viewer::keys::Action;
use accscope_analysis::{Report, title};
use std::cell::Cell;
use std::cmp::Reverse;
use std::ops::Range;

#[derive(Clone, Default)]
pub struct Cursor {
    pub row: usize,
    /// The first row and the height of the last frame, so that the list scrolls only when it must.
    shown: Cell<(usize, usize)>,
}

impl Cursor {
    pub fn act(&mut self, action: Action, count: usize) {
        let page = self.shown.get().1.max(2) - 1;
        let row = match action {
            Action::Up => self.row.saturating_sub(1),
            Action::Down => self.row + 1,
            Action::PageUp => self.row.saturating_sub(page),
            Action::PageDown => self.row + page,
            Action::First => 0,
            Action::Last => count,
            Action::Select(row) => row,
            _ => self.row,
        };
        self.row = row.min(count.saturating_sub(1));
    }

    /// Moves there, with some of the rows before it in view.
    pub fn jump(&mut self, row: usize) {
        self.row = row;
        self.shown.set((row.saturating_sub(5), self.shown.get().1));
    }

    pub fn window(&self, count: usize, height: usize) -> Range<usize> {
        let top = self.shown.get().0.min(self.row).max((self.row + 1).saturating_sub(height));
        let top = top.min(count.saturating_sub(height));
        self.shown.set((top, height));
        top..count.min(top + height)
    }
}

/// The first row of a text that has no selection.
#[derive(Clone, Default)]
pub struct Scroll {
    top: Cell<usize>,
    height: Cell<usize>,
}

impl Scroll {
    pub fn act(&mut self, action: Action) {
        let (top, page) = (self.top.get(), self.height.get().max(2) - 1);
        self.top.set(match action {
            Action::Up => top.saturating_sub(1),
            Action::Down => top.saturating_add(1),
            Action::PageUp => top.saturating_sub(page),
            Action::PageDown => top.saturating_add(page),
            Action::First => 0,
            Action::Last => usize::MAX,
            _ => top,
        });
    }

    pub fn window(&self, count: usize, height: usize) -> Range<usize> {
        self.top.set(self.top.get().min(count.saturating_sub(height)));
        self.height.set(height);
        self.top.get()..count.min(self.top.get() + height)
    }
}

/// The first index after `from`, or before it, that passes, going round the ends.
pub fn find_round(count: usize, from: usize, forward: bool, passes: impl Fn(usize) -> bool) -> Option<usize> {
    let from = from.min(count);
    match forward {
        true => (from + 1..count).chain(0..count.min(from + 1)).find(|&at| passes(at)),
        false => (from..count).chain(0..from).rev().find(|&at| passes(at)),
    }
}

/// `query` is in lower case.
pub fn contains(text: &str, query: &str) -> bool {
    query.is_empty() || text.to_lowercase().contains(query)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    pub column: usize,
    pub ascending: bool,
}

#[derive(Clone, Copy)]
pub enum Subject {
    Regions,
    Variables,
    Findings,
}

impl Subject {
    fn count(self, report: &Report) -> usize {
        match self {
            Subject::Regions => report.regions.len(),
            Subject::Variables => report.variables.len(),
            Subject::Findings => report.findings.len(),
        }
    }

    /// The figures of a row, in the order of the screen's columns after the first.
    pub fn figures(self, report: &Report, item: usize) -> Vec<u64> {
        match self {
            Subject::Regions => {
                let region = &report.regions[item];
                let (own, latency) = (&region.counters, &region.latency);
                let typical = [latency.percentile(50.0), latency.percentile(99.0)];
                let rest = [own.h2d_bytes, own.d2h_bytes, own.launches, own.syncs, own.heap_peak_bytes];
                [&[own.time_ns, region.calls][..], &typical, &rest, &[own.scratch_peak_bytes]].concat()
            }
            Subject::Variables => {
                let own = &report.variables[item];
                let typical = [own.latency.percentile(50.0), own.latency.percentile(99.0), own.allocations];
                [&[own.transfer_ns, own.bytes, own.h2d_bytes, own.uploads, own.d2h_bytes, own.downloads][..], &typical]
                    .concat()
            }
            Subject::Findings => Vec::new(),
        }
    }

    fn text(self, report: &Report, item: usize) -> String {
        match self {
            Subject::Regions => {
                let region = &report.regions[item];
                let names = Vec::from_iter(region.variables.iter().map(|variable| variable.name.as_str()));
                format!("{} {} {}", title(&region.site), region.site.function, names.join(" "))
            }
            Subject::Variables => report.variables[item].name.clone(),
            Subject::Findings => {
                let own = &report.findings[item];
                let kind = own.kind;
                format!("{} {} {} {} {}", own.severity().name(), kind.name(), own.variable, own.location, own.message)
            }
        }
    }
}

#[derive(Clone)]
pub struct Listing {
    subject: Subject,
    pub cursor: Cursor,
    pub order: Order,
    /// Indexes into the report.
    pub rows: Vec<usize>,
}

impl Listing {
    pub fn new(subject: Subject) -> Listing {
        Listing { subject, cursor: Cursor::default(), order: Order { column: 1, ascending: false }, rows: Vec::new() }
    }

    pub fn selected(&self) -> Option<usize> {
        self.rows.get(self.cursor.row).copied()
    }

    pub fn select(&mut self, item: usize) {
        self.cursor.row = self.rows.iter().position(|&row| row == item).unwrap_or(0);
    }

    pub fn rebuild(&mut self, report: &Report, query: &str) {
        let (subject, selected) = (self.subject, self.selected());
        let passes = |&item: &usize| query.is_empty() || contains(&subject.text(report, item), query);
        self.rows = (0..subject.count(report)).filter(passes).collect();
        match (subject, self.order.column) {
            (Subject::Findings, _) | (Subject::Regions, 0) => {}
            (Subject::Variables, 0) => self.rows.sort_by_key(|&item| &report.variables[item].name),
            (_, column) => self.rows.sort_by_cached_key(|&item| Reverse(subject.figures(report, item)[column - 1])),
        }
        if self.order.ascending != (self.order.column == 0) {
            self.rows.reverse();
        }
        self.select(selected.unwrap_or(usize::MAX));
    }

    pub fn act(&mut self, action: Action, report: &Report, query: &str) {
        let columns = 1 + self.selected().map_or(1, |item| self.subject.figures(report, item).len());
        let column = match action {
            Action::Sort => (self.order.column + 1) % columns,
            Action::SortBy(column) => column,
            Action::Reverse => self.order.column,
            Action::NextMatch => return self.cursor.act(Action::Down, self.rows.len()),
            Action::PreviousMatch => return self.cursor.act(Action::Up, self.rows.len()),
            _ => return self.cursor.act(action, self.rows.len()),
        };
        self.order =
            Order { column, ascending: if column == self.order.column { !self.order.ascending } else { column == 0 } };
        self.rebuild(report, query);
        self.cursor.row = 0;
    }
}
