//! The library's side of `uberkernel trace`: it counts the launches between waits, and saves the costliest such run.
//!
//! `UBERKERNEL_TRACE` names a folder, in which each process makes one of its own. There it appends a line of JSON to
//! `runs.jsonl` for each run, each attempt to save one and each change in what `exec` would save. It keeps the costliest
//! run that it could save in `job/`. With `UBERKERNEL_TRACE_SAVES=off` it only counts.

mod costs;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use uberkernel::foreign::Memory;
use uberkernel::manifest;

use self::costs::{Costs, Fingerprint};
use crate::commands::Command;
use crate::failure::observe;
use crate::objects::memory::Storage;
use crate::record::staging::Staged;
use crate::record::{Call, Describe, Recording};
use crate::stream::Offer;
use crate::stream::forecast::Forecast;
use crate::translate::{Binding, Bindings, Kernels, Session, Translation};
use crate::{Failure, Handle, Key, lock};

/// A longer run is counted to its end, and saved up to here.
const MAX_COMMANDS: usize = 200_000;

static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os("UBERKERNEL_TRACE").map(PathBuf::from));
static SAVES: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("UBERKERNEL_TRACE_SAVES").is_none_or(|on| on != "off"));
static TRACE: Mutex<Option<Trace>> = Mutex::new(None);

struct Trace {
    process: u32,
    folder: PathBuf,
    lines: File,
    queues: FxHashMap<Key, Queue>,
    costs: Costs,
    /// Without and with lazy waits, and what has been written of their savings.
    forecasts: [(Forecast, usize); 2],
}

#[derive(Default)]
struct Queue {
    run: Run,
    /// A run that has ended, and is saved at the next wait. To wait earlier could hang the program.
    ended: Option<Job>,
    /// That of its latest command, if the program asked for one.
    last_event: Option<Key>,
}

#[derive(Default)]
struct Run {
    launches: usize,
    fingerprint: Fingerprint,
    /// It is not likely to be saved, so it is only counted.
    is_skipped: bool,
    recording: Recording,
    /// By the number of a storage, a copy from before its first use, unless it had no contents then.
    snapshots: FxHashMap<u64, Option<Memory>>,
    /// Why it cannot be saved.
    obstacle: Option<String>,
}

struct Job {
    session: Arc<Session>,
    recording: Recording,
    bindings: Bindings,
    launches: usize,
    fingerprint: Fingerprint,
}

#[inline(always)]
pub fn is_on() -> bool {
    FOLDER.is_some()
}

/// `None` too if its folder cannot be written, which the command then reports as a trace with nothing in it.
fn with_trace(work: impl FnOnce(&mut Trace)) {
    let Some(folder) = &*FOLDER else { return };
    let mut trace: MutexGuard<_> = lock(&TRACE);
    if trace.is_none() {
        *trace = Trace::open(folder).ok();
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(count_unfinished_runs) };
    }
    trace.as_mut().map(work);
}

extern "C" fn count_unfinished_runs() {
    observe(|| {
        // Another thread may be in the middle of a call, and a forked process has a copy of its parent's runs.
        let mut trace = TRACE.try_lock().ok()?;
        let trace = trace.as_mut().filter(|trace| trace.process == std::process::id())?;
        trace.forecast(Forecast::end_sequence);
        if let Some((launches, cost)) = trace.costs.saved() {
            trace.write(&json!({"saved": launches, "cost": cost}));
        }
        // The program's own destructors may yet end them.
        let unfinished = Vec::from_iter(trace.queues.values_mut().map(|queue| std::mem::take(&mut queue.run.launches)));
        for launches in unfinished.into_iter().filter(|&launches| launches > 0) {
            trace.write(&json!({"run": launches, "ended_by": "the program's end"}));
            trace.write(&json!({"unsaved": launches, "why": "the program ended without waiting for it"}));
        }
        Some(())
    });
}

/// Whether the data of a write on this queue would be saved.
pub fn records(queue: Handle) -> bool {
    let mut records = false;
    with_trace(|trace| records = trace.queues.get(&(queue as Key)).is_some_and(|queue| queue.run.is_recording()));
    records
}

