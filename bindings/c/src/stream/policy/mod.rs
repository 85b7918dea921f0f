//! What to hold back, decided with no OpenCL call. The `cutter` divides commands into pieces, and the `trials` find out which
//! way of sending them is fastest. Their `findings` serve later processes.

mod cutter;
mod findings;
mod trials;

pub use self::cutter::{Cutter, MIN_PIECE, Outline};
pub use self::findings::Findings;
pub use self::trials::{Facts, Stage, Trials, Unfinished, Verdict, Way};

/// Commands of one kind run the same kernel on a range of about the same size, or are the same sort of transfer.
/// The number is the same in every process.
pub type Kind = u64;
