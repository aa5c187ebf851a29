//! Walks a function's statements and builds its blocks. Each family of instructions has a file of its own.

use super::ir::{Block, Category, Exit, Form, Function, Inst, Reg, Region, Register, Role};
use super::small_atomics::SmallAtomic;
use crate::exec::collective::{Declare, Meet};
use crate::exec::lanes::Class;
use crate::exec::step::{Handler, Routine};
use crate::jit::Tiering;
use crate::program::{Definition, FunctionId, Program, Symbol};
use crate::sites::Site;
use accscope_device::FaultKind;
use accscope_device::watch::{InstructionId, Operation};
use accscope_ptx::{Instruction, Operand, Space, Statement, Type, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

/// Routines jump to each other, and an unoptimised build makes those jumps calls.
pub const LONGEST_BLOCK: usize = 256;
/// Register allocation takes memory in the square of this.
const MOST_REGISTERS: usize = 100_000;
const MOST_BLOCKS: usize = 50_000;

#[derive(Clone, Copy)]
pub enum Binding {
    /// Also a parameter. A vector's components are consecutive registers.
    Register {
        first: Reg,
        of: Type,
        components: u8,
    },
    /// By offset in the frame.
    Local(u32),
    Static(Symbol),
}

/// The state of one function body; there are several while calls are being inlined.
pub struct Body<'p> {
    pub id: FunctionId,
    pub definition: &'p Definition,
    /// Innermost scope last.
    pub scopes: Vec<FxHashMap<String, Binding>>,
    labels: FxHashMap<&'static str, u32>,
    line: Option<(u32, u32)>,
    /// One that stands for the line, once it has an instruction.
    line_site: Option<InstructionId>,
    /// Where `ret` goes; `None` in a kernel.
    returns_to: Option<u32>,
    inlined_at: Option<InstructionId>,
    pub small_atomic: Option<SmallAtomic>,
}

pub struct Lowering<'p> {
    pub program: &'p Program,
    pub function: Function,
    pub bodies: Vec<Body<'p>>,
    current: usize,
    constants: FxHashMap<(Class, u64), Reg>,
    /// The shared variables that were named, by address.
    pub shared: FxHashMap<u64, u64>,
    stack_top: u32,
    /// The statements lowered so far, with those of inlined functions.
    pub size: usize,
    /// An atomic that can take a lock has been lowered.
    pub may_hold_lock: bool,
    /// The statement is a call that does not return, as GCC marks them.
    pub trap_follows: bool,
    /// The user's statement is a call of `malloc` that has a way to go on with null.
    pub handles_null: bool,
}

/// The words after an opcode's first dot. Each must be taken, so that none is ever ignored.
pub struct Modifiers(Vec<&'static str>);

impl Modifiers {
    pub fn take(&mut self, word: &str) -> bool {
        self.take_one(&[word]).is_some()
    }

    pub fn take_one(&mut self, words: &[&str]) -> Option<&'static str> {
        self.0.iter().position(|word| words.contains(word)).map(|index| self.0.remove(index))
    }

    pub fn take_type(&mut self) -> Option<Type> {
        let index = self.0.iter().position(|word| Type::named(word).is_some())?;
        Type::named(self.0.remove(index))
    }
}

pub fn class_of(of: Type) -> Class {
    match of.bits() {
        1 => Class::Flag,
        64 => Class::Wide,
        _ => Class::Narrow,
    }
}

fn lacks(what: &str) -> Exit {
    Exit::Fault(FaultKind::Unsupported(format!("the simulator lacks {what}")))
}

fn refusal(instruction: &Instruction) -> Exit {
    match instruction.operands[..] {
        // GCC links without a word when it has left a constant out.
        [_, Operand::Name(name) | Operand::Offset(name, _)]
            if instruction.opcode == "cvta.const.u64" && !name.starts_with('%') =>
        {
            Exit::Fault(FaultKind::Unsupported(format!("GCC left the constant `{name}` out of the device code")))
        }
        _ => lacks(&format!("the PTX instruction `{}` with these operands", instruction.opcode)),
    }
}

