//! Takes one source to an object: preprocess, lower, compile, and add the table of sites.

use crate::arguments::{Arguments, Stage, starts_with};
use crate::compiler::{Compiler, DEVICE_FLAGS, Finished, finish};
use crate::error::{Cannot, Error, Result};
use crate::object::add_unit;
use crate::source::{Source, language_flags, unindent_directives, without_openacc};
use crate::{Driver, Tool, files, identity, line_markers, statics, wide_reals};

use accscope_frontend::{Compiled, Diagnostics, Form, Language, Lowered, Needs, Standard};
use accscope_settings::{Dialect, Memory, Settings, Target};
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// These passes would copy a call in which all lanes must meet into the arms of a branch that they take apart.
const KEEP_LANES_TOGETHER: [&str; 4] = ["-fno-thread-jumps", "-fno-split-paths", "-fno-split-loops", "-fno-tracer"];

/// A call costs a GPU far more than it does the host: saved registers, and the caller's arrays in memory.
const INLINE_ROUTINES: &str = "--param=max-inline-insns-auto=400";

/// -fopenacc would put Fortran's large local arrays on the stack, where only threads need them.
const STATIC_LARGE_ARRAYS: &str = "-fmax-stack-var-size=65536";

/// Inline checks before each host access, through which the runtime sees reads of stale data.
const WATCH_FLAGS: [&str; 6] = [
    "-fsanitize=kernel-address",
    "--param=asan-instrumentation-with-call-threshold=100000",
    "--param=asan-globals=0",
    // Only with these does GCC check a local scalar that is read by name. The counter keeps out the marks of scope
    // that come with them, which would reach the device code.
    "--param=asan-stack=1",
    "-fsanitize-address-use-after-scope",
    "-fdbg-cnt=asan_use_after_scope:0",
];

/// Messages always carry colour, which is taken out where they are printed.
pub(crate) const MESSAGE_FLAGS: [&str; 2] = ["-fdiagnostics-color=always", "-fdiagnostics-urls=never"];

/// Names a folder in which to keep each lowered text, and what GCC said of it.
pub(crate) const KEEP: &str = "ACCSCOPE_KEEP";

const INPUT: &str = "accscope-input";

pub(crate) struct Compilation<'a> {
    pub driver: &'a Driver,
    pub compiler: &'a Compiler,
    pub arguments: &'a Arguments,
    pub source: &'a Source,
    pub settings: &'a Settings,
    pub watch_host: bool,
    /// Searched for Fortran modules before any of the user's folders, where a stale copy may lie.
    pub module_folders: &'a [PathBuf],
}

fn has_device_code(lowered: &Lowered) -> bool {
    ["!$acc", "#pragma acc"].iter().any(|sentinel| memchr::memmem::find(&lowered.text, sentinel.as_bytes()).is_some())
}

