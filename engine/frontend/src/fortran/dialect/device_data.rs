//! The host's statements that name `device` and `pinned` variables.

use super::declaration::first_name;
use super::names::{Declared, Is, Names, mark};
use super::{Edits, calls, expressions};
use crate::Fault;
use crate::fortran::syntax::*;
use std::collections::BTreeSet;
use std::ops::Range;

/// They read no element.
const INQUIRIES: &str = "allocated associated c_sizeof epsilon huge is_contiguous kind lbound len move_alloc precision \
    present rank shape size sizeof storage_size tiny ubound";
const REDUCTIONS: &str = "all any count dot_product maxloc maxval minloc minval norm2 product sum";
const ELEMENTALS: &str = "abs acos aimag aint anint asin atan atan2 btest ceiling cmplx conjg cos cosh cshift dabs dble dim dsqrt \
    eoshift erf erfc exp float floor gamma hypot iand ibclr ibits ibset ieor int ior ishft isnan log log10 logical matmul max merge \
    min mod modulo nint not pack real reshape shiftl shiftr sign sin sinh sngl spread sqrt tan tanh transfer transpose";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Held {
    /// As the device's copy of a host variable.
    AsCopy,
    ByAddress,
}

/// What some expressions do with device data.
#[derive(Default)]
struct Uses {
    read: Vec<(Expr, Held)>,
    /// The copies whose addresses they pass on.
    passed: BTreeSet<String>,
    /// Each generic name that stands for another.
    renamed: BTreeSet<(String, String)>,
}

pub(super) struct DeviceData<'a> {
    pub names: &'a Names,
    pub edits: &'a mut Edits,
    /// The marks of this file's generics.
    pub generics: Vec<String>,
    pub at: usize,
    /// The variables of each open `host_data` construct.
    pub addresses: Vec<Vec<String>>,
}

fn last_list(expr: &Expr) -> &[Argument] {
    expr.parts().last().and_then(|part| part.lists.first()).map_or(&[], Vec::as_slice)
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(",")
}

