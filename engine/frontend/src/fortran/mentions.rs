//! Lists what each statement names, for findings.

use super::describe::update;
use super::procedures::Procedures;
use super::symbols::{Scope, Shape, Symbol};
use super::syntax::*;
use crate::directive::{ClauseKind, Directive, Kind as Is, Spelling};
use crate::{Form, Names};
use accscope_abi::{Allocation, Indexing, Mention, Role, Sharing};
use accscope_trace::SourceFile;

/// Where a statement stands.
#[derive(Clone, Default)]
struct Around<'a> {
    is_routine: bool,
    directives: Vec<&'a Directive>,
    /// Of the `if` whose first statement it is.
    condition: Option<&'a Expr>,
}

impl Around<'_> {
    fn is_on_device(&self) -> bool {
        self.is_routine || self.directives.iter().any(|it| it.kind.compute().is_some())
    }

    fn sharing(&self, scope: Scope, name: &str) -> Sharing {
        let is_in = |kind| self.directives.iter().any(|it| it.variables(kind).any(|it| it.root() == name));
        let is_routines =
            || scope.is_local(name) && scope.find(name).is_some_and(|it| !it.is_static() && !it.has("DUMMY"));
        match () {
            _ if is_in(ClauseKind::Private) || is_in(ClauseKind::FirstPrivate) => Sharing::Private,
            _ if is_in(ClauseKind::DevicePtr) => Sharing::DevicePointer,
            _ if scope.is_in_block(name) || self.is_routine && is_routines() => Sharing::Private,
            _ => Sharing::Outer,
        }
    }

    fn role(&self, scope: Scope, target: &Expr, value: &Expr) -> Role {
        let extreme = match self.condition.map(Expr::bare) {
            Some(Expr::Binary(left, sign, right))
                if sign.starts_with(['<', '>']) && [&**left, right].contains(&target) =>
            {
                Some(if (**left == *target) == sign.starts_with('<') { "max" } else { "min" })
            }
            _ => None,
        };
        match update(scope, target, value).map(|(operator, _)| operator.spelled(Spelling::Fortran)).or(extreme) {
            Some(operator) => Role::Reduced(operator.into()),
            None if value.descendants().any(|it| it == target) => Role::Updated,
            None => Role::Written,
        }
    }
}

pub(super) fn list(units: &[Unit], procedures: &Procedures) -> Names {
    let mut names = Names::new();
    for unit in all_units(units) {
        let Some(scope) = procedures.symbols.scope(unit.scope) else { continue };
        let is_routine = unit.kind == UnitKind::Procedure && procedures.runs_on_device(unit);
        if is_routine {
            list_automatic_arrays(scope, unit, &mut names);
        }
        list_body(scope, &unit.body, &Around { is_routine, ..Around::default() }, &mut names);
    }
    names
}

/// gfortran places an automatic array's `malloc` on its declaration, or at the top of its procedure.
fn list_automatic_arrays(scope: Scope, unit: &Unit, names: &mut Names) {
    let Some((head, tail)) = unit.head.as_ref().zip(unit.tail.last()) else { return };
    let is_automatic =
        |it: &Symbol| matches!(it.shape, Shape::Explicit(_)) && it.constant_bounds().is_none() && !it.has("DUMMY");
    for name in scope.own_names(|it| it.is_variable() && is_automatic(it)) {
        let declares = |it: &&Statement| it.is_specification() && names_in(&it.line.text).contains(&Expr::name(name));
        let declaration = unit.body.iter().find(declares).map(|it| (&it.line.origin, it.line.origin.line));
        for (origin, last) in declaration.into_iter().chain([(&head.origin, tail.origin.line.max(head.origin.line))]) {
            let allocation = Allocation { name: name.into(), lines: origin.line..=last };
            names.entry(origin.file.to_string()).or_default().allocations.push(allocation);
        }
    }
}

fn list_body<'a>(scope: Scope, body: &'a [Statement], around: &Around<'a>, names: &mut Names) {
    for statement in body {
        list_statement(scope, statement, around, names);
        let mut inner = Around { condition: None, ..around.clone() };
        match &statement.kind {
            Kind::Region(region) if region.directive.kind == Is::Atomic => {
                let last = region.body.last().map_or(&statement.line.origin, Statement::last_origin);
                crate::note_atomic(names, &region.directive, last.line);
            }
            Kind::Region(region) => inner.directives.push(&region.directive),
            Kind::Loop(repeated) => inner.directives.extend(&repeated.directive),
            Kind::Construct(Construct { nest: Nest::If, arms, .. }) => {
                inner.condition = arms[0].arguments.first().map(|it| &it.value)
            }
            _ => {}
        }
        statement.bodies().into_iter().for_each(|(body, own)| list_body(scope.enter(own), body, &inner, names));
    }
}

