//! The keys and values of `--set`, shared by the command line, scenarios, the compiler wrappers and the runtime.

mod built;
mod flags;
mod verification;
mod words;

pub use flags::rooted_flags;
pub use verification::{Bound, Calls, names_region, region_names};
pub use words::{nearest, parse_size};

use std::collections::{BTreeMap, BTreeSet};

/// Environment variables through which `accscope run` speaks to the runtime, and a user to the wrappers.
pub mod environment {
    /// `KEY=VALUE` pairs, separated by commas or newlines.
    pub const SET: &str = "ACCSCOPE_SET";
    /// `auto`, `sim` or `cuda`.
    pub const DEVICE: &str = "ACCSCOPE_DEVICE";
    /// Where the trace goes. With none, nothing is recorded.
    pub const TRACE: &str = "ACCSCOPE_TRACE";
    /// The folder in which the processes under `accscope run` list their traces, for it to finish.
    pub const ROSTER: &str = "ACCSCOPE_ROSTER";
    /// Otherwise, the value of [`TRACE`] that a parent process has taken for itself.
    pub const TRACE_TAKEN: &str = "ACCSCOPE_TRACE_TAKEN";
    pub const LABEL: &str = "ACCSCOPE_LABEL";
    /// The seconds that one kernel may run.
    pub const TIMEOUT: &str = "ACCSCOPE_TIMEOUT";
    /// More flags for the compiler wrappers, one to a line: a scenario's, which must reach any build system.
    pub const FLAGS: &str = "ACCSCOPE_FLAGS";
    pub const SET_BY_ACCSCOPE: [&str; 7] = [SET, DEVICE, TRACE, ROSTER, LABEL, TIMEOUT, FLAGS];
    /// The command that starts a scenario's ranks, to which `-n RANKS` is added.
    pub const LAUNCHER: &str = "ACCSCOPE_LAUNCHER";
    /// The simulator's host threads; all cores by default.
    pub const THREADS: &str = "ACCSCOPE_THREADS";
    /// NVIDIA's spellings of `heap-size`; the first that is set counts.
    pub const HEAP_SIZE: [&str; 3] = ["NV_ACC_CUDA_HEAPSIZE", "NVCOMPILER_ACC_CUDA_HEAPSIZE", "PGI_ACC_CUDA_HEAPSIZE"];
    /// Where MPI launchers put a process's rank.
    const RANK: [&str; 7] = [
        "OMPI_COMM_WORLD_RANK",
        "PMIX_RANK",
        "PMI_RANK",
        "MV2_COMM_WORLD_RANK",
        "PALS_RANKID",
        "ALPS_APP_PE",
        "FLUX_TASK_RANK",
    ];
    /// What the ranks of one launch have in common.
    pub const LAUNCH: [&str; 6] =
        ["PMIX_NAMESPACE", "SLURM_JOB_ID", "SLURM_STEP_ID", "PALS_APID", "ALPS_APP_ID", "FLUX_JOB_ID"];

    pub fn rank() -> Option<u32> {
        let number = |name: &str| std::env::var(name).ok()?.parse::<u32>().ok();
        // Slurm also calls a batch script, and a shell in an allocation, task 0.
        let is_among_several = |task: &u32| *task > 0 || number("SLURM_STEP_NUM_TASKS").is_some_and(|tasks| tasks > 1);
        RANK.into_iter().find_map(number).or_else(|| number("SLURM_PROCID").filter(is_among_several))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is not KEY=VALUE")]
    NotAPair(String),
    #[error("unknown setting `{key}`; {hint}")]
    UnknownKey { key: String, hint: String },
    #[error("`{value}` is not a value of `{key}`; {hint}")]
    BadValue { key: String, value: String, hint: String },
}

fn hint(word: &str, valid: &[&str]) -> String {
    let list = valid.join(", ");
    match nearest(word, valid.iter().copied()) {
        Some(near) => format!("did you mean `{near}`? (one of: {list})"),
        None => format!("use one of: {list}"),
    }
}

macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $default:ident $default_word:literal $(, $variant:ident $word:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            #[default]
            $default,
            $($variant,)*
        }

        impl $name {
            pub fn name(self) -> &'static str {
                match self {
                    Self::$default => $default_word,
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::str::FromStr for $name {
            /// A hint at the valid words.
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match word.to_ascii_lowercase().as_str() {
                    $default_word => Ok(Self::$default),
                    $($word => Ok(Self::$variant),)*
                    _ => Err(hint(word, &[$default_word $(, $word)*])),
                }
            }
        }
    };
}

choice!(Temporaries { AsWritten "as-written", Malloc "malloc", Scratch "scratch" });
choice!(
    /// `Auto` is built as `Separate`, and runs as `Managed` on the simulator.
    Memory { Separate "separate", Managed "managed", Unified "unified", Auto "auto" }
);
choice!(
    /// Where compute constructs run.
    Target { Gpu "gpu", Host "host" }
);
choice!(Transfers { Staged "staged", Pageable "pageable", Pinned "pinned" });
choice!(Queues { AsWritten "as-written", Sync "sync" });
choice!(Dialect { Nvhpc "nvhpc", Standard "standard" });
choice!(
    /// Whether a clause's `a[n]` is one element, or stands for `a[0:n]`.
    Sections { Explicit "explicit", Implicit "implicit" }
);
choice!(Switch { On "on", Off "off" });
choice!(
    /// The value of `--device`.
    DeviceChoice { Auto "auto", Sim "sim", Cuda "cuda" }
);

