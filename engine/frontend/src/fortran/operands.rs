//! Describes variables to the runtime: where their bytes lie, and the descriptor or pointer that leads to them.

use super::elements::{array_part, element, extents, indices};
use super::frame::Frame;
use super::output::Code;
use super::symbols::{Resolved, Scope, Shape, Symbol, Type};
use super::syntax::{Counter, Expr};
use crate::directive::{Directive, Kind, Variable};
use crate::{Diagnostic, Diagnostics, Fault};
use accscope_abi::{Action, Element, Operand, SitePlan};

/// What a clause names. A common block stands for its variables, and a constant for nothing: it is in the device code.
pub fn references(scope: Scope, directive: &Directive, variable: &Variable, problems: &mut Diagnostics) -> Vec<Expr> {
    checked_references(scope, directive, variable).map_err(|problem| problems.push(*problem)).unwrap_or_default()
}

fn checked_references(scope: Scope, directive: &Directive, variable: &Variable) -> Result<Vec<Expr>, Box<Diagnostic>> {
    let wrong = |message: String| Box::new(directive.diagnostic(Fault::Wrong, variable.span.clone(), message));
    let (root, text) = (variable.root(), &variable.text);
    if variable.common {
        let members = scope.common(root).ok_or_else(|| wrong(format!("there is no common block `{root}` here")))?;
        return Ok(members.iter().map(|name| Expr::name(name)).collect());
    }
    let Some(symbol) = scope.find(root).filter(|symbol| symbol.is_variable() || symbol.is_constant()) else {
        let help =
            accscope_settings::nearest(root, scope.variable_names()).map(|near| format!("did you mean `{near}`?"));
        return Err(Diagnostic { help, ..*wrong(format!("`{root}` is not a variable here")) }.into());
    };
    let expr = Expr::parse(text).ok_or_else(|| wrong(format!("`{text}` is not a variable")))?;
    let data =
        scope.resolve(&expr).ok_or_else(|| wrong(format!("`{text}` names a component that its type does not have")))?;
    for (index, (part, symbol)) in data.parts.iter().enumerate() {
        let given = part.lists.first().map_or(symbol.rank(), Vec::len);
        if given != symbol.rank() && !matches!((&symbol.of, symbol.rank()), (Type::Character(_), 0)) {
            return Err(wrong(format!("`{}` has rank {}, but is given {given} subscripts", part.name, symbol.rank())));
        }
        let is_list = |subscript: &Expr| !matches!(subscript, Expr::Range(_)) && scope.rank(subscript) > Some(0);
        if data.subscripts(index).is_some_and(|list| list.iter().any(|subscript| is_list(&subscript.value))) {
            return Err(wrong(format!("`{text}` has a vector subscript, which a clause cannot")));
        }
        if index + 1 < data.parts.len()
            && scope.part_rank(&data, index) != Some(0)
            && !takes_elements(scope, directive, variable, &data, index)
        {
            let message = format!("`{text}`, a component of many elements at once");
            let help = format!("name all of `{}`, or one element's component at a time", data.up_to(index));
            let refusal = directive.diagnostic(Fault::Unsupported, variable.span.clone(), message);
            return Err(refusal.with_help(help).into());
        }
    }
    Ok(if symbol.is_constant() { Vec::new() } else { vec![expr.clone()] })
}

/// Whether `cells(:)%x` can be described an element at a time. `enter data` and `exit data` would count each one.
fn takes_elements(scope: Scope, directive: &Directive, variable: &Variable, data: &Resolved, array: usize) -> bool {
    let is_plain = |part: usize| scope.part_rank(data, part) == Some(0) && !data.parts[part].1.is_dynamic();
    (directive.kind.compute().is_some() || matches!(directive.kind, Kind::Data | Kind::Update))
        && directive.data().any(|(_, _, own)| own == variable)
        && (array + 1..data.parts.len()).all(is_plain)
}

/// What must hold, outermost first, for the first `count` parts of a reference to have storage.
pub fn guards(data: &Resolved, count: usize) -> Vec<String> {
    let tests = [("OPTIONAL", "present"), ("ALLOCATABLE", "allocated"), ("POINTER", "associated")];
    let of_part = |index: usize| {
        let applies = tests.into_iter().filter(move |(attribute, _)| data.parts[index].1.has(attribute));
        applies.map(move |(_, test)| format!("acs_{test}({})", data.up_to(index)))
    };
    (0..count).flat_map(of_part).collect()
}

/// Fortran's `.and.` may evaluate both sides, so each test has an `if` of its own.
pub fn guarded(guards: &[String], text: &str) -> String {
    guards.iter().rev().fold(text.into(), |inner, guard| format!("if ({guard}) then\n{inner}\nend if"))
}

/// The first element of an array, or a scalar itself.
pub fn first_element(name: &str, rank: usize) -> String {
    let bounds: Vec<_> = (1..=rank).map(|dimension| format!("acs_lbound({name},{dimension})")).collect();
    if rank == 0 { name.into() } else { format!("{name}({})", bounds.join(",")) }
}

