//! Lowers `parallel`, `serial` and `kernels`.

use super::extents::Outside;
use super::hoisting::{self, hoist};
use super::host::open_construct;
use super::marks::Mark;
use super::operands::Operands;
use super::outline::{self, Outline, Source};
use super::program::{Output, Placed, Program};
use super::routines::Routines;
use super::shapes;
use super::syntax::{self, Syntax};
use super::types::Shape;
use super::wide;
use super::writer::Writer;
use crate::Diagnostics;
use crate::directive::Kind;
use crate::ir::{Access, Level, Step, VariableId, Variables};
use crate::kernel::{self, Context, Stmt};
use crate::plan::{Kernel, Shapes, Stage};
use accscope_abi::Action;
use accscope_settings::{Dialect, Switch};

use std::collections::BTreeMap;
use std::ops::Range;
use tree_sitter::Node;

/// The host's side of a compute construct.
pub(super) struct Construct<'a> {
    pub extent: Range<usize>,
    pub operands: Operands<'a>,
    /// The variables that have an implicit operand.
    pub mapped: Variables,
    /// Those of the loops that the host runs around the current launch.
    pub host_indices: Variables,
    pub launch: Launch,
    /// What every launch is given.
    arguments: Vec<String>,
}

/// What one kernel needs of the host, gathered while its body is written.
#[derive(Default)]
pub(super) struct Launch {
    /// Code before the gangs are chosen.
    pub host: String,
    pub arguments: Vec<String>,
    pub prologue: String,
    pub captured: BTreeMap<VariableId, String>,
    /// The kernel's body is being written, and not the host's code around it.
    pub is_open: bool,
}

const FUNCTION_NAMES: [&str; 3] = ["__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"];

pub(super) fn lower_compute_constructs(program: &Program, routines: &Routines, out: &mut Output) {
    let mut done = 0;
    for placed in program.compute_constructs() {
        if placed.extent.start >= done
            && program.is_compiled(placed.extent.start)
            && let Err(errors) = lower_construct(program, routines, placed, out)
        {
            errors.0.into_iter().for_each(|error| out.diagnostics.push(error));
        }
        done = done.max(placed.extent.end);
    }
}

