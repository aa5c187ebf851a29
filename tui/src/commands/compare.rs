//! `accscope compare`.

use super::report::load;
use crate::run_options::RunOptions;
use crate::running::{Measured, file_stem};
use crate::strategies::{self, Runner};
use crate::streams::{print, tell, tell_line};
use crate::vary::{self, Change, MOST_RUNS, label, variants};
use accscope::viewer::{self, Recording};
use accscope_analysis::{Comparison, Run, TextOptions};
use accscope_driver::Job;
use accscope_scenario::{Scenario, Strategy};
use accscope_settings::Settings;
use anyhow::{Context, bail};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  accscope compare smooth.f90 --vary temporaries=malloc,scratch
  accscope compare solver.c --vary transfers=pageable,pinned --vary pool=on,off
  accscope compare solver.c --vary -DFIXED              without the macro, and with it
  accscope compare solver.c --vary -DTILE=8,16,32 --markdown
  accscope compare scenarios/column-solver --strategy stack --vary args=32,64,128
  accscope compare before.acctrace after.acctrace
  accscope compare run.acctrace --vary machine=h100,h200   timed again, not run again";

const MEASURED_REPEATS: u32 = 5;

/// Put runs side by side, and say which is faster and why
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Traces; or a scenario; or, with --vary, the sources of one program or a program built with the wrappers
    #[arg(required = true, value_name = "TRACE|SCENARIO|SOURCE")]
    inputs: Vec<PathBuf>,
    /// Run once for each value of a --set key, a macro (-DNAME=A,B), device, ranks, args or env.NAME; several give every combination
    #[arg(long, value_name = "KEY=A,B", allow_hyphen_values = true)]
    vary: Vec<String>,
    /// Of a scenario, run only these strategies
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    strategy: Vec<String>,
    /// How often to run each on a GPU, for the median and the spread; with 1, no simulated run is repeated either
    #[arg(long, value_name = "N", default_value_t = MEASURED_REPEATS, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown
    #[arg(long)]
    markdown: bool,
    /// Open the runs side by side in the terminal profiler
    #[arg(long, conflicts_with_all = ["json", "markdown"])]
    view: bool,
    /// Show every region, not only those that differ most
    #[arg(long)]
    all: bool,
    /// Keep each run's trace in this folder
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
}

/// A run's trace, and the settings with which it is timed again.
type Origin = (PathBuf, Vec<String>);

fn is_trace(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "acctrace") || accscope_trace::Reader::open(path).is_ok()
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let variants = variants(&args.vary)?;
    let temporary = tempfile::tempdir()?;
    let scenario = strategies::scenario(&args.inputs, &args.strategy)?;
    if scenario.as_ref().is_some_and(|it| it.strategies.len() == 1) && args.vary.is_empty() {
        bail!("there is only one run; give another strategy, or --vary");
    }
    let runs = if scenario.is_none() && (args.vary.is_empty() || args.inputs.iter().all(|input| is_trace(input))) {
        recorded_runs(&args, &variants)?
    } else {
        let folder = args.output.as_deref().unwrap_or(temporary.path());
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        new_runs(&args, scenario.as_ref(), &variants, folder)?
    };
    let (runs, origins): (Vec<Run>, Vec<Origin>) = runs.into_iter().unzip();
    let tolerance = scenario.iter().flat_map(|scenario| &scenario.strategies).next().map(|first| first.tolerance);
    let comparison = Comparison::within(tolerance.unwrap_or_default(), runs);
    if args.view && viewer::is_available() {
        let recordings = origins.iter().map(|(trace, changes)| Recording::retimed(trace, changes));
        let recordings = recordings.collect::<Result<_, _>>()?;
        drop(temporary);
        return super::view::show(recordings, Some(comparison));
    }
    let text = if args.json {
        format!("{:#}\n", comparison.json())
    } else if args.markdown {
        comparison.markdown()
    } else {
        comparison.text(&TextOptions { all: args.all, ..TextOptions::for_stream(&std::io::stdout()) })
    };
    print(text)?;
    Ok(ExitCode::SUCCESS)
}

