//! Engines that call OpenCL through a table of the test's own.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, Mutex};
use std::thread::ThreadId;

use uberkernel::{Batch, Engine, EngineBuilder, Functions, Kernel, Strategy};

use crate::ADD;
use crate::support::{functions_with, kernels, own_buffer, run, watchdog};

#[test]
fn a_table_that_lacks_a_function_is_refused_by_name() {
    let all_but_one = |name: &str| if name == "clFlush" { std::ptr::null() } else { Functions::linked().address(name) };
    // SAFETY: the addresses are the loader's own.
    let error = unsafe { Functions::load(all_but_one) }.unwrap_err();
    assert_eq!(error.to_string(), "the table of OpenCL functions lacks clFlush");
}

static HOLDS_NEXT_BUILD: AtomicBool = AtomicBool::new(false);
/// For the tests that hold a build.
static TURN: Mutex<()> = Mutex::new(());
static BUILD_MEETS_TEST: Barrier = Barrier::new(2);

unsafe extern "system" fn held_build(
    program: *mut c_void,
    count: u32,
    devices: *const *mut c_void,
    options: *const c_char,
    callback: Option<extern "C" fn(*mut c_void, *mut c_void)>,
    data: *mut c_void,
) -> i32 {
    if HOLDS_NEXT_BUILD.swap(false, Ordering::SeqCst) {
        BUILD_MEETS_TEST.wait();
        BUILD_MEETS_TEST.wait();
    }
    // SAFETY: the arguments are passed on as they came.
    unsafe { ocl::ffi::clBuildProgram(program, count, devices, options, callback, data) }
}

fn holding_builds() -> EngineBuilder {
    // SAFETY: it has the signature of the function that it replaces.
    Engine::builder()
        .functions(unsafe { functions_with(&[("clBuildProgram", held_build as *const c_void)]) })
        .no_cache()
}

/// Plans and runs two tasks that add 5 to zeros.
fn add_five(engine: &Engine, add: &Kernel) {
    let [zeros, a, b] = [(); 3].map(|()| engine.buffer::<i32>(3).unwrap());
    let mut batch = Batch::new();
    for to in [&a, &b] {
        batch.push(add.task(3).arg(&zeros).arg(to).arg(5)).unwrap();
    }
    run(&mut engine.plan_with(&batch, Strategy::Stitched).unwrap());
    assert_eq!([a.read().unwrap(), b.read().unwrap()], [[5; 3]; 2]);
}

#[test]
fn a_build_holds_up_only_the_plans_that_need_its_program() {
    let (_turn, _watchdog) = (TURN.lock(), watchdog());
    let engine = holding_builds().build().unwrap();
    let [[warm], [cold]] = [(); 2].map(|()| kernels(&engine, ADD, ["add"]));
    add_five(&engine, &warm);
    let builds = engine.builds();

    HOLDS_NEXT_BUILD.store(true, Ordering::SeqCst);
    std::thread::scope(|scope| {
        scope.spawn(|| add_five(&engine, &cold));
        BUILD_MEETS_TEST.wait();
        scope.spawn(|| add_five(&engine, &cold));
        add_five(&engine, &warm);
        BUILD_MEETS_TEST.wait();
    });
    assert_eq!(engine.builds(), builds + 1, "the two threads share one build");
}

#[test]
fn tasks_run_solo_until_a_build_in_the_background_has_ended() {
    let (_turn, _watchdog) = (TURN.lock(), watchdog());
    let engine = holding_builds().build_in_background(true).build().unwrap();
    let [add] = kernels(&engine, ADD, ["add"]);
    // Not every driver can give a solo launch a part of an arena without a build.
    let sums = [(); 2].map(|()| own_buffer(&engine.queue().unwrap(), &[0; 3]));
    let mut batch = Batch::new();
    let tasks = sums.each_ref().map(|sum| batch.push(add.task(3).arg(sum).arg(sum).arg(1)).unwrap());

    HOLDS_NEXT_BUILD.store(true, Ordering::SeqCst);
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    BUILD_MEETS_TEST.wait();
    (0..3).for_each(|_| run(&mut plan));
    assert_eq!((plan.launches(), plan.is_settled()), (2, false));
    plan.set_arg(tasks[1], "k", 2).unwrap();
    BUILD_MEETS_TEST.wait();
    let mut runs = 3;
    while !plan.is_settled() {
        run(&mut plan);
        runs += 1;
    }
    let values = engine.read_many(&sums).unwrap();
    assert_eq!([0, 1].map(|index| values.get::<i32>(index).unwrap()), [[runs; 3], [2 * runs - 3; 3]]);
    assert_eq!(plan.launches(), 1);
}

static FILLING_THREADS: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());

unsafe extern "system" fn noted_fill(
    queue: *mut c_void,
    buffer: *mut c_void,
    pattern: *const c_void,
    width: usize,
    start: usize,
    bytes: usize,
    count: u32,
    waits: *const *mut c_void,
    event: *mut *mut c_void,
) -> i32 {
    FILLING_THREADS.lock().unwrap().push(std::thread::current().id());
    // SAFETY: the arguments are passed on as they came.
    unsafe { ocl::ffi::clEnqueueFillBuffer(queue, buffer, pattern, width, start, bytes, count, waits, event) }
}

#[test]
fn a_build_in_the_background_leaves_scratch_memory_to_the_caller_s_thread() {
    let _watchdog = watchdog();
    // SAFETY: it has the signature of the function that it replaces.
    let functions = unsafe { functions_with(&[("clEnqueueFillBuffer", noted_fill as *const c_void)]) };
    let engine = Engine::builder().functions(functions).no_cache().build_in_background(true).build().unwrap();
    let [add] = kernels(&engine, ADD, ["add"]);
    let (sum, mut batch) = (engine.buffer::<i32>(3).unwrap(), Batch::new());
    let [first, second] = [(); 2].map(|()| engine.temporary::<i32>(3).unwrap());
    for (from, to) in [(&sum, &first), (&first, &second), (&second, &sum)] {
        batch.push(add.task(3).arg(from).arg(to).arg(1)).unwrap();
    }
    let (mut plan, mut runs) = (engine.plan_with(&batch, Strategy::Pipelines).unwrap(), 0);
    while !plan.is_settled() {
        run(&mut plan);
        runs += 1;
    }
    assert_eq!((sum.read().unwrap(), plan.launches()), (vec![3 * runs; 3], 1));
    let threads = FILLING_THREADS.lock().unwrap();
    assert!(threads.len() > 1 && threads.iter().all(|&thread| thread == std::thread::current().id()), "{threads:?}");
}
