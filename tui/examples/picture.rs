//! Runs a command in a pseudo-terminal, and prints its screen as SVG. This draws the README's:
//!
//! ```text
//! cargo build && cargo run --example picture -- --rows 28 target/debug/accscope view \
//!     traces/sim/temporaries/{allocate,private}-per-gang.acctrace > docs/compare.svg
//! ```

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/e2e/pty.rs"]
#[expect(unsafe_code)]
mod pty;

use clap::Parser;
use std::fmt::{Result, Write};
use std::process::Command;
use std::time::Duration;
use vt100::{Cell, Color};

const CELL_WIDTH: f64 = 8.0;
const CELL_HEIGHT: f64 = 18.0;
const MARGIN: f64 = 12.0;
const BACKGROUND: &str = "#15181e";
const FOREGROUND: &str = "#dfe3ea";

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 100)]
    columns: u16,
    #[arg(long, default_value_t = 32)]
    rows: u16,
    /// Pressed before the picture is taken
    #[arg(long, default_value = "")]
    keys: String,
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

/// Of the 256, those of the colour cube and the greys.
fn colour(colour: Color) -> String {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let [red, green, blue] = match colour {
        Color::Idx(grey @ 232..) => [8 + 10 * (grey - 232); 3],
        Color::Idx(index @ 16..) => [(index - 16) / 36, (index - 16) / 6 % 6, (index - 16) % 6].map(level),
        _ => return FOREGROUND.into(),
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// Blocks and rules are drawn as rectangles, which join up in any font: left, top, width and height within the cell.
fn shape(symbol: char) -> Option<[f64; 4]> {
    let eighths = |from: char| f64::from((symbol as u32).abs_diff(from as u32)) / 8.0;
    Some(match symbol {
        '▁'..='█' => [0.0, 0.95 - 0.9 * eighths('▀'), 1.0, 0.9 * eighths('▀')],
        '▉'..='▏' => [0.0, 0.05, 1.0 - eighths('█'), 0.9],
        '─' => [0.0, 0.5, 1.0, 1.0 / CELL_HEIGHT],
        '│' => [0.5, 0.0, 1.0 / CELL_WIDTH, 1.0],
        _ => return None,
    })
}

fn draw_run(svg: &mut String, row: u16, column: usize, cells: &[&Cell]) -> Result {
    let (x, y, count) =
        (MARGIN + column as f64 * CELL_WIDTH, MARGIN + f64::from(row) * CELL_HEIGHT, cells.len() as f64);
    let mut rectangle = |[left, top, width, height]: [f64; 4], fill: &str| {
        let (x, y) = (x + left * CELL_WIDTH, y + top * CELL_HEIGHT);
        let (width, height) = ((count - 1.0 + width) * CELL_WIDTH, height * CELL_HEIGHT);
        writeln!(svg, r#"<rect x="{x}" y="{y:.1}" width="{width}" height="{height:.1}" fill="{fill}"/>"#)
    };
    let mut ink = colour(cells[0].fgcolor());
    if cells[0].inverse() {
        rectangle([0.0, 0.05, 1.0, 0.9], &ink)?;
        ink = BACKGROUND.into();
    }
    if let Some(shape) = shape(symbol(cells[0])) {
        return rectangle(shape, &ink);
    }
    let text = String::from_iter(cells.iter().map(|cell| symbol(cell))).replace('&', "&amp;").replace('<', "&lt;");
    if text.trim().is_empty() {
        return Ok(());
    }
    let (weight, length) = (if cells[0].bold() { r#" font-weight="bold""# } else { "" }, count * CELL_WIDTH);
    writeln!(svg, r#"<text x="{x}" y="{}" textLength="{length}" fill="{ink}"{weight}>{text}</text>"#, y + 13.5)
}

fn symbol(cell: &Cell) -> char {
    cell.contents().chars().next().unwrap_or(' ')
}

/// Words go together, and so do repeats of a shape that spans its cell.
fn joins(left: &&Cell, right: &&Cell) -> bool {
    let look = |cell: &Cell| (cell.fgcolor(), cell.inverse(), cell.bold());
    let (first, second) = (symbol(left), symbol(right));
    let repeats = first == second && (first == ' ' || shape(first).is_some_and(|shape| shape[2] == 1.0));
    look(left) == look(right) && (repeats || first.is_ascii_graphic() && second.is_ascii_graphic())
}

fn main() -> anyhow::Result<()> {
    let Args { columns, rows, keys, command: words } = Args::parse();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    let mut pty = pty::Pty::spawn(command, columns, rows);
    pty.wait_for("q quit");
    pty.press(&keys);
    while pty.read_for(Duration::from_secs(1)) {}

    let (width, height) =
        (2.0 * MARGIN + f64::from(columns) * CELL_WIDTH, 2.0 * MARGIN + f64::from(rows) * CELL_HEIGHT);
    let mut svg = format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" "#);
    writeln!(svg, r#"viewBox="0 0 {width} {height}" shape-rendering="crispEdges" font-size="13.3""#)?;
    writeln!(svg, r#" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">"#)?;
    writeln!(svg, r#"<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>"#)?;
    for row in 0..rows {
        let cells = Vec::from_iter((0..columns).filter_map(|column| pty.terminal.screen().cell(row, column)));
        let mut column = 0;
        for run in cells.chunk_by(joins) {
            draw_run(&mut svg, row, column, run)?;
            column += run.len();
        }
    }
    println!("{svg}</svg>");
    Ok(())
}
