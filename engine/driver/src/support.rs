//! What the binary carries, unpacked into the cache and compiled once for each installation of GCC.

use crate::arguments::Arguments;
use crate::cache::{self, Area};
use crate::compiler::{Compiler, DEVICE_FLAGS, finish};
use crate::error::Result;
use crate::support_files::FILES;
use crate::{Driver, Tool, files, toolkit};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The name that programs link the runtime by.
pub(crate) const RUNTIME_NAME: &str = "accscope_rt";
pub(crate) const ARCHIVE: &str = "libaccscope_support.a";
pub(crate) const REGISTRATION: &str = "register.o";

const REGISTRATION_SOURCE: &str = include_str!("../support/register.c");
const OFFLOAD_TABLE: &str = "crtoffloadtable.o";
const FLAGS: [&str; 3] = ["-c", "-O2", "-fPIC"];

impl Driver {
    /// The folder of the runtime library.
    pub fn runtime_folder(&self) -> Result<PathBuf> {
        self.cache.entry(Area::Tools, &format!("runtime-{}", self.runtime.digest), |folder| {
            files::write(&folder.join(format!("lib{RUNTIME_NAME}.so")), self.runtime.library)
        })
    }

    fn support_sources(&self) -> Result<PathBuf> {
        let unpack = || {
            self.cache.entry(Area::Tools, &format!("sources-{}", cache::key(&*FILES)), |folder| {
                FILES.iter().try_for_each(|(path, text)| {
                    files::make_folder(files::folder_of(&folder.join(path)))?;
                    files::write(&folder.join(path), text)
                })
            })
        };
        match self.support_sources.get() {
            Some(folder) => Ok(folder.clone()),
            None => unpack().map(|folder| self.support_sources.get_or_init(|| folder).clone()),
        }
    }

    pub(crate) fn header_folder(&self) -> Result<PathBuf> {
        Ok(self.support_sources()?.join("include"))
    }

    pub(crate) fn header_flags(&self, tool: Tool, arguments: &Arguments) -> Result<Vec<OsString>> {
        let own = self.header_folder()?;
        Ok(match tool {
            Tool::Fortran => vec!["-I".into(), own.into()],
            Tool::C | Tool::Cpp => toolkit::header_flags(&own, &arguments.include_folders),
        })
    }

    /// A folder with the [`ARCHIVE`] of the C sources and the [`REGISTRATION`] object.
    pub(crate) fn c_support(&self, compiler: &Compiler) -> Result<PathBuf> {
        self.compiled_support(compiler, "c", |folder| {
            files::write(&folder.join("register.c"), REGISTRATION_SOURCE)?;
            finish(compiler.command().current_dir(folder).args(FLAGS).args(["-x", "c", "register.c"]))?
                .or_messages()?;
            // GCC 12 puts this table of addresses among constants, which costs every program a text relocation.
            // Its linker takes our copy first.
            let table = compiler.locate("-print-file-name", OFFLOAD_TABLE)?;
            if table.is_absolute() {
                let writable = "--rename-section=.rodata=.data.rel.ro,alloc,load,data,contents";
                finish(
                    Command::new(crate::unpacked::program("objcopy"))
                        .arg(writable)
                        .arg(table)
                        .arg(folder.join(OFFLOAD_TABLE)),
                )?
                .or_messages()?;
            }
            Ok(())
        })
    }

    /// A folder with the Fortran modules and their [`ARCHIVE`].
    pub(crate) fn fortran_support(&self, compiler: &Compiler) -> Result<PathBuf> {
        self.compiled_support(compiler, "fortran", |_| Ok(()))
    }

    fn compiled_support(
        &self,
        compiler: &Compiler,
        part: &str,
        complete: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let (sources, headers) = (self.support_sources()?, self.header_folder()?);
        let key = cache::key((&compiler.installation, &sources, REGISTRATION_SOURCE, FLAGS, DEVICE_FLAGS));
        self.cache.entry(Area::Tools, &format!("{part}-{key}"), |folder| {
            let mut archive = Command::new(crate::unpacked::program("ar"));
            archive.current_dir(folder).args(["rcs", ARCHIVE]);
            let paths = FILES.iter().map(|(path, _)| Path::new(path));
            for (index, path) in paths.filter(|path| path.starts_with(part) && crate::is_source(path)).enumerate() {
                let object = format!("{index}.o");
                let mut compile = compiler.command();
                compile.current_dir(folder).args(FLAGS).args(DEVICE_FLAGS).arg("-I").arg(&headers);
                compile.args(if part == "c" { &["-x", "c"][..] } else { &["-ffree-line-length-none"] });
                finish(compile.arg(sources.join(path)).args(["-o", &object]))?.or_messages()?;
                archive.arg(object);
            }
            finish(&mut archive)?.or_messages()?;
            complete(folder)
        })
    }
}
