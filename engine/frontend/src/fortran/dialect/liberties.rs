//! What NVIDIA's compiler takes and gfortran refuses.

use super::declaration::{Declaration, TYPES, bounds_of, first_name, squeezed};
use super::names::{Declared, Is, Names, mark};
use super::{Edits, calls, expressions};
use crate::directive::{self, Spelling};
use crate::fortran::syntax::*;
use crate::{Diagnostic, Fault};

/// The constant by which a module says that `declare` names a variable in an `equivalence`. Its value numbers the set.
pub fn equivalence_mark(module: &str, variable: &str) -> String {
    mark(module, variable, "equivalence")
}

struct Liberties<'a> {
    names: &'a Names,
    edits: &'a mut Edits,
    at: usize,
    region: Option<usize>,
}

pub(super) fn respell(names: &Names, edits: &mut Edits) {
    for at in 0..edits.lines.len() {
        let (kind, lower) = (edits.lines[at].kind, edits.lines[at].text.to_ascii_lowercase());
        let has = |words: &str| words.split(' ').any(|word| lower.contains(word));
        let mut line = Liberties { names, edits, at, region: names.region_of[at] };
        if names.specifies[at] {
            line.declaration();
        } else if kind == LineKind::Code {
            if has("== /= .eq. .ne.") {
                line.compared_logicals();
            }
            if has("if") {
                line.integer_condition();
            }
            if has("call allocate %") {
                line.changed_inputs(&lower);
            }
        }
        for function in ["allocated", "sngl", "int_ptr_kind", "selected_real_kind", "c_loc", "c_devloc"] {
            if has(function) {
                line.calls_of(function);
            }
        }
        if has("compare") {
            line.comparison(&lower);
        }
        if kind == LineKind::OpenAcc && lower.starts_with("declare") {
            line.declared_equivalences();
        }
    }
    for (index, region) in names.regions.iter().enumerate().filter(|(_, it)| matches!(it.is, Is::Unit(_))) {
        if let Some(variable) = region.names.get("openacc").filter(|_| names.sees_module(region, "openacc")) {
            Liberties { names, edits, at: variable.lines[0], region: Some(index) }.variable_named_as_module(index);
        }
    }
}

