//! The time and the peak memory of a piece of work.

use std::fs;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::common::Result;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    pub ms: f64,
    /// What it added to the resident memory at its peak, the driver's share included. Only Linux tells.
    pub mib: Option<f64>,
}

fn status_mib(field: &str) -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kib: f64 = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok())?;
    Some(kib / 1024.0)
}

pub fn measure<T>(work: impl FnOnce() -> Result<T>) -> Result<(Cost, T)> {
    // Resets the peak, or that of an earlier compile would hide the work's.
    let before = fs::write("/proc/self/clear_refs", "5").ok().and_then(|()| status_mib("VmRSS:"));
    let start = Instant::now();
    let value = work()?;
    let ms = start.elapsed().as_secs_f64() * 1e3;
    Ok((Cost { ms, mib: status_mib("VmHWM:").zip(before).map(|(peak, before)| (peak - before).max(0.0)) }, value))
}
