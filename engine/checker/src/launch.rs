//! What a finished launch means: its defects in the user's terms, and the bytes that it read and wrote.

use crate::Checker;
use crate::bytes::{ByteSet, Bytes};
use crate::kernel::{BlockAccess, Kind, LaunchWatch, Spot, Subject, Tally};
use crate::naming::Statement;
use crate::order::{Side, Use};
use accscope_abi::root;
use accscope_device::watch::InstructionId;
use accscope_findings::{Actor, BadRead, Datum, Holder, Reader, UnsetSource};
use accscope_trace::{Finding, FindingKind, Location, NameId, QueueId, Schedule};
use std::collections::{BTreeMap, BTreeSet};

/// A spot in the user's terms.
pub(crate) struct Named {
    pub datum: Datum,
    pub is_scalar: bool,
    pub at: Location,
}

impl Checker {
    pub fn watch(&self, schedule: Schedule, queue: QueueId) -> LaunchWatch<'_> {
        LaunchWatch::new(self, schedule, self.meets_queues(queue))
    }

    fn meets_queues(&self, queue: QueueId) -> bool {
        queue != QueueId::SYNC || self.order.has_rivals(queue)
    }

    /// Takes in what [`Checker::watch`] saw.
    pub fn launched(&mut self, mut tally: Tally) {
        let mut reach: Vec<(BlockAccess, Bytes)> =
            tally.reach.iter().map(|(&reach, bytes)| (reach, bytes.clone())).collect();
        reach.sort_by_cached_key(|(reach, bytes)| {
            (reach.block, reach.kind, self.instructions.location(reach.place), bytes.start, bytes.end)
        });
        let writes = || reach.iter().filter(|(reach, _)| reach.kind != Kind::Read);
        tally.find_races_between_gangs(&self.memory, &reach);
        if self.meets_queues(self.now.queue) {
            self.queue_kernel_uses(&tally, &reach, self.now.queue != QueueId::SYNC);
        }
        for (_, bytes) in reach.iter().filter(|(reach, _)| reach.kind != Kind::Write) {
            self.upload_was_read(bytes.clone());
        }
        // Bytes that were read before a rival set them are the race's doing, and are reported as that.
        let is_raced = |source: &Spot| {
            tally.defects.keys().any(|&(kind, subject, _)| (kind, subject) == (FindingKind::Race, source.subject))
        };
        for (block, &spot) in &tally.unset_sources {
            if is_raced(&spot) {
                self.memory.blocks.get(block).inspect(|block| tally.copied_unset.remove(block.range()));
                continue;
            }
            let source = self.unset_source(spot);
            self.unset_sources.entry(*block).or_insert(source);
        }
        self.report_stale_attachments(&reach);
        self.report_defects(&tally);
        self.check_values(|block| reach.iter().any(|(reach, _)| reach.block == block));

        let mut written = std::mem::take(&mut tally.footprint.written);
        written.absorb(&mut tally.footprint.atomic);
        written.absorb(&mut tally.written_by_helpers);
        let lines: Vec<_> =
            writes().map(|(reach, bytes)| (bytes.clone(), self.instructions.location(reach.place))).collect();
        self.device_wrote(&written, lines);
        self.memory.unset.union(&tally.copied_unset.intersection(&written));
        self.note_heap_blocks(&tally);
    }

    fn report_stale_attachments(&mut self, reach: &[(BlockAccess, Bytes)]) {
        let is_used = |address| {
            let block = self.memory.nearest_block(address);
            block.is_some_and(|block| reach.binary_search_by_key(&block.address, |(it, _)| it.block).is_ok())
        };
        let mut slots = BTreeMap::new();
        for (reach, bytes) in reach.iter().filter(|(reach, _)| reach.kind == Kind::Read) {
            self.stale_attachment_in(bytes.clone(), is_used).map(|slot| slots.entry(slot).or_insert(reach.place));
        }
        for (slot, place) in slots {
            self.report(self.stale_attachment(slot, self.line_of(Some(place))));
        }
    }

    fn queue_kernel_uses(&mut self, tally: &Tally, reach: &[(BlockAccess, Bytes)], lingers: bool) {
        for group in reach.chunk_by(|(a, _), (b, _)| (a.block, a.kind) == (b.block, b.kind)) {
            let BlockAccess { block, kind, place } = group[0].0;
            let extent =
                group.iter().fold(group[0].1.clone(), |all, (_, one)| all.start.min(one.start)..all.end.max(one.end));
            let bytes = match kind {
                Kind::Read => &tally.footprint.read,
                Kind::Write => &tally.footprint.written,
                Kind::Atomic => &tally.footprint.atomic,
            };
            let name = self.memory.mapping(extent.start).map_or(self.memory.blocks[&block].name, |m| m.variable.name);
            let (exactly, line) = (Some(bytes.within(extent.clone())), self.instructions.location(place));
            self.queue_use(Side::Device, Use { extent, exactly, kind, name, actor: Actor::Kernel, line }, lingers);
        }
    }

    pub(crate) fn line_of(&self, place: Option<InstructionId>) -> Location {
        let line = place.and_then(|place| self.instructions.location(place));
        line.map_or_else(|| self.program.location(self.now.site), |line| (*line).clone())
    }

    fn name_data(&self, block_name: NameId, address: u64, location: Location) -> Named {
        let (variable, start, bytes, site) = self.memory.describe(address, block_name);
        let name = self.program.name(variable.name);
        // Of a struct, the line may tell which member is meant. Those that are mapped themselves are pointers.
        let is_own_member = |member: &&str| root(member) == name && self.mapping_named(member).is_none();
        let members = variable
            .is_one_object(bytes)
            .then(|| Statement::at(&self.program, &location, self.now.site).members().filter(is_own_member).collect());
        let member = members.filter(|all: &BTreeSet<_>| all.len() == 1).and_then(|mut all| all.pop_first());
        let element = member.as_ref().map(|member| format!("`{member}`"));
        let datum = Datum {
            name: name.into(),
            element: element.unwrap_or_else(|| variable.element(name, (address - start) as i64, bytes)),
            section: member.map_or_else(|| variable.section(name, bytes), String::from),
            holder: if self.memory.mapping(address).is_some() { Holder::Mapping } else { Holder::DeviceBlock },
            made_at: self.program.location(site),
        };
        Named { datum, is_scalar: variable.is_one_object(bytes), at: location }
    }

    fn name_spot(&self, spot: Spot, writes: bool) -> Named {
        let at = self.line_of(Some(spot.place));
        let name = match spot.subject {
            Subject::Data(name) => return self.name_data(name, spot.address, at),
            Subject::Scratch(name) => self.program.name(name),
            Subject::Unnamed => {
                Statement::at(&self.program, &at, self.now.site).private_variable(writes).unwrap_or_default()
            }
        };
        let element = if name.is_empty() { "a private variable".into() } else { format!("the private `{name}`") };
        let made_at = self.program.location(self.now.site);
        let datum = Datum { name: name.into(), element, section: name.into(), holder: Holder::Private, made_at };
        Named { datum, is_scalar: false, at }
    }

    fn copied_from(&self, address: u64) -> Option<&UnsetSource> {
        self.unset_sources.get(&self.memory.block(address)?.address)
    }

    fn unset_source(&self, spot: Spot) -> UnsetSource {
        self.copied_from(spot.address).cloned().unwrap_or_else(|| {
            let Named { datum, at, .. } = self.name_spot(spot, false);
            UnsetSource { datum, copied_at: at }
        })
    }

    /// The region may know the variable only by an argument's name, so a directive there needs that one.
    fn with_local_name(&self, mut finding: Finding, address: u64, writes: bool) -> Finding {
        let statement = Statement::at(&self.program, &finding.location, self.now.site);
        let mapped = self.memory.mapping(address).map(|it| it.on_host()).unwrap_or_default();
        let names = self.operands.iter().filter(|(_, host)| mapped.contains(host));
        let mut mentions = names.filter_map(|&(name, _)| statement.mention(self.program.name(name), writes));
        if let (Some(local), None) = (mentions.next(), mentions.next())
            && statement.mention(root(&finding.variable), writes).is_none()
            && finding.help.contains(&format!("({}", finding.variable))
        {
            finding.column = if local.line == finding.location.line { local.column } else { 0 };
            finding.help = accscope_findings::under_local_name(&finding, &local.name);
        }
        finding
    }

    /// One finding for each kind and variable: its first line.
    fn report_defects(&mut self, tally: &Tally) {
        let mut findings = Vec::new();
        for (&(kind, subject, place), &(address, rival)) in &tally.defects {
            let named = self.name_spot(Spot { subject, place, address }, rival.is_some());
            let (parties, finding) = match (kind, rival) {
                (_, Some(rival)) if self.is_ordered_by_reduction(&named, &rival) => continue,
                (_, Some(rival)) => (Some(rival.parties), self.race(named, rival, address)),
                (FindingKind::UninitializedRead, _) => (None, self.unset_read(named, address, Reader::Kernel)),
                _ if self.memory.holds_pointer(address) => continue,
                _ => (None, self.stale_read(named, address, Reader::Kernel)),
            };
            let finding = self.with_local_name(finding, address, rival.is_some());
            let is_unkept = self.memory.block(address).is_some_and(|block| block.bytes > self.largest_kept());
            findings.push((parties, finding, rival.is_some() && matches!(subject, Subject::Data(_)) && is_unkept));
        }
        // What a race of accscope's own making leaves unset is no fault of the program's either.
        if findings.iter().any(|(_, finding, _)| finding.kind == FindingKind::Unsupported) {
            findings.retain(|(_, finding, _)| finding.kind != FindingKind::UninitializedRead);
        }
        findings.sort_by_cached_key(|(parties, f, _)| {
            (f.kind, f.variable.clone(), *parties, f.location.clone(), f.message.clone())
        });
        findings.dedup_by(|(_, a, _), (_, b, _)| (a.kind, &a.variable) == (b.kind, &b.variable));
        self.wrong_value = findings.iter().map(|(_, it, _)| it.variable.clone()).find(|it| !it.is_empty());
        let mut undecided = Vec::new();
        for (_, finding, is_undecided) in findings {
            if is_undecided { undecided.push(finding) } else { self.report(finding) }
        }
        self.settle_idle_stores(tally.has_idle_stores, undecided);
    }

    pub(crate) fn check_library_read(&mut self, routine: &str, name: NameId, bytes: &ByteSet) {
        let mut host_newer = ByteSet::default();
        for (page, _) in bytes.pages() {
            self.memory.host_newer(page).inspect(|newer| host_newer.insert_page(page, newer));
        }
        let (reader, location) = (Reader::Library(routine), self.program.location(self.now.site));
        if let Some(address) = bytes.intersection(&self.memory.unset).first() {
            self.report(self.unset_read(self.name_data(name, address, location), address, reader));
        } else if let Some(address) = bytes.intersection(&host_newer).first() {
            self.report(self.stale_read(self.name_data(name, address, location), address, reader));
        }
    }

    fn unset_read(&self, Named { datum, at, .. }: Named, address: u64, reader: Reader) -> Finding {
        let unordered_write = self
            .write_in_earlier_gang_loop(&datum.name, &at)
            .filter(|_| matches!(reader, Reader::Kernel) && datum.holder != accscope_findings::Holder::Private);
        BadRead::UnsetOnDevice { datum, reader, at, source: self.copied_from(address).cloned(), unordered_write }.into()
    }

    fn stale_read(&self, Named { datum, at, .. }: Named, address: u64, reader: Reader) -> Finding {
        let mapping = self.memory.mapping(address);
        let copied_at = mapping.and_then(|it| it.last_transfer).map(|site| self.program.location(site));
        let host_write = mapping.and_then(|it| it.host_writes.line.clone());
        let is_input = mapping.is_some_and(|it| it.host_writes.is_input);
        BadRead::StaleOnDevice { datum, reader, at, copied_at, host_write, is_input }.into()
    }
}