fn lower_construct(
    program: &Program,
    routines: &Routines,
    placed: &Placed,

    out: &mut Output,
) -> Result<(), Diagnostics> {
    let Some(body) = placed.statement else { return Ok(()) };
    let (extent, at) = (placed.extent.clone(), placed.line.start);
    let is_split = placed.directive.kind == Kind::Kernels;
    let hoisted: Vec<_> =
        syntax::statements(body).into_iter().filter(|node| is_split && node.kind() == "declaration").collect();
    let can_hoist = hoisting::can_hoist(program, body, &hoisted);
    let mut hoisted = if can_hoist { hoisted } else { Vec::new() };
    let statics = shapes::static_declarations(program, placed);
    hoisted.extend(statics.iter().flatten().filter(|it| !hoisted.contains(it)).collect::<Vec<_>>());
    let mut outline = outline::outline(program, routines, (placed.directive, extent.clone()), body, &hoisted)?;
    for declaration in statics.iter().flatten() {
        let declared = Vec::from_iter(
            declaration.descendants().into_iter().filter_map(|it| outline.find(&Source::Symbol(program.symbol(it)?))),
        );
        declared.into_iter().for_each(|id| outline.region.variables[id].mapped = true);
    }
    let (function_names, arguments) = pass_function_names(program, body, &mut outline);
    let mut statements = syntax::statements(body);
    if !can_hoist {
        outline.region.body = vec![Step::Block(std::mem::take(&mut outline.region.body))];
        statements = vec![body];
    }
    if crate::ir::any(&outline.region.body, |step| matches!(step, Step::Leave(usize::MAX))) {
        return Err(placed
            .directive
            .diagnostic(crate::Fault::Wrong, 0..0, "`return` cannot leave a compute construct")
            .into());
    }
    let variants = shapes::plan_shapes(program, &outline, placed, statics.is_some())?;
    let plan = &variants[0].1.plans[0].1;
    out.diagnostics.0.extend(plan.warnings.0.iter().cloned());

    let (mut operands, outside) = (Operands::new(program, placed), Outside { program, outline: &outline, at });
    operands.site.loops = crate::plan::parallel_loops(&outline.region, plan, &|id| outside.is_promised_apart(id));
    operands.describe_clauses(&mut out.diagnostics, |operands, operand| {
        let id = outline.find(&Source::Symbol(program.named(&operand.name, at).unwrap_or(usize::MAX)));
        let has_no_length = |id: &VariableId| {
            outline.origins[*id].ty.shape() == Shape::Pointer
                && super::operands::whole_length("", &outline.origins[*id].ty).is_none()
        };
        let copies = matches!(operand.action, Action::Copy | Action::CopyIn | Action::CopyOut | Action::Create);
        let id = id.filter(has_no_length).filter(|_| copies && program.settings.dialect == Dialect::Nvhpc);
        id.and_then(|id| outside.describe_target(operands, id, &mut operand.clone())).is_some()
    });
    (operands.site.site.loops, operands.site.site.implied) = (plan.reports.clone(), plan.implied.clone());

    let source = &program.text.source[body.byte_range()];
    operands.site.differs_on_host = super::text::has_word(source, "static")
        || crate::ir::any(
            &outline.region.body,
            |it| matches!(it, Step::Call(call) if call.name == crate::ir::ON_DEVICE),
        )
        || asks_place(source);
    operands.site.has_unseen_calls = crate::ir::has_unseen_call(&outline.region.body);

    let number = out.next_site();
    let mut writer = Writer::new(program, &outline, plan, out, at);
    let (mapped, host_indices, launch) = Default::default();
    writer.construct = Some(Construct { extent: extent.clone(), operands, mapped, host_indices, launch, arguments });
    let size = |level: Level| format!("accscope_{}_size", Level::word(Some(level)));
    for (condition, Shapes { sizes, plans }) in &variants {
        writer.emit(&format!("if ({condition}) {{"));
        for (level, code) in sizes {
            writer.emit(&format!("const long {} = accscope_size({}, ({code}));", size(*level), *level as u8));
        }
        for (limits, plan) in plans {
            writer.plan = plan;
            writer.emit(&format!(
                "if (1{})",
                limits.iter().map(|(level, most)| format!(" && {} <= {most}", size(*level))).collect::<String>()
            ));
            writer.scope(|writer| writer.stages(&plan.stages, &outline.region.body, &statements));
            writer.emit("else");
        }
        writer.emit("{} } else");
    }
    writer.emit("{}");
    let (launches, Some(Construct { operands, .. })) = (writer.code, writer.construct) else { return Ok(()) };
    let (commit, mut site) = (operands.commit(&number), operands.site);
    for declaration in &hoisted {
        let names = declaration.fields("declarator").into_iter().flat_map(|it| super::declarations::names_of(it).0);
        let names = Vec::from_iter(names.map(|it| program.code(it)));
        for operand in site.operands.iter_mut().filter(|it| names.contains(&it.name)) {
            operand.is_generated = true;
            // What is not static ends with the construct, before a queue could copy it back.
            operand.action = match operand.action {
                action if statics.iter().flatten().any(|it| it == declaration) => action,
                Action::Copy => Action::CopyIn,
                Action::CopyOut => Action::Create,
                action => action,
            };
        }
    }

    let declarations: String = hoisted.iter().map(|declaration| hoist(program, *declaration)).collect();
    let (narrowed, widened) = wide::narrow_variables(program, &outline, placed, &plan.copied, out);
    let opening = format!("{{ {narrowed}{{ {function_names}{declarations}{}", open_construct(out, &commit));
    out.sites.push(site);
    let text = program.text;
    out.replace(
        extent.clone(),
        text.generated(at, &opening)
            + &reference(program, body, at)
            + &launches
            + &text.generated(at, &format!("}} {widened}}}"))
            + &text.resume(extent.end),
    );
    Ok(())
}

pub(super) fn asks_place(code: &str) -> bool {
    code.contains(crate::ir::ON_DEVICE) || code.contains("__pgi_")
}

/// With `verify`, the statements as they were written, less their directives.
fn reference(program: &Program, body: Node, at: usize) -> String {
    if program.settings.verify == Switch::Off {
        return String::new();
    }
    let (text, mut labels, mut waiting) = (program.text, String::new(), vec![body]);
    while let Some(node) = waiting.pop() {
        let label = node.field("label").filter(|_| node.kind() == "labeled_statement");
        labels.extend(label.map(|label| format!("__label__ {}; ", program.code(label))));
        waiting.extend(node.children(&mut node.walk()).filter(|it| it.kind() != "lambda_expression"));
    }
    let lines = text.source[body.byte_range()].lines();
    let lines = Vec::from_iter(lines.map(|line| if line.trim_start().starts_with("#pragma") { "" } else { line }));
    text.generated(at, &format!("if (accscope_is_reference()) {{ {labels}"))
        + &text.resume(body.start_byte())
        + &lines.join("\n")
        + &text.generated(at, "accscope_end_reference(); }")
}

