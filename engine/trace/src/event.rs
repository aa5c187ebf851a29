//! Events, in the order that the host issued them. Each is small and fixed in size, so that ten million fit in memory.

use crate::StackId;
use serde::{Deserialize, Serialize};

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);
    };
}

index_type!(
    /// Index into [`Catalog::sites`](crate::Catalog::sites).
    SiteId
);
index_type!(
    /// Index into [`Catalog::names`](crate::Catalog::names).
    NameId
);
index_type!(
    /// Index into [`Catalog::launches`](crate::Catalog::launches).
    LaunchId
);

/// An in-order stream of device work. [`Catalog::queue_name`](crate::Catalog::queue_name) gives the user's name for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QueueId(pub u16);

impl QueueId {
    /// Where work with no `async` clause goes.
    pub const SYNC: QueueId = QueueId(0);
}

/// Nanoseconds since the start of the run: measured on a GPU, modelled on the simulator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    pub const fn new(start: u64, end: u64) -> Span {
        Span { start, end }
    }

    pub const fn instant(at: u64) -> Span {
        Span { start: at, end: at }
    }

    pub const fn duration(self) -> u64 {
        self.end.saturating_sub(self.start)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// When the host thread was in the call. Device work has its own span in `kind`.
    pub host: Span,
    pub site: SiteId,
    /// Host threads, numbered in order of first appearance.
    pub thread: u16,
    pub queue: QueueId,
    /// Where the host was when it began the directive or call.
    pub stack: StackId,
    pub kind: EventKind,
}

const _: () = assert!(size_of::<Event>() <= 72);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    /// One call of the site starts. `Begin` and `End` nest on each thread; a data region spans its whole body.
    Begin,
    End,
    /// The present table changed. The reference counts are those after the change.
    Map {
        action: MapAction,
        variable: NameId,
        host_address: u64,
        bytes: u64,
        structured: u32,
        dynamic: u32,
    },
    /// `pooled`: served from, or returned to, the pool of freed blocks with no call to the driver.
    Allocate {
        purpose: Purpose,
        variable: NameId,
        address: u64,
        bytes: u64,
        pooled: bool,
    },
    Free {
        purpose: Purpose,
        variable: NameId,
        address: u64,
        bytes: u64,
        pooled: bool,
    },
    /// `host_address` is the first host byte, or the device destination where no host memory takes part.
    Transfer {
        device: Span,
        direction: Direction,
        route: Route,
        variable: NameId,
        host_address: u64,
        bytes: u64,
    },
    Launch {
        device: Span,
        detail: LaunchId,
    },
    /// The host blocks until `queue`, or every queue, is empty. `implicit`: the end of a synchronous directive.
    Wait {
        all: bool,
        implicit: bool,
    },
    /// Later work on `queue` waits for the work now on `after`. The host does not block.
    Order {
        after: QueueId,
    },
    /// One of the program's own NVTX ranges starts. Ranges nest on each thread.
    RangeBegin {
        name: NameId,
    },
    RangeEnd,
    /// Host time in a call that has no event of its own, such as starting the device.
    Call {
        name: NameId,
    },
}

impl EventKind {
    /// When the device worked on this event, if it is device work.
    pub fn device_span(&self) -> Option<Span> {
        match self {
            EventKind::Transfer { device, .. } | EventKind::Launch { device, .. } => Some(*device),
            _ => None,
        }
    }

    pub fn device_span_mut(&mut self) -> Option<&mut Span> {
        match self {
            EventKind::Transfer { device, .. } | EventKind::Launch { device, .. } => Some(device),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MapAction {
    Create,
    Retain,
    Release,
    Delete,
    /// `host_address` is the pointer's own address, and `dynamic` its attachment count.
    Attach,
    Detach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Purpose {
    /// The device copy of host data.
    Mapping,
    /// `acc_malloc` or `cudaMalloc`.
    Explicit,
    /// Slices for private arrays.
    Scratch,
    /// The runtime's own, such as a reduction's partial results.
    Internal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    /// A memset on the device.
    Fill,
}

impl Direction {
    pub fn verb(self) -> &'static str {
        match self {
            Direction::HostToDevice => "upload",
            Direction::DeviceToHost => "download",
            Direction::DeviceToDevice => "copy",
            Direction::Fill => "fill",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Route {
    /// Through the runtime's pinned buffers.
    Staged,
    Pageable,
    Pinned,
    /// Page migration of managed memory.
    Managed,
    /// The runtime's own bytes, such as an attached pointer. They take time but are not the program's data.
    Internal,
}
