//! Reads a directive's text.

use super::grammar::Takes;
use super::scan::{self, Mistake, misspelt, mistake};
use super::{Argument, Clause, ClauseKind, Directive, Kind, Operator, Spelling, legality, variable};
use crate::{Diagnostic, Diagnostics, Fault};
use accscope_trace::Location;
use std::ops::Range;

/// `text` is what follows `#pragma acc` or `!$acc`, with continued lines joined and comments removed.
pub fn parse(text: &str, spelling: Spelling, location: Location) -> Result<Directive, Diagnostics> {
    let text = text.trim();
    let mut parser = Parser { text, spelling, at: 0 };
    match parser.directive() {
        Ok((kind, end, clauses)) => Ok(Directive { kind, end, clauses, text: text.into(), location }),
        Err(Mistake { span, message, help }) => {
            Err(Diagnostic { help, ..Diagnostic::new(Fault::Wrong, location, message).pointing_at(text, span) }.into())
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    spelling: Spelling,
    at: usize,
}

impl Parser<'_> {
    fn rest(&self) -> Range<usize> {
        scan::trim(self.text, self.at..self.text.len())
    }

    fn is(&self, span: &Range<usize>, word: &str) -> bool {
        let written = &self.text[span.clone()];
        written == word || self.spelling == Spelling::Fortran && written.eq_ignore_ascii_case(word)
    }

    /// Fortran may leave out the blanks between the words.
    fn eat_words(&mut self, words: &str, must_end: bool) -> bool {
        let mut at = self.at;
        for word in words.split(' ') {
            let found = scan::word(self.text, at..self.text.len());
            let end = if self.spelling == Spelling::Fortran { found.start + word.len() } else { found.end };
            if !self.text.is_char_boundary(end) || !self.is(&(found.start..end), word) {
                return false;
            }
            at = end;
        }
        let matched = !must_end || !self.text[at..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
        self.at = if matched { at } else { self.at };
        matched
    }

    fn directive(&mut self) -> Result<(Kind, bool, Vec<Clause>), Mistake> {
        let end = self.spelling == Spelling::Fortran && self.eat_words("end", false);
        let first = scan::word(self.text, self.rest());
        let Some(&(_, kind)) = Kind::WORDS.iter().find(|(words, _)| self.eat_words(words, true)) else {
            if first.is_empty() {
                return mistake(self.rest(), "expected the name of an OpenACC directive");
            }
            let names: Vec<_> = Kind::WORDS.iter().map(|(name, _)| *name).collect();
            let message = format!("`{}` is not an OpenACC directive", &self.text[first.clone()]);
            return misspelt(self.text, first, message, &names);
        };
        let name = first.start..self.at;
        if end {
            return match self.rest() {
                _ if !kind.is_construct() => mistake(name, format!("`{}` has no end directive", kind.name())),
                rest if rest.is_empty() => Ok((kind, true, Vec::new())),
                rest => mistake(rest, "an end directive takes no clauses"),
            };
        }
        let mut clauses = Vec::new();
        match kind {
            Kind::Wait => clauses.push(self.clause(ClauseKind::Wait, name.clone())?),
            Kind::Cache => clauses.push(self.clause(ClauseKind::Cache, name.clone())?),
            Kind::Routine => clauses.push(self.clause(ClauseKind::Name, name.clone())?),
            _ => {}
        }
        loop {
            self.at = self.text.len() - self.text[self.at..].trim_start_matches([',', ';', ' ', '\t']).len();
            if self.rest().is_empty() {
                return Ok((kind, false, legality::check(self.text, kind, name, clauses)?));
            }
            let span = scan::word(self.text, self.rest());
            let clause = self.clause_kind(kind, span.clone())?;
            self.at = span.end;
            clauses.push(self.clause(clause, span)?);
        }
    }

    fn clause_kind(&self, directive: Kind, span: Range<usize>) -> Result<ClauseKind, Mistake> {
        let (written, name) = (&self.text[span.clone()], directive.name());
        match ClauseKind::WORDS.iter().find(|(word, _)| self.is(&span, word)) {
            Some((_, ClauseKind::OnSelf)) if directive == Kind::Update => Ok(ClauseKind::Host),
            Some(&(_, kind)) if directive.allows(kind) => Ok(kind),
            Some(&(_, kind)) => {
                let message = format!("`{written}` is not allowed on `{name}`");
                Err(Mistake { span, message, help: legality::instead(directive, kind) })
            }
            None if span.is_empty() => mistake(self.rest(), "expected a clause"),
            None => {
                let allowed = ClauseKind::WORDS.iter().filter(|(word, kind)| {
                    directive.allows(*kind) && *word == kind.name() && *kind != ClauseKind::OpenMp
                });
                let mut valid: Vec<_> = allowed.map(|(word, _)| *word).collect();
                valid.extend((directive.compute() == Some(directive)).then_some("loop"));
                misspelt(self.text, span, format!("`{written}` is not a clause of `{name}`"), &valid)
            }
        }
    }

    fn clause(&mut self, kind: ClauseKind, span: Range<usize>) -> Result<Clause, Mistake> {
        let name = &self.text[span.clone()];
        let mut clause = Clause {
            kind,
            span: span.clone(),
            modifiers: vec![],
            operator: None,
            arguments: vec![],
            variables: vec![],
        };
        let inside =
            self.text[self.rest()].starts_with('(').then(|| scan::inside(self.text, self.rest())).transpose()?;
        self.at = inside.as_ref().map_or(self.at, |inside| inside.end + 1);
        match (kind.takes(), inside.map(|inside| scan::trim(self.text, inside)).filter(|inside| !inside.is_empty())) {
            (Takes::Nothing | Takes::Expressions { least: 0, .. }, None) => {}
            (Takes::Nothing, Some(inside)) => return mistake(inside, format!("`{name}` takes no arguments")),
            (Takes::Variables, None) => return mistake(span, format!("`{name}` needs a list of variables")),
            (_, None) => return mistake(span, format!("`{name}` needs an argument")),
            (Takes::Variables, Some(inside)) => self.variables(&mut clause, inside)?,
            (Takes::Expressions { most, .. }, Some(inside)) => {
                for piece in self.list(inside)? {
                    self.arguments(&mut clause, piece)?;
                }
                if let Some(extra) = clause.arguments.get(most) {
                    return mistake(extra.span.clone(), format!("`{name}` has too many arguments"));
                }
            }
        }
        Ok(clause)
    }

    fn list(&self, span: Range<usize>) -> Result<Vec<Range<usize>>, Mistake> {
        let pieces = scan::split(self.text, span.clone(), b',', false);
        if pieces.iter().any(Range::is_empty) { mistake(span, "this list has an empty item") } else { Ok(pieces) }
    }

    fn colons(&self, span: Range<usize>) -> Vec<Range<usize>> {
        scan::split(self.text, span, b':', self.spelling == Spelling::C)
    }

    fn label(&self, clause: &Clause, span: Range<usize>) -> Result<&'static str, Mistake> {
        let labels = clause.kind.labels();
        labels.iter().find(|label| self.is(&span, label)).map(|label| Ok(*label)).unwrap_or_else(|| {
            let message = format!("`{}` is not a modifier of `{}`", &self.text[span.clone()], clause.kind.name());
            misspelt(self.text, span.clone(), message, labels)
        })
    }

    /// One item of a list. It has several arguments only in `wait(devnum: d: queues: q)`.
    fn arguments(&self, clause: &mut Clause, span: Range<usize>) -> Result<(), Mistake> {
        let mut pieces = self.colons(span.clone()).into_iter().peekable();
        while let Some(first) = pieces.next() {
            let (label, value) = match pieces.next() {
                Some(value) => (Some(self.label(clause, first)?), value),
                None => (None, first),
            };
            if value.is_empty() || pieces.peek().is_some() && label != Some("devnum") {
                return mistake(span, "expected an expression");
            }
            let label = label.filter(|label| !["num", "length", "queues"].contains(label));
            clause.arguments.push(Argument { label, text: self.text[value.clone()].into(), span: value });
        }
        Ok(())
    }

    fn variables(&self, clause: &mut Clause, mut list: Range<usize>) -> Result<(), Mistake> {
        match (self.colons(list.clone()).as_slice(), clause.kind) {
            ([_], ClauseKind::Reduction) => {
                let help = Some("write it as in `reduction(+:sum)`".into());
                return Err(Mistake { span: list, message: "the reduction has no operator".into(), help });
            }
            ([operator, variables], ClauseKind::Reduction) => {
                (clause.operator, list) = (Some(self.operator(operator.clone())?), variables.clone());
            }
            ([modifiers, variables], _) => {
                for modifier in self.list(modifiers.clone())? {
                    clause.modifiers.push(self.label(clause, modifier)?.into());
                }
                list = variables.clone();
            }
            _ => {}
        }
        for piece in self.list(list)? {
            clause.variables.push(variable::parse(self.text, piece, self.spelling)?);
        }
        Ok(())
    }

    fn operator(&self, span: Range<usize>) -> Result<Operator, Mistake> {
        let operators = Operator::ALL.map(|(operator, ..)| (operator.spelled(self.spelling), operator));
        let valid: Vec<_> = operators.iter().map(|(word, _)| *word).filter(|word| !word.is_empty()).collect();
        match operators.iter().find(|(word, _)| !word.is_empty() && self.is(&span, word)) {
            Some(&(_, operator)) => Ok(operator),
            // As in OpenMP, the partial results of a subtraction are added.
            None if self.is(&span, "-") => Ok(Operator::Add),
            None => {
                let message = format!("`{}` is not a reduction operator", &self.text[span.clone()]);
                misspelt(self.text, span, message, &valid)
            }
        }
    }
}
