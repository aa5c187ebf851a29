//! Compute constructs inside OpenMP constructs. GCC refuses the two in one procedure, so the construct moves into an
//! internal one. It takes each thread's own variables as arguments, and reaches the others through its host.

use super::host::Lowering;
use super::lifting::Arguments;
use super::output::Code;
use super::symbols::{Scope, Shape, Type};
use super::syntax::*;
use crate::Fault;
use std::collections::BTreeSet;

const BLOCKS: [&str; 9] =
    ["parallel", "single", "master", "masked", "critical", "sections", "taskgroup", "ordered", "task"];
const LOOPS: [&str; 4] = ["paralleldo", "parallelloop", "do", "taskloop"];
const STANDALONE: [&str; 2] = ["taskwait", "taskyield"];

/// The OpenMP constructs that are open, as the statements go by.
#[derive(Default)]
pub struct OpenMp {
    depth: usize,
    /// The next statement is the loop of one.
    awaits_loop: bool,
}

fn squeezed(line: &Line) -> Option<String> {
    (line.kind == LineKind::OpenMp).then(|| line.text.to_ascii_lowercase().replace(' ', ""))
}

impl OpenMp {
    pub fn is_open(&self) -> bool {
        self.depth > 0
    }

    /// Before a statement. The result is for [`OpenMp::leave`].
    pub fn enter(&mut self) -> bool {
        self.depth += usize::from(self.awaits_loop);
        std::mem::take(&mut self.awaits_loop)
    }

    pub fn leave(&mut self, line: &Line, was_loop: bool) {
        self.depth -= usize::from(was_loop);
        let text = squeezed(line).unwrap_or_default();
        let name = text.strip_prefix("end").unwrap_or(&text);
        let (is_end, is_one_of) =
            (name.len() < text.len(), |words: &[&str]| words.iter().any(|it| name.starts_with(it)));
        if is_one_of(&LOOPS) {
            self.awaits_loop = !is_end;
        } else if is_one_of(&BLOCKS) && !is_one_of(&STANDALONE) {
            self.depth = if is_end { self.depth.saturating_sub(1) } else { self.depth + 1 };
        }
    }
}

/// The words of the clauses that give each thread a copy.
fn privatised(body: &[Statement]) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for text in walk(body).filter_map(|statement| squeezed(&statement.line)) {
        for clause in
            text.split(')').filter(|clause| ["private", "reduction(", "linear("].iter().any(|it| clause.contains(it)))
        {
            words.extend(clause.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from));
        }
    }
    words
}

impl<'a> Lowering<'a> {
    /// Returns the call that stands for the lowered construct.
    pub fn outline(&mut self, scope: Scope<'a>, unit: &Unit, region: &Region, lowered: Code) -> Code {
        let (origin, private) = (lowered.origin.clone(), privatised(&unit.body));
        let mut refuse = |why: String| {
            let message = format!("a compute construct inside an OpenMP construct, {why}");
            let help = "move the construct into a procedure of its own, and call that";
            self.diagnostics.push(region.directive.diagnostic(Fault::Unsupported, 0..0, message).with_help(help));
        };
        if self.unit.host.is_some() {
            refuse("in an internal procedure".into());
        }
        let whole = self.procedures.symbols.scope(unit.scope).unwrap_or(scope);
        let names = lowered.statements.iter().flat_map(|it| names_in(&format!("({})", it.line.text)));
        let names = BTreeSet::from_iter(names.map(|it| it.to_string()));
        // One that a jump leaves tells how far its loop came.
        let is_index = |name: &str| {
            let loops = || {
                walk(&region.body)
                    .filter_map(Statement::as_loop)
                    .filter(|it| it.counter().is_some_and(|it| it.variable == name))
            };
            let leaves = |it: &Statement| matches!(it.kind, Kind::Jump(Jump::Exit(_) | Jump::GoTo(_), _));
            loops().next().is_some() && !loops().any(|it| it.directive.is_none() && walk(&it.body).any(leaves))
        };
        let mut arguments = Arguments::default();
        for (name, symbol) in
            names.iter().filter(|name| !name.starts_with("acs_")).filter_map(|name| Some((name, scope.variable(name)?)))
        {
            let is_inner = !scope.means_the_same(whole, name);
            let is_private =
                private.contains(name) || private.contains("default") && !matches!(symbol.shape, Shape::AssumedSize(_));
            if !(is_inner || is_private || symbol.is_scalar() && scope.is_local(name)) {
                continue;
            }
            if is_index(name) {
                arguments.declarations.push(format!("{} :: {name}", scope.spell(&symbol.of).unwrap_or_default()));
            } else if arguments.add(scope, name, "", "acs_").is_none() {
                refuse(format!("where the type of `{name}` cannot be declared again"));
            }
        }
        let Arguments { declarations, dummies, actuals } = arguments;
        let mut body = Code::of(&origin, declarations.join("\n"));
        body.append(lowered);
        let name = scope.fresh("construct", Type::Unknown, Shape::Scalar);
        self.unit.outlined.push(Unit {
            kind: UnitKind::Procedure,
            head: Some(Line::code(&origin, format!("subroutine {name}({})", dummies.join(", ")))),
            body: body.statements,
            tail: vec![Line::code(&region.end, "end subroutine")],
            ..Unit::default()
        });
        Code::of(&origin, format!("call {name}({})", actuals.join(", ")))
    }
}
