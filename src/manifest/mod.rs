//! Batches described in JSON, with their data files. `docs/manifest.md` is the reference for the format.
//!
//! ```no_run
//! use uberkernel::{Engine, manifest::Manifest};
//!
//! let engine = Engine::new()?;
//! let manifest = Manifest::load(&engine, "job/manifest.json")?;
//! let mut plan = engine.plan(manifest.batch())?;
//! // SAFETY: the manifest's kernels stay within their buffers.
//! unsafe { plan.run()? };
//! manifest.read_outputs(&engine)?.write("results")?;
//! # Ok::<(), uberkernel::Error>(())
//! ```

// Each folder uses only those before it: `syntax`, `formats`, `eval`, `buffers`, `tasks`, `outputs`, `export`.
mod buffers;
mod by_name;
mod eval;
mod export;
mod formats;
mod loaded;
mod loader;
mod outputs;
#[cfg(test)]
mod properties;
mod schema;
mod syntax;
mod tasks;

pub use export::save;
pub use loaded::Manifest;
pub use loader::Loader;
pub use outputs::{Output, Outputs};
pub use schema::SCHEMA;
#[doc(hidden)]
pub use syntax::{is_unprintable, printable};
