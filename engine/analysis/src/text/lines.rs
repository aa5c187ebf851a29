//! The inside of kernels as text: the costliest lines, and the arrays on the heap and in scratch.

use super::table::{Table, Unit};
use super::{TextOptions, percent, place, top};
use crate::{Line, Report};
use std::cmp::Reverse;

const ROWS: usize = 8;
const LONGEST_EXCERPT: usize = 44;

fn percentage(share: Option<f64>) -> String {
    share.map_or(String::new(), |share| format!("{:.0}%", 100.0 * share))
}

impl Report {
    fn excerpt(&self, line: &Line, options: &TextOptions) -> String {
        let text = self.source_line(&line.location.file, line.location.line).unwrap_or_default();
        let room = LONGEST_EXCERPT.min(options.width.saturating_sub(64));
        Vec::from_iter(text.split_whitespace()).join(" ").chars().take(room).collect()
    }

    pub(super) fn line_table(&self, options: &TextOptions) -> String {
        let mut inside = Vec::from_iter(self.lines.iter().filter(|line| line.work.instructions > 0));
        inside.sort_by_key(|line| Reverse(line.kernel_ns()));
        let whole = inside.iter().fold(0, |sum: u64, line| sum.saturating_add(line.kernel_ns()));
        let is_shown = |line: &&Line| {
            if options.all {
                line.kernel_ns() > 0
            } else {
                line.kernel_ns() > whole / 100 && whole > self.active_ns / 20
            }
        };
        let lines = Vec::from_iter(inside.into_iter().filter(is_shown));
        if lines.is_empty() {
            return String::new();
        }
        let (shown, rest) = top(&lines, options.limit(ROWS), "line");
        let table = Table::new(&lines[..shown])
            .text("in kernels", |line| place(&line.location.file, line.location.line))
            .figure("time", |line| Unit::Time.cell(Some(line.kernel_ns())))
            .figure("%", |line| percent(line.kernel_ns(), whole))
            .optional("bytes", |line| Unit::Bytes.cell(Some(line.bytes())))
            .figure("used", |line| percentage(line.coalescing()))
            .figure("idle lanes", |line| percentage(line.idle_lanes()))
            .text("", |line| self.excerpt(line, options));
        table.render(options) + &rest
    }

    pub(super) fn host_line_table(&self, options: &TextOptions) -> String {
        let mut lines = Vec::from_iter(self.lines.iter().filter(|line| line.host_ns > 0));
        let whole = lines.iter().fold(0, |sum: u64, line| sum.saturating_add(line.host_ns));
        if !options.host_time || whole <= self.active_ns / 10 {
            return String::new();
        }
        lines.retain(|line| options.all || line.host_ns > whole / 20);
        lines.sort_by_key(|line| Reverse(line.host_ns));
        let table = Table::new(&lines)
            .text("in host code", |line| place(&line.location.file, line.location.line))
            .figure("measured", |line| Unit::Time.cell(Some(line.host_ns)))
            .figure("%", |line| percent(line.host_ns, whole))
            .text("", |line| self.excerpt(line, options));
        if lines.is_empty() { String::new() } else { table.render(options) }
    }

    pub(super) fn temporary_table(&self, options: &TextOptions) -> String {
        let on_heap = self.kernels().flat_map(|(_, kernel)| &kernel.heap_arrays);
        let on_heap = on_heap.map(|it| (it.names.join(", "), it.location.clone(), it.largest_request, it.calls));
        let in_scratch = self.regions.iter().flat_map(|region| {
            region.scratch.iter().map(|(name, bytes)| (name.clone(), region.site.location(), *bytes, 0))
        });
        let mut rows = Vec::from_iter(on_heap.chain(in_scratch));
        if rows.is_empty() {
            return String::new();
        }
        rows.sort_by_key(|&(_, _, bytes, calls)| Reverse(bytes.saturating_mul(calls.max(1))));
        let (shown, rest) = top(&rows, options.limit(ROWS), "temporary array");
        let table = Table::new(&rows[..shown])
            .text("temporary", |(name, ..)| super::variable_name(name).into())
            .text("at", |(_, at, ..)| place(&at.file, at.line))
            .figure("scratch", |&(_, _, bytes, calls)| Unit::Bytes.cell(Some(bytes * u64::from(calls == 0))))
            .figure("heap, each", |&(_, _, bytes, calls)| Unit::Bytes.cell(Some(bytes * u64::from(calls > 0))))
            .figure("mallocs", |&(.., calls)| Unit::Count.cell(Some(calls)));
        table.render(options) + &rest
    }
}