/// Sets a variable to the device's address of an operand. An empty array is never present, and has no first element.
pub fn locate(variable: &str, operand: usize, name: &str, symbol: &Symbol) -> String {
    let look_up = |start: &str| format!("{variable} = acs_device_pointer({operand}_4, acs_loc({start}))");
    match symbol.shape {
        Shape::Scalar | Shape::AssumedSize(_) => look_up(name),
        _ => format!(
            "if (acs_count({name},kind=8) > 0) then\n{}\nelse\n{variable} = acs_loc({name})\nend if",
            look_up(&first_element(name, symbol.rank()))
        ),
    }
}

/// The rank, bounds and addresses that `acs_pointer` takes.
fn pointer_layout(data: &Resolved) -> String {
    let (last, rank) = (data.parts.len() - 1, data.last().rank());
    let (whole, mut bounds) = (data.up_to(last), Vec::new());
    let own = |inquiry: &str, at: usize| format!("acs_{inquiry}({whole},{},8)", at + 1);
    for at in 0..rank {
        let given = match data.subscripts(last).map(|list| &list[at].value) {
            Some(Expr::Range(range)) => range.each_ref().map(Option::as_ref),
            index => [index, index, None],
        };
        let defaults = [own("lbound", at), own("ubound", at), "1_8".into()];
        bounds.extend(defaults[..2].to_vec());
        bounds.extend(given.into_iter().zip(defaults).map(|(it, own)| it.map_or(own, |it| format!("acs_int({it},8)"))));
    }
    let address = |moved: usize| {
        let subscript = |at| match at + 1 == moved {
            true => format!("acs_min({}+1,{})", own("lbound", at), own("ubound", at)),
            false => own("lbound", at),
        };
        format!("acs_loc({whole}({}))", Vec::from_iter((0..rank).map(subscript)).join(","))
    };
    format!("{rank}_4, [{}], [{}]", bounds.join(","), Vec::from_iter((0..=rank).map(address)).join(","))
}

/// One directive's table entry, and the calls that describe its operands.
pub struct Operands<'a> {
    pub scope: Scope<'a>,
    pub site: SitePlan,
    pub calls: Code,
}

