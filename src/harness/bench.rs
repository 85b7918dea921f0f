//! Checks, then times, every strategy.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::baselines::{Launches, Run};
use super::contest::{Contest, Entrant};
use super::replica::{Placement, Replica};
use super::report::{Benchmark, BuildTimes, KernelTime};
use super::tolerance::Tolerance;
use crate::engine::Recording;
use crate::error::Mistake;
use crate::{Batch, Engine, Error, Plan, Result, Strategy, Trial, suggest};

/// The empty kernel takes its turns with the strategies, under this name.
const FLOOR: &str = "floor";
const DEFAULT_SAMPLES: usize = 101;
const OURS: [&str; 3] = ["auto", "stitched", "fresh"];
const BASELINES: [&str; 5] = ["in-order", "out-of-order", "multi-queue", "command-buffer", "sub-devices"];

/// Settings for [`bench()`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BenchOptions {
    samples: Option<usize>,
    per_kernel: bool,
    skips_build_times: bool,
    tolerance: Tolerance,
    only: Vec<String>,
}

impl BenchOptions {
    /// Times each strategy this many times. The default is 101, and fewer for a slow one.
    pub fn samples(self, samples: usize) -> Self {
        Self { samples: Some(samples.max(1)), ..self }
    }

    /// Whether to measure the time in each kernel too. The default is not to.
    pub fn per_kernel(self, per_kernel: bool) -> Self {
        Self { per_kernel, ..self }
    }

    /// Whether to time a cold and a cached build. The default is to.
    pub fn build_times(self, build_times: bool) -> Self {
        Self { skips_build_times: !build_times, ..self }
    }

    /// Lets floats differ by this many units in the last place. The default is what rounding in another order explains.
    pub fn ulp(mut self, ulp: u64) -> Self {
        self.tolerance.ulp = ulp;
        self
    }

    /// Lets floats differ by up to `atol + rtol * |expected|`, as NumPy's `isclose` does. Both default to 0.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.tolerance.relative = rtol;
        self
    }

    /// See [`Self::rtol`].
    pub fn atol(mut self, atol: f64) -> Self {
        self.tolerance.absolute = atol;
        self
    }

    /// Times only the strategies of these names, however slow they are. With no name it times all, which is the default.
    pub fn only(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { only: names.into_iter().map(Into::into).collect(), ..self }
    }

    fn times(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|chosen| chosen.trim().eq_ignore_ascii_case(name))
    }

    fn check_names(&self) -> Result<()> {
        let known = [&OURS[..], &BASELINES].concat();
        let is_known = |name: &&String| known.iter().any(|known| known.eq_ignore_ascii_case(name.trim()));
        self.only.iter().find(|name| !is_known(name)).map_or(Ok(()), |name| {
            let hint = suggest::hint(name, known.iter().copied());
            Err(Error::Input(format!("there is no strategy `{name}` to time (there are {}){hint}", known.join(", "))))
        })
    }
}

/// How far a benchmark has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The steps done.
    pub done: usize,
    /// The steps in all.
    pub total: usize,
    /// What it is doing.
    pub stage: String,
}

/// What the plans of `auto` and `stitched` tell, where they are timed.
#[derive(Default)]
struct PlanFacts {
    settled_on: Strategy,
    trials: Vec<Trial>,
    auto_build: Option<BuildTimes>,
    stitched_build: Option<BuildTimes>,
}

