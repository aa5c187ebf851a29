//! The runtime's state, how it starts from the environment, and how it ends.

use crate::images::Images;
use crate::interop::Interop;
use crate::memory::Memory;
use crate::present::PresentTable;
use crate::process::Announced;
use crate::profiling::Event;
use crate::queues::Queues;
use crate::recorder::Recorder;
use crate::sites::Sites;
use crate::stopwatch::unix_ns;
use crate::variables::{Variables, timeout, variable};
use crate::{Result, Stop, attach, selection, stop};
use accscope_cuda::CudaDevice;
use accscope_device::{Collection, Device, Options};
use accscope_settings::{DeviceChoice, Memory as MemoryModel, Settings, Temporaries, environment};
use accscope_sim::SimDevice;
use accscope_timing::{Node, Profile};
use accscope_trace::{DeviceKind, Finding, FindingKind, QueueId, RunInfo};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The device, and what is on it, are the current one's: `devices` says which fields those are.
pub struct Runtime {
    pub settings: Settings,
    pub device: Box<dyn Device>,
    /// As the program knows it.
    pub device_number: u32,
    pub devices: crate::devices::Devices,
    /// Each thread's, where the program or its environment has set it.
    pub stack_bytes: Option<u64>,
    /// By `acc_shutdown`, and not used since.
    pub is_shut_down: bool,
    /// The trace is closed.
    pub is_finished: bool,
    /// This thread chose the host as its device, so directives move nothing and regions run in place.
    pub on_host: bool,
    pub recorder: Recorder,
    pub sites: Sites,
    pub block_names: crate::block_names::BlockNames,
    pub images: Images,
    pub links: Vec<crate::links::Link>,
    pub present: PresentTable,
    pub frames: Vec<crate::frames::Frame>,
    pub pointer_writes: attach::PointerWrites,
    pub declared: Vec<crate::fortran::declared::Declared>,
    pub memory: Memory,
    pub managed: crate::managed::ManagedPages,
    pub queues: Queues,
    pub interop: Interop,
    /// On the simulator, unless `checks=off`; and with `verify=on`.
    pub checker: Option<Box<accscope_checker::Checker>>,
    pub verifier: Option<crate::verification::Verifier>,
}

/// How many devices the program may choose from, without opening one.
pub fn device_count() -> u32 {
    selection::count()
}

/// Set as the program loads, if it was built with `target=host`.
pub static HAS_ONLY_HOST: AtomicBool = AtomicBool::new(false);

pub fn has_only_host() -> bool {
    HAS_ONLY_HOST.load(Relaxed)
}

pub fn starts_on_host() -> bool {
    let is_host = |kind: String| ["host", "multicore"].contains(&kind.trim().to_ascii_lowercase().as_str());
    has_only_host() || std::env::var("ACC_DEVICE_TYPE").is_ok_and(is_host)
}

fn open_device(
    settings: &Settings,
    number: u32,
    opened_before: usize,
    is_timed: bool,
) -> std::result::Result<(Box<dyn Device>, Option<Profile>), String> {
    let heap_as_scratch = settings.temporaries == Temporaries::Scratch;
    let options = Options { heap_bytes: settings.heap_size, heap_as_scratch, timeout: timeout()? };
    let managed = settings.memory.is_shared();
    let on_gpu = match variable(environment::DEVICE)?.unwrap_or_default() {
        DeviceChoice::Cuda if managed => {
            return Err(format!("memory={} is for the simulator; use --device sim", settings.memory.name()));
        }
        DeviceChoice::Cuda => true,
        DeviceChoice::Auto => !managed && accscope_cuda::device_count().is_ok(),
        DeviceChoice::Sim => false,
    };
    if on_gpu {
        let mut device = CudaDevice::open(number, options).map_err(|error| error.to_string())?;
        if !is_timed {
            device.stop_timing();
        }
        return Ok((Box::new(device), None));
    }
    let profile = Profile::load(&settings.machine).map_err(|error| error.to_string())?;
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = variable(environment::THREADS)?.unwrap_or_else(cores);
    let mut device = SimDevice::new(profile.simulated_device(), options, threads);
    device.follow_devices(opened_before);
    if settings.memory != MemoryModel::Separate {
        device.share_host_memory();
    }
    Ok((Box::new(device), Some(profile)))
}

