//! Walks the code that runs on the host, and replaces each data directive with calls to the runtime.

use super::dialect::Packed;
use super::frame::Frame;
use super::liveness::Liveness;
use super::openmp::OpenMp;
use super::operands::{Operands, references};
use super::output::Code;
use super::procedures::Procedures;
use super::statement_functions::{self, StatementFunction};
use super::symbols::{Scope, Storage, Symbol, Type};
use super::syntax::*;
use super::uses::{jump_out_of, rename};
use crate::directive::{ClauseKind, Directive, Kind as Is};
use crate::{Diagnostic, Diagnostics, Fault, Translation};
use accscope_abi::SitePlan;
use accscope_settings::Settings;
use rustc_hash::FxHashSet;

/// A variable that a clause of an enclosing `data` construct, or of a `declare` directive, names.
#[derive(Clone)]
pub struct Visible {
    /// Without subscripts, such as `pond%depth`.
    pub name: String,
    pub clause: ClauseKind,
    storage: Option<Storage>,
}

impl Visible {
    pub fn new(scope: Scope, name: String, clause: ClauseKind) -> Visible {
        Visible { storage: scope.storage_at(&Expr::generated(&name), true), name, clause }
    }

    /// A procedure or a `block` may give the name to another variable.
    pub fn is_in_sight(&self, scope: Scope) -> bool {
        let here = scope.storage_at(&Expr::generated(&self.name), true);
        here.zip(self.storage.as_ref()).is_some_and(|(here, named)| here.has_common_base(named))
    }
}

pub struct Lowering<'a> {
    pub settings: &'a Settings,
    key: i64,
    pub procedures: &'a Procedures<'a>,
    pub packed: &'a Packed,
    /// All but the text and the warnings.
    pub out: Translation,
    pub diagnostics: Diagnostics,
    pub visible: Vec<Visible>,
    pub unit: UnitState<'a>,
    /// `-Msave`. The lowered text says it instead, so that the lowering's own variables stay each thread's.
    pub saves_locals: bool,
    /// Neither the unit at hand nor its hosts say `implicit none`.
    pub types_implicitly: bool,
}

