//! What each command does.

use std::path::Path;

use crate::harness::{self, BenchOptions, VerifyOptions};
use crate::manifest::{self, Loader, Manifest};
use crate::{DeviceInfo, Engine, EngineBuilder, Explanation, KernelCheck, Plan, Result, SoloTask, Source, Strategy};
use clap::CommandFactory;
use indicatif::HumanBytes;
use serde::Serialize;
use serde_json::json;

use crate::cli::args::{Bench, Check, Cli, Command, Explain, Job, Options, Run, Tolerance, Verify};
use crate::cli::console::{self, Console, counted};
use crate::cli::driver_talk;
use crate::cli::loops::{self, LoopReport};
use crate::cli::progress::{self, Stage};
use crate::cli::selftest::selftest;
use crate::cli::signals::Signals;
use crate::cli::status::Status;
use crate::cli::svg;
#[cfg(target_os = "linux")]
use crate::cli::{exec::exec, trace::trace};

/// The lines that a list may take in a summary.
const LISTED: usize = 20;

/// Gives the exit status.
pub fn execute(Cli { command, options }: Cli) -> Result<u8> {
    let console = &mut Console::new(options.json);
    match command {
        Command::Run(args) => run(&args, &options, console)?,
        Command::Verify(args) => return Ok(verify(&args, &options, console)? as u8),
        Command::Bench(args) => bench(&args, &options, console)?,
        Command::Explain(args) => explain(&args, &options, console)?,
        Command::Check(args) => return Ok(check(&args, &options, console)? as u8),
        #[cfg(target_os = "linux")]
        Command::Exec(args) => return exec(&args, &options.host),
        #[cfg(target_os = "linux")]
        Command::Trace(args) => return trace(&args, &options.host, options.json, console),
        Command::Selftest(args) => return Ok(selftest(&args, &options, console)? as u8),
        Command::Devices => {
            let devices = crate::devices()?;
            console
                .result(&json!({ "devices": devices }), || devices.iter().map(describe_device).collect::<String>())?;
        }
        Command::Schema => console.text(manifest::SCHEMA)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "uberkernel", &mut script);
            console.text(String::from_utf8_lossy(&script))?;
        }
    }
    Ok(Status::Success as u8)
}

pub(super) fn builder(options: &Options) -> Result<EngineBuilder> {
    let mut builder = Engine::builder();
    if let Some(functions) = options.host.functions {
        builder = builder.functions(functions()?);
    }
    if let Some(device) = &options.device {
        builder = builder.device(device);
    }
    if let Some(warp) = options.warp {
        builder = builder.warp(warp);
    }
    Ok(builder)
}

fn load(job: &Job, options: &Options) -> Result<(Engine, Manifest)> {
    let engine = builder(options)?.build()?;
    let loader = job.overrides.iter().fold(Loader::new(), |loader, (name, value)| loader.set(name, value));
    let stage = Stage::begin(format!("loading {}", job.manifest.display()));
    let manifest = driver_talk::held_back(|| match job.manifest.to_str() {
        Some("-") => loader.load_from(&engine, std::io::stdin(), ""),
        _ => loader.load(&engine, &job.manifest),
    })?;
    drop(stage);
    log::info!("loaded {} on {}", counted(manifest.batch().len(), "task", "tasks"), engine.device().name);
    Ok((engine, manifest))
}

/// `planning 1,024 tasks`.
fn doing(what: &str, manifest: &Manifest) -> String {
    format!("{what} {}", counted(manifest.batch().len(), "task", "tasks"))
}

fn plan(engine: &Engine, manifest: &Manifest, strategy: Strategy) -> Result<Plan> {
    progress::during(doing("planning", manifest), || engine.plan_with(manifest.batch(), strategy))
}

/// The first lines of a list of `count`, and how many more there are.
fn listing(lines: impl IntoIterator<Item = String>, count: usize, see: &str) -> String {
    let more = count.saturating_sub(LISTED);
    let tail = (more > 0).then(|| format!("and {more} more; {see}"));
    lines.into_iter().take(LISTED).chain(tail).map(|line| line + "\n").collect()
}

