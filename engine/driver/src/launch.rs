//! Runs a built program, and finishes its traces however it ends.

use crate::error::{Cannot, Result};
use crate::output::{Printed, Tap};
use crate::signals::{self, Relay, Shield};
use crate::trace_file::{self, TraceFiles, TraceWatch};
use crate::{Driver, Job, Outcome, Program};
use accscope_settings::{DeviceChoice, Settings, environment};
use accscope_trace::{DeviceKind, Ending, Enrolled, RunInfo};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

pub struct Running {
    job: Job,
    child: Child,
    trace: TraceFiles,
    tap: Option<Tap>,
    relay: Relay,
    _shield: Shield,
}

/// Only what was asked for, so that a prebuilt program keeps the settings that it was built with.
pub(crate) fn changed_settings(settings: &Settings) -> String {
    let defaults = Settings::default().pairs();
    let changed =
        settings.pairs().into_iter().filter(|(key, value)| settings.is_stated(key) || defaults[key] != *value);
    changed.map(|(key, value)| format!("{key}={value}\n")).collect()
}

impl Driver {
    /// The program is killed if the calling thread ends before it does.
    pub fn start(&self, program: &Program, job: &Job) -> Result<Running> {
        self.start_with(program, job, |_| {})
    }

    /// `connect` has the last word on the program's standard streams.
    pub fn start_with(&self, program: &Program, job: &Job, connect: impl FnOnce(&mut Command)) -> Result<Running> {
        let shield = Shield::raise();
        signals::check()?;
        let trace = TraceFiles::reserve(&job.trace)?;
        let mut libraries = self.runtime_folder()?.into_os_string();
        if let Some(others) = job.variable("LD_LIBRARY_PATH") {
            libraries.extend([":".as_ref(), others.as_os_str()]);
        }
        let mut settings = job.settings.clone();
        if let Ok(profile) = std::fs::canonicalize(&settings.machine).map(|path| path.to_string_lossy().into_owned())
            && job.directory.is_some()
            && Path::new(&profile).is_file()
        {
            settings.machine = profile;
        }

        let mut command = match job.ranks {
            Some(ranks) => crate::ranks::launcher(job, ranks, &program.path)?,
            None => Command::new(&program.path),
        };
        if job.ranks.is_none() && program.path.starts_with(self.cache.root()) && program.path != job.inputs[0] {
            command.arg0(program.path.file_name().unwrap_or_default());
        }
        command.envs(&job.environment);
        command.args(&job.args).env("LD_LIBRARY_PATH", libraries).env(environment::TRACE, trace.watch.path());
        command.env(environment::ROSTER, trace.roster.folder());
        command.env(environment::SET, changed_settings(&settings)).env(environment::DEVICE, job.device.name());
        command.env(environment::LABEL, &job.label);
        command.envs(job.timeout_seconds.map(|seconds| (environment::TIMEOUT, seconds.to_string())));
        // They are in the settings already, and must not overrule a `--set` of the default.
        for name in environment::HEAP_SIZE {
            command.env_remove(name);
        }
        if let Some(directory) = &job.directory {
            command.current_dir(directory).env("PWD", crate::files::absolute(directory)?);
        }
        if job.capture {
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        if let Some(path) = &job.stdin {
            command.stdin(std::fs::File::open(path).cannot("read", path)?);
        }
        let tap = if job.capture { None } else { Tap::on_standard_output() };
        if let Some(Tap::Pipe(_)) = tap {
            command.stdout(Stdio::piped());
        }
        connect(&mut command);
        crate::process::enlarge_stack(&mut command);
        crate::process::tie_to_this_thread(&mut command);
        let child = crate::process::spawn(&mut command).cannot("run", command.get_program())?;
        Ok(Running { job: job.clone(), relay: signals::relay_to(&child), child, trace, tap, _shield: shield })
    }
}

/// In words that follow "the program".
fn abnormal_end(status: ExitStatus, wrote_ending: bool, recorded: bool) -> Option<String> {
    match (status.signal(), status.code().unwrap_or(0)) {
        (Some(libc::SIGINT), _) => Some("was interrupted".into()),
        (Some(signal @ (libc::SIGSEGV | libc::SIGBUS | libc::SIGFPE | libc::SIGILL | libc::SIGABRT)), _) => {
            Some(format!("crashed with {}", crate::error::signal_name(signal)))
        }
        (Some(signal), _) => Some(format!("was killed by {}", crate::error::signal_name(signal))),
        (None, code) if !wrote_ending => Some(format!("ended abruptly with status {code}")),
        (None, code) if !recorded && code != 0 => Some(format!("ended with status {code} before it used OpenACC")),
        _ => None,
    }
}

fn idle_run(job: &Job, process_id: u32) -> RunInfo {
    let on_cuda = job.device == DeviceChoice::Cuda;
    RunInfo {
        producer: concat!("accscope ", env!("CARGO_PKG_VERSION")).into(),
        device: if on_cuda { DeviceKind::Cuda } else { DeviceKind::Sim },
        device_name: "no device used".into(),
        label: job.label.clone(),
        command: job
            .inputs
            .iter()
            .take(1)
            .map(|input| input.as_os_str())
            .chain(job.args.iter().map(|arg| arg.as_os_str()))
            .map(|word| word.to_string_lossy().into())
            .collect(),
        process_id,
        rank: environment::rank(),
        settings: job.settings.pairs(),
        ..RunInfo::default()
    }
}

impl Running {
    pub fn watch(&self) -> TraceWatch {
        self.trace.watch.clone()
    }

