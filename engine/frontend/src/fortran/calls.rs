//! Calls to the OpenACC and CUDA routines, and the directives that stand for such calls.

use super::host::Lowering;
use super::output::Code;

use super::symbols::Scope;
use super::syntax::*;
use crate::Fault;
use crate::directive::{ClauseKind, DEVICE_TYPES, Directive, device_type};
use accscope_abi::{Operand, SitePlan};
use accscope_trace::Site;

const PREFIXES: [&str; 5] = ["acc_", "cuda", "cublas", "cufft", "curand"];
/// They move, allocate and wait for nothing, so they have no place in a trace.
const QUERIES: [&str; 7] =
    ["curand_", "curandgetbits", "acc_get_", "acc_is_present", "acc_on_device", "acc_deviceptr", "acc_hostptr"];

pub fn may_name_a_routine(statement: &str) -> bool {
    let starts =
        |word: &str, prefix: &str| word.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    statement
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|word| PREFIXES.iter().any(|prefix| starts(word, prefix)))
}

/// A program's own procedures may start with `acc_` too.
fn is_in_openacc(name: &str) -> bool {
    let has = |text: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
    crate::support::SUPPORT_FILES.iter().any(|file| has(file.text))
}

impl<'a> Lowering<'a> {
    /// The routine's name and arguments, if the reference is to one that the runtime records.
    fn routine_call<'e>(&self, scope: Scope, expr: &'e Expr) -> Option<(&'e str, &'e [Argument])> {
        let [Part { name, lists }] = expr.parts() else { return None };
        let is_query = QUERIES.iter().any(|query| name.starts_with(query)) && name != "acc_get_cuda_stream";
        let is_own = scope.resolve(expr).is_some()
            || scope.is_type(name)
            || self.procedures.is_defined_here(name)
            || name.starts_with("acc_") && !is_in_openacc(name);
        let is_blas = || scope.find(name).is_some_and(|it| it.module.as_deref() == Some("accscope_cublas"));
        ((may_name_a_routine(name) || !lists.is_empty() && is_blas()) && !is_query && !is_own)
            .then(|| (name.as_str(), lists.first().map_or(&[][..], Vec::as_slice)))
    }

    pub fn announce_calls(&mut self, scope: Scope, statement: &Statement, code: &mut Code) {
        let evaluated = match &statement.kind {
            Kind::Construct(construct) => construct.arms[0].arguments.iter().map(|argument| &argument.value).collect(),
            _ => statement.expressions(),
        };
        let Some((name, arguments)) =
            evaluated.into_iter().flat_map(Expr::descendants).find_map(|expr| self.routine_call(scope, expr))
        else {
            return;
        };
        let named = match &statement.kind {
            Kind::Assignment { target, .. } if name == "acc_malloc" => vec![target],
            _ => arguments.iter().map(|argument| &argument.value).collect(),
        };
        let operand = |expr: &Expr| {
            let expr = if let Some(("c_loc", [inner, ..])) = expr.as_call() { &inner.value } else { expr };
            let name = scope.resolve(expr).map_or_else(|| expr.to_string(), |data| data.name());
            Operand { name, text: expr.to_string(), fortran: true, ..Operand::default() }
        };
        let (file, line) = (statement.line.origin.file.to_string(), statement.line.origin.line);
        let (construct, function) = (name.into(), self.unit.name.clone());
        let site = Site { file, line, end_line: line, construct, function, ..Site::default() };
        let number =
            self.add_site(SitePlan { site, operands: named.into_iter().map(operand).collect(), ..SitePlan::default() });
        code.add(format!("call acs_call({number}_8)"));
    }

    /// An assignment or a call, which may be to the runtime.
    pub fn runtime_call(&mut self, scope: Scope<'a>, statement: &Statement, code: &mut Code) {
        let called = if let Kind::Call(callee) = &statement.kind { self.routine_call(scope, callee) } else { None };
        // Only a clause can find the descriptor that these routines are about.
        if let Some((name, [pointer, rest @ ..])) =
            called.filter(|(name, _)| name.starts_with("acc_attach") || name.starts_with("acc_detach"))
        {
            let words = if name.starts_with("acc_attach") { "enter data attach" } else { "exit data detach" };
            let finalize = if name.contains("_finalize") { " finalize" } else { "" };
            let queue = rest.first().map(|queue| format!(" async({})", queue.value)).unwrap_or_default();
            return self.perform_as(scope, name, &format!("{words}({}){finalize}{queue}", pointer.value), code);
        }
        self.announce_calls(scope, statement, code);
        // NVIDIA's compilers let a program call these with no interface.
        let lacks_interface = |name: &&str| {
            name.starts_with("acc_") && scope.find(name).is_none_or(|it| it.dummies.is_empty() && it.module.is_none())
        };
        match called.map(|(name, _)| name).filter(lacks_interface) {
            Some(name) => code.add(format!("block\nuse openacc, only: {name}\n{}\nend block", statement.line.text)),
            None => code.statements.push(statement.clone()),
        }
    }

    /// `init`, `shutdown` and `set`.
    pub fn device_management(&mut self, directive: &Directive, code: &mut Code) {
        let mut types = Vec::new();
        for written in directive.clause(ClauseKind::DeviceType).into_iter().flat_map(|clause| &clause.arguments) {
            match device_type(&written.text.to_ascii_lowercase()) {
                Some(number) => types.push(number.to_string()),
                None if written.text == "*" => {}
                None => {
                    let help = format!("use one of: {}", DEVICE_TYPES.map(|(name, _)| name).join(", "));
                    let message = format!("`{}` is not a device type", written.text);
                    self.diagnostics
                        .push(directive.diagnostic(Fault::Wrong, written.span.clone(), message).with_help(help));
                }
            }
        }
        let number = self.add_site(directive.site(directive.location.line, &self.unit.name));
        code.add(format!("if ({}) then", directive.argument(ClauseKind::If).unwrap_or(".true.")));
        for (name, arguments) in directive.device_calls(&types, "acs_get_device_type()") {
            let arguments: Vec<_> = arguments.iter().map(|argument| format!("acs_int({argument},4)")).collect();
            code.add(format!("call acs_call({number}_8)\ncall acs_{name}({})", arguments.join(", ")));
        }
        code.add("end if");
    }
}