/// Checks that every strategy gives the results of an in-order queue, then times them in turns.
///
/// `auto` and `stitched` replay a plan, the first once it has settled. `fresh` records, plans, uploads the task table and runs, each
/// time. The baselines are `in-order`, `out-of-order`, `multi-queue`, `command-buffer` and `sub-devices`. One
/// that is slow, and many times slower than another, is dropped after its first runs.
///
/// # Safety
/// As for [`Plan::run`](crate::Plan::run), for two runs in a row.
pub unsafe fn bench(
    engine: &Engine,
    batch: &Batch,
    options: &BenchOptions,
    mut progress: impl FnMut(Progress),
) -> Result<Benchmark> {
    options.check_names()?;
    let recording = engine.recording_of(batch)?;
    let rounds = options.samples.unwrap_or(DEFAULT_SAMPLES);
    let total = OURS.iter().chain(&BASELINES).filter(|name| options.times(name)).count() + rounds;
    let mut done = 0;
    let mut step = |stage: String| {
        progress(Progress { done, total, stage });
        done += 1;
    };
    let mut contest = Contest::new(engine, recording, options.tolerance.checked()?, options.only.is_empty())?;
    let apart = Rc::new(Replica::new(engine, recording, Placement::Apart)?);
    // SAFETY: the caller's promise, here and for every run below.
    let launches = unsafe { Launches::new(apart.clone())? };
    // SAFETY: as above.
    unsafe { enter_baselines(&mut contest, recording, &launches, &apart, options, &mut step)? };
    let alike = Rc::new(Replica::new(engine, recording, Placement::Alike)?);
    // SAFETY: as above.
    let facts = unsafe { enter_plans(&mut contest, &alike, options, &mut step)? };
    contest.enter_unchecked(FLOOR, empty_launch(engine)?);

    for round in 0..rounds {
        step("timing".into());
        contest.time_round(round, rounds, options.samples.is_some())?;
    }
    let mut kernels = Vec::new();
    if options.per_kernel {
        contest.reset(&apart)?;
        kernels = kernel_times(&launches, recording)?;
    }
    let mut strategies = contest.take_timings();
    let mut benchmark = Benchmark {
        device: engine.device().name.clone(),
        tasks: batch.len(),
        floor_us: strategies.remove(FLOOR).map_or(0.0, |floor| floor.median_us),
        speedup: f64::NAN,
        strategies,
        unavailable: contest.unavailable,
        build: facts.stitched_build,
        break_even_runs: None,
        settled_on: facts.settled_on,
        trials: facts.trials,
        kernels,
        notes: contest.notes.into_iter().collect(),
    };
    if let (Some((_, baseline)), Some(auto)) = (benchmark.best_baseline(), benchmark.strategies.get("auto")) {
        let (baseline_us, auto_us) = (baseline.median_us, auto.median_us.max(1e-3));
        benchmark.speedup = baseline_us / auto_us;
        if !options.skips_build_times && (auto_us < baseline_us || facts.auto_build.is_none()) {
            let runs = facts.auto_build.map_or(0.0, |build| build.cold_ms * 1e3 / (baseline_us - auto_us));
            benchmark.break_even_runs = Some(runs.ceil() as u64);
        }
    }
    Ok(benchmark)
}

/// `in-order` gives the results that all must match, even where it is not timed.
///
/// # Safety
/// As for [`bench()`].
unsafe fn enter_baselines(
    contest: &mut Contest,
    recording: &Recording,
    launches: &Rc<Launches>,
    apart: &Rc<Replica>,
    options: &BenchOptions,
    step: &mut dyn FnMut(String),
) -> Result<()> {
    let mut in_order = launches.over_queues(vec![apart.engine.heap().device().queue()?]);
    let reference_us = contest.set_reference(&mut in_order, apart)?;
    for name in BASELINES.into_iter().filter(|name| options.times(name)) {
        step(format!("checking {name}"));
        let first_run_us = (name == "in-order").then_some(reference_us);
        let entrant = Entrant { name, replica: apart, launches: launches.len(), is_baseline: true, first_run_us };
        let mut replica = apart.clone();
        let ways = match name {
            "in-order" => launches.in_order(),
            "out-of-order" => contest.unless_a_start_is_hopeless(entrant, |tasks| launches.out_of_order(tasks)),
            "multi-queue" => launches.multi_queue(),
            "command-buffer" => launches.command_buffer(),
            // SAFETY: the caller's promise.
            _ => match unsafe { on_sub_devices(&apart.engine, recording) } {
                Ok(Some((run, own))) => {
                    replica = own;
                    Ok(vec![run])
                }
                Ok(None) => Err("the device cannot be divided".into()),
                Err(error) => Err(error.to_string()),
            },
        };
        contest.enter(Entrant { replica: &replica, ..entrant }, ways)?;
    }
    Ok(())
}

