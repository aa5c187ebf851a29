//! Reads GCC's GIMPLE as `-fdump-tree-eh-lineno-uid-asmname` prints it: flat statements of at most one operation, with
//! every jump explicit and a number for every declaration. A line that is not understood becomes [`Operation::Unknown`].

use rustc_hash::{FxHashMap, FxHashSet};

/// A variable or a temporary, with its number: `countD.1984`, `D.2001`, `_3`, `count.0_4`.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    /// A temporary that is assigned once has a negative one.
    pub number: i32,
    pub spelled: &'a str,
}

/// A line and a column.
pub type Position = (u32, u32);

#[derive(Debug)]
pub enum Operand<'a> {
    Integer(i64),
    /// Any other constant.
    Literal,
    Address(Reference<'a>),
    Contents(Reference<'a>),
}

#[derive(Debug)]
pub struct Reference<'a> {
    pub base: Base<'a>,
    pub parts: Vec<Part<'a>>,
}

#[derive(Debug)]
pub enum Base<'a> {
    Name(Name<'a>),
    /// What lies `bytes` after the pointer's target, through a pointer of type `view` if it is cast.
    Target {
        pointer: Box<Operand<'a>>,
        bytes: i64,
        view: Option<&'a str>,
    },
    String,
}

#[derive(Debug)]
pub enum Part<'a> {
    /// A base class or an anonymous member has no spelling.
    Field(Name<'a>),
    Index(Operand<'a>),
    /// Some of the bytes: a real part, a bit field, or a view as another type.
    Piece,
}

#[derive(Debug)]
pub enum Expression<'a> {
    Copy(Operand<'a>),
    Cast(Operand<'a>),
    Binary(Operand<'a>, &'a str, Operand<'a>),
    Other(Vec<Operand<'a>>),
}

#[derive(Debug)]
pub enum Operation<'a> {
    Assign(Reference<'a>, Expression<'a>),
    Call {
        result: Option<Reference<'a>>,
        callee: Name<'a>,
        arguments: Vec<Operand<'a>>,
    },
    /// To one of the labels.
    Jump(Vec<Operand<'a>>, Vec<&'a str>),
    Label(&'a str),
    Return(Option<Operand<'a>>),
    /// An `asm` whose text is `#` and this word, with its operand if it has one.
    Marker(&'a str, Option<Operand<'a>>),
    /// It changes nothing that a program can see.
    Idle,
    Unknown(Vec<Name<'a>>),
}

pub struct Statement<'a> {
    pub operation: Operation<'a>,
    pub position: Position,
}

#[derive(Default)]
pub struct Body<'a> {
    pub parameters: Vec<Name<'a>>,
    /// Of the parameters, the automatic variables and the temporaries. Any other name has static storage.
    pub types: FxHashMap<Name<'a>, &'a str>,
    pub statements: Vec<Statement<'a>>,
    pub labels: FxHashMap<&'a str, usize>,
    /// The statements that a jump goes to.
    pub joins: FxHashSet<usize>,
}

impl PartialEq for Name<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

/// The function's result, or the pointer to where it is built.
pub const RESULT: Name = Name { number: 0, spelled: "" };

impl Eq for Name<'_> {}

impl std::hash::Hash for Name<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.number.hash(state)
    }
}

impl Name<'_> {
    pub fn is_temporary(&self) -> bool {
        self.number < 0
    }

    /// The compiler has made it up.
    pub fn is_artificial(&self) -> bool {
        self.is_temporary()
            || self.spelled.is_empty()
            || self.spelled.contains('.')
            || self.spelled.starts_with("__for_")
    }
}

impl<'a> Reference<'a> {
    pub fn as_name(&self) -> Option<Name<'a>> {
        if let (Base::Name(name), []) = (&self.base, &self.parts[..]) { Some(*name) } else { None }
    }
}

impl<'a> Operand<'a> {
    pub fn as_name(&self) -> Option<Name<'a>> {
        if let Operand::Contents(reference) = self { reference.as_name() } else { None }
    }
}

