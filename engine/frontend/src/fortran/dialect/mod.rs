//! Brings a source to the Fortran and OpenACC that the other passes and gfortran read, before anything compiles it.
//!
//! It works on lines, and knows of names only what declarations and module files say (`names`). OpenMP's `target`
//! directives (`target`) and the host side of CUDA Fortran (`cuda`) become OpenACC, and what only NVIDIA's compiler
//! tolerates is respelled (`liberties`).

mod cuda;
mod declaration;
mod device_data;
mod liberties;
mod names;
mod packing;
mod target;

pub(super) use declaration::declared_attributes;
pub(super) use liberties::equivalence_mark;

pub use packing::{Packed, PackedArgument, packed_arguments};

use super::syntax::*;
use crate::{Diagnostics, Form, Standard};
use names::Region;
use std::ops::Range;

/// The lines, and what is added to them. A line keeps its index, and its text may grow to several lines.
struct Edits {
    lines: Vec<Line>,
    /// Each goes before the line of that index.
    added: Vec<(usize, Line)>,
    is_changed: bool,
    diagnostics: Diagnostics,
}

impl Edits {
    fn replace(&mut self, at: usize, text: String) {
        self.is_changed |= self.lines[at].text != text;
        self.lines[at].text = text;
    }

    /// With statements, or directives that have their sentinels.
    fn replace_directive(&mut self, at: usize, text: String) {
        (self.lines[at].kind, self.lines[at].text, self.is_changed) = (LineKind::Code, text, true);
    }

    fn insert(&mut self, before: usize, origin_of: usize, text: String) {
        if !self.added.iter().any(|(at, line)| *at == before && line.text == text) {
            self.added.push((before, Line::code(&self.lines[origin_of].origin, text)));
        }
        self.is_changed = true;
    }

    fn insert_first(&mut self, region: &Region, text: String) {
        self.insert(region.body, region.body.saturating_sub(1), text);
    }

    fn text(&mut self) -> String {
        self.added.sort_by_key(|(at, _)| *at);
        let (mut added, mut all) = (self.added.iter().peekable(), Vec::new());
        for (at, line) in self.lines.iter().enumerate() {
            all.extend(std::iter::from_fn(|| added.next_if(|it| it.0 == at)).map(|it| &it.1));
            all.push(line);
        }
        super::output::with_directives(all.into_iter().cloned())
    }
}

/// NVIDIA's preprocessor joins the tokens around `##` in a macro, and gfortran's leaves it as it is.
fn paste_tokens(edits: &mut Edits) {
    for at in 0..edits.lines.len() {
        let text = &edits.lines[at].text;
        // A format may hold Hollerith text.
        if !text.contains("##") || declaration::first_name(text) == "format" {
            continue;
        }
        let marks = tokenize(text).into_iter().map(|(_, start)| start).filter(|&start| text[start..].starts_with("##"));
        let pasted = Vec::from_iter(marks).into_iter().rev().fold(text.clone(), |text, start| {
            format!("{}{}", text[..start].trim_end(), text[start..].trim_start_matches('#').trim_start())
        });
        edits.replace(at, pasted);
    }
}

pub fn standardise(text: &str, path: &str, form: Form, flags: &[String]) -> Standard {
    // Lowering says why a source cannot be read.
    let Ok(source) = Source::read(text, path, form, flags) else { return Standard::default() };
    if source.lines.iter().any(has_deep_parentheses) {
        return Standard::default();
    }
    let Source { lines, include_directories, liberties, has_cuda_lines, .. } = source;
    let mut edits =
        Edits { lines, added: Vec::new(), is_changed: has_cuda_lines || !liberties.is_empty(), diagnostics: liberties };
    paste_tokens(&mut edits);
    let has_cuda = flags.iter().any(|flag| flag == crate::CUDA);
    let names = names::Names::read(&edits.lines, include_directories, has_cuda);
    liberties::respell(&names, &mut edits);
    target::make_twins(&names, flags, &mut edits);
    let has_managed_data = cuda::translate(&names, flags, &mut edits);
    let text = edits.is_changed.then(|| crate::source::encode(&edits.text()));
    Standard { text, diagnostics: edits.diagnostics, has_managed_data }
}

/// The last line of the `do` loop that comes next.
fn loop_end(lines: &[Line], after: usize) -> usize {
    let mut open = Vec::new();
    for (at, line) in lines
        .iter()
        .enumerate()
        .skip(after + 1)
        .filter(|(_, line)| line.kind == LineKind::Code && !line.text.is_empty())
    {
        match read(&line.text).1 {
            Reading::Do { label, .. } => open.push(label),
            Reading::Ends(word) if word == "do" => drop(open.pop()),
            _ => while open.pop_if(|label| label.is_some() && *label == line.label).is_some() {},
        }
        if open.is_empty() {
            return at;
        }
    }
    lines.len()
}

/// Each `name(...)` in the text: the bytes of the name, and those between the parentheses.
fn calls(text: &str, name: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let tokens = tokenize(text);
    let is = |at: usize, symbol: char| tokens.get(at).is_some_and(|(_, start)| text[*start..].starts_with(symbol));
    let call = |at: usize| {
        let is_named = matches!(&tokens[at].0, Token::Name(own) if own == name);
        (is_named && is(at + 1, '(') && !is(at.wrapping_sub(1), '%')).then_some(())?;
        let mut depth = 0;
        let close = (at + 1..tokens.len()).find(|&it| {
            depth += i32::from(is(it, '(')) - i32::from(is(it, ')'));
            depth == 0
        })?;
        Some((tokens[at].1..tokens[at].1 + name.len(), tokens[at + 1].1 + 1..tokens[close].1))
    };
    (0..tokens.len()).filter_map(call).collect()
}

/// Those of a statement, and of the one that it guards.
fn expressions(text: &str) -> Vec<Expr> {
    let values = |arguments: Vec<Argument>| arguments.into_iter().map(|it| it.value).collect::<Vec<_>>();
    match read(text).1 {
        Reading::Simple(kind) => Statement { line: Line::default(), kind }.expressions().into_iter().cloned().collect(),
        Reading::Guards(_, arguments, _, action) => [values(arguments), expressions(&action)].concat(),
        Reading::Opens(_, arguments) | Reading::Continues(arguments) => values(arguments),
        Reading::Do { control: Control::Concurrent(arguments, _), .. } => values(arguments),
        Reading::Do { control: Control::While(condition), .. } => vec![condition],
        Reading::Do { control: Control::Counted(counter), .. } => counter.bounds().cloned().collect(),
        _ => Vec::new(),
    }
}

/// Whether it is an OpenACC directive that starts a compute construct.
fn starts_compute(line: &Line) -> bool {
    let text = line.text.to_ascii_lowercase();
    line.kind == LineKind::OpenAcc && ["parallel", "kernels", "serial"].iter().any(|word| text.starts_with(word))
}
