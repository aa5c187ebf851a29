//! Plans OpenACC constructs and lowers them for GCC.
//!
//! [`standardise`] brings one preprocessed source to standard form, and [`lower`] takes that. It replaces each directive with calls to the runtime
//! (`accscope_abi.h`) and with the plain subset of OpenACC that GCC compiles well, and lists the directives in a
//! table of sites. It runs no program itself.
//!
//! # Facts from the compiler
//!
//! The front end takes only the shape of statements from the text. Types, names, constants and effects are GCC's, and what
//! GCC does not tell reaches the planner as the cautious case: `Storage::Unknown`, `Effects::Any`, a subscript of `None`.
//!
//! | Language | How it asks |
//! |---|---|
//! | C, C++ | `c/probes.rs` puts an `asm` marker before each statement of device code, and a question for each name and constant. GCC compiles that text at `-O0`. `facts/` reads the types from its DWARF, and follows its GIMPLE from marker to marker and into callees. `c/accesses.rs` turns the effects into the planner's steps. |
//! | Fortran | `fortran/symbols` reads gfortran's dump of its symbols and statements, and its module files. |
//!
//! A file with directives is therefore compiled once more than it would be. GCC's dumps are no stable interface, so a GIMPLE
//! statement that is not understood counts as reading and writing all that it names.
//!
//! # One lowering
//!
//! The planner says which loops take which levels, and what is private or reduced. `engine/frontend/src/kernel` turns that
//! plan into statements, the same for every language: launch, fork, the loop over a thread's iterations, a copy on the
//! stack, in scratch or on the heap, and the steps of a reduction. The user's own statements are leaves among them. A
//! language only describes its variables and loops (`copies.rs`) and prints the result (`printer.rs`).
//!
//! With `ACCSCOPE_KEEP=folder`, `NAME.kernels` shows these statements. This is the heart of a `parallel loop`:
//!
//! ```text
//! fork vector
//!   let %start: narrow = ((gang.id * vector.count) + vector.id)
//!   let %stride: narrow = (gang.count * vector.count)
//!   let %number: narrow = %start
//!   while (%number < %end)
//!     index i at %number
//!     user body of line 4
//!     %number = (%number + %stride)
//! ```
//!
//! The site table lists each kernel's loops and accesses, and the line and column of each variable in a clause.

mod c;
mod diagnostic;
pub mod directive;
mod facts;
mod fortran;
mod ir;
mod kernel;
mod line_marker;
mod openmp_target;
mod plan;
mod polynomial;
mod source;
mod support;

pub use diagnostic::{Diagnostic, Diagnostics, Fault};
pub use facts::{Compiled, DUMP_FLAGS, PROBE_FLAGS};
pub use fortran::Needs;
pub use support::{SUPPORT_FILES, SupportFile};

use accscope_abi::Unit;
use accscope_settings::{BUILD_KEYS, Settings};

/// The flag by which a user promises that no two pointers overlap. GCC takes it and does nothing.
pub const SAFE_POINTERS: &str = "-fargument-noalias-anything";

/// Lowered Fortran that has sites says this itself, and must be compiled without it.
pub const SAVE_LOCALS: &str = "-fno-automatic";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    C,
    Cpp,
    Fortran(Form),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Free,
    Fixed,
}

/// Runs `gfortran -fsyntax-only -fdump-fortran-original`, with the user's flags, on free-form text that may hold line
/// markers. Returns the dump, or the compiler's messages when it fails.
pub type DumpFortran<'a> = &'a dyn Fn(&[u8]) -> Result<String, String>;

/// Compiles preprocessed C or C++ with the user's flags, [`PROBE_FLAGS`] and [`DUMP_FLAGS`]. Returns the compiler's
/// messages when it fails.
pub type CompileC<'a> = &'a dyn Fn(&[u8]) -> Result<Compiled, String>;

/// Among [`Input::flags`], it runs Fortran's `do concurrent` loops on the device.
pub const STDPAR: &str = "--stdpar";

/// Among [`Input::flags`], it makes comments of Fortran's OpenACC directives.
pub const NO_OPENACC: &str = "-fno-openacc";

/// Among [`Input::flags`], it turns on CUDA Fortran.
pub const CUDA: &str = "--cuda";

/// Among [`Input::flags`], it keeps OpenMP's `target` constructs on the host.
pub const TARGET_ON_HOST: &str = "--target-on-host";

pub struct Input<'a> {
    /// The preprocessor's output, with its line markers. For Fortran that is not preprocessed, the file itself.
    pub text: &'a [u8],
    /// As given to the compiler.
    pub path: &'a str,
    pub language: Language,
    pub settings: &'a Settings,
    /// The user's compiler flags. Some change how source reads: `-ffixed-line-length-132`, `-fopenmp`, `-I`.
    pub flags: &'a [String],
    pub dump_fortran: DumpFortran<'a>,
    pub compile_c: CompileC<'a>,
}

