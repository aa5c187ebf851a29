//! `host_data`. GCC's own refuses most variables, so each is hidden behind a view of its device copy.

use super::frame::{Frame, spelled_bounds};
use super::host::Lowering;
use super::operands::{guarded, guards, locate};
use super::output::Code;
use super::symbols::{Resolved, Scope, Shape, Type};
use super::syntax::*;
use crate::Fault;

impl<'a> Lowering<'a> {
    pub fn host_data(&mut self, scope: Scope<'a>, region: &Region, unit: &Unit, code: &mut Code) {
        let (directive, origin, renamed) = (&region.directive, code.origin.clone(), self.unit.renamed.len());
        let answers = self.unit.answers.len();
        let operands = self.operands(scope, directive, &origin, &region.end);
        let named: Vec<_> = operands.site.operands.iter().map(|operand| Expr::generated(&operand.text)).collect();
        self.commit(directive, operands, code);
        let (mut measures, mut views) = (Frame::default(), Frame::default());
        for (index, data) in named.iter().enumerate().filter_map(|(index, expr)| Some((index, scope.resolve(expr)?))) {
            let (symbol, path) = (data.last(), data.up_to(data.parts.len() - 1));
            let Some(of) = scope.spell(&symbol.of) else {
                let message = format!("`use_device` on `{path}`, whose type cannot be declared here");
                self.diagnostics.push(directive.diagnostic(Fault::Unsupported, 0..0, message));
                continue;
            };
            if self.unit.renamed[renamed..].iter().any(|(own, _)| own.to_string() == path) {
                continue;
            }
            let is_component = data.parts.len() > 1;
            let name =
                if is_component { scope.fresh("view", symbol.of.clone(), symbol.shape.clone()) } else { path.clone() };
            let is_target = is_pointed_at(&region.body, &data.parts[0].0.name);
            view(scope, (index, &data), (&of, &name), is_target, (&mut measures, &mut views));
            for inquiry in ["present", "allocated", "associated"].map(|it| Expr::generated(&format!("{it}({path})"))) {
                if all_expressions(&region.body).any(|it| *it == inquiry)
                    && self.unit.answers.iter().all(|it| it.0 != inquiry)
                {
                    let holds = measures.scalar(scope, "holds", Type::Logical(4));
                    let outer =
                        guards(&data, data.parts.len()).into_iter().take_while(|it| *it != format!("acs_{inquiry}"));
                    measures.run(format!(
                        "{holds} = .false.\n{}",
                        guarded(&Vec::from_iter(outer), &format!("{holds} = {inquiry}"))
                    ));
                    self.unit.answers.push((inquiry, holds));
                }
            }
            self.unit.renamed.push((Expr::generated(&path), name));
        }
        let mut body = Code::at(&origin);
        self.check_exits(region);
        body.statements = self.body(scope, &region.body, unit);
        code.append(measures.around(views.around(body)));
        code.statements.push(Statement::generated(&region.end, "call acs_end()"));
        self.unit.renamed.truncate(renamed);
        self.unit.answers.truncate(answers);
    }
}

/// Only a Fortran pointer can be a target, and only an array of explicit shape can be passed from an element on.
fn is_pointed_at(body: &[Statement], name: &str) -> bool {
    let points = |statement: &Statement| matches!(&statement.kind, Kind::Changes(_, read) if read.iter().any(|it| it.mentions(name)));
    walk(body).any(points)
        || all_expressions(body).any(|expr| matches!(expr.root(), Some("c_loc" | "c_devloc")) && expr.mentions(name))
}

/// Declares `name` at the operand's device address, with its bounds. `measures` runs while the variable is in sight.
fn view(
    scope: Scope,
    (index, data): (usize, &Resolved),
    (of, name): (&str, &str),
    is_target: bool,
    (measures, views): (&mut Frame, &mut Frame),
) {
    let (symbol, path, guards) = (data.last(), data.up_to(data.parts.len() - 1), guards(data, data.parts.len()));
    let (rank, has_no_end) = (symbol.rank(), matches!(symbol.shape, Shape::AssumedSize(_)));
    if matches!(symbol.shape, Shape::Described(_)) {
        let stop =
            format!("error stop 'accscope: use_device on {}, which is not contiguous, is not supported'", data.name());
        measures.run(guarded(&guards, &format!("if (.not. acs_is_contiguous({path})) {stop}")));
    }
    let address = measures.integer(scope, "device", 0);
    measures.run(guarded(&guards, &locate(&address, index, &path, symbol)));
    let mut measure = |stem: &str, unset: i64, value: String| {
        let name = measures.integer(scope, stem, unset);
        measures.run(guarded(&guards, &format!("{name} = {value}")));
        name
    };
    let mut end = |end: &str, unset, at| match (end, has_no_end && at == rank) {
        ("ubound", true) => "*".into(),
        _ => measure(end, unset, format!("acs_{end}({path},{at},8)")),
    };
    let bounds = Vec::from_iter((1..=rank).map(|at| (end("lbound", 1, at), end("ubound", 0, at))));
    let place = if is_target && !has_no_end { Frame::point } else { Frame::place };
    place(views, scope, of, name, &spelled_bounds(&bounds), &address);
}