#[derive(Default)]
pub struct UnitState<'a> {
    pub name: String,
    pub labels: super::labels::Labels,
    /// The `default` clause of the innermost `data` construct that has one.
    pub default: Option<String>,
    /// What the procedure does before it returns, for its `declare` directives.
    pub epilogue: Vec<Statement>,
    open_data_constructs: usize,
    /// `where` and `forall` constructs, which can hold nothing but assignments.
    pub open_masks: usize,
    /// Those of the host's loops around the statement.
    pub indices: Vec<String>,
    /// Local allocatables that have device storage whenever they have any.
    pub mirrored: Vec<String>,
    /// Components that stand for their device copies, under `host_data`.
    pub renamed: Vec<(Expr, String)>,
    /// Inquiries such as `present(a)`, which a view cannot answer, and the variables that hold their results.
    pub answers: Vec<(Expr, String)>,
    pub openmp: OpenMp,
    /// The procedures that constructs of this unit have moved into.
    pub outlined: Vec<Unit>,
    /// The program or procedure that contains the unit.
    pub host: Option<&'a Unit>,
    pub statement_functions: Vec<StatementFunction<'a>>,
    pub liveness: Liveness,
    /// Contained procedures, the user's or those of OpenMP, may reach the unit's variables.
    pub has_frame: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(
        settings: &'a Settings,
        key: i64,
        procedures: &'a Procedures<'a>,
        packed: &'a Packed,
        diagnostics: Diagnostics,
    ) -> Self {
        let (out, visible, unit) = Default::default();
        Lowering {
            settings,
            key,
            procedures,
            packed,
            out,
            diagnostics,
            visible,
            unit,
            saves_locals: false,
            types_implicitly: true,
        }
    }

    pub fn unit(&mut self, unit: &'a Unit) -> Unit {
        let (visible, sites, mirrored) = (self.visible.len(), self.out.sites.len(), self.unit.mirrored.len());
        self.unit.name = if unit.name.is_empty() { "main".into() } else { unit.name.clone() };
        let symbols = self.procedures.symbols;
        let scope = if unit.kind == UnitKind::Module { symbols.module(&unit.name) } else { symbols.scope(unit.scope) };
        let Some(scope) = scope else {
            let lost = walk(&unit.body).find(|it| it.line.kind == LineKind::OpenAcc).map(|it| &it.line.origin);
            self.diagnostics.0.extend(lost.map(|it| it.unsupported("a directive in this kind of program unit")));
            return unit.clone();
        };
        let (specification, executable) = unit.body.split_at(specification_length(scope, &unit.body));
        let (functions, types_implicitly) = (self.unit.statement_functions.len(), self.types_implicitly);
        self.types_implicitly &= specification
            .iter()
            .all(|it| !it.line.text.to_ascii_lowercase().replace(' ', "").starts_with("implicitnone"));
        statement_functions::define(scope, specification, &mut self.unit.statement_functions);
        let first = unit.head.as_ref().or(unit.body.first().map(|first| &first.line));
        let origin = &first.map(|line| line.origin.clone()).unwrap_or_default();
        let mut code = Code::at(origin);
        code.statements.extend(specification.iter().map(|statement| self.with_routine_directives(statement)));
        let is_routine = unit.kind == UnitKind::Procedure && self.procedures.runs_on_device(unit);
        self.name_routines(scope, unit, is_routine, &mut code);

        let mut opening = Code::at(origin);

        if unit.kind == UnitKind::Procedure && !is_routine && self.saves(scope, unit) {
            code.add("save");
        } else if unit.kind == UnitKind::Procedure && !is_routine {
            // A construct may name one that it does not use, and the runtime would take its garbage for bounds.
            let is_undefined = |it: &Symbol| it.has("POINTER") && !it.is_static() && !it.has_any("DUMMY RESULT");
            let pointers =
                scope.own_names(|it| it.is_variable() && it.name.starts_with(char::is_alphabetic) && is_undefined(it));
            pointers.into_iter().for_each(|name| opening.add(format!("nullify({name})")));
        }
        self.declare(scope, unit, is_routine, (&mut code, &mut opening));
        if unit.kind != UnitKind::Module {
            settle_names(scope, unit, specification, &mut code);
        }
        code.append(opening);
        self.unit.labels = super::labels::Labels::of(unit);
        if is_routine {
            code.append(self.routine(scope, unit, executable, origin));
        } else {
            find_orphaned_loops(scope, executable, &mut self.diagnostics);
            self.unit.liveness = Liveness::of(scope, unit);
            self.unit.has_frame = !unit.inner.is_empty() || walk(&unit.body).any(|it| it.line.kind == LineKind::OpenMp);
            code.statements.extend(self.body(scope, executable, unit));
            code.statements.append(&mut self.unit.epilogue);
        }
        if unit.kind != UnitKind::Module && (is_routine || self.out.sites.len() > sites) {
            code.statements.insert(0, Statement::generated(origin, "use accscope_lowering"));
        }
        let mut inner = std::mem::take(&mut self.unit.outlined);
        let host = std::mem::replace(&mut self.unit.host, Some(unit).filter(|it| it.kind != UnitKind::Module));
        inner.extend(unit.inner.iter().map(|inner| self.unit(inner)));
        (self.unit.host, self.types_implicitly) = (host, types_implicitly);
        self.unit.statement_functions.truncate(functions);
        self.visible.truncate(visible);
        self.unit.mirrored.truncate(mirrored);
        let mut head = unit.head.clone();
        let contains = unit.contains.clone().or((!inner.is_empty()).then(|| Line::code(origin, "contains")));
        if let Some(head) = head.as_mut().filter(|_| is_routine) {
            self.drop_purity(unit, head);
            // Otherwise a large local array would be static, and shared by every thread.
            head.text.insert_str(0, if scope.may_be_made_recursive(&unit.name) { "recursive " } else { "" });
        }
        Unit { head, body: code.statements, contains, inner, ..unit.clone() }
    }

    pub fn saves(&self, scope: Scope, unit: &Unit) -> bool {
        self.saves_locals && scope.find(&unit.name).is_none_or(|it| !it.has_any("RECURSIVE PURE ELEMENTAL"))
    }

    pub fn body(&mut self, scope: Scope<'a>, body: &[Statement], unit: &Unit) -> Vec<Statement> {
        let mut lowered = Vec::new();
        for (at, statement) in body.iter().enumerate() {
            // A hint must stand right before its loop.
            let is_rewritten = |next: &Statement| next.is_compute() || self.packed.contains_key(&next.line.origin);
            if statement.line.kind == LineKind::Gcc && body.get(at + 1).is_some_and(is_rewritten) {
                continue;
            }
            let (mut code, is_openmp_loop) = (Code::at(&statement.line.origin), self.unit.openmp.enter());
            self.statement(scope, statement, unit, &mut code);
            self.unit.openmp.leave(&statement.line, is_openmp_loop);
            lowered.extend(code.statements);
        }
        lowered
    }

    fn statement(&mut self, scope: Scope<'a>, statement: &Statement, unit: &Unit, code: &mut Code) {
        match &statement.kind {
            Kind::Region(region) => match region.directive.kind {
                Is::Data => self.data(scope, region, unit, code),
                Is::HostData => self.host_data(scope, region, unit, code),
                // Outside a compute construct there is one thread.
                Is::Atomic => code.statements.extend(self.body(scope, &region.body, unit)),
                _ if self.unit.openmp.is_open() => {
                    let mut construct = Code::at(&code.origin);
                    self.compute(scope, region, &mut construct);
                    code.append(self.outline(scope, unit, region, construct));
                }
                _ => self.compute(scope, region, code),
            },
            Kind::Directive(directive) => match directive.kind {
                Is::EnterData | Is::ExitData | Is::Update | Is::Wait => self.perform(scope, directive, None, code),
                Is::Init | Is::Shutdown | Is::Set => self.device_management(directive, code),
                Is::Declare if !unit.body.iter().any(|own| std::ptr::eq(own, statement)) => {
                    self.diagnostics.push(code.origin.unsupported("`declare` inside a construct"))
                }
                _ => {}
            },
            Kind::Jump(Jump::Return, _) => {
                if self.unit.open_data_constructs > 0 {
                    let note = code.origin.fault(Fault::Liberty, "a `return` inside a `data` construct");
                    self.diagnostics.push(note.with_help("end the construct first; accscope ends it here"));
                }
                (0..self.unit.open_data_constructs).for_each(|_| code.add("call acs_end()"));
                code.statements.extend(self.unit.epilogue.iter().chain([statement]).cloned())
            }
            Kind::Allocate(..) | Kind::Deallocate(..) => self.mirror_allocation(scope, statement, code),
            Kind::Assignment { .. } | Kind::Call(_) => self.call_in_place(scope, statement, code),
            Kind::Transfer { .. } if self.packed.contains_key(&statement.line.origin) => {
                self.call_in_place(scope, statement, code)
            }
            _ => {
                self.announce_calls(scope, statement, code);
                let (mut lowered, mut frame, mut own) =
                    (self.renamed(statement), Frame::default(), Code::at(&code.origin));
                let index = statement.as_loop().and_then(Loop::counter).map(|it| it.variable.clone());
                let open_loops = self.unit.indices.len();
                self.unit.indices.extend(index);
                let is_masked = usize::from(matches!(
                    statement.kind,
                    Kind::Construct(Construct { nest: Nest::Where | Nest::Forall, .. })
                ));
                self.unit.open_masks += is_masked;
                for ((body, own), written) in lowered.bodies_mut().into_iter().zip(statement.bodies()) {
                    *body = self.body(scope.enter(own), written.0, unit);
                }
                self.unit.open_masks -= is_masked;
                self.unit.indices.truncate(open_loops);
                self.head_in_place(scope, &mut lowered, &mut frame, &mut own);
                with_locality(scope, lowered, &mut own);
                code.append(frame.around(own));
            }
        }
    }

    pub fn renamed(&self, statement: &Statement) -> Statement {
        let mut statement = statement.clone();
        statement.change(&mut |expr| {
            answer(expr, &self.unit.answers);
            rename(expr, &self.unit.renamed)
        });
        statement
    }

    /// Returns the site's number.
    pub fn add_site(&mut self, site: SitePlan) -> i64 {
        self.out.sites.push(site);
        self.key + self.out.sites.len() as i64 - 1
    }

    pub fn operands(&mut self, scope: Scope<'a>, directive: &Directive, origin: &Origin, end: &Origin) -> Operands<'a> {
        let mut operands = Operands { scope, site: directive.site(end.line, &self.unit.name), calls: Code::at(origin) };
        operands.add_clauses(directive, &mut self.diagnostics);
        operands
    }

    /// Describes the directive to the runtime and performs it.
    pub fn commit(&mut self, directive: &Directive, mut operands: Operands, code: &mut Code) {
        if self.settings.deepcopy == accscope_settings::Switch::On {
            operands.copy_deeply(directive, &self.visible, &mut self.diagnostics);
        }
        let on_host =
            directive.clause(ClauseKind::OnSelf).map(|it| format!(".not. ({})", it.labelled(None).unwrap_or(".true.")));
        let conditions = directive.argument(ClauseKind::If).map(|it| format!("({it})")).into_iter().chain(on_host);
        let number = self.add_site(operands.site);
        let mut frame = Frame::default();
        frame.declare("integer(4) :: acs_on_device");
        frame.run(format!("acs_on_device = 1\ncall acs_begin({number}_8)"));
        conditions.for_each(|condition| frame.run(format!("if (.not. ({condition})) acs_on_device = 0")));
        if let Some(queue) = directive.clause(ClauseKind::Async) {
            frame.run(format!("call acs_async(acs_int({}, 4))", queue.labelled(None).unwrap_or("-1")));
        }
        for wait in directive.clauses.iter().filter(|clause| clause.kind == ClauseKind::Wait) {
            let device = wait.labelled(Some("devnum")).map(|it| format!("call acs_wait_device(acs_int({it}, 4))\n"));
            let device = device.unwrap_or_default();
            let queues: Vec<_> = wait.arguments.iter().filter(|argument| argument.label.is_none()).collect();
            queues.iter().for_each(|queue| frame.run(format!("{device}call acs_wait_for(acs_int({}, 4))", queue.text)));
            if queues.is_empty() {
                frame.run(device + "call acs_wait_all()");
            }
        }
        let mut calls = Code::of(&code.origin, "if (acs_on_device /= 0) then");
        calls.append(operands.calls);
        calls.add("end if\nacs_on_device = acs_commit(acs_on_device)");
        code.append(frame.around(calls));
    }

    /// The same for a directive whose clauses name all its operands. A construct lasts until `end`.
    pub fn perform(&mut self, scope: Scope<'a>, directive: &Directive, end: Option<&Origin>, code: &mut Code) {
        let operands = self.operands(scope, directive, &code.origin, end.unwrap_or(&code.origin));
        self.commit(directive, operands, code);
    }

    /// Performs a directive that stands for something else, under that name in reports.
    pub fn perform_as(&mut self, scope: Scope<'a>, name: &str, directive: &str, code: &mut Code) {
        let Some(directive) = implied_directive(&code.origin, directive) else { return };
        self.perform(scope, &directive, None, code);
        self.out.sites.last_mut().into_iter().for_each(|plan| plan.site.construct = name.into());
    }

    pub fn make_visible(&mut self, scope: Scope, directive: &Directive) {
        let maps = |it: &&crate::directive::Clause| it.kind.action().is_some() || it.kind == ClauseKind::DevicePtr;
        for clause in directive.clauses.iter().filter(maps) {
            let named = clause.variables.iter().flat_map(|it| references(scope, directive, it, &mut self.diagnostics));
            let names = named.filter_map(|expr| Some(scope.resolve(&expr)?.name()));
            self.visible.extend(names.map(|name| Visible::new(scope, name, clause.kind)));
        }
    }

    fn data(&mut self, scope: Scope<'a>, region: &Region, unit: &Unit, code: &mut Code) {
        let (visible, default, directive) = (self.visible.len(), self.unit.default.clone(), &region.directive);
        self.perform(scope, directive, Some(&region.end), code);
        self.make_visible(scope, directive);
        self.unit.default = directive.argument(ClauseKind::Default).map(String::from).or(default.clone());
        self.check_exits(region);
        self.unit.open_data_constructs += 1;
        code.statements.extend(self.body(scope, &region.body, unit));
        self.unit.open_data_constructs -= 1;
        code.statements.push(Statement::generated(&region.end, "call acs_end()"));
        self.visible.truncate(visible);
        self.unit.default = default;
    }

    pub fn check_exits(&mut self, region: &Region) {
        if let Some(jump) = jump_out_of(&region.body, region.directive.kind != Is::Data) {
            let (name, line) = (region.directive.kind.name(), region.directive.location.line);
            let message = format!("this statement leaves the `{name}` construct of line {line}");
            self.diagnostics.push(jump.line.origin.fault(Fault::Wrong, message));
        }
    }
}

