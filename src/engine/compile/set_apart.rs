//! Finds the kernels that keep an uber-kernel from building.

use std::hash::{BuildHasher, RandomState};

use super::build::Builder;
use super::uber::Request;
use crate::device::BuildError;
use crate::engine::module::Obstacle;
use crate::engine::record::CaseKernel;
use crate::error::Result;

/// Notes on the kernels of a request that the driver has rejected what the next schedule must avoid.
pub(super) fn find_fault(builder: &Builder, request: &Request, log: &str) -> Result<()> {
    if request.variant.compiled.is_some() {
        log::warn!("a loop is not compiled, since the driver rejects its kernel: {}", first_error(log));
        request.cases.iter().for_each(|case| case.kernel.stop_copying());
        return Ok(());
    }
    if request.fused_kernels.is_empty() {
        return set_apart(builder, &request.cases, request, log);
    }
    let plain = Request { fused_kernels: Vec::new(), ..request.clone() };
    match builder.build(&plain.cases, &plain) {
        Ok(_) => {
            log::warn!(
                "temporaries are kept in memory, since the driver rejects their fused kernel: {}",
                first_error(log)
            )
        }
        Err(BuildError::Rejected(log)) => return set_apart(builder, &plain.cases, &plain, &log),
        Err(BuildError::Failed(error)) => return Err(error),
    }
    log::debug!("the build log of the rejected uber-kernel:\n{log}");
    request
        .fused_kernels
        .iter()
        .flat_map(|fused_kernel| &fused_kernel.steps)
        .for_each(|step| step.case.kernel.stop_copying());
    Ok(())
}

/// Halves a set that does not build, down to single kernels or to halves that build apart.
fn set_apart(builder: &Builder, cases: &[CaseKernel], request: &Request, log: &str) -> Result<()> {
    log::debug!("the build log of the rejected uber-kernel:\n{log}");
    let cause = first_error(log);
    let mut sorted = cases.to_vec();
    sorted.sort_by_key(|case| cases.iter().position(|other| other.kernel.key() == case.kernel.key()));
    let boundaries = (1..sorted.len()).filter(|&at| sorted[at - 1].kernel.key() != sorted[at].kernel.key());
    let Some(middle) = boundaries.min_by_key(|at| at.abs_diff(sorted.len() / 2)) else {
        let kernel = &cases[0].kernel;
        log::warn!("{} runs solo, since the driver rejects its uber-kernel: {cause}", kernel.full_name());
        kernel.set_obstacle(Obstacle::BuildRejected(cause.to_owned()));
        return Ok(());
    };
    let (left, right) = sorted.split_at(middle);
    let mut both_build = true;
    for half in [left, right] {
        match builder.build(half, request) {
            Ok(_) => {}
            Err(BuildError::Rejected(log)) => {
                both_build = false;
                set_apart(builder, half, request, &log)?;
            }
            Err(BuildError::Failed(error)) => return Err(error),
        }
    }
    if both_build {
        log::warn!("an uber-kernel of {} kernels is split, since the driver rejects it: {cause}", cases.len());
        let [left_set, right_set] = [0, 1].map(|half| RandomState::new().hash_one(half));
        right.iter().for_each(|case| case.kernel.move_to_build_set(right_set));
        // These would join the other half again.
        left.iter()
            .filter(|case| case.case().family.is_none())
            .for_each(|case| case.kernel.move_to_build_set(left_set));
    }
    Ok(())
}

fn first_error(log: &str) -> &str {
    let line = log.lines().find(|line| line.contains("error")).or(log.lines().next()).unwrap_or_default();
    line.rsplit_once("error: ").map_or(line, |(_, message)| message)
}
