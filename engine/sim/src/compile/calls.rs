//! Calls: inlined, to the driver's functions, or through a new frame.

use super::ir::{Callee, Exit, Inst, Reg, Role};
use super::lower::Lowering;
use super::operands::Part;
use crate::exec::externals::{AssertionFailed, Free, Malloc, Print};
use crate::exec::lanes::Class;
use crate::exec::step::Routine;
use crate::program::{FunctionId, Symbol};
use accscope_device::FaultKind;
use accscope_device::watch::Operation;
use accscope_ptx::{Operand, Type};

const DEEPEST_INLINING: usize = 8;
/// In bytes of text, which can be told without parsing.
const LARGEST_INLINED: usize = 12_000;
/// In statements. Past this, only functions that synchronise are inlined, and only up to four times as far.
const INLINING_BUDGET: usize = 10_000;

impl Lowering<'_> {
    pub fn call(&mut self, operands: &[Operand]) -> Option<()> {
        let (result, operands) = match operands {
            [Operand::List(results), rest @ ..] if results.len() <= 1 => (results.first(), rest),
            _ => (None, operands),
        };
        let result = match result.map(|result| self.part(result)) {
            None => None,
            Some(Some(Part::Register(reg, _))) => Some(reg),
            Some(_) => return None,
        };
        let (&Operand::Name(name), rest) = operands.split_first()? else { return None };
        let arguments = if let [Operand::List(arguments), ..] = rest { &arguments[..] } else { &[] };
        let arguments = arguments.iter().map(|argument| match self.part(argument)? {
            Part::Register(reg, _) => Some(reg),
            literal => self.read_part(literal, Type::Bits(64)),
        });
        let arguments = arguments.collect::<Option<Vec<_>>>()?;
        let callee = match (self.named_register(name), self.program.resolve(self.body().definition.unit, name)) {
            (Some((pointer, _)), _) => {
                // Lanes with different targets make the call one after another.
                self.start_restartable();
                Callee::Indirect(pointer)
            }
            // newlib's version aborts without saying what failed.
            _ if name == "__assert_func" => return self.external(name, &arguments, result),
            _ if name == "exit" => {
                self.end_block(Exit::Fault(FaultKind::Other("a call to `exit`, or a `stop`, in device code".into())));
                return Some(());
            }
            (_, Some(Symbol::Function(function))) if self.should_inline(function) => {
                return self.inline(function, &arguments, result);
            }
            (_, Some(Symbol::Function(function))) => Callee::Direct(function),
            _ => return self.external(name, &arguments, result),
        };
        let next = self.new_block();
        self.continue_at(Exit::Call { callee, arguments, result, next }, next);
        Some(())
    }

    /// Besides being faster, it lets lanes that have taken a lock return while others still spin on it, and lanes
    /// that made separate calls meet at a shuffle.
    fn should_inline(&self, function: FunctionId) -> bool {
        let Some(text) = self.program.definition(function).map(|definition| definition.syntax.body) else {
            return false;
        };
        let worth_it = text.len() <= LARGEST_INLINED && self.size <= INLINING_BUDGET
            || self.size + text.len() / 16 <= 4 * INLINING_BUDGET && (text.contains("atom.") || text.contains("shfl."));
        worth_it
            && !self.trap_follows
            && self.bodies.len() < DEEPEST_INLINING
            && self.bodies.iter().all(|body| body.id != function)
    }

    fn inline(&mut self, function: FunctionId, arguments: &[Reg], result: Option<Reg>) -> Option<()> {
        let definition = self.program.definition(function)?;
        let (site, next) = (self.site(Operation::Call, 0), self.new_block());
        let Some((parameters, returned)) = self.enter(function, definition, Some(next), Some(site)) else {
            self.bodies.pop();
            return None;
        };
        parameters.into_iter().zip(arguments).for_each(|(parameter, &argument)| self.pass(parameter, argument));
        self.statements(&definition.syntax.statements());
        self.resume_at(next);
        result.zip(returned).inspect(|&(result, returned)| self.pass(result, returned));
        Some(())
    }

    fn pass(&mut self, to: Reg, from: Reg) {
        let value = self.resize(from, self.class(to), false);
        if self.class(value) == self.class(to) {
            self.copy(to, value);
        }
    }

    fn external(&mut self, name: &str, arguments: &[Reg], result: Option<Reg>) -> Option<()> {
        let (routine, operands, class) = match (name, arguments) {
            ("malloc", [_]) => (Routine::of::<Malloc>(), arguments, Class::Wide),
            ("free", [_]) => (Routine::of::<Free>(), arguments, Class::Wide),
            ("vprintf", [_, _]) => (Routine::of::<Print>(), arguments, Class::Narrow),
            ("__assert_func", [_, _, _, _]) => (Routine::of::<AssertionFailed>(), &arguments[3..], Class::Wide),
            ("__assertfail", [_, ..]) => (Routine::of::<AssertionFailed>(), &arguments[..1], Class::Wide),
            _ => {
                self.end_block(Exit::Fault(FaultKind::Unsupported(format!(
                    "the device code has no function `{name}`"
                ))));
                return Some(());
            }
        };
        let operands = operands.iter().map(|&reg| self.read_part(Part::Register(reg, Type::Bits(64)), Type::Bits(64)));
        let operands = operands.collect::<Option<Vec<_>>>()?;
        self.start_restartable();
        let site = Some(self.site(Operation::Call, 0));
        let immediates = [(name == "malloc" && self.handles_null).into(), 0];
        let value = self.push(Inst { site, immediates, ..Inst::new(routine, Role::Effect, &operands) }, class);
        result.inspect(|&result| self.pass(result, value));
        Some(())
    }
}
