//! For a `contiguous` dummy argument, gfortran copies an array that may have gaps even when it has none. The copy is not
//! on the device, so an array with no gaps is passed as a view of itself. So is an array of components, for any dummy.

use super::dialect::PackedArgument;
use super::effects::effects_of;
use super::frame::{Frame, deferred};
use super::host::Lowering;
use super::operands::{first_element, guarded, guards};
use super::output::Code;
use super::symbols::{Scope, Shape, Type};
use super::syntax::*;

/// The statement is written once for each way in which so many arguments may fit. Any more fit or fail with the last.
const MOST_APART: usize = 3;

/// Declares the view, and clears `fits` if the array has gaps. `None` where gfortran makes no copy, or must make one.
fn view(scope: Scope, actual: &Expr, fits: &str, frame: &mut Frame) -> Option<Expr> {
    let data = scope.resolve(actual).filter(|it| it.parts[0].1.is_variable() && effects_of(scope, actual).is_pure())?;
    let (last, symbol, rank) = (data.parts.len() - 1, data.last(), scope.rank(actual)?);
    let (whole, subscripts) = (data.up_to(last), data.subscripts(last).unwrap_or_default());
    let ranges = subscripts.iter().filter(|it| matches!(it.value, Expr::Range(_))).count();
    let is_open = matches!(symbol.shape, Shape::Described(_)) && !symbol.has_any("ALLOCATABLE CONTIGUOUS");
    (rank > 0 && rank == if subscripts.is_empty() && is_open { symbol.rank() } else { ranges }).then_some(())?;

    let (of, name) = (scope.spell(&symbol.of)?, scope.fresh("whole", Type::Unknown, Shape::Scalar));
    let element = |end: usize, given: &[Argument]| {
        let along = |at: usize| data.ends(last, at, given.get(at).map(|it| &it.value))[end].to_string();
        format!("acs_loc({whole}({}))", Vec::from_iter((0..symbol.rank()).map(along)).join(","))
    };
    let mut test = format!("if (.not. acs_is_contiguous({actual})) {fits} = .false.");
    if symbol.has_any("POINTER ASSOCIATE-VAR") {
        // `is_contiguous` misses the gaps between the components that one of these may stand for.
        let reach = format!("{} - acs_loc({})", element(1, &[]), first_element(&whole, symbol.rank()));
        test += &format!("\nif ({reach} /= (acs_count({whole},kind=8) - 1)*acs_bits({whole},8)/8) {fits} = .false.");
    }
    let address = format!("acs_transfer({}, acs_null)", element(0, subscripts));
    let point = format!(
        "if (acs_count({actual},kind=8) == 0) {fits} = .false.\n\
         if ({fits}) then\n{test}\ncall acs_point({address}, {name}, acs_shape({actual},8))\nend if"
    );
    frame.declare(format!("{of}, pointer, contiguous :: {name}{}", deferred(rank)));
    frame.run(format!("nullify({name})\n{}", guarded(&guards(&data, last + 1), &point)));
    Some(Expr::name(&name))
}

