//! Joins the checker to the runtime, and to the program's host code.

mod allocation;
#[cfg(target_arch = "x86_64")]
mod crash;
pub mod host;
mod instrumentation;
mod interposition;
mod libraries;
mod mpi;

use crate::construct::Construct;
use crate::present::Owner;
use crate::section::Section;
use crate::{Result, Runtime, Stop};
use accscope_checker::{Checker, Moment, Variable};
use accscope_device::{DeviceAddress, Launch, Launched};
use accscope_settings::{Settings, Switch};
use accscope_trace::{DeviceKind, Finding, FindingKind, NameId, Purpose, QueueId};

/// Only the simulator shows a checker what kernels do.
pub fn watches_kernels(settings: &Settings, device: DeviceKind) -> bool {
    settings.checks == Switch::On && device == DeviceKind::Sim
}

pub fn start(settings: &Settings, device: DeviceKind) -> Option<Box<Checker>> {
    let is_on = watches_kernels(settings, device) || settings.verify == Switch::On;
    host::set_checking(is_on);
    #[cfg(target_arch = "x86_64")]
    watches_kernels(settings, device).then(crash::watch);
    is_on.then(Box::default)
}

pub fn variable(section: &Section) -> Variable {
    let shape = &section.shape;
    let first_element = [shape.whole, section.base, section.host].into_iter().find(|&address| address != 0);
    // A clause gives no element size for a scalar or a struct, and nothing gives one for a `declare` global.
    let is_section = section.operand.is_some_and(|operand| operand.text.ends_with([']', ')']));
    let is_whole_object = !is_section && (section.operand.is_some() || section.bytes <= 8);
    let element_bytes = if shape.element_bytes == 0 && is_whole_object { section.bytes } else { shape.element_bytes };
    let rows =
        section.operand.filter(|it| it.text.contains("][") && !section.is_pointer_table && shape.dimensions.is_empty());
    Variable {
        name: section.variable,
        is_section,
        row_of: rows.map(|operand| operand.text.as_str()),
        fortran: section.operand.is_some_and(|operand| operand.fortran),
        element_bytes: u32::try_from(element_bytes).unwrap_or(0),
        skipped_bytes: section.host.wrapping_sub(first_element.unwrap_or(0)) as i64,
        dimensions: shape.dimensions.as_slice().into(),
    }
}

/// A checker that sees only `--verify`'s mirrors knows too little for its other findings.
fn as_verified(finding: Finding) -> Option<Finding> {
    match finding.kind {
        FindingKind::StaleHostRead | FindingKind::UninitializedRead => {
            Some(Finding { kind: FindingKind::Divergence, ..finding })
        }
        FindingKind::MissingWait => Some(finding),
        _ => None,
    }
}

impl Runtime {
    /// Tells the checker, if there is one, of something on a queue, and records what it finds.
    pub fn check(&mut self, queue: QueueId, tell: impl FnOnce(&mut Checker)) -> Result<()> {
        let Some(checker) = &mut self.checker else { return Ok(()) };
        checker.now = Moment { site: self.recorder.site, queue, event: self.recorder.event_count().saturating_sub(1) };
        let names = &mut checker.program.names;
        names.extend_from_slice(&self.recorder.names()[names.len()..]);
        tell(checker);
        let mut findings = checker.take_findings();
        if self.has_mirrors() {
            findings = findings.into_iter().filter_map(as_verified).collect();
        }
        findings.into_iter().try_for_each(|finding| self.record_finding(&self.with_hints(finding)))
    }

    pub fn record_finding(&mut self, finding: &Finding) -> Result<()> {
        self.record_sources_of(finding)?;
        if !self.recorder.is_tracing() && finding.count == 1 {
            eprintln!("accscope: {}: {}: {}", finding.location, finding.kind.name(), finding.message);
        }
        self.recorder.finding(finding)
    }

    /// Once for each site.
    pub fn record_risk(&mut self, fault: &accscope_device::Fault) -> Result<()> {
        if !self.sites.with_risks.insert(self.recorder.site) {
            return Ok(());
        }
        let explained = self.checker.as_ref().and_then(|checker| checker.explain(fault));
        self.record_finding(&self.locate(explained.unwrap_or_else(|| self.plain_finding(fault))))
    }

    /// A routine's file, or the host's, may hold no directive that has run.
    fn record_sources_of(&mut self, finding: &Finding) -> Result<()> {
        finding.steps.iter().try_for_each(|step| self.recorder.include_source(&step.location.file))
    }

    fn storage(&mut self, address: DeviceAddress, bytes: u64, is_new: bool) -> Option<u64> {
        self.checker.as_ref()?;
        self.mirror(address, bytes, is_new).or_else(|| self.device.storage(address).map(|storage| storage as u64))
    }

    pub fn check_allocation(
        &mut self,
        address: DeviceAddress,
        bytes: u64,
        purpose: Purpose,
        name: NameId,
    ) -> Result<()> {
        let Some(storage) = self.storage(address, bytes, true) else { return Ok(()) };
        self.check(QueueId::SYNC, |checker| checker.allocate(address..address + bytes, storage, purpose, name))
    }

