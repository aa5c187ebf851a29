//! Reads a compiler's command line, and sorts its flags by the step that needs them.

mod accelerator;
mod meaning;
mod nvhpc;
mod response;

use crate::error::{Error, Result};
use crate::source::Source;
use crate::{Identity, Tool};
use accscope_frontend::{CUDA, NO_OPENACC, STDPAR, TARGET_ON_HOST};
use accscope_settings::{BUILD_KEYS, Settings};
use std::collections::{BTreeMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const OPENACC: &str = "-fopenacc";
const TARGET_ON_GPU: &str = "--target-on-gpu";
const SCHEDULES: &str = "--schedules";

/// Where the compiler stops. Of several, the earliest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stage {
    Preprocess,
    Syntax,
    Assembly,
    Object,
    #[default]
    Link,
}

/// What goes to the linker, where order matters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Source(Source),
    File(PathBuf),
    Flag(OsString),
}

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Arguments {
    pub identity: Identity,
    pub stage: Stage,
    pub output: Option<PathBuf>,
    pub items: Vec<Item>,
    /// For every step.
    pub flags: Vec<OsString>,
    pub preprocessor_flags: Vec<OsString>,
    /// `-MD` and its kin.
    pub dependency_flags: Vec<OsString>,
    pub include_folders: Vec<PathBuf>,
    pub module_folder: Option<PathBuf>,
    /// From `--set`.
    settings: Vec<String>,
    /// What NVHPC's flags ask for. Of two for one key, the later counts.
    flag_settings: Vec<(&'static str, &'static str)>,
    /// One for each flag that would change a program's behaviour, and is not honoured.
    warnings: Vec<String>,
    pub show_schedules: bool,
    pub stdpar: bool,
    pub cuda: bool,
    /// Where `-mp` sends OpenMP's `target` constructs. `-fopenmp` alone offloads them, as with GCC.
    pub target_on_gpu: Option<bool>,
    /// The last of `-acc` and `-noacc`.
    openacc: Option<bool>,
    /// The whole line as GCC takes it.
    pub for_gcc: Vec<OsString>,
}

/// Flags whose value is the rest of the word, or else the next word.
const JOINED_OR_SEPARATE: &[&str] = &[
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
    "-imacros",
    "-isysroot",
    "-MF",
    "-MT",
    "-MQ",
    "-o",
    "-x",
    "-I",
    "-J",
    "-D",
    "-U",
    "-L",
    "-l",
    "-B",
];
/// Flags whose value is the next word.
const SEPARATE: &[&str] = &[
    "--set",
    "--param",
    "--sysroot",
    "-Xassembler",
    "-Xlinker",
    "-Xpreprocessor",
    "-dumpbase",
    "-dumpbase-ext",
    "-dumpdir",
    "-fintrinsic-modules-path",
    "-T",
    "-e",
    "-u",
    "-z",
];

/// Whether this word is a flag, of GCC or NVHPC, whose value is the word after it.
pub fn takes_next_word(flag: &str) -> bool {
    let translated = nvhpc::translate(flag, Tool::Fortran).unwrap_or_default().flags;
    let name = translated.last().map_or(flag, |last| last);
    nvhpc::is_ignored_with_value(flag) || SEPARATE.contains(&name) || JOINED_OR_SEPARATE.contains(&name)
}

/// Whether a word with two dashes is a flag of GCC or NVHPC.
pub fn is_long_flag(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    ["--param", "--sysroot", "--std", "--coverage", "--pedantic"].contains(&name)
        || nvhpc::translate(word, Tool::Cpp).is_some()
}

/// Whether the flag stands for settings, and so may be given to a program that is built already.
pub(crate) fn is_setting(flag: &str) -> bool {
    nvhpc::translate(flag, Tool::C).is_some_and(|meaning| !meaning.settings.is_empty())
}

/// The words, with each `@FILE` replaced by those in the file.
pub fn expand_response_files(words: &[OsString]) -> Result<Vec<OsString>> {
    response::expand(words, 0)
}

/// The flag without its value, and the value where it takes one.
fn split_value(word: &OsStr, rest: &mut VecDeque<OsString>) -> Result<(String, Option<OsString>)> {
    let text = word.to_string_lossy();
    if let Some(pair) = text.strip_prefix("--set=") {
        return Ok(("--set".into(), Some(pair.into())));
    }
    let Some(name) =
        SEPARATE.iter().find(|name| text == **name).or(JOINED_OR_SEPARATE.iter().find(|name| text.starts_with(**name)))
    else {
        return Ok((text.into(), None));
    };
    let value = match &word.as_bytes()[name.len()..] {
        [] => rest.pop_front().ok_or_else(|| Error::Refused(format!("`{name}` needs a value")))?,
        joined => OsStr::from_bytes(joined).into(),
    };
    Ok((name.to_string(), Some(value)))
}

