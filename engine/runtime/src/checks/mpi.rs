//! MPI calls, which read and write the program's buffers where no check is compiled in.
//!
//! Each is interposed under both of its names: Fortran's bindings, `mpi_f08` too, call the profiling one. A buffer in
//! the simulator's device memory is replaced by its storage, so that any MPI behaves as a CUDA-aware one.

use super::host;
use super::interposition::{Next, interpose};
use crate::process::with_runtime;
use crate::threads::is_inside;
use accscope_trace::QueueId;
use std::ops::Range;

/// Above every host address, and below MPICH's `MPI_IN_PLACE`.
const SIMULATED_ADDRESSES: Range<u64> = 1 << 57..1 << 63;

/// Open MPI's is 1, and MPICH's -1.
fn is_in_place(buffer: u64) -> bool {
    buffer == 1 || buffer == u64::MAX
}

/// Calls a function that gives an integer for a handle, which is a pointer or an integer.
unsafe fn ask(function: &Next, handle: u64) -> i32 {
    let mut answer = 0;
    // SAFETY: the caller's promise.
    unsafe { function.get::<unsafe extern "C" fn(u64, &mut i32)>().inspect(|ask| ask(handle, &mut answer)) };
    answer
}

unsafe fn is_root(root: u64, group: u64) -> bool {
    static RANK: Next = Next::new(c"PMPI_Comm_rank");
    // SAFETY: the caller gives a communicator.
    unsafe { ask(&RANK, group) == root as i32 }
}

/// `count` items for each rank.
unsafe fn for_all(count: u64, group: u64) -> u64 {
    static SIZE: Next = Next::new(c"PMPI_Comm_size");
    // SAFETY: the caller gives a communicator.
    (count as i32).saturating_mul(unsafe { ask(&SIZE, group) }) as u64
}

/// From the first byte of a message to its last, and whether it has no gaps.
unsafe fn extent(buffer: u64, count: u64, datatype: u64) -> (Range<u64>, bool) {
    static SIZE: Next = Next::new(c"PMPI_Type_size");
    static EXTENTS: [Next; 2] = [Next::new(c"PMPI_Type_get_extent"), Next::new(c"PMPI_Type_get_true_extent")];
    let count = i64::from(count as i32);
    if count <= 0 {
        return (buffer..buffer, true);
    }
    let [(_, pitch), (lower, length)] = EXTENTS.each_ref().map(|function| {
        let (mut lower, mut extent) = (0, 0);
        type Function = unsafe extern "C" fn(u64, &mut i64, &mut i64);
        // SAFETY: this is the functions' type, and the caller gives a datatype.
        unsafe { function.get::<Function>().inspect(|ask| ask(datatype, &mut lower, &mut extent)) };
        (lower, extent)
    });
    let (start, bytes) = (buffer.wrapping_add_signed(lower), ((count - 1) * pitch + length).max(0));
    // SAFETY: the caller gives a datatype.
    (start..start.saturating_add(bytes as u64), bytes == count * i64::from(unsafe { ask(&SIZE, datatype) }))
}

fn is_on_device(buffer: u64) -> bool {
    SIMULATED_ADDRESSES.contains(&buffer) && !is_inside()
}

/// Makes a simulated device address one that MPI can follow. `bytes` is given the rest of its block.
fn use_storage(buffer: &mut u64, bytes: impl FnOnce(Range<u64>) -> Range<u64>, is_dense: bool, is_received: bool) {
    let storage = with_runtime(|runtime| {
        let end = runtime.memory.containing(*buffer).map_or(*buffer, |(start, block)| start + block.bytes);
        runtime.check(QueueId::SYNC, |checker| checker.message(bytes(*buffer..end), is_dense, is_received))?;
        Ok(runtime.device.storage_mut(*buffer).map(|storage| storage as u64))
    });
    *buffer = storage.unwrap_or(*buffer);
}

/// For calls whose messages are not followed: any part of a device buffer may be sent, or received.
fn lend(buffer: &mut u64, is_received: bool) {
    if is_on_device(*buffer) {
        use_storage(buffer, |rest| rest, false, is_received);
    }
}

/// Tells the checker of a message's buffer.
unsafe fn pass(buffer: &mut u64, count: u64, datatype: u64, is_received: bool) {
    let is_on_device = is_on_device(*buffer);
    if !is_on_device && (!host::is_checking() || is_in_place(*buffer)) {
        return;
    }
    // SAFETY: the caller gives a datatype.
    let (bytes, is_dense) = unsafe { extent(*buffer, count, datatype) };
    if is_on_device {
        use_storage(buffer, |_| bytes, is_dense, is_received);
    } else if is_received {
        host::may_write(bytes.start, bytes.end - bytes.start);
    } else if is_dense {
        host::read(bytes.start, bytes.end - bytes.start, 0);
    }
}

unsafe fn send(buffer: &mut u64, count: u64, datatype: u64) {
    // SAFETY: the caller gives a datatype.
    unsafe { pass(buffer, count, datatype, false) }
}

unsafe fn receive(buffer: &mut u64, count: u64, datatype: u64) {
    // SAFETY: the caller gives a datatype.
    unsafe { pass(buffer, count, datatype, true) }
}

