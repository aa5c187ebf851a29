//! Work on one queue that nothing orders before a use of the same data.

use crate::{AccessKind, draft, quoted};
use accscope_trace::{Finding, FindingKind, Location};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    Kernel,
    Upload,
    Download,
    DeviceCopy,
    Library,
    Mpi,
    /// It fills.
    Runtime,
    /// A clause on a member attaches or detaches it.
    Attachment,
    Host,
    RuntimeFree,
    HostFree,
}

pub struct Operation<'a> {
    pub actor: Actor,
    pub kind: AccessKind,
    /// `None` for the host and for the synchronous queue.
    pub queue: Option<&'a str>,
    pub at: Location,
}

/// What should have waited.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiter {
    HostCode,
    DataRegion,
    HostDataRegion,
    Call,
    Directive,
}

pub struct MissingWait<'a> {
    pub name: &'a str,
    /// In backquotes.
    pub element: String,
    pub earlier: Operation<'a>,
    pub later: Operation<'a>,
    pub waiter: Waiter,
}

/// What events alone show of a mapping.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Stage {
    Upload,
    Download,
    Kernel,
    Removal,
}

/// The queue is `None` for the synchronous one.
pub struct UnorderedStages<'a> {
    pub name: &'a str,
    pub earlier: (Stage, &'a str, Location),
    pub later: (Stage, Option<&'a str>, Location),
}

impl std::fmt::Display for Operation<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let actor = match self.actor {
            Actor::Kernel => "a kernel",
            Actor::Upload => "an upload",
            Actor::Download => "a download",
            Actor::DeviceCopy => "a device copy",
            Actor::Library => "a library call",
            Actor::Mpi => "MPI",
            Actor::Attachment => "a data clause",
            Actor::Runtime | Actor::RuntimeFree => "the runtime",
            Actor::Host | Actor::HostFree => "the host",
        };
        let verb = match self.kind {
            _ if matches!(self.actor, Actor::RuntimeFree | Actor::HostFree) => "frees",
            AccessKind::Read => "reads",
            AccessKind::Write => "writes",
            AccessKind::Atomic => "updates",
        };
        write!(out, "{actor} {verb}")
    }
}

impl MissingWait<'_> {
    fn help(&self) -> String {
        let wait = match self.earlier.queue.map(|queue| queue.strip_prefix("async")) {
            None => return "call `cudaDeviceSynchronize` first, or put both on one stream".into(),
            Some(None) => {
                return "call `cudaStreamSynchronize` first, or share one stream with `acc_get_cuda_stream`".into();
            }
            Some(Some(number)) => format!("`wait{number}`"),
        };
        match self.waiter {
            Waiter::HostCode => format!("add a {wait} directive before the host touches `{}`", self.name),
            Waiter::DataRegion if self.later.actor != Actor::Upload => {
                format!("add a {wait} directive before the end of this `data` region")
            }
            Waiter::HostDataRegion => format!("add a {wait} directive before this region"),
            Waiter::Call => format!(
                "add a {wait} directive before this call, or put the call on that queue; `acc_get_cuda_stream` gives \
                 its stream"
            ),
            Waiter::DataRegion | Waiter::Directive => {
                format!("add {wait} before this directive or as a clause of it, or use one queue for both")
            }
        }
    }
}

impl From<MissingWait<'_>> for Finding {
    fn from(wait: MissingWait) -> Finding {
        let MissingWait { name, element, earlier, later, .. } = &wait;
        let queue = quoted(earlier.queue.unwrap_or_default(), "the synchronous queue");
        let second = format!("{later} {element}{}", later.queue.map_or(String::new(), |it| format!(" on `{it}`")));
        let message = format!("{second} while {earlier} it on {queue}, with no wait between them");
        draft(FindingKind::MissingWait, name, &later.at, message)
            .step(&earlier.at, format!("{earlier} `{name}` on {queue}"))
            .here(format!("{second}, and nothing waits for that"))
            .help(wait.help())
    }
}

impl Stage {
    fn done(self) -> &'static str {
        match self {
            Stage::Upload => "uploaded",
            Stage::Download => "downloaded",
            Stage::Kernel => "used by a kernel",
            Stage::Removal => "removed from the device",
        }
    }
}

impl From<UnorderedStages<'_>> for Finding {
    fn from(
        UnorderedStages { name, earlier: (first, queue, first_at), later: (second, on, at) }: UnorderedStages,
    ) -> Finding {
        let (first, second) = (first.done(), second.done());
        let on = on.map_or("with no async clause".into(), |queue| format!("on {queue}"));
        let message = format!("{} is {second} while {queue} may still be using it", quoted(name, "unnamed data"));
        draft(FindingKind::MissingWait, name, &at, message)
            .step(&first_at, format!("{first} on {queue}"))
            .here(format!("{second} {on}, and no wait"))
            .help(match queue.strip_prefix("async") {
                Some(number) => format!("add `wait{number}` before this, or give it the clause `{queue}` too"),
                None => format!("synchronise with {queue} before this, or put both on one queue"),
            })
    }
}
