//! Operands that no clause describes: how much of a pointer's target to map, and whether it needs an upload.
//!
//! Subscripts give two ranges: the bytes that the region is certain to touch, and those that it may. A guard such as
//! `if (i < n)` can put the second outside the array, so the bytes between the two are in doubt. They are mapped as far
//! as they can be read and are not another array's, and only those that the device changes are ever copied back.

use crate::Runtime;
use crate::footprint::{Bounds, bounds, cover, position};
use crate::overlap::{common, hull};
use crate::pages;
use crate::present::Lookup;
use crate::section::{Doubt, Section};
use accscope_abi::{Action, Footprint, Reference};
use accscope_checker::shadow;
use std::ops::Range;

const POINTER_BYTES: u64 = 8;

/// A reference, with the bounds of each subscript that follows a pointer.
struct Use<'a> {
    reference: &'a Reference,
    levels: Vec<Bounds>,
    /// It is certain to use the row in hand, and all of it that the next subscript's bounds say.
    is_certain: bool,
}

/// Whether the subscripts vary each by itself, so that all rows are used alike.
fn is_rectangular(reference: &Reference) -> bool {
    (0..reference.loops.len()).all(|index| reference.subscripts.iter().filter(|it| it.uses(index)).count() <= 1)
}

/// Lower bound and extent, fastest first.
fn dimensions(section: &Section) -> Vec<(i64, i64)> {
    match section.shape.element_bytes {
        element @ 1.. if section.shape.dimensions.is_empty() => vec![(0, (section.bytes / element) as i64)],
        _ => section.shape.dimensions.clone(),
    }
}

/// The elements that a reference overwrites, in an array that its subscripts from `level` on index.
fn overwritten(reference: &Reference, level: usize, dimensions: &[(i64, i64)], values: &[i64]) -> Option<Bounds> {
    let subscripts = reference.subscripts.get(level..).filter(|it| it.len() == dimensions.len())?;
    reference.overwrites.then(|| bounds(reference, values, &|at| position(subscripts, dimensions, values, at)))?
}

impl Runtime {
    /// Adds the sections that one operand stands for.
    pub fn resolve(&self, mut section: Section, resolved: &mut Vec<Section>) {
        let Some(footprint) = section.operand.and_then(|operand| operand.footprint.as_ref()) else {
            return resolved.push(section);
        };
        if footprint.inferred > 0 {
            return self.infer(&section, footprint, resolved);
        }
        if self.may_skip_upload(&section) && self.present.lookup(section.host, section.bytes) == Lookup::Absent {
            let is_scalar = footprint.references.iter().any(|reference| reference.subscripts.is_empty());
            let dimensions = if is_scalar { Vec::new() } else { dimensions(&section) };
            let parts = footprint.references.iter().filter_map(|it| overwritten(it, 0, &dimensions, &section.values));
            if cover(parts.collect(), 0, dimensions.iter().map(|(_, extent)| extent).product::<i64>() - 1) {
                section.action = Action::CopyOut;
            }
        }
        resolved.push(section);
    }

    /// Not if a bound is present: the device's value of it may differ from the host's.
    fn may_skip_upload(&self, section: &Section) -> bool {
        section.action == Action::Copy && section.sources.iter().all(|&at| self.present.containing(at).is_none())
    }

    fn infer(&self, section: &Section, footprint: &Footprint, resolved: &mut Vec<Section>) {
        let values = &section.values;
        let uses = footprint.references.iter().filter_map(|reference| {
            let subscripts = reference.subscripts.iter().take(footprint.inferred);
            let levels = subscripts.map(|it| bounds(reference, values, &|indices| it.evaluate(values, indices)));
            Some(Use { reference, levels: levels.collect::<Option<_>>()?, is_certain: true })
        });
        self.follow(section.clone(), &uses.collect::<Vec<_>>(), 0, resolved);
    }

