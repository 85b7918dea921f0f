//! Checks, then times, every strategy.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::baselines::{Launches, Run, Ways};
use super::compare::{compare, element_types};
use super::replica::{Contents, Placement, Replica, snapshot};
use super::report::{Benchmark, BuildTimes, KernelTime, Timing};
use super::settle::{settled_plan, time_us};
use crate::engine::Recording;
use crate::error::Mistake;
use crate::work::{By, Resource};
use crate::{Batch, Engine, Error, Plan, Result, ScalarType, Strategy};

/// The empty kernel takes its turns with the strategies, under this name.
const FLOOR: &str = "floor";
const DEFAULT_SAMPLES: usize = 101;
const LEAST_SAMPLES: usize = 7;
/// Unless a number of samples is asked for, a slow strategy gets about this long.
const BUDGET_US: f64 = 250_000.0;
/// A run shorter than this is made once more before it is timed, since the others have cooled its caches.
const SHORT_RUN_US: f64 = 5_000.0;

/// Settings for [`bench()`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BenchOptions {
    samples: Option<usize>,
    per_kernel: bool,
    skips_build_times: bool,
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

type Baseline = fn(&Rc<Launches>) -> Ways;

struct Contender {
    name: &'static str,
    run: Run,
    /// What to put back before each run, if the batch is not the same twice.
    replica: Option<Rc<Replica>>,
    launches: usize,
    is_baseline: bool,
    first_run_us: f64,
    estimate_us: f64,
    times_us: Vec<f64>,
}

struct Bench<'a> {
    recording: &'a Recording,
    initial: Contents,
    types: By<Resource, ScalarType>,
    is_written: By<Resource, bool>,
    /// `None` where two runs of the reference differ.
    reference: By<Resource, Option<Vec<u8>>>,
    /// Whether each is put back before each sample.
    drifts: By<Resource, bool>,
    contenders: Vec<Contender>,
    unavailable: BTreeMap<String, String>,
    notes: BTreeSet<String>,
}

