//! OpenCL C as people write it, on a real device: the values, under both strategies, and what ran solo.

mod attributes;
mod declarations;
mod errors;
mod extensions;
mod isolation;
mod preprocessing;
mod slices;
mod solo;
mod stack;
mod standards;
#[path = "../support/mod.rs"]
mod support;

use std::sync::{LazyLock, Mutex, PoisonError};

use uberkernel::{Batch, Engine, Kernel, Module, Source, Strategy, Task};

const ITEMS: usize = 8;
const GROUP: usize = 4;

/// Runs a test with the shared engine to itself.
fn on_device(test: fn(&Engine)) {
    static ENGINE: LazyLock<Mutex<Engine>> =
        LazyLock::new(|| Mutex::new(Engine::builder().no_cache().build().unwrap()));
    let engine = ENGINE.lock().unwrap_or_else(PoisonError::into_inner);
    let _watchdog = support::watchdog();
    test(&engine);
}

fn register(engine: &Engine, source: Source) -> Module {
    engine.register(source).unwrap_or_else(|error| panic!("{error}"))
}

/// A kernel whose first parameter is `global int *out`, with one element for each item.
struct Case {
    kernel: Kernel,
    expected: Vec<i32>,
    finish: Box<dyn Fn(Task<'_>) -> Task<'_>>,
    is_three_dimensional: bool,
    solo_reason: Option<&'static str>,
}

/// `expected` maps an item's index to its result.
fn case(module: &Module, name: &str, expected: impl Fn(i32) -> i32) -> Case {
    Case {
        kernel: module.kernel(name).unwrap(),
        expected: (0..ITEMS as i32).map(expected).collect(),
        finish: Box::new(|task| task),
        is_three_dimensional: false,
        solo_reason: None,
    }
}

/// For a kernel that the source has only where the device has some feature.
fn optional_case(module: &Module, name: &str, expected: impl Fn(i32) -> i32) -> Option<Case> {
    module.kernel(name).is_ok().then(|| case(module, name, expected))
}

impl Case {
    /// Adds the other arguments.
    fn with(self, finish: impl Fn(Task<'_>) -> Task<'_> + 'static) -> Self {
        Self { finish: Box::new(finish), ..self }
    }

    /// A range of 2 x 2 x 2, in groups of 2 x 1 x 2.
    fn in_three_dimensions(self) -> Self {
        Self { is_three_dimensional: true, ..self }
    }

    fn solo(self, reason: &'static str) -> Self {
        Self { solo_reason: Some(reason), ..self }
    }

    fn task(&self) -> Task<'_> {
        match self.is_three_dimensional {
            true => self.kernel.task([2, 2, 2]).local([2, 1, 2]),
            false => self.kernel.task(ITEMS).local(GROUP),
        }
    }
}

/// Runs all cases as one batch, with two tasks of each so that none is solo for want of company.
/// Gives the number of launches when stitched.
fn check(engine: &Engine, cases: impl IntoIterator<Item = Case>) -> usize {
    let cases: Vec<Case> = cases.into_iter().collect();
    let tasks: Vec<&Case> = cases.iter().flat_map(|case| [case, case]).collect();
    let run = |strategy| {
        let outputs: Vec<_> = tasks.iter().map(|_| engine.buffer_from(&[-99; ITEMS]).unwrap()).collect();
        let mut batch = Batch::new();
        for (case, out) in tasks.iter().zip(&outputs) {
            batch.push((case.finish)(case.task().arg(out))).unwrap();
        }
        let mut plan = engine.plan_with(&batch, strategy).unwrap();
        // SAFETY: each kernel writes one element for each item, and reads within its arguments.
        unsafe { plan.run().unwrap() };
        for (case, out) in tasks.iter().zip(&outputs) {
            assert_eq!(out.read().unwrap(), case.expected, "{:?} under {strategy}", case.kernel);
        }
        plan
    };
    assert_eq!(run(Strategy::Separate).launches(), tasks.len());
    let plan = run(Strategy::Stitched);
    let solo = plan.solo();
    for (index, case) in tasks.iter().enumerate() {
        match (solo.iter().find(|solo| solo.task == index), case.solo_reason) {
            (None, None) => {}
            (Some(solo), Some(reason)) if solo.reason.contains(reason) => {}
            (found, expected) => panic!("{:?}: expected the solo reason {expected:?}, found {found:?}", case.kernel),
        }
    }
    plan.launches()
}
