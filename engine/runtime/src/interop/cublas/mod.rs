//! cuBLAS: handles, and one path for every routine in every form.

pub mod helpers;
mod routine;

pub use routine::{Parameter, Role, Routine};

use super::kernel::{Kernel, Operand};
use super::library::Library;
use super::status::{CUBLAS_STATUSES, SUCCESS, Status};
use super::{Call, Failure, Outcome, library_call, take_announced};
use crate::Runtime;
use crate::checks::host;
use crate::process::{has_started, stop};
use accscope_numerics::blas::{Operation, Use};
use accscope_numerics::{Complex, Runs};
use accscope_trace::LibraryWork;
use routine::Arguments;
use rustc_hash::FxHashMap;
use std::cell::Cell;

const NOT_INITIALIZED: Status = 1;
const INVALID_VALUE: Status = 7;
const EXECUTION_FAILED: Status = 13;
/// The one handle behind the legacy interface, which has none of its own.
const LEGACY_HANDLE: u64 = 1;
const POINTER_BYTES: u64 = 8;

static CUBLAS: Library = Library::new("cuBLAS", &[13, 12, 11], CUBLAS_STATUSES, EXECUTION_FAILED);

thread_local! {
    /// The legacy routines return no status.
    static LEGACY_STATUS: Cell<Status> = const { Cell::new(SUCCESS) };
}

/// How the program called a routine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interface {
    Handle(u64),
    Legacy,
    /// NVIDIA's modules choose the pointer mode by where the scalars are.
    FortranHandle(u64),
    FortranLegacy,
    /// As `dgemm`, which takes host arrays too.
    Plain,
}

#[derive(Clone, Copy, Default)]
struct Handle {
    stream: u64,
    /// Scalars and results are in device memory.
    device_pointers: bool,
    math_mode: i32,
    /// NVIDIA's handle, on a GPU.
    real: Option<u64>,
}

#[derive(Default)]
pub struct Handles {
    by_number: FxHashMap<u64, Handle>,
    made: u64,
}

/// The value of an enum, from the letter that stands for it where there is no handle.
pub fn numbered(letter: u8, letters: &[u8]) -> u64 {
    letters.iter().position(|&known| known == letter.to_ascii_uppercase()).map_or(u64::MAX, |index| index as u64)
}

/// `words` are the arguments of NVIDIA's routine, after its handle.
pub fn call(routine: &'static Routine, interface: Interface, words: &[u64]) -> Status {
    let (arguments, name) = (Arguments { routine, words }, routine.symbol.trim_end_matches("_v2"));
    let mut is_on_host = interface == Interface::Plain && !has_started();
    let status = match is_on_host {
        true => SUCCESS,
        false => library_call(name, |runtime, call| {
            let (mut arrays, is_plain) =
                (arguments.with_role(Role::Array).map(|place| words[place]), interface == Interface::Plain);
            is_on_host = is_plain
                && !arrays.any(|address| runtime.is_device_memory(address) || runtime.is_managed_address(address));
            if is_on_host { Ok(()) } else { runtime.blas(call, interface, arguments) }
        }),
    };
    if is_on_host {
        run_on_host(arguments);
    } else if !matches!(interface, Interface::Handle(_) | Interface::FortranHandle(_)) && status != SUCCESS {
        LEGACY_STATUS.set(status);
    }
    status
}

/// The host's own BLAS, whose accesses are checked as the program's are.
fn run_on_host(arguments: Arguments) {
    let mut operation = match arguments.operation() {
        Ok(operation) => operation,
        Err(message) => {
            let name = arguments.routine.symbol["cublas".len()..].trim_end_matches("_v2").to_lowercase();
            return stop(crate::Stop::invalid(format!("{name} is given a wrong argument: {message}")));
        }
    };
    take_announced();
    if operation.is_empty() {
        return;
    }
    for place in arguments.with_role(Role::Scalar) {
        // SAFETY: Fortran passes a variable of the type that the interface declares.
        let value = unsafe { arguments.routine.parameters[place].2.load(arguments.words[place]) };
        arguments.set_scalar(&mut operation, place, value);
    }
    for Use { matrix, reads, writes } in operation.uses().filter(|_| host::is_checking()) {
        for runs in matrix.runs() {
            for start in (0..runs.count).map(|index| runs.address + index * runs.pitch) {
                reads.then(|| host::read(start, runs.bytes, matrix.element.bytes()));
                writes.then(|| host::write(start, runs.bytes));
            }
        }
    }
    // SAFETY: they are host arrays that the program named, as it would to any BLAS.
    unsafe { operation.run() }
}

