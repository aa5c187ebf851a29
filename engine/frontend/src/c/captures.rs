//! Brings the host's variables into a kernel. GCC is given only values and device addresses, so it maps nothing.

use super::extents::Outside;
use super::marks::Mark;
use super::operands::{Section, whole_length};
use super::outline::Source;
use super::program::names_its_root;
use super::symbols::Role;
use super::types::Shape;
use super::writer::Writer;
use crate::directive::{ClauseKind, Kind, Variable};
use crate::ir::{Class, VariableId};
use crate::plan::Stage;
use crate::{Fault, facts};
use accscope_abi::{Action, Operand};

/// What a kernel gets for one variable.
struct Passed {
    /// Host code that declares the arguments.
    host: String,
    arguments: Vec<String>,
    /// Device code before the kernel's body.
    prologue: String,
    /// What the body calls the variable.
    name: String,
}

impl Passed {
    fn argument(host: String, argument: &str, name: String) -> Passed {
        Passed { host, arguments: vec![argument.into()], prologue: String::new(), name }
    }
}

impl<'a> Writer<'a> {
    /// The name of a variable from outside the region. Its first use in a kernel brings it in.
    pub fn capture(&mut self, id: VariableId) -> String {
        if let Some(name) = self.construct.as_ref().and_then(|construct| construct.launch.captured.get(&id)) {
            return name.clone();
        }
        let Passed { host, arguments, prologue, name } = self.pass(id);
        if let Some(construct) = &mut self.construct {
            construct.launch.host += &host;
            construct.launch.arguments.extend(arguments);
            construct.launch.prologue += &prologue;
            construct.launch.captured.insert(id, name.clone());
        }
        name
    }

    pub fn operand_index(&mut self, id: VariableId) -> usize {
        let name = &self.outline.region.variables[id].name;
        self.construct.as_mut().map_or(0, |construct| construct.operands.name(name))
    }

    fn start(&self) -> usize {
        self.construct.as_ref().map_or(self.at, |construct| construct.extent.start)
    }

    /// The innermost visible data clause that names the variable itself, not just a member of it.
    pub fn data_clause(&self, id: VariableId) -> Option<(ClauseKind, &'a Variable)> {
        let name = &self.outline.region.variables[id].name;
        let around = self.program.around(self.start());
        let mut own_object = around
            .flat_map(|placed| &placed.directive.clauses)
            .flat_map(|it| it.variables.iter().map(move |variable| (it.kind, variable)));
        match self.outline.origins[id].source {
            Source::Symbol(symbol) => {
                self.program.visible_data(self.start()).into_iter().find_map(|(named, kind, variable)| {
                    (named == symbol && names_its_root(variable)).then_some((kind, variable))
                })
            }
            _ => own_object.find(|(kind, variable)| kind.action().is_some() && variable.name() == *name),
        }
    }

    fn is_firstprivate(&self, id: VariableId) -> bool {
        self.outline.region.directive.variables(ClauseKind::FirstPrivate).any(|it| {
            [&it.name(), it.name().trim_start_matches("this->")].contains(&&*self.outline.region.variables[id].name)
        })
    }

