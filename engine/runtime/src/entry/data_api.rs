//! OpenACC's routines for data and device memory.

use super::api_call;
use crate::constants::ASYNC_SYNC;
use crate::present::{Lookup, Owner};
use crate::process::with_runtime;
use crate::profiling::Event;
use crate::section::{Lifetime, Section};
use crate::sites::KnownSite;
use crate::stop::ErrorCode;
use crate::{Result, Runtime, Stop, selection};
use accscope_abi::Action;
use accscope_trace::{FindingKind, NameId, Purpose, QueueId, units};

/// Returns the device address of data that is present afterwards.
pub fn data_call(name: &'static str, action: Action, finalize: bool, host: u64, bytes: u64, queue: i32) -> u64 {
    api_call(
        name,
        queue,
        || host,
        |runtime, site, queue| {
            if runtime.is_managed_address(host) {
                return Ok(host);
            }
            let mut sections = [Section::new(action, site.name(0), host, bytes.min(u64::MAX - host))];
            runtime.perform(&mut sections, finalize, queue)?;
            Ok(runtime.present.containing(host).map_or(0, |entry| entry.translate(host)))
        },
    )
}

macro_rules! data_routines {
    ($($name:ident $(/ $async_name:ident)? = $action:ident, $finalize:literal;)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(host: u64, bytes: u64) -> u64 {
            data_call(stringify!($name), Action::$action, $finalize, host, bytes, ASYNC_SYNC)
        }
        $(
            #[unsafe(no_mangle)]
            pub extern "C" fn $async_name(host: u64, bytes: u64, queue: i32) -> u64 {
                data_call(stringify!($async_name), Action::$action, $finalize, host, bytes, queue)
            }
        )?
    )*};
}

data_routines! {
    acc_copyin / acc_copyin_async = CopyIn, false;
    acc_pcopyin = CopyIn, false;
    acc_present_or_copyin = CopyIn, false;
    acc_create / acc_create_async = Create, false;
    acc_pcreate = Create, false;
    acc_present_or_create = Create, false;
    acc_copyout / acc_copyout_async = CopyOut, false;
    acc_copyout_finalize / acc_copyout_finalize_async = CopyOut, true;
    acc_delete / acc_delete_async = Delete, false;
    acc_delete_finalize / acc_delete_finalize_async = Delete, true;
    acc_update_device / acc_update_device_async = UpdateDevice, false;
    acc_update_self / acc_update_self_async = UpdateHost, false;
    acc_update_host / acc_update_host_async = UpdateHost, false;
}

pub fn pointer_call(name: &'static str, action: Action, finalize: bool, slot: u64, slot_bytes: u64, queue: i32) {
    api_call(
        name,
        queue,
        || (),
        |runtime, site, queue| {
            let mut sections = [Section { slot, slot_bytes, ..Section::new(action, site.name(0), 0, 0) }];
            if slot == 0 {
                return Err(Stop::Invalid(ErrorCode::NullPointer, format!("{name} is given a null pointer")));
            }
            runtime.perform(&mut sections, finalize, queue)
        },
    )
}

macro_rules! pointer_routines {
    ($($name:ident / $async_name:ident = $action:ident, $finalize:literal;)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(slot: u64) {
            pointer_call(stringify!($name), Action::$action, $finalize, slot, 8, ASYNC_SYNC)
        }

        #[unsafe(no_mangle)]
        pub extern "C" fn $async_name(slot: u64, queue: i32) {
            pointer_call(stringify!($async_name), Action::$action, $finalize, slot, 8, queue)
        }
    )*};
}

pointer_routines! {
    acc_attach / acc_attach_async = Attach, false;
    acc_detach / acc_detach_async = Detach, false;
    acc_detach_finalize / acc_detach_finalize_async = Detach, true;
}

impl Runtime {
    /// Does what the directive with the section's clause would.
    fn perform(&mut self, section: &mut [Section; 1], finalize: bool, queue: QueueId) -> Result<()> {
        match section[0].action {
            Action::CopyIn | Action::Create | Action::Attach => {
                self.notify_around(Event::EnterData, queue, |it| it.enter(section, Lifetime::Dynamic, queue))
            }
            Action::CopyOut | Action::Delete | Action::Detach => {
                self.notify_around(Event::ExitData, queue, |it| it.leave(section, Lifetime::Dynamic, finalize, queue))
            }
            _ => self.notify_around(Event::Update, queue, |it| it.update(section, false, queue)),
        }
    }

