//! The text that the compiler is asked about: the user's, with a marker before each statement of device code, and a
//! question for each name and constant that lowering needs. A question that the compiler refuses has the answer "no".

use super::declarations::{declared_in, names_of};
use super::header;
use super::program::{Placed, Program};
use super::syntax::{self, Syntax};
use super::text;
use crate::directive::{ClauseKind, Kind};
use crate::facts::{Compiled, Mark};
use crate::{CompileC, Diagnostic, Diagnostics, Fault};
use rustc_hash::FxHashSet;
use std::ops::Range;
use tree_sitter::Node;

/// Each run may uncover errors that an earlier one hid.
const MOST_RUNS: usize = 12;
/// The compiler's temporaries have these types, but it describes only those that the source uses.
const NUMBER_TYPES: &str = "static struct { int a; unsigned b; long c; unsigned long d; long long e; unsigned long long f; \
    char g; short h; float i; double j; } accscope_numbers __attribute__((__used__));";
const NOT_VARIABLES: &str = "__func__ __FUNCTION__ __PRETTY_FUNCTION__ sizeof int long unsigned short char float double \
    true false static_cast const";

/// Which part of a statement a marker stands before.
#[derive(Clone, Copy)]
pub(super) enum Point {
    Start,
    /// What a block does as it is left: its destructors.
    BlockEnd,
    Expression,
    StretchStart,
    StretchEnd,
}

impl Point {
    pub fn at(self, offset: usize) -> String {
        Mark::Code.word(offset * 8 + self as usize)
    }
}

pub(super) enum Subject {
    /// A name as it is understood where the stretch starts.
    Outer,
    /// The name that is declared at this offset.
    Declared(usize),
    /// The value of the expression that starts at this offset, or of one in a clause.
    Value(Option<usize>),
}

pub(super) struct Question {
    pub word: String,
    pub code: String,
    pub subject: Subject,
    pub is_refused: bool,
}

/// A directive or a routine, and the text whose names it asks about.
pub(super) struct Stretch<'a> {
    pub extent: Range<usize>,
    pub questions: Range<usize>,
    /// The lambdas from outside that it names and that capture only by reference, by name. They do the same wherever
    /// they are defined, so they are written out anew, and their references then lead to the device's variables.
    pub lambdas: Vec<(String, Node<'a>)>,
}

enum Piece {
    Text(String),
    Question(usize),
}

pub(super) struct Probes<'a, 'p> {
    program: &'p Program<'a>,
    pub stretches: Vec<Stretch<'a>>,
    pub questions: Vec<Question>,
    /// At one offset, what closes comes before what opens.
    pieces: Vec<((usize, isize), Piece)>,
}

/// The names in some code that may be variables, whether qualified, reached through `this`, or plain.
pub(super) fn names_in<'t>(program: &Program, node: Node<'t>, is_called: bool, found: &mut Vec<Node<'t>>) {
    let word = |node: Node| &program.text.source[syntax::last_name(node).byte_range()];
    let is_name = match node.kind() {
        "identifier" => program.declarations.may_be_variable(word(node), is_called),
        // The grammar may take a variable for a type, as in `(n) * 2` and `Vector v(n)`.
        "type_identifier" => program.declarations.may_be_variable(word(node), true),
        "qualified_identifier" => program
            .declarations
            .may_be_variable(word(node), is_called || syntax::last_name(node).kind() != "identifier"),
        "field_expression" if node.field("argument").is_some_and(|it| it.kind() == "this") => {
            program.declarations.may_be_variable(word(node), is_called)
        }
        "this" => true,
        "field_designator" | "struct_specifier" | "class_specifier" | "enum_specifier" | "using_declaration" => return,
        _ => false,
    };
    if is_name && !NOT_VARIABLES.split(' ').any(|it| it == word(node)) {
        found.push(node);
    }
    let callee =
        node.field("function").map(Syntax::bare).or(node.field("name").filter(|_| node.kind() == "template_function"));
    for part in node.parts().into_iter().filter(|_| node.kind() != "qualified_identifier") {
        names_in(program, part.bare(), callee == Some(part.bare()), found);
    }
}