/// A size that suits NVIDIA's compilers may be too little for GCC's frames, so ours is only ever raised.
fn raise_stack(device: &mut dyn Device, bytes: Option<u64>) -> std::result::Result<(), String> {
    let Some((bytes, gpu)) = bytes.zip(device.native()) else { return Ok(()) };
    let raised = gpu.stack_bytes().and_then(|least| gpu.set_stack_bytes(bytes.max(least)));
    raised.map_err(|error| format!("the GPU cannot give each thread a stack of {bytes} bytes: {error}"))
}

impl Runtime {
    /// The error is one sentence for the user: there is no trace yet to hold a finding.
    pub fn start(announced: &Announced) -> std::result::Result<Runtime, String> {
        let mut settings = Settings::from_environment().map_err(|error| error.to_string())?;
        settings.adopt(&Vec::from_iter(announced.units.iter().map(|unit| &unit.settings)))?;
        // A size that the user set for this run wins over the program's own.
        if settings.heap_size == Settings::default().heap_size {
            settings.heap_size = announced.heap_bytes.unwrap_or(settings.heap_size);
        }
        let variables = Variables::read()?;
        if variables.synchronous {
            settings.queues = accscope_settings::Queues::Sync;
        }
        let device_number = selection::initial_number()?;
        let is_timed = variables.time || crate::destination::is_wanted();
        let (mut device, profile) = open_device(&settings, selection::gpu_of(device_number), 0, is_timed)?;
        raise_stack(&mut *device, variables.stack_bytes)?;
        let mut runtime = Runtime::new(settings, device, profile).map_err(|error| error.to_string())?;
        runtime.device_number = device_number;
        runtime.stack_bytes = variables.stack_bytes;
        runtime.recorder.timing = variables.time.then(Default::default);
        runtime.devices.default_number = selection::default_number().unwrap_or(device_number);
        runtime.devices.starts_on_host = starts_on_host();
        Ok(runtime)
    }

    /// Of the same kind as the first.
    pub fn open_another(&self, number: u32, opened_before: usize) -> std::result::Result<Box<dyn Device>, String> {
        let is_timed = self.recorder.is_tracing() || self.recorder.timing.is_some();
        let (mut device, _) = open_device(&self.settings, selection::gpu_of(number), opened_before, is_timed)?;
        raise_stack(&mut *device, self.stack_bytes).map(|()| device)
    }

    pub fn new(
        mut settings: Settings,
        device: Box<dyn Device>,
        profile: Option<Profile>,
    ) -> std::result::Result<Runtime, accscope_trace::Error> {
        let info = device.info();
        if settings.memory == MemoryModel::Auto && info.kind == DeviceKind::Sim {
            settings.memory = MemoryModel::Managed;
        }
        let run = RunInfo {
            producer: concat!("accscope ", env!("CARGO_PKG_VERSION")).into(),
            device: info.kind,
            device_name: info.name.clone(),
            multiprocessors: info.limits.multiprocessors,
            memory_bytes: info.memory_bytes,
            heap_bytes: settings.heap_size,
            label: std::env::var(environment::LABEL).unwrap_or_default(),
            command: command_line(),
            process_id: std::process::id(),
            rank: environment::rank(),
            settings: settings.pairs(),
            machine_profile: profile.as_ref().map(Profile::to_text).unwrap_or_default(),
            started_unix_ns: unix_ns(),
            ..RunInfo::default()
        };
        crate::fork::watch(&run);
        let model = profile.map(|profile| Node::new(profile, &settings));
        Ok(Runtime {
            recorder: Recorder::new(&run, model)?,
            checker: crate::checks::start(&settings, run.device),
            verifier: crate::verification::Verifier::new(
                &settings,
                crate::checks::watches_kernels(&settings, run.device),
            ),
            settings,
            device,
            device_number: 0,
            devices: Default::default(),
            stack_bytes: None,
            is_shut_down: false,
            is_finished: false,
            on_host: false,
            sites: Sites::default(),
            block_names: Default::default(),
            images: Images::default(),
            links: Vec::new(),
            present: PresentTable::default(),
            frames: Vec::new(),
            declared: Vec::new(),
            pointer_writes: attach::PointerWrites::default(),
            memory: Memory::default(),
            managed: Default::default(),
            queues: Queues::default(),
            interop: Interop::default(),
        })
    }

    pub fn is_simulated(&self) -> bool {
        self.device.info().kind == DeviceKind::Sim
    }