impl Arguments {
    pub fn parse(tool: Tool, identity: Identity, words: &[OsString]) -> Result<Arguments> {
        let mut arguments = Arguments { identity, ..Arguments::default() };
        let mut rest = VecDeque::from(expand_response_files(words)?);
        let mut forced_language = None;
        while let Some(word) = rest.pop_front() {
            let text = word.to_string_lossy();
            if !text.starts_with('-') || text == "-" {
                arguments.for_gcc.push(word.clone());
                let source = Source::new(word.as_ref(), forced_language.as_deref(), tool);
                if source.is_none() {
                    crate::source::refuse_cuda(word.as_ref())?;
                }
                arguments.cuda |= source.as_ref().is_some_and(Source::is_cuda_fortran);
                arguments.items.push(source.map_or_else(|| Item::File(word.clone().into()), Item::Source));
            } else if nvhpc::is_ignored_with_value(&text) {
                rest.pop_front();
            } else if let Some(meaning) = nvhpc::translate(&text, tool) {
                arguments.flag_settings.extend(meaning.settings);
                arguments.warnings.extend(meaning.warnings);
                meaning.flags.into_iter().rev().for_each(|flag| rest.push_front(flag.into()));
            } else {
                // CMake's spelling for NVHPC.
                if text == "-Werror" && rest.front().is_some_and(|next| next == "all-warnings") {
                    rest.pop_front();
                }
                // GCC warns of much that NVIDIA's compilers do not.
                if text == "-Werror" && identity != Identity::Gcc {
                    continue;
                }
                let (name, value) = split_value(&word, &mut rest)?;
                if name == "-x" {
                    forced_language =
                        value.as_ref().map(|name| name.to_string_lossy().into_owned()).filter(|name| name != "none");
                }
                arguments.add_flag(word, &name, value);
            }
        }
        for item in &mut arguments.items {
            if let Item::Source(source) = item {
                source.apply_flags(&arguments.flags, &arguments.preprocessor_flags);
            }
        }
        arguments.keep_gnu_macros();
        Ok(arguments)
    }

    /// The system's C and C++ headers must know that GCC compiles them.
    fn keep_gnu_macros(&mut self) {
        if self.stage == Stage::Preprocess || self.sources().all(|source| source.tool() == Tool::Fortran) {
            return;
        }
        let undefines = |pair: &[OsString]| pair[0] == "-U" && starts_with(&pair[1], "__GNU");
        while let Some(at) = self.preprocessor_flags.windows(2).position(undefines) {
            let name = self.preprocessor_flags.drain(at..at + 2).next_back().unwrap_or_default();
            self.warnings.push(format!("`-U{}` has no effect: the system's headers need the macro", name.display()));
        }
    }

    /// NVIDIA's compilers take directives for comments unless a flag says otherwise.
    pub fn has_openacc(&self) -> bool {
        self.openacc.unwrap_or(self.identity == Identity::Gcc || self.stdpar)
    }

    /// What the user has set stands, whatever a flag asks for.
    pub fn apply_settings(&self, settings: &mut Settings) -> Result<()> {
        self.settings.iter().try_for_each(|pair| settings.set_pair(pair))?;
        let implied = self.stdpar.then_some(&("memory", "auto"));
        Ok(implied.into_iter().chain(&self.flag_settings).try_for_each(|(key, value)| settings.suggest(key, value))?)
    }

    /// The settings that this command line names.
    pub fn named_keys(&self) -> impl Iterator<Item = &str> {
        let set = self.settings.iter().filter_map(|pair| Some(pair.split_once('=')?.0.trim()));
        set.chain(self.flag_settings.iter().map(|(key, _)| *key))
    }

    /// Their values, for the program to run with. Those that shape code travel with that code.
    pub fn carried_settings(&self, settings: &Settings) -> BTreeMap<String, String> {
        let named = Vec::from_iter(self.named_keys());
        let needs_no_code = |key: &str| !BUILD_KEYS.contains(&key) || ["memory", "target"].contains(&key);
        let (mut pairs, defaults) = (settings.pairs(), Settings::default().pairs());
        // Without the host's checks, the device's are still of use.
        pairs.retain(|key, value| {
            named.contains(&key.as_str()) && needs_no_code(key) && key != "checks" && *value != defaults[key]
        });
        pairs
    }

    /// A line for each.
    pub fn warnings(&self) -> String {
        let distinct = std::collections::BTreeSet::from_iter(&self.warnings);
        distinct.into_iter().map(|warning| format!("accscope: warning: {warning}\n")).collect()
    }