fn work(operation: &Operation, batch: u64) -> LibraryWork {
    let bytes = operation.uses().map(|used| used.matrix.stored().saturating_mul(used.matrix.element.bytes()));
    let [flops, bytes] = [operation.flops(), bytes.fold(0, u64::saturating_add)].map(|one| one.saturating_mul(batch));
    LibraryWork { flops, bytes, double_precision: operation.is_double() }
}

impl Runtime {
    /// On a GPU the number is NVIDIA's own handle, so that another library can be given it.
    fn new_blas_handle(&mut self, call: &Call, number: Option<u64>) -> Outcome<u64> {
        let mut made = 0;
        // SAFETY: it takes a pointer to a handle.
        let real = self.in_library(call, || unsafe { CUBLAS.require("cublasCreate_v2", &[&raw mut made as u64]) })?;
        let (real, handles) = (real.map(|()| made), &mut self.interop.blas);
        handles.made += 1;
        let number = number.or(real).unwrap_or(LEGACY_HANDLE + handles.made);
        handles.by_number.insert(number, Handle { real, ..Handle::default() });
        Ok(number)
    }

    fn blas_handle(&mut self, call: &Call, number: u64) -> Outcome<&mut Handle> {
        if number == LEGACY_HANDLE && !self.interop.blas.by_number.contains_key(&number) {
            self.new_blas_handle(&Call { name: "cublasCreate", ..*call }, Some(number))?;
        }
        let unknown =
            || Failure::Mistake(NOT_INITIALIZED, "its handle was never created, or is destroyed already".into());
        self.interop.blas.by_number.get_mut(&number).ok_or_else(unknown)
    }

    fn blas(&mut self, call: &mut Call, interface: Interface, arguments: Arguments) -> Outcome {
        let Arguments { routine, words } = arguments;
        let (number, first_place) = match interface {
            Interface::Handle(number) | Interface::FortranHandle(number) => (number, 1),
            _ => (LEGACY_HANDLE, 0),
        };
        let handle = *self.blas_handle(call, number)?;
        let invalid = |message| Failure::Mistake(INVALID_VALUE, message);
        let (mut operation, batch) = (arguments.operation().map_err(invalid)?, arguments.batch().map_err(invalid)?);
        if operation.is_empty() || batch == 0 {
            return Ok(());
        }
        let (site, queue) = call.begin_work(self, handle.stream)?;
        let mut kernel = Kernel { library: &CUBLAS, name: call.name, site, queue, work: LibraryWork::default() };
        let scalars = || arguments.with_role(Role::Scalar).chain(arguments.with_role(Role::Result));
        let device_pointers = match interface {
            Interface::Handle(_) => handle.device_pointers,
            Interface::Legacy => false,
            _ => scalars().any(|place| self.is_device_memory(words[place])),
        };

        let mut operands = Vec::new();
        for place in scalars() {
            let (Parameter(_, role, element), address) = (&routine.parameters[place], words[place]);
            let argument = kernel.argument(first_place + place);
            if device_pointers {
                self.check_device_operand(argument, address, element.bytes(), element.bytes())?;
                let runs = vec![Runs::one(address, element.bytes())];
                operands.push(Operand { runs, reads: *role == Role::Scalar, writes: *role == Role::Result });
            } else {
                let help = "call cublasSetPointerMode with CUBLAS_POINTER_MODE_DEVICE, or pass a host variable";
                self.check_host_operand(argument, address, help)?;
            }
            if *role == Role::Scalar {
                // A value in a GPU's memory is taken not to be zero.
                let is_known = !device_pointers || self.is_simulated();
                // SAFETY: it has just been checked.
                let value = if is_known { unsafe { element.load(self.storage_of(address)) } } else { Complex::ONE };
                arguments.set_scalar(&mut operation, place, value);
            }
        }
        // This routine alone has its `info` on the host, for a wrong argument.
        if let Some(place) = arguments.place("info").filter(|_| operation.info.is_empty()) {
            self.check_host_operand(kernel.argument(first_place + place), words[place], "pass a host variable")?;
            // SAFETY: it has just been checked.
            unsafe { (words[place] as *mut i32).write(0) };
        }
        kernel.work = work(&operation, batch);

        let operations = self.checked_batch((&kernel, first_place), arguments, (operation, batch), &mut operands)?;
        if self.is_simulated() {
            self.touch_operands(&kernel, &operands)?;
            for mut operation in operations {
                operation
                    .matrices_mut()
                    .into_iter()
                    .for_each(|matrix| matrix.address = self.storage_of(matrix.address));
                // SAFETY: each matrix has been checked to be aligned and to lie within one device block, or else is
                // host memory that the program named.
                unsafe { operation.run() };
            }
        }
        let real = handle.real.unwrap_or_default();
        // NVIDIA's code needs a complex number on the host aligned to 16 bytes, which Fortran's and a value's are not.
        let is_wide =
            |&place: &usize| !device_pointers && routine.parameters[place].2.bytes() == size_of::<u128>() as u64;
        let mut aligned = Vec::from_iter(scalars().filter(is_wide).map(|place| (place, 0u128)));
        let mut passed = [&[real], words].concat();
        for (place, copy) in &mut aligned {
            // SAFETY: it has been checked to be the host's.
            *copy = unsafe { (words[*place] as *const u128).read_unaligned() };
            passed[1 + *place] = &raw mut *copy as u64;
        }
        // SAFETY: the first three take a handle, and then a stream or an enum; the routine's words follow its row.
        self.launch_library(&kernel, &mut |stream| unsafe {
            CUBLAS.require("cublasSetStream_v2", &[real, stream])?;
            CUBLAS.require("cublasSetPointerMode_v2", &[real, device_pointers.into()])?;
            CUBLAS.require("cublasSetMathMode", &[real, handle.math_mode as u64])?;
            CUBLAS.require(routine.symbol, &passed)
        })?;
        for (place, copy) in
            aligned.into_iter().filter(|it| !self.is_simulated() && routine.parameters[it.0].1 == Role::Result)
        {
            // SAFETY: as above. cuBLAS has set a result on the host by the time that it returns.
            unsafe { (words[place] as *mut u128).write_unaligned(copy) };
        }
        // Managed arrays may have been meant for the host's BLAS, which is done when it returns.
        let is_awaited = interface == Interface::Plain
            && !arguments.with_role(Role::Array).any(|place| self.is_device_memory(words[place]));
        if is_awaited || !device_pointers && arguments.with_role(Role::Result).next().is_some() {
            self.wait(Some(queue), true)?;
        }
        Ok(())
    }

