//! Reads and writes operands, and adds the small operations that every family of instructions needs.

use super::ir::{Form, Inst, Reg, Region, Role};
use super::lower::{Binding, Lowering, class_of};
use crate::exec::collective::{LocalAddress, Special, special};
use crate::exec::elementwise::{Elementwise, Lanewise, Logic, Move, Operation, Select};
use crate::exec::lanes::{Class, WARP};
use crate::exec::operations::*;
use crate::exec::step::{Routine, Scalar};
use crate::memory::Kind;
use crate::program::{BROADCAST_BUFFER, Symbol};
use accscope_ptx::{Operand, Type};
use std::any::TypeId;

/// An operation, as a value that can be chosen from a table.
#[derive(Clone, Copy)]
pub struct Alu {
    /// `None` to run it lane by lane.
    routine: Option<Routine>,
    function: Scalar,
    /// Of the operands and the result, in bytes.
    sizes: [u8; 4],
    form: Form,
}

impl Alu {
    pub fn inst(self, role: Role, operands: &[Reg]) -> Inst {
        let inst = Inst::new(self.routine.unwrap_or_else(Routine::of::<Lanewise>), role, operands);
        Inst { function: self.function, form: self.form, immediates: [u32::from_le_bytes(self.sizes), 0], ..inst }
    }
}

pub fn alu<O: Operation>() -> Alu {
    let sizes =
        [size_of::<O::A>(), size_of::<O::B>(), size_of::<O::C>(), size_of::<O::Result>()].map(|size| size as u8);
    Alu {
        routine: Routine::if_wide::<Elementwise<O>>(),
        function: O::on_bits,
        sizes,
        form: Form::Arithmetic(TypeId::of::<O>()),
    }
}