pub fn before(call: &Call) {
    with_trace(|trace| {
        let Ok(session) = Session::of(call.queue) else { return };
        // SAFETY: the program holds the events that it waits for.
        if unsafe { call.awaited() }.any(|(_, queue)| queue != Some(call.queue as Key)) {
            trace.end_run(call.queue as Key, "a wait for another queue or a user event");
        }
        let run = &mut trace.queues.entry(call.queue as Key).or_default().run;
        if !call.blocks && run.fingerprint.start_with(call) {
            run.is_skipped = !trace.costs.may_be_wanted(run.fingerprint);
        }
        for (storage, _) in call.uses() {
            let has_contents = storage.was_used.swap(true, Ordering::Relaxed) || storage.starts_with_host_data();
            // A blocking call is no part of a run, and its memory may be mapped.
            if call.blocks || !run.is_recording() || run.snapshots.contains_key(&storage.number) {
                continue;
            }
            match run_start(&session, &storage, has_contents, call.waits) {
                Ok(snapshot) => drop(run.snapshots.insert(storage.number, snapshot)),
                Err(failure) => run.obstacle = Some(failure.message),
            }
        }
    });
}

fn run_start(
    session: &Session,
    storage: &Storage,
    has_contents: bool,
    waits: &[Handle],
) -> Result<Option<Memory>, Failure> {
    if storage.over.is_some() {
        return Err(Failure::invalid("it uses an image that lies over a buffer"));
    }
    // SAFETY: the program holds what it uses in a call, and the events that it waits for.
    let snapshot = || unsafe { Ok(session.import(storage)?.snapshot(&session.engine, waits)?) };
    (has_contents || storage.is_image).then(snapshot).transpose()
}

pub fn after(call: &Call, offer: Option<&Offer>, describe: Describe, staged: Option<&Staged>) {
    with_trace(|trace| {
        trace.forecast(|forecast| forecast.note_command(call, offer));
        let Ok(session) = Session::of(call.queue) else { return };
        let queue = trace.queues.entry(call.queue as Key).or_default();
        // SAFETY: the driver has accepted the call.
        queue.last_event = unsafe { call.event() };
        let (run, mut unkept) = (&mut queue.run, Recording::default());
        let recording = if run.is_recording() { &mut run.recording } else { &mut unkept };
        match (!call.blocks).then(|| recording.describe(call, describe, staged, Some(&session.engine))) {
            None => trace.wait(call.queue as Key, call.name),
            Some(Ok(command)) => {
                run.launches += usize::from(call.kernel.is_some());
                run.fingerprint.add(call);
                if let Some(command) = command {
                    recording.push(command, 0);
                }
            }
            Some(Err(refusal)) => {
                trace.end_run(call.queue as Key, call.name);
                if call.kernel.is_some() {
                    trace.write(&json!({"run": 1, "ended_by": "a launch that cannot be replayed"}));
                    trace.write(&json!({"unsaved": 1, "why": call.failure(refusal).message}));
                }
            }
        }
    });
}

pub fn after_finish_of(queue: Handle) {
    with_trace(|trace| {
        trace.forecast(Forecast::note_wait);
        trace.wait(queue as Key, "clFinish");
    });
}

/// A wait for an earlier command leaves the device with work to do. PyOpenCL waits so, to keep its lists of events short.
pub fn after_wait_for(events: &[Handle]) {
    with_trace(|trace| {
        let is_drained = |queue: &Queue| events.iter().any(|&event| queue.last_event == Some(event as Key));
        let drained: Vec<Key> =
            trace.queues.iter().filter(|(_, queue)| is_drained(queue)).map(|(&key, _)| key).collect();
        for queue in drained {
            trace.forecast(Forecast::note_wait);
            trace.wait(queue, "clWaitForEvents");
        }
    });
}

pub fn forget(queue: Handle) {
    with_trace(|trace| {
        trace.wait(queue as Key, "clReleaseCommandQueue");
        trace.queues.remove(&(queue as Key));
    });
}

