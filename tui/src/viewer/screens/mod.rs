//! One file a screen, inside a frame of title, tabs and hints.

mod calls;
mod compare;
mod findings;
mod help;
mod output;
mod overview;
mod regions;
mod replay;
mod sorted;
mod source;
mod timeline;
mod variables;

use super::draw::{Canvas, Cut, Words, faint, strong, styled};
use super::keys::{self, Action, Binding};
use super::screen::Screen;
use super::state::App;
use super::theme::{self, Theme};
use accscope_trace::Severity;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};

/// From this width on, panes go side by side.
const WIDE: u16 = 120;

/// Draws one frame into an empty buffer.
pub fn draw(app: &mut App, theme: Theme, buffer: &mut Buffer) {
    let mut area = buffer.area;
    let mut canvas = Canvas { buffer, targets: Vec::new() };
    title(&mut canvas, area.cut_top(1), app);
    tabs(&mut canvas, area.cut_top(1), app);
    hints(&mut canvas, area.cut_bottom(1), app);
    if area.height > 30 {
        area.cut_top(1);
        area.cut_bottom(1);
    }
    let body = area.inner(Margin::new(1, 0));
    let (recording, view) = (app.recording(), app.view());
    match app.screen {
        Screen::Overview => overview::draw(&mut canvas, body, app),
        Screen::Timeline | Screen::Replay if recording.events.is_empty() => nothing(&mut canvas, body, "No events."),
        Screen::Timeline => timeline::draw(&mut canvas, body, recording, view),
        Screen::Replay => replay::draw(&mut canvas, body, recording, view),
        Screen::Regions => regions::draw(&mut canvas, body, recording, view),
        Screen::Variables => variables::draw(&mut canvas, body, recording, view),
        Screen::Source => source::draw(&mut canvas, body, recording, view),
        Screen::Findings => findings::draw(&mut canvas, body, recording, view),
        Screen::Calls => calls::draw(&mut canvas, body, recording, view),
        Screen::Compare => compare::draw(&mut canvas, body, app),
        Screen::Output => output::draw(&mut canvas, body, app),
    }
    canvas.mark(body, &app.query);
    if app.shows_help {
        help::draw(&mut canvas, area, app);
    }
    app.targets = canvas.targets;
    theme.adapt(buffer);
}

/// Says why a screen is empty.
fn nothing(canvas: &mut Canvas, mut area: Rect, why: &str) {
    area.cut_top(area.height.min(3) / 2);
    area.cut_left(2);
    canvas.paragraph(&mut area, faint(why));
}

fn title(canvas: &mut Canvas, mut row: Rect, app: &App) {
    let report = &app.recording().report;
    let status = match app.recordings.len() {
        _ if app.is_live => styled(" ● running ", theme::CAUTION.patch(theme::FILLED)),
        1 if !report.complete => styled(" incomplete ", theme::BAD.patch(theme::FILLED)),
        1 if app.recording().part().1 > 1 => faint(format!(" {} ", app.recording().scope().to_lowercase())),
        1 if app.output.is_some() => styled(" ✓ finished ", theme::GOOD),
        1 => Words::default(),
        runs => faint(format!(" run {} of {runs} ", app.current + 1)),
    };
    let corner = row.cut_right(status.width());
    canvas.put(corner, status);
    canvas.on_click(corner, Action::NextRun);
    let has_begun = !app.is_live || !app.recording().events.is_empty();
    let device = if has_begun { report.headline() } else { "waiting for the program's first directive".into() };
    // The end of the headline says whether times are measured, so the device's name gives way first.
    let (device, times) = device.split_at(device.rfind(", ").unwrap_or(device.len()));
    let name = styled(" accscope ", theme::HEADING).then(strong(&report.label).clipped(row.width / 3)).plain("  ");
    let room = row.width.saturating_sub(name.width() + faint(times).width());
    canvas.put(row, name.then(faint(device).clipped(room)).faint(times));
}

fn tabs(canvas: &mut Canvas, mut row: Rect, app: &App) {
    let (screens, report) = (app.screens(), &app.recording().report);
    let gravest = report.findings.first().map(|finding| finding.severity()).filter(|&level| level > Severity::Note);
    let tab = |number: usize, screen: Screen, (spaces, room): (u8, u16)| {
        let name = styled(
            format!("{screen:?}"),
            match (screen, gravest) {
                (Screen::Findings, Some(severity)) => theme::severity(severity).1,
                _ => theme::PLAIN,
            },
        );
        let name = if screen == app.screen { name } else { name.clipped(room) };
        match spaces {
            3 => faint(format!(" {number} ")).then(name).plain("  "),
            2 => faint(format!(" {number} ")).then(name).plain(" "),
            _ => faint(format!(" {number}")).then(name),
        }
    };
    let width = |detail| screens.iter().map(|&screen| tab(1, screen, detail).width()).sum::<u16>();
    // The numbers are keys, so the other tabs' names give way first.
    let mut details = [(3, row.width), (2, row.width)].into_iter().chain((1..=row.width).rev().map(|room| (1, room)));
    let detail = details.find(|&detail| width(detail) <= row.width).unwrap_or((1, 0));
    for (&screen, number) in screens.iter().zip(1..) {
        let mut words = tab(number, screen, detail);
        if screen == app.screen {
            words = words.with(theme::HEADING.patch(theme::FILLED));
        }
        let place = row.cut_left(words.width());
        canvas.put(place, words);
        canvas.on_click(place, Action::Show(screen));
    }
}

fn hints(canvas: &mut Canvas, mut row: Rect, app: &App) {
    if app.is_typing {
        let verb = if app.screen.filters() { " filter: " } else { " search: " };
        let typed = styled(verb, theme::HEADING).plain(&app.query).and(" ", theme::SELECTED);
        return canvas.put(row, typed.faint("   Enter accepts, Esc cancels"));
    }
    let hint =
        |binding: &Binding| styled(format!(" {}", binding.label), theme::HEADING).faint(format!(" {} ", binding.hint));
    let mut put = |canvas: &mut Canvas, binding: &Binding, at_right: bool| {
        let words = hint(binding);
        if !binding.hint.is_empty() && words.width() <= row.width {
            let place = if at_right { row.cut_right(words.width()) } else { row.cut_left(words.width()) };
            canvas.put(place, words);
            canvas.on_click(place, binding.keys[0].1);
        }
        row
    };
    let mut rest = Rect::ZERO;
    for binding in keys::EVERYWHERE.iter().rev() {
        rest = put(canvas, binding, true);
    }
    if let Some(notice) = &app.notice {
        return canvas.put(rest, styled(format!(" {notice}"), theme::CAUTION));
    }
    if !app.query.is_empty() {
        let keys = if app.screen.filters() { "  Esc shows all" } else { "  n next  N previous  Esc clears" };
        return canvas.put(rest, styled(" /", theme::HEADING).strong(&app.query).faint(keys));
    }
    let runs = (app.recordings.len() > 1).then_some(&keys::RUNS);
    let parts = (app.recording().part().1 > 1).then_some(&keys::PARTS);
    for binding in runs.into_iter().chain(parts).chain(keys::of(app.screen)) {
        put(canvas, binding, false);
    }
}
