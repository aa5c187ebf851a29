//! The functions that the CUDA driver supplies to device code.

use super::context::Context;
use super::lanes::lanes_of;
use super::step::{Flow, Handler, Op, Outcome, Step};
use crate::printf::{self, LaneMemory};
use accscope_device::FaultKind;

/// Its first immediate is 1 if the program goes on when it gets null.
pub struct Malloc;

impl Handler for Malloc {
    fn full(step: &mut Step) -> Outcome {
        step.context.take_turn()?;
        step.context.end_inline_checks();
        let (sizes, results) = (step.spread::<u64>(0).lanes::<u64>(), &step.context.spare.result);
        let context = &mut *step.context;
        let (mut heap, caller) = (context.launch.heap(), context.caller_of(step.op));
        for lane in lanes_of(context.active.mask) {
            let bytes = sizes[lane].get();
            let (calls, largest) = heap.by_site.entry((step.op.site, context.caller)).or_default();
            (*calls, *largest) = (*calls + 1, bytes.max(*largest));
            if step.op.immediates[0] != 0 && heap.refuses(context.place, bytes) {
                results.lanes()[lane].set(0u64);
                continue;
            }
            let address = heap.malloc(context.memory, context.place, lane, bytes, || {
                let sites = [step.op.site].into_iter().chain(context.caller);
                sites.flat_map(|site| context.launch.program.sites.stack(site)).collect()
            });
            let address = address.map_err(|kind| context.fail(kind, step.op.site, lane))?;
            if let Some(observer) = context.observer.as_deref_mut() {
                observer.malloc(address, bytes, context.memory.block(address).host, caller);
            }
            results.lanes()[lane].set(address);
        }
        step.commit_any::<u64>(results);
        Ok(())
    }
}

pub struct Free;

impl Handler for Free {
    fn full(step: &mut Step) -> Outcome {
        step.context.take_turn()?;
        step.context.close_caches();
        let addresses = step.spread::<u64>(0).lanes::<u64>();
        let context = &mut *step.context;
        let mut heap = context.launch.heap();
        for lane in lanes_of(context.active.mask).filter(|&lane| addresses[lane].get() != 0) {
            let address = addresses[lane].get();
            if !heap.holds(address) {
                let words = format!("`free` of {address:#x}, which is not a live block from device `malloc`");
                return Err(context.fail(FaultKind::Other(words), step.op.site, lane));
            }
            if let Some(observer) = context.observer.as_deref_mut() {
                observer.free(address);
            }
            heap.free(context.memory, context.place, address);
        }
        Ok(())
    }
}

struct Reader<'r, 'a, 'w> {
    context: &'r mut Context<'a, 'w>,
    op: &'r Op,
    lane: usize,
}

impl LaneMemory for Reader<'_, '_, '_> {
    type Error = Flow;

    fn read(&mut self, address: u64, bytes: u64) -> Result<u64, Flow> {
        let block = self.context.locate(self.op, self.lane, address, bytes, false)?;
        let mut word = [0; 8];
        let from = self.context.place(&block, block.offset(address), self.lane);
        // SAFETY: `locate` checked the bounds, and an aligned access stays within one word of a stack.
        unsafe { from.copy_to_nonoverlapping(word.as_mut_ptr(), (bytes as usize).min(8)) };
        Ok(u64::from_le_bytes(word))
    }
}

/// `vprintf(format, arguments)`
pub struct Print;

impl Handler for Print {
    fn full(step: &mut Step) -> Outcome {
        step.context.take_turn()?;
        let results = &step.context.spare.result;
        for lane in lanes_of(step.context.active.mask) {
            let (format, arguments) = (step.lane(0, lane), step.lane(1, lane));
            let (text, used) =
                printf::format(&mut Reader { context: step.context, op: step.op, lane }, format, arguments)?;
            step.context.launch.print(&text);
            results.lanes::<i32>()[lane].set(used);
        }
        step.commit_any::<i32>(results);
        Ok(())
    }
}

/// The operand is the text of the assertion that failed.
pub struct AssertionFailed;

impl Handler for AssertionFailed {
    fn full(step: &mut Step) -> Outcome {
        let lane = step.context.active.first;
        let address = step.lane(0, lane);
        let text = Reader { context: step.context, op: step.op, lane }.string(address, 1000)?;
        let kind = match String::from_utf8_lossy(&text) {
            // Lowered code stops in this way at one of accscope's limits.
            text if text.starts_with("accscope cannot ") => FaultKind::Unsupported(text.into()),
            text => FaultKind::Other(format!("the assertion `{text}` failed")),
        };
        Err(step.context.fail(kind, step.op.site, lane))
    }
}
