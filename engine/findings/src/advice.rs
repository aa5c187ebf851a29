//! What makes a right program slow, or right only with some compilers.

use crate::{draft, quoted};
use accscope_trace::FindingKind::*;
use accscope_trace::units::{self, counted};
use accscope_trace::{Finding, Hazard, Implied, Location};

pub enum Advice<'a> {
    HotMalloc {
        calls: u64,
    },
    /// With the outermost loop, and why it is sequential.
    OneThread {
        cause: Option<(Location, &'a str)>,
    },
    FewGangs {
        gangs: u64,
        multiprocessors: u64,
    },
    /// The average over a warp's instructions.
    IdleLanes {
        working: f64,
    },
    Uncoalesced {
        sectors_per_request: u64,
        used_percent: u64,
        has_scratch: bool,
    },
    /// `is_call`: a call allocates it, and no clause.
    Reallocated {
        name: &'a str,
        times: u64,
        uploaded_bytes: u64,
        freed_at: Location,
        is_call: bool,
    },
    /// `name` is that of most of them.
    TinyTransfers {
        name: &'a str,
        count: u64,
        bytes: u64,
    },
    SinglePointers {
        name: &'a str,
        count: u64,
    },
    AvoidableSyncs {
        count: u64,
        other_regions: u64,
    },
}

impl Advice<'_> {
    pub fn at(self, at: &Location) -> Finding {
        match self {
            Advice::HotMalloc { calls } => {
                let calls = units::count(calls);
                let message =
                    format!("this kernel calls the device's malloc {calls} times, and those calls take turns");
                draft(HotDeviceMalloc, "", at, message).help(
                    "allocate the temporary once on the host and name it in `private`; \
                     `accscope compare --vary temporaries=malloc,scratch` shows the gain with no edit",
                )
            }
            Advice::OneThread { cause } => {
                let (the_loop, reason) = cause.unzip();
                draft(SequentialKernel, "", at, "this kernel runs on one thread of the GPU")
                    .step(&the_loop, format!("sequential: {}", reason.unwrap_or_default()))
                    .help(
                        "if its iterations are independent, say so with `loop independent`, with `private` and \
                         `reduction` where they apply",
                    )
            }
            Advice::FewGangs { gangs, multiprocessors } => {
                let message =
                    format!("this kernel has {} for {multiprocessors} multiprocessors", counted(gangs, "gang"));
                draft(UnderfilledKernel, "", at, message).help(
                    "expose more iterations with `collapse`, drop any `num_gangs`, or run several such kernels on \
                     different queues",
                )
            }
            Advice::IdleLanes { working } => {
                let message = format!("on average {working:.1} of a warp's 32 lanes are at work in this kernel");
                draft(UnderfilledKernel, "", at, message).help(
                    "make the loop `gang vector`, or give an inner loop `vector`; lanes that branch apart also idle",
                )
            }
            Advice::Uncoalesced { sectors_per_request, used_percent, has_scratch } => {
                let message = format!(
                    "neighbouring lanes touch distant addresses: {sectors_per_request} memory sectors a request, and \
                     {used_percent}% of their bytes are used"
                );
                let index = if at.is_fortran() { "first" } else { "last" };
                let otherwise = match has_scratch {
                    true => {
                        "; if each lane has a private array, give that a fixed size, or make it one slice of a larger array"
                    }
                    false => ", or reorder the array's dimensions",
                };
                draft(UncoalescedAccess, "", at, message)
                    .help(format!("make the vector loop run over the {index} subscript{otherwise}"))
            }
            Advice::Reallocated { name, times, uploaded_bytes, freed_at, is_call } => {
                let mut message = format!(
                    "{} is freed and allocated again {} times",
                    quoted(name, "unnamed data"),
                    units::count(times)
                );
                if uploaded_bytes > 0 {
                    message += &format!(", and {} is uploaded into the new blocks", units::bytes(uploaded_bytes));
                }
                draft(RepeatedAllocation, name, at, message).step(&freed_at, "freed").here("allocated again").help(
                    match is_call {
                        true => "allocate it once, before the enclosing loop".into(),
                        false => format!(
                            "map it once, with `data` or `enter data` before the enclosing loop, and \
                             `update device({name})` only when the host has changed it"
                        ),
                    },
                )
            }
            Advice::TinyTransfers { name, count, bytes } => {
                let mostly = if name.is_empty() { String::new() } else { format!(", most of them for `{name}`") };
                let message =
                    format!("{} transfers average {} each{mostly}", units::count(count), units::bytes(bytes / count));
                draft(TinyTransfers, name, at, message).help(
                    "each costs microseconds whatever its size: move one contiguous block, keep the data on the \
                     device, or pass small values as `firstprivate`",
                )
            }
            Advice::SinglePointers { name, count } => {
                let message = format!("{} device pointers are set one transfer at a time", units::count(count));
                draft(TinyTransfers, name, at, message)
                    .help("build the table of device addresses on the host, and upload it in one piece")
            }
            Advice::AvoidableSyncs { count, other_regions } => {
                let place = match other_regions {
                    0 => "here".into(),
                    others => format!("here and in {}", counted(others, "other region")),
                };
                let message = format!(
                    "{} times, {place}, the host waits for a kernel only to launch another",
                    units::count(count)
                );
                draft(AvoidableSync, "", at, message).help(
                    "put these regions on one queue with `async(1)`, and `wait(1)` before the host needs a result",
                )
            }
        }
    }
}

/// `None` if the user need not hear of it.
pub fn on_implied(implied: &Implied, at: &Location) -> Option<Finding> {
    let Implied { variable: name, clause, .. } = implied;
    let (kind, message, help) = match implied.hazard {
        Some(Hazard::LostWrite) => (
            LostWrite,
            format!("this region sets its own copy of `{name}`, so the host goes on to read the old value"),
            format!(
                "a scalar with no clause is `firstprivate`: add `copy({name})` or a `reduction` to get the value back, \
                 or `private({name})` if it is a temporary"
            ),
        ),
        Some(Hazard::HiddenReduction) => (
            LostWrite,
            format!(
                "this loop's lanes all update `{name}`, in a way that compilers do not take for a reduction; accscope \
                 combines them, but others lose updates"
            ),
            format!("add `{clause}` to this loop too"),
        ),
        Some(Hazard::LastValue) => (
            Portability,
            format!(
                "`{name}` keeps the last iteration's value after this parallel loop; with other compilers it need not"
            ),
            format!("work `{name}` out again after the loop, or mark the loop `seq`"),
        ),
        None if implied.nonportable => {
            let caution =
                if clause.starts_with("copy") { ", without any elements that an `if` keeps it from using" } else { "" };
            (
                Portability,
                format!("`{clause}` was inferred, as NVIDIA's compilers do; others need not"),
                format!("add `{clause}` to the directive{caution}"),
            )
        }
        None => return None,
    };
    Some(draft(kind, name, at, message).help(help))
}
