//! Turns the compiler's effects into the planner's steps: places become variables with members and subscripts.

use super::outline::{Origin, Reader, Source};
use super::probes::Point;
use super::syntax::{self, Syntax};
use super::types::{Shape, Type};
use crate::directive::Kind as Is;
use crate::facts::{Effect, Event, Hop, Kind, Place, Position, Root, TypeId, Value};
use crate::ir::{self, Access, Call, Class, Effects, Mode, Polynomial, Step, Storage, VariableId};
use tree_sitter::Node;

/// A `std::vector` owns its elements, so they count as a member of it.
pub(super) const VECTOR_ELEMENTS: &str = "._M_elements";
const VECTOR_START: &str = "._M_impl._M_start";

/// How far a place has been followed.
struct Cursor {
    access: Access,
    ty: Option<TypeId>,
    /// How many of the last subscripts belong to one array or pointer.
    dimensions: usize,
    /// From the variable, or from its target's start, while only members lie between.
    offset: Option<i64>,
    /// Only some of the bytes are meant, or they are seen as another type.
    is_partial: bool,
}

impl Cursor {
    fn subscript(&mut self, subscript: Option<Polynomial>, element: Option<TypeId>) {
        self.access.subscripts.push(subscript);
        (self.ty, self.dimensions, self.offset) = (element, self.dimensions + 1, None);
    }

    /// It may be anywhere in the array that it is in.
    fn blur(&mut self) {
        let first = self.access.subscripts.len() - self.dimensions;
        self.access.subscripts[first..].fill(None);
        (self.ty, self.is_partial) = (None, true);
    }
}

