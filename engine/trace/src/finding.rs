//! Defects and advice, as stored in a trace and as the analysis adds them.

use crate::{Location, SiteId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Note => "note",
            Severity::Warning => "warning",
            Severity::Error => "error",
        }
    }
}

macro_rules! finding_kinds {
    ($($(#[$attribute:meta])* $variant:ident $name:literal $severity:ident,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum FindingKind {
            $($(#[$attribute])* #[serde(rename = $name)] $variant,)*
        }

        impl FindingKind {
            pub const ALL: &[FindingKind] = &[$(FindingKind::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(FindingKind::$variant => $name,)*
                }
            }

            pub fn severity(self) -> Severity {
                match self {
                    $(FindingKind::$variant => Severity::$severity,)*
                }
            }
        }
    };
}

finding_kinds! {
    NotPresent "not-present" Error,
    PartiallyPresent "partially-present" Error,
    HostPointer "host-pointer" Error,
    DevicePointer "device-pointer" Error,
    OutOfBounds "out-of-bounds" Error,
    StaleDeviceRead "stale-device-read" Error,
    StaleHostRead "stale-host-read" Error,
    StaleAttachment "stale-attachment" Error,
    UninitializedRead "uninitialized-read" Error,
    Race "race" Error,
    MissingWait "missing-wait" Error,
    Divergence "divergence" Error,
    HeapOverflow "heap-overflow" Error,
    OutOfMemory "out-of-memory" Error,
    /// A trap, a stack overflow, a barrier that never completes, or a fault that the GPU does not explain.
    #[default]
    DeviceFault "device-fault" Error,
    /// A runtime call or clause with arguments that OpenACC forbids.
    InvalidCall "invalid-call" Error,
    /// accscope's own limit, not the program's fault.
    Unsupported "unsupported" Error,
    RedundantTransfer "redundant-transfer" Warning,
    Leak "leak" Warning,
    LostWrite "lost-write" Warning,
    OrphanedLoop "orphaned-loop" Warning,
    UnusedHostWrite "unused-host-write" Warning,
    AmplifiedRounding "amplified-rounding" Warning,
    RepeatedAllocation "repeated-allocation" Note,
    TinyTransfers "tiny-transfers" Note,
    AvoidableSync "avoidable-sync" Note,
    HotDeviceMalloc "hot-device-malloc" Note,
    SequentialKernel "sequential-kernel" Note,
    UnderfilledKernel "underfilled-kernel" Note,
    UncoalescedAccess "uncoalesced-access" Note,
    Portability "portability" Note,
    /// What `verify` has covered or, with a place, a region that it could not.
    Verification "verification" Note,
}

impl FindingKind {
    pub fn from_name(name: &str) -> Option<FindingKind> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub kind: FindingKind,
    /// The name without subscripts, such as `pond%depth`; empty when no variable is involved.
    pub variable: String,
    /// The guilty line.
    pub location: Location,
    /// Near which column of that line the variable stands; 0 if that is not known.
    #[serde(skip_serializing_if = "crate::site::is_zero")]
    pub column: u32,
    /// The error can happen, and did not. It is then a warning.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_only_a_risk: bool,
    pub message: String,
    /// What happened, in order. The step at `location` is the guilty one.
    pub steps: Vec<Step>,
    /// The change that would fix it.
    pub help: String,
    /// The region that was running.
    pub site: Option<SiteId>,
    /// Index of the event at which it first happened.
    pub event: u64,
    pub count: u64,
    /// Bytes that need not have crossed the bus.
    pub wasted_bytes: u64,
    /// The time that the fix would save, as the analysis estimates it; 0 when it has no estimate.
    pub wasted_ns: u64,
    /// Where the host was, innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<crate::StackFrame>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub location: Location,
    pub text: String,
}

impl Finding {
    pub fn severity(&self) -> Severity {
        if self.is_only_a_risk { Severity::Warning } else { self.kind.severity() }
    }

    /// Findings that agree on this are repeats of one another. In a trace, the later record replaces the earlier.
    pub fn identity(&self) -> (FindingKind, &str, &Location) {
        (self.kind, &self.variable, &self.location)
    }
}
