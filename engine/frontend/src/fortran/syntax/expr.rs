//! Expressions: their tree, how they are read, and how they are written back.

use super::DEEPEST_NESTING;
use super::tokens::{Token, tokenize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Literal(String),
    /// A variable or a function reference: `a`, `f(x)`, `grid%cell(i)%name(1:3)`.
    Reference(Vec<Part>),
    Unary(String, Box<Expr>),
    Binary(Box<Expr>, String, Box<Expr>),
    /// Parentheses around an expression, a complex constant or an implied do.
    Group(Vec<Argument>),
    /// An array constructor, and the type that it names.
    Constructor(Option<Box<Expr>>, Vec<Argument>),
    /// The lower bound, upper bound and stride of a section.
    Range(Box<[Option<Expr>; 3]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub name: String,
    /// Subscripts or arguments, and then perhaps a substring.
    pub lists: Vec<Vec<Argument>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    pub keyword: Option<String>,
    pub value: Expr,
}

impl From<Expr> for Argument {
    fn from(value: Expr) -> Argument {
        Argument { keyword: None, value }
    }
}

impl Expr {
    pub fn parse(text: &str) -> Option<Expr> {
        let mut cursor = Cursor::new(text);
        cursor.expression().filter(|_| cursor.is_at_end())
    }

    /// For text that the front end put together from expressions.
    pub fn generated(text: &str) -> Expr {
        Expr::parse(text).unwrap_or_else(|| Expr::Literal(text.into()))
    }

    pub fn name(name: &str) -> Expr {
        Expr::Reference(vec![Part { name: name.into(), lists: Vec::new() }])
    }

    pub fn parts(&self) -> &[Part] {
        if let Expr::Reference(parts) = self { parts } else { &[] }
    }

    /// The first name of a reference.
    pub fn root(&self) -> Option<&str> {
        self.parts().first().map(|part| part.name.as_str())
    }

    pub fn as_name(&self) -> Option<&str> {
        match self.parts() {
            [part] if part.lists.is_empty() => Some(&part.name),
            _ => None,
        }
    }

    /// `name(arguments)`, which may as well be an array element.
    pub fn as_call(&self) -> Option<(&str, &[Argument])> {
        match self.parts() {
            [Part { name, lists }] if lists.len() == 1 => Some((name, &lists[0])),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        match self.bare() {
            Expr::Literal(text) => text.split('_').next()?.parse().ok(),
            Expr::Unary(sign, operand) if sign == "-" => operand.as_integer()?.checked_neg(),
            _ => None,
        }
    }

    /// Without the parentheses around it.
    pub fn bare(&self) -> &Expr {
        match self {
            Expr::Group(inner) if inner.len() == 1 => inner[0].value.bare(),
            other => other,
        }
    }

    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Expr::Literal(_) => Vec::new(),
            Expr::Reference(parts) => parts.iter().flat_map(|part| &part.lists).flatten().map(|a| &a.value).collect(),
            Expr::Unary(_, operand) => vec![operand],
            Expr::Binary(left, _, right) => vec![left, right],
            Expr::Group(items) | Expr::Constructor(_, items) => items.iter().map(|item| &item.value).collect(),
            Expr::Range(bounds) => bounds.iter().flatten().collect(),
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Expr::Literal(_) => Vec::new(),
            Expr::Reference(parts) => {
                parts.iter_mut().flat_map(|part| &mut part.lists).flatten().map(|a| &mut a.value).collect()
            }
            Expr::Unary(_, operand) => vec![operand],
            Expr::Binary(left, _, right) => vec![left, right],
            Expr::Group(items) | Expr::Constructor(_, items) => items.iter_mut().map(|item| &mut item.value).collect(),
            Expr::Range(bounds) => bounds.iter_mut().flatten().collect(),
        }
    }

    /// Itself and everything in it, outermost first.
    pub fn descendants(&self) -> impl Iterator<Item = &Expr> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            let next = waiting.pop()?;
            waiting.extend(next.children().into_iter().rev());
            Some(next)
        })
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.descendants().any(|expr| expr.root() == Some(name))
    }
}

fn write_list(out: &mut fmt::Formatter, items: &[Argument]) -> fmt::Result {
    items.iter().enumerate().try_for_each(|(index, item)| write!(out, "{}{item}", if index > 0 { "," } else { "" }))
}

impl fmt::Display for Argument {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.keyword.iter().try_for_each(|keyword| write!(out, "{keyword}="))?;
        self.value.fmt(out)
    }
}