    fn add_flag(&mut self, word: OsString, name: &str, value: Option<OsString>) {
        // Modules are written in the first such folder, and the others are only searched.
        let name = if name == "-J" && self.module_folder.is_some() { "-I" } else { name };
        let words = match &value {
            Some(value) if ["-l", "-L"].contains(&name) => {
                vec![[name.as_ref(), value.as_os_str()].into_iter().collect()]
            }
            Some(value) => vec![name.into(), value.clone()],
            None => vec![word],
        };
        let value = value.unwrap_or_default();
        let is_for_gcc =
            !["--set", SCHEDULES, STDPAR, CUDA, OPENACC, NO_OPENACC, TARGET_ON_GPU, TARGET_ON_HOST].contains(&name);
        self.for_gcc.extend(words.iter().filter(|_| is_for_gcc).cloned());
        match name {
            "--set" => self.settings.push(value.to_string_lossy().into()),
            STDPAR => self.stdpar = true,
            CUDA => self.cuda = true,
            TARGET_ON_GPU | TARGET_ON_HOST => self.target_on_gpu = self.target_on_gpu.max(Some(name == TARGET_ON_GPU)),
            SCHEDULES => self.show_schedules = true,
            OPENACC | NO_OPENACC => self.openacc = Some(name == OPENACC),
            "-fno-openmp" => self.flags.retain(|flag| flag != "-fopenmp"),
            "-E" | "-M" | "-MM" | "-###" => self.stage = Stage::Preprocess,
            "-fsyntax-only" => self.stage = self.stage.min(Stage::Syntax),
            "-S" => self.stage = self.stage.min(Stage::Assembly),
            "-c" => self.stage = self.stage.min(Stage::Object),
            "-o" => self.output = Some(value.into()),
            "-I" => self.include_folders.push(value.into()),
            "-J" => self.module_folder = Some(value.into()),
            // The device's code is chosen here, and link-time optimisation would lose the table of sites.
            "-x" => {}
            _ if name.starts_with("-foffload") || name.starts_with("-flto") => {}
            _ if name.starts_with("-M") || name.starts_with("-Wp,-M") => self.dependency_flags.extend(words),
            "-D" | "-U" | "-Xpreprocessor" | "-cpp" | "-nocpp" | "-fpreprocessed" | "-nostdinc" | "-nostdinc++" => {
                self.preprocessor_flags.extend(words)
            }
            _ if name.starts_with("-i") || name.starts_with("-Wp,") => self.preprocessor_flags.extend(words),
            "-l" | "-L" | "-Xlinker" | "-T" | "-e" | "-u" | "-z" | "-s" | "-r" | "-shared" | "-rdynamic" | "-pie"
            | "-no-pie" => self.items.extend(words.into_iter().map(Item::Flag)),
            _ if name.starts_with("-Wl,") || name.starts_with("-static") => {
                self.items.extend(words.into_iter().map(Item::Flag))
            }
            _ => self.flags.extend(words),
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.items.iter().filter_map(|item| if let Item::Source(source) = item { Some(source) } else { None })
    }

    /// Sources and other files.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.items.iter().filter_map(|item| match item {
            Item::Source(Source { path, .. }) | Item::File(path) => Some(path),
            Item::Flag(_) => None,
        })
    }

    /// The values of `-isystem`, in which nvfortran also looks for modules.
    pub fn system_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.preprocessor_flags.windows(2).filter(|pair| pair[0] == "-isystem").map(|pair| pair[1].clone().into())
    }

    pub fn links_with(&self, wanted: &str) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Flag(flag) if flag == wanted))
    }
}

