//! Names for the blocks that one allocator maps. To it they are all `ptr`; they are called what their users call them.
//!
//! Each block that `enter data` or a call maps gets a name of its own in the trace, spelled as its clause spells it. Once a
//! site holds two blocks at a time, it is an allocator, and their names are spelled anew.

use crate::section::Section;
use crate::{Result, Runtime};
use accscope_abi::{Directive, root};
use accscope_trace::{NameId, SiteId, StackFrame, StackId};
use rustc_hash::FxHashMap;

/// More blocks that are mapped from one line are taken to be the parts of one array.
const MOST_FROM_ONE_LINE: usize = 16;

/// The site that maps a block, and what it calls it.
type Origin = (SiteId, NameId);

struct Block {
    origin: Origin,
    stack: StackId,
    /// The best name that a user has had for it, after how good it is.
    alias: Option<(u8, NameId)>,
}

#[derive(Default)]
struct Family {
    /// By the stack that mapped them: each one's host address, and its name.
    blocks: FxHashMap<StackId, Vec<(u64, NameId)>>,
    present: u32,
    is_allocator: bool,
}

#[derive(Default)]
pub struct BlockNames {
    blocks: FxHashMap<NameId, Block>,
    families: FxHashMap<Origin, Family>,
}

impl BlockNames {
    /// The name for an event on a block, which its clause calls `written`.
    #[inline]
    pub fn shown(&self, block: NameId, written: NameId) -> NameId {
        let is_allocated = |it: &Block| self.families[&it.origin].is_allocator;
        if self.blocks.get(&block).is_some_and(is_allocated) { block } else { written }
    }

    pub fn forget(&mut self, block: NameId) {
        if let Some(family) = self.blocks.get(&block).and_then(|it| self.families.get_mut(&it.origin)) {
            family.present = family.present.saturating_sub(1);
        }
    }
}

/// The innermost frame that tells a stack from all the others.
fn telling_frame<'a>(own: &'a [StackFrame], all: &[Vec<StackFrame>]) -> Option<&'a StackFrame> {
    let shared = |other: &Vec<StackFrame>| own.iter().zip(other).take_while(|(own, other)| own == other).count();
    own.get(all.iter().filter(|other| *other != own).map(shared).max()?)
}

impl Runtime {
    /// The section is about to be mapped for good.
    pub fn name_block(&mut self, section: &mut Section) -> Result<()> {
        if section.operand.is_some_and(|it| it.pointer_table || it.text.contains("][")) || !self.recorder.is_tracing() {
            return Ok(());
        }
        let (origin, stack) = ((self.recorder.site, section.variable), self.recorder.open_stack());
        let family = self.block_names.families.entry(origin).or_default();
        let of_line = family.blocks.entry(stack).or_default();
        section.variable = match of_line.iter().find(|(host, _)| *host == section.host) {
            Some(&(_, name)) => name,
            None if of_line.len() == MOST_FROM_ONE_LINE => return Ok(()),
            None => {
                let name = self.recorder.copy_name(origin.1)?;
                of_line.push((section.host, name));
                self.block_names.blocks.insert(name, Block { origin, stack, alias: None });
                name
            }
        };
        family.present += 1;
        if family.present < 2 || std::mem::replace(&mut family.is_allocator, true) {
            return Ok(());
        }
        let known = Vec::from_iter(family.blocks.values().flatten().map(|&(_, name)| name));
        known.into_iter().try_for_each(|name| self.adopt_alias(name))
    }

    /// The running directive has this name for the data at a host address.
    #[inline]
    pub fn offer_name(&mut self, directive: Directive, host: u64, name: NameId) -> Result<()> {
        let entry = (!self.block_names.blocks.is_empty()).then(|| self.present.for_pointer(host)).flatten();
        let Some((id, block)) =
            entry.and_then(|it| Some((it.variable, self.block_names.blocks.get_mut(&it.variable)?)))
        else {
            return Ok(());
        };
        if block.alias.is_some_and(|(_, known)| known == name) {
            return Ok(());
        }
        let (text, is_new) = (self.recorder.name_of(name), name != block.origin.1);
        // A kernel's own word for it is better than that of a helper that updates any block.
        let worth = 4 * u8::from(is_new && root(text) != text)
            + 2 * u8::from(directive == Directive::Compute)
            + u8::from(is_new);
        if worth == 0 || text.starts_with('(') || block.alias.is_some_and(|(known, _)| known >= worth) {
            return Ok(());
        }
        block.alias = Some((worth, name));
        self.adopt_alias(id)
    }

    fn adopt_alias(&mut self, id: NameId) -> Result<()> {
        let Block { origin, alias, .. } = self.block_names.blocks[&id];
        let is_member = |name| root(self.recorder.name_of(name)) != self.recorder.name_of(name);
        let is_better = |&(_, alias): &(u8, NameId)| match is_member(origin.1) {
            true => self.block_names.families[&origin].is_allocator && is_member(alias),
            false => {
                self.block_names.families[&origin].is_allocator
                    || is_member(alias)
                    || self.recorder.name_of(alias) == "this"
            }
        };
        alias.filter(is_better).map_or(Ok(()), |(_, alias)| self.rename(id, self.recorder.name_of(alias).into()))
    }

    fn rename(&mut self, id: NameId, text: String) -> Result<()> {
        self.recorder.rename(id, &text)?;
        self.on_each_device(|runtime| {
            let known = runtime.checker.as_mut().and_then(|checker| checker.program.names.get_mut(id.0 as usize));
            known.into_iter().for_each(|name| name.clone_from(&text));
            Ok(())
        })
    }

    /// At the end, the blocks of an allocator that have no name of their own are told apart by who asked for them.
    /// Those that nobody has named go first, since the last findings may speak of them.
    pub fn settle_block_names(&mut self, are_named: bool) -> Result<()> {
        let mut renamed = Vec::new();
        for family in self.block_names.families.values().filter(|it| it.is_allocator && it.blocks.len() > 1) {
            let ids = Vec::from_iter(family.blocks.values().flatten().map(|&(_, id)| id));
            let stacks = Vec::from_iter(family.blocks.keys().map(|&stack| self.recorder.frames(stack)));
            for &id in ids.iter().filter(|id| self.block_names.blocks[id].alias.is_some() == are_named) {
                let (stack, text) = (self.block_names.blocks[&id].stack, self.recorder.name_of(id));
                let has_twin =
                    |it: &NameId| self.block_names.blocks[it].stack != stack && self.recorder.name_of(*it) == text;
                let Some(caller) = telling_frame(&self.recorder.frames(stack), &stacks).cloned() else { continue };
                let from = format!(
                    "(from {}:{})",
                    caller.location.file.rsplit('/').next().unwrap_or_default(),
                    caller.location.line
                );
                match are_named {
                    false => renamed.push((id, from)),
                    true => renamed.extend(ids.iter().any(has_twin).then(|| (id, format!("{text} {from}")))),
                }
            }
        }
        renamed.sort();
        renamed.into_iter().try_for_each(|(id, text)| self.rename(id, text))
    }
}
