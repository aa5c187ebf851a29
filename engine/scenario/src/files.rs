//! The files that a scenario names, which start from its folder.

use crate::Error;
use crate::document::Item;
use std::path::{Component, Path, PathBuf};

/// A file of the user's, and its name in the folder where the program runs.
#[derive(Clone, Debug)]
pub struct PlacedFile {
    pub name: PathBuf,
    pub original: PathBuf,
    pub line: u32,
}

pub(crate) struct Files<'a> {
    pub folder: &'a Path,
    pub exists: fn(&Path) -> bool,
}

/// A path that stays within a copy of the project.
pub(crate) fn inside(item: Item, name: &str) -> Result<PathBuf, Error> {
    let parts = || Path::new(name).components().filter(|part| *part != Component::CurDir);
    if parts().next().is_none() || !parts().all(|part| matches!(part, Component::Normal(_))) {
        return Err(item.error(format!("`{name}` must name a file inside the project, with no `..` or leading `/`")));
    }
    Ok(parts().collect())
}

/// With no `..` where it can be left out, since `git apply` and `patch` refuse such a path.
fn joined(folder: &Path, name: &Path) -> PathBuf {
    let mut path = folder.to_owned();
    for part in name.components() {
        if part == Component::ParentDir && path.file_name().is_some() && !path.is_symlink() {
            path.pop();
        } else {
            path.push(part);
        }
    }
    if path.as_os_str().is_empty() { ".".into() } else { path }
}

impl Files<'_> {
    pub fn existing(&self, item: Item) -> Result<PathBuf, Error> {
        let name = item.text()?;
        let path = joined(self.folder, name.as_ref());
        if !name.is_empty() && (self.exists)(&path) {
            return Ok(path);
        }
        let entries = Path::new(".").join(self.folder).read_dir().into_iter().flatten().flatten();
        let neighbours: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        let near = accscope_settings::nearest(&name, neighbours.iter().map(String::as_str));
        let hint = near.map_or(String::new(), |near| format!("; did you mean `{near}`?"));
        Err(item.error(format!("there is no file `{name}` beside the scenario{hint}")))
    }

    pub fn file(&self, item: Item) -> Result<PathBuf, Error> {
        let path = self.existing(item)?;
        if path.is_dir() { Err(item.error(format!("{} is a folder; name a file", path.display()))) } else { Ok(path) }
    }

    /// A table of names and their files, or a list of files that keep their own names.
    pub fn placed(&self, item: Item) -> Result<Vec<PlacedFile>, Error> {
        let place = |item: Item, name: Option<&str>| {
            let original = self.existing(item)?;
            let own = original.file_name().unwrap_or_default().to_string_lossy().into_owned();
            Ok(PlacedFile { name: inside(item, name.unwrap_or(&own))?, original, line: item.line() })
        };
        let named = |entry: Item| match entry.entries() {
            Ok(_) => Err(entry.error("a file's name that has a dot needs quotes, as in \"out.txt\" = \"right.txt\"")),
            Err(_) => place(entry, Some(entry.key)),
        };
        match item.entries() {
            Ok(entries) => entries.into_iter().map(named).collect(),
            Err(_) => item.list().into_iter().map(|element| place(element, None)).collect(),
        }
    }

    /// `-Iinclude` means the folder beside the scenario, wherever the check is started.
    pub fn flags(&self, flags: Vec<String>) -> Vec<String> {
        accscope_settings::rooted_flags(flags, self.folder, self.exists)
    }
}
