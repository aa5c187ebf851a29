//! The values of `openacc.h`'s device types and async arguments.

pub const CURRENT: i32 = -1;
pub const NONE: i32 = 0;
pub const DEFAULT: i32 = 1;
pub const HOST: i32 = 2;
pub const NOT_HOST: i32 = 4;
pub const NVIDIA: i32 = 5;

pub const ASYNC_NOVAL: i32 = -1;
pub const ASYNC_SYNC: i32 = -2;
pub const ASYNC_DEFAULT: i32 = -3;
