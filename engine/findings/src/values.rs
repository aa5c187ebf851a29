//! Reads of values that are unset, or older than the other side's.

use crate::{Draft, draft};
use accscope_trace::FindingKind::{StaleAttachment, StaleDeviceRead, StaleHostRead, UninitializedRead};
use accscope_trace::{Finding, Location};

/// The bytes that are read, in the user's terms.
#[derive(Clone)]
pub struct Datum {
    pub name: String,
    /// In backquotes: `u(3,12)`.
    pub element: String,
    /// As a clause would name it.
    pub section: String,
    pub holder: Holder,
    /// The directive or call that gave it device memory.
    pub made_at: Location,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Mapping,
    /// From `acc_malloc` or `cudaMalloc`, with no host copy.
    DeviceBlock,
    Private,
}

/// Unset bytes that were copied to another variable.
#[derive(Clone)]
pub struct UnsetSource {
    pub datum: Datum,
    pub copied_at: Location,
}

#[derive(Clone, Copy)]
pub enum Reader<'a> {
    Kernel,
    Library(&'a str),
}

pub enum BadRead<'a> {
    UnsetOnDevice {
        datum: Datum,
        reader: Reader<'a>,
        at: Location,
        source: Option<UnsetSource>,
        /// An earlier gang loop of the same kernel writes the variable there.
        unordered_write: Option<Location>,
    },
    StaleOnDevice {
        datum: Datum,
        reader: Reader<'a>,
        at: Location,
        copied_at: Option<Location>,
        host_write: Option<Location>,
        /// That write is a call that fills a buffer.
        is_input: bool,
    },
    /// `at` is `None` in a stripped program.
    UnsetOnHost { datum: Datum, at: Option<Location>, source: Option<UnsetSource>, downloaded_at: Option<Location> },
    StaleOnHost {
        datum: Datum,
        at: Option<Location>,
        device_write: Option<Location>,
        deleted_at: Option<Location>,
        /// A clause that would have copied it back, and the reference count that kept it from that.
        idle_copyout: Option<(Location, u32)>,
    },
    /// A region takes a scalar from the host, though the device has a newer one.
    StaleByValue { datum: Datum, region: Location, device_write: Option<Location>, is_deleted: bool },
    /// `index` is the pointer's in a table of them.
    StalePointer { name: &'a str, index: Option<i64>, attached_at: Location, at: Location },
}

const DEVICE_WRITES: &str = "the device writes its own copy";

impl std::fmt::Display for Reader<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Reader::Kernel => out.write_str("the device"),
            Reader::Library(routine) => write!(out, "`{routine}`"),
        }
    }
}

impl Datum {
    fn how_to_set(&self) -> String {
        let Datum { name, section, .. } = self;
        match self.holder {
            Holder::DeviceBlock => {
                format!("set all of `{name}` first, in a kernel or with a copy; `cudaMemset` counts in bytes")
            }
            Holder::Mapping => format!(
                "if the host sets it, use `copyin({section})`, or `update device({section})` right after the host's stores \
                 if those come later; if not, set it on the device before its first use"
            ),
            Holder::Private if name.is_empty() => "set it before it is used".into(),
            Holder::Private => {
                format!("set `{name}` before it is used, or use `firstprivate({name})` to start from the host's values")
            }
        }
    }
}

/// Tells where the bytes were left unset. If that was in another variable, that one is blamed, and its help is returned.
fn trace_back(mut finding: Draft, datum: &Datum, source: Option<UnsetSource>) -> (Draft, Option<String>) {
    let is_private = |it: &Datum| it.holder == Holder::Private;
    let no_values = |it: &Datum| format!("`{}` gets a device copy, with no values", it.name);
    let Some(UnsetSource { datum: origin, copied_at }) = source.filter(|_| !is_private(datum)) else {
        let text = if is_private(datum) { "each private copy starts with no values".into() } else { no_values(datum) };
        return (finding.step(&datum.made_at, text), None);
    };
    finding = finding
        .step((!is_private(&origin)).then_some(&origin.made_at), no_values(&origin))
        .step(&copied_at, format!("unset bytes of `{}` are copied to `{}`", origin.name, datum.name));
    if origin.name == datum.name || origin.name.is_empty() {
        return (finding, None);
    }
    finding.0.message += &format!("; it came from `{}`", origin.name);
    finding.0.variable.clone_from(&origin.name);
    (finding, Some(origin.how_to_set()))
}

fn on_unknown_line(at: &Option<Location>) -> &'static str {
    if at.is_some() { "" } else { ", on a line that is unknown because the program is stripped" }
}

