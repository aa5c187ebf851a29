//! `parallel`, `serial` and `kernels`: the construct's operands, and its launches with what the host runs between them.

use super::device::{Passed, Passing, Planned, Unit};
use super::effects::{Use, uses_in};
use super::frame::Frame;
use super::host::Lowering;
use super::implicit::Outside;
use super::labels::Labels;
use super::operands::{Operands, guarded};
use super::output::Code;
use super::prepare::Prepared;
use super::symbols::Scope;
use super::syntax::*;
use crate::Diagnostics;
use crate::Fault;
use crate::directive::{ClauseKind, Kind as Is};
use crate::ir::{self, Level, Step, Variables};
use crate::plan::{Shapes, Stage};
use accscope_abi::Action;
use std::collections::{BTreeMap, BTreeSet};

struct Launches<'a, 'b> {
    planned: Planned<'a>,
    passing: Passing<'b>,
    out: (&'b mut Diagnostics, &'b mut String),
    operands: Operands<'a>,
    /// Those of the loops that the host runs around the current launch.
    host_indices: Variables,
    /// The names from outside that the kernels use.
    used: BTreeSet<String>,
}

/// The statements as they were written, for `verify`. The block keeps their construct names apart.
fn reference(region: &Region, origin: &Origin, labels: &Labels) -> Code {
    let (mut code, mut body) = (Code::of(origin, "if (acs_is_reference() /= 0) then\nblock"), region.body.clone());
    labels.renew(&mut body);
    code.statements.extend(body);
    code.add("end block\ncall acs_end_reference()\nend if");
    code
}

impl<'a> Lowering<'a> {
    pub fn compute(&mut self, scope: Scope<'a>, region: &Region, code: &mut Code) {
        let (directive, origin, visible) = (&region.directive, code.origin.clone(), self.visible.clone());
        self.visible.retain(|it| it.is_in_sight(scope));
        self.check_exits(region);
        self.check_private_names(scope, region);
        let operands = self.operands(scope, directive, &origin, &region.end);
        let own = self.visible.len();
        self.make_visible(scope, directive);

        let Prepared { body, description, changed, expansion } = self.prepare(scope, region);
        let (shapes, description) = (self.plans(scope, &description), &description);
        if let Some((_, plan)) = shapes.plans.first() {
            self.check_pointers(scope, &body, &|name| {
                plan.copied.iter().any(|&id| description.region.variables[id].name == name)
            });
            let default = directive.argument(ClauseKind::Default).map(String::from).or(self.unit.default.clone());
            let outside = Outside { scope, description, plan, visible: self.visible.clone(), own, default };
            let (procedures, settings, labels) = (self.procedures, self.settings, &self.unit.labels);
            let planned = Planned { description, plan, procedures, settings, labels, changed: &changed };
            let passing = |name: &str| outside.passing(name);
            let (out, (host_indices, used)) = ((&mut self.diagnostics, &mut self.out.kernels), Default::default());
            let mut launches = Launches { planned, passing: &passing, out, operands, host_indices, used };
            let launched = launches.shapes(&shapes, &body, &origin);
            let Launches { mut operands, used, .. } = launches;

            for (name, purpose) in expansion.staging {
                if let Ok(operand) = operands.add(&Expr::name(&name), Action::Create) {
                    (operand.name, operand.text, operand.is_generated) = (purpose.clone(), purpose, true);
                }
            }
            operands.site.lists_frame = self.unit.has_frame;
            operands.site.site.implied =
                plan.implied.iter().filter(|it| !it.variable.starts_with("acs_")).cloned().collect();
            self.diagnostics.0.extend(outside.add_operands(&used, &body, self.settings.dialect, &mut operands));
            operands.site.site.loops = plan.reports.iter().cloned().chain(expansion.reports).collect();
            operands.site.site.loops.sort_by_key(|report| report.line);
            operands.site.site.loops.dedup_by(|next, first| next.line == first.line && next.schedule == first.schedule);

            let asks_place = |it: &Statement| {
                ["acc_on_device", "__pgi_"].iter().any(|name| it.line.text.to_lowercase().contains(name))
            };
            operands.site.differs_on_host = walk(&region.body).any(asks_place);
            operands.site.has_unseen_calls = crate::ir::has_unseen_call(&description.region.body);
            let (site, mut whole) = (operands.site, Code::at(&origin));

            self.commit(directive, Operands { scope, site, calls: operands.calls }, &mut whole);
            if settings.verify == accscope_settings::Switch::On {
                whole.append(reference(region, &origin, &self.unit.labels));
            }
            whole.append(launched);
            whole.statements.push(Statement::generated(&region.end, "call acs_end()"));
            code.append(expansion.frame.around(whole));
        }
        self.visible = visible;
    }