    /// Adds what `uses` reach through the pointer `section.base`, which their subscript `level` indexes.
    fn follow(&self, mut section: Section, uses: &[Use], level: usize, resolved: &mut Vec<Section>) {
        let (Some(first), base) = (uses.first(), section.base) else { return };
        if base == 0 || self.is_device_address(base) {
            return;
        }
        let (is_table, row) = (level + 1 < first.levels.len(), section.clone());
        if is_table {
            (section.is_pointer_table, section.shape.element_bytes) = (true, POINTER_BYTES);
            // A row that is null, or that the region skips, is not attached, and keeps the host's value.
            if !matches!(section.action, Action::Present | Action::NoCreate) {
                section.action = Action::CopyIn;
            }
        }
        let dimensions = dimensions(&section);
        let Some((&(lower, _), faster)) = dimensions.split_last() else { return };
        let per_step = faster.iter().map(|(_, extent)| extent).product::<i64>();
        let step = per_step as u64 * section.shape.element_bytes;
        let address = |at: i128| (base as i128 + (at - lower as i128) * step as i128).clamp(1, i64::MAX.into()) as u64;
        let bytes = |it: &Use| {
            let (low, high) = (i128::from(it.levels[level].low), i128::from(it.levels[level].high));
            // The formulas have 64 bits, and a subscript that they put nowhere may have wrapped round in 32.
            let lost = low - i128::from(low as i32);
            let lost = if lost != 0 && high - low < 1 << 31 && !pages::is_readable(address(low)) { lost } else { 0 };
            address(low - lost)..address(high - lost + 1)
        };
        let hull_of = |wanted: &dyn Fn(&Use) -> bool| uses.iter().filter(|it| wanted(it)).map(bytes).reduce(hull);
        let Some(possible) = hull_of(&|_| true).filter(|range| !range.is_empty()) else { return };
        let certain = hull_of(&|it| it.is_certain && it.levels[level].is_exact);
        let Some((range, doubt)) = self.fit(base, step, possible, certain) else { return };
        (section.host, section.bytes) = (range.start, range.end - range.start);

        if let Some(certain) = doubt {
            let written = hull_of(&|it| it.reference.writes && !is_table);
            let is_written = written.is_some_and(|it| it.start < certain.start || it.end > certain.end);
            if is_written && section.action == Action::CopyOut {
                section.action = Action::Copy;
            }
            section.doubt = Some(Doubt { certain, is_written: is_written && section.action == Action::Copy });
        } else if !is_table && self.may_skip_upload(&section) {
            let parts = uses.iter().filter(|it| it.is_certain);
            let parts = parts.filter_map(|it| overwritten(it.reference, level, &dimensions, &section.values));
            let element = |address: u64| address.wrapping_sub(base) as i64 / section.shape.element_bytes as i64;
            if cover(parts.collect(), element(range.start), element(range.end) - 1) {
                section.action = Action::CopyOut;
            }
        }
        // The rows of a table that is present are as its owner left them, attached or not.
        let has_rows = is_table && self.present.lookup(section.host, section.bytes) == Lookup::Absent;
        resolved.push(section);
        for slot in range.step_by(POINTER_BYTES as usize).filter(|_| has_rows) {
            let index = slot.wrapping_sub(base) as i64 / POINTER_BYTES as i64;
            let in_row = uses.iter().filter(|it| (it.levels[level].low..=it.levels[level].high).contains(&index));
            let in_row = in_row.map(|it| Use {
                is_certain: it.is_certain && it.levels[level].is_dense && is_rectangular(it.reference),
                levels: it.levels.clone(),
                ..*it
            });
            let row = Section { base: pages::word(slot), slot, slot_bytes: POINTER_BYTES, ..row.clone() };
            self.follow(row, &in_row.collect::<Vec<_>>(), level + 1, resolved);
        }
    }

    /// The bytes to map, in whole steps from `base`, and which of them are certain if not all are.
    fn fit(
        &self,
        base: u64,
        step: u64,
        possible: Range<u64>,
        mut certain: Option<Range<u64>>,
    ) -> Option<(Range<u64>, Option<Range<u64>>)> {
        if let Some(range) = certain.clone() {
            if self.present.lookup(range.start, range.end - range.start) != Lookup::Absent {
                return Some((range, None));
            }
            // An overrun into memory that cannot be read is left for the device to run into.
            certain.take_if(|_| !pages::is_readable(range.start) || !pages::is_readable(range.end - 1));
        }
        if certain.as_ref() == Some(&possible) {
            return Some((possible, None));
        }
        // With nothing certain, the array is the one that the pointer itself points into.
        let nearest = base.clamp(possible.start, possible.end - 1);
        if certain.is_none() {
            let entries = self.present.for_pointer(base).into_iter().chain(self.present.containing(nearest));
            if let Some(range) = entries.filter_map(|it| common(&(it.host..it.end()), &possible)).next() {
                return Some((range, None));
            }
        }
        let known = certain.clone().unwrap_or(nearest..nearest + 1);
        let mut range = possible;
        for entry in self.present.neighbours(known.start) {
            if entry.host < known.start {
                range.start = range.start.max(entry.end());
            } else {
                range.end = range.end.min(entry.host);
            }
        }
        let range = shadow::within_block(pages::readable_around(known.clone(), range)?, known.start);
        let past_a_step = |address: u64| (address as i128 - base as i128).rem_euclid(step.into()) as u64;
        let range = range.start + (step - past_a_step(range.start)) % step..range.end - past_a_step(range.end);
        match certain {
            Some(certain) => {
                let range = hull(range, certain.clone());
                Some((range.clone(), Some(certain).filter(|certain| *certain != range)))
            }
            None => (!range.is_empty()).then_some((range.clone(), Some(range.start..range.start))),
        }
    }
}
