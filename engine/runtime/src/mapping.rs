//! The data actions of OpenACC: entering, leaving and updating the operands of one directive or call.

use crate::claimed::Claimed;
use crate::host_memory::copy_of_host;
use crate::overlap::{Group, common, groups, spread_objects};
use crate::present::{Entry, Lookup, Owner};
use crate::profiling::{Data, Event};
use crate::section::{Lifetime, Section, is_below};
use crate::{Result, Runtime, Stop, pages};
use accscope_abi::Action;
use accscope_device::DeviceAddress;
use accscope_findings::{BadMapping, Mapped};
use accscope_settings::Switch;
use accscope_trace::{EventKind, MapAction, NameId, Purpose, QueueId, Route};
use std::ops::Range;

/// Where several operands share bytes, each moves its own: so the union of their actions is performed. But a clause on a
/// member decides for that member, whatever its object gets. Returns the bytes that `section` must so leave alone.
fn decided_by_clauses<'a>(sections: &'a [Section], section: &'a Section) -> impl Iterator<Item = Range<u64>> {
    let is_object = section.is_implicit() && !section.operand.is_some_and(|it| it.text.ends_with([']', ')']));
    let members = sections.iter().take_while(move |_| is_object).filter(|it| it.creates() && it.is_member_of(section));
    members.filter_map(|member| common(&member.range(), &section.range()))
}

impl Runtime {
    pub fn enter(&mut self, sections: &mut [Section], lifetime: Lifetime, queue: QueueId) -> Result<()> {
        for section in sections.iter_mut().filter(|it| lifetime == Lifetime::Dynamic && it.creates()) {
            if self.present.lookup(section.host, section.bytes) == Lookup::Absent {
                self.name_block(section)?;
            }
        }
        let mut groups = groups(sections, &self.present);
        groups.iter_mut().for_each(|group| group.device = self.place_in_link(&group.range));
        for (span, members) in spread_objects(sections, &groups) {
            let variable = sections[groups[members[0]].members[0]].variable;
            let block = self.allocate(span.end - span.start, Purpose::Mapping, variable, queue)?;
            members.into_iter().for_each(|at| groups[at].device = Some(block + (groups[at].range.start - span.start)));
        }
        let mut group_of = vec![None; if groups.is_empty() { 0 } else { sections.len() }];
        groups.iter().for_each(|group| group.members.iter().for_each(|&member| group_of[member] = Some(group)));
        let group_of = |index: usize| group_of.get(index).copied().flatten();
        let mut order: Vec<usize> = (0..sections.len()).filter(|&index| sections[index].names_data()).collect();
        // `present` of a part goes after the clause that maps its whole, whatever the order in which they are written.
        let is_part = |it: &Section| !it.creates() && groups.iter().any(|group| group.range.contains(&it.host));
        order.sort_by_cached_key(|&index| (sections[index].is_implicit(), is_part(&sections[index])));
        let mut moved = Claimed::default();
        for index in order {
            let Some(key) = self.reference(sections, index, group_of(index), lifetime, queue)? else { continue };
            sections[index].held = Some(key);
            let section = &sections[index];
            let is_new = group_of(index).is_some();
            if !is_new && !section.modifiers().always_in || section.is_pointer_table && section.is_stated() {
                continue;
            }
            if matches!(section.action, Action::Copy | Action::CopyIn) {
                decided_by_clauses(sections, section).for_each(|range| drop(moved.claim(range)));
                self.update_device(key, section, &mut moved, queue)?;
            } else if self.settings.zeroinit == Switch::On || section.modifiers().zero {
                for piece in section.pieces(&self.present[key], &mut moved) {
                    let device = self.present[key].translate(piece.start);
                    self.fill(queue, device, 0, piece.end - piece.start, section.variable)?;
                }
            }
        }
        for section in sections.iter_mut().filter(|section| section.slot != 0 && section.action != Action::Name) {
            // A null pointer that has just gone up with its object needs no transfer of its own.
            let is_up = section.base == 0 && moved.holds(section.slot);
            if section.held.is_some() || !section.names_data() && !is_up {
                section.attached = self.attach(section, queue)?;
            }
        }
        self.point_links(sections);
        self.flush_pointer_writes(queue)
    }

