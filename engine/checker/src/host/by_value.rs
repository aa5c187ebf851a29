//! Scalars that a region takes from the host by value, though the device has a newer one.

use crate::Checker;
use crate::bytes::Bytes;

use crate::bytes::LARGEST_SCALAR;
use crate::host::Mark;
use accscope_abi::Action;
use accscope_findings::BadRead;

impl Checker {
    /// The host reads these bytes as it prepares a launch. Only the launch tells whether that matters: a bound that
    /// the kernel reads on the device is also read here, to choose the gangs.
    pub fn read_for_launch(&mut self, host: Bytes) {
        if host.end - host.start <= LARGEST_SCALAR && self.marks[Mark::Stale].touches(host.clone()) {
            self.by_value.push(host);
        }
    }

    /// `is_used`: whether the launch touched the block at an address.
    pub(crate) fn check_values(&mut self, is_used: impl Fn(u64) -> bool) {
        let values = std::mem::take(&mut self.by_value);
        // `kernels` takes the device's value where there is one.
        let Some(plan) = self.program.site(self.now.site).filter(|it| !it.site.construct.starts_with("kernels")) else {
            return;
        };
        for host in values {
            let Some(origin) = self.marks.origin(host.start).cloned() else { continue };
            let name = self.program.name(origin.variable.name).to_owned();
            let mapping = self.memory.mappings_of_host(host.clone()).next();
            let is_by_value = origin.host == host
                && origin.variable.is_scalar(host.end - host.start)
                && !mapping.and_then(|it| self.memory.block(it.device)).is_some_and(|block| is_used(block.address))
                && !plan.operands.iter().any(|operand| operand.name == name && operand.action != Action::Name);
            if !is_by_value || !self.is_stale(host.clone()) {
                continue;
            }
            let (datum, region) = (self.host_datum(&origin, host.start), self.program.location(self.now.site));
            self.unmark(host);
            let (device_write, is_deleted) = (self.device_write(origin.writer), origin.deleted_at.is_some());
            self.report(BadRead::StaleByValue { datum, region, device_write, is_deleted });
        }
    }
}
