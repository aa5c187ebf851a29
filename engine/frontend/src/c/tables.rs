//! A routine's local array with a long list of values. GCC keeps the list in a constant of its own, and then refuses it
//! in device code for want of a `declare`. So the source is rewritten to keep the list in a `static`, which needs none.

use super::declarations::names_of;
use super::program::{Output, Program};
use super::routines::Routines;
use super::syntax::{Syntax, declaration_parts};
use super::text::has_word;
use tree_sitter::Node;

/// `None` if there is no such array.
pub(super) fn make_static(program: &Program, routines: &Routines) -> Option<String> {
    let (pooled, mut out) = (program.facts?.set_from_constant_pool(), Output::default());
    let is_pooled = |declarator: &Node| {
        declarator.field("value").is_some_and(|it| it.kind() == "initializer_list")
            && names_of(*declarator).0.iter().any(|name| pooled.contains(program.code(*name).as_str()))
    };
    for function in
        routines.directives.keys().map(|&index| &program.declarations.functions[index]).filter(|_| !pooled.is_empty())
    {
        let is_constexpr = function.node.parts().iter().any(|it| program.code(*it) == "constexpr");
        let declarations = function.body.filter(|_| !is_constexpr).into_iter().flat_map(Syntax::descendants);
        for declaration in
            declarations.filter(|it| it.kind() == "declaration" && it.fields("declarator").iter().any(is_pooled))
        {
            let specifiers = program.text.flat(declaration_parts(declaration, declaration)[0].clone());
            // A namesake in another function may be the one that GCC has pooled.
            let is_fixed = |name: Node| {
                let (word, declarations) = (program.code(name), &program.declarations);
                let outer = || declarations.declarators(&word).iter().find(|it| it.end.is_none()).copied();
                declarations.in_scope(&word, name.start_byte()).or_else(outer).is_none_or(|it| {
                    let mut parts = it.node.field("value").into_iter().flat_map(Syntax::descendants);
                    it.node.field("value").is_some()
                        && (it.end.is_none() || parts.all(|it| it.kind() != "identifier"))
                        && ["const", "constexpr"].iter().any(|word| has_word(&program.code(it.declaration), word))
                })
            };
            let is_literal = |it: &Node| {
                it.field("value")
                    .into_iter()
                    .flat_map(Syntax::descendants)
                    .all(|name| name.kind() != "identifier" || is_fixed(name))
            };
            if has_word(&specifiers, "static") || specifiers.contains('{') {
                continue;
            }
            let rewritten = |declarator: Node| {
                let [_, before, after] = declaration_parts(declaration, declarator).map(|it| program.text.flat(it));
                let is_constant =
                    before.is_empty() && ["const", "constexpr"].iter().any(|word| has_word(&specifiers, word));
                match declarator.field("value").filter(|_| is_pooled(&declarator) && is_literal(&declarator)) {
                    None => format!("{specifiers} {}; ", program.code(declarator)),
                    Some(_) if is_constant => format!("static {specifiers} {}; ", program.code(declarator)),
                    Some(values) => {
                        let (list, name) =
                            (format!("accscope_list_{}", values.start_byte()), program.code(names_of(declarator).0[0]));
                        format!(
                            "static {specifiers} {before}{list}{after} = {}; __typeof__({list}) {name}; \
                             __builtin_memcpy((void *)&{name}, &{list}, sizeof {name}); ",
                            program.code(values)
                        )
                    }
                }
            };
            if declaration.fields("declarator").iter().any(|it| is_pooled(it) && is_literal(it)) {
                let code = String::from_iter(declaration.fields("declarator").into_iter().map(rewritten));
                out.replace(declaration.byte_range(), code + &program.text.resume(declaration.end_byte()));
            }
        }
    }
    (!out.is_unchanged()).then(|| out.apply(program.text.source))
}
