//! Builds a kernel's argument block from GCC's list of the variables that the region uses.
//!
//! The block starts with one device address for each variable. Values, descriptors and pointers follow in the same
//! block, made anew for each launch, so they never enter the present table and can never be stale.

use crate::Runtime;
use crate::construct::Construct;
use crate::host_memory::host_bytes;
use crate::present::Lookup;
use accscope_abi::Action;
use accscope_device::Arguments;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Data {
        to_device: bool,
        to_host: bool,
    },
    /// Data that must be present already.
    Present,
    /// The device address if there is one, else the host's.
    IfPresent,
    /// A copy of the bytes.
    Value,
    /// A Fortran descriptor: a copy, whose data pointer a `Pointer` then sets.
    Descriptor,
    /// The address of a pointer. `bytes` is the distance from its value to the data that is mapped.
    Pointer,
    /// `host` is the word itself.
    Word,
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub passing: Passing,
    pub host: u64,
    pub bytes: u64,
    pub alignment: usize,
}

#[derive(Clone, Copy)]
enum Address {
    Absolute(u64),
    InBlock(u64),
}

#[derive(Default)]
struct Block {
    arguments: Arguments,
    /// Host address, size and offset of each copy.
    copies: Vec<(u64, u64, u64)>,
}

impl Block {
    fn add_copy(&mut self, variable: &Variable, bytes: u64) -> u64 {
        let offset = self.arguments.bytes.len().next_multiple_of(variable.alignment.clamp(8, 256));
        self.arguments.bytes.resize(offset, 0);
        // SAFETY: GCC passes the address and size of a live variable.
        self.arguments.bytes.extend_from_slice(unsafe { host_bytes(variable.host, bytes) });
        self.copies.push((variable.host, bytes, offset as u64));
        offset as u64
    }

    fn offset_of(&self, host: u64) -> Option<u64> {
        let (start, _, offset) =
            self.copies.iter().rfind(|&&(start, bytes, _)| (start..start + bytes).contains(&host))?;
        Some(offset + host - start)
    }

    #[inline]
    fn set_word(&mut self, offset: u64, address: Address) {
        let (Address::Absolute(word) | Address::InBlock(word)) = address;
        self.arguments.bytes[offset as usize..][..8].copy_from_slice(&word.to_le_bytes());
        if matches!(address, Address::InBlock(_)) {
            self.arguments.relocations.push(offset as u32);
        }
    }
}

impl Runtime {
    /// GCC has no kind for some of what the front end means, so these stand in:
    ///
    /// | GCC lists | It means |
    /// |---|---|
    /// | `copyin` | `firstprivate`, which GCC lists so. Kernels have no `copyin` clause of their own. |
    /// | `no_create` of an array | That clause: an operand of the construct says so. |
    /// | `no_create` of a scalar | Its value, which in `kernels` is the device's if it is present. |
    pub fn as_meant(&self, open: &[Construct], variable: Variable) -> Variable {
        let Some(construct) = open.last() else { return variable };
        let operand = || construct.sections.iter().find(|it| it.base == variable.host && it.action != Action::Name);
        let entry = || self.present.containing(variable.host).filter(|it| variable.host + variable.bytes <= it.end());
        let is_value = match variable.passing {
            Passing::Data { to_device: true, to_host: false } => self.contained_object(open, &variable).is_none(),
            Passing::IfPresent if variable.bytes > 0 && !self.is_device_address(variable.host) => match operand() {
                Some(section) => section.shape.dimensions.is_empty() && entry().is_none(),
                // What the construct itself has mapped may hold a scalar only by chance.
                None => {
                    !construct.site.plan.uses_present_scalars || entry().is_none_or(|it| it.site == construct.site.id)
                }
            },
            _ => false,
        };
        Variable { passing: if is_value { Passing::Value } else { variable.passing }, ..variable }
    }

    /// Whether the region needs the variable mapped, and nothing has mapped it.
    pub fn is_unmapped(&self, variable: &Variable) -> bool {
        matches!(variable.passing, Passing::Data { .. } | Passing::Present)
            && variable.host != 0
            && variable.bytes != 0
            && self.present.lookup(variable.host, variable.bytes) == Lookup::Absent
            && !self.is_device_address(variable.host)
            && !self.is_pinned(variable.host)
    }