    /// A launch gets a pointer by value, so neither the host nor the next launch would see it change.
    fn check_pointers(&mut self, scope: Scope, body: &[Statement], is_handed_back: &dyn Fn(&str) -> bool) {
        for statement in body.iter().filter(|it| !matches!(it.kind, Kind::Allocate(..) | Kind::Deallocate(..))) {
            for used in uses_in(scope, statement) {
                let Use::Rebind(Expr::Reference(parts)) = used else { continue };
                if let [Part { name, .. }] = &parts[..]
                    && is_handed_back(name)
                {
                    let message = format!("a change of where `{name}` points that outlasts a launch");
                    let help = "make it between two constructs, or make the pointer `private`";
                    self.diagnostics.push(statement.line.origin.unsupported(message).with_help(help));
                }
            }
            let clauses = || statement.as_loop().into_iter().flat_map(|it| &it.directive);
            let is_private =
                |name: &str| clauses().flat_map(|it| it.variables(ClauseKind::Private)).any(|it| it.root() == name);
            for (inner, own) in statement.bodies() {
                self.check_pointers(scope.enter(own), inner, &|name| is_handed_back(name) && !is_private(name));
            }
        }
    }

    /// These clauses may turn out to need no code, and a misspelt name in one should still be told.
    fn check_private_names(&mut self, scope: Scope, region: &Region) {
        let on_loops =
            scope.walk(&region.body).filter_map(|(it, scope)| Some((it.as_loop()?.directive.as_ref()?, scope)));
        for (directive, scope) in [(&region.directive, scope)].into_iter().chain(on_loops) {
            for variable in directive.variables(ClauseKind::Private).chain(directive.variables(ClauseKind::Reduction)) {
                // With implicit types, any name is a variable.
                if self.types_implicitly && variable.is_whole() && scope.find(variable.root()).is_none() {
                    let message = format!("`{}` is used nowhere else", variable.root());
                    self.diagnostics.push(directive.diagnostic(Fault::Warning, variable.span.clone(), message));
                } else {
                    super::operands::references(scope, directive, variable, &mut self.diagnostics);
                }
            }
        }
    }
}

