//! Builds a project with its own commands, in a copy of its folder, with accscope as every compiler.

use crate::compiler::finish;
use crate::error::{Cannot, Error, Result};
use crate::folder_copy::{FolderCopy, Purpose, STALE};
use crate::signals::Shield;
use crate::{Driver, Job, files};
use accscope_settings::{BUILD_KEYS, environment};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

/// Of a failed command's output.
const SHOWN_LINES: usize = 40;
/// Where make, CMake, autoconf and MPI's wrappers take their compilers from.
const COMPILERS: [(&str, &[&str]); 3] = [
    ("accscope-cc", &["CC", "OMPI_CC", "MPICH_CC"]),
    ("accscope-c++", &["CXX", "OMPI_CXX", "MPICH_CXX"]),
    ("accscope-fc", &["FC", "F77", "F90", "OMPI_FC", "MPICH_FC", "MPICH_F77"]),
];

/// Equal builds make equal programs, so one serves for all.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ProjectBuild {
    folder: PathBuf,
    commands: Vec<Vec<String>>,
    environment: BTreeMap<String, String>,
}

/// The job's flags, for a compiler that runs in another folder.
fn with_absolute_paths(job: &Job) -> Vec<String> {
    let (flags, here) =
        (job.compiler_flags.iter().map(|flag| flag.to_string_lossy().into_owned()), std::env::current_dir());
    accscope_settings::rooted_flags(flags, &here.unwrap_or_default(), Path::is_file)
}

impl ProjectBuild {
    /// With the job's flags, settings and environment.
    pub fn new(folder: &Path, commands: &[Vec<String>], job: &Job) -> ProjectBuild {
        let is_for_build =
            |pair: &&str| pair.split('=').next().is_some_and(|key| key == "checks" || BUILD_KEYS.contains(&key));
        let settings = crate::launch::changed_settings(&job.settings);
        let flags = with_absolute_paths(job).into_iter().map(|flag| flag + "\n");
        let own = [
            (environment::SET, settings.split_inclusive('\n').filter(is_for_build).collect()),
            (environment::FLAGS, flags.collect()),
            (environment::DEVICE, if crate::build::will_use_cuda(job) { "cuda" } else { "sim" }.to_owned()),
        ];
        let compilers =
            COMPILERS.iter().flat_map(|(name, variables)| variables.iter().map(|it| (*it, name.to_string())));
        let mut environment = BTreeMap::from_iter(compilers.chain(own).map(|(name, value)| (name.to_owned(), value)));
        environment.extend(job.environment.clone());
        ProjectBuild { folder: folder.into(), commands: commands.into(), environment }
    }
}

impl Driver {
    pub fn build_project(&self, build: &ProjectBuild) -> Result<FolderCopy> {
        let copy = self.copy_project(build)?;
        self.build_in(&copy, build).map(|()| copy)
    }

    /// A copy in which nothing counts as built.
    pub fn copy_project(&self, build: &ProjectBuild) -> Result<FolderCopy> {
        let _shield = Shield::raise();
        self.cache.trim();
        let copy = self.copy_for(Purpose::Building, &build.folder)?;
        let links = crate::make_links(&copy.beside("bin"))?;
        let (own, link) = (std::env::current_exe().cannot("find", "accscope's own file")?, links.join("accscope"));
        std::os::unix::fs::symlink(own, &link).cannot("create", &link)?;
        Ok(copy)
    }

    /// Runs the commands, also again after an edit.
    pub fn build_in(&self, copy: &FolderCopy, build: &ProjectBuild) -> Result<()> {
        let _shield = Shield::raise();
        let links = copy.beside("bin");
        let mut path = links.into_os_string();
        path.push(":");
        path.push(build.environment.get("PATH").map(Into::into).or(std::env::var_os("PATH")).unwrap_or_default());

        for words in &build.commands {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]).current_dir(copy.root()).env("PWD", copy.root());
            command.envs(&build.environment).env("PATH", &path).env(crate::cache::VARIABLE, self.cache.root());
            // The programs that a build tries are no part of any run.
            command.env_remove(environment::TRACE);
            let finished = finish(&mut command)?;
            if !finished.succeeded {
                let log = String::from_utf8_lossy(&finished.stdout) + finished.messages.as_str();
                let log = log.replace(&*copy.root().to_string_lossy(), &build.folder.to_string_lossy());
                let end = log.split_inclusive('\n').skip(log.lines().count().saturating_sub(SHOWN_LINES));
                return Err(Error::Build(format!("{}`{}` failed\n", String::from_iter(end), words.join(" "))));
            }
        }
        Ok(())
    }
}

impl FolderCopy {
    /// Fails unless the build has made the program, or it is a script that was there already.
    pub fn check_built(&self, program: &Path) -> Result<()> {
        let path = self.root().join(program);
        if path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time != SystemTime::UNIX_EPOCH + STALE) {
            return Ok(());
        }
        let made = files::folder_of(&path).read_dir().into_iter().flatten().flatten();
        let names = Vec::from_iter(made.map(|entry| entry.file_name().to_string_lossy().into_owned()));
        let wanted = program.file_name().unwrap_or_default().to_string_lossy();
        let near = accscope_settings::nearest(&wanted, names.iter().map(String::as_str).filter(|name| *name != wanted));
        let hint = near.map_or(String::new(), |near| format!("; did you mean `{near}`?"));
        Err(Error::Build(format!("it made no {}{hint}\n", program.display())))
    }
}