pub(crate) fn starts_with(flag: &OsStr, prefix: &str) -> bool {
    flag.as_bytes().starts_with(prefix.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use accscope_frontend::{Form, Language};

    fn parse(tool: Tool, line: &str) -> Arguments {
        Arguments::parse(tool, Identity::Gcc, &line.split(' ').map(OsString::from).collect::<Vec<_>>()).unwrap()
    }

    /// Those that differ from the defaults.
    fn settings(line: &Arguments) -> String {
        let (mut settings, defaults) = (Settings::default(), Settings::default().pairs());
        line.apply_settings(&mut settings).unwrap();
        let changed = settings.pairs().into_iter().filter(|(key, value)| defaults[key] != *value);
        Vec::from_iter(changed.map(|(key, value)| format!("{key}={value}"))).join(" ")
    }

    #[test]
    fn accelerator_flags_become_settings() {
        for (line, expected) in [
            ("-stdpar", "memory=auto"),
            ("-gpu=ccnative,mem:separate -stdpar=gpu", ""),
            ("-stdpar -gpu=cc80,nomanaged", ""),
            ("-stdpar=multicore", ""),
            ("-gpu=mem:unified:nomanagedalloc", "memory=unified"),
            ("-gpu=unified,nomanaged", "memory=unified"),
            ("--set memory=separate -gpu=managed", ""),
            ("-gpu=mem:separate:pinnedalloc -acc=sync", "queues=sync transfers=pinned"),
            ("-ta=tesla:deepcopy,zeroinit -gpu=gvmode", "deepcopy=on gvmode=on zeroinit=on"),
            ("-acc=multicore", "target=host"),
            ("-acc -ta=host", "target=host"),
            ("-acc=gpu,multicore -gpu=tripcount:host", ""),
        ] {
            let line = parse(Tool::Fortran, line);
            assert_eq!((settings(&line).as_str(), line.warnings().as_str()), (expected, ""));
        }
    }

    #[test]
    fn only_flags_that_would_change_behaviour_draw_a_warning() {
        let harmless = "-gpu=cc80,lineinfo,fastmath,maxregcount:128,loadcache:L1,math_uniform -ta=nvidia,cuda8.0 -Kieee \
            -Mframe -Mlarge_arrays -Minline=lib:a.il,reshape,f -Mextract=lib:a.il -Mnouniform -Mnodaz -Ktrap=none \
            -acc=verystrict -Minform=inform -Mipa=fast,inline -mp=bind,allcores -Werror all-warnings";
        let line = parse(Tool::Fortran, harmless);
        assert_eq!((line.warnings().as_str(), line.items.len()), ("", 0));
        for flag in ["-Ktrap=fp", "-Mdaz", "-Mupcase", "-Mnovelty", "-acc=novelty", "-U__GNUC__"] {
            let warning = parse(Tool::C, &format!("{flag} a.c")).warnings();
            assert!(warning.contains(&format!("`{flag}` has no effect: ")), "{flag}: {warning}");
        }
    }

    #[test]
    fn flags_go_to_the_step_that_needs_them() {
        let line =
            parse(Tool::C, "-DA=1 -I inc -MD -MFa.d -O3 -c a.c -o a.o --param x=1 -l m -Wl,-z,now b.o -isystem s");
        assert_eq!((line.stage, line.output.as_deref()), (Stage::Object, Some("a.o".as_ref())));
        assert_eq!(line.preprocessor_flags, ["-D", "A=1", "-isystem", "s"]);
        assert_eq!(line.dependency_flags, ["-MD", "-MF", "a.d"]);
        assert_eq!(line.flags, ["-O3", "--param", "x=1"]);
        assert_eq!(
            line.items[1..],
            [Item::Flag("-lm".into()), Item::Flag("-Wl,-z,now".into()), Item::File("b.o".into())]
        );
    }

    #[test]
    fn nvhpc_flags_are_translated() {
        let line = "-acc=gpu -gpu=cc90,mem:managed,implicitsections -Minfo=accel -mp -fast -tp zen3 -Mpreprocess -Mfree -r8 -Mvect=simd \
                    -cuda -cudalib=cublas -lcudart -module mods a.f";
        let line = parse(Tool::Fortran, line);
        assert_eq!(line.flags, ["-fopenmp", "-O2", "-ffree-form", "-fdefault-real-8", "-fdefault-double-8"]);
        assert_eq!((settings(&line), line.show_schedules), ("memory=managed sections=implicit".into(), true));
        assert_eq!(line.module_folder, Some("mods".into()));
        let source = Source {
            path: "a.f".into(),
            language: Language::Fortran(Form::Free),
            needs_preprocessing: true,
            is_rewritten: false,
        };
        assert_eq!(line.items, [Item::Source(source)]);
    }

    #[test]
    fn pgis_spellings_are_translated() {
        let line = parse(Tool::Cpp, "-ta:tesla:managed -ta:tesla:fma -tp:haswell --restrict --c++0x -Ia:b a.cpp");
        assert_eq!(settings(&line), "memory=managed");
        assert_eq!(line.flags, ["-ffp-contract=fast", "-std=gnu++11"]);
        assert_eq!(line.preprocessor_flags, ["-D", "restrict=__restrict__"]);
        assert_eq!(line.include_folders, [PathBuf::from("a:b")]);
    }

    #[test]
    fn a_flag_without_its_value_is_named() {
        let error = Arguments::parse(Tool::C, Identity::Gcc, &["a.c".into(), "-o".into()]).unwrap_err();
        assert_eq!(error.to_string(), "`-o` needs a value");
    }
}
