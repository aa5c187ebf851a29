//! Prints lowered code as C or C++. The compiler supplies every type, through `__typeof__`.

use super::copies::IMAGINARY_PART;
use super::operands::Section;
use super::syntax::Syntax;
use super::types::Shape;
use super::writer::Writer;
use crate::directive::{Operator, Spelling};
use crate::ir::{self, Level};
use crate::kernel::{Across, Data, Int, Memory, Name, Op, Place, Stmt, User};
use tree_sitter::Node;

fn thread(level: Level) -> &'static str {
    ["__builtin_goacc_parlevel_id(0)", "accscope_worker", "accscope_lane"][level as usize]
}

fn is_real(value: &str) -> String {
    format!("__builtin_classify_type({value}) == 8")
}

fn identity(operator: Operator, value: &str) -> String {
    let (ty, ones) = (format!("(__typeof__({value}))"), "~(unsigned __int128)0");
    let by_type = |real: &str, unsigned: &str, signed: &str| {
        format!("({} ? {ty}{real} : {ty}-1 > 0 ? {ty}{unsigned} : {ty}({signed}))", is_real(value))
    };
    match operator {
        Operator::Max => by_type("-__builtin_inf()", "0", &format!("{ones} << (8 * sizeof({value}) - 1)")),
        Operator::Min => by_type("__builtin_inf()", ones, &format!("{ones} >> (129 - 8 * sizeof({value}))")),
        Operator::Multiply | Operator::And | Operator::Equivalent => format!("{ty}1"),
        Operator::BitAnd => format!("{ty}{ones}"),
        _ => format!("{ty}0"),
    }
}

/// Passes `value` through the support library's helper for its kind of number. `@` stands for it in `call`.
fn through_helper(call: &str, operator: Operator, value: &str, returns: bool) -> String {
    let through = |kind: &str, argument: String, back: &str| {
        let call = call.replace('*', kind).replace('@', &argument);
        if returns { format!("{value} = (__typeof__({value}))({call}{back}); ") } else { format!("{call}; ") }
    };
    if matches!(operator, Operator::And | Operator::Or) {
        return through("integer", format!("{value} != 0"), "");
    }
    let integer = |kind: &str, ty: &str| {
        // The helpers compare as signed, so the top bit of their widest unsigned values is flipped on the way.
        let flip = format!(
            " ^ (({ty})((unsigned {ty})((__typeof__({value}))-1 > 0 && sizeof({value}) == sizeof({ty})) << (8 * sizeof({ty}) - 1)))"
        );
        let flip = if matches!(operator, Operator::Max | Operator::Min) { &flip } else { "" };
        through(kind, format!("({ty}){value}{flip}"), flip)
    };
    let (real, wide, narrow) =
        (through("real", format!("(double){value}"), ""), integer("wide", "__int128"), integer("integer", "long"));
    format!("if ({}) {real}else if (sizeof({value}) > 8) {wide}else {narrow}", is_real(value))
}

impl<'a> Writer<'a> {
    pub fn print(&mut self, code: &[Stmt]) {
        for statement in code {
            let line = self.line(statement);
            self.emit(&line);
        }
    }

    pub fn block(&mut self, code: &[Stmt]) {
        self.scope(|writer| writer.print(code));
    }

    fn own(&mut self, name: &Name) -> String {
        let text = format!("accscope_{}", name.text);
        if let Some(launch) = self.construct.as_mut().map(|it| &mut it.launch).filter(|it| it.is_open && name.is_hosts)
        {
            launch.arguments.extend((!launch.arguments.contains(&text)).then(|| text.clone()));
        }
        text
    }

    fn long(&mut self, value: &Int) -> String {
        self.int(value, true)
    }

    fn int(&mut self, value: &Int, is_wide: bool) -> String {
        let widened = |text: String| if is_wide { format!("(long){text}") } else { text };
        match value {
            Int::Constant(value) => format!("({value}{})", if is_wide { "L" } else { "" }),
            Int::Name(name) if name.is_narrow => widened(self.own(name)),
            Int::Name(name) => self.own(name),
            Int::Host(code) => format!("(long)({code})"),
            Int::Device(code) => format!("(long){}", self.clause_expression(code)),
            Int::Thread(level) => widened(thread(*level).into()),
            Int::Threads(level) => widened(format!("__builtin_goacc_parlevel_size({})", *level as u8)),
            Int::Size(level, size) => format!("accscope_size({}, {})", *level as u8, self.long(size)),
            Int::Largest(_) => "~(accscope_counter)0".into(),
            Int::Wide(value) => self.long(value),
            Int::Binary(op, of) => match (op, of.each_ref().map(|it| self.int(it, is_wide))) {
                (Op::Min, [left, right]) => format!("({left} < {right} ? {left} : {right})"),
                (Op::Max, [left, right]) => format!("({left} < {right} ? {right} : {left})"),
                (_, [left, right]) => format!("({left} {} {right})", op.symbol()),
            },
            Int::Select(of) => {
                let [condition, then, otherwise] = of.each_ref().map(|it| self.int(it, is_wide));
                format!("({condition} ? {then} : {otherwise})")
            }
            Int::IsLastGang(work) => format!("accscope_last_gang((void *){})", self.own(work)),
        }
    }

