//! Writes one kernel or routine: the user's statements, most of them as they are, inside what the lowering puts
//! around them.

mod atomics;
mod copies;
mod printer;
mod printing;
mod reductions;
mod region;

pub(super) use copies::Unit;
pub(super) use reductions::identity;
pub(super) use region::{Passed, Passing};

use super::describe::{Description, loop_id};
use super::effects::{Use, uses_in};
use super::frame::Frame;
use super::labels::Labels;
use super::operands::Operands;
use super::output::Code;
use super::procedures::Procedures;
use super::symbols::Scope;
use super::syntax::*;
use crate::directive::Kind as Is;
use crate::ir::{Level, Step, Variables};
use crate::kernel::{self, Context, Int, Program};
use crate::plan::{Kernel, Plan};
use crate::{Diagnostic, Diagnostics, Fault};
use accscope_settings::Settings;

use std::collections::BTreeSet;
use std::rc::Rc;

/// What stays the same in all the kernels of a construct, or in a routine.
#[derive(Clone, Copy)]
pub struct Planned<'a> {
    pub description: &'a Description,
    pub plan: &'a Plan,
    pub procedures: &'a Procedures<'a>,
    pub settings: &'a Settings,
    pub labels: &'a Labels,
    /// What the host cannot read in the device's place.
    pub changed: &'a [String],
}

pub struct Device<'a, 'b> {
    planned: Planned<'a>,
    unit: &'b Unit<'a, 'b>,
    diagnostics: &'b mut Diagnostics,
    launch: Option<(&'b mut Operands<'a>, Passing<'b>)>,
    program: Rc<Program>,
    /// How many gangs, workers and lanes there are.
    threads: [Int; 3],
    /// The lowering's own variables that the host sets and the kernel uses.
    arguments: BTreeSet<String>,
    /// The user's variables that a copy hides here.
    hidden: Vec<String>,
    /// Components that a copy stands for here.
    renamed: Vec<(Expr, String)>,
    /// Inquiries, such as `allocated`, that a copy cannot answer, and the number that is 1 if the original's held.
    answers: Vec<(Int, Int)>,
    /// The variables and constants from outside that the code uses.
    used: BTreeSet<String>,
}

impl<'a, 'b> Unit<'a, 'b> {
    fn context<'c>(&'c self, host_indices: &'c Variables) -> Context<'c> {
        let Planned { description, plan, settings, .. } = self.planned;
        Context { region: &description.region, plan, settings, source: self, host_indices }
    }

