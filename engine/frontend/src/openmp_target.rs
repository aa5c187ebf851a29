//! OpenMP's `target` directives as their OpenACC twins, in either language.

use crate::directive::Spelling;
use crate::{Diagnostic, Diagnostics, Fault, TARGET_ON_HOST};
use accscope_trace::Location;

const WORDS: &str = "end target teams distribute parallel do for simd loop enter exit data update atomic declare";
/// These change no result.
const HINTS: &str =
    "shared schedule dist_schedule order proc_bind num_threads simdlen aligned nontemporal relaxed hint";

/// A directive's name, word by word, and each clause with what its parentheses hold.
#[derive(Default)]
pub struct OpenMp {
    words: Vec<&'static str>,
    clauses: Vec<(String, String)>,
}

/// Fortran may leave out the blanks between the words of a name.
fn split_name(text: &str) -> Option<Vec<&'static str>> {
    if text.is_empty() {
        return Some(Vec::new());
    }
    WORDS.split(' ').find_map(|word| Some([vec![word], split_name(text.strip_prefix(word)?)?].concat()))
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The modifiers before a clause's colon, and the list after it.
fn modified(inside: &str) -> (Vec<String>, &str) {
    let is_plain = |(before, after): &(&str, &str)| !before.contains(['(', '[']) && !after.starts_with(':');
    let (before, list) = inside.split_once(':').filter(is_plain).unwrap_or(("", inside));
    (before.split([',', ' ']).filter(|it| !it.is_empty()).map(str::to_ascii_lowercase).collect(), list)
}

impl OpenMp {
    pub fn parse(mut text: &str) -> OpenMp {
        let mut directive = OpenMp::default();
        loop {
            text = text.trim_start_matches(|letter| !is_word(letter));
            let (word, rest) = text.split_at(text.find(|letter| !is_word(letter)).unwrap_or(text.len()));
            if word.is_empty() {
                return directive;
            }
            let (word, rest, mut depth) = (word.to_ascii_lowercase(), rest.trim_start(), 0);
            let close = rest.find(|letter| {
                depth += i32::from(letter == '(') - i32::from(letter == ')');
                depth == 0
            });
            let (inside, after) = close.filter(|&at| at > 0).map_or(("", rest), |at| (&rest[1..at], &rest[at + 1..]));
            match split_name(&word).filter(|_| directive.clauses.is_empty()) {
                Some(words) => {
                    directive.words.extend(words);
                    directive.clauses.extend((!inside.is_empty()).then(|| ("enter".into(), inside.into())));
                }
                None => directive.clauses.push((word, inside.trim().into())),
            }
            text = after;
        }
    }

    pub fn name(&self) -> String {
        self.words.join(" ")
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    pub fn clauses(&self) -> &[(String, String)] {
        &self.clauses
    }

    pub fn is_loop(&self) -> bool {
        ["distribute", "do", "for", "simd", "loop"].iter().any(|word| self.has(word))
    }

    pub fn is_compute(&self) -> bool {
        self.has("target") && !["data", "update", "declare", "end"].iter().any(|word| self.has(word))
    }

    /// A `teams` construct is all that its `target` construct holds, so the two are one.
    pub fn absorb(&mut self, next: OpenMp) -> bool {
        let fits = self.words == ["target"] && next.words.first() == Some(&"teams");
        if fits {
            self.words.extend(next.words);
            self.clauses.extend(next.clauses);
        }
        fits
    }
}

pub struct Twins {
    spelling: Spelling,
    pub on_host: bool,
    pub diagnostics: Diagnostics,
}

impl Twins {
    pub fn new(spelling: Spelling, flags: &[String]) -> Twins {
        Twins { spelling, on_host: flags.iter().any(|it| it == TARGET_ON_HOST), diagnostics: Diagnostics::default() }
    }

    pub fn refuse(&mut self, at: &Location, what: &str) {
        let message = format!("OpenMP's {what}, which has no twin in OpenACC");
        self.diagnostics.push(Diagnostic::new(Fault::OutOfScope, at.clone(), message));
    }

    fn warn(&mut self, at: &Location, message: &str) {
        if self.diagnostics.0.iter().all(|it| it.message != message) {
            self.diagnostics.push(Diagnostic::new(Fault::Warning, at.clone(), message));
        }
    }

    /// GCC's own library would answer these, and it knows nothing of the present table.
    pub fn check_call(&mut self, at: &Location, name: &str) {
        if !self.on_host && (name.starts_with("omp_target_") || name == "omp_get_mapped_ptr") {
            let refusal = Diagnostic::new(Fault::OutOfScope, at.clone(), format!("OpenMP's routine `{name}`"));
            self.diagnostics.push(refusal.with_help("OpenACC's routines work on the same data"));
        }
    }

    /// Whether it is a `requires` directive, which only concerns `target` and is left out.
    pub fn takes_requirement(&mut self, at: &Location, directive: &OpenMp) -> bool {
        let is_one = directive.words.is_empty() && directive.clauses.first().is_some_and(|it| it.0 == "requires");
        if is_one && !self.on_host && directive.clauses.iter().any(|it| it.0 == "unified_shared_memory") {
            self.warn(at, "`requires unified_shared_memory` does not choose the memory: add `-gpu=mem:unified`");
        }
        is_one
    }

