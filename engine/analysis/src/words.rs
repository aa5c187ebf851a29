//! Names, places and figures as every text words them.

use accscope_trace::Site;
use std::borrow::Cow;

/// Control characters, and those that reverse the direction of text, as escapes such as `\n` and `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffc}');
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() }).collect())
}

pub use accscope_trace::units::counted;

/// `jacobi.c:12`, with no folder.
pub fn place(file: &str, line: u32) -> String {
    match file.rsplit('/').next().unwrap_or(file) {
        "" => String::new(),
        name if line == 0 => name.into(),
        name => format!("{name}:{line}"),
    }
}

pub fn title(site: &Site) -> String {
    format!("{} {}", place(&site.file, site.line), site.construct).trim().into()
}

pub fn variable_name(name: &str) -> &str {
    if name.is_empty() { "(unnamed)" } else { name }
}

/// What to say of a word that is not among the valid ones.
pub fn hint(word: &str, valid: &[&str]) -> String {
    match accscope_settings::nearest(word, valid.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("use one of: {}", valid.join(", ")),
    }
}

/// As `--set heap-size` takes it.
pub(crate) use accscope_findings::heap_size;

/// `1.25`, `38.1`, `1,200`.
pub fn ratio(greater: u64, lesser: u64) -> String {
    match greater as f64 / lesser.max(1) as f64 {
        ratio @ ..9.995 => format!("{ratio:.2}"),
        ratio @ ..99.95 => format!("{ratio:.1}"),
        ratio => accscope_trace::units::count(ratio.round() as u64),
    }
}

pub fn percent(part: u64, whole: u64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        0.0 => "-".into(),
        ..0.5 => "<1%".into(),
        share => format!("{share:.0}%"),
    }
}
