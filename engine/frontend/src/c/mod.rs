//! Lowers C and C++.
//!
//! The user's text is kept, on its own lines, and edited. The syntax tree says where; what the names mean, their types,
//! and what each statement reads and writes come from GCC, which compiles a marked copy of the text first.

mod accesses;
mod aliasing;
mod atomics;
mod calls;
mod captures;
mod compute;
mod copies;
mod counting;
mod declarations;
mod device_constants;
mod dialect;
mod extents;
mod header;
mod helper_globals;
mod hoisting;
mod host;
mod lift;
mod marks;
mod mentions;
mod methods;
mod operands;
mod other_pragmas;
mod outline;
mod printer;
mod probes;
mod program;
mod routine_bodies;
mod routines;
mod shapes;
mod symbols;
mod syntax;
mod tables;
mod text;
mod types;
mod updates;
mod wide;
mod writer;

pub(crate) use dialect::standardise;

use crate::{Diagnostic, Diagnostics, Fault, Input, Language, Translation};
use program::{Output, Program};
use text::Text;

const DEEPEST_NESTING: usize = 10_000;
const BOX_WITHOUT_CLOSURES: &str = "template <class T> typename accscope_boxed<T>::type accscope_box_for(T &);\n";

/// A site's number is `key` plus its index.
pub(crate) fn translate(input: &Input, source: &str, key: i64) -> Result<Translation, Diagnostics> {
    let text = Text::new(source, input.path);
    let calls_library = |(bytes, _): &(std::ops::Range<usize>, _)| {
        text::words(&source[bytes.clone()]).any(|word| calls::is_recorded(&source[bytes.clone()][word]))
    };
    if text.pragmas.is_empty() && !text.user_runs().iter().any(calls_library) {
        return Ok(Translation { text: source.into(), files: text.user_files(), ..Translation::default() });
    }
    run_passes(input, &text, key)
}

fn run_passes(input: &Input, text: &Text, key: i64) -> Result<Translation, Diagnostics> {
    let Input { language, settings, flags, .. } = *input;
    let mut lifted = lift::lift_directives(text)?;
    let tree = lift::parse(text, &lifted, language);
    let (root, cpp) = (tree.root_node(), language == Language::Cpp);
    if let Some(deep) = syntax::deeper_than(root, DEEPEST_NESTING) {
        let message = format!("code that nests more than {DEEPEST_NESTING} deep");
        return Err(Diagnostic::new(Fault::OutOfScope, text.location(deep.start_byte()), message).into());
    }
    for it in lifted.iter_mut() {
        it.directive = it.directive.under(settings, crate::directive::Spelling::C);
    }
    let last_flag = |prefix| flags.iter().rfind(|flag| flag.starts_with(prefix)).map_or("", String::as_str);
    let has_lambdas = cpp && !last_flag("-std=").ends_with("98") && !last_flag("-std=").ends_with("03");
    let optimised = !matches!(last_flag("-O"), "-O0" | "-Og");
    let (directives, compiled, facts);
    directives = program::place_directives(&lifted, root)?;
    let mut program = Program {
        text,
        root,
        declarations: declarations::Declarations::find(text, root),
        facts: None,
        symbols: Default::default(),
        directives,
        settings,
        cpp,
        has_lambdas,
        optimised,
        strict_aliasing: flags.iter().all(|flag| flag != "-fno-strict-aliasing"),
        safe_pointers: flags.iter().any(|flag| flag == crate::SAFE_POINTERS),
        device_written: Default::default(),
        device_assigned: Default::default(),
        in_data_clauses: Default::default(),
    };
    for it in &lifted {
        let mut note = |name| program.in_data_clauses.entry(name).or_default().push(it.range.start);
        it.directive.data().for_each(|(.., variable)| note(variable.root().rsplit(':').next().unwrap_or_default()));
    }
    let mut out = Output::new(key);
    let routines = routines::find_routines(&program, &mut out);
    let (reachable, rewritten) =
        (device_constants::reachable(&program, &routines), routine_bodies::to_rewrite(&program, &routines));
    program.find_device_writes(&reachable);
    let mut probes = probes::Probes::new(
        &program,
        &Vec::from_iter(rewritten.iter().map(|&index| program.declarations.functions[index].node)),
    );
    if !probes.stretches.is_empty() || !routines.directives.is_empty() {
        compiled = probes.compile(input.compile_c)?;
        let unread =
            || Diagnostic::new(Fault::Unsupported, text.location(0), "this source, because it cannot read GCC's types");
        facts = crate::facts::Facts::read(&compiled).ok_or_else(unread)?;
        let is_bound = |symbol: &str| routines.bound.contains_key(&accesses::source_name(symbol));
        let mut symbols = symbols::Symbols::learn(&probes, &facts, &is_bound);
        for (at, code) in symbols.note_array_parameters(text, &program.declarations) {
            out.replace(at..at, code);
        }
        (program.facts, program.symbols) = (Some(&facts), symbols);
        let with_tables = tables::make_static(&program, &routines).map(|source| (source, Vec::new()));
        if let Some((source, notes)) = with_tables.or_else(|| helper_globals::declare(&program, &routines, &reachable))
        {
            let mut translation = run_passes(input, &Text::new(&source, input.path), key)?;
            translation.warnings.0.extend(notes);
            return Ok(translation);
        }
    }

    host::lower_host_directives(&program, &mut out);
    host::find_orphaned_loops(&program, &reachable, &mut out);
    host::drop_register(&program, &mut out);
    other_pragmas::drop_before_constructs(&program, &mut out);
    calls::name_library_calls(&program, &mut out);
    device_constants::declare_constants(&program, &reachable, &mut out);
    routines::mark_routines(&program, &routines, &mut out);
    routine_bodies::lower_routines(&program, &routines, &rewritten, &mut out);
    compute::lower_compute_constructs(&program, &routines, &mut out);
    if out.diagnostics.has_errors() {
        out.diagnostics.0.sort_by_key(|diagnostic| diagnostic.location.clone());
        return Err(out.diagnostics);
    }
    if !out.is_unchanged() {
        add_prelude(&program, out.inlines || !routines.directives.is_empty(), &mut out);
    }
    let lowered = out.apply(text.source);
    Ok(Translation {
        text: lowered,
        kernels: out.kernels,
        sites: out.sites,
        globals: out.globals,
        names: mentions::list(&program, &reachable),
        routines_differ_on_host: reachable.iter().any(|body| compute::asks_place(&text.source[body.byte_range()])),
        needs_inlining: cpp && program.compute_constructs().next().is_some(),
        files: text.user_files(),
        warnings: out.diagnostics,
    })
}

/// After the first line marker, which names the source.
fn add_prelude(program: &Program, may_allocate: bool, out: &mut Output) {
    let text = program.text;
    let mut prelude = [accscope_abi::HEADER, include_str!("prelude.h")].concat();
    if program.cpp {
        let boxes = if program.has_lambdas { include_str!("closures.hpp") } else { BOX_WITHOUT_CLOSURES };
        prelude = format!("extern \"C\" {{\n{prelude}}}\n{}{boxes}", include_str!("prelude.hpp"));
    }
    if program.cpp && may_allocate {
        prelude += "extern \"C\" const char accscope_new; static const char *const accscope_uses_new __attribute__((__used__)) = &accscope_new;\n";
    }
    let at = if text.source.starts_with("# ") { text.source.find('\n').map_or(0, |end| end + 1) } else { 0 };
    out.replace(at..at, format!("# 1 \"<accscope>\" 3\n{prelude}{}", text.resume(at)));
}
