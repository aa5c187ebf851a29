//! Accesses at addresses that hold nothing for the side that makes them.

use crate::{draft, quoted, verb};
use accscope_trace::FindingKind::{self, DeviceFault, DevicePointer, OutOfBounds};
use accscope_trace::{Finding, Location, Purpose, units};

const CHECK_SUBSCRIPTS: &str = "check the subscripts against the array's size";

/// A name is empty where none is known.
pub enum BadAddress<'a> {
    /// Host code has crashed on a device address.
    OnHost {
        name: &'a str,
        purpose: Purpose,
        made_at: Location,
        at: Location,
    },
    Released {
        name: &'a str,
        writes: bool,
        made_at: Location,
        released_at: Location,
        at: Location,
    },
    Null {
        name: &'a str,
        writes: bool,
        at: Location,
    },
    /// Far from all memory.
    Wild {
        name: &'a str,
        writes: bool,
        at: Location,
    },
    OutsidePrivate {
        name: &'a str,
        writes: bool,
        at: Location,
    },
    /// `elements`: the one that is touched, and the block's first and last, in backquotes.
    Overrun {
        name: &'a str,
        writes: bool,
        elements: [String; 3],
        purpose: Purpose,
        bytes: u64,
        made_at: Location,
        at: Location,
    },
    VirtualCall {
        name: &'a str,
        copied_at: Option<Location>,
        at: Location,
    },
    /// With no checker, nothing is known of variables. There is no address for a thread's own memory.
    Unexplained {
        access: Option<(u64, u32)>,
        writes: bool,
        at: Location,
    },
}

/// Device code follows a host address.
pub struct HostPointer<'a> {
    pub name: &'a str,
    pub writes: bool,
    pub source: PointerSource<'a>,
    pub target_mapped_at: Option<Location>,
    pub at: Location,
}

pub enum PointerSource<'a> {
    /// It lies in mapped data.
    Member {
        parent: &'a str,
        is_scalar: bool,
        mapped_at: Location,
        follows_target: bool,
    },
    DevicePointerClause,
    Argument,
}

impl From<BadAddress<'_>> for Finding {
    fn from(access: BadAddress) -> Finding {
        let gets_memory = |name| format!("`{name}` gets its device memory");
        let touches = |writes| format!("the device {} it here", verb(writes));
        match access {
            BadAddress::OnHost { name, purpose, made_at, at } => {
                draft(DevicePointer, name, &at, format!("the host follows the device address of `{name}`, and crashes"))
                    .step(&made_at, gets_memory(name))
                    .here("the host uses it here")
                    .help(match purpose {
                        Purpose::Explicit => {
                            "use it only in regions, with `deviceptr`; `acc_memcpy_from_device` brings its values back"
                        }
                        _ => "give an address from `host_data` or `acc_deviceptr` only to the device and its libraries",
                    })
            }
            BadAddress::Released { name, writes, made_at, released_at, at } => {
                let message = format!("the device {} `{name}` after its device memory was released", verb(writes));
                draft(OutOfBounds, name, &at, message)
                    .step(&made_at, gets_memory(name))
                    .step(&released_at, "the memory is released")
                    .here(touches(writes))
                    .help(format!("keep `{name}` on the device until after this region, or take its address again"))
            }
            BadAddress::Null { name, writes, at } => {
                let (verb, pointer) = (verb(writes), quoted(name, "a pointer"));
                draft(DeviceFault, name, &at, format!("the device {verb} through {pointer}, which is null there"))
                    .here(touches(writes))
                    .help("allocate it before it is mapped, and map its target with `copyin` or `create`")
            }
            BadAddress::Wild { name, writes, at } => {
                let message = format!("the device {} outside {}", verb(writes), quoted(name, "all of its memory"));
                draft(OutOfBounds, name, &at, message).here(touches(writes)).help(CHECK_SUBSCRIPTS)
            }
            BadAddress::OutsidePrivate { name, writes, at } => {
                let (verb, array) = (verb(writes), quoted(name, "array"));
                draft(OutOfBounds, name, &at, format!("the device {verb} outside the private {array}"))
                    .here(format!("the device {verb} outside it"))
                    .help(CHECK_SUBSCRIPTS)
            }
            BadAddress::Overrun { name, writes, elements: [touched, first, last], purpose, bytes, made_at, at } => {
                let (verb, size) = (verb(writes), units::bytes(bytes));
                let widen =
                    format!("widen the section of `{name}` to all that the region uses, or correct the subscript");
                let (message, made, help) = match purpose {
                    Purpose::Mapping => (
                        format!("the device {verb} {touched}, but only {first} to {last} are mapped"),
                        format!("{first} to {last} are mapped here"),
                        widen,
                    ),
                    Purpose::Explicit => (
                        format!("the device {verb} {touched}, outside its {size}"),
                        format!("{size} are allocated here"),
                        "allocate all that the region uses, in bytes, or correct the subscript".into(),
                    ),
                    Purpose::Scratch | Purpose::Internal => (
                        format!("the device {verb} outside the private `{name}`"),
                        format!("`{name}` is made private here"),
                        widen,
                    ),
                };
                draft(OutOfBounds, name, &at, message)
                    .step(&made_at, made)
                    .here(format!("the device {verb} outside it"))
                    .help(help)
            }
            BadAddress::VirtualCall { name, copied_at, at } => {
                let object = quoted(name, "an object");
                let message = format!(
                    "the device calls a virtual function of {object}, whose table of virtual functions is on the host"
                );
                draft(FindingKind::HostPointer, name, &at, message)
                    .step(&copied_at, format!("{object} is copied, with the address of the host's table"))
                    .here("the virtual call follows that address")
                    .help(
                        "choose the class on the host and make the call a plain one, with a template, or `final` on \
                         the class",
                    )
            }
            BadAddress::Unexplained { access, writes, at } => {
                let place = access.map_or("outside its private variables".into(), |(address, bytes)| {
                    format!("{bytes} bytes at {address:#x}, outside device memory")
                });
                draft(DeviceFault, "", &at, format!("device code {} {place}", verb(writes))).help("")
            }
        }
    }
}

