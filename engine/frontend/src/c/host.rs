//! Lowers the directives that the host performs: data, queues and devices.

use super::operands::Operands;
use super::program::{Output, Placed, Program};
use super::syntax::Syntax;
use super::types::Shape;
use crate::Fault;
use crate::directive::{ClauseKind, Kind, device_type};
use accscope_abi::{Action, Global, Operand};
use std::fmt::Write;
use tree_sitter::Node;

/// Ends the construct however its block is left.
pub(super) fn open_construct(out: &mut Output, commit: &str) -> String {
    format!("int {} __attribute__((__cleanup__(accscope_close), __unused__)) = {commit};", out.fresh("construct"))
}

pub(super) fn lower_host_directives(program: &Program, out: &mut Output) {
    for placed in &program.directives {
        if !program.is_compiled(placed.line.start) {
            out.generate(
                program.text,
                placed.line.clone(),
                if super::lift::is_statement(placed.directive) { ";" } else { "" },
            );
            continue;
        }
        let code = match placed.directive.kind {
            Kind::Declare if placed.extent.end == usize::MAX => declare_globals(program, placed, out),
            Kind::Data | Kind::Declare | Kind::EnterData | Kind::ExitData | Kind::Update | Kind::Wait => {
                data(program, placed, out)
            }
            Kind::HostData => host_data(program, placed, out),
            Kind::Init | Kind::Shutdown | Kind::Set => devices(placed),
            // Outside device code a loop runs in order, and the hardware's cache needs no hint.
            Kind::Loop | Kind::Cache | Kind::Routine => String::new(),
            _ => continue,
        };
        out.generate(program.text, placed.line.clone(), &code);
        if matches!(placed.directive.kind, Kind::Data | Kind::HostData) {
            let end = placed.extent.end;
            out.replace(end..end, program.text.generated(end - 1, "}") + &program.text.resume(end));
        }
    }
}

/// `reachable`: the bodies that device code may run.
pub(super) fn find_orphaned_loops(program: &Program, reachable: &[Node], out: &mut Output) {
    let is_on_device = |it: &Placed| it.directive.kind.compute().is_some();
    for placed in
        program.directives.iter().filter(|it| it.directive.kind == Kind::Loop && !it.directive.has(ClauseKind::Seq))
    {
        let at = placed.line.start;
        let Some(function) = program.declarations.function_at(at) else { continue };
        let is_outermost = program.around(at).skip(1).all(|it| !is_on_device(it) && it.directive.kind != Kind::Loop);
        if !is_outermost || program.directives_in(placed.extent.clone()).iter().any(is_on_device) {
            continue;
        }
        // Another file that includes it may call it from a region.
        let head = program.text.flat(function.node.start_byte()..function.body.unwrap_or(function.node).start_byte());
        let is_shared = super::text::has_word(&head, "inline")
            || function.class.is_some()
            || function.node.parent().is_some_and(|it| it.kind() == "template_declaration");
        let is_hosts = program
            .directives_in(function.node.byte_range())
            .iter()
            .any(|it| is_on_device(it) || it.directive.data().next().is_some());
        if (is_hosts || !is_shared) && !reachable.iter().any(|body| body.byte_range().contains(&at)) {
            let targets =
                placed.statement.into_iter().flat_map(Syntax::descendants).filter_map(super::syntax::target_of);
            let array =
                targets.into_iter().find(|it| it.kind() == "subscript_expression").map(|it| program.stored_name(it));
            out.diagnostics
                .push(crate::Diagnostic::orphaned_loop(placed.directive.location.clone(), &array.unwrap_or_default()));
        }
    }
}

/// The runtime needs the addresses of variables.
pub(super) fn drop_register(program: &Program, out: &mut Output) {
    let functions = program.declarations.functions.iter().map(|function| function.node);
    for function in functions.filter(|it| !program.directives_in(it.byte_range()).is_empty()) {
        let words = function.descendants().into_iter().filter(|it| it.kind() == "storage_class_specifier");
        for word in words.filter(|word| program.code(*word) == "register") {
            out.replace(word.byte_range(), " ".repeat("register".len()));
        }
    }
}

fn data(program: &Program, placed: &Placed, out: &mut Output) -> String {
    let mut operands = Operands::new(program, placed);
    operands.describe_clauses(&mut out.diagnostics, |_, _| false);
    let commit = operands.commit(&out.next_site());
    out.sites.push(operands.site);
    match placed.directive.kind {
        Kind::Data => format!("{{ {}", open_construct(out, &commit)),
        Kind::Declare => open_construct(out, &commit),
        _ => format!("(void){commit};"),
    }
}

