//! Tells what one statement is. Fortran reserves no words, so an assignment is tried first.

use super::expr::{Argument, Cursor, Expr};
use super::tokens::{Token, is_in};
use super::tree::{Control, Counter, Jump, Kind, Nest, UnitKind};

pub enum Reading {
    Simple(Kind),
    Do {
        label: Option<u32>,
        control: Control,
    },
    /// The first statement of a construct, and its expressions.
    Opens(Nest, Vec<Argument>),
    /// `else`, `case` and their kin.
    Continues(Vec<Argument>),
    /// A one-line `if`, `where` or `forall`: the text of its head and of its action.
    Guards(Nest, Vec<Argument>, String, String),
    /// The word after `end`, perhaps empty.
    Ends(String),
    Contains,
    Interface,
    TypeDefinition,
    Uses(String),
}

const DECLARATIONS: &str = "allocatable asynchronous bind byte character class codimension common complex contiguous \
    data dimension double doublecomplex doubleprecision entry enum enumerator equivalence external final format generic \
    implicit import include integer intent intrinsic logical module namelist optional parameter pointer private \
    procedure protected public real record save sequence static target type value volatile";
const ENDED: &str = "associate blockdata block critical do forall function if interface module procedure program select \
    submodule subroutine type where";
const PROCEDURE_PREFIXES: &str = "attributes character class complex double doublecomplex doubleprecision elemental \
    impure integer logical module non_recursive precision pure real recursive type";

/// The construct's name, if it has one, and the statement.
pub fn read(text: &str) -> (Option<String>, Reading) {
    let mut cursor = Cursor::new(text);
    let name = if cursor.sees(1, ":") && !cursor.sees(2, ":") { cursor.name() } else { None };
    let start = 2 * usize::from(name.is_some());
    cursor.at = start;
    if let Some(assignment) = assignment(&mut cursor) {
        return (name, Reading::Simple(assignment));
    }
    let mut cursor = Cursor::new(text);
    cursor.at = start;
    let reading = keyword_statement(&mut cursor, text);
    (name, reading.unwrap_or_else(|| Reading::Simple(Kind::Other(names_in(text)))))
}

/// The kind and name of the program unit that the statement starts, where one can start.
pub fn unit_head(text: &str) -> Option<(UnitKind, String)> {
    let mut cursor = Cursor::new(text);
    if assignment(&mut cursor).is_some() {
        return None;
    }
    cursor.at = 0;
    if cursor.take_pair("block", "data") {
        return Some((UnitKind::BlockData, String::new()));
    }
    loop {
        let kind = match cursor.name()?.as_str() {
            "program" => UnitKind::Program,
            "subroutine" | "function" => UnitKind::Procedure,
            "module" if cursor.peek(1).is_none() => UnitKind::Module,
            "module" if cursor.take("procedure") => UnitKind::Procedure,
            "submodule" => cursor.list().map(|_| UnitKind::Module)?,
            prefix if is_in(PROCEDURE_PREFIXES, prefix) => {
                if cursor.take("*") && !cursor.sees(0, "(") {
                    cursor.at += 1;
                } else if cursor.sees(0, "(") {
                    cursor.list()?;
                }
                continue;
            }
            _ => return None,
        };
        return Some((kind, cursor.name()?));
    }
}

fn assignment(cursor: &mut Cursor) -> Option<Kind> {
    let target = cursor.reference()?;
    let is_pointer = cursor.take("=>");
    let value = (is_pointer || cursor.take("=")).then(|| cursor.expression())?.filter(|_| cursor.is_at_end())?;
    Some(if is_pointer { Kind::Changes(vec![target], vec![value]) } else { Kind::Assignment { target, value } })
}

