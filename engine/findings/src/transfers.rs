//! Transfers and host writes that the program could do without.

use crate::{draft, quoted};
use accscope_trace::FindingKind::{self, RedundantTransfer};
use accscope_trace::{Finding, Location, units};

/// What the checker has seen of a transfer's values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waste {
    AlreadyThere,
    SentBefore,
    RoundTrip,
    UnreadUpload,
    UnchangedDownload,
    UnreadDownload,
    UndoesChanges,
}

pub struct WastedTransfer<'a> {
    pub waste: Waste,
    pub name: &'a str,
    pub bytes: u64,
    pub at: Location,
    /// The directive before or after it that makes it needless.
    pub other: Option<Location>,
    /// An `update` directive makes it, and no data clause.
    pub is_update: bool,
}

/// What events alone show.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum IdleTransferSign {
    Overwritten,
    Unread,
    Unchanged,
    RoundTrip,
}

pub struct IdleTransfer<'a> {
    pub sign: IdleTransferSign,
    pub name: &'a str,
    pub at: Location,
    pub other: Location,
}

pub struct UnusedHostWrite<'a> {
    pub name: &'a str,
    pub section: String,
    pub bytes: u64,
    pub at: Location,
    pub device_write: Option<Location>,
}

impl Waste {
    pub fn is_upload(self) -> bool {
        matches!(self, Waste::AlreadyThere | Waste::SentBefore | Waste::RoundTrip | Waste::UnreadUpload)
    }

    fn problem(self) -> &'static str {
        match self {
            Waste::AlreadyThere => "is uploaded, though the device has these values already",
            Waste::SentBefore => "is uploaded again, though it has not changed",
            Waste::RoundTrip => "makes a round trip: it is copied to the host, and then uploaded again unchanged",
            Waste::UnreadUpload => "is uploaded, but the device never reads those values",
            Waste::UnchangedDownload => "is copied to the host, though the device has not changed it",
            Waste::UndoesChanges => "is copied to the host, which undoes changes that the host made",
            Waste::UnreadDownload => "is copied to the host, but the host never reads those values",
        }
    }

    /// What happens before it, at it and after it.
    fn steps(self) -> [&'static str; 3] {
        const MADE_EQUAL: &str = "the two copies are made equal";
        match self {
            Waste::AlreadyThere => [MADE_EQUAL, "the same values are uploaded", ""],
            Waste::SentBefore => ["it is uploaded, and later deleted", "the same values are uploaded again", ""],
            Waste::RoundTrip => ["it is copied to the host", "the same values go back to the device", ""],
            Waste::UnreadUpload => ["", "it is uploaded", "the values are overwritten or deleted, unread"],
            Waste::UnchangedDownload => [MADE_EQUAL, "the same values are copied back", ""],
            Waste::UndoesChanges => [
                "it is copied; the host then changes values that the device does not",
                "the old values replace the host's",
                "",
            ],
            Waste::UnreadDownload => ["", "it is copied to the host", "the values are overwritten, unread"],
        }
    }

    fn help(self, name: &str, is_update: bool) -> String {
        match self {
            Waste::AlreadyThere => {
                format!("remove this update of `{name}`, or make it only when the host has changed it")
            }
            Waste::SentBefore | Waste::RoundTrip => {
                format!("keep it on the device: put a `data` region or `enter data` for `{name}` around both")
            }
            Waste::UnreadUpload if is_update => format!("remove `{name}` from this `update`"),
            Waste::UnchangedDownload | Waste::UnreadDownload if is_update => {
                format!("remove `{name}` from this `update`, or make it only when the host needs new values")
            }
            Waste::UnreadUpload => format!("use `create({name})` or `copyout({name})`, or leave the transfer out"),
            Waste::UnchangedDownload => format!("use `copyin({name})` or `delete({name})`, or leave the update out"),
            Waste::UndoesChanges => {
                format!(
                    "add `update device({name})` after the host changes it, or copy back only what the device writes"
                )
            }
            Waste::UnreadDownload => {
                format!("copy `{name}` back only where the host needs it; `create` or `copyin` does not copy back")
            }
        }
    }
}

impl WastedTransfer<'_> {
    pub fn finding(&self) -> Finding {
        let WastedTransfer { waste, name, bytes, at, other, is_update } = self;
        let size = if *waste == Waste::UndoesChanges { String::new() } else { format!(" ({})", units::bytes(*bytes)) };
        let ([before, here, after], other) = (waste.steps(), |text: &str| other.as_ref().filter(|_| !text.is_empty()));
        draft(RedundantTransfer, name, at, format!("`{name}`{size} {}", waste.problem()))
            .step(other(before), before)
            .here(here)
            .step(other(after), after)
            .help(waste.help(name, *is_update))
    }

    /// A line has one finding for each variable, so that one tells of both ways. `opposite` is the other way's waste.
    pub fn join(&self, known: &mut Finding, opposite: Option<Waste>) {
        if known.message.contains(self.waste.problem()) {
            return;
        }
        known.message += &format!("; and it {}", self.waste.problem());
        known.steps.extend(self.finding().steps);
        let is_unread = |waste| matches!(waste, Waste::UnreadUpload | Waste::UnreadDownload);
        if !self.is_update && is_unread(self.waste) && opposite.is_some_and(is_unread) {
            known.help = format!("use `create({})`", self.name);
        }
    }
}

impl From<IdleTransfer<'_>> for Finding {
    fn from(IdleTransfer { sign, name, at, other }: IdleTransfer) -> Finding {
        let transfer =
            |problem| draft(RedundantTransfer, name, &at, format!("{} {problem}", quoted(name, "unnamed data")));
        match sign {
            IdleTransferSign::Overwritten => transfer("is uploaded twice, with no kernel between")
                .here("uploaded")
                .step(&other, "uploaded again, before any kernel has run")
                .help(format!("drop the first upload: use `create({name})`, or remove the `update device`")),
            IdleTransferSign::Unread => transfer("is uploaded, and no kernel runs before it leaves the device")
                .here("uploaded")
                .step(&other, "removed from the device")
                .help("remove the clause, or widen the data region to take in the kernels that use it"),
            IdleTransferSign::Unchanged => {
                transfer("is downloaded, though no kernel has run since it last crossed the bus")
                    .step(&other, "host and device copies become equal")
                    .here("downloaded")
                    .help(format!(
                        "drop the download: use `copyin({name})` or `delete({name})`, or remove the `update self`"
                    ))
            }
            IdleTransferSign::RoundTrip => {
                transfer("makes round trips: it is downloaded, removed from the device, and uploaded again")
                    .step(&other, "downloaded and removed")
                    .here("mapped and uploaded again")
                    .help(format!(
                        "keep it on the device with `data copy({name})` around the enclosing loop, and `update` only \
                         the parts that host code uses"
                    ))
            }
        }
    }
}

impl From<UnusedHostWrite<'_>> for Finding {
    fn from(UnusedHostWrite { name, section, bytes, at, device_write }: UnusedHostWrite) -> Finding {
        let size = units::bytes(bytes);
        let message = format!(
            "the host keeps writing `{name}` ({size}), but the device has its own copy and never gets those values"
        );
        draft(FindingKind::UnusedHostWrite, name, &at, message)
            .here(format!("the host writes its copy of `{name}`"))
            .step(&device_write, "the device writes its own copy")
            .help(format!(
                "if only the device uses `{name}`, remove this statement, or run it there with `kernels present({section})`"
            ))
    }
}
