//! Keys go to text entry, then to the help, then to their bindings. The mouse goes to what the last frame put there.

use super::App;
use crate::viewer::keys::{self, Action};
use crate::viewer::screen::Screen;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Action(Action),
    /// Columns that are times, in a lane of the timeline or in none.
    Times {
        lane: Option<usize>,
    },
    /// Columns that are the events of the replay.
    Scrubber,
}

impl App {
    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Mouse(mouse) => self.point(mouse),
            _ => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => self.act(Action::Interrupt),
            _ if self.is_typing => self.type_key(key),
            _ if self.shows_help => self.shows_help = false,
            KeyCode::Char(digit @ '1'..='9') => {
                if let Some(&screen) = self.screens().get(digit as usize - '1' as usize) {
                    self.act(Action::Show(screen));
                }
            }
            _ => keys::action(self.screen, key).into_iter().for_each(|action| self.act(action)),
        }
    }

    fn type_key(&mut self, key: KeyEvent) {
        match key.code {
            KeyCode::Char(character) if !key.modifiers.contains(KeyModifiers::CONTROL) => {
                self.query.extend(character.to_lowercase());
            }
            KeyCode::Backspace => self.is_typing = self.query.pop().is_some(),
            KeyCode::Esc => (self.is_typing, self.query) = (false, String::new()),
            KeyCode::Enter | KeyCode::Down => {
                self.is_typing = false;
                if !self.screen.filters() {
                    self.act(Action::NextMatch);
                }
            }
            _ => {}
        }
        self.refresh();
    }

    fn point(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let under = self.targets.iter().rev().find(|(area, _)| area.contains(position)).copied();
        match (mouse.kind, under) {
            (MouseEventKind::Down(_), _) if self.shows_help => self.shows_help = false,
            (MouseEventKind::Down(MouseButton::Left), _) => {
                (self.held, self.notice) = (under.map(|(area, target)| (area, target, mouse.column)), None);
                under.into_iter().for_each(|(area, target)| self.click(area, target, mouse.column));
            }
            (MouseEventKind::Drag(MouseButton::Left), _) => self.drag(mouse.column),
            (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown, Some((area, Target::Times { .. }))) => {
                let (window, whole) = self.window();
                window.zoom(
                    mouse.kind == MouseEventKind::ScrollUp,
                    window.time_at(whole, mouse.column - area.x),
                    whole,
                );
            }
            (MouseEventKind::ScrollUp, _) => self.act(Action::Up),
            (MouseEventKind::ScrollDown, _) => self.act(Action::Down),
            (MouseEventKind::ScrollLeft, _) => self.act(Action::FarLeft),
            (MouseEventKind::ScrollRight, _) => self.act(Action::FarRight),
            _ => {}
        }
    }

    fn click(&mut self, area: Rect, target: Target, x: u16) {
        let column = x.saturating_sub(area.x);
        let (recording, view) = (&self.recordings[self.current], &mut self.views[self.current]);
        match target {
            Target::Action(action) => self.act(action),
            Target::Times { lane } if self.screen == Screen::Timeline => {
                let window = &view.timeline.window;
                let [left, right] = [column, column + 1].map(|column| window.time_at(recording.extent(), column));
                view.timeline.lanes.row = lane.unwrap_or(view.timeline.lanes.row);
                view.timeline.pick(recording, left.midpoint(right));
            }
            Target::Times { .. } => {}
            Target::Scrubber => {
                let event =
                    recording.last_event().unwrap_or(0) * usize::from(column) / usize::from(area.width.max(2) - 1);
                self.act(Action::Select(event));
            }
        }
    }

    fn drag(&mut self, x: u16) {
        match self.held {
            Some((area, target @ Target::Times { .. }, from)) => {
                self.held = Some((area, target, x));
                let (window, whole) = self.window();
                window.pan(i32::from(from) - i32::from(x), whole);
            }
            Some((area, Target::Scrubber, _)) => self.click(area, Target::Scrubber, x),
            _ => {}
        }
    }
}