impl Memory {
    /// Device code uses the host's heap in place.
    pub fn is_shared(self) -> bool {
        matches!(self, Memory::Managed | Memory::Unified)
    }
}

pub const KEYS: &[&str] = &[
    "temporaries",
    "heap-size",
    "memory",
    "transfers",
    "pool",
    "queues",
    "num-gangs",
    "vector-length",
    "dialect",
    "sections",
    "machine",
    "checks",
    "gvmode",
    "deepcopy",
    "zeroinit",
    "target",
    "verify",
    "verify-calls",
    "verify-regions",
    "verify-rtol",
    "verify-atol",
    "devices",
];

/// Of one process.
pub const MOST_DEVICES: u32 = 64;

/// The keys that change the code that the front end writes. `checks` also decides whether host code is instrumented.
pub const BUILD_KEYS: &[&str] =
    &["temporaries", "memory", "vector-length", "dialect", "sections", "gvmode", "deepcopy", "target", "verify"];

/// The keys that the user has set, be it to their defaults. It has no part in comparisons.
#[derive(Clone, Debug, Default, Eq)]
pub struct Stated(BTreeSet<String>);

impl PartialEq for Stated {
    fn eq(&self, _: &Stated) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub temporaries: Temporaries,
    pub heap_size: u64,
    pub memory: Memory,
    pub transfers: Transfers,
    pub pool: Switch,
    pub queues: Queues,
    pub num_gangs: Option<u32>,
    pub vector_length: Option<u32>,
    pub dialect: Dialect,
    pub sections: Sections,
    /// A built-in profile's name, or a file.
    pub machine: String,
    pub checks: Switch,
    /// A vector routine is as wide as its caller's `vector_length`.
    pub gvmode: Switch,
    /// A Fortran data clause also names the allocatable and pointer components of its variables.
    pub deepcopy: Switch,
    /// Device memory starts as zero.
    pub zeroinit: Switch,
    pub target: Target,
    /// Compute regions also run serially on the host, and the results are compared.
    pub verify: Switch,
    pub verify_calls: Calls,
    /// As [`names_region`] takes them.
    pub verify_regions: String,
    pub verify_rtol: Bound,
    pub verify_atol: Bound,
    /// How many GPUs the node has. By default, those that are there, or one for each local rank on the simulator.
    pub devices: Option<u32>,
    pub stated: Stated,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            temporaries: Temporaries::default(),
            heap_size: 8 << 20,
            memory: Memory::default(),
            transfers: Transfers::default(),
            pool: Switch::On,
            queues: Queues::default(),
            num_gangs: None,
            vector_length: None,
            dialect: Dialect::default(),
            sections: Sections::default(),
            machine: "h100".into(),
            checks: Switch::On,
            gvmode: Switch::Off,
            deepcopy: Switch::Off,
            zeroinit: Switch::Off,
            target: Target::default(),
            verify: Switch::Off,
            verify_calls: Calls::default(),
            verify_regions: "all".into(),
            verify_rtol: Bound::default(),
            verify_atol: Bound::default(),
            devices: None,
            stated: Stated::default(),
        }
    }
}

fn auto_or_number(value: &str, is_valid: fn(u32) -> bool, expected: &str) -> Result<Option<u32>, String> {
    match value.parse() {
        Ok(number) if is_valid(number) => Ok(Some(number)),
        _ if value.eq_ignore_ascii_case("auto") => Ok(None),
        _ => Err(format!("use `auto` or {expected}")),
    }
}

impl Settings {
    /// The defaults, changed by NVIDIA's heap variables and then by `ACCSCOPE_SET`.
    pub fn from_environment() -> Result<Settings, Error> {
        let mut settings = Settings::default();
        for (name, value) in
            environment::HEAP_SIZE.iter().rev().filter_map(|name| Some((name, std::env::var(name).ok()?)))
        {
            let bad_value = |hint| Error::BadValue { key: (*name).into(), value: value.clone(), hint };
            settings.heap_size = parse_size(&value).map_err(bad_value)?;
            settings.state("heap-size");
        }
        let pairs = std::env::var(environment::SET).unwrap_or_default();
        let separator = if pairs.contains('\n') { '\n' } else { ',' };
        for pair in pairs.split(separator).filter(|pair| !pair.trim().is_empty()) {
            settings.set_pair(pair)?;
        }
        Ok(settings)
    }

    pub fn set_pair(&mut self, pair: &str) -> Result<(), Error> {
        let (key, value) = pair.split_once('=').ok_or_else(|| Error::NotAPair(pair.into()))?;
        self.set(key.trim(), value.trim())
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.assign(key, value)?;
        self.state(key);
        Ok(())
    }

