//! The front end without a device, for the benchmark and the fuzz target. Not part of the API.

use crate::source::{Unit, analyse_text};
use crate::stitch::rewrite_all;

/// A source that the front end could follow.
pub struct Analysis(Unit);

/// Preprocesses and parses one text.
pub fn analyse(text: &[u8]) -> Result<Analysis, String> {
    analyse_text(text).map(Analysis).map_err(|fault| fault.message)
}

impl Analysis {
    /// How many of its kernels can be stitched.
    pub fn stitchable(&self) -> usize {
        self.0.kernels.iter().filter(|kernel| kernel.obstacle.is_none()).count()
    }

    /// Those kernels, as they would stand in an uber-kernel.
    pub fn rewrite(&self) -> String {
        rewrite_all(&self.0)
    }
}
