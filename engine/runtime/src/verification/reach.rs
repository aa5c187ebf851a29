//! The data that a region's kernels can reach, and its bytes before they run.

use super::Trial;
use super::buffer::Buffer;
use crate::construct::Construct;
use crate::host_memory::{copy_of_host, host_bytes};
use crate::present::{Entry, Owner};
use crate::section::Section;
use crate::{Result, Runtime, pages};
use accscope_abi::{Action, Element, KernelPlan, SitePlan};
use accscope_checker::{Lag, Variable, shadow};
use accscope_device::DeviceAddress;
use accscope_trace::{NameId, QueueId, Route};
use accscope_verify::{BLOCK, Format, differing_runs};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub struct Description {
    pub variable: Variable,
    pub format: Format,
    /// Its extent was inferred, and may take in bytes that belong to something else.
    pub is_in_doubt: bool,
    pub is_generated: bool,
    /// How many bytes after it belong to the same host array, as far as is known and of interest.
    margin: u64,
}

/// One entry of the present table in a trial. Ranges are offsets in it.
pub struct Datum {
    pub host: u64,
    pub device: DeviceAddress,
    pub name: NameId,
    pub description: Description,
    /// A kernel is given its address. If not, the reference may change it where the kernels change private copies.
    pub is_passed: bool,
    /// On the device, but with the host's values of attached pointers.
    pub before: Arc<Buffer>,
    /// `None` if it is as before.
    pub after: Option<Arc<Buffer>>,
    /// The host's bytes where they differ, and the serial program would have those.
    pub newer: Vec<(usize, Vec<u8>)>,
    pub unset: Vec<Range<usize>>,
    pub unordered: Vec<Range<usize>>,
    /// The first host bytes beyond a section that is shorter than its array.
    pub margin: Vec<u8>,
}

impl Datum {
    pub fn on_device(&self, run: Range<usize>) -> Range<u64> {
        self.device + run.start as u64..self.device + run.end as u64
    }

    pub fn whole(&self) -> Range<u64> {
        self.on_device(0..self.before.len())
    }
}

fn word(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
}

fn margin(section: &Section, end: u64) -> u64 {
    const WIDEST: u64 = 64 << 10;
    let array_end = match &section.shape {
        _ if !section.is_stated() => end,
        shape if shape.whole_bytes > 0 => shape.whole + shape.whole_bytes,
        shape if shape.element_bytes > 0 && shadow::starts_block(section.base) => {
            shadow::within_block(end - 1..end + WIDEST, end - 1).end
        }
        _ => end,
    };
    array_end.saturating_sub(end).min(WIDEST)
}

/// Otherwise the reference may write the host's copy of a private array, which may lie anywhere.
fn writes_only_mapped_arrays(plan: &SitePlan) -> bool {
    let mut arrays =
        plan.kernels.iter().flat_map(|it| &it.accesses).filter(|it| it.writes && it.text.ends_with([']', ')']));
    arrays.all(|access| plan.operands.iter().any(|it| it.action != Action::Name && it.name == access.variable))
}

fn reduces_outside_gang_loops(kernel: &KernelPlan) -> bool {
    let around = |within: Option<u32>| std::iter::successors(within, |&at| kernel.loops[at as usize].parent);
    kernel.reduces
        && kernel
            .accesses
            .iter()
            .any(|it| it.reads && it.writes && !around(it.within).any(|at| kernel.loops[at as usize].gang))
}

impl Runtime {
    /// `members`: the sections that lie in a new entry. With none, a later clause may know its elements better.
    pub fn describe_entry(&mut self, section: &Section, members: &[&Section]) {
        let Some((verifier, entry)) = self.verifier.as_mut().zip(self.present.containing(section.host)) else { return };
        let mut variable = crate::checks::variable(section);
        variable.skipped_bytes -= (section.host - entry.host) as i64;
        let is_uniform = members.iter().all(|it| {
            it.shape.element == section.shape.element && it.shape.element_bytes == section.shape.element_bytes
        });
        let format =
            Format::new(if is_uniform { section.shape.element } else { Element::Other }, variable.element_bytes.into());
        let is_in_doubt = members.iter().any(|member| member.doubt.is_some());
        let is_generated = section.operand.is_some_and(|operand| operand.is_generated);
        let description =
            Description { variable, format, is_in_doubt, is_generated, margin: margin(section, entry.end()) };
        match verifier.descriptions.get_mut(&entry.host).filter(|_| members.is_empty()) {
            Some(known)
                if known.variable.element_bytes == 0 || section.bytes == entry.bytes && format != Format::Words =>
            {
                *known = Description { is_in_doubt: known.is_in_doubt, ..description }
            }
            Some(_) => {}
            None => {
                super::huge_pages::move_to_huge_pages(entry.host as usize, entry.bytes as usize);
                verifier.descriptions.insert(entry.host, description);
            }
        }
    }

