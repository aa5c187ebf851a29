//! Keeps the device code of an archive's unused members out of a link.
//!
//! GNU ld shows GCC's plugin each member that names a common symbol, and GCC then compiles that member's kernels even if ld
//! leaves it out. The host's and the device's tables of kernels no longer match, so regions would run each other's.

use crate::arguments::{Arguments, Item, starts_with};
use crate::compiler::finish;
use crate::error::{Cannot, Result};
use crate::files;
use memchr::memmem;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const DEVICE_SECTION: &[u8] = b".gnu.offload_lto_";

pub(crate) fn may_be_linked(arguments: &Arguments) -> bool {
    let is_telling = |word: &OsStr| starts_with(word, "-L") || memmem::find(word.as_bytes(), b".a").is_some();
    arguments.flags.iter().any(|flag| is_telling(flag))
        || arguments.items.iter().any(|item| match item {
            Item::File(path) => path.extension().is_some_and(|it| it == "a"),
            Item::Flag(flag) => is_telling(flag),
            Item::Source(_) => false,
        })
}

/// Renames the device code's sections in each member that has a common symbol and is not used. `None` if there is none.
fn with_unused_hidden(archive: &[u8], is_used: impl Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
    let mut copy = None;
    for member in ArchiveFile::parse(archive).ok()?.members().flatten().filter(|it| !is_used(it.name())) {
        let Ok(bytes) = member.data(archive) else { continue };
        if object::File::parse(bytes).is_ok_and(|object| object.symbols().any(|symbol| symbol.is_common())) {
            for at in memmem::find_iter(bytes, DEVICE_SECTION) {
                copy.get_or_insert_with(|| archive.to_vec())[member.file_range().0 as usize + at + 1] = b'_';
            }
        }
    }
    copy
}

/// Runs `trial`, a link, for the host alone. Returns each archive that needs it with a copy to link in its place.
pub(crate) fn stand_ins(mut trial: Command, scratch: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let log = finish(trial.args(["-foffload=disable", "-Wl,--trace,--trace", "-o"]).arg(scratch.join("trial")))?.stdout;
    let mut lines = Vec::from_iter(log.split(|&byte| byte == b'\n'));
    lines.sort_unstable();
    lines.dedup();
    let mut stand_ins = Vec::new();
    for name in lines.iter().filter(|line| line.ends_with(b".a")) {
        let path = Path::new(OsStr::from_bytes(name));
        let is_used = |member: &[u8]| lines.binary_search(&&[b"(", *name, b")", member].concat()[..]).is_ok();
        if let Some(copy) = with_unused_hidden(&files::read(path)?, is_used) {
            let folder = scratch.join(format!("archive-{}", stand_ins.len()));
            std::fs::create_dir(&folder).cannot("make", &folder)?;
            let stand_in = folder.join(path.file_name().unwrap_or_default());
            files::write(&stand_in, copy)?;
            stand_ins.push((path.to_owned(), stand_in));
        }
    }
    Ok(stand_ins)
}

/// A word of the link's command with the stand-ins in it. `-Wl,` parts its words with commas.
pub(crate) fn redirected(word: &OsStr, stand_ins: &[(PathBuf, PathBuf)]) -> std::ffi::OsString {
    let redirect = |part| {
        let stand_in = stand_ins.iter().find(|(archive, _)| archive.as_os_str().as_bytes() == part);
        stand_in.map_or(part, |(_, stand_in)| stand_in.as_os_str().as_bytes())
    };
    let parts = word.as_bytes().split(|&byte| byte == b',' && starts_with(word, "-Wl,"));
    OsStr::from_bytes(&Vec::from_iter(parts.map(redirect)).join(&b',')).into()
}
