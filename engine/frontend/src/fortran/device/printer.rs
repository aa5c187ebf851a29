//! Prints lowered code as Fortran. A list of statements is a `block`, and a copy hides the user's variable behind one
//! of the same name.

use super::{Device, Frame, reductions};
use crate::fortran::frame::{deferred, spelled_bounds};
use crate::fortran::operands::guarded;
use crate::fortran::output::Code;
use crate::fortran::symbols::{Scope, Shape, Symbol, Type};
use crate::fortran::syntax::*;
use crate::ir::{Level, LoopId};
use crate::kernel::{Across, Data, Int, Memory, Name, Op, Place, Stmt, User};

pub(super) fn thread(level: Level) -> String {
    format!("acs_own_{}", Level::word(Some(level)))
}

fn kind_of(is_wide: bool) -> u8 {
    if is_wide { 8 } else { 4 }
}

fn symbol(scope: Scope, data: &Data) -> Symbol {
    scope.resolve(&Expr::generated(&data.path)).map(|data| data.last().clone()).unwrap_or_default()
}

impl<'a> Device<'a, '_> {
    /// `inner` gives what follows the statements, and sees their copies.
    pub(super) fn print_around(
        &mut self,
        scope: Scope<'a>,
        list: &[Stmt],
        origin: &Origin,
        inner: &mut dyn FnMut(&mut Self) -> Code,
    ) -> Code {
        let (mut frame, mut code, mut rest) = (Frame::default(), Code::at(origin), list);
        let marks = (self.hidden.len(), self.renamed.len(), self.answers.len());
        while let Some((statement, after)) = rest.split_first() {
            // What comes before a copy must still see the variable.
            if matches!(statement, Stmt::Copy(..) | Stmt::Index { .. }) && !code.statements.is_empty() {
                break;
            }
            self.line(scope, statement, &mut frame, &mut code);
            rest = after;
        }
        code.append(if rest.is_empty() { inner(self) } else { self.print_around(scope, rest, origin, inner) });
        if let Some(Stmt::Allocate(name, _)) = list.iter().find(|it| matches!(it, Stmt::Allocate(_, Memory::Shared(_))))
        {
            let call = format!("call acs_give_back({})", self.own(name));
            for statement in code.statements.iter_mut().filter(|it| matches!(it.kind, Kind::Jump(Jump::Return, _))) {
                statement.line.text.insert_str(0, &format!("{call}\n"));
            }
            code.add(call);
        }
        self.hidden.truncate(marks.0);
        self.renamed.truncate(marks.1);
        self.answers.truncate(marks.2);
        frame.around(code)
    }

    pub(super) fn print_list(&mut self, scope: Scope<'a>, list: &[Stmt], origin: &Origin) -> Code {
        self.print_around(scope, list, origin, &mut |_| Code::at(origin))
    }

    pub(super) fn own(&mut self, name: &Name) -> String {
        let text = format!("acs_{}", name.text);
        self.arguments.extend(name.is_hosts.then(|| text.clone()));
        text
    }

    fn long(&mut self, value: &Int) -> String {
        self.int(value, 8)
    }

    pub(super) fn condition(&mut self, condition: &Int) -> String {
        match condition {
            Int::Host(code) => code.clone(),
            Int::Device(code) => self.current(&Expr::generated(code)).to_string(),
            _ => self.int(condition, kind_of(condition.is_wide())),
        }
    }

    /// Every part has the same kind, as `merge` and `mod` need.
    fn int(&mut self, value: &Int, kind: u8) -> String {
        let converted = |text: String| format!("acs_int({text},{kind})");
        match value {
            Int::Constant(value) => format!("({value}_{kind})"),
            Int::Name(name) if kind_of(!name.is_narrow) == kind => self.own(name),
            Int::Name(name) => converted(self.own(name)),
            Int::Host(_) | Int::Device(_) => converted(self.condition(value)),
            Int::Thread(level) => converted(thread(*level)),
            Int::Threads(level) => self.int(&self.threads[*level as usize].clone(), kind),
            Int::Size(level, size) => format!("acs_size({}_4, {})", *level as u8, self.long(size)),
            Int::Largest(name) => converted(format!("acs_huge({})", self.own(name))),
            Int::Wide(value) => self.long(value),
            Int::Binary(op, of) => match (op, of.each_ref().map(|it| self.int(it, kind))) {
                (Op::Remainder, [left, right]) => format!("acs_mod({left}, {right})"),
                (Op::Min | Op::Max, [left, right]) => format!("acs_{}({left}, {right})", op.symbol()),
                (Op::And, [left, right]) => format!("({left} .and. {right})"),
                (_, [left, right]) => format!("({left} {} {right})", op.symbol()),
            },
            Int::Select(of) => {
                format!("acs_merge({}, {}, {})", self.int(&of[1], kind), self.int(&of[2], kind), self.int(&of[0], kind))
            }
            Int::IsLastGang(work) => format!("acs_last_gang(acs_transfer({}, acs_null)) /= 0", self.own(work)),
        }
    }

    fn set(&mut self, name: &Name, value: &str, frame: &mut Frame, code: &mut Code) {
        frame.declare(format!("integer({}) :: {}", kind_of(!name.is_narrow), self.own(name)));
        code.add(format!("{} = {value}", self.own(name)));
    }

    fn line(&mut self, scope: Scope<'a>, statement: &Stmt, frame: &mut Frame, code: &mut Code) {
        let (origin, mut views) = (&code.origin.clone(), Frame::default());
        let mut places =
            |this: &mut Self, data, places: [&Place; 2]| places.map(|it| this.place(scope, data, it, &mut views));
        let text = match statement {
            Stmt::Block(body) => return code.append(self.print_list(scope, body, origin)),
            Stmt::Let(name, value) | Stmt::Set(name, value) => {
                let value = self.int(value, kind_of(!name.is_narrow || value.is_wide()));
                if matches!(statement, Stmt::Let(..)) {
                    return self.set(name, &value, frame, code);
                }
                format!("{} = {value}", self.own(name))
            }
            Stmt::If(condition, body) | Stmt::While(condition, body) => {
                let (condition, is_if) = (self.condition(condition), matches!(statement, Stmt::If(..)));
                code.add(if is_if { format!("if ({condition}) then") } else { format!("do while ({condition})") });
                code.append(self.print_list(scope, body, origin));
                if is_if { "end if" } else { "end do" }.into()
            }
            Stmt::User(user) => return self.user_code(scope, *user, code),
            Stmt::Plan { gangs, kernel, busy, stated, scratch } => {
                let [busy, stated, scratch] = [busy, stated, scratch].map(|it| self.long(it));
                let call = format!("acs_plan({kernel}_4, {busy}, acs_int({stated},4), {scratch})");
                return self.set(gangs, &call, frame, code);
            }
            Stmt::Launch { gangs, workers, lanes, body } => {
                return code.append(self.region(gangs, (*workers, *lanes), body));
            }
            Stmt::Allocate(name, memory) => return self.allocate(scope, name, memory, frame, code),
            Stmt::EmptyStacks => "call acs_empty_stacks()".into(),
            Stmt::Fork(level, body) => {
                let (own, count, mut fork) = (thread(*level), self.int(&Int::Threads(*level), 4), Code::at(origin));
                fork.add(format!("!$acc loop {}\ndo {own} = 0, {count} - 1", Level::word(Some(*level))));
                fork.append(self.print_list(scope, body, origin));
                fork.add("end do");
                views.declare(format!("integer(4) :: {own}"));
                return code.append(views.around(fork));
            }
            Stmt::Opaque => return,
            Stmt::Unroll(iterations) => {
                return code.keep(&Line { kind: LineKind::Gcc, ..Line::code(origin, format!("unroll {iterations}")) });
            }
            Stmt::Count(nest) => {
                // An inner loop's bounds may have no value when the loop around it is empty.
                let outer = [None].into_iter().chain(nest.iter().map(|(_, count)| Some(count)));
                return nest
                    .iter()
                    .zip(outer)
                    .for_each(|((id, count), outer)| self.count(*id, count, outer, frame, code));
            }
            Stmt::Index { of, count, number } => return self.index(*of, count, number, frame),
            Stmt::Copy(data, address) => return self.copy(scope, data, address.as_ref(), frame),
            Stmt::Locate(data, name) => {
                let call = format!("acs_off_stack(acs_loc({}))", self.current(&Expr::generated(&data.path)));
                return self.set(name, &call, frame, code);
            }
            Stmt::Expose(data) => {
                views.declare("integer(8), volatile :: acs_exposed");
                format!("acs_exposed = acs_loc({})", self.current(&Expr::generated(&data.path)))
            }
            Stmt::Declare(data, name) => return frame.declare(format!("{} :: {}", data.element, self.own(name))),
            Stmt::Assign(data, to, from) => places(self, data, [to, from]).join(" = "),
            Stmt::Clear(data, operator, place) => {
                let place = self.place(scope, data, place, &mut views);
                format!("{place} = {}", reductions::neutral(*operator, &symbol(scope, data).of))
            }
            Stmt::Combine { data, operator, into, from, if_changed } => {
                reductions::combine(*operator, &symbol(scope, data).of, places(self, data, [into, from]), *if_changed)
            }
            Stmt::Reduce(data, operator, value, across) => {
                let (of, value, code) = (symbol(scope, data).of, self.own(value), operator.on_numbers() as i32);
                let (kind, numbers) = reductions::numbers(*operator, &of, &value);
                let mut slot = |work, slot| format!("acs_transfer({}, acs_null), {slot}_4", self.own(work));
                let calls = Vec::from_iter(numbers.iter().enumerate().map(|(at, number)| match across {
                    Across::Lanes => format!("acs_lanes_{kind}({number}, {code}_4, 0_4)"),
                    Across::Workers => format!("acs_lanes_{kind}({number}, {code}_4, 1_4)"),
                    Across::Post(work, first) => format!("call acs_post_{kind}({}, {number})", slot(work, first + at)),
                    Across::Gangs(work, first) => {
                        format!("acs_gangs_{kind}({}, {code}_4, {number})", slot(work, first + at))
                    }
                }));
                if matches!(across, Across::Post(..)) {
                    calls.join("\n")
                } else {
                    format!("{value} = {}", reductions::from_numbers(*operator, &of, &calls))
                }
            }
        };
        code.append(views.around(Code::of(origin, text)));
    }

    fn user_code(&mut self, scope: Scope<'a>, user: User, code: &mut Code) {
        let (User::Loop(id) | User::Body(id) | User::Start(id)) = user else {
            return code.append(self.with_locals(scope, self.unit.body, self.unit.origin));
        };
        let (repeated, scope, origin) = self.unit.loops[&id];
        let start = repeated.implied.iter().flat_map(|it| &it.starts_afresh);
        let first = code.statements.len();
        match user {
            User::Start(_) => start.for_each(|start| self.statement(scope, start, code)),
            User::Body(_) if !walk(&repeated.body).any(|it| matches!(it.kind, Kind::Jump(Jump::Cycle(_), _))) => {
                code.append(self.body(scope, &repeated.body, origin))
            }
            User::Body(_) => {
                let once = Counter::new("acs_once", Expr::generated("1"), Expr::generated("1"));
                code.add(format!("block\ninteger :: acs_once\n{}", repeated.head(&Control::Counted(once))));
                code.append(self.body(scope, &repeated.body, origin));
                code.add(repeated.tail() + "\nend block");
            }
            _ => code.append(self.as_written(scope, repeated, origin)),
        }
        self.planned.labels.renew(&mut code.statements[first..]);
    }

    pub(super) fn as_written(&mut self, scope: Scope<'a>, repeated: &Loop, origin: &Origin) -> Code {
        let mut control = repeated.control.clone();
        control.change(&mut |it| *it = self.current(it));
        repeated.counter().inspect(|counter| self.note(&Expr::name(&counter.variable)));
        let mut code = Code::of(origin, repeated.head(&control));
        code.append(self.body(scope, &repeated.body, origin));
        code.add(repeated.tail());
        code
    }

    /// Whether the loop's bounds may lie so far apart that their distance overflows, though it has few iterations.
    fn may_overflow(scope: Scope, counter: &Counter) -> bool {
        counter.step.is_some() && matches!(scope.type_of(&Expr::name(&counter.variable)), Type::Integer(8..))
    }

    fn count(&mut self, id: LoopId, count: &Name, outer: Option<&Name>, frame: &mut Frame, code: &mut Code) {
        let (repeated, scope, _) = self.unit.loops[&id];
        let Some(counter) = repeated.counter() else { return };
        // The planner is told of no other loops.
        let Type::Integer(kind) = scope.type_of(&Expr::name(&counter.variable)) else { return };
        let kind = kind.max(kind_of(!count.is_narrow));
        let [first, last, step] = ["first", "last", "step"].map(|stem| format!("{}_{stem}", self.own(count)));
        frame.declare(format!("integer({kind}) :: {first}, {last}, {step}"));
        for (name, bound) in [&first, &last, &step].into_iter().zip(counter.bounds().chain([&Expr::generated("1")])) {
            let set = format!("{name} = {}", self.current(bound));
            code.add(match outer.filter(|_| scope.constant(bound).is_none()) {
                Some(outer) => format!("{name} = 1\nif ({} > 0) {set}", self.own(outer)),
                None => set,
            });
        }
        let rest = format!("(acs_mod({last}, {step}) - acs_mod({first}, {step}))");
        let steps = match Self::may_overflow(scope, counter) {
            true => format!("({last}/{step} - {first}/{step}) + ({rest} - acs_modulo({rest}, {step}))/{step}"),
            false => format!("({last} - {first})/{step}"),
        };
        self.set(count, "0", frame, code);
        let runs = outer.map(|outer| format!("{} > 0 .and. ", self.own(outer))).unwrap_or_default();
        code.add(format!(
            "if ({runs}acs_merge({last} >= {first}, {last} <= {first}, {step} > 0)) {} = {steps} + 1",
            self.own(count)
        ));
    }

    fn index(&mut self, id: LoopId, count: &Name, number: &Name, frame: &mut Frame) {
        let (repeated, scope, _) = self.unit.loops[&id];
        let Some(counter) = repeated.counter() else { return };
        let symbol = scope.variable(&counter.variable).unwrap_or_default();
        let (index, [count, number]) = (&counter.variable, [count, number].map(|it| self.own(it)));
        let target = if symbol.has("TARGET") { ", target" } else { "" };
        frame.declare(format!("{}{target} :: {index}", scope.spell(&symbol.of).unwrap_or_default()));
        let (first, step) = (format!("{count}_first"), format!("{count}_step"));
        frame.run(match Self::may_overflow(scope, counter) {
            true => format!("{index} = ({first} + {number}/2*{step}) + ({number} - {number}/2)*{step}"),
            false => format!("{index} = {first} + {number}*{step}"),
        });
        self.hidden.push(index.clone());
    }

    fn allocate(&mut self, scope: Scope, name: &Name, memory: &Memory, frame: &mut Frame, code: &mut Code) {
        let operand = |this: &mut Self, data: &Data, is_reduced: bool| {
            let name = scope.resolve(&Expr::generated(&data.path)).map_or(data.path.clone(), |it| it.name());
            let Some((operands, _)) = &mut this.launch else { return 0 };
            let index = operands.name(&name);
            operands.site.operands[index].reduced = is_reduced;
            index
        };
        let value = match memory {
            Memory::Scratch { of, slices, bytes, is_reduced } => {
                let index = operand(self, of, *is_reduced);
                format!("acs_scratch({index}_4, {}, {})", self.long(slices), self.long(bytes))
            }
            Memory::Snapshot(of, bytes) => {
                // Passed as an argument, a section with gaps is packed.
                let (section, own, index) = (self.bounds(of), self.own(name), operand(self, of, false));
                let take = format!("{own} = acs_snapshot({index}_4, {}{section}, {})", of.path, self.long(bytes));
                self.set(name, "0", frame, code);
                return code.add(self.if_held(of, &take));
            }
            Memory::Internal(bytes) => format!("acs_internal({})", self.long(bytes)),
            Memory::Heap(bytes) => {
                let block = format!("{}_block", self.own(name));
                frame.declare(format!("integer(1), allocatable, target :: {block}(:)"));
                code.add(format!("allocate({block}({}))", self.long(bytes)));
                format!("acs_loc({block})")
            }
            Memory::Shared(bytes) => format!("acs_take({})", self.long(bytes)),
        };
        self.set(name, &value, frame, code);
    }

    fn if_held(&mut self, data: &Data, text: &str) -> String {
        guarded(&Vec::from_iter(data.held.last().map(|held| format!("{} /= 0", self.long(held)))), text)
    }

    fn bounds(&mut self, data: &Data) -> String {
        let ends = |(first, count): &(Int, Int)| (self.long(first), self.long(&(first.clone() + count.clone() - 1)));
        spelled_bounds(&Vec::from_iter(data.bounds.iter().map(ends)))
    }

    /// `views` gets the declaration of one that lies at an address.
    fn place(&mut self, scope: Scope, data: &Data, place: &Place, views: &mut Frame) -> String {
        match place {
            Place::Named(name) => self.own(name),
            Place::At(address, index) => {
                let view = scope.fresh("view", Type::Unknown, Shape::Scalar);
                views.place(scope, &data.element, &view, "(0:*)", &self.long(address));
                format!("{view}({})", self.long(index))
            }
            Place::Element(index) if !data.bounds.is_empty() => {
                let (mut rest, mut subscripts) = (index.clone(), Vec::new());
                for (first, count) in &data.bounds {
                    subscripts.push(self.long(&(first.clone() + rest.clone() % count.clone())));
                    rest = rest / count.clone();
                }
                format!("{}({})", self.current(&Expr::generated(&data.path)), subscripts.join(","))
            }
            _ => self.current(&Expr::generated(&data.path)).to_string(),
        }
    }

    fn copy(&mut self, scope: Scope, data: &Data, address: Option<&Int>, frame: &mut Frame) {
        let (symbol, path, of) = (symbol(scope, data), Expr::generated(&data.path), &data.element);
        // A component has no name that could be hidden, so the statements are given the copy's.
        let name =
            path.as_name().map_or_else(|| scope.fresh("copy", symbol.of.clone(), symbol.shape.clone()), String::from);
        let target = if symbol.has("TARGET") { ", target" } else { "" };
        // A callee takes a pointer with no target for an absent argument.
        let may_be_absent = symbol.has("OPTIONAL") && !symbol.is_dynamic() && self.unit.passes_on(scope, &name);
        let absence = data.held.first().filter(|_| may_be_absent).map(|held| self.condition(&held.clone().less(1)));
        if let Some(address) = address {
            let place = if target.is_empty() && absence.is_none() { Frame::place } else { Frame::point };
            place(frame, scope, of, &name, &self.bounds(data), &self.long(address));
        } else if of.ends_with("allocatable") || of.ends_with("pointer") {
            frame.declare(format!("{of}{target} :: {name}{}", deferred(symbol.rank())));
            if !data.guards.is_empty() || !data.bounds.is_empty() {
                let allocation = format!("allocate({name}{})", self.bounds(data));
                frame.run(self.if_held(data, &allocation));
            }
        } else if absence.is_some() {
            frame.pointer_to_own(scope, of, &name, &symbol.constant_bounds().unwrap_or_default());
        } else {
            let bounds = spelled_bounds(&symbol.constant_bounds().unwrap_or_default());
            frame.declare(format!("{of}{target} :: {name}{bounds}"));
        }
        if let Some(is_absent) = absence.filter(|_| !of.ends_with("allocatable")) {
            frame.run(format!("if ({is_absent}) nullify({name})"));
        }
        let is_own = |guard: &Int| of.ends_with("allocatable") && Some(guard) == data.guards.last();
        self.answers.extend(data.guards.iter().cloned().zip(data.held.clone()).filter(|(guard, _)| !is_own(guard)));
        self.renamed.extend(path.as_name().is_none().then(|| (path, name.clone())));
        self.hidden.push(name);
    }

    /// The executable statements of a routine or a `block`, whose own variables `scope` has.
    pub(super) fn with_locals(&mut self, scope: Scope<'a>, body: &[Statement], origin: &Origin) -> Code {
        let (program, mut values) = (self.program.clone(), Frame::default());
        let own = program.locals.iter().filter(|(id, _)| self.unit.declares(scope, **id));
        let list = Vec::from_iter(own.flat_map(|(_, code)| code.clone()));

        let (copies, others): (Vec<_>, Vec<_>) = list.into_iter().partition(|it| matches!(it, Stmt::Copy(..)));
        self.print_around(scope, &others, origin, &mut |this| {
            for copy in &copies {
                // A type may give its variables a first value.
                if let Stmt::Copy(data, Some(address)) = copy
                    && data.has_value
                {
                    let view = scope.fresh("view", Type::Unknown, Shape::Scalar);
                    values.place(scope, &data.element, &view, &this.bounds(data), &this.long(address));
                    values.run(format!("{view} = {}", data.path));
                }
            }
            let inner = this.print_around(scope, &copies, origin, &mut |this| this.body(scope, body, origin));
            std::mem::take(&mut values).around(inner)
        })
    }
}