impl fmt::Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)?;
        self.lists.iter().try_for_each(|list| out.write_str("(").and(write_list(out, list)).and(out.write_str(")")))
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Expr::Literal(text) => out.write_str(text),
            Expr::Reference(parts) => (parts.iter().enumerate())
                .try_for_each(|(at, part)| write!(out, "{}{part}", if at > 0 { "%" } else { "" })),
            Expr::Unary(operator, operand) => write!(out, "{operator}{operand}"),
            Expr::Binary(left, operator, right) if operator.starts_with('.') => {
                write!(out, "{left} {operator} {right}")
            }
            Expr::Binary(left, operator, right) => write!(out, "{left}{operator}{right}"),
            Expr::Group(items) => out.write_str("(").and(write_list(out, items)).and(out.write_str(")")),
            Expr::Constructor(named, items) => {
                out.write_str("[")?;
                named.iter().try_for_each(|named| write!(out, "{named}::"))?;
                write_list(out, items).and(out.write_str("]"))
            }
            Expr::Range(bounds) => {
                let [lower, upper, stride] = &**bounds;
                lower.iter().try_for_each(|lower| lower.fmt(out))?;
                out.write_str(":")?;
                upper.iter().try_for_each(|upper| upper.fmt(out))?;
                stride.iter().try_for_each(|stride| write!(out, ":{stride}"))
            }
        }
    }
}

fn binding_power(operator: &str) -> Option<u8> {
    Some(match operator {
        "**" => 10,
        "*" | "/" => 9,
        "+" | "-" => 8,
        "//" => 7,
        "==" | "/=" | "<" | "<=" | ">" | ">=" => 6,
        ".and." => 4,
        ".or." => 3,
        ".eqv." | ".neqv." => 2,
        defined if defined.len() > 2 && defined != ".not." => 1,
        _ => return None,
    })
}

