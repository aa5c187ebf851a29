//! The call tree as text.

use super::table::{Table, Unit};
use super::{TextOptions, counted, percent};
use crate::{CallOrder, CallRow, Report};

/// Unless all is asked for, a row needs this many thousandths of the time.
const LEAST_SHARE: u64 = 5;

impl Report {
    pub fn call_tree_text(&self, order: CallOrder, options: &TextOptions) -> String {
        let (mut rows, whole) = (self.call_tree(order), self.totals.time_ns);
        if rows.is_empty() {
            return "This trace has no call stacks: it was imported, or recorded by an earlier accscope.\n".into();
        }
        let count = rows.len();
        let on_host = self.call_paths.iter().fold(0, |sum: u64, path| sum.saturating_add(path.cost.host_ns));
        rows.retain(|row| {
            options.all
                || row.cost.time_ns >= whole / 1000 * LEAST_SHARE
                || row.cost.host_ns > on_host / 1000 * LEAST_SHARE
        });
        let name = |row: &CallRow| format!("{:1$}{2}", "", 2 * row.depth, row.name);
        let table = Table::new(&rows)
            .text(
                if order == CallOrder::TopDown { "function, and what it calls" } else { "function, and its callers" },
                name,
            )
            .text("at", CallRow::place)
            .figure("time", |row| Unit::Time.cell(Some(row.cost.time_ns)))
            .figure("%", |row| percent(row.cost.time_ns, whole))
            .figure("on device", |row| Unit::Time.cell(Some(row.cost.device_ns)))
            .figure("host code", |row| Unit::Time.cell(Some(row.cost.host_ns)))
            .figure("up", |row| Unit::Bytes.cell(Some(row.cost.h2d_bytes)))
            .figure("down", |row| Unit::Bytes.cell(Some(row.cost.d2h_bytes)))
            .figure("launches", |row| Unit::Count.cell(Some(row.cost.launches)));
        let rest = match (count - rows.len()) as u64 {
            0 => String::new(),
            left => format!("and {} under 0.5%; --all shows them\n", counted(left, "more row")),
        };
        // Cutting a name's middle would take its indentation.
        options.bold(&format!("accscope: {}", self.headline()))
            + "\n"
            + &table.render(&TextOptions { all: true, ..options.clone() })
            + &rest
    }
}