/// # Safety
/// As for [`bench()`].
unsafe fn enter_plans(
    contest: &mut Contest,
    replica: &Rc<Replica>,
    options: &BenchOptions,
    step: &mut dyn FnMut(String),
) -> Result<PlanFacts> {
    let time_builds = |plan: &Plan| if options.skips_build_times { Ok(None) } else { BuildTimes::of(plan) };
    let enter_plan = |contest: &mut Contest, name, mut plan: Plan, first_run_us| {
        let launches = plan.launches();
        let entrant = Entrant { name, replica, launches, is_baseline: false, first_run_us: Some(first_run_us) };
        // SAFETY: the caller's promise.
        contest.enter(entrant, Ok(vec![Box::new(move || unsafe { plan.run() })]))
    };
    let mut facts = PlanFacts::default();
    let mut auto_sources = None;
    // `auto` comes first, so that its first run is its programs' first too.
    if options.times("auto") {
        step("settling auto".into());
        // SAFETY: the caller's promise.
        let (auto, first_run_us) = unsafe { contest.settled_plan(replica, Strategy::Auto)? };
        (facts.settled_on, facts.trials) = auto.standing();
        facts.auto_build = time_builds(&auto)?;
        auto_sources = Some(auto.sources());
        enter_plan(contest, "auto", auto, first_run_us)?;
    }
    if options.times("stitched") {
        step("checking stitched".into());
        // SAFETY: the caller's promise.
        let (stitched, first_run_us) = unsafe { contest.settled_plan(replica, Strategy::Stitched)? };
        let is_timed = auto_sources == Some(stitched.sources());
        facts.stitched_build = if is_timed { facts.auto_build.clone() } else { time_builds(&stitched)? };
        enter_plan(contest, "stitched", stitched, first_run_us)?;
    }
    if options.times("fresh") && !replica.recording.work().control().is_empty() {
        contest.unavailable.insert("fresh".into(), "the batch has conditions or loops".into());
    } else if options.times("fresh") {
        step("checking fresh".into());
        let launches = replica.engine.plan_recording(replica.recording.clone(), Strategy::Auto)?.launches();
        let entrant = Entrant { name: "fresh", replica, launches, is_baseline: false, first_run_us: None };
        // SAFETY: the caller's promise.
        contest.enter(entrant, Ok(vec![unsafe { fresh(replica)? }]))?;
    }
    Ok(facts)
}

unsafe fn on_sub_devices(engine: &Engine, recording: &Recording) -> Result<Option<(Run, Rc<Replica>)>> {
    let Some((device, queues)) = engine.heap().device().split()? else { return Ok(None) };
    if !recording.images().is_empty() {
        return Err(Mistake::ImageOnSubDevice.into());
    }
    let replica = Rc::new(Replica::new(&Engine::on_device(device, queues[0].clone())?, recording, Placement::Apart)?);
    // SAFETY: the caller's promise.
    let launches = unsafe { Launches::new(replica.clone())? };
    launches.check_can_reorder().map_err(Error::Input)?;
    Ok(Some((launches.over_queues(queues), replica)))
}

/// Records through the public API, as a program does each frame. Dropping the last plan is timed too.
unsafe fn fresh(replica: &Replica) -> Result<Run> {
    let (engine, script, mut batch) = (replica.engine.clone(), replica.recording.script()?, Batch::new());
    Ok(Box::new(move || {
        batch.clear();
        script.push_to(&mut batch)?;
        // SAFETY: the promise made to this function.
        unsafe { engine.plan(&batch)?.run() }
    }))
}

fn empty_launch(engine: &Engine) -> Result<Run> {
    let mut batch = Batch::new();
    batch.push(engine.empty_task()?)?;
    let replica = Rc::new(Replica::new(engine, batch.recording(), Placement::Apart)?);
    // SAFETY: the kernel does nothing.
    Ok(unsafe { Launches::new(replica)? }.over_queues(vec![engine.heap().device().queue()?]))
}

fn kernel_times(launches: &Launches, recording: &Recording) -> Result<Vec<KernelTime>> {
    let mut by_kernel = BTreeMap::new();
    launches.profile(|task, nanoseconds| {
        let kernel = recording.kernel(task);
        let time = by_kernel.entry(kernel.key()).or_insert_with(|| KernelTime {
            kernel: kernel.full_name(),
            tasks: 0,
            total_us: 0.0,
        });
        (time.tasks, time.total_us) = (time.tasks + 1, time.total_us + nanoseconds as f64 / 1e3);
    })?;
    let mut times: Vec<_> = by_kernel.into_values().collect();
    times.sort_by(|a, b| b.total_us.total_cmp(&a.total_us));
    Ok(times)
}