fn find_orphaned_loops(scope: Scope, body: &[Statement], diagnostics: &mut Diagnostics) {
    for statement in body.iter().filter(|it| !it.is_compute()) {
        let Some(Loop { directive: Some(directive), body, .. }) = statement.as_loop() else {
            let inner = statement.bodies().into_iter();
            inner.for_each(|(inner, own)| find_orphaned_loops(scope.enter(own), inner, diagnostics));
            continue;
        };
        if !directive.has(ClauseKind::Seq) && !walk(body).any(Statement::is_compute) {
            let mut assigned = walk(body).filter_map(|it| scope.resolve(it.as_assignment()?.0));
            let array = assigned.find(|it| it.last().rank() > 0).map(|it| it.name()).unwrap_or_default();
            diagnostics.push(Diagnostic::orphaned_loop(directive.location.clone(), &array));
        }
    }
}

/// One thread runs a `do concurrent` in the variables themselves, so those that are local get their values back.
fn with_locality(scope: Scope, mut statement: Statement, code: &mut Code) {
    let mut after = Vec::new();
    if let Kind::Loop(repeated) = &mut statement.kind
        && let Control::Concurrent(_, locality) = &repeated.control
    {
        let initialised = local_names(locality, "local_init");
        for name in local_names(locality, "local").iter().chain(&initialised) {
            let Some(symbol) = scope.variable(name).filter(|it| !it.has("POINTER")) else { continue };
            let saved = scope.fresh("saved", symbol.of.clone(), symbol.shape.clone());
            code.add(format!("associate ({saved} => ({name}))"));
            let start = Statement::generated(&code.origin, format!("{name} = {saved}"));
            repeated.body.splice(..0, initialised.contains(name).then_some(start));
            after.push(format!("{name} = {saved}\nend associate"));
        }
    }
    code.statements.push(statement);
    after.into_iter().rev().for_each(|text| code.add(text));
}