/// The first word of CUDA Fortran in the statement: an attribute such as `device`, or a launch's chevrons.
pub fn cuda_extension(text: &str) -> Option<&'static str> {
    let mut cursor = Cursor::new(text);
    let is_declaration = text.contains("::") && matches!(read(text).1, Reading::Simple(Kind::Declaration));
    if cursor.sees(0, "attributes") && cursor.sees(1, "(") && assignment(&mut Cursor::new(text)).is_none() {
        return Some("attributes");
    }
    while !(cursor.is_at_end() || is_declaration && cursor.sees(0, ":") && cursor.sees(1, ":")) {
        let is_attribute = |word: &&str| is_declaration && cursor.sees(0, ",") && cursor.sees(1, word);
        let found = ["device", "managed", "pinned", "constant", "shared"].into_iter().find(is_attribute);
        if found.is_some() || (0..3).all(|ahead| cursor.sees(ahead, "<")) {
            return found.or(Some("<<<"));
        }
        if !(is_declaration && cursor.sees(0, "(") && cursor.list().is_some()) {
            cursor.at += 1;
        }
    }
    None
}

pub fn is_concurrent_loop(text: &str) -> bool {
    text.to_ascii_lowercase().contains("concurrent")
        && matches!(read(text).1, Reading::Do { control: Control::Concurrent(..), .. })
}

/// All that can be said of a statement that is not understood.
pub fn names_in(text: &str) -> Vec<Expr> {
    let mut cursor = Cursor::new(text);
    let mut names = Vec::new();
    while !cursor.is_at_end() {
        if let (false, Some(Token::Name(name))) = (cursor.sees(0, "%"), cursor.peek(1)) {
            names.push(Expr::name(name));
        }
        cursor.at += 1;
    }
    names
}

/// Those of a `go to`, plain or computed, or of an arithmetic `if`.
fn labels(cursor: &Cursor) -> Vec<u32> {
    let list = cursor.rest().split(')').next().unwrap_or_default();
    list.split(['(', ',']).filter_map(|label| label.trim().parse().ok()).collect()
}

fn values(arguments: Vec<Argument>) -> Vec<Expr> {
    arguments.into_iter().map(|argument| argument.value).collect()
}

fn keyword_statement(cursor: &mut Cursor, text: &str) -> Option<Reading> {
    let optional_list = |cursor: &mut Cursor| if cursor.sees(0, "(") { cursor.list() } else { Some(Vec::new()) };
    if cursor.take_pair("else", "if") || cursor.take_pair("else", "where") || cursor.take("else") || cursor.take("case")
    {
        return optional_list(cursor).map(Reading::Continues);
    }
    let guards_type = cursor.take_pair("type", "is") && cursor.sees(0, "(")
        || cursor.take_pair("class", "is")
        || cursor.take_pair("class", "default")
        || cursor.take("rank");
    if guards_type {
        return Some(Reading::Continues(Vec::new()));
    }
    for (word, nest) in [("case", Nest::Select), ("type", Nest::SelectType), ("rank", Nest::SelectType)] {
        if cursor.take_pair("select", word) {
            return Some(Reading::Opens(nest, cursor.list()?));
        }
    }
    if cursor.take_pair("go", "to") {
        let labels = labels(cursor);
        let selector = cursor.sees(0, "(").then(|| cursor.list()).flatten().and_then(|_| {
            cursor.take(",");
            cursor.expression()
        });
        return Some(Reading::Simple(Kind::Jump(
            Jump::GoTo(labels),
            selector.map_or_else(|| names_in(text), |it| vec![it]),
        )));
    }
    if cursor.take_pair("error", "stop") || cursor.take("stop") {
        return Some(Reading::Simple(Kind::Changes(Vec::new(), cursor.expression().into_iter().collect())));
    }
    let word = cursor.name()?;
    Some(Reading::Simple(match word.as_str() {
        "do" => return do_statement(cursor),
        "if" | "where" | "forall" => return guard(&word, cursor, text),
        "block" => return Some(Reading::Opens(Nest::Block, Vec::new())),
        "critical" => return Some(Reading::Opens(Nest::Critical, Vec::new())),
        "associate" => return Some(Reading::Opens(Nest::Associate, cursor.list()?)),
        "contains" => return Some(Reading::Contains),
        "interface" | "abstract" => return Some(Reading::Interface),
        "type" if !cursor.sees(0, "(") => return Some(Reading::TypeDefinition),
        "use" => {
            cursor.at += 2 * usize::from(cursor.sees(0, ","));
            while cursor.take(":") {}
            return cursor.name().map(Reading::Uses);
        }
        "call" => Kind::Call(cursor.reference().filter(|_| cursor.is_at_end())?),
        "allocate" | "deallocate" | "nullify" => {
            cursor.take("(").then(|| cursor.type_name())?;
            let (objects, options) = cursor.items(")")?.into_iter().partition(|item| item.keyword.is_none());
            match word.as_str() {
                "allocate" => Kind::Allocate(values(objects), options),
                "deallocate" => Kind::Deallocate(values(objects), options),
                _ => Kind::Changes(values(objects), Vec::new()),
            }
        }
        "print" | "write" => {
            let mut items = if word == "write" { values(cursor.list()?) } else { vec![cursor.expression()?] };
            let control: Vec<_> = items.iter().map(Expr::to_string).collect();
            let is_listing = matches!(control.join(",").as_str(), "*,*" | "6,*") || word == "print" && control == ["*"];
            items.retain(|_| !is_listing);
            while !cursor.is_at_end() {
                cursor.take(",");
                items.push(cursor.expression()?);
            }
            Kind::Transfer { is_listing, items }
        }
        "read" | "open" | "close" | "inquire" | "rewind" | "backspace" | "flush" => {
            Kind::Transfer { is_listing: false, items: names_in(text) }
        }
        "exit" => Kind::Jump(Jump::Exit(cursor.name()), Vec::new()),
        "cycle" => Kind::Jump(Jump::Cycle(cursor.name()), Vec::new()),
        "return" => Kind::Jump(Jump::Return, Vec::new()),
        "endenum" => Kind::Declaration,
        "end" if cursor.sees(0, "enum") => Kind::Declaration,
        _ if is_in(DECLARATIONS, &word) => Kind::Declaration,
        _ => {
            let ended = word.strip_prefix("end")?;
            let ended = if ended.is_empty() { cursor.name().unwrap_or_default() } else { ended.into() };
            let ended = if ended == "block" && cursor.sees(0, "data") { "blockdata".into() } else { ended };
            return (ended.is_empty() || is_in(ENDED, &ended)).then_some(Reading::Ends(ended));
        }
    }))
}

