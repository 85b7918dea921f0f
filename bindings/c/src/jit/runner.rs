//! Repeats a recorded step on the buffers and the scalars of each call.
//!
//! Its first plan launches the program's own kernels one by one, which takes no build. Another thread then builds the
//! programs of the real plan, and the next call makes that.

use std::sync::{Mutex, MutexGuard};

use opencl_sys::CL_EVENT_COMMAND_QUEUE;
use smallvec::SmallVec;
use uberkernel::foreign::{self, Memory};
use uberkernel::{Arg, Plan, Strategy, TaskId};

use super::lead::Lead;
use super::recorded::{Recorded, Role};
use crate::driver::{self, Held, Kind, function};
use crate::translate::{Binding, Bindings, Kernels, Translation};
use crate::{Failure, Handle, Key, capture, list, lock};

/// What one call gives to a run. Python passes as many of each as the recorded call had.
pub struct Given<'a> {
    /// Those of the boundary.
    pub buffers: *const Handle,
    /// The bytes of the scalars that change, one after another.
    pub scalars: *const u8,
    /// The data of each upload.
    pub host_arrays: *const *const u8,
    /// The events that the run follows.
    pub waits: &'a [Handle],
}

/// Any thread may use it.
pub struct Runner {
    recorded: Recorded,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Option<Current>,
    /// What the recorded call had, until the build starts.
    first_bindings: Option<Vec<Bound>>,
    /// What the real plan is made of, once its programs are built.
    built: Option<(Vec<Bound>, Translation)>,
    scratch_bytes: usize,
    /// The command, the position and the size of each scalar that changes.
    changing: Vec<(usize, usize, usize)>,
    uploads: Vec<(Held, usize)>,
    lead: Lead,
}

/// A slot's memory, with the number of its storage. A temporary has neither.
type Bound = Option<(u64, Memory)>;

struct Current {
    plan: Plan,
    /// By slot.
    bound: Vec<Bound>,
    /// By command, the task of a fill, or that of a launch and its kernel.
    tasks: Vec<Option<(TaskId, Option<uberkernel::Kernel>)>>,
    /// The bytes that the plan has for the scalars that change; empty if they are not known.
    scalars: Vec<u8>,
    notes: Vec<String>,
}

impl Runner {
    /// It holds no memory until it is prepared.
    pub fn new(recorded: Recorded) -> Self {
        Self { recorded, state: Mutex::default() }
    }

