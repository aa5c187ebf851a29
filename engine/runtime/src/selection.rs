//! Which device a thread has chosen, and how many there are to choose from. Nothing here opens one.

use crate::Stop;
use crate::stop::ErrorCode;
use crate::variables::variable;
use accscope_settings::{DeviceChoice, Settings, environment};
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Where MPI launchers put the number of ranks on this node.
const LOCAL_RANKS: [&str; 4] =
    ["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE", "PALS_LOCAL_SIZE"];
/// Others give only this rank's place among them.
const LOCAL_RANK: [&str; 2] = ["SLURM_LOCALID", "PALS_LOCAL_RANKID"];

/// What is `None` has not been chosen.
#[derive(Clone, Copy, Default)]
pub struct Choice {
    pub number: Option<u32>,
    pub on_host: Option<bool>,
}

thread_local!(static CHOICE: Cell<Choice> = const { Cell::new(Choice { number: None, on_host: None }) });
/// The main thread's, which the others follow until they choose. Each half is one more than a value, or 0.
static MAIN_CHOICE: AtomicU64 = AtomicU64::new(0);
/// The `devices` that the program was built with, or 0.
pub static BUILT_COUNT: AtomicU32 = AtomicU32::new(0);

/// This thread's.
#[inline]
pub fn choice() -> Choice {
    let (own, main) = (CHOICE.get(), MAIN_CHOICE.load(Relaxed));
    Choice {
        number: own.number.or((main as u32).checked_sub(1)),
        on_host: own.on_host.or((main >> 32).checked_sub(1).map(|on_host| on_host == 1)),
    }
}

pub fn choose(change: impl FnOnce(&mut Choice)) {
    let mut choice = CHOICE.get();
    change(&mut choice);
    CHOICE.set(choice);
    if crate::threads::is_main_thread() {
        let stored = |value: Option<u32>| value.map_or(0, |value| u64::from(value) + 1);
        MAIN_CHOICE.store(stored(choice.on_host.map(u32::from)) << 32 | stored(choice.number), Relaxed);
    }
}

/// Has this thread use another device for the while.
pub fn on_device<T>(number: u32, action: impl FnOnce() -> T) -> T {
    let own = CHOICE.replace(Choice { number: Some(number), ..CHOICE.get() });
    let value = action();
    CHOICE.set(own);
    value
}

/// The same for a number that the program gives, which stops it if there is no such device.
pub fn on_named_device<T: Default>(number: i32, action: impl FnOnce() -> T) -> T {
    checked(number).map(|number| on_device(number, action)).unwrap_or_default()
}

pub fn checked(number: i32) -> Option<u32> {
    let valid = u32::try_from(number).ok().filter(|&number| number == current_number() || is_valid(number));
    if valid.is_none() {
        crate::process::stop(no_such_device(number));
    }
    valid
}

pub fn no_such_device(number: impl std::fmt::Display) -> Stop {
    let count = count();
    let message =
        format!("there is no device {number}: acc_get_num_devices gives {count}, which `--set devices` changes");
    Stop::Invalid(ErrorCode::DeviceUnavailable, message)
}

fn local_ranks() -> u32 {
    let first = |names: &[&str]| names.iter().find_map(|name| variable::<u32>(name).ok()?);
    first(&LOCAL_RANKS).or_else(|| first(&LOCAL_RANK).or_else(environment::rank)?.checked_add(1)).unwrap_or(1)
}

fn stated_count() -> Option<u32> {
    Settings::from_environment().ok()?.devices.or(Some(BUILT_COUNT.load(Relaxed)).filter(|&count| count > 0))
}

/// `None` where the simulator would run the program.
pub fn real_gpus() -> Option<u32> {
    let is_shared = || Settings::from_environment().is_ok_and(|settings| settings.memory.is_shared());
    match variable(environment::DEVICE) {
        Ok(Some(DeviceChoice::Sim)) => None,
        _ if is_shared() => None,
        _ => accscope_cuda::device_count().ok(),
    }
}

pub fn count() -> u32 {
    stated_count().or_else(real_gpus).unwrap_or_else(local_ranks).max(1)
}

/// Programs commonly take a GPU for each rank on the node for granted, and choose one without counting them.
pub fn is_valid(number: u32) -> bool {
    number < count() || (stated_count().is_none() && number < local_ranks())
}

/// The GPU that a number stands for. Where there are too few real ones, the numbers share them in turn.
pub fn gpu_of(number: u32) -> u32 {
    if number > 0 && is_valid(number) { real_gpus().map_or(number, |gpus| number % gpus) } else { number }
}

pub fn default_number() -> std::result::Result<u32, String> {
    Ok(variable("ACC_DEVICE_NUM")?.unwrap_or(0))
}

/// This thread's.
pub fn initial_number() -> std::result::Result<u32, String> {
    choice().number.map_or_else(default_number, Ok)
}

pub fn current_number() -> u32 {
    initial_number().unwrap_or(0)
}
