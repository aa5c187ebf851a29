//! A `block` of generated declarations, in which a name can stand for a copy or a view of the user's variable.

use super::output::Code;
use super::symbols::{Scope, Shape, Type};
use super::syntax::{Counter, Expr};

/// The declarations of one `block`, and its first statements.
#[derive(Clone, Default)]
pub struct Frame {
    pub declarations: Vec<String>,
    setup: Vec<String>,
}

impl Frame {
    pub fn declare(&mut self, text: impl Into<String>) {
        self.declarations.push(text.into());
    }

    pub fn run(&mut self, text: impl Into<String>) {
        self.setup.push(text.into());
    }

    /// A new variable. Returns its name.
    pub fn scalar(&mut self, scope: Scope, stem: &str, of: Type) -> String {
        let name = scope.fresh(stem, of.clone(), Shape::Scalar);
        self.declare(format!("{} :: {name}", scope.spell(&of).unwrap_or_default()));
        name
    }

    /// A new 64-bit variable with this value.
    pub fn integer(&mut self, scope: Scope, stem: &str, value: impl std::fmt::Display) -> String {
        let name = self.scalar(scope, stem, Type::Integer(8));
        self.run(format!("{name} = {value}"));
        name
    }

    /// Runs the code in loops over new indices.
    pub fn repeat(counters: &[Counter], mut inner: Code) -> Code {
        let mut frame = Frame::default();
        for counter in counters {
            frame.declare(format!("integer(8) :: {}", counter.variable));
            frame.run(counter.head());
            inner.add("end do");
        }
        frame.around(inner)
    }

    /// Declares `name` to lie at an address. A Cray pointer needs no descriptor, so it stays in a register.
    pub fn place(&mut self, scope: Scope, of: &str, name: &str, bounds: &str, address: &str) {
        // gfortran would give components their first values before the pointer is set.
        if of.starts_with("type(") {
            return self.point(scope, of, name, bounds, address);
        }
        let pointer = self.integer(scope, "at", address);
        self.declare(format!("{of} :: {name}{bounds}\npointer ({pointer}, {name})"));
    }

    /// The same with a Fortran pointer, which can be a target too.
    pub fn point(&mut self, scope: Scope, of: &str, name: &str, bounds: &str, address: &str) {
        const ENDLESS: i32 = i32::MAX - 1;
        let address = format!("acs_transfer(acs_int({address},8), acs_null)");
        let rank = Expr::generated(&format!("{name}{bounds}")).children().len();
        if rank == 0 {
            self.declare(format!("{of}, pointer :: {name}"));
            return self.run(format!("call acs_point({address}, {name})"));
        }
        let flat = scope.fresh("flat", Type::Unknown, Shape::Scalar);
        self.declare(format!("{of}, pointer, contiguous :: {flat}(:), {name}{}", deferred(rank)));
        let bounds = bounds.replace(":*)", &format!(":{ENDLESS})"));
        self.run(format!("call acs_point({address}, {flat}, [acs_huge(0_8)/1024])\n{name}{bounds} => {flat}"));
    }

    /// Declares `name` as a pointer to storage in the block.
    pub fn pointer_to_own(&mut self, scope: Scope, of: &str, name: &str, bounds: &[(i64, i64)]) {
        let storage = scope.fresh("storage", Type::Unknown, Shape::Scalar);
        self.declare(format!("{of}, target :: {storage}{}", spelled_bounds(bounds)));
        self.declare(format!("{of}, pointer :: {name}{}", deferred(bounds.len())));
        self.run(format!("{name} => {storage}"));
    }

    pub fn around(self, inner: Code) -> Code {
        let mut code = Code::at(&inner.origin);
        let is_needed = !self.declarations.is_empty();
        let opening = is_needed.then(|| "block".to_string()).into_iter().chain(self.declarations).chain(self.setup);
        opening.for_each(|text| code.add(text));
        code.append(inner);
        if is_needed {
            code.add("end block");
        }
        code
    }
}

/// `(1:n,0:m)`, or nothing for a scalar.
pub fn spelled_bounds<T: std::fmt::Display>(bounds: &[(T, T)]) -> String {
    listed(bounds.iter().map(|(lower, upper)| format!("{lower}:{upper}")).collect())
}

/// `(:,:)`, or nothing for a scalar.
pub fn deferred(rank: usize) -> String {
    listed(vec![":".into(); rank])
}

fn listed(dimensions: Vec<String>) -> String {
    if dimensions.is_empty() { String::new() } else { format!("({})", dimensions.join(",")) }
}