    /// Refuses a copy that leaves its block, on both devices alike. Memory from elsewhere is the device's to judge.
    pub fn check_device_range(&self, address: u64, bytes: u64, variable: NameId) -> Result<()> {
        let Some((start, block)) = self.memory.containing(address) else { return Ok(()) };
        let room = start + block.bytes - address;
        if bytes <= room {
            return Ok(());
        }
        let (name, bytes, room) = (self.recorder.name_of(variable), units::bytes(bytes), units::bytes(room));
        let message = format!("the copy takes {bytes} at `{name}`, but its device block ends after {room}");
        Err(Stop::new(FindingKind::OutOfBounds, name, message))
    }

    /// Whether the device uses the host's own memory at this address.
    fn shares(&self, address: u64) -> bool {
        self.on_host || self.is_managed_address(address)
    }

    fn present_address(&self, site: &KnownSite, argument: usize, host: u64, bytes: u64) -> Result<u64> {
        let section = Section::new(Action::Present, site.name(argument), host, bytes);
        match self.present.lookup(host, bytes) {
            Lookup::Present(key) => Ok(self.present[key].translate(host)),
            Lookup::Partial(key) => Err(self.partially_present(&section, key)),
            Lookup::Absent => Err(self.not_present(&section)),
        }
    }
}

#[derive(Clone, Copy)]
enum Memcpy {
    ToDevice,
    FromDevice,
    OnDevice,
    /// Between the device copies of two host ranges, of which the target is on this device.
    BetweenCopies(u32),
}

fn memcpy(name: &'static str, kind: Memcpy, to: u64, from: u64, bytes: u64, queue: i32) {
    // SAFETY: when the host is the device, both are host ranges that the program named.
    let on_host = || unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes as usize) };
    api_call(name, queue, on_host, |runtime, site, queue| {
        if bytes > 0 && (to == 0 || from == 0) {
            return Err(Stop::Invalid(ErrorCode::NullPointer, format!("{name} is given a null pointer")));
        }
        runtime.check_device_range(to, bytes, site.name(0))?;
        runtime.check_device_range(from, bytes, site.name(1))?;
        let shown = |device, written| {
            runtime
                .present
                .containing_device(device)
                .map_or(written, |it| runtime.block_names.shown(it.variable, written))
        };
        match kind {
            Memcpy::ToDevice => runtime.upload(queue, to, from, bytes, shown(to, site.name(1))),
            Memcpy::FromDevice => runtime.download(queue, to, from, bytes, shown(from, site.name(0))),
            Memcpy::OnDevice => runtime.copy(queue, to, from, bytes, site.name(0)),
            Memcpy::BetweenCopies(number) => {
                let (from, target) = (runtime.present_address(site, 1, from, bytes)?, runtime.index_of(number)?);
                let to = runtime.at_device(target, |runtime| {
                    runtime.catch_up_on_images()?;
                    runtime.present_address(site, 0, to, bytes)
                })?;
                if to == from { Ok(()) } else { runtime.copy(queue, to, from, bytes, site.name(0)) }
            }
        }
    })
}

macro_rules! memcpy_routines {
    ($($name:ident / $async_name:ident = $kind:ident;)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(to: u64, from: u64, bytes: u64) {
            memcpy(stringify!($name), Memcpy::$kind, to, from, bytes, ASYNC_SYNC)
        }

        #[unsafe(no_mangle)]
        pub extern "C" fn $async_name(to: u64, from: u64, bytes: u64, queue: i32) {
            memcpy(stringify!($async_name), Memcpy::$kind, to, from, bytes, queue)
        }
    )*};
}

memcpy_routines! {
    acc_memcpy_to_device / acc_memcpy_to_device_async = ToDevice;
    acc_memcpy_from_device / acc_memcpy_from_device_async = FromDevice;
    acc_memcpy_device / acc_memcpy_device_async = OnDevice;
}