/// GCC would map the function's name as a variable, and copy it back to memory that cannot be written. So it travels
/// by value. Returns the host's declarations, and their names.
fn pass_function_names(program: &Program, body: Node, outline: &mut Outline) -> (String, Vec<String>) {
    let (mut code, mut names, mut skipped) = (String::new(), Vec::new(), 0);
    let mut nodes = body.descendants();
    nodes.sort_by_key(Node::start_byte);
    for node in nodes {
        let (word, mark) = (&program.text.source[node.byte_range()], outline.marks.get(&node.start_byte()));
        if node.kind() == "lambda_expression"
            || matches!(mark, Some((end, Mark::Assertion(_))) if *end == node.end_byte())
        {
            skipped = skipped.max(node.end_byte());
        } else if FUNCTION_NAMES.contains(&word) && node.start_byte() >= skipped {
            let name = format!("accscope_{}", word.trim_matches('_'));
            outline.marks.insert(node.start_byte(), (node.end_byte(), Mark::Text(format!("{name}.text"))));
            if !names.contains(&name) {
                code += &format!(
                    "struct {{ char text[sizeof {word}]; }} {name}; __builtin_memcpy(&{name}, {word}, sizeof {word}); "
                );
                names.push(name);
            }
        }
    }
    (code, names)
}

impl<'a> Writer<'a> {
    pub fn context<'c>(&'c self, host_indices: &'c Variables) -> Context<'c> {
        Context {
            region: &self.outline.region,
            plan: self.plan,
            settings: self.program.settings,
            source: self,
            host_indices,
        }
    }

    /// `statements` has one for each of `steps`.
    fn stages(&mut self, stages: &'a [Stage], steps: &'a [Step], statements: &[Node<'a>]) {
        for stage in stages {
            match stage {
                Stage::Kernel(kernel) => {
                    self.launch(kernel, &steps[kernel.steps.clone()], &statements[kernel.steps.clone()])
                }
                Stage::HostLoop { id, stages, .. } => {
                    let (header, inner) = (self.outline.headers[*id], self.outline.find_loop(*id));
                    let fetched = self.maybe_on_device(inner.bounds.iter());
                    let head = self.on_host(header.node.start_byte()..header.body.start_byte(), &fetched);
                    self.emit(&head);
                    self.construct.iter_mut().for_each(|construct| construct.host_indices.extend([inner.index]));
                    self.scope(|writer| writer.stages(stages, &inner.body, &syntax::statements(header.body)));
                    self.construct
                        .iter_mut()
                        .for_each(|construct| construct.host_indices.retain(|&id| id != inner.index));
                }
                Stage::HostWhile { step, fetched, stages } => {
                    let (node, Step::If { arms, .. }) = (statements[*step], &steps[*step]) else { continue };
                    let Some((condition, body)) = node.field("condition").zip(node.field("body")) else { continue };
                    self.emit("while (1)");
                    self.scope(|writer| {
                        let condition = writer.on_host(condition.byte_range(), fetched);
                        writer.emit(&format!("if (!{condition}) break;"));
                        writer.stages(stages, &arms[0], &syntax::statements(body));
                    });
                }
                Stage::HostExit { step, fetched } => {
                    let statement = self.on_host(statements[*step].byte_range(), fetched);
                    self.emit(&statement);
                }
                Stage::HostIf { step, arms } => {
                    let (node, Step::If { arms: arm_steps, conditions, .. }) = (statements[*step], &steps[*step])
                    else {
                        continue;
                    };
                    let head = node.start_byte()..node.field("condition").unwrap_or(node).end_byte();
                    let fetched = self.maybe_on_device(crate::ir::accesses(conditions).into_iter());
                    let words = [self.on_host(head, &fetched), "else".into()];
                    for (((word, stages), steps), arm) in
                        words.iter().zip(arms).zip(arm_steps).zip(outline::arms_of(node))
                    {
                        self.emit(word);
                        self.scope(|writer| {
                            writer.stages(stages, steps, &arm.map(syntax::statements).unwrap_or_default())
                        });
                    }
                }
            }
        }
    }

    /// Those that a callee or another file may have mapped.
    fn maybe_on_device<'s>(&self, reads: impl Iterator<Item = &'s Access>) -> Variables {
        let may_differ = |id: &VariableId| self.may_be_present(*id) && !self.outline.origins[*id].ty.is_constant();
        let is_index = |id: &VariableId| self.construct.as_ref().is_some_and(|it| it.host_indices.contains(id));
        reads.map(|it| it.variable).filter(|id| may_differ(id) && !is_index(id)).collect()
    }

