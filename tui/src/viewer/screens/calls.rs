//! The call tree, with the cost of everything below each function.

use crate::viewer::Recording;
use crate::viewer::draw::describe::{ending, figure};
use crate::viewer::draw::table::{Column, Table, number, text};
use crate::viewer::draw::{Canvas, faint, plain};
use crate::viewer::state::View;
use accscope_analysis::{CallOrder, percent};
use accscope_trace::units::{bytes, count, nanoseconds};
use ratatui::layout::Rect;

const FIGURES: [Column; 8] = [
    text("at", 18),
    number("time", 8),
    number("%", 4),
    number("on device", 9).needing(110),
    number("host code", 9),
    number("up", 9),
    number("down", 9),
    number("launches", 9).needing(125),
];

pub fn draw(canvas: &mut Canvas, mut area: Rect, recording: &Recording, view: &View) {
    let (report, calls) = (&recording.report, &view.calls);
    if calls.rows.is_empty() {
        return super::nothing(canvas, area, "This trace has no call stacks.");
    }
    let title = if calls.order == CallOrder::TopDown { "top-down" } else { "bottom-up" };
    let columns = Vec::from_iter([text(title, 0)].into_iter().chain(FIGURES));
    let table = Table::new(&columns, area.width, None);
    table.header(canvas, &mut area, None);
    table.rows(canvas, area, &calls.cursor, calls.rows.len(), |at| {
        let (row, cost) = (&calls.rows[at], calls.rows[at].cost);
        let indent = row.depth.min(usize::from(table.width_of(0) / 2));
        vec![
            faint(" ".repeat(indent)).plain(&row.name),
            ending(&row.place(), table.width_of(1)),
            figure(report, "time_ns", cost.time_ns, nanoseconds),
            plain(percent(cost.time_ns, report.totals.time_ns)),
            figure(report, "time_ns", cost.device_ns, nanoseconds),
            figure(report, "time_ns", cost.host_ns, nanoseconds),
            figure(report, "h2d_bytes", cost.h2d_bytes, bytes),
            figure(report, "d2h_bytes", cost.d2h_bytes, bytes),
            figure(report, "launches", cost.launches, count),
        ]
    });
}