fn guard(word: &str, cursor: &mut Cursor, text: &str) -> Option<Reading> {
    let (nest, arguments) = match word {
        "if" => (Nest::If, cursor.list()?),
        "where" => (Nest::Where, cursor.list()?),
        _ => (Nest::Forall, concurrent_head(cursor)?),
    };
    if cursor.is_at_end() || cursor.sees(0, "then") && cursor.peek(1).is_none() {
        return Some(Reading::Opens(nest, arguments));
    }
    if matches!(cursor.peek(0), Some(Token::Literal(_))) {
        return Some(Reading::Simple(Kind::Jump(Jump::GoTo(labels(cursor)), values(arguments))));
    }
    let action = cursor.rest();
    Some(Reading::Guards(nest, arguments, text[..text.len() - action.len()].into(), action.into()))
}

fn concurrent_head(cursor: &mut Cursor) -> Option<Vec<Argument>> {
    cursor.take("(").then(|| cursor.type_name())?;
    cursor.items(")")
}

fn do_statement(cursor: &mut Cursor) -> Option<Reading> {
    let label = if let Some(Token::Literal(label)) = cursor.peek(0) { label.parse().ok() } else { None };
    cursor.at += usize::from(label.is_some());
    cursor.take(",");
    let control = match cursor.name() {
        None => Control::Forever,
        Some(variable) if cursor.take("=") => {
            let first = cursor.expression()?;
            let last = cursor.take(",").then(|| cursor.expression())??;
            let step = if cursor.take(",") { Some(cursor.expression()?) } else { None };
            Control::Counted(Counter { variable, first, last, step })
        }
        Some(word) if word == "while" => Control::While(cursor.expression()?),
        Some(_) => Control::Concurrent(concurrent_head(cursor)?, cursor.rest().into()),
    };
    Some(Reading::Do { label, control })
}
