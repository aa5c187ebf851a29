//! Runs one piece of device work several times, and keeps the median.

use accscope_cuda::CudaDevice;
use accscope_device::{Arguments, Device, DeviceAddress, KernelId, Launch, Result};
use accscope_timing::Curve;
use accscope_trace::{Purpose, QueueId, Schedule};
use std::time::Instant;

pub const BUFFER_BYTES: u64 = 1 << 30;

pub struct Bench {
    pub device: CudaDevice,
    pub buffer: DeviceAddress,
}

/// Nanoseconds.
pub struct Timing {
    /// In the call that queued the work.
    pub host: f64,
    pub device: f64,
    /// From the call until the wait returned.
    pub total: f64,
}

impl Timing {
    pub fn mean(self, other: Timing) -> Timing {
        Timing {
            host: self.host.midpoint(other.host),
            device: self.device.midpoint(other.device),
            total: self.total.midpoint(other.total),
        }
    }
}

pub fn curve(points: impl IntoIterator<Item = (u64, f64)>) -> Curve {
    let points: Vec<_> = points.into_iter().map(|(bytes, ns)| [bytes, rounded(ns) as u64]).collect();
    Curve::try_from(points).expect("sizes are listed in rising order")
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Four significant digits, which is more than any of these measurements holds.
pub fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

pub fn gangs_of(gangs: u32, vector_length: u32) -> Schedule {
    Schedule { gangs, workers: 1, vector_length }
}

impl Bench {
    pub fn new(mut device: CudaDevice) -> Result<Bench> {
        let buffer = device.allocate(BUFFER_BYTES, Purpose::Internal)?;
        device.fill(QueueId::SYNC, buffer, 0x3f, BUFFER_BYTES)?;
        Ok(Bench { device, buffer })
    }

    pub fn time_once<T>(&mut self, issue: impl FnOnce(&mut CudaDevice) -> Result<T>) -> Result<Timing> {
        let start = Instant::now();
        issue(&mut self.device)?;
        let host = start.elapsed();
        self.device.wait(QueueId::SYNC)?;
        let (total, mut completed) = (start.elapsed(), Vec::new());
        self.device.take_completed(accscope_device::Collection::All, &mut completed);
        let device = completed.last().map_or(0, |(_, span)| span.duration());
        Ok(Timing { host: host.as_nanos() as f64, device: device as f64, total: total.as_nanos() as f64 })
    }

    /// The first run warms up, and is not counted.
    pub fn time<T>(&mut self, repeats: usize, mut issue: impl FnMut(&mut CudaDevice) -> Result<T>) -> Result<Timing> {
        let runs = (0..=repeats).map(|_| self.time_once(&mut issue)).collect::<Result<Vec<_>>>()?;
        let middle = |part: fn(&Timing) -> f64| median(runs[1..].iter().map(part).collect());
        Ok(Timing { host: middle(|run| run.host), device: middle(|run| run.device), total: middle(|run| run.total) })
    }

    pub fn load(&mut self, module: String) -> Result<KernelId> {
        let image = self.device.load(&[module.leak()])?;
        Ok(self.device.kernel(image, "probe")?.id)
    }

    /// `words` become `%count`, `%a` and `%b` in the kernel, after `%buffer`.
    pub fn arguments(&self, words: [u64; 3]) -> Arguments {
        let bytes = [self.buffer].iter().chain(&words).flat_map(|word| word.to_le_bytes()).collect();
        Arguments { bytes, ..Arguments::default() }
    }

    pub fn run(&mut self, kernel: KernelId, schedule: Schedule, words: [u64; 3], repeats: usize) -> Result<Timing> {
        let arguments = self.arguments(words);
        self.time(repeats, |device| device.launch(QueueId::SYNC, &Launch { kernel, schedule, arguments: &arguments }))
    }

    /// The time of one round of the kernel's loop, with the launch's fixed cost taken out.
    pub fn round_ns(&mut self, kernel: KernelId, schedule: Schedule, [count, a, b]: [u64; 3]) -> Result<f64> {
        let once = self.run(kernel, schedule, [count, a, b], 5)?.device;
        let thrice = self.run(kernel, schedule, [3 * count, a, b], 5)?.device;
        Ok((thrice - once).max(1.0) / (2 * count) as f64)
    }
}
