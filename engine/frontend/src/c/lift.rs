//! Lifts the directives out of the text, and parses the user's code without them.

use super::declarations::Declarations;
use super::syntax::Syntax;
use super::text::{self, Text};
use crate::directive::{self, Directive, Kind, Spelling};
use crate::{Diagnostics, Language};
use std::ops::Range;
use tree_sitter::{Node, Parser, Point, Tree};

const MOST_MACRO_DEPTH: usize = 16;
const LONGEST_EXPANSION: usize = 1 << 16;

pub(super) struct Lifted {
    pub directive: Directive,
    /// The `#pragma` line.
    pub range: Range<usize>,
}

pub(super) fn lift_directives(text: &Text) -> Result<Vec<Lifted>, Diagnostics> {
    let (mut lifted, mut errors) = (Vec::new(), Diagnostics::default());
    for range in &text.pragmas {
        let written = text::directive_text(&text.source[range.clone()]).unwrap_or_default().trim_start();
        // GCC expands macros only in the directives that it knows.
        let written = match written.split_once(|c| !text::is_word(c)) {
            Some((name @ ("set" | "init" | "shutdown"), rest)) => {
                format!("{name} {}", expand_macros(rest, &text.source[..range.start], MOST_MACRO_DEPTH))
            }
            _ => written.into(),
        };
        match directive::parse(&written, Spelling::C, text.location(range.start)) {
            Ok(directive) => lifted.push(Lifted { directive, range: range.clone() }),
            Err(found) => errors.0.extend(found.0),
        }
    }
    if errors.is_empty() { Ok(lifted) } else { Err(errors) }
}

/// Object-like macros, from the `#define` lines that `-dD` leaves in the text.
fn expand_macros(code: &str, before: &str, depth: usize) -> String {
    let (mut expanded, mut done) = (String::new(), 0);
    for word in text::names(code).filter(|_| depth > 0) {
        let name = &code[word.clone()];
        let definition = format!("\n#define {name} ");
        let Some(at) = before.rfind(&definition).filter(|at| !before[*at..].contains(&format!("\n#undef {name}\n")))
        else {
            continue;
        };
        let value = before[at + definition.len()..].lines().next().unwrap_or_default();
        if expanded.len() < LONGEST_EXPANSION && text::names(value).all(|inner| &value[inner] != name) {
            expanded += &code[done..word.start];
            expanded += &expand_macros(value, before, depth - 1);
            done = word.end;
        }
    }
    expanded + &code[done..]
}

/// The tree's offsets are those of the text. System headers are skipped, a directive that stands alone reads as an
/// empty statement, and GNU words that the grammars stumble on are hidden.
pub(super) fn parse(text: &Text, lifted: &[Lifted], language: Language) -> Tree {
    let mut plain = text.source.as_bytes().to_vec();
    let mut ranges = Vec::new();
    for (bytes, rows) in text.user_runs() {
        let mut start = bytes.start;
        for line in text.source[bytes.clone()].split_inclusive('\n') {
            if line.trim_start().starts_with('#') {
                plain[start..start + line.trim_end().len()].fill(b' ');
            }
            start += line.len();
        }
        hide_extensions(&mut plain[bytes.clone()]);
        let (start_point, end_point) = (Point::new(rows.start, 0), Point::new(rows.end, 0));
        ranges.push(tree_sitter::Range { start_byte: bytes.start, end_byte: bytes.end, start_point, end_point });
    }
    for Lifted { directive, range } in lifted {
        if is_statement(directive) {
            plain[range.end - 1] = b';';
        }
    }
    let grammar = if language == Language::Cpp { tree_sitter_cpp::LANGUAGE } else { tree_sitter_c::LANGUAGE };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).expect("the grammar is built with this tree-sitter");
    parser.set_included_ranges(&ranges).expect("the runs are in order");
    let mut parse = |plain: &[u8]| parser.parse(plain, None).expect("the parser has a language and no time limit");
    let tree = parse(&plain);
    let comparisons = false_templates(text, tree.root_node());
    comparisons.iter().for_each(|&at| plain[at] = b'^');
    if comparisons.is_empty() { tree } else { parse(&plain) }
}

