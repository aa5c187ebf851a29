//! Reads a compute region or a routine into the planner's form. The statements' shape comes from the text, and what each
//! reads and writes from the compiler.

use super::header::{self, Header};
use super::marks::Mark;
use super::probes::Point;
use super::program::{Program, names_its_root, root_of};
use super::routines::Routines;
use super::symbols::{Answers, Role, SymbolId};
use super::syntax::{self, Syntax};
use super::types::{Base, Shape, Type};
use crate::directive::{ClauseKind, Directive, Kind, Operator, Spelling};
use crate::facts::{self, Facts, Root};
use crate::ir::{self, Access, Class, Loop, LoopId, Mode, Polynomial, Region, Step, Storage, VariableId, Variables};
use crate::{Diagnostics, Fault};
use accscope_trace::LoopReport;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use tree_sitter::Node;

pub(super) struct Outline<'a> {
    pub region: Region,
    /// One for each of the region's variables.
    pub origins: Vec<Origin>,
    /// By [`LoopId`].
    pub headers: Vec<Header<'a>>,
    /// By where they start.
    pub marks: BTreeMap<usize, (usize, Mark<'a>)>,
    /// Variables whose address goes where it cannot be followed, so that writes to them may not show.
    pub addressed: Variables,
    /// Those on the stack that only the compiler names.
    pub nameless_locals: Variables,
    /// Pointers and arrays whose addresses are compared or subtracted, each pair in both orders.
    pub compared: BTreeSet<(VariableId, VariableId)>,
    /// Pairs that may overlap, each with the host's test that they do not.
    pub checks: Vec<((VariableId, VariableId), String)>,
    /// Loops with a directive that cannot be counted.
    pub uncounted: Vec<LoopReport>,
    /// One of them should have been shared out among the gangs, each of which would otherwise run all of it.
    pub needs_one_gang: bool,
    pub calls: bool,
    /// Lambdas from outside that are written out where they are named, so that their references lead to the
    /// device's variables.
    pub lambdas: BTreeMap<VariableId, Node<'a>>,
    pub warnings: Diagnostics,
}

pub(super) struct Origin {
    pub source: Source,
    pub ty: Type,
    /// An expression for it outside the region.
    pub text: String,
    /// Of a member, in its root or its root's target.
    pub offset: Option<i64>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Symbol(SymbolId),
    This,
    /// A part that is analysed as a variable of its own: the root, and what follows it, such as `->rows` or `[1]`.
    Member(VariableId, String),
    /// Only a callee or the compiler names it. The text tells one from another.
    Unnamed(String),
}

pub(super) struct Reader<'a> {
    pub program: &'a Program<'a>,
    pub facts: &'a Facts<'a>,
    pub answers: &'a Answers<'a>,
    pub routines: &'a Routines,
    pub outline: Outline<'a>,
    pub extent: Range<usize>,
    pub hoisted: &'a [Node<'a>],
    pub variables: FxHashMap<SymbolId, VariableId>,
    /// The members that the text spells, such as `grid->rows`, and those of them that clauses give private copies.
    pub members: FxHashMap<String, Vec<Node<'a>>>,
    pub copied_members: Vec<String>,
    /// What the text assigns, and whether it reads it too.
    pub targets: FxHashMap<Range<usize>, bool>,
    /// Each variable that is written, with the members, and whether as a whole. The first reading finds them out.
    pub written: FxHashSet<(VariableId, String, bool)>,
    /// Those to one place, such as `*count`, which may be another name for a size.
    pub fixed_writes: Vec<Access>,
    pub is_first_reading: bool,
    /// What counted loops declare beside their indices. No step sets them, so no subscript is followed through them.
    pub header_variables: Variables,
    /// The statement in which each unnamed variable's life starts.
    pub starts: FxHashMap<VariableId, usize>,
    /// The statements that a `break` may leave, and whether each is a counted loop.
    breakable: Vec<(Node<'a>, bool)>,
    labels: FxHashMap<String, usize>,
    pub diagnostics: Diagnostics,
}

