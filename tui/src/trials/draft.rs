//! A copy of the program that can be edited and built again.

use super::bytes_of;
use super::overlay::Overlay;
use crate::strategies::{files_under, original_of};

use accscope_driver::{Driver, FolderCopy, Job, ProjectBuild};
use accscope_fix::Files;
use accscope_scenario::Setup;
use anyhow::{Context, ensure};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct Draft {
    /// On the copy's files.
    pub job: Job,
    copy: Copy,
    /// The user's own file for each that a trace has named.
    originals: BTreeMap<String, Option<String>>,
}

enum Copy {
    Sources(Overlay),
    Project { folder: PathBuf, copy: FolderCopy, build: ProjectBuild },
}

impl Draft {
    pub fn new(driver: &Driver, setup: &Setup, mut job: Job) -> anyhow::Result<Draft> {
        let copy = if setup.program.is_some() {
            ensure!(!setup.build.is_empty(), "the scenario has no `build`, so an edit could not be tried");
            let folder = job.directory.clone().unwrap_or_default();
            let build = ProjectBuild::new(&folder, &setup.build, &job);
            job.compiler_flags.clear();
            Copy::Project { copy: driver.copy_project(&build)?, folder, build }
        } else {
            ensure!(
                job.inputs.iter().any(|it| accscope_driver::is_source(it)),
                "there is no source to mend; name the program's sources"
            );
            let overlay = Overlay::new()?;
            for input in &mut job.inputs {
                input.metadata().with_context(|| format!("cannot read {}", input.display()))?;
                *input = overlay.file(input)?;
            }
            for at in 1..job.compiler_flags.len() {
                let folder = Path::new(&job.compiler_flags[at]);
                if job.compiler_flags[at - 1] == "-I" && folder.is_dir() {
                    job.compiler_flags[at] = overlay.folder(folder)?.into();
                }
            }
            Copy::Sources(overlay)
        };
        Ok(Draft { job, copy, originals: BTreeMap::new() })
    }

    /// With these files in the place of the user's.
    pub fn build(&self, driver: &Driver, files: &Files) -> anyhow::Result<()> {
        for (name, text) in files {
            match &self.copy {
                Copy::Sources(overlay) => {
                    overlay.write(name.as_ref(), &bytes_of(text)).with_context(|| format!("cannot copy {name}"))?
                }
                Copy::Project { folder, copy, .. } => {
                    let (file, folder) = (std::path::absolute(name)?, std::path::absolute(folder)?);
                    copy.write(file.strip_prefix(folder)?, &bytes_of(text))?
                }
            }
        }
        match &self.copy {
            Copy::Sources(_) => _ = driver.build(&self.job)?,
            Copy::Project { copy, build, .. } => driver.build_in(copy, build)?,
        }
        Ok(())
    }

    /// What the program's own folder is a copy of.
    pub fn folder(&self) -> &Path {
        match &self.copy {
            Copy::Sources(_) => self.job.directory.as_deref().unwrap_or(Path::new(".")),
            Copy::Project { copy, .. } => copy.root(),
        }
    }

    /// Makes a trace speak of the user's own files.
    pub fn restore_names(&mut self, trace: &Path) -> anyhow::Result<()> {
        Ok(accscope_analysis::move_sources(trace, |source| {
            let original = self.originals.entry(source.path.clone()).or_insert_with(|| match &self.copy {
                Copy::Sources(overlay) => Some(overlay.original(source.path.as_ref()).to_string_lossy().into()),
                Copy::Project { folder, copy, .. } => {
                    original_of(source, copy.root(), folder, &files_under(folder)).filter(|it| Path::new(it).is_file())
                }
            });
            original.clone()
        })?)
    }

    /// The user's files that are known to be part of the program.
    pub fn sources(&self) -> Vec<String> {
        let inputs =
            self.job.inputs.iter().filter(|it| accscope_driver::is_source(it)).filter_map(|it| match &self.copy {
                Copy::Sources(overlay) => Some(overlay.original(it).to_string_lossy().into_owned()),
                Copy::Project { .. } => None,
            });
        self.originals.values().flatten().cloned().chain(inputs).collect()
    }
}