impl Liberties<'_> {
    fn text(&self) -> String {
        self.edits.lines[self.at].text.clone()
    }

    /// A source gets one note of each kind.
    fn note(&mut self, what: &str, help: &str) {
        if self.edits.diagnostics.0.iter().all(|it| it.message != what) {
            self.edits.diagnostics.push(self.edits.lines[self.at].origin.fault(Fault::Liberty, what).with_help(help));
        }
    }

    fn declaration(&mut self) {
        let text = self.text();
        if first_name(&text) == "common" {
            return self.bounds_given_twice(&text);
        }
        let Some(declared) = Declaration::of(&text) else { return };
        let of = squeezed(declared.attributes[0]);
        // `character*8, name` is standard.
        let takes_comma = of.starts_with("character*") || !is_in(TYPES, &first_name(&of)) || text.contains("::");
        if let Some(entities) = declared.entities.trim_start().strip_prefix(',').filter(|_| !takes_comma) {
            self.note("a comma in place of `::`", "write `::`");
            return self.edits.replace(self.at, format!("{} :: {entities}", declared.attributes[0]));
        }
        // NVTX takes a string's address, where gfortran would pass a descriptor.
        let head = self.names.units_around(self.at).next().and_then(|unit| unit.body.checked_sub(1));
        let binds_nvtx = |head: usize| squeezed(&self.edits.lines[head].text).replace('"', "'").contains("name='nvtx");
        if of.starts_with("character(") && of.contains('*') && head.is_some_and(binds_nvtx) {
            self.note(
                "an assumed length in an interface to NVTX",
                "declare an array of single characters, of size `*`",
            );
            let fixed = of.replace("=*", "=1").replace("(*", "(1");
            return self.edits.replace(self.at, text.replacen(declared.attributes[0], &fixed, 1));
        }
        if let Some(typed) =
            (of.starts_with("integer") && text.contains(['\'', '"'])).then(|| with_typed_bits(&declared)).flatten()
        {
            self.note("a constant such as `z'ff'` in an array constructor", "write `int(z'ff')`");
            self.edits.replace(self.at, typed);
        }
    }

    fn bounds_given_twice(&mut self, text: &str) {
        let (Some(region), mut changed) = (self.region.map(|it| &self.names.regions[it]), text.to_string()) else {
            return;
        };
        for (token, start) in tokenize(text).into_iter().rev() {
            let (Token::Name(name), Some(bounds)) = (token, bounds_of(&text[start..])) else { continue };
            if region.names.get(&name).is_some_and(|it| it.bounds == Some(squeezed(bounds))) {
                self.note("the same bounds in `common` and in a declaration", "leave them out of one of the two");
                changed.replace_range(start.., &changed[start..].replacen(bounds, "", 1));
            }
        }
        self.edits.replace(self.at, changed);
    }

    fn compared_logicals(&mut self) {
        let is_logical = |side: &Expr| self.names.type_of(self.region, side).map(|of| of == "logical");
        let compares = |expr: &Expr| match expr {
            Expr::Binary(left, sign, right) if is_in("== /=", sign) => {
                is_logical(left).map_or(is_logical(right) == Some(true), |it| it && is_logical(right) != Some(false))
            }
            _ => false,
        };
        if expressions(&self.text()).iter().flat_map(Expr::descendants).any(compares)
            && !self.names.may_compare_logicals()
            && let Some(unit) = self.names.units_around(self.at).last()
        {
            self.note("`==` and `/=` on logicals", "write `.eqv.` and `.neqv.`");
            self.edits.insert_first(unit, "use accscope_logicals".into());
        }
    }

    fn integer_condition(&mut self) {
        let mut text = self.text();
        let (Reading::Opens(Nest::If, tested) | Reading::Guards(Nest::If, tested, ..) | Reading::Continues(tested)) =
            read(&text).1
        else {
            return;
        };
        let declared = tested.first().and_then(|it| self.names.resolve(self.region, it.value.bare())?.pop());
        if declared.is_some_and(|it| it.of == "integer" && it.dummies.is_empty())
            && let Some((_, inside)) = ["elseif", "if"].iter().find_map(|word| calls(&text, word).into_iter().next())
        {
            self.note("an integer as a condition, which holds if it is odd", "compare it with a number");
            text.replace_range(inside.clone(), &format!("btest({}, 0)", &text[inside]));
            self.edits.replace(self.at, text);
        }
    }

    /// The variable that a reference is a part of, with no pointer on the way.
    fn owner(&self, expr: &Expr) -> Option<Declared> {
        let parts = self.names.resolve(self.region, expr)?;
        parts.iter().all(|it| !it.has("POINTER")).then(|| parts[0].clone())
    }

    /// The arguments that a call changes, whichever of the procedures that fit their types it is to.
    fn changed_by(&self, call: &Expr) -> Vec<Expr> {
        let fits = |(actual, dummy): &(Expr, Declared)| {
            let own = self.names.resolve(self.region, actual).and_then(|mut it| it.pop()).unwrap_or_default().of;
            let differs = |of: &str| (dummy.of == of || dummy.has(&of.to_ascii_uppercase())) && own != of;
            own.is_empty()
                || own.starts_with("double")
                || !["integer", "real", "logical", "complex"].into_iter().any(differs)
        };
        let changed = |pairs: Vec<(Expr, Declared)>| {
            Vec::from_iter(pairs.into_iter().filter(|(_, it)| it.has("OUT") || it.has("INOUT")).map(|it| it.0))
        };
        let all = self
            .names
            .callees(self.region, call)
            .into_iter()
            .map(|it| it.1)
            .filter(|it| it.iter().all(fits))
            .map(changed);
        all.reduce(|one, other| one.into_iter().filter(|it| other.contains(it)).collect()).unwrap_or_default()
    }

    fn changed_inputs(&mut self, text: &str) {
        let mut reading = read(text).1;
        if let Reading::Guards(.., action) = &reading {
            reading = read(action).1;
        }
        let is_input = |expr: &Expr| {
            let is_local = |name| {
                self.names
                    .chain(self.region)
                    .any(|it| self.names.regions[it].names.get(name).is_some_and(|it| it.has("IN")))
            };
            expr.root().is_some_and(is_local)
        };
        let changed = match reading {
            Reading::Simple(Kind::Allocate(objects, _) | Kind::Deallocate(objects, _)) => objects,
            // Their compiler takes what an allocatable component holds to be no part of the argument.
            Reading::Simple(Kind::Assignment { target, .. }) if is_input(&target) => {
                let parts = self.names.resolve(self.region, &target).unwrap_or_default();
                Vec::from_iter(parts.iter().skip(1).any(|it| it.has("ALLOCATABLE")).then_some(target))
            }
            Reading::Simple(Kind::Call(call)) => {
                if let Some(("move_alloc", arguments)) = call.as_call() {
                    arguments.iter().map(|it| it.value.clone()).collect()
                } else if call.descendants().any(is_input) {
                    self.changed_by(&call)
                } else {
                    return;
                }
            }
            _ => return,
        };
        let inputs = changed.iter().filter(|it| is_input(it)).filter_map(|it| self.owner(it)).filter(|it| it.has("IN"));
        for at in Vec::from_iter(inputs.flat_map(|it| it.lines)) {
            self.note("a change to an argument with `intent(in)`", "give it `intent(inout)`");
            if let Some(text) = Declaration::of(&self.edits.lines[at].text).map(|it| it.without("intent(in)")) {
                self.edits.replace(at, text);
            }
        }
    }

    fn calls_of(&mut self, function: &str) {
        let is_own = |it: Declared| it.has("DIMENSION") || it.has("EXTERNAL") || !it.dummies.is_empty();
        let (mut text, region) = (self.text(), self.region);
        if !function.starts_with("c_") && self.names.find(region, function).is_some_and(is_own) {
            return;
        }
        let mut done = text.len();
        for (name, inside) in calls(&text, function).into_iter().rev() {
            if inside.end >= done {
                continue;
            }
            let (whole, argument) = (name.start..inside.end + 1, Expr::parse(&text[inside.clone()]));
            let last = || self.names.resolve(region, argument.as_ref()?)?.pop();
            let (place, new) = match function {
                "allocated" if last().is_some_and(|it| it.has("POINTER")) => {
                    self.note("`allocated` of a pointer", "write `associated`");
                    (name, "associated".into())
                }
                "sngl"
                    if argument
                        .as_ref()
                        .and_then(|it| self.names.type_of(region, it))
                        .is_some_and(|it| it == "integer") =>
                {
                    self.note("`sngl` of an integer", "write `real`");
                    (name, "real".into())
                }
                "int_ptr_kind" if text[inside.clone()].trim().is_empty() => {
                    self.note("`int_ptr_kind()`", "write `c_intptr_t`, from `iso_c_binding`");
                    (whole, "8".into())
                }
                // Only a program that falls back on a narrower kind expects that there may be none.
                "selected_real_kind"
                    if calls(&text, "max").iter().any(|(_, it)| it.contains(&name.start))
                        && may_be_wide(&text[inside]) =>
                {
                    self.note(
                        "the widest kind of real in device code, because theirs has 8 bytes",
                        "ask for 15 digits at most",
                    );
                    (whole.clone(), format!("merge({0}, -1, {0} <= 8)", &text[whole]))
                }
                "c_loc" | "c_devloc" => {
                    argument.iter().for_each(|it| self.make_target(it, function));
                    continue;
                }
                _ => continue,
            };
            done = place.start;
            text.replace_range(place, &new);
        }
        self.edits.replace(self.at, text);
    }

    fn make_target(&mut self, located: &Expr, function: &str) {
        let lacks_it = |it: &Declared| !["TARGET", "PARAMETER", "EXTERNAL", "GENERIC"].iter().any(|word| it.has(word));
        if let Some((name, &at)) =
            located.root().zip(self.owner(located).filter(lacks_it).as_ref().and_then(|it| it.lines.last()))
        {
            if function == "c_loc" {
                self.note("`c_loc` of a variable that is no target", "give it the `target` attribute");
            }
            self.edits.insert(at + 1, at, format!("target :: {name}"));
        }
    }

    fn comparison(&mut self, lower: &str) {
        let (line, at) = (&self.edits.lines[self.at], self.at);
        let called = tokenize(lower).windows(2).find_map(|pair| match pair {
            [(Token::Name(call), start), (Token::Name(name), _)]
                if call == "call" && is_in("acc_compare acc_compare_all", name) =>
            {
                Some(*start)
            }
            _ => None,
        });
        let note = Diagnostic::comparison(line.origin.location());
        match called {
            _ if line.kind == LineKind::OpenAcc && first_name(lower) == "compare" => {
                self.edits.replace_directive(at, String::new())
            }
            Some(start) => self.edits.replace(at, format!("{}continue", &self.text()[..start])),
            None => return,
        }
        if self.edits.diagnostics.0.iter().all(|it| it.message != note.message) {
            self.edits.diagnostics.push(note);
        }
    }

    fn declared_equivalences(&mut self) {
        let Some(module) =
            self.region.map(|it| &self.names.regions[it]).filter(|it| it.is == Is::Unit(UnitKind::Module))
        else {
            return;
        };
        let mut sets: Vec<Vec<String>> = Vec::new();
        let lines = self.edits.lines.get(module.body..module.end).unwrap_or_default();
        for line in lines.iter().filter(|line| first_name(&line.text) == "equivalence") {
            for group in split_outside_brackets(&line.text.trim_start()["equivalence".len()..], ',') {
                let mut set = Vec::from_iter(
                    split_outside_brackets(group.trim_start().trim_start_matches('('), ',').map(first_name),
                );
                let joined = Vec::from_iter(sets.extract_if(.., |other| other.iter().any(|it| set.contains(it))));
                set.extend(joined.concat());
                sets.push(set);
            }
        }
        let Ok(directive) = directive::parse(&self.text(), Spelling::Fortran, Default::default()) else { return };
        let named = Vec::from_iter(directive.clauses.iter().flat_map(|it| &it.variables).map(|it| it.root()));
        for (number, set) in
            sets.iter().enumerate().filter(|(_, set)| set.iter().any(|it| named.contains(&it.as_str())))
        {
            self.note("`declare` on a variable in an `equivalence`", "use one name for the storage, or a common block");
            for name in set {
                let constant = equivalence_mark(&module.name, name);
                self.edits.insert(
                    module.end,
                    module.body - 1,
                    format!("integer, parameter, public :: {constant} = {number}"),
                );
            }
        }
    }

    fn variable_named_as_module(&mut self, region: usize) {
        self.note("a variable that has the name of the module `openacc`", "rename the variable");
        for at in
            (0..self.edits.lines.len()).filter(|&at| self.names.chain(self.names.region_of[at]).any(|it| it == region))
        {
            let mut text = self.edits.lines[at].text.clone();
            if matches!(read(&text).1, Reading::Uses(_)) {
                continue;
            }
            for (token, start) in tokenize(&text).into_iter().rev() {
                if token == Token::Name("openacc".into()) && !text[..start].trim_end().ends_with('%') {
                    text.insert(start + "openacc".len(), '_');
                }
            }
            self.edits.replace(at, text);
        }
    }
}

fn may_be_wide(arguments: &str) -> bool {
    let digits = split_outside_brackets(arguments, ',').next().and_then(|it| it.trim().parse::<u32>().ok());
    digits.is_none_or(|digits| digits > f64::DIGITS)
}

/// An integer declaration with each `z'ff'` that is an item of an array constructor made an integer.
fn with_typed_bits(declared: &Declaration) -> Option<String> {
    let (mut entities, mut is_changed) = (Vec::new(), false);
    for entity in declared.entities() {
        let parsed = entity.split_once('=').and_then(|(left, value)| Some((left, Expr::parse(value)?)));
        let Some((left, mut value @ Expr::Constructor(..))) = parsed else {
            entities.push(entity.to_string());
            continue;
        };
        for item in value.children_mut() {
            if matches!(item, Expr::Literal(text) if text.ends_with(['\'', '"'])) {
                (*item, is_changed) = (Expr::Literal(format!("int({item}, kind({}))", first_name(entity))), true);
            }
        }
        entities.push(format!("{left}= {value}"));
    }
    is_changed.then(|| format!("{} :: {}", declared.attributes.join(","), entities.join(",")))
}