/// `hoisted`: declarations in `body` that the host makes.
pub(super) fn outline<'a>(
    program: &'a Program<'a>,
    routines: &'a Routines,
    (directive, extent): (&Directive, Range<usize>),
    body: Node<'a>,
    hoisted: &'a [Node<'a>],
) -> Result<Outline<'a>, Diagnostics> {
    let nodes = body.descendants();
    let (facts, answers) =
        program.facts.zip(program.symbols.answers(extent.start)).expect("device code was asked about");
    let unread =
        nodes.iter().find(|node| node.is_error() || node.is_missing()).map(|node| (*node, "it cannot parse this code"));
    let is_compiled = answers.instances.iter().all(|it| it.trace.function.is_compiled);
    if let Some((node, why)) = unread.or((!is_compiled).then_some((body, "its function is compiled in another file"))) {
        return Err(program.diagnostic(Fault::Unsupported, node, format!("this region, because {why}")).into());
    }
    let (variables, steps, apart, origins, headers, marks, addressed, compared, checks, uncounted, lambdas, warnings) =
        Default::default();
    let region = Region { directive: directive.clone(), spelling: Spelling::C, variables, body: steps, apart };
    let (needs_one_gang, calls) = (false, answers.instances.iter().any(|it| it.trace.calls));
    let outline = Outline {
        region,
        origins,
        headers,
        marks,
        addressed,
        nameless_locals: Variables::new(),
        compared,
        checks,
        uncounted,
        needs_one_gang,
        calls,
        lambdas,
        warnings,
    };
    let clauses = program.directives_in(extent.clone()).iter().flat_map(|placed| &placed.directive.clauses);
    let copied = clauses.filter(|it| makes_copies(it.kind));
    let copied_members =
        copied.flat_map(|it| &it.variables).filter(|it| it.parts.len() > 1).map(|it| it.name()).collect();
    let label = |node: &Node| {
        Some((program.code(node.field("label").filter(|_| node.kind() == "labeled_statement")?), node.start_byte()))
    };
    let (targets, labels) = (
        nodes.iter().filter_map(|it| Some((syntax::target_of(*it)?.byte_range(), it.operator() != "="))).collect(),
        nodes.iter().filter_map(label).collect(),
    );
    let (variables, members, written, header_variables, starts, breakable, diagnostics) = Default::default();
    let mut reader = Reader {
        program,
        facts,
        answers,
        routines,
        outline,
        extent,
        hoisted,
        variables,
        members,
        copied_members,
        targets,
        written,
        fixed_writes: Vec::new(),
        is_first_reading: true,
        header_variables,
        starts,
        breakable,
        labels,
        diagnostics,
    };
    let mut outer: Vec<_> = answers.outer.iter().collect();
    outer.sort_by_key(|&(name, &id)| (name != "this", id, name.len()));
    outer
        .into_iter()
        .chain(answers.locals.iter().map(|(name, id)| (name, id)))
        .for_each(|(name, &id)| reader.add_symbol(id, name));
    reader.mark_text(body);
    reader.statements(body);
    (reader.outline.headers, reader.outline.uncounted, reader.is_first_reading) = Default::default();
    reader.share_with_lambdas();
    reader.outline.region.body = reader.statements(body);
    reader.mark_members();
    reader.settle_overlaps();
    if reader.diagnostics.has_errors() {
        Err(reader.diagnostics)
    } else {
        Ok(Outline { warnings: reader.diagnostics, ..reader.outline })
    }
}

impl<'a> Outline<'a> {
    pub fn find(&self, source: &Source) -> Option<VariableId> {
        self.origins.iter().position(|origin| origin.source == *source)
    }

    pub fn find_loop(&self, id: LoopId) -> &Loop {
        ir::loops(&self.region.body).into_iter().find(|inner| inner.id == id).expect("every header has its loop")
    }
}

