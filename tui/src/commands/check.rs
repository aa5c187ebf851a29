//! `accscope check`.

use crate::run_options::{check_device, device, seconds};
use crate::running::{Measured, file_stem};
use crate::strategies::{self, Runner};
use crate::streams::{print, tell};
use crate::{FAILED, TROUBLE, exit_status};
use accscope_analysis::{TextOptions, printable};
use accscope_driver::Job;
use accscope_scenario::{Attempt, Baseline, JUNIT_FILE, Judged, SARIF_FILE, Scenario, Status, Strategy};
use accscope_settings::DeviceChoice;
use accscope_trace::FileKind;
use anyhow::{Context, bail};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Mutex, mpsc};

const EXAMPLES: &str = "\
Examples:
  accscope check scenarios
  accscope check scenarios --junit results.xml --sarif results.sarif
  accscope check scenarios/time-loop --bless      accept the new counts
  accscope check scenarios/temporaries -o runs && accscope view runs/*/*";

/// Run scenarios, and fail when one does not meet its expectations
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Scenario files, or folders to search for scenario.toml and NAME.scenario.toml
    #[arg(required = true, value_name = "SCENARIO-OR-FOLDER")]
    paths: Vec<PathBuf>,
    /// sim, cuda or auto
    #[arg(long, default_value = "sim", value_parser = device(), ignore_case = true, hide_possible_values = true)]
    device: DeviceChoice,
    /// Write each scenario's baseline from this run, if its other expectations hold
    #[arg(long)]
    bless: bool,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the failures as SARIF
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Keep the traces, as FOLDER/SCENARIO/STRATEGY.acctrace
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// How often to run each strategy on a GPU, for the median time
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Stop a kernel that runs for longer than this
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<f64>,
}

impl Args {
    /// Standard output is left to a report that is sent there.
    fn say(&self, text: impl AsRef<str>) -> anyhow::Result<()> {
        if !self.junit.iter().chain(&self.sarif).any(|path| is_standard_output(path)) {
            return print(text.as_ref());
        }
        tell(text.as_ref());
        Ok(())
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.bless && args.device != DeviceChoice::Sim {
        bail!("--bless needs the simulator, whose figures repeat exactly");
    }
    check_device(args.device)?;
    let formats =
        [(JUNIT_FILE, accscope_scenario::junit as fn(&[Judged]) -> String), (SARIF_FILE, accscope_scenario::sarif)];
    let reports = [&args.junit, &args.sarif].into_iter().zip(formats);
    let reports = Vec::from_iter(reports.filter_map(|(path, format)| Some((path.as_deref()?, format))));
    let cannot_write = |path: &Path| format!("cannot write {}", path.display());
    for (path, (kind, _)) in reports.iter().filter(|(path, _)| !is_stream(path)) {
        accscope_trace::temporary_beside(path, *kind).with_context(|| cannot_write(path))?;
        if args.junit == args.sarif {
            bail!("--junit and --sarif both name {}", path.display());
        }
    }
    // Every file is read before anything runs, so that a slip in the last one costs no time.
    let mut scenarios: Vec<(Scenario, Baseline)> = Vec::new();
    for path in args.paths.iter().map(|path| accscope_scenario::discover(path)).collect::<Result<Vec<_>, _>>()?.concat()
    {
        let scenario = Scenario::read(&path)?;
        let baseline = scenario.baseline.as_ref().map(|(path, _)| Baseline::read(path)).transpose()?;
        scenarios.push((scenario, baseline.unwrap_or_default()));
    }
    let temporary = tempfile::tempdir()?;
    let jobs = jobs(&args, &scenarios, args.output.as_deref().unwrap_or(temporary.path()))?;
    let (results, error_status) = run_all(&args, &scenarios, jobs)?;
    let cases = || results.iter().flat_map(|judged| &judged.cases);
    let [passed, failed, skipped] = [Status::Passed, Status::Failed, Status::Skipped]
        .map(|status| cases().filter(|case| case.status() == status).count());
    let skipped = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
    args.say(format!("{passed} passed, {failed} failed{skipped}\n"))?;
    if cases().flat_map(|case| &case.failures).any(|failure| failure.rule == "baseline") {
        args.say("If the new figures are right, --bless makes them the baseline.\n")?;
    }
    for (path, (kind, format)) in reports {
        write_report(path, kind, &format(&results)).with_context(|| cannot_write(path))?;
    }
    Ok(ExitCode::from(if failed == 0 { 0 } else { error_status.max(FAILED) }))
}

/// Such as `/dev/stdout`, which is written to and not replaced.
fn is_stream(path: &Path) -> bool {
    path.parent().is_some_and(|folder| ["/dev", "/dev/fd"].map(Path::new).contains(&folder))
        || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

fn is_standard_output(path: &Path) -> bool {
    ["/dev/stdout", "/dev/fd/1"].map(Path::new).contains(&path)
}

fn write_report(path: &Path, kind: FileKind, text: &str) -> std::io::Result<()> {
    // Opening it anew would not move the place at which the shell's next command writes.
    if is_standard_output(path) {
        return std::io::stdout().write_all(text.as_bytes());
    }
    if !is_stream(path) {
        return accscope_trace::replace_file(path, kind, text);
    }
    // The stream may lead to a log, which must keep what it has.
    std::fs::File::options().append(true).open(path)?.write_all(text.as_bytes())
}

/// A name for a file that no other in `taken` has.
fn file_name(name: &str, taken: &mut Vec<String>) -> String {
    let mut name = file_stem(name);
    while name.is_empty() || taken.contains(&name) {
        name.push('+');
    }
    taken.push(name.clone());
    name
}

/// For each strategy of each scenario, in order.
fn jobs<'a>(
    args: &Args,
    scenarios: &'a [(Scenario, Baseline)],
    traces: &Path,
) -> anyhow::Result<Vec<(&'a Strategy, Job)>> {
    let (mut jobs, mut folders) = (Vec::new(), Vec::new());
    for (scenario, _) in scenarios {
        let folder = traces.join(file_name(&scenario.name, &mut folders));
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let mut names = Vec::new();
        for strategy in &scenario.strategies {
            let trace = folder.join(file_name(&strategy.name, &mut names) + ".acctrace");
            let job = Job {
                device: if strategy.needs_simulator().is_some() { DeviceChoice::Sim } else { args.device },
                timeout_seconds: args.timeout,
                ..strategies::job(scenario, strategy, trace)
            };
            jobs.push((strategy, job.with_settings_from_flags()?));
        }
    }
    Ok(jobs)
}

fn attempt(args: &Args, runner: &Runner, strategy: &Strategy, job: &Job) -> anyhow::Result<Attempt> {
    if let Some(reason) = strategy.needs_simulator().filter(|_| args.device == DeviceChoice::Cuda) {
        return Ok(Attempt::Skipped(reason));
    }
    let (Measured { run, outcome, .. }, files) = runner.measure(strategy, job, args.repeat)?;
    let errors = String::from_utf8_lossy(&outcome.stderr).into_owned();
    Ok(Attempt::Ran { run: Box::new(run), errors, status: outcome.exit_code(), files })
}

/// Runs strategies side by side on the simulator, and prints each scenario once it and those before it are done.
/// Also returns the gravest exit status of those that could not be run.
fn run_all(
    args: &Args,
    scenarios: &[(Scenario, Baseline)],
    jobs: Vec<(&Strategy, Job)>,
) -> anyhow::Result<(Vec<Judged>, u8)> {
    let runner = Runner::new()?;
    let (senders, receivers): (Vec<_>, Vec<_>) = jobs.iter().map(|_| mpsc::channel()).unzip();
    let queue = Mutex::new(jobs.into_iter().zip(senders));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        for _ in 0..if args.device == DeviceChoice::Sim { cores } else { 1 } {
            scope.spawn(|| {
                let next = || queue.lock().expect("nothing panics with the lock").next();
                while let Some(((strategy, job), sender)) = next()
                    && sender.send(attempt(args, &runner, strategy, &job)).is_ok()
                {}
            });
        }
        // Dropping these on an error stops the workers.
        let mut receivers = receivers.into_iter();
        let (mut results, mut error_status) = (Vec::new(), 0);
        for (scenario, baseline) in scenarios {
            let mut attempts = Vec::new();
            for receiver in receivers.by_ref().take(scenario.strategies.len()) {
                attempts.push(match receiver.recv()? {
                    Ok(attempt) => attempt,
                    Err(interrupted) if exit_status(&interrupted) > TROUBLE => return Err(interrupted),
                    Err(error) => {
                        error_status = error_status.max(exit_status(&error));
                        Attempt::Broke(format!("{error:#}"))
                    }
                });
            }
            results.push(conclude(args, scenario, baseline, &attempts)?);
        }
        Ok((results, error_status))
    })
}

fn conclude(args: &Args, scenario: &Scenario, baseline: &Baseline, attempts: &[Attempt]) -> anyhow::Result<Judged> {
    let judged = scenario.judge(attempts, Some(baseline).filter(|_| !args.bless));
    let headline = attempts.iter().find_map(Attempt::run).map(|run| format!(" ({})", run.report.headline()));
    args.say(format!("{}{}\n", printable(&scenario.name), headline.unwrap_or_default()))?;
    let color = TextOptions::for_stream(&std::io::stdout()).color;
    let width = scenario.strategies.iter().map(|strategy| strategy.name.chars().count()).max().unwrap_or(0);
    for case in &judged.cases {
        let (word, style) = match case.status() {
            Status::Passed => ("ok  ", "32"),
            Status::Failed => ("FAIL", "1;31"),
            Status::Skipped => ("skip", "33"),
        };
        let word = if color { format!("\x1b[{style}m{word}\x1b[0m") } else { word.into() };
        args.say(format!("{}\n", format!("  {word}  {:<width$}  {}", printable(&case.name), case.summary).trim_end()))?;
        for line in String::from_iter(case.failures.iter().map(ToString::to_string)).lines() {
            args.say(format!("        {line}\n"))?;
        }
    }
    if args.bless
        && let Some((path, _)) = &scenario.baseline
    {
        let blessed = Baseline::of(scenario, attempts);
        if judged.cases.iter().any(|case| case.status() == Status::Failed) {
            args.say(format!("  {} is left as it was, since the scenario fails\n", path.display()))?;
        } else if blessed != *baseline {
            blessed.write(path)?;
            args.say(format!("  wrote {}\n", path.display()))?;
        }
    }
    args.say("\n")?;
    Ok(judged)
}
