//! Finds the functions that device code calls, and has GCC compile them for the device.

use super::declarations::{Function, names_of};
use super::methods::{self, Moved, STAYS_A_CALL, callees};
use super::program::{Output, Program};
use super::syntax::{self, Syntax};

use crate::Fault;
use crate::directive::{self, ClauseKind, Directive, Kind, Spelling};
use crate::ir::Level;
use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node;

#[derive(Default)]
pub(super) struct Routines {
    /// By index into the program's functions: the `routine` directive, written or implied.
    pub directives: FxHashMap<usize, Directive>,

    /// The member functions that are defined anew after their classes.
    pub moved: FxHashMap<usize, Moved>,
    /// The names that device code calls in place of others.
    pub bound: FxHashMap<String, String>,
    /// Lambdas are inlined, so these cannot share out their loops.
    pub gang_lambdas: Vec<(String, Directive)>,
}

impl Routines {
    /// The outermost level among the overloads of `name`. Unless `may_share`, the call is known to be of one that is
    /// defined here with no directives in it.
    pub fn level(&self, program: &Program, name: &str, may_share: bool) -> Option<Level> {
        let is_plain = |index: &&usize| {
            let body = program.declarations.functions[**index].body;
            body.is_some_and(|body| program.directives_in(body.byte_range()).is_empty())
        };

        let all = program.declarations.called(name);
        let is_narrowed = !may_share && all.iter().any(|index| is_plain(&index));
        let named = all.iter().filter(|index| !is_narrowed || is_plain(index));
        named.filter_map(|&index| self.kept_level(program, index)).min()
    }

    /// The name and the level of the routine whose body starts with this marker.
    pub fn starting_with(&self, program: &Program, marker: &str) -> Option<(String, Level)> {
        let functions = &program.declarations.functions;
        let is_it =
            |index: &&usize| super::probes::Point::StretchStart.at(functions[**index].node.start_byte()) == marker;
        let index = *self.directives.keys().find(is_it)?;
        Some((functions[index].name.clone(), self.kept_level(program, index)?))
    }

    fn kept_level(&self, program: &Program, index: usize) -> Option<Level> {
        let is_kept = is_markable(&program.declarations.functions[index]) || self.moved.contains_key(&index);
        Level::of(self.directives.get(&index)?).filter(|_| is_kept)
    }
}

pub(super) fn implied_directive(program: &Program, at: usize, level: Option<Level>) -> Directive {
    let level = Level::word(level);
    let directive = directive::parse(&format!("routine {level}"), Spelling::C, program.text.location(at));
    directive.expect("it is a directive").under(program.settings, Spelling::C)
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

/// No inlining brings all of such a function to the device.
fn calls_itself(program: &Program, function: &Function) -> bool {
    let calls = function.body.into_iter().flat_map(Syntax::descendants).filter(|it| it.kind() == "call_expression");
    let mut callees = calls.filter_map(|call| Some(program.code(call.field("function")?)));
    callees.any(|callee| callee.trim_start_matches("this->") == function.name)
}

/// `same` declare the function in its own words. A definition may spell a type or the scope otherwise, and its `loop`
/// directives then show that it is the routine.
fn definitions(program: &Program, function: &Function, mut same: Vec<usize>) -> Vec<usize> {
    let functions = &program.declarations.functions;
    let is_definition = |index: &usize| {
        let other = &functions[*index];
        let kinds = || program.directives_in(other.node.byte_range()).iter().map(|it| it.directive.kind);
        other.parameters.len() == function.parameters.len()
            && (function.class.is_none() && is_markable(other) || other.class == function.class)
            && kinds().any(|kind| kind == Kind::Loop)
            && kinds().all(|kind| kind.compute().is_none())
    };
    if same.iter().all(|&index| functions[index].body.is_none()) {
        same.extend(program.declarations.called(&function.name).iter().copied().filter(is_definition));
    }
    same
}

pub(super) fn find_routines(program: &Program, out: &mut Output) -> Routines {
    let (functions, mut routines) = (&program.declarations.functions, Routines::default());
    let named = |name: &str| program.declarations.called(name).to_vec();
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
                (
                    function.name.as_str(),
                    definitions(program, function, named(&function.name).into_iter().filter(same).collect()),
                )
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
        let lambda = next.filter(|_| name.is_empty()).and_then(|next| next.field("declarator")?.field("declarator"));
        routines
            .gang_lambdas
            .extend(lambda.filter(|_| directive.has(ClauseKind::Gang)).map(|it| (program.code(it), directive.clone())));
        if let Some(bound) = directive.argument(ClauseKind::Bind).map(|bound| bound.trim_matches('"')) {
            routines.bound.insert(lambda.map_or(name.into(), |name| program.code(name)), bound.into());
            for index in named(bound) {
                routines
                    .directives
                    .entry(index)
                    .or_insert_with(|| implied_directive(program, placed.line.start, Level::of(directive)));
            }
        }
    }

    let mut pending: Vec<_> = program.compute_constructs().filter_map(|placed| placed.statement).collect();
    pending.extend(routines.directives.keys().filter_map(|&index| functions[index].body));
    let mut seen = FxHashSet::default();
    while let Some(body) = pending.pop() {
        for name in callees(program, body).into_iter().filter(|name| seen.insert(name.clone())) {
            let lambdas = program.declarations.declarators(&name).iter().filter_map(|it| it.node.field("value"));
            pending.extend(lambdas.filter(|value| value.kind() == "lambda_expression"));
            let (all, is_plain) = (named(&name), |it: &Function| it.class.is_none() && whole(it) == it.node);
            let bodies: Vec<_> = all.iter().filter_map(|&index| functions[index].body).collect();
            // Which of several overloads is called is not known here; inlining finds it.
            let [body] = bodies[..] else { continue };
            pending.push(body);

            let loops = program.directives_in(body.byte_range()).iter().filter(|it| it.directive.kind == Kind::Loop);
            let level = loops.filter_map(|placed| Level::of(placed.directive)).min();
            let is_host =
                program.directives_in(body.byte_range()).iter().any(|it| it.directive.kind.compute().is_some());
            let is_marked = all.iter().any(|index| routines.directives.contains_key(index));
            if !is_host
                && !is_marked
                && (level.is_some()
                    || all.iter().all(|&index| is_plain(&functions[index]))
                    || all.iter().any(|&index| calls_itself(program, &functions[index])))
            {
                routines
                    .directives
                    .extend(all.into_iter().map(|index| (index, implied_directive(program, body.start_byte(), level))));
            }
        }
    }
    let has_loops =
        |it: &Function| program.directives_in(it.node.byte_range()).iter().any(|it| it.directive.kind == Kind::Loop);
    let not_inlined = routines.directives.iter().filter(|(index, it)| {
        Level::of(it).is_some() && has_loops(&functions[**index]) || calls_itself(program, &functions[**index])
    });
    routines.moved =
        not_inlined.filter_map(|(&index, _)| Some((index, methods::move_out(program, &functions[index])?))).collect();
    routines
}

