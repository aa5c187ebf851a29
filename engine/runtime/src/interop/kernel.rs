//! One path for the device work of every library. A GPU runs NVIDIA's library, and the simulator computes the result
//! itself; the checks of operands, and what is recorded, are the same on both.

use super::library::Library;
use super::{Call, Outcome};
use crate::managed::PAGE;
use crate::sites::KnownSite;
use crate::{Runtime, Stop};
use accscope_checker::Extent;
use accscope_numerics::Runs;
use accscope_trace::{EventKind, Finding, FindingKind, LaunchDetail, LibraryWork, NameId, QueueId, units};
use std::collections::BTreeSet;

/// A routine's first call that keeps the host this long is loading its kernels, which is start-up and not work.
const LOADING_NS: u64 = 2_000_000;

/// Memory that a kernel touches.
pub struct Operand {
    pub runs: Vec<Runs>,
    pub reads: bool,
    pub writes: bool,
}

pub struct Kernel<'a> {
    pub library: &'a Library,
    pub name: &'a str,
    pub site: &'a KnownSite,
    pub queue: QueueId,
    pub work: LibraryWork,
}

impl Kernel<'_> {
    /// For what the argument at this place in the call names.
    pub fn argument(&self, place: usize) -> Argument<'_> {
        Argument { routine: self.name, name: Name::Written(self.site.name(place)) }
    }

    /// For memory that an earlier call named.
    pub fn unwritten_argument(&self, words: &'static str) -> Argument<'_> {
        Argument { routine: self.name, name: Name::Described(words) }
    }
}

#[derive(Clone, Copy)]
pub struct Argument<'a> {
    routine: &'a str,
    name: Name,
}

#[derive(Clone, Copy)]
enum Name {
    Written(NameId),
    Described(&'static str),
}

impl Runtime {
    /// Where the simulator keeps the byte that a checked operand names.
    pub(super) fn storage_of(&mut self, address: u64) -> u64 {
        let stored = self.is_device_memory(address).then(|| self.device.storage_mut(address)).flatten();
        stored.map_or(address, |first| first as u64)
    }

    /// Runs `action` with the device's context current, and records the time that it keeps the host.
    /// `None` on the simulator.
    pub(super) fn in_library<T>(
        &mut self,
        call: &Call,
        action: impl FnOnce() -> accscope_device::Result<T>,
    ) -> Outcome<Option<T>> {
        let Some(gpu) = self.device.native() else { return Ok(None) };
        gpu.stream_handle(QueueId::SYNC)?;
        call.site(self)?;
        let (start, result) = (self.recorder.now(), action()?);
        let name = self.recorder.name(call.name)?;
        self.recorder.call(start, QueueId::SYNC, EventKind::Call { name }, None)?;
        Ok(Some(result))
    }

    /// A library that destroys an object frees its memory, for which the host waits as in `cudaFree`.
    pub(super) fn wait_to_free(&mut self, call: &mut Call) -> Outcome {
        if !self.queues.busy().is_empty() {
            call.begin(self, QueueId::SYNC)?;
            self.wait(None, true)?;
        }
        Ok(())
    }

    /// Passes a call on to NVIDIA's library, on a GPU, and gives its status.
    ///
    /// # Safety
    /// As for [`Library::call`].
    pub(super) unsafe fn forward(&mut self, library: &Library, symbol: &str, arguments: &[u64]) -> Outcome {
        let Some(gpu) = self.device.native() else { return Ok(()) };
        gpu.stream_handle(QueueId::SYNC)?;
        // SAFETY: the caller's promise.
        library.answered(unsafe { library.call(symbol, arguments) }?)
    }

    /// On a GPU, `issue` puts the work on the `CUstream` that it is given. The simulator has computed it already.
    pub(super) fn launch_library(
        &mut self,
        kernel: &Kernel,
        issue: &mut dyn FnMut(u64) -> accscope_device::Result<()>,
    ) -> Outcome {
        let Kernel { library, name, site, queue, work } = *kernel;
        let detail = LaunchDetail {
            name: name.into(),
            line: site.plan.site.line,
            library: Some(work),
            ..LaunchDetail::default()
        };
        let (range, mut start) = (self.live_range(|| format!("launch {name}")), self.recorder.now());
        let ticket = self.device.native().map_or(Ok(None), |gpu| gpu.run_library(queue, issue))?;
        drop(range);
        let is_first_use = ticket.is_some() && self.interop.loaded_kernels.insert(detail.name.clone());
        if is_first_use && self.recorder.now() - start > LOADING_NS {
            let name = self.recorder.name(&format!("loading {} kernels", library.name))?;
            self.recorder.call(start, queue, EventKind::Call { name }, None)?;
            start = self.recorder.now();
            self.recorder.late_starts.extend(ticket);
        }
        self.recorder.launch(start, queue, &detail, ticket)?;
        Ok(self.note_work(queue)?)
    }