    /// The call that it repeats.
    pub fn recorded(&self) -> &Recorded {
        &self.recorded
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Takes hold of the recorded call's buffers, and makes the first plan if it can.
    ///
    /// # Safety
    /// The program still holds all the buffers of the boundary.
    pub unsafe fn prepare(&self) -> Result<(), Failure> {
        let (Recorded { session, recording, roles, .. }, mut state) = (&self.recorded, self.state());
        let bind = |(slot, role): (usize, &Role)| match *role {
            Role::Temporary(_) => Ok(None),
            Role::Boundary(_) | Role::Fixed(_) => {
                let storage = &recording.storages()[slot];
                // SAFETY: the caller's promise.
                Ok(Some((storage.number, unsafe { session.import(storage)? })))
            }
            // SAFETY: the session holds the queue, and we hold the buffer.
            Role::Upload(_, bytes) => unsafe {
                let buffer = Held::buffer(session.queue(), bytes)?;
                let memory = Memory::buffer(&session.engine, buffer.handle())?;
                state.uploads.push((buffer, bytes));
                Ok(Some((u64::MAX, memory)))
            },
        };
        let bound = roles.iter().enumerate().map(bind).collect::<Result<Vec<_>, Failure>>()?;
        // A fill or a copy would need a kernel of ours.
        if recording.commands.iter().all(|command| command.launch().is_some()) {
            let translation = self.translate(&bound, Kernels::Own);
            state.current = translation.and_then(|it| self.plan((bound.clone(), it), Strategy::Separate)).ok();
        }
        state.first_bindings = Some(bound);
        Ok(())
    }

    /// Builds the programs of the real plan, which may take seconds. Other threads can run the step meanwhile.
    pub fn build(&self) -> Result<(), Failure> {
        let bound = self.state().first_bindings.take().ok_or_else(|| Failure::internal("a step is not prepared"))?;
        let translation = self.translate(&bound, Kernels::FromSource)?;
        let scratch_bytes =
            foreign::build_ahead(&self.recorded.session.engine, &translation.batch, Strategy::Auto)? as usize;
        let mut state = self.state();
        (state.built, state.scratch_bytes) = (Some((bound, translation)), scratch_bytes);
        Ok(())
    }

    fn translate(&self, bound: &[Bound], kernels: Kernels) -> Result<Translation, Failure> {
        let Recorded { session, recording, roles, .. } = &self.recorded;
        let binding = |(bound, role): (&Bound, &Role)| match (bound, role) {
            (Some((_, memory)), _) => Ok(Binding::Memory(memory.clone())),
            (None, &Role::Temporary(bytes)) => Ok(Binding::Temporary(bytes)),
            (None, _) => Err(Failure::internal("a slot is not bound")),
        };
        let bindings = Bindings::new(session, bound.iter().zip(roles).map(binding).collect::<Result<_, _>>()?)?;
        Translation::of(session, recording, &bindings, kernels)
    }

    fn plan(&self, (bound, translation): (Vec<Bound>, Translation), strategy: Strategy) -> Result<Current, Failure> {
        let (Recorded { session, recording, .. }, Translation { batch, launches, fills, notes, .. }) =
            (&self.recorded, translation);
        let (plan, mut tasks) = (session.engine.plan_with(&batch, strategy)?, vec![None; recording.commands.len()]);
        for launch in launches.into_values().flatten() {
            tasks[launch.command] = Some((launch.id, Some(launch.kernel)));
        }
        fills.into_iter().for_each(|(command, task)| tasks[command] = Some((task, None)));
        Ok(Current { plan, bound, tasks, scalars: Vec::new(), notes: notes.into_iter().collect() })
    }

    /// Says which of the recorded scalars each run is given, by their numbers. Any that were given before must be among them.
    pub fn set_changing(&self, numbers: &[usize]) {
        let all =
            Vec::from_iter(self.recorded.scalars().map(|(command, position, bytes)| (command, position, bytes.len())));
        let mut state = self.state();
        state.changing = numbers.iter().filter_map(|&number| all.get(number).copied()).collect();
        state.current.iter_mut().for_each(|current| current.scalars.clear());
    }

    /// Whether a run would need no build.
    pub fn is_ready(&self) -> bool {
        let state = self.state();
        state.current.is_some() || state.built.is_some()
    }

    /// With the real plan, if that can be made by now. It is a caller's to make, since planning enqueues commands.
    fn latest_state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        if let Some(Ok(real)) = state.built.take().map(|built| self.plan(built, Strategy::Auto)) {
            state.current = Some(real);
        }
        state
    }

