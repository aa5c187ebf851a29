//! GCC takes `routine` only outside classes, so a member function that shares out loops, or calls itself, is defined after its class.

use super::declarations::Function;
use super::program::Program;
use super::syntax::{self, Syntax};
use super::text;
use tree_sitter::Node;

/// Words that a definition outside the class may not repeat.
const ONLY_INSIDE: [&str; 4] = ["virtual", "override", "final", "friend"];

pub(super) struct Moved {
    /// The definition up to its body.
    pub head: String,
    /// The end of the class's declaration.
    pub to: usize,
}

/// The class whose body declares the function.
fn class_around<'a>(function: &Function<'a>) -> Option<Node<'a>> {
    function.node.parent().filter(|it| it.kind() == "field_declaration_list")?.parent()
}

/// Whether a member function is used before its definition, after which GCC no longer lets it become a routine.
pub(super) fn is_used_before(program: &Program, function: &Function) -> bool {
    let (functions, start) = (&program.declarations.functions, function.node.start_byte());
    let is_member =
        functions.iter().any(|it| it.name == function.name && it.class == function.class && class_around(it).is_some());
    let mut earlier = functions.iter().filter_map(|it| it.body).filter(|it| it.end_byte() < start);
    is_member && earlier.any(|body| callees(program, body).contains(&function.name))
        || is_used_by_its_class(program, function)
}

fn is_used_by_its_class(program: &Program, function: &Function) -> bool {
    let mut declarations =
        program.declarations.functions.iter().filter(|it| it.name == function.name && it.class == function.class);
    let members =
        program.declarations.functions.iter().filter(|it| it.class == function.class && it.node != function.node);
    declarations.find_map(class_around).is_some_and(|class| {
        let inline = members.filter_map(|it| it.body).filter(|it| class.byte_range().contains(&it.start_byte()));
        inline.flat_map(Syntax::descendants).any(|it| program.text.source[it.byte_range()] == function.name)
    })
}

/// `template <class T, int N>` without defaults, and `<T, N>`.
fn template_of(program: &Program, parameters: Node) -> Option<(String, String)> {
    let (mut declared, mut names) = (Vec::new(), Vec::new());
    for parameter in parameters.parts() {
        let code = program.code(parameter);
        let code = code.split('=').next().filter(|code| !code.contains(['<', '.']))?.trim();
        names.push(code[text::words(code).last()?].to_owned());
        declared.push(code.to_owned());
    }
    Some((format!("template <{}> ", declared.join(", ")), format!("<{}>", names.join(", "))))
}

/// `None` when it has to stay where it is.
pub(super) fn move_out(program: &Program, function: &Function) -> Option<Moved> {
    let (class, body) = (class_around(function)?, function.body?);
    let template = class.parent().filter(|it| it.kind() == "template_declaration");
    let is_outermost = matches!(template.unwrap_or(class).parent()?.kind(), "translation_unit" | "declaration_list");
    let nodes = function.node.field("declarator")?.descendants();
    let name = nodes.iter().find(|it| it.kind() == "function_declarator")?.field("declarator")?;
    let head = program.text.flat(function.node.start_byte()..body.start_byte());
    let result = program.code(syntax::last_name(function.node.field("type")?));
    if !is_outermost
        || text::words(&head).any(|word| ONLY_INSIDE.contains(&&head[word]))
        || nodes.iter().any(|it| it.kind() == "optional_parameter_declaration")
        || class.descendants().iter().any(|it| {
            matches!(it.kind(), "type_definition" | "alias_declaration" | "enum_specifier" | "struct_specifier")
                && *it != class
                && text::words(&program.code(*it)).any(|word| program.code(*it)[word] == result)
        })
        || is_used_by_its_class(program, function)
    {
        return None;
    }
    let (parameters, arguments) = match template {
        Some(template) => template_of(program, template.field("parameters")?)?,
        None => Default::default(),
    };
    let before = program.text.flat(function.node.start_byte()..name.start_byte());
    let before = Vec::from_iter(before.split_whitespace().filter(|word| *word != "static")).join(" ");
    let inline = if text::words(&before).any(|word| &before[word] == "inline") { "" } else { "inline " };
    let head = format!(
        "{parameters}__attribute__((__flatten__)) {STAYS_A_CALL}{inline}{before} {}{arguments}::{}",
        program.code(class.field("name").filter(|it| it.kind() == "type_identifier")?),
        program.text.flat(name.start_byte()..body.start_byte())
    );
    Some(Moved { head, to: class.end_byte() + program.text.source[class.end_byte()..].find(';')? + 1 })
}

/// For a routine with a level. Inlined in host code, its loops crash GCC; and in device code, what its lanes store through a
/// pointer could end in each lane's own register.
pub(super) const STAYS_A_CALL: &str = "__attribute__((__noinline__)) ";

/// The last names of what the code calls, but for those that can only be namesakes of the user's functions.
pub(super) fn callees<'a>(program: &Program, body: Node<'a>) -> Vec<String> {
    let own_name = |callee: Node| {
        let name = program.code(syntax::last_name(callee));
        let mut namesakes = program.declarations.called(&name).iter().map(|&it| &program.declarations.functions[it]);
        let is_other_method = callee.kind() == "field_expression" && namesakes.all(|it| it.class.is_none());
        (!is_other_method && !program.spelling(callee).starts_with("std::")).then_some(name)
    };
    let calls = body.descendants().into_iter().filter(|node| node.kind() == "call_expression");
    calls.filter_map(|call| own_name(call.field("function")?)).collect()
}
