//! A private copy of a user's folder, in which a build or a program may write what it likes.

use crate::cache::Area;
use crate::error::{Cannot, Error, Result};
use crate::{Driver, files, process, signals};
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// It names the folder that it was written in, so a build from a copy of it would write there.
const CMAKE_CACHE: &str = "CMakeCache.txt";
/// How long after 1970 an earlier build's files are dated. To make, the very first second means that there is no file.
pub(crate) const STALE: Duration = Duration::from_secs(1000);

/// It goes when this does.
pub struct FolderCopy {
    root: PathBuf,
    holder: tempfile::TempDir,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// What an earlier build left must not count as up to date: it was made with other flags, or another compiler.
    Building,
    Running,
}

struct Copier<'a> {
    from: &'a Path,
    to: &'a Path,
    cache: &'a Path,
    purpose: Purpose,
}

fn is_compiled(path: &Path) -> bool {
    let start = accscope_trace::start_of(path);
    ["\x7fELF", "!<arch>", "!<thin>"].iter().any(|magic| start.starts_with(magic))
        || path.extension().is_some_and(|extension| extension == "mod" || extension == "smod")
}

impl Copier<'_> {
    fn leaves_out(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Another strategy's traces may be coming and going.
        let is_ours = path == self.cache || name.starts_with(".accscope-") || name.ends_with(".acctrace");
        let is_build_folder = || path.join(CMAKE_CACHE).exists() && !path.join("CMakeLists.txt").exists();
        let is_cmakes = || name == CMAKE_CACHE || name == "CMakeFiles" || is_build_folder();
        is_ours || name == ".git" || (self.purpose == Purpose::Building && is_cmakes())
    }

    fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        signals::check()?;
        let found = from.symlink_metadata().cannot("read", from)?;
        if found.is_dir() {
            files::make_folder(to)?;
            for entry in from.read_dir().cannot("read", from)? {
                let name = entry.cannot("read", from)?.file_name();
                if !self.leaves_out(&from.join(&name)) {
                    self.copy(&from.join(&name), &to.join(&name))?;
                }
            }
        } else if found.is_symlink() {
            let target = from.canonicalize().or_else(|_| from.read_link()).cannot("read", from)?;
            fs::remove_file(to).ok();
            symlink(target.strip_prefix(self.from).map_or(target.clone(), |own| self.to.join(own)), to)
                .cannot("create", to)?;
        } else if found.is_file() {
            let is_stale = self.purpose == Purpose::Building && is_compiled(from);
            let time = if is_stale { Ok(SystemTime::UNIX_EPOCH + STALE) } else { found.modified() };
            fs::remove_file(to).ok();
            let copy = || fs::copy(from, to).and_then(|_| File::open(to)?.set_modified(time?));
            let is_program = found.permissions().mode() & 0o111 != 0;
            if is_program { process::while_none_starts(copy) } else { copy() }.cannot("copy", from)?;
        }
        Ok(())
    }
}

impl Driver {
    /// For a program to run in.
    pub fn copy_folder(&self, folder: &Path) -> Result<FolderCopy> {
        self.copy_for(Purpose::Running, folder)
    }

    pub(crate) fn copy_for(&self, purpose: Purpose, folder: &Path) -> Result<FolderCopy> {
        // Other nodes see the cache, as they may not see /tmp.
        let area = self.cache.area(Area::Builds)?;
        let area = area.canonicalize().cannot("find", &area)?;
        let holder = tempfile::Builder::new().prefix("copy-").tempdir_in(&area).cannot("write in", &area)?;
        let from = folder.canonicalize().cannot("read", folder)?;
        let root = holder.path().join("project");
        Copier { from: &from, to: &root, cache: files::folder_of(&area), purpose }.copy(&from, &root)?;
        Ok(FolderCopy { root, holder })
    }
}

impl FolderCopy {
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A place outside the copy that lasts as long.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.holder.path().join(name)
    }

    /// The path of a name in the copy. A link on the way may lead back to the user's own files, which is refused.
    fn own(&self, name: &Path) -> Result<PathBuf> {
        let path = self.root.join(name);
        match path.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok()) {
            Some(folder) if folder.starts_with(&self.root) => Ok(path),
            _ => Err(Error::Refused(format!("{} is behind a link that leads out of the project", name.display()))),
        }
    }

    /// So that a file from before cannot pass for a new one.
    pub fn remove(&self, name: &Path) -> Result<()> {
        match fs::remove_file(self.own(name)?) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error).cannot("replace", name),
            _ => Ok(()),
        }
    }

    /// A file that has these contents already keeps its date.
    pub fn write(&self, name: &Path, contents: &[u8]) -> Result<()> {
        if fs::read(self.root.join(name)).is_ok_and(|known| known == contents) {
            return Ok(());
        }
        self.remove(name)?;
        fs::write(self.own(name)?, contents).cannot("write", name)
    }

    /// Puts a file or a folder in, in the place of any that has the name.
    pub fn add(&self, original: &Path, name: &Path) -> Result<()> {
        let (from, to) = (original.canonicalize().cannot("read", original)?, self.own(name)?);
        fs::remove_file(&to).or_else(|_| fs::remove_dir_all(&to)).ok();
        files::make_folder(files::folder_of(&to))?;
        Copier { from: &from, to: &to, cache: self.holder.path(), purpose: Purpose::Running }.copy(&from, &to)
    }
}
