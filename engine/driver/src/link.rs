//! Links objects with their device code, the support library and the runtime.

use crate::arguments::{Arguments, Item};
use crate::compile::MESSAGE_FLAGS;
use crate::compiler::{Compiler, DEVICE_FLAGS, Finished, finish};
use crate::error::{Cannot, Error, Result};
use crate::object::add_unit;
use crate::support::{ARCHIVE, REGISTRATION, RUNTIME_NAME};
use crate::{Driver, archives, files, unresolved};
use accscope_abi::Unit;
use accscope_settings::{Settings, Target};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The program's calls of these go through the runtime, whose checks would not see inside them.
const WATCHED_CALLS: [&str; 8] = ["memcpy", "memmove", "memset", "memcmp", "fwrite", "fread", "write", "read"];

pub(crate) struct Link<'a> {
    pub compiler: &'a Compiler,
    pub arguments: &'a Arguments,
    pub settings: &'a Settings,
    /// One for each source among the arguments.
    pub objects: &'a [PathBuf],
    /// The compiler of any Fortran among the objects.
    pub fortran: Option<&'a Compiler>,
}

impl Driver {
    /// Returns the linker's warnings.
    pub(crate) fn link(&self, link: &Link, output: &Path) -> Result<String> {
        Ok(self.link_with(link, output, |_| {})?.messages)
    }

    /// `adjust` has the last word on the command.
    pub(crate) fn link_with(&self, link: &Link, output: &Path, adjust: impl FnOnce(&mut Command)) -> Result<Finished> {
        if link.arguments.links_with("-static") || link.arguments.links_with("-static-pie") {
            return Err(Error::Refused("-static cannot be used: accscope's runtime is a shared library".into()));
        }
        let scratch =
            tempfile::Builder::new().prefix("accscope-").tempdir().cannot("write in", std::env::temp_dir())?;
        let stand_ins = match archives::may_be_linked(link.arguments) {
            true => archives::stand_ins(self.link_command(link, scratch.path(), &[])?, scratch.path())?,
            false => Vec::new(),
        };
        let mut command = self.link_command(link, scratch.path(), &stand_ins)?;
        adjust(command.arg("-o").arg(output));
        let mut finished = finish(&mut command)?;
        // A loop that this pass has versioned is left for the vectoriser, which is off. The pass is worth having elsewhere.
        if finished.messages.contains("in expand_LOOP_DIST_ALIAS") {
            finished = finish(command.arg("-foffload-options=nvptx-none=-fdisable-tree-ldist"))?;
        }
        if finished.succeeded {
            return Ok(finished);
        }
        let plain = anstream::adapter::strip_str(&finished.messages).to_string();
        let messages = match plain.lines().find_map(|line| line.strip_prefix("unresolved symbol ")) {
            Some(symbol) => self.explain_unresolved(link, symbol.trim(), scratch.path())?,
            None => without_echoes(&finished.messages),
        };
        Err(Error::Build(crate::cuda_limits::noted(messages)))
    }

