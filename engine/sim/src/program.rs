//! Links PTX modules. Variables get their memory at once; a function is compiled when it is first called.

use crate::compile::{Code, compile};
use crate::jit::Tiering;
use crate::memory::{Block, FUNCTIONS, Kind, Memory};
use crate::sites::Sites;
use accscope_device::{DeviceAddress, Error, ImageId, Result};
use accscope_ptx::{Datum, Function, Linkage, Module, Space, Statement, Variable};
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};

pub const BROADCAST_BUFFER: &str = "__oacc_bcast";
/// How the names of GCC's own shared variables, and of the front end's, begin.
const EXCHANGE_BUFFERS: [&str; 4] = [BROADCAST_BUFFER, "__worker_red", "__vector_red", "accscope_"];
const MOST_SHARED_BYTES: u64 = 16 << 20;
const FUNCTION_SPACING: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionId(pub u32);

#[derive(Clone, Copy)]
pub enum Symbol {
    Function(FunctionId),
    /// A shared variable lies at `offset` in the gang's shared memory.
    Variable {
        address: DeviceAddress,
        bytes: u64,
        kind: Kind,
        offset: u32,
    },
}

impl Symbol {
    pub fn address(self) -> DeviceAddress {
        match self {
            Self::Function(function) => FUNCTIONS + u64::from(function.0) * FUNCTION_SPACING,
            Self::Variable { address, .. } => address,
        }
    }
}

type Symbols = FxHashMap<&'static str, (Symbol, Linkage)>;

/// One module, linked.
pub struct Unit {
    image: usize,
    is_library: bool,
    private: Symbols,
    /// Empty for libraries.
    pub files: FxHashMap<u32, Arc<str>>,
}

pub struct Definition {
    pub syntax: Function<'static>,
    pub unit: usize,
    /// The variables in its body that outlive a call, by where their names are in the text.
    pub statics: FxHashMap<usize, Symbol>,
    code: OnceLock<Arc<Code>>,
}

/// Everything that has been loaded.
#[derive(Default)]
pub struct Program {
    /// What the modules of each image export.
    images: Vec<Symbols>,
    pub units: Vec<Unit>,
    functions: Vec<Definition>,
    /// Of all shared variables together.
    pub shared_bytes: u32,
    pub sites: Sites,
    pub tiering: Tiering,
}

impl Program {
    pub fn link(&mut self, texts: &[&'static str], memory: &Memory) -> Result<ImageId> {
        let image = self.images.len();
        self.images.push(Symbols::default());
        let mut initialised = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            let module = Module::index(text);
            if let Some(invalid) = module.invalid.first() {
                let excerpt: String = invalid.chars().take(80).collect();
                return Err(Error::Unsupported(format!("the simulator cannot read this PTX: `{excerpt}`")));
            }
            // GCC puts the program's own code first.
            let is_library = index > 0 && !module.functions.iter().any(|function| function.is_kernel);
            let files = module.files.into_iter().filter(|(_, name)| !is_library && !name.starts_with('<'));
            let unit = self.units.len();
            self.units.push(Unit {
                image,
                is_library,
                private: Symbols::default(),
                files: files.map(|(key, name)| (key, name.into())).collect(),
            });
            for syntax in module.functions {
                self.define(
                    unit,
                    syntax.name,
                    syntax.linkage,
                    Symbol::Function(FunctionId(self.functions.len() as u32)),
                );
                let statics = self.place_statics(&syntax, memory)?;
                self.functions.push(Definition { syntax, unit, statics, code: OnceLock::new() });
            }
            for variable in module.variables.into_iter().filter(|variable| variable.linkage != Linkage::External) {
                let data = variable
                    .data()
                    .ok_or_else(|| unsupported(&variable, "the simulator cannot read its initial value"))?;
                let bytes = variable.bytes().max(data.len() as u64 * u64::from(variable.element.bytes()));
                let symbol = self.place(&variable, bytes, memory)?;
                memory.bind(symbol.address(), Block { is_library, ..memory.block(symbol.address()) });
                self.define(unit, variable.name, variable.linkage, symbol);
                initialised.push((unit, symbol.address(), variable, data));
            }
        }
        for (unit, address, variable, data) in initialised {
            self.initialise(unit, address, &variable, &data, memory)?;
        }
        Ok(ImageId(image as u32))
    }

    fn define(&mut self, unit: usize, name: &'static str, linkage: Linkage, symbol: Symbol) {
        let unit = &mut self.units[unit];
        let symbols = if linkage == Linkage::Private { &mut unit.private } else { &mut self.images[unit.image] };
        let entry = symbols.entry(name).or_insert((symbol, linkage));
        if entry.1 == Linkage::Weak && linkage == Linkage::Visible {
            *entry = (symbol, linkage);
        }
    }