impl DeviceData<'_> {
    /// A reference without its last subscripts.
    pub fn whole(expr: &Expr) -> String {
        let mut parts = expr.parts().to_vec();
        parts.last_mut().into_iter().for_each(|last| last.lists.clear());
        Expr::Reference(parts).to_string()
    }

    fn refuse(&mut self, what: &str, help: &str) {
        let refusal = self.edits.lines[self.at].origin.fault(Fault::OutOfScope, what);
        self.edits.diagnostics.push(refusal.with_help(help));
    }

    fn resolve(&self, expr: &Expr) -> Vec<Declared> {
        self.names.resolve(self.names.region_of[self.at], expr).unwrap_or_default()
    }

    fn is(&self, expr: &Expr, attribute: &str) -> bool {
        self.resolve(expr).last().is_some_and(|it| it.has(attribute))
    }

    fn held(&self, expr: &Expr) -> Option<Held> {
        if self.addresses.iter().flatten().any(|it| expr.root().is_some() && *it == Self::whole(expr)) {
            return Some(Held::ByAddress);
        }
        let variable = self.resolve(expr).into_iter().find(|it| it.has("DEVICE"))?;
        let is_address = variable.has("POINTER") || variable.has("DUMMY") && !variable.has("ALLOCATABLE");
        Some(if is_address { Held::ByAddress } else { Held::AsCopy })
    }

    /// The `deviceptr` clause for the device code in these lines.
    pub fn address_clause(&mut self, lines: Range<usize>) -> String {
        let (own, mut named) = (self.at, BTreeSet::new());
        let around = std::mem::take(&mut self.addresses);
        for at in lines {
            if self.edits.lines[at].kind == LineKind::Code {
                self.at = at;
                named.extend(self.addresses_in(&expressions(&self.edits.lines[at].text)));
            }
        }
        (self.at, self.addresses) = (own, around);
        let directive = Some(&self.edits.lines[own]).filter(|it| it.kind == LineKind::OpenAcc);
        let directive = directive.and_then(|it| implied_directive(&it.origin, &it.text));
        named.retain(|name| {
            directive.iter().flat_map(|it| &it.clauses).flat_map(|it| &it.variables).all(|it| it.root() != name)
        });
        if named.is_empty() { String::new() } else { format!(" deviceptr({})", listed(named)) }
    }

    fn addresses_in(&mut self, exprs: &[Expr]) -> BTreeSet<String> {
        let mut named = BTreeSet::new();
        for expr in exprs.iter().flat_map(Expr::descendants) {
            if self.held(expr) != Some(Held::ByAddress) {
                continue;
            }
            if expr.parts().len() > 1 && self.resolve(expr).first().is_some_and(|it| !it.has("DEVICE")) {
                let what = format!("the `device` pointer component `{}` in device code", Self::whole(expr));
                self.refuse(&what, "point a local `device` pointer at it first");
            }
            named.extend(expr.root().map(String::from));
        }
        named
    }

    fn scan(&mut self, expr: &Expr, uses: &mut Uses) {
        let (arguments, declared) = (last_list(expr), self.resolve(expr).pop());
        let name = expr.parts().last().map_or("", |it| &it.name);
        let is_intrinsic = |list| declared.is_none() && expr.parts().len() == 1 && is_in(list, name);
        if let Some(held) = self.held(expr) {
            // No clause takes a vector subscript.
            let is_gathered = arguments.iter().any(|it| {
                matches!(it.value, Expr::Constructor(..))
                    || self.is(&it.value, "DIMENSION") && last_list(&it.value).is_empty()
            });
            uses.read.push((if is_gathered { Expr::generated(&Self::whole(expr)) } else { expr.clone() }, held));
        } else if !arguments.is_empty() && is_intrinsic(INQUIRIES) {
            return arguments.iter().for_each(|it| self.scan_subscripts(&it.value, uses));
        } else if !arguments.is_empty()
            && !is_intrinsic(REDUCTIONS)
            && !is_intrinsic(ELEMENTALS)
            && !self.is(expr, "DIMENSION")
        {
            return self.scan_call(name, &declared.unwrap_or_default(), arguments, uses);
        }
        let before = uses.read.len();
        expr.children().into_iter().for_each(|it| self.scan(it, uses));
        // An implied do's index has no value before the statement.
        if matches!(expr, Expr::Group(items) if items.iter().any(|it| it.keyword.is_some())) {
            uses.read[before..].iter_mut().for_each(|(it, _)| *it = Expr::generated(&Self::whole(it)));
        }
    }

    /// The host works these out, even where it leaves the variable itself alone.
    fn scan_subscripts(&mut self, variable: &Expr, uses: &mut Uses) {
        let subscripts = variable
            .children()
            .into_iter()
            .filter(|_| !variable.parts().is_empty() && !self.resolve(variable).is_empty());
        Vec::from_iter(subscripts).into_iter().for_each(|it| self.scan(it, uses));
    }

    fn scan_call(&mut self, name: &str, callee: &Declared, arguments: &[Argument], uses: &mut Uses) {
        let (mut pattern, mut managed, mut has_keyword) = (0u128, 0u128, false);
        for (place, actual) in arguments.iter().enumerate() {
            let Some(held) = self.held(&actual.value) else {
                managed |= u128::from(place < 64 && actual.keyword.is_none() && self.is(&actual.value, "MANAGED"))
                    << (64 + place % 64);
                self.scan(&actual.value, uses);
                continue;
            };
            self.scan_subscripts(&actual.value, uses);
            (pattern, has_keyword) =
                (pattern | u128::from(place < 64) << (place % 64), has_keyword || actual.keyword.is_some());
            if held == Held::AsCopy && !callee.dummy(place, actual).is_some_and(|it| it.has("ALLOCATABLE")) {
                uses.passed.insert(Self::whole(&actual.value));
            }
        }
        let module = &callee.module;
        let has =
            |what: &str| self.generics.contains(&mark(module, name, what)) || self.names.is_marked(module, name, what);
        // A managed variable may also be given to a procedure for the host's.
        pattern |= if managed != 0 && has(&format!("generic{:x}", pattern | managed)) { managed } else { 0 };
        if pattern == 0 || !has("generic") {
            return;
        }
        let what = format!("generic{pattern:x}");
        let split = mark(module, name, &what);
        if has_keyword || !has(&what) || uses.renamed.iter().any(|it| it.0 == name && it.1 != split) {
            return self.refuse(
                &format!("this call of `{name}`, whose procedures differ by `device`"),
                "call the specific procedure",
            );
        }
        let is_home = self.names.units_around(self.at).any(|it| it.name == *module);
        if let Some(unit) = self.names.units_around(self.at).next().filter(|_| !module.is_empty() && !is_home) {
            self.edits.insert_first(unit, format!("use {module}, only: {split}"));
        }
        uses.renamed.insert((name.into(), split));
    }

    fn uses<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Uses {
        let mut uses = Uses::default();
        exprs.into_iter().for_each(|it| self.scan(it, &mut uses));
        uses
    }

    /// The statement, after downloads of what it reads and with the addresses that it passes on.
    fn prepared(&mut self, uses: Uses, mut text: String) -> String {
        for (name, split) in &uses.renamed {
            calls(&text, name).into_iter().rev().for_each(|(place, _)| text.replace_range(place, split));
        }
        if !uses.passed.is_empty() {
            text = format!("!$acc host_data use_device({})\n{text}\n!$acc end host_data", listed(uses.passed));
        }
        for (expr, held) in uses.read {
            if held == Held::ByAddress {
                self.refuse(
                    &format!("a host expression that reads `{expr}` from the device"),
                    "assign it to a host variable first",
                );
            }
            text = format!("!$acc update self({expr})\n{text}");
        }
        text
    }

    pub fn rewrite(&mut self) {
        let Line { text, label, .. } = self.edits.lines[self.at].clone();
        let in_mask = self.names.region_of[self.at].is_some_and(|it| self.names.regions[it].is == Is::Masked);
        let (new, can_change) = match read(&text).1 {
            Reading::Simple(kind) => (self.statement(kind, &text), !in_mask),
            Reading::Guards(nest, conditions, head, action) => {
                let uses = self.uses(conditions.iter().map(|it| &it.value));
                let Reading::Simple(kind) = read(&action).1 else { return };
                let inner = self.statement(kind, &action);
                let can_change = nest == Nest::If && (inner == action || uses.passed.is_empty());
                (
                    self.prepared(
                        uses,
                        if inner == action { text.clone() } else { format!("{head} then\n{inner}\nend if") },
                    ),
                    can_change,
                )
            }
            Reading::Opens(Nest::Associate, _) => return,
            reading => {
                let uses = self.uses(&expressions(&text));
                let runs_once =
                    matches!(reading, Reading::Opens(..) | Reading::Do { control: Control::Counted(_), .. });
                let can_change = runs_once && uses.passed.is_empty();
                (self.prepared(uses, text.clone()), can_change)
            }
        };
        if new != text && (!can_change || label.is_some()) {
            self.refuse(
                "device data in this kind of host statement",
                "use it in an assignment or a call that has no label",
            );
        }
        self.edits.replace(self.at, new);
    }

    fn statement(&mut self, kind: Kind, text: &str) -> String {
        let uses = match kind {
            Kind::Assignment { target, value } => return self.assignment(&target, &value, text),
            Kind::Allocate(objects, options) => return self.allocation(true, &objects, options, text),
            Kind::Deallocate(objects, options) => return self.allocation(false, &objects, options, text),
            Kind::Changes(pointers, targets) if !pointers.is_empty() => {
                let copies = targets.iter().filter(|it| self.held(it) == Some(Held::AsCopy));
                Uses { passed: copies.map(Self::whole).collect(), ..Uses::default() }
            }
            Kind::Transfer { items, .. }
                if first_name(text) == "read" && items.iter().any(|it| self.held(it).is_some()) =>
            {
                self.refuse("a `read` statement with device data", "read into a host variable, and assign that");
                Uses::default()
            }
            Kind::Other(_) => Uses::default(),
            _ => self.uses(&expressions(text)),
        };
        self.prepared(uses, text.into())
    }

    fn assignment(&mut self, target: &Expr, value: &Expr, text: &str) -> String {
        let (held, uses) = (self.held(target), self.uses(target.children().into_iter().chain([value])));
        let is_scalar = |it: &Expr| match it {
            Expr::Reference(_) => {
                last_list(it).is_empty()
                    && self.resolve(it).last().is_some()
                    && self.resolve(it).iter().all(|it| !it.has("DIMENSION"))
            }
            _ => !matches!(it, Expr::Constructor(..)),
        };
        let subscripts = last_list(target);
        let is_array = self.is(target, "DIMENSION")
            && (subscripts.is_empty() || subscripts.iter().any(|it| matches!(it.value, Expr::Range(_))));
        let fills = (is_array || held == Some(Held::ByAddress)) && value.descendants().all(is_scalar);
        let reduces = value.as_call().is_some_and(|(name, arguments)| {
            is_in(REDUCTIONS, name) && arguments.iter().any(|it| self.held(&it.value).is_some())
        });
        let is_kernel = reduces || held.is_some() && (fills || !uses.read.is_empty());
        let copy = format!(
            "block\nuse cudafor, only: cudaAssignment\nif (cudaAssignment({target}, {value}) /= 0) error stop \
             'accscope cannot assign between host and device here, unless both sides have one type, kind and size'\nend block"
        );
        match held {
            _ if is_kernel && uses.passed.is_empty() => {
                let named = self.addresses_in(&[target.clone(), value.clone()]);
                let clause = if named.is_empty() { String::new() } else { format!(" deviceptr({})", listed(named)) };
                format!("!$acc kernels{clause}\n{text}\n!$acc end kernels")
            }
            Some(Held::AsCopy) => format!("{}\n!$acc update device({target})", self.prepared(uses, text.into())),
            Some(Held::ByAddress) => self.prepared(uses, copy),
            None if self.held(value) == Some(Held::ByAddress) => copy,
            None => self.prepared(uses, text.into()),
        }
    }

    fn allocation(&mut self, allocates: bool, objects: &[Expr], mut options: Vec<Argument>, text: &str) -> String {
        let is = |option: &Argument, word| option.keyword.as_deref() == Some(word);
        let flags = Vec::from_iter(options.extract_if(.., |it| is(it, "pinned")));
        let (pointers, others): (Vec<_>, Vec<_>) =
            objects.iter().partition(|it| self.is(it, "DEVICE") && self.is(it, "POINTER"));
        let mut made = Vec::from_iter(flags.iter().map(|it| format!("{} = .true.", it.value)));
        for pointer in &pointers {
            made.push(pointer_allocation(allocates, pointer));
            for option in &options {
                match option.keyword.as_deref() {
                    Some("stat") => made.push(format!(
                        "{} = merge(0, 1, associated({}) .eqv. .{allocates}.)",
                        option.value,
                        Self::whole(pointer)
                    )),
                    _ => self.refuse(
                        &format!("`{option}` for a `device` pointer"),
                        "give its bounds, and assign to it afterwards",
                    ),
                }
            }
        }
        let source = options.iter().find(|it| is(it, "source")).map(|it| &it.value);
        let mut around = Vec::new();
        for object in &others {
            let (name, parts) = (Self::whole(object), self.resolve(object));
            // `declare create` sees to a variable itself. Fortran would free a procedure's own while it is pinned.
            let lasts =
                |it: &Declared| it.region.is_none_or(|it| self.names.regions[it].is != Is::Unit(UnitKind::Procedure));
            if self.is(object, "DEVICE") {
                let words = if allocates { "enter data create" } else { "exit data finalize delete" };
                around.extend((parts.len() > 1 || self.is(object, "DUMMY")).then(|| format!("!$acc {words}({name})")));
                around.extend(source.map(|_| format!("!$acc update device({name})")));
            } else if self.is(object, "PINNED") && parts.len() == 1 && lasts(&parts[0]) {
                around.push(format!("block\nuse cudafor, only: cudaPinning\nif (allocated({name})) call cudaPinning({name}, {})\nend block", u8::from(allocates)));
            }
        }
        let word = if allocates { "allocate" } else { "deallocate" };
        let own = match pointers.is_empty() && flags.is_empty() {
            true => text.into(),
            false => format!(
                "{word}({})",
                listed(others.iter().map(|it| it.to_string()).chain(options.iter().map(|it| it.to_string())))
            ),
        };
        around.splice(if allocates { 0..0 } else { around.len()..around.len() }, (!others.is_empty()).then_some(own));
        let mut uses = self.uses(source);
        for object in &others {
            self.scan_subscripts(object, &mut uses);
        }
        self.prepared(uses, [made, around].concat().join("\n"))
    }
}

