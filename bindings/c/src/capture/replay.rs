//! A captured plan, and all that can be done with it.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use uberkernel::harness::{self, BenchOptions, VerifyOptions};
use uberkernel::{Arg, Batch, Kernel, ParameterKind, Plan, foreign, manifest};

use super::other_threads::{Activity, CallAt};
use super::profiling;
use super::queues::Queues;
use super::scratch::Guard;
use crate::commands::{self, Argument, Command, Life};
use crate::driver::{Held, Kind};
use crate::objects::memory::Storage;
use crate::record::{Recording, refusals};
use crate::translate::{Bindings, Kernels, LaunchTask, Session, Translation};
use crate::{Failure, Handle, Key};

/// A plan on a program's queue.
pub struct Replay {
    plan: Plan,
    tasks: usize,
    launches: BTreeMap<String, Vec<LaunchTask>>,
    own_programs: BTreeSet<Key>,
    lives: OnceCell<Vec<Life>>,
    parts: Parts,
}

/// What a capture leaves to its plan.
pub struct Parts {
    /// It has the scalars that the plan has now.
    pub recording: Recording,
    pub bindings: Bindings,
    pub queues: Queues,
    pub scratch: Guard,
    /// The buffers and images that live in the program's own memory.
    pub on_host: Vec<Arc<Storage>>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub session: Arc<Session>,
}

impl Replay {
    pub(super) fn new(mut parts: Parts, translation: Translation) -> Result<Self, Failure> {
        let Translation { batch, launches, notes, own_programs, .. } = translation;
        let plan = parts.session.engine.plan(&batch)?;
        parts.notes.extend(notes.into_iter().chain(notes_on_commands(&parts.recording, &parts.queues)));
        let is_solo = |task: &LaunchTask| task.lacks_group || foreign::has_obstacle(&task.kernel);
        if !launches.is_empty() && launches.values().flatten().all(is_solo) {
            let warning = "no kernel of this plan could be stitched, so a run takes as many kernel launches as the \
                captured code did. The plan's explanation says why";
            parts.warnings.push(warning.into());
        }
        Ok(Self { plan, tasks: batch.len(), launches, own_programs, lives: OnceCell::new(), parts })
    }

    pub(crate) fn tasks(&self) -> usize {
        self.tasks
    }

    pub(crate) fn launches(&self) -> usize {
        self.plan.launches()
    }

    pub(super) fn own_programs(&self) -> &BTreeSet<Key> {
        &self.own_programs
    }

    /// What the program's author should know of the plan, without asking for its explanation.
    pub fn warnings(&self) -> &[String] {
        &self.parts.warnings
    }

    /// The number of each buffer and image that it uses.
    pub fn storages(&self) -> impl Iterator<Item = u64> {
        self.parts.recording.storages().iter().map(|storage| storage.number)
    }

    /// Call it before the engine touches the program's memory.
    fn follow_program(&self) -> Result<(), Failure> {
        if self.parts.on_host.iter().any(|storage| storage.may_be_freed()) {
            return Err(Failure::not_replayable("clReleaseMemObject", refusals::RELEASED_HOST_MEMORY));
        }
        self.parts.queues.follow_program(&self.parts.session.engine)
    }

    fn before_run(&self) -> Result<(), Failure> {
        self.parts.scratch.check_before_run()?;
        super::note_run_of_plan(self.parts.session.queue(), |site| {
            let recording = &self.parts.recording;
            let lives = self.lives.get_or_init(|| commands::lives(&recording.commands, recording.storages().len()));
            let uses = recording.storages().iter().cloned().zip(lives.iter().map(|life| life.is_written)).collect();
            Activity {
                call: CallAt("ukEnqueuePlan", site),
                uses,
                has_unknown_uses: false,
                reads_for_host: false,
                event: None,
            }
        });
        self.follow_program()
    }

    /// # Safety
    /// The program's kernels stay within their memory, as they must without a plan.
    pub(crate) unsafe fn run(&mut self) -> Result<(), Failure> {
        self.before_run()?;
        // SAFETY: the caller's promise.
        unsafe { self.plan.run() }.map_err(Failure::from)
    }