    /// Takes a reference on a section's entry, which is made for its whole group if the action allows.
    fn reference(
        &mut self,
        sections: &[Section],
        index: usize,
        group: Option<&Group>,
        lifetime: Lifetime,
        queue: QueueId,
    ) -> Result<Option<u64>> {
        let section = &sections[index];
        let key = match (self.present.lookup(section.host, section.bytes), section.action) {
            (Lookup::Present(key), _) => key,
            (Lookup::Partial(key), _) if section.is_implicit() => {
                self.refuse_scattered_object(section, key)?;
                key
            }
            (_, Action::NoCreate) => return Ok(None),
            (Lookup::Partial(key), _) => return Err(self.partially_present(section, key)),
            (Lookup::Absent, Action::Present) => match self.present.for_pointer(section.base) {
                // `present(p)` on a bare pointer names no extent, so a section that starts later will do.
                Some(entry) if section.bytes <= section.shape.element_bytes.max(1) && section.host == section.base => {
                    entry.host
                }
                _ => return Err(self.not_present(section)),
            },
            (Lookup::Absent, _) => {
                let members =
                    group.map_or(std::slice::from_ref(&index), |group| &group.members).iter().map(|&at| &sections[at]);
                let (members, range) = (Vec::from_iter(members), group.map_or(section.range(), |it| it.range.clone()));
                let whole = Section {
                    host: range.start,
                    bytes: range.end - range.start,
                    runs: Vec::new(),
                    ..members[0].clone()
                };
                if let Lookup::Present(key) | Lookup::Partial(key) = self.present.lookup(whole.host, whole.bytes) {
                    return Err(self.partially_present(&whole, key));
                }
                let device = match group.and_then(|group| group.device) {
                    Some(device) => device,
                    None => self.allocate(whole.bytes, Purpose::Mapping, whole.variable, queue)?,
                };
                self.insert_entry(&whole, &members, device, Owner::Runtime, lifetime, queue)?;
                // The bytes that only align a group count as present too, so they must be right.
                let padding = members.iter().map(|member| member.host - whole.host).min().unwrap_or(0);
                if padding > 0 {
                    self.upload_internal(queue, device, &copy_of_host(whole.host, padding), whole.variable)?;
                }
                return Ok(Some(whole.host));
            }
        };
        if let Some(entry) = self.present.get_mut(key) {
            match lifetime {
                Lifetime::Structured => entry.structured += 1,
                Lifetime::Dynamic => entry.dynamic += 1,
            }
        }
        self.check_reference(section);
        self.record_map(MapAction::Retain, key, section.variable, queue)?;
        Ok(Some(key))
    }

    /// Members that several directives have mapped lie anywhere on the device, so no one address leads to them all.
    fn refuse_scattered_object(&self, object: &Section, key: u64) -> Result<()> {
        let (name, base) = (self.recorder.name_of(object.variable), self.present[key].translate(object.host));
        let is_astray = |entry: &&Entry| {
            entry.translate(object.host) != base && is_below(self.recorder.name_of(entry.variable), name)
        };
        let Some(astray) = self.present.starting_in(object.range()).find(is_astray) else { return Ok(()) };
        let [one, other] = [&self.present[key], astray].map(|entry| self.recorder.name_of(entry.variable));
        Err(Stop::unsupported(format!(
            "accscope cannot run a region on `{name}`, whose members `{one}` and `{other}` were mapped by different \
             directives; map them in one, or map `{name}` first"
        )))
    }

    /// `members`: as for [`Runtime::check_mapping`].
    pub fn insert_entry(
        &mut self,
        section: &Section,
        members: &[&Section],
        device: DeviceAddress,
        owner: Owner,
        lifetime: Lifetime,
        queue: QueueId,
    ) -> Result<()> {
        self.present.insert(Entry {
            host: section.host,
            bytes: section.bytes,
            device,
            base: section.base,
            structured: u32::from(lifetime == Lifetime::Structured),
            dynamic: u32::from(lifetime == Lifetime::Dynamic),
            owner,
            variable: section.variable,
            site: self.recorder.site,
            attachments: Default::default(),
            nulls: Default::default(),
            original: members.iter().any(|it| it.writes_in_doubt()).then(|| copy_of_host(section.host, section.bytes)),
        });
        if lifetime == Lifetime::Dynamic && owner == Owner::Runtime {
            self.note_frame(section.host);
        }
        self.check_mapping(section, members, device, owner)?;
        let Section { variable, host, bytes, .. } = *section;
        self.record_map(MapAction::Create, host, variable, queue)?;
        self.notify_data(Event::Create, queue, Data { variable, bytes, host, device, is_internal: false });
        Ok(())
    }