pub struct Lowered {
    /// Preprocessed text: compile it as `cpp-output`, `c++-cpp-output`, or free-form Fortran of any line length.
    /// It equals the input, in the input's form, when there was nothing to lower.
    pub text: Vec<u8>,
    /// Each kernel and routine as the lowering decided it, in a form that is the same for all languages.
    pub kernels: String,
    pub unit: Unit,
    pub warnings: Diagnostics,
    /// The text must be compiled with `-fopenmp`. It has none of the user's OpenMP that was not asked for.
    pub needs_openmp: bool,
    /// Its kernels get templates and lambdas by inlining, whatever the user's flags say.
    pub needs_inlining: bool,
}

/// What each file's lines say, by its path.
type Names = std::collections::BTreeMap<String, accscope_abi::FileNames>;

fn note_atomic(names: &mut Names, directive: &directive::Directive, last_line: u32) {
    let [captures, only_writes] =
        [directive::ClauseKind::Capture, directive::ClauseKind::Write].map(|it| directive.has(it));
    let atomic = accscope_abi::Atomic { lines: directive.location.line..=last_line, captures, only_writes };
    names.entry(directive.location.file.clone()).or_default().atomics.push(atomic);
}

/// What a language's passes make of a source. [`lower`] adds the unit's key, settings and sources.
#[derive(Default)]
struct Translation {
    text: String,
    kernels: String,
    sites: Vec<accscope_abi::SitePlan>,
    globals: Vec<accscope_abi::Global>,
    names: Names,
    routines_differ_on_host: bool,
    needs_inlining: bool,
    /// The user's own files, system headers left out.
    files: Vec<String>,
    warnings: Diagnostics,
}

/// A source without NVIDIA's extensions, CUDA Fortran and OpenMP's `target` directives.
#[derive(Default)]
pub struct Standard {
    /// There is none if the source needs no change. Fortran is in free form, and its OpenACC is all to be lowered.
    pub text: Option<Vec<u8>>,
    pub diagnostics: Diagnostics,
    pub has_managed_data: bool,
}

/// The arguments are those of [`Input`].
pub fn standardise(text: &[u8], path: &str, language: Language, flags: &[String]) -> Standard {
    let text = &source::decode(text);
    if let Language::Fortran(form) = language {
        return fortran::standardise(text, path, form, flags);
    }
    let (text, diagnostics) = c::standardise(text, path, language, flags);
    Standard { text: text.as_deref().map(source::encode), diagnostics, has_managed_data: false }
}

/// The passes recurse as deeply as the source nests. A thread with this much stack holds any that they accept.
pub const STACK_BYTES: usize = 256 << 20;

/// The limit on a source, on a file that it includes, and on what the preprocessor makes of them.
pub const LARGEST_SOURCE_BYTES: u64 = 128 << 20;

pub fn lower(input: &Input) -> Result<Lowered, Diagnostics> {
    let mut settings = input.settings.pairs();
    settings.retain(|key, _| BUILD_KEYS.contains(&key.as_str()));
    let identity = format!("{} {settings:?}", input.path);
    let seed = xxhash_rust::xxh3::xxh3_64(identity.as_bytes());
    let key = accscope_abi::unit_key(xxhash_rust::xxh3::xxh3_64_with_seed(input.text, seed));

    let text = source::decode(input.text);
    let mut translation = match input.language {
        Language::C | Language::Cpp => c::translate(input, &text, key)?,
        Language::Fortran(_) => fortran::translate(input, &text, key)?,
    };
    let sources: Vec<_> = translation.files.iter().filter_map(|path| source::read(path)).collect();
    kernel::locate_operands(&mut translation.sites, &sources);
    let notes = translation.warnings.take_notes();
    if let Language::Fortran(form) = input.language {
        fortran::locate_mentions(&mut translation.names, &sources, form);
    }
    translation.names.values_mut().for_each(|file| file.mentions.retain(accscope_abi::Mention::is_telling));
    Ok(Lowered {
        kernels: translation.kernels,
        text: source::encode(&translation.text),
        unit: Unit {
            key,
            settings,
            sources,
            sites: translation.sites,
            globals: translation.globals,
            notes,
            names: translation.names,
            routines_differ_on_host: translation.routines_differ_on_host,
        },
        warnings: translation.warnings,
        needs_inlining: translation.needs_inlining,
        needs_openmp: matches!(input.language, Language::Fortran(_)) && translation.text.contains(fortran::COMMON_MARK),
    })
}
