//! NVIDIA's environment variables. An error is a sentence for the user.

use crate::Result;
use accscope_settings::environment;
use std::time::Duration;

const PREFIXES: [&str; 3] = ["NV_ACC_", "NVCOMPILER_ACC_", "PGI_ACC_"];

/// The first of its spellings that is set counts.
fn read<T>(name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    let set = |prefix| std::env::var(format!("{prefix}{name}")).ok().map(|value| (prefix, value));
    let Some((prefix, value)) = PREFIXES.into_iter().find_map(set) else { return Ok(None) };
    parse(value.trim()).map(Some).map_err(|hint| format!("{prefix}{name}={value}: {hint}"))
}

fn number(name: &str, if_empty: u32) -> Result<u32, String> {
    let parse = |text: &str| match text.strip_prefix("0x") {
        _ if text.is_empty() => Ok(if_empty),
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    };
    Ok(read(name, |text| parse(text).map_err(|_| "use a number, or 0 for off".into()))?.unwrap_or(0))
}

/// With no value: launches and transfers.
pub fn notify_mask() -> Result<u32, String> {
    number("NOTIFY", 3)
}

pub struct Variables {
    pub time: bool,
    pub synchronous: bool,
    pub stack_bytes: Option<u64>,
}

impl Variables {
    pub fn read() -> Result<Variables, String> {
        notify_mask()?;
        let size = |text: &str| (!text.is_empty()).then(|| accscope_settings::parse_size(text)).transpose();
        Ok(Variables {
            time: number("TIME", 0)? != 0,
            synchronous: number("SYNCHRONOUS", 0)? != 0,
            stack_bytes: read("CUDA_STACKSIZE", size)?.flatten(),
        })
    }
}

pub fn variable<T: std::str::FromStr<Err: std::fmt::Display>>(name: &str) -> std::result::Result<Option<T>, String> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(|error| format!("{name}={text}: {error}"))).transpose()
}

/// For one kernel.
pub fn timeout() -> std::result::Result<Option<Duration>, String> {
    Ok(variable::<f64>(environment::TIMEOUT)?.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
}
