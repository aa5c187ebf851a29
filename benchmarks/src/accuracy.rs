//! Runs each program in `accuracy/` on the simulator and on the GPU, and compares modelled with measured time.

use crate::workshop::{Workshop, median, output};
use accscope_trace::{EventKind, Reader, Route, units};
use anyhow::{Result, ensure};
use std::path::Path;

const GPU_RUNS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The profile of the GPU in this machine
    #[arg(long, default_value = "h100")]
    machine: String,
    /// Run nothing: time the simulated traces of an earlier run again, against its measurements
    #[arg(long)]
    retime: bool,
}

/// Nanoseconds in kernels, and in the program's transfers.
fn device_times(events: impl Iterator<Item = accscope_trace::Event>) -> [f64; 2] {
    events.fold([0.0; 2], |[kernels, transfers], event| match event.kind {
        EventKind::Launch { device, .. } => [kernels + device.duration() as f64, transfers],
        EventKind::Transfer { device, route, .. } if route != Route::Internal => {
            [kernels, transfers + device.duration() as f64]
        }
        _ => [kernels, transfers],
    })
}

fn modelled_times(trace: &Path, machine: &str) -> Result<[f64; 2]> {
    let mut reader = Reader::open(trace)?;
    let settings = accscope_settings::Settings::from_pairs(&reader.catalog().run.settings)?;
    let mut model = accscope_timing::Model::new(accscope_timing::Profile::load(machine)?, &settings);
    Ok(device_times(std::iter::from_fn(|| {
        let mut event = reader.next()?;
        let launch = if let EventKind::Launch { detail, .. } = event.kind {
            Some(reader.catalog().launch(detail))
        } else {
            None
        };
        model.time(&mut event, launch);
        Some(event)
    })))
}

pub fn run(workshop: &Workshop, args: &Args) -> Result<()> {
    let mut sources: Vec<_> =
        std::fs::read_dir(workshop.sources.join("accuracy"))?.flatten().map(|entry| entry.path()).collect();
    sources.retain(|source| source.extension().is_some_and(|extension| extension != "h"));
    sources.sort();
    let mut errors = [Vec::new(), Vec::new()];
    println!(
        "| Program | Kernels measured | modelled | error | Transfers measured | modelled | error |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for source in sources {
        let name = source.file_stem().unwrap_or_default().to_string_lossy();
        let simulated = workshop.file(&format!("{name}.sim.acctrace"));
        let measured: Vec<_> = (0..GPU_RUNS).map(|run| workshop.file(&format!("{name}.gpu{run}.acctrace"))).collect();
        if !args.retime {
            let program = workshop.build_unchecked(&source, &name)?;
            if workshop.build_only {
                continue;
            }
            let run = |device: &str, trace: &Path| {
                output(
                    workshop
                        .accscope()
                        .args(["run", "--set", "checks=off", "--device", device, "-o"])
                        .arg(trace)
                        .arg(&program),
                )
            };
            let printed = run("sim", &simulated)?;
            for trace in &measured {
                ensure!(
                    run("cuda", trace)? == printed,
                    "{name} prints another result on the GPU than on the simulator"
                );
            }
        }
        let runs = measured.iter().map(|trace| Ok(device_times(Reader::open(trace)?))).collect::<Result<Vec<_>>>()?;
        print!("| {name} |");
        for (column, modelled) in modelled_times(&simulated, &args.machine)?.into_iter().enumerate() {
            let measured = median(runs.iter().map(|run| run[column]).collect());
            let error = 100.0 * (modelled - measured) / measured;
            errors[column].push(error.abs());
            print!(
                " {} | {} | {error:+.0}% |",
                units::nanoseconds(measured as u64),
                units::nanoseconds(modelled as u64)
            );
        }
        println!();
    }
    if !workshop.build_only {
        let [kernels, transfers] = errors.map(median);
        println!("\nMedian error: {kernels:.1}% for kernels, {transfers:.1}% for transfers.");
    }
    Ok(())
}
