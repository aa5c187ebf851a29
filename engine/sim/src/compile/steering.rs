//! What steers a kernel: the values that decide which lanes make each access, and where. Two launches in which those
//! loads find the same bytes make the same accesses, whatever else they compute.
//!
//! A library function that is given no pointer, such as `pow`, is *self-contained*: it may go any way, since it reaches
//! only its own stack and tables.

use super::ir::{Callee, Exit, Form, Function, Inst, Reg, Role};
use super::provenance;
use crate::exec::atomics::atomic;
use crate::exec::lanes::Class;
use crate::program::Program;
use accscope_device::watch::{InstructionId, Operation, Source};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

type Node = u32;

/// A graph of what depends on what. Its nodes are the registers, the blocks, the sites, and then places in GCC's buffers.
pub struct Steering {
    needs: Vec<Vec<Node>>,
    /// Addresses, and the conditions that decide whether accesses are made, each with the site of its block.
    roots: Vec<(InstructionId, Node)>,
    first_site: Node,
    sites: Vec<Use>,
    /// The number that the program has given the first site.
    base: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Load,
    /// What it gives or does cannot be foreseen.
    Opaque,
    SelfContained,
    Other,
}

impl Steering {
    /// `None` for a kernel that lets a pointer to a shared buffer out of its registers.
    pub fn of(function: &Function, program: &Program) -> Option<Self> {
        let first_site = (function.registers.len() + function.blocks.len()) as Node;
        let sites = function.sites.iter().map(|it| if it.is_self_contained { Use::SelfContained } else { Use::Other });
        let needs = vec![Vec::new(); first_site as usize + function.sites.len()];
        let graph = Self { needs, roots: Vec::new(), first_site, sites: sites.collect(), base: 0 };
        let mut search = Search {
            function,
            graph,
            buffers: find_buffers(function)?,
            definitions: function.sole_definitions(),
            doomed: find_doomed(function),
            places: FxHashMap::default(),
        };
        let is_sensitive = search.follow_values(program)?;
        (0..function.blocks.len()).for_each(|block| search.follow_branch(block, &is_sensitive));
        Some(search.graph)
    }

    pub fn numbered_from(self, base: u32) -> Self {
        Self { base, ..self }
    }

    /// Whether a site's accesses are the same in launches that are steered alike.
    pub fn is_steered(&self, site: InstructionId) -> bool {
        self.sites.get(site.0.wrapping_sub(self.base) as usize).is_some_and(|&it| it != Use::SelfContained)
    }

    /// Visits each load that has steered a launch. `has_run` is asked of blocks, by their sites. `writers` gives the stores
    /// that a load may have read from, and `None` ends the search, as does a call, a `malloc` or a `printf`.
    pub fn visit_loads(
        &self,
        has_run: impl Fn(InstructionId) -> bool,
        mut writers: impl FnMut(InstructionId) -> Option<Vec<InstructionId>>,
    ) -> Option<()> {
        let roots = self.roots.iter().filter(|(block, _)| has_run(InstructionId(self.base + block.0)));
        let (mut pending, mut is_seen) = (Vec::from_iter(roots.map(|&(_, node)| node)), vec![false; self.needs.len()]);
        while let Some(node) = pending.pop() {
            if std::mem::replace(&mut is_seen[node as usize], true) {
                continue;
            }
            pending.extend(&self.needs[node as usize]);
            let site = node.wrapping_sub(self.first_site);
            match self.sites.get(site as usize) {
                Some(Use::Load) => {
                    let stores = writers(InstructionId(self.base + site))?;
                    pending.extend(stores.into_iter().map(|store| store.0 - self.base + self.first_site));
                }
                Some(Use::Opaque | Use::SelfContained) => return None,
                Some(Use::Other) | None => {}
            }
        }
        Some(())
    }
}