    /// Each operation of a batch, once its arrays are checked and added to `operands`. On a GPU, the matrices that
    /// an array of pointers leads to cannot be seen.
    fn checked_batch(
        &mut self,
        (kernel, first_place): (&Kernel, usize),
        arguments: Arguments,
        (first, batch): (Operation, u64),
        operands: &mut Vec<Operand>,
    ) -> Outcome<Vec<Operation>> {
        let role = |place: usize| arguments.routine.parameters[place].1;
        for used in first.uses().filter(|used| role(used.matrix.argument) == Role::Pointers) {
            let (runs, place) =
                (Runs::one(used.matrix.address, batch * POINTER_BYTES), first_place + used.matrix.argument);
            self.check_device_operand(kernel.argument(place), runs.address, runs.bytes, POINTER_BYTES)?;
            operands.push(Operand { runs: vec![runs], reads: true, writes: false });
        }
        let mut operations = Vec::new();
        // A GPU's batch is as good as its two ends.
        for index in (0..batch).step_by(if self.is_simulated() { 1 } else { (batch as usize - 1).max(1) }) {
            let mut operation = first;
            for matrix in operation.matrices_mut() {
                let is_used = first.uses().any(|used| used.matrix.argument == matrix.argument) && !matrix.is_empty();
                matrix.address = match role(matrix.argument) {
                    _ if !is_used => 0,
                    Role::Pointers if !self.is_simulated() => 0,
                    // SAFETY: the array has been checked.
                    Role::Pointers => unsafe {
                        (self.storage_of(matrix.address + index * POINTER_BYTES) as *const u64).read()
                    },
                    _ if index == 0 => matrix.address,
                    _ => {
                        let step = arguments.batch_step(matrix).wrapping_mul(matrix.element.bytes() as i64);
                        matrix.address.wrapping_add_signed(step.wrapping_mul(index as i64))
                    }
                };
            }
            for Use { matrix, reads, writes } in operation.uses() {
                let is_seen = role(matrix.argument) == Role::Array
                    || role(matrix.argument) == Role::Pointers && self.is_simulated();
                if is_seen && let Some(reach) = matrix.reach() {
                    let argument = kernel.argument(first_place + matrix.argument);
                    self.check_device_operand(argument, matrix.address, reach, matrix.element.bytes())?;
                    operands.extend(self.is_simulated().then(|| Operand { runs: matrix.runs(), reads, writes }));
                }
            }
            operations.push(operation);
        }
        Ok(operations)
    }
}
