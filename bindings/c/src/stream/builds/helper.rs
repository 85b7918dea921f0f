//! The process that builds recipes into the disk cache.
//!
//! It is the `uberkernel` command with this library preloaded, and does its work before the command would start. A compiler
//! that crashes, takes minutes or holds a lock of the driver's thus does no harm to the program.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, PipeReader, Seek};
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};
use std::ptr::{null, null_mut};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use opencl_sys::CL_DEVICE_TYPE_ALL;
use serde::{Deserialize, Serialize};
use uberkernel::foreign::exec::{self, Settings};
use uberkernel::foreign::{self, BuiltSource};
use uberkernel::{DeviceKind, Engine};

use super::notes::{self, Progress};
use super::{Loaded, Recipe, Sources, spawn};
use crate::driver::{Held, function};
use crate::failure::observe;
use crate::stream::policy::Way;
use crate::translate::Session;
use crate::{Failure, Handle};

/// Its value is the niceness to take.
const VARIABLE: &str = "UBERKERNEL_EXEC_HELPER";
/// On a CPU a compiler slows the program's kernels even at the lowest priority, by some 0.2 s. So it waits until the program has
/// ended, or until so long after the first order that this hardly counts.
const DELAY_ON_CPU: Duration = Duration::from_secs(4);

#[derive(Serialize, Deserialize)]
struct Work<R, S> {
    /// The names of the platform and of the device.
    device: [String; 2],
    delay: Duration,
    recipes: Vec<(u64, R)>,
    sources: Vec<(u64, S)>,
}

fn names(engine: &Engine) -> [String; 2] {
    [engine.device().platform.clone(), engine.device().name.clone()]
}

/// The pipe ends when the helper does.
pub fn start(
    settings: &Settings,
    engine: &Engine,
    recipes: Vec<(u64, &Recipe)>,
    sources: &Sources,
) -> io::Result<PipeReader> {
    static FIRST_START: LazyLock<Instant> = LazyLock::new(Instant::now);
    // At the lowest priority it hardly runs on a busy machine.
    let (niceness, delay) = match engine.device().kind {
        DeviceKind::Cpu => ("19", DELAY_ON_CPU.saturating_sub(FIRST_START.elapsed())),
        _ => ("10", Duration::ZERO),
    };
    let sources = sources.iter().map(|(&key, source)| (key, &**source)).collect();
    let (mut input, (reader, writer)) = (BufWriter::new(tempfile::tempfile()?), io::pipe()?);
    serde_json::to_writer(&mut input, &Work { device: names(engine), delay, recipes, sources })?;
    input.rewind()?;
    let mut command = Command::new(&settings.builder);
    command.arg("--version").env(VARIABLE, niceness).env_remove(exec::VARIABLE);
    spawn::unnoticed(command.stdin(input.into_inner()?).stdout(writer).stderr(Stdio::null()))?;
    Ok(reader)
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = run_if_helper;

extern "C" fn run_if_helper() {
    let Some(niceness) = std::env::var(VARIABLE).ok().and_then(|text| text.parse().ok()) else { return };
    // SAFETY: there is no other thread yet, and no file is open that anything here will use.
    unsafe {
        std::env::remove_var(VARIABLE);
        // Whoever reads the program's output or waits for its process group must not wait for this.
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        libc::setpgid(0, 0);
        libc::nice(niceness);
        libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), null_mut());
        // A driver may print, when the program is no longer there to read it.
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        observe(run);
        libc::_exit(0);
    }
}

fn run() -> Option<()> {
    let work: Work<Recipe, BuiltSource> = serde_json::from_reader(BufReader::new(io::stdin())).ok()?;
    let sources = work.sources.into_iter().map(|(key, source)| (key, Arc::new(source))).collect();
    let mut pipe = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    // SAFETY: the list has one entry. The pipe has an error once the program, which reads it, has ended.
    unsafe { libc::poll(&mut pipe, 1, work.delay.as_millis() as i32) };
    // One at a time, since the ranks of a job all ask for the same.
    let turn = File::open(foreign::cache_folder()?).ok()?;
    // SAFETY: the file is open.
    unsafe { libc::flock(turn.as_raw_fd(), libc::LOCK_EX) };
    let (queue, session) = devices().ok()?.into_iter().find_map(|device| {
        let queue = queue_on(device).ok()?;
        // SAFETY: we hold the queue.
        let session = unsafe { Session::open(queue.handle()) }.ok()?;
        (names(&session.engine) == work.device).then_some((queue, session))
    })?;
    for (id, recipe) in &work.recipes {
        let known = notes::progress(&session.engine, *id);
        if known.is_worth_a_try() {
            let tries = known.tries + 1;
            notes::keep_progress(&session.engine, *id, &Progress { tries, is_built: false });
            // An engine that had built something else might make do with that.
            // SAFETY: as above.
            let build = |way| Loaded::new(unsafe { Session::open(queue.handle())? }).load(recipe, &sources, &[way]);
            // The second round loads what the first has stored. NVIDIA's driver compiles that too, once, and meanwhile holds up
            // all other builds of its process.
            let is_built = Way::MERGED.repeat(2).into_iter().try_for_each(build).is_ok();
            notes::keep_progress(&session.engine, *id, &Progress { tries, is_built });
        }
    }
    Some(())
}

fn devices() -> Result<Vec<Handle>, Failure> {
    const ROOM: usize = 64;
    let (mut platforms, mut all) = ([null_mut(); ROOM], Vec::new());
    // SAFETY: each list has that much room.
    unsafe {
        function!(clGetPlatformIDs)?(ROOM as u32, platforms.as_mut_ptr(), null_mut());
        for platform in platforms.into_iter().filter(|platform| !platform.is_null()) {
            let mut devices = [null_mut(); ROOM];
            function!(clGetDeviceIDs)?(platform, CL_DEVICE_TYPE_ALL, ROOM as u32, devices.as_mut_ptr(), null_mut());
            all.extend(devices.into_iter().filter(|device| !device.is_null()));
        }
    }
    Ok(all)
}

fn queue_on(device: Handle) -> Result<Held, Failure> {
    // SAFETY: the device is alive, and its context is never released.
    unsafe { Held::queue(function!(clCreateContext)?(null(), 1, &device, None, null_mut(), null_mut()), device, false) }
}