    /// Prints the statement, but for a last line that it returns.
    fn line(&mut self, statement: &Stmt) -> String {
        match statement {
            Stmt::Block(body) => self.block(body),
            Stmt::Let(name, value) | Stmt::Set(name, value) => {
                let ty = if name.is_narrow { "accscope_counter " } else { "long " };
                let (ty, value) = (
                    if matches!(statement, Stmt::Let(..)) { ty } else { "" },
                    self.int(value, !name.is_narrow || value.is_wide()),
                );
                return format!("{ty}{} = {value};", self.own(name));
            }
            Stmt::If(condition, body) | Stmt::While(condition, body) => {
                let condition = self.int(condition, condition.is_wide());
                self.emit(&format!("{} ({condition})", if matches!(statement, Stmt::If(..)) { "if" } else { "while" }));
                self.block(body);
            }
            Stmt::User(user) => self.user_code(*user),
            Stmt::Plan { gangs, kernel, busy, stated, scratch } => {
                let arguments = [busy, stated, scratch].map(|it| self.long(it)).join(", ");
                return format!("long {} = accscope_plan({kernel}, {arguments});", self.own(gangs));
            }
            Stmt::Launch { gangs, workers, lanes, body } => {
                let gangs = self.own(gangs);
                self.region(&gangs, (*workers, *lanes), body);
            }
            Stmt::Allocate(name, memory) => return self.allocate(name, memory),
            Stmt::EmptyStacks => return "accscope_empty_stacks();".into(),
            Stmt::Fork(level, body) => {
                let (own, clause, count) =
                    (thread(*level), Level::word(Some(*level)), self.int(&Int::Threads(*level), false));
                self.emit(&format!(
                    "{{ int {own};\n#pragma acc loop {clause}\nfor ({own} = 0; {own} < {count}; {own}++)"
                ));
                self.block(body);
                return "}".into();
            }
            Stmt::Opaque => return r#"__asm__ __volatile__ ("");"#.into(),
            Stmt::Count(nest) => {
                self.at = self.outline.headers[nest[0].0].node.start_byte();
                let counts = Vec::from_iter(nest.iter().map(|(_, count)| self.own(count)));
                for (depth, (id, _)) in nest.iter().enumerate() {
                    // Two headers may declare one name.
                    self.emit("{");
                    self.open_braces += 1;
                    self.count(*id, &counts[depth], Some(counts[..depth].join(" && ")).filter(|_| depth > 0).as_ref());
                }
                return format!("typedef __typeof__(0u + {}) accscope_counter;", counts.join(" + "));
            }
            Stmt::Index { of, count, number } => {
                let [count, number] = [count, number].map(|it| self.own(it));
                self.index(*of, &count, &number);
            }
            Stmt::Copy(data, address) => self.copy(data, address.as_ref()),
            Stmt::Locate(data, name) => {
                return format!(
                    "long {} = accscope_off_stack((long)&{});",
                    self.own(name),
                    self.place(data, &Place::Variable)
                );
            }
            Stmt::Unroll(iterations) => return format!("#pragma GCC unroll {iterations}"),
            Stmt::Expose(data) => {
                return format!(r#"__asm__ volatile("" : : "r"(&{}) : "memory");"#, self.place(data, &Place::Variable));
            }
            Stmt::Declare(data, name) => return format!("{} {};", self.element_type(data), self.own(name)),
            Stmt::Assign(data, to, from) => {
                let [to, from] = [to, from].map(|it| self.place(data, it));
                // An element may itself be an array.
                let copied = format!("__builtin_memcpy((void *)&{to}, &{from}, sizeof {to});");
                return if data.bounds.is_empty() { format!("{to} = {from};") } else { copied };
            }
            Stmt::Clear(data, operator, place) => {
                let place = self.place(data, place);
                return self.each_leaf(data, *operator, |leaf, _| {
                    format!("{} = {}; ", leaf(&place), identity(*operator, &leaf(&place)))
                });
            }
            Stmt::Combine { data, operator, into, from, if_changed } => {
                let places = [into, from].map(|it| self.place(data, it));
                return self.each_leaf(data, *operator, |leaf, number| {
                    let [into, from] = places.each_ref().map(|it| leaf(it));
                    let test = number
                        .filter(|_| *if_changed)
                        .map(|_| format!("if ({from} != {}) ", identity(*operator, &from)));
                    test.unwrap_or_default()
                        + &match operator {
                            Operator::Max => {
                                format!("{into} = {from} > {into} || {into} != {into} ? {from} : {into}; ")
                            }
                            Operator::Min => {
                                format!("{into} = {from} < {into} || {into} != {into} ? {from} : {into}; ")
                            }
                            _ => format!("{into} = {into} {} {from}; ", operator.spelled(Spelling::C)),
                        }
                });
            }
            Stmt::Reduce(data, operator, value, across) => {
                let (value, code) = (self.own(value), operator.on_numbers() as i32);
                let work = if let Across::Post(work, _) | Across::Gangs(work, _) = across {
                    self.own(work)
                } else {
                    String::new()
                };
                return self.each_leaf(data, *operator, |leaf, number| {
                    let call = match (across, number.unwrap_or(0)) {
                        (Across::Lanes, _) => format!("accscope_lanes_*(@, {code}, 0)"),
                        (Across::Workers, _) => format!("accscope_lanes_*(@, {code}, 1)"),
                        (Across::Post(_, slot), number) => {
                            format!("accscope_post_*((accscope_address){work}, {}, @)", slot + number)
                        }
                        (Across::Gangs(_, slot), number) => {
                            format!("accscope_gangs_*((accscope_address){work}, {}, {code}, @)", slot + number)
                        }
                    };
                    through_helper(&call, *operator, &leaf(&value), !matches!(across, Across::Post(..)))
                });
            }
        }
        String::new()
    }

    fn user_code(&mut self, user: User) {
        match user {
            User::All => self.scope(|writer| {
                // The statements are written once for each vector length that the host may choose.
                let in_lambda = |it: Node| {
                    std::iter::successors(Some(it), Node::parent)
                        .take_while(|it| !writer.statements.contains(it))
                        .any(|it| it.kind() == "lambda_expression")
                };
                let nodes =
                    writer.statements.iter().filter(|_| writer.construct.is_some()).flat_map(|it| it.descendants());
                let labels = nodes
                    .filter(|it| it.kind() == "labeled_statement" && !in_lambda(*it))
                    .filter_map(|it| it.field("label"));
                let labels: std::collections::BTreeSet<_> =
                    labels.map(|it| format!("__label__ {}; ", writer.program.code(it))).collect();
                writer.emit(&labels.into_iter().collect::<String>());
                writer.statements.clone().into_iter().for_each(|statement| writer.statement(statement));
            }),
            User::Loop(id) => self.inside(self.outline.headers[id].node.byte_range()),
            User::Body(id) => {
                let jumps = ir::has_jump(&self.outline.find_loop(id).body);
                self.emit(if jumps { "do" } else { "" });
                self.statement(self.outline.headers[id].body);
                self.emit(if jumps { "while (0);" } else { "" });
            }
            User::Start(_) => {}
        }
    }

    fn allocate(&mut self, name: &Name, memory: &Memory) -> String {
        let name = self.own(name);
        let call = match memory {
            Memory::Scratch { of, slices, bytes, is_reduced } => {
                let index = of.variable.map_or(0, |id| self.operand_index(id));
                self.construct.iter_mut().filter(|_| *is_reduced).for_each(|it| it.operands.mark_reduced(&of.path));
                format!("accscope_scratch({index}, {}, {})", self.long(slices), self.long(bytes))
            }
            Memory::Snapshot(of, bytes) => {
                let (index, text) =
                    of.variable.map_or((0, ""), |id| (self.operand_index(id), &self.outline.origins[id].text));
                format!("accscope_snapshot({index}, &{text}[{}], {})", self.long(&of.bounds[0].0), self.long(bytes))
            }
            Memory::Internal(bytes) => format!("accscope_internal({})", self.long(bytes)),
            Memory::Heap(bytes) => format!("__builtin_malloc({})", self.long(bytes)),
            Memory::Shared(bytes) => format!("accscope_take({})", self.long(bytes)),
        };
        let cleanup = match memory {
            Memory::Heap(_) => "__attribute__((__cleanup__(accscope_release)))",
            Memory::Shared(_) => "__attribute__((__cleanup__(accscope_leave)))",
            _ => "",
        };
        format!("long {name} {cleanup} = (long){call};")
    }

    /// Whether its bounds are those of rows, and not of the numbers in a `std::array`.
    fn has_rows(&self, data: &Data) -> bool {
        !data.element.is_empty()
    }

    fn element_type(&mut self, data: &Data) -> String {
        let ty = data.variable.map(|id| self.type_of(id, &data.element)).unwrap_or_default();
        if data.bounds.is_empty() || self.has_rows(data) {
            ty
        } else {
            format!("typename accscope_element_of<{ty} >::type")
        }
    }

    fn place(&mut self, data: &Data, place: &Place) -> String {
        let (address, index) = match place {
            Place::Variable => return data.variable.map(|id| self.name(id)).unwrap_or_default(),
            Place::Named(name) => return self.own(name),
            Place::At(address, index) => (self.long(address), index),
            Place::Element(index) if self.has_rows(data) => {
                (format!("({} + {})", self.place(data, &Place::Variable), self.long(&data.bounds[0].0)), index)
            }
            Place::Element(index) => (format!("&{}", self.place(data, &Place::Variable)), index),
        };
        format!("(({} *){address})[{}]", self.element_type(data), self.long(index))
    }

    /// `write` is given a way to name one number of an element, and its place among them if the element has such.
    fn each_leaf(
        &mut self,
        data: &Data,
        operator: Operator,
        write: impl Fn(&dyn Fn(&str) -> String, Option<usize>) -> String,
    ) -> String {
        let Some(id) = data.variable else { return String::new() };
        let ty = data.element.matches('[').fold(self.outline.origins[id].ty.clone(), |ty, _| ty.element());
        let Some(leaves) = self.leaves(&ty, operator) else { return write(&str::to_owned, None) };
        let each = leaves.iter().enumerate().map(|(number, leaf)| {
            let code = write(&|element| leaf.replace('@', element), Some(number));
            if leaf == IMAGINARY_PART {
                format!("if (__is_class({})) {{ {code}}} ", self.element_type(data))
            } else {
                code
            }
        });
        each.collect()
    }

    fn copy(&mut self, data: &Data, address: Option<&Int>) {
        let Some(id) = data.variable else { return };
        let (origin, name) = (&self.outline.origins[id], self.out.fresh(&data.path));
        let Some(mut address) = address.map(|it| self.long(it)) else {
            let ty = self.type_of(id, "");
            if origin.ty.shape() == Shape::Record
                && origin.ty.instances.iter().any(|&it| !self.program.types().methods(it).is_empty())
            {
                self.emit(&format!("accscope_private<{ty} > {name};"));
                return self.bindings.push((id, format!("{name}.get()")));
            }
            self.emit(&format!("{ty} {name};"));
            return self.bindings.push((id, name));
        };
        if self.has_rows(data) {
            let (row, start, count) =
                (self.type_of(id, "[0]"), self.long(&data.bounds[0].0), self.long(&data.bounds[0].1));
            let inner = data
                .written
                .as_ref()
                .and_then(|it| it.parts.last()?.subscripts.get(1))
                .filter(|_| origin.ty.element().shape() == Shape::Pointer);
            if let Some(columns) = inner.and_then(|it| Section::new(&origin.text, &origin.ty.element(), it)) {
                let [first, width] = [columns.start, columns.length].map(|it| self.clause_expression(&it));
                self.emit(&format!(
                    "{{ {row} *accscope_table = ({row} *){address}; long accscope_k; for (accscope_k = 0; accscope_k < {count}; accscope_k++) \
                     accscope_table[accscope_k] = ({row})(accscope_table + {count}) + accscope_k * {width} - {first}; }}"
                ));
            }
            address = format!("(({row} *){address} - {start})");
            // An array stays one, for `sizeof` and a range-based `for`.
            if origin.ty.shape() != Shape::Array {
                self.emit(&format!("{row} *{name} = {address};"));
                return self.bindings.push((id, name));
            }
        }
        let ty = self.type_of(id, "");
        let (declaration, bound) = self.refer(id, &ty, &format!("({ty} *){address}"));
        self.emit(&declaration);
        self.bindings.push((id, bound));
    }
}