/// What GCC is told of a routine.
pub(super) fn plain_directive(directive: &Directive) -> String {
    format!("#pragma acc routine {}", Level::word(Level::of(directive)))
}

pub(super) fn mark_routines(program: &Program, routines: &Routines, out: &mut Output) {
    let functions = program.declarations.functions.iter().enumerate();
    let all = functions.filter_map(|(index, function)| Some((function, routines.directives.get(&index)?)));
    let (markable, others): (Vec<_>, Vec<_>) = all.partition(|(function, _)| is_markable(function));
    // These come first, so that none parts another function from its directive.
    for (function, directive) in others {
        mark_prototype(program, function, directive, out);
    }
    for (function, directive) in markable {
        // It reaches the device by inlining instead.
        if Level::of(directive).is_none()
            && methods::is_used_before(program, function)
            && !calls_itself(program, function)
        {
            continue;
        }
        let start = start_of(program, whole(function));
        out.generate(program.text, start..start, &plain_directive(directive));
        if function.body.is_some() {
            let start = start_of(program, function.node);
            let attributes =
                [(program.cpp, "__attribute__((__flatten__)) "), (Level::of(directive).is_some(), STAYS_A_CALL)];
            out.replace(
                start..start,
                attributes.into_iter().filter_map(|(applies, it)| applies.then_some(it)).collect(),
            );
        }
    }
}

/// In C, a prototype that stands in a block or beside others is repeated where GCC takes the directive.
fn mark_prototype(program: &Program, function: &Function, directive: &Directive, out: &mut Output) -> Option<()> {
    let is_own = |it: &Node| names_of(*it).0.iter().any(|name| program.code(*name) == function.name);
    let declarator = function
        .node
        .fields("declarator")
        .into_iter()
        .find(is_own)
        .filter(|_| !program.cpp && function.node.kind() == "declaration")?;
    let mut namesakes =
        program.declarations.called(&function.name).iter().map(|&it| &program.declarations.functions[it]);
    (!namesakes.any(|it| it.node.start_byte() < function.node.start_byte() && is_markable(it))).then_some(())?;
    let specifiers = program.text.flat(super::syntax::declaration_parts(function.node, declarator)[0].clone());
    let around = program.declarations.function_at(function.node.start_byte());
    let start = start_of(program, around.map_or(function.node, |it| it.node));
    let prototype = format!("{}\n{specifiers} {};", plain_directive(directive), program.code(declarator));
    out.generate(program.text, start..start, &prototype);
    Some(())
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