    /// Enqueues a run, and gives the event of its end. `None` means that nothing was enqueued, because the step does not fit.
    ///
    /// # Safety
    /// The pointers are valid for as much as the recorded call had, and the events are alive.
    pub unsafe fn run(&self, given: Given<'_>, scalar_bytes: usize) -> Result<Option<Handle>, Failure> {
        let Recorded { session, roles, queues, .. } = &self.recorded;
        // SAFETY: the caller's promise.
        let (buffers, scalars) =
            unsafe { (list(given.buffers, self.recorded.buffer_count()), list(given.scalars, scalar_bytes)) };
        let Some(storages) = self.recorded.storages_if_fit(buffers) else { return Ok(None) };
        let State { current: Some(current), changing, uploads, lead, .. } = &mut *self.latest_state() else {
            return Ok(None);
        };
        // Another thread may just have found that more scalars change.
        if changing.iter().map(|it| it.2).sum::<usize>() != scalar_bytes || capture::is_open_on(session.queue()) {
            return Ok(None);
        }
        let mut replaced = SmallVec::<[(usize, (u64, Memory)); 8]>::new();
        for (slot, role) in roles.iter().enumerate() {
            let Role::Boundary(at) = *role else { continue };
            let number = storages[at].number;
            if current.bound[slot].as_ref().is_some_and(|bound| bound.0 != number) {
                // SAFETY: the program holds it.
                replaced.push((slot, (number, unsafe { session.import(&storages[at])? })));
            }
        }
        if !replaced.is_empty() {
            let pairs = replaced.iter().filter_map(|(slot, (_, new))| Some((&current.bound[*slot].as_ref()?.1, new)));
            foreign::rebind(&mut current.plan, pairs)?;
            replaced.into_iter().for_each(|(slot, new)| current.bound[slot] = Some(new));
        }
        current.set_scalars(changing, scalars)?;
        self.recorded.left_arguments.set(buffers, |command, position| {
            let at = changing.iter().position(|it| (it.0, it.1) == (command, position))?;
            Some(&scalars[changing[..at].iter().map(|it| it.2).sum()..][..changing[at].2])
        });

        let queue = session.queue();
        // SAFETY: the caller's promise.
        unsafe {
            for ((buffer, bytes), &data) in uploads.iter().zip(list(given.host_arrays, uploads.len())) {
                driver::upload(queue, (buffer.handle(), 0), list(data, *bytes))?;
            }
            queues.follow_program(&session.engine)?;
            // A run follows all that is in its own queue anyway.
            let is_elsewhere = |&event: &Handle| {
                driver::ask(function!(clGetEventInfo), event, CL_EVENT_COMMAND_QUEUE) != Some(queue as Key)
            };
            let waits: SmallVec<[Handle; 4]> = given.waits.iter().copied().filter(is_elsewhere).collect();
            let end = foreign::enqueue(&session.engine, &mut current.plan, &waits, true)?;
            let end = Held::own(Kind::Event, end.ok_or_else(|| Failure::internal("a run has no event"))?);
            queues.hold_back_program(&end)?;
            lead.note_run(end.handle(), uploads.iter().map(|it| it.1).sum())?;
            Ok(Some(end.into_handle()))
        }
    }

    /// The most device memory that it keeps alive.
    pub fn bytes(&self) -> usize {
        let Recorded { recording, roles, .. } = &self.recorded;
        let own = |(slot, role): (usize, &Role)| match *role {
            Role::Boundary(_) => recording.storages()[slot].bytes,
            Role::Upload(_, bytes) => bytes,
            Role::Temporary(_) | Role::Fixed(_) => 0,
        };
        roles.iter().enumerate().map(own).sum::<usize>() + self.state().scratch_bytes
    }

    /// Its present plan, described.
    pub fn explain(&self) -> String {
        let state = self.latest_state();
        let Some(Current { plan, notes, .. }) = &state.current else { return String::new() };
        let notes = notes.iter().map(|note| format!("\nnote: {note}"));
        format!("{}{}", plan.explain().to_string().trim_end(), notes.collect::<String>())
    }
}

impl Current {
    fn set_scalars(&mut self, changing: &[(usize, usize, usize)], scalars: &[u8]) -> Result<(), Failure> {
        let (old, mut start) = (std::mem::take(&mut self.scalars), 0);
        for &(command, position, size) in changing {
            let bytes = &scalars[start..start + size];
            if old.get(start..start + size) != Some(bytes) {
                let (task, kernel) =
                    self.tasks[command].as_ref().ok_or_else(|| Failure::internal("a scalar has no task"))?;
                let parameter = kernel.as_ref().map_or("value", |kernel| kernel.parameters()[position].name());
                self.plan.set_arg(*task, parameter, Arg::bytes(bytes))?;
            }
            start += size;
        }
        self.scalars = scalars.to_vec();
        Ok(())
    }
}