    fn pass(&mut self, id: VariableId) -> Passed {
        let (origin, variable) = (&self.outline.origins[id], &self.outline.region.variables[id]);
        let (text, own) = (&origin.text, self.out.fresh(&variable.name));
        let symbol =
            if let Source::Symbol(symbol) = origin.source { Some(&self.program.symbols.all[symbol]) } else { None };
        let by_value = Passed::argument(format!("__typeof__({text}) {own} = {text}; "), &own, own.clone());
        let (clause, shape) = (self.data_clause(id).map(|(kind, _)| kind), origin.ty.shape());
        let in_kernels = self.outline.region.directive.kind.compute() == Some(Kind::Kernels);
        let is_addressed = self.outline.addressed.contains(&id);
        let is_host_index = self.construct.as_ref().is_some_and(|construct| construct.host_indices.contains(&id));

        if clause == Some(ClauseKind::DevicePtr) || is_host_index || self.is_firstprivate(id) && shape != Shape::Pointer
        {
            return by_value;
        }
        if symbol.is_some_and(|symbol| symbol.role == Role::Member) {
            let this = self.outline.find(&Source::This).map(|this| self.name(this)).unwrap_or_default();
            self.map_member_target(id);
            return Passed {
                host: String::new(),
                arguments: Vec::new(),
                prologue: String::new(),
                name: format!("{this}->{}", variable.name.trim_start_matches("this->")),
            };
        }
        let is_in_memory = variable.mapped || self.plan.copied.contains(&id) || in_kernels && is_addressed;
        let is_number = variable.class == Class::Scalar;
        let is_arithmetic = |&it: &_| {
            matches!(
                self.program.types().kind(it),
                facts::Kind::Integer { .. } | facts::Kind::Real(_) | facts::Kind::Complex
            )
        };
        let is_scalar = shape == Shape::Scalar
            || shape == Shape::Unknown
                && !origin.ty.instances.is_empty()
                && origin.ty.instances.iter().all(is_arithmetic);
        // A pointer that the kernel moves must start as a device address, and the host needs none of those back.
        let is_elsewhere = |(at, (_, mark)): (&usize, &(usize, Mark))| {
            matches!(mark, Mark::Variable(it) if *it == id)
                && !self.statements.iter().any(|it| it.byte_range().contains(at))
        };
        let is_one_launch = || {
            self.plan.stages.iter().all(|it| matches!(it, Stage::Kernel(_)))
                && (self.plan.stages.len() == 1 || !self.outline.marks.iter().any(is_elsewhere))
        };
        match shape {
            Shape::Pointer if variable.mapped && clause.is_some() => self.pass_address(id, &own),
            Shape::Pointer
                if !self.plan.copied.contains(&id) || is_one_launch() && !variable.live_after && !variable.mapped =>
            {
                self.map_target(id);
                let address = self.device_address(id);
                Passed::argument(
                    format!("__typeof__({text}) {own} = (__typeof__({text})){address}; "),
                    &own,
                    own.clone(),
                )
            }
            _ if is_scalar && !is_in_memory && in_kernels && self.may_be_present(id) => {
                self.pass_device_value(id, &own)
            }
            Shape::Scalar if !is_in_memory => by_value,
            // A box would hold the host's value in the instances that are numbers.
            Shape::Unknown
                if is_number
                    && in_kernels
                    && origin.ty.instances.iter().any(is_arithmetic)
                    && self.may_be_present(id) =>
            {
                self.map_object(id);
                self.pass_address(id, &own)
            }
            Shape::Unknown if !(is_number && is_in_memory) && self.program.cpp => self.pass_boxed(id, &own),
            Shape::Unknown if !is_number => {
                self.map_target(id);
                let (index, ty) = (self.operand_index(id), format!("__typeof__(&{text}[0])"));
                Passed::argument(
                    format!("{ty} {own} = ({ty})accscope_device_pointer({index}, {text}); "),
                    &own,
                    own.clone(),
                )
            }
            Shape::Unknown if !is_in_memory => by_value,
            // A closure is small, and NVIDIA's compilers pass it as an argument.
            Shape::Record if self.is_steady_closure(id) && clause.is_none() => {
                let index = self.operand_index(id);
                Passed { host: format!("auto {own} = {text}; accscope_translate({index}, {own}); "), ..by_value }
            }
            _ => {
                self.map_object(id);
                self.pass_address(id, &own)
            }
        }
    }

    fn pass_address(&mut self, id: VariableId, own: &str) -> Passed {
        let text = &self.outline.origins[id].text;
        let (index, address) = (self.operand_index(id), self.program.address_of(text));
        let host =
            format!("__typeof__({text}) *{own} = (__typeof__({text}) *)accscope_device_pointer({index}, {address}); ");
        Passed::argument(host, own, format!("(*{own})"))
    }

