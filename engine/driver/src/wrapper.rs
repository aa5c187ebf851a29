//! `accscope cc`, `c++` and `fc`: compilers for make and CMake. They keep no objects in the cache.

use crate::arguments::{Arguments, Item, Stage, starts_with};
use crate::compile::Compilation;
use crate::compiler::{Compiler, NESTED, finish};
use crate::error::{Cannot, Error, Result, gather};
use crate::link::Link;
use crate::signals::Shield;
use crate::source::Source;
use crate::{Driver, Identity, Tool, files, identity};
use accscope_settings::{DeviceChoice, Settings, environment};
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Becomes the command, and so returns only if it cannot.
fn hand_over(command: &mut Command) -> Result<()> {
    Err(command.exec()).cannot("run", command.get_program())
}

impl Driver {
    /// Does what the tool's compiler would do with `words`, and passes each step's warnings to `warn`.
    pub fn compile(&self, tool: Tool, identity: Identity, words: &[OsString], warn: &dyn Fn(&str)) -> Result<()> {
        if std::env::var_os(NESTED).is_some() {
            return hand_over(Command::new(crate::unpacked::program(tool.gcc())).args(words));
        }
        let mut arguments = Arguments::parse(tool, identity, words)?;
        let mut settings = Settings::from_environment()?;
        arguments.apply_settings(&mut settings)?;
        let compiler = Compiler::find(tool)?;
        if arguments.stage > Stage::Preprocess {
            warn(&arguments.warnings());
        }

        if let Some(mut command) = self.left_to_gcc(tool, &compiler, &arguments, &settings)? {
            return hand_over(&mut command);
        }

        let _shield = Shield::raise();
        let scratch =
            tempfile::Builder::new().prefix("accscope-").tempdir().cannot("write in", std::env::temp_dir())?;
        save_standard_input(&mut arguments, scratch.path())?;

        if arguments.stage != Stage::Link && arguments.output.is_some() && arguments.inputs().count() > 1 {
            return Err(Error::Refused("-o names one output, but -c or -S is given several files".into()));
        }
        let identity = |path: &Path| path.canonicalize().ok();
        if let Some(output) = arguments.output.as_deref().and_then(identity)
            && arguments.inputs().any(|input| identity(input).as_ref() == Some(&output))
        {
            return Err(Error::Refused(format!("{} is both an input and the output", output.display())));
        }

        let for_cuda = std::env::var(environment::DEVICE).is_ok_and(|name| name.parse() == Ok(DeviceChoice::Cuda));
        let watch_host = crate::watches_host(&settings, for_cuda);
        let has_fortran = tool == Tool::Fortran
            || arguments.links_with("-lgfortran")
            || arguments.sources().any(|source| source.tool() == Tool::Fortran);
        let objects = gather(arguments.sources().enumerate().map(|(index, source)| {
            let compilation = Compilation {
                driver: self,
                compiler: &compiler,
                arguments: &arguments,
                source,
                settings: &settings,
                watch_host,
                module_folders: &[],
            };
            let target = target_of(&arguments, source);
            let object =
                if arguments.stage == Stage::Link { scratch.path().join(format!("{index}.o")) } else { target.clone() };
            match arguments.stage {
                Stage::Preprocess => preprocess_to(&compilation, &target, warn)?,
                _ => compile_to(&compilation, &object, &target, scratch.path(), warn)?,
            }
            Ok(object)
        }))?;
        if arguments.stage == Stage::Link {
            let link = Link {
                compiler: &compiler,
                arguments: &arguments,
                settings: &settings,
                objects: &objects,
                fortran: has_fortran.then_some(&compiler),
            };
            let output = arguments.output.as_deref().unwrap_or("a.out".as_ref());
            warn(&files::replace(output, || self.link(&link, output))?);
        } else if arguments.stage == Stage::Object {
            for path in
                arguments.items.iter().filter_map(|item| if let Item::File(path) = item { Some(path) } else { None })
            {
                warn(
                    &finish(
                        compiler
                            .command()
                            .args(&arguments.flags)
                            .args(&arguments.preprocessor_flags)
                            .arg("-c")
                            .arg(path),
                    )?
                    .or_messages()?,
                );
            }
        }
        Ok(())
    }

    /// GCC's command, when there is nothing to lower or to link.
    fn left_to_gcc(
        &self,
        tool: Tool,
        compiler: &Compiler,
        arguments: &Arguments,
        settings: &Settings,
    ) -> Result<Option<Command>> {
        let is_header = |item: &Item| matches!(item, Item::File(path) if path.extension().is_some_and(|end| ["h", "hpp", "hxx"].iter().any(|header| end == *header)));
        let (has_files, has_sources) = (arguments.inputs().next().is_some(), arguments.sources().next().is_some());
        let is_fortran = match has_sources {
            true => arguments.sources().all(|source| source.tool() == Tool::Fortran),
            false => tool == Tool::Fortran,
        };
        let is_nvhpc = arguments.identity != Identity::Gcc;
        let is_plain = !is_nvhpc && !arguments.has_openacc();
        let is_ours = match arguments.stage {
            // nvfortran's preprocessor takes more than GCC's.
            Stage::Preprocess => {
                let has = |wanted| arguments.for_gcc.iter().any(|flag| flag == wanted);
                is_nvhpc && has_sources && is_fortran && has("-E") && arguments.dependency_flags.is_empty()
            }
            _ if has_sources => !is_plain,
            stage => stage == Stage::Link && has_files && !arguments.links_with("-r"),
        };
        if is_ours && !arguments.items.iter().any(is_header) {
            return Ok(None);
        }
        let mut command = compiler.command();
        if has_files && !is_plain {
            let has_only_text = arguments.items.iter().all(|item| matches!(item, Item::Source(_)) || is_header(item));
            command.args((has_only_text && arguments.has_openacc()).then_some("-fopenacc"));
            command.args(identity::macros(if is_fortran { Tool::Fortran } else { Tool::C }, arguments, settings));
            command.args(self.header_flags(tool, arguments)?);
            if tool == Tool::Fortran {
                command.arg("-I").arg(self.fortran_support(compiler)?);
            }
        }
        command.args(&arguments.for_gcc);
        Ok(Some(command))
    }
}

