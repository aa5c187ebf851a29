//! Builds and runs edited copies of a program, for `accscope fix`.

mod draft;
mod overlay;

use crate::strategies::{ResultFiles, run_in_copy};
use accscope_analysis::Report;
use accscope_driver::{Driver, Error, Job, Outcome};
use accscope_fix::{Bench, Files, Output, Trial};
use accscope_scenario::Strategy;
use accscope_settings::{DeviceChoice, Memory};
use anyhow::{Context, bail, ensure};
use draft::Draft;
use std::time::{Duration, Instant};

/// An edit can keep a loop from converging. A run gets this many times as long as the first.
const PATIENCE: u32 = 20;
const SHORTEST_LIMIT: Duration = Duration::from_secs(60);
/// Long enough for a printed date to change.
const BETWEEN_REFERENCES: Duration = Duration::from_secs(1);

pub struct Trials {
    driver: Driver,
    strategy: Strategy,
    /// On the user's files.
    job: Job,
    draft: Draft,
    limit: Option<Duration>,
    /// The printed text varies, so only what the scenario expects of it counts.
    pub ignores_printing: bool,
    _traces: tempfile::TempDir,
}

type Ran = (Outcome, ResultFiles);

/// One character for each byte, so that whatever the file's encoding, it is written back as it was.
pub fn text_of(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub fn bytes_of(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

fn is_build_failure(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Build(_)))
}

impl Trials {
    pub fn new(driver: Driver, strategy: Strategy, job: Job) -> anyhow::Result<Trials> {
        let traces = tempfile::tempdir().context("cannot make a temporary folder")?;
        let job = Job { trace: traces.path().join("trial.acctrace"), capture: true, device: DeviceChoice::Sim, ..job };
        let draft = Draft::new(&driver, &strategy.setup, job.clone())?;
        Ok(Trials { driver, strategy, job, draft, limit: None, ignores_printing: false, _traces: traces })
    }

    /// The output without OpenACC, or why there is none that a patch could be held to.
    pub fn reference(&mut self) -> anyhow::Result<Result<Output, String>> {
        let mut job = self.job.clone();
        job.compiler_flags.push("-noacc".into());
        // Library calls then get the host's arrays.
        job.settings.memory = Memory::Unified;
        job.settings.state("memory");
        let serial = Draft::new(&self.driver, &self.strategy.setup, job)?;
        match serial.build(&self.driver, &Files::new()) {
            Err(error) if is_build_failure(&error) => return Ok(Err("it does not build without OpenACC".into())),
            built => built?,
        }
        let first = self.run_built(&serial)?;
        if first.0.exit_code() != 0 {
            return Ok(Err(format!("without OpenACC it ends with status {}", first.0.exit_code())));
        }
        let Strategy { files, output, output_contains, tolerance, .. } = &self.strategy;
        let printed = String::from_utf8_lossy(&first.0.stdout);
        if let Some((part, _)) = output_contains.iter().find(|(part, _)| !tolerance.contains(&printed, part)) {
            return Ok(Err(format!("without OpenACC it does not print `{part}`")));
        }
        if let Some((file, _)) = files.iter().zip(&first.1).find(|(_, written)| written.is_none()) {
            return Ok(Err(format!("without OpenACC it does not write {}", file.name.display())));
        }
        let states_results = output.is_none() && !(files.is_empty() && output_contains.is_empty());
        if states_results {
            std::thread::sleep(BETWEEN_REFERENCES);
        }
        let second = self.run_built(&serial)?;
        self.ignores_printing = states_results && first.0.stdout != second.0.stdout;
        let [first, second] = [first, second].map(|ran| self.output_of(&ran));
        ensure!(!first.text.trim().is_empty(), "the program prints nothing, so no patch can be proven");
        if first != second {
            bail!(
                "the program's output varies from run to run, so no patch can be proven; \
                 have it print no times, or name its results in a scenario"
            );
        }
        Ok(Ok(first))
    }

    /// Builds the program as it is, so that its own errors come first.
    pub fn build(&self) -> anyhow::Result<()> {
        self.draft.build(&self.driver, &Files::new())
    }

    /// Its run, and the files that this shows.
    pub fn first(&mut self) -> anyhow::Result<(Files, Trial)> {
        let start = Instant::now();
        let trial = self.trial()?;
        self.limit = Some(SHORTEST_LIMIT.max(start.elapsed() * PATIENCE));
        let read = |name: String| {
            let bytes = std::fs::read(&name).with_context(|| format!("cannot read {name}"))?;
            Ok((name, text_of(&bytes)))
        };
        Ok((self.draft.sources().into_iter().map(read).collect::<anyhow::Result<_>>()?, trial))
    }

    /// Whether the files give this output once more. A makefile may miss an edit, so they are built afresh.
    pub fn repeats(&self, files: &Files, output: &Output) -> anyhow::Result<bool> {
        let fresh = Draft::new(&self.driver, &self.strategy.setup, self.job.clone())?;
        fresh.build(&self.driver, files)?;
        Ok(self.output_of(&self.run_built(&fresh)?).agrees_with(output))
    }

    fn run_built(&self, draft: &Draft) -> anyhow::Result<Ran> {
        let limit =
            |command: &mut _| self.limit.into_iter().for_each(|limit| accscope::system::end_after(command, limit));
        let run = |job: &Job| Ok(self.driver.start_with(&self.driver.build(job)?, job, limit)?.wait()?);
        match self.strategy.needs_copy() {
            true => run_in_copy(&self.driver, &self.strategy, &draft.job, draft.folder(), run),
            false => Ok((run(&draft.job)?, Vec::new())),
        }
    }

    fn output_of(&self, (outcome, files): &Ran) -> Output {
        let Strategy { output_contains, tolerance, .. } = &self.strategy;
        let printed = String::from_utf8_lossy(&outcome.stdout);
        let found = output_contains.iter().filter(|(part, _)| tolerance.contains(&printed, part));
        let mut text = if self.ignores_printing {
            found.map(|it| it.0.clone() + "\n").collect()
        } else {
            text_of(&outcome.stdout)
        };
        text.extend(files.iter().map(|file| file.as_deref().map_or("\nno file\n".into(), |it| text_of(it) + "\n")));
        Output { status: outcome.exit_code(), text, tolerance: *tolerance }
    }

    fn trial(&mut self) -> anyhow::Result<Trial> {
        let ran = self.run_built(&self.draft)?;
        ran.0.traces.iter().try_for_each(|trace| self.draft.restore_names(trace))?;
        let reports = ran.0.traces.iter().map(|trace| Report::open(trace)).collect::<Result<Vec<_>, _>>()?;
        let mut report = Report::of_processes(reports).expect("a run has a trace");

        report.suppress(&self.strategy.suppress);
        Ok(Trial { report, output: self.output_of(&ran) })
    }
}

impl Bench for Trials {
    type Error = anyhow::Error;

    fn run(&mut self, files: &Files) -> anyhow::Result<Option<Trial>> {
        match self.draft.build(&self.driver, files) {
            Err(error) if is_build_failure(&error) => Ok(None),
            built => built.and_then(|()| self.trial()).map(Some),
        }
    }
}
