//! Device memory that outlives its use.

use crate::{draft, quoted};
use accscope_trace::{Finding, FindingKind, Location, units};

pub struct Leak {
    pub what: Leaked,
    pub name: String,
    pub bytes: u64,
    /// Where it was mapped or allocated.
    pub at: Location,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leaked {
    Mapping,
    Block,
    HeapBlock,
    /// Of the heap, where only the last kernel to use it is known.
    HeapBytes,
    /// The mapping of a procedure's own variable.
    Local,
    FreedOnHost {
        section: String,
        freed_at: Location,
    },
}

impl From<Leak> for Finding {
    fn from(Leak { what, name, bytes, at }: Leak) -> Finding {
        let (subject, clause) = match name.as_str() {
            "" | "(unnamed)" => ("device memory".into(), "...".into()),
            origin if origin.starts_with('(') => (format!("a block {}", origin.trim_matches(['(', ')'])), "...".into()),
            name => (quoted(name, ""), name.to_owned()),
        };
        let (size, delete) = (units::bytes(bytes), format!("add `exit data delete({clause})` after its last use"));
        let leak = |at, problem| draft(FindingKind::Leak, &name, at, format!("{subject} ({size}) {problem}"));
        match &what {
            Leaked::Mapping => leak(&at, "is still mapped at exit").here("it is mapped here").help(delete),
            Leaked::Local => {
                leak(&at, "is still mapped when its procedure returns").here("it is mapped here").help(delete)
            }
            Leaked::Block => leak(&at, "is never freed")
                .here("it is allocated here")
                .help("free it with `acc_free` or `cudaFree` after its last use"),
            Leaked::HeapBlock => leak(&at, "is never freed")
                .here("it is allocated on the device heap here")
                .help("free it before the iteration ends"),
            Leaked::HeapBytes => leak(&at, "is never freed")
                .here("the last kernel to use the heap")
                .help("give each `malloc`, `new` or `allocate` in device code its `free`, `delete` or `deallocate`"),
            Leaked::FreedOnHost { section, freed_at } => leak(
                freed_at,
                "is freed on the host while it is still mapped",
            )
            .step(&at, format!("`{name}` is mapped here"))
            .here("its host memory is freed")
            .help(format!(
                "put `exit data delete({section})` before it is freed; else a later array at that address counts \
                     as present"
            )),
        }
    }
}
