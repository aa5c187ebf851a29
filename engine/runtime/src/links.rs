//! `declare link`. GCC lets no routine use such a variable, so it is a device global like those of `declare create`.
//! But it is present only while a clause maps it, and that mapping lies in the global's bytes.

use crate::host_memory::copy_of_host;
use crate::section::Section;
use crate::{Runtime, pages};
use accscope_device::DeviceAddress;
use std::ops::Range;

const POINTER_BYTES: u64 = 8;

pub struct Link {
    host: Range<u64>,
    device: DeviceAddress,
    /// It is a Fortran allocatable or pointer.
    is_dynamic: bool,
    /// Its bytes on the device, if it was last set to lead to its target there.
    pointed: Vec<u8>,
}

impl Link {
    pub fn new(host: Range<u64>, device: DeviceAddress, is_dynamic: bool) -> Link {
        Link { host, device, is_dynamic, pointed: Vec::new() }
    }

    fn leads_to(&self, section: &Section) -> bool {
        let is_pointer = self.is_dynamic || self.host == (section.slot..section.slot + POINTER_BYTES);
        is_pointer && pages::word(self.host.start) == section.base
    }
}

impl Runtime {
    /// Where these bytes must be mapped, if they are part of a linked variable.
    pub fn place_in_link(&self, host: &Range<u64>) -> Option<DeviceAddress> {
        let link = self.links.iter().find(|link| link.host.start <= host.start && host.end <= link.host.end)?;
        Some(link.device + (host.start - link.host.start))
    }

    /// A clause that maps the target of a linked pointer or allocatable sets the device's one too.
    pub fn point_links(&mut self, sections: &[Section]) {
        for link in &mut self.links {
            if self.present.containing(link.host.start).is_some() {
                link.pointed.clear();
                continue;
            }
            let mut targets = sections.iter().filter(|it| link.leads_to(it));
            let Some((section, entry)) = targets.find_map(|it| Some((it, self.present.get(it.held?)?))) else {
                continue;
            };
            let mut bytes = copy_of_host(link.host.start, link.host.end - link.host.start).to_vec();
            bytes[..POINTER_BYTES as usize].copy_from_slice(&entry.translate(section.base).to_le_bytes());
            if link.pointed != bytes {
                link.pointed.clone_from(&bytes);
                self.pointer_writes.add(link.device, bytes, section.variable);
            }
        }
    }
}
