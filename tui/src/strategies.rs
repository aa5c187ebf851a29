//! Builds and runs a scenario's strategies, for `check`, `compare` and `fix`.

use crate::running::{Measured, measure, measure_with};
use accscope_driver::{Driver, Error, FolderCopy, Job, Outcome, ProjectBuild};
use accscope_scenario::{Scenario, Strategy};
use accscope_trace::SourceFile;
use anyhow::bail;
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

/// The built copy, or the messages of a build that failed; nothing until it has been tried.
type Built = Option<Result<Arc<FolderCopy>, String>>;

/// Each file that the strategy expects, where the program wrote it.
pub type ResultFiles = Vec<Option<Vec<u8>>>;

pub struct Runner {
    driver: Driver,
    builds: Mutex<HashMap<ProjectBuild, Arc<Mutex<Built>>>>,
}

/// What the scenario says of the strategy's job.
pub fn job(scenario: &Scenario, strategy: &Strategy, trace: PathBuf) -> Job {
    let setup = &strategy.setup;
    Job {
        inputs: setup.sources.clone(),
        compiler_flags: strategy.compiler_flags.iter().map(Into::into).collect(),
        settings: strategy.settings.clone(),
        args: setup.args.iter().map(Into::into).collect(),
        label: strategy.name.clone(),
        trace,
        directory: Some(setup.project.as_deref().unwrap_or(scenario.folder()).into()),
        ranks: setup.ranks,
        environment: setup.environment.clone(),
        stdin: setup.stdin.clone(),
        capture: true,
        ..Job::default()
    }
}

/// The one that the inputs name, if they do, with only the chosen strategies.
pub fn scenario(inputs: &[PathBuf], chosen: &[String]) -> anyhow::Result<Option<Scenario>> {
    let is_scenario = |path: &&PathBuf| path.is_dir() || path.extension().is_some_and(|extension| extension == "toml");
    let Some(input) = inputs.iter().find(is_scenario) else {
        anyhow::ensure!(chosen.is_empty(), "--strategy needs a scenario");
        return Ok(None);
    };
    let found = accscope_scenario::discover(input)?;
    if found.len() > 1 || inputs.len() > 1 {
        bail!("give one scenario and nothing beside it, such as {}", found[0].display());
    }
    let mut scenario = Scenario::read(&found[0])?;
    let names = Vec::from_iter(scenario.strategies.iter().map(|strategy| strategy.name.as_str()));
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("{} has no strategy `{unknown}`; {}", found[0].display(), accscope_analysis::hint(unknown, &names));
    }
    scenario.strategies.retain(|strategy| chosen.is_empty() || chosen.contains(&strategy.name));
    Ok(Some(scenario))
}

/// Has the job run in a copy of the folder, with the strategy's input files.
pub fn run_in_copy(
    driver: &Driver,
    strategy: &Strategy,
    job: &Job,
    folder: &Path,
    run: impl FnOnce(&Job) -> anyhow::Result<Outcome>,
) -> anyhow::Result<(Outcome, ResultFiles)> {
    let copy = driver.copy_folder(folder)?;
    strategy.files.iter().try_for_each(|file| copy.remove(&file.name))?;
    strategy.setup.inputs.iter().try_for_each(|input| copy.add(&input.original, &input.name))?;
    let mut in_copy = Job { directory: Some(copy.root().into()), ..job.clone() };
    if let Some(program) = &strategy.setup.program {
        in_copy.inputs = vec![copy.root().join(program)];
        let original = job.directory.clone().unwrap_or_default().join(program);
        anyhow::ensure!(in_copy.inputs[0].exists(), "there is no {}, and no `build` to make it", original.display());
    }
    let outcome = run(&in_copy)?;
    Ok((outcome, strategy.files.iter().map(|file| std::fs::read(copy.root().join(&file.name)).ok()).collect()))
}

impl Runner {
    pub fn new() -> anyhow::Result<Runner> {
        Ok(Runner { driver: crate::running::driver()?, builds: Mutex::default() })
    }

