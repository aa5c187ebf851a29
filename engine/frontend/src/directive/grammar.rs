//! The directives and clauses, their spellings, and which go together.

use accscope_abi::Action;

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal $(| $other:literal)*,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant,)* }

        impl $name {
            pub(super) const WORDS: &[(&str, $name)] =
                &[$(($word, $name::$variant), $(($other, $name::$variant),)*)*];

            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $word,)* }
            }
        }
    };
}

words!(
    /// Longer names come before those that begin them.
    Kind {
        ParallelLoop "parallel loop",
        SerialLoop "serial loop",
        KernelsLoop "kernels loop",
        Parallel "parallel",
        Serial "serial",
        Kernels "kernels",
        Data "data",
        EnterData "enter data",
        ExitData "exit data",
        HostData "host_data",
        Loop "loop",
        Cache "cache",
        Atomic "atomic",
        Declare "declare",
        Init "init",
        Shutdown "shutdown",
        Set "set",
        Update "update",
        Wait "wait",
        Routine "routine",
    }
);

words!(
    /// On `update`, `self` is read as `Host`. `shortloop` is NVIDIA's hint that a loop needs no stride. `acs_omp` marks
    /// the twin of an OpenMP directive, where its rules for scalars differ.
    ClauseKind {
        Async "async",
        Wait "wait",
        NumGangs "num_gangs",
        NumWorkers "num_workers",
        VectorLength "vector_length",
        DeviceType "device_type" | "dtype",
        If "if",
        OnSelf "self",
        Reduction "reduction",
        Copy "copy" | "pcopy" | "present_or_copy",
        CopyIn "copyin" | "pcopyin" | "present_or_copyin",
        CopyOut "copyout" | "pcopyout" | "present_or_copyout",
        Create "create" | "pcreate" | "present_or_create",
        NoCreate "no_create",
        Present "present",
        DevicePtr "deviceptr",
        Attach "attach",
        Detach "detach",
        Delete "delete",
        Finalize "finalize",
        Private "private",
        FirstPrivate "firstprivate",
        Default "default",
        UseDevice "use_device",
        IfPresent "if_present",
        Collapse "collapse",
        Gang "gang",
        Worker "worker",
        Vector "vector",
        Seq "seq",
        Independent "independent",
        Auto "auto",
        Tile "tile",
        ShortLoop "shortloop",
        DeviceResident "device_resident",
        Link "link",
        DeviceNum "device_num",
        DefaultAsync "default_async",
        Host "host",
        Device "device",
        Bind "bind",
        NoHost "nohost",
        Read "read",
        Write "write",
        Update "update",
        Capture "capture",
        Cache "cache",
        Name "routine",
        OpenMp "acs_omp",
    }
);

/// What may stand in a clause's parentheses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    Nothing,
    Variables,
    Expressions { least: usize, most: usize },
}

impl Kind {
    /// `Parallel`, `Serial` or `Kernels`, for these and their combined forms.
    pub fn compute(self) -> Option<Kind> {
        match self {
            Kind::Parallel | Kind::ParallelLoop => Some(Kind::Parallel),
            Kind::Serial | Kind::SerialLoop => Some(Kind::Serial),
            Kind::Kernels | Kind::KernelsLoop => Some(Kind::Kernels),
            _ => None,
        }
    }

    pub fn is_loop(self) -> bool {
        matches!(self, Kind::Loop | Kind::ParallelLoop | Kind::SerialLoop | Kind::KernelsLoop)
    }

    /// Whether it applies to the statement or block that follows.
    pub fn is_construct(self) -> bool {
        self.compute().is_some() || matches!(self, Kind::Data | Kind::HostData | Kind::Loop | Kind::Atomic)
    }

