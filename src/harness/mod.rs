//! Checks and times any batch against separate dispatch.
//!
//! Both work on copies of the batch's buffers and images, and leave the originals as they were.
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
mod replica;
mod report;
mod verify;

pub use bench::{BenchOptions, Progress, bench};
pub use report::{Benchmark, BuildTimes, KernelTime, Timing};
pub use verify::{Difference, DifferenceKind, Verification, VerifyOptions, verify};
