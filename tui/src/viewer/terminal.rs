//! Takes over the terminal, and gives it back however the viewer ends.

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, event, execute, style::Print};
use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

/// Clicks and drags. crossterm's own switch also reports every movement, which would keep an idle screen busy.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l";

static TAKEN: AtomicBool = AtomicBool::new(false);
static CAUGHT: AtomicI32 = AtomicI32::new(0);

extern "C" fn note(signal: i32) {
    CAUGHT.store(signal, Ordering::SeqCst);
    // The wait for a key ends on a change of size.
    raise(libc::SIGWINCH);
}

pub fn raise(signal: i32) {
    // SAFETY: raise takes no pointer, and may be called in a handler.
    unsafe { libc::raise(signal) };
}

/// Returns what the signal did before. One that was ignored, as under nohup, stays so.
fn handle(signal: i32, handler: libc::sighandler_t) -> (i32, libc::sigaction) {
    // SAFETY: a zeroed sigaction is valid, and `handler` is the default or `note`, which is safe in a handler.
    unsafe {
        let mut before: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut before);
        if before.sa_sigaction != libc::SIG_IGN {
            libc::signal(signal, handler);
        }
        (signal, before)
    }
}

/// Whether there is a terminal to draw on.
pub fn is_available() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub struct Session {
    pub terminal: ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    earlier_handlers: [(i32, libc::sigaction); 4],
}

impl Session {
    pub fn start() -> io::Result<Session> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
            }));
        });
        // crossterm listens for a change of size only from its first look for input, and `note` depends on that.
        event::poll(std::time::Duration::ZERO)?;
        let output = BufWriter::with_capacity(1 << 16, io::stdout());
        let note = note as *const () as libc::sighandler_t;
        // After a hang-up there is no terminal to restore, and crossterm would read from it for ever.
        let handlers =
            [(libc::SIGINT, note), (libc::SIGTERM, note), (libc::SIGQUIT, note), (libc::SIGHUP, libc::SIG_DFL)];
        let session = Session {
            terminal: ratatui::Terminal::new(CrosstermBackend::new(output))?,
            earlier_handlers: handlers.map(|(signal, handler)| handle(signal, handler)),
        };
        take()?;
        Ok(session)
    }

    /// Stops the whole job, as Ctrl-Z would outside raw mode, and returns once the shell has brought it back.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        // SAFETY: kill takes no pointer.
        unsafe { libc::kill(0, libc::SIGTSTP) };
        take()?;
        // The screen is blank, so the next frame must be drawn whole.
        self.terminal.swap_buffers();
        Ok(())
    }

    /// A signal that asked the process to end.
    pub fn signal(&self) -> Option<i32> {
        Some(CAUGHT.swap(0, Ordering::SeqCst)).filter(|&signal| signal != 0)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        restore();
        for (signal, before) in &self.earlier_handlers {
            // SAFETY: this puts back an action that sigaction gave.
            unsafe { libc::sigaction(*signal, before, std::ptr::null_mut()) };
        }
    }
}

fn take() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    TAKEN.store(true, Ordering::SeqCst);
    execute!(io::stdout(), EnterAlternateScreen, terminal::Clear(terminal::ClearType::All), Print(MOUSE_ON))
}

fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        // These fail only when the terminal has gone.
        _ = execute!(io::stdout(), Print(MOUSE_OFF), LeaveAlternateScreen, cursor::Show);
        _ = terminal::disable_raw_mode();
    }
}