impl<'a> Reader<'a> {
    fn add_symbol(&mut self, id: SymbolId, spelled: &str) {
        let (program, symbol, kind) = (self.program, &self.program.symbols.all[id], self.outline.region.directive.kind);
        if self.variables.contains_key(&id) {
            return;
        }
        let is_hoisted = self.hoisted.iter().any(|declaration| declaration.byte_range().contains(&symbol.at));
        let is_parameter = kind == Kind::Routine && symbol.role == Role::Automatic && spelled != "this";
        let local = self.extent.contains(&symbol.at) && symbol.at > 0 && !is_hoisted || is_parameter;
        let in_clause = program.visible_data(self.extent.start).into_iter().any(|(named, kind, variable)| {
            let is_whole = variable.parts.iter().all(|part| part.subscripts.is_empty()) && names_its_root(variable);
            // Other clauses on a pointer mean its target, and so does any on a parameter that is declared as an array.
            let maps_pointer = || {
                matches!(
                    kind,
                    ClauseKind::Create
                        | ClauseKind::DeviceResident
                        | ClauseKind::Copy
                        | ClauseKind::CopyIn
                        | ClauseKind::CopyOut
                ) && super::operands::whole_length("", &symbol.ty).is_none()
                    && self.outline.region.directive.data().all(|(action, _, own)| {
                        own.root() != symbol.name || action == accscope_abi::Action::Present && own.is_whole()
                    })
                    && program.is_moved_on_device(&symbol.name, self.extent.start, self.routines)
            };
            named == id
                && is_whole
                && kind != ClauseKind::DevicePtr
                && (symbol.ty.shape() != Shape::Pointer || maps_pointer())
        });
        let is_copied = symbol.ty.shape() == Shape::Scalar && self.outline.region.directive.copies_scalar(&symbol.name);
        let is_dead = || {
            self.always(id, |it, place| {
                matches!(place.root, Root::Automatic { name, .. } if place.path.is_empty() && !it.trace.function.is_live_after(name, &it.trace.extent))
            })
        };
        // A clause finds its variable by name, so `this->s` and `::s` keep their prefixes beside a plain `s`.
        let is_hidden = self.answers.outer.get(&symbol.name).is_some_and(|&other| other != id) && !local;
        let clauses = program.directives_in(self.extent.clone()).iter().flat_map(|it| &it.directive.clauses);
        let mut copied = clauses.filter(|it| makes_copies(it.kind)).flat_map(|it| &it.variables).map(root_of);
        let in_copy_clause = copied.find(|name| !local && self.answers.outer.get(name) == Some(&id));
        let (is_lent, is_mapped) =
            (symbol.is_addressed || symbol.ty.reference, program.is_in_data_clause(symbol, self.extent.start));
        let variable = ir::Variable {
            name: in_copy_clause.unwrap_or_else(|| if is_hidden { spelled.into() } else { symbol.name.clone() }),
            class: class_of(&symbol.ty, self.facts),
            bounds: symbol.ty.constant_bounds().filter(|_| !symbol.ty.reference).unwrap_or_default(),
            local,
            mapped: in_clause && !is_copied || symbol.role == Role::Member,
            may_differ: is_lent && is_mapped || (is_lent || is_mapped) && program.device_written.contains(&symbol.name),
            global: symbol.role == Role::Static,
            live_after: is_parameter && symbol.ty.reference
                || kind.compute() == Some(Kind::Kernels) && !local && !is_hoisted && !is_dead(),
            is_read_by_host: matches!(kind.compute(), Some(Kind::Parallel | Kind::Serial))
                && !local
                && symbol.role == Role::Automatic
                && !is_lent
                && self.program.device_assigned.contains(&symbol.name)
                && !is_dead()
                && program.host_reads(&symbol.name, &self.extent),
            storage: self.storage(id),
            // Every iteration means the same one.
            aliased: local && symbol.role == Role::Static,
            is_unspelled: false,
        };
        let source = if spelled == "this" { Source::This } else { Source::Symbol(id) };
        let variable = self.add(variable, Origin { source, ty: symbol.ty.clone(), text: spelled.into(), offset: None });
        self.variables.insert(id, variable);
    }

    /// A lambda from outside refers to the variables that it writes, so they are not `firstprivate`.
    fn share_with_lambdas(&mut self) {
        for (_, (_, mark)) in
            self.answers.lambdas.iter().flat_map(|(_, lambda)| self.outline.marks.range(lambda.byte_range()))
        {
            if let Mark::Variable(id) = *mark {
                self.outline.region.variables[id].mapped |= self.written.contains(&(id, String::new(), true));
            }
        }
    }

    pub fn add(&mut self, variable: ir::Variable, origin: Origin) -> VariableId {
        self.outline.region.variables.push(variable);
        self.outline.origins.push(origin);
        self.outline.origins.len() - 1
    }

    pub fn find_or_add(&mut self, variable: ir::Variable, source: Source, ty: Type, text: String) -> VariableId {
        self.outline.find(&source).unwrap_or_else(|| self.add(variable, Origin { source, ty, text, offset: None }))
    }

    /// The variable that a name in the region's text, or in one of its lambdas, means.
    pub fn variable(&self, name: Node) -> Option<VariableId> {
        let (program, at) = (self.program, name.start_byte());
        self.variables
            .get(&program.symbols.lookup_in(self.answers, &program.declarations, &program.spelling(name), at)?)
            .copied()
    }

