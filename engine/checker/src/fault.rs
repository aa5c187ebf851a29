//! Says what a device fault means: whose bounds were passed, which pointer was never attached, what filled the heap.

use crate::Checker;

use crate::host::HostStack;
use crate::memory::{Block, Mapping};
use crate::naming::Statement;
use accscope_abi::root;
use accscope_device::{Fault, FaultKind};
use accscope_findings::{BadAddress, HeapShortage, HostPointer, PointerSource};
use accscope_trace::{Finding, Location, NameId};

/// The simulator leaves at least this much room around each block.
const BLOCK_REACH: u64 = 1 << 36;
const HOST_ADDRESSES: std::ops::Range<u64> = 1 << 22..1 << 47;
/// How far past a pointer's value an access through it is taken to lie.
const POINTER_REACH: u64 = 1 << 32;
/// Pointers are looked for in this much of each mapping.
const SEARCHED_BYTES: u64 = 1 << 20;

fn distance(block: &Block, address: u64) -> u64 {
    block.address.saturating_sub(address).max(address.saturating_sub(block.range().end))
}

impl Checker {
    /// A region is given a pointer whose target is not present. That is wrong only if the device follows it.
    pub fn pass_host_pointer(&mut self, pointer: u64, name: NameId) {
        self.untranslated.insert(name, (pointer, self.now.site));
    }

    /// `None` where there is no more to say than the fault itself does.
    pub fn explain(&self, fault: &Fault) -> Option<Finding> {
        let in_source = fault.stack.iter().find_map(|location| self.program.in_source(location));
        let region = self.program.location(self.now.site);
        let at = in_source.unwrap_or_else(|| region.clone());
        let statement = Statement::at(&self.program, &at, self.now.site);
        Some(self.sharpen(match fault.kind {
            FaultKind::BadAddress { address, write, .. } => {
                let finding = self.bad_address(address, write, at, &statement);
                match self.wrong_value.as_ref().filter(|_| finding.kind == accscope_trace::FindingKind::OutOfBounds) {
                    Some(variable) => {
                        Finding { help: accscope_findings::help_after_wrong_value(&finding, variable), ..finding }
                    }
                    None => finding,
                }
            }
            FaultKind::HeapOverflow { request, ref needed_bytes, is_certain } => {
                let (name, at) = self.program.allocation(at);
                HeapShortage::Overflow { name, request, needed: needed_bytes.clone(), is_certain, region, at }.into()
            }
            FaultKind::OutsidePrivate { write } => {
                let name = statement.private_variable(write).unwrap_or_default();
                BadAddress::OutsidePrivate { name, writes: write, at }.into()
            }
            FaultKind::Other(_) | FaultKind::Unsupported(_) => return None,
        }))
    }

    /// Host code has been refused an address, which is one of `suspects`, the likeliest first.
    pub fn host_crashed(&mut self, mut suspects: impl Iterator<Item = u64>, stack: HostStack) {
        let Some(&block) = suspects.find_map(|address| self.memory.block(address)) else { return };
        let (name, made_at) = (self.program.name(block.name), self.program.location(block.site));
        let at = self.lines.locate(stack, &self.program).unwrap_or(made_at.clone());
        let finding = BadAddress::OnHost { name, purpose: block.purpose, made_at, at }.into();
        self.report(Finding { site: Some(block.site), ..finding });
    }

    fn bad_address(&self, address: u64, writes: bool, at: Location, statement: &Statement) -> Finding {
        let (program, blocks) = (&self.program, &self.memory.blocks);
        let live = blocks.range(..=address).next_back().into_iter().chain(blocks.range(address..).next());
        let released = self.memory.released.iter().rev().map(|released| (&released.block, Some(released.site)));
        let candidates = live.map(|(_, block)| (block, None)).chain(released);
        let nearest = candidates.filter(|(block, _)| distance(block, address) < BLOCK_REACH);
        let pointer = || statement.pointer(writes, None, &|_| false);
        Finding::from(match nearest.min_by_key(|(block, _)| distance(block, address)) {
            Some((block, Some(_))) if let Some(slot) = self.stale_attachment_to(block.range()) => {
                return self.stale_attachment(slot, at);
            }
            Some((block, Some(site))) => {
                let [made_at, released_at] = [block.site, site].map(|site| program.location(site));
                BadAddress::Released { name: program.name(block.name), writes, made_at, released_at, at }
            }
            Some((block, None)) => self.overrun(block, address, writes, at),
            None if crate::host::is_virtual_table(address) => {
                let holder = self.holder(address).map(|(_, holder)| holder);
                let name = holder.map_or("", |it| program.name(it.variable.name));
                BadAddress::VirtualCall { name, copied_at: holder.map(|it| program.location(it.site)), at }
            }
            None if HOST_ADDRESSES.contains(&address) => {
                return self.host_pointer(address, writes, at, statement).into();
            }
            None if address.wrapping_add(HOST_ADDRESSES.start) < 2 * HOST_ADDRESSES.start => {
                BadAddress::Null { name: pointer().unwrap_or_default(), writes, at }
            }
            None => {
                let name = statement.private_variable(writes).or_else(pointer).unwrap_or_default();
                BadAddress::Wild { name, writes, at }
            }
        })
    }

