//! A captured plan, and all that can be done with it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use uberkernel::harness::{self, BenchOptions, VerifyOptions};
use uberkernel::{Arg, Engine, Kernel, ParameterKind, Plan, TaskId, foreign, manifest};

use super::session::Session;
use super::translation::Translation;
use crate::recording::capture;
use crate::{Failure, Handle, Key};

/// A plan on a program's queue.
pub struct Replay {
    plan: Plan,
    session: Arc<Session>,
    queue: Key,
    tasks: usize,
    launches: BTreeMap<String, Vec<(TaskId, Kernel)>>,
    notes: Vec<String>,
    warnings: Vec<String>,
}

impl Replay {
    pub(crate) fn new(
        session: Arc<Session>,
        queue: Key,
        translation: Translation,
        warnings: Vec<String>,
    ) -> Result<Self, Failure> {
        let Translation { batch, launches, notes } = translation;
        let plan = session.engine.plan(&batch)?;
        Ok(Self { plan, session, queue, tasks: batch.len(), launches, notes: notes.into_iter().collect(), warnings })
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.session.engine
    }

    pub(crate) fn tasks(&self) -> usize {
        self.tasks
    }

    pub(crate) fn launches(&self) -> usize {
        self.plan.launches()
    }

    /// Where a replay probably does not do what the program means.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// # Safety
    /// The program's kernels stay within their memory, as they must without a plan.
    pub(crate) unsafe fn run(&mut self) -> Result<(), Failure> {
        capture::note_run_of_plan(self.queue);
        // SAFETY: the caller's promise.
        unsafe { self.plan.run() }.map_err(Failure::from)
    }

    /// # Safety
    /// As for [`Self::run`], and the events are alive.
    pub(crate) unsafe fn enqueue(&mut self, waits: &[Handle], wants_event: bool) -> Result<Option<Handle>, Failure> {
        capture::note_run_of_plan(self.queue);
        // SAFETY: the caller's promise.
        Ok(unsafe { foreign::enqueue(&self.session.engine, &mut self.plan, waits, wants_event)? })
    }

    /// Sets a parameter in one launch of a kernel, or in all. `bytes_for` gives the value for a parameter's type.
    pub fn set_scalar(
        &mut self,
        (kernel, parameter): (&str, &str),
        only: Option<usize>,
        bytes_for: impl Fn(ParameterKind) -> Result<Vec<u8>, String>,
    ) -> Result<(), Failure> {
        let all = self.launches.get(kernel).ok_or_else(|| {
            let known: Vec<&str> = self.launches.keys().map(String::as_str).collect();
            Failure::invalid(format!("the plan has no kernel `{kernel}`; it has {}", known.join(", ")))
        })?;
        let chosen = only.map_or(Some(&all[..]), |index| all.get(index).map(std::slice::from_ref));
        let chosen = chosen.ok_or_else(|| {
            Failure::invalid(format!("the launches of `{kernel}` are numbered from 0 to {}", all.len() - 1))
        })?;
        // All are checked first, so that a mistake changes none.
        let values = chosen
            .iter()
            .map(|(_, kernel)| checked_value(kernel, parameter, &bytes_for))
            .collect::<Result<Vec<_>, _>>();
        let values =
            values.map_err(|cause| Failure::invalid(format!("parameter `{parameter}` of `{kernel}`: {cause}")))?;
        for ((task, _), value) in chosen.iter().zip(values) {
            self.plan.set_arg(*task, parameter, Arg::bytes(&value))?;
        }
        Ok(())
    }

    pub(crate) fn explain(&mut self) -> Result<String, Failure> {
        self.plan.update()?;
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}\n"));
        let notes = self.notes.iter().map(|note| format!("note: {note}\n"));
        Ok(format!("{}\n{}", self.plan.explain().to_string().trim_end(), warnings.chain(notes).collect::<String>()))
    }

    /// Whether all strategies agree, and the report.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub(crate) unsafe fn verify(&self, ulp: u64) -> Result<(bool, String), Failure> {
        // SAFETY: the caller's promise.
        let verification =
            unsafe { harness::verify(self.engine(), &self.plan.batch(), &VerifyOptions::default().ulp(ulp))? };
        Ok((verification.equal, verification.to_string()))
    }

    /// # Safety
    /// As for [`Self::run`].
    pub(crate) unsafe fn bench(&self, ulp: u64) -> Result<String, Failure> {
        // SAFETY: the caller's promise.
        Ok(unsafe { harness::bench(self.engine(), &self.plan.batch(), &BenchOptions::default().ulp(ulp), |_| {})? }
            .to_string())
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<(), Failure> {
        Ok(manifest::save(self.engine(), &self.plan.batch(), folder)?)
    }
}

fn checked_value(
    kernel: &Kernel,
    name: &str,
    bytes_for: impl Fn(ParameterKind) -> Result<Vec<u8>, String>,
) -> Result<Vec<u8>, String> {
    let Some(parameter) = kernel.parameters().iter().find(|parameter| parameter.name() == name) else {
        let known: Vec<&str> = kernel.parameters().iter().map(|parameter| parameter.name()).collect();
        return Err(format!("there is none of that name; the kernel takes {}", known.join(", ")));
    };
    let size = match parameter.kind() {
        ParameterKind::Number { scalar, lanes } => Some(scalar.size() * usize::from(lanes).next_power_of_two()),
        ParameterKind::Bytes { size } => size,
        _ => return Err("it is not passed by value, and only such parameters can be changed".into()),
    };
    let value = bytes_for(parameter.kind())?;
    match size {
        Some(size) if size != value.len() => Err(format!("it takes {size} bytes, not {}", value.len())),
        _ => Ok(value),
    }
}
