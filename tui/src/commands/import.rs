//! `accscope import`.

use crate::conversion::{default_output, progress};
use crate::streams::tell_line;
use accscope_trace::units;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  nsys profile --trace cuda,openacc,nvtx --cuda-memory-usage true -o app ./app
  accscope import app.nsys-rep -o app.acctrace
  accscope report app.acctrace";

/// Turn an Nsight Systems capture into a trace
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file from `nsys export --type sqlite`, or a .nsys-rep if nsys is installed
    capture: PathBuf,
    /// The trace to write [default: the capture's name, with .acctrace, if there is no such file]
    #[arg(short, long, value_name = "TRACE")]
    output: Option<PathBuf>,
    /// Take only this process, such as one MPI rank
    #[arg(long, value_name = "PID")]
    process: Option<u32>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let output = args.output.map_or_else(|| default_output(&args.capture, "acctrace"), Ok)?;
    let imported = accscope_export::import(&args.capture, args.process, &output, &mut progress("imported"))?;
    if imported.events > accscope_analysis::PART_EVENTS {
        accscope_analysis::pack(&output, accscope_analysis::PART_EVENTS, |ending, _| ending.unwrap_or_default())?;
    }
    tell_line(format!("Imported {} events into {}", units::count(imported.events), output.display()));
    if imported.processes.len() > 1 {
        let ids: Vec<String> = imported.processes.iter().map(u32::to_string).collect();
        tell_line(format!("It holds processes {} together; --process PID takes one", ids.join(", ")));
    }
    if !imported.unknown.is_empty() {
        tell_line(format!("Not in the capture, and shown as unknown: {}", imported.unknown.join(", ")));
    }
    Ok(ExitCode::SUCCESS)
}
