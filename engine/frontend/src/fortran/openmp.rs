//! Compute constructs inside OpenMP constructs. GCC refuses the two in one procedure, so the construct moves into an
//! internal one. It takes each thread's own variables as arguments, and reaches the others through its host.

use super::host::Lowering;
use super::output::Code;
use super::symbols::{Scope, Shape, Type};
use super::syntax::*;
use crate::Fault;
use std::collections::BTreeSet;
use std::rc::Rc;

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
        if self.is_internal {
            refuse("in an internal procedure".into());
        }
        let whole = self.symbols.scope(unit.scope).unwrap_or(scope);
        let lines = walk(&lowered.statements).flat_map(|statement| match &statement.kind {
            Kind::Construct(construct) => construct.arms.iter().map(|arm| &arm.line).collect(),
            _ => vec![&statement.line],
        });
        let names: BTreeSet<String> = lines
            .flat_map(|line| names_in(&format!("({})", line.text)))
            .filter_map(|it| it.root().map(String::from))
            .collect();
        let is_index = |name: &str| {
            walk(&region.body)
                .any(|it| matches!(&it.kind, Kind::Loop(own) if own.counter().is_some_and(|it| it.variable == name)))
        };
        let (mut dummies, mut actuals, mut body) = (Vec::new(), Vec::new(), Code::at(&origin));
        for (name, symbol) in
            names.iter().filter(|name| !name.starts_with("acs_")).filter_map(|name| Some((name, scope.variable(name)?)))
        {
            let is_inner = whole.variable(name).is_none_or(|own| !Rc::ptr_eq(&own, &symbol));
            let is_private =
                private.contains(name) || private.contains("default") && !matches!(symbol.shape, Shape::AssumedSize(_));
            if !(is_inner || is_private || symbol.is_scalar() && scope.is_local(name)) {
                continue;
            }
            let Some(of) = scope.spell(&symbol.of) else {
                refuse(format!("where the type of `{name}` cannot be declared again"));
                continue;
            };
            if is_index(name) {
                body.add(format!("{of} :: {name}"));
                continue;
            }
            let mut bounds = vec![":".to_string(); symbol.rank()];
            if let Some(constant) = symbol.constant_bounds() {
                bounds = constant.iter().map(|(lower, upper)| format!("{lower}:{upper}")).collect();
            } else if !symbol.is_dynamic() {
                let lower = scope.fresh("lower", Type::Unknown, Shape::Scalar);
                body.add(format!("integer(8) :: {lower}({})", symbol.rank()));
                bounds = (1..=symbol.rank()).map(|dimension| format!("{lower}({dimension}):")).collect();
                actuals.push(format!("acs_lbound({name},kind=8)"));
                dummies.push(lower);
            }
            let kept = ["ALLOCATABLE", "POINTER", "TARGET", "OPTIONAL"].into_iter().filter(|word| symbol.has(word));
            let attributes: String = kept.map(|word| format!(", {word}")).collect();
            let shape = if bounds.is_empty() { String::new() } else { format!("({})", bounds.join(",")) };
            body.add(format!("{of}{attributes} :: {name}{shape}"));
            dummies.push(name.clone());
            actuals.push(name.clone());
        }
        body.append(lowered);
        let name = scope.fresh("construct", Type::Unknown, Shape::Scalar);
        self.outlined.push(Unit {
            kind: UnitKind::Procedure,
            head: Some(Line::code(&origin, format!("subroutine {name}({})", dummies.join(", ")))),
            body: body.statements,
            tail: vec![Line::code(&region.end, "end subroutine")],
            ..Unit::default()
        });
        Code::of(&origin, format!("call {name}({})", actuals.join(", ")))
    }
}
