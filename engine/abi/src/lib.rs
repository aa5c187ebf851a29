//! What compiled programs and the runtime agree on: the calls in `include/accscope_abi.h`, and the table of
//! sites that each object file carries.

mod footprint;
mod mentions;

pub use footprint::{Factor, Footprint, Formula, Reference};

pub use mentions::{Allocation, Atomic, FileNames, Indexing, Mention, Role, Sharing, root};

use accscope_trace::{Finding, Site, SourceFile};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Declarations of the runtime's entry points, valid C and C++ (inside `extern "C"`) with no preprocessor lines.
pub const HEADER: &str = include_str!("../include/accscope_abi.h");

/// The ELF section that holds encoded units. The linker joins them and defines `__start_` and `__stop_` symbols.
pub const SECTION: &str = "accscope_units";

/// Where instrumented host code finds its shadow memory. These 16 TiB are free whatever the limit on the stack.
pub const SHADOW_OFFSET: u64 = 1 << 46;

const MAGIC: &[u8; 7] = b"ACCUNIT";
/// It changes with the release, the calls and the table's fields, so that no one has to remember to change it.
const VERSION: [u8; 8] = hash(&[
    env!("CARGO_PKG_VERSION"),
    HEADER,
    include_str!("lib.rs"),
    include_str!("footprint.rs"),
    include_str!("mentions.rs"),
])
.to_le_bytes();

/// FNV-1a.
const fn hash(mut texts: &[&str]) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325u64;
    while let [text, rest @ ..] = texts {
        let mut bytes = text.as_bytes();
        while let [byte, rest @ ..] = bytes {
            (hash, bytes) = ((hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3), rest);
        }
        texts = rest;
    }
    hash
}

/// The low bits of a site's number are its index in the unit.
pub const SITE_INDEX_BITS: u32 = 20;

/// The sites of one translation unit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unit {
    /// From [`unit_key`].
    pub key: i64,
    /// The settings that it was built with.
    pub settings: BTreeMap<String, String>,
    /// The user's files in it, system headers left out.
    pub sources: Vec<SourceFile>,
    pub sites: Vec<SitePlan>,
    /// Variables in a `declare` directive outside any procedure, which the device code holds as globals.
    pub globals: Vec<Global>,
    /// By file.
    pub names: BTreeMap<String, FileNames>,
    /// What the front end has found, for the trace.
    pub notes: Vec<Finding>,
    /// One of its routines means something else on the host, as `acc_on_device` does.
    pub routines_differ_on_host: bool,
}

/// A positive key with its index bits clear, from a hash of the unit's text, path and settings.
pub fn unit_key(hash: u64) -> i64 {
    ((hash >> 1) >> SITE_INDEX_BITS << SITE_INDEX_BITS) as i64
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SitePlan {
    pub site: Site,
    pub directive: Directive,
    pub operands: Vec<Operand>,
    pub kernels: Vec<KernelPlan>,
    pub finalize: bool,
    pub if_present: bool,
    /// Its procedure has internal ones, so GCC may list the variables that they share, as one, before all others. The
    /// kernels have no use for that.
    pub lists_frame: bool,
    /// It is `kernels`, where a scalar with no clause has the device's value if it is present. Elsewhere it is
    /// `firstprivate`.
    pub uses_present_scalars: bool,
    pub loops: Vec<ParallelLoop>,
    /// By the operand's index, where it is known.
    pub elements: BTreeMap<usize, Element>,
    /// Its statements mean something else on the host, as `acc_on_device` does.
    pub differs_on_host: bool,
    /// It calls a procedure whose statements the front end has not seen.
    pub has_unseen_calls: bool,
}

/// What kind of number a variable holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Element {
    Integer,
    Real,
    Complex,
    #[default]
    Other,
}

