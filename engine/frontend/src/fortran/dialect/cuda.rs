//! The host side of CUDA Fortran as OpenACC: attributes, generics that differ by `device`, and `!$cuf` loops.
//!
//! A `device` variable that owns its storage is a host variable whose copy on the device is the real one. A `device`
//! pointer or dummy argument holds a device address. `device_data` rewrites the host's statements to suit.

use super::declaration::{Declaration, first_name, squeezed};
use super::device_data::DeviceData;
use super::names::{Declared, Is, MARKED_ATTRIBUTES, Names, mark};
use super::{Edits, loop_end, starts_compute};
use crate::Fault;
use crate::directive::{self, ClauseKind, Kind as Directive, Spelling};
use crate::fortran::syntax::*;

const ATTRIBUTES: &str = "device managed pinned constant \
    attributes(device) attributes(managed) attributes(pinned) attributes(constant)";

/// Returns whether the source has `managed` variables.
pub(super) fn translate(names: &Names, flags: &[String], edits: &mut Edits) -> bool {
    let (mut has_attributes, mut managed) = (false, None);
    for at in 0..edits.lines.len() {
        let Line { text, origin, kind: LineKind::Code, .. } = edits.lines[at].clone() else { continue };
        if !(names.specifies[at]
            || text.contains("<<<")
            || first_name(&text) == "attributes"
            || names.units_around(at).any(|it| it.body == at + 1))
        {
            continue;
        }
        let declared = Declaration::of(&text)
            .filter(|it| names.specifies[at] && it.attributes.iter().any(|it| is_in(ATTRIBUTES, &squeezed(it))));
        if let Some(declared) = declared {
            if declared.has("managed") || declared.has("attributes(managed)") {
                managed.get_or_insert(origin.clone());
            }
            has_attributes = true;
            edits.replace(at, declared.without(ATTRIBUTES));
        }
        let text = &edits.lines[at].text;
        let prefix = (!names.specifies[at])
            .then(|| super::calls(text, "attributes").pop().filter(|_| unit_head(text).is_some()))
            .flatten();
        let prefix = prefix.map(|(_, inside)| format!("attributes({})", squeezed(&text[inside])));
        if let Some(word) = prefix.or(cuda_extension(text).map(String::from)) {
            edits.diagnostics.push(origin.fault(Fault::OutOfScope, format!("CUDA Fortran's `{word}`")));
        }
    }
    if (names.has_cuda || has_attributes) && !edits.diagnostics.has_errors() {
        declare_storage(names, edits);
        mark_dummies(names, edits);
        let generics = split_generics(names, edits);
        host_code(&mut DeviceData { names, edits, generics, at: 0, addresses: Vec::new() }, flags);
    }
    if let Some(origin) = &managed {
        let message = "for `managed` variables, the simulator manages the program's whole heap";
        edits.diagnostics.push(
            origin
                .fault(Fault::Warning, message)
                .with_help("with `-gpu=mem:separate`, each construct copies them instead"),
        );
    }
    managed.is_some()
}

fn declared_mark(module: &str, name: &str, what: &str) -> String {
    format!("integer, parameter, public :: {} = 1", mark(module, name, what))
}

fn declare_storage(names: &Names, edits: &mut Edits) {
    for region in &names.regions {
        let parent = region.parent.map(|it| &names.regions[it]);
        let home = if region.is == Is::Type { parent.unwrap_or(region) } else { region };
        let mut variables = Vec::from_iter(region.names.iter().filter(|(_, it)| !it.has("DUMMY")));
        variables.sort_by_key(|(name, _)| *name);
        for (name, variable) in variables {
            let path = if region.is == Is::Type { format!("{}%{name}", region.name) } else { name.clone() };
            for attribute in
                MARKED_ATTRIBUTES.iter().filter(|it| variable.has(it) && home.is == Is::Unit(UnitKind::Module))
            {
                edits.insert(home.end, variable.lines[0], declared_mark(&home.name, &path, attribute));
            }
            if !variable.has("DEVICE") || variable.has("POINTER") || parent.is_some_and(|it| it.is == Is::Interface) {
                continue;
            }
            let at = variable.lines[variable.lines.len() - 1];
            let clause = if variable.has("INITIALISED") { "copyin" } else { "create" };
            match region.is {
                Is::Type if variable.has("ALLOCATABLE") => {}
                Is::Unit(_) if *name != region.name => {
                    edits.insert(at + 1, at, format!("!$acc declare {clause}({name})"))
                }
                _ => {
                    let message = format!(
                        "`device` on `{name}`, which is a result, a `block`'s variable or a component of fixed size"
                    );
                    edits.diagnostics.push(edits.lines[at].origin.fault(Fault::OutOfScope, message));
                }
            }
        }
    }
}

