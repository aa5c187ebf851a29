//! One directive from its description to its end, and the constructs that are open on a host thread.

use crate::constants::ASYNC_SYNC;
use crate::launch::Plan;
use crate::present::Entry;
use crate::profiling::{Event, Started};
use crate::section::{Lifetime, Section};
use crate::sites::KnownSite;
use crate::{Result, Runtime};
use accscope_abi::{Action, Directive};
use accscope_device::DeviceAddress;
use accscope_trace::{EventKind, NameId, QueueId};
use std::cell::RefCell;
use std::mem::ManuallyDrop;

/// A directive as the program has described it so far.
#[derive(Default)]
pub struct Description {
    pub site: i64,
    pub queue: Option<i32>,
    /// `None` stands for all queues.
    pub waits: Vec<Option<i32>>,
    /// Each with its operand's index.
    pub sections: Vec<(usize, Section)>,
}

pub struct Construct {
    pub site: &'static KnownSite,
    pub queue: QueueId,
    pub on_device: bool,
    pub sections: Vec<Section>,
    pub plan: Plan,
    pub trial: Option<Box<crate::verification::Trial>>,
    /// Of a compute construct.
    started: Started,
}

#[derive(Default)]
pub struct ThreadState {
    /// A stack, because a clause's expression may call a function that has directives of its own.
    pub described: Vec<Description>,
    pub open: Vec<Construct>,
    /// From `accscope_call`.
    pub next_call: Option<i64>,
}

thread_local! {
    // Never dropped: the program's destructors run after a thread's, and may hold directives.
    static THREAD_STATE: RefCell<ManuallyDrop<ThreadState>> = RefCell::default();
}

pub fn with_thread<T>(action: impl FnOnce(&mut ThreadState) -> T) -> T {
    THREAD_STATE.with_borrow_mut(|state| action(state))
}

/// Adds to the directive that this thread is describing.
pub fn describe(add: impl FnOnce(&mut Description)) {
    with_thread(|thread| thread.described.last_mut().map(add));
}

pub fn describe_operand(index: i32, section: Section) {
    describe(|description| description.sections.push((index as usize, section)));
}

pub fn describe_value(value: i64, source: u64) {
    describe(|description| {
        if let Some((_, section)) = description.sections.last_mut() {
            section.values.push(value);
            section.sources.extend((source != 0).then_some(source));
        }
    });
}

/// Takes the site that the front end announced, which must not be left for a later call.
pub fn take_announced() -> Option<i64> {
    with_thread(|thread| thread.next_call.take())
}

/// Lends this thread's open constructs with no borrow held, since `action` may exit and so run destructors that call in.
pub fn with_open<T>(action: impl FnOnce(&mut [Construct]) -> T) -> T {
    let mut open = with_thread(|thread| std::mem::take(&mut thread.open));
    let value = action(&mut open);
    with_thread(|thread| thread.open = open);
    value
}

impl Runtime {
    pub fn begin(&mut self, site: &'static KnownSite, queue: QueueId) -> Result<()> {
        self.restart_device(true);
        self.verifier.iter_mut().for_each(|verifier| verifier.count_operation());
        self.recorder.site = site.id;
        self.recorder.mark(queue, EventKind::Begin)?;
        match site.plan.directive {
            Directive::HostData | Directive::Wait => Ok(()),
            _ => self.order_as_cuda_does(queue),
        }
    }

    fn end(&mut self, queue: QueueId) -> Result<()> {
        self.check(queue, |checker| checker.return_to_host())?;
        let waited = self.complete_if_synchronous(queue)?;
        if waited { self.recorder.mark_next(queue, EventKind::End) } else { self.recorder.mark(queue, EventKind::End) }
    }