impl HostPointer<'_> {
    fn cause_and_help(&self) -> (&'static str, String) {
        let clause = if self.name.is_empty() { "p" } else { self.name };
        let section = if self.at.is_fortran() { clause.into() } else { format!("{clause}[0:n]") };
        let is_present = self.target_mapped_at.is_some();
        match self.source {
            PointerSource::Member { parent, is_scalar, .. } => {
                let help = match () {
                    _ if is_present => {
                        format!("map `{parent}` before its members, or add `attach({clause})` once both are present")
                    }
                    _ if clause != parent => {
                        format!("add `copyin({section})` after `{parent}` is mapped, which copies and attaches it")
                    }
                    _ if is_scalar => format!(
                        "a clause does not follow the pointers in `{parent}`: map and use its data through a plain \
                         pointer, such as a vector's `data()`"
                    ),
                    _ => format!("map what it points to as well, as in `copyin({parent}[0:n][0:m])`"),
                };
                ("it was never attached", help)
            }
            PointerSource::DevicePointerClause => (
                "`deviceptr` passes it as it is",
                format!("use `copy({section})` or `present({section})`; `deviceptr` is for device addresses"),
            ),
            PointerSource::Argument if is_present => {
                ("it was never translated", format!("add `present({section})` to this region"))
            }
            PointerSource::Argument => (
                "no data clause maps its target",
                format!("add `copy({section})` to this region, or to a `data` region around it"),
            ),
        }
    }
}

impl From<HostPointer<'_>> for Finding {
    fn from(pointer: HostPointer) -> Finding {
        let (cause, help) = pointer.cause_and_help();
        let access = format!("the device {} through {}", verb(pointer.writes), quoted(pointer.name, "a pointer"));
        let message = format!("{access}, which holds a host address: {cause}");
        let mut finding = draft(FindingKind::HostPointer, pointer.name, &pointer.at, message)
            .step(&pointer.target_mapped_at, "its target is mapped here");
        if let PointerSource::Member { parent, mapped_at, follows_target, .. } = pointer.source {
            finding = finding.step(&mapped_at, format!("`{parent}` is mapped here, with the host's address in it"));
            if !follows_target {
                finding.0.steps.reverse();
            }
        }
        finding.here(access).help(help)
    }
}

/// The help for a bad address in a kernel that had already got a wrong value of `variable`.
pub fn help_after_wrong_value(finding: &Finding, variable: &str) -> String {
    format!("first correct the error about `{variable}`, which may cause this one; if it stays, {}", finding.help)
}
