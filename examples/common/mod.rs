//! What the example programs, their tests and the benchmarks share.
#![allow(dead_code, reason = "each program uses a part")]

use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use uberkernel::{Batch, Engine, Strategy};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A batch whose tasks stay within their buffers, with the means to check what one run of it leaves in them.
pub trait Workload {
    fn batch(&self) -> &Batch;

    /// Compares the results of one run with a plain host implementation.
    fn check(&self, engine: &Engine) -> Result;

    /// Runs the batch once, checks it, and gives the number of launches.
    fn run(&self, engine: &Engine, strategy: Strategy) -> Result<usize> {
        let mut plan = engine.plan_with(self.batch(), strategy)?;
        // SAFETY: the tasks of a workload stay within their buffers.
        unsafe { plan.run()? };
        self.check(engine)?;
        Ok(plan.launches())
    }

    /// Runs it by the default strategy, and says how that went.
    fn show(&self, engine: &Engine, what: &str) -> Result {
        let launches = self.run(engine, Strategy::Auto)?;
        let plural = if launches == 1 { "" } else { "es" };
        println!("{what}: {} tasks in {launches} launch{plural}, checked on the host", self.batch().len());
        Ok(())
    }
}

/// Calls `program` with an engine on the default device, and prints its error if it has one.
pub fn on_default_device(program: impl FnOnce(&Engine) -> Result) -> ExitCode {
    let outcome = Engine::new().map_err(Into::into).and_then(|engine| {
        println!("Device: {}\n", engine.device().name);
        program(&engine)
    });
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Values from -1 to 1, the same for the same seed.
pub fn noise(seed: usize, len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..len).map(|_| 2.0 * random.f32() - 1.0).collect()
}

pub fn expect_equal<T: PartialEq + std::fmt::Debug>(what: &str, found: &[T], expected: &[T]) -> Result {
    expect(what, found, expected, |a, b| a == b)
}

/// For values of about 1, which a device may round otherwise than the host.
pub fn expect_close(what: &str, found: &[f32], expected: &[f32]) -> Result {
    expect(what, found, expected, |a, b| (a - b).abs() <= 2e-6)
}

fn expect<T: std::fmt::Debug>(what: &str, found: &[T], expected: &[T], agree: impl Fn(&T, &T) -> bool) -> Result {
    if found.len() != expected.len() {
        return Err(format!("{what} has {} values, not {}", found.len(), expected.len()).into());
    }
    match found.iter().zip(expected).position(|(a, b)| !agree(a, b)) {
        Some(at) => Err(format!("{what} has {:?} at {at}, not {:?}", found[at], expected[at]).into()),
        None => Ok(()),
    }
}

/// Runs a test on the default device, and fails it if the device hangs.
pub fn device_test(test: fn(&Engine) -> Result) {
    // Oclgrind gives wrong values when two threads run kernels at once, even in different contexts.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let outcome = Engine::new().map_err(Into::into).and_then(|engine| test(&engine));
        sender.send(outcome.map_err(|error| error.to_string()))
    });
    match receiver.recv_timeout(Duration::from_secs(600)) {
        Ok(outcome) => outcome.unwrap_or_else(|error| panic!("{error}")),
        Err(RecvTimeoutError::Timeout) => panic!("the test did not end in time"),
        Err(RecvTimeoutError::Disconnected) => panic!("the test panicked"),
    }
}
