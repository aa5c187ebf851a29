//! Holds what a program printed, and the files that it wrote, to what is expected.

use crate::judge::{SHOWN_LINES, clean};
use crate::{Failure, PlacedFile, Scenario, Strategy};
use accscope_analysis::Tolerance;

/// Without what editors and compilers add: a byte-order mark, and space at the ends of the text and of its lines.
fn tidy(text: &str) -> String {
    Vec::from_iter(text.trim_start_matches('\u{feff}').trim().lines().map(str::trim)).join("\n")
}

/// The first line that differs, by its number in `actual`, and both sides of it.
fn difference(tolerance: Tolerance, expected: &str, actual: &str, verb: &str) -> Option<(usize, String)> {
    let blank = actual.lines().take_while(|line| line.trim().is_empty()).count();
    let (expected, actual) = (tidy(expected), tidy(actual));
    let (number, expected, actual) = tolerance.first_difference(&expected, &actual)?;
    let lines = [("expected", expected), (verb, actual)];
    let lines = lines.map(|(side, line)| format!("{side:8}  {}", line.unwrap_or("(the end of the text)")));
    Some((blank + number, clean(lines.iter().map(String::as_str))))
}

/// `None` for a binary file.
fn as_text(bytes: &[u8]) -> Option<String> {
    Some(encoding_rs::UTF_8.decode(bytes).0.into_owned()).filter(|text| !text.contains('\0'))
}

/// As text they would all look alike.
fn undecodable(bytes: &[u8]) -> Vec<u8> {
    bytes.utf8_chunks().flat_map(|chunk| chunk.invalid()).copied().collect()
}

impl Scenario {
    pub(crate) fn output(&self, strategy: &Strategy, printed: &str) -> Vec<Failure> {
        let mut failures = Vec::new();
        if let Some((expected, line)) = &strategy.output
            && let Some((number, detail)) = difference(strategy.tolerance, expected, printed, "printed")
        {
            let failure = self.failure("output", *line, format!("the output differs on its line {number}"));
            failures.push(Failure { detail, ..failure });
        }
        let printed = tidy(printed);
        for (part, line) in &strategy.output_contains {
            if !strategy.tolerance.contains(&printed, &tidy(part)) {
                let failure = self.failure("output", *line, format!("the output does not contain \"{part}\""));
                failures.push(Failure { detail: clean(printed.lines().take(SHOWN_LINES)), ..failure });
            }
        }
        failures
    }

    pub(crate) fn result_files(&self, strategy: &Strategy, written: &[Option<Vec<u8>>]) -> Vec<Failure> {
        let judge = |(index, file): (usize, &PlacedFile)| {
            let (message, detail) = fault_of(file, written.get(index).and_then(Option::as_deref), strategy.tolerance)?;
            Some(Failure { detail, ..self.failure("files", file.line, message) })
        };
        strategy.files.iter().enumerate().filter_map(judge).collect()
    }
}

/// A message, and more lines.
fn fault_of(file: &PlacedFile, written: Option<&[u8]>, tolerance: Tolerance) -> Option<(String, String)> {
    let (name, reference) = (file.name.display(), file.original.display());
    let (expected, actual) = match (std::fs::read(&file.original), written) {
        (Err(cause), _) => return Some((format!("cannot read {reference}: {cause}"), String::new())),
        (_, None) => return Some((format!("the program did not write {name}"), String::new())),
        (Ok(expected), Some(actual)) => (expected, actual),
    };
    if let Some((own, written)) = as_text(&expected).zip(as_text(actual)) {
        if let Some((line, detail)) = difference(tolerance, &own, &written, "written") {
            return Some((format!("{name} differs from {reference} on its line {line}"), detail));
        }
        let differ = undecodable(&expected) != undecodable(actual) && own.contains(char::REPLACEMENT_CHARACTER);
        return differ.then(|| (format!("{name} differs from {reference} in bytes that are not UTF-8"), String::new()));
    }
    let same = expected.iter().zip(actual).take_while(|(expected, actual)| expected == actual).count();
    let detail = "a file with zero bytes in it is taken for binary and must be the same\n";
    (expected != actual).then(|| (format!("{name} differs from {reference} at byte {same}"), detail.into()))
}

#[test]
fn latin_1_letters_are_told_apart() {
    let original = std::env::temp_dir().join(format!("accscope-reference-{}", std::process::id()));
    std::fs::write(&original, b"caf\xe9 1.5\r\n").unwrap();
    let file = PlacedFile { name: "out.txt".into(), original, line: 1 };
    let faults = [b"caf\xe9 1.5\n", b"caf\xe8 1.5\n"].map(|it| fault_of(&file, Some(it), Tolerance::default()));
    std::fs::remove_file(&file.original).unwrap();
    assert_eq!(faults.map(|fault| fault.is_some()), [false, true]);
}
