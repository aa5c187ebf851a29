//! Integer polynomials in a region's variables: the form in which subscripts and loop bounds are compared.

use std::collections::BTreeMap;

/// An index into a region's variables.
pub type VariableId = usize;

/// Larger ones are no subscript that could be analysed.
const MOST_TERMS: usize = 64;
const HIGHEST_DEGREE: usize = 8;

/// Coefficients by sorted factors. Arithmetic gives `None` when the result is too large.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(BTreeMap<Vec<VariableId>, i64>);

impl Polynomial {
    pub fn constant(value: i64) -> Polynomial {
        Polynomial((value != 0).then_some((Vec::new(), value)).into_iter().collect())
    }

    pub fn variable(id: VariableId) -> Polynomial {
        Polynomial([(vec![id], 1)].into())
    }

    pub fn sum(terms: impl IntoIterator<Item = Option<(Vec<VariableId>, i64)>>) -> Option<Polynomial> {
        let mut sum = BTreeMap::<_, i64>::new();
        for term in terms {
            let (factors, coefficient) = term.filter(|(factors, _)| factors.len() <= HIGHEST_DEGREE)?;
            let total = sum.entry(factors).or_default();
            *total = total.checked_add(coefficient).filter(|&total| total != i64::MIN)?;
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        (sum.len() <= MOST_TERMS).then_some(Polynomial(sum))
    }

    pub fn plus(&self, other: &Polynomial) -> Option<Polynomial> {
        Polynomial::sum(self.0.clone().into_iter().chain(other.0.clone()).map(Some))
    }

    pub fn minus(&self, other: &Polynomial) -> Option<Polynomial> {
        self.plus(&other.times(&Polynomial::constant(-1))?)
    }

    pub fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        Polynomial::sum(self.terms().flat_map(|(left, a)| {
            other.terms().map(move |(right, b)| {
                let mut factors = [left, right].concat();
                factors.sort_unstable();
                Some((factors, a.checked_mul(b)?))
            })
        }))
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[VariableId], i64)> {
        self.0.iter().map(|(factors, coefficient)| (factors.as_slice(), *coefficient))
    }

    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.0.keys().flatten().copied()
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.variables().next().is_none().then(|| self.0.values().sum())
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    /// `(c, r)` such that this is `c * id + r`, if it is linear in `id`.
    pub fn split(&self, id: VariableId) -> Option<(Polynomial, Polynomial)> {
        let (mut coefficient, mut rest) = (Polynomial::default(), Polynomial::default());
        for (factors, value) in self.terms() {
            let others: Vec<_> = factors.iter().copied().filter(|&factor| factor != id).collect();
            match factors.len() - others.len() {
                0 => rest.0.insert(others, value),
                1 => coefficient.0.insert(others, value),
                _ => return None,
            };
        }
        Some((coefficient, rest))
    }

    /// Replaces each variable by what `value` gives for it.
    pub fn substitute(&self, value: &dyn Fn(VariableId) -> Option<Polynomial>) -> Option<Polynomial> {
        self.terms().try_fold(Polynomial::default(), |sum, (factors, coefficient)| {
            let term = factors.iter().try_fold(Polynomial::constant(coefficient), |term, &id| term.times(&value(id)?));
            sum.plus(&term?)
        })
    }

    /// As C and Fortran both read it. `None` if a variable has no name.
    pub fn spell(&self, name: &dyn Fn(VariableId) -> Option<String>) -> Option<String> {
        let term = |(factors, coefficient): (&[VariableId], i64)| {
            let factors: Option<Vec<_>> = factors.iter().map(|&id| name(id)).collect();
            let mut factors = factors?;
            if coefficient.abs() != 1 || factors.is_empty() {
                factors.insert(0, coefficient.abs().to_string());
            }
            Some(format!("{}{}", if coefficient < 0 { '-' } else { '+' }, factors.join("*")))
        };
        let mut terms: Vec<_> = self.terms().collect();
        terms.sort_by_key(|(factors, _)| std::cmp::Reverse(factors.len()));
        let sum: String = terms.into_iter().map(term).collect::<Option<_>>()?;
        Some(if sum.is_empty() { "0".into() } else { sum.trim_start_matches('+').into() })
    }

    /// The sign of every coefficient, if they agree: its own sign, when the variables are positive sizes.
    pub fn sign(&self) -> Option<i64> {
        let sign = self.0.values().next().map_or(0, |first| first.signum());
        self.0.values().all(|value| value.signum() == sign).then_some(sign)
    }
}