    /// As the standard has it, and as NVIDIA's compilers also allow.
    pub(super) fn allows(self, clause: ClauseKind) -> bool {
        use ClauseKind::*;
        let data = matches!(clause, Copy | CopyIn | CopyOut | Create | NoCreate | Present | DevicePtr | Attach);
        let queued = matches!(clause, If | Async | Wait);
        let level = matches!(clause, Gang | Worker | Vector | Seq | DeviceType);
        let on_loop = level || matches!(clause, Collapse | Independent | Auto | Tile | ShortLoop | Private | Reduction);
        match self {
            Kind::Data => data || queued || matches!(clause, Default | DeviceType),
            Kind::Serial => Kind::Data.allows(clause) || matches!(clause, OnSelf | Reduction | Private | FirstPrivate),
            Kind::Parallel | Kind::Kernels => {
                Kind::Serial.allows(clause) || matches!(clause, NumGangs | NumWorkers | VectorLength | OpenMp)
            }
            Kind::ParallelLoop | Kind::KernelsLoop => on_loop || Kind::Parallel.allows(clause),
            Kind::SerialLoop => on_loop || Kind::Serial.allows(clause),
            Kind::Loop => on_loop || clause == OpenMp,
            Kind::EnterData => queued || matches!(clause, CopyIn | Create | Attach),
            Kind::ExitData => queued || matches!(clause, CopyOut | Delete | Detach | Finalize),
            Kind::HostData => matches!(clause, UseDevice | If | IfPresent),
            Kind::Cache => false,
            Kind::Atomic => matches!(clause, Read | Write | Update | Capture | If),
            Kind::Declare => data && !matches!(clause, NoCreate | Attach) || matches!(clause, DeviceResident | Link),
            Kind::Init | Kind::Shutdown => matches!(clause, DeviceType | DeviceNum | If),
            Kind::Set => matches!(clause, DeviceType | DeviceNum | DefaultAsync | If),
            Kind::Update => queued || matches!(clause, DeviceType | IfPresent | OnSelf | Host | Device),
            Kind::Wait => matches!(clause, If | Async),
            Kind::Routine => level || matches!(clause, Bind | NoHost),
        }
    }
}

impl ClauseKind {
    pub fn action(self) -> Option<Action> {
        Some(match self {
            ClauseKind::Copy => Action::Copy,
            ClauseKind::CopyIn => Action::CopyIn,
            ClauseKind::CopyOut => Action::CopyOut,
            ClauseKind::Create | ClauseKind::DeviceResident => Action::Create,
            ClauseKind::Present => Action::Present,
            ClauseKind::NoCreate => Action::NoCreate,
            ClauseKind::Delete => Action::Delete,
            ClauseKind::Attach => Action::Attach,
            ClauseKind::Detach => Action::Detach,
            ClauseKind::Device => Action::UpdateDevice,
            ClauseKind::Host => Action::UpdateHost,
            ClauseKind::UseDevice => Action::UseDevice,
            _ => return None,
        })
    }

    pub(super) fn takes(self) -> Takes {
        use ClauseKind::*;
        let between = |least, most| Takes::Expressions { least, most };
        match self {
            Finalize | IfPresent | Seq | Independent | Auto | ShortLoop | NoHost | OpenMp => Takes::Nothing,
            Read | Write | Update | Capture => Takes::Nothing,
            Async | OnSelf | Worker | Vector | Name => between(0, 1),
            Gang => between(0, 3),
            Wait => between(0, usize::MAX),
            NumGangs => between(1, 3),
            DeviceType | Tile => between(1, usize::MAX),
            NumWorkers | VectorLength | If | Default | Collapse | DeviceNum | DefaultAsync | Bind => between(1, 1),
            _ => Takes::Variables,
        }
    }

    /// The words that may stand before a colon in the clause.
    pub(super) fn labels(self) -> &'static [&'static str] {
        match self {
            ClauseKind::Copy => &["always", "alwaysin", "alwaysout", "capture"],
            ClauseKind::CopyIn => &["readonly", "always", "alwaysin", "capture"],
            ClauseKind::CopyOut => &["zero", "always", "alwaysout", "capture"],
            ClauseKind::Create => &["zero", "capture"],
            ClauseKind::Cache => &["readonly"],
            ClauseKind::Gang => &["num", "dim", "static"],
            ClauseKind::Worker => &["num"],
            ClauseKind::Vector => &["length"],
            ClauseKind::Collapse => &["force"],
            ClauseKind::Wait => &["devnum", "queues"],
            _ => &[],
        }
    }
}
