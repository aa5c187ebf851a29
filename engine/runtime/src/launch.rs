//! Plans and launches one kernel of a compute construct, with the scratch that it needs.

use crate::arguments::{Passing, Variable};
use crate::construct::Construct;
use crate::scheduler::{Request, choose_gangs};
use crate::section::{Lifetime, Section};
use crate::{Result, Runtime, Stop};
use accscope_abi::Action;
use accscope_device::{DeviceAddress, Launch};
use accscope_trace::{LaunchDetail, Purpose, Route, Schedule};

const MOST_THREADS_PER_GANG: u32 = 1024;
/// The part of an internal buffer that kernels find, and leave, zero.
const COUNTER_BYTES: u64 = 64;
const SMALLEST_INTERNAL_BYTES: u64 = 64 << 10;

/// What the program has asked for since `accscope_plan`.
#[derive(Default)]
pub struct Plan {
    pub kernel: usize,
    /// Neither a clause nor a setting gives their number.
    pub has_any_gangs: bool,
    blocks: Vec<DeviceAddress>,
    scratch_bytes: u64,
    internal_buffers: usize,
    /// Stands in for device memory when the region runs on the host.
    host_blocks: Vec<Vec<u128>>,
}

impl Plan {
    fn host_block(&mut self, bytes: u64) -> u64 {
        let mut block = vec![0; bytes.div_ceil(16).max(1) as usize];
        let address = block.as_mut_ptr() as u64;
        self.host_blocks.push(block);
        address
    }
}

impl Runtime {
    pub fn plan(
        &mut self,
        construct: &mut Construct,
        kernel: usize,
        gang_iterations: u64,
        clause: Option<u32>,
        scratch_per_gang: u64,
    ) -> u32 {
        construct.plan.kernel = kernel;
        construct.plan.has_any_gangs = clause.is_none() && self.settings.num_gangs.is_none();
        if !construct.on_device {
            return 1;
        }
        let planned = construct.site.plan.kernels.get(kernel);
        let (reduces, takes_runs) = planned.map_or((false, false), |it| (it.reduces, it.takes_runs));
        let request = Request {
            gang_iterations,
            clause,
            setting: self.settings.num_gangs,
            scratch_per_gang,
            reduces,
            takes_runs,
        };
        choose_gangs(&request, self.device.info().limits.multiprocessors, self.free_bytes())
    }

    fn launch_block(
        &mut self,
        construct: &mut Construct,
        operand: usize,
        bytes: u64,
        purpose: Purpose,
    ) -> Result<DeviceAddress> {
        self.recorder.site = construct.site.id;
        let address = self.allocate(bytes.max(1), purpose, construct.site.name(operand), construct.queue)?;
        construct.plan.blocks.push(address);
        Ok(address)
    }

    pub fn scratch(&mut self, construct: &mut Construct, operand: usize, slices: u64, slice_bytes: u64) -> Result<u64> {
        let bytes = slices.saturating_mul(slice_bytes);
        if !construct.on_device {
            return Ok(construct.plan.host_block(bytes));
        }
        construct.plan.scratch_bytes = construct.plan.scratch_bytes.saturating_add(bytes);
        let address = self.launch_block(construct, operand, bytes, Purpose::Scratch)?;
        let reduced = construct.site.operand(operand).is_some_and(|operand| operand.reduced);
        self.check(construct.queue, |checker| checker.slice(address, slice_bytes, reduced))?;
        Ok(address)
    }

    pub fn snapshot(&mut self, construct: &mut Construct, operand: usize, host: u64, bytes: u64) -> Result<u64> {
        if !construct.on_device {
            return Ok(host);
        }
        let address = self.launch_block(construct, operand, bytes, Purpose::Internal)?;
        // Staged whatever the setting: the host may change its array as soon as this returns.
        self.upload_by(Route::Staged, construct.queue, address, host, bytes, construct.site.name(operand))?;
        Ok(address)
    }

    pub fn internal(&mut self, construct: &mut Construct, bytes: u64) -> Result<u64> {
        if !construct.on_device {
            return Ok(construct.plan.host_block(bytes.max(COUNTER_BYTES)));
        }
        let (queue, key) = (construct.queue, (construct.queue, construct.plan.internal_buffers));
        construct.plan.internal_buffers += 1;
        self.recorder.site = construct.site.id;
        match self.memory.internal.get(&key) {
            Some(&(address, size)) if size >= bytes => return Ok(address),
            Some(&(address, _)) => self.release(address, queue)?,
            None => {}
        }
        let (name, size) = (self.recorder.name("(partial results)")?, bytes.max(SMALLEST_INTERNAL_BYTES));
        let address = self.allocate(size, Purpose::Internal, name, queue)?;
        self.upload_internal(queue, address, &[0; COUNTER_BYTES as usize], name)?;
        self.memory.internal.insert(key, (address, size));
        Ok(address)
    }

