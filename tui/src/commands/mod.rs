//! One command a file, each with its `Args` and its `run`. The doc comment on `Args` is the command's help.

mod calibrate;
mod check;
mod compare;
mod completions;
mod doctor;
mod export;
mod fix;
mod import;
mod links;
mod report;
mod run;
mod setup;
mod view;
mod wrappers;

use accscope_driver::{Identity, Tool};
use std::ffi::OsString;
use std::process::ExitCode;

const ABOUT: &str = "\
Runs OpenACC programs on a simulated or a real GPU, and shows what every directive did.

  accscope run jacobi.f90                   build, run and report
  accscope run app.c -o app.acctrace        keep the trace here
  accscope view app.acctrace                browse it
  accscope compare app.f90 --vary temporaries=malloc,scratch
  make CC='accscope cc' && accscope run ./app";

#[derive(clap::Parser)]
#[command(name = "accscope", version, about = ABOUT, long_about = None)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

// In the order that `--help` lists them.
#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Report(report::Args),
    View(view::Args),
    Compare(compare::Args),
    Check(check::Args),
    Fix(fix::Args),
    Calibrate(calibrate::Args),
    Export(export::Args),
    Import(import::Args),
    /// Compile C as gcc or nvc would, for make and CMake
    #[command(after_help = wrappers::C_EXAMPLES)]
    Cc(wrappers::Args),
    /// Compile C++ as g++ or nvc++ would, for make and CMake
    #[command(name = "c++", after_help = wrappers::CPP_EXAMPLES)]
    Cxx(wrappers::Args),
    /// Compile Fortran as gfortran or nvfortran would, for make and CMake
    #[command(after_help = wrappers::FORTRAN_EXAMPLES)]
    Fc(wrappers::Args),
    Links(links::Args),
    Setup(setup::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
}

impl Command {
    /// For a link to accscope under a compiler's name.
    pub fn compiler(tool: Tool, identity: Identity, words: Vec<OsString>) -> Command {
        let args = wrappers::Args { words, identity };
        match tool {
            Tool::C => Command::Cc(args),
            Tool::Cpp => Command::Cxx(args),
            Tool::Fortran => Command::Fc(args),
        }
    }

    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Command::Run(args) => run::run(args),
            Command::Report(args) => report::run(args),
            Command::View(args) => view::run(args),
            Command::Compare(args) => compare::run(args),
            Command::Check(args) => check::run(args),
            Command::Fix(args) => fix::run(args),
            Command::Calibrate(args) => calibrate::run(args),
            Command::Export(args) => export::run(args),
            Command::Import(args) => import::run(args),
            Command::Cc(args) => wrappers::run(Tool::C, args),
            Command::Cxx(args) => wrappers::run(Tool::Cpp, args),
            Command::Fc(args) => wrappers::run(Tool::Fortran, args),
            Command::Links(args) => links::run(args),
            Command::Setup(args) => setup::run(args),
            Command::Doctor(args) => doctor::run(args),
            Command::Completions(args) => completions::run(args),
        }
    }
}
