//! GCC's `parallel` region around a kernel's statements, and how the host's variables reach it.

use super::printer::thread;
use super::{Device, Frame};
use crate::fortran::frame::spelled_bounds;
use crate::fortran::operands::locate;
use crate::fortran::output::Code;
use crate::fortran::symbols::{Scope, Shape, Type};
use crate::ir::Level;
use crate::kernel::{Int, Name, Stmt};
use std::collections::BTreeSet;

/// How a variable reaches a kernel, where GCC's own choice would be wrong.
pub enum Passed {
    Clause(&'static str),
    /// GCC takes it in no clause, so the kernel gets its device address.
    Address,
    /// The same for a scalar whose value is enough: the host's, unless the device's is preferred and present.
    Value {
        prefers_device: bool,
    },
    /// An optional scalar that the kernel changes. GCC would read an absent one to make its copy.
    Optional,
}

pub type Passing<'a> = &'a dyn Fn(&str) -> Option<Passed>;

/// Gives the code its own copies of the constant arrays that it uses. GCC then puts them in the device code, where
/// it would upload the user's at each launch, or refuse them in a routine.
pub fn with_constants(scope: Scope, used: &BTreeSet<String>, code: Code) -> Code {
    let (mut outer, mut inner) = (Frame::default(), Frame::default());
    for (name, symbol) in
        used.iter().filter_map(|name| Some((name, scope.find(name).filter(|it| it.is_constant() && !it.is_scalar())?)))
    {
        let (Some(of), Some(bounds)) = (scope.spell(&symbol.of), symbol.constant_bounds()) else { continue };
        let shape = spelled_bounds(&bounds);
        let value = scope.fresh("constant", Type::Unknown, Shape::Scalar);
        outer.declare(format!("{of}, parameter :: {value}{shape} = {name}"));
        inner.declare(format!("{of}, parameter :: {name}{shape} = {value}"));
    }
    outer.around(inner.around(code))
}

impl Device<'_, '_> {
    pub(super) fn region(&mut self, gangs: &Name, (workers, lanes): (u32, u32), body: &[Stmt]) -> Code {
        let (scope, origin, gangs_name) = (self.unit.scope, self.unit.origin, self.own(gangs));
        self.threads = [gangs.get(), i64::from(workers).into(), i64::from(lanes).into()];
        let earlier = std::mem::take(&mut self.used);
        self.arguments.clear();
        let (mut host, mut views) = (Frame::default(), Frame::default());
        self.pass_optionals(&mut host, &mut views);
        let inside = self.print_list(scope, body, origin);
        views.declare(format!("integer(4) :: {}", thread(Level::Gang)));
        views.run(format!("{} = acs_gang()", thread(Level::Gang)));
        views.run(format!("call acs_keep({})", self.own(gangs)));
        let mut clauses = self.pass_variables(&mut host, &mut views);
        // Where a module has a `declare`, gfortran puts a data region around the procedure, and would copy the
        // variables of its blocks both ways.
        clauses.extend(self.arguments.iter().map(|name| format!(" firstprivate({name})")));
        let head =
            format!("!$acc parallel num_gangs({gangs_name}) num_workers({workers}) vector_length({lanes}){clauses}");
        let mut region = Code::of(origin, head);
        region.append(with_constants(scope, &self.used, views.around(inside)));
        region.add("!$acc end parallel");
        self.used.extend(earlier);
        host.around(region)
    }

    fn pass_optionals(&mut self, host: &mut Frame, views: &mut Frame) {
        let scope = self.unit.scope;
        for name in self.planned.description.region.variables.iter().filter(|it| !it.local).map(|it| &it.name) {
            let passed = self.launch.as_ref().and_then(|(_, passing)| passing(name));
            let (Some(Passed::Optional), Some(symbol)) = (passed, scope.variable(name)) else { continue };
            let (value, of) =
                (host.scalar(scope, "value", symbol.of.clone()), scope.spell(&symbol.of).unwrap_or_default());
            let held = host.integer(scope, "held", format!("acs_merge(1, 0, acs_present({name}))"));
            host.run(format!("if ({held} /= 0) {value} = {name}"));
            if self.unit.passes_on(scope, name) {
                views.pointer_to_own(scope, &of, name, &[]);
                views.run(format!("{name} = {value}\nif ({held} == 0) nullify({name})"));
            } else {
                views.declare(format!("{of} :: {name}"));
                views.run(format!("{name} = {value}"));
            }
            self.answers.push((Int::Host(format!("acs_present({name})")), Int::Host(held.clone())));
            self.arguments.extend([value, held]);
        }
    }

    /// Returns GCC's clauses. `views` gets the kernel's own declarations of what it takes in none.
    fn pass_variables(&mut self, host: &mut Frame, views: &mut Frame) -> String {
        let (scope, mut clauses, mut listed) = (self.unit.scope, String::new(), BTreeSet::new());
        for (name, symbol) in self.used.iter().filter_map(|name| Some((name, scope.variable(name)?))) {
            let mut argument = |stem: &str, value: String| {
                let name = host.integer(scope, stem, value);
                self.arguments.insert(name.clone());
                name
            };
            match (&symbol.shape, self.launch.as_ref().and_then(|(_, passing)| passing(name)), scope.spell(&symbol.of))
            {
                // GCC wants a section. An empty one makes the runtime look for the array's base.
                (Shape::AssumedSize(rank), ..) => {
                    let first = format!("acs_lbound({name},{rank})");
                    let before = host.integer(scope, "none", format!("{first} - 1"));
                    clauses += &format!(" present({name}({}{first}:{before}))", ":,".repeat(rank - 1));
                }
                // A `use` statement may give a variable a second name.
                (_, Some(Passed::Clause(_)), _) if !listed.insert((symbol.module.clone(), symbol.name.clone())) => {}
                (_, Some(Passed::Clause(clause)), _) => clauses += &format!(" {clause}({name})"),
                (_, Some(Passed::Address), Some(of)) => {
                    let ends =
                        |at| ["lbound", "ubound"].map(|it| argument(it, format!("acs_{it}({name},{at},8)"))).into();
                    let bounds = spelled_bounds(&Vec::from_iter((1..=symbol.rank()).map(ends)));
                    let address = argument("device", "0".into());
                    host.run(locate(&address, 0, name, &symbol));
                    views.place(scope, &of, name, &bounds, &address);
                }
                (_, Some(Passed::Value { prefers_device }), Some(of)) => {
                    let place = format!(
                        "acs_merge(acs_device_pointer(0_4, acs_loc({name})), 0_8, acs_is_present(acs_loc({name}), 1_8) /= 0)"
                    );
                    let place = prefers_device.then(|| argument("device", place));
                    let value = scope.fresh("value", Type::Unknown, Shape::Scalar);
                    for (frame, to, from) in [(&mut *host, &value, name), (&mut *views, name, &value)] {
                        frame.declare(format!("{of} :: {to}"));
                        frame.run(format!("{to} = {from}"));
                    }
                    self.arguments.insert(value);
                    if let Some(place) = place {
                        let copy = scope.fresh("copy", Type::Unknown, Shape::Scalar);
                        views.place(scope, &of, &copy, "", &place);
                        views.run(format!("if ({place} /= 0) {name} = {copy}"));
                    }
                }
                _ => {}
            }
        }
        clauses
    }
}