fn list_statement(scope: Scope, statement: &Statement, around: &Around, names: &mut Names) {
    let expressions = match &statement.kind {
        Kind::Construct(construct) => {
            let arms = construct.arms.iter();
            arms.flat_map(|arm| arm.arguments.iter().map(|it| (&arm.line.origin, &it.value))).collect()
        }
        _ => Vec::from_iter(statement.expressions().into_iter().map(|expr| (&statement.line.origin, expr))),
    };
    for (origin, expr) in expressions.into_iter().flat_map(|(origin, it)| it.descendants().map(move |it| (origin, it)))
    {
        let Some(data) = scope.resolve(expr).filter(|data| data.parts[0].1.is_variable()) else { continue };
        let role = match statement.as_assignment() {
            Some((target, value)) if std::ptr::eq(target, expr) => around.role(scope, target, value),
            _ => Role::Read,
        };
        let indexing = match () {
            _ if !data.is_whole() => Indexing::Last,
            _ if data.parts.iter().any(|(_, symbol)| symbol.rank() > 0) => Indexing::Within,
            _ => Indexing::None,
        };
        let (file, line) = (names.entry(origin.file.to_string()).or_default(), origin.line);
        if let Kind::Allocate(objects, _) = &statement.kind
            && around.is_on_device()
            && objects.contains(expr)
        {
            file.allocations.push(Allocation { name: data.name(), lines: line..=line });
        }
        let mention = Mention { name: data.name(), statement: line, line, ..Mention::default() };
        file.mentions.push(match around.is_on_device() {
            true => Mention { role, indexing, sharing: around.sharing(scope, &data.parts[0].0.name), ..mention },
            false => mention,
        });
    }
}

/// Statements are joined from their lines, so their names are looked for in the user's files.
pub(crate) fn locate(names: &mut Names, sources: &[SourceFile], form: Form) {
    for source in sources {
        let Some(file) = names.get_mut(&source.path) else { continue };
        let lines = Vec::from_iter(source.text.lines());
        for mentions in file.mentions.chunk_by_mut(|one, next| one.statement == next.statement) {
            let ((text, places), mut from) = (statement_at(&lines, mentions[0].statement, form), 0);
            let is_name = |it: char| it.is_alphanumeric() || matches!(it, '_' | '$');
            let adjoins = |at: usize| places[at - 1].1 + 1 == places[at].1;
            let starts_word = |at: usize| !(text[..at].ends_with('%') || text[..at].ends_with(is_name) && adjoins(at));
            for mention in mentions {
                let root = accscope_abi::root(&mention.name);
                let ends_word = |end: usize| !(text[end..].starts_with(is_name) && adjoins(end));
                let mut starts = text[from..].match_indices(root).map(|(at, _)| from + at);
                if let Some(at) = starts.find(|&at| starts_word(at) && ends_word(at + root.len())) {
                    (from, (mention.line, mention.column)) = (at + root.len(), places[at]);
                }
            }
        }
    }
}

/// The statement that starts on a line, in lower case and with no blanks, and the line and column of each byte.
fn statement_at(lines: &[&str], first: u32, form: Form) -> (String, Vec<(u32, u32)>) {
    let (mut text, mut places, mut goes_on) = (String::new(), Vec::new(), true);
    for (line, number) in lines.iter().skip(first.saturating_sub(1) as usize).zip(first..) {
        let code = line.split('!').next().unwrap_or_default().trim_end();
        let is_marked = form == Form::Fixed && code.starts_with("     ") && !code[5..].starts_with([' ', '0']);
        if code.is_empty() || form == Form::Fixed && code.starts_with(['c', 'C', '*']) {
            continue;
        } else if !goes_on && !is_marked {
            break;
        }
        let bytes = code.bytes().zip(1..).skip(if is_marked { 6 } else { 0 });
        for (byte, column) in bytes.filter(|(byte, _)| byte.is_ascii_graphic() && *byte != b'&') {
            text.push(byte.to_ascii_lowercase().into());
            places.push((number, column));
        }
        goes_on = code.ends_with('&');
    }
    (text, places)
}