    /// `listing` gets the text form of what the lowering has made of `steps`.
    fn device(
        &'b self,
        (program, problems): (Program, Diagnostics),
        steps: &[Step],
        (diagnostics, listing): (&'b mut Diagnostics, &mut String),
    ) -> Device<'a, 'b> {
        problems.0.into_iter().for_each(|problem| diagnostics.push(problem));
        *listing += &program.listing(&self.planned.description.region, steps).to_string();
        let (launch, threads, arguments, hidden, renamed, answers, used) = Default::default();
        let (planned, program) = (self.planned, program.into());
        Device { planned, unit: self, diagnostics, launch, program, threads, arguments, hidden, renamed, answers, used }
    }

    /// Returns the launch, and the names from outside that it uses.
    pub fn kernel(
        &'b self,
        (kernel, steps, host_indices): (&Kernel, &[Step], &Variables),
        (operands, passing): (&'b mut Operands<'a>, Passing<'b>),
        out: (&'b mut Diagnostics, &mut String),
    ) -> (Code, BTreeSet<String>) {
        let lowered =
            kernel::launch(self.context(host_indices), kernel, steps, self.origin.line, &mut operands.site.kernels);
        let mut device = Device { launch: Some((operands, passing)), ..self.device(lowered, steps, out) };
        (device.print_list(self.scope, &device.program.clone().main, self.origin), device.used)
    }

    pub fn routine(&'b self, out: (&'b mut Diagnostics, &mut String)) -> Code {
        let (region, mut frame) = (&self.planned.description.region, Frame::default());
        let mut device = self.device(kernel::routine(self.context(&Variables::new())), &region.body, out);
        if Level::of(&region.directive).is_some() {
            frame.declare(format!("integer(4) :: {}", printer::thread(Level::Gang)));
            frame.run(format!("{} = acs_gang()", printer::thread(Level::Gang)));
            device.threads =
                ["gangs", "workers", "lanes"].map(|it| Int::Host(frame.integer(self.scope, it, format!("acs_{it}()"))));
        }
        let code = device.print_list(self.scope, &device.program.clone().main, self.origin);
        region::with_constants(self.scope, &device.used, frame.around(code))
    }
}

impl<'a> Device<'a, '_> {
    fn note(&mut self, expr: &Expr) {
        let names = expr.descendants().filter_map(Expr::root).filter(|name| !self.hidden.iter().any(|own| own == name));
        self.used.extend(names.map(String::from).collect::<Vec<_>>());
    }

    /// The expression in terms of the copies that stand for components. Its variables are noted as used.
    fn current(&mut self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        self.answer(&mut expr);
        super::uses::rename(&mut expr, &self.renamed);
        self.note(&expr);
        expr
    }

    fn answer(&mut self, expr: &mut Expr) {
        let asks = |it: &&(Int, Int)| matches!(&it.0, Int::Host(guard) | Int::Device(guard) if *guard == format!("acs_{expr}") || *guard == expr.to_string());
        match self.answers.iter().rfind(asks).cloned() {
            Some((_, held)) => *expr = Expr::Literal(self.condition(&held.at_least(1))),
            None if self.answers.is_empty() => {}
            None => expr.children_mut().into_iter().for_each(|child| self.answer(child)),
        }
    }

    fn body(&mut self, scope: Scope<'a>, body: &[Statement], origin: &Origin) -> Code {
        let mut code = Code::at(origin);
        body.iter().for_each(|statement| self.statement(scope, statement, &mut code));
        code
    }

    fn statement(&mut self, scope: Scope<'a>, statement: &Statement, code: &mut Code) {
        let origin = &statement.line.origin;
        self.check_calls(scope, statement);
        match &statement.kind {
            Kind::Loop(repeated) => code.append(match self.program.clone().loops.get(&loop_id(repeated)) {
                Some(lowered) => self.print_list(scope, lowered, origin),
                None => self.as_written(scope, repeated, origin),
            }),
            Kind::Construct(construct) => {
                for (index, arm) in construct.arms.iter().enumerate() {
                    let (inner, hidden) = (scope.enter(arm.scope), self.hidden.len());
                    code.keep(&construct.head(index, &mut |it| *it = self.current(it)).0);
                    self.hidden.extend(scope.declared_by(arm.scope).into_iter().map(String::from));
                    let (specification, executable) =
                        arm.body.split_at(arm.body.iter().take_while(|it| it.is_specification()).count());
                    code.statements.extend_from_slice(specification);
                    for used in specification.iter().flat_map(|it| uses_in(inner, it)) {
                        if let Use::Read(bound) = used {
                            self.note(&bound);
                        }
                    }
                    code.append(match construct.nest {
                        Nest::Block => self.with_locals(inner, executable, &arm.line.origin),
                        _ => self.body(inner, executable, &arm.line.origin),
                    });
                    self.hidden.truncate(hidden);
                }
                code.keep(&construct.end);
            }
            Kind::Region(region) if region.directive.kind == Is::Atomic => {
                code.append(self.atomic(scope, region, origin))
            }
            // It changes no result, and the device's own caches do its work.
            Kind::Directive(directive) if directive.kind == Is::Cache => {}
            Kind::Directive(directive) if directive.kind == Is::Wait => {
                self.diagnostics.push(Diagnostic::wait_on_device(origin.location()))
            }
            Kind::Directive(_) | Kind::Region(_) => {
                let name = statement.line.text.split([' ', '(']).next().unwrap_or_default().to_ascii_lowercase();
                self.diagnostics
                    .push(origin.unsupported(format!("the `{name}` directive in code that runs on the device")));
            }
            Kind::Transfer { is_listing, items } => code.append(self.print(scope, is_listing.then_some(items), origin)),
            // A hint must stand right before its loop.
            Kind::Sentinel if matches!(statement.line.kind, LineKind::OpenMp | LineKind::Gcc) => {}
            _ => {
                let mut statement = statement.clone();
                statement.change(&mut |it| *it = self.current(it));
                statement.change(&mut |it| scope.rewrite(scope, it, &mut |call| self.bind(scope, call)));
                statement.expressions().into_iter().for_each(|expr| self.note(expr));
                code.statements.push(statement);
            }
        }
    }

    /// Calls that would fail to link or to run, with no word of where.
    fn check_calls(&mut self, scope: Scope, statement: &Statement) {
        let origin = &statement.line.origin;
        for expr in statement.expressions().into_iter().flat_map(Expr::descendants) {
            if expr.parts().len() > 1 && scope.resolve(expr).is_none() && scope.is_polymorphic_call(expr) {
                let message = format!("the call `{expr}` on the device, which the object's dynamic type decides");
                self.diagnostics.push(origin.unsupported(message));
            }
            let [callee] = &scope.callees(expr)[..] else { continue };

            if self.planned.procedures.lacks_device_code(callee) {
                let name = &callee.name;
                let message =
                    format!("`{name}` is called on the device, but its module was compiled with no device code for it");
                let help = format!("add `!$acc routine seq` to `{name}`");
                self.diagnostics.push(origin.fault(Fault::Wrong, message).with_help(help));
            }
        }
    }

    /// A routine that is defined in this file follows its `bind` clause by itself.
    fn bind(&self, scope: Scope, call: &mut Expr) {
        if let ([callee], Expr::Reference(parts)) = (&scope.callees(call)[..], call)
            && let Some(name) = self.planned.procedures.directive_for(callee).and_then(bound_name)
            && !self.planned.procedures.is_defined_here(&callee.name)
        {
            parts[0].name = name;
        }
    }
}