/// Whether device code declares a name that the lambda takes from around it, so that it cannot be written out there.
fn is_shadowed(program: &Program, lambda: Node, device_code: Option<Node>) -> bool {
    let is_name = |it: &Node| matches!(it.kind(), "identifier" | "type_identifier");
    let inner = &declared_in(program, device_code.as_slice()) - &declared_in(program, &[lambda]);
    lambda.descendants().into_iter().filter(is_name).any(|it| inner.contains(&program.code(it)))
}

impl<'a, 'p> Probes<'a, 'p> {
    /// `routines`: the definitions whose bodies will be rewritten.
    pub fn new(program: &'p Program<'a>, routines: &[Node<'a>]) -> Probes<'a, 'p> {
        let mut probes = Probes { program, stretches: Vec::new(), questions: Vec::new(), pieces: Vec::new() };
        let (mut done, mut routines) = (0, routines.iter().peekable());
        for placed in program.directives.iter().map(Some).chain([None]) {
            let at = placed.map_or(usize::MAX, |placed| placed.line.start);
            while let Some(routine) = routines.next_if(|routine| routine.start_byte() < at) {
                let Some(body) = routine.field("body").filter(|it| it.kind() == "compound_statement") else { continue };
                probes.stretch(routine.byte_range(), body.start_byte() + 1..body.end_byte() - 1, Some(body));
                done = routine.end_byte();
            }
            let Some(placed) = placed.filter(|_| at >= done) else { continue };
            match placed.directive.kind {
                Kind::Routine | Kind::Cache | Kind::Loop | Kind::Atomic => {}
                kind if kind.compute().is_some() => {
                    probes.stretch(placed.extent.clone(), placed.extent.clone(), placed.statement);
                    done = placed.extent.end;
                }
                Kind::HostData => probes.stretch(placed.extent.clone(), placed.extent.clone(), None),
                // Outside a function, the questions need one of their own.
                Kind::Declare if placed.extent.end == usize::MAX => {
                    probes.open(at, format!("__attribute__((__used__)) static void accscope_declare_{at}(void)"));
                    probes.stretch(placed.line.clone(), placed.line.clone(), None)
                }
                Kind::Data => probes.stretch(placed.line.clone(), placed.extent.clone(), None),
                _ => probes.stretch(placed.line.clone(), placed.line.clone(), None),
            }
        }
        probes
    }

    fn open(&mut self, at: usize, text: String) {
        self.pieces.push(((at, self.pieces.len() as isize + 1), Piece::Text(text)));
    }

    fn close(&mut self, at: usize, text: String) {
        self.pieces.push(((at, -(self.pieces.len() as isize)), Piece::Text(text)));
    }

    fn ask(&mut self, at: usize, mark: Mark, code: &str, subject: Subject) {
        let (word, code) = (mark.word(self.questions.len()), code.into());
        self.pieces.push(((at, self.pieces.len() as isize + 1), Piece::Question(self.questions.len())));
        self.questions.push(Question { word, code, subject, is_refused: false });
    }

    /// `block` gets braces. `body` is device code.
    fn stretch(&mut self, extent: Range<usize>, block: Range<usize>, body: Option<Node<'a>>) {
        let (program, at, first) = (self.program, block.start, self.questions.len());
        let directives = program.directives_in(if body.is_some() { extent.clone() } else { at..at + 1 });
        let is_outer = |name: &str, used: usize| {
            program.declarations.in_scope(name, used).is_none_or(|it| !(at..used + 1).contains(&it.name.start_byte()))
        };
        let mut asked: Vec<(String, Mark)> = Vec::new();
        for placed in directives {
            let in_clauses = clause_names(program, placed).into_iter();
            asked.extend(in_clauses.filter(|(name, _)| is_outer(name, placed.line.start)));
        }
        let (mut pending, mut lambdas) = (Vec::from_iter(body), Vec::<(String, Node)>::new());
        while let Some(code) = pending.pop() {
            let mut names = Vec::new();
            names_in(program, code, false, &mut names);
            for (name, used) in names.into_iter().map(|it| (program.spelling(it), it.start_byte())) {
                let is_inner = program
                    .declarations
                    .in_scope(&name, used)
                    .is_some_and(|it| code.byte_range().contains(&it.name.start_byte()));
                if is_inner || !is_outer(&name, used) || lambdas.iter().any(|(known, _)| *known == name) {
                    continue;
                }
                match self.referring_lambda(&name, at).filter(|it| !is_shadowed(program, *it, body)) {
                    Some(lambda) => {
                        lambdas.push((name, lambda));
                        pending.push(lambda);
                    }
                    None => asked.push((name, Mark::Question)),
                }
            }
        }
        let functions = &program.declarations.functions;
        let earlier = functions[..functions.partition_point(|it| it.node.start_byte() <= at)].iter();
        let function =
            earlier.rev().find(|it| it.body.is_some() && it.node.end_byte() > at).filter(|it| it.class.is_some());
        if function.is_some_and(|it| !program.text.source[it.node.start_byte()..at].trim_start().starts_with("static "))
        {
            asked.insert(0, ("this".into(), Mark::Question));
        }

        self.open(at, format!("{{ {}", marker(&Point::StretchStart.at(extent.start))));
        let mut seen = FxHashSet::default();
        asked.sort_by_key(|(name, mark)| (name != "this", *mark != Mark::Clause));
        for (name, mark) in asked.iter().filter(|(name, _)| seen.insert(name)) {
            self.ask(at, *mark, name, Subject::Outer);
        }
        lambdas.sort_by_key(|(_, lambda)| lambda.start_byte());
        for (name, lambda) in &lambdas {
            self.open(at, format!("{} auto {name} = {};", marker(&Mark::Code.word(7)), program.code(*lambda)));
            self.ask(at, Mark::Lambda, name, Subject::Outer);
        }
        let end = marker(&Point::StretchEnd.at(extent.start));
        match body {
            Some(body) => {
                self.constants(at, directives.iter().filter(|it| it.line.start == at));
                self.close(block.end, format!("{end} }}"));
                if body.start_byte() < at { self.block(body) } else { self.inner(body) }
            }
            None => {
                self.open(at, end);
                self.close(block.end, "}".into());
            }
        }
        self.stretches.push(Stretch { extent, questions: first..self.questions.len(), lambdas });
    }

    fn referring_lambda(&self, name: &str, at: usize) -> Option<Node<'a>> {
        let (program, mut names) = (self.program, Vec::new());
        let declared = program.declarations.in_scope(name, at)?;
        let lambda =
            declared.node.field("value").filter(|it| it.kind() == "lambda_expression" && it.end_byte() < at)?;
        names_in(program, lambda, false, &mut names);
        let is_same_here = |node: Node| {
            let [there, here] = [node.start_byte(), at]
                .map(|at| program.declarations.in_scope(&program.code(node), at).map(|it| it.name));
            there == here || there.is_some_and(|it| lambda.byte_range().contains(&it.start_byte()))
        };
        (syntax::captures_by_reference(&program.code(lambda.field("captures")?))
            && declared.declaration.field("type")?.kind() == "placeholder_type_specifier"
            && program.directives_in(lambda.byte_range()).is_empty()
            && !text::has_word(&program.code(lambda), "static")
            && names.into_iter().all(is_same_here))
        .then_some(lambda)
    }