fn run(args: &Run, options: &Options, console: &mut Console) -> Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        device: &'a str,
        strategy: String,
        tasks: usize,
        launches: usize,
        solo: Vec<SoloTask>,
        unstored: Vec<String>,
        loops: Vec<LoopReport<'a>>,
    }

    let signals = Signals::not_ignored();
    let (engine, manifest) = load(&args.job, options)?;
    let strategy = args.planning.strategy;
    let mut plan = plan(&engine, &manifest, strategy)?;
    // SAFETY: whoever runs a manifest vouches for its kernels, as for any program that they run.
    progress::during(doing("running", &manifest), || unsafe { plan.run() })?;
    let previews = manifest.previews(&engine);
    let outputs = previews.len();
    let results = match &args.out {
        Some(folder) => {
            signals.put_off_during(|has_come| manifest.save_outputs(&engine, folder, has_come))?;
            format!("wrote {} to {}", counted(outputs, "file", "files"), folder.display())
        }
        None => {
            let lines: Vec<_> = previews.take(LISTED).collect::<Result<_>>()?;
            listing(lines, outputs, "`--out DIR` saves them all")
        }
    };

    let (device, tasks) = (&engine.device().name, manifest.batch().len());
    let report = Report {
        device,
        strategy: strategy.to_string(),
        tasks,
        launches: plan.launches(),
        solo: plan.solo(),
        unstored: plan.unstored(),
        loops: loops::report(&manifest, &plan)?,
    };
    console.result(&report, || {
        let launches = counted(report.launches, "launch", "launches");
        let summary = format!("ran {} in {launches} on {device}\n", counted(tasks, "task", "tasks"));
        let solo = if matches!(strategy, Strategy::Separate | Strategy::Queues) { &[] } else { &report.solo[..] };
        let count = solo.len();
        let solo = solo.iter().map(|solo| format!("task {} ({}) ran solo: {}", solo.task, solo.name, solo.reason));
        let loops = loops::lines(&report.loops);
        let loop_count = loops.len();
        summary
            + &listing(loops, loop_count, "`--json` lists them")
            + &listing(solo, count, "`explain --all` lists them")
            + &results
    })
}

fn verify(args: &Verify, options: &Options, console: &mut Console) -> Result<Status> {
    let (engine, manifest) = load(&args.job, options)?;
    let Tolerance { ulp, rtol, atol } = args.tolerance;
    let mut settings = VerifyOptions::default().ulp(ulp).rtol(rtol).atol(atol);
    for (buffer, values) in manifest.expected()? {
        settings = settings.expect(buffer, values);
    }
    // SAFETY: as in `run`.
    let verify = || unsafe { harness::verify(&engine, manifest.batch(), &settings) };
    let verification = progress::during(doing("verifying", &manifest), verify)?;
    console.result(&verification, || &verification)?;
    Ok(if verification.equal { Status::Success } else { Status::Failure })
}

fn bench(args: &Bench, options: &Options, console: &mut Console) -> Result<()> {
    let (engine, manifest) = load(&args.job, options)?;
    if let Some(path) = &args.svg {
        manifest.check_replacing(path)?;
    }
    let Tolerance { ulp, rtol, atol } = args.tolerance;
    let mut settings =
        BenchOptions::default().ulp(ulp).rtol(rtol).atol(atol).per_kernel(args.per_kernel).only(&args.only);
    if let Some(samples) = args.samples {
        settings = settings.samples(samples as usize);
    }
    let stage = Stage::begin(doing("benchmarking", &manifest));
    let show = move |progress: harness::Progress| {
        stage.stop_ticking();
        stage.advance(progress.done, progress.total, progress.stage);
    };
    // SAFETY: as in `run`.
    let benchmark = unsafe { harness::bench(&engine, manifest.batch(), &settings, show)? };
    console.result(&benchmark, || &benchmark)?;
    args.svg.as_ref().map_or(Ok(()), |path| svg::times::draw(&benchmark).save(path))
}