/// Checks that every strategy gives the results of an in-order queue, then times them in turns.
///
/// `auto` and `stitched` replay a plan, the first once it has settled. `fresh` records, plans, uploads the task table and runs, each
/// time. The baselines are `in-order`, `out-of-order`, `multi-queue`, `command-buffer` and `sub-devices`.
///
/// # Safety
/// As for [`Plan::run`](crate::Plan::run), for two runs in a row.
pub unsafe fn bench(
    engine: &Engine,
    batch: &Batch,
    options: &BenchOptions,
    mut progress: impl FnMut(Progress),
) -> Result<Benchmark> {
    const CHECKS: usize = 8;
    let (recording, rounds) = (engine.recording_of(batch)?, options.samples.unwrap_or(DEFAULT_SAMPLES));
    let mut done = 0;
    let mut step = |stage: String| {
        progress(Progress { done, total: CHECKS + rounds, stage });
        done += 1;
    };
    let mut bench = Bench {
        recording,
        initial: snapshot(engine, recording)?,
        types: element_types(recording),
        is_written: recording.work().written_resources(),
        reference: By::default(),
        drifts: By::default(),
        contenders: Vec::new(),
        unavailable: BTreeMap::new(),
        notes: BTreeSet::new(),
    };
    let apart = Rc::new(Replica::new(engine, recording, Placement::Apart)?);
    // SAFETY: the caller's promise, here and for every run below.
    let launches = unsafe { Launches::new(apart.clone())? };
    let baselines: [(_, Baseline); 4] = [
        ("in-order", Launches::in_order),
        ("out-of-order", Launches::out_of_order),
        ("multi-queue", Launches::multi_queue),
        ("command-buffer", Launches::command_buffer),
    ];
    for (name, ways) in baselines {
        step(format!("checking {name}"));
        bench.enter(name, ways(&launches), &apart, launches.len())?;
    }
    step("checking sub-devices".into());
    // SAFETY: as above.
    match unsafe { on_sub_devices(engine, recording) } {
        Ok(Some((run, replica))) => bench.enter("sub-devices", Ok(vec![run]), &replica, launches.len())?,
        other => bench.enter(
            "sub-devices",
            Err(other.err().map_or("the device cannot be divided".into(), |error| error.to_string())),
            &apart,
            0,
        )?,
    }

    let alike = Rc::new(Replica::new(engine, recording, Placement::Alike)?);
    let time_builds = |plan: &Plan| if options.skips_build_times { Ok(None) } else { BuildTimes::of(plan) };
    // `auto` comes first, so that its first run is its programs' first too.
    step("settling auto".into());
    // SAFETY: as above.
    let (auto, first_run_us) = unsafe { bench.settled_plan(&alike, Strategy::Auto)? };
    let (explanation, auto_sources, auto_build) = (auto.explain(), auto.sources(), time_builds(&auto)?);
    // SAFETY: as above.
    unsafe { bench.enter_plan("auto", auto, &alike, first_run_us)? };
    step("checking stitched".into());
    // SAFETY: as above.
    let (stitched, first_run_us) = unsafe { bench.settled_plan(&alike, Strategy::Stitched)? };
    let build = if stitched.sources() == auto_sources { auto_build.clone() } else { time_builds(&stitched)? };
    // SAFETY: as above.
    unsafe { bench.enter_plan("stitched", stitched, &alike, first_run_us)? };
    step("checking fresh".into());
    // SAFETY: as above.
    bench.enter("fresh", Ok(vec![unsafe { fresh(&alike)? }]), &alike, explanation.launches.len())?;
    bench.contenders.push(Contender {
        name: FLOOR,
        run: empty_launch(engine)?,
        replica: None,
        launches: 1,
        is_baseline: false,
        first_run_us: 0.0,
        estimate_us: 1.0,
        times_us: Vec::new(),
    });

    for round in 0..rounds {
        step("timing".into());
        bench.time_round(round, rounds, options.samples.is_some())?;
    }
    let kernels = if options.per_kernel {
        apart.reset(&bench.initial, |_| true).and_then(|()| kernel_times(&launches, recording))?
    } else {
        Vec::new()
    };
    let timing = |contender: Contender| {
        let timing = Timing::of(contender.times_us, contender.launches, contender.is_baseline);
        (contender.name.to_owned(), Timing { first_run_us: contender.first_run_us, ..timing })
    };
    let mut strategies: BTreeMap<_, _> = bench.contenders.into_iter().map(timing).collect();
    let floor_us = strategies.remove(FLOOR).map_or(0.0, |floor| floor.median_us);
    let (unavailable, notes) = (bench.unavailable, bench.notes.into_iter().collect());
    let mut benchmark = Benchmark {
        device: engine.device().name.clone(),
        tasks: batch.len(),
        floor_us,
        speedup: 0.0,
        strategies,
        unavailable,
        build,
        break_even_runs: None,
        settled_on: explanation.running,
        trials: explanation.trials,
        kernels,
        notes,
    };
    let baseline_us = benchmark.best_baseline().map_or(0.0, |(_, best)| best.median_us);
    let auto_us = benchmark.strategies["auto"].median_us.max(1e-3);
    benchmark.speedup = baseline_us / auto_us;
    if !options.skips_build_times && (auto_us < baseline_us || auto_build.is_none()) {
        let runs = auto_build.map_or(0.0, |build| build.cold_ms * 1e3 / (baseline_us - auto_us));
        benchmark.break_even_runs = Some(runs.ceil() as u64);
    }
    Ok(benchmark)
}

