//! The type, rank and value of expressions, and the procedures that they call, as gfortran resolved them.

use super::{Scope, Shape, Symbol, Type};
use crate::fortran::syntax::{Argument, Expr, Part, Statement, is_in};
use std::rc::Rc;

/// The intrinsics that lowering may apply to one element at a time.
const ELEMENTAL: &str = "abs achar acos acosh aimag aint alog alog10 amax1 amin1 amod anint asin asinh atan atan2 \
    atanh bessel_j0 bessel_j1 bessel_y0 bessel_y1 btest cabs ceiling char cmplx conjg cos cosd cosh dabs datan datan2 \
    dble dcmplx dcos dexp dfloat dim dimag dlog dlog10 dmax1 dmin1 dmod dprod dsign dsin dsqrt dtan dtanh erf erfc exp \
    exponent float floor fraction gamma hypot iabs iachar iand ibclr ibits ibset ichar idint idnint ieor ifix int ior \
    ishft ishftc isign isnan leadz log log10 log_gamma logical max max0 merge min min0 mod modulo nearest nint not \
    popcnt real scale shifta shiftl shiftr sign sin sind sinh sngl spacing sqrt tan tand tanh trailz";
/// They read no element of their first argument.
const INQUIRIES: &str = "allocated associated bit_size digits epsilon huge is_contiguous kind lbound len maxexponent \
    minexponent precision present radix range shape size sizeof storage_size tiny ubound";
const REDUCTIONS: &str = "all any count dot_product iall iany iparity maxval minval norm2 parity product sum";

/// `sum` or one of its kin.
pub fn is_reduction(name: &str) -> bool {
    is_in(REDUCTIONS, name)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Facts {
    pub of: Type,
    pub rank: Option<usize>,
    pub constant: Option<i64>,
    /// The user's specific procedures that the outermost operation calls.
    pub calls: Vec<String>,
}

/// A reference to data: each part with the variable, constant or component that it names.
pub struct Resolved<'e> {
    pub parts: Vec<(&'e Part, Rc<Symbol>)>,
}

impl super::Symbols {
    /// Whether some subroutine may be the defined assignment of one object to another.
    pub fn may_define_assignment_of_objects(&self) -> bool {
        let is_intrinsic_type = |word: &String| is_in("INTEGER REAL COMPLEX LOGICAL CHARACTER", word);
        let takes_objects = |symbol: &Rc<Symbol>| match (self.definition(symbol), self.modules.find(symbol)) {
            (Some(own), _) => {
                let is_object =
                    |name: &String| own.find(name).is_some_and(|it| matches!(it.of, Type::Derived(_) | Type::Class(_)));
                matches!(&own.dummies_of(&symbol.name)[..], [to, from] if is_object(to) && is_object(from))
            }
            (None, Some(entity)) => {
                entity.dummies.len() == 2 && !entity.dummies.iter().flat_map(|it| &it.1).any(is_intrinsic_type)
            }
            (None, None) => symbol.module.is_none() && symbol.dummies.len() == 2,
        };
        let all = self.tables.iter().flat_map(|table| table.symbols.values());

        self.has_defined_assignment
            && all.filter(|it| it.has("SUBROUTINE") && it.name.starts_with(char::is_alphabetic)).any(takes_objects)
    }
}

impl Resolved<'_> {
    pub fn last(&self) -> &Symbol {
        &self.parts[self.parts.len() - 1].1
    }

    /// Its last part has no subscripts.
    pub fn is_whole(&self) -> bool {
        self.subscripts(self.parts.len() - 1).is_none()
    }

    /// Without subscripts.
    pub fn name(&self) -> String {
        self.parts.iter().map(|(part, _)| part.name.as_str()).collect::<Vec<_>>().join("%")
    }

    /// The text up to a part's name, with the subscripts before it.
    pub fn up_to(&self, last: usize) -> String {
        let parents: String = self.parts[..last].iter().map(|(part, _)| format!("{part}%")).collect();
        parents + &self.parts[last].0.name
    }

    fn has_substring(&self) -> bool {
        self.parts[self.parts.len() - 1].0.lists.len() > usize::from(self.last().shape != Shape::Scalar)
    }

    /// The first and last subscript of a dimension, counted from 0: a section's, or else the array's own.
    pub fn ends(&self, part: usize, dimension: usize, given: Option<&Expr>) -> [Expr; 2] {
        let own = if let Shape::Explicit(bounds) = &self.parts[part].1.shape { bounds[dimension] } else { None };
        let asked = ["lbound", "ubound"].map(|it| format!("acs_{it}({},{},8)", self.up_to(part), dimension + 1));
        let own = own.map_or(asked, |(lower, upper)| [lower.to_string(), upper.to_string()]);
        [0, 1].map(|end| match given {
            Some(Expr::Range(range)) => range[end].clone().unwrap_or_else(|| Expr::generated(&own[end])),
            index => index.cloned().unwrap_or_else(|| Expr::generated(&own[end])),
        })
    }

    /// None for a whole array or a scalar.
    pub fn subscripts(&self, part: usize) -> Option<&[Argument]> {
        let (part, symbol) = &self.parts[part];
        part.lists.first().filter(|_| symbol.shape != Shape::Scalar).map(Vec::as_slice)
    }
}