/// Another module may put these procedures into a generic.
fn mark_dummies(names: &Names, edits: &mut Edits) {
    for module in names.regions.iter().filter(|it| it.is == Is::Unit(UnitKind::Module)) {
        let mut procedures = Vec::from_iter(&module.procedures);
        procedures.sort();
        for (name, &at) in procedures {
            for (dummy, declared) in names.procedure(&names.regions[at]).dummies {
                for attribute in MARKED_ATTRIBUTES.iter().filter(|it| declared.has(it)) {
                    let path = format!("{name}({dummy})");
                    edits.insert(module.end, declared.lines[0], declared_mark(&module.name, &path, attribute));
                }
            }
        }
    }
}

/// Gives a generic of its own to each pattern of `device` and `managed` arguments, which is a bit for each in its lower
/// and upper half. Returns their names.
fn split_generics(names: &Names, edits: &mut Edits) -> Vec<String> {
    let mut made = Vec::new();
    let pattern = |procedure: Declared| {
        let dummies = procedure.dummies.into_iter().take(64).enumerate();
        dummies
            .map(|(place, (_, it))| (u128::from(it.has("DEVICE")) | u128::from(it.has("MANAGED")) << 64) << place)
            .sum::<u128>()
    };
    for (index, generic) in
        names.regions.iter().enumerate().filter(|(_, it)| it.is == Is::Interface && !it.name.is_empty())
    {
        let (Some(parent), name) = (generic.parent.map(|it| &names.regions[it]), &generic.name) else { continue };
        // The first and last line that give each specific procedure, its name, and whether those lines are its body.
        let mut specifics = Vec::new();
        for at in (generic.body..generic.end.min(edits.lines.len()))
            .filter(|&at| names.region_of[at] == Some(index) && names.specifies[at])
        {
            let listed = names_in(&edits.lines[at].text).into_iter().map(|it| it.to_string());
            specifics.extend(listed.filter(|it| it != "procedure").map(|it| (at, at, it, false)));
        }
        let bodies = names.regions.iter().filter(|it| it.parent == Some(index));
        specifics.extend(bodies.map(|it| (it.body - 1, it.end, it.name.clone(), true)));
        let patterns = Vec::from_iter(specifics.iter().map(|it| names.find(generic.parent, &it.2).map_or(0, pattern)));
        if patterns.iter().all(|it| *it == patterns[0]) {
            continue;
        }
        let module = if parent.is == Is::Unit(UnitKind::Module) { parent.name.as_str() } else { "" };
        specifics.iter().filter(|it| !it.3).for_each(|it| edits.replace(it.0, String::new()));
        for ((first, last, specific, has_body), pattern) in specifics.into_iter().zip(patterns) {
            let split = if pattern == 0 { name.clone() } else { mark(module, name, &format!("generic{pattern:x}")) };
            let (open, close) =
                (format!("end interface\ninterface {split}"), format!("end interface\ninterface {name}"));
            if has_body {
                edits.replace(first, format!("{open}\n{}", edits.lines[first].text));
                edits.replace(last, format!("{}\n{close}", edits.lines[last].text));
            } else {
                edits.insert(first, first, format!("{open}\nprocedure {specific}\n{close}"));
            }
            if pattern != 0 && !module.is_empty() {
                edits.insert(parent.end, parent.body - 1, format!("public :: {split}"));
            }
            made.push(split);
        }
        made.push(mark(module, name, "generic"));
        if !module.is_empty() {
            edits.insert(parent.end, parent.body - 1, declared_mark(module, name, "generic"));
        }
    }
    made
}

