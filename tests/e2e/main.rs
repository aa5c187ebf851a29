//! Tests of the `accscope` binary as a user runs it: one module a topic, with its programs in `tests/programs/TOPIC`.

mod harness;

mod bad_input;
mod builds;
mod c_lowering;
mod command_line;
mod counts;
mod data;
mod dialects;
#[expect(unsafe_code)]
mod faults;
mod findings;
mod fix;
mod fortran;
mod generated;
mod interop;
mod kernels;
mod manual;
mod meanings;
mod nsight;
#[expect(unsafe_code)]
mod pty;
mod reports;
mod runtime;
mod scenarios;
mod simulator;
mod stand_in;
mod standard;
mod verify;
#[expect(unsafe_code)]
mod viewer;
