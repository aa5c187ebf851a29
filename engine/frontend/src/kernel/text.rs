//! The text form of lowered code, for people and for tests.

use super::{Across, Data, Int, Memory, Name, Op, Place, Program, Stmt, User};
use crate::directive::{Operator, Spelling};
use crate::ir::{self, Level, LoopId, Region};
use std::fmt::{self, Display, Formatter};

impl Display for Name {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "%{}", self.text)
    }
}

impl Display for Int {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Int::Constant(value) => write!(out, "{value}"),
            Int::Name(name) => write!(out, "{name}"),
            Int::Host(code) | Int::Device(code) => write!(out, "`{code}`"),
            Int::Thread(level) => write!(out, "{}.id", Level::word(Some(*level))),
            Int::Threads(level) => write!(out, "{}.count", Level::word(Some(*level))),
            Int::Size(_, value) => write!(out, "checked({value})"),
            Int::Largest(name) => write!(out, "largest({name})"),
            Int::Wide(value) => write!(out, "wide({value})"),
            Int::Binary(op @ (Op::Min | Op::Max), of) => write!(out, "{}({}, {})", op.symbol(), of[0], of[1]),
            Int::Binary(op, operands) => write!(out, "({} {} {})", operands[0], op.symbol(), operands[1]),
            Int::Select(operands) => write!(out, "({} ? {} : {})", operands[0], operands[1], operands[2]),
            Int::IsLastGang(work) => write!(out, "last_gang({work})"),
        }
    }
}

fn place(data: &Data, place: &Place) -> String {
    match place {
        Place::Variable => data.path.clone(),
        Place::Element(index) => format!("{}[{index}]", data.path),
        Place::Named(name) => name.to_string(),
        Place::At(address, index) => format!("@{address}[{index}]"),
    }
}

/// Shows each loop's statements where the user's code holds that loop.
struct Listing<'a> {
    program: &'a Program,
    region: &'a Region,
    steps: &'a [ir::Step],
}

impl Program {
    pub fn listing<'a>(&'a self, region: &'a Region, steps: &'a [ir::Step]) -> impl Display {
        Listing { program: self, region, steps }
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let directive = &self.region.directive;
        writeln!(out, "{} on line {}", directive.kind.name(), directive.location.line)?;
        self.list(out, &self.program.main, 1)?;
        self.program.locals.iter().try_for_each(|(&id, code)| {
            writeln!(out, "  where {} is declared", self.region.variables[id].name)?;
            self.list(out, code, 2)
        })
    }
}

impl Listing<'_> {
    fn find(&self, id: LoopId) -> &ir::Loop {
        ir::loops(self.steps).into_iter().find(|it| it.id == id).expect("a program names only its own loops")
    }

    fn list(&self, out: &mut Formatter, code: &[Stmt], depth: usize) -> fmt::Result {
        for statement in code {
            writeln!(out, "{:1$}{2}", "", 2 * depth, self.head(statement))?;
            let steps = match statement {
                Stmt::Block(body)
                | Stmt::If(_, body)
                | Stmt::While(_, body)
                | Stmt::Fork(_, body)
                | Stmt::Launch { body, .. } => self.list(out, body, depth + 1).map(|()| &[][..])?,
                Stmt::User(User::All) => self.steps,
                Stmt::User(User::Loop(id) | User::Body(id)) => &self.find(*id).body,
                _ => &[],
            };
            ir::outer_loops(steps).iter().try_for_each(|it| self.list(out, &self.program.loops[&it.id], depth + 1))?;
        }
        Ok(())
    }

    fn head(&self, statement: &Stmt) -> String {
        let (line, spelled) = (|id: &LoopId| self.find(*id).line, |it: &Operator| it.spelled(Spelling::Fortran));
        let typed = |name: &Name| format!("{name}: {}", if name.is_narrow { "narrow" } else { "wide" });
        match statement {
            Stmt::Block(_) => "block".into(),
            Stmt::Let(name, value) => format!("let {} = {value}", typed(name)),
            Stmt::Set(name, value) => format!("{name} = {value}"),
            Stmt::If(condition, _) => format!("if {condition}"),
            Stmt::While(condition, _) => format!("while {condition}"),
            Stmt::Unroll(iterations) => format!("unroll {iterations}"),
            Stmt::User(User::All) => "user statements".into(),
            Stmt::User(User::Loop(id)) => format!("user loop on line {}", line(id)),
            Stmt::User(User::Body(id)) => format!("user body of line {}", line(id)),
            Stmt::User(User::Start(id)) => format!("user start of line {}", line(id)),
            Stmt::Plan { gangs, kernel, busy, stated, scratch } => {
                format!("let {gangs} = plan kernel {kernel}, busy {busy}, stated {stated}, scratch {scratch}")
            }
            Stmt::Launch { gangs, workers, lanes, .. } => format!("launch {gangs} x {workers} x {lanes}"),
            Stmt::Allocate(name, Memory::Scratch { of, slices, bytes, .. }) => {
                format!("let {name} = scratch for {}, {slices} slices of {bytes}", of.path)
            }
            Stmt::Allocate(name, Memory::Snapshot(of, bytes)) => {
                format!("let {name} = snapshot of {}, {bytes}", of.path)
            }
            Stmt::Allocate(name, Memory::Internal(bytes)) => format!("let {name} = internal {bytes}"),
            Stmt::Allocate(name, Memory::Heap(bytes)) => format!("let {name} = heap {bytes}"),
            Stmt::Allocate(name, Memory::Shared(bytes)) => format!("let {name} = shared {bytes}"),
            Stmt::EmptyStacks => "empty stacks".into(),
            Stmt::Fork(level, _) => format!("fork {}", Level::word(Some(*level))),
            Stmt::Opaque => "opaque".into(),
            Stmt::Count(nest) => {
                Vec::from_iter(nest.iter().map(|(id, count)| format!("let {} = count line {}", typed(count), line(id))))
                    .join("; ")
            }
            Stmt::Index { of, number, .. } => {
                format!("index {} at {number}", self.region.variables[self.find(*of).index].name)
            }
            Stmt::Copy(data, address) => {
                let bounds = data.bounds.iter().map(|(first, count)| format!("[{first}:{count}]"));
                let address = address.iter().map(|address| format!(" at {address}"));
                format!("private {}{}", data.path, bounds.chain(address).collect::<String>())
            }
            Stmt::Locate(data, name) => format!("let {name} = place of {}", data.path),
            Stmt::Expose(data) => format!("expose {}", data.path),
            Stmt::Declare(data, name) => format!("let {name} like {}", data.path),
            Stmt::Assign(data, to, from) => format!("{} = {}", place(data, to), place(data, from)),
            Stmt::Clear(data, operator, to) => format!("{} = identity {}", place(data, to), spelled(operator)),
            Stmt::Combine { data, operator, into, from, if_changed } => {
                let condition = if *if_changed { " if changed" } else { "" };
                format!("combine {} {}, {}{condition}", spelled(operator), place(data, into), place(data, from))
            }
            Stmt::Reduce(_, operator, value, across) => match across {
                Across::Lanes => format!("reduce {} {value} across lanes", spelled(operator)),
                Across::Workers => format!("reduce {} {value} across workers", spelled(operator)),
                Across::Post(work, slot) => format!("post {value} in {work}[{slot}]"),
                Across::Gangs(work, slot) => {
                    format!("reduce {} {value} across gangs in {work}[{slot}]", spelled(operator))
                }
            },
        }
    }
}