/// A name that gfortran first met in a `block` of ours would belong to that block, and a function would be a variable.
fn settle_names(scope: Scope, unit: &Unit, specification: &[Statement], code: &mut Code) {
    let names = |is_wanted: &dyn Fn(&Symbol) -> bool| {
        scope.own_names(|it| is_wanted(it) && it.name.starts_with(char::is_alphabetic))
    };
    let is_typed = |it: &Symbol| {
        it.has("FUNCTION") && it.of != Type::Unknown && !it.has_any("EXTERNAL INTRINSIC IMPLICIT-TYPE ENTRY")
    };
    for (kind, word) in [("EXTERNAL-PROC", "external"), ("DUMMY", "external"), ("INTRINSIC-PROC", "intrinsic")] {
        let functions = names(&|it| is_typed(it) && it.has(kind) && it.name != unit.name);
        functions.iter().for_each(|name| code.add(format!("{word} {name}")));
    }
    let mentioned = FxHashSet::from_iter(specification.iter().flat_map(|it| names_in(&it.line.text)));
    let scalars = names(&|it| {
        it.is_variable()
            && (it.is_scalar() || matches!(it.of, Type::Character(Some(_))) && it.rank() == 0 && !it.is_dynamic())
            && !it.has_any("DUMMY RESULT")
    });
    // In `implicit real (a-h)` and `common /c/`, a word may only look like a mention.
    let is_own = |it: &Symbol| it.has("IMPLICIT-TYPE") && !it.has_any("IN-COMMON EQUIVALENCE");
    let is_open =
        |name: &&str| !mentioned.contains(&Expr::name(name)) || scope.variable(name).is_some_and(|it| is_own(&it));
    for name in scalars.into_iter().filter(is_open) {
        code.add(format!("if (.false.) {name} = {name}"));
    }
}

/// How many statements come before the first that executes.
fn specification_length(scope: Scope, body: &[Statement]) -> usize {
    let specifies = |statement: &Statement| {
        let starts =
            |word: &str| statement.line.text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        match &statement.kind {
            Kind::Assignment { target, .. } => target.root().is_some_and(|name| scope.is(name, "STATEMENT-PROC")),
            Kind::Directive(directive) => matches!(directive.kind, Is::Declare | Is::Routine),
            Kind::Sentinel => ["threadprivate", "declare", "requires", "attributes"].into_iter().any(starts),
            _ => statement.is_specification(),
        }
    };
    body.iter().take_while(|statement| specifies(statement)).count()
}
