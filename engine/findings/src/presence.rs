//! Clauses and calls that cannot map what they name.

use crate::draft;
use accscope_trace::FindingKind::{InvalidCall, NotPresent, OutOfBounds, OutOfMemory, PartiallyPresent};
use accscope_trace::{Finding, Location, units};

/// Data that is on the device.
pub struct Mapped<'a> {
    pub name: &'a str,
    pub bytes: u64,
    pub at: Location,
}

/// `written` is the variable as its clause has it.
pub enum BadMapping<'a> {
    Absent {
        written: &'a str,
        nearby: Vec<Mapped<'a>>,
    },
    Partial {
        written: &'a str,
        bytes: u64,
        shared_bytes: u64,
        mapped: Mapped<'a>,
    },
    /// `element_bytes` is 0 where it is not known.
    BeyondArray {
        written: &'a str,
        bytes: u64,
        excess: u64,
        is_before: bool,
        element_bytes: u64,
        is_fortran: bool,
    },
    NoRoom {
        bytes: u64,
        used_bytes: u64,
        total_bytes: u64,
        largest: Vec<Mapped<'a>>,
    },
    DeviceAddressForHost,
}

impl Mapped<'_> {
    fn text(&self) -> String {
        format!("`{}` ({}) is mapped here", self.name, units::bytes(self.bytes))
    }
}

impl BadMapping<'_> {
    pub fn of(self, name: &str, at: &Location) -> Finding {
        let looked_up = |written| format!("`{written}` is looked up here");
        match self {
            BadMapping::Absent { written, nearby } => {
                let finding = draft(NotPresent, name, at, format!("`{written}` is not present on the device"));
                let finding = nearby
                    .iter()
                    .fold(finding, |finding, it| finding.step(&it.at, it.text() + ", nearby in host memory"));
                finding.here(looked_up(written)).help(format!(
                    "map it first: add `copyin({written})` to an enclosing `data` region or an `enter data` directive"
                ))
            }
            BadMapping::Partial { written, bytes, mapped, .. } if bytes.cast_signed() < 0 => draft(
                PartiallyPresent,
                name,
                at,
                format!("`{written}` is given a negative size, {} bytes", bytes.cast_signed()),
            )
            .step(&mapped.at, mapped.text())
            .here(looked_up(written))
            .help("correct the size where it is worked out, which may be in a caller"),
            BadMapping::Partial { written, bytes, shared_bytes, mapped } => {
                let ([shared, wanted], other) = ([shared_bytes, bytes].map(units::bytes), mapped.name);
                let message =
                    format!("`{written}` is only partly present: {shared} of its {wanted} are mapped, as `{other}`");
                draft(PartiallyPresent, name, at, message)
                    .step(&mapped.at, mapped.text())
                    .here(looked_up(written))
                    .help(format!(
                        "map all that is used where `{other}` is first mapped, or name only the mapped part here"
                    ))
            }
            BadMapping::BeyondArray { written, bytes, excess, is_before, element_bytes, is_fortran } => {
                let excess = match element_bytes {
                    size @ 1.. if excess.is_multiple_of(size) => units::counted(excess / size, "element"),
                    _ => units::bytes(excess),
                };
                let side = if is_before { "before the start" } else { "past the end" };
                let form = if is_fortran { "`(first:last)`" } else { "`[start:length]`, counted in elements" };
                draft(OutOfBounds, name, at, format!("`{written}` reaches {excess} {side} of the host array"))
                    .here(format!("{} are mapped here", units::bytes(bytes)))
                    .help(format!("name no more of `{name}` than was allocated: a section is {form}"))
            }
            BadMapping::NoRoom { bytes, used_bytes, total_bytes, largest } => {
                let [wanted, used, total] = [bytes, used_bytes, total_bytes].map(units::bytes);
                let message =
                    format!("the device has no room for `{name}` ({wanted}): the program holds {used} of its {total}");
                let holds = |it: &Mapped| format!("`{}` holds {}", it.name, units::bytes(it.bytes));
                let finding = draft(OutOfMemory, name, at, message);
                largest.iter().fold(finding, |finding, it| finding.step(&it.at, holds(it))).help(
                    "delete data that is no longer needed with `exit data`, or map the arrays a section at a time",
                )
            }
            BadMapping::DeviceAddressForHost => {
                let message = format!("`{name}` is a device address, but this copy needs a host address there");
                draft(InvalidCall, name, at, message).help(format!(
                    "give the host's data; to copy the pointer itself write `&{name}`, and between device blocks use \
                     `acc_memcpy_device`"
                ))
            }
        }
    }
}