impl<'a> Scope<'a> {
    pub fn resolve(self, expr: &Expr) -> Option<Resolved<'_>> {
        let (first, rest) = expr.parts().split_first()?;
        let mut symbol = self.find(&first.name).filter(|symbol| symbol.is_variable() || symbol.is_constant())?;
        let mut parts = vec![(first, symbol.clone())];
        for part in rest {
            symbol = match symbol.of {
                Type::Complex(kind) => Symbol::local(&part.name, Type::Real(kind), Shape::Scalar).into(),
                _ => self.component(&symbol.of, &part.name).filter(|component| !component.has("PPC"))?,
            };
            parts.push((part, symbol.clone()));
        }
        Some(Resolved { parts })
    }

    pub fn is_intrinsic(self, name: &str) -> bool {
        let own = "EXTERNAL EXTERNAL-PROC MODULE-PROC INTERNAL-PROC STATEMENT-PROC DUMMY PROC-POINTER";
        self.find(name).is_none_or(|it| {
            let is_users = it.module.is_some() || !it.specifics.is_empty() || it.has_any(own);
            it.has_any("INTRINSIC INTRINSIC-PROC") || it.has("PROCEDURE") && it.has("FUNCTION") && !is_users
        })
    }

    /// The name and arguments of a call to an intrinsic function, under whichever name lowering knows it.
    pub fn intrinsic(self, expr: &Expr) -> Option<(&str, &[Argument])> {
        let (name, arguments) = expr.as_call().filter(|(name, _)| self.is_intrinsic(name))?;
        Some((name.strip_prefix("acs_").unwrap_or(name), arguments))
    }

    pub fn is_inquiry(self, expr: &Expr) -> bool {
        self.intrinsic(expr).is_some_and(|(name, _)| is_in(INQUIRIES, name))
    }

    /// Of an operation or a function reference.
    pub fn is_elemental(self, expr: &Expr) -> bool {
        let callees = self.callees(expr);
        match self.intrinsic(expr) {
            Some((name, _)) => is_in(ELEMENTAL, name),
            None if callees.is_empty() => matches!(expr, Expr::Unary(..) | Expr::Binary(..) | Expr::Group(_)),
            None => expr.parts().len() < 2 && callees.iter().all(|function| function.has("ELEMENTAL")),
        }
    }

    /// The user's procedures that a reference, an operation or an assignment calls. Outside device code, those that a
    /// name may stand for.
    pub fn callees(self, expr: &Expr) -> Vec<Rc<Symbol>> {
        if matches!(expr, Expr::Group(_)) || self.resolve(expr).is_some() || self.intrinsic(expr).is_some() {
            return Vec::new();
        }
        let named = if let [part] = expr.parts() { self.find(&part.name) } else { None };
        let named = named.filter(|symbol| symbol.has("PROCEDURE") && !symbol.has("INTRINSIC"));
        let names = match (self.facts(expr), &named) {
            (_, Some(symbol)) if symbol.has("STATEMENT-PROC") => Vec::new(),
            (Some(facts), _) => facts.calls.clone(),
            (_, Some(symbol)) if symbol.specifics.is_empty() => vec![symbol.name.clone()],
            (_, Some(symbol)) => symbol.specifics.iter().filter(|name| !self.is_type(name)).cloned().collect(),
            _ => Vec::new(),
        };
        let specific = |name: &String| {
            if let Some(symbol) = named.clone().filter(|it| it.name == *name && it.specifics.is_empty()) {
                return vec![symbol];
            }
            // Two modules may each have a procedure of this name.
            let own = |table: &'a super::Table| {
                table.procedures.get(name).into_iter().flatten().map(|it| table.symbols[it].clone())
            };
            let attributes = vec!["PROCEDURE".into(), "DUMMY".into()];
            let unseen = Symbol { name: name.clone(), attributes, ..Symbol::default() };
            let mut all = Vec::from_iter(self.tables().flat_map(own));
            if let Some(generic) = named.as_ref().filter(|generic| all.iter().any(|it| it.module == generic.module)) {
                all.retain(|it| it.module == generic.module);
            }
            Some(all).filter(|all| !all.is_empty()).unwrap_or(vec![unseen.into()])
        };
        names.iter().flat_map(specific).collect()
    }

    /// Keeps an answer of gfortran's.
    pub(super) fn learn(self, expr: &Expr, mut facts: Facts) {
        // An associate name takes the type that a function's name is declared with, before that name is resolved.
        let is_typed = |it: &Rc<Symbol>| {
            self.resolve(expr).is_none() && it.of != Type::Unknown && (it.module.is_some() || !it.has("IMPLICIT-TYPE"))
        };
        if let Some(function) = expr.as_call().and_then(|(name, _)| self.find(name)).filter(is_typed) {
            let specific = facts.calls.first().and_then(|name| self.find(name)).filter(|it| it.has("PROCEDURE"));
            let is_ambiguous = self.intrinsic(expr).is_some() || !function.specifics.is_empty();
            if is_ambiguous && facts.of == function.of {
                facts.of = specific.map(|it| it.of.clone()).unwrap_or_default();
            }
        }
        self.keep(expr, facts);
    }

    fn keep(self, expr: &Expr, facts: Facts) {
        self.symbols.tables[self.table].facts.borrow_mut().insert(expr.clone(), facts.into());
    }

    /// Lowering has made an expression whose outermost operation is intrinsic.
    pub fn note(self, expr: &Expr, of: Type, rank: usize) {
        self.keep(expr, Facts { of, rank: Some(rank), ..Facts::default() });
    }

    /// Lowering has made an expression that does what `model` does, to operands of the same types.
    pub fn note_like(self, expr: &Expr, model: &Expr, rank: Option<usize>) {
        if self.facts(expr).is_none() && !matches!(expr, Expr::Group(_)) && self.resolve(expr).is_none() {
            let calls = self.facts(model).map(|facts| facts.calls.clone()).unwrap_or_default();
            self.keep(expr, Facts { of: self.type_of(model), rank, constant: None, calls });
        }
    }

    /// Lets `change` replace parts of the expression, innermost first, with others of the same type and rank. What is
    /// known of the operations in `source`, the scope that it was written in, then holds here.
    pub fn rewrite(self, source: Scope, expr: &mut Expr, change: &mut dyn FnMut(&mut Expr)) {
        let facts = source.facts(expr);
        expr.children_mut().into_iter().for_each(|child| self.rewrite(source, child, change));
        if let Some(facts) = facts.filter(|_| self.facts(expr).is_none()) {
            self.keep(expr, Facts::clone(&facts));
        }
        change(expr);
    }

    /// As [`Statement::change`]. An assignment goes on calling what it did.
    pub fn change(self, statement: &mut Statement, change: &mut dyn FnMut(&mut Expr)) {
        let operation = |it: &Statement| it.as_assignment().map(|(target, value)| super::as_operation(target, value));
        let written = operation(statement);
        statement.change(change);
        operation(statement).zip(written).inspect(|(changed, written)| self.note_like(changed, written, None));
    }

    /// Puts values in the place of names, all at once.
    pub fn substitute(self, source: Scope, expr: &mut Expr, values: &[(&str, Expr)]) {
        self.rewrite(source, expr, &mut |expr| {
            let Some((_, value)) = values.iter().find(|(name, _)| expr.root() == Some(name)) else { return };
            if expr.as_name().is_some() {
                *expr = value.clone();
            } else if self.resolve(value).is_some() {
                *expr = Expr::Reference([value.parts(), &expr.parts()[1..]].concat());
            }
        });
    }

    fn facts(self, expr: &Expr) -> Option<Rc<Facts>> {
        self.symbols.tables[self.table].facts.borrow().get(expr).cloned()
    }

    /// Whether it is arithmetic that lowering has written for a subscript or a bound, or a clause's.
    fn is_index(self, expr: &Expr) -> bool {
        let is_integer = |it: &Expr| matches!(self.type_of(it), Type::Integer(_)) && self.rank(it) == Some(0);
        match expr {
            Expr::Unary(sign, _) | Expr::Binary(_, sign, _) => {
                is_in("+ - * / **", sign) && expr.children().into_iter().all(is_integer)
            }
            _ => expr.as_integer().is_some() || expr.root().is_some_and(|name| name.starts_with("acs_")),
        }
    }

    /// `None` where it is not known.
    pub fn rank(self, expr: &Expr) -> Option<usize> {
        match (expr.bare(), self.resolve(expr.bare())) {
            (_, Some(data)) => (0..data.parts.len()).map(|part| self.part_rank(&data, part)).sum(),
            (Expr::Literal(_), _) => Some(0),
            (Expr::Range(_), _) => Some(1),
            (expr, _) => self.facts(expr).map_or_else(|| self.is_index(expr).then_some(0), |facts| facts.rank),
        }
    }

    pub fn part_rank(self, data: &Resolved, part: usize) -> Option<usize> {
        match data.subscripts(part) {
            Some(subscripts) => subscripts.iter().map(|subscript| self.rank(&subscript.value)).sum(),
            None => Some(data.parts[part].1.rank()),
        }
    }

    /// The `dim` argument of `sum` or one of its kin.
    pub fn reduced_dimension<'e>(self, name: &str, arguments: &'e [Argument]) -> Option<&'e Expr> {
        let is_integer = |value: &&Expr| matches!(self.type_of(value), Type::Integer(_));
        argument(arguments, 1, "dim").filter(is_integer).filter(|_| name != "dot_product")
    }

    /// The `mask` argument of `sum` or one of its kin.
    pub fn reduction_mask<'e>(self, name: &str, arguments: &'e [Argument]) -> Option<&'e Expr> {
        let position = if self.reduced_dimension(name, arguments).is_some() { 2 } else { 1 };
        argument(arguments, position, "mask").filter(|_| !matches!(name, "count" | "any" | "all" | "dot_product"))
    }

    pub fn type_of(self, expr: &Expr) -> Type {
        let expr = expr.bare();
        match (self.resolve(expr), self.facts(expr)) {
            (Some(data), _) if matches!(data.last().of, Type::Character(_)) && data.has_substring() => {
                Type::Character(None)
            }
            (Some(data), _) => data.last().of.clone(),
            (_, Some(facts)) => facts.of.clone(),
            _ if matches!(expr, Expr::Literal(text) if text.ends_with(['\'', '"'])) => Type::Character(None),
            _ if self.is_index(expr) => Type::Integer(8),
            _ => Type::Unknown,
        }
    }

    /// A call to a procedure that is bound to a polymorphic object.
    pub fn is_polymorphic_call(self, expr: &Expr) -> bool {
        let object = Expr::Reference(expr.parts().split_last().map(|(_, object)| object.to_vec()).unwrap_or_default());
        matches!(self.type_of(&object), Type::Class(_))
    }

    pub fn evaluate(self, text: &str) -> Option<i64> {
        self.constant(&Expr::parse(text)?)
    }

    /// The value of an integer constant expression. Those of clauses and of lowering are not in the dump.
    pub fn constant(self, expr: &Expr) -> Option<i64> {
        if let Some(facts) = self.facts(expr.bare()).filter(|facts| facts.constant.is_some() || !facts.calls.is_empty())
        {
            return facts.constant;
        }
        match expr.bare() {
            Expr::Unary(sign, operand) if is_in("+ -", sign) => {
                self.constant(operand)?.checked_mul(if sign == "-" { -1 } else { 1 })
            }
            Expr::Binary(left, operator, right) => {
                let (left, right) = (self.constant(left)?, self.constant(right)?);
                match operator.as_str() {
                    "+" => left.checked_add(right),
                    "-" => left.checked_sub(right),
                    "*" => left.checked_mul(right),
                    "/" => left.checked_div(right),
                    "**" => left.checked_pow(right.try_into().ok()?),
                    _ => None,
                }
            }
            other => other.as_integer().or_else(|| self.find(other.as_name()?)?.value),
        }
    }
}

/// An argument given by position or by keyword.
pub fn argument<'e>(arguments: &'e [Argument], position: usize, keyword: &str) -> Option<&'e Expr> {
    let named = arguments.iter().find(|argument| argument.keyword.as_deref() == Some(keyword));
    named.or(arguments.get(position).filter(|argument| argument.keyword.is_none())).map(|argument| &argument.value)
}