    /// Host code for a pointer's value on the device. One that is only compared, like the end of a range, may point
    /// into another array or into none, so it goes by what it is compared with.
    fn device_address(&mut self, id: VariableId) -> String {
        let (outline, accesses) = (self.outline, crate::ir::accesses(&self.outline.region.body));
        let translate = |writer: &mut Self, id, code: &str| {
            format!("(long)accscope_device_pointer({}, {code})", writer.operand_index(id))
        };
        let is_used =
            |id| outline.addressed.contains(&id) || accesses.iter().any(|it| it.variable == id && !it.is_whole());
        let (text, mut others) =
            (&outline.origins[id].text, outline.compared.range((id, 0)..(id + 1, 0)).map(|it| it.1).peekable());
        let own = translate(self, id, text);
        if is_used(id) || others.peek().is_none() {
            return own;
        }
        let is_named = |&other: &VariableId| {
            let origin = &outline.origins[other];
            matches!((&origin.source, origin.ty.shape()), (Source::Symbol(_), Shape::Pointer | Shape::Array))
        };
        let all = Vec::from_iter(others);
        let is_idle =
            |it: &VariableId| is_named(it) && outline.origins[*it].ty.shape() == Shape::Pointer && !is_used(*it);
        if all.iter().all(is_idle) {
            return format!("(long){text}");
        }
        let others =
            Vec::from_iter(all.iter().copied().filter(|it| is_named(it) && self.is_outer(*it) && is_used(*it)));
        let (mut equal, mut within, mut beyond) = (String::new(), String::new(), own.clone());
        for &other in &others {
            let base = &outline.origins[other].text;
            let (start, distance) = (translate(self, other, base), format!("((long){text} - (long){base})"));
            equal += &format!("{distance} == 0 ? {start} : ");
            within += &format!("{distance} > 0 && accscope_is_present({base}, {distance}) ? {start} + {distance} : ");
            beyond = format!("{start} + {distance}");
        }
        if let ([_], [_]) = (&all[..], &others[..]) {
            return format!("({text} ? {beyond} : 0)");
        }
        let before = format!("(const char *){text} - 1");
        let end = format!("accscope_is_present({before}, 1) ? {} + 1", translate(self, id, &before));
        format!("({equal}{within}!{text} || accscope_is_present({text}, 1) ? {own} : {end} : {beyond})")
    }

    /// A `mutable` lambda may change what it has captured.
    fn is_steady_closure(&self, id: VariableId) -> bool {
        let changes = |it: &&crate::ir::Access| {
            it.variable == id && it.writes() && it.indirect.is_none() && !it.members.is_empty()
        };
        self.outline.origins[id].ty.is_closure() && !crate::ir::accesses(&self.outline.region.body).iter().any(changes)
    }

    /// Whether anything could have put the scalar on the device.
    pub fn may_be_present(&self, id: VariableId) -> bool {
        matches!(self.outline.origins[id].source, Source::Symbol(it) if self.program.may_be_present(it, self.at))
    }

    /// `kernels` reads the device's copy of a scalar if there is one, and spares the transfer if there is none.
    fn pass_device_value(&mut self, id: VariableId, own: &str) -> Passed {
        let (text, index, ty) = (&self.outline.origins[id].text, self.operand_index(id), self.type_of(id, ""));
        let host = format!(
            "{ty} *{own}_at = ({ty} *)accscope_device_pointer({index}, &{text}); if ({own}_at == &{text}) {own}_at = 0; \
             {ty} {own}_value = {own}_at ? ({ty})0 : {text}; "
        );
        let prologue = format!("{ty} {own} = {own}_at ? *{own}_at : {own}_value; ");
        Passed { host, arguments: vec![format!("{own}_at"), format!("{own}_value")], prologue, name: own.into() }
    }

    /// Only the compiler knows whether it is a number, a pointer or an object.
    fn pass_boxed(&mut self, id: VariableId, own: &str) -> Passed {
        let text = &self.outline.origins[id].text;
        let boxed = format!("__typeof__(accscope_box_for({text}))");
        let mut operand = self.implicit_operand(id, text);
        if self.outline.region.variables[id].class != Class::Scalar
            && self.outside().infers_extents()
            && self.data_clause(id).is_none()
            && self.construct.as_mut().is_some_and(|construct| construct.mapped.insert(id))
        {
            self.infer_target(id, &mut operand.clone());
        }
        self.narrow_copy(id, &mut operand);
        let Some(construct) = &mut self.construct else { return Passed::argument(String::new(), own, own.into()) };
        let index = construct.operands.add(operand);
        construct.operands.calls +=
            &format!("{{ typedef {boxed} accscope_type; accscope_type::describe({index}, {text}); }} ");
        let host = format!("typedef {boxed} {own}_type; {own}_type {own}_box = {own}_type::of({index}, {text}); ");
        let prologue = format!("__typeof__({own}_box.get()) &{own} = {own}_box.get(); ");
        Passed { host, arguments: vec![format!("{own}_box")], prologue, name: own.into() }
    }