/// A loop whose iterations are shared out, and on whose word.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ParallelLoop {
    pub line: u32,
    pub end_line: u32,
    pub levels: Vec<Level>,
    pub basis: Basis,
    /// The variables that analysis took to overlap no other because the program says so: `restrict`, `-Msafeptr`, or
    /// Fortran's rule for arguments.
    pub promised_apart: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Gang,
    Worker,
    Vector,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The program says that the iterations are independent, and analysis cannot confirm it.
    #[default]
    Stated,
    /// It says so, and analysis agrees. A race in a nest with such a loop comes from another loop, if there is one.
    Confirmed,
    /// accscope chose it.
    Analysis,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Directive {
    /// `parallel`, `serial` or `kernels`, open until `accscope_end`.
    Compute,
    /// `data`, or `declare` in a procedure, open until `accscope_end`.
    Data,
    /// Open until `accscope_end`.
    HostData,
    EnterData,
    ExitData,
    Update,
    Wait,
    /// A runtime call, named by `accscope_call`.
    #[default]
    Call,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Operand {
    /// Without subscripts: `a`, `pond%depth`, `grid->rows`.
    pub name: String,
    /// As written, for messages: `a[0:n]`.
    pub text: String,
    /// Where its clause names it, from 1; zero where that is not known.
    pub line: u32,
    pub column: u32,
    pub action: Action,
    /// No clause named it. It is content with any part of it that is present already.
    pub implicit: bool,
    pub modifiers: Modifiers,
    /// The table of row pointers of a section such as `a[0:n][0:m]`. It is mapped but never copied: its rows attach.
    pub pointer_table: bool,
    /// Subscripts are written `a(i)`, not `a[i]`.
    pub fortran: bool,
    /// Its scratch holds a reduction's partial results, which threads read from one another.
    pub reduced: bool,
    /// A Fortran `class` variable, which GCC passes to a kernel in a container that starts with its address.
    pub polymorphic: bool,
    /// Its clause gives subscripts with no colon: `a[n]`.
    pub is_element: bool,
    /// The lowering has made its variable, so the original statements do not set it.
    pub is_generated: bool,
    /// For a member, the object in whose own bytes it lies, as written: `s` for `s.a[0:n]` if `a` is an array.
    pub object: Option<String>,
    pub footprint: Option<Footprint>,
}

/// Those of a data clause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Modifiers {
    pub zero: bool,
    /// It is copied even if it is present already, or stays present.
    pub always_in: bool,
    pub always_out: bool,
    /// It gets a device copy even if the device shares its memory.
    pub capture: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Copy,
    CopyIn,
    CopyOut,
    Create,
    Present,
    NoCreate,
    Delete,
    Attach,
    Detach,
    UpdateDevice,
    UpdateHost,
    UseDevice,
    /// Only a name, for scratch, a snapshot, a translated pointer or a call's argument.
    #[default]
    Name,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelPlan {
    pub line: u32,
    /// The second launch of a reduction, which combines the gangs' partial results.
    pub finishes_reduction: bool,
    /// Each gang ends by contributing to a reduction, so fewer, longer gangs are cheaper.
    pub reduces: bool,
    /// One thread of each gang works, through consecutive iterations, so long gangs do as well as many.
    pub takes_runs: bool,
    /// To the program, its workers' lanes are one vector.
    pub has_wide_vectors: bool,
    /// Its counted loops, outer ones first.
    pub loops: Vec<KernelLoop>,
    /// What its statements read and write, in the order written.
    pub accesses: Vec<KernelAccess>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelLoop {
    pub line: u32,
    /// The index of the loop around it.
    pub parent: Option<u32>,
    /// The levels that share its iterations out. A sequential loop has none.
    pub gang: bool,
    pub worker: bool,
    pub vector: bool,
    /// How many loops, from this one inwards, are shared out as one. The inner ones have 0, and no levels.
    pub collapsed: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelAccess {
    pub variable: String,
    /// As written: `a[i - 1]`.
    pub text: String,
    pub reads: bool,
    pub writes: bool,
    pub line: u32,
    /// The index of the innermost loop around it.
    pub within: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Global {
    /// The assembler name, where the front end knows it, such as `__boundary_MOD_inflow`.
    pub symbol: String,
    pub name: String,
    /// Index of the `declare` directive's site.
    pub site: u32,
    /// `Create` or `CopyIn`.
    pub action: Action,
    /// `declare link`: it is present only while a clause maps it.
    pub is_link: bool,
    /// For a Fortran allocatable or pointer, whose storage the device mirrors.
    pub dynamic: Option<Dynamic>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dynamic {
    pub is_pointer: bool,
    /// An array's descriptor gives its size.
    pub scalar_bytes: Option<u64>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadUnit {
    #[error("the program's table of sites is damaged; build the program again")]
    Damaged,
    #[error("this program, or a file in it, was built by another version of accscope; rebuild all of it with this one")]
    OtherVersion,
}

impl Unit {
    pub fn encode(&self) -> Vec<u8> {
        let json = serde_json::to_vec(self).expect("units have string keys");
        let frame = zstd::bulk::compress(&json, 3).expect("compressing to memory cannot fail");
        [MAGIC, &VERSION[..], &(frame.len() as u32).to_le_bytes()[..], &frame].concat()
    }

    /// Reads a whole section: encoded units, with any zero padding between them.
    pub fn decode_all(mut section: &[u8]) -> Result<Vec<Unit>, BadUnit> {
        let mut units = Vec::new();
        while let Some(start) = section.iter().position(|&byte| byte != 0) {
            let rest = section[start..].strip_prefix(MAGIC).ok_or(BadUnit::Damaged)?;
            let rest = rest.strip_prefix(&VERSION).ok_or(BadUnit::OtherVersion)?;
            let (length, rest) = rest.split_first_chunk().ok_or(BadUnit::Damaged)?;
            let (frame, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or(BadUnit::Damaged)?;
            let json = zstd::decode_all(frame).map_err(|_| BadUnit::Damaged)?;
            units.push(serde_json::from_slice(&json).map_err(|_| BadUnit::Damaged)?);
            section = rest;
        }
        Ok(units)
    }
}

#[test]
fn joined_units_read_back() {
    let units =
        [1, u64::MAX].map(|hash| Unit { key: unit_key(hash), sites: vec![SitePlan::default()], ..Unit::default() });
    let section = [units[0].encode(), vec![0; 3], units[1].encode()].concat();
    assert_eq!(Unit::decode_all(&section).unwrap(), units);
    assert_eq!(Unit::decode_all(&section[..section.len() - 1]), Err(BadUnit::Damaged));
    assert_eq!(Unit::decode_all(b"ACCUNIT1\x02\0\0\0{}"), Err(BadUnit::OtherVersion));
}