    fn overrun(&self, block: &Block, address: u64, writes: bool, at: Location) -> BadAddress<'_> {
        let (variable, start, bytes, site) = self.memory.describe(block.address, block.name);
        let name = self.program.name(variable.name);
        // An access may start inside the block and end outside it.
        let address = if block.range().contains(&address) { block.range().end } else { address };
        let element =
            |offset: u64| variable.element(name, offset as i64, if variable.is_scalar(bytes) { 0 } else { bytes });
        let elements = [address.wrapping_sub(start), 0, bytes - 1].map(element);
        let made_at = self.program.location(site);
        BadAddress::Overrun { name, writes, elements, purpose: block.purpose, bytes, made_at, at }
    }

    pub(crate) fn mapping_named(&self, name: &str) -> Option<&Mapping> {
        self.memory.mappings.values().find(|mapping| self.program.name(mapping.variable.name) == name)
    }

    /// The mapping whose device copy holds the nearest pointer at or below a host address, and how far below.
    fn holder(&self, address: u64) -> Option<(u64, &Mapping)> {
        let nearest = |mapping: &Mapping| {
            let contents = self.memory.contents(mapping.device..mapping.device + mapping.bytes.min(SEARCHED_BYTES));
            let words = contents.as_chunks().0.iter().map(|word| address.wrapping_sub(u64::from_le_bytes(*word)));
            words.min().filter(|&distance| distance < POINTER_REACH.min(address / 2))
        };
        let holders = self.memory.mappings.values().filter_map(|mapping| Some((nearest(mapping)?, mapping)));
        holders.min_by_key(|&(distance, _)| distance)
    }

    /// The same for the pointers that this region was given.
    fn argument(&self, address: u64) -> Option<(u64, &str)> {
        let passed = self.untranslated.iter().filter(|(_, (_, site))| *site == self.now.site);
        let distances = passed.map(|(&name, &(pointer, _))| (address.wrapping_sub(pointer), self.program.name(name)));
        distances.filter(|&(distance, _)| distance < POINTER_REACH).min()
    }

    fn host_pointer(&self, address: u64, writes: bool, at: Location, statement: &Statement) -> HostPointer<'_> {
        let name_of = |mapping: &Mapping| self.program.name(mapping.variable.name);
        let (held, passed) = (self.holder(address), self.argument(address));
        let argument = passed.filter(|passed| held.is_none_or(|held| passed.0 < held.0)).map(|(_, name)| name);
        let holder = held.filter(|_| argument.is_none()).map(|(_, holder)| holder);
        let (parent, mut target) = (holder.map(name_of), self.memory.mappings_of_host(address..address + 1).next());
        // Of several members that were not attached, the user looks at the line's first, whichever GCC loads first.
        let is_unattached = |member: &&Mapping| self.holder(member.host).is_some_and(|(distance, _)| distance == 0);
        if target.is_some_and(|target| root(name_of(target)) != name_of(target)) {
            target = statement.members().filter_map(|name| self.mapping_named(name)).find(is_unattached).or(target);
        }
        let member = target.map(name_of).filter(|&name| root(name) != name);
        let on_line = || statement.pointer(writes, parent, &|name| self.mapping_named(name).is_some());
        let name = member.or(argument).or_else(on_line).or(target.map(name_of)).or(parent).unwrap_or_default();
        let source = match holder {
            Some(holder) => PointerSource::Member {
                parent: name_of(holder),
                is_scalar: holder.variable.is_scalar(holder.bytes),
                mapped_at: self.program.location(holder.site),
                follows_target: target.is_some_and(|target| target.device <= holder.device),
            },
            None if statement.is_device_pointer(name) => PointerSource::DevicePointerClause,
            None => PointerSource::Argument,
        };
        HostPointer { name, writes, source, target_mapped_at: target.map(|it| self.program.location(it.site)), at }
    }
}
