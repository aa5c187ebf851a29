use super::*;

fn read(text: &str, spelling: Spelling) -> Result<Directive, crate::Diagnostics> {
    parse(text, spelling, Location { file: "none".into(), line: 1 })
}

fn kinds(directive: &Directive) -> Vec<&str> {
    directive.clauses.iter().map(|clause| clause.kind.name()).collect()
}

#[test]
fn sections_keep_their_expressions() {
    let directive =
        read("data pcopyin(readonly: grid->rows[j].cells[c ? 1 : 2 : std::min(a, b)][:])", Spelling::C).unwrap();
    let (action, clause, variable) = directive.data().next().unwrap();
    assert_eq!((action, clause.has_modifier("readonly")), (Action::CopyIn, true));
    assert_eq!(variable.name(), "grid->rows.cells");
    let range = |start: Option<&str>, end: Option<&str>| Subscript::Range {
        start: start.map(Into::into),
        end: end.map(Into::into),
        stride: None,
    };
    assert_eq!(variable.parts[2].subscripts, [range(Some("c ? 1 : 2"), Some("std::min(a, b)")), range(None, None)]);
}

#[test]
fn fortran_ignores_case_and_blanks() {
    let directive =
        read("PARALLELLOOP Reduction(.AND.:Ok), COPY(Pond%Depth(::2, k), /Block/)", Spelling::Fortran).unwrap();
    assert_eq!(directive.kind, Kind::ParallelLoop);
    assert_eq!(
        directive.reductions().map(|(operator, it)| (operator, it.name())).collect::<Vec<_>>(),
        [(Operator::And, "ok".into())]
    );
    let variables: Vec<_> = directive.variables(ClauseKind::Copy).map(|it| (it.name(), it.common)).collect();
    assert_eq!(variables, [("pond%depth".into(), false), ("block".into(), true)]);
    assert!(read("EndKernels", Spelling::Fortran).unwrap().end);
}

#[test]
fn clauses_for_nvidia_replace_the_defaults() {
    let directive =
        read("loop seq dtype(radeon) worker device_type(nvidia) vector(length: 64) dtype(*) gang", Spelling::C)
            .unwrap();
    assert_eq!((kinds(&directive), directive.argument(ClauseKind::Vector)), (vec!["vector"], Some("64")));
    assert_eq!(kinds(&read("loop dtype(radeon) worker dtype(*) gang", Spelling::C).unwrap()), ["gang"]);
}

#[test]
fn wait_takes_a_device_and_queues() {
    let directive = read("wait(devnum: d: queues: 1, q + 1) async", Spelling::C).unwrap();
    let arguments: Vec<_> = directive.clauses[0].arguments.iter().map(|it| (it.label, it.text.as_str())).collect();
    assert_eq!(arguments, [(Some("devnum"), "d"), (None, "1"), (None, "q + 1")]);
}

#[test]
fn mistakes_are_named() {
    let mistakes = [
        "paralel loop",
        "parallel lop",
        "parallel collapse(2)",
        "enter data copy(a)",
        "update if(1)",
        "data copy(a[0:n)",
        "data copy(a(1:n))",
        "data copy(a,, b)",
        "data copyin(zero: a)",
        "loop reduction(sum)",
        "loop reduction(mx: a)",
        "loop seq gang",
        "kernels default(shared)",
        "kernels async(1) async(2)",
        "kernels device_type(nvidia) copy(a)",
    ];
    insta::assert_snapshot!(mistakes.map(|text| read(text, Spelling::C).unwrap_err().render(false)).concat());
}

/// `ACCSCOPE_FUZZ_SECONDS` sets the length of the run, and `ACCSCOPE_FUZZ_SEED` where it starts.
#[test]
fn no_text_breaks_the_parser() {
    let names = Kind::WORDS.iter().map(|it| it.0).chain(ClauseKind::WORDS.iter().map(|it| it.0));
    let others = "( ( ( ) ) ) [ ] { } , , : : :: ? * + - / % . -> ' \" \\ ; a b1 0 1'0 é \u{a0} \u{10FE80} end max .and. zero dim devnum nvidia none";
    let pieces: Vec<_> = names.chain(others.split(' ').cycle().take(160)).chain([" "; 20]).collect();
    let setting = |name| std::env::var(name).map_or(0, |text| text.parse::<u64>().unwrap());
    let (seconds, seed) = (setting("ACCSCOPE_FUZZ_SECONDS"), setting("ACCSCOPE_FUZZ_SEED"));
    let (start, mut state, mut accepted) = (std::time::Instant::now(), 1 + seed, 0);
    let mut random = |below: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % below
    };
    for round in 0.. {
        if round >= 5_000 && start.elapsed().as_secs() >= seconds {
            println!("{round} inputs, each read as C and as Fortran; {accepted} readings were directives");
            break;
        }
        let mut text = format!("{} ", Kind::WORDS[random(Kind::WORDS.len())].0);
        text.truncate(if random(8) == 0 { random(text.len()) } else { text.len() });
        for _ in 0..random(4) {
            let inside: String = (0..random(7)).map(|_| pieces[random(pieces.len())]).collect();
            let (open, close) = [("(", ") "), ("(a[", "]) "), ("(a(", ")) "), (" ", " ")][random(4)];
            text += &[ClauseKind::WORDS[random(ClauseKind::WORDS.len())].0, open, &inside, close].concat();
        }
        for spelling in [Spelling::C, Spelling::Fortran] {
            match read(&text, spelling) {
                Ok(directive) => {
                    accepted += 1;
                    assert_eq!(read(&directive.text, spelling).as_ref(), Ok(&directive));
                }
                Err(errors) => assert!(errors.render(false).starts_with("error: "), "{text}"),
            }
        }
    }
    assert!(accepted > 500, "only {accepted} texts were directives");
}