    /// One step for each of [`syntax::statements`].
    fn statements(&mut self, body: Node<'a>) -> Vec<Step> {
        let mut steps: Vec<_> =
            syntax::statements(body).into_iter().map(|statement| self.statement(statement)).collect();
        let inner =
            std::iter::successors(Some(body), |block| if let [only] = block.parts()[..] { Some(only) } else { None });
        let blocks = inner.enumerate().take_while(|(depth, it)| *depth == 0 || it.kind() == "compound_statement");
        let ends: Vec<_> =
            blocks.flat_map(|(_, block)| self.steps_after(Point::BlockEnd, block.start_byte(), &[])).collect();
        if let Some(last) = steps.pop_if(|_| !ends.is_empty()) {
            steps.push(Step::Block([vec![last], ends].concat()));
        }
        steps
    }

    fn statement(&mut self, node: Node<'a>) -> Step {
        let directive =
            self.program.attached(node).map(|placed| placed.directive).filter(|it| it.kind.is_loop()).last();
        // The elements of a range cannot be analysed, so it is shared out only on the user's word.
        let is_promised = self.outline.region.is_promise(directive);
        let constant = |node: Node| self.program.symbols.evaluate(&self.program.code(node), self.extent.start);
        let header = header::recognise(self.program, node, &constant)
            .or_else(|| header::over_range(node).filter(|_| is_promised));
        if let Some(step) = header.and_then(|header| self.counted_loop(header, directive, is_promised)) {
            return step;
        }
        let is_compiled = self
            .answers
            .instances
            .iter()
            .any(|it| it.trace.effects.contains_key(Point::Start.at(node.start_byte()).as_str()));
        directive.filter(|_| is_compiled).into_iter().for_each(|directive| self.uncounted_loop(node, directive));
        let mut step = self.other_statement(node);
        if let Some(atomic) = self.program.attached(node).find(|placed| placed.directive.kind == Kind::Atomic) {
            let update = node.named_child(0).map(Syntax::bare);
            let operator = update.and_then(|it| self.update(it, syntax::target_of(it)?)).map(|it| it.0);
            mark_atomic(&mut step, atomic.directive, operator, node.kind() == "compound_statement");
            step = Step::Block([step].into_iter().chain(ir::atomic_obstacle(atomic.directive)).collect());
        }
        step
    }

    /// What a loop's condition or update does.
    fn part_of_loop(&mut self, node: Node<'a>, part: &str) -> Vec<Step> {
        node.field(part)
            .map(Syntax::bare)
            .map(|it| self.steps_after(Point::Expression, it.start_byte(), &[it]))
            .unwrap_or_default()
    }

    fn other_statement(&mut self, node: Node<'a>) -> Step {
        let inner = syntax::inner_statements(node);
        let mut own = node.parts();
        own.retain(|part| !inner.contains(part) && part.kind() != "else_clause" && node.kind() != "compound_statement");
        let mut steps = self.steps_after(Point::Start, node.start_byte(), &own);
        own.iter().for_each(|part| self.inner_jumps(*part, &mut steps));
        match node.kind() {
            "compound_statement" => steps = self.statements(node),
            "expression_statement" => own.iter().for_each(|value| self.note_updates(node, *value, &mut steps)),
            "declaration" => self.declaration(node, &mut steps),
            _ if syntax::declares_no_variable(node) => steps.push(self.declare_other()),
            "if_statement" => {
                let arms = arms_of(node).map(|arm| arm.map(|arm| self.statements(arm)).unwrap_or_default());
                let mut step = Step::If { conditions: steps, arms: arms.into(), repeats: false };
                self.note_extreme(node, &mut step);
                return step;
            }
            _ if syntax::is_loop(node) || node.kind() == "switch_statement" => {
                let (conditions, update) = (self.part_of_loop(node, "condition"), self.part_of_loop(node, "update"));
                self.breakable.push((node, false));
                let body: Vec<_> = inner.iter().flat_map(|body| self.statements(*body)).collect();
                self.breakable.pop();
                if node.kind() == "while_statement" && steps.is_empty() {
                    return Step::If { conditions, arms: vec![body, Vec::new()], repeats: true };
                }
                let declarations = node.field("initializer").into_iter().chain([node]);
                steps.splice(
                    ..0,
                    declarations.flat_map(|it| self.declared(it)).map(|(id, _)| Step::Declare(id)).collect::<Vec<_>>(),
                );
                let runs_once = node.kind() == "do_statement" && !ir::has_jump(&body);
                // A `continue` may skip any of the body on the way to the update or the condition.
                let body = if ir::has_jump(&body) { vec![Step::Branch(vec![body, Vec::new()])] } else { body };
                let inside = if node.kind() == "do_statement" {
                    [body, conditions]
                } else {
                    [conditions, [body, update].concat()]
                }
                .concat();
                steps.extend(matches!(node.kind(), "for_statement" | "for_range_loop").then_some(Step::Uncounted));
                steps.push(Step::Branch(if runs_once { vec![inside] } else { vec![inside, Vec::new()] }));
            }
            _ => {
                steps.extend(
                    node.field("label")
                        .filter(|_| node.kind() == "labeled_statement")
                        .map(|label| Step::Label(self.program.code(label))),
                );
                let inside: Vec<_> = inner.into_iter().map(|inner| self.statement(inner)).collect();
                steps.extend((!inside.is_empty()).then(|| Step::Branch(vec![inside, Vec::new()])));
                self.jump(node, &mut steps);
            }
        }
        Step::Block(steps)
    }

