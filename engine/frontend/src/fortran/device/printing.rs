//! `print *` and `write (*,*)`, which NVIDIA's compilers allow in device code. Other input and output is refused.

use super::{Device, Frame};
use crate::fortran::elements::{element, extents, indices};
use crate::fortran::output::Code;
use crate::fortran::symbols::{Scope, Shape, Type};
use crate::fortran::syntax::{Counter, Expr, Origin};

/// An item's conversions, as wide as gfortran's, and the 64-bit words that they take.
fn conversions(scope: Scope, item: &Expr) -> Option<(String, Vec<String>)> {
    let word = |real: String| format!("acs_transfer(acs_real({real},8), 0_8)");
    Some(match (scope.type_of(item), item) {
        _ if scope.rank(item) != Some(0) => return None,
        (Type::Character(_), Expr::Literal(text)) => {
            let quote = text.get(..1).filter(|quote| text.len() > 1 && text.ends_with(quote))?;
            (text[1..text.len() - 1].replace(&quote.repeat(2), quote).replace('%', "%%"), Vec::new())
        }
        (Type::Character(Some(length)), _) if item.as_name().is_some() && scope.variable(item.root()?).is_some() => {
            (format!("%.{length}s"), vec![format!("acs_loc({item})")])
        }
        (Type::Integer(kind), _) => {
            (format!("%{}lld", [4, 6, 11, 20][kind.ilog2().min(3) as usize]), vec![item.to_string()])
        }
        (Type::Real(4), _) => ("%#16.9g".into(), vec![word(item.to_string())]),
        (Type::Real(_), _) => ("%#25.17g".into(), vec![word(item.to_string())]),
        (Type::Complex(_), _) => {
            ("(%.9g,%.9g)".into(), vec![word(item.to_string()), word(format!("acs_aimag({item})"))])
        }
        (Type::Logical(_), _) => ("%.1s".into(), vec![format!("acs_loc(acs_letters) + acs_merge(0, 1, {item})")]),
        _ => return None,
    })
}

/// An array or an implied do, as a nest of loops around other items.
fn repetition(scope: Scope, item: &Expr) -> Option<(Vec<Counter>, Vec<Expr>)> {
    let list = if let Expr::Group(list) = item { &list[..] } else { &[] };
    let Some(start) = list.iter().position(|argument| argument.keyword.is_some()) else {
        let (counters, positions) = indices(scope, &extents(scope, item).filter(|_| scope.rank(item) > Some(0))?);
        return Some((counters, vec![element(scope, item, &positions)?]));
    };
    let mut items = Vec::from_iter(list.iter().map(|argument| argument.value.clone()));
    let (variable, mut bounds) =
        (scope.fresh("item", Type::Integer(8), Shape::Scalar), items.split_off(start).into_iter());
    let (name, index) = (list[start].keyword.as_deref()?, Expr::generated(&format!("acs_int({variable},4)")));
    scope.note(&index, Type::Integer(4), 0);
    items.iter_mut().for_each(|item| scope.substitute(scope, item, &[(name, index.clone())]));
    Some((vec![Counter { variable, first: bounds.next()?, last: bounds.next()?, step: bounds.next() }], items))
}

/// One call, which prints the items and then the Fortran string `ending`.
fn call(items: Vec<(String, Vec<String>)>, ending: &str, origin: &Origin) -> Code {
    let format: String = items.iter().map(|(conversion, _)| format!(" {}", conversion.replace('\'', "''"))).collect();
    let words: Vec<_> = items.into_iter().flat_map(|(_, words)| words).collect();
    let mut frame = Frame::default();
    frame.declare(format!("integer(8) :: acs_items(0:{})\ncharacter(2) :: acs_letters", words.len()));
    frame.run("acs_letters = 'TF'");
    words.iter().enumerate().for_each(|(at, word)| frame.run(format!("acs_items({at}) = {word}")));
    frame.around(Code::of(origin, format!("call acs_print('{format}'//{ending}, acs_items)")))
}

impl Device<'_, '_> {
    pub(super) fn print(&mut self, scope: Scope, items: Option<&[Expr]>, origin: &Origin) -> Code {
        items.and_then(|items| self.listing(scope, items, "acs_line_end", origin)).unwrap_or_else(|| {
            self.diagnostics
                .push(origin.unsupported("input or output on the device, other than `print *` of numbers and text"));
            Code::at(origin)
        })
    }

    /// Neighbouring scalars share a call, so a line of them alone cannot mix with another thread's.
    fn listing(&mut self, scope: Scope, items: &[Expr], ending: &str, origin: &Origin) -> Option<Code> {
        const GOES_ON: &str = "acs_line_end(2:)";
        let (mut code, mut scalars) = (Code::at(origin), Vec::new());
        for item in items {
            let Some((mut counters, items)) = repetition(scope, item) else {
                scalars.push(conversions(scope, &self.current(item))?);
                continue;
            };
            if !scalars.is_empty() {
                code.append(call(std::mem::take(&mut scalars), GOES_ON, origin));
            }
            for Counter { variable, first, last, step } in &mut counters {
                [first, last].into_iter().chain(step).for_each(|bound| *bound = self.current(bound));
                self.hidden.push(variable.clone());
            }
            code.append(Frame::repeat(&counters, self.listing(scope, &items, GOES_ON, origin)?));
        }
        code.append(call(scalars, ending, origin));
        Some(code)
    }
}
