//! Places in the user's source, and what the front end decided there.

use serde::{Deserialize, Serialize};

/// A directive or a runtime call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    /// As given to the compiler; empty when unknown.
    pub file: String,
    pub line: u32,
    /// The last line of the construct's body.
    pub end_line: u32,
    /// As written, in lower case: `parallel loop`, `enter data`, `acc_copyin`, `cudaMemcpy`.
    pub construct: String,
    pub function: String,
    pub loops: Vec<LoopReport>,
    pub implied: Vec<Implied>,
}

/// The schedule that one loop got, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopReport {
    pub line: u32,
    /// `gang, vector(128)`, `gang collapse(2)`, `sequential`.
    pub schedule: String,
    pub parallel: bool,
    /// `marked independent`, `a(i) depends on a(i-1)`.
    pub reason: String,
}

/// Something done to a variable that no clause asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Implied {
    pub variable: String,
    /// The clause that would say it: `copy(a)`, `reduction(+:s)`, `private(t)`.
    pub clause: String,
    /// Inferred as NVIDIA's compilers do; the standard does not promise it.
    pub nonportable: bool,
    /// That of the loop's directive, if the clause belongs on one; 0 for the region's own.
    #[serde(skip_serializing_if = "is_zero")]
    pub line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hazard: Option<Hazard>,
}

pub(crate) fn is_zero(line: &u32) -> bool {
    *line == 0
}

/// A way in which an implied clause may surprise the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hazard {
    /// The region sets its own copy of a scalar, which the host goes on to read.
    LostWrite,
    /// Code after a parallel loop reads a scalar that its iterations set, and gets the last one's value.
    LastValue,
    /// A loop with no `reduction` of its own adds to an outer loop's in a way that compilers do not recognise.
    HiddenReduction,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    pub path: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

impl Location {
    pub fn is_fortran(&self) -> bool {
        self.file.rsplit_once('.').is_some_and(|(_, extension)| extension.starts_with(['f', 'F']))
    }
}

impl Site {
    pub fn location(&self) -> Location {
        Location { file: self.file.clone(), line: self.line }
    }
}