impl Operands<'_> {
    /// An operand that only gives a name to scratch or to an argument. Returns its index.
    pub fn name(&mut self, name: &str) -> usize {
        self.site.operands.push(Operand { name: name.into(), text: name.into(), fortran: true, ..Operand::default() });
        self.site.operands.len() - 1
    }

    pub fn add_clauses(&mut self, directive: &Directive, problems: &mut Diagnostics) {
        for (action, clause, variable) in directive.data() {
            let unsupported = |message| directive.diagnostic(Fault::Unsupported, variable.span.clone(), message);
            for expr in references(self.scope, directive, variable, problems) {
                let has_no_size = self.scope.resolve(&expr).is_some_and(|data| {
                    matches!(data.last().shape, Shape::AssumedSize(_)) && data.subscripts(0).is_none()
                });
                if has_no_size
                    && !matches!(action, Action::Present | Action::NoCreate | Action::UseDevice | Action::Delete)
                {
                    let message = format!("`{expr}` has an assumed size, so the clause must give its bounds");
                    problems.push(directive.diagnostic(Fault::Wrong, variable.span.clone(), message));
                }
                let added = match array_part(self.scope, &expr).filter(|part| part + 1 < expr.parts().len()) {
                    Some(part) => self.add_elements(&expr, part, action),
                    None => self.add(&expr, action),
                };
                match added {
                    Ok(operand) => {
                        (operand.modifiers, operand.is_element) =
                            (clause.data_modifiers(), variable.sizes(action).is_some());
                        operand.text = if variable.common { expr.to_string() } else { variable.text.clone() };
                    }
                    Err(message) => problems.push(unsupported(message)),
                }
            }
        }
    }

    /// Adds calls that are made for each element of an array, if it has storage.
    pub fn repeat(&mut self, guards: &[String], counters: &[Counter], calls: Code) {
        let lines = Frame::repeat(counters, calls).statements.into_iter().map(|it| it.line.text);
        self.calls.add(guarded(guards, &Vec::from_iter(lines).join("\n")));
    }

    /// One component of each element of the reference's `array` part. Whole elements get room, and only it is copied.
    fn add_elements(&mut self, expr: &Expr, array: usize, action: Action) -> Result<&mut Operand, String> {
        let (scope, parent) = (self.scope, Expr::Reference(expr.parts()[..=array].to_vec()));
        match action {
            Action::UpdateDevice | Action::UpdateHost => {}
            Action::Copy | Action::CopyIn | Action::CopyOut => drop(self.add(&parent, Action::Create)?),
            _ => return self.add(&parent, action),
        }
        let unknown = || format!("`{expr}`, whose elements cannot be listed");
        let (counters, positions) = indices(scope, &extents(scope, expr).ok_or_else(unknown)?);
        let (one, data) = element(scope, expr, &positions).zip(scope.resolve(expr)).ok_or_else(unknown)?;
        let index = self.site.operands.len();
        let call = format!("call acs_scalar({index}_4, acs_loc({one}), acs_bits({one},8), 0_8, 0_8)");
        self.repeat(&guards(&data, array + 1), &counters, Code::of(&self.calls.origin, call));
        self.site.operands.push(Operand { name: data.name(), action, fortran: true, ..Operand::default() });
        Ok(&mut self.site.operands[index])
    }

    /// An error names what cannot be lowered.
    pub fn add(&mut self, expr: &Expr, action: Action) -> Result<&mut Operand, String> {
        let data = self.scope.resolve(expr).ok_or_else(|| format!("`{expr}` as data"))?;
        let (symbol, last, index) = (data.last(), data.parts.len() - 1, self.site.operands.len());
        let whole = data.up_to(last);
        let slot = self.slot(&data)?;
        let (lower, bits) = (format!("acs_lbound({whole},kind=8)"), format!("acs_bits({whole},8)"));
        let routine = if self.scope.is_object(&symbol.of) { "acs_object_array" } else { "acs_array" };
        let scalar = format!("call acs_scalar({index}_4, acs_loc({expr}), acs_bits({expr},8), {slot})");
        // A function's result may have strides, and a constant has no address.
        let is_plain = !data.parts[0].1.has_any("RESULT FUNCTION PARAMETER");
        let call = match (&symbol.shape, data.subscripts(last)) {
            (Shape::AssumedRank, _) => return Err(format!("`{expr}`, which has an assumed rank")),
            (Shape::Scalar, _) => scalar,
            // With no descriptor, each of whose words would get a check that takes long to compile.
            (Shape::Explicit(bounds), None) if is_plain => (1..=bounds.len()).fold(scalar, |calls, at| {
                format!("{calls}\ncall acs_dimension(acs_lbound({whole},{at},8), acs_ubound({whole},{at},8))")
            }),
            (Shape::AssumedSize(rank), None) => {
                format!("call {routine}({index}_4, {whole}, {lower}, {bits}, {slot}, {})", first_element(&whole, *rank))
            }
            (_, None) => format!("call {routine}({index}_4, {whole}, {lower}, {bits}, {slot})"),
            (_, Some(_)) => format!("call {routine}({index}_4, {whole}, {lower}, {bits}, {slot}, {expr})"),
        };
        let call = match (symbol.has("POINTER") || symbol.has("ASSOCIATE-VAR"))
            && symbol.rank() > 0
            && !matches!(symbol.of, Type::Class(_))
        {
            true => format!(
                "if (acs_minval(acs_ubound({whole},kind=8)-{lower}) >= 0) then\ncall acs_pointer({index}_4, {}, {bits}, {slot})\nelse\n{call}\nend if",
                pointer_layout(&data)
            ),
            false => call,
        };
        let mut guards = guards(&data, last + 1);
        // A component with no storage may still be attached, from when it had some.
        let call = match guards.pop_if(|_| last > 0 && symbol.is_dynamic()) {
            Some(own) => format!("if ({own}) then\n{call}\nelse\ncall acs_scalar({index}_4, 0_8, 0_8, {slot})\nend if"),
            None => call,
        };
        self.calls.add(guarded(&guards, &call));
        let polymorphic = matches!(symbol.of, Type::Class(_));
        let (name, text) = (data.name(), expr.to_string());
        let object =
            whole.rsplit_once('%').filter(|_| last > 0 && !symbol.is_dynamic()).map(|(object, _)| object.into());
        let element = match symbol.of {
            Type::Integer(_) | Type::Logical(_) => Element::Integer,
            Type::Real(_) => Element::Real,
            Type::Complex(_) => Element::Complex,
            _ => Element::Other,
        };
        self.site.elements.insert(index, element);
        self.name(&name);
        let operand = &mut self.site.operands[index];
        (operand.text, operand.action, operand.polymorphic, operand.object) = (text, action, polymorphic, object);
        Ok(operand)
    }

    /// The address and bytes of a component's descriptor or pointer.
    fn slot(&self, data: &Resolved) -> Result<String, String> {
        let [.., (_, parent), (_, component)] = &data.parts[..] else { return Ok("0_8, 0_8".into()) };
        if !component.is_dynamic() {
            return Ok("0_8, 0_8".into());
        }
        let (offset, bytes) = (self.scope.slot(&parent.of, &component.name))
            .ok_or_else(|| format!("`{}`, whose type has a layout that accscope cannot work out", data.name()))?;
        let whole = data.up_to(data.parts.len() - 1);
        let parent = whole.rsplit_once('%').unwrap_or_default().0;
        Ok(format!("acs_loc({parent})+{offset}_8, {bytes}_8"))
    }
}