/// Where the `<` stands in each `low < x && y > (z)` that the grammar has taken for a template's arguments.
fn false_templates(text: &Text, root: Node) -> Vec<usize> {
    let is_logical =
        |it: &Node| matches!(it.operator(), "&&" | "||" | "&" | "|") || it.kind() == "conditional_expression";
    let mut lists = root.descendants();
    let code = |node: Node| &text.source[node.byte_range()];
    let enumerators =
        Vec::from_iter(lists.iter().filter(|it| it.kind() == "enumerator").filter_map(|it| it.field("name")).map(code));
    lists.retain(|it| it.kind() == "template_argument_list" && it.parts().iter().any(is_logical));
    let Some(declarations) = lists.first().map(|_| Declarations::find(text, root)) else { return Vec::new() };
    let follows_variable = |list: &Node| {
        let name = list.prev_sibling().map_or("", code);
        let named = declarations.declarators(name);
        (!named.is_empty() || enumerators.contains(&name))
            && declarations.called(name).is_empty()
            && named.iter().all(|it| it.declaration.parent().is_none_or(|it| it.kind() != "template_declaration"))
    };
    lists.into_iter().filter(follows_variable).map(|it| it.start_byte()).collect()
}

pub(super) fn is_statement(directive: &Directive) -> bool {
    !directive.kind.is_construct() && !matches!(directive.kind, Kind::Routine | Kind::Declare | Kind::Cache)
}

fn hide_extensions(bytes: &mut [u8]) {
    let code = String::from_utf8_lossy(bytes).into_owned();
    for word in text::words(&code) {
        let with_arguments = || {
            let open = word.end + code[word.end..].len() - code[word.end..].trim_start().len();
            let mut depth = 0i32;
            let close = code[open..].bytes().position(|byte| {
                depth += i32::from(byte == b'(') - i32::from(byte == b')');
                depth == 0
            });
            close.filter(|_| code[open..].starts_with('(')).map_or(word.clone(), |close| word.start..open + close + 1)
        };
        // A statement must still start where it does, since a marker will stand there.
        let is_first = || code[..word.start].trim_end().ends_with([';', '{', '}', ')']);
        let is_before_word = |end: usize| code[end..].trim_start().starts_with(text::is_word);
        let stand_in =
            |bytes: &mut [u8], with: &str| bytes.copy_from_slice(format!("{with:0$}", bytes.len()).as_bytes());
        match &code[word.clone()] {
            _ if bytes[word.start] != code.as_bytes()[word.start] => {}
            "__real__" | "__imag__" => stand_in(&mut bytes[word.clone()], if is_first() { "*" } else { "~" }),
            "_Complex" | "__complex__" => stand_in(&mut bytes[word], "volatile"),
            "__attribute__" | "_Alignas"
                if is_first()
                    && is_before_word(with_arguments().end)
                    && !code[..word.start].trim_end().ends_with([')', '}']) =>
            {
                stand_in(&mut bytes[with_arguments()], "volatile")
            }
            "operator" if is_first() && code[word.end..].starts_with("()(") => bytes[word.end..][..2].fill(b'_'),
            "__builtin_offsetof" => bytes[with_arguments()].fill(b'1'),
            "__attribute__" | "__attribute" | "_Alignas" => bytes[with_arguments()].fill(b' '),
            "__extension__" | "__inline" | "__restrict" | "__restrict__" => bytes[word].fill(b' '),
            // It reads as the name of a type that nothing defines.
            "__typeof__" | "__typeof" | "typeof" => bytes[with_arguments()].fill(b'_'),
            // An imaginary number.
            number
                if number.starts_with(|c: char| c.is_ascii_digit())
                    && number.contains('i')
                    && !number.contains('_') =>
            {
                bytes[word].fill(b'1')
            }
            _ => {}
        }
    }
}
