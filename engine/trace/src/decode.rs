//! Reads an event as postcard wrote it, in half the time that serde's general path takes.

use crate::format::Deltas;
use crate::*;

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    /// LEB128, as are all numbers, variants and flags.
    #[inline(always)]
    fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let (mut value, mut shift) = (0, 0);
        loop {
            let &byte = self.0.split_off_first()?;
            value |= u64::from(byte & 0x7F).checked_shl(shift)?;
            if byte < 0x80 {
                return value.try_into().ok();
            }
            shift += 7;
        }
    }

    /// `variants` are in the order of their declaration.
    #[inline(always)]
    fn one_of<T: Copy>(&mut self, variants: &[T]) -> Option<T> {
        variants.get(usize::from(*self.0.split_off_first()?)).copied()
    }

    #[inline(always)]
    fn flag(&mut self) -> Option<bool> {
        self.one_of(&[false, true])
    }

    #[inline(always)]
    fn span(&mut self, deltas: &Deltas) -> Option<Span> {
        Some(deltas.restore_span(Span::new(self.number()?, self.number()?)))
    }
}

/// `None` if the bytes are not an event, or it has an id that the catalog lacks.
#[inline(always)]
pub(crate) fn event(bytes: &[u8], deltas: &mut Deltas, catalog: &Catalog) -> Option<Event> {
    use {Direction::*, MapAction::*};
    const PURPOSES: &[Purpose] = &[Purpose::Mapping, Purpose::Explicit, Purpose::Scratch, Purpose::Internal];
    const ROUTES: &[Route] = &[Route::Staged, Route::Pageable, Route::Pinned, Route::Managed, Route::Internal];
    let below = |id: u32, count: usize| ((id as usize) < count).then_some(id);
    let name = |id| below(id, catalog.names.len()).map(NameId);
    let queue = |id: u16| (usize::from(id) <= catalog.queues.len()).then_some(QueueId(id));

    let mut next = Fields(bytes);
    let host = next.span(deltas)?;
    let after = Deltas { previous_start: host.start };
    let site = SiteId(below(next.number()?, catalog.sites.len())?);
    let (thread, own_queue) = (next.number()?, queue(next.number()?)?);
    let kind = match *next.0.split_off_first()? {
        0 => EventKind::Begin,
        1 => EventKind::End,
        2 => EventKind::Map {
            action: next.one_of(&[Create, Retain, Release, Delete, Attach, Detach])?,
            variable: name(next.number()?)?,
            host_address: next.number()?,
            bytes: next.number()?,
            structured: next.number()?,
            dynamic: next.number()?,
        },
        variant @ (3 | 4) => {
            let (purpose, variable) = (next.one_of(PURPOSES)?, name(next.number()?)?);
            let (address, bytes, pooled) = (next.number()?, next.number()?, next.flag()?);
            match variant {
                3 => EventKind::Allocate { purpose, variable, address, bytes, pooled },
                _ => EventKind::Free { purpose, variable, address, bytes, pooled },
            }
        }
        5 => EventKind::Transfer {
            device: next.span(&after)?,
            direction: next.one_of(&[HostToDevice, DeviceToHost, DeviceToDevice, Fill])?,
            route: next.one_of(ROUTES)?,
            variable: name(next.number()?)?,
            host_address: next.number()?,
            bytes: next.number()?,
        },
        6 => EventKind::Launch {
            device: next.span(&after)?,
            detail: LaunchId(below(next.number()?, catalog.launches.len())?),
        },
        7 => EventKind::Wait { all: next.flag()?, implicit: next.flag()? },
        8 => EventKind::Order { after: queue(next.number()?)? },
        9 => EventKind::RangeBegin { name: name(next.number()?)? },
        10 => EventKind::RangeEnd,
        11 => EventKind::Call { name: name(next.number()?)? },
        _ => return None,
    };
    *deltas = after;
    Some(Event { host, site, thread, queue: own_queue, kind })
}
