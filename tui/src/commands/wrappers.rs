//! `accscope cc`, `c++` and `fc`, and the same under NVIDIA's names.

use accscope_driver::{Identity, Tool};
use accscope_settings::environment;
use std::ffi::OsString;
use std::process::ExitCode;

pub const C_EXAMPLES: &str = "\
Examples:
  make CC='accscope cc' && accscope run ./app
  accscope cc -acc -Minfo=accel -c solver.c
  ACCSCOPE_CC=mpicc accscope cc app.c -o app";

pub const CPP_EXAMPLES: &str = "\
Examples:
  CXX='accscope c++' cmake -B build && cmake --build build
  accscope c++ -acc -gpu=managed app.cpp -o app";

pub const FORTRAN_EXAMPLES: &str = "\
Examples:
  make FC='accscope fc' && accscope run ./app
  accscope fc --set temporaries=scratch -c physics.f90
  ACCSCOPE_FC=mpif90 accscope fc app.f90 -o app";

const NVHPC_HELP: &str = "\
It takes the flags of NVIDIA's compilers and of GCC, and --set KEY=VALUE. Directives are comments without -acc.
Run what it builds with `accscope run ./app`. The manual's docs/flags.md says what each flag does.
";

#[derive(clap::Args)]
pub struct Args {
    /// The compiler's arguments, and --set KEY=VALUE
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMPILER-ARGS")]
    pub words: Vec<OsString>,
    #[arg(skip)]
    pub identity: Identity,
}

pub fn run(tool: Tool, Args { mut words, identity }: Args) -> anyhow::Result<ExitCode> {
    if let Some(version) = identity.version() {
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.iter().any(|flag| word == flag));
        if has(&["-help", "--help"]) {
            return crate::streams::print(version + NVHPC_HELP).map(|()| ExitCode::SUCCESS);
        }
        if has(&["-V", "--version"]) {
            crate::streams::print(version)?;
            // After `-V`, the files are still compiled.
            if has(&["--version"]) || words.iter().all(|word| word.as_encoded_bytes().starts_with(b"-")) {
                return Ok(ExitCode::SUCCESS);
            }
            words.retain(|word| word != "-V");
        }
    }
    words.extend(std::env::var(environment::FLAGS).unwrap_or_default().lines().map(OsString::from));
    crate::running::driver()?.compile(tool, identity, &words, &|warnings| crate::streams::tell(warnings))?;
    Ok(ExitCode::SUCCESS)
}
