//! Encodes the few forms of x86-64 instruction that `translate` needs.
//! <https://www.intel.com/content/www/us/en/developer/articles/technical/intel-sdm.html>, volume 2, chapter 2.

pub type Register = u8;

pub const RAX: Register = 0;
pub const RCX: Register = 1;
pub const RDX: Register = 2;
pub const RBX: Register = 3;
pub const RBP: Register = 5;
pub const RSI: Register = 6;
pub const RDI: Register = 7;
pub const R8: Register = 8;
pub const R9: Register = 9;
pub const R12: Register = 12;
pub const R13: Register = 13;
pub const R14: Register = 14;
pub const R15: Register = 15;

#[derive(Clone, Copy)]
pub enum Operand {
    Is(Register),
    /// Memory, at an offset from a register other than RSP and R12.
    At(Register, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Narrow,
    Wide,
}

/// An instruction of the form `register, operand`, by its opcode.
pub type Opcode = &'static [u8];

pub const ADD: Opcode = &[0x03];
pub const OR: Opcode = &[0x0b];
pub const AND: Opcode = &[0x23];
pub const SUBTRACT: Opcode = &[0x2b];
pub const XOR: Opcode = &[0x33];
pub const COMPARE: Opcode = &[0x3b];
pub const MULTIPLY: Opcode = &[0x0f, 0xaf];
pub const LOAD: Opcode = &[0x8b];
pub const LOAD_SIGNED: Opcode = &[0x63];
pub const LOAD_BYTE: Opcode = &[0x0f, 0xb6];
pub const COMPARE_BYTE: Opcode = &[0x3a];
// These go from the register to the operand.
pub const STORE: Opcode = &[0x89];
pub const ADD_TO: Opcode = &[0x01];
pub const OR_BYTE_TO: Opcode = &[0x08];

/// An instruction of the form `operand, constant`, by the digit that extends its opcode.
#[derive(Clone, Copy)]
pub enum WithConstant {
    Add = 0,
    And = 4,
    Compare = 7,
}

#[derive(Clone, Copy)]
pub enum Shift {
    Left = 4,
    Right = 5,
    RightSigned = 7,
}

#[derive(Clone, Copy)]
pub enum Condition {
    Below = 0x2,
    AboveOrEqual = 0x3,
    Equal = 0x4,
    NotEqual = 0x5,
    BelowOrEqual = 0x6,
    Above = 0x7,
    Unordered = 0xa,
    Less = 0xc,
    Greater = 0xf,
}

/// The prefix that a VEX instruction stands for.
#[derive(Clone, Copy)]
pub enum Prefix {
    None,
    X66,
    XF3,
    XF2,
}

#[derive(Clone, Copy)]
pub struct Label(usize);

#[derive(Default)]
pub struct Assembler {
    bytes: Vec<u8>,
    labels: Vec<usize>,
    /// The end of each jump, and its target.
    jumps: Vec<(usize, Label)>,
}

impl Assembler {
    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    /// Returns its offset.
    pub fn place(&mut self, label: Label) -> usize {
        self.labels[label.0] = self.bytes.len();
        self.bytes.len()
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (end, label) in self.jumps {
            let distance = self.labels[label.0].wrapping_sub(end) as u32;
            self.bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        self.bytes
    }

    fn operands(&mut self, register: Register, operand: Operand) {
        let fields = |mode: u8, other: Register| mode << 6 | (register & 7) << 3 | other & 7;
        match operand {
            Operand::Is(other) => self.bytes.push(fields(3, other)),
            Operand::At(base, offset @ ..128) => self.bytes.extend([fields(1, base), offset as u8]),
            Operand::At(base, offset) => {
                self.bytes.push(fields(2, base));
                self.bytes.extend((offset as u32).to_le_bytes());
            }
        }
    }

    pub fn op(&mut self, opcode: &[u8], size: Size, register: Register, operand: Operand) {
        let (Operand::Is(other) | Operand::At(other, _)) = operand;
        let extension = u8::from(size == Size::Wide) << 3 | register >> 3 << 2 | other >> 3;
        self.bytes.extend((extension != 0).then_some(0x40 | extension));
        self.bytes.extend(opcode);
        self.operands(register, operand);
    }

    /// A scalar AVX instruction. Where it has a middle operand, that is XMM0. `opcode` starts with the number of its map.
    pub fn float(&mut self, prefix: Prefix, size: Size, opcode: [u8; 2], register: Register, operand: Operand) {
        let (Operand::Is(other) | Operand::At(other, _)) = operand;
        let wide = u8::from(size == Size::Wide) << 7;
        self.bytes.extend([0xc4, 0xe0 ^ other >> 3 << 5 | opcode[0], wide | 0x78 | prefix as u8, opcode[1]]);
        self.operands(register, operand);
    }

    pub fn with_constant(&mut self, operation: WithConstant, size: Size, operand: Operand, constant: i32) {
        let small = i8::try_from(constant).is_ok();
        self.op(&[if small { 0x83 } else { 0x81 }], size, operation as u8, operand);
        self.bytes.extend(&constant.to_le_bytes()[..if small { 1 } else { 4 }]);
    }

    /// By CL, if no distance is given.
    pub fn shift(&mut self, shift: Shift, size: Size, register: Register, distance: Option<u8>) {
        self.op(&[if distance.is_some() { 0xc1 } else { 0xd3 }], size, shift as u8, Operand::Is(register));
        self.bytes.extend(distance);
    }

    /// Leaves the flags alone.
    pub fn constant(&mut self, register: Register, constant: u64) {
        let wide = constant > u32::MAX.into();
        self.bytes.extend([0x40 | u8::from(wide) << 3 | register >> 3, 0xb8 | register & 7]);
        self.bytes.extend(&constant.to_le_bytes()[..if wide { 8 } else { 4 }]);
    }

    pub fn clear(&mut self, operand: Operand) {
        self.op(&[0xc7], Size::Wide, 0, operand);
        self.bytes.extend([0; 4]);
    }

    pub fn load_if(&mut self, condition: Condition, size: Size, register: Register, operand: Operand) {
        self.op(&[0x0f, 0x40 | condition as u8], size, register, operand);
    }

    /// The low byte of one of the first four registers.
    pub fn set_if(&mut self, condition: Condition, register: Register) {
        self.op(&[0x0f, 0x90 | condition as u8], Size::Narrow, 0, Operand::Is(register));
    }

    pub fn jump_if(&mut self, condition: Condition, to: Label) {
        self.bytes.extend([0x0f, 0x80 | condition as u8, 0, 0, 0, 0]);
        self.jumps.push((self.bytes.len(), to));
    }

    pub fn jump(&mut self, to: Label) {
        self.bytes.extend([0xe9, 0, 0, 0, 0]);
        self.jumps.push((self.bytes.len(), to));
    }

    pub fn jump_through(&mut self, register: Register) {
        self.op(&[0xff], Size::Narrow, 4, Operand::Is(register));
    }

    pub fn call_through(&mut self, register: Register) {
        self.op(&[0xff], Size::Narrow, 2, Operand::Is(register));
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
