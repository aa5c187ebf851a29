//! Finds the functions that device code calls, and has GCC compile them for the device.

use super::methods::{self, Moved};
use super::program::{Output, Program};
use super::symbols::{Function, Role};
use super::syntax::{self, Syntax};
use super::types::{Base, Shape};
use crate::Fault;
use crate::directive::{self, ClauseKind, Directive, Kind, Spelling};
use crate::ir::Level;
use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node;

const LEVELS: [(Level, ClauseKind); 3] =
    [(Level::Gang, ClauseKind::Gang), (Level::Worker, ClauseKind::Worker), (Level::Vector, ClauseKind::Vector)];
/// Library functions that write nothing, without the `f` or `l` of other precisions.
const PURE: &str = "abs acos acosh asin asinh at atan atan2 atanh cabs cbrt ceil cexp cimag clamp conj copysign cos cosh \
    creal data erf erfc exp exp2 expm1 fabs fdim floor fma fmax fmin fmod huge_val hypot imag inf isfinite isinf isnan labs \
    ldexp lgamma llabs llround log log10 log1p log2 lrint lround max min nan nearbyint norm pow real remainder rint round \
    signbit sin sinh size sqrt tan tanh tgamma trunc acc_on_device static_cast reinterpret_cast const_cast";
const MOST_CALL_DEPTH: usize = 8;

#[derive(Default)]
pub(super) struct Routines {
    /// By index into the program's functions: the `routine` directive, written or implied.
    pub directives: FxHashMap<usize, Directive>,

    /// The member functions that are defined anew after their classes.
    pub moved: FxHashMap<usize, Moved>,
    /// The names that device code calls in place of others.
    pub bound: FxHashMap<String, String>,
}

impl Routines {
    pub fn level(&self, program: &Program, name: &str) -> Option<Level> {
        let functions = &program.symbols.functions;
        let named = self.directives.iter().filter(|(index, _)| {
            functions[**index].name == name && (is_markable(&functions[**index]) || self.moved.contains_key(index))
        });
        named.filter_map(|(_, directive)| level_of(directive)).min()
    }
}

pub(super) fn level_of(directive: &Directive) -> Option<Level> {
    LEVELS.iter().find(|(_, clause)| directive.has(*clause)).map(|(level, _)| *level)
}

pub(super) fn implied_directive(program: &Program, at: usize, level: Option<Level>) -> Directive {
    let level = LEVELS.iter().find(|(known, _)| Some(*known) == level).map_or("seq", |(_, clause)| clause.name());
    directive::parse(&format!("routine {level}"), Spelling::C, program.text.location(at)).expect("it is a directive")
}

/// With its template heads.
fn whole<'a>(function: &Function<'a>) -> Node<'a> {
    let heads = std::iter::successors(Some(function.node), |node| {
        node.parent().filter(|it| it.kind() == "template_declaration")
    });
    heads.last().unwrap_or(function.node)
}

/// GCC takes `routine` only on one function at a time, outside classes and functions. It inlines the others.
pub(super) fn is_markable(function: &Function) -> bool {
    let outside = whole(function).parent().map_or("", |parent| parent.kind());
    matches!(outside, "translation_unit" | "declaration_list") && function.node.fields("declarator").len() == 1
}

fn callees<'a>(program: &Program, body: Node<'a>) -> Vec<String> {
    let calls = body.descendants().into_iter().filter(|node| node.kind() == "call_expression");
    calls.filter_map(|call| Some(program.code(syntax::last_name(call.field("function")?)))).collect()
}