    fn jump(&self, node: Node<'a>, steps: &mut Vec<Step>) {
        match node.kind() {
            "break_statement" => {
                steps.push(Step::Leave(counted(&self.breakable[self.breakable.len().saturating_sub(1)..])))
            }
            "continue_statement" => steps.push(Step::Leave(0)),
            "return_statement" => steps.push(Step::Leave(usize::MAX)),
            "goto_statement" => {
                let label = node.field("label").map(|label| self.program.code(label)).unwrap_or_default();
                let holds_label = |(around, _): &(Node, bool)| {
                    self.labels.get(&label).is_some_and(|at| around.byte_range().contains(at))
                };
                let left = &self.breakable[self.breakable.iter().rposition(holds_label).map_or(0, |at| at + 1)..];
                steps.extend([Step::Goto(label), Step::Leave(counted(left))]);
            }
            _ => {}
        }
    }

    /// The jumps out of a statement expression, `({ ... })`.
    fn inner_jumps(&self, node: Node<'a>, steps: &mut Vec<Step>) {
        let mut jumps = Vec::new();
        self.jump(node, &mut jumps);
        steps.splice(..0, (!jumps.is_empty()).then(|| Step::Branch(vec![jumps, Vec::new()])));
        for part in
            node.parts().into_iter().filter(|_| !matches!(node.kind(), "lambda_expression" | "field_declaration_list"))
        {
            let is_own = syntax::is_loop(node) || node.kind() == "switch_statement";
            if !is_own || part.descendants().iter().any(|it| matches!(it.kind(), "goto_statement" | "return_statement"))
            {
                self.inner_jumps(part, steps);
            }
        }
    }