impl Compilation<'_> {
    pub fn is_fortran(&self) -> bool {
        self.source.tool() == Tool::Fortran
    }

    /// The user's flags, after those that make GCC behave as NVIDIA's compilers do.
    pub fn flags(&self) -> Vec<OsString> {
        // From GCC 13 on, x86 unrolls its small loops, and the device's compiler inherits that for every loop.
        let mut flags = Vec::from(["-O2", "-fno-math-errno", "-fno-unroll-loops"].map(OsString::from));
        // Under `-g`, GCC follows each variable's value through every branch, and each check of a host access is one.
        // For a procedure with dozens of arrays that takes many minutes.
        flags.push("-fno-var-tracking-assignments".into());
        match self.source.tool() {
            _ if self.settings.dialect != Dialect::Nvhpc => {}
            Tool::C => flags.push("-fcommon".into()),
            Tool::Cpp => {}
            Tool::Fortran => flags.push("-fbackslash".into()),
        }
        if self.is_fortran() {
            flags
                .extend(["-ffree-line-length-none", "-fallow-argument-mismatch", "-fcray-pointer"].map(OsString::from));
            flags.extend(["-fdec-format-defaults", "-fdollar-ok", "-fallow-invalid-boz"].map(OsString::from));
            let has_own_rule =
                |flag: &OsString| ["-fopenmp", "-frecursive", "-fno-automatic"].iter().any(|own| flag == own);
            flags.extend((!self.arguments.flags.iter().any(has_own_rule)).then(|| STATIC_LARGE_ARRAYS.into()));
        }
        flags.extend(self.arguments.flags.iter().cloned());
        flags
    }

    /// Where gfortran looks for modules and included files, in order.
    fn fortran_folders(&self) -> Result<Vec<PathBuf>> {
        let mut folders = self.module_folders.to_vec();
        folders.extend([Path::new("."), files::folder_of(&self.source.path)].map(PathBuf::from));
        folders.extend([self.driver.fortran_support(self.compiler)?, self.driver.header_folder()?]);
        folders.extend(self.arguments.include_folders.iter().chain(&self.arguments.module_folder).cloned());
        folders.extend(self.arguments.system_folders());
        folders.iter().filter(|folder| folder.is_dir()).map(|folder| files::absolute(folder)).collect()
    }

    fn fortran_search_flags(&self) -> Result<Vec<OsString>> {
        let joined = |flag: &str, folder: &Path| [flag.as_ref(), folder.as_os_str()].into_iter().collect();
        let mut flags: Vec<_> = self.fortran_folders()?.iter().map(|folder| joined("-I", folder)).collect();
        flags.push(joined("-fintrinsic-modules-path=", &self.driver.fortran_support(self.compiler)?));
        Ok(flags)
    }

    /// A command that reads the user's own file, in the user's folder.
    pub fn on_original(&self) -> Result<Command> {
        self.on_file(&self.source.path)
    }

    fn on_file(&self, path: &Path) -> Result<Command> {
        let mut command = self.compiler.command();
        command.args(MESSAGE_FLAGS).args(self.flags());
        command.args(self.driver.header_flags(self.source.tool(), self.arguments)?);
        for folder in self.arguments.include_folders.iter().filter(|folder| folder.is_dir()) {
            command.arg("-I").arg(folder);
        }
        command.args(identity::macros(self.source.tool(), self.arguments, self.settings));
        // The device's C library has no fortified functions.
        command.args(&self.arguments.preprocessor_flags).arg("-U_FORTIFY_SOURCE");
        command.args(language_flags(self.source.language, self.source.needs_preprocessing)).arg(path);
        Ok(command)
    }

    /// A command that reads preprocessed `text`. gfortran runs in `folder`, so that its modules land there.
    pub fn on_text(&self, text: &[u8], language: Language, flags: &[OsString], folder: &Path) -> Result<Command> {
        let mut command = self.compiler.command();
        command.args(MESSAGE_FLAGS).args(flags);
        files::make_folder(folder)?;
        let path = folder.join(INPUT);
        let mut text = line_markers::led(text, &self.source.path);
        if self.is_fortran() {
            // Without being told the user's folder, GCC would name the user's files by a path from this one.
            text.splice(..0, line_markers::origin(&path, &std::env::current_dir().cannot("find", ".")?));
            command.current_dir(folder).arg("-fpreprocessed").args(self.fortran_search_flags()?);
        }
        files::write(&path, text)?;
        command.args(language_flags(language, false)).arg(path);
        Ok(command)
    }

    /// The text that the front end takes, and the preprocessor's warnings.
    pub fn preprocess(&self, dependency_flags: &[OsString]) -> Result<(Vec<u8>, String)> {
        let (text, mut warnings) = self.run_preprocessor(dependency_flags)?;
        if self.arguments.stdpar
            && line_markers::files(&text).any(|(path, is_system)| is_system && path.ends_with("execution"))
        {
            let path = self.source.path.display();
            warnings += &format!("{path}: warning: under `-stdpar`, C++'s parallel algorithms still run on the host\n");
        }
        Ok((if self.is_fortran() || self.arguments.has_openacc() { text } else { without_openacc(&text) }, warnings))
    }

    fn run_preprocessor(&self, dependency_flags: &[OsString]) -> Result<(Vec<u8>, String)> {
        let text = self.source.read()?;
        if !self.source.needs_preprocessing {
            return Ok((text, String::new()));
        }
        // A list of dependencies would name the copy.
        let unindented = unindent_directives(&text).filter(|_| self.is_fortran() && dependency_flags.is_empty());
        let mut copy = None;
        let mut command = match unindented {
            Some(text) => {
                let file = copy.insert(tempfile::NamedTempFile::new().cannot("write in", std::env::temp_dir())?);
                files::write(file.path(), line_markers::led(&text, &self.source.path))?;
                let mut command = self.on_file(file.path())?;
                command.arg("-I").arg(files::folder_of(&self.source.path));
                command
            }
            None => self.on_original()?,
        };
        command.args(["-E", "-fno-working-directory"]).args(self.arguments.has_openacc().then_some("-fopenacc"));
        command.args(dependency_flags);
        // GCC expands no macros in the directives that it does not know, so the front end gets their definitions.
        let mut finished = finish(command.args((!self.is_fortran()).then_some("-dD")))?;
        if finished.stdout.len() as u64 > accscope_frontend::LARGEST_SOURCE_BYTES {
            let (path, limit) = (self.source.path.display(), accscope_frontend::LARGEST_SOURCE_BYTES >> 20);
            return Err(Error::Refused(format!(
                "with what it includes, {path} is over accscope's limit of {limit} MiB"
            )));
        }
        let mut text = std::mem::take(&mut finished.stdout);
        if let Some(copy) = copy {
            text = line_markers::renamed(&text, copy.path(), &self.source.path);
        }
        Ok((text, finished.or_messages()?))
    }

    /// Does `work` on the source in standard form, and gives it what the front end found on the way there.
    pub fn in_standard_form<T>(
        &self,
        text: &[u8],
        work: impl FnOnce(&Compilation, &[u8], Standard) -> Result<T>,
    ) -> Result<T> {
        let (path, language, flags) =
            (self.source.path.to_string_lossy(), self.source.language, self.front_end_flags()?);
        let mut standard = self.in_front_end(|| accscope_frontend::standardise(text, &path, language, &flags))?;
        let Some(text) = standard.text.take() else { return work(self, text, standard) };
        let language = if self.is_fortran() { Language::Fortran(Form::Free) } else { language };
        let source = &Source { language, is_rewritten: true, ..self.source.clone() };
        work(&Compilation { source, ..*self }, &text, standard)
    }

    /// Writes `output`, and Fortran modules into `modules`. Returns the warnings.
    pub fn compile(&self, text: &[u8], output: &Path, modules: &Path) -> Result<String> {
        self.in_standard_form(text, |own, text, standard| own.compile_standard(text, standard, output, modules))
    }

    fn compile_standard(&self, text: &[u8], mut standard: Standard, output: &Path, modules: &Path) -> Result<String> {
        let notes = standard.diagnostics.take_notes();
        if standard.diagnostics.has_errors() {
            return Err(Error::Build(standard.diagnostics.render(true)));
        }
        let scratch =
            tempfile::Builder::new().prefix("accscope-").tempdir().cannot("write in", std::env::temp_dir())?;
        let scratch = &files::absolute(scratch.path())?;
        let mut lowered = match self.lower(text, &scratch.join("dump"))? {
            Ok(lowered) => lowered,
            Err(diagnostics) => return Err(self.explain_refusal(text, &diagnostics, scratch)?),
        };
        lowered.unit.notes.extend(notes);
        if standard.has_managed_data
            && self.settings.memory == Memory::Separate
            && !self.arguments.named_keys().any(|key| key == "memory")
        {
            lowered.unit.settings.insert("memory".into(), "auto".into());
        }
        let mut messages = standard.diagnostics.render(true) + &lowered.warnings.render(true);
        // GCC finds some faults of device code only while it compiles it.
        let trial =
            (self.arguments.stage == Stage::Syntax && has_device_code(&lowered)).then(|| scratch.join("trial.o"));
        let output = trial.as_deref().unwrap_or(output);
        let finished = self.compile_lowered(&lowered, lowered.text != text, output, modules, scratch)?;
        self.keep(&lowered, &finished.messages)?;
        if !finished.succeeded {
            return Err(self.explain_failure(text, &finished.messages, scratch)?);
        }
        if self.arguments.stage != Stage::Assembly && has_device_code(&lowered) && output.is_file() {
            self.refuse_wide_reals(&lowered, output, scratch)?;
        }
        if !finished.messages.is_empty() {
            messages += &self.own_warnings(text, &finished.messages, scratch)?;
        }
        if self.arguments.stage == Stage::Assembly {
            std::io::stdout().write_all(&finished.stdout).cannot("write", "standard output")?;
        } else if self.arguments.stage >= Stage::Object && output.is_file() {
            lowered.unit.settings.extend(self.arguments.carried_settings(self.settings));
            add_unit(output, &lowered.unit, scratch)?;
        }
        if self.arguments.show_schedules {
            messages += &crate::schedules::describe(&lowered.unit);
        }
        Ok(messages)
    }

    fn refuse_wide_reals(&self, lowered: &Lowered, object: &Path, scratch: &Path) -> Result<()> {
        if self.settings.target == Target::Host || !wide_reals::are_in_device_code(&files::read(object)?) {
            return Ok(());
        }
        let language = if self.is_fortran() { Language::Fortran(Form::Free) } else { self.source.language };
        let mut command = self.on_text(&lowered.text, language, &self.lenient_flags(), &scratch.join("wide"))?;
        let dump = scratch.join("wide.dump");
        command.args(DEVICE_FLAGS).args(["-S", "-o", "/dev/null"]).args(lowered.needs_openmp.then_some("-fopenmp"));
        finish(command.arg(["-fdump-tree-ssa-lineno=".as_ref(), dump.as_os_str()].into_iter().collect::<OsString>()))?;
        let refusals = wide_reals::locate(&String::from_utf8_lossy(&std::fs::read(dump).unwrap_or_default()));
        // Without a line to show, the link says it.
        if refusals.is_empty() { Ok(()) } else { Err(Error::Build(refusals.render(true))) }
    }

    fn keep(&self, lowered: &Lowered, messages: &str) -> Result<()> {
        let Some(folder) = std::env::var_os(KEEP).map(PathBuf::from) else { return Ok(()) };
        let name = self.source.path.file_name().unwrap_or_default().display();
        files::make_folder(&folder)?;
        files::write(&folder.join(format!("{name}.lowered")), &lowered.text)?;
        files::write(&folder.join(format!("{name}.kernels")), &lowered.kernels)?;
        files::write(&folder.join(format!("{name}.messages")), anstream::adapter::strip_str(messages).to_string())
    }

    fn front_end_flags(&self) -> Result<Vec<String>> {
        let mut flags = self.flags();
        flags.extend((self.arguments.target_on_gpu == Some(false)).then(|| accscope_frontend::TARGET_ON_HOST.into()));
        if self.is_fortran() {
            let has_openacc = self.arguments.has_openacc() || self.source.is_rewritten;
            flags.extend((!has_openacc).then(|| accscope_frontend::NO_OPENACC.into()));
            flags.extend(self.arguments.cuda.then(|| accscope_frontend::CUDA.into()));
            flags.extend(self.fortran_search_flags()?);
            flags.extend(self.arguments.stdpar.then(|| accscope_frontend::STDPAR.into()));
        }
        Ok(flags.iter().map(|flag| flag.to_string_lossy().into_owned()).collect())
    }

    fn lower(&self, text: &[u8], folder: &Path) -> Result<std::result::Result<Lowered, Diagnostics>> {
        let flags = self.front_end_flags()?;
        let lower = || {
            // What keeps the compiler from running is no answer about the source.
            let obstacle = std::cell::OnceCell::new();
            let plain = |error| match error {
                Error::Build(messages) => anstream::adapter::strip_str(&messages).to_string(),
                other => obstacle.get_or_init(|| other).to_string(),
            };
            let dump_fortran = |text: &[u8]| self.dump_fortran(text, folder).map_err(plain);
            let compile_c = |text: &[u8]| self.compile_probes(text, folder).map_err(plain);
            let path = &self.source.path.to_string_lossy();
            let (language, settings) = (self.source.language, self.settings);
            let lowered = accscope_frontend::lower(&accscope_frontend::Input {
                text,
                path,
                language,
                settings,
                flags: &flags,
                dump_fortran: &dump_fortran,
                compile_c: &compile_c,
            });
            obstacle.into_inner().map_or(Ok(lowered), Err)
        };
        self.in_front_end(lower)?
    }

    fn in_front_end<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T> {
        let crash = |_| {
            let path = self.source.path.display();
            Error::Refused(format!("the front end crashed on {path}; this is a bug in accscope, not in the program"))
        };
        std::thread::scope(|scope| {
            let (working, done) = std::sync::mpsc::channel();
            let thread = std::thread::Builder::new().stack_size(accscope_frontend::STACK_BYTES);
            let thread = thread.spawn_scoped(scope, move || (work(), working).0);
            let thread = thread.cannot("start a thread for", &self.source.path)?;
            crate::signals::outlast(done);
            thread.join().map_err(crash)
        })
    }

    /// The modules and files that preprocessed `text` defines, uses and includes.
    pub fn needs(&self, text: &[u8]) -> Result<Needs> {
        let Language::Fortran(form) = self.source.language else { return Ok(Needs::default()) };
        Ok(Needs::of(text, &self.source.path.to_string_lossy(), form, &self.front_end_flags()?))
    }

    fn dump_fortran(&self, text: &[u8], folder: &Path) -> Result<String> {
        let mut command = self.on_text(text, Language::Fortran(Form::Free), &self.lenient_flags(), folder)?;
        let finished =
            finish(command.args(["-fsyntax-only", "-fdump-fortran-original", "-ffree-line-length-none", "-w"]))?;
        let dump = String::from_utf8_lossy(&finished.stdout).into_owned();
        finished.or_messages().map(|_| dump)
    }

    fn compile_probes(&self, text: &[u8], folder: &Path) -> Result<Compiled> {
        let mut command = self.on_text(text, self.source.language, &self.lenient_flags(), folder)?;
        let ([first, second], object) = (["flat", "typed"].map(|name| folder.join(name)), folder.join("probes.o"));
        for (flag, dump) in accscope_frontend::DUMP_FLAGS.into_iter().zip([&first, &second]) {
            files::write(dump, "")?;
            command.arg([flag.as_ref(), dump.as_os_str()].into_iter().collect::<OsString>());
        }
        finish(command.args(accscope_frontend::PROBE_FLAGS).args(["-c", "-pipe", "-o"]).arg(&object))?.or_messages()?;
        let read = |dump| Ok::<_, Error>(String::from_utf8_lossy(&files::read(dump)?).into_owned());
        Ok(Compiled { dumps: [read(&first)?, read(&second)?], object: files::read(&object)? })
    }

    /// Without the flags that would hold generated code to the user's own standards.
    fn lenient_flags(&self) -> Vec<OsString> {
        let mut flags = Vec::new();
        for flag in self.flags() {
            match flag.to_str().unwrap_or_default() {
                "-pedantic-errors" | "-pedantic" if self.is_fortran() => {}
                "-pedantic-errors" => flags.push("-pedantic".into()),
                "-ansi" | "-std=c89" | "-std=c90" | "-std=gnu89" | "-std=gnu90" if self.source.tool() == Tool::C => {
                    flags.extend(["-std=gnu99", "-fgnu89-inline"].map(OsString::from))
                }
                "-Werror" | "-Wfatal-errors" | "-g0" => {}
                text if text.starts_with("-std=f") => {}
                text => {
                    flags.push(text.strip_prefix("-Werror=").map_or(flag.clone(), |name| format!("-W{name}").into()))
                }
            }
        }
        flags
    }

    fn compile_lowered(
        &self,
        lowered: &Lowered,
        changed: bool,
        output: &Path,
        modules: &Path,
        scratch: &Path,
    ) -> Result<Finished> {
        let language = if changed && self.is_fortran() { Language::Fortran(Form::Free) } else { self.source.language };
        // Findings need line tables. A `-g` of the user's comes later and counts.
        let has_own_level = self.arguments.flags.iter().any(|flag| flag == "-g" || flag == "-ggdb");
        let mut flags: Vec<_> =
            (!has_own_level).then(|| "-g1".into()).into_iter().chain(self.lenient_flags()).collect();
        flags.splice(..0, has_device_code(lowered).then(|| INLINE_ROUTINES.into()));
        if lowered.needs_inlining {
            // By flags, since a pragma does not reach the member functions that the compiler writes itself.
            let is_plain =
                flags.iter().rfind(|flag| starts_with(flag, "-O")).is_some_and(|it| it == "-O0" || it == "-Og");
            flags.extend(is_plain.then(|| "-O1".into()).into_iter().chain(["-finline".into()]));
        }
        for flag in flags.iter_mut().filter(|it| *it == accscope_frontend::SAVE_LOCALS && has_device_code(lowered)) {
            *flag = STATIC_LARGE_ARRAYS.into();
        }
        // A source reads back the modules that it has just written, not stale ones in the user's folder.
        if self.is_fortran() && self.arguments.module_folder.is_none() {
            flags.splice(..0, ["-I".into(), files::absolute(modules)?.into()]);
        }
        let folder = scratch.join("lowered");
        let mut command = self.on_text(&lowered.text, language, &flags, &folder)?;
        let is_trial = self.arguments.stage == Stage::Syntax;
        let is_watched =
            self.watch_host && !is_trial && !self.arguments.flags.iter().any(|flag| starts_with(flag, "-fsanitize="));
        let (output, assembly) = (files::absolute(output)?, scratch.join("host.s"));
        let checks_statics = is_watched && self.arguments.stage >= Stage::Object && statics::can_be_checked(&flags);
        command.args(DEVICE_FLAGS).args(["-pipe", "-o"]).arg(if checks_statics { &assembly } else { &output });
        command.args(KEEP_LANES_TOGETHER.iter().filter(|_| changed));
        match self.arguments.stage {
            Stage::Syntax if !has_device_code(lowered) => command.arg("-fsyntax-only"),
            Stage::Syntax => command.args(["-c", "-O0", "-g0"]),
            Stage::Assembly => command.arg("-S"),
            _ if checks_statics => command.args(statics::FLAGS),
            _ => command.arg("-c"),
        };
        if is_watched {
            command.args(WATCH_FLAGS).arg(format!("-fasan-shadow-offset={:#x}", accscope_abi::SHADOW_OFFSET));
        }
        if self.is_fortran() {
            // Debuggers are told the user's file, not the scratch one.
            let (from, to) = (folder.join(INPUT), self.source.path.as_os_str());
            let map = ["-fdebug-prefix-map=".as_ref(), from.as_os_str(), "=".as_ref(), to];
            command.args((!to.as_bytes().contains(&b'=')).then(|| map.into_iter().collect::<OsString>()));
            command.arg("-J").arg(files::absolute(modules)?);
            // `-Mstack_arrays` and `-Ofast` are for the host: the device's stack frames have a fixed size.
            command.args(has_device_code(lowered).then_some("-fno-stack-arrays"));
            command.args(changed.then_some("-ffree-line-length-none")).args(lowered.needs_openmp.then_some("-fopenmp"));
        }
        let mut finished = finish(&mut command)?;
        // GCC crashes if it has inlined a routine's loops in host code, and Fortran has no way to forbid that for one routine.
        if self.is_fortran() && ["in expand_UNIQUE", "in expand_GOACC_"].iter().any(|it| finished.messages.contains(it))
        {
            finished = finish(command.args(["-fno-inline-functions", "-fno-inline-small-functions"]))?;
        }
        if checks_statics && finished.succeeded {
            files::write(&assembly, statics::add_checks(&files::read(&assembly)?))?;
            let assembled = finish(self.compiler.command().arg("-c").arg(&assembly).arg("-o").arg(&output))?;
            finished.succeeded = assembled.succeeded;
            finished.messages += &assembled.messages;
        }
        Ok(finished)
    }
}
