//! Gets the statements of a compute construct ready for the planner: array syntax becomes loops, and the variables
//! are described as the code around the construct sees them.

use super::allocations::{Heap, Resizing};
use super::arrays::Expansion;
use super::describe::{Description, describe};
use super::frame::Frame;
use super::host::{Lowering, Visible};
use super::symbols::{Scope, Symbol, Type};
use super::syntax::*;
use super::{statement_functions, uses};

use crate::Fault;
use crate::directive::{ClauseKind, Kind as Is};

pub struct Prepared {
    /// The description names its loops by their addresses, so they must stay where they are.
    pub body: Vec<Statement>,
    pub description: Description,
    /// What the host cannot read in the device's place.
    pub changed: Vec<String>,
    pub expansion: Expansion,
}

impl Lowering<'_> {
    /// The construct's own clauses must be visible already.
    pub fn prepare(&mut self, scope: Scope, region: &Region) -> Prepared {
        let (directive, mut body) = (&region.directive, region.body.clone());
        let before = self.hoist_bounds(scope, &mut body);
        self.admit(scope, &mut body, true);
        let may_differ = |it: &&Visible| {
            it.clause != ClauseKind::CopyIn && scope.variable(&it.name).is_some_and(|it| it.is_scalar())
        };
        let mut differing = Vec::from_iter(self.visible.iter().filter(may_differ).map(|it| it.name.clone()));
        let named = all_expressions(&body).filter_map(|expr| Some(scope.resolve(expr)?.name()));
        differing.extend(named.filter(|name| self.procedures.stored.contains(name.split('%').next().unwrap_or(name))));
        let mut changed = [uses::changed(scope, &body), differing.clone()].concat();
        let in_kernels = directive.kind.compute() == Some(Is::Kernels);
        self.privatise_allocated(scope, directive, &mut body);
        let directives = walk(&body).filter_map(|it| it.as_loop()?.directive.as_ref()).chain([directive]);
        let privates =
            directives.flat_map(|it| it.variables(ClauseKind::Private).chain(it.variables(ClauseKind::FirstPrivate)));
        let (privates, heap) = (privates.map(|it| it.root().to_string()).collect(), Heap::of(scope.key() + 1, &body));
        let resizing =
            Resizing { host_lacks: Some((&changed, &differing)), heap, privates, before, ..Resizing::default() };
        let mut expansion = Expansion::for_construct(&body, in_kernels.then(|| changed.clone()));
        self.expand(scope, &mut body, resizing, &mut expansion);
        changed.extend(uses::changed(scope, &body));
        if in_kernels {
            self.interchange(scope, &mut body, |body| self.describe_construct(scope, region, body));
        }
        let description = self.describe_construct(scope, region, &body);
        Prepared { body, description, changed, expansion }
    }

    /// The device cannot call a polymorphic object's procedure, so the host works out such bounds of the outermost nest.
    fn hoist_bounds(&mut self, scope: Scope, mut body: &mut [Statement]) -> Frame {
        let (mut before, mut varying) = (Frame::default(), uses::changed(scope, body));
        while let [Statement { line, kind: Kind::Loop(repeated) }] = body {
            let is_call =
                |it: &Expr| it.parts().len() > 1 && scope.resolve(it).is_none() && scope.is_polymorphic_call(it);
            repeated.control.change(&mut |bound| {
                let is_steady = !varying.iter().any(|name| bound.mentions(name));
                if is_steady && bound.descendants().any(is_call) && matches!(scope.type_of(bound), Type::Integer(_)) {
                    let note =
                        line.origin.fault(Fault::Liberty, "a type-bound call in the bounds of a construct's loop");
                    self.diagnostics
                        .push(note.with_help("the host makes the call; assign its result to a variable first"));
                    *bound = Expr::name(&before.integer(scope, "bound", &*bound));
                }
            });
            varying.extend(repeated.counter().map(|it| it.variable.clone()));
            body = &mut repeated.body;
        }
        before
    }

    /// The same for the statements of a routine.
    pub fn prepare_routine(&mut self, scope: Scope, body: &mut Vec<Statement>) -> Expansion {
        let (heap, mut expansion) = (Heap::of(scope.key(), &[]), Expansion::for_routine());
        self.admit(scope, body, false);
        self.expand(scope, body, Resizing { heap, ..Resizing::default() }, &mut expansion);
        expansion
    }

    fn expand(&mut self, scope: Scope, body: &mut Vec<Statement>, mut resizing: Resizing, expansion: &mut Expansion) {
        resizing.body(scope, body, Some(&[]), false);
        self.diagnostics.0.extend(resizing.diagnostics.0);
        (expansion.frame, expansion.heap) = (resizing.before, resizing.heap);
        *body = expansion.body(scope, std::mem::take(body));
    }

    /// Writes out statement functions, and refuses what the device cannot run.
    fn admit(&mut self, outer: Scope, body: &mut [Statement], is_construct: bool) {
        statement_functions::inline(outer, &self.unit.statement_functions, body);
        let is_mapped = is_construct && !self.settings.memory.is_shared();
        for (statement, scope) in outer.walk(body) {
            if let Kind::Loop(repeated) = &statement.kind
                && let Control::Concurrent(_, locality) = &repeated.control
            {
                let is_plain =
                    |name: &String| scope.variable(name).is_some_and(|it| it.is_scalar() && !it.is_dynamic());
                for name in local_names(locality, "local_init").into_iter().filter(|name| !is_plain(name)) {
                    let message = format!("`local_init({name})` on the device, which takes only a number or a logical");
                    self.diagnostics.push(statement.line.origin.unsupported(message));
                }
            }
            let mut waiting = statement.expressions();
            while let Some(expr) = waiting.pop() {
                let is_computed =
                    || expr.descendants().filter_map(Expr::root).any(|name| scope.variable(name).is_some());
                let name = expr.root().unwrap_or_default();
                let (message, help) = match (scope.type_of(expr), scope.find(name)) {
                    (_, Some(_)) if name.starts_with("acs_") && !name.starts_with("acs_bound") => {
                        (format!("`{name}`, because names that start with `acs_` are its own"), "rename it")
                    }
                    (_, Some(it))
                        if is_mapped && matches!(it.of, Type::Class(_)) && it.rank() > 0 && !it.is_dynamic() =>
                    {
                        let message = format!("the polymorphic array argument `{name}` on the device");
                        (message, "put `select type` around the construct")
                    }
                    _ if statement_functions::hides_names(scope, &self.unit.statement_functions, expr) => (
                        format!("the statement function `{name}` with these arguments"),
                        "make it an internal function",
                    ),
                    // All threads would share the generator's state.
                    _ if is_in("random_number rand irand", name)
                        && scope.resolve(expr).is_none()
                        && scope.callees(expr).is_empty() =>
                    {
                        (format!("`{name}` on the device"), "draw the numbers on the host or with cuRAND")
                    }
                    // GCC crashes on such an array, and has no stack for one that device code declares.
                    (_, Some(it))
                        if is_automatic_text(&it) && (it.rank() > 0 || !scope.means_the_same(outer, name)) =>
                    {
                        (format!("`{name}` on the device, because its length is not a constant"), "give it one")
                    }
                    (Type::Real(kind @ 9..) | Type::Complex(kind @ 9..), _) if is_computed() => {
                        let message = format!("`{expr}`, because the device has no reals of kind {kind}");
                        (message, "use kind 8 in device code")
                    }
                    _ => {
                        waiting.extend(expr.children().into_iter().skip(usize::from(scope.is_inquiry(expr))));
                        continue;
                    }
                };

                self.diagnostics.push(statement.line.origin.unsupported(message).with_help(help));
                break;
            }
        }
    }

    /// Under `-stdpar`, the scalars that one iteration of a `do concurrent` may set for the code after it.
    fn concurrent_results(&self, region: &Region, description: &Description) -> Vec<String> {
        if region.body.first().is_none_or(|it| it.line.origin.location() != region.directive.location) {
            return Vec::new();
        }
        let (reaches, liveness) = (crate::plan::resolve(&description.region.body), &self.unit.liveness);
        let is_result = |&id: &usize| {
            let (symbol, own) =
                (&description.symbols[id], || reaches.iter().filter(move |it| it.access.variable == id));
            let mut writes = own().filter(|it| it.access.writes()).peekable();
            // One that the loop reads too is more often a temporary, and as a result it would make the loop sequential.
            let is_needed = own().all(|it| it.access.writes()) && liveness.may_read(region, symbol)
                || liveness.is_read_by_host(region, symbol)
                || symbol.has_any("DUMMY RESULT") && !symbol.has("VALUE");
            symbol.is_scalar() && writes.peek().is_some() && writes.all(|it| it.conditional) && is_needed
        };
        (0..description.symbols.len())
            .filter(is_result)
            .map(|id| description.region.variables[id].name.clone())
            .collect()
    }

    fn describe_construct(&self, scope: Scope, region: &Region, body: &[Statement]) -> Description {
        let directive = &region.directive;
        let mut description = describe(scope, self.procedures, directive, body, &self.unit.indices);
        let results = self.concurrent_results(region, &description);
        let variables = description.region.variables.iter_mut().zip(&description.symbols);
        for (variable, symbol) in variables.filter(|(it, _)| !it.local) {
            let is_own = |kind| directive.variables(kind).any(|it| it.root() == variable.name);
            let is_copied = symbol.is_scalar() && directive.copies_scalar(&variable.name);
            let is_named =
                self.visible.iter().any(|it| it.name == variable.name) && !is_copied || self.is_declared(symbol);
            variable.mapped = (is_named || symbol.is_dynamic() || results.contains(&variable.name))
                && !is_own(ClauseKind::FirstPrivate);
            variable.may_differ = self.procedures.stored.contains(&variable.name);
            variable.global = symbol.module.is_some() || symbol.has("IN-COMMON");
            variable.is_read_by_host = directive.kind.compute() != Some(Is::Kernels)
                && symbol.is_scalar()
                && self.unit.liveness.is_read_by_host(region, symbol);
            variable.live_after = directive.kind.compute() == Some(Is::Kernels)
                && !variable.name.starts_with("acs_")
                && (self.saves_locals || self.unit.liveness.may_read(region, symbol));
        }
        description
    }
}

fn is_automatic_text(it: &Symbol) -> bool {
    it.of == Type::Character(None) && !it.has_any("PROCEDURE PARAMETER ALLOCATABLE POINTER DUMMY ASSOCIATE-VAR RESULT")
}