impl<'a> Reader<'a> {
    /// What the code after a marker does, which is the text of `nodes`.
    pub fn steps_after(&mut self, point: Point, start: usize, nodes: &[Node<'a>]) -> Vec<Step> {
        let (word, mut arms, mut written) = (point.at(start), Vec::new(), Vec::new());
        nodes.iter().for_each(|node| syntax::designators(*node, &mut written));
        for (index, instance) in self.answers.instances.iter().enumerate() {
            let Some(effects) = instance.trace.effects.get(word.as_str()) else { continue };
            let mut steps = Vec::new();
            for effect in effects {
                let own = self.steps_of(index, effect, (start, &written));
                if effect.is_certain || own.is_empty() { steps.extend(own) } else { steps.push(optional(own)) }
            }
            // A loop inside may have changed a subscript before the step that changes it.
            if effects.iter().any(|it| it.repeats && matches!(it.event, Event::Write { .. })) {
                steps = vec![Step::Branch(vec![steps])];
            }
            arms.extend((!arms.contains(&steps)).then_some(steps));
        }
        let mut steps = if arms.len() > 1 { vec![Step::Branch(arms)] } else { arms.pop().unwrap_or_default() };
        for (name, level) in self.routines_called(&word, nodes) {
            // Any of its lanes may be the one that writes what it is lent.
            let targets = Vec::from_iter(
                nodes
                    .iter()
                    .flat_map(|it| it.descendants())
                    .filter_map(syntax::target_of)
                    .map(|it| self.program.code(it)),
            );
            let is_lent = |it: &&Access| {
                let variable = &self.outline.region.variables[it.variable];
                it.writes() && it.is_whole() && variable.class == Class::Scalar && !targets.contains(&variable.name)
            };
            let lent = Vec::from_iter(ir::accesses(&steps).into_iter().filter(is_lent).map(|it| it.variable));
            self.outline.addressed.extend(lent);
            steps.push(Step::Call(Call { name, effects: Effects::Shown, level: Some(level) }));
        }
        steps
    }

    /// The routines with a level that the marked code calls. Where GCC does not show which overload, the outermost counts.
    fn routines_called(&self, word: &str, nodes: &[Node<'a>]) -> Vec<(String, ir::Level)> {
        let (program, routines) = (self.program, self.routines);
        let entered = |effects: &Vec<Effect<'a>>| {
            Vec::from_iter(effects.iter().filter_map(|effect| match effect.event {
                Event::Enter { name, marker } => Some((name.split('<').next()?.rsplit("::").next()?, marker)),
                _ => None,
            }))
        };
        let instances =
            Vec::from_iter(self.answers.instances.iter().filter_map(|it| it.trace.effects.get(word)).map(entered));
        let callees = Vec::from_iter(nodes.iter().flat_map(|node| super::methods::callees(program, *node)));
        let by_name = |name: &String| {
            let calls = callees.iter().filter(|it| *it == name).count();
            let is_shown = instances.iter().all(|entered| entered.iter().filter(|it| it.0 == name).count() >= calls);
            match routines.bound.get(name) {
                Some(bound) => routines.level(program, bound, true),
                None if is_shown && !instances.iter().flatten().any(|it| *it == (name, None)) => None,
                None => routines.level(program, name, !is_shown),
            }
        };
        let by_marker =
            instances.iter().flatten().filter_map(|(_, marker)| routines.starting_with(program, (*marker)?));
        let mut found =
            Vec::from_iter(callees.iter().filter_map(|name| Some((name.clone(), by_name(name)?))).chain(by_marker));
        found.dedup();
        found
    }

    fn steps_of(&mut self, instance: usize, effect: &Effect<'a>, (start, written): (usize, &[Node<'a>])) -> Vec<Step> {
        let (place, by_name, mode) = match &effect.event {
            Event::Read { place, by_name } => (place, *by_name, Mode::Read),
            Event::Write { place, by_name, value, .. } => {
                (place, *by_name, Mode::Write(value.as_ref().and_then(|value| self.polynomial(instance, value))))
            }
            Event::Escape(place) => (&place.clone().then(Hop::Anywhere), false, Mode::Read),
            Event::Call(symbol) => {
                return vec![Step::Call(Call { name: source_name(symbol), effects: Effects::Any, level: None })];
            }
            Event::Whereabouts => {
                return vec![Step::Call(Call { name: ir::ON_DEVICE.into(), effects: Effects::Shown, level: None })];
            }
            Event::Compare(places) => {
                let ids = places.each_ref().map(|place| self.locate(instance, place).map(|it| it.access.variable));
                self.outline.compared.extend(ids[0].zip(ids[1]).into_iter().flat_map(|(a, b)| [(a, b), (b, a)]));
                return Vec::new();
            }
            Event::Answer(_) | Event::Enter { .. } | Event::Overload(_) | Event::SelfPointer => return Vec::new(),
        };
        let known = self.outline.origins.len();
        let Some(Cursor { mut access, ty, is_partial, .. }) = self.locate(instance, place) else { return Vec::new() };
        let (id, mut steps) = (access.variable, Vec::new());
        let variable = &self.outline.region.variables[id];
        // GCC would pass the host's value.
        if by_name
            && variable.global
            && variable.is_unspelled
            && self.is_first_reading
            && self.outline.region.directive.kind != Is::Routine
            && self.program.in_data_clauses.contains_key(variable.name.as_str())
            && self.program.device_written.contains(&variable.name)
        {
            let message =
                format!("`{}` as a default argument, because the device may have another value of it", variable.name);
            let refusal = crate::Diagnostic::new(crate::Fault::Unsupported, self.program.text.location(start), message);
            self.diagnostics.push(refusal.with_help("pass it"));
        }
        // The compiler's own temporaries, and blocks that the region allocates, start where they are first set.
        if id >= known && mode != Mode::Read && matches!(place.root, Root::Automatic { .. } | Root::Allocated(_)) {
            self.starts.extend(matches!(self.outline.origins[id].source, Source::Unnamed(_)).then_some((id, start)));
        }
        steps.extend((self.starts.get(&id) == Some(&start)).then(|| optional(vec![Step::Declare(id)])));

        // An access to a pointer's target stands for reading the pointer too.
        let is_followed = self.answers.instances[instance].trace.followed.contains(place) && access.members.is_empty();
        if mode == Mode::Read && is_followed && !self.written.contains(&(id, String::new(), true)) {
            return steps;
        }
        let is_kept_apart = matches!(self.outline.region.directive.kind.compute(), Some(Is::Parallel) | None);
        let variable = &mut self.outline.region.variables[id];
        let is_scalar = access.is_whole() && variable.class != Class::Array;
        let is_unknown_write = mode != Mode::Read && place.path.contains(&Hop::Anywhere);
        variable.aliased |= is_scalar && !by_name;
        if let Event::Escape(_) = effect.event {
            variable.storage = if variable.storage == Storage::Own { Storage::Declared } else { variable.storage };
            self.outline.addressed.insert(id);
        }
        if is_unknown_write && self.outline.origins[id].ty.is_constant() && variable.storage != Storage::Unknown {
            return steps;
        }
        // Each thread of a `parallel` has its own scalars to pass, whatever the callee does with them.
        if is_unknown_write && is_scalar && is_kept_apart && !variable.mapped {
            steps.push(Step::Obstacle(format!("a call may change {}", variable.name)));
            self.outline.addressed.insert(id);
            return steps;
        }
        if mode != Mode::Read {
            self.written.insert((id, access.members.clone(), access.is_whole()));
        }
        access.element = self.element_word(ty.filter(|_| !is_partial));
        let is_fixed = |it: &Option<Polynomial>| it.as_ref().is_some_and(|it| it.as_constant().is_some());
        if self.is_first_reading && mode != Mode::Read && access.subscripts.iter().all(is_fixed) {
            self.fixed_writes.push(access.clone());
        }
        self.describe(&mut access, mode != Mode::Read, self.offset(start, effect.position), written);
        if is_partial && mode != Mode::Read {
            steps.push(Step::Access(access.clone()));
            steps.push(Step::Access(Access { mode: Mode::Write(None), ..access }));
        } else {
            steps.push(Step::Access(Access { mode, ..access }));
        }
        steps
    }

    fn offset(&self, start: usize, (line, column): Position) -> usize {
        let lines = self.program.text.source[start..].split_inclusive('\n').take((line as usize).saturating_sub(1));
        start + lines.map(str::len).sum::<usize>() + (column as usize).saturating_sub(1)
    }

    /// Finds the words for an access: the nearest that fit, since GCC's positions are not exact.
    fn describe(&self, access: &mut Access, writes: bool, at: usize, written: &[Node<'a>]) {
        let (program, name) = (self.program, &self.outline.region.variables[access.variable].name);
        let has_role =
            |node: &Node| self.targets.get(&node.byte_range()).map_or(!writes, |&is_read_too| writes || is_read_too);
        let fit = |node: &&Node| {
            let code =
                program.text.source[node.byte_range()].trim_start_matches(['*', '(']).trim_start_matches("this->");
            let is_own = code.strip_prefix(name.as_str()).is_some_and(|rest| !rest.starts_with(super::text::is_word));
            let distance = node.start_byte().saturating_sub(at) + at.saturating_sub(node.end_byte());
            (
                !access.is_whole() && node.named_child_count() == 0,
                !has_role(node),
                !is_own,
                distance,
                node.byte_range().len(),
            )
        };
        let Some(node) = written.iter().min_by_key(fit) else { return };
        let is_spelled = !access.is_whole() && !fit(&node).0 && !fit(&node).1;
        (access.line, access.column) = (program.text.line(node.start_byte()), program.text.column(node.start_byte()));
        if is_spelled {
            access.text = program.code(*node);
        } else {
            // A callee makes it.
            let spell = |it: &Option<Polynomial>| {
                it.as_ref()?.spell(&|id| Some(self.outline.region.variables[id].name.clone()))
            };
            access.text.extend(access.subscripts.iter().map(|it| format!("[{}]", spell(it).unwrap_or(":".into()))));
        }
    }

    /// The value of an expression in a loop's header.
    pub fn value_of(&mut self, node: Node) -> Option<Polynomial> {
        if super::header::is_zero(node) {
            return Some(Polynomial::constant(0));
        }
        let (word, mut values) = (self.answers.values.get(&node.start_byte())?, Vec::new());
        for (index, instance) in self.answers.instances.iter().enumerate() {
            match instance.answer(word) {
                Some(Value::Integer(number)) => values.push(self.polynomial(index, number)?),
                Some(_) => return None,
                None => {}
            }
        }
        values.pop().filter(|last| values.iter().all(|value| value == last))
    }

    fn polynomial(&mut self, instance: usize, number: &Polynomial) -> Option<Polynomial> {
        let values: Vec<_> =
            number.variables().map(|symbol| Some((symbol, self.symbol(instance, symbol)?))).collect::<Option<_>>()?;
        number.substitute(&|symbol| values.iter().find(|(own, _)| *own == symbol).map(|(_, value)| value.clone()))
    }

    fn element_word(&self, ty: Option<TypeId>) -> Option<String> {
        match self.facts.types.kind(ty.filter(|_| self.program.strict_aliasing)?) {
            Kind::Integer { bytes: bytes @ 2.., .. } => Some(format!("integer{bytes}")),
            Kind::Real(bytes) => Some(format!("real{bytes}")),
            Kind::Pointer => Some("pointer".into()),
            _ => None,
        }
    }

    /// A scalar variable, or a member or an element that the region leaves alone.
    fn symbol(&mut self, index: usize, symbol: usize) -> Option<Polynomial> {
        let instance = &self.answers.instances[index];
        let place = &instance.trace.symbols[symbol];
        if let Root::Derived(at) = place.root {
            return self.derived(index, &instance.trace.derived[at]).map(Polynomial::variable);
        }
        let cursor = self.locate(index, place).filter(|it| !it.is_partial)?;
        let (id, members) = (cursor.access.variable, &cursor.access.members);
        let (variable, origin) = (&self.outline.region.variables[id], &self.outline.origins[id]);
        if cursor.access.is_whole() {
            let is_number = origin.ty.layers.is_empty()
                && !self.outline.addressed.contains(&id)
                && !self.header_variables.contains(&id);
            let is_named = !matches!(origin.source, Source::Unnamed(_)) || matches!(place.root, Root::Static(_));
            // A width that is worked out from a size, such as `m + 2`, shows that rows do not overlap.
            let leaf = |name| {
                let (_, symbol, _) =
                    instance.places.iter().find(|(own, ..)| *own == Place::at(Root::Automatic { name, depth: 0 }))?;
                self.outline.find(&Source::Symbol(*symbol)).map(Polynomial::variable)
            };
            let definition = match place.root {
                Root::Automatic { name, .. } if place.path.is_empty() && !variable.mapped => {
                    instance.trace.function.definition(self.facts, name, instance.trace.extent.start, &leaf)
                }
                _ => None,
            };
            let tells =
                |it: &Polynomial| if it.as_constant().is_some() { origin.ty.constant } else { it.terms().count() > 1 };
            return (is_number && is_named).then(|| definition.filter(tells).unwrap_or(Polynomial::variable(id)));
        }
        let is_changed = |(written, own, _): &(VariableId, String, bool)| {
            *written == id && (own.starts_with(members.as_str()) || members.starts_with(own.as_str()))
        };
        let is_own = matches!(origin.source, Source::Symbol(_))
            && variable.local
            && self.outline.region.directive.kind != Is::Routine;
        let read = Access { element: self.element_word(cursor.ty), ..cursor.access.clone() };
        let is_hit = |write: &Access| write.variable != id && self.outline.region.may_overlap(write, &read);
        let is_pointer = cursor.ty.is_some_and(|ty| self.facts.types.kind(ty) == Kind::Pointer);
        let is_steady =
            !is_own && !self.written.iter().any(is_changed) && (is_pointer || !self.fixed_writes.iter().any(is_hit));
        if members.is_empty() {
            let is_outer = !variable.local && matches!(origin.ty.shape(), Shape::Pointer | Shape::Array);
            return (is_steady && is_outer).then(|| self.element(&cursor))?.map(Polynomial::variable);
        }
        (is_steady && cursor.offset.is_some()).then(|| Polynomial::variable(self.member(&cursor)))
    }

    /// The variable for `n / 2`, if the region leaves `n` as the host has it.
    fn derived(
        &mut self,
        instance: usize,
        (operand, operator, constant): &(Polynomial, &str, i64),
    ) -> Option<VariableId> {
        let operand = self.polynomial(instance, operand)?;
        let name = |id: VariableId| {
            let (variable, origin) = (&self.outline.region.variables[id], &self.outline.origins[id]);
            let is_steady = !variable.local && !variable.mapped && !self.written.contains(&(id, String::new(), true));
            let Source::Symbol(symbol) = origin.source else { return None };
            let symbol = &self.program.symbols.all[symbol];
            let may_be_present =
                symbol.is_addressed || symbol.ty.reference || self.program.is_in_data_clause(symbol, self.extent.start);
            let is_signed = |&it: &TypeId| matches!(self.facts.types.kind(it), Kind::Integer { signed: true, .. });
            let may_wrap = operand.sign() != Some(1) && !origin.ty.instances.iter().all(is_signed);
            (is_steady && !may_be_present && !may_wrap).then(|| origin.text.clone())
        };
        let (shown, wide) = (operand.spell(&name)?, operand.spell(&|id| Some(format!("(long){}", name(id)?)))?);
        let name = if shown.chars().all(super::text::is_word) { shown } else { format!("({shown})") };
        let (name, text) = (format!("({name}{operator}{constant})"), format!("(({wide}) {operator} {constant})"));
        let (source, ty) = (Source::Unnamed(text.clone()), Type::default());
        let variable = ir::Variable { name, storage: Storage::Own, ..Default::default() };
        Some(self.find_or_add(variable, source, ty, text))
    }

    /// The variable for `hi[1]` or `*n`, if the subscripts are constants.
    fn element(&mut self, cursor: &Cursor) -> Option<VariableId> {
        let (root, access) = (cursor.access.variable, &cursor.access);
        let subscripts = access.subscripts.iter().map(|it| Some(format!("[{}]", it.as_ref()?.as_constant()?)));
        let path: String = subscripts.collect::<Option<_>>().filter(|_| access.indirect.is_none())?;
        let (text, ty) =
            (self.outline.origins[root].text.clone() + &path, Type::of(&self.facts.types, vec![cursor.ty?]));
        let variable = ir::Variable { name: text.clone(), storage: Storage::Own, mapped: true, ..Default::default() };
        let source = Source::Member(root, path);
        Some(self.find_or_add(variable, source, ty, text))
    }

    /// The variable for a member that only other members lead to.
    fn member(&mut self, cursor: &Cursor) -> VariableId {
        let (root, members, types) = (cursor.access.variable, &cursor.access.members, &self.facts.types);
        let (owner, holder) = (&self.outline.region.variables[root], &self.outline.origins[root]);
        let path = if cursor.access.subscripts.is_empty() { members.clone() } else { members.replacen('.', "->", 1) };
        let source = Source::Member(root, path.clone());
        if let Some(id) = self.outline.find(&source) {
            let own = &mut self.outline.origins[id].offset;
            *own = own.filter(|_| *own == cursor.offset);
            return id;
        }
        let (text, record) =
            (holder.text.clone() + &path, if path.starts_with('.') { holder.ty.clone() } else { holder.ty.element() });
        let ty = members.split('.').skip(1).fold(record, |ty, name| ty.member(types, name));
        // Lowering may spell only what the user has: another member may be private.
        let is_spelled = self.members.contains_key(&text) && !owner.local;
        let is_pointer = cursor.ty.is_some_and(|ty| types.kind(ty) == Kind::Pointer);
        let is_written = self.is_first_reading
            || self.written.iter().any(|(id, own, _)| *id == root && own.starts_with(members.as_str()));
        let (class, storage) = match () {
            _ if is_pointer && holder.source != Source::This => {
                (Class::Pointer, if ty.is_restrict() { Storage::Declared } else { Storage::Unknown })
            }
            _ if holder.source == Source::This => (Class::Array, Storage::Member(root)),
            _ if ty.shape() == Shape::Scalar && (is_spelled || !is_written) => (Class::Scalar, Storage::Own),
            _ => (Class::Array, Storage::Own),
        };
        let name = text.trim_start_matches("this->").into();
        let variable = ir::Variable {
            name,
            class,
            storage,
            local: !is_spelled,
            is_unspelled: !is_spelled && !self.copied_members.contains(&text),
            mapped: true,
            live_after: true,
            ..ir::Variable::default()
        };
        self.add(variable, Origin { source, ty, text, offset: cursor.offset })
    }

    /// A variable for what the region's text does not name. The host knows nothing of it.
    fn unnamed(&mut self, instance: usize, root: Root<'a>) -> (VariableId, Option<TypeId>) {
        let (name, key, storage, ty) = match root {
            Root::Static(name) => {
                let function = self.answers.instances[instance].trace.function.symbol;
                let ty = ["", function].into_iter().find_map(|scope| self.facts.types.of_variable(scope, name.spelled));
                (source_name(name.spelled), name.number.to_string(), Storage::Declared, ty)
            }
            Root::Automatic { name, .. } => (name.spelled.into(), name.number.to_string(), Storage::Own, None),
            Root::Allocated(at) => ("a new block".into(), format!("{instance} {at}"), Storage::Own, None),
            Root::Constant | Root::Unknown | Root::Derived(_) => {
                ("a computed address".into(), String::new(), Storage::Unknown, None)
            }
        };
        let class = if storage == Storage::Unknown { Class::Pointer } else { Class::Array };
        let (global, local, is_unspelled) = (matches!(root, Root::Static(_)), true, true);
        let variable =
            ir::Variable { name: name.clone(), class, storage, global, local, is_unspelled, ..Default::default() };
        let described = Type::of(&self.facts.types, Vec::from_iter(ty));
        let id = self.find_or_add(variable, Source::Unnamed(key), described, name);
        self.outline.nameless_locals.extend(matches!(root, Root::Automatic { .. }).then_some(id));
        (id, ty)
    }

    fn cursor(&self, id: VariableId, ty: Option<TypeId>) -> Cursor {
        let access = Access::whole(id, &self.outline.region.variables[id].name, Mode::Read);
        Cursor { access, ty, dimensions: 0, offset: Some(0), is_partial: false }
    }

    fn anywhere(&mut self, instance: usize) -> Cursor {
        let (id, _) = self.unnamed(instance, Root::Unknown);
        let mut cursor = self.cursor(id, None);
        cursor.subscript(None, None);
        cursor
    }

    /// `None` for what only the compiler sees, such as the pointer behind a reference.
    fn locate(&mut self, index: usize, place: &Place<'a>) -> Option<Cursor> {
        let (instance, types) = (&self.answers.instances[index], &self.facts.types);
        let named = instance.places.iter().filter_map(|(key, symbol, ty)| Some((place.after(key)?, *symbol, *ty)));
        let (mut cursor, path) = match named.min_by_key(|(rest, ..)| rest.len()) {
            Some((rest, symbol, ty)) => (self.cursor(*self.variables.get(&symbol)?, ty), rest),
            None if place.root == Root::Constant => return None,
            None if place.root == Root::Unknown => return Some(self.anywhere(index)),
            None if place.key().is_some_and(|cell| {
                instance.places.iter().any(|(key, ..)| key.after(&cell).is_some_and(|rest| rest.contains(&Hop::Follow)))
            }) =>
            {
                return None;
            }
            None => {
                let (id, ty) = self.unnamed(index, place.root);
                (self.cursor(id, ty), &place.path[..])
            }
        };
        for (at, hop) in path.iter().enumerate() {
            match hop {
                Hop::Follow if cursor.is_partial && cursor.ty.is_none() => return Some(self.anywhere(index)),
                Hop::Follow => cursor = self.follow(index, cursor)?,
                _ if cursor.is_partial && cursor.ty.is_none() && !matches!(hop, Hop::Anywhere) => {}
                Hop::Field(name) if name.spelled.is_empty() => cursor.is_partial = at + 1 == path.len(),
                Hop::Field(name) => {
                    // Two bases may each have a member of this name.
                    let is_only =
                        |ty: &TypeId| types.fields(*ty).iter().filter(|it| it.name == name.spelled).count() == 1;
                    match cursor
                        .ty
                        .filter(is_only)
                        .and_then(|ty| types.field(ty, name.spelled))
                        .filter(|it| !it.in_union && !it.is_bit_field)
                    {
                        Some(field) => {
                            cursor.access.members += &format!(".{}", name.spelled);
                            let offset = cursor.offset.zip(field.offset.or(Some(0))).map(|(outer, own)| outer + own);
                            cursor = Cursor { ty: Some(field.ty), dimensions: 0, offset, is_partial: false, ..cursor };
                            cursor = self.own_variable(index, cursor, hop);
                        }
                        None => (cursor.ty, cursor.is_partial) = (None, true),
                    }
                }
                Hop::Index(subscript) => {
                    let element = cursor.ty.and_then(|ty| types.element(ty));
                    let subscript = subscript.as_ref().and_then(|it| self.polynomial(index, it));
                    cursor.subscript(subscript, element);
                }
                Hop::Offset(bytes, view) if !self.advance(index, &mut cursor, bytes.as_ref(), view) => {
                    let variable = &mut self.outline.region.variables[cursor.access.variable];
                    variable.storage =
                        if variable.storage == Storage::Own { Storage::Declared } else { variable.storage };
                    return Some(self.anywhere(index));
                }
                Hop::Offset(..) => {}
                Hop::Piece => (cursor.ty, cursor.is_partial) = (None, true),
                Hop::Anywhere => {
                    if cursor.ty.is_some_and(|ty| matches!(types.kind(ty), Kind::Array { .. })) {
                        cursor.subscript(None, None);
                    } else if cursor.dimensions == 0 && cursor.access.indirect.is_none() {
                        cursor.access.members.clear();
                    }
                    cursor.blur();
                }
            }
        }
        // Nothing says that it is the whole of anything.
        if cursor.is_partial && self.outline.region.variables[cursor.access.variable].class == Class::Array {
            cursor.access.subscripts.push(None);
        }
        Some(cursor)
    }

    /// The members of `this`, and those that clauses give private copies, are variables of their own.
    fn own_variable(&mut self, index: usize, cursor: Cursor, hop: &Hop<'a>) -> Cursor {
        let (origin, members) = (&self.outline.origins[cursor.access.variable], &cursor.access.members);
        let is_copied = || {
            self.copied_members
                .iter()
                .any(|it| it.strip_prefix(&origin.text).is_some_and(|it| it.replace("->", ".") == *members))
        };
        if cursor.offset.is_none() || origin.source != Source::This && !is_copied() {
            return cursor;
        }
        let is_same = |(place, symbol, _): &&(Place, usize, _)| {
            place.path.last() == Some(hop) && self.program.symbols.all[*symbol].role == super::symbols::Role::Member
        };
        let named = self.answers.instances[index].places.iter().find(is_same).filter(|_| origin.source == Source::This);
        let id = named
            .and_then(|(_, symbol, _)| self.outline.find(&Source::Symbol(*symbol)))
            .unwrap_or_else(|| self.member(&cursor));
        self.cursor(id, cursor.ty)
    }

    /// Goes to the target of the pointer at the cursor.
    fn follow(&mut self, index: usize, mut cursor: Cursor) -> Option<Cursor> {
        let (id, pointer) = (cursor.access.variable, cursor.ty);
        let (variable, origin) = (&self.outline.region.variables[id], &self.outline.origins[id]);
        let (target, zero) = (pointer.and_then(|ty| self.facts.types.element(ty)), Some(Polynomial::constant(0)));
        if cursor.access.is_whole() && variable.class == Class::Pointer {
            // A pointer that the region sets may be unset at first.
            let is_moved = self.written.contains(&(id, String::new(), true));
            cursor.subscript(zero.filter(|_| !is_moved), target);
            return Some(Cursor { offset: (!is_moved).then_some(0), ..cursor });
        }
        if self.answers.instances[index].trace.stores_pointers
            || matches!(origin.source, Source::Unnamed(_)) && !variable.global
        {
            return Some(self.anywhere(index));
        }
        cursor.dimensions = 0;
        if let Some(vector) = cursor.access.members.strip_suffix(VECTOR_START) {
            cursor.access.members = format!("{vector}{VECTOR_ELEMENTS}");
        } else if cursor.offset.is_some() && !cursor.access.members.is_empty() {
            let id = self.member(&cursor);
            return self.follow(index, self.cursor(id, pointer));
        } else if !(pointer.is_some_and(|it| it.restrict)
            || cursor.access.members.is_empty() && origin.ty.is_restrict())
        {
            // A `restrict` on a table is the user's word that its rows are apart, as it is to NVIDIA's compilers.
            cursor.access.indirect = Some(cursor.access.subscripts.len());
        }
        cursor.subscript(zero, target);
        Some(cursor)
    }

    /// Moves a pointer of type `view`. Returns false if it leaves the variable.
    fn advance(&mut self, index: usize, cursor: &mut Cursor, bytes: Option<&Polynomial>, view: &str) -> bool {
        let (facts, stays) = (self.facts, bytes.is_some_and(Polynomial::is_zero));
        let is_array = |ty: &TypeId| matches!(facts.types.kind(*ty), Kind::Array { .. });
        while let Some(array) = cursor.ty.filter(|ty| is_array(ty) && !facts.points_to(view, *ty)) {
            cursor.subscript(Some(Polynomial::constant(0)), facts.types.element(array));
        }
        // A pointer to a base class is one to the same object.
        let fits =
            cursor.ty.is_some_and(|ty| facts.points_to(view, ty) || stays && facts.types.kind(ty) == Kind::Record);
        if stays && fits {
            cursor.is_partial |= !cursor.ty.is_some_and(|ty| facts.points_to(view, ty));
            return true;
        }
        if cursor.dimensions == 0 {
            let is_inside = stays
                || !cursor.access.members.is_empty()
                || cursor.ty.is_none_or(|ty| facts.types.kind(ty) == Kind::Record);
            cursor.access.members.clear();
            cursor.blur();
            return is_inside;
        }
        let elements = bytes.filter(|_| fits).zip(cursor.ty).and_then(|(bytes, ty)| self.in_elements(index, bytes, ty));
        let last = cursor.access.subscripts.len() - 1;
        // From `&a[0][0]`, people walk through all the rows.
        let is_flat = cursor.dimensions > 1
            && cursor.access.subscripts[last - 1].as_ref().is_some_and(|it| it.as_constant().is_some());
        cursor.access.subscripts[last] =
            cursor.access.subscripts[last].as_ref().zip(elements).and_then(|(own, more)| own.plus(&more));
        cursor.offset = None;
        if !fits || is_flat {
            let ty = cursor.ty.filter(|_| fits);
            cursor.blur();
            (cursor.ty, cursor.is_partial) = (ty, !fits);
        }
        true
    }

    /// The lengths of an array of run-time size are factors that only the compiler names.
    fn in_elements(&mut self, index: usize, bytes: &Polynomial, mut element: TypeId) -> Option<Polynomial> {
        let (types, symbols, mut size, mut lengths) =
            (&self.facts.types, &self.answers.instances[index].trace.symbols, 1, 0);
        while let Kind::Array { length, .. } = types.kind(element) {
            (size, lengths, element) =
                (size * length.unwrap_or(1), lengths + usize::from(length.is_none()), types.element(element)?);
        }
        size *= types.bytes(element)?;
        let is_length = |symbol: &usize| {
            lengths > 0
                && matches!(symbols[*symbol].root, Root::Automatic { name, .. } if name.is_artificial() && symbols[*symbol].path.is_empty())
        };
        let terms = bytes.terms().map(|(factors, bytes)| {
            let own: Vec<_> = factors.iter().copied().filter(|it| !is_length(it)).collect();
            (own.len() + lengths == factors.len() && bytes.checked_rem(size)? == 0).then(|| (own, bytes / size))
        });
        self.polynomial(index, &Polynomial::sum(terms)?)
    }
}

fn optional(steps: Vec<Step>) -> Step {
    Step::Branch(vec![steps, Vec::new()])
}

/// `step` for `_ZN4grid4stepEv`.
pub(super) fn source_name(symbol: &str) -> String {
    let (Some(mut rest), mut name) = (symbol.strip_prefix("_Z"), symbol) else {
        return if symbol.contains(['.', '(']) {
            "a function through a pointer".into()
        } else {
            symbol.trim_start_matches("__builtin_").into()
        };
    };
    rest = rest.trim_start_matches(['N', 'K', 'L', 'S', 't']);
    while let Some((length, text)) = rest.find(|it: char| !it.is_ascii_digit()).map(|at| rest.split_at(at))
        && let Some(parts) = length.parse().ok().and_then(|length| text.split_at_checked(length))
    {
        (name, rest) = parts;
    }
    name.into()
}