/// As [`view`], for an array of components: a section of an array with one more dimension, which spans the gaps.
fn strided_view(scope: Scope, actual: &Expr, fits: &str, frame: &mut Frame) -> Option<Expr> {
    let data = scope.resolve(actual).filter(|it| it.parts[0].1.is_variable() && effects_of(scope, actual).is_pure())?;
    let is_range = |it: &Argument| matches!(it.value, Expr::Range(_));
    let spanning = |part: usize| {
        let given = data.subscripts(part);
        Vec::from_iter(
            (0..data.parts[part].1.rank()).filter(|&at| given.is_none_or(|it| it.get(at).is_some_and(is_range))),
        )
    };
    let part = (0..data.parts.len()).find(|&part| !spanning(part).is_empty())?;
    let (dimensions, given) = (spanning(part), data.subscripts(part).unwrap_or_default());
    let rank = scope.rank(actual).filter(|&rank| rank == dimensions.len())?;
    let of =
        scope.spell(&data.last().of).filter(|_| !matches!(data.last().of, Type::Character(..) | Type::Class(_)))?;
    let [name, extents, strides] =
        ["whole", "extents", "strides"].map(|it| scope.fresh(it, Type::Unknown, Shape::Scalar));

    // Of the first element, or of the last along one of the actual's dimensions.
    let address = |along: Option<usize>| {
        let subscript = |at: usize| {
            let given = given.get(at).map(|it| &it.value);
            let step = if let Some(Expr::Range(range)) = given { range[2].as_ref() } else { None };
            let (first, step) = (&data.ends(part, at, given)[0], step.map_or("1".into(), Expr::to_string));
            match along.filter(|&own| dimensions[own] == at) {
                Some(own) => format!("({first}) + ({extents}({}) - 1)*({step})", own + 1),
                None => first.to_string(),
            }
        };
        let subscripts = Vec::from_iter((0..data.parts[part].1.rank()).map(subscript)).join(",");
        let rest = String::from_iter(data.parts[part + 1..].iter().map(|(part, _)| format!("%{part}")));
        format!("acs_loc({}({subscripts}){rest})", data.up_to(part))
    };
    let mut point = format!(
        "{extents} = [1_8, acs_shape({actual},8)]\nif (acs_minval({extents}) == 0) {fits} = .false.\nif ({fits}) then\n\
         {strides}(0) = acs_bits({actual},8)/8\n"
    );
    for (inner, at) in (0..rank).zip(1..) {
        let (least, reach) = (format!("{strides}({inner})*{extents}({inner})"), address(Some(inner)));
        point += &format!(
            "{strides}({at}) = {least}\n\
             if ({extents}({at}) > 1) {strides}({at}) = ({reach} - {})/({extents}({at}) - 1)\n\
             if ({strides}({at}) < acs_max({least}, 1_8)) {fits} = .false.\n\
             if (acs_mod({strides}({at}), acs_max({strides}({inner}), 1_8)) /= 0) {fits} = .false.\n",
            address(None)
        );
    }
    point += &format!(
        "if ({fits}) call acs_point(acs_transfer({}, acs_null), {name}, [{strides}(1:)/{strides}(:{}), {extents}({rank})])\nend if",
        address(None),
        rank - 1
    );
    frame.declare(format!("integer(8) :: {extents}(0:{rank}), {strides}(0:{rank})"));
    frame.declare(format!("{of}, pointer :: {name}{}", deferred(rank + 1)));
    frame.run(format!("nullify({name})\n{}", guarded(&guards(&data, part + 1), &point)));
    frame.run(format!("if (.not. acs_associated({name})) {fits} = .false."));
    Some(Expr::generated(&format!("{name}(1{})", String::from_iter((1..=rank).map(|at| format!(",:{extents}({at})"))))))
}

impl<'a> Lowering<'a> {
    /// An assignment, a call or output, on the host.
    pub fn call_in_place(&mut self, scope: Scope<'a>, statement: &Statement, code: &mut Code) {
        let (mut frame, mut views) = (Frame::default(), Vec::new());
        frame.declare(format!("logical :: acs_fits({MOST_APART})"));
        frame.run("acs_fits = .true.");
        for PackedArgument { procedure: call, actual, is_of_components } in
            self.packed.get(&statement.line.origin).into_iter().flatten()
        {
            let is_renamed = self.unit.renamed.iter().any(|(own, _)| own.root() == actual.root());
            let moves = self.unit.open_masks > 0 || statement.own_indices().iter().any(|index| actual.mentions(index));
            let (group, view) = (MOST_APART.min(views.len() + 1), if *is_of_components { strided_view } else { view });
            if let Some(name) = (!is_renamed && !moves)
                .then(|| view(scope, actual, &format!("acs_fits({group})"), &mut frame))
                .flatten()
            {
                views.push((group, call, actual, name));
            }
        }
        let viewing = |fitting: usize| {
            let mut viewing = statement.clone();
            for (_, call, actual, name) in views.iter().filter(|it| fitting >> (it.0 - 1) & 1 == 1) {
                viewing.change(&mut |expr| pass(expr, call, actual, name));
            }
            viewing
        };
        if viewing(usize::MAX).line.text == statement.line.text {
            return self.runtime_call(scope, &self.renamed(statement), code);
        }
        let (mut both, groups) = (Code::at(&code.origin), MOST_APART.min(views.len()));
        for fitting in (0..1 << groups).rev() {
            let tests = (1..=groups).filter(|group| fitting >> (group - 1) & 1 == 1);
            let tests = String::from_iter(tests.map(|group| format!(" .and. acs_fits({group})")));
            both.add(format!("{}if (.true.{tests}) then", if fitting + 1 < 1 << groups { "else " } else { "" }));
            self.runtime_call(scope, &self.renamed(&viewing(fitting)), &mut both);
        }
        both.add("end if");
        frame.declarations.insert(0, "use accscope_lowering".into());
        code.append(frame.around(both));
    }

