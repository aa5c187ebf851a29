//! The tables as the runtime's entry points. Each passes its arguments to the function of the same name.

use crate::blas::{self, C_FORMS, FORTRAN_FORMS, Form, Interface, Routine};
use crate::table::{Function, LIBRARIES, Library, Parameter, Passing, joined};
use crate::types::in_rust;

fn type_of(parameter: &Parameter) -> String {
    match (parameter.passing, &*parameter.of) {
        (Passing::Value, of) => in_rust(of).into(),
        (Passing::Result, of) => format!("Out<{}>", in_rust(of)),
        (Passing::Pointer, "char" | "wchar_t") => "Text".into(),
        (Passing::Pointer, "nvtxEventAttributes_t") => "Option<&Attributes>".into(),
        (Passing::Pointer | Passing::Array, _) => "u64".into(),
    }
}

/// From Fortran, the arguments that come by descriptor are first read.
fn entry(symbol: &str, function: &Function, is_fortran: bool, type_of: fn(&Parameter) -> String, body: &str) -> String {
    let is_described = |parameter: &Parameter| is_fortran && parameter.is_described_in_fortran();
    let parameters = joined(&function.parameters, |parameter| {
        format!("{}: {}", parameter.name, if is_described(parameter) { "Described".into() } else { type_of(parameter) })
    });
    let read = |parameter: &Parameter| {
        let how = if parameter.passing == Passing::Value { "integer()" } else { "address()" };
        format!("let {0} = {0}.{how} as {1}; ", parameter.name, type_of(parameter))
    };
    let reads: String = function.parameters.iter().filter(|parameter| is_described(parameter)).map(read).collect();
    let result = in_rust(&function.result);
    format!("#[unsafe(no_mangle)]\nextern \"C\" fn {symbol}({parameters}) -> {result} {{ {reads}{body} }}\n")
}

fn function_entries(library: &Library, function: &Function) -> String {
    let call = match function.is_ignored {
        true => "Default::default()".into(),
        false => format!("{}({})", function.name, joined(&function.parameters, |parameter| parameter.name.clone())),
    };
    // No site is announced for NVTX, whose calls may come between another call and its announcement.
    let body = if library.name == "nvtx" { call } else { format!("finished({call})") };
    let fortran = function.fortran_symbol().filter(|_| library.name != "nvtx");
    entry(&format!("__wrap_{}", function.name), function, false, type_of, &body)
        + &fortran.map(|symbol| entry(&symbol, function, true, type_of, &body)).unwrap_or_default()
}

/// Every form hands over the arguments of NVIDIA's routine, each as a word.
fn form_entry(routine: &Routine, form: &Form) -> String {
    let Form { interface, function } = form;
    let word = |parameter: &Parameter| {
        let name = parameter.default.as_ref().filter(|_| function.parameters[0].name != "handle");
        let name = name.unwrap_or(&parameter.name);
        match (function.parameters.iter().find(|own| own.name == *name), blas::letters(&parameter.of)) {
            (None, _) => "&raw mut result as u64".into(),
            (Some(own), Some(letters)) if own.of == "char" => {
                let letter = if own.passing == Passing::Value { name.clone() } else { format!("*{name}") };
                format!("cublas::numbered({letter}, b\"{letters}\")")
            }
            (Some(own), _) if own.passing != parameter.passing => format!("&raw const {name} as u64"),
            _ => format!("{name} as u64"),
        }
    };
    let has_handle = matches!(interface, Interface::Handle | Interface::FortranHandle);
    let call = format!(
        "cublas::call(&{}, cublas::Interface::{interface:?}{}, &[{}])",
        routine.function.name,
        if has_handle { "(handle)" } else { "" },
        joined(&routine.function.parameters, word)
    );
    let body = match in_rust(&function.result) {
        _ if has_handle => call,
        "()" => format!("{call};"),
        result => format!("let mut result = <{result}>::default(); {call}; result"),
    };
    let type_of = |parameter: &Parameter| match parameter.passing {
        Passing::Value => in_rust(&parameter.of).into(),
        _ if parameter.of == "char" => "&u8".into(),
        _ => "u64".into(),
    };
    match C_FORMS.contains(interface) {
        true => entry(&format!("__wrap_{}", function.name), function, false, type_of, &body),
        false => entry(&form.fortran_symbol(), function, true, type_of, &body),
    }
}

fn routine_entries(routine: Routine) -> String {
    let parameters = joined(&routine.function.parameters, |parameter| {
        let element = match parameter.of.trim_end_matches(" *const") {
            "float" => "Single",
            "double" => "Double",
            "cuComplex" => "SingleComplex",
            "cuDoubleComplex" => "DoubleComplex",
            _ => "Integer",
        };
        let role = match parameter.passing {
            Passing::Value => "Number",
            Passing::Pointer => "Scalar",
            Passing::Result => "Result",
            Passing::Array if parameter.of.ends_with("*const") => "Pointers",
            Passing::Array => "Array",
        };
        format!("cublas::Parameter({:?}, cublas::Role::{role}, Element::{element})", parameter.name)
    });
    let (symbol, family) = (&routine.function.name, &routine.family);
    let forms = C_FORMS.into_iter().chain(FORTRAN_FORMS).filter_map(|interface| routine.form(interface));
    format!(
        "static {symbol}: cublas::Routine =\n    \
         cublas::Routine {{ symbol: {symbol:?}, family: {family:?}, parameters: &[{parameters}] }};\n{}",
        forms.map(|form| form_entry(&routine, &form)).collect::<String>()
    )
}

/// Such as `CUFFT_STATUSES`.
fn status_names(library: &Library) -> Option<String> {
    let statuses = library.enums.iter().find(|own| own.words[0] == library.status)?;
    let names = joined(&statuses.values, |(name, value)| format!("({value}, c{name:?})"));
    Some(format!("pub const {}_STATUSES: &[(i32, &CStr)] = &[{names}];\n", library.name.to_uppercase()))
}

/// Rust source, for the runtime's `interop/entry.rs` to include.
pub fn entry_points() -> String {
    let of_library = |library: &'static Library| {
        let functions = library.functions.iter().map(move |function| function_entries(library, function));
        functions.chain(blas::routines(library).map(routine_entries))
    };
    LIBRARIES.iter().flat_map(of_library).collect()
}

/// Likewise, for its `interop/status.rs`.
pub fn status_tables() -> String {
    LIBRARIES.iter().filter_map(status_names).collect()
}