    /// The end of a structured construct, or `exit data`.
    pub fn leave(
        &mut self,
        sections: &mut [Section],
        lifetime: Lifetime,
        finalize: bool,
        queue: QueueId,
    ) -> Result<()> {
        for section in sections.iter_mut() {
            if lifetime == Lifetime::Dynamic {
                section.held = self.entry_to_leave(section)?;
                section.attached = section.slot != 0 && (section.held.is_some() || !section.names_data());
            }
            if section.attached {
                // `finalize` leaves an enclosing region its reference, and so its attachment.
                let stays = section.held.and_then(|key| self.present.get(key)).is_some_and(|it| it.structured > 0);
                self.detach(section, finalize && !stays, queue)?;
            }
        }
        for section in sections.iter() {
            let Some(entry) = section.held.and_then(|key| self.present.get_mut(key)) else { continue };
            match lifetime {
                Lifetime::Structured => entry.structured = entry.structured.saturating_sub(1),
                Lifetime::Dynamic => entry.dynamic = if finalize { 0 } else { entry.dynamic.saturating_sub(1) },
            }
            if !entry.is_unreferenced() {
                let (key, device, references) = (entry.host, entry.device, entry.structured + entry.dynamic);
                if matches!(section.action, Action::Copy | Action::CopyOut) && section.is_stated() {
                    self.check(queue, |checker| checker.skip_copyout(device, references))?;
                }
                self.record_map(MapAction::Release, key, section.variable, queue)?;
            }
        }
        let dying = |runtime: &Runtime, section: &Section| {
            section.held.filter(|&key| runtime.present.get(key).is_some_and(Entry::is_unreferenced))
        };
        let mut moved = Claimed::default();
        let copies = |it: &&Section| matches!(it.action, Action::Copy | Action::CopyOut) && !it.is_pointer_table;
        let mut returning: Vec<_> = sections.iter().filter(copies).collect();
        returning.sort_by_key(|section| (section.is_implicit(), section.writes_in_doubt()));
        for section in returning {
            let always = section.held.filter(|&key| section.modifiers().always_out && self.present.get(key).is_some());
            if let Some(key) = dying(self, section).or(always) {
                decided_by_clauses(sections, section).for_each(|range| drop(moved.claim(range)));
                self.update_host(key, section, &mut moved, queue)?;
            }
        }
        for section in sections.iter().rev() {
            if let Some(key) = dying(self, section) {
                self.delete_entry(key, queue)?;
            }
        }
        self.flush_pointer_writes(queue)
    }

    /// Data that is absent, or held by structured constructs alone, is left as it is.
    fn entry_to_leave(&self, section: &Section) -> Result<Option<u64>> {
        if !section.names_data() {
            return Ok(None);
        }
        match self.present.lookup(section.host, section.bytes) {
            Lookup::Absent => Ok(None),
            Lookup::Present(key) => Ok((self.present[key].dynamic > 0).then_some(key)),
            Lookup::Partial(key) => Err(self.partially_present(section, key)),
        }
    }

    pub fn delete_entry(&mut self, key: u64, queue: QueueId) -> Result<()> {
        let Some(entry) = self.present.remove(key) else { return Ok(()) };
        self.forget_frame(key);
        self.block_names.forget(entry.variable);
        self.check_unmapping(key, entry.device, queue)?;
        if self.place_in_link(&(key..entry.end())).is_some() {
            self.check_vacating(entry.device, entry.bytes, queue)?;
        }
        self.pointer_writes.forget(entry.device..entry.device + entry.bytes);
        let (variable, bytes) = (entry.variable, entry.bytes);
        let kind =
            EventKind::Map { action: MapAction::Delete, variable, host_address: key, bytes, structured: 0, dynamic: 0 };
        self.recorder.mark_next(queue, kind)?;
        let data = Data { variable, bytes, host: key, device: entry.device, is_internal: false };
        self.notify_data(Event::Delete, queue, data);
        let block = self.memory.containing(entry.device).filter(|_| entry.owner == Owner::Runtime);
        match block.map(|(start, block)| start..start + block.bytes) {
            Some(block) if !self.present.has_entry_on(block.clone()) => self.release(block.start, queue),
            _ => Ok(()),
        }
    }