    /// The clauses' sizes and counts, which may be constants.
    fn constants<'d>(&mut self, at: usize, directives: impl Iterator<Item = &'d Placed<'d>>) {
        use ClauseKind::*;
        for clause in directives.flat_map(|placed| &placed.directive.clauses) {
            let is_size =
                matches!(clause.kind, Collapse | Gang | Worker | Vector | NumGangs | NumWorkers | VectorLength | Tile);
            let sizes = clause.arguments.iter().filter(|it| is_size && it.text != "*").map(|it| &it.text);
            let copied = clause.variables.iter().filter(|_| matches!(clause.kind, Private | FirstPrivate | Reduction));
            let lengths = copied.flat_map(|it| &it.parts).flat_map(|it| &it.subscripts).filter_map(|it| it.length());
            sizes.chain(lengths).for_each(|code| self.ask(at, Mark::Question, code, Subject::Value(None)));
        }
    }

    fn block(&mut self, block: Node<'a>) {
        for part in block.parts() {
            self.statement(part);
        }
        self.open(block.end_byte() - 1, marker(&Point::BlockEnd.at(block.start_byte())));
    }

    /// A statement that is not in a block of its own gets one.
    fn inner(&mut self, node: Node<'a>) {
        if node.kind() != "compound_statement" {
            self.open(node.start_byte(), "{".into());
            self.close(node.end_byte(), format!("{} }}", marker(&Point::BlockEnd.at(node.start_byte()))));
        }
        self.statement(node);
    }

    fn declared(&mut self, at: usize, declaration: Node<'a>) {
        for name in declaration.fields("declarator").into_iter().flat_map(|it| names_of(it).0) {
            self.ask(at, Mark::Question, &self.program.code(name), Subject::Declared(name.start_byte()));
        }
    }

    fn statement(&mut self, node: Node<'a>) {
        let (program, start) = (self.program, node.start_byte());
        if !matches!(node.kind(), "case_statement" | "labeled_statement" | "compound_statement") {
            self.open(start, marker(&Point::Start.at(start)));
        }
        match node.kind() {
            "compound_statement" => self.block(node),
            "declaration" => self.declared(node.end_byte(), node),
            "case_statement" => syntax::inner_statements(node).into_iter().for_each(|inner| self.statement(inner)),
            _ if syntax::is_loop(node) => {
                let Some(body) = node.field("body") else { return };
                let parts = ["condition", "update"].map(|part| node.field(part).map(Syntax::bare));
                for part in
                    parts.into_iter().flatten().filter(|it| !matches!(it.kind(), "declaration" | "condition_clause"))
                {
                    self.open(
                        part.start_byte(),
                        format!("(({{ {} }}), ", marker(&Point::Expression.at(part.start_byte()))),
                    );
                    self.close(part.end_byte(), ")".into());
                }
                let (at, constants) = (body.start_byte(), std::cell::RefCell::new(Vec::new()));
                self.open(at, format!("{{ {}", marker(&Mark::Body.word(start))));
                self.close(body.end_byte(), "}".into());
                let declares = |it: &Node| matches!(it.kind(), "declaration" | "for_range_loop");
                node.field("initializer")
                    .into_iter()
                    .chain([node])
                    .filter(declares)
                    .for_each(|it| self.declared(at, it));
                let header =
                    header::recognise(program, node, &|node| Some(1).inspect(|_| constants.borrow_mut().push(node)));
                let limits = header.into_iter().flat_map(|it| [Some(it.first), Some(it.bound), it.step]).flatten();
                for value in limits.chain(constants.take()).filter(|it| !header::is_zero(*it)) {
                    self.ask(at, Mark::Question, &program.code(value), Subject::Value(Some(value.start_byte())));
                }
                self.constants(at, program.attached(node).filter(|it| it.directive.kind == Kind::Loop));
                self.inner(body);
            }
            _ => syntax::inner_statements(node).into_iter().for_each(|inner| self.inner(inner)),
        }
    }

    /// After each insertion the count of lines and columns starts again, so positions are relative to the last marker.
    fn text(&mut self, plain: &str) -> String {
        const RESUME: &str = "\n# 1 \"accscope\" 3\n";
        self.pieces.sort_by_key(|(order, _)| *order);
        let (mut text, mut done) = (format!("{}{NUMBER_TYPES}{RESUME}", &RESUME[1..]), 0);
        for ((at, _), piece) in &self.pieces {
            text += &plain[std::mem::replace(&mut done, *at)..*at];
            match piece {
                Piece::Text(code) => text.extend(["\n", code]),
                Piece::Question(number) if self.questions[*number].is_refused => {}
                Piece::Question(number) => {
                    let Question { word, code, subject, .. } = &self.questions[*number];
                    let ty = if let Subject::Value(_) = subject {
                        String::new()
                    } else {
                        format!("__typeof__({code}) *accscope_{word};")
                    };
                    text += &format!(
                        "\n# {} \"question\" 3\n{{ {ty} {} __asm__ __volatile__(\"#=\" : : \"X\"({code})); }}",
                        number + 1,
                        marker(word)
                    );
                }
            }
            text += RESUME;
        }
        text + &plain[done..]
    }

    pub fn compile(&mut self, compile: CompileC) -> Result<Compiled, Diagnostics> {
        let (program, mut plain, mut start) = (self.program, self.program.text.source.as_bytes().to_vec(), 0);
        for line in program.text.source.split_inclusive('\n') {
            if line.starts_with('#') && !line.starts_with("#pragma") {
                plain[start..start + line.trim_end().len()].fill(b' ');
            }
            start += line.len();
        }
        program.text.pragmas.iter().chain(&program.text.other_pragmas).for_each(|line| plain[line.clone()].fill(b' '));
        for placed in program.directives.iter().filter(|it| super::lift::is_statement(it.directive)) {
            plain[placed.line.end - 1] = b';';
        }
        // The host's assembler does not know the device's instructions.
        for statement in program.root.descendants().into_iter().filter(|it| it.kind() == "expression_statement") {
            let assembly = statement.named_child(0).and_then(|it| it.field("assembly_code"));
            let parts = assembly.into_iter().flat_map(Syntax::descendants);
            for part in parts.filter(|it| matches!(it.kind(), "string_content" | "escape_sequence")) {
                plain[part.byte_range()].fill(b' ');
            }
        }
        // C compiles an `inline` function only where it inlines it.
        let functions = self
            .stretches
            .iter()
            .filter(|_| !program.cpp)
            .filter_map(|it| program.declarations.function_at(it.extent.start));
        for word in functions
            .flat_map(|it| it.node.parts())
            .filter(|it| program.text.source[it.byte_range()].trim_matches('_') == "inline")
        {
            plain[word.byte_range()].fill(b' ');
        }
        let (plain, mut messages) = (String::from_utf8_lossy(&plain), String::new());
        for _ in 0..MOST_RUNS {
            messages = match compile(&crate::source::encode(&self.text(&plain))) {
                Ok(compiled) => return Ok(compiled),
                Err(messages) => messages,
            };
            let guilty = messages
                .lines()
                .filter_map(|line| line.strip_prefix("question:")?.split(':').next()?.parse::<usize>().ok());
            let guilty: Vec<_> = guilty
                .filter(|number| self.questions.get(number.wrapping_sub(1)).is_some_and(|it| !it.is_refused))
                .collect();
            if guilty.is_empty() {
                break;
            }
            guilty.into_iter().for_each(|number| self.questions[number - 1].is_refused = true);
            // C names an undeclared word once in a function, and then passes over it in silence.
            program.check_clause_names(self)?;
        }
        let said =
            messages.lines().find_map(|line| line.split_once("error: ")).map_or(messages.trim(), |(_, said)| said);
        let location = program.text.location(self.stretches.first().map_or(0, |first| first.extent.start));
        Err(Diagnostic::new(
            Fault::Unsupported,
            location,
            format!("this source, because GCC cannot tell it the types in it: {said}"),
        )
        .into())
    }
}

