//! The work of each source line, over all launches.

use crate::compile::{Callee, Code, Exit};
use crate::exec::tally::{Visit, add_instructions};
use crate::exec::traffic::Traffic;
use crate::sites::Sites;
use accscope_device::watch::{InstructionId, Operation};
use accscope_device::{KernelId, UsersLine};
use accscope_trace::{LineWork, Location, Work};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Of library functions, through which work is traced back to a line.
const DEEPEST_CALL: usize = 8;

/// A call of `malloc`, and the innermost call in progress that has a line.
pub type MallocSite = (InstructionId, Option<InstructionId>);

/// A launch only adds to these. They are sorted into lines when somebody asks.
#[derive(Default)]
pub struct KernelTotals {
    /// By function and block.
    visits: BTreeMap<usize, (Arc<Code>, Vec<Visit>)>,
    traffic: FxHashMap<InstructionId, Traffic>,
    /// The calls, and the largest request.
    mallocs: FxHashMap<MallocSite, (u64, u64)>,
}

pub type Totals = FxHashMap<KernelId, KernelTotals>;

/// A line of the user's, or else the function that holds the work.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Line(Location),
    Function(usize),
}

impl KernelTotals {
    pub fn add_visits(&mut self, code: &Arc<Code>, visits: &[Visit]) {
        let fresh = || (code.clone(), vec![Visit::default(); visits.len()]);
        let (_, totals) = self.visits.entry(code.number).or_insert_with(fresh);
        totals.iter_mut().zip(visits).for_each(|(total, more)| total.add(more.warps, more.lanes));
    }

    pub fn add_traffic(&mut self, site: InstructionId, traffic: Traffic) {
        *self.traffic.entry(site).or_default() += traffic;
    }

    pub fn add_mallocs(&mut self, site: MallocSite, (calls, largest): (u64, u64)) {
        let total = self.mallocs.entry(site).or_default();
        *total = (total.0 + calls, total.1.max(largest));
    }

    pub fn lines(&self, sites: &Sites, users_line: UsersLine) -> Vec<LineWork> {
        let line_of = |site| sites.stack(site).iter().find_map(users_line);
        let mut owned: BTreeMap<Owner, Work> = BTreeMap::new();
        // For each function, who calls it and with how many warps.
        let mut callers: BTreeMap<usize, Vec<(Owner, u64)>> = BTreeMap::new();
        for (&number, (code, visits)) in &self.visits {
            for (index, (block, &visit)) in
                code.details.iter().zip(visits).enumerate().filter(|(_, it)| it.1.warps != 0)
            {
                // What GCC has inlined from a header has lost its caller's line, and goes to a neighbour's.
                let first = block.lines.iter().find_map(|&(site, _)| line_of(site));
                let first = first.map_or(Owner::Function(number), Owner::Line);
                let mut owner = first.clone();
                for (site, counts) in &block.lines {
                    owner = line_of(*site).map_or(owner, Owner::Line);
                    add_instructions(owned.entry(owner.clone()).or_default(), counts, visit);
                }
                let mut accesses = Vec::from_iter(code.ops[code.ops_of(index as u32)].iter().map(|op| op.site));
                accesses.dedup();
                for (site, traffic) in accesses.into_iter().filter_map(|site| Some((site, self.traffic.get(&site)?))) {
                    let work = owned.entry(line_of(site).map_or(first.clone(), Owner::Line)).or_default();
                    traffic.add_to(work, matches!(sites.operation(site), Operation::Store(_)));
                }
                if let Exit::Call { callee: Callee::Direct(callee), .. } = block.exit {
                    callers.entry(callee.0 as usize).or_default().push((owner, visit.warps));
                }
            }
        }
        let mut lines: BTreeMap<Option<Location>, LineWork> = BTreeMap::new();
        let mut waiting = Vec::from_iter(owned.into_iter().map(|(owner, work)| (owner, work, 0)));
        while let Some((owner, mut work, depth)) = waiting.pop() {
            let location = match owner {
                Owner::Function(number)
                    if let Some(callers) = callers.get(&number).filter(|_| depth < DEEPEST_CALL) =>
                {
                    let mut left: u64 = callers.iter().map(|(_, warps)| warps).sum();
                    for (caller, warps) in callers {
                        let part = work.scaled(*warps as f64 / left as f64);
                        (work, left) = (work.combined(&part, u64::saturating_sub), left - warps);
                        waiting.push((caller.clone(), part, depth + 1));
                    }
                    continue;
                }
                Owner::Function(_) => None,
                Owner::Line(location) => Some(location),
            };
            let line = lines.entry(location).or_default();
            line.work = line.work.combined(&work, u64::saturating_add);
        }
        for (&(site, caller), &(calls, largest)) in &self.mallocs {
            let line = lines.entry(line_of(site).or_else(|| line_of(caller?))).or_default();
            (line.mallocs, line.largest_request) = (line.mallocs + calls, line.largest_request.max(largest));
        }
        lines.into_iter().map(|(location, line)| LineWork { location, ..line }).collect()
    }
}