impl Run {
    fn is_recording(&self) -> bool {
        *SAVES && !self.is_skipped && self.obstacle.is_none() && self.recording.commands.len() < MAX_COMMANDS
    }

    /// A buffer that the run filled and the program has released becomes a temporary, as in a capture.
    fn into_job(mut self, queue: Key) -> Result<Job, Failure> {
        self.obstacle.map_or(Ok(()), |obstacle| Err(Failure::invalid(obstacle)))?;
        let session = Session::of(queue as Handle)?;
        let bind = |storage: &Arc<Storage>| {
            Ok(match self.snapshots.remove(&storage.number).flatten() {
                Some(snapshot) => Binding::Memory(snapshot),
                // SAFETY: such a storage keeps its buffer alive.
                None if storage.is_our_own() => Binding::Memory(unsafe { session.import(storage)? }),
                None if storage.is_held() => Binding::Memory(Memory::zeros(&session.engine, storage.bytes)?),
                None => Binding::Temporary(storage.bytes),
            })
        };
        let slots = self.recording.storages().iter().map(bind).collect::<Result<_, Failure>>()?;
        let bindings = Bindings::new(&session, slots)?;
        let launches = self.recording.commands.iter().filter(|command| matches!(command, Command::Launch(_))).count();
        Ok(Job { session, recording: self.recording, bindings, launches, fingerprint: self.fingerprint })
    }
}

impl Trace {
    fn open(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(parent)?.keep();
        let lines = File::create(folder.join("runs.jsonl"))?;
        let (queues, costs, forecasts) =
            (FxHashMap::default(), Costs::default(), [false, true].map(|it| (Forecast::new(it), 0)));
        Ok(Self { process: std::process::id(), folder, lines, queues, costs, forecasts })
    }

    fn forecast(&mut self, tell: impl Fn(&mut Forecast)) {
        let news = self.forecasts.each_mut().map(|(forecast, written)| {
            tell(forecast);
            forecast.saved - std::mem::replace(written, forecast.saved)
        });
        if news != [0, 0] {
            self.write(&json!({"exec_saves": news}));
        }
    }

    fn write(&mut self, line: &Value) {
        // With a full disk, the program is still to run on.
        let _ = self.lines.write_all(format!("{line}\n").as_bytes());
    }

    fn end_run(&mut self, key: Key, ended_by: &str) {
        let Some(queue) = self.queues.get_mut(&key) else { return };
        let run = std::mem::take(&mut queue.run);
        let launches = run.launches;
        if launches == 0 {
            return;
        }
        let is_costliest = self.costs.add(run.fingerprint, launches);
        if *SAVES && !run.is_skipped && is_costliest {
            match run.into_job(key) {
                Ok(job) => queue.ended = Some(job),
                Err(failure) => self.write(&json!({"unsaved": launches, "why": failure.message})),
            }
        }
        self.write(&json!({"run": launches, "ended_by": ended_by}));
    }

    fn wait(&mut self, key: Key, call: &str) {
        self.end_run(key, call);
        let ended = self.queues.get_mut(&key).and_then(|queue| queue.ended.take());
        let Some(job) = ended else { return };
        match self.save(&job) {
            Ok(()) => {
                let cost = self.costs.note_saved(job.fingerprint, job.launches);
                self.write(&json!({"saved": job.launches, "cost": cost}));
            }
            Err(failure) => self.write(&json!({"unsaved": job.launches, "why": failure.message})),
        }
    }

    fn save(&self, job: &Job) -> Result<(), Failure> {
        let translation = Translation::of(&job.session, &job.recording, &job.bindings, Kernels::FromSource)?;
        let (new, kept) = (self.folder.join("new"), self.folder.join("job"));
        manifest::save(&job.session.engine, &translation.batch, &new)?;
        // There is none at first.
        let _ = fs::remove_dir_all(&kept);
        fs::rename(new, &kept).map_err(|error| Failure::invalid(format!("{}: {error}", kept.display())))
    }
}
