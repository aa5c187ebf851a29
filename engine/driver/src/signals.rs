//! While children run, Ctrl-C and its kin stop the children and not this process, which still has to clean up and
//! finish the trace.

use crate::error::{Error, Result};
use std::io::Write;
use std::process::Child;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

/// Batch systems warn of the end of a job with the two user signals.
const RELAYED: [i32; 6] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2];

static SHIELDS: AtomicUsize = AtomicUsize::new(0);
static CAUGHT: AtomicI32 = AtomicI32::new(0);
/// Negative for a child whose descendants get the signal too.
static CHILDREN: [AtomicI32; 256] = [const { AtomicI32::new(0) }; 256];

extern "C" fn relay(signal: i32, details: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes valid details, and signal, raise and kill may be called in a handler.
    unsafe {
        if SHIELDS.load(SeqCst) == 0 {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
            return;
        }
        CAUGHT.store(signal, SeqCst);
        // A terminal has sent it to the children already.
        if (*details).si_code != libc::SI_KERNEL || signal == libc::SIGHUP {
            for child in CHILDREN.iter().map(|slot| slot.load(SeqCst)) {
                match child {
                    0 => {}
                    1.. => _ = libc::kill(child, signal),
                    _ => signal_family(-child, signal),
                }
            }
        }
    }
}

/// Allocates nothing, since a handler calls it.
fn signal_family(process: i32, signal: i32) {
    let (mut path, mut children) = ([0; 64], [0; 512]);
    _ = write!(&mut path[..], "/proc/{process}/task/{process}/children");
    // SAFETY: the path ends in a zero, the read stays within `children`, and the descriptor is this function's own.
    unsafe {
        let file = libc::open(path.as_ptr().cast(), libc::O_RDONLY | libc::O_CLOEXEC);
        if file >= 0 {
            libc::read(file, children.as_mut_ptr().cast(), children.len());
            libc::close(file);
        }
        libc::kill(process, signal);
    }
    let ids = children.split(|byte: &u8| *byte == b' ').filter_map(|id| str::from_utf8(id).ok()?.parse().ok());
    ids.for_each(|child| signal_family(child, signal));
}

/// Holds the signals off this process for as long as it lives.
pub(crate) struct Shield(());

impl Shield {
    pub fn raise() -> Shield {
        static INSTALL: Once = Once::new();
        SHIELDS.fetch_add(1, SeqCst);
        INSTALL.call_once(|| RELAYED.into_iter().for_each(install));
        Shield(())
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        SHIELDS.fetch_sub(1, SeqCst);
    }
}

fn install(signal: i32) {
    // SAFETY: a zeroed sigaction is valid, and the handler has the signature that SA_SIGINFO calls for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        // Under nohup, what was ignored stays ignored.
        if action.sa_sigaction == libc::SIG_DFL {
            action.sa_sigaction = relay as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

pub(crate) fn check() -> Result<()> {
    match CAUGHT.load(SeqCst) {
        0 => Ok(()),
        signal => Err(Error::Interrupted(signal)),
    }
}

/// Waits until the sender has gone. A thread cannot be stopped, so if it works on after a signal, the process ends.
pub(crate) fn outlast(work: Receiver<()>) {
    let mut caught = 0;
    while work.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
        if caught != 0 {
            std::process::exit(128 + caught);
        }
        caught = CAUGHT.load(SeqCst);
    }
}

/// Passes signals on to one child.
pub(crate) struct Relay(Option<&'static AtomicI32>);

impl Drop for Relay {
    fn drop(&mut self) {
        self.0.inspect(|slot| slot.store(0, SeqCst));
    }
}

pub(crate) fn relay_to(child: &Child) -> Relay {
    register(child.id() as i32)
}

/// GCC's driver passes no signal on, and its compiler would run to the end while we wait for its messages.
pub(crate) fn relay_to_family(child: &Child) -> Relay {
    let relay = register(-(child.id() as i32));
    if let Err(Error::Interrupted(signal)) = check() {
        signal_family(child.id() as i32, signal);
    }
    relay
}

fn register(child: i32) -> Relay {
    Relay(CHILDREN.iter().find(|slot| slot.compare_exchange(0, child, SeqCst, SeqCst).is_ok()))
}

/// A write to a closed pipe then fails, and does not end the process.
pub(crate) fn block_broken_pipe_in_this_thread() {
    // SAFETY: a zeroed set is an empty one, and it outlives both calls.
    unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

#[test]
fn work_that_goes_on_after_a_signal_ends_the_process() {
    if std::env::var_os("ACCSCOPE_TEST_CHILD").is_some() {
        CAUGHT.store(libc::SIGTERM, SeqCst);
        let (_working, done) = std::sync::mpsc::channel();
        return outlast(done);
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.arg("work_that_goes_on_after_a_signal").env("ACCSCOPE_TEST_CHILD", "1").output().unwrap();
    assert_eq!(output.status.code(), Some(128 + libc::SIGTERM));
}