    pub fn forget_entry(&mut self, host: u64) {
        self.verifier.as_mut().map(|verifier| verifier.descriptions.remove(&host));
    }

    /// The entries that a launch can reach, each with whether its arguments lead there.
    fn reach(&self, construct: &Construct, arguments: &[u8]) -> BTreeMap<u64, bool> {
        let words = Vec::from_iter(arguments.chunks_exact(size_of::<u64>()).map(word));
        let held = construct.sections.iter().filter_map(|section| self.present.get(section.held?));
        // A section's base may lie outside it.
        let is_passed = |entry: &Entry| words.contains(&entry.translate(entry.base));
        let others = self
            .present
            .iter()
            .filter(|entry| entry.owner == Owner::Image || entry.base != entry.host && is_passed(entry));
        let mut waiting = Vec::from_iter(held.chain(others).map(|entry| (entry, is_passed(entry))));
        waiting.extend(words.iter().filter_map(|&word| Some((self.present.containing_device(word)?, true))));
        let mut reached = BTreeMap::new();
        while let Some((entry, is_passed)) = waiting.pop() {
            if reached.get(&entry.host).is_some_and(|&known| known >= is_passed) {
                continue;
            }
            reached.insert(entry.host, is_passed);
            for (&slot, attachment) in &entry.attachments {
                let on_host = pages::is_readable(slot).then(|| self.present.for_pointer(pages::word(slot)));
                let targets = [self.present.containing_device(word(&attachment.bytes)), on_host.flatten()];
                waiting.extend(targets.into_iter().flatten().map(|target| (target, is_passed)));
            }
        }
        reached
    }

    /// Neither the trace nor the checker hears of this wait.
    pub(super) fn let_device_finish(&mut self) -> Result<()> {
        Ok(self.queues.busy().into_iter().try_for_each(|queue| self.device.wait(queue))?)
    }

    /// Neither the trace nor the checker hears of this copy.
    pub(super) fn read_device(&mut self, to: &mut [u8], from: DeviceAddress) -> Result<()> {
        // SAFETY: the bytes outlive the wait.
        unsafe { self.device.download(QueueId::SYNC, to.as_mut_ptr(), from, to.len() as u64, Route::Staged) }?;
        Ok(self.device.wait(QueueId::SYNC)?)
    }

    /// An entry's device bytes as the host would have them, and the runs in which they differ from its mirror.
    pub(super) fn inspect(&mut self, key: u64) -> Result<(Arc<Buffer>, Vec<Range<usize>>)> {
        let Entry { device, bytes, .. } = self.present[key];
        let changed = self.refresh_mirror(device, bytes as usize)?;
        if let Some(mirror) = self.whole_mirror(device, bytes).filter(|_| self.present[key].attachments.is_empty()) {
            return Ok((mirror, changed));
        }
        let mut contents = Buffer::zeros(bytes as usize);
        self.read_device(&mut contents, device)?;
        for (&slot, attachment) in self.present[key].attachments.iter().filter(|(slot, _)| pages::is_readable(**slot)) {
            let own = &mut contents[(slot - key) as usize..];
            let length = attachment.bytes.len().min(own.len());
            own[..length].copy_from_slice(&copy_of_host(slot, length as u64));
        }
        Ok((contents.into(), changed))
    }