impl Bench<'_> {
    /// With the time of its first run.
    ///
    /// # Safety
    /// As for [`bench()`].
    unsafe fn settled_plan(&self, replica: &Replica, strategy: Strategy) -> Result<(Plan, f64)> {
        replica.reset(&self.initial, |_| true)?;
        // SAFETY: the caller's promise.
        unsafe { settled_plan(replica, strategy, || replica.reset(&self.initial, |resource| self.drifts[resource])) }
    }

    /// # Safety
    /// As for [`bench()`].
    unsafe fn enter_plan(
        &mut self,
        name: &'static str,
        mut plan: Plan,
        replica: &Rc<Replica>,
        first_run_us: f64,
    ) -> Result<()> {
        let launches = plan.launches();
        // SAFETY: the caller's promise.
        self.enter(name, Ok(vec![Box::new(move || unsafe { plan.run() })]), replica, launches)?;
        self.contenders
            .iter_mut()
            .filter(|entered| entered.name == name)
            .for_each(|entered| entered.first_run_us = first_run_us);
        Ok(())
    }

    fn results(&self, run: &mut Run, replica: &Replica) -> Result<Contents> {
        replica.reset(&self.initial, |_| true)?;
        run()?;
        replica.contents(&self.is_written)
    }

    fn set_reference(&mut self, run: &mut Run, replica: &Replica) -> Result<()> {
        let mut first = self.results(run, replica)?;
        let second = self.results(run, replica)?;
        run()?;
        // If a run from its own results changes nothing, none will; otherwise each must start afresh, or a counter could run away.
        let is_settled = *replica.contents(&self.is_written)? == *second;
        self.drifts = first
            .iter()
            .zip(self.initial.iter())
            .map(|(after, before)| !is_settled && !after.is_empty() && after != before)
            .collect();
        for (resource, second) in second.entries() {
            let first = std::mem::take(&mut first[resource]);
            if first != *second {
                self.notes.insert(format!(
                    "`{}` was not checked, since its kernels are nondeterministic",
                    self.recording.resource_name(resource)
                ));
            }
            self.reference.push((first == *second).then_some(first));
        }
        Ok(())
    }

    /// The first buffer that differs by more than rounding.
    fn wrong_buffer(&mut self, name: &str, results: &Contents) -> Option<String> {
        for (resource, reference) in self.reference.entries() {
            let actual = &results[resource];
            match reference.as_ref().and_then(|reference| compare(self.types[resource], reference, actual, 0)) {
                Some(found) if found.is_rounding => drop(self.notes.insert(format!(
                    "`{name}` differs from `in-order` in the last bits of floats, as contraction allows"
                ))),
                Some(found) => {
                    return Some(format!(
                        "`{name}` differs from `in-order` at {}[{}]",
                        self.recording.resource_name(resource),
                        found.index
                    ));
                }
                None => {}
            }
        }
        None
    }

    /// Checks each way to run a strategy, and enters the fastest. The first to enter is the reference.
    fn enter(&mut self, name: &'static str, ways: Ways, replica: &Rc<Replica>, launches: usize) -> Result<()> {
        let is_baseline = !matches!(name, "auto" | "stitched" | "fresh");
        let (mut best, mut why) = (None::<Contender>, ways.as_ref().err().cloned());
        for mut run in ways.unwrap_or_default() {
            replica.reset(&self.initial, |_| true)?;
            let first_run_us = time_us(&mut run);
            if self.contenders.is_empty() {
                self.set_reference(&mut run, replica)?;
            }
            let results = first_run_us.and_then(|time_us| Ok((time_us, self.results(&mut run, replica)?)));
            let first_run_us = results.as_ref().map_or(0.0, |(time_us, _)| *time_us);
            match results.map(|(_, results)| self.wrong_buffer(name, &results)) {
                Ok(None) => {}
                Ok(Some(wrong)) if !is_baseline => return Err(Error::Mismatch(format!("{wrong}; `verify` says more"))),
                Err(error) if !is_baseline || self.contenders.is_empty() => return Err(error),
                // Drivers get the rarer kinds of queue wrong, which need not stop the rest.
                failure => {
                    why = failure.unwrap_or_else(|error| Some(error.to_string()));
                    continue;
                }
            }
            let mut contender = Contender {
                name,
                run,
                replica: Some(replica.clone()),
                launches,
                is_baseline,
                first_run_us,
                estimate_us: 0.0,
                times_us: Vec::new(),
            };
            let warm_up = (0..3).map(|_| self.sample(&mut contender)).collect::<Result<_>>()?;
            contender.estimate_us = Timing::of(warm_up, 0, false).median_us;
            best = Some(best.filter(|best| best.estimate_us <= contender.estimate_us).unwrap_or(contender));
        }
        match best {
            Some(best) => self.contenders.push(best),
            None if self.contenders.is_empty() => return Err(Error::Mismatch(why.unwrap_or_default())),
            None => drop(self.unavailable.insert(name.to_owned(), why.unwrap_or_default())),
        }
        Ok(())
    }

    fn sample(&self, contender: &mut Contender) -> Result<f64> {
        if let Some(replica) = contender.replica.as_ref().filter(|_| self.drifts.contains(&true)) {
            replica.reset(&self.initial, |resource| self.drifts[resource])?;
        }
        time_us(&mut contender.run)
    }

    fn time_round(&mut self, round: usize, rounds: usize, takes_every_round: bool) -> Result<()> {
        let mut contenders = std::mem::take(&mut self.contenders);
        for contender in &mut contenders {
            let samples = if takes_every_round {
                rounds
            } else {
                ((BUDGET_US / contender.estimate_us) as usize).clamp(LEAST_SAMPLES, rounds)
            };
            if contender.times_us.len() * rounds <= round * samples {
                let first = self.sample(contender)?;
                let time = if contender.estimate_us < SHORT_RUN_US { time_us(&mut contender.run)? } else { first };
                contender.times_us.push(time);
            }
        }
        self.contenders = contenders;
        Ok(())
    }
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
        script.iter().try_for_each(|task| batch.push(task.task()).map(drop))?;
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
    for (task, nanoseconds) in launches.profile()? {
        let kernel = recording.kernel(task);
        let time = by_kernel.entry(kernel.key()).or_insert_with(|| KernelTime {
            kernel: kernel.full_name(),
            tasks: 0,
            total_us: 0.0,
        });
        (time.tasks, time.total_us) = (time.tasks + 1, time.total_us + nanoseconds as f64 / 1e3);
    }
    let mut times: Vec<_> = by_kernel.into_values().collect();
    times.sort_by(|a, b| b.total_us.total_cmp(&a.total_us));
    Ok(times)
}