fn explain(args: &Explain, options: &Options, console: &mut Console) -> Result<()> {
    #[derive(Serialize)]
    struct Report {
        #[serde(flatten)]
        plan: Explanation,
        #[serde(skip_serializing_if = "Option::is_none")]
        sources: Option<Vec<String>>,
    }

    let (engine, manifest) = load(&args.job, options)?;
    if let Some(path) = &args.svg {
        manifest.check_replacing(path)?;
    }
    // SAFETY: as in `run`.
    let settle = || unsafe { harness::settle(&engine, manifest.batch()) };
    let settled = args.settle.then(|| progress::during(doing("autotuning", &manifest), settle)).transpose()?;
    let plan = plan(&engine, &manifest, settled.as_ref().map_or(args.planning.strategy, |settled| settled.strategy))?;
    let explanation = progress::during(doing("explaining", &manifest), || plan.explain());
    let mut report = Report { plan: explanation, sources: args.source.then(|| plan.sources()) };
    if let Some(settled) = settled {
        (report.plan.strategy, report.plan.trials) = (args.planning.strategy, settled.trials);
    }
    console.result(&report, || {
        let plan = if args.all { format!("{:#}", report.plan) } else { report.plan.to_string() };
        match &report.sources {
            None => plan,
            Some(sources) if sources.is_empty() => format!("{plan}\nThis plan has no generated source."),
            Some(sources) => format!("{plan}\n{}", sources.join("\n")),
        }
    })?;
    args.svg.as_ref().map_or(Ok(()), |path| svg::plan::draw(&report.plan).save(path))
}

fn check(args: &Check, options: &Options, console: &mut Console) -> Result<Status> {
    let engine = builder(options)?.build()?;
    let (mut modules, mut errors, mut status) = (Vec::new(), Vec::new(), Status::Success);
    let stage = Stage::begin("checking".into());
    for (done, file) in args.files.iter().enumerate() {
        stage.advance(done, args.files.len(), file.display().to_string());
        match driver_talk::held_back(|| engine.register(source_of(file, args))) {
            Ok(module) => {
                if !options.json {
                    let kernels = engine.check(std::slice::from_ref(&module))?;
                    kernels.iter().try_for_each(|kernel| console.text(describe_kernel(kernel)))?;
                }
                modules.push(module);
            }
            Err(error) => {
                console::report(&error);
                status = status.max(Status::of(&error));
                errors.push(json!({ "file": file.to_string_lossy(), "message": error.to_string() }));
            }
        }
    }
    drop(stage);
    let kernels = progress::during("stitching the files together".into(), || engine.check(&modules))?;
    console.result(&json!({ "kernels": kernels, "errors": errors }), || {
        let stitched = kernels.iter().filter(|kernel| kernel.stitchable).count();
        let mut summary = format!("{stitched} of {} can be stitched", counted(kernels.len(), "kernel", "kernels"));
        if !errors.is_empty() {
            summary += &format!("; {} could not be built", counted(errors.len(), "file", "files"));
        }
        summary
    })?;
    Ok(status)
}

fn source_of(file: &Path, args: &Check) -> Source {
    let files = args.preludes.iter().map(AsRef::as_ref).chain([file]);
    let mut source = Source::files(files).name(&*file.to_string_lossy());
    for define in &args.defines {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        source = source.define(name, value);
    }
    source = args.include_dirs.iter().fold(source, |source, folder| source.include_dir(folder));
    args.build_options.iter().fold(source, |source, option| source.option(option))
}

fn describe_kernel(KernelCheck { file, name, stitchable, reason, .. }: &KernelCheck) -> String {
    let verdict = if *stitchable { "stitches" } else { "runs solo" };
    format!("{file}: {name} {verdict}{}", reason.as_ref().map_or(String::new(), |reason| format!(": {reason}")))
}

pub(super) fn describe_device(device: &DeviceInfo) -> String {
    let DeviceInfo { index, name, kind, platform, driver, compute_units, warp, max_group_size, .. } = device;
    format!(
        "{index}: {name} ({kind})\n   {platform}, driver {driver}\n   \
         {compute_units} compute units, warp width {warp}, work-groups of up to {max_group_size}, {}\n   \
         memory: {} global, {} for one buffer, {} local, {} constant, {} of kernel arguments\n",
        if device.images { "images" } else { "no images" },
        HumanBytes(device.global_memory),
        HumanBytes(device.max_buffer_bytes),
        HumanBytes(device.local_memory),
        HumanBytes(device.constant_memory),
        HumanBytes(device.max_parameter_bytes),
    )
}