impl From<BadRead<'_>> for Finding {
    fn from(read: BadRead) -> Finding {
        match read {
            BadRead::UnsetOnDevice { datum, reader, at, source, unordered_write } => {
                let uses = format!("{reader} uses {}", datum.element);
                let finding = draft(UninitializedRead, &datum.name, &at, format!("{uses}, which was never set"));
                let (finding, help) = trace_back(finding, &datum, source);
                let help = match (help, &unordered_write) {
                    (Some(help), _) => help,
                    (None, Some(_)) => format!("if that loop is to set it, {}", crate::races::SPLIT_THE_REGION),
                    (None, None) => datum.how_to_set(),
                };
                finding.step(&unordered_write, "other gangs may not have written it yet").here(uses).help(help)
            }
            BadRead::StaleOnDevice { datum, reader, at, copied_at, host_write, is_input } => {
                let Datum { name, element, section, made_at, .. } = datum;
                let message = format!("{reader} reads {element}, which the host has changed since it was copied");
                let (start, text) = match &copied_at {
                    Some(at) => (at, format!("`{name}` is last copied here; the host then changes it")),
                    None => (&made_at, format!("`{name}` gets a device copy; the host then changes its own")),
                };
                let help = match is_input {
                    true => format!(
                        "add `update device({section})` once the call has filled it (for `MPI_Irecv`, after its wait); MPI can \
                         also fill the device's copy, if `host_data use_device` names it"
                    ),
                    false => format!(
                        "add `update device({section})` after the host changes it; `copyin` does not copy data that is present"
                    ),
                };
                draft(StaleDeviceRead, &name, &at, message)
                    .step(start, text)
                    .step(&host_write, "the host writes its own copy")
                    .here(format!("{reader} reads the old {element}"))
                    .help(help)
            }
            BadRead::UnsetOnHost { datum, at, source, downloaded_at } => {
                let Datum { name, element, section, made_at, .. } = &datum;
                let message = format!("the host reads {element}, which was copied back from unset device memory");
                let finding = draft(UninitializedRead, name, at.as_ref().unwrap_or(made_at), message);
                let (finding, help) = trace_back(finding, &datum, source);
                let own_help =
                    format!("use `copy({section})`, not `copyout` or `create`, or set every element on the device");
                finding
                    .step(&downloaded_at, "the unset bytes replace the host's")
                    .here(format!("the host reads {element}{}", on_unknown_line(&at)))
                    .help(help.unwrap_or(own_help))
            }
            BadRead::StaleOnHost { datum, at, device_write, deleted_at, idle_copyout } => {
                let Datum { name, element, section, made_at, .. } = datum;
                let message = format!("the host reads {element}, which the device has changed since it was copied");
                let mut finding = draft(StaleHostRead, &name, at.as_ref().unwrap_or(&made_at), message)
                    .step(&made_at, format!("`{name}` is mapped here"))
                    .step(&device_write, DEVICE_WRITES);
                let mut help = match deleted_at {
                    Some(_) => format!("copy it back: use `copy({section})` or `copyout({section})`"),
                    None => format!("add `update self({section})` before the host reads it"),
                };
                if let Some((at, count)) = idle_copyout {
                    let text = format!("nothing is copied back here, because the reference count was {count}");
                    finding = finding.step(&at, text);
                    help += "; data is copied back only as its last reference goes";
                }
                finding
                    .step(&deleted_at, "the device's copy is deleted, and not copied back")
                    .here(format!("the host reads its old {element}{}", on_unknown_line(&at)))
                    .help(help)
            }
            BadRead::StaleByValue { datum: Datum { name, made_at, .. }, region, device_write, is_deleted } => {
                let message = format!(
                    "this region is given the host's `{name}`, which the device has changed since it was copied"
                );
                draft(StaleHostRead, &name, &region, message)
                    .step(&made_at, format!("`{name}` is mapped here"))
                    .step(&device_write, DEVICE_WRITES)
                    .here(format!("`{name}` is `firstprivate` here, and gets the host's old value"))
                    .help(match is_deleted {
                        true => format!("copy it back: use `copy({name})` or `copyout({name})`"),
                        false => format!("add `present({name})` to this region, or `update self({name})` before it"),
                    })
            }
            BadRead::StalePointer { name, index, attached_at, at } => {
                let pointer = index.map_or(name.into(), |index| format!("{name}[{index}]"));
                let message = format!(
                    "the host has changed the pointer `{pointer}`, but the device's still leads to the old target"
                );
                draft(StaleAttachment, name, &at, message)
                    .step(&attached_at, format!("`{pointer}` is attached here; the host then changes it"))
                    .here(format!("the device follows the old `{pointer}`"))
                    .help(format!(
                        "add `exit data detach({pointer})` and `enter data attach({pointer})` after the host changes it"
                    ))
            }
        }
    }
}

/// The help of a finding whose line has another name for the variable.
pub fn under_local_name(finding: &Finding, local: &str) -> String {
    format!("{}. Where it is used, `{}` is called `{local}`", finding.help, finding.variable)
}