    pub fn measure(&self, strategy: &Strategy, job: &Job, repeats: u32) -> anyhow::Result<(Measured, ResultFiles)> {
        let (mut measured, files) = match strategy.needs_copy() {
            true => self.measure_in_copy(strategy, job, repeats)?,
            false => (measure(&self.driver, job, repeats)?, Vec::new()),
        };
        measured.run.report.suppress(&strategy.suppress);
        Ok((measured, files))
    }

    fn measure_in_copy(&self, strategy: &Strategy, job: &Job, repeats: u32) -> anyhow::Result<(Measured, ResultFiles)> {
        let (setup, project) = (&strategy.setup, job.directory.as_deref().unwrap_or(Path::new(".")));
        let mut job = job.clone();
        let program = setup.program.as_deref();
        let built = match program.filter(|_| !setup.build.is_empty()) {
            Some(program) => {
                let built = self.built(ProjectBuild::new(project, &setup.build, &job))?;
                built.check_built(program)?;
                job.compiler_flags.clear();
                Some(built)
            }
            None => None,
        };
        let mut files = Vec::new();
        let measured = measure_with(repeats, || {
            let folder = built.as_ref().map_or(project, |built| built.root());
            let outcome;
            (outcome, files) = run_in_copy(&self.driver, strategy, &job, folder, |job| Ok(self.driver.run(job)?))?;
            if let Some(built) = &built {
                let own = files_under(project);
                let original = |source: &SourceFile| original_of(source, built.root(), project, &own);
                outcome.traces.iter().try_for_each(|trace| accscope_analysis::move_sources(trace, original))?;
            }
            Ok(outcome)
        })?;
        // With nothing recorded, every budget would hold and no finding could appear.
        if let Some(program) = program.filter(|_| !measured.outcome.recorded && measured.outcome.status.success()) {
            let cause =
                "it must be compiled by $CC, $CXX, $FC or MPI's wrappers, or by nvc, nvc++ or nvfortran with -acc";
            bail!(Error::Build(format!("{} ran no directive through accscope; {cause}", program.display())));
        }
        Ok((measured, files))
    }

    /// Strategies with the same build share it.
    fn built(&self, build: ProjectBuild) -> anyhow::Result<Arc<FolderCopy>> {
        let slot =
            Arc::clone(self.builds.lock().expect("nothing panics with the lock").entry(build.clone()).or_default());
        let mut slot = slot.lock().expect("nothing panics with the lock");
        let built = match &mut *slot {
            Some(built) => built,
            none => none.insert(match self.driver.build_project(&build) {
                Err(Error::Build(messages)) => Err(messages),
                built => Ok(Arc::new(built?)),
            }),
        };
        Ok(built.clone().map_err(Error::Build)?)
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().filter(|entry| entry.file_name() != ".git");
    let below = |entry: std::fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => files_under(&entry.path()),
        _ => vec![entry.path()],
    };
    entries.flat_map(below).collect()
}

/// The user's own file for one that was compiled in the copy. A relative name may start from any folder of the build.
pub fn original_of(source: &SourceFile, copy: &Path, project: &Path, own: &[PathBuf]) -> Option<String> {
    let path = Path::new(&source.path);
    let original = if path.is_absolute() {
        project.join(path.strip_prefix(copy).ok()?)
    } else {
        let end = PathBuf::from_iter(path.components().skip_while(|part| !matches!(part, Component::Normal(_))));
        let has_text = |file: &&PathBuf| std::fs::read(file).is_ok_and(|bytes| bytes == source.text.as_bytes());
        let alike = Vec::from_iter(own.iter().filter(|file| file.ends_with(&end)));
        if let [only] = alike[..] { only } else { alike.into_iter().find(has_text)? }.clone()
    };
    Some(original.strip_prefix(".").unwrap_or(&original).to_string_lossy().into_owned())
}