    /// Makes the key's present value the user's own choice.
    pub fn state(&mut self, key: &str) {
        self.stated.0.insert(key.into());
    }

    pub fn is_stated(&self, key: &str) -> bool {
        self.stated.0.contains(key)
    }

    /// Takes a value that comes from a compiler flag, unless the user has set the key.
    pub fn suggest(&mut self, key: &str, value: &str) -> Result<(), Error> {
        if self.is_stated(key) { Ok(()) } else { self.assign(key, value) }
    }

    fn assign(&mut self, key: &str, value: &str) -> Result<(), Error> {
        match key {
            "temporaries" => value.parse().map(|choice| self.temporaries = choice),
            "heap-size" => parse_size(value).map(|bytes| self.heap_size = bytes),
            "memory" => value.parse().map(|choice| self.memory = choice),
            "transfers" => value.parse().map(|choice| self.transfers = choice),
            "pool" => value.parse().map(|choice| self.pool = choice),
            "queues" => value.parse().map(|choice| self.queues = choice),
            "num-gangs" => auto_or_number(value, |gangs| (1..1 << 31).contains(&gangs), "a positive number")
                .map(|gangs| self.num_gangs = gangs),
            "vector-length" => auto_or_number(
                value,
                |lanes| lanes.is_multiple_of(32) && (32..=1024).contains(&lanes),
                "a multiple of 32, up to 1024",
            )
            .map(|lanes| self.vector_length = lanes),
            "dialect" => value.parse().map(|choice| self.dialect = choice),
            "sections" => value.parse().map(|choice| self.sections = choice),
            "machine" => {
                self.machine = value.into();
                Ok(())
            }
            "checks" => value.parse().map(|choice| self.checks = choice),
            "gvmode" => value.parse().map(|choice| self.gvmode = choice),
            "deepcopy" => value.parse().map(|choice| self.deepcopy = choice),
            "zeroinit" => value.parse().map(|choice| self.zeroinit = choice),
            "target" => value.parse().map(|choice| self.target = choice),
            "verify" => value.parse().map(|choice| self.verify = choice),
            "verify-calls" => value.parse().map(|calls| self.verify_calls = calls),
            "verify-regions" => {
                self.verify_regions = value.into();
                Ok(())
            }
            "verify-rtol" => value.parse().map(|bound| self.verify_rtol = bound),
            "verify-atol" => value.parse().map(|bound| self.verify_atol = bound),
            "devices" => auto_or_number(value, |count| (1..=MOST_DEVICES).contains(&count), "a number from 1 to 64")
                .map(|count| self.devices = count),
            _ => return Err(Error::UnknownKey { key: key.into(), hint: hint(key, KEYS) }),
        }
        .map_err(|hint| Error::BadValue { key: key.into(), value: value.into(), hint })
    }

    /// Every key, with a value that [`Settings::set`] reads back.
    pub fn pairs(&self) -> BTreeMap<String, String> {
        let number = |value: Option<u32>| value.map_or("auto".into(), |number| number.to_string());
        let values = [
            self.temporaries.name().into(),
            words::exact_size(self.heap_size),
            self.memory.name().into(),
            self.transfers.name().into(),
            self.pool.name().into(),
            self.queues.name().into(),
            number(self.num_gangs),
            number(self.vector_length),
            self.dialect.name().into(),
            self.sections.name().into(),
            self.machine.clone(),
            self.checks.name().into(),
            self.gvmode.name().into(),
            self.deepcopy.name().into(),
            self.zeroinit.name().into(),
            self.target.name().into(),
            self.verify.name().into(),
            self.verify_calls.to_string(),
            self.verify_regions.clone(),
            self.verify_rtol.0.to_string(),
            self.verify_atol.0.to_string(),
            number(self.devices),
        ];
        KEYS.iter().map(|key| key.to_string()).zip(values).collect()
    }

    pub fn from_pairs(pairs: &BTreeMap<String, String>) -> Result<Settings, Error> {
        let mut settings = Settings::default();
        pairs.iter().try_for_each(|(key, value)| settings.set(key, value))?;
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_read_back() {
        let mut settings = Settings::default();
        for pair in ["temporaries=scratch", "heap-size=1.5 GiB", "pool=off", "num-gangs=7", "vector-length=64"] {
            settings.set_pair(pair).unwrap();
        }
        assert_eq!(settings.pairs()["heap-size"], "1536MiB");
        assert_eq!(Settings::from_pairs(&settings.pairs()), Ok(settings));
    }

    #[test]
    fn mistakes_get_the_nearest_word() {
        let message = |pair| Settings::default().set_pair(pair).unwrap_err().to_string();
        assert!(message("heapsize=1M").starts_with("unknown setting `heapsize`; did you mean `heap-size`?"));
        assert!(message("temporaries=scrach").contains("did you mean `scratch`?"));
        assert!(message("vector-length=100").contains("a multiple of 32"));
    }
}
