//! Why the program cannot go on.

use accscope_device::{Error, Fault, FaultKind};
use accscope_findings::{BadAddress, HeapShortage};
use accscope_trace::{Finding, FindingKind};

pub enum Stop {
    /// An empty location stands for the site that is running.
    Finding(Box<Finding>),
    /// The program broke a rule of OpenACC, at the site that is running.
    Invalid(ErrorCode, String),
    /// Worded when the program stops, by whoever then knows most about the addresses in it.
    Fault(Box<Fault>),
    /// The trace cannot be written, which is no line's doing.
    Output(Box<accscope_trace::Error>),
}

/// What error callbacks are told, as `acc_error_t` numbers it.
#[derive(Clone, Copy)]
pub enum ErrorCode {
    Other = 1,
    System = 2,
    Execution = 3,
    DeviceInit = 4,
    DeviceUnavailable = 6,
    DeviceTypeUnavailable = 7,
    OutOfMemory = 9,
    NotPresent = 10,
    PartlyPresent = 11,
    Present = 12,
    InvalidArgument = 13,
    InvalidAsync = 14,
    NullPointer = 15,
    Unsupported = 100,
}

pub type Result<T, E = Stop> = std::result::Result<T, E>;

impl From<Finding> for Stop {
    fn from(finding: Finding) -> Stop {
        Stop::Finding(Box::new(finding))
    }
}

impl Stop {
    pub fn new(kind: FindingKind, variable: &str, message: impl Into<String>) -> Stop {
        Finding { kind, variable: variable.into(), message: message.into(), ..Finding::default() }.into()
    }

    pub fn invalid(message: impl Into<String>) -> Stop {
        Stop::Invalid(ErrorCode::InvalidArgument, message.into())
    }

    pub fn invalid_async(number: i32) -> Stop {
        Stop::Invalid(ErrorCode::InvalidAsync, format!("{number} is not an async queue: queues are numbered from 0"))
    }

    pub fn code(&self) -> ErrorCode {
        match self {
            Stop::Invalid(code, _) => *code,
            Stop::Output(_) => ErrorCode::System,
            Stop::Fault(fault) if matches!(fault.kind, FaultKind::Unsupported(_)) => ErrorCode::Unsupported,
            Stop::Fault(_) => ErrorCode::Execution,
            Stop::Finding(finding) => match finding.kind {
                FindingKind::NotPresent => ErrorCode::NotPresent,
                FindingKind::PartiallyPresent => ErrorCode::PartlyPresent,
                FindingKind::OutOfMemory => ErrorCode::OutOfMemory,
                FindingKind::OutOfBounds | FindingKind::InvalidCall => ErrorCode::InvalidArgument,
                FindingKind::Unsupported => ErrorCode::Unsupported,
                _ => ErrorCode::Other,
            },
        }
    }

    /// accscope's limit, not the program's fault.
    pub fn unsupported(message: impl std::fmt::Display) -> Stop {
        Stop::new(FindingKind::Unsupported, "", message.to_string())
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        match error {
            Error::Fault(fault) => Stop::Fault(fault),
            Error::OutOfMemory => Stop::new(FindingKind::OutOfMemory, "", error.to_string()),
            Error::Unsupported(message) => Stop::unsupported(message),
        }
    }
}

impl From<accscope_trace::Error> for Stop {
    fn from(error: accscope_trace::Error) -> Stop {
        Stop::Output(Box::new(error))
    }
}

impl crate::Runtime {
    /// What a fault says by itself, with no knowledge of variables.
    pub fn plain_finding(&self, fault: &Fault) -> Finding {
        let region = self.recorder.location_of(self.recorder.site);
        let frame = |depth: usize| fault.stack.get(depth).unwrap_or(&region).clone();
        let (kind, message) = match fault.kind.clone() {
            FaultKind::BadAddress { address, bytes, write } => {
                return BadAddress::Unexplained { access: Some((address, bytes)), writes: write, at: frame(0) }.into();
            }
            FaultKind::OutsidePrivate { write } => {
                return BadAddress::Unexplained { access: None, writes: write, at: frame(0) }.into();
            }
            FaultKind::HeapOverflow { request, needed_bytes: needed, is_certain } => {
                return HeapShortage::Overflow { name: "", request, needed, is_certain, at: frame(0), region }.into();
            }
            FaultKind::Other(message) => (FindingKind::DeviceFault, message),
            FaultKind::Unsupported(message) => (FindingKind::Unsupported, message),
        };
        // Lowered code stops in a function of accscope's own, whose caller is the statement.
        let location = frame(message.starts_with("accscope cannot ").into());
        Finding { kind, message, location, ..Finding::default() }
    }
}

/// The exit status when the device, or the runtime, stops the program.
pub const STOPPED_STATUS: i32 = 1;

/// A setting is wrong, there is no such device, or the trace cannot be written.
pub const REFUSED_STATUS: i32 = 2;