    pub fn release_plan(&mut self, construct: &mut Construct) -> Result<()> {
        std::mem::take(&mut construct.plan)
            .blocks
            .into_iter()
            .try_for_each(|block| self.release(block, construct.queue))
    }

    /// Launches a kernel of the innermost open construct. `requested` overrides the compiled dimensions where not 0.
    pub fn launch(
        &mut self,
        open: &mut [Construct],
        host_function: usize,
        variables: &[Variable],
        requested: [u32; 3],
    ) -> Result<()> {
        let Some(&Construct { site, queue, .. }) = open.last() else { return Ok(()) };
        self.recorder.site = site.id;
        let (compiled, kernel) = self.kernel(host_function)?;
        let [gangs, workers, lanes] = [0, 1, 2]
            .map(|axis| if compiled.dimensions[axis] > 0 { compiled.dimensions[axis] } else { requested[axis] });
        let vector_length = lanes.max(32);
        let workers = workers.clamp(1, (MOST_THREADS_PER_GANG / vector_length).max(1));
        let schedule = Schedule { gangs: gangs.max(1), workers, vector_length };

        // If the first is no frame, the front end has named it.
        let mut unnamed =
            self.unmapped_sections(open, &variables[variables.len().min(site.plan.lists_frame.into())..])?;
        self.enter(&mut unnamed, Lifetime::Structured, queue)?;
        let arguments = self.build_arguments(open, variables);
        let Some(construct) = open.last_mut() else { return Ok(()) };
        let planned = site.plan.kernels.get(construct.plan.kernel);
        let line = planned.map_or(site.plan.site.line, |kernel| kernel.line);
        let suffix = if planned.is_some_and(|kernel| kernel.finishes_reduction) { "__red" } else { "" };
        let shown = match planned.is_some_and(|kernel| kernel.has_wide_vectors) {
            true => Schedule { workers: 1, vector_length: schedule.threads_per_gang(), ..schedule },
            false => schedule,
        };
        let name = format!("{}_{line}_gpu{suffix}", site.plan.site.function);
        let started = self.notify_launch(queue, &name, shown);
        self.check_launch(construct)?;
        self.verify_launch(construct, &arguments.bytes, schedule.gangs)?;
        let start = self.recorder.now();
        let launched = self.launch_checked(queue, &Launch { kernel: kernel.id, schedule, arguments: &arguments })?;

        if launched.work.is_some() {
            self.images.launched.entry(kernel.id).or_insert_with(|| (site.id, name.clone()));
        }
        let detail = LaunchDetail {
            name,
            line,
            schedule: shown,
            registers: kernel.registers,
            shared_bytes: kernel.shared_bytes,
            local_bytes: kernel.local_bytes,
            scratch_bytes: construct.plan.scratch_bytes + launched.heap_scratch_bytes,
            heap: launched.heap,
            work: launched.work,
            library: None,
        };
        self.migrate_to_device(launched.host_pages, queue)?;
        self.recorder.launch(start, queue, &detail, launched.ticket)?;
        self.note_work(queue)?;
        self.notify_end(started);
        match launched.fault {
            Some(fault) if fault.kind.is_only_a_risk() => self.record_risk(&fault)?,
            Some(fault) => return Err(Stop::Fault(Box::new(fault))),
            None => {}
        }
        self.leave(&mut unnamed, Lifetime::Structured, false, queue)?;
        // The second launch of a reduction reads the first one's scratch.
        let continues = site.plan.kernels.get(construct.plan.kernel + 1).is_some_and(|next| next.finishes_reduction);
        if continues { Ok(()) } else { self.release_plan(construct) }
    }

    /// What GCC found the region to use beyond what the front end named, such as compiler-made constants.
    fn unmapped_sections(&mut self, open: &[Construct], variables: &[Variable]) -> Result<Vec<Section>> {
        let mut sections = Vec::new();
        for variable in variables {
            let declined = |construct: &Construct| {
                construct
                    .sections
                    .iter()
                    .any(|section| section.action == Action::NoCreate && section.base == variable.host)
            };
            if self.is_unmapped(variable)
                && !open.iter().any(declined)
                && self.contained_object(open, variable).is_none()
            {
                let action = match variable.passing {
                    Passing::Data { to_device: true, to_host: true } => Action::Copy,
                    Passing::Data { to_device: true, .. } => Action::CopyIn,
                    Passing::Data { to_host: true, .. } => Action::CopyOut,
                    Passing::Data { .. } => Action::Create,
                    _ => Action::Present,
                };
                sections.push(Section::new(action, self.recorder.name("(unnamed)")?, variable.host, variable.bytes));
            }
        }
        Ok(sections)
    }
}