fn marker(word: &str) -> String {
    format!("__asm__ __volatile__(\"#{word}\");")
}

/// The variables that a directive names, and those in its expressions.
fn clause_names(program: &Program, placed: &Placed) -> Vec<(String, Mark)> {
    use ClauseKind::{Bind, Default, DeviceType, Name, Private};
    let mut found = Vec::new();
    for clause in placed.directive.clauses.iter().filter(|it| !matches!(it.kind, Bind | Default | DeviceType | Name)) {
        let mark = if clause.kind == Private { Mark::Question } else { Mark::Clause };
        found.extend(clause.variables.iter().map(|variable| (super::program::root_of(variable), mark)));
        let subscripts = clause.variables.iter().filter_map(|it| Some(&it.text[it.text.find('[')?..]));
        for code in subscripts.chain(clause.arguments.iter().map(|it| it.text.as_str())) {
            let is_variable = |word: &Range<usize>| {
                let (name, after) = (&code[word.clone()], code[word.end..].trim_start());
                program.declarations.may_be_variable(name, after.starts_with(['(', '<']))
                    && !after.starts_with("::")
                    && !code[..word.start].trim_end().ends_with("::")
                    && !NOT_VARIABLES.split(' ').any(|it| it == name)
            };
            found.extend(text::names(code).filter(is_variable).map(|word| (code[word].into(), Mark::Clause)));
        }
    }
    found
}