    pub fn wait(self) -> Result<Outcome> {
        let Running { job, mut child, trace, tap, relay, _shield } = self;
        let relayed = match &tap {
            Some(Tap::Pipe(to)) => child.stdout.take().and_then(|from| Tap::relay(from, to)),
            _ => None,
        };
        let process_id = child.id();
        let output = child.wait_with_output().cannot("wait for", &job.inputs[0])?;
        drop(relay);
        let printed = match tap {
            Some(Tap::Pipe(_)) => relayed,
            Some(Tap::File { start }) => Tap::read_back(start),
            None => job.capture.then(|| Printed::of(&output.stdout)).flatten(),
        };
        let (output_hash, excerpt) = printed.map(|printed| (printed.hash, printed.excerpt)).unzip();
        let with_output = |ending: Ending| Ending { output_hash, output: excerpt.clone(), ..ending };
        let (status, written) = (output.status, trace.written(process_id)?);
        let recorded = !written.is_empty();
        if !recorded {
            let ending = Ending { abnormal: abnormal_end(status, true, false), ..Ending::default() };
            trace.write_without_events(&idle_run(&job, process_id), &with_output(ending))?;
        }
        let finish = |own: &Enrolled| {
            trace_file::finish(own, |ending, last_ns| {
                // The status of a script says nothing of any one among several programs that it started.
                let abnormal = match written.len() == 1 || own.run.process_id == process_id {
                    true => abnormal_end(status, ending.is_some(), true),
                    false => ending.is_none().then(|| "ended abruptly".into()),
                };
                let ending = ending.unwrap_or(Ending { elapsed_ns: last_ns, ..Ending::default() });
                with_output(Ending { abnormal: ending.abnormal.clone().or(abnormal), ..ending })
            })
        };
        // One that fails does not keep the others from being finished.
        Vec::from_iter(written.iter().map(finish)).into_iter().collect::<Result<()>>()?;
        let as_given = |path: &Path| match path.file_name() {
            _ if path == trace.watch.path() => job.trace.clone(),
            Some(name) if job.trace.with_file_name(name).canonicalize().ok() == path.canonicalize().ok() => {
                job.trace.with_file_name(name)
            }
            _ => path.into(),
        };
        let traces = if recorded { written.iter().map(|own| as_given(&own.path)).collect() } else { vec![job.trace] };
        Ok(Outcome { traces, recorded, status, stdout: output.stdout, stderr: output.stderr })
    }
}
