//! What one of NVIDIA's flags stands for.

/// What one flag stands for.
#[derive(Default)]
pub(super) struct Meaning {
    pub flags: Vec<String>,
    pub settings: Vec<(&'static str, &'static str)>,
    pub warnings: Vec<String>,
}

impl Meaning {
    /// The wording must not be one by which CMake knows a refused flag.
    pub fn lose(&mut self, flag: &str, instead: &str) {
        self.warnings.push(format!("`{flag}` has no effect: {instead}"));
    }

    pub fn lose_unknown(&mut self, flag: &str) {
        self.lose(flag, "accscope does not know it");
    }
}
