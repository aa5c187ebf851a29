//! Counts the iterations of a `for`, on the device and, as a hint, on the host.
//!
//! Counts are unsigned and as wide as the index, so nothing overflows for any type or however far apart the bounds lie.

use super::header::{self, Header};

use super::syntax::{self, Syntax};
use super::types::Shape;
use super::writer::Writer;
use crate::ir::{Loop, LoopId};
use crate::kernel::{Estimate, Source};

use tree_sitter::Node;

/// Declares `count` and its `_first`, `_bound` and `_step`, after its types: `_index`, and the unsigned `_type`.
fn declare_count(header: &Header, count: &str, has_auto: bool, [first, bound, step, cast]: [String; 4]) -> String {
    let (sign, less) = (if header.upward { '+' } else { '-' }, if header.inclusive { "<=" } else { "<" });
    let in_order = |value: String| if header.upward { [value, "@_bound".into()] } else { ["@_bound".into(), value] };
    let from =
        if header.margin == 0 { format!("{cast}@_first") } else { format!("({cast}@_first + {})", header.margin) };
    let ([low, high], [reached_low, reached_high]) =
        (in_order(from.clone()), in_order(format!("(@_index)({from} {sign} @_span)")));
    let trips = if header.exact {
        "(@_span & (sizeof(@_index) == 1 ? 0xff : sizeof(@_index) == 2 ? 0xffff : ~(@_type)0)) / @_step".into()
    } else {
        // A real bound may have a fraction.
        let overshoots =
            format!("@_is_real ? !({reached_low} {less} {reached_high}) : {}", u8::from(!header.inclusive));
        format!("{low} {less} {high} ? (@_span - ({overshoots})) / @_step + 1 : 0")
    };
    let counting = format!(
        "const @_type @_span = @_is_real ? (@_type)({high} - {low}) : (@_type)(({high} + (@_type)0) - ({low} + (@_type)0)), @ = {trips};"
    );
    // C++17 takes no lambda in `__typeof__`.
    let ty = if has_auto { "auto".into() } else { format!("__typeof__(({bound}) + 0)") };
    let negation = if header.upward == header.subtracts { "-" } else { "" };
    format!(
        "const {count}_index {count}_first = {first}; const {ty} {count}_bound = ({bound}) + 0; \
         const {count}_type {count}_step = {negation}({step}); {}",
        counting.replace("@_is_real", "__builtin_classify_type(@_bound) == 8").replace('@', count)
    )
}

