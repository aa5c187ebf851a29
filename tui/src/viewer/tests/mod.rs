//! The viewer as a user meets it: keys and clicks go in, and frames come out.

mod behaviour;
mod fuzz;
mod hostile;
mod runs;

use super::screen::Screen;
use super::state::Output;
use super::theme::Palette;
use super::{App, Theme, draw};
use accscope_trace::{Direction, EventKind, Site, SourceFile};
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::layout::Rect;

fn frame(app: &mut App, theme: Theme, (width, height): (u16, u16)) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    draw(app, theme, &mut buffer);
    buffer
}

fn text(buffer: &Buffer) -> String {
    let row = |row: Rect| String::from_iter(row.positions().map(|cell| buffer[cell].symbol())).trim_end().to_owned();
    Vec::from_iter(buffer.area.rows().map(row)).join("\n")
}

/// Draws before each key, as the real loop does, and returns the screen after the last.
fn press(app: &mut App, keys: &str) -> String {
    for key in keys.chars() {
        frame(app, Theme::FULL, (80, 24));
        let code = match key {
            '\n' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            key => KeyCode::Char(key),
        };
        app.handle(Event::Key(code.into()));
    }
    text(&frame(app, Theme::FULL, (80, 24)))
}

fn mouse(app: &mut App, kind: MouseEventKind, (column, row): (u16, u16)) -> String {
    app.handle(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
    press(app, "")
}

fn with_output(mut app: App, printed: &str) -> App {
    let mut output = Output::default();
    output.add(printed.as_bytes());
    app.output = Some(output);
    app
}

#[test]
fn every_screen_at_both_sizes() {
    let screens = [
        ("overview", "1"),
        ("timeline", "2/wait\nn"),
        ("replay", "3ff"),
        ("regions", "4"),
        ("variables", "5"),
        ("source", "6"),
        ("findings", "7"),
        ("output", "8"),
        ("help", "2?"),
        ("compare", ""),
    ];
    for (name, keys) in screens {
        let mut app = match name {
            "compare" => runs::two_runs(),
            "output" => with_output(runs::one_run(), "step 1\rstep 4\n checksum\t184731980\n"),
            _ => runs::one_run(),
        };
        press(&mut app, keys);
        for size in [(80, 24), (160, 48)] {
            insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
                insta::assert_snapshot!(format!("{name}_{}x{}", size.0, size.1), text(&frame(&mut app, Theme::FULL, size)));
            });
        }
    }
}

#[test]
fn seven_runs_all_have_their_bar_on_a_small_screen() {
    let named = |run: usize| {
        let mut recording = runs::columns(run != 5);
        recording.report.label = format!("allocate-per-gang-{run}");
        recording
    };
    let shown = press(&mut App::new((0..7).map(named).collect(), None), "");
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("compare_seven_80x24", shown);
    });
}

#[test]
fn a_plain_terminal_gets_ascii_and_no_colour() {
    let (mut app, plain) = (runs::two_runs(), Theme { palette: Palette::None, unicode: false });
    for screen in app.screens() {
        app.screen = screen;
        for size in [(80, 24), (160, 48)] {
            let (full, adapted) = (frame(&mut app, Theme::FULL, size), frame(&mut app, plain, size));
            for (before, after) in full.content.iter().zip(&adapted.content) {
                assert!(after.symbol().is_ascii() && after.fg == ratatui::style::Color::Reset && after.bg == after.fg);
                assert_eq!(before.symbol() == "?", after.symbol() == "?", "{} has no ASCII form", before.symbol());
            }
        }
    }
    app.screen = Screen::Timeline;
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("timeline_ascii", text(&frame(&mut app, plain, (80, 24))));
    });
}

#[test]
fn the_call_tree_turns_over_and_leads_to_the_code() {
    let mut script = runs::Script::new("calls", |_| {});
    let text = "call mix\ncall settle\ncall halo\ncall halo\n!$acc update self(edge)\n".into();
    script.writer.source(&SourceFile { path: "a.f90".into(), text }).unwrap();
    let site = Site { file: "a.f90".into(), line: 5, construct: "update".into(), ..Site::default() };
    let site = script.writer.site(&site).unwrap();
    for (way, bytes) in
        [([("main", 1), ("mix", 3), ("halo", 5)], 1 << 20), ([("main", 2), ("settle", 4), ("halo", 5)], 3 << 20)]
    {
        script.reach("a.f90", &way);
        script.begin(site, 0);
        script.copy(Direction::DeviceToHost, ("edge", 4096, bytes));
        script.wait();
        script.add(0, EventKind::End);
    }
    let mut app = App::new(vec![script.finish()], None);
    let rows = |shown: String| Vec::from_iter(shown.lines().take(10).filter(|row| !row.is_empty())).join("\n");
    let shown = [rows(press(&mut app, "8")), rows(press(&mut app, "Sjl"))].join("\n\n");
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("calls_80x24", shown);
    });
    press(&mut app, "\n");
    assert_eq!((app.screen, app.view().source.line.row + 1), (Screen::Source, 3));
}
