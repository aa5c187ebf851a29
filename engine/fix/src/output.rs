//! Whether two runs gave the same answer.

use accscope_analysis::Tolerance;
use regex::Regex;
use std::sync::LazyLock;

/// The order of a sum moves a `double`'s last digits, and no more.
const RELATIVE_ROUNDING: f64 = 1e-11;
/// Long sums of `float`s may move this far.
const RELATIVE_DRIFT: f64 = 1e-3;
/// A number with fewer digits must be printed alike.
const FEWEST_ROUNDED_DIGITS: usize = 6;

/// A number with a fraction: its digits before and after the point, and its exponent.
static REAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-?(\d*)\.(\d+)(?:[eEdD]([-+]?\d+))?").expect("it is valid"));

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub status: u8,
    pub text: String,
    /// What the user allows besides rounding.
    pub tolerance: Tolerance,
}

/// Its value, and how far rounding may move it.
fn number(found: regex::Captures, relative: f64) -> (f64, f64) {
    let value: f64 = found[0].replace(['d', 'D'], "e").parse().unwrap_or(f64::NAN);
    let exponent = found.get(3).and_then(|it| it.as_str().parse().ok()).unwrap_or(0) - found[2].len() as i32;
    let digits = [&found[1], &found[2]].concat().trim_start_matches('0').len();
    let last_place = if digits >= FEWEST_ROUNDED_DIGITS { 1.5 * 10f64.powi(exponent) } else { 0.0 };
    (value, last_place.max(relative * value.abs()))
}

impl Output {
    /// Equal but for rounding in the last digits of reals.
    pub fn agrees_with(&self, other: &Output) -> bool {
        self.is_within(other, RELATIVE_ROUNDING)
    }

    /// The difference may be no more than rounding that has built up.
    pub(crate) fn resembles(&self, other: &Output) -> bool {
        self.is_within(other, RELATIVE_DRIFT)
    }

    fn is_within(&self, other: &Output, relative: f64) -> bool {
        let is_close = |(one, other)| {
            let ((one, slack), (other, _)) = (number(one, relative), number(other, relative));
            one == other || (one - other).abs() <= slack
        };
        let is_rounded = REAL.split(&self.text).eq(REAL.split(&other.text))
            && REAL.captures_iter(&self.text).zip(REAL.captures_iter(&other.text)).all(is_close);
        self.status == other.status
            && (is_rounded || self.tolerance.first_difference(&self.text, &other.text).is_none())
    }
}

#[test]
fn only_rounding_is_forgiven() {
    let agree = |one: &str, other: &str| {
        let [one, other] = [one, other].map(|text| Output { text: text.into(), ..Output::default() });
        one.agrees_with(&other)
    };
    assert!(agree("sum 1.234567E+03 of 8", "sum 1.234568E+03 of 8"));
    assert!(agree("0.30000000000000004", "0.30000000000000010"));
    assert!(!agree("sum 1.234567E+03", "sum 1.234569E+03"));
    assert!(!agree("0.25", "0.26"));
    assert!(!agree("checksum 100000001", "checksum 100000002"));
    assert!(!agree("1.5", "1.5 2.5"));
}