    fn uncounted_loop(&mut self, node: Node<'a>, directive: &Directive) {
        let (name, own) = (directive.kind.name(), &self.outline.region.directive);
        if !syntax::is_loop(node) {
            let message = format!("`{name}` must be followed by a loop");
            return self.diagnostics.push(directive.diagnostic(Fault::Wrong, 0..0, message));
        }
        let is_promised = !directive.has(ClauseKind::Seq)
            && !directive.has(ClauseKind::Auto)
            && own.kind.compute() == Some(Kind::Parallel);
        let program = self.program;
        let is_shared_out = |node: Node<'a>| {
            program.attached(node).any(|it| it.directive.kind.is_loop() && !it.directive.has(ClauseKind::Seq))
        };
        let is_outermost = self.breakable.iter().all(|&(around, counted)| !counted || !is_shared_out(around));
        let is_routines =
            own.kind == Kind::Routine && own.has(ClauseKind::Gang) && is_outermost && takes_gangs(directive);
        let inside =
            node.field("body").map_or(&[][..], |body| program.directives_in(node.start_byte()..body.end_byte()));
        let passes_gangs = inside.iter().any(|it| takes_gangs(it.directive));
        let is_tight =
            matches!(node.field("body").map(syntax::statements).as_deref(), Some(&[only]) if is_shared_out(only));
        let loses_clause = directive.has(ClauseKind::Private)
            || is_promised && is_outermost && directive != own && directive.has(ClauseKind::Reduction);
        let complain = |fault, outcome: &str| {
            let message = match fault {
                Fault::Unsupported => format!("the loop after `{name}`, because it cannot count its iterations"),
                _ => format!("the iterations of the loop after `{name}` cannot be counted{outcome}"),
            };
            let help = "write it as `for (i = first; i < bound; i += step)` with an integer `i`, or mark it `seq`";
            directive.diagnostic(fault, 0..0, message).with_help(help)
        };
        let is_for = node.kind() == "for_statement";
        if loses_clause || is_promised && !is_for || is_routines && passes_gangs && !is_tight {
            return self.diagnostics.push(complain(if is_for { Fault::Unsupported } else { Fault::Wrong }, ""));
        }
        if is_promised {
            self.diagnostics.push(complain(Fault::Warning, ", so they run in order"));
            self.outline.needs_one_gang |= is_outermost;
        } else if is_routines && !passes_gangs {
            self.diagnostics.push(complain(Fault::Warning, ", so one gang runs them in order"));
            let line = program.attached(node).last().map_or(0..0, |placed| placed.line.clone());
            self.mark(line, Mark::Text("if (__builtin_goacc_parlevel_id(0)) {} else".into()));
        }
        let (line, reason) = (self.program.text.line(node.start_byte()), "its iterations cannot be counted".into());
        self.outline.uncounted.push(LoopReport { line, schedule: "sequential".into(), parallel: false, reason });
    }

    /// `None` if it turns out that its iterations cannot be counted.
    fn counted_loop(&mut self, header: Header<'a>, directive: Option<&Directive>, is_promised: bool) -> Option<Step> {
        let (node, name) = (header.node, self.program.code(header.index));
        let index = match self.variable(header.index) {
            None if header.is_over_range() => {
                let source = Source::Unnamed(format!("{name} {}", node.start_byte()));
                let variable =
                    ir::Variable { name: name.clone(), local: true, storage: Storage::Own, ..ir::Variable::default() };
                self.find_or_add(variable, source, Type::default(), name)
            }
            index => index?,
        };
        let own =
            Variables::from_iter(header.declaration.into_iter().flat_map(|it| self.declared(it)).map(|(id, _)| id));
        self.header_variables.extend(own.iter().filter(|&&id| id != index));
        let start = self.steps_after(
            Point::Start,
            node.start_byte(),
            &Vec::from_iter(node.field("initializer").or(node.field("right"))),
        );
        let again = [self.part_of_loop(node, "condition"), self.part_of_loop(node, "update")].concat();
        let is_outside = |access: &&Access| {
            let is_temporary = self.starts.contains_key(&access.variable);
            !own.contains(&access.variable) && !is_temporary
        };
        let mut bounds: Vec<_> = ir::accesses(&start)
            .into_iter()
            .filter(|it| it.variable != index || !it.writes())
            .filter(is_outside)
            .cloned()
            .collect();
        bounds.extend(ir::accesses(&again).into_iter().filter(|it| it.variable != index).filter(is_outside).cloned());
        // The bounds of private sections are read as the loop starts, too.
        for variable in directive
            .iter()
            .flat_map(|it| &it.clauses)
            .filter(|it| it.kind.action().is_none())
            .flat_map(|it| &it.variables)
        {
            let symbols = super::text::names(&variable.text)
                .skip(1)
                .filter_map(|word| self.program.named(&variable.text[word], node.start_byte()));
            let ids = symbols.filter_map(|symbol| self.variables.get(&symbol).copied()).filter(|&id| id != index);
            bounds.extend(ids.map(|id| Access::whole(id, &self.outline.region.variables[id].name, Mode::Read)));
        }

        let sign = |negative: bool| Polynomial::constant(if negative { -1 } else { 1 });
        let step = header
            .step
            .map_or(Some(sign(false)), |step| self.value_of(step))
            .and_then(|step| step.times(&sign(header.subtracts)));
        let ty = &self.outline.origins[index].ty;
        let is_real = ty.layers.is_empty()
            && ty.instances.iter().any(|&it| matches!(self.facts.types.kind(it), facts::Kind::Real(_)));
        // An unsigned index may count down until it wraps round to a value above its bound.
        let goes_astray = match step.as_ref().and_then(Polynomial::as_constant) {
            Some(step) => (step > 0) != header.upward,
            None => header.upward == header.subtracts && !is_promised,
        };
        let has_own_operators = |&it: &facts::TypeId| match self.facts.types.kind(it) {
            facts::Kind::Record => !self.facts.types.name(it).starts_with("__normal_iterator"),
            kind => kind == facts::Kind::Enumeration && self.program.cpp,
        };
        let steps_unseen = ty.layers.is_empty()
            && ty.instances.iter().any(has_own_operators)
            && !directive.is_some_and(|it| it.has(ClauseKind::Private));
        let is_word = matches!(ty.base, Base::Integer(4)) && ty.layers.is_empty();
        let wraps = header.exact && matches!(ty.base, Base::Integer(..4));
        let has_effects =
            bounds.iter().any(Access::writes) || ir::has_impure_call(&start) || ir::has_impure_call(&again);
        let moves_end = own.iter().any(|&id| id != index && self.changes(id));
        if !header.is_over_range()
            && (is_real || goes_astray || moves_end || (has_effects || wraps || steps_unseen) && !is_promised)
        {
            return None;
        }
        // An index that counts down to `-1u` ends at 0.
        let unwrapped =
            |bound: Polynomial| match bound.as_constant().filter(|_| is_word && header.exact && !header.upward) {
                Some(bound) if bound == i64::from(u32::MAX) => Polynomial::constant(-1),
                _ => bound,
            };
        let last =
            self.value_of(header.bound).and_then(|it| unwrapped(it).plus(&Polynomial::constant(header.past_bound())));
        // Beside an unsigned bound, a negative start is a large number.
        let is_unsigned = |id: VariableId| {
            let mut types = self.outline.origins[id].ty.instances.iter();
            types.any(|&it| matches!(self.facts.types.kind(it), facts::Kind::Integer { bytes: 4.., signed: false }))
        };
        let mixes_signs = !is_unsigned(index) && bounds.iter().any(|it| is_unsigned(it.variable));
        let first = self.value_of(header.first);
        let mixes_signs = mixes_signs && first.as_ref().and_then(Polynomial::as_constant).is_none_or(|it| it < 0);
        let first = first.filter(|_| !wraps && !mixes_signs);
        // Old programs keep their indices in globals, and those loops would all have to keep their order.
        if let Source::Symbol(symbol) = self.outline.origins[index].source {
            let is_unread = self.always(symbol, |it, place| {
                matches!(place.root, Root::Static(name) if place.path.is_empty()
                    && self.facts.of_static(name).is_none_or(|it| !it.is_passed_on)
                    && !it.trace.function.is_live_after(name, &it.trace.extent))
            });
            self.outline.region.variables[index].live_after &= !is_unread;
            let symbol = &self.program.symbols.all[symbol];
            self.outline.region.variables[index].may_differ |=
                symbol.ty.reference || self.program.is_in_data_clause(symbol, self.extent.start);
        }
        let id = self.outline.headers.len();
        self.outline.headers.push(Header { variable: index, has_effects, mixes_signs, ..header });
        self.breakable.push((node, true));
        let mut body = self.statements(header.body);
        // What is read through a reference to the element does not show that it moves with the loop.
        let mut nested = &mut body;
        while let ([Step::Loop(inner)], true) = (&mut nested[..], self.outline.headers[id].is_over_range()) {
            let element = Access::whole(index, &self.outline.region.variables[index].name, Mode::Read);
            let reads_memory = inner.bounds.iter().any(|it| !it.is_whole());
            inner.bounds.extend(reads_memory.then_some(element));
            nested = &mut inner.body;
        }
        self.breakable.pop();
        self.mark(node.byte_range(), Mark::Loop(id));
        let (line, directive) = (self.program.text.line(node.start_byte()), directive.cloned());
        Some(Step::Loop(Box::new(Loop {
            id,
            line,
            end_line: self.program.text.line(node.end_byte() - 1),
            is_array_syntax: false,
            directive,
            concurrent: false,
            index,
            first,
            last,
            step,
            bounds,
            body,
        })))
    }

    /// Whether a variable that a loop declares is set again.
    fn changes(&self, id: VariableId) -> bool {
        let Source::Symbol(symbol) = self.outline.origins[id].source else { return true };
        !self.outline.origins[id].ty.is_constant()
            && !self.always(symbol, |it, place| matches!(place.root, Root::Automatic { name, .. } if it.trace.function.uses.is_set_once(name)))
    }

    /// The variables of a declaration, with their declarators.
    fn declared(&self, declaration: Node<'a>) -> Vec<(VariableId, Node<'a>)> {
        let names =
            |declarator| super::declarations::names_of(declarator).0.into_iter().map(move |name| (name, declarator));
        declaration
            .fields("declarator")
            .into_iter()
            .flat_map(names)
            .filter_map(|(name, declarator)| Some((self.variable(name)?, declarator)))
            .collect()
    }

    /// Stands for a constant, a reference or a type, which keeps the statements after it in its launch.
    fn declare_other(&mut self) -> Step {
        let variable = ir::Variable { local: true, storage: Storage::Own, is_unspelled: true, ..Default::default() };
        Step::Declare(self.find_or_add(variable, Source::Unnamed("declaration".into()), Type::default(), String::new()))
    }

    fn declaration(&mut self, node: Node<'a>, steps: &mut Vec<Step>) {
        let (mut declared, variables) = (self.declared(node), &self.outline.region.variables);
        if self.hoisted.contains(&node) {
            if super::hoisting::host_initialises(self.program, node) {
                (declared, *steps) = Default::default();
            }
            let values =
                declared.into_iter().filter_map(|(id, declarator)| Some((id, declarator.field("value")?))).collect();
            return self.mark(node.byte_range(), Mark::Hoisted(values));
        }
        declared.retain(|(id, _)| variables[*id].local && !variables[*id].global);
        steps.splice(..0, declared.iter().map(|(id, _)| Step::Declare(*id)));
        let has_variable = !declared.is_empty();
        declared.retain(|(id, _)| {
            variables[*id].class == Class::Array || variables[*id].aliased || self.outline.addressed.contains(id)
        });
        steps.extend((!has_variable).then(|| self.declare_other()));
        if !declared.is_empty() {
            self.mark(node.byte_range(), Mark::Arrays(node, declared));
        }
    }
}