    /// The simulator's stacks grow as they are used.
    pub fn set_stack_bytes(&mut self, bytes: u64) -> Result<()> {
        self.stack_bytes = Some(bytes);
        Ok(self.device.native().map_or(Ok(()), |gpu| gpu.set_stack_bytes(bytes))?)
    }

    pub fn adopt(&mut self, announced: Announced) -> Result<()> {
        for unit in announced.units {
            let unit = self.sites.add(unit);
            unit.sources.iter().for_each(|source| self.recorder.prepare_source(source));
            for note in &unit.notes {
                self.recorder.include_source(&note.location.file)?;
                self.recorder.finding(note)?;
            }
            self.on_each_device(|runtime| runtime.check(QueueId::SYNC, |checker| checker.program.add_unit(unit)))?;
        }
        self.devices.images.extend(announced.images);
        let globals = self.load_missing_images()?;
        // Compiling PTX takes long and says nothing of the program, so the clock starts after it.
        if self.recorder.event_count() == 0 && self.devices.count() == 1 {
            self.recorder.start_clock(self.device.start_clock()?);
        }
        announced.ranges.into_iter().try_for_each(|call| self.record_range(call))?;
        globals.into_iter().try_for_each(|global| self.declare_global(global))
    }

    /// Lets queued work finish, and records its times.
    pub fn settle(&mut self) -> Result<()> {
        self.drain_queues()?;
        self.harvest(Collection::All)
    }

    /// The program is ending. Tools hear of it now, since their own destructors may run before the program's last.
    pub fn wind_down(&mut self) -> Result<()> {
        self.on_each_device(|runtime| {
            let started = (!runtime.is_shut_down).then(|| runtime.notify(Event::DeviceShutdown, QueueId::SYNC, true));
            runtime.settle().map(|()| runtime.notify_end(started.unwrap_or_default()))
        })?;
        self.notify_runtime_shutdown();
        Ok(())
    }

    fn record_costs(&mut self) -> Result<()> {
        if !self.recorder.is_tracing() {
            return Ok(());
        }
        self.recorder.record_host_time()?;
        self.on_each_device(Runtime::record_kernel_lines)?;
        self.settle_block_names(false)
    }

    /// Records why the program stopped, if it did, and closes the trace.
    pub fn finish(&mut self, stop: Option<Stop>) {
        if std::mem::replace(&mut self.is_finished, true) {
            return;
        }
        let release = |runtime: &mut Runtime| runtime.release_declared(None).and_then(|()| runtime.settle());
        let stop = stop.or_else(|| self.on_each_device(release).err());
        let stop = stop.or(self.record_costs().err());
        // What the others hold is no leak if the program was stopped.
        let is_stopped = stop.is_some();
        _ = self.on_other_devices(|runtime| {
            runtime.finish_checks(is_stopped.then(|| Stop::invalid("")));
            runtime.harvest(Collection::All)
        });
        let code = stop.as_ref().map_or(stop::ErrorCode::Other, Stop::code);
        let finding = match self.finish_checks(stop) {
            None => None,
            Some(Stop::Finding(finding)) => Some(self.locate(*finding)),
            Some(Stop::Fault(fault)) => Some(self.locate(self.plain_finding(&fault))),
            Some(Stop::Invalid(_, message)) => {
                Some(self.locate(Finding { kind: FindingKind::InvalidCall, message, ..Finding::default() }))
            }
            Some(Stop::Output(error)) => {
                eprintln!("accscope: {error}");
                return self.notify_error(code, error.to_string());
            }
        };
        let finding = finding.map(|finding| self.with_hints(finding));
        let abnormal = finding.as_ref().map(|finding| match finding.kind {
            FindingKind::Unsupported => "reached one of accscope's limits".to_owned(),
            kind => format!("was stopped by an error ({})", kind.name()),
        });
        let recorded = self.settle_block_names(true).and_then(|()| self.harvest(Collection::All)).is_ok()
            & self.recorder.close(finding.as_ref(), abnormal);
        self.recorder.print_timing(self.device_number);
        let Some(finding) = finding else { return };
        let message = format!("{}: {}: {}", finding.location, finding.kind.name(), finding.message);
        if !recorded {
            eprintln!("accscope: {message}");
        }
        // Last, because a callback often ends the process itself.
        self.notify_error(code, message);
    }
}

/// The program by its base name: under `accscope run` its folder is the cache.
fn command_line() -> Vec<String> {
    let mut words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    if let Some(program) = words.first_mut() {
        *program = program.rsplit('/').next().unwrap_or_default().to_owned();
    }
    words
}
