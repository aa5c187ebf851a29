//! From return addresses to the user's functions and lines, by the line tables that every build keeps.

use crate::loader;
use accscope_trace::{Location, StackFrame};
use rustc_hash::FxHashMap;
use std::path::{Component, Path, PathBuf};

const FORTRAN_MAIN: &str = "MAIN__";

#[derive(Default)]
pub struct Symbols {
    sources: Vec<&'static str>,
    /// `None` for a file that cannot be read.
    files: FxHashMap<PathBuf, Option<addr2line::Loader>>,
    /// A call that was inlined has several frames, and one outside the user's sources none.
    calls: FxHashMap<u64, Vec<StackFrame>>,
}

impl Symbols {
    pub fn add_source(&mut self, path: &'static str) {
        self.sources.push(path);
        self.files.clear();
        self.calls.clear();
    }

    /// Innermost first, as `returns` are.
    pub fn frames(&mut self, returns: &[u64]) -> Vec<StackFrame> {
        let mut frames = Vec::new();
        for &address in returns {
            if !self.calls.contains_key(&address) {
                let found = self.look_up(address - 1).unwrap_or_default();
                self.calls.insert(address, found);
            }
            frames.extend_from_slice(&self.calls[&address]);
        }
        // gfortran calls the main program from a `main` of its own.
        frames.pop_if(|frame| frame.function == FORTRAN_MAIN);
        frames
            .iter_mut()
            .filter(|frame| frame.function == FORTRAN_MAIN)
            .for_each(|frame| frame.function = "main".into());
        frames
    }

    fn look_up(&mut self, call: u64) -> Option<Vec<StackFrame>> {
        let (path, offset) = loader::file_of(call)?;
        let file = self.files.entry(path).or_insert_with_key(|path| addr2line::Loader::new(path).ok()).as_ref()?;
        let mut inlined = file.find_frames(call - offset).ok()?;
        let frames = std::iter::from_fn(|| inlined.next().ok().flatten()).filter_map(|frame| {
            let (place, function) = (frame.location?, frame.function?);
            let location = Location { file: source_for(place.file?, &self.sources)?.into(), line: place.line? };
            let is_fortran =
                function.language.and_then(|it| it.static_string()).is_some_and(|it| it.contains("Fortran"));
            Some(StackFrame { function: as_written(&function.raw_name().ok()?, is_fortran), location })
        });
        Some(frames.collect())
    }
}

/// Line tables hold whole paths, and sites the paths that the compiler was given.
pub fn source_for(path: &str, sources: &[&'static str]) -> Option<&'static str> {
    let is_it = |source: &&str| {
        let parts = Path::new(source).components().skip_while(|part| *part == Component::CurDir);
        Path::new(path).ends_with(PathBuf::from_iter(parts))
    };
    let name = Path::new(path).file_name()?.to_str()?;
    sources.iter().copied().filter(|source| source.ends_with(name)).filter(is_it).max_by_key(|source| source.len())
}

fn as_written(symbol: &str, is_fortran: bool) -> String {
    // GCC names the parts that it splits off, as in `main._omp_fn.0`.
    let symbol = symbol.split('.').next().unwrap_or(symbol);
    if is_fortran && ["main", FORTRAN_MAIN].contains(&symbol) {
        return FORTRAN_MAIN.into();
    } else if is_fortran {
        let external = || symbol.strip_suffix('_').unwrap_or(symbol);
        return symbol.split_once("_MOD_").map_or_else(external, |(_, name)| name).into();
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let mangled = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    mangled.and_then(|mangled| mangled.demangle_with_options(&options).ok()).unwrap_or_else(|| symbol.into())
}

#[test]
fn names_are_as_the_source_has_them() {
    let fortran = ["__physics_MOD_step", "relax_", "inner.0"].map(|symbol| as_written(symbol, true));
    let others = ["_ZN4Grid5relaxEid", "main._omp_fn.0", "f", "f_"].map(|symbol| as_written(symbol, false));
    assert_eq!([fortran.join(" "), others.join(" ")], ["step relax inner", "Grid::relax main f f_"]);
    assert_eq!(source_for("/home/src/a.c", &["a.c", "./src/a.c", "rc/a.c"]), Some("./src/a.c"));
}
