//! Cost by call stack: as a tree from either end, and by function.

use crate::totals::{grow, slot};
use crate::{Report, place};
use accscope_trace::{Catalog, Direction, Event, EventKind, Finding, Location, Route, SiteId, StackFrame, StackId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallCost {
    /// As a region's: device work, and the host's overhead around it.
    pub time_ns: u64,
    /// Kernels and copies.
    pub device_ns: u64,
    /// In the program's own code, measured.
    pub host_ns: u64,
    pub h2d_bytes: u64,
    pub d2h_bytes: u64,
    pub launches: u64,
}

impl CallCost {
    pub fn with_host_ns(self) -> u64 {
        self.time_ns.saturating_add(self.host_ns)
    }

    fn add(&mut self, other: CallCost) {
        grow(&mut self.time_ns, other.time_ns);
        grow(&mut self.device_ns, other.device_ns);
        grow(&mut self.host_ns, other.host_ns);
        grow(&mut self.h2d_bytes, other.h2d_bytes);
        grow(&mut self.d2h_bytes, other.d2h_bytes);
        grow(&mut self.launches, other.launches);
    }
}

/// A directive, a call or a line of host code, as it was reached by one way.
#[derive(Clone, Debug)]
pub struct CallPath {
    /// Innermost first.
    pub frames: Vec<StackFrame>,
    pub construct: String,
    pub cost: CallCost,
    pub first_event: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallOrder {
    /// From the main program to the directives.
    #[default]
    TopDown,
    /// From the functions that hold directives to their callers.
    BottomUp,
}

/// A node of the tree. Its children follow it, the costliest first.
#[derive(Clone, Debug)]
pub struct CallRow {
    pub depth: usize,
    /// A function, or a directive's construct.
    pub name: String,
    /// The directive, or the call that joins it to its parent. A root has none.
    pub location: Option<Location>,
    /// With all that is below it.
    pub cost: CallCost,
    pub first_event: u64,
}

impl CallRow {
    pub fn place(&self) -> String {
        self.location.as_ref().map_or(String::new(), |location| place(&location.file, location.line))
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Tally {
    site: SiteId,
    cost: CallCost,
    /// The events of its first call.
    first_event: u64,
    first_end: Option<u64>,
}

/// By stack.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Calls(Vec<Option<Tally>>);

impl Calls {
    #[inline]
    pub fn add(&mut self, event: &Event, index: u64, time_ns: u64) {
        if event.stack == StackId::UNKNOWN {
            return;
        }
        let first = Tally { site: event.site, cost: CallCost::default(), first_event: index, first_end: None };
        let tally = slot(&mut self.0, event.stack.0 as usize).get_or_insert(first);
        let cost = &mut tally.cost;
        grow(&mut cost.time_ns, time_ns);
        grow(&mut cost.device_ns, event.kind.device_span().map_or(0, |span| span.duration()));
        match event.kind {
            EventKind::End => _ = tally.first_end.get_or_insert(index),
            EventKind::Launch { .. } => cost.launches += 1,
            EventKind::Transfer { route: Route::Internal, .. } => {}
            EventKind::Transfer { direction: Direction::HostToDevice, bytes, .. } => grow(&mut cost.h2d_bytes, bytes),
            EventKind::Transfer { direction: Direction::DeviceToHost, bytes, .. } => grow(&mut cost.d2h_bytes, bytes),
            _ => {}
        }
    }

    fn tallies(&self) -> impl Iterator<Item = (StackId, &Tally)> {
        self.0.iter().zip(0..).filter_map(|(tally, id)| Some((StackId(id), tally.as_ref()?)))
    }

    pub fn paths(&self, catalog: &Catalog) -> Vec<CallPath> {
        let path = |(stack, tally): (StackId, &Tally)| CallPath {
            frames: catalog.frames(stack).cloned().collect(),
            construct: catalog.site(tally.site).construct.clone(),
            cost: tally.cost,
            first_event: tally.first_event,
        };
        let sampled = |&(stack, host_ns): &(StackId, u64)| CallPath {
            frames: catalog.frames(stack).cloned().collect(),
            construct: "host code".into(),
            cost: CallCost { host_ns, ..CallCost::default() },
            first_event: u64::MAX,
        };
        let called = self.tallies().filter(|(_, tally)| tally.cost != CallCost::default()).map(path);
        called.chain(catalog.lines.host.iter().map(sampled)).collect()
    }

    /// For a finding that was made after its moment, such as a leak. Where the way to its directive is in doubt, it
    /// gets the frames that all the ways share.
    pub fn complete(&self, finding: &mut Finding, catalog: &Catalog) {
        let Some(site) = finding.site.filter(|site| (site.0 as usize) < catalog.sites.len()) else { return };
        let (place, own) = (&finding.location, catalog.site(site));
        if !finding.stack.is_empty()
            || place.file != own.file
            || !(own.line..=own.end_line.max(own.line)).contains(&place.line)
        {
            return;
        }
        let ways = Vec::from_iter(self.tallies().filter(|(_, tally)| tally.site == site));
        let is_then =
            |tally: &Tally| (tally.first_event..=tally.first_end.unwrap_or(u64::MAX)).contains(&finding.event);
        let certain = ways.iter().rfind(|(_, tally)| is_then(tally));
        let stacks =
            certain.map_or(&ways[..], std::slice::from_ref).iter().map(|(id, _)| Vec::from_iter(catalog.frames(*id)));
        let shared = stacks.reduce(|a, b| a.into_iter().zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a).collect());
        finding.stack = shared.into_iter().flatten().cloned().collect();
    }
}

type Node<'a> = (&'a str, Option<&'a Location>);

impl CallPath {
    /// From the root of the tree.
    fn nodes(&self, order: CallOrder) -> Vec<Node<'_>> {
        let functions = self.frames.iter().map(|frame| frame.function.as_str());
        let lines = self.frames.iter().map(|frame| Some(&frame.location));
        match order {
            CallOrder::TopDown => {
                functions.rev().chain([self.construct.as_str()]).zip([None].into_iter().chain(lines.rev())).collect()
            }
            CallOrder::BottomUp => functions.zip([None].into_iter().chain(lines.skip(1))).collect(),
        }
    }
}

fn add_rows(paths: Vec<&(Vec<Node>, &CallPath)>, depth: usize, rows: &mut Vec<CallRow>) {
    let mut children: BTreeMap<Node, (CallCost, Vec<_>)> = BTreeMap::new();
    for path in paths.into_iter().filter(|(nodes, _)| nodes.len() > depth) {
        let (cost, below) = children.entry(path.0[depth]).or_default();
        cost.add(path.1.cost);
        below.push(path);
    }
    let mut children = Vec::from_iter(children);
    children.sort_by_key(|(_, (cost, _))| Reverse(cost.with_host_ns()));
    for ((name, location), (cost, below)) in children {
        let first_event = below.iter().map(|(_, path)| path.first_event).min().unwrap_or(0);
        rows.push(CallRow { depth, name: name.into(), location: location.cloned(), cost, first_event });
        add_rows(below, depth + 1, rows);
    }
}

impl Report {
    pub fn call_tree(&self, order: CallOrder) -> Vec<CallRow> {
        let (paths, mut rows) =
            (Vec::from_iter(self.call_paths.iter().map(|path| (path.nodes(order), path))), Vec::new());
        add_rows(paths.iter().collect(), 0, &mut rows);
        rows
    }

    /// Each with the cost of all that it calls, the costliest first. A recursion counts once.
    pub fn functions(&self) -> Vec<(&str, CallCost)> {
        let mut costs: FxHashMap<&str, CallCost> = FxHashMap::default();
        for path in &self.call_paths {
            for function in FxHashSet::from_iter(path.frames.iter().map(|frame| frame.function.as_str())) {
                costs.entry(function).or_default().add(path.cost);
            }
        }
        let mut functions = Vec::from_iter(costs);
        functions
            .sort_by_key(|&(name, cost)| (Reverse((cost.time_ns, cost.host_ns * u64::from(cost.time_ns == 0))), name));
        functions
    }
}