impl Writer<'_> {
    /// `outer` counts a loop that is joined with it. If that is empty, a bound in memory may not be there to read.
    pub fn count(&mut self, id: LoopId, count: &str, outer: Option<&String>) {
        let (header, index) = (self.outline.headers[id], self.outline.find_loop(id).index);
        if header.is_over_range() {
            let range = self.expression(header.bound);
            return self.emit(&format!(
                "auto &&{count}_range = {range}; auto {count}_first = accscope_first_of({count}_range); \
                 const unsigned long {count} = accscope_size_of({count}_range);"
            ));
        }
        let is_in_memory = self.outline.find_loop(id).bounds.iter().any(|it| !it.is_whole());
        let outer = outer.filter(|_| is_in_memory && self.outline.origins[index].ty.shape() == Shape::Scalar);
        let [first, bound, step] =
            [Some(header.first), Some(header.compared), header.step].map(|node| match (node, outer) {
                (Some(node), Some(outer)) if !header::is_zero(node) => {
                    format!("({outer} ? ({}) + 0 : 1)", self.expression(node))
                }
                _ => node.map_or("1".into(), |node| self.expression(node)),
            });
        let (ty, first) = match header.declaration {
            Some(whole) => {
                let around = [whole.start_byte()..header.first.start_byte(), header.first.end_byte()..whole.end_byte()];
                let ([before, after], name) = (around.map(|it| self.flat(it)), &self.outline.origins[index].text);
                self.emit(&format!("{before} {first} {after}"));
                (format!("__typeof__({name})"), name.clone())
            }
            None => (self.type_of(index, ""), first),
        };
        let parts =
            [first, bound, step, header.cast.map(|ty| format!("({})", self.program.code(ty))).unwrap_or_default()];
        let distance = format!("*({count}_index *)0 - *({count}_index *)0");
        let zero = match self.program.cpp {
            true => format!("accscope_unsigned<(sizeof({distance}) > 4)>::zero()"),
            false => format!("__builtin_choose_expr(sizeof({distance}) > 4, 0ul, 0u)"),
        };
        let counting = declare_count(&header, count, self.program.has_lambdas, parts);
        self.emit(&format!(
            "typedef {ty} {count}_index; typedef __typeof__({distance} + {zero}) {count}_type; {counting}"
        ));
    }

    pub fn index(&mut self, id: LoopId, count: &str, number: &str) {
        let (header, index) = (self.outline.headers[id], self.outline.find_loop(id).index);
        if let Some((first, last)) =
            header.node.child(2).zip(header.node.field("declarator")).filter(|_| header.is_over_range())
        {
            let element = self.program.text.flat(first.start_byte()..last.end_byte());
            self.emit(&format!("{element} = {count}_first[(long){number}];"));
            return self.bindings.push((index, self.outline.origins[index].text.clone()));
        }
        let (name, sign) =
            (self.out.fresh(&self.outline.region.variables[index].name), if header.upward { '+' } else { '-' });
        // Where a signed sum cannot overflow, it lets GCC share one product among the subscripts of neighbouring rows.
        let ty = match self.leaves_room(self.outline.find_loop(id)) {
            true => format!("__typeof__({count}_first - {count}_first)"),
            false => format!("{count}_type"),
        };
        self.emit(&format!("{count}_index {name} = {count}_first {sign} ({ty}){number} * ({ty}){count}_step;"));
        self.bindings.push((index, name));
    }

    pub fn estimate_count(&self, subject: &Loop) -> Option<Estimate> {
        let (header, mut guards) = (self.outline.headers[subject.id], Vec::new());
        let nodes = Some([Some(header.first), Some(header.bound), header.step])
            .filter(|_| !header.is_over_range() && !header.uses_own_variables(self.program))?;
        nodes.into_iter().flatten().try_for_each(|node| self.guard(subject, node, true, &mut guards))?;
        let spell = |node: Node| if header::is_zero(node) { "0".into() } else { self.program.code(node) };
        let [first, bound, step] = nodes.map(|node| node.map_or("1".into(), spell));
        let may_be_stale = guards.iter().any(|guard| guard.starts_with("accscope_"));
        guards.extend(header.step.map(|_| format!("(long)({step}) != 0")));
        let step = format!("{}(long)({step})", if header.subtracts { "-" } else { "" });
        let last = header.past_bound();
        let count = format!("((long)((({bound}) + 0L) - (({first}) + 0L)) + {last} + {step}) / {step}");
        Some(Estimate { guards, count, may_be_stale })
    }

    /// Adds what must hold for the host to evaluate an expression safely. `None` if it cannot, or if the device may
    /// have another value. `is_read`: it is not just the way to an element or a member.
    fn guard(&self, subject: &Loop, node: Node, is_read: bool, guards: &mut Vec<String>) -> Option<()> {
        let (program, node) = (self.program, node.bare());
        let is_stored = || is_read && program.device_assigned.contains(&program.stored_name(node));
        let origins = || subject.bounds.iter().map(|it| (it.variable, &self.outline.origins[it.variable]));
        // A template takes no array of run-time size.
        let readable = |base: Node, index: &str| match program.cpp && !origins().any(|it| it.1.ty.has_variable_size()) {
            true => format!("accscope_has_element({}, {index})", program.code(base)),
            false => format!("accscope_is_readable(&({0})[{index}], sizeof(({0})[0]))", program.code(base)),
        };
        let named = |node: Node| origins().find(|it| it.1.text == program.code(node.bare()));
        match (node.kind(), node.operator(), node.field("argument")) {
            ("sizeof_expression" | "alignof_expression", ..) => {}
            ("assignment_expression" | "update_expression" | "compound_statement" | "lambda_expression", ..) => {
                return None;
            }
            ("pointer_expression", "&", Some(inner)) => self.guard(subject, inner, false, guards)?,
            (kind @ ("subscript_expression" | "pointer_expression" | "field_expression"), operator, Some(base)) => {
                let index = node
                    .field("index")
                    .or(node.field("indices"))
                    .map(Syntax::bare)
                    .filter(|_| kind == "subscript_expression");
                self.guard(subject, base, false, guards).filter(|()| !is_stored())?;
                index.into_iter().try_for_each(|index| self.guard(subject, index, true, guards))?;
                guards.extend(
                    (operator != ".").then(|| readable(base, &index.map_or("0".into(), |it| program.code(it)))),
                );
            }
            ("call_expression", ..) => {
                let (callee, arguments) = (node.field("function")?, node.field("arguments")?.parts());
                let name = program.code(syntax::last_name(callee));
                let is_number = |it: &Node| named(*it).is_none_or(|it| it.1.ty.shape() != Shape::Pointer);
                let reads_variables = name == "size" || subject.bounds.iter().all(|it| it.is_whole());
                // The device may never come to a loop that is not the construct's own, and a helper may divide by zero.
                let may_trap = |it: Node| {
                    it.kind() == "call_expression"
                        || matches!(it.operator(), "/" | "%")
                            && it.field("right").is_some_and(|it| it.kind() != "number_literal")
                };
                let is_safe = subject.directive.as_ref() == Some(&self.outline.region.directive)
                    || name == "size"
                    || !program.declarations.bodies_of(&name).flat_map(Syntax::descendants).any(may_trap);
                (arguments.iter().all(is_number)
                    && is_safe
                    && reads_variables
                    && !self.outline.headers[subject.id].has_effects)
                    .then_some(())?;
                self.guard(subject, callee, false, guards)?;
                arguments.into_iter().try_for_each(|argument| self.guard(subject, argument, true, guards))?;
            }
            (_, operator, _) => {
                let variable = named(node).map(|it| &self.outline.region.variables[it.0]);
                (!variable.is_some_and(|it| (it.mapped || it.may_differ) && is_stored())).then_some(())?;
                node.parts().into_iter().try_for_each(|part| self.guard(subject, part, true, guards))?;
                let divisor =
                    node.field("right").filter(|it| matches!(operator, "/" | "%") && it.kind() != "number_literal");
                guards.extend(divisor.map(|it| format!("({}) > 0", program.code(it))));
            }
        }
        Some(())
    }
}