    /// The object's host address, if the variable is the container of one of the construct's polymorphic operands.
    pub fn contained_object(&self, open: &[Construct], variable: &Variable) -> Option<u64> {
        let sections = &open.last()?.sections;
        let mut objects = sections.iter().filter(|section| section.operand.is_some_and(|operand| operand.polymorphic));
        let is_candidate =
            variable.host != 0 && variable.bytes >= 16 && sections.iter().all(|it| it.base != variable.host);
        // SAFETY: GCC passes the address and size of a live variable.
        let first_word = || unsafe { (variable.host as *const u64).read_unaligned() };
        objects.find(|section| is_candidate && section.base == first_word()).map(|section| section.base)
    }

    /// Needs no mapping, as when a Fortran dummy array is named in `deviceptr`.
    pub fn is_device_address(&self, address: u64) -> bool {
        self.is_device_memory(address) || self.is_managed_address(address)
    }

    fn data_address(&self, open: &[Construct], host: u64, bytes: u64) -> Option<u64> {
        match self.present.lookup(host, bytes) {
            Lookup::Present(key) if bytes > 0 => Some(self.present[key].translate(host)),
            Lookup::Partial(key) => self.translate_pointer(open, host).or(Some(self.present[key].translate(host))),
            _ => self.translate_pointer(open, host),
        }
    }

    pub fn build_arguments(&self, open: &[Construct], variables: &[Variable]) -> Arguments {
        let mut block = Block::default();
        block.arguments.bytes.reserve(variables.len() * 48);
        block.arguments.relocations.reserve(variables.len() * 2);
        block.copies.reserve(variables.len());
        block.arguments.bytes.resize(variables.len() * 8, 0);
        // A pointer follows the data that it leads to, which may be present only from some later element on.
        let mut last_data = None;
        for (index, variable) in variables.iter().enumerate() {
            let Variable { host, bytes, .. } = *variable;
            let object = matches!(variable.passing, Passing::Data { .. })
                .then(|| self.contained_object(open, variable))
                .flatten();
            let address = match variable.passing {
                _ if host == 0 => Address::Absolute(0),
                Passing::Word => Address::Absolute(host),
                Passing::Data { .. } if object.is_some() => {
                    let object = object.unwrap_or_default();
                    let container = block.add_copy(variable, bytes);
                    block
                        .set_word(container, Address::Absolute(self.translate_pointer(open, object).unwrap_or(object)));
                    last_data = Some((host, Address::InBlock(container)));
                    Address::InBlock(container)
                }
                Passing::Value | Passing::Descriptor => Address::InBlock(block.add_copy(variable, bytes)),
                Passing::Data { .. } | Passing::Present | Passing::IfPresent => {
                    let address = Address::Absolute(self.data_address(open, host, bytes).unwrap_or(host));
                    last_data = Some((host, address));
                    address
                }
                Passing::Pointer => {
                    // SAFETY: GCC passes the address of a live pointer.
                    let target = unsafe { (host as *const u64).read_unaligned() }.wrapping_add(bytes);
                    let translated = match (last_data, block.offset_of(target)) {
                        (Some((data, address)), _) if data == target => address,
                        (_, Some(offset)) => Address::InBlock(offset),
                        _ => Address::Absolute(self.translate_pointer(open, target).unwrap_or(target)),
                    };
                    let slot = block.offset_of(host).unwrap_or_else(|| block.add_copy(variable, 8));
                    match translated {
                        Address::Absolute(device) => {
                            block.set_word(slot, Address::Absolute(device.wrapping_sub(bytes)))
                        }
                        Address::InBlock(offset) => block.set_word(slot, Address::InBlock(offset.wrapping_sub(bytes))),
                    }
                    Address::InBlock(slot)
                }
            };
            block.set_word(index as u64 * 8, address);
        }
        // A pointer may have been set twice.
        block.arguments.relocations.sort_unstable();
        block.arguments.relocations.dedup();
        block.arguments
    }
}
