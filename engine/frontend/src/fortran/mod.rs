//! Lowers Fortran.
//!
//! `dialect` has brought the source to standard form. It is read into a tree (`syntax`), directives get their bodies (`regions`), and gfortran says what each
//! name means (`symbols`). Then `host` walks each unit. For a compute construct or a routine, array syntax becomes
//! loops (`arrays`), the planner is told of the loops (`describe`), and `device` writes what it decided.
//!
//! # How it is lowered
//!
//! `engine/frontend/src/fortran/dialect` first brings the source to standard Fortran with OpenACC.
//! The front end then parses one statement at a time, so a statement that it does not know passes through as text. What
//! it means comes from one run of `gfortran -fdump-fortran-original`: each name, and for every expression in device code its
//! type, rank and constant value, and the specific procedure behind a generic name, an operator or an assignment. Other files'
//! directives and intents are read from their module files. Private
//! copies hide the variable in a `block`, and lie in scratch through Cray pointers. A construct inside an OpenMP one
//! moves to an internal procedure. `ACCSCOPE_KEEP=folder` keeps the
//! lowered text.

mod allocations;
mod arrays;
mod calls;
mod compute;
mod contiguous;
mod declare;
mod deep_copy;
mod describe;
mod device;
mod dialect;
mod effects;
mod elements;
mod equivalence;
mod frame;
mod host;
mod host_data;
mod implicit;
mod labels;
mod lifting;
mod liveness;
mod mentions;
mod needs;
mod openmp;
mod operands;
mod output;
mod planning;
mod prefix_sums;
mod prepare;
mod procedures;
mod regions;
mod routines;
mod statement_functions;
mod symbols;
mod syntax;
mod transformations;
mod uses;

pub(crate) use declare::COMMON_MARK;
pub(crate) use dialect::standardise;
pub(crate) use mentions::locate as locate_mentions;
pub use needs::Needs;

use crate::directive::Spelling;
use crate::{Diagnostic, Diagnostics, Fault, Form, Input, Language, Translation};
use symbols::{Modules, Questions, Symbols};
use syntax::{File, Line, LineKind, Source};

/// A site's number is `key` plus its index.
pub(crate) fn translate(input: &Input, text: &str, key: i64) -> Result<Translation, Diagnostics> {
    let form = if let Language::Fortran(form) = input.language { form } else { Form::Free };
    let mut source = Source::read(text, input.path, form, input.flags)?;
    prefix_sums::expand(&mut source.lines, input, key)?;
    let has_concurrent = source.lines.iter().any(|line| syntax::is_concurrent_loop(&line.text));
    let offloads_concurrent = has_concurrent && input.flags.iter().any(|flag| flag == crate::STDPAR);
    let is_local = |text: &str| text.to_ascii_lowercase().contains("local") && syntax::is_concurrent_loop(text);
    let packed = dialect::packed_arguments(&source);
    let has_sites = offloads_concurrent
        || !packed.is_empty()
        || has_concurrent && source.lines.iter().any(|line| is_local(&line.text))
        || source.lines.iter().any(|line| match line.kind {
            LineKind::Code => calls::may_name_a_routine(&line.text),
            kind => kind == LineKind::OpenAcc,
        });
    if !has_sites && !source.has_conditional_lines && !has_concurrent {
        return Ok(Translation { text: text.into(), files: source.files, ..Translation::default() });
    }
    for line in source.lines.iter_mut().filter(|line| line.kind == LineKind::OpenAcc) {
        if let Ok(directive) = crate::directive::parse(&line.text, Spelling::Fortran, line.origin.location()) {
            line.text = directive.under(input.settings, Spelling::Fortran).text;
        }
    }
    let mut diagnostics = Diagnostics::default();
    let tree = |lines: &[Line], diagnostics: &mut Diagnostics| {
        let mut file = syntax::parse(lines.to_vec())?;
        regions::nest(&mut file.units, diagnostics);
        if offloads_concurrent {
            regions::offload_concurrent(&mut file.units);
        }
        if diagnostics.has_errors() { Err(diagnostics.clone()) } else { Ok(file) }
    };
    let mut file = tree(&source.lines, &mut diagnostics)?;
    if !has_sites {
        return Ok(Translation { text: output::source(&file.units), files: source.files, ..Translation::default() });
    }
    let mut symbols = resolve(input, &file, &source)?;
    if lifting::lift(&mut source.lines, &file.units, &symbols)
        && let Ok(lifted) = tree(&source.lines, &mut Diagnostics::default())
        && let Ok(resolved) = resolve(input, &lifted, &source)
    {
        (file, symbols) = (lifted, resolved);
    }
    let procedures = procedures::Procedures::new(&file.units, &symbols);
    let mut lowering = host::Lowering::new(input.settings, key, &procedures, &packed, diagnostics);
    lowering.saves_locals = input.flags.iter().any(|flag| flag == crate::SAVE_LOCALS);
    let units: Vec<_> = file.units.iter().map(|unit| lowering.unit(unit)).collect();
    let host::Lowering { out, diagnostics: warnings, .. } = lowering;
    if warnings.has_errors() {
        return Err(warnings);
    }
    let names = mentions::list(&file.units, &procedures);
    Ok(Translation { text: output::source(&units), files: source.files, warnings, names, ..out })
}

fn resolve(input: &Input, file: &File, source: &Source) -> Result<Symbols, Diagnostics> {
    let dump =
        |questions: &Questions| (input.dump_fortran)(&crate::source::encode(&output::probe(&file.units, questions)));
    // The source's own errors are told without the questions, and if gfortran fails only on those, nothing is known.
    let (questions, none) = (Questions::of(&file.units), Questions::default());
    let mut symbols = dump(&questions)
        .map(|dump| Symbols::from_dump(&dump, Some(&questions)))
        .or_else(|_| dump(&none).map(|dump| Symbols::from_dump(&dump, None)))
        .map_err(|messages| Diagnostic::new(Fault::Compiler, Default::default(), messages))?;
    symbols.modules = Modules::read(&file.modules, &source.include_directories);
    crate::fortran::syntax::all_units(&file.units).iter().for_each(|unit| symbols.add_syntax(unit));
    Ok(symbols)
}
