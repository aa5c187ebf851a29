//! Describes a directive to the runtime: its queues, and the bytes that each clause names.

use super::program::{Placed, Program};
use super::types::{Base, Layer, Shape, Type};
use crate::directive::{Clause, ClauseKind, Directive, Subscript, Variable};
use crate::{Diagnostic, Diagnostics, Fault};
use accscope_abi::{Action, Element, Operand, SitePlan};
use std::fmt::Write;

/// A site, and the calls that will describe its operands.
pub(super) struct Operands<'a> {
    program: &'a Program<'a>,
    directive: &'a Directive,
    pub at: usize,
    pub site: SitePlan,
    pub calls: String,
}

/// `x[start:length]` in C, with what is left out filled in.
pub(super) struct Section {
    pub start: String,
    pub length: String,
}

impl Section {
    /// `None` when the length is left out and the type does not give it.
    pub fn new(expression: &str, ty: &Type, subscript: &Subscript) -> Option<Section> {
        let (start, length) = match subscript {
            Subscript::Index(index) => return Some(Section { start: format!("({index})"), length: "1".into() }),
            Subscript::Range { start, end, .. } => (format!("({})", start.as_deref().unwrap_or("0")), end),
        };
        let length = match length {
            Some(length) => format!("(long)({length})"),
            None => format!("({} - {start})", whole_length(expression, ty)?),
        };
        Some(Section { start, length })
    }
}

pub(super) fn whole_length(expression: &str, ty: &Type) -> Option<String> {
    match ty.layers.first()? {
        Layer::Array { is_sized: false, .. } => None,
        Layer::Array { .. } => Some(format!("(long)(sizeof({expression}) / sizeof(({expression})[0]))")),
        Layer::Pointer { length, .. } => length.as_ref().map(|length| format!("(long)({length})")),
        Layer::Function => None,
    }
}

/// One step along a clause's variable.
#[derive(Clone, Copy)]
enum Step<'v> {
    Member(&'static str, &'v str),
    Subscript(&'v Subscript),
}

