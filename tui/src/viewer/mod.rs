//! The terminal profiler.
//!
//! A [`Recording`] holds one trace with its report and its `index`. `state` changes only through the actions that
//! `keys` names, and knows nothing of the terminal. `screens` turn it into a frame, from the parts in `draw`.

mod draw;
mod highlight;
mod index;
mod keys;
mod live;
mod recording;
mod screen;
mod screens;
mod sources;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;

pub use live::{HeldOutput, Program};
pub use recording::Recording;
pub use screens::draw;
pub use state::{App, Exit};
pub use terminal::is_available;
pub use theme::Theme;

use live::Follower;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use std::io;
use std::time::{Duration, Instant};

const PLAYING_FRAME: Duration = Duration::from_millis(33);

/// Shows finished traces until the user leaves.
pub fn show(app: App) -> io::Result<Exit> {
    run(app, None)
}

/// Shows a program's trace as it grows, and the whole of it once the program has ended.
pub fn follow(program: Program) -> io::Result<Exit> {
    let (follower, app) = Follower::start(program);
    run(app, Some(follower))
}

fn run(mut app: App, mut follower: Option<Follower>) -> io::Result<Exit> {
    let theme = Theme::detect(|name| std::env::var(name).ok());
    let mut session = terminal::Session::start()?;
    let (mut is_stale, mut last_turn) = (true, Instant::now());
    loop {
        if std::mem::take(&mut is_stale) {
            session.terminal.draw(|frame| draw(&mut app, theme, frame.buffer_mut()))?;
        }
        let was_playing = app.is_playing();
        let pauses = [was_playing.then_some(PLAYING_FRAME), follower.as_ref().and_then(Follower::pause)];
        // With nothing moving, this sleeps until the user does something.
        let mut has_input = pauses.into_iter().flatten().min().map_or(Ok(true), event::poll)?;
        while has_input && app.exit.is_none() {
            match event::read()? {
                Event::Key(key) if key == KeyEvent::new(KeyCode::Char('z'), KeyModifiers::CONTROL) => {
                    session.suspend()?
                }
                input => app.handle(input),
            }
            is_stale = true;
            has_input = event::poll(Duration::ZERO)?;
        }
        if let Some(exit) = session.signal().map(Exit::Signal).or(app.exit) {
            return Ok(exit);
        }
        let elapsed = std::mem::replace(&mut last_turn, Instant::now()).elapsed();
        is_stale |= was_playing && app.play_for(elapsed);
        is_stale |= follower.as_mut().is_some_and(|follower| follower.catch_up(&mut app));
    }
}