/// The atomic variable is the one that the statement both reads and writes, or else the last that it does either to.
fn mark_atomic(step: &mut Step, directive: &Directive, operator: Option<Operator>, is_block: bool) {
    let all = ir::accesses(std::slice::from_ref(step));
    let key = |access: &Access| (access.variable, access.members.clone(), access.subscripts.clone());
    let is_read = |write: &&&Access| all.iter().any(|read| !read.writes() && key(read) == key(write));
    let writes = || all.iter().filter(|it| it.writes());
    let subjects: Vec<_> = match () {
        _ if directive.has(ClauseKind::Read) => {
            all.iter().filter(|it| !it.writes()).max_by_key(|it| (!it.is_whole(), it.column)).into_iter().collect()
        }
        _ if directive.has(ClauseKind::Write) => writes().collect(),
        _ => writes().filter(|it| matches!(it.mode, Mode::Update(_)) || is_read(it)).collect(),
    };
    let subjects: Vec<_> = subjects.into_iter().map(|it| key(it)).collect();
    // Unknown subscripts look alike, so no more such reads are the variable's than the statement's form has.
    let mut reads = usize::from(!directive.has(ClauseKind::Write)) + usize::from(is_block);
    ir::change_accesses(step, &mut |access| {
        let is_doubtful = !access.writes() && access.subscripts.contains(&None);
        access.atomic = subjects.contains(&key(access)) && (!is_doubtful || reads > 0);
        access.atomic_operator = operator;
        reads -= usize::from(access.atomic && is_doubtful);
    });
}