    /// For a `target` directive, or one inside a `target` region. Constructs come outermost first.
    pub fn of(&mut self, at: &Location, directive: &OpenMp) -> Vec<String> {
        let (name, has) = (directive.name(), |word| directive.has(word));
        let level = match (has("distribute"), has("parallel") || has("simd")) {
            (true, true) => " gang vector",
            (true, false) => " gang",
            (false, _) if has("parallel") && !has("target") && !has("loop") => " vector",
            _ => "",
        };
        let head = match name.as_str() {
            "target data" | "target enter data" | "target exit data" => name["target ".len()..].into(),
            "target update" => "update if_present".into(),
            "target teams" => "parallel".into(),
            "target" => "parallel num_gangs(1)".into(),
            "atomic" | "atomic update" => name.clone(),
            _ if has("target") && directive.is_loop() => format!("parallel loop{level}"),
            _ if directive.is_loop() && !has("teams") && !name.starts_with("for") && !name.starts_with("do") => {
                format!("loop{level}")
            }
            _ => {
                let other = directive.clauses.first().map_or("", |it| &it.0);
                let place = if has("target") { "" } else { " in a `target` region" };
                self.refuse(at, &format!("`{}`{place}", if name.is_empty() { other } else { &name }));
                return Vec::new();
            }
        };
        // `finalize` is for a whole directive, and `use_device` has one of its own.
        let mut twins =
            [head, "exit data finalize".into(), "host_data if_present".into()].map(|it| (it, String::new()));
        let mut condition = String::new();
        for (clause, inside) in &directive.clauses {
            let (modifiers, list) = modified(inside);
            let (index, twin) = match clause.as_str() {
                "map" => match map_twin(&modifiers) {
                    Some(twin) => (usize::from(modifiers.iter().any(|it| it == "delete")), format!("{twin}{list})")),
                    None => (0, String::new()),
                },
                "to" if modifiers.is_empty() => (0, format!("device({list})")),
                "from" if modifiers.is_empty() => (0, format!("self({list})")),
                "use_device_addr" | "use_device_ptr" => (2, format!("use_device({list})")),
                "is_device_ptr" | "has_device_addr" => (0, format!("deviceptr({list})")),
                "private" | "reduction" | "collapse" => (0, format!("{clause}({inside})")),
                "firstprivate" if has("target") => (0, format!("{clause}({inside})")),
                "num_teams" => (0, format!("num_gangs({})", inside.rsplit(':').next().unwrap_or(inside))),
                "thread_limit" => (0, format!("vector_length({inside})")),
                "read" | "write" | "capture" => (0, clause.clone()),
                "bind" if inside.eq_ignore_ascii_case("thread") => (0, "seq".into()),
                "bind" => continue,
                "default" if !inside.to_ascii_lowercase().contains("private") => continue,
                "if" => {
                    if has("target") && modifiers.first().is_none_or(|it| it == "target") {
                        condition = format!(" if({list})");
                    }
                    continue;
                }
                "nowait" => {
                    self.warn(at, "`nowait` is left out: the host waits for each `target` directive");
                    continue;
                }
                _ if HINTS.split(' ').any(|hint| hint == clause) => continue,
                _ => (0, String::new()),
            };
            if twin.is_empty() {
                self.refuse(at, &format!("clause `{clause}({inside})`").replace("()", ""));
            }
            twins[index].1 += &format!(" {twin}");
        }
        if self.on_host && has("target") {
            self.warn(at, "OpenMP's `target` directives run on one thread of the host: `-mp=gpu` offloads them");
            condition = if self.spelling == Spelling::C { " if(0)" } else { " if(.false.)" }.into();
        }
        if directive.is_compute() || has("simd") {
            twins[0].1 += " acs_omp";
        }
        let needs_clause = |head: &str| head.contains("data");
        let kept = twins.into_iter().filter(|(head, clauses)| !clauses.is_empty() || !needs_clause(head));
        kept.map(|(head, clauses)| head + &clauses + &condition).collect()
    }
}

/// The start of the data clause for a `map` clause's type and modifiers.
fn map_twin(modifiers: &[String]) -> Option<String> {
    let (mut clause, has) = ("copy", |word| modifiers.iter().any(|it| it == word));
    for modifier in modifiers {
        clause = match modifier.as_str() {
            "to" => "copyin",
            "from" => "copyout",
            "alloc" => "create",
            "release" | "delete" => "delete",
            "tofrom" | "always" | "close" => clause,
            "present" if !has("always") => clause,
            _ => return None,
        };
    }
    let always = if has("always") && clause.starts_with("copy") { "always:" } else { "" };
    Some(format!("{}({always}", if has("present") { "present" } else { clause }))
}

#[test]
fn each_directive_has_its_twins_or_is_refused() {
    for (openmp, openacc) in [
        ("TARGET ENTERDATA MAP(TO: a(1:n)) map(alloc:b)", "enter data copyin( a(1:n)) create(b)"),
        (
            "target exit data map(delete:a) map(from:b) if(x)",
            "exit data copyout(b) if(x); exit data finalize delete(a) if(x)",
        ),
        ("target data map(a[0:n]) use_device_ptr(a)", "data copy(a[0:n]); host_data if_present use_device(a)"),
        ("target update from(a(2:3)) to(b)", "update if_present self(a(2:3)) device(b)"),
        ("target teams loop reduction(+:s) map(always,to:a)", "parallel loop reduction(+:s) copyin(always:a) acs_omp"),
        ("target teams distribute num_teams(4)", "parallel loop gang num_gangs(4) acs_omp"),
        ("parallel for schedule(static,1) private(t)", "loop vector private(t)"),
        ("target teams loop lastprivate(i)", "clause `lastprivate(i)`"),
        ("target parallel", "`target parallel`"),
        ("barrier", "`barrier` in a `target` region"),
    ] {
        let mut twins = Twins::new(Spelling::C, &[]);
        let made = twins.of(&Location::default(), &OpenMp::parse(openmp)).join("; ");
        match twins.diagnostics.0.first() {
            Some(refusal) => assert!(refusal.message.contains(openacc), "{}", refusal.message),
            None => assert_eq!(made, openacc),
        }
    }
}