    pub fn outside(&self) -> Outside<'a> {
        Outside {
            program: self.program,
            outline: self.outline,
            at: self.construct.as_ref().map_or(self.at, |it| it.operands.at),
        }
    }

    /// Returns the action for reports.
    fn infer_target(&mut self, id: VariableId, operand: &mut Operand) -> Option<Action> {
        self.outside().describe_target(&mut self.construct.as_mut()?.operands, id, operand)
    }

    /// The kind of the innermost `default` clause. None holds for what the construct itself declares.
    fn default_kind(&self, id: VariableId) -> Option<&'a str> {
        let is_own = matches!(self.outline.origins[id].source, Source::Symbol(it) if self.program.symbols.all[it].at > self.start());
        let mut around = self.program.around(self.start());
        around.find_map(|placed| placed.directive.argument(ClauseKind::Default)).filter(|_| !is_own)
    }

    fn implicit_operand(&self, id: VariableId, text: &str) -> Operand {
        let variable = &self.outline.region.variables[id];
        let action = match self.data_clause(id) {
            Some((ClauseKind::NoCreate, _)) => Action::NoCreate,
            None if self.outline.region.reduces(&variable.name) => Action::Copy,
            None if self.default_kind(id) == Some("present") && variable.class != Class::Scalar => Action::Present,
            _ if self.is_steady_closure(id) => Action::CopyIn,
            _ => Action::Copy,
        };
        Operand { name: variable.name.clone(), text: text.into(), action, implicit: true, ..Operand::default() }
    }

    /// Whether the variable still needs an implicit operand; if so it is noted as having one.
    fn claim(&mut self, id: VariableId) -> bool {
        let (clause, name) = (self.data_clause(id), &self.outline.region.variables[id].name);
        let directive = &self.outline.region.directive;
        let is_reduced = directive.reductions().any(|(_, variable)| variable.root() == name);
        let has_member_clause =
            || directive.data().any(|(_, _, it)| it.parts.len() > 1 && it.root() == name) || name == "this";
        if clause.is_none()
            && self.default_kind(id) == Some("none")
            && !is_reduced
            && !has_member_clause()
            && !self.is_firstprivate(id)
        {
            let message = format!("`{name}` needs a data clause, because of `default(none)`");
            let span = directive.clause(ClauseKind::Default).map_or(0..0, |clause| clause.span.clone());
            self.out.diagnostics.push(
                directive
                    .diagnostic(Fault::Wrong, span, message)
                    .with_help(format!("add `copy({name})`, or another that fits")),
            );
        }
        let is_own = clause.is_some_and(|(_, named)| directive.data().any(|(_, _, variable)| variable == named));
        !is_own && self.construct.as_mut().is_some_and(|construct| construct.mapped.insert(id))
    }

    /// Copies an operand of known size only as the region's accesses need. Returns the action for reports, and the
    /// calls that must follow the operand's own.
    fn narrow_copy(&self, id: VariableId, operand: &mut Operand) -> (Action, String) {
        let is_open = operand.action == Action::Copy
            && self.outline.region.variables[id].class != Class::Scalar
            && self.data_clause(id).is_none();
        let (outside, ty) = (self.outside(), &self.outline.origins[id].ty);
        let Some(decision) = is_open.then(|| outside.decide(id, ty, 0)).flatten() else {
            return (operand.action, String::new());
        };
        let calls = outside.value_calls(&decision);
        (operand.action, operand.footprint) = (decision.action, decision.footprint);
        (decision.shown, calls)
    }

    fn imply(&mut self, id: VariableId, operand: &Operand, action: Action, nonportable: bool) {
        let implied = crate::plan::implied_data(&operand.name, action, &operand.text, nonportable);
        if self.data_clause(id).is_none()
            && let Some(construct) = &mut self.construct
        {
            construct.operands.site.site.implied.push(implied);
        }
    }

    fn map_object(&mut self, id: VariableId) {
        let origin = &self.outline.origins[id];
        // `extern double a[];` has no more of a size than a pointer has.
        if matches!(origin.ty.layers.first(), Some(super::types::Layer::Array { is_sized: false, .. })) {
            return self.map_target(id);
        }
        if self.claim(id) {
            let mut operand = self.implicit_operand(id, &origin.text);
            let (shown, calls) = self.narrow_copy(id, &mut operand);
            self.imply(id, &operand, shown, false);
            let Some(construct) = &mut self.construct else { return };
            construct.operands.whole(operand, &origin.text, &origin.ty);
            construct.operands.calls += &calls;
        }
    }

    /// What a pointer points to, where something says how much that is.
    fn map_target(&mut self, id: VariableId) {
        let origin = &self.outline.origins[id];
        if !self.claim(id) || self.data_clause(id).is_some() && origin.source != Source::This {
            return;
        }
        let directives = self.program.directives_in(self.construct.as_ref().map_or(0..0, |it| it.extent.clone()));
        let reduced = directives.iter().flat_map(|it| it.directive.reductions()).map(|(_, variable)| variable);
        let reduced = reduced
            .filter(|it| it.name() == origin.text)
            .find_map(|it| Section::new(&origin.text, &origin.ty, it.parts[0].subscripts.first()?).zip(Some(it)));
        let stated = match reduced
            .filter(|(section, _)| self.is_known_on_host(&format!("{} {}", section.start, section.length)))
        {
            _ if origin.source == Source::This => Some((Section { start: "0".into(), length: "1".into() }, "this")),
            reduced => reduced.map(|(section, variable)| (section, variable.text.as_str())),
        };
        if let Some((section, text)) = stated {
            let mut operand = self.implicit_operand(id, text);
            let (shown, _) = self.narrow_copy(id, &mut operand);
            self.imply(id, &operand, shown, false);
            return self.construct.iter_mut().for_each(|it| {
                it.operands.block(operand.clone(), &origin.text, &origin.ty, std::slice::from_ref(&section), false)
            });
        }
        if !self.outside().infers_extents() {
            return;
        }
        let mut operand = self.implicit_operand(id, &origin.text);
        let shown = self.infer_target(id, &mut operand).or_else(|| {
            let section = [Section { start: "0".into(), length: whole_length(&origin.text, &origin.ty)? }];
            let (shown, _) = self.narrow_copy(id, &mut operand);
            self.construct.as_mut()?.operands.block(operand.clone(), &origin.text, &origin.ty, &section, false);
            Some(shown)
        });
        shown.inspect(|&shown| self.imply(id, &operand, shown, shown != Action::Present));
    }

    /// The variable, or `this`, whose own bytes or whose target's bytes hold a member.
    fn owner(&self, id: VariableId) -> Option<VariableId> {
        match &self.outline.origins[id].source {
            Source::Member(root, path) => match self.owner(*root) {
                Some(owner) => path.starts_with('.').then_some(owner),
                None => matches!(self.outline.origins[*root].source, Source::Symbol(_)).then_some(*root),
            },
            Source::Symbol(symbol) if self.program.symbols.all[*symbol].role == Role::Member => {
                self.outline.find(&Source::This)
            }
            _ => None,
        }
    }

    /// When the region copies an object by itself, the pointers in it are treated like any others: attached where their
    /// targets are present, and otherwise given the extent that the subscripts show. An object that the user has mapped
    /// stays as it is.
    pub fn map_member_target(&mut self, id: VariableId) {
        let (origin, is_inferred) = (&self.outline.origins[id], self.outside().infers_extents());
        let Some(owner) = self.owner(id).filter(|_| is_inferred && origin.ty.shape() == Shape::Pointer) else { return };
        let (holder, name) = (&self.outline.origins[owner], &self.outline.region.variables[id].name);
        let names_it = |it: &&Variable| it.name().trim_start_matches("this->") == name;
        let is_own = self.outline.region.directive.clauses.iter().flat_map(|it| &it.variables).any(|it| names_it(&it));
        let is_copied = self.construct.as_ref().is_some_and(|it| it.mapped.contains(&owner))
            && self.data_clause(owner).is_none()
            && self.default_kind(id).is_none();
        let clause = self.program.visible_data(self.start()).into_iter().find(|(.., it)| names_it(it)).map(|it| it.1);
        if is_own || !is_copied || clause == Some(ClauseKind::DevicePtr) {
            return;
        }
        let mut operand = self.implicit_operand(id, &origin.text);
        let Some(construct) = &mut self.construct else { return };
        if !construct.mapped.insert(id) {
            return;
        }
        let member = if holder.source == Source::This { "this".into() } else { format!("&({})", origin.text) };
        construct.operands.calls += &format!("if (!accscope_is_present({member}, 1)) {{ ");
        if let Some(shown) = clause.is_none().then(|| self.infer_target(id, &mut operand)).flatten() {
            self.imply(id, &operand, shown, true);
        } else if let Some(construct) = &mut self.construct {
            construct.operands.whole(Operand { action: Action::NoCreate, ..operand }, &origin.text, &origin.ty);
        }
        self.construct.iter_mut().for_each(|construct| construct.operands.calls += "} ");
    }
}
