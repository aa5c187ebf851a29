//! Measures accscope against its peers, side by side, and prints ratios. These are benchmarks, not tests.

mod accuracy;
mod building;
mod gpu;
mod recording;
mod scaling;
#[expect(unsafe_code)]
mod simulator;
mod workshop;

use clap::{Parser, Subcommand};
use workshop::Workshop;

#[derive(Parser)]
#[command(about)]
struct Cli {
    #[command(subcommand)]
    benchmark: Benchmark,
    #[command(flatten)]
    workshop: Workshop,
}

#[derive(Subcommand)]
enum Benchmark {
    /// The simulator against serial builds and valgrind
    Simulator(simulator::Args),
    /// Ten times the mappings, events, data and queues
    Scaling,
    /// Building Fortran, against stock GCC's offload build
    Building,
    /// The CUDA device against libgomp and hand-written CUDA
    Gpu,
    /// A program on a GPU, with and without a trace
    Recording(recording::Args),
    /// The timing model against a real GPU
    Accuracy(accuracy::Args),
}

fn main() -> anyhow::Result<()> {
    let Cli { benchmark, workshop } = Cli::parse();
    match benchmark {
        Benchmark::Simulator(args) => simulator::run(&workshop, &args),
        Benchmark::Scaling => scaling::run(&workshop),
        Benchmark::Building => building::run(&workshop),
        Benchmark::Gpu => gpu::run(&workshop),
        Benchmark::Recording(args) => recording::run(&args),
        Benchmark::Accuracy(args) => accuracy::run(&workshop, &args),
    }
}