/// By register, a bit for each of the function's exchange buffers that it may point into.
fn find_buffers(function: &Function) -> Option<Vec<u64>> {
    let buffers = &function.exchanges.0;
    (buffers.len() <= u64::BITS as usize).then_some(())?;
    let own = |address: u64| {
        let holds = |(&start, place): (&u64, &std::ops::Range<u32>)| address.wrapping_sub(start) <= place.len() as u64;
        buffers.iter().position(holds).map_or(0, |index| 1 << index)
    };
    let mut found = Vec::from_iter(function.registers.iter().map(|it| it.constant.map_or(0, own)));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for inst in function.insts().filter(|inst| inst.role.is_pure() || matches!(inst.role, Role::Shuffle)) {
            if let Some(to) = inst.result.filter(|to| function.registers[to.index()].class != Class::Flag) {
                let all = inst.reads().fold(found[to.index()], |all, reg| all | found[reg.index()]);
                changed |= std::mem::replace(&mut found[to.index()], all) != all;
            }
        }
    }
    Some(found)
}

/// By block: whether it can only lead to a fault, which no later launch outlives.
fn find_doomed(function: &Function) -> Vec<bool> {
    let mut doomed = vec![false; function.blocks.len()];
    for (number, block) in function.blocks.iter().enumerate().rev() {
        doomed[number] = !matches!(block.exit, Exit::Finish) && block.exit.targets().all(|target| doomed[target]);
    }
    doomed
}

struct Search<'a> {
    function: &'a Function,
    graph: Steering,
    buffers: Vec<u64>,
    definitions: Vec<Option<Inst>>,
    doomed: Vec<bool>,
    /// By buffer, and in those for broadcasts by displacement too.
    places: FxHashMap<(u32, u32), Node>,
}