    pub fn update(&mut self, sections: &[Section], if_present: bool, queue: QueueId) -> Result<()> {
        for section in sections.iter().filter(|section| section.names_data() && !section.is_pointer_table) {
            match self.present.lookup(section.host, section.bytes) {
                Lookup::Present(key) if section.action == Action::UpdateDevice => {
                    self.update_device(key, section, &mut Claimed::default(), queue)?
                }
                Lookup::Present(key) => self.update_host(key, section, &mut Claimed::default(), queue)?,
                Lookup::Partial(key) => return Err(self.partially_present(section, key)),
                Lookup::Absent if if_present => {}
                Lookup::Absent => return Err(self.not_present(section)),
            }
        }
        Ok(())
    }

    fn update_device(&mut self, key: u64, section: &Section, moved: &mut Claimed, queue: QueueId) -> Result<()> {
        if let Some(entry) = self.present.get_mut(key) {
            entry.nulls.retain(|slot| !section.range().contains(slot));
        }
        for Range { start, end } in section.pieces(&self.present[key], moved) {
            let entry = &self.present[key];
            let (device, variable) = (entry.translate(start), self.block_names.shown(entry.variable, section.variable));
            match self.present[key].original.clone() {
                Some(original) => {
                    let original = &original[(start - key) as usize..(end - key) as usize];
                    self.upload_original(queue, device, start, original, variable)?;
                }
                // Generated bytes, and those in doubt, may be gone before an asynchronous copy would read them.
                None => {
                    let route = match section.operand {
                        Some(operand) if operand.is_generated => Route::Internal,
                        _ if section.doubt.is_some() => Route::Staged,
                        _ => self.route(start),
                    };
                    self.upload_by(route, queue, device, start, end - start, variable)?;
                }
            }
        }
        Ok(())
    }

    fn update_host(&mut self, key: u64, section: &Section, moved: &mut Claimed, queue: QueueId) -> Result<()> {
        self.flush_pointer_writes(queue)?;
        let entry = &self.present[key];
        let variable = self.block_names.shown(entry.variable, section.variable);
        if let Some(original) = entry.original.clone().filter(|_| section.writes_in_doubt()) {
            for Range { start, end } in section.pieces(entry, moved) {
                let original = &original[(start - key) as usize..(end - key) as usize];
                self.download_changes(queue, start, self.present[key].translate(start), original, variable)?;
            }
            return Ok(());
        }
        let certain = section.certain();
        // A constant cannot have changed, though a subscript or a call may have made it seem so.
        if certain.is_empty() || !pages::is_writable(certain.start) {
            return Ok(());
        }
        let pieces = match section.doubt {
            Some(_) => {
                Section::new(section.action, variable, certain.start, certain.end - certain.start).pieces(entry, moved)
            }
            None => section.pieces(entry, moved),
        };
        for Range { start, end } in pieces {
            self.download(queue, start, self.present[key].translate(start), end - start, variable)?;
        }
        Ok(())
    }

    fn record_map(&mut self, action: MapAction, key: u64, variable: NameId, queue: QueueId) -> Result<()> {
        let Entry { bytes, structured, dynamic, variable: own, .. } = self.present[key];
        let variable = self.block_names.shown(own, variable);
        self.recorder
            .mark_next(queue, EventKind::Map { action, variable, host_address: key, bytes, structured, dynamic })
    }

    fn written(&self, section: &Section) -> &str {
        let text = section.operand.map(|operand| operand.text.as_str()).filter(|text| !text.is_empty());
        text.unwrap_or(self.recorder.name_of(section.variable))
    }

    fn mapped(&self, entry: &Entry) -> Mapped<'_> {
        Mapped {
            name: self.recorder.name_of(entry.variable),
            bytes: entry.bytes,
            at: self.recorder.location_of(entry.site),
        }
    }

    /// Of the running site.
    pub fn refuse(&self, variable: NameId, mapping: BadMapping) -> Stop {
        mapping.of(self.recorder.name_of(variable), &self.recorder.location_of(self.recorder.site)).into()
    }

    pub fn not_present(&self, section: &Section) -> Stop {
        let mut nearby: Vec<&Entry> = self.present.neighbours(section.host).collect();
        nearby.sort_by_key(|entry| entry.site);
        let nearby = nearby.into_iter().map(|entry| self.mapped(entry)).collect();
        self.refuse(section.variable, BadMapping::Absent { written: self.written(section), nearby })
    }

    pub fn partially_present(&self, section: &Section, key: u64) -> Stop {
        let (entry, written, bytes) = (&self.present[key], self.written(section), section.bytes);
        let shared_bytes = entry.end().min(section.host + bytes) - entry.host.max(section.host);
        self.refuse(section.variable, BadMapping::Partial { written, bytes, shared_bytes, mapped: self.mapped(entry) })
    }
}