    /// Returns the event of the run's end, if it is wanted, for the program to release.
    ///
    /// # Safety
    /// As for [`Self::run`], and the events are alive.
    pub(crate) unsafe fn enqueue(&mut self, waits: &[Handle], wants_event: bool) -> Result<Option<Handle>, Failure> {
        self.before_run()?;
        let Parts { session, queues, .. } = &self.parts;
        // SAFETY: the caller's promise, and the engine gives us its event.
        unsafe {
            let mut start = None;
            if wants_event && queues.is_profiled() {
                if !waits.is_empty() {
                    foreign::wait_for(&session.engine, waits)?;
                }
                start = Some(Held::marker(session.queue(), &[])?);
            }
            let marker = start.as_ref().map(Held::handle);
            let waits = if marker.is_some() { marker.as_slice() } else { waits };
            let needs_event = wants_event || queues.others_with_work() > 0;
            let Some(end) = foreign::enqueue(&session.engine, &mut self.plan, waits, needs_event)? else {
                return Ok(None);
            };
            let end = Held::own(Kind::Event, end);
            queues.hold_back_program(&end)?;
            if let Some(start) = start {
                profiling::add(end.handle(), start);
            }
            Ok(wants_event.then(|| end.into_handle()))
        }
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
        let values: Result<Vec<_>, _> =
            chosen.iter().map(|task| checked_value(&task.kernel, parameter, &bytes_for)).collect();
        let values =
            values.map_err(|cause| Failure::invalid(format!("parameter `{parameter}` of `{kernel}`: {cause}")))?;
        for (task, (position, value)) in chosen.iter().zip(values) {
            self.plan.set_arg(task.id, parameter, Arg::bytes(&value))?;
            if let Command::Launch(launch) = &mut self.parts.recording.commands[task.command] {
                launch.arguments[position] = Argument::Bytes(value.into());
            }
        }
        Ok(())
    }

    pub(crate) fn explain(&mut self) -> Result<String, Failure> {
        self.plan.update()?;
        let warnings = self.parts.warnings.iter().map(|warning| format!("warning: {warning}\n"));
        let notes = self.parts.notes.iter().map(|note| format!("note: {note}\n"));
        Ok(format!("{}\n{}", self.plan.explain().to_string().trim_end(), warnings.chain(notes).collect::<String>()))
    }

    /// Its tasks, for work on the memory as it is after all that the program has enqueued.
    fn batch(&self) -> Result<Batch, Failure> {
        self.follow_program().map(|()| self.plan.batch())
    }

    /// Whether all strategies agree with the program's own kernels, and the report.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub(crate) unsafe fn verify(&self, ulp: u64) -> Result<(bool, String), Failure> {
        let Parts { session, recording, bindings, .. } = &self.parts;
        let original = Translation::of(session, recording, bindings, Kernels::AsBuilt)?.batch;
        let options = VerifyOptions::default().ulp(ulp);
        // SAFETY: the caller's promise.
        let found = unsafe { foreign::verify_against(&session.engine, &self.batch()?, Some(&original), &options)? };
        Ok((found.equal, found.to_string()))
    }

    /// # Safety
    /// As for [`Self::run`].
    pub(crate) unsafe fn bench(&self, ulp: u64) -> Result<String, Failure> {
        let options = BenchOptions::default().ulp(ulp);
        // SAFETY: the caller's promise.
        Ok(unsafe { harness::bench(&self.parts.session.engine, &self.batch()?, &options, |_| {})? }.to_string())
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<(), Failure> {
        Ok(manifest::save(&self.parts.session.engine, &self.batch()?, folder)?)
    }
}

fn notes_on_commands(recording: &Recording, queues: &Queues) -> impl Iterator<Item = String> + use<> {
    let (count, bytes) = recording.host_data;
    let writes = (count > 0).then(|| {
        let what = if count == 1 { "1 host write is".into() } else { format!("{count} host writes are") };
        format!("{what} replayed with the {bytes} bytes that the host had during the capture")
    });
    let others = (queues.others_with_work() > 0).then(|| {
        format!(
            "the captured code used {} queues, and all their commands run on the captured one",
            queues.others_with_work() + 1
        )
    });
    let nothing = recording.commands.is_empty().then(|| "the captured code enqueued no work".into());
    [writes, others, nothing].into_iter().flatten()
}

/// With the parameter's position.
fn checked_value(
    kernel: &Kernel,
    name: &str,
    bytes_for: impl Fn(ParameterKind) -> Result<Vec<u8>, String>,
) -> Result<(usize, Vec<u8>), String> {
    let Some((position, parameter)) =
        kernel.parameters().iter().enumerate().find(|(_, parameter)| parameter.name() == name)
    else {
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
        _ => Ok((position, value)),
    }
}
