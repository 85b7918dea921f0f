//! Checks and times any batch against separate dispatch.
//!
//! All of it works on copies of the batch's buffers and images, and leaves the originals as they were.
//!
//! ```
//! use uberkernel::harness::{VerifyOptions, verify};
//!
//! let engine = uberkernel::Engine::new()?;
//! let (a, b) = (engine.buffer::<i32>(100)?, engine.buffer::<i32>(100)?);
//! let mut batch = uberkernel::Batch::new();
//! batch.push(engine.fill(&a, 7))?;
//! batch.push(engine.copy(&a, &b))?;
//! // SAFETY: fills and copies stay within their buffers.
//! let verification = unsafe { verify(&engine, &batch, &VerifyOptions::default())? };
//! assert!(verification.equal, "{verification}");
//! # Ok::<(), uberkernel::Error>(())
//! ```

mod baselines;
mod bench;
mod compare;
mod contest;
mod difference;
mod elements;
mod not_numbers;
mod promises;
mod replica;
mod report;
mod settle;
mod tolerance;
mod unwritten;
mod verify;

pub use bench::{BenchOptions, Progress, bench};
pub use difference::{Difference, DifferenceKind};
pub use report::{Benchmark, BuildTimes, KernelTime, Timing};
pub use settle::{Settled, settle};
#[doc(hidden)]
pub use verify::verify_against;
pub use verify::{Verification, VerifyOptions, verify};