/// `MPI_PROC_NULL` is negative, and nothing is sent to it.
fn sent_to(rank: u64, count: u64) -> u64 {
    if rank as i32 >= 0 { count } else { 0 }
}

/// The result is also the input if that is `MPI_IN_PLACE`.
unsafe fn reduce(data: &mut u64, result: &mut u64, count: u64, datatype: u64) {
    // SAFETY: the caller gives a datatype.
    unsafe {
        if is_in_place(*data) {
            send(&mut result.clone(), count, datatype)
        } else {
            send(data, count, datatype)
        }
        receive(result, count, datatype);
    }
}

interpose! {
    MPI_Send | PMPI_Send | MPI_Ssend | PMPI_Ssend | MPI_Rsend | PMPI_Rsend | MPI_Bsend | PMPI_Bsend
        => (data, count, datatype, rank, tag, group) { send(&mut data, sent_to(rank, count), datatype) }
    MPI_Isend | PMPI_Isend | MPI_Issend | PMPI_Issend => (data, count, datatype, rank, tag, group, request) {
        send(&mut data, sent_to(rank, count), datatype)
    }
    MPI_Recv | PMPI_Recv | MPI_Irecv | PMPI_Irecv => (data, count, datatype, rank, tag, group, status) {
        receive(&mut data, count, datatype)
    }
    MPI_Sendrecv | PMPI_Sendrecv
        => (data, count, datatype, to, tag, result, room, result_type, from, wanted_tag, group, status) {
        send(&mut data, sent_to(to, count), datatype);
        receive(&mut result, room, result_type);
    }
    MPI_Bcast | PMPI_Bcast => (data, count, datatype, root, group) {
        pass(&mut data, count, datatype, !is_root(root, group))
    }
    MPI_Allreduce | PMPI_Allreduce => (data, result, count, datatype, operation, group) {
        reduce(&mut data, &mut result, count, datatype)
    }
    MPI_Reduce | PMPI_Reduce => (data, result, count, datatype, operation, root, group) {
        if is_root(root, group) { reduce(&mut data, &mut result, count, datatype) } else { send(&mut data, count, datatype) }
    }
    MPI_Gather | PMPI_Gather => (data, count, datatype, result, room, result_type, root, group) {
        send(&mut data, count, datatype);
        if is_root(root, group) {
            receive(&mut result, for_all(room, group), result_type);
        }
    }
    MPI_Scatter | PMPI_Scatter => (data, count, datatype, result, room, result_type, root, group) {
        if is_root(root, group) {
            send(&mut data, for_all(count, group), datatype);
        }
        receive(&mut result, room, result_type);
    }
    MPI_Allgather | PMPI_Allgather => (data, count, datatype, result, room, result_type, group) {
        send(&mut data, count, datatype);
        receive(&mut result, for_all(room, group), result_type);
    }
    MPI_Alltoall | PMPI_Alltoall => (data, count, datatype, result, room, result_type, group) {
        send(&mut data, for_all(count, group), datatype);
        receive(&mut result, for_all(room, group), result_type);
    }

    // Some of these take fewer arguments than are passed on.
    MPI_Send_init | PMPI_Send_init | MPI_Irsend | PMPI_Irsend | MPI_Ibsend | PMPI_Ibsend | MPI_Put | PMPI_Put
        | MPI_Accumulate | PMPI_Accumulate => (data, b, c, d, e, f, g, h, i) { lend(&mut data, false) }
    MPI_Recv_init | PMPI_Recv_init | MPI_Sendrecv_replace | PMPI_Sendrecv_replace | MPI_Ibcast | PMPI_Ibcast
        | MPI_Get | PMPI_Get | MPI_Win_create | PMPI_Win_create
        => (result, b, c, d, e, f, g, h, i) { lend(&mut result, true) }
    MPI_Iallreduce | PMPI_Iallreduce | MPI_Ireduce | PMPI_Ireduce | MPI_Scan | PMPI_Scan | MPI_Exscan | PMPI_Exscan
        | MPI_Reduce_scatter | PMPI_Reduce_scatter | MPI_Reduce_scatter_block | PMPI_Reduce_scatter_block
        => (data, result, c, d, e, f, g, h) { lend(&mut data, false); lend(&mut result, true) }
    MPI_Gatherv | PMPI_Gatherv | MPI_Allgatherv | PMPI_Allgatherv | MPI_Iallgather | PMPI_Iallgather
        | MPI_Ialltoall | PMPI_Ialltoall | MPI_Neighbor_alltoall | PMPI_Neighbor_alltoall
        => (data, b, c, result, e, f, g, h, i) { lend(&mut data, false); lend(&mut result, true) }
    MPI_Scatterv | PMPI_Scatterv | MPI_Alltoallv | PMPI_Alltoallv | MPI_Alltoallw | PMPI_Alltoallw
        | MPI_Ialltoallv | PMPI_Ialltoallv | MPI_Neighbor_alltoallv | PMPI_Neighbor_alltoallv
        => (data, b, c, d, result, f, g, h, i, j) { lend(&mut data, false); lend(&mut result, true) }
}
