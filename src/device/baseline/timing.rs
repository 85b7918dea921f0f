//! How long commands and builds take.

use std::time::{Duration, Instant};

use ocl::ffi;

use crate::device::api::handle::Event;
use crate::device::api::info::Query;
use crate::device::context::Device;
use crate::device::programs::build::{Build, never_seen};
use crate::error::Result;

impl Event {
    /// The time on the device, for a command of a profiling queue.
    pub fn nanoseconds(&self) -> Result<u64> {
        let start: u64 = self.profiling_info(ffi::CL_PROFILING_COMMAND_START).value()?;
        let end: u64 = self.profiling_info(ffi::CL_PROFILING_COMMAND_END).value()?;
        Ok(end.saturating_sub(start))
    }
}

impl Device {
    /// The time to build a text past every cache, and to get it from ours if there is one.
    pub fn time_build(&self, build: Build<'_>) -> Result<(Duration, Option<Duration>)> {
        let started = Instant::now();
        let (program, _) = self.compile_text(&never_seen(build.text), build.options)?;
        // Some drivers generate machine code only when it is asked for.
        self.binary(&program)?;
        let cold = started.elapsed();
        if self.cache.is_none() {
            return Ok((cold, None));
        }
        self.program(build, None)?;
        Ok((cold, Some(started.elapsed() - cold)))
    }
}
