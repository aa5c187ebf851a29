//! Where instructions came from, for faults and for the checker.

use accscope_device::watch::{self, Instruction, InstructionId, Operation, Source};
use accscope_trace::Location;
use std::sync::{Arc, PoisonError, RwLock};

#[derive(Clone)]
pub struct Site {
    pub operation: Operation,
    pub width: u8,
    /// `None` in libraries, whose lines mean nothing to the user.
    pub line: Option<(Arc<str>, u32)>,
    pub function: &'static str,
    pub feeds_swap: bool,
    /// Inside a call of a function that `Program::is_self_contained` holds of.
    pub is_self_contained: bool,
    /// The call that was replaced by this instruction's function.
    pub inlined_at: Option<InstructionId>,
}

impl Site {
    fn location(&self) -> Option<Location> {
        self.line.as_ref().map(|(file, line)| Location { file: file.to_string(), line: *line })
    }
}

#[derive(Default)]
pub struct Sites(RwLock<Vec<Site>>);

impl Sites {
    /// Adds one function's sites, which refer to each other as if they were numbered from 0. Returns the first number.
    pub fn register(&self, sites: Vec<Site>) -> u32 {
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let base = all.len() as u32;
        all.extend(sites.into_iter().map(|mut site| {
            site.inlined_at.iter_mut().for_each(|call| call.0 += base);
            if let Operation::Store(Source::Load(load)) = &mut site.operation {
                load.0 += base;
            }
            site
        }));
        base
    }

    pub fn operation(&self, site: InstructionId) -> Operation {
        self.0.read().unwrap_or_else(PoisonError::into_inner)[site.0 as usize].operation
    }

    /// The lines of a site and of the inlined calls around it, innermost first.
    pub fn stack(&self, site: InstructionId) -> Vec<Location> {
        let all = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let outward =
            std::iter::successors(Some(&all[site.0 as usize]), |site| Some(&all[site.inlined_at?.0 as usize]));
        outward.filter_map(Site::location).collect()
    }
}

impl watch::Code for Sites {
    fn describe(&self, instruction: InstructionId) -> Instruction {
        let site = &self.0.read().unwrap_or_else(PoisonError::into_inner)[instruction.0 as usize];
        Instruction {
            operation: site.operation,
            width: site.width.into(),
            location: site.location(),
            function: site.function.into(),
            feeds_swap: site.feeds_swap,
        }
    }
}