    /// A device global that is not mapped yet.
    pub fn check_global(&mut self, address: DeviceAddress, bytes: u64, name: NameId) -> Result<()> {
        let Some(storage) = self.storage(address, bytes, true) else { return Ok(()) };
        self.check(QueueId::SYNC, |checker| checker.allocate(address..address + bytes, storage, Purpose::Mapping, name))
    }

    /// Such a global's bytes are unmapped, and so count as unset again.
    pub fn check_vacating(&mut self, address: DeviceAddress, bytes: u64, queue: QueueId) -> Result<()> {
        self.check(queue, |checker| checker.vacate(address..address + bytes))
    }

    /// `members`: the sections that lie in it, if it is not itself the one that a clause names.
    pub fn check_mapping(
        &mut self,
        section: &Section,
        members: &[&Section],
        device: DeviceAddress,
        owner: Owner,
    ) -> Result<()> {
        let Some(storage) = self.storage(device, section.bytes, false) else { return Ok(()) };
        let members = if members.is_empty() { &[section] } else { members };
        self.describe_entry(section, members);
        let has_doubt = members.iter().any(|member| member.doubt.is_some());
        host::note_mapping(section.host, section.host + section.bytes);
        self.check(QueueId::SYNC, |checker| {
            if owner == Owner::Image {
                checker.declare(device..device + section.bytes, storage, section.variable);
            }
            // No host code reads the result of `sum()` and its kin, so its place may be another variable's unwatched.
            let is_result = section.operand.is_some_and(|it| it.fortran && it.name.ends_with("()"));
            let mut is_readable = !has_doubt && !is_result;
            for member in members.iter().filter(|member| !member.certain().is_empty()) {
                let (shape, written) = (&member.shape, member.operand.map_or("", |operand| &operand.text));
                let whole = (shape.whole_bytes > 0).then(|| shape.whole..shape.whole + shape.whole_bytes);
                is_readable &= checker.check_clause(&member.certain(), &variable(member), whole, written);
            }
            let certain = has_doubt.then(|| members.iter().map(|member| member.certain()).collect());
            checker.map(section.range(), device, variable(section), is_readable, certain);
        })
    }

    /// A clause may know the elements of data that a runtime call mapped as bytes.
    pub fn check_reference(&mut self, section: &Section) {
        self.describe_entry(section, &[]);
        if let Some(checker) = self.checker.as_mut().filter(|_| section.shape.element_bytes > 0) {
            checker.learn_shape(section.host, || variable(section));
        }
    }

    pub fn check_unmapping(&mut self, host: u64, device: DeviceAddress, queue: QueueId) -> Result<()> {
        self.forget_entry(host);
        self.check(queue, |checker| {
            host::forget_mapping(host);
            checker.unmap(device);
        })
    }

    /// Tells the checker which kernel comes next, and the variables through which it reaches its data.
    pub fn check_launch(&mut self, construct: &Construct) -> Result<()> {
        if self.checker.is_none() {
            return Ok(());
        }
        let device = |it: &Section| Some((it.variable, self.present.get(it.held?)?.device));
        let reached: Vec<_> = construct.sections.iter().filter_map(device).collect();
        self.check(construct.queue, |checker| {
            (checker.kernel, checker.has_any_gangs) = (construct.plan.kernel, construct.plan.has_any_gangs);
            reached.into_iter().for_each(|(name, device)| checker.reach_through(name, device));
        })
    }

    pub fn launch_checked(&mut self, queue: QueueId, launch: &Launch) -> Result<Launched> {
        let Some(checker) = self.checker.as_ref().filter(|_| !self.has_mirrors()) else {
            return Ok(self.device.launch(queue, launch)?);
        };
        let mut watch = checker.watch(launch.schedule, queue);
        let launched = self.device.launch_watched(queue, launch, &mut watch)?;
        let tally = watch.finish();
        self.check(queue, |checker| {
            checker.now.event += 1;
            checker.launched(tally);
        })?;
        Ok(launched)
    }

    /// Records the last findings. Returns why the program stopped, in the checker's words where it has better ones.
    pub fn finish_checks(&mut self, stop: Option<Stop>) -> Option<Stop> {
        if self.checker.is_none() {
            return stop;
        }
        // What a structured construct still holds is no leak: the program may end inside one.
        let mapped = self.present.iter().filter(|entry| entry.owner == Owner::Runtime && entry.structured == 0);
        let explicit = self.memory.blocks.iter().filter(|(_, block)| block.purpose == Purpose::Explicit);
        let left: Vec<_> = mapped.map(|entry| entry.device).chain(explicit.map(|(&address, _)| address)).collect();
        let (mut explained, knows_faults) = (None, !self.has_mirrors());
        let checked = self.check(QueueId::SYNC, |checker| {
            if let Some(Stop::Fault(fault)) = &stop
                && knows_faults
            {
                explained = checker.explain(fault);
            }
            checker.finish(stop.is_none().then_some(&left));
        });
        let recorded = explained.iter().try_for_each(|finding| self.record_sources_of(finding));
        host::set_checking(false);
        explained.map(Stop::from).or(stop).or(checked.and(recorded).and(self.record_coverage()).err())
    }
}