pub fn lower(program: &Program, id: FunctionId, definition: &Definition) -> Function {
    let (function, constants, shared) = Default::default();
    let mut lowering = Lowering {
        program,
        function,
        bodies: Vec::new(),
        current: 0,
        constants,
        shared,
        stack_top: 0,
        size: 0,
        may_hold_lock: false,
        trap_follows: false,
        handles_null: false,
    };
    lowering.new_block();
    let last = (!definition.syntax.is_kernel).then(|| lowering.new_block());
    let signature = lowering.enter(id, definition, last, None);
    lowering.site(Operation::Call, 0);
    lowering.statements(&definition.syntax.statements());
    let mut function = lowering.function;
    match signature {
        Some((parameters, result))
            if function.registers.len() <= MOST_REGISTERS && function.blocks.len() <= MOST_BLOCKS =>
        {
            function.parameters = parameters;
            last.inspect(|&last| function.blocks[last as usize].exit = Exit::Return(result));
        }
        _ => {
            let why = if signature.is_some() { "room for a function as large as" } else { "the kind of parameters of" };
            function.blocks =
                vec![Block { exit: lacks(&format!("{why} `{}`", definition.syntax.name)), ..Block::default() }];
            function.registers.clear();
        }
    }
    function.is_oracle = program.tiering == Tiering::Never;
    function.shared_bytes = lowering.shared.values().sum::<u64>() as u32;
    function
}