fn host_data(program: &Program, placed: &Placed, out: &mut Output) -> String {
    let (mut operands, at) = (Operands::new(program, placed), placed.line.start);
    let (mut addresses, mut shadows) = (String::new(), String::new());
    for variable in placed.directive.variables(ClauseKind::UseDevice) {
        let path = variable.parts.iter().enumerate().map(|(at, part)| {
            let indices = part.subscripts.iter().filter(|_| at + 1 < variable.parts.len()).filter_map(|it| match it {
                crate::directive::Subscript::Index(index) => Some(format!("[{index}]")),
                crate::directive::Subscript::Range { .. } => None,
            });
            format!("{}{}{}", part.joint, part.name, indices.collect::<String>())
        });
        let (name, device) = (path.collect::<String>(), out.fresh(variable.root()));
        let root_type = program.type_of_name(variable.root(), at);
        let ty = variable.parts[1..].iter().fold(root_type, |ty, part| program.member_type(&ty, &part.name));
        let is_object = matches!(ty.shape(), Shape::Scalar | Shape::Record);
        let address = if is_object { format!("&({name})") } else { format!("(({name}) + 0)") };
        let operand = Operand {
            name: variable.name(),
            text: variable.text.clone(),
            action: Action::UseDevice,
            ..Operand::default()
        };
        let index = operands.add(operand);
        let first = match variable
            .parts
            .last()
            .and_then(|part| super::operands::Section::new(&name, &ty, part.subscripts.first()?))
        {
            Some(section) => format!("{address} + {}", section.start),
            None => address.clone(),
        };
        let _ = write!(operands.calls, "accscope_operand({index}, {first}, 1, {address}, 0, 0); ");
        let _ = write!(
            addresses,
            " __typeof__({address}) {device} = (__typeof__({address}))accscope_device_pointer({index}, {address});"
        );
        if variable.parts.len() == 1 && !is_object && !name.contains(':') {
            let _ = write!(shadows, " __typeof__({device}) {name} = {device};");
        }
        let same = |code: &str| {
            code.replace(' ', "").trim_start_matches("this->") == name.replace(' ', "").trim_start_matches("this->")
        };
        let mut uses: Vec<_> = placed.statement.into_iter().flat_map(Syntax::descendants).collect();
        let is_outer = |node: &Node| {
            let own = |at| program.declarations.in_scope(variable.root(), at).map(|it| it.name);
            own(node.start_byte()) == own(at) || program.code(*node).starts_with("this->")
        };
        uses.retain(|node| {
            matches!(node.kind(), "field_expression" | "identifier" | "qualified_identifier")
                && same(&program.code(*node))
                && is_outer(node)
        });
        // The pointer that stands for an array has another size and another address.
        let is_measured = |node: &mut Node| {
            node.parent()
                .and_then(|it| {
                    std::iter::successors(Some(it), Node::parent).find(|it| it.kind() != "parenthesized_expression")
                })
                .is_some_and(|it| {
                    it.kind() == "sizeof_expression" || it.kind() == "pointer_expression" && it.operator() == "&"
                })
        };
        for node in uses.extract_if(.., is_measured).filter(|_| ty.shape() == Shape::Array) {
            let whole = out.fresh("type");
            let _ = write!(addresses, " typedef __typeof__({name}) {whole};");
            out.replace(node.byte_range(), format!("(*({whole} *){device})"));
            if program.around(node.start_byte()).any(|it| it.directive.kind.compute().is_some()) {
                let message =
                    format!("the size or the address of `{name}` in a region where `host_data` has made it a pointer");
                out.diagnostics.push(program.diagnostic(Fault::Unsupported, node, message));
            }
        }
        for node in uses.into_iter().filter(|node| is_object || node.kind() != "identifier" || variable.parts.len() > 1)
        {
            out.replace(node.byte_range(), if is_object { format!("(*{device})") } else { device.clone() });
        }
    }
    let commit = operands.commit(&out.next_site());
    out.sites.push(operands.site);
    format!("{{ {}{addresses}{shadows}", open_construct(out, &commit))
}

/// GCC gives these variables a place in the device code; the runtime maps them when it loads that code.
fn declare_globals(program: &Program, placed: &Placed, out: &mut Output) -> String {
    let (mut code, site) = (String::new(), out.sites.len() as u32);
    let around = program.root.descendant_for_byte_range(placed.line.start, placed.line.start);
    let namespaces = std::iter::successors(around, Node::parent).filter(|it| it.kind() == "namespace_definition");
    let scope =
        namespaces.filter_map(|it| it.field("name")).fold(String::new(), |inner, it| program.code(it) + "::" + &inner);
    for clause in &placed.directive.clauses {
        let action = match clause.kind {
            ClauseKind::CopyIn => Action::CopyIn,
            ClauseKind::Create | ClauseKind::DeviceResident | ClauseKind::Link => Action::Create,
            // Regions reach these through the data clauses around them.
            ClauseKind::DevicePtr => continue,
            other => {
                let message = format!("`{}` is allowed on `declare` only inside a function", other.name());
                let diagnostic = placed.directive.diagnostic(Fault::Wrong, clause.span.clone(), message);
                out.diagnostics.push(diagnostic.with_help("use `create` or `copyin`"));
                continue;
            }
        };
        for name in clause.variables.iter().map(|variable| variable.root()) {
            let symbol = format!("{scope}{name}");
            if out.globals.iter().all(|global| global.symbol != symbol) {
                let _ = writeln!(code, "#pragma acc declare create({name})");
                let is_link = clause.kind == ClauseKind::Link;
                out.globals.push(Global { dynamic: None, symbol, name: name.into(), site, action, is_link });
            }
            // The runtime knows them by their last names, and an upload is harmless to one that needs none.
            if out.globals.iter().any(|global| global.name == name && global.action == Action::CopyIn) {
                out.globals.iter_mut().filter(|it| it.name == name).for_each(|it| it.action = Action::CopyIn);
            }
        }
    }
    out.sites.push(program.site(placed));
    code
}

/// `init`, `shutdown` and `set`.
fn devices(placed: &Placed) -> String {
    let directive = placed.directive;
    let written = directive.clause(ClauseKind::DeviceType).into_iter().flat_map(|clause| &clause.arguments);
    let number = |word: &str| {
        device_type(if word == "*" { "default" } else { word }).map_or(format!("(int)({word})"), |it| it.to_string())
    };
    let calls =
        directive.device_calls(&written.map(|it| number(&it.text)).collect::<Vec<_>>(), "accscope_device_type()");
    let calls: String =
        calls.iter().map(|(name, arguments)| format!("accscope_{name}({}); ", arguments.join(", "))).collect();
    format!("{{ if ({}) {{ {calls}}} }}", directive.argument(ClauseKind::If).unwrap_or("1"))
}