impl<'a> Launches<'a, '_> {
    fn shapes(&mut self, shapes: &'a Shapes, body: &[Statement], origin: &Origin) -> Code {
        let (scope, mut frame, mut code) = (self.operands.scope, Frame::default(), Code::at(origin));
        let mut hold = |level: Level, size| {
            frame.integer(scope, "size", format!("acs_size({}_4, acs_int({size},8))", level as u8))
        };
        let sizes: BTreeMap<_, _> = shapes.sizes.iter().map(|(level, size)| (*level, hold(*level, size))).collect();
        for (at, (limits, plan)) in shapes.plans.iter().enumerate() {
            let limits: String =
                limits.iter().map(|(level, most)| format!(" .and. {} <= {most}", sizes[level])).collect();
            code.add(format!("{}if (.true.{limits}) then", if at > 0 { "else " } else { "" }));
            self.planned.plan = plan;
            let mut stages = self.stages(&plan.stages, &self.planned.description.region.body, body, origin);
            if at > 0 {
                self.planned.labels.renew(&mut stages.statements);
            }
            code.append(stages);
        }
        code.add("end if");
        frame.around(code)
    }

    /// The loop or `if` in terms of copies of the scalars that its head reads. Any file may have changed those on the
    /// device, so the frame fetches the ones that are present.
    fn on_host(&mut self, statement: &Statement, step: &Step) -> (Frame, Statement) {
        let (scope, description) = (self.operands.scope, self.planned.description);
        let (mut frame, mut statement) = (Frame::default(), statement.clone());
        let reads = match step {
            Step::If { conditions, .. } => ir::accesses(conditions),
            Step::Loop(counted) => counted.bounds.iter().collect(),
            _ => Vec::new(),
        };
        for id in &Variables::from_iter(reads.iter().map(|it| it.variable)) - &self.host_indices {
            let (name, symbol) = (&description.region.variables[id].name, &description.symbols[id]);
            let (copy, index) = (frame.scalar(scope, "fetched", symbol.of.clone()), self.operands.name(name));
            let fetch = format!(
                "if (acs_fetch({index}_4, acs_loc({copy}), acs_loc({name}), acs_bits({name},8)/8) == 0) {copy} = {name}"
            );
            frame.run(guarded(&Vec::from_iter(symbol.has("OPTIONAL").then(|| format!("acs_present({name})"))), &fetch));
            let mut replace = |it: &mut Expr| match it.as_call() {
                Some(("present", [asked])) if asked.value.as_name() == Some(&copy) => {
                    *it = Expr::generated(&format!("present({name})"))
                }
                _ if it.root() == Some(name) => super::uses::rename(it, &[(Expr::name(name), copy.clone())]),
                _ => {}
            };
            statement.change(&mut |expr| scope.rewrite(scope, expr, &mut replace));
        }
        (frame, statement)
    }

    fn stages(&mut self, stages: &'a [Stage], steps: &[Step], body: &[Statement], origin: &Origin) -> Code {
        let mut code = Code::at(origin);
        for stage in stages {
            match stage {
                Stage::Kernel(kernel) => {
                    let statements = &body[kernel.steps.clone()];
                    let is_split = self.planned.description.region.directive.kind.compute() == Some(Is::Kernels);
                    let origin = statements.first().filter(|_| is_split).map_or(origin, |first| &first.line.origin);
                    // The device may have a variable of the index's name, which the host's loop leaves alone.
                    let variables = &self.planned.description.region.variables;
                    let is_index = |name: &str| self.host_indices.iter().any(|&id| variables[id].name == name);
                    let passing = |name: &str| {
                        if is_index(name) {
                            Some(Passed::Value { prefers_device: false })
                        } else {
                            (self.passing)(name)
                        }
                    };
                    let (launch, used) = Unit::new(self.planned, self.operands.scope, statements, origin).kernel(
                        (kernel, &steps[kernel.steps.clone()], &self.host_indices),
                        (&mut self.operands, &passing),
                        (self.out.0, self.out.1),
                    );
                    code.append(launch);
                    self.used.extend(used);
                }
                Stage::HostLoop { step, stages, .. } => {
                    let Statement { line, kind: Kind::Loop(repeated) } = &body[*step] else { continue };
                    let (mut frame, own) = self.on_host(&body[*step], &steps[*step]);
                    let (Step::Loop(counted), Some(own)) = (&steps[*step], own.as_loop()) else { continue };
                    if repeated.implied.is_some() {
                        let index = &self.planned.description.symbols[counted.index];
                        let of = self.operands.scope.spell(&index.of).unwrap_or_default();
                        frame.declare(format!("{of} :: {}", index.name));
                    }
                    let mut inner = Code::of(&line.origin, own.head(&own.control));
                    self.host_indices.insert(counted.index);
                    inner.append(self.stages(stages, &counted.body, &repeated.body, &line.origin));
                    self.host_indices.remove(&counted.index);
                    inner.add(repeated.tail());
                    code.append(frame.around(inner));
                }
                Stage::HostWhile { step, stages, .. } => {
                    let Statement { line, kind: Kind::Loop(repeated) } = &body[*step] else { continue };
                    let Step::If { arms, .. } = &steps[*step] else { continue };
                    code.append(Code::of(&line.origin, repeated.head(&Control::Forever)));
                    let (frame, own) = self.on_host(&body[*step], &steps[*step]);
                    if let [condition] = own.expressions()[..] {
                        code.append(frame.around(Code::of(&line.origin, format!("if (.not. ({condition})) exit"))));
                    }
                    code.append(self.stages(stages, &arms[0], &repeated.body, &line.origin));
                    code.add(repeated.tail());
                }
                Stage::HostExit { step, .. } => {
                    let (frame, own) = self.on_host(&body[*step], &steps[*step]);
                    let jump = format!("if ({}) {}", own.expressions()[0], own.bodies()[0].0[0].line.text);
                    code.append(frame.around(Code::of(&own.line.origin, jump)));
                }
                Stage::HostIf { step, arms } => {
                    let Step::If { arms: arm_steps, .. } = &steps[*step] else { continue };
                    let (frame, own) = self.on_host(&body[*step], &steps[*step]);
                    let Kind::Construct(construct) = &own.kind else { continue };
                    let mut inner = Code::at(&own.line.origin);
                    for (at, (arm, (written, _))) in construct.arms.iter().zip(body[*step].bodies()).enumerate() {
                        inner.append(Code::of(&arm.line.origin, &arm.line.text));
                        inner.append(self.stages(&arms[at], &arm_steps[at], written, &arm.line.origin));
                    }
                    inner.add(&construct.end.text);
                    code.append(frame.around(inner));
                }
            }
        }
        code
    }
}
