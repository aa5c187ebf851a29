//! The keys of the current screen, over it.

use crate::viewer::draw::{Canvas, Cut, Words, cells, faint, strong, styled};
use crate::viewer::keys::{self, Binding};
use crate::viewer::screen::Screen;
use crate::viewer::state::App;
use crate::viewer::theme;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::widgets::{Block, Widget};

fn about(screen: Screen) -> &'static str {
    match screen {
        Screen::Overview => "where the time and the bytes went",
        Screen::Timeline => "a low green bar is a column that kernels only partly fill",
        Screen::Replay => "a ? means that a kernel may have written it since",
        Screen::Regions => "a region's time leaves out the regions inside it",
        Screen::Variables => "what each variable cost to move",
        Screen::Source => "time and bytes of each directive, in the margin",
        Screen::Findings => "errors first, then by the time to be saved",
        Screen::Compare => "the other screens show the run marked ▶",
        Screen::Calls => "a function's figures include all that is below it",
        Screen::Output => "it is all printed when the viewer closes",
    }
}

pub fn draw(canvas: &mut Canvas, area: Rect, app: &App) {
    let line = |binding: &Binding| strong(binding.label).right(7).plain("  ").plain(binding.help);
    let mut lines: Vec<Words> =
        vec![styled(format!("{:?}", app.screen), theme::HEADING).faint(format!(": {}", about(app.screen)))];
    lines.extend(keys::of(app.screen).iter().map(line));
    lines.push(styled("Everywhere", theme::HEADING).faint(": the mouse works too"));
    lines.extend((app.recordings.len() > 1).then(|| line(&keys::RUNS)));
    lines.extend((app.recording().part().1 > 1).then(|| line(&keys::PARTS)));
    let is_overridden = |binding: &&Binding| keys::of(app.screen).iter().any(|own| own.label == binding.label);
    lines.extend(keys::EVERYWHERE.iter().filter(|binding| !is_overridden(binding) && binding.label != "?").map(line));
    let mut frame =
        area.centered(Constraint::Length(74), Constraint::Length(cells(lines.len()) + 2)).intersection(area);
    canvas.clear(frame);
    Block::bordered().border_style(theme::ACCENT).render(frame, canvas.buffer);
    canvas.lines(&mut frame.inner(Margin::new(2, 1)), lines);
    canvas.put_right(&mut frame.cut_bottom(1).inner(Margin::new(2, 0)), faint(" any key closes this "));
}