pub(super) fn takes_gangs(directive: &Directive) -> bool {
    let is_lower = [ClauseKind::Worker, ClauseKind::Vector, ClauseKind::Seq].iter().any(|kind| directive.has(*kind));
    directive.kind.is_loop() && (directive.has(ClauseKind::Gang) || !is_lower)
}

fn makes_copies(clause: ClauseKind) -> bool {
    matches!(clause, ClauseKind::Private | ClauseKind::FirstPrivate | ClauseKind::Reduction)
}

fn counted(breakable: &[(Node, bool)]) -> usize {
    breakable.iter().filter(|(_, counted)| *counted).count()
}

pub(super) fn class_of(ty: &Type, facts: &Facts) -> Class {
    let has_elements = |&it| matches!(facts.types.kind(it), facts::Kind::Pointer | facts::Kind::Array { .. });
    match ty.shape() {
        Shape::Scalar => Class::Scalar,
        Shape::Unknown if !ty.instances.iter().any(has_elements) => Class::Scalar,
        Shape::Pointer | Shape::Unknown => Class::Pointer,
        Shape::Array | Shape::Record => Class::Array,
    }
}

/// The two arms of an `if`.
pub(super) fn arms_of(node: Node) -> [Option<Node>; 2] {
    [node.field("consequence"), node.field("alternative").and_then(|clause| clause.parts().pop())]
}
