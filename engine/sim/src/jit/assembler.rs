//! Encodes the forms of x86-64 instruction that the emitter needs.
//! <https://www.intel.com/content/www/us/en/developer/articles/technical/intel-sdm.html>, volume 2, chapter 2.

use crate::exec::lanes::Class::{self, Narrow, Wide};

/// A general or a vector register, as the instruction has it.
pub type Register = u8;
pub const RAX: Register = 0;
pub const RCX: Register = 1;
pub const RDX: Register = 2;
pub const RBX: Register = 3;
pub const RSP: Register = 4;
pub const RBP: Register = 5;
pub const RSI: Register = 6;
pub const RDI: Register = 7;
pub const R8: Register = 8;
pub const R9: Register = 9;
pub const R12: Register = 12;
pub const R13: Register = 13;
pub const R14: Register = 14;
pub const R15: Register = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Is(Register),
    /// Memory, at an offset from a register.
    At(Register, usize),
    /// Likewise, plus so many bytes times one of the first eight registers.
    Indexed(Register, usize, usize, Register),
}

/// An instruction of the form `register, operand`, by its opcode.
pub type Encoding = &'static [u8];
pub const ADD: Encoding = &[0x03];
pub const OR: Encoding = &[0x0b];
pub const AND: Encoding = &[0x23];
pub const SUBTRACT: Encoding = &[0x2b];
pub const XOR: Encoding = &[0x33];
pub const COMPARE: Encoding = &[0x3b];
pub const MULTIPLY: Encoding = &[0x0f, 0xaf];
pub const LOAD: Encoding = &[0x8b];
pub const LOAD_ADDRESS: Encoding = &[0x8d];
pub const LOAD_SIGNED: Encoding = &[0x63];
pub const LOAD_BYTE: Encoding = &[0x0f, 0xb6];
pub const LOAD_HALF: Encoding = &[0x0f, 0xb7];
pub const COMPARE_BYTE: Encoding = &[0x3a];
// These go from the register to the operand.
pub const STORE: Encoding = &[0x89];
pub const STORE_BYTE: Encoding = &[0x88];
pub const ADD_TO: Encoding = &[0x01];
pub const OR_BYTE_TO: Encoding = &[0x08];
pub const OR_TO: Encoding = &[0x09];

#[derive(Clone, Copy)]
pub enum Shift {
    Left = 4,
    Right = 5,
    RightSigned = 7,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Condition(u8);

impl Condition {
    pub const BELOW: Self = Self(0x2);
    pub const EQUAL: Self = Self(0x4);
    pub const ABOVE: Self = Self(0x7);
    pub const UNORDERED: Self = Self(0xa);
    pub const LESS: Self = Self(0xc);
    pub const GREATER: Self = Self(0xf);
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// An AVX instruction.
#[derive(Clone, Copy)]
pub struct Vex {
    /// 0 for none, and 1, 2 and 3 for `66`, `F3` and `F2`.
    pub prefix: u8,
    /// 1, 2 and 3 for `0F`, `0F 38` and `0F 3A`.
    pub map: u8,
    pub opcode: u8,
    pub is_wide: bool,
    /// It works on 256 bits.
    pub is_long: bool,
}

impl Vex {
    pub const LOAD: Self = Self::new(2, 1, 0x6f);
    pub const STORE: Self = Self::new(2, 1, 0x7f);
    pub const XOR: Self = Self::new(1, 1, 0xef);

    pub const fn new(prefix: u8, map: u8, opcode: u8) -> Self {
        Self { prefix, map, opcode, is_wide: false, is_long: false }
    }

    pub const fn long(self, is_long: bool) -> Self {
        Self { is_long, ..self }
    }