    /// Links again, to keep the program's PTX.
    fn explain_unresolved(&self, link: &Link, symbol: &str, scratch: &Path) -> Result<String> {
        let mut command = self.link_command(link, scratch, &[])?;
        finish(command.args(["-save-temps", "-o"]).arg(scratch.join("program")))?;
        let read = |path: PathBuf| Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned());
        let kept = std::fs::read_dir(scratch).cannot("read", scratch)?.flatten().map(|entry| entry.path());
        let program: String =
            kept.filter(|path| path.extension().is_some_and(|it| it == "s")).filter_map(read).collect();
        let library = |name: &&str| {
            read(link.compiler.locate("-print-file-name", &format!("accel/nvptx-none/lib{name}.a")).ok()?)
        };
        let names = ["gcc", "c", "m", "gomp", "atomic"].iter().chain(link.fortran.map(|_| &"gfortran"));
        let libraries: Option<Vec<_>> = names.map(library).collect();
        let demangled = |symbol: &str| demangled(symbol, link.fortran.is_some());
        Ok(unresolved::locate(symbol, &program, &libraries.unwrap_or_default(), &demangled))
    }

    /// All but its output.
    fn link_command(&self, link: &Link, scratch: &Path, stand_ins: &[(PathBuf, PathBuf)]) -> Result<Command> {
        let Link { compiler, arguments, .. } = link;
        let (runtime, support) = (self.runtime_folder()?, self.c_support(compiler)?);
        let mut command = compiler.command();
        for folder in stand_ins.iter().filter_map(|(_, stand_in)| stand_in.parent()) {
            command.arg("-L").arg(folder);
        }
        // -fopenacc brings libgomp for host OpenMP too.
        command.args(MESSAGE_FLAGS).args(arguments.flags.iter().filter(|flag| *flag != "-fopenmp")).args(DEVICE_FLAGS);
        // Left to itself, the device's assembler has any installed ptxas check the code, and recent ones refuse it.
        // Position-independent code calls itself through an alias, which the device lacks.
        let fortran = if link.fortran.is_some() { "-lgfortran " } else { "" };
        command.arg(format!("-foffload-options=nvptx-none=-Wa,--no-verify -fno-PIC {fortran}-lm -latomic"));
        // This pass crashes on a function that returns a small derived type: the host does so in registers, the device not.
        command.arg("-foffload-options=nvptx-none=-fdisable-tree-nrv");
        // GCC crashes when it hands a vector register to the other lanes. Flags would not do: each function has the host's.
        command.args(
            ["slp1", "slp2", "ifcvt", "vect"].map(|it| format!("-foffload-options=nvptx-none=-fdisable-tree-{it}")),
        );
        // Regions on the host may call any procedure.
        command.args((link.settings.target == Target::Host).then_some("-foffload=disable"));
        command.arg("-B").arg(support.join("")).arg(registration(link, &support, scratch)?);

        // First, so that it takes the OpenACC calls from libgomp. A RUNPATH gives way to LD_LIBRARY_PATH, through which
        // `accscope run` supplies its own copy.
        command.arg("-L").arg(&runtime).args(["-Wl,--enable-new-dtags,-rpath", "-Xlinker"]).arg(&runtime);
        command.arg(format!("-Wl,--push-state,--no-as-needed,-l{RUNTIME_NAME},--pop-state"));
        command.args(WATCHED_CALLS.map(|name| format!("-Wl,--wrap={name}")));
        command.arg(format!("-Wl,--wrap={}", accscope_libraries::symbols().join(",--wrap=")));
        if arguments.links_with("-shared") {
            command.args(self.forwarders(compiler)?);
        } else if !arguments.links_with("-r") {
            command.arg("-Wl,--undefined=accscope_start_early");
        }

        // NVIDIA's compilers keep every library that is named, where a distribution's GCC drops those not yet used.
        let keeps_libraries = arguments.identity != crate::Identity::Gcc;
        command.args(keeps_libraries.then_some("-Wl,--push-state,--no-as-needed"));
        let mut objects = link.objects.iter();
        for item in &arguments.items {
            match item {
                Item::Source(_) => command.args(objects.next()),
                Item::File(path) => command.arg(archives::redirected(path.as_os_str(), stand_ins)),
                Item::Flag(flag) => command.arg(archives::redirected(flag, stand_ins)),
            };
        }
        command.args(keeps_libraries.then_some("-Wl,--pop-state"));
        if let Some(fortran) = link.fortran {
            command.arg(self.fortran_support(fortran)?.join(ARCHIVE));
        }
        command.arg(support.join(ARCHIVE)).args(["-lm", "-Wl,--push-state,--as-needed", "-latomic"]);
        // Lowered C++ may need its run-time library where the user's own code did not.
        command.args(compiler.locate("-print-file-name", "libstdc++.so")?.is_absolute().then_some("-lstdc++"));
        command.arg("-Wl,--pop-state");
        Ok(command)
    }
}

/// The object that registers the tables of sites. It carries the settings of flags that are given only to the link.
fn registration(link: &Link, support: &Path, scratch: &Path) -> Result<PathBuf> {
    let (shared, settings) = (support.join(REGISTRATION), link.arguments.carried_settings(link.settings));
    if settings.is_empty() {
        return Ok(shared);
    }
    let own = scratch.join(REGISTRATION);
    files::write(&own, files::read(&shared)?)?;
    add_unit(&own, &Unit { settings, ..Unit::default() }, scratch).map(|()| own)
}

fn demangled(symbol: &str, has_fortran: bool) -> String {
    if let Some((module, name)) = symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        return format!("{name} (of module {module})");
    }
    if let Some(name) = symbol.strip_suffix('_').filter(|_| has_fortran && !symbol.starts_with('_')) {
        return name.into();
    }
    let answer = finish(Command::new(crate::unpacked::program("c++filt")).arg(symbol))
        .ok()
        .filter(|finished| finished.succeeded);
    answer.map_or(symbol.into(), |finished| String::from_utf8_lossy(&finished.stdout).trim().into())
}

/// When the device's link fails, five programs in turn say that the one before them failed. Only the cause is kept.
fn without_echoes(messages: &str) -> String {
    const ECHOES: [&str; 5] =
        ["mkoffload: ", "lto-wrapper: ", "lto-wrapper failed", "compilation terminated", "collect2: "];
    if !messages.contains("mkoffload") {
        return messages.into();
    }
    let is_echo = |line: &str| ECHOES.iter().any(|echo| anstream::adapter::strip_str(line).to_string().contains(echo));
    let mut text: String = messages.split_inclusive('\n').filter(|line| !is_echo(line)).collect();
    if ["internal compiler error", "sorry, unimplemented", "unsupported (mode"].iter().any(|it| text.contains(it)) {
        text += "note: GCC cannot compile this for the device; this is a limit of accscope's toolchain\n";
    }
    if text.contains("during IPA pass") {
        text += "note: it crashes so on a C++ function that reaches the device by inlining, and is recursive\n";
    }
    if text.is_empty() { messages.into() } else { text }
}