    fn place_statics(&mut self, function: &Function, memory: &Memory) -> Result<FxHashMap<usize, Symbol>> {
        let mut statics = FxHashMap::default();
        if function.body.contains(".shared ") {
            for statement in function.statements() {
                if let Statement::Declaration(variable @ Variable { space: Space::Shared, .. }) = statement {
                    statics.insert(variable.name.as_ptr().addr(), self.place(&variable, variable.bytes(), memory)?);
                }
            }
        }
        Ok(statics)
    }

    fn place(&mut self, variable: &Variable, bytes: u64, memory: &Memory) -> Result<Symbol> {
        let kind = match variable.space {
            Space::Global => Kind::Global,
            Space::Constant => Kind::Fixed,
            Space::Shared if EXCHANGE_BUFFERS.iter().any(|prefix| variable.name.starts_with(prefix)) => Kind::Exchange,
            Space::Shared => Kind::Shared,
            _ => return Err(unsupported(variable, "it cannot be declared outside a function")),
        };
        if kind.is_global() {
            return Ok(Symbol::Variable { address: memory.allocate(bytes, kind)?, bytes, kind, offset: 0 });
        }
        let offset = self.shared_bytes.next_multiple_of(16);
        let end = bytes.saturating_add(offset.into());
        if end > MOST_SHARED_BYTES {
            return Err(unsupported(variable, "it is far larger than a GPU's shared memory"));
        }
        self.shared_bytes = end as u32;
        let block = Block { host: std::ptr::without_provenance_mut(offset as usize), bytes, kind, ..Block::NONE };
        Ok(Symbol::Variable { address: memory.insert(block, None)?, bytes, kind, offset })
    }

    fn initialise(
        &self,
        unit: usize,
        address: u64,
        variable: &Variable,
        data: &[Datum],
        memory: &Memory,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        for datum in data {
            let bits = match *datum {
                Datum::Literal(literal) => literal.bits_as(variable.element),
                // An undefined weak symbol is null.
                Datum::Address { symbol, offset, mask } => {
                    (self.resolve(unit, symbol).map_or(0, Symbol::address).wrapping_add_signed(offset) & mask)
                        >> mask.trailing_zeros()
                }
            };
            bytes.extend(&bits.to_le_bytes()[..variable.element.bytes().into()]);
        }
        if !bytes.is_empty() {
            let to = memory
                .range(address, bytes.len() as u64)
                .ok_or_else(|| unsupported(variable, "it cannot have an initial value"))?;
            // SAFETY: `range` checked the bounds.
            unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }

    /// A name as one module sees it.
    pub fn resolve(&self, unit: usize, name: &str) -> Option<Symbol> {
        let unit = &self.units[unit];
        unit.private.get(name).or_else(|| self.images[unit.image].get(name)).map(|&(symbol, _)| symbol)
    }

    /// A name as the host sees it, which includes private ones.
    pub fn find(&self, image: ImageId, name: &str) -> Option<Symbol> {
        let image = image.0 as usize;
        let private = self.units.iter().filter(|unit| unit.image == image).map(|unit| &unit.private);
        self.images
            .get(image)
            .into_iter()
            .chain(private)
            .find_map(|symbols| symbols.get(name))
            .map(|&(symbol, _)| symbol)
    }

    pub fn function_at(&self, address: DeviceAddress) -> Option<FunctionId> {
        let offset = address.checked_sub(FUNCTIONS).filter(|offset| offset.is_multiple_of(FUNCTION_SPACING))?;
        let number = u32::try_from(offset / FUNCTION_SPACING).ok()?;
        self.definition(FunctionId(number)).is_some_and(|found| !found.syntax.is_kernel).then_some(FunctionId(number))
    }

    pub fn definition(&self, function: FunctionId) -> Option<&Definition> {
        self.functions.get(function.0 as usize)
    }

    /// A mathematical function of a library: it takes a real number, and nothing that could be a pointer.
    pub fn is_self_contained(&self, function: FunctionId) -> bool {
        let Definition { syntax, unit, .. } = &self.functions[function.0 as usize];
        let types = || syntax.parameters.iter().map(|parameter| parameter.element);
        self.units[*unit].is_library
            && types().any(|of| of.is_float())
            && types().all(|of| of.is_float() || of.bits() <= 32)
    }

    pub fn code(&self, function: FunctionId) -> &Arc<Code> {
        let definition = &self.functions[function.0 as usize];
        definition.code.get_or_init(|| Arc::new(compile(self, function, definition)))
    }
}

fn unsupported(variable: &Variable, why: &str) -> Error {
    Error::Unsupported(format!("the PTX variable `{}` cannot be loaded: {why}", variable.name))
}