pub(super) fn find_routines(program: &Program, out: &mut Output) -> Routines {
    let (functions, mut routines) = (&program.symbols.functions, Routines::default());
    let named = |name: &str| (0..functions.len()).filter(|&index| functions[index].name == name).collect::<Vec<_>>();
    for placed in program.directives.iter().filter(|placed| placed.directive.kind == Kind::Routine) {
        let (directive, next) = (placed.directive, syntax::following(program.root, placed.line.end));
        let declared =
            functions.iter().find(|it| next.is_some_and(|next| next.byte_range().contains(&it.node.start_byte())));
        let (name, meant) = match (directive.argument(ClauseKind::Name), declared) {
            (Some(name), _) => {
                let name = name.rsplit("::").next().unwrap_or(name).trim();
                (name, named(name))
            }
            (None, Some(function)) => {
                let same = |&index: &usize| {
                    !program.cpp
                        || functions[index].parameters == function.parameters
                            && functions[index].class == function.class
                };
                (function.name.as_str(), named(&function.name).into_iter().filter(same).collect())
            }
            // A lambda is inlined where it is called.
            (None, None)
                if next.is_some_and(|next| next.descendants().iter().any(|it| it.kind() == "lambda_expression")) =>
            {
                ("", Vec::new())
            }
            (None, None) => {
                let message = "`routine` must name a function, or be followed by one";
                out.diagnostics.push(directive.diagnostic(Fault::Wrong, 0..0, message));
                continue;
            }
        };
        routines.directives.extend(meant.into_iter().map(|index| (index, directive.clone())));
        if let Some(bound) = directive.argument(ClauseKind::Bind).map(|bound| bound.trim_matches('"')) {
            let lambda =
                next.filter(|_| name.is_empty()).and_then(|next| next.field("declarator")?.field("declarator"));
            routines.bound.insert(lambda.map_or(name.into(), |name| program.code(name)), bound.into());
            for index in named(bound) {
                routines
                    .directives
                    .entry(index)
                    .or_insert_with(|| implied_directive(program, placed.line.start, level_of(directive)));
            }
        }
    }

    let mut pending: Vec<_> = program.compute_constructs().filter_map(|placed| placed.statement).collect();
    pending.extend(routines.directives.keys().filter_map(|&index| functions[index].body));
    let mut seen = FxHashSet::default();
    while let Some(body) = pending.pop() {
        for name in callees(program, body).into_iter().filter(|name| seen.insert(name.clone())) {
            let lambdas =
                program.symbols.all.iter().filter(|symbol| symbol.name == name).filter_map(|it| it.initializer);
            pending.extend(lambdas.filter(|value| value.kind() == "lambda_expression"));
            let (all, is_plain) = (named(&name), |it: &Function| it.class.is_none() && whole(it) == it.node);
            let bodies: Vec<_> = all.iter().filter_map(|&index| functions[index].body).collect();
            // Which of several overloads is called is not known here; inlining finds it.
            let [body] = bodies[..] else { continue };
            pending.push(body);

            let loops = program.directives_in(body.byte_range()).iter().filter(|it| it.directive.kind == Kind::Loop);
            let level = loops.filter_map(|placed| level_of(placed.directive)).min();
            let is_host =
                program.directives_in(body.byte_range()).iter().any(|it| it.directive.kind.compute().is_some());
            let is_marked = all.iter().any(|index| routines.directives.contains_key(index));
            if !is_host && !is_marked && (level.is_some() || all.iter().all(|&index| is_plain(&functions[index]))) {
                routines
                    .directives
                    .extend(all.into_iter().map(|index| (index, implied_directive(program, body.start_byte(), level))));
            }
        }
    }
    let has_loops =
        |it: &Function| program.directives_in(it.node.byte_range()).iter().any(|it| it.directive.kind == Kind::Loop);
    let sharing =
        routines.directives.iter().filter(|(index, it)| level_of(it).is_some() && has_loops(&functions[**index]));
    routines.moved =
        sharing.filter_map(|(&index, _)| Some((index, methods::move_out(program, &functions[index])?))).collect();
    routines
}

/// What GCC is told of a routine.
pub(super) fn plain_directive(directive: &Directive) -> String {
    let level = LEVELS.iter().find(|(_, clause)| directive.has(*clause)).map_or("seq", |(_, clause)| clause.name());
    format!("#pragma acc routine {level}")
}

pub(super) fn mark_routines(program: &Program, routines: &Routines, out: &mut Output) {
    for (index, function) in program.symbols.functions.iter().enumerate() {
        let Some(directive) = routines.directives.get(&index).filter(|_| is_markable(function)) else { continue };
        // It reaches the device by inlining instead.
        if level_of(directive).is_none() && methods::is_used_by_its_class(program, function) {
            continue;
        }
        let start = start_of(program, whole(function));
        out.generate(program.text, start..start, &plain_directive(directive));
        if program.cpp && function.body.is_some() {
            let start = start_of(program, function.node);
            out.replace(start..start, "__attribute__((__flatten__)) ".into());
        }
    }
}

/// The bodies that device code may run. Of overloads any may be called, and so may every operator,
/// constructor and lambda.
fn reachable<'a>(program: &Program<'a>, routines: &Routines) -> Vec<Node<'a>> {
    let functions = &program.symbols.functions;
    let is_unnamed = |it: &Function| it.name.starts_with("operator") || it.class.as_ref() == Some(&it.name);
    let is_start =
        |&(index, function): &(usize, &Function)| routines.directives.contains_key(&index) || is_unnamed(function);
    let mut bodies: Vec<_> = functions.iter().enumerate().filter(is_start).filter_map(|(_, it)| it.body).collect();
    bodies.extend(program.root.descendants().into_iter().filter(|node| node.kind() == "lambda_expression"));
    let mut pending: Vec<_> =
        program.compute_constructs().filter_map(|it| it.statement).chain(bodies.clone()).collect();
    let mut seen = FxHashSet::default();
    while let Some(body) = pending.pop() {
        for name in callees(program, body).into_iter().filter(|name| seen.insert(name.clone())) {
            let found: Vec<_> = functions.iter().filter(|it| it.name == name).filter_map(|it| it.body).collect();
            pending.extend(&found);
            bodies.extend(found);
        }
    }
    bodies
}

/// C++ may work out a constant's value as the program starts, which the device's copy would miss.
fn is_known_before_the_run(program: &Program, value: Node) -> bool {
    let symbols = value.descendants().into_iter().filter_map(|node| program.symbol(node));
    let mut variables = symbols.map(|id| &program.symbols.all[id]).filter(|it| it.is_variable());
    let is_library =
        |name: &String| program.symbols.functions.iter().all(|it| it.name != *name) && is_pure(program, name, 0);
    !program.cpp || variables.all(|it| it.ty.is_constant()) && callees(program, value).iter().all(is_library)
}

