//! Which calls of which regions `--verify` looks at, and how closely.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// Lists have no commas, which separate settings.
const SEPARATOR: char = '+';
const FIRST_CALLS: u64 = 3;
const SPACING: u64 = 8;

/// Calls count from 1, for each region.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Calls {
    #[default]
    Sampled,
    All,
    Listed(Vec<RangeInclusive<u64>>),
}

impl Calls {
    pub fn includes(&self, call: u64) -> bool {
        match self {
            Calls::Sampled => call <= FIRST_CALLS || SPACING.pow(call.ilog(SPACING)) == call,
            Calls::All => true,
            Calls::Listed(ranges) => ranges.iter().any(|range| range.contains(&call)),
        }
    }
}

impl FromStr for Calls {
    type Err = String;

    fn from_str(text: &str) -> Result<Calls, String> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|it| *it.start() > 0 && !it.is_empty())
        };
        match text {
            "sampled" => Some(Calls::Sampled),
            "all" => Some(Calls::All),
            _ => text.split(SEPARATOR).map(range).collect::<Option<_>>().map(Calls::Listed),
        }
        .ok_or("use `sampled`, `all`, or numbers from 1 such as 1-5+100".into())
    }
}

impl fmt::Display for Calls {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let show = |it: &RangeInclusive<u64>| match it.start() == it.end() {
            true => it.start().to_string(),
            false => format!("{}-{}", it.start(), it.end()),
        };
        match self {
            Calls::Sampled => out.write_str("sampled"),
            Calls::All => out.write_str("all"),
            Calls::Listed(ranges) => out.write_str(&Vec::from_iter(ranges.iter().map(show)).join("+")),
        }
    }
}

/// `regions`: `all`, or a list of functions, files and `FILE:LINE`s.
pub fn names_region(regions: &str, file: &str, line: u32, function: &str) -> bool {
    region_names(regions).any(|name| {
        let path = name.strip_suffix(&format!(":{line}")).unwrap_or(name);
        name == "all"
            || name.eq_ignore_ascii_case(function)
            || !path.is_empty() && std::path::Path::new(file).ends_with(path)
    })
}

pub fn region_names(regions: &str) -> impl Iterator<Item = &str> {
    regions.split(SEPARATOR).map(str::trim)
}

/// A finite number that is not negative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bound(pub f64);

impl Eq for Bound {}

impl FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Bound, String> {
        let number = text.parse().ok().filter(|it| (0.0..f64::INFINITY).contains(it));
        number.map(Bound).ok_or("use a number such as 1e-9".into())
    }
}

#[test]
fn calls_and_regions_are_chosen() {
    let chosen = |text: &str| {
        let calls: Calls = text.parse().unwrap();
        assert_eq!(calls.to_string(), text);
        Vec::from_iter((1..600).filter(|&call| calls.includes(call)))
    };
    assert_eq!([chosen("sampled"), chosen("2-3+9")], [vec![1, 2, 3, 8, 64, 512], vec![2, 3, 9]]);
    assert!(["0", "5-2", "1,2", ""].iter().all(|text| text.parse::<Calls>().is_err()));
    let named = ["a.c:7", "x+a.c", "Step", "a.c:8", "ba.c"].map(|name| names_region(name, "src/a.c", 7, "step"));
    assert_eq!(named, [true, true, true, false, false]);
}