/// A place in one statement. A method that returns `None` leaves it anywhere.
pub(super) struct Cursor<'a> {
    text: &'a str,
    tokens: Vec<(Token, usize)>,
    pub at: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Cursor<'a> {
        Cursor { text, tokens: tokenize(text), at: 0, depth: 0 }
    }

    pub fn peek(&self, ahead: usize) -> Option<&Token> {
        self.tokens.get(self.at + ahead).map(|(token, _)| token)
    }

    pub fn is_at_end(&self) -> bool {
        self.peek(0).is_none()
    }

    pub fn rest(&self) -> &'a str {
        self.tokens.get(self.at).map_or("", |(_, start)| &self.text[*start..])
    }

    pub fn sees(&self, ahead: usize, word: &str) -> bool {
        matches!(self.peek(ahead), Some(Token::Symbol(text) | Token::Name(text)) if text == word)
    }

    pub fn take(&mut self, word: &str) -> bool {
        let found = self.sees(0, word);
        self.at += usize::from(found);
        found
    }

    /// Two keywords, with or without a blank between them.
    pub fn take_pair(&mut self, first: &str, second: &str) -> bool {
        let apart = self.sees(0, first) && self.sees(1, second);
        self.at += 2 * usize::from(apart);
        apart || self.take(&format!("{first}{second}"))
    }

    pub fn name(&mut self) -> Option<String> {
        let Some(Token::Name(name)) = self.peek(0).cloned() else { return None };
        self.at += 1;
        Some(name)
    }

    pub fn expression(&mut self) -> Option<Expr> {
        self.operation(0)
    }

    fn operation(&mut self, weakest: u8) -> Option<Expr> {
        self.depth += 1;
        let mut left = (self.depth < DEEPEST_NESTING).then(|| self.operand(weakest))??;
        while let Some(Token::Symbol(operator)) = self.peek(0).cloned()
            && let Some(power) = binding_power(&operator).filter(|&power| power >= weakest)
            && !self.sees(1, ")")
        {
            self.at += 1;
            let right = self.operation(if operator == "**" { power } else { power + 1 })?;
            left = Expr::Binary(left.into(), operator, right.into());
        }
        self.depth -= 1;
        Some(left)
    }

    fn operand(&mut self, weakest: u8) -> Option<Expr> {
        let token = self.peek(0)?.clone();
        let symbol = match token {
            Token::Name(_) => return self.reference(),
            Token::Literal(text) => {
                self.at += 1;
                // A substring of a constant reads like a call.
                if text.starts_with(['\'', '"']) && self.sees(0, "(") {
                    return Some(Expr::Reference(vec![Part { name: text, lists: vec![self.list()?] }]));
                }
                return Some(Expr::Literal(text));
            }
            Token::Symbol(symbol) => symbol,
        };
        self.at += 1;
        let power = match symbol.as_str() {
            "(" if self.take("/") => return self.constructor("/").filter(|_| self.take(")")),
            "(" => return self.items(")").map(Expr::Group),
            "[" => return self.constructor("]"),
            // A list-directed format, a default unit or an assumed size.
            "*" => return Some(Expr::Literal(symbol)),
            "+" | "-" => weakest.max(9),
            ".not." => 5,
            defined if defined.len() > 2 => 11,
            _ => return None,
        };
        Some(Expr::Unary(symbol, self.operation(power)?.into()))
    }

    pub fn reference(&mut self) -> Option<Expr> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.take("%") {
            let mut part = Part { name: self.name()?, lists: Vec::new() };
            while self.sees(0, "(") {
                part.lists.push(self.list()?);
            }
            parts.push(part);
        }
        Some(Expr::Reference(parts))
    }

    fn constructor(&mut self, close: &str) -> Option<Expr> {
        let named = self.type_name();
        Some(Expr::Constructor(named.map(Box::new), self.items(close)?))
    }

    /// `real(8) ::`, if that is next.
    pub fn type_name(&mut self) -> Option<Expr> {
        let mut depth = 0;
        let end = self.tokens[self.at..].iter().position(|(token, _)| {
            let Token::Symbol(symbol) = token else { return false };
            let is_outside = depth == 0 && symbol != "(";
            depth += i32::from(symbol == "(") - i32::from(symbol == ")");
            is_outside
        })?;
        if end == 0 || !(self.sees(end, ":") && self.sees(end + 1, ":")) {
            return None;
        }
        let named = &self.text[self.tokens[self.at].1..self.tokens[self.at + end].1];
        self.at += end + 2;
        Some(Expr::Literal(named.into()))
    }

    /// Items in parentheses.
    pub fn list(&mut self) -> Option<Vec<Argument>> {
        self.take("(").then(|| self.items(")"))?
    }

    pub fn items(&mut self, close: &str) -> Option<Vec<Argument>> {
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() && !self.take(",") {
                return None;
            }
            items.push(self.argument()?);
        }
        Some(items)
    }

    fn argument(&mut self) -> Option<Argument> {
        let keyword = if self.sees(1, "=") || self.sees(1, "=>") { Some(self.name()?) } else { None };
        self.at += usize::from(keyword.is_some());
        let mut bounds = [None, None, None];
        let mut colons = 0;
        loop {
            if ![":", ",", ")"].iter().any(|mark| self.sees(0, mark)) {
                bounds[colons] = Some(self.expression()?);
            }
            if colons == 2 || !self.take(":") {
                break;
            }
            colons += 1;
        }
        let value = if colons == 0 { bounds[0].take()? } else { Expr::Range(bounds.into()) };
        Some(Argument { keyword, value })
    }
}

pub fn answer(expr: &mut Expr, answers: &[(Expr, String)]) {
    match answers.iter().find(|(inquiry, _)| inquiry == expr) {
        Some((_, holds)) => *expr = Expr::name(holds),
        None => expr.children_mut().into_iter().for_each(|child| answer(child, answers)),
    }
}

#[test]
fn expressions_are_written_back_with_the_same_meaning() {
    for (text, expected) in [
        ("A(1:N:2, :, ::3)%B(I) .LT. -1.E-3_dp", "a(1:n:2,:,::3)%b(i)<-1.E-3_dp"),
        ("1.eq.n.and..not.x", "1==n .and. .not.x"),
        ("(/ (i*2, i = 1, n) /)", "[(i*2,i=1,n)]"),
        ("[real(8) :: 1, 2]", "[real(8) ::1,2]"),
        ("sum(a, DIM=1) // 'it''s'", "sum(a,dim=1)//'it''s'"),
    ] {
        assert_eq!(Expr::parse(text).unwrap().to_string(), expected);
    }
    let Some(Expr::Binary(left, operator, _)) = Expr::parse("-a*b**2 - c") else { panic!() };
    assert_eq!((left.to_string().as_str(), operator.as_str()), ("-a*b**2", "-"));
    assert_eq!(Expr::parse(&"(".repeat(100_000)), None);
}