fn recorded_runs(args: &Args, variants: &[Vec<Change>]) -> anyhow::Result<Vec<(Run, Origin)>> {
    let mut runs = Vec::new();
    for trace in &args.inputs {
        if !is_trace(trace) && trace.is_file() {
            bail!(
                "{} is not an accscope trace; to compare runs of a program, say what differs between them, \
                 such as --vary temporaries=malloc,scratch",
                trace.display()
            );
        }
        for variant in variants {
            let mut changes = args.options.settings.clone();
            for change in variant {
                match change {
                    Change::Setting(pair) => changes.push(pair.clone()),
                    other => bail!("`{}` needs the program's source, not a trace", other.label()),
                }
            }
            let mut run = Run::new(load(trace, &changes)?);
            let own = if args.inputs.len() > 1 { run.label.as_str() } else { "" };
            run.label = format!("{own} {}", label(variant)).trim().into();
            runs.push((run, (trace.clone(), changes)));
        }
    }
    let mut for_timing = RunOptions::default();
    for_timing.settings.clone_from(&args.options.settings);
    if args.options != for_timing || args.output.is_some() {
        bail!("traces are not run again, so the options for building and running, and -o, need the program's source");
    }
    if runs.len() < 2 {
        bail!("there is only one run; give another trace, or --vary");
    }
    Ok(runs)
}

fn new_runs(
    args: &Args,
    scenario: Option<&Scenario>,
    variants: &[Vec<Change>],
    folder: &Path,
) -> anyhow::Result<Vec<(Run, Origin)>> {
    let of_sources = [Strategy::default()];
    let strategies = scenario.map_or(&of_sources[..], |scenario| &scenario.strategies);
    if strategies.len() * variants.len() > MOST_RUNS {
        bail!("the strategies and --vary ask for more than {MOST_RUNS} runs");
    }
    // A slip in the last run's options is reported before the first one is built.
    let mut jobs = Vec::new();
    for (strategy, variant) in strategies.iter().flat_map(|strategy| variants.iter().map(move |it| (strategy, it))) {
        let name = if strategies.len() > 1 { strategy.name.as_str() } else { "" };
        let label = format!("{name} {}", label(variant)).trim().to_owned();
        let trace = folder.join(format!("{}-{}.acctrace", jobs.len() + 1, file_stem(&label).trim_matches('-')));
        let job = match scenario {
            Some(scenario) => strategies::job(scenario, strategy, trace),
            None => {
                Job { inputs: args.inputs.clone(), settings: Settings::from_environment()?, trace, ..Job::default() }
            }
        };
        jobs.push((strategy, vary::apply(variant, &args.options, Job { label, capture: true, ..job })?));
    }
    let runner = Runner::new()?;
    let measure = |index: usize| {
        let (strategy, job) = &jobs[index];
        let label = &job.label;
        if std::io::stderr().is_terminal() {
            tell_line(format!("accscope: running {label} ({} of {})", index + 1, jobs.len()));
        }
        let (Measured { run, trace, outcome }, _) =
            runner.measure(strategy, job, args.repeat).with_context(|| format!("with {label}"))?;
        if !run.report.complete && run.first_error().is_none() {
            tell(&String::from_utf8_lossy(&outcome.stderr));
        }
        Ok((run, (trace, Vec::new())))
    };
    let (mut runs, origins): (Vec<Run>, Vec<Origin>) = (0..jobs.len()).map(measure).collect::<anyhow::Result<_>>()?;
    // The same host code can take twice as long once, as when the system has to find pages for it.
    for index in Run::slower_on_the_host(&runs) {
        if args.repeat > 1 && runs[index].spread.is_none() && runs[index].is_sound() {
            let (again, _) = measure(index)?;
            if again.is_sound() && again.report.host_ns < runs[index].report.host_ns {
                runs[index] = again;
            }
        }
    }
    Ok(runs.into_iter().zip(origins).collect())
}
