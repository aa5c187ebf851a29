//! PTX run through `dyn Device`. A test made by `on_both!` runs with the same expectations on both tiers of the simulator and,
//! with `--ignored`, on a CUDA GPU.

/// Makes `sim::NAME`, `compiled::NAME` and `cuda::NAME` of each function that takes a rig.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {
        mod sim {
            $(#[test]
            fn $name() {
                super::$name(&mut crate::rig::Rig::simulated(2));
            })*
        }

        mod compiled {
            $(#[test]
            fn $name() {
                super::$name(&mut crate::rig::Rig::tiered(accscope_sim::Tiering::AtOnce, 2));
            })*
        }

        mod cuda {
            $(#[test]
            #[ignore = "needs a CUDA GPU"]
            fn $name() {
                super::$name(&mut crate::rig::Rig::cuda());
            })*
        }
    };
}

mod control;
mod counts;
mod faults;
mod fuzz;
mod instructions;
mod memory;
mod repeats;
#[expect(unsafe_code)]
mod rig;
mod tiers;
mod warp;
mod witness;
