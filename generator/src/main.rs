//! The command line: deals files of programs out to threads, and prints what they find.
//!
//! # Generated programs
//!
//! It makes valid C, C++ and Fortran programs from seeds. Each must print, on the simulator, the checksum that a
//! serial GCC build prints, and draw no error. The end-to-end tests run a few; to run 21,000:
//!
//! ```text
//! cargo build --release && cargo run --release -p accscope-generator -- --count 7000 -- -O0
//! ```
//!
//! Options after the second `--` go to `accscope run`; without `-O0` the builds take about three times as long. Many programs
//! share a file. One that fails, or is refused by name, is kept in a file of its own in `target/generated`, and its seed and
//! a command to repeat it are printed. The summary also counts the loops that ran in parallel.
//!
//! `--write-only` writes each file and what it must print, to be run elsewhere, such as on a GPU. After changing the generator, run
//! `--validate`, which builds its programs with GCC's sanitizers and compares `-O0` with `-O2`. In its source, `model/` is
//! a program in no particular language, `generate/` builds one that is valid by construction, and `print/` spells it.

use accscope_generator::{Checker, Failure, Language, Summary, validate, write_with_answers};
use clap::Parser;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

const EXAMPLES: &str = "\
Examples:
  accscope-generator --count 5000
  accscope-generator --language fortran --seed 1234 --count 1 -- --set checks=off
  accscope-generator --write-only --output programs";

#[derive(Parser)]
#[command(about, after_help = EXAMPLES)]
struct Cli {
    /// The binary to check
    #[arg(long, value_name = "PATH", default_value = "target/release/accscope")]
    accscope: PathBuf,
    #[arg(long, value_delimiter = ',', default_value = "c,cpp,fortran")]
    language: Vec<Language>,
    /// The first seed
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// How many programs, in each language
    #[arg(long, default_value_t = 100)]
    count: u32,
    /// How many programs share a file
    #[arg(long, value_name = "COUNT", default_value = "100")]
    per_file: NonZero<usize>,
    /// How many files are checked at once [default: one for each core]
    #[arg(short, long)]
    jobs: Option<NonZero<usize>>,
    /// Where the programs that fail are kept
    #[arg(short, long, value_name = "FOLDER", default_value = "target/generated")]
    output: PathBuf,
    /// Only write each file, and what it must print, to the output folder
    #[arg(long)]
    write_only: bool,
    /// Check the generator instead, with GCC's sanitizers and -O0 against -O2
    #[arg(long, conflicts_with = "write_only")]
    validate: bool,
    /// Further options of `accscope run`
    #[arg(last = true, value_name = "OPTION")]
    options: Vec<String>,
}

fn main() -> anyhow::Result<ExitCode> {
    let cli = Cli::parse();
    if cli.validate {
        cli.each_file(validate)?;
        println!("the programs are valid");
    } else if cli.write_only {
        cli.each_file(|language, seeds| write_with_answers(language, seeds, &cli.output))?;
    } else if !cli.check()? {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

impl Cli {
    /// Returns whether no program was wrong.
    fn check(&self) -> anyhow::Result<bool> {
        let checker = Checker::new(&self.accscope, &self.output, self.options.clone())?;
        let totals = Mutex::new(Language::ALL.map(|_| Summary::default()));
        self.each_file(|language, seeds| {
            let summary = checker.check(language, seeds)?;
            summary.refusals.iter().for_each(|refusal| self.show("refused", refusal));
            summary.failures.iter().for_each(|failure| self.show("WRONG", failure));
            totals.lock().unwrap()[language as usize].add(summary);
            Ok(())
        })?;
        let totals = totals.into_inner().unwrap();
        for &language in &self.language {
            println!("{}: {}", language.name(), totals[language as usize]);
        }
        Ok(totals.iter().all(|summary| summary.failures.is_empty()))
    }

    fn show(&self, verdict: &str, failure: &Failure) {
        let command = format!("{} run --device sim {}", self.accscope.display(), failure.file.display());
        println!("{verdict} {failure}\n    {}", [&[command], &self.options[..]].concat().join(" "));
    }

    fn each_file(&self, work: impl Fn(Language, &[u64]) -> anyhow::Result<()> + Sync) -> anyhow::Result<()> {
        let seeds: Vec<u64> = (u64::from(self.seed)..).take(self.count as usize).collect();
        let files =
            seeds.chunks(self.per_file.get()).flat_map(|seeds| self.language.iter().map(move |&it| (it, seeds)));
        let files = Mutex::new(files);
        let next = || files.lock().unwrap().next();
        let jobs = self.jobs.map_or_else(std::thread::available_parallelism, Ok)?;
        std::thread::scope(|scope| {
            let worker = || std::iter::from_fn(next).try_for_each(|(language, seeds)| work(language, seeds));
            let workers: Vec<_> = (0..jobs.get()).map(|_| scope.spawn(worker)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
        })
    }
}