fn pointer_allocation(allocates: bool, pointer: &Expr) -> String {
    let (name, mut text) =
        (DeviceData::whole(pointer), String::from("block\nuse iso_c_binding, only: c_f_pointer, c_loc\n"));
    if !allocates {
        return text
            + &format!("use openacc, only: acc_free\ncall acc_free(c_loc({name}))\nnullify({name})\nend block");
    }
    let bounds = Vec::from_iter(last_list(pointer).iter().map(|it| match &it.value {
        Expr::Range(range) => [&range[0], &range[1]].map(listed),
        upper => ["1".into(), upper.to_string()],
    }));
    let extents =
        Vec::from_iter(bounds.iter().map(|[lower, upper]| format!("max(0_8, int({upper}, 8) - int({lower}, 8) + 1)")));
    let bytes =
        format!("max(1_8, storage_size({name}, 8)/8{})", String::from_iter(extents.iter().map(|it| format!("*{it}"))));
    // Reports name the memory after this variable.
    let storage = format!("{}_storage", pointer.parts().last().map_or("", |it| &it.name));
    text += &format!(
        "use openacc, only: acc_malloc, c_devptr\ntype(c_devptr) :: {storage}\n{storage} = acc_malloc({bytes})\n\
         call c_f_pointer({storage}, {name}"
    );
    if bounds.is_empty() {
        return text + ")\nend block";
    }
    text + &format!(
        ", [{}])\n{name}({}) => {name}\nend block",
        extents.join(","),
        listed(bounds.iter().map(|[lower, _]| format!("{lower}:")))
    )
}