    /// Fetches the scalars that are on the device, and returns the code in terms of those copies.
    fn on_host(&mut self, code: Range<usize>, fetched: &Variables) -> String {
        let own = self.outline.origins.iter().map(|origin| origin.text.clone()).enumerate().collect();
        let outer = std::mem::replace(&mut self.bindings, own);
        for &id in fetched {
            let (text, index, copy) =
                (&self.outline.origins[id].text, self.operand_index(id), self.out.fresh("fetched"));
            self.emit(&format!("__typeof__((__typeof__({text}))0) {copy}; if (!accscope_is_present(&{text}, 1) || !accscope_fetch({index}, (void *)&{copy}, &{text}, sizeof {text})) {copy} = {text};"));
            self.bindings.push((id, copy));
        }
        let code = self.flat(code);
        self.bindings = outer;
        code
    }

    fn launch(&mut self, kernel: &Kernel, steps: &[Step], statements: &[Node<'a>]) {
        let is_split = self.outline.region.directive.kind.compute() == Some(Kind::Kernels);
        let line = self.program.text.line(statements.first().filter(|_| is_split).map_or(self.at, Node::start_byte));
        let Some(construct) = &mut self.construct else { return };
        construct.launch = Launch { arguments: construct.arguments.clone(), ..Launch::default() };
        let (mut kernels, host_indices) =
            (std::mem::take(&mut construct.operands.site.kernels), construct.host_indices.clone());
        self.statements = statements.into();
        let lowered = kernel::launch(self.context(&host_indices), kernel, steps, line, &mut kernels);
        let code = self.aside(|writer| writer.write(lowered, steps));
        // GCC compiles for the device only what is marked as a routine, so templates, lambdas and the standard
        // library are inlined instead. The attribute passes from the lambda to the kernel.
        let inlines = self.program.has_lambdas && (self.needs_inlining() || self.is_under_openmp());
        self.out.inlines |= inlines;
        let (open, close) = if inlines { ("[&]() __attribute__((__flatten__)) {", "}();") } else { ("{", "}") };
        let Some(construct) = &mut self.construct else { return };
        construct.operands.site.kernels = kernels;
        let host = std::mem::take(&mut construct.launch.host);
        self.emit(&format!("{open} {host}"));
        self.code += &code;
        self.emit(close);
    }

    /// One of GCC's own `parallel` constructs.
    pub fn region(&mut self, gangs: &str, (workers, lanes): (u32, u32), body: &[Stmt]) {
        self.construct.iter_mut().for_each(|construct| construct.launch.is_open = true);
        let body = self.aside(|writer| writer.block(body));
        let Some(Construct { launch, .. }) = &mut self.construct else { return };
        launch.is_open = false;
        let (mut arguments, prologue) = (launch.arguments.clone(), launch.prologue.clone());
        arguments.extend((!arguments.iter().any(|it| it == gangs)).then(|| gangs.into()));
        let firstprivate: String = arguments.iter().map(|name| format!(" firstprivate({name})")).collect();
        let function = (!self.program.cpp && self.is_under_openmp()).then(|| self.out.fresh("launch"));
        if let Some(function) = &function {
            let parameters = Vec::from_iter(arguments.iter().map(|name| format!("__typeof__({name}) {name}")));
            self.emit(&format!("__attribute__((__noinline__)) void {function}({}) {{", parameters.join(", ")));
        }
        self.emit(&format!(
            "#pragma acc parallel num_gangs({gangs}) num_workers({workers}) vector_length({lanes}){firstprivate}\n{{ {prologue}"
        ));
        // GCC leaves the table of arguments unset if the host's version of a kernel turns out to use none.
        self.emit(&format!(r#"if (!__builtin_acc_on_device(5)) __asm__ __volatile__ ("" : : "r"({gangs}));"#));
        self.code += &body;
        self.emit(&function.map_or("}".into(), |function| format!("}} }} {function}({});", arguments.join(", "))));
    }

    /// GCC refuses OpenACC inside an OpenMP construct of the same function, so there the launch gets its own.
    fn is_under_openmp(&self) -> bool {
        let (text, function) = (self.program.text, self.program.declarations.function_at(self.at));
        let before = |at| text.other_pragmas.partition_point(|line| line.start < at);
        let lines = &text.other_pragmas[before(function.map_or(self.at, |it| it.node.start_byte()))..before(self.at)];
        lines.iter().any(|line| text.source[line.clone()].contains("#pragma omp "))
    }

    /// A lambda cannot capture every array of run-time size.
    fn needs_inlining(&self) -> bool {
        let mut types = self.outline.origins.iter().map(|origin| &origin.ty);
        let has_classes =
            types.clone().any(|ty| matches!(ty.base, super::types::Base::Record(_) | super::types::Base::Unknown));
        (self.outline.calls || has_classes || self.outline.headers.iter().any(|header| header.is_over_range()))
            && !types.any(|ty| ty.has_variable_size() && ty.layers.len() > 1)
    }
}