    /// Before the simulator computes a result: tells the checker, and brings managed pages over.
    pub(super) fn touch_operands(&mut self, kernel: &Kernel, operands: &[Operand]) -> Outcome {
        let extents = |is_wanted: fn(&Operand) -> bool| -> Vec<Extent> {
            let runs = operands.iter().filter(|operand| is_wanted(operand)).flat_map(|operand| &operand.runs);
            runs.map(|&Runs { address, bytes, pitch, count }| Extent { address, bytes, pitch, count }).collect()
        };
        self.check(kernel.queue, |checker| {
            checker.library_call(kernel.name, &extents(|operand| operand.reads), &extents(|operand| operand.writes))
        })?;
        let is_managed =
            |address| self.is_managed_address(address) && !self.is_device_memory(address) && !self.is_pinned(address);
        let managed =
            operands.iter().filter(|operand| operand.runs.first().is_some_and(|runs| is_managed(runs.address)));
        let pages: BTreeSet<u64> = (managed.flat_map(|operand| &operand.runs))
            .flat_map(|runs| (runs.address - runs.address % PAGE..runs.address + runs.reach()).step_by(PAGE as usize))
            .collect();
        Ok(self.migrate_to_device(Vec::from_iter(pages), kernel.queue)?)
    }

    fn argument_name(&self, argument: Argument) -> &str {
        match argument.name {
            Name::Written(name) => self.recorder.name_of(name),
            Name::Described(words) => words,
        }
    }

    pub(super) fn check_alignment(&self, argument: Argument, address: u64, alignment: u64) -> Outcome {
        if address != 0 && address.is_multiple_of(alignment) {
            return Ok(());
        }
        let (routine, name) = (argument.routine, self.argument_name(argument));
        Err(Stop::invalid(format!("{routine} is given `{name}`, which is null or not aligned to {alignment} bytes"))
            .into())
    }

    pub(super) fn check_host_operand(&self, argument: Argument, address: u64, help: &str) -> Outcome {
        self.check_alignment(argument, address, 4)?;
        if !self.is_device_memory(address) {
            return Ok(());
        }
        let (routine, name) = (argument.routine, self.argument_name(argument));
        stop(
            FindingKind::InvalidCall,
            name,
            format!("{routine} uses `{name}` on the host, and it is a device address"),
            help,
        )
    }

    /// The libraries check none of this: their kernels would fault, or write over a neighbour.
    pub(super) fn check_device_operand(&self, argument: Argument, address: u64, bytes: u64, alignment: u64) -> Outcome {
        self.check_alignment(argument, address, alignment)?;
        let (routine, name) = (argument.routine, self.argument_name(argument));
        let entry =
            || self.present.containing_device(address).map(|entry| (entry.device + entry.bytes, entry.variable));
        let block = self.memory.containing(address).map(|(start, block)| (start + block.bytes, block.variable));
        match block.or_else(entry) {
            Some((end, owner)) if bytes > end - address => {
                let (owner, bytes, room) =
                    (self.recorder.name_of(owner), units::bytes(bytes), units::bytes(end - address));
                let message = format!("{routine} reaches {bytes} into `{name}`, but the device copy ends after {room}");
                stop(FindingKind::OutOfBounds, owner, message, "check the sizes, leading dimensions and mapped section")
            }
            None if !self.is_pinned(address) && !self.is_managed_address(address) => {
                let message =
                    format!("{routine} needs device memory, and `{name}` is a host address or is free already");
                let help = match self.present.containing(address) {
                    Some(_) => format!("put the call inside `host_data use_device({name})`"),
                    None => format!(
                        "map `{name}` with a data clause, and put the call inside `host_data use_device({name})`"
                    ),
                };
                stop(FindingKind::HostPointer, name, message, &help)
            }
            _ => Ok(()),
        }
    }
}

fn stop(kind: FindingKind, variable: &str, message: String, help: &str) -> Outcome {
    Err(Finding { kind, variable: variable.into(), message, help: help.into(), ..Finding::default() }.into())
}