impl<'a> Operands<'a> {
    pub fn new(program: &'a Program<'a>, placed: &'a Placed<'a>) -> Operands<'a> {
        let (directive, at) = (placed.directive, placed.line.start);
        Operands { program, directive, at, site: program.site(placed), calls: String::new() }
    }

    /// The operand's index; equal operands share one.
    pub fn add(&mut self, operand: Operand) -> usize {
        self.site.operands.iter().position(|known| *known == operand).unwrap_or_else(|| {
            self.site.operands.push(operand);
            self.site.operands.len() - 1
        })
    }

    /// The index of some operand of that name, for messages about it.
    pub fn name(&mut self, name: &str) -> usize {
        let known = self.site.operands.iter().position(|operand| operand.name == name);
        known.unwrap_or_else(|| self.add(Operand { name: name.into(), text: name.into(), ..Operand::default() }))
    }

    pub fn mark_reduced(&mut self, name: &str) {
        let index = self.name(name);
        self.site.operands[index].reduced = true;
    }

    /// Describes every data clause. `bare_pointer` may say instead what a pointer with no
    /// subscripts stands for.
    pub fn describe_clauses(
        &mut self,
        diagnostics: &mut Diagnostics,
        mut bare_pointer: impl FnMut(&mut Self, &Operand) -> bool,
    ) {
        let mut data: Vec<_> = self.directive.data().collect();
        // An object is mapped before its members, and unmapped after them.
        data.sort_by_key(|(_, _, variable)| {
            variable.parts.len() + usize::from(variable.text != "this" && variable.root() != "this")
        });
        if self.site.directive == accscope_abi::Directive::ExitData {
            data.reverse();
        }
        for (action, clause, written) in data {
            let standard = self.as_the_standard_has_it(written);
            let variable = standard.as_ref().map_or(written, |(variable, _)| variable);
            if let Some((Variable { text, .. }, what)) = &standard {
                let note = self.directive.diagnostic(
                    Fault::Liberty,
                    written.span.clone(),
                    format!("`{}`, {what}", written.text),
                );
                diagnostics.push(note.with_help(format!("write `{text}`")));
            }
            let action = self.joint_action(action, variable);
            let (modifiers, is_element) = (clause.data_modifiers(), variable.sizes(action).is_some());
            let operand = Operand {
                name: variable.name(),
                text: variable.text.clone(),
                action,
                modifiers,
                is_element,
                object: self.object_of(variable),
                ..Operand::default()
            };
            if !(self.site.operands.contains(&operand) || variable.is_whole() && bare_pointer(self, &operand)) {
                diagnostics.0.extend(self.describe(operand, variable).err().map(|diagnostic| *diagnostic));
            }
        }
    }

    /// A section with more subscripts than its variable has dimensions, without those, and what to call it.
    fn as_the_standard_has_it(&self, written: &Variable) -> Option<(Variable, &'static str)> {
        let (program, mut variable) = (self.program, written.clone());
        let members = variable.parts[1..].iter();
        let whole =
            members.fold(program.type_of_name(written.root(), self.at), |ty, it| program.member_type(&ty, &it.name));
        let subscripts = &mut variable.parts.last_mut()?.subscripts;
        let rank = whole.layers.len();
        let is_indexed = whole.instances.iter().any(|&it| program.types().methods(it).contains(&"operator[]"));
        let is_range = |it: &Subscript| matches!(it, Subscript::Range { .. });
        if subscripts.len() <= rank || is_indexed || whole.base == Base::Unknown || !subscripts.iter().all(is_range) {
            return None;
        }
        let lengths =
            subscripts.split_off(rank).into_iter().map(|it| it.length().cloned()).collect::<Option<Vec<_>>>()?;
        let stem =
            written.text[..written.text.rfind(&variable.parts.last()?.name)?].to_owned() + &variable.parts.last()?.name;
        match &mut variable.parts.last_mut()?.subscripts[..] {
            [] if lengths == ["1"] => Some((Variable { text: stem, ..variable }, "a section of one object")),
            [Subscript::Range { start, end: Some(length), .. }] if start.as_deref().is_none_or(|it| it == "0") => {
                *length = lengths.iter().fold(format!("({length})"), |all, next| format!("{all}*({next})"));
                let text = format!("{stem}[0:{length}]");
                Some((Variable { text, ..variable }, "a section with more dimensions than its array"))
            }
            _ => None,
        }
    }

    /// See [`Operand::object`].
    fn object_of(&self, variable: &Variable) -> Option<String> {
        let (program, last) = (self.program, variable.parts.last()?);
        let mut ty = program.type_of_name(variable.root(), self.at);
        for (outer, part) in variable.parts.iter().zip(&variable.parts[1..]) {
            outer.subscripts.iter().all(|it| matches!(it, Subscript::Index(_))).then_some(())?;
            ty = program.member_type(&ty, &part.name);
        }
        let arrays = ty.layers.iter().take_while(|it| matches!(it, Layer::Array { .. })).count();
        let is_in_place = last.subscripts.len() <= arrays && !matches!(ty.shape(), Shape::Pointer | Shape::Unknown);
        match last.joint {
            _ if !is_in_place || ty.reference => None,
            "" => program.named(&last.name, self.at).filter(|_| self.is_member(&last.name)).map(|_| "this".into()),
            joint => Some(variable.text.replace(' ', "").rsplit_once(&format!("{joint}{}", last.name))?.0.into()),
        }
    }

    /// `copyin(a) copyout(a)` on one construct is `copy(a)`.
    fn joint_action(&self, action: Action, variable: &Variable) -> Action {
        let in_clause =
            |wanted| self.directive.data().any(|(action, _, other)| action == wanted && other.text == variable.text);
        let copies = matches!(action, Action::Copy | Action::CopyIn | Action::CopyOut);
        if copies && (in_clause(Action::Copy) || in_clause(Action::CopyIn) && in_clause(Action::CopyOut)) {
            Action::Copy
        } else {
            action
        }
    }

    fn describe(&mut self, operand: Operand, variable: &Variable) -> Result<(), Box<Diagnostic>> {
        let steps = variable.parts.iter().flat_map(|part| {
            let member = (!part.joint.is_empty()).then_some(Step::Member(part.joint, &part.name));
            member.into_iter().chain(part.subscripts.iter().map(Step::Subscript))
        });
        let ty = self.program.type_of_name(variable.root(), self.at);
        self.walk(&operand, variable.root().into(), ty, &steps.collect::<Vec<_>>()).map_err(|(expression, shape)| {
            let (fault, message) = match shape {
                Shape::Unknown => (
                    Fault::Unsupported,
                    format!("a section of `{expression}` with no length, because it cannot see its type"),
                ),
                _ => (Fault::Wrong, format!("the length of `{expression}` is not known, so the section must give one")),
            };
            let diagnostic = self.directive.diagnostic(fault, variable.span.clone(), message);
            Box::new(diagnostic.with_help(format!("write it as in `{expression}[0:n]`")))
        })
    }

    /// The error is the expression whose length is missing, and its shape.
    fn walk(&mut self, operand: &Operand, expression: String, ty: Type, steps: &[Step]) -> Result<(), (String, Shape)> {
        let (subscript, rest) = match steps {
            [] => {
                self.whole(operand.clone(), &expression, &ty);
                return Ok(());
            }
            [Step::Member(joint, name), rest @ ..] => {
                let ty = self.program.member_type(&ty, name);
                return self.walk(operand, format!("{expression}{joint}{name}"), ty, rest);
            }
            [Step::Subscript(subscript), rest @ ..] => (subscript, rest),
        };
        let section = Section::new(&expression, &ty, subscript).ok_or_else(|| (expression.clone(), ty.shape()))?;
        let element = ty.element();
        let is_contiguous = rest.iter().all(|step| matches!(step, Step::Subscript(_)))
            && element.layers.iter().take(rest.len()).filter(|layer| matches!(layer, Layer::Array { .. })).count()
                == rest.len();
        let is_index = matches!(subscript, Subscript::Index(_));
        let is_update = matches!(operand.action, Action::UpdateDevice | Action::UpdateHost);
        if rest.is_empty() && is_index && matches!(operand.action, Action::Attach | Action::Detach)
            || is_index && !is_contiguous
        {
            return self.walk(operand, format!("{expression}[{}]", section.start), element, rest);
        }
        if is_contiguous {
            let mut sections = vec![section];
            let (mut inner, mut inner_type) = (format!("{expression}[0]"), element.clone());
            for step in rest {
                let Step::Subscript(subscript) = step else { continue };
                sections.push(
                    Section::new(&inner, &inner_type, subscript).ok_or_else(|| (inner.clone(), inner_type.shape()))?,
                );
                (inner, inner_type) = (inner + "[0]", inner_type.element());
            }
            self.block(operand.clone(), &expression, &ty, &sections, is_update);
            return Ok(());
        }
        if matches!(rest[0], Step::Subscript(_)) && !is_update {
            self.block(
                Operand { pointer_table: true, ..operand.clone() },
                &expression,
                &ty,
                std::slice::from_ref(&section),
                false,
            );
        }
        let row = format!("accscope_row{}", rest.len());
        let _ = write!(self.calls, "{{ long {row}; for ({row} = 0; {row} < {}; {row}++) {{ ", section.length);
        self.walk(operand, format!("{expression}[{} + {row}]", section.start), element, rest)?;
        self.calls += "} } ";
        Ok(())
    }

    pub fn whole(&mut self, operand: Operand, expression: &str, ty: &Type) {
        let (action, pointer) = (operand.action, format!("({expression})"));
        let length = whole_length(expression, ty).or_else(|| (expression == "this").then(|| "1".into()));
        if let Some(length) = length.filter(|_| !matches!(action, Action::Attach | Action::Detach)) {
            return self.block(operand, expression, ty, &[Section { start: "0".into(), length }], false);
        }
        let index = self.add(operand);
        self.site.elements.insert(index, element_of(ty));
        let itself =
            format!("accscope_operand({index}, {0}, sizeof{pointer}, {0}, 0, 0);", self.program.address_of(&pointer));
        let _ = match action {
            Action::Attach | Action::Detach => {
                write!(self.calls, "accscope_operand({index}, {pointer}, 0, {pointer}, &{pointer}, sizeof(void *)); ")
            }
            // As with NVIDIA's compilers, a bare pointer stands for its target, unless it is on the device itself.
            Action::Present | Action::Delete | Action::NoCreate if ty.shape() == Shape::Pointer => write!(
                self.calls,
                "if (accscope_is_present(&{pointer}, sizeof{pointer}) && {}) {itself} else accscope_operand({index}, {pointer}, 1, {pointer}, &{pointer}, sizeof(void *)); ",
                u8::from(action != Action::Delete || !self.is_member(expression)),
            ),
            _ => write!(self.calls, "{itself} "),
        };
    }

    fn is_member(&self, expression: &str) -> bool {
        let symbol = self.program.named(expression, self.at);
        symbol.is_none_or(|id| self.program.symbols.all[id].role == super::symbols::Role::Member)
    }

    /// Sections of the dimensions of one array. Mapped, they are the bytes from the first element to the last; with
    /// `exact`, a run for each row that is not whole.
    pub fn block(&mut self, operand: Operand, expression: &str, ty: &Type, sections: &[Section], exact: bool) {
        let (index, array) = (self.add(operand), format!("({expression})"));
        self.site.elements.insert(index, element_of(&ty.element()));
        let slot = match ty.shape() {
            _ if expression.ends_with(')') => "0, 0".into(),
            Shape::Pointer if expression != "this" && !expression.starts_with('(') => {
                format!("&{array}, sizeof(void *)")
            }
            Shape::Unknown if expression != "this" && !expression.starts_with('(') => format!(
                "sizeof{array} == sizeof(void *) && (const volatile void *)&{array} != &{array}[0] ? &{array} : 0, sizeof(void *)"
            ),
            _ => "0, 0".into(),
        };
        let rank = 1 + ty.element().layers.iter().take_while(|layer| matches!(layer, Layer::Array { .. })).count();
        let level = |depth: usize| array.clone() + &"[0]".repeat(depth);
        let whole = match whole_length(expression, ty).filter(|_| ty.shape() == Shape::Array) {
            Some(_)
                if !matches!(
                    ty.layers[0],
                    Layer::Array { is_sized: false, .. } | Layer::Array { length: Some(0 | 1), .. }
                ) =>
            {
                format!("{array}, sizeof{array}")
            }
            _ => "0, 0".into(),
        };
        let mut details = format!("accscope_operand_within(sizeof({}), {whole}); ", level(rank));
        for depth in (1..rank).rev() {
            let _ = write!(
                details,
                "accscope_operand_dimension(0, sizeof({}) / sizeof({})); ",
                level(depth),
                level(depth + 1)
            );
        }
        if rank > 1 {
            let _ = write!(details, "accscope_operand_dimension(0, {} + {}); ", sections[0].start, sections[0].length);
        }
        let run = |first: &str, bytes: &str| {
            format!("accscope_operand({index}, &{array}{first}, {bytes}, &{array}[0], {slot}); {details}")
        };
        let first: String = sections.iter().map(|section| format!("[{}]", section.start)).collect();
        let size = |depth: usize| format!("(long)sizeof({})", level(depth + 1));
        let [outer @ .., last] = sections else { return };
        let row_bytes = format!("{} * {}", last.length, size(outer.len()));
        if outer.is_empty() {
            return self.calls += &run(&first, &row_bytes);
        }
        let span = outer.iter().enumerate().map(|(depth, it)| format!("({} - 1) * {} + ", it.length, size(depth)));
        let span = span.collect::<String>() + &row_bytes;
        let rows = outer.iter().map(|section| section.length.as_str()).collect::<Vec<_>>().join(" * ");
        let spanning = run(&first, &format!("{rows} * {row_bytes} > 0 ? {span} : 0"));
        if !exact {
            return self.calls += &spanning;
        }
        let _ = write!(self.calls, "if ({rows} * {row_bytes} == {span}) {{ {spanning}}} else {{ ");
        let mut row = String::new();
        for (depth, Section { start, length }) in outer.iter().enumerate() {
            let _ = write!(
                self.calls,
                "long accscope_at{depth}; for (accscope_at{depth} = 0; accscope_at{depth} < {length}; accscope_at{depth}++) {{ "
            );
            let _ = write!(row, "[{start} + accscope_at{depth}]");
        }
        self.calls += &(run(&format!("{row}[{}]", last.start), &row_bytes) + &"} ".repeat(sections.len()));
    }

    /// An expression that describes the directive and performs it. `site` is its number.
    pub fn commit(&self, site: &str) -> String {
        let directive = self.directive;
        let mut condition = directive.argument(ClauseKind::If).map_or("1".into(), |it| format!("({it}) ? 1 : 0"));
        if directive.has(ClauseKind::OnSelf) {
            condition = format!("({condition}) && !({})", directive.argument(ClauseKind::OnSelf).unwrap_or("1"));
        }
        let mut queues = String::new();
        for clause in &directive.clauses {
            let _ = match (clause.kind, clause.labelled(None)) {
                (ClauseKind::Async, queue) => write!(queues, "accscope_async({}); ", queue.unwrap_or("-1")),
                (ClauseKind::Wait, _) => write!(queues, "{}", waits(clause)),
                _ => Ok(()),
            };
        }
        format!(
            "__extension__({{ int accscope_if = {condition}; accscope_begin({site}); {queues}if (accscope_if) {{ {} }} accscope_commit(accscope_if); }})",
            self.calls
        )
    }
}

/// Of a scalar, or of the scalars that an array holds.
fn element_of(ty: &Type) -> Element {
    match ty.base {
        _ if !ty.layers.iter().all(|layer| matches!(layer, Layer::Array { .. })) => Element::Other,
        Base::Integer(_) => Element::Integer,
        Base::Real(_) => Element::Real,
        Base::Complex => Element::Complex,
        Base::Record(_) | Base::Unknown => Element::Other,
    }
}

fn waits(clause: &Clause) -> String {
    let queues = clause.arguments.iter().filter(|argument| argument.label.is_none());
    let device = clause.labelled(Some("devnum")).map(|it| format!("accscope_wait_device({it}); ")).unwrap_or_default();
    let calls: String = queues.map(|queue| format!("{device}accscope_wait_for({}); ", queue.text)).collect();
    if calls.is_empty() { device + "accscope_wait_all(); " } else { calls }
}