    /// Performs a directive. Returns the construct that it opens, if it is one with a body.
    pub fn commit(&mut self, description: Description, condition: bool) -> Result<Option<Construct>> {
        let site = self.site(description.site)?;
        let plan = site.plan;
        let opens = matches!(plan.directive, Directive::Compute | Directive::Data | Directive::HostData);
        let computes = plan.directive == Directive::Compute;
        self.drop_ended_frames()?;
        if !self.on_host {
            let maps = |index| {
                site.operand(index).is_some_and(|it| !it.implicit && matches!(it.action, Action::Copy | Action::CopyIn))
            };
            self.follow_declared(|base| {
                description.sections.iter().any(|(index, it)| it.base == base && !maps(*index))
            })?;
        }
        self.recorder.site = site.id;
        if !condition || self.on_host {
            if computes && !self.on_host {
                for awaited in description.waits {
                    let awaited = awaited.map(|number| self.queue(number)).transpose()?;
                    self.wait_on(QueueId::SYNC, awaited)?;
                }
            }
            let started = if computes { self.notify_compute_on_host() } else { Started::default() };
            return Ok(opens.then(|| Construct { started, ..Construct::new(site, QueueId::SYNC, false, Vec::new()) }));
        }
        let queue = self.queue(description.queue.unwrap_or(ASYNC_SYNC))?;
        self.begin(site, queue)?;
        let started = if computes { self.notify(Event::Compute, queue, false) } else { Started::default() };
        let data_actions = match plan.directive {
            Directive::Compute | Directive::Data | Directive::EnterData => {
                self.notify(Event::EnterData, queue, computes)
            }
            Directive::ExitData => self.notify(Event::ExitData, queue, false),
            Directive::Update => self.notify(Event::Update, queue, false),
            Directive::HostData | Directive::Wait | Directive::Call => Started::default(),
        };
        for awaited in description.waits {
            let awaited = awaited.map(|number| self.queue(number)).transpose()?;
            if plan.directive == Directive::Wait { self.wait_on(queue, awaited)? } else { self.order(queue, awaited)? }
        }
        let mut sections = Vec::with_capacity(description.sections.len());
        for (index, mut section) in description.sections {
            section.shape.element = plan.elements.get(&index).copied().unwrap_or_default();
            let operand = site.operand(index);
            let (action, is_pointer_table) = operand.map_or((Action::Name, false), |it| (it.action, it.pointer_table));
            let is_captured = operand.is_some_and(|it| it.modifiers.capture) && !self.is_device_memory(section.host);
            let bytes = if self.is_device_address(section.host) && !is_captured { 0 } else { section.bytes };
            let section = Section { action, operand, is_pointer_table, variable: site.name(index), bytes, ..section };
            self.offer_name(
                plan.directive,
                if section.host == 0 { section.base } else { section.host },
                section.variable,
            )?;
            self.resolve(section, &mut sections);
        }
        if let Some(checker) = self.checker.as_mut().filter(|_| computes) {
            checker.operands.clear();
            checker.operands.extend(sections.iter().map(|it| (it.variable, it.host)));
        }
        match plan.directive {
            Directive::Compute | Directive::Data => self.enter(&mut sections, Lifetime::Structured, queue)?,
            Directive::EnterData => self.enter(&mut sections, Lifetime::Dynamic, queue)?,
            Directive::ExitData => self.leave(&mut sections, Lifetime::Dynamic, plan.finalize, queue)?,
            Directive::Update => self.update(&sections, plan.if_present, queue)?,
            Directive::HostData | Directive::Wait | Directive::Call => {}
        }
        match plan.directive {
            // Its uploads, kernels and downloads share a queue, so one wait at the end serves them all.
            Directive::Compute => {}
            Directive::Data => _ = self.complete_if_synchronous(queue)?,
            Directive::HostData => {}
            _ => self.end(queue)?,
        }
        self.notify_end(data_actions);
        Ok(opens.then(|| Construct { started, ..Construct::new(site, queue, true, sections) }))
    }

    pub fn close(&mut self, mut construct: Construct) -> Result<()> {
        if !construct.on_device {
            self.notify_end(construct.started);
            return Ok(());
        }
        self.recorder.site = construct.site.id;
        // It waits for nothing, not even for a library that it lent the synchronous queue to.
        if construct.site.plan.directive == Directive::HostData {
            return self.recorder.mark(construct.queue, EventKind::End);
        }
        self.order_as_cuda_does(construct.queue)?;
        self.release_plan(&mut construct)?;
        let computes = construct.site.plan.directive == Directive::Compute;
        if computes {
            self.end_trial(&mut construct)?;
        }
        let data_actions = self.notify(Event::ExitData, construct.queue, computes);
        self.leave(&mut construct.sections, Lifetime::Structured, false, construct.queue)?;
        self.end(construct.queue)?;
        self.notify_end(data_actions);
        self.notify_end(construct.started);
        Ok(())
    }

    /// A runtime call, recorded as a region of its own at the site that `accscope_call` announced.
    pub fn call<T>(
        &mut self,
        announced: Option<i64>,
        name: &'static str,
        queue: impl FnOnce(&mut Runtime) -> Result<QueueId>,
        action: impl FnOnce(&mut Runtime, &'static KnownSite, QueueId) -> Result<T>,
    ) -> Result<T> {
        let site = self.site_of_call(announced, name)?;
        self.drop_ended_frames()?;
        let queue = queue(self)?;
        self.begin(site, queue)?;
        let value = action(self, site, queue)?;
        self.end(queue)?;
        Ok(value)
    }

    /// The device address that a host pointer stands for. The open constructs' own clauses come first, since a
    /// section's base may lie in some other entry.
    pub fn translate_pointer(&self, open: &[Construct], pointer: u64) -> Option<DeviceAddress> {
        self.entry_for_pointer(open, pointer).map(|entry| entry.translate(pointer))
    }

    /// The same where the pointer's name is known: an equal one may have been given another part of the array.
    pub fn translate_named(&self, open: &[Construct], name: NameId, pointer: u64) -> Option<DeviceAddress> {
        let equal = || open.last().into_iter().flat_map(|it| &it.sections).filter(|it| it.base == pointer);
        let own = equal().filter(|it| it.variable == name).chain(equal().filter(|it| !it.is_inferred()));
        let outer = open.iter().rev().skip(1).flat_map(|it| &it.sections);
        let own = own.chain(outer.filter(|it| it.base == pointer && it.variable == name));
        let entry = own.filter_map(|section| self.present.get(section.held?)).next();
        entry.or_else(|| self.present.for_pointer(pointer)).map(|entry| entry.translate(pointer))
    }

    pub fn entry_for_pointer(&self, open: &[Construct], pointer: u64) -> Option<&Entry> {
        let innermost = open.last().into_iter().flat_map(|construct| &construct.sections);
        let named =
            innermost.filter(|section| section.base == pointer).find_map(|section| self.present.get(section.held?));
        named.or_else(|| self.present.for_pointer(pointer))
    }
}

impl Construct {
    /// Before a call that waits for them, if it is synchronous.
    pub fn poll_kernels(&self) {
        if self.on_device && self.site.plan.directive == Directive::Compute && self.queue == QueueId::SYNC {
            crate::polling::until_empty(|_| Ok(vec![QueueId::SYNC]));
        }
    }

    pub fn new(site: &'static KnownSite, queue: QueueId, on_device: bool, sections: Vec<Section>) -> Construct {
        Construct { site, queue, on_device, sections, plan: Plan::default(), trial: None, started: Started::default() }
    }
}
