//! Finds GCC, and runs it and its tools.

use crate::error::{Cannot, Error, Result};
use crate::{files, signals, unpacked};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The major versions that the end-to-end tests have passed with. They are tried by name when the default compiler
/// cannot build device code.
pub const KNOWN_GCC_VERSIONS: &[u32] = &[12, 14];
const OLDEST_GCC: u32 = 12;

const NO_ROOM: [&str; 4] =
    ["No space left on device", "Disk quota exceeded", "File too large", "File size limit exceeded"];

/// Set for the compiler's process, so that an MPI wrapper that leads back to accscope does not go round for ever.
pub(crate) const NESTED: &str = "ACCSCOPE_NESTED";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tool {
    C,
    Cpp,
    Fortran,
}

impl Tool {
    pub const ALL: [Tool; 3] = [Tool::C, Tool::Cpp, Tool::Fortran];

    /// The program, and Debian's package of it.
    pub fn gcc(self) -> &'static str {
        ["gcc", "g++", "gfortran"][self as usize]
    }

    /// Names another compiler to use.
    pub fn variable(self) -> &'static str {
        ["ACCSCOPE_CC", "ACCSCOPE_CXX", "ACCSCOPE_FC"][self as usize]
    }

    pub(crate) fn mpi_wrapper(self) -> &'static str {
        ["mpicc", "mpicxx", "mpif90"][self as usize]
    }

    pub(crate) fn chosen(self) -> Option<OsString> {
        std::env::var_os(self.variable()).filter(|program| !program.is_empty())
    }
}

#[derive(Clone, Debug, Hash)]
pub struct Compiler {
    pub program: PathBuf,
    /// `12.2.0`.
    pub version: String,
    pub major: u32,
    /// The same for every front end of one installation of GCC.
    pub(crate) installation: String,
}

pub(crate) struct Finished {
    pub succeeded: bool,
    pub stdout: Vec<u8>,
    pub messages: String,
}

impl Finished {
    /// The warnings, or the errors.
    pub fn or_messages(self) -> Result<String> {
        if self.succeeded { Ok(self.messages) } else { Err(Error::Build(crate::cuda_limits::noted(self.messages))) }
    }
}

/// Runs a command to its end, with no shell.
pub(crate) fn finish(command: &mut Command) -> Result<Finished> {
    signals::check()?;
    let started = crate::process::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let child = started.cannot("run", command.get_program())?;
    let _relay = signals::relay_to_family(&child);
    let output = child.wait_with_output().cannot("run", command.get_program())?;
    signals::check()?;
    // GCC remarks on two flags of ours.
    let is_ours =
        |line: &str| ["-fmax-stack-var-size=65536", "disable pass tree-"].iter().any(|flag| line.contains(flag));
    let mut messages: String =
        String::from_utf8_lossy(&output.stderr).split_inclusive('\n').filter(|line| !is_ours(line)).collect();
    if !output.status.success() && messages.is_empty() {
        messages = format!("{} failed ({})\n", command.get_program().display(), output.status);
    }
    // Neither the program's fault nor a limit of accscope, though GCC may report it on a line of the source.
    if let Some(cause) = NO_ROOM.iter().find(|cause| {
        !output.status.success() && messages.lines().any(|line| !line.starts_with(' ') && line.contains(**cause))
    }) {
        return Err(Error::Refused(format!("{} cannot write its files: {cause}", command.get_program().display())));
    }
    Ok(Finished { succeeded: output.status.success(), stdout: output.stdout, messages })
}

impl Compiler {
    /// The tool's compiler, if it is a GCC that can compile for NVIDIA GPUs.
    pub fn find(tool: Tool) -> Result<Compiler> {
        if let Some(chosen) = tool.chosen() {
            return Compiler::probe(tool, chosen.as_ref());
        }
        // Where the default will not do, a system may have another version beside it.
        Compiler::probe(tool, &unpacked::program(tool.gcc())).or_else(|problem| {
            let mut others = KNOWN_GCC_VERSIONS.iter().map(|major| format!("{}-{major}", tool.gcc()));
            others.find_map(|name| Compiler::probe(tool, name.as_ref()).ok()).ok_or(problem)
        })
    }

    pub(crate) fn probe(tool: Tool, name: &Path) -> Result<Compiler> {
        let missing = |problem: &str, fix| Error::Missing { problem: format!("{} {problem}", name.display()), fix };
        let install = |packages: String| format!("sudo apt-get install {packages}  # or, with no root: accscope setup");
        let choose = || format!("export {}={}-{OLDEST_GCC}", tool.variable(), tool.gcc());
        let located =
            if name.components().count() > 1 { name.is_file().then(|| name.into()) } else { files::find_on_path(name) };
        let Some(program) = located else {
            return Err(match tool.chosen() {
                Some(_) => missing("is not installed", format!("unset {}", tool.variable())),
                None => missing("is not installed", install(format!("{} gcc-offload-nvptx", tool.gcc()))),
            });
        };
        let mut compiler = Compiler {
            program: files::absolute(&program)?,
            version: String::new(),
            major: 0,
            installation: String::new(),
        };
        let about = finish(compiler.command().arg("-v").env("LC_ALL", "C"))?.messages;
        let after = |prefix| about.lines().find_map(|line| line.strip_prefix(prefix)).unwrap_or_default();
        compiler.version = after("gcc version ").split(' ').next().unwrap_or_default().into();
        let Some(major) = compiler.version.split('.').next().and_then(|major| major.parse().ok()) else {
            return Err(missing("is not GCC, which accscope compiles with", choose()));
        };
        if major < OLDEST_GCC {
            let packages = format!("{}-{OLDEST_GCC} gcc-{OLDEST_GCC}-offload-nvptx", tool.gcc());
            let problem = format!("is GCC {major}, and accscope needs {OLDEST_GCC} or later");
            return Err(missing(&problem, install(packages)));
        }
        const OFFLOADER: &str = "accel/nvptx-none/mkoffload";
        if !Path::new(after("COLLECT_LTO_WRAPPER=")).with_file_name(OFFLOADER).exists()
            && !compiler.locate("-print-prog-name", OFFLOADER)?.is_absolute()
        {
            let fix = install(format!("gcc-{major}-offload-nvptx"));
            return Err(missing("lacks its compiler for NVIDIA GPUs", fix));
        }
        compiler.major = major;
        compiler.installation = crate::cache::key([after("gcc version "), after("Configured with: ")]);
        Ok(compiler)
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env(NESTED, "1");
        // For an MPI wrapper, which runs GCC by name.
        if let Some(mut path) = unpacked::commands().map(PathBuf::into_os_string) {
            path.push(":");
            path.push(std::env::var_os("PATH").unwrap_or_default());
            command.env("PATH", path);
        }
        command
    }

    /// Asks where one of GCC's own files is. The name comes back as it is when there is none.
    pub(crate) fn locate(&self, question: &str, name: &str) -> Result<PathBuf> {
        let answer = finish(self.command().arg(format!("{question}={name}")))?.stdout;
        Ok(String::from_utf8_lossy(&answer).trim_end().into())
    }
}

/// Besides asking for device code, these undo the hardening that distributions turn on and the device lacks.
pub(crate) const DEVICE_FLAGS: [&str; 5] = [
    "-fopenacc",
    "-foffload=nvptx-none",
    "-fno-stack-protector",
    "-fno-stack-clash-protection",
    "-fcf-protection=none",
];