/// The queue is the source device's.
fn between_devices(name: &'static str, to: u64, from: u64, bytes: u64, [target, source]: [i32; 2], queue: i32) {
    let Some(target) = selection::checked(target) else { return };
    selection::on_named_device(source, || memcpy(name, Memcpy::BetweenCopies(target), to, from, bytes, queue))
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_memcpy_d2d(to: u64, from: u64, bytes: u64, to_device: i32, from_device: i32) {
    between_devices("acc_memcpy_d2d", to, from, bytes, [to_device, from_device], ASYNC_SYNC)
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_memcpy_d2d_async(to: u64, from: u64, bytes: u64, to_device: i32, from_device: i32, queue: i32) {
    between_devices("acc_memcpy_d2d_async", to, from, bytes, [to_device, from_device], queue)
}

/// The site's first operand, if it has one, names the variable that receives the block.
#[unsafe(no_mangle)]
pub extern "C" fn acc_malloc(bytes: u64) -> u64 {
    // SAFETY: malloc has no preconditions.
    let on_host = || unsafe { libc::malloc(bytes as usize) } as u64;
    api_call("acc_malloc", ASYNC_SYNC, on_host, |runtime, site, queue| match bytes {
        0 => Ok(0),
        _ => {
            let Some(block) = runtime.try_allocate(bytes, Purpose::Explicit, site.name(0), queue)? else {
                return Ok(0);
            };
            if runtime.settings.zeroinit == accscope_settings::Switch::On {
                runtime.fill(queue, block, 0, bytes, site.name(0))?;
            }
            Ok(block)
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_free(address: u64) {
    // SAFETY: when the host is the device, the block came from malloc.
    let on_host = || unsafe { libc::free(address as *mut _) };
    api_call("acc_free", ASYNC_SYNC, on_host, |runtime, _, queue| match address {
        0 => Ok(()),
        _ if runtime.is_programs_block(address) => runtime.free_block(address, queue),
        _ => Err(Stop::invalid("acc_free is given an address that acc_malloc did not return, or that is free already")),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_map_data(host: u64, device: u64, bytes: u64) {
    api_call(
        "acc_map_data",
        ASYNC_SYNC,
        || (),
        |runtime, site, queue| {
            if host == 0 || device == 0 || bytes == 0 {
                let code = if bytes == 0 { ErrorCode::InvalidArgument } else { ErrorCode::NullPointer };
                return Err(Stop::Invalid(code, "acc_map_data is given a null pointer or no bytes".into()));
            }
            if runtime.present.lookup(host, bytes) != Lookup::Absent {
                return Err(Stop::Invalid(
                    ErrorCode::Present,
                    "acc_map_data is given host data that is present already".into(),
                ));
            }
            if runtime.place_in_link(&(host..host + 1)).is_some() {
                return Err(Stop::unsupported("accscope cannot give a `declare link` variable to acc_map_data"));
            }
            runtime.check_device_range(device, bytes, site.name(1))?;
            let section = Section::new(Action::Create, site.name(0), host, bytes);
            runtime.insert_entry(&section, &[], device, Owner::Program, Lifetime::Dynamic, queue)
        },
    )
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_unmap_data(host: u64) {
    api_call(
        "acc_unmap_data",
        ASYNC_SYNC,
        || (),
        |runtime, _, queue| match runtime.present.get(host) {
            Some(entry) if entry.owner == Owner::Program && entry.structured == 0 => runtime.delete_entry(host, queue),
            Some(entry) if entry.owner == Owner::Program => {
                Err(Stop::invalid("acc_unmap_data is called inside a region that maps the data"))
            }
            _ => Err(Stop::invalid("acc_unmap_data is given an address that acc_map_data did not map")),
        },
    )
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_deviceptr(host: u64) -> u64 {
    with_runtime(|runtime| {
        if runtime.shares(host) {
            return Ok(host);
        }
        let device = runtime.present.for_pointer(host).map_or(0, |entry| entry.translate(host));
        runtime.note_escape(device).map(|()| device)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_hostptr(device: u64) -> u64 {
    with_runtime(|runtime| match runtime.present.containing_device(device) {
        None if runtime.shares(device) => Ok(device),
        entry => Ok(entry.map_or(0, |entry| entry.host + (device - entry.device))),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn acc_is_present(host: u64, bytes: u64) -> i32 {
    with_runtime(|runtime| {
        runtime.drop_ended_frames()?;
        Ok(runtime.shares(host) || matches!(runtime.present.lookup(host, bytes), Lookup::Present(_)))
    })
    .into()
}