impl<'a> Expression<'a> {
    pub fn operands(&self) -> Vec<&Operand<'a>> {
        match self {
            Expression::Copy(only) | Expression::Cast(only) => vec![only],
            Expression::Binary(left, _, right) => vec![left, right],
            Expression::Other(all) => all.iter().collect(),
        }
    }
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$' | '#' | '.' | '\\') || !character.is_ascii()
}

/// The name that `text` starts with, and its length.
fn leading_name(text: &str) -> Option<(Name<'_>, usize)> {
    if text.starts_with("<retval>") {
        return Some((RESULT, "<retval>".len()));
    }
    let word = &text[..text.find(|it| !is_in_name(it)).unwrap_or(text.len())];
    let declared = word.match_indices("D.").find_map(|(at, _)| {
        let end = at + 2 + digits(&word[at + 2..]);
        let name = Name { number: word[at + 2..end].parse().ok()?, spelled: &word[..at] };
        (!word[end..].starts_with(['_', 'D'])).then_some((name, end))
    });
    declared.or_else(|| {
        let (spelled, version) = word.rsplit_once('_')?;
        Some((Name { number: -version.parse::<i32>().ok()?, spelled }, word.len()))
    })
}

/// `static const intD.9 tableD.7[4]` as the name and the type, `static const intD.9`.
fn declaration(text: &str) -> Option<(Name<'_>, &str)> {
    let text = text.split([';', '=']).next()?.split(" [value-expr").next()?.trim();
    let (ty, name) = text.rsplit_once(' ')?;
    // An array variable is no number and no pointer, whatever its elements are.
    Some((leading_name(name)?.0, if name.contains('[') { "[]" } else { ty }))
}

impl<'a> Body<'a> {
    /// `typed` is the same function in the `ssa` dump, which alone gives the types of temporaries.
    pub fn read(text: &'a str, typed: &'a str) -> Body<'a> {
        let mut body = Body::default();
        let (head, code) = text.split_once("\n{\n").unwrap_or_default();
        let head = head.lines().last().unwrap_or_default().trim_end_matches(')');
        let mut depth = 0;
        let list = head.rfind(|it| {
            depth += i32::from(it == ')') - i32::from(it == '(');
            depth < 0
        });
        let parameters = head[list.map_or(0, |at| at + 1)..].split(|it| {
            depth += i32::from("(<".contains(it)) - i32::from(")>".contains(it));
            it == ',' && depth < 0
        });
        let parameters: Vec<_> = parameters.filter_map(declaration).collect();
        body.parameters = parameters.iter().map(|(name, _)| *name).collect();
        body.types.extend(parameters);
        body.types.insert(RESULT, "");

