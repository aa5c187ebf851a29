//! Loads and launches small kernels.

use accscope_device::watch::Watch;
use accscope_device::{Arguments, Device, DeviceAddress, DeviceInfo, Kernel, Launch, Launched, Limits, Options};
use accscope_sim::{SimDevice, Tiering};
use accscope_trace::{DeviceKind, Purpose, QueueId, Route, Schedule};
use std::time::Duration;

pub const PREAMBLE: &str = ".version 6.3\n.target sm_70\n.address_size 64\n";

/// Every kernel starts with its arguments in `%in`, `%out` and `%extra`, its number in the whole launch in `%id`, and
/// the address of its own 8-byte result in `%mine`. It stores `%result` there at the end.
const PROLOGUE: &str = "
    .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<16>; .reg .b64 %d<16>; .reg .f32 %f<8>; .reg .f64 %g<8>;
    .reg .b64 %in, %out, %extra, %mine, %result; .reg .b32 %id, %x, %y, %gang;
    ld.param.u64 %d0, [arguments]; ld.u64 %in, [%d0]; ld.u64 %out, [%d0+8]; ld.u64 %extra, [%d0+16];
    mov.u32 %x, %tid.x; mov.u32 %y, %tid.y; mov.u32 %gang, %ctaid.x; mov.u32 %r0, %ntid.x; mov.u32 %r1, %ntid.y;
    mad.lo.u32 %id, %gang, %r1, %y; mad.lo.u32 %id, %id, %r0, %x; mad.wide.u32 %mine, %id, 8, %out;
    mov.b64 %result, 0;";

pub fn entry(name: &str, body: &str) -> String {
    format!(".visible .entry {name} (.param .u64 arguments) {{ {PROLOGUE}\n{body}\nst.u64 [%mine], %result; ret; }}\n")
}

pub fn shape(gangs: u32, workers: u32, vector_length: u32) -> Schedule {
    Schedule { gangs, workers, vector_length }
}

pub fn options() -> Options {
    Options { heap_bytes: 8 << 20, heap_as_scratch: false, timeout: Some(Duration::from_secs(20)) }
}

/// `ACCSCOPE_FUZZ_ROUNDS` sets another number of them, and `ACCSCOPE_FUZZ_SEED` the first.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = setting("ACCSCOPE_FUZZ_SEED", 0);
    first..first + setting("ACCSCOPE_FUZZ_ROUNDS", usual)
}

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((mixed ^ mixed >> 29) % limit as u64) as usize
    }
}

pub struct Rig<D: ?Sized = dyn Device> {
    pub device: Box<D>,
}

impl Rig {
    pub fn simulated(threads: usize) -> Self {
        Self::simulated_with(options(), threads)
    }

    pub fn tiered(tiering: Tiering, threads: usize) -> Self {
        let mut device = Self::simulator(options(), threads);
        device.set_tiering(tiering);
        Self { device: Box::new(device) }
    }

    pub fn simulated_with(options: Options, threads: usize) -> Self {
        Self { device: Box::new(Self::simulator(options, threads)) }
    }

    /// Holds 64 gangs of 128 lanes at once.
    pub fn simulator(options: Options, threads: usize) -> SimDevice {
        let limits = Limits {
            multiprocessors: 4,
            threads_per_multiprocessor: 2048,
            gangs_per_multiprocessor: 32,
            registers_per_multiprocessor: 1 << 20,
            shared_bytes_per_multiprocessor: 228 << 10,
        };
        let info = DeviceInfo { kind: DeviceKind::Sim, name: "test".into(), memory_bytes: 16 << 30, limits };
        SimDevice::new(info, options, threads)
    }

    pub fn cuda() -> Self {
        Self { device: Box::new(accscope_cuda::CudaDevice::open(0, options()).expect("a CUDA GPU")) }
    }
}

impl<D: Device + ?Sized> Rig<D> {
    pub fn load(&mut self, modules: &[String]) -> accscope_device::ImageId {
        let modules: Vec<&'static str> = modules.iter().map(|text| &*format!("{PREAMBLE}{text}").leak()).collect();
        self.device.load(&modules).unwrap()
    }

    pub fn kernel(&mut self, declarations: &str, body: &str) -> Kernel {
        let image = self.load(&[format!("{declarations}\n{}", entry("test", body))]);
        self.device.kernel(image, "test").unwrap()
    }

    pub fn upload(&mut self, words: &[u64]) -> DeviceAddress {
        let address = self.device.allocate(size_of_val(words).max(8) as u64, Purpose::Mapping).unwrap();
        self.overwrite(address, words);
        address
    }

    pub fn overwrite(&mut self, address: DeviceAddress, words: &[u64]) {
        let bytes = size_of_val(words) as u64;
        // SAFETY: the words outlive the wait.
        unsafe { self.device.upload(QueueId::default(), address, words.as_ptr().cast(), bytes, Route::Pageable) }
            .unwrap();
        self.device.wait(QueueId::default()).unwrap();
    }

    pub fn download(&mut self, address: DeviceAddress, count: usize) -> Vec<u64> {
        let mut words = vec![0; count];
        // SAFETY: the words outlive the wait.
        unsafe {
            self.device.download(
                QueueId::default(),
                words.as_mut_ptr().cast(),
                address,
                8 * count as u64,
                Route::Pageable,
            )
        }
        .unwrap();
        self.device.wait(QueueId::default()).unwrap();
        words
    }

    pub fn launch(&mut self, kernel: Kernel, schedule: Schedule, input: &[u64], extra: u64) -> Outcome {
        self.launch_watched(kernel, schedule, input, |_| extra, None)
    }

    /// `extra` is given the input's address.
    pub fn launch_watched(
        &mut self,
        kernel: Kernel,
        schedule: Schedule,
        input: &[u64],
        extra: impl Fn(u64) -> u64,
        watch: Option<&mut dyn Watch>,
    ) -> Outcome {
        let threads = (schedule.gangs * schedule.threads_per_gang()) as usize;
        let (input_address, output) = (self.upload(input), self.upload(&vec![0; threads]));
        let bytes = [input_address, output, extra(input_address)].iter().flat_map(|word| word.to_le_bytes()).collect();
        let launch = Launch { kernel: kernel.id, schedule, arguments: &Arguments { bytes, relocations: Vec::new() } };
        let launched = match watch {
            Some(watch) => self.device.launch_watched(QueueId::default(), &launch, watch).unwrap(),
            None => self.device.launch(QueueId::default(), &launch).unwrap(),
        };
        let (results, input) = (self.download(output, threads), self.download(input_address, input.len()));
        Outcome { launched, results, input, input_address }
    }

    pub fn run(&mut self, declarations: &str, body: &str, schedule: Schedule, input: &[u64]) -> Outcome {
        let kernel = self.kernel(declarations, body);
        self.launch(kernel, schedule, input, 0)
    }
}

pub struct Outcome {
    pub launched: Launched,
    /// By thread.
    pub results: Vec<u64>,
    /// As the kernel left it.
    pub input: Vec<u64>,
    pub input_address: DeviceAddress,
}

impl Outcome {
    /// `expected` gives the result of each thread.
    #[track_caller]
    pub fn expect(&self, expected: impl Fn(u64) -> u64) -> &Self {
        assert_eq!(self.launched.fault, None);
        for (thread, &result) in self.results.iter().enumerate() {
            assert_eq!(result, expected(thread as u64), "thread {thread}");
        }
        self
    }
}