    fn datum(&mut self, construct: &Construct, key: u64, is_passed: bool) -> Result<Option<Datum>> {
        let known = self.verifier.as_ref().and_then(|verifier| verifier.descriptions.get(&key));
        let Some(description) = known.filter(|it| !it.is_generated).cloned() else { return Ok(None) };
        let (before, changed) = self.inspect(key)?;
        let Entry { device, bytes, variable, .. } = self.present[key];
        let is_whole = |it: &&Section| it.held == Some(key) && (it.bytes == bytes || it.base == self.present[key].base);
        let name = construct.sections.iter().find(is_whole).map_or(variable, |section| section.variable);
        let (after, newer, unset, unordered) = Default::default();
        let beyond =
            key + bytes..key + bytes + description.margin * u64::from(writes_only_mapped_arrays(construct.site.plan));
        let margin = copy_of_host(
            beyond.start,
            self.present.starting_in(beyond.clone()).next().map_or(beyond.end, |next| next.host) - beyond.start,
        )
        .to_vec();
        let mut datum =
            Datum { host: key, device, name, description, is_passed, before, after, newer, unset, unordered, margin };

        let is_readable = pages::is_readable(key)
            && pages::is_readable(key + bytes - 1)
            && self.checker.as_ref().is_some_and(|it| it.may_read_host(device));
        // SAFETY: the host's copy is readable, and the checker has found it to be the program's.
        let host = if is_readable { unsafe { host_bytes(key, bytes) } } else { &[] };
        let differing = differing_runs(host, &datum.before, BLOCK);
        let (mut lag, mut unordered, has_mirrors) = (Lag::default(), Vec::new(), self.has_mirrors());
        self.check(construct.queue, |checker| {
            changed.into_iter().for_each(|run| checker.part_from_host(datum.on_device(run)));
            lag = if is_readable {
                checker.lag(datum.whole(), differing.into_iter().map(|run| datum.on_device(run)))
            } else {
                Lag::default()
            };
            unordered = if has_mirrors { checker.unordered_writes(datum.whole()) } else { Vec::new() };
        })?;
        let size = datum.description.format.bytes();
        let offsets = |run: &Range<u64>| {
            (run.start - device) as usize / size * size
                ..((run.end - device) as usize).next_multiple_of(size).min(bytes as usize)
        };
        (datum.unset, datum.unordered) =
            (lag.unset.iter().map(offsets).collect(), unordered.iter().map(offsets).collect());
        let runs = lag.stale.iter().map(offsets).chain(datum.unset.iter().cloned());
        let newer = runs.filter(|run| host[run.clone()] != datum.before[run.clone()]);
        datum.newer = newer.map(|run| (run.start, host[run].to_vec())).collect();
        Ok(Some(datum))
    }

    fn extend_trial(&mut self, construct: &Construct, trial: &mut Trial, reached: BTreeMap<u64, bool>) -> Result<()> {
        self.let_device_finish()?;
        let known = BTreeMap::from_iter(trial.data.iter().enumerate().map(|(index, it)| (it.host, index)));
        for (key, is_passed) in reached {
            match known.get(&key) {
                Some(&index) => trial.data[index].is_passed |= is_passed,
                None => trial.data.extend(self.datum(construct, key, is_passed)?),
            }
        }
        Ok(())
    }

    pub fn verify_launch(&mut self, construct: &mut Construct, arguments: &[u8], gangs: u32) -> Result<()> {
        let Some(verifier) = &mut self.verifier else { return Ok(()) };
        verifier.count_operation();
        let Some(mut trial) = construct.trial.take() else { return self.pass_unverified(construct, arguments) };
        trial.operations += 1;
        let kernel = construct.site.plan.kernels.get(construct.plan.kernel);
        trial.repeats_in_gangs |= gangs > 1 && kernel.is_some_and(reduces_outside_gang_loops);
        let is_own_block = |word| {
            self.present.containing_device(word).is_none()
                && self.memory.containing(word).is_some_and(|(start, _)| self.is_programs_block(start))
        };
        if arguments.chunks_exact(size_of::<u64>()).map(word).any(is_own_block) {
            trial.obstacle = Some("it uses device memory that has no copy on the host");
        }
        self.extend_trial(construct, &mut trial, self.reach(construct, arguments))?;
        construct.trial = Some(trial);
        Ok(())
    }

    /// The launch may write all that it reaches, but for what this region's verified calls have only read.
    fn pass_unverified(&mut self, construct: &Construct, arguments: &[u8]) -> Result<()> {
        let Some(verifier) = self.verifier.as_ref().filter(|it| it.mirrors.is_some()) else { return Ok(()) };
        let region = verifier.regions.get(&construct.site.id);
        let is_only_read = |key| region.is_some_and(|it| it.reached.contains(&key) && !it.written.contains(&key));
        let entries = self.reach(construct, arguments).into_keys().map(|key| &self.present[key]);
        let ranges = Vec::from_iter(entries.map(|it| (it.device..it.device + it.bytes, is_only_read(it.host))));
        self.check(construct.queue, |checker| {
            for (range, is_only_read) in ranges {
                if is_only_read { checker.count_as_set(range) } else { checker.lose_sight(range) }
            }
        })
    }
}