fn host_code(data: &mut DeviceData, flags: &[String]) {
    let (names, count) = (data.names, data.edits.lines.len());
    let offloads_concurrent = flags.iter().any(|flag| flag == crate::STDPAR);
    let parsed = |line: &Line| {
        let text = line.text.rsplit("\n!$acc ").next().filter(|_| line.kind == LineKind::OpenAcc)?;
        directive::parse(text, Spelling::Fortran, Default::default()).ok()
    };
    let is_routine = |at: usize| {
        parsed(&data.edits.lines[at]).is_some_and(|it| it.kind == Directive::Routine && !it.has(ClauseKind::Name))
    };
    let routines = Vec::from_iter((0..count).filter(|&at| is_routine(at)).map(|at| names.region_of[at]));
    while data.at < count {
        let (at, lines) = (data.at, &data.edits.lines);
        let (line, directive) = (&lines[at], parsed(&lines[at]));
        let mut last = at;
        if line.kind == LineKind::Cuf || starts_compute(line) {
            let ends = |it: &Line| parsed(it).is_some_and(|it| it.end && it.kind.compute().is_some());
            last = match directive.is_none_or(|it| it.kind.is_loop()) {
                true => loop_end(lines, at),
                false => (at..count).find(|&it| ends(&lines[it])).unwrap_or(at),
            };
            let wait = (line.kind == LineKind::Cuf).then(|| kernel_loop(data.edits, at));
            wait.flatten().into_iter().for_each(|text| data.edits.insert(at, at, text));
            let clause = data.address_clause(at + 1..(last + 1).min(count));
            data.edits.replace(at, format!("{}{clause}", data.edits.lines[at].text));
        } else if line.kind == LineKind::Code && offloads_concurrent && at > 0 && is_concurrent_loop(&line.text) {
            last = loop_end(lines, at - 1);
            let clause = data.address_clause(at..(last + 1).min(count));
            if !clause.is_empty() {
                data.edits.insert(at, at, format!("!$acc parallel loop{clause}"));
            }
        } else if line.kind == LineKind::OpenAcc && squeezed(&line.text).starts_with("endhost_data") {
            data.addresses.pop();
        } else if let Some(directive) = directive.filter(|it| it.kind == Directive::HostData) {
            let bare = |text: &str| Expr::parse(text).map(|it| DeviceData::whole(&it));
            data.addresses.push(directive.variables(ClauseKind::UseDevice).filter_map(|it| bare(&it.text)).collect());
        } else if line.kind == LineKind::Code
            && !names.specifies[at]
            && !names.chain(names.region_of[at]).any(|it| routines.contains(&Some(it)))
        {
            data.rewrite();
        }
        data.at = last + 1;
    }
}

/// Makes OpenACC of `!$cuf kernel do(n) <<<grid, block, stream>>>`. Returns what must come before it.
fn kernel_loop(edits: &mut Edits, at: usize) -> Option<String> {
    let Line { text, origin, .. } = edits.lines[at].clone();
    let (head, rest) = text.split_once("<<<").unwrap_or((&text, ">>>"));
    let (launch, tail) = rest.split_once(">>>").unwrap_or((rest, ""));
    let (head, tail) = (squeezed(head), squeezed(tail));
    let Some(head) = head.strip_prefix("kerneldo") else {
        edits.diagnostics.push(origin.fault(Fault::OutOfScope, format!("CUDA Fortran's `!$cuf {text}`")));
        return None;
    };
    let clauses = format!("{}{head} {tail}", if head.starts_with('(') { "collapse" } else { "" })
        .replace("reduce(", "reduction(");
    edits.replace(at, format!("kernels loop independent {clauses}"));
    edits.lines[at].kind = LineKind::OpenAcc;
    let mut launch = split_outside_brackets(launch, ',').enumerate().skip(2);
    let stream = launch.find_map(|(place, it)| {
        squeezed(it).strip_prefix("stream=").map(String::from).or((place == 3).then(|| squeezed(it)))
    });
    let stream = stream.filter(|it| it != "0")?;
    edits.diagnostics.push(origin.fault(Fault::Warning, "the host waits for this loop and for its stream"));
    Some(format!(
        "block\nuse cudafor, only: cudaStreamSynchronize\n\
         if (cudaStreamSynchronize(int({stream}, 8)) /= 0) error stop 'a !$cuf loop has an invalid stream'\nend block"
    ))
}