/// The constants that routines read need no `declare` from the user: their values are compiled into the device code.
pub(super) fn declare_constants(program: &Program, routines: &Routines, out: &mut Output) {
    if routines.directives.is_empty() && program.compute_constructs().next().is_none() {
        return;
    }
    let nodes = reachable(program, routines).into_iter().flat_map(Syntax::descendants);
    let declared = program.visible_data(usize::MAX - 1).into_iter().map(|(id, ..)| id);
    let mut done: FxHashSet<_> = declared.map(|id| program.symbols.definition(id)).collect();
    for id in nodes.filter_map(|node| program.symbol(node)).map(|id| program.symbols.definition(id)) {
        let symbol = &program.symbols.all[id];
        let is_folded = program.cpp && (symbol.value.is_some() || symbol.constexpr && symbol.ty.layers.is_empty());
        let is_data = match &symbol.ty.base {
            Base::Record(name) => !program.cpp || name == "array" || program.symbols.records.contains_key(name),
            Base::Real(bytes) => *bytes <= 8,
            _ => true,
        };
        let is_constant = symbol.role == Role::Static && symbol.ty.is_constant() && is_data && !is_folded;
        let Some(value) = symbol.initializer.filter(|_| is_constant && done.insert(id)) else { continue };
        if !symbol.constexpr && !is_known_before_the_run(program, value) {
            continue;
        }
        let is_outside = |it: &Node| !matches!(it.kind(), "translation_unit" | "declaration_list");
        let holders: Vec<_> = std::iter::successors(value.parent(), Node::parent).take_while(is_outside).collect();
        if holders.iter().any(|it| matches!(it.kind(), "template_declaration" | "compound_statement")) {
            continue;
        }
        let classes =
            holders.iter().rev().filter(|it| it.kind().ends_with("_specifier")).filter_map(|it| it.field("name"));
        let mut name: String = classes.map(|class| program.code(class) + "::").collect();
        name +=
            &program.text.flat(symbol.at..symbol.at + program.text.source[symbol.at..].find(&symbol.name).unwrap_or(0));
        let last = holders.last().map_or(0, |outermost| outermost.end_byte() - 1);
        let end = last + program.text.source[last..].find(';').map_or(0, |at| at + 1);
        out.generate(program.text, end..end, &format!("#pragma acc declare create({name}{})", symbol.name));
    }
}

/// Before any attributes, which the tree does not hold.
fn start_of(program: &Program, node: Node) -> usize {
    let after = node.prev_sibling().map_or(0, |previous| previous.end_byte());
    let mut start = node.start_byte();
    for line in program.text.source[after..start].split_inclusive('\n').rev() {
        let code = line.trim();
        if !code.is_empty() && !code.starts_with("__") && !code.starts_with("_Complex") && !code.starts_with("((") {
            break;
        }
        start -= line.len();
    }
    start
}

pub(super) fn is_listed_pure(name: &str) -> bool {
    PURE.split(' ').any(|pure| pure == name)
}

/// Whether a call of `name` reads only its arguments, their targets and constants, and writes nothing.
pub(super) fn is_pure(program: &Program, name: &str, depth: usize) -> bool {
    let mut defined = program.symbols.functions.iter().filter(|it| it.name == name).filter_map(|it| it.body).peekable();
    if defined.peek().is_none() {
        let name = name.trim_start_matches("__builtin_");
        return is_listed_pure(name)
            || name.strip_suffix(['f', 'l']).is_some_and(is_listed_pure)
            || super::types::Type::arithmetic(name).is_some();
    }
    let is_harmless = |node: Node, body: Node| match program.symbol(node).map(|id| &program.symbols.all[id]) {
        Some(symbol) if symbol.is_variable() => {
            let is_value = !symbol.ty.reference || symbol.ty.constant;
            let is_written = || {
                body.descendants()
                    .into_iter()
                    .filter_map(syntax::target_of)
                    .map(|it| program.code(it))
                    .any(|code| super::text::words(&code).any(|word| code[word] == symbol.name))
            };
            let is_parameter = symbol.role == Role::Automatic && symbol.at < body.start_byte();
            match symbol.ty.shape() {
                // The caller counts on reads through a pointer. A structure may hold pointers too.
                Shape::Pointer => is_parameter && symbol.ty.constant && !is_written(),
                Shape::Record if is_parameter => is_value && !is_written(),
                shape => {
                    symbol.ty.is_constant()
                        || is_value && (symbol.role == Role::Automatic || shape == Shape::Scalar && !is_written())
                }
            }
        }
        _ => node.kind() != "this",
    };
    depth < MOST_CALL_DEPTH
        && defined.all(|body| {
            body.descendants().into_iter().all(|node| is_harmless(node, body))
                && callees(program, body).iter().all(|callee| callee == name || is_pure(program, callee, depth + 1))
        })
}
