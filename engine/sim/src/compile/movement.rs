//! Moves, loads, stores and atomics.

use super::ir::{Category, Form, Inst, Reg, Role};
use super::lower::{Lowering, Modifiers, class_of};
use super::operands::{Part, alu};
use crate::exec::access::{Load, Store};
use crate::exec::atomics::{Atomic, atomic};
use crate::exec::collective::Fence;
use crate::exec::lanes::{Class, Lane};
use crate::exec::operations::*;
use crate::exec::step::{Routine, Scalar};
use accscope_device::watch::{Operation, Source};
use accscope_ptx::{Operand, Type};

const SPACES: [&str; 4] = ["global", "shared", "local", "const"];
const ORDERS: [&str; 5] = ["volatile", "relaxed", "acquire", "release", "acq_rel"];
pub const SCOPES: [&str; 4] = ["cta", "gpu", "gl", "sys"];
const POINTER: Type = Type::Unsigned(64);

macro_rules! by_width {
    ($handler:ident, $of:expr) => {
        match $of.bits() {
            8 => Routine::of::<$handler<u8>>(),
            16 => Routine::of::<$handler<u16>>(),
            32 => Routine::of::<$handler<u32>>(),
            _ => Routine::of::<$handler<u64>>(),
        }
    };
}

impl Lowering<'_> {
    pub fn mov(&mut self, name: &str, modifiers: &mut Modifiers, operands: &[Operand]) -> Option<Category> {
        let ([to, from], of) = (<&[_; 2]>::try_from(operands).ok()?, modifiers.take_type()?);
        if name == "cvta" {
            modifiers.take("to");
            modifiers.take_one(&SPACES)?;
        }
        let is_vector = modifiers.take_one(&["v2", "v4"]).is_some();
        let half = Type::Bits((of.bits() / 2).max(1));
        match (self.components(to), self.components(from)) {
            (None, None) => {
                let value = self.read(from, of)?;
                self.write(to, value, of)?;
            }
            (Some(targets), Some(sources)) if is_vector && targets.len() == sources.len() => {
                let mut values = Vec::new();
                for source in sources {
                    let (value, copy) = (self.read_part(source, of)?, self.register(class_of(of)));
                    self.copy(copy, value);
                    values.push(copy);
                }
                targets.into_iter().zip(values).try_for_each(|(target, value)| self.write_part(target, value, of))?;
            }
            (Some(halves), None) if halves.len() == 2 && of.bits() >= 32 => {
                let (whole, sixteen) = (self.read(from, of)?, self.constant(Class::Narrow, 16));
                let low = self.resize(whole, Class::Narrow, false);
                let high = match of.bits() {
                    64 => self.apply_as(Role::Carry, alu::<HighHalf>(), &[whole]),
                    _ => self.apply_as(Role::Carry, alu::<ShiftRightU32>(), &[whole, sixteen]),
                };
                self.write_part(halves[0], low, half)?;
                self.write_part(halves[1], high, half)?;
            }
            (None, Some(halves)) if halves.len() == 2 && of.bits() >= 32 => {
                let (low, high) = (self.read_part(halves[0], half)?, self.read_part(halves[1], half)?);
                let whole = if of.bits() == 64 {
                    self.apply_as(Role::Carry, alu::<Pack>(), &[low, high])
                } else {
                    let operands = [high, self.constant(Class::Narrow, 1 << 16), self.extend(low, half)];
                    self.apply_as(Role::Carry, alu::<MultiplyAdd32>(), &operands)
                };
                self.write(to, whole, of)?;
            }
            _ => return None,
        }
        Some(Category::Move)
    }

    /// A register, and a displacement that leaves room for the parts of a vector.
    fn address(&mut self, operand: &Operand) -> Option<(Reg, i32)> {
        let &Operand::Address { base, offset } = operand else { return None };
        let base = match base {
            Some(name) if self.named_register(name).is_some_and(|(_, of)| of.bits() != 64) => return None,
            Some(name) => self.read(&Operand::Name(name), POINTER)?,
            None => self.constant(Class::Wide, 0),
        };
        Some(if offset.unsigned_abs() < 1 << 30 { (base, offset as i32) } else { (self.displace(base, offset), 0) })
    }

    pub fn load_or_store(&mut self, name: &str, modifiers: &mut Modifiers, operands: &[Operand]) -> Option<Category> {
        let is_store = name == "st";
        let [first, second] = <&[_; 2]>::try_from(operands).ok()?;
        let (address, data) = if is_store { (first, second) } else { (second, first) };
        let of = modifiers.take_type().filter(|&of| of != Type::Predicate)?;
        if modifiers.take("param") {
            let &Operand::Address { base: Some(parameter), offset: 0 } = address else { return None };
            let parameter = Operand::Name(parameter);
            let (to, from) = if is_store { (&parameter, data) } else { (data, &parameter) };
            let value = self.read_part(self.part(from)?, of)?;
            return self.write(to, value, of).map(|()| Category::Move);
        }
        for ignored in [&SPACES[..], &SCOPES, &["weak", "nc"], &["ca", "cg", "cs", "lu", "cv", "wb", "wt"]] {
            modifiers.take_one(ignored);
        }
        if modifiers.take_one(&ORDERS).is_some() {
            self.effect::<Fence>(Form::Other, [0; 2]);
        }
        let parts = match modifiers.take_one(&["v2", "v4"]) {
            Some(_) => self.components(data)?,
            None => vec![self.part(data)?],
        };
        let (base, offset) = self.address(address)?;
        let mut loaded = Vec::new();
        for (index, &part) in parts.iter().enumerate() {
            let immediates = [(offset + index as i32 * i32::from(of.bytes())) as u32, 0];
            if is_store {
                let (value, site) =
                    (self.read_part(part, of)?, self.site(Operation::Store(Source::Computed), of.bytes()));
                let inst = Inst::new(by_width!(Store, of), Role::Store, &[base, value]);
                self.block().insts.push(Inst { immediates, site: Some(site), form: Form::Store(of.bytes()), ..inst });
            } else if let Some(small) = self.value_within(of) {
                let value = self.load(small.address, [0; 2], small.of);
                loaded.push(self.in_word(small, value, of));
            } else {
                loaded.push(self.load(base, immediates, of));
            }
        }
        // A load has already put zeros above a small value.
        let extended = if of.is_signed() || of.bits() >= 32 { of } else { Type::Unsigned(32) };
        parts.into_iter().zip(loaded).try_for_each(|(part, value)| self.write_part(part, value, extended))?;
        Some(Category::Other)
    }

    fn load(&mut self, base: Reg, immediates: [u32; 2], of: Type) -> Reg {
        let site = self.site(Operation::Load { used: false }, of.bytes());
        self.function.sites[site.0 as usize].feeds_swap = self.body().small_atomic.is_some();
        let inst = Inst::new(by_width!(Load, of), Role::Load, &[base]);
        self.push(Inst { immediates, site: Some(site), form: Form::Load(of.bytes()), ..inst }, class_of(of))
    }

    pub fn atomic(&mut self, name: &str, modifiers: &mut Modifiers, operands: &[Operand]) -> Option<Category> {
        const OPERATIONS: [&str; 10] = ["add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"];
        let (to, operands) =
            if name == "red" { (Part::Sink, operands) } else { (self.part(operands.first()?)?, &operands[1..]) };
        for ignored in [&SPACES[..], &SCOPES, &ORDERS] {
            modifiers.take_one(ignored);
        }
        let (operation, of) = (modifiers.take_one(&OPERATIONS)?, modifiers.take_type().filter(|of| of.bits() >= 32)?);
        let function: Scalar = match (operation, of) {
            ("add", Type::Float(32)) => |old, b, _| flushed(flushed(f32::of(old)) + flushed(f32::of(b))).bits(),
            ("add", Type::Float(_)) => |old, b, _| (f64::of(old) + f64::of(b)).bits(),
            (_, Type::Float(_)) => return None,
            ("add", _) => |old, b, _| old.wrapping_add(b),
            ("and", _) => |old, b, _| old & b,
            ("or", _) => |old, b, _| old | b,
            ("xor", _) => |old, b, _| old ^ b,
            ("min", Type::Signed(32)) => |old, b, _| i32::of(old).min(i32::of(b)).bits(),
            ("max", Type::Signed(32)) => |old, b, _| i32::of(old).max(i32::of(b)).bits(),
            ("min", Type::Signed(_)) => |old, b, _| i64::of(old).min(i64::of(b)).bits(),
            ("max", Type::Signed(_)) => |old, b, _| i64::of(old).max(i64::of(b)).bits(),
            ("min", _) => |old, b, _| old.min(b),
            ("max", _) => |old, b, _| old.max(b),
            ("inc", _) => |old, b, _| if old >= b { 0 } else { old + 1 },
            ("dec", _) => |old, b, _| if old == 0 || old > b { b } else { old - 1 },
            ("exch", _) => |_, b, _| b,
            _ => |old, b, c| if old == b { c } else { old },
        };
        let (address, b, c) = match (operation, operands) {
            ("cas", [address, b, c]) => (address, b, c),
            (_, [address, b]) if operation != "cas" => (address, b, b),
            _ => return None,
        };
        let (base, offset) = self.address(address)?;
        let (b, c, small) = (self.read(b, of)?, self.read(c, of)?, self.value_within(of));
        let (operands, unit) = match small {
            Some(small) => ([small.address, self.out_of_word(small, b, of), self.out_of_word(small, c, of)], small.of),
            None => ([self.displace(base, offset.into()), b, c], of),
        };
        let commutes = !of.is_float() && OPERATIONS[..6].contains(&operation);
        let immediates = [
            match operation {
                "cas" => atomic::COMPARE_AND_SWAP,
                "add" if commutes => atomic::ADDS,
                "inc" if self.body().definition.syntax.name.contains("accscope_last_gang") => atomic::COUNTS_GANGS,
                _ => 0,
            },
            0,
        ];
        self.may_hold_lock |= matches!(operation, "cas" | "exch");
        self.start_restartable();
        let site = Some(self.site(Operation::Atomic, unit.bytes()));
        let old = self.push(
            Inst {
                function,
                immediates,
                site,
                ..Inst::new(by_width!(Atomic, unit), Role::Atomic { commutes }, &operands)
            },
            class_of(unit),
        );
        let old = small.map_or(old, |small| self.in_word(small, old, of));
        self.write_part(to, old, of).map(|()| Category::Atomic)
    }
}

/// `atom.add.f32` treats subnormals as zeros.
fn flushed(value: f32) -> f32 {
    if value.is_subnormal() { 0f32.copysign(value) } else { value }
}
