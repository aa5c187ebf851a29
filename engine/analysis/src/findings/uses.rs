//! One kernel's or transfer's use of a range of device memory.

use accscope_findings::Stage as Access;
use accscope_trace::{NameId, QueueId, SiteId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Use {
    pub access: Access,
    pub queue: QueueId,
    pub site: SiteId,
    pub variable: NameId,
    pub event: u64,
    pub start: u64,
    pub end: u64,
}

impl Use {
    pub fn covers(&self, other: &Use) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn overlaps(&self, other: &Use) -> bool {
        self.start < other.end && other.start < self.end
    }
}