impl Lowering<'_> {
    pub fn class(&self, reg: Reg) -> Class {
        self.function.registers[reg.index()].class
    }

    pub fn constant_in(&self, reg: Reg) -> Option<u64> {
        self.function.registers[reg.index()].constant
    }

    pub fn apply_as(&mut self, role: Role, alu: Alu, operands: &[Reg]) -> Reg {
        let constants = [0, 1, 2].map(|index| operands.get(index).map_or(Some(0), |&reg| self.constant_in(reg)));
        let class = if alu.sizes[3] == 8 { Class::Wide } else { Class::Narrow };
        match constants {
            [Some(a), Some(b), Some(c)] => self.constant(class, (alu.function)(a, b, c)),
            _ => self.push(alu.inst(role, operands), class),
        }
    }

    pub fn apply<O: Operation>(&mut self, operands: &[Reg]) -> Reg {
        self.apply_as(Role::Compute, alu::<O>(), operands)
    }

    /// Something too rare to have a vector loop. Narrow operands reach it with zeros above.
    pub fn uncommon(&mut self, function: Scalar, operands: &[Reg], class: Class) -> Reg {
        let size = |class| if class == Class::Wide { 8 } else { 4 };
        let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).map_or(0, |&reg| size(self.class(reg))));
        self.apply_as(
            Role::Compute,
            Alu { routine: None, function, sizes: [a, b, c, size(class)], form: Form::Uncommon },
            operands,
        )
    }

    pub fn logic(&mut self, immediates: [u32; 2], a: Reg, b: Reg) -> Reg {
        let inst = Inst::new(Routine::of::<Logic>(), Role::Compute, &[a, b]);
        self.push(Inst { immediates, form: Form::Logic, ..inst }, Class::Flag)
    }

    pub fn negate(&mut self, flag: Reg) -> Reg {
        let set = self.constant(Class::Flag, 1);
        self.logic(Logic::XOR, flag, set)
    }

    pub fn select(&mut self, flag: Reg, set: Reg, clear: Reg) -> Reg {
        let class = self.class(set);
        let (routine, operation) = match class {
            Class::Wide => (Routine::of::<Select<u64>>(), TypeId::of::<Select<u64>>()),
            _ => (Routine::of::<Select<u32>>(), TypeId::of::<Select<u32>>()),
        };
        let function = |set, clear, flag| if flag != 0 { set } else { clear };
        let inst = Inst::new(routine, Role::Carry, &[set, clear, flag]);
        self.push(Inst { form: Form::Arithmetic(operation), function, ..inst }, class)
    }

    /// Between narrow and wide.
    pub fn resize(&mut self, reg: Reg, to: Class, signed: bool) -> Reg {
        let cast = match (self.class(reg), to) {
            (Class::Wide, Class::Narrow) => alu::<Truncate>(),
            (Class::Narrow, Class::Wide) if signed => alu::<WidenS32>(),
            (Class::Narrow, Class::Wide) => alu::<WidenU32>(),
            _ => return reg,
        };
        self.apply_as(Role::Cast, cast, &[reg])
    }

    /// Gives the upper bits of an 8-bit or 16-bit value their meaning.
    pub fn extend(&mut self, reg: Reg, of: Type) -> Reg {
        match (of.bits(), of.is_signed()) {
            (8, true) => self.apply_as(Role::Cast, alu::<ExtendS8>(), &[reg]),
            (16, true) => self.apply_as(Role::Cast, alu::<ExtendS16>(), &[reg]),
            (bits @ (8 | 16), false) => {
                let mask = self.constant(Class::Narrow, (1 << bits) - 1);
                self.apply_as(Role::Cast, alu::<And32>(), &[reg, mask])
            }
            _ => reg,
        }
    }

    pub fn copy(&mut self, to: Reg, from: Reg) {
        let inst = match self.class(to) {
            Class::Narrow => Inst::new(Routine::of::<Move<u32>>(), Role::Move, &[from]),
            Class::Wide => Inst::new(Routine::of::<Move<u64>>(), Role::Move, &[from]),
            Class::Flag => {
                Inst { immediates: Logic::AND, ..Inst::new(Routine::of::<Logic>(), Role::Move, &[from, from]) }
            }
        };
        let form = if self.class(to) == Class::Flag { Form::Logic } else { Form::Move };
        self.block().insts.push(Inst { result: Some(to), form, ..inst });
    }

    fn binding(&self, name: &str) -> Option<Binding> {
        self.body().scopes.iter().rev().find_map(|scope| scope.get(name)).copied()
    }

    /// A scalar register or parameter, or one component of a vector.
    pub fn named_register(&self, name: &str) -> Option<(Reg, Type)> {
        let (name, component) = name.split_once('.').map_or((name, None), |(name, component)| (name, Some(component)));
        let Binding::Register { first, of, components } = self.binding(name)? else { return None };
        let index = match component {
            None => (components == 1).then_some(0),
            Some(component) => ["x", "y", "z", "w"][..components.into()].iter().position(|&known| known == component),
        };
        Some((Reg(first.0 + index? as u32), of))
    }

    /// The parts of `{a, b}`, or of a vector register.
    pub fn components(&self, operand: &Operand) -> Option<Vec<Part>> {
        match operand {
            Operand::Vector(parts) => parts.iter().map(|part| self.part(part)).collect(),
            Operand::Name(name) => match self.binding(name)? {
                Binding::Register { first, of, components: count @ 2.. } => {
                    Some((0..count).map(|index| Part::Register(Reg(first.0 + u32::from(index)), of)).collect())
                }
                _ => None,
            },
            _ => None,
        }
    }

    pub fn part(&self, operand: &Operand) -> Option<Part> {
        match *operand {
            Operand::Name("_") => Some(Part::Sink),
            Operand::Name(name) => self.named_register(name).map(|(reg, of)| Part::Register(reg, of)),
            Operand::Literal(literal) => Some(Part::Literal(literal)),
            _ => None,
        }
    }

    pub fn read_part(&mut self, part: Part, of: Type) -> Option<Reg> {
        match part {
            Part::Literal(literal) => Some(self.constant(class_of(of), literal.bits_as(of))),
            Part::Register(reg, _) => self.fit(reg, of),
            Part::Sink => None,
        }
    }

    fn fit(&mut self, reg: Reg, of: Type) -> Option<Reg> {
        ((self.class(reg) == Class::Flag) == (of == Type::Predicate)).then(|| self.resize(reg, class_of(of), false))
    }

    /// A register of the type's class that holds the operand.
    pub fn read(&mut self, operand: &Operand, of: Type) -> Option<Reg> {
        if let Some(part) = self.part(operand) {
            return self.read_part(part, of);
        }
        let reg = match *operand {
            Operand::Not(name) => {
                let flag = self.read(&Operand::Name(name), Type::Predicate)?;
                self.negate(flag)
            }
            Operand::Name(name) => self.special(name).or_else(|| self.address_of(name).filter(|_| of.bits() == 64))?,
            Operand::Offset(name, offset) if of.bits() == 64 => {
                let base = self.read(&Operand::Name(name), of)?;
                self.displace(base, offset)
            }
            _ => return None,
        };
        self.fit(reg, of)
    }

    pub fn displace(&mut self, base: Reg, offset: i64) -> Reg {
        if offset == 0 {
            return base;
        }
        let offset = self.constant(Class::Wide, offset as u64);
        self.apply::<Add64>(&[base, offset])
    }

    /// Every address is generic, so casts between spaces change nothing.
    fn address_of(&mut self, name: &str) -> Option<Reg> {
        let (reg, region) = match self.binding(name) {
            Some(Binding::Local(offset)) => {
                let inst = Inst::new(Routine::of::<LocalAddress>(), Role::Compute, &[]);
                (
                    self.push(Inst { immediates: [offset, 0], form: Form::LocalAddress, ..inst }, Class::Wide),
                    Region::Local,
                )
            }
            Some(Binding::Register { .. }) => return None,
            binding => {
                let symbol = match binding {
                    Some(Binding::Static(symbol)) => symbol,
                    _ => self.program.resolve(self.body().definition.unit, name)?,
                };
                let region = match symbol {
                    Symbol::Variable { address, bytes, kind, offset } if !kind.is_global() => {
                        self.shared.insert(address, bytes);
                        if kind == Kind::Exchange {
                            let known = self.function.exchanges.0.insert(address, offset..offset + bytes as u32);
                            self.function
                                .broadcast_buffers
                                .extend((known.is_none() && name == BROADCAST_BUFFER).then_some(address));
                        }
                        if kind == Kind::Shared { Region::Shared } else { Region::Exchange }
                    }
                    _ => Region::Unknown,
                };
                (self.constant(Class::Wide, symbol.address()), region)
            }
        };
        self.function.registers[reg.index()].region = region;
        Some(reg)
    }

    fn special(&mut self, name: &str) -> Option<Reg> {
        let which = match name {
            "%tid.x" => special::TID_X,
            "%tid.y" => special::TID_Y,
            "%ntid.x" => special::NTID_X,
            "%ntid.y" => special::NTID_Y,
            "%ctaid.x" => special::CTAID_X,
            "%nctaid.x" => special::NCTAID_X,
            "%laneid" | "%warpid" => special::THREAD,
            "%tid.z" | "%ctaid.y" | "%ctaid.z" => return Some(self.constant(Class::Narrow, 0)),
            "%ntid.z" | "%nctaid.y" | "%nctaid.z" => return Some(self.constant(Class::Narrow, 1)),
            "WARP_SZ" => return Some(self.constant(Class::Narrow, WARP as u64)),
            _ => return None,
        };
        let inst = Inst::new(Routine::of::<Special>(), Role::Compute, &[]);
        let value = self.push(Inst { immediates: [which, 0], form: Form::Special, ..inst }, Class::Narrow);
        let (alu, by) = match name {
            "%laneid" => (alu::<And32>(), WARP as u64 - 1),
            "%warpid" => (alu::<ShiftRightU32>(), WARP.ilog2().into()),
            _ => return Some(value),
        };
        let by = self.constant(Class::Narrow, by);
        Some(self.apply_as(Role::Compute, alu, &[value, by]))
    }

    /// Reads an operand whose upper bits matter.
    pub fn read_extended(&mut self, operand: &Operand, of: Type) -> Option<Reg> {
        let reg = self.read(operand, of)?;
        Some(self.extend(reg, of))
    }

    pub fn write(&mut self, operand: &Operand, value: Reg, of: Type) -> Option<()> {
        self.write_part(self.part(operand)?, value, of)
    }

    /// A register that is wider than the type gets the value extended.
    pub fn write_part(&mut self, part: Part, mut value: Reg, of: Type) -> Option<()> {
        let Part::Register(to, declared) = part else { return matches!(part, Part::Sink).then_some(()) };
        if declared.bits() > of.bits() {
            value = self.extend(value, of);
        }
        let value = self.resize(value, self.class(to), of.is_signed());
        if self.class(value) != self.class(to) {
            return None;
        }
        self.copy(to, value);
        Some(())
    }
}

/// A plain operand, once its name has been looked up.
#[derive(Clone, Copy)]
pub enum Part {
    Register(Reg, Type),
    Literal(accscope_ptx::Literal),
    /// `_`
    Sink,
}
