//! A view of the user's files in which some have other contents. It is made of links, and the originals are only read.

use anyhow::Context;
use std::io;
use std::path::{Path, PathBuf};

pub struct Overlay {
    _folder: tempfile::TempDir,
    root: PathBuf,
}

/// With no `..` and no links among its folders. The file itself may be a link.
fn resolved(file: &Path) -> io::Result<PathBuf> {
    let file = std::path::absolute(file)?;
    match file.parent().zip(file.file_name()) {
        Some((folder, name)) => Ok(folder.canonicalize()?.join(name)),
        None => file.canonicalize(),
    }
}

impl Overlay {
    pub fn new() -> anyhow::Result<Overlay> {
        let folder =
            tempfile::Builder::new().prefix("accscope-").tempdir().context("cannot make a temporary folder")?;
        Ok(Overlay { root: folder.path().canonicalize()?.join("copy"), _folder: folder })
    }

    /// The view of a folder, whose entries can then be replaced one by one.
    pub fn folder(&self, folder: &Path) -> io::Result<PathBuf> {
        let folder = folder.canonicalize()?;
        let view = match folder.parent().zip(folder.file_name()) {
            Some((parent, name)) => self.folder(parent)?.join(name),
            None => self.root.clone(),
        };
        if view.is_symlink() {
            std::fs::remove_file(&view)?;
        }
        if !view.exists() {
            std::fs::create_dir(&view)?;
            // A folder on the way may be one that can be entered and not listed.
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                std::os::unix::fs::symlink(entry.path(), view.join(entry.file_name()))?;
            }
        }
        Ok(view)
    }

    pub fn file(&self, file: &Path) -> io::Result<PathBuf> {
        let file = resolved(file)?;
        Ok(self.folder(file.parent().unwrap_or(&file))?.join(file.file_name().unwrap_or_default()))
    }

    pub fn write(&self, file: &Path, contents: &[u8]) -> io::Result<()> {
        let view = self.file(file)?;
        if view.is_symlink() {
            std::fs::remove_file(&view)?;
        } else if std::fs::read(&view).is_ok_and(|known| known == contents) {
            return Ok(());
        }
        std::fs::write(view, contents)
    }

    /// The user's file that a path of the view stands for, from the current folder if it lies in that.
    pub fn original(&self, path: &Path) -> PathBuf {
        let Ok(path) = resolved(path) else { return path.into() };
        let path = path.strip_prefix(&self.root).map_or(path.clone(), |rest| Path::new("/").join(rest));
        let relative = std::env::current_dir().ok().and_then(|here| Some(path.strip_prefix(here).ok()?.to_owned()));
        relative.unwrap_or(path)
    }
}

#[test]
fn a_neighbour_is_reached_through_the_view_and_the_original_stays() {
    let (project, overlay) = (tempfile::tempdir().unwrap(), Overlay::new().unwrap());
    let [source, header] = ["src/a.c", "include/a.h"].map(|name| project.path().canonicalize().unwrap().join(name));
    for file in [&source, &header] {
        std::fs::create_dir(file.parent().unwrap()).unwrap();
        std::fs::write(file, "old").unwrap();
    }
    let included = overlay.file(&source).unwrap().with_file_name("../include/a.h");
    assert_eq!(overlay.original(&included), header);
    overlay.write(&header, b"new").unwrap();
    assert_eq!([&included, &header].map(|it| std::fs::read_to_string(it).unwrap()), ["new", "old"]);
    assert_eq!(overlay.original(&included), header);
}