impl<'p> Lowering<'p> {
    pub fn body(&self) -> &Body<'p> {
        self.bodies.last().expect("a body is being lowered")
    }

    fn body_mut(&mut self) -> &mut Body<'p> {
        self.bodies.last_mut().expect("a body is being lowered")
    }

    /// Starts a body, and returns the registers of its parameters and result.
    pub fn enter(
        &mut self,
        id: FunctionId,
        definition: &'p Definition,
        returns_to: Option<u32>,
        inlined_at: Option<InstructionId>,
    ) -> Option<(Vec<Reg>, Option<Reg>)> {
        let (scopes, labels) = (vec![FxHashMap::default()], FxHashMap::default());
        self.bodies.push(Body {
            id,
            definition,
            scopes,
            labels,
            line: None,
            line_site: None,
            returns_to,
            inlined_at,
            small_atomic: None,
        });
        let mut declare_all = |variables: &[Variable]| -> Option<Vec<Reg>> {
            let register = |variable| match self.declare(variable)? {
                Binding::Register { first, components: 1, .. } => Some(first),
                _ => None,
            };
            variables.iter().map(register).collect()
        };
        let (parameters, results) =
            (declare_all(&definition.syntax.parameters)?, declare_all(&definition.syntax.results)?);
        self.body_mut().small_atomic = parameters.first().and_then(|&it| SmallAtomic::of(definition.syntax.name, it));
        (results.len() <= 1).then(|| (parameters, results.first().copied()))
    }

    /// Lowers the body that was entered, and leaves it.
    pub fn statements(&mut self, statements: &[Statement<'static>]) {
        let targets: FxHashSet<&str> = (statements.iter())
            .filter_map(|statement| match statement {
                Statement::Instruction(Instruction { opcode, operands, .. }) if opcode.starts_with("bra") => {
                    operands.first()
                }
                _ => None,
            })
            .filter_map(|operand| if let Operand::Name(label) = operand { Some(*label) } else { None })
            .collect();
        for statement in statements {
            if let Statement::Label(label) = statement
                && targets.contains(label)
            {
                let block = self.new_block();
                if self.body_mut().labels.insert(label, block).is_some() {
                    self.end_block(lacks(&format!("labels that are used twice in a function, such as `{label}`")));
                }
            }
        }
        let stack_base = self.stack_top;
        let is_allocator = super::null_tests::is_allocator(self.body().definition.syntax.name);
        self.size += statements.len();
        for (index, statement) in statements.iter().enumerate() {
            if self.function.registers.len() <= MOST_REGISTERS {
                self.trap_follows = matches!(statement, Statement::Instruction(call) if call.opcode == "call")
                    && (statements[index + 1..].iter().take(4))
                        .any(|next| matches!(next, Statement::Instruction(next) if next.opcode == "trap"));
                if !is_allocator {
                    self.handles_null = super::null_tests::handles_null(statements, index);
                }
                self.statement(statement);
            }
        }
        self.leave();
        self.stack_top = stack_base;
        self.bodies.pop();
    }

    fn statement(&mut self, statement: &Statement<'static>) {
        match statement {
            Statement::OpenScope => self.body_mut().scopes.push(FxHashMap::default()),
            Statement::CloseScope if self.body().scopes.len() > 1 => drop(self.body_mut().scopes.pop()),
            Statement::Line { file, line } => {
                let body = self.body_mut();
                (body.line, body.line_site) = (Some((*file, *line)), None);
            }
            Statement::Label(label) => {
                if let Some(&block) = self.body().labels.get(label) {
                    self.continue_at(Exit::Jump(block), block);
                }
            }
            Statement::Declaration(variable) => {
                if self.declare(variable).is_none() {
                    self.end_block(lacks(&format!("the kind of PTX declaration that `{}` has", variable.name)));
                }
            }
            Statement::Comment(mark) if mark.starts_with("forked") || mark.starts_with("joining") => {
                self.effect::<Meet>(Form::Meet, [0; 2])
            }
            Statement::Instruction(instruction) => {
                if self.guarded(instruction).is_none() {
                    self.end_block(refusal(instruction));
                }
            }
            Statement::Invalid(text) => {
                self.end_block(lacks(&format!("the PTX syntax in `{}`", text.chars().take(80).collect::<String>())));
            }
            Statement::CloseScope | Statement::Comment(_) => {}
        }
    }

    fn declare(&mut self, variable: &Variable) -> Option<Binding> {
        let Some(count) = variable.numbered else { return self.bind(variable.name.into(), variable) };
        let count = Some(count).filter(|&count| count as usize <= MOST_REGISTERS)?;
        (0..count).map(|number| self.bind(format!("{}{number}", variable.name), variable)).last()?
    }

    fn bind(&mut self, name: String, variable: &Variable) -> Option<Binding> {
        let binding = match variable.space {
            Space::Register | Space::Parameter if variable.length == 1 => {
                let first = self.register(class_of(variable.element));
                (1..variable.components).for_each(|_| _ = self.register(class_of(variable.element)));
                Binding::Register { first, of: variable.element, components: variable.components }
            }
            Space::Shared => Binding::Static(*self.body().definition.statics.get(&variable.name.as_ptr().addr())?),
            Space::Local => {
                let offset = self.stack_top.checked_next_multiple_of(variable.alignment.try_into().ok()?)?;
                let bytes = u32::try_from(variable.bytes()).unwrap_or(u32::MAX);
                self.stack_top = offset.saturating_add(bytes).min(1 << 30);
                self.function.stack_bytes = self.function.stack_bytes.max(self.stack_top.next_multiple_of(16));
                self.effect::<Declare>(Form::Declare, [offset, bytes]);
                Binding::Local(offset)
            }
            _ => return None,
        };
        self.body_mut().scopes.last_mut()?.insert(name, binding);
        Some(binding)
    }

    /// A guard on anything but a branch becomes a branch around it, which is not counted.
    fn guarded(&mut self, instruction: &Instruction<'static>) -> Option<()> {
        let is_branch = matches!(instruction.opcode, "bra" | "bra.uni");
        let target = match instruction.operands[..] {
            [Operand::Name(label)] if is_branch => Some(*self.body().labels.get(label)?),
            _ => None,
        };
        let Some(guard) = instruction.guard else {
            let Some(target) = target else { return self.instruction(instruction) };
            self.count(Category::Branch);
            self.end_block(Exit::Jump(target));
            return Some(());
        };
        let flag = self.read(&Operand::Name(guard.predicate), Type::Predicate)?;
        let (inside, after) = (target.unwrap_or_else(|| self.new_block()), self.new_block());
        let (taken, otherwise) = if guard.negated { (after, inside) } else { (inside, after) };
        if target.is_some() {
            self.count(Category::Branch);
            self.continue_at(Exit::Branch { flag, taken, otherwise }, after);
            return Some(());
        }
        self.continue_at(Exit::Branch { flag, taken, otherwise }, inside);
        if self.instruction(instruction).is_none() {
            self.end_block(refusal(instruction));
        }
        self.continue_at(Exit::Jump(after), after);
        Some(())
    }

    fn instruction(&mut self, instruction: &Instruction<'static>) -> Option<()> {
        let mut words = instruction.opcode.split('.');
        let (name, modifiers, operands) = (words.next()?, &mut Modifiers(words.collect()), &instruction.operands[..]);
        let (block, length) = (self.current, self.block().insts.len());
        let category = match name {
            "ret" | "exit" | "trap" if operands.is_empty() => {
                modifiers.take("uni");
                self.count(Category::Branch);
                match name {
                    "ret" => self.leave(),
                    "exit" => self.end_block(Exit::Finish),
                    _ => self.trap(),
                }
                return modifiers.0.is_empty().then_some(());
            }
            "call" if instruction.opcode == "call" || instruction.opcode == "call.uni" => {
                self.count(Category::Call);
                return self.call(operands);
            }
            "mov" | "cvta" => self.mov(name, modifiers, operands),
            "ld" | "ldu" | "st" => self.load_or_store(name, modifiers, operands),
            "atom" | "red" => self.atomic(name, modifiers, operands),
            "cvt" => self.convert(modifiers, operands),
            "setp" | "set" | "testp" | "selp" | "slct" => self.comparison(name, modifiers, operands),
            "bar" | "barrier" | "membar" | "fence" | "shfl" | "vote" | "activemask" | "nanosleep" => {
                self.collective(name, modifiers, operands)
            }
            _ => self.arithmetic(name, modifiers, operands),
        };
        let Some(category) = category.filter(|_| modifiers.0.is_empty()) else {
            self.function.blocks[block].insts.truncate(length);
            self.current = block;
            return None;
        };
        // A barrier has ended its block by now, and is counted there.
        let counted = if category == Category::Barrier { block } else { self.current };
        self.count_in(counted, category);
        if self.block().insts.len() > LONGEST_BLOCK {
            self.split_block();
        }
        Some(())
    }

    fn leave(&mut self) {
        self.end_block(self.body().returns_to.map_or(Exit::Finish, Exit::Jump));
    }

    fn trap(&mut self) {
        let is_abort = self.body().definition.syntax.name == "abort";
        let words = if is_abort { "a call to `abort`, or a `stop`, in device code" } else { "a trap in device code" };
        self.end_block(Exit::Fault(FaultKind::Other(words.into())));
    }

    pub fn block(&mut self) -> &mut Block {
        &mut self.function.blocks[self.current]
    }

    fn count(&mut self, category: Category) {
        self.count_in(self.current, category);
    }

    fn count_in(&mut self, block: usize, category: Category) {
        let site = self.body().line_site.unwrap_or_else(|| self.site(Operation::Call, 0));
        self.body_mut().line_site = Some(site);
        let block = &mut self.function.blocks[block];
        block.counts[category as usize] += 1;
        if block.lines.last().is_none_or(|(last, _)| *last != site) {
            block.lines.push((site, Default::default()));
        }
        block.lines.last_mut().into_iter().for_each(|(_, counts)| counts[category as usize] += 1);
    }

    pub fn new_block(&mut self) -> u32 {
        self.function.blocks.push(Block::default());
        self.function.blocks.len() as u32 - 1
    }

    pub fn continue_at(&mut self, exit: Exit, next: u32) {
        let site = self.site(Operation::Call, 0);
        (self.block().exit, self.block().site) = (exit, site);
        self.resume_at(next);
    }

    pub fn resume_at(&mut self, block: u32) {
        self.current = block as usize;
    }

    /// What follows is only reached through a label.
    pub fn end_block(&mut self, exit: Exit) {
        let next = self.new_block();
        self.continue_at(exit, next);
    }

    pub fn split_block(&mut self) {
        let next = self.new_block();
        self.continue_at(Exit::Jump(next), next);
    }

    /// The next instruction may have to start again, so nothing can come before it in its block.
    pub fn start_restartable(&mut self) {
        self.split_block();
        self.block().restartable = true;
    }

    pub fn site(&mut self, operation: Operation, width: u8) -> InstructionId {
        let body = self.body();
        let files = &self.program.units[body.definition.unit].files;
        let line = body.line.and_then(|(file, line)| Some((files.get(&file)?.clone(), line)));
        let site = Site {
            operation,
            width,
            line,
            function: body.definition.syntax.name,
            feeds_swap: false,
            is_self_contained: self.bodies.iter().any(|body| self.program.is_self_contained(body.id)),
            inlined_at: body.inlined_at,
        };
        self.function.sites.push(site);
        InstructionId(self.function.sites.len() as u32 - 1)
    }

    pub fn register(&mut self, class: Class) -> Reg {
        self.function.registers.push(Register { class, constant: None, region: Region::Unknown });
        Reg(self.function.registers.len() as u32 - 1)
    }

    pub fn constant(&mut self, class: Class, bits: u64) -> Reg {
        let bits = class.truncate(bits);
        if let Some(&reg) = self.constants.get(&(class, bits)) {
            return reg;
        }
        let reg = self.register(class);
        self.function.registers[reg.index()].constant = Some(bits);
        self.constants.insert((class, bits), reg);
        reg
    }

    /// Adds an instruction that has a result.
    pub fn push(&mut self, inst: Inst, class: Class) -> Reg {
        let result = self.register(class);
        self.block().insts.push(Inst { result: Some(result), ..inst });
        result
    }

    /// Adds an instruction that has no operands and no result.
    pub fn effect<H: Handler>(&mut self, form: Form, immediates: [u32; 2]) {
        self.block().insts.push(Inst { form, immediates, ..Inst::new(Routine::of::<H>(), Role::Effect, &[]) });
    }
}