    pub const fn wide(self, is_wide: bool) -> Self {
        Self { is_wide, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(usize);

#[derive(Default)]
pub struct Assembler {
    bytes: Vec<u8>,
    labels: Vec<usize>,
    /// The end of each jump, and its target.
    jumps: Vec<(usize, Label)>,
    /// The last instruction, if it is a jump that no label follows.
    last_jump: Option<(usize, Label)>,
}

impl Assembler {
    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    /// Returns its offset.
    pub fn place(&mut self, label: Label) -> usize {
        if self.last_jump.take() == Some((self.bytes.len(), label)) {
            self.bytes.truncate(self.bytes.len() - 5);
            self.jumps.pop();
        }
        self.labels[label.0] = self.bytes.len();
        self.bytes.len()
    }

    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.place(label);
        label
    }

    pub fn offset(&self, label: Label) -> usize {
        self.labels[label.0]
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (end, label) in self.jumps {
            let distance = self.labels[label.0].wrapping_sub(end) as u32;
            self.bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        self.bytes
    }

    fn operands(&mut self, register: Register, operand: Operand) {
        let fields = |mode: u8, middle: u8, last: u8| mode << 6 | (middle & 7) << 3 | last & 7;
        let (base, offset, scale, index) = match operand {
            Operand::Is(other) => return self.bytes.push(fields(3, register, other)),
            Operand::At(base, offset) => (base, offset as i32, 1, RSP),
            Operand::Indexed(base, offset, scale, index) => (base, offset as i32, scale, index),
        };
        let (mode, length) = if i8::try_from(offset).is_ok() { (1, 1) } else { (2, 4) };
        if index == RSP && base & 7 != RSP {
            self.bytes.push(fields(mode, register, base));
        } else {
            self.bytes.extend([fields(mode, register, RSP), fields(scale.ilog2() as u8, index, base)]);
        }
        self.bytes.extend(&offset.to_le_bytes()[..length]);
    }

    pub fn op(&mut self, encoding: &[u8], class: Class, register: Register, operand: Operand) {
        let (Operand::Is(other) | Operand::At(other, _) | Operand::Indexed(other, ..)) = operand;
        let extension = u8::from(class == Wide) << 3 | register >> 3 << 2 | other >> 3;
        self.bytes.extend((extension != 0).then_some(0x40 | extension));
        self.bytes.extend(encoding);
        self.operands(register, operand);
    }

    /// `middle` is 0 where the instruction has no such operand.
    pub fn vex(&mut self, vex: Vex, register: Register, middle: Register, operand: Operand) {
        let (Operand::Is(other) | Operand::At(other, _) | Operand::Indexed(other, ..)) = operand;
        let last = u8::from(vex.is_wide) << 7 | (!middle & 15) << 3 | u8::from(vex.is_long) << 2 | vex.prefix;
        self.bytes.extend([0xc4, 0xe0 ^ register >> 3 << 7 ^ other >> 3 << 5 | vex.map, last, vex.opcode]);
        self.operands(register, operand);
    }

    /// An immediate operand of the instruction before, or a prefix of the next.
    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    /// The form `operand, constant` of one of the first six encodings.
    pub fn with_constant(&mut self, encoding: Encoding, class: Class, operand: Operand, constant: i32) {
        let small = i8::try_from(constant).is_ok();
        self.op(&[if small { 0x83 } else { 0x81 }], class, encoding[0] >> 3, operand);
        self.bytes.extend(&constant.to_le_bytes()[..if small { 1 } else { 4 }]);
    }

    pub fn test(&mut self, register: Register, bits: u32) {
        self.op(&[0xf7], Narrow, 0, Operand::Is(register));
        self.bytes.extend(bits.to_le_bytes());
    }

    pub fn shift(&mut self, shift: Shift, class: Class, register: Register, distance: u8) {
        self.op(&[0xc1], class, shift as u8, Operand::Is(register));
        self.bytes.push(distance);
    }

    /// Leaves the flags alone.
    pub fn constant(&mut self, register: Register, constant: u64) {
        let wide = constant > u32::MAX.into();
        self.bytes.extend([0x40 | u8::from(wide) << 3 | register >> 3, 0xb8 | register & 7]);
        self.bytes.extend(&constant.to_le_bytes()[..if wide { 8 } else { 4 }]);
    }

    pub fn clear(&mut self, operand: Operand) {
        self.op(&[0xc7], Wide, 0, operand);
        self.bytes.extend([0; 4]);
    }

    pub fn load_if(&mut self, condition: Condition, class: Class, register: Register, operand: Operand) {
        self.op(&[0x0f, 0x40 | condition.0], class, register, operand);
    }

    /// The low byte of one of the first four registers.
    pub fn set_if(&mut self, condition: Condition, register: Register) {
        self.op(&[0x0f, 0x90 | condition.0], Narrow, 0, Operand::Is(register));
    }

    pub fn prefetch(&mut self, operand: Operand) {
        self.op(&[0x0f, 0x18], Narrow, 2, operand);
    }

    pub fn jump_if(&mut self, condition: Condition, to: Label) {
        self.bytes.extend([0x0f, 0x80 | condition.0, 0, 0, 0, 0]);
        self.jumps.push((self.bytes.len(), to));
    }

    pub fn jump(&mut self, to: Label) {
        self.bytes.extend([0xe9, 0, 0, 0, 0]);
        self.jumps.push((self.bytes.len(), to));
        self.last_jump = Some((self.bytes.len(), to));
    }

    pub fn jump_through(&mut self, register: Register) {
        self.op(&[0xff], Narrow, 4, Operand::Is(register));
    }

    /// Clears the upper halves of the vector registers first, which code without AVX needs to be fast.
    pub fn call(&mut self, function: *const ()) {
        self.clear_upper_halves();
        self.constant(RAX, function.expose_provenance() as u64);
        self.op(&[0xff], Narrow, 2, Operand::Is(RAX));
    }

    pub fn clear_upper_halves(&mut self) {
        self.bytes.extend([0xc5, 0xf8, 0x77]);
    }

    pub fn push(&mut self, register: Register) {
        self.bytes.extend([0x40 | register >> 3, 0x50 | register & 7]);
    }

    pub fn pop(&mut self, register: Register) {
        self.bytes.extend([0x40 | register >> 3, 0x58 | register & 7]);
    }

    pub fn leave(&mut self) {
        self.bytes.push(0xc3);
    }
}
