//! A manifest that is loaded and planned, for `uberkernel.Job`.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use serde_json::json;
use uberkernel::manifest::{Loader, Manifest, printable};
use uberkernel::{Engine, Plan};
use uberkernel_c::api::{c_str, hand_over};
use uberkernel_c::{Failure, Status, functions, guard};

struct Job {
    manifest: Manifest,
    plan: Plan,
}

struct SharedJob(Mutex<Job>);

unsafe fn with_job(job: *const SharedJob, body: impl FnOnce(&mut Job) -> Result<(), Failure>) -> Status {
    guard(|| {
        let mut job =
            unsafe { &*job }.0.lock().map_err(|_| Failure::invalid("an earlier call left this job broken"))?;
        body(&mut job)
    })
}

unsafe fn text<'a>(text: *const c_char) -> Result<std::borrow::Cow<'a, str>, Failure> {
    Ok(unsafe { c_str(text, "a name")? }.to_string_lossy())
}

/// `params` has a line `NAME=VALUE` for each override, and `device` may be null.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyLoadJob(
    manifest: *const c_char,
    folder: *const c_char,
    params: *const c_char,
    device: *const c_char,
    job: *mut *mut SharedJob,
) -> Status {
    guard(|| unsafe {
        let builder = Engine::builder().functions(functions()?);
        let engine = if device.is_null() { builder } else { builder.device(text(device)?) }.build()?;
        let params = text(params)?;
        let overrides = params.lines().filter_map(|line| line.split_once('='));
        let loader = overrides.fold(Loader::new(), |loader, (name, value)| loader.set(name, value));
        let folder = OsStr::from_bytes(c_str(folder, "the folder")?.to_bytes());
        let manifest = loader.load_text(&engine, &text(manifest)?, folder)?;
        let plan = engine.plan(manifest.batch())?;
        *job = Box::into_raw(Box::new(SharedJob(Mutex::new(Job { manifest, plan }))));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyReleaseJob(job: *mut SharedJob) -> Status {
    guard(|| {
        drop(unsafe { Box::from_raw(job) });
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyRunJob(job: *const SharedJob) -> Status {
    unsafe { with_job(job, |job| Ok(job.plan.run()?)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyExplainJob(job: *const SharedJob, report: *mut *mut c_char) -> Status {
    unsafe { report_on(job, report, |job| Ok(printable(&job.plan.explain().to_string()).into())) }
}

/// As JSON: `{"tasks", "launches", "outputs"}`.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyJobFacts(job: *const SharedJob, report: *mut *mut c_char) -> Status {
    let facts = |Job { manifest, plan }: &Job| {
        let outputs: Vec<&str> = manifest.output_names().collect();
        Ok(json!({"tasks": manifest.batch().len(), "launches": plan.launches(), "outputs": outputs}).to_string())
    };
    unsafe { report_on(job, report, facts) }
}

/// As a JSON list.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyJobRounds(job: *const SharedJob, name: *const c_char, report: *mut *mut c_char) -> Status {
    unsafe {
        report_on(job, report, |job| {
            let rounds = job.manifest.loops(&text(name)?)?.into_iter().map(|id| job.plan.rounds(id));
            Ok(json!(rounds.collect::<Result<Vec<_>, _>>()?).to_string())
        })
    }
}

/// As a Python literal: the type as a `.npy` header has it, and the shape.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyJobLayout(job: *const SharedJob, name: *const c_char, report: *mut *mut c_char) -> Status {
    unsafe {
        report_on(job, report, |job| {
            let (descr, shape) = job.manifest.layout(&text(name)?)?;
            Ok(format!("({descr}, {shape:?})"))
        })
    }
}

unsafe fn report_on(
    job: *const SharedJob,
    report: *mut *mut c_char,
    make: impl FnOnce(&Job) -> Result<String, Failure>,
) -> Status {
    unsafe { with_job(job, |job| make(job).map(|text| hand_over(&text, report))) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyReadJob(job: *const SharedJob, name: *const c_char, to: *mut u8, size: usize) -> Status {
    unsafe {
        with_job(job, |job| {
            std::slice::from_raw_parts_mut(to, size).copy_from_slice(&job.manifest.read::<u8>(&text(name)?)?);
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyWriteJob(job: *const SharedJob, name: *const c_char, from: *const u8, size: usize) -> Status {
    unsafe { with_job(job, |job| Ok(job.manifest.write(&text(name)?, std::slice::from_raw_parts(from, size))?)) }
}