    /// Gives each value in a construct's head a statement of its own, where it has such a call. `frame` goes around it.
    pub fn head_in_place(&mut self, scope: Scope<'a>, statement: &mut Statement, frame: &mut Frame, code: &mut Code) {
        let origin = statement.line.origin.clone();
        let is_packed = self.packed.contains_key(&origin);
        match &mut statement.kind {
            Kind::Construct(own) if matches!(own.nest, Nest::If | Nest::Select | Nest::Associate) => {
                let has_call = |arm: &Arm| self.packed.contains_key(&arm.line.origin);
                if let Some(before) = own.arms[1..].iter().position(has_call).filter(|_| own.nest == Nest::If) {
                    let mut rest = nested_if(own.arms.split_off(before + 1));
                    let (mut frame, mut inner) = (Frame::default(), Code::at(&rest.line.origin));
                    self.head_in_place(scope, &mut rest, &mut frame, &mut inner);
                    let line = Line::code(&rest.line.origin, "else");
                    inner.statements.push(rest);
                    own.arms.push(Arm {
                        line,
                        arguments: Vec::new(),
                        body: frame.around(inner).statements,
                        scope: None,
                    });
                }
                if is_packed {
                    (own.arms[0].line, own.arms[0].arguments) = own.head(0, &mut |value| match own.nest {
                        Nest::If => self.evaluate_first(scope, value, Type::Logical(4), frame, code),
                        _ if scope.rank(value) == Some(0) && scope.resolve(value).is_none() => {
                            self.evaluate_first(scope, value, scope.type_of(value), frame, code)
                        }
                        _ => {}
                    });
                }
            }
            Kind::Loop(repeated) if is_packed => match &mut repeated.control {
                Control::While(condition) => {
                    let mut test = Code::at(&origin);
                    self.evaluate_first(scope, condition, Type::Logical(4), frame, &mut test);
                    test.add(format!("if (.not. ({condition})) exit"));
                    repeated.body.splice(..0, test.statements);
                    repeated.control = Control::Forever;
                }
                // OpenMP's loops must follow their directive, and each other, directly.
                Control::Counted(counter) if !self.unit.openmp.is_open() => {
                    let of = scope.type_of(&Expr::name(&counter.variable));
                    repeated.control.change(&mut |value| self.evaluate_first(scope, value, of.clone(), frame, code))
                }
                _ => {}
            },
            _ => {}
        }
    }

    /// Replaces a number or a condition that has such a call by a variable, which `code` sets.
    fn evaluate_first(&mut self, scope: Scope<'a>, value: &mut Expr, of: Type, frame: &mut Frame, code: &mut Code) {
        let calls = self.packed.get(&code.origin).map_or(&[][..], Vec::as_slice);
        let is_call =
            |it: &Expr| it.parts().last().is_some_and(|last| calls.iter().any(|it| it.procedure == last.name));
        if matches!(of, Type::Integer(_) | Type::Real(_) | Type::Complex(_) | Type::Logical(_))
            && value.descendants().any(is_call)
        {
            let result = Expr::name(&frame.scalar(scope, "value", of));
            let call = std::mem::replace(value, result.clone());
            self.call_in_place(scope, &Statement::assignment(&code.origin.clone(), result, call), code);
        }
    }
}

/// The later arms of an `if` as a construct with no name.
fn nested_if(mut arms: Vec<Arm>) -> Statement {
    for (at, arm) in arms.iter_mut().enumerate() {
        let condition = Expr::Group(arm.arguments.clone());
        arm.line.text = match (at, arm.arguments.is_empty()) {
            (0, _) => format!("if {condition} then"),
            (_, false) => format!("else if {condition} then"),
            (_, true) => "else".into(),
        };
    }
    Statement { line: arms[0].line.clone(), kind: Kind::Construct(Construct::new(Nest::If, arms)) }
}

fn pass(expr: &mut Expr, callee: &str, actual: &Expr, view: &Expr) {
    let is_call = expr.parts().last().is_some_and(|it| it.name == callee);
    for child in expr.children_mut() {
        if is_call && child == actual { *child = view.clone() } else { pass(child, callee, actual, view) }
    }
}