        // An empty line follows the variables if there are any, and the statements too.
        let declarations = |code: &'a str| {
            let (first, rest) = code.split_once("\n\n").unwrap_or_default();
            if rest.starts_with('}') || first.lines().any(|line| line == "}" || line.contains("<bb ")) {
                ""
            } else {
                first
            }
        };
        let (own, typed) = (declarations(code), declarations(typed.split_once("\n{\n").unwrap_or_default().1));
        let is_automatic = |line: &&str| !["static ", "extern "].iter().any(|word| line.trim_start().starts_with(word));
        body.types.extend(own.lines().filter(is_automatic).filter_map(declaration));
        body.types.extend(typed.lines().filter_map(declaration).filter(|(name, _)| name.is_temporary()));

        // A variable that C++ returns may be the result itself, and the statements then call it that.
        let result = own.lines().filter(|line| line.contains("[value-expr: <retval>]")).find_map(declaration);
        let result = result.map_or(RESULT, |(name, _)| name);
        for line in code[own.len()..].lines().take_while(|line| *line != "}").filter(|line| !line.trim().is_empty()) {
            let mut reader = Reader { rest: line.trim(), position: (0, 0), result };
            let operation = reader.operation().unwrap_or_else(|| {
                let words = line.split(|it| !is_in_name(it));
                let names = words.filter_map(|word| Some(leading_name(word)?.0));
                Operation::Unknown(names.chain(line.contains("<retval>").then_some(result)).collect())
            });
            if let Operation::Label(label) = operation {
                body.labels.insert(label, body.statements.len());
            }
            body.statements.push(Statement { operation, position: reader.position });
        }
        let jumps =
            (0..body.statements.len()).filter(|&at| matches!(body.statements[at].operation, Operation::Jump(..)));
        body.joins = jumps.flat_map(|at| body.successors(at)).collect();
        body
    }

    /// Where control may go next, exceptions aside.
    pub fn successors(&self, at: usize) -> Vec<usize> {
        match &self.statements[at].operation {
            // A computed `goto` may reach any label.
            Operation::Jump(_, labels) if labels.iter().any(|label| !self.labels.contains_key(label)) => {
                self.labels.values().copied().collect()
            }
            Operation::Jump(_, labels) => labels.iter().map(|label| self.labels[label]).collect(),
            Operation::Return(_) => Vec::new(),
            _ => Vec::from_iter((at + 1 < self.statements.len()).then_some(at + 1)),
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
    /// The first that was met.
    position: Position,
    result: Name<'a>,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    /// The text before `end`, which is passed over too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let before;
        (before, self.rest) = self.rest.split_once(end)?;
        Some(before)
    }

    /// After an opening bracket: the text up to its partner.
    fn enclosed(&mut self, open: char, close: char) -> Option<&'a str> {
        let mut depth = 1;
        let end = self.rest.find(|it| {
            depth += i32::from(it == open) - i32::from(it == close);
            depth == 0
        })?;
        let inside = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Some(inside)
    }

    /// Tries `read`, and goes back if it fails.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = self.rest;
        let result = read(self);
        self.rest = if result.is_some() { self.rest } else { before };
        result
    }

    fn positions(&mut self) {
        while let Some(place) = self.attempt(|it| it.expect("[").and_then(|()| it.until("] "))) {
            let mut numbers = place.rsplit(':').map(|part| part[..digits(part)].parse().unwrap_or(0));
            if let (0, Some(column), Some(line)) = (self.position.0, numbers.next(), numbers.next()) {
                self.position = (line, column);
            }
        }
    }

    fn name(&mut self) -> Option<Name<'a>> {
        let (name, length) = leading_name(self.rest)?;
        self.rest = &self.rest[length..];
        Some(if name == RESULT { self.result } else { name })
    }

    fn number(&mut self) -> Option<Operand<'a>> {
        let unsigned = self.rest.strip_prefix('-').unwrap_or(self.rest);
        let length =
            unsigned.find(|it: char| !it.is_ascii_alphanumeric() && !".+-".contains(it)).unwrap_or(unsigned.len());
        let is_number = digits(unsigned) > 0 || ["Inf", "+Inf", "Nan", "+QNaN", "QNaN"].contains(&&unsigned[..length]);
        let text;
        (text, self.rest) = is_number.then(|| self.rest.split_at(self.rest.len() - unsigned.len() + length))?;
        self.eat("(OVF)");
        // Offsets are unsigned, so -4 is printed as a number near 2 to the 64th.
        let value = text
            .trim_end_matches('B')
            .parse::<i128>()
            .ok()
            .filter(|&it| it >= i64::MIN.into() && it <= u64::MAX.into());
        Some(value.map_or(Operand::Literal, |value| Operand::Integer(value as i64)))
    }

    fn list(&mut self, close: &str) -> Option<Vec<Operand<'a>>> {
        let mut operands = Vec::new();
        while !self.eat(close) {
            operands.push(self.operand()?);
            let _ = self.eat(", ") || self.eat(" ");
        }
        Some(operands)
    }

    fn operand(&mut self) -> Option<Operand<'a>> {
        self.positions();
        self.eat(" ");
        if self.eat("&") {
            return Some(Operand::Address(self.reference()?));
        }
        if self.eat("__complex__ (") || self.eat("{ ") {
            let _ = self.attempt(|it| it.list(")")).or_else(|| self.list("}"))?;
            return Some(Operand::Literal);
        }
        self.number().or_else(|| Some(Operand::Contents(self.reference()?)))
    }

    fn reference(&mut self) -> Option<Reference<'a>> {
        self.positions();
        let target = |pointer, bytes, view| Reference {
            base: Base::Target { pointer: Box::new(pointer), bytes, view },
            parts: vec![],
        };
        let piece = |mut whole: Reference<'a>| {
            whole.parts.push(Part::Piece);
            whole
        };
        let mut reference = if self.eat("*") {
            return Some(target(self.operand()?, 0, None));
        } else if self.eat("(") {
            self.reference().filter(|_| self.eat(")"))?
        } else if self.eat("MEM[(") || self.rest.starts_with("MEM <") {
            let is_retyped = self.eat("MEM <") && self.until("> [(").is_some();
            let cast = self.enclosed('(', ')')?;
            let pointer = self.operand()?;
            let bytes = if self.eat(" + ") { self.until("B")?.parse().ok()? } else { 0 };
            self.expect("]")?;
            target(pointer, bytes, Some(if is_retyped { "" } else { cast }))
        } else if self.eat("REALPART_EXPR <") || self.eat("IMAGPART_EXPR <") || self.eat("BIT_FIELD_REF <") {
            piece(self.reference().filter(|_| self.until(">").is_some())?)
        } else if self.eat("VIEW_CONVERT_EXPR<") {
            self.until(">(")?;
            piece(self.reference().filter(|_| self.eat(")"))?)
        } else if self.eat("\"") {
            let mut is_escaped = false;
            let end = self.rest.find(|it| {
                let is_end = !is_escaped && it == '"';
                is_escaped = !is_escaped && it == '\\';
                is_end
            })?;
            self.rest = &self.rest[end + 1..];
            Reference { base: Base::String, parts: Vec::new() }
        } else {
            Reference { base: Base::Name(self.name()?), parts: Vec::new() }
        };
        loop {
            if self.eat("->") {
                reference = target(Operand::Contents(reference), 0, None);
                reference.parts.push(Part::Field(self.name()?));
            } else if self.eat(".") {
                reference.parts.push(Part::Field(self.name()?));
            } else if self.eat("[") {
                reference.parts.push(Part::Index(self.operand().filter(|_| self.eat("]"))?));
            } else if self.eat("{") {
                self.enclosed('{', '}')?;
            } else {
                return Some(reference);
            }
        }
    }

    fn expression(&mut self) -> Option<Expression<'a>> {
        self.positions();
        let simple = self.attempt(|it| {
            let left = it.operand()?;
            if it.rest == ";" {
                return Some(Expression::Copy(left));
            }
            let (operator, right) = (it.expect(" ").and_then(|()| it.until(" "))?, it.operand()?);
            match it.eat(" : ") {
                true => Some(Expression::Other(vec![left, right, it.operand()?])),
                false => (it.rest == ";").then_some(Expression::Binary(left, operator, right)),
            }
        });
        let expression = if let Some(simple) = simple {
            simple
        } else if self.eat("-") {
            Expression::Binary(Operand::Integer(0), "-", self.operand()?)
        } else if self.eat("~") {
            Expression::Binary(Operand::Integer(-1), "-", self.operand()?)
        } else if self.eat("!") {
            Expression::Other(vec![self.operand()?])
        } else if self.eat("(") {
            Expression::Cast(self.enclosed('(', ')').and_then(|_| self.operand())?)
        } else if self.eat("{") {
            Expression::Other(self.list("}")?)
        } else {
            self.until("_EXPR <").filter(|word| word.bytes().all(|it| it.is_ascii_uppercase() || it == b'_'))?;
            Expression::Other(self.list(">")?)
        };
        (self.rest == ";").then_some(expression)
    }

    fn call(&mut self, result: Option<Reference<'a>>) -> Option<Operation<'a>> {
        let text = self.rest;
        let (at, arguments) = text.match_indices(" (").find_map(|(at, _)| {
            self.rest = &text[at + 2..];
            self.list(");").map(|arguments| (at, arguments))
        })?;
        // `operator new []D.2343`, `.ADD_OVERFLOW`, or a virtual call.
        let numbered = text[..at].rsplit_once("D.").and_then(|(spelled, number)| Some((spelled, number.parse().ok()?)));
        let (spelled, number) = numbered.unwrap_or((&text[..at], 0));
        Some(Operation::Call { result, callee: Name { number, spelled: spelled.trim() }, arguments })
    }

    fn operation(&mut self) -> Option<Operation<'a>> {
        self.positions();
        let line = self.rest;
        let labels = |text: &'a str, before: &str| {
            let labels = text.split(before).skip(1).filter_map(|it| it.split([';', ',']).next());
            Vec::from_iter(labels.map(|it| it.strip_suffix(">>").map_or(it, |_| &it[..it.len() - 1])))
        };
        if line.starts_with("//")
            || line.starts_with("eh_dispatch")
            || line == "GIMPLE_NOP"
            || line.contains("{CLOBBER")
        {
            Some(Operation::Idle)
        } else if let Some(label) = line.strip_suffix(':') {
            Some(Operation::Label(label))
        } else if line.starts_with("goto ") {
            Some(Operation::Jump(Vec::new(), labels(line, "goto ")))
        } else if let Some(arm) = ["if (1 != 0)", "if (0 != 0)"].iter().position(|test| line.starts_with(test)) {
            // GCC gives no types for the arm that cannot run.
            Some(Operation::Jump(Vec::new(), vec![*labels(line, "goto ").get(arm)?]))
        } else if self.eat("if (") {
            let left = self.operand().filter(|_| self.eat(" ") && self.until(" ").is_some())?;
            Some(Operation::Jump(vec![left, self.operand()?], labels(self.rest, "goto ")))
        } else if self.eat("switch (") {
            Some(Operation::Jump(vec![self.operand()?], labels(self.rest, ": ")))
        } else if line.starts_with("resx ") || line == "return;" {
            Some(Operation::Return(None))
        } else if self.eat("return ") {
            Some(Operation::Return(Some(self.operand()?)))
        } else if self.eat("__asm__ __volatile__(\"#") {
            let word = self.until("\"")?;
            // An operand that is not understood has no value to tell.
            Some(Operation::Marker(word, self.until("\"X\" ").and_then(|_| self.operand())))
        } else if line.starts_with("__asm__") {
            None
        } else {
            let result = self.attempt(|it| it.reference().filter(|_| it.eat(" = ") || it.eat(" ={v} ")));
            match (result, self.attempt(Self::expression)) {
                (Some(target), Some(value)) => Some(Operation::Assign(target, value)),
                (result, None) => self.call(result),
                (None, Some(_)) => None,
            }
        }
    }
}

/// `doubleD.42` for `doubleD.42 * restrict`.
pub fn pointee(mut ty: &str) -> Option<&str> {
    while let Some(rest) =
        [" const", " restrict", " volatile", " {ref-all}"].iter().find_map(|word| ty.strip_suffix(word))
    {
        ty = rest;
    }
    ty.strip_suffix(['*', '&']).map(|target| target.trim_end_matches('&').trim_end())
}

#[test]
fn what_is_not_understood_is_unknown() {
    let text = "f (intD.6 * pD.1)\n{\n  intD.6 kD.2;\n\n  [a.c:3:7] kD.2 = [a.c:3:9] pD.1->uD.5[_1];\n  FROB <kD.2> pD.1;\n}\n";
    let body = Body::read(text, "");
    let Operation::Assign(target, Expression::Copy(Operand::Contents(source))) = &body.statements[0].operation else {
        panic!("{:?}", body.statements[0].operation)
    };
    assert_eq!((target.as_name().unwrap().spelled, source.parts.len(), body.statements[0].position), ("k", 2, (3, 7)));
    assert!(matches!(&body.statements[1].operation, Operation::Unknown(names) if names.len() == 2));
    assert_eq!(pointee(body.types[&body.parameters[0]]), Some("intD.6"));
}