impl Search<'_> {
    fn block(&self, number: usize) -> Node {
        (self.function.registers.len() + number) as Node
    }

    fn need(&mut self, node: Node, others: impl IntoIterator<Item = Node>) {
        self.graph.needs[node as usize].extend(others);
    }

    fn steers(&mut self, block: usize, nodes: impl IntoIterator<Item = Node>) {
        let site = self.function.blocks[block].site;
        self.graph.roots.extend(nodes.into_iter().map(|node| (site, node)));
    }

    /// A launch that comes here cannot be repeated.
    fn refuse(&mut self, block: usize, site: InstructionId) {
        self.graph.sites[site.0 as usize] = Use::Opaque;
        self.steers(block, [self.graph.first_site + site.0]);
    }

    fn buffers_of(&self, access: &Inst) -> u64 {
        access.operands[0].map_or(0, |address| self.buffers[address.index()])
    }

    fn is_broadcast(&self, access: &Inst) -> bool {
        let buffers = self.buffers_of(access);
        let start = self.function.exchanges.0.keys().nth(buffers.trailing_zeros() as usize);
        buffers.is_power_of_two() && start.is_some_and(|start| self.function.broadcast_buffers.contains(start))
    }

    fn places_of(&mut self, access: &Inst) -> Vec<Node> {
        let (buffers, displacement) =
            (self.buffers_of(access), if self.is_broadcast(access) { access.immediates[0] } else { 0 });
        let (places, needs) = (&mut self.places, &mut self.graph.needs);
        let node = |buffer| {
            *places.entry((buffer, displacement)).or_insert_with(|| {
                needs.push(Vec::new());
                needs.len() as Node - 1
            })
        };
        (0..u64::BITS).filter(|buffer| buffers >> buffer & 1 != 0).map(node).collect()
    }

    /// The displacement and the register, of a move of what was loaded from a buffer for broadcasts.
    fn received(&self, inst: &Inst) -> Option<(u32, Reg)> {
        let load = self.definitions[inst.operands[0]?.index()].filter(|_| matches!(inst.role, Role::Move))?;
        (matches!(load.role, Role::Load) && self.is_broadcast(&load)).then_some((load.immediates[0], inst.result?))
    }

    fn sent(&self, inst: &Inst) -> Option<(u32, Reg)> {
        (matches!(inst.role, Role::Store) && self.is_broadcast(inst)).then_some((inst.immediates[0], inst.operands[1]?))
    }

    /// At a fork, GCC hands one thread's frame to the others, through a buffer or by shuffles. No value changes its place.
    fn copies_frame(&self, store: &Inst, site: InstructionId) -> bool {
        match store.operands[1].and_then(|value| provenance::origin(value, &self.definitions)) {
            Some(load) => self.is_broadcast(store) || self.is_broadcast(&load),
            None => self.function.sites[site.0 as usize].operation == Operation::Store(Source::Broadcast),
        }
    }

    /// Returns, by block, whether it matters which lanes run it.
    fn follow_values(&mut self, program: &Program) -> Option<Vec<bool>> {
        let function = self.function;
        // Likewise each register goes to the same register of the others.
        let sent: FxHashSet<_> = function.insts().filter_map(|inst| self.sent(inst)).collect();
        let kept: FxHashSet<_> =
            function.insts().filter_map(|inst| self.received(inst)).filter(|it| sent.contains(it)).collect();
        let mut is_sensitive = vec![false; function.blocks.len()];
        for (number, block) in function.blocks.iter().enumerate() {
            if self.doomed[number] {
                continue;
            }
            let here = self.block(number);
            for inst in &block.insts {
                let is_kept = self.sent(inst).or_else(|| self.received(inst)).is_some_and(|it| kept.contains(&it));
                if let Some(result) = inst.result.filter(|_| !is_kept) {
                    self.need(result.0, inst.reads().map(|reg| reg.0).chain([here]));
                }
                is_sensitive[number] |= match inst.site {
                    Some(site) => self.follow_access(number, inst, site, is_kept)?,
                    None => matches!(inst.role, Role::Shuffle) || inst.form == Form::Meet,
                };
            }
            match block.exit {
                Exit::Call { result, .. } if function.sites[block.site.0 as usize].is_self_contained => {
                    result.inspect(|result| self.need(result.0, [self.graph.first_site + block.site.0]));
                }
                Exit::Call { callee: Callee::Direct(callee), result, .. } if program.is_self_contained(callee) => {
                    result.inspect(|result| self.need(result.0, block.exit.reads().map(|reg| reg.0).chain([here])));
                }
                Exit::Call { .. } => {
                    self.refuse(number, block.site);
                    is_sensitive[number] = true;
                }
                Exit::Barrier { .. } | Exit::Finish => {
                    self.steers(number, block.exit.reads().map(|reg| reg.0));
                    is_sensitive[number] = true;
                }
                _ => {}
            }
        }
        Some(is_sensitive)
    }

    /// Returns whether it is steered.
    fn follow_access(&mut self, block: usize, inst: &Inst, site: InstructionId, is_kept: bool) -> Option<bool> {
        let (node, index) = (self.graph.first_site + site.0, site.0 as usize);
        inst.result.inspect(|result| self.need(result.0, [node]));
        match inst.role {
            Role::Effect => self.refuse(block, site),
            _ if self.graph.sites[index] == Use::SelfContained => return Some(false),
            Role::Load => {
                let places = self.places_of(inst);
                self.need(node, places);
                self.graph.sites[index] = Use::Load;
            }
            Role::Store if is_kept || self.copies_frame(inst, site) => {}
            _ => {
                let values = || inst.reads().skip(1);
                values().all(|value| self.buffers[value.index()] == 0).then_some(())?;
                self.need(node, values().map(|value| value.0));
                self.places_of(inst).into_iter().for_each(|place| self.need(place, [node]));
                if matches!(inst.role, Role::Atomic { .. }) && inst.immediates[0] & atomic::COUNTS_GANGS == 0 {
                    self.graph.sites[index] = Use::Opaque;
                }
            }
        }
        self.steers(block, inst.operands[0].map(|address| address.0));
        Some(true)
    }

    /// Goes the scheduler's way, lowest block first, until the lanes that a branch may divide have met again.
    fn follow_branch(&mut self, number: usize, is_sensitive: &[bool]) {
        let blocks = &self.function.blocks;
        let Exit::Branch { flag, .. } = blocks[number].exit else { return };
        let targets = |block: usize| blocks[block].exit.targets().filter(|&target| !self.doomed[target]);
        let (mut waiting, mut between) = (BTreeSet::from_iter(targets(number)), BTreeSet::new());
        let has_met = |waiting: &BTreeSet<usize>, between: &BTreeSet<usize>| {
            waiting.len() <= 1 && (between.is_empty() || waiting.first() > between.last())
        };
        while !has_met(&waiting, &between) {
            let Some(block) = waiting.pop_first().filter(|&block| !is_sensitive[block]) else {
                return self.steers(number, [flag.0, self.block(number)]);
            };
            between.insert(block);
            waiting.extend(targets(block).filter(|target| !between.contains(target)));
        }
        between.into_iter().for_each(|block| self.need(self.block(block), [flag.0, self.block(number)]));
    }
}