/// The source is read more than once.
fn save_standard_input(arguments: &mut Arguments, scratch: &Path) -> Result<()> {
    for item in &mut arguments.items {
        if let Item::Source(source) = item
            && source.path == Path::new("-")
        {
            source.path = scratch.join("-");
            let mut file = std::fs::File::create(&source.path).cannot("write", &source.path)?;
            std::io::copy(&mut std::io::stdin(), &mut file).cannot("read", "standard input")?;
            arguments.include_folders.push(".".into());
        }
    }
    Ok(())
}

/// The file that make knows this source's product by.
fn target_of(arguments: &Arguments, source: &Source) -> PathBuf {
    let beside = |extension| Path::new(source.path.file_name().unwrap_or_default()).with_extension(extension);
    match (&arguments.output, arguments.stage) {
        (_, Stage::Syntax) => "/dev/null".into(),
        (Some(output), _) if output == Path::new("-") => "/dev/stdout".into(),
        (Some(output), _) => output.clone(),
        (None, Stage::Preprocess) => "/dev/stdout".into(),
        (None, Stage::Assembly) => beside("s"),
        (None, _) => beside("o"),
    }
}

fn preprocess_to(compilation: &Compilation, target: &Path, warn: &dyn Fn(&str)) -> Result<()> {
    let source = &Source { needs_preprocessing: true, ..compilation.source.clone() };
    let (text, warnings) = Compilation { source, ..*compilation }.preprocess(&[])?;
    warn(&warnings);
    if target == Path::new("/dev/stdout") {
        return std::io::stdout().write_all(&text).cannot("write", "standard output");
    }
    files::replace(target, || files::write(target, text))
}

/// Build systems expect nvfortran's `parent-child.mod` for a submodule, where gfortran writes `parent@child.smod`.
fn copy_submodules(compilation: &Compilation, text: &[u8], modules: &Path) -> Result<()> {
    for name in compilation.needs(text)?.defines.iter().filter(|name| name.contains('@')) {
        let copy = modules.join(name.replace('@', "-")).with_extension("mod");
        std::fs::copy(modules.join(name), &copy).cannot("write", &copy)?;
    }
    Ok(())
}

fn compile_to(
    compilation: &Compilation,
    object: &Path,
    target: &Path,
    scratch: &Path,
    warn: &dyn Fn(&str),
) -> Result<()> {
    let modules = compilation.arguments.module_folder.as_deref().unwrap_or(".".as_ref());
    // GCC takes these names from -o, which the preprocessing step does not get.
    let mut dependency_flags = compilation.arguments.dependency_flags.clone();
    let has = |flags: &[OsString], wanted: &[&str]| {
        flags.iter().any(|flag| wanted.iter().any(|prefix| starts_with(flag, prefix)))
    };
    if has(&dependency_flags, &["-MD", "-MMD"]) && !has(&dependency_flags, &["-MF"]) {
        dependency_flags.extend(["-MF".into(), target.with_extension("d").into()]);
    }
    if has(&dependency_flags, &["-MD", "-MMD", "-Wp,-M"]) && !has(&dependency_flags, &["-MT", "-MQ"]) {
        dependency_flags.extend(["-MQ".into(), target.into()]);
    }
    if compilation.is_fortran() {
        files::make_folder(modules)?;
        // Only a full reading finds the modules that a source uses.
        if !dependency_flags.is_empty() {
            let mut command = compilation.on_original()?;
            command.arg("-I").arg(compilation.driver.fortran_support(compilation.compiler)?).arg("-J").arg(modules);
            // Its errors are told below, if they are errors to NVIDIA's compiler too.
            finish(command.args(["-fsyntax-only", "-w"]).args(dependency_flags.drain(..)))?;
        }
    }
    let (text, warnings) = compilation.preprocess(&dependency_flags)?;
    warn(&warnings);
    let compiled = files::replace(object, || compilation.compile(&text, object, modules));
    match &compiled {
        _ if !compilation.is_fortran() => {}
        Err(Error::Build(_)) => {
            compilation.in_standard_form(&text, |own, text, _| own.write_modules_as_written(text, modules, scratch))?
        }
        Ok(_) if compilation.arguments.identity != Identity::Gcc => copy_submodules(compilation, &text, modules)?,
        _ => {}
    }
    compiled.map(|warnings| warn(&warnings))
}
