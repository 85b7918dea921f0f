//! What a call that waits must report, and which calls must not wait.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use uberkernel::{
    Batch, Buffer, ChannelType, Channels, Engine, Image, ImageFormat, ImageKind, Plan, Repeat, Result, Source, Strategy,
};

use super::STRATEGIES;
use crate::ADD;
use crate::support::{embedded, engine, kernels, own_buffer, run};

const FORMAT: ImageFormat = ImageFormat::new(Channels::Rgba, ChannelType::Int32);

/// PoCL 7 accepts a launch of `total` under `-cl-opt-disable`, and then fails it.
const FRAGILE: &str = "int me(void) { return get_local_id(0); }
kernel void total(global int *x) {
    local int t[16];
    t[me()] = x[get_global_id(0)];
    for (int s = 8; s; s /= 2) { barrier(CLK_LOCAL_MEM_FENCE); if (me() < s) t[me()] += t[me() + s]; }
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] += t[0];
}
kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }";

/// A plan whose first launch may fail, and memory that it does not touch.
struct Fragile {
    engine: Engine,
    plan: Plan,
    x: Buffer<i32>,
    others: Vec<Buffer<i32>>,
    image: Image,
}

impl Fragile {
    const RESULT: [i32; 32] = [2 * (1 + 16); 32];

    fn start(&mut self) -> Result<()> {
        // SAFETY: `x` has an element for each item.
        unsafe { self.plan.start() }
    }
}

/// `wait` runs the plan and waits in its own way. It must fail, or else the launch must have run.
fn assert_reports_failure(wait: impl Fn(&mut Fragile) -> Result<()>) {
    for strategy in STRATEGIES {
        let (engine, _watchdog) = engine();
        let device = engine.device();
        let may_fail = device.platform == "Portable Computing Language" && !device.driver.starts_with("3.");
        let module = engine.register(Source::code(FRAGILE).option("-cl-opt-disable")).unwrap();
        let [total, twice] = ["total", "twice"].map(|name| module.kernel(name).unwrap());
        let (x, mut batch) = (engine.buffer_from(&[1; 32]).unwrap(), Batch::new());
        batch.push(total.task(32).local(16).arg(&x).solo()).unwrap();
        // The last launch is a sound one, so its status alone does not tell.
        batch.push(twice.task(32).arg(&x)).unwrap();
        let mut fragile = Fragile {
            plan: engine.plan_with(&batch, strategy).unwrap(),
            x,
            others: (0..2).map(|_| engine.buffer_from(&[5; 4]).unwrap()).collect(),
            image: engine.image(ImageKind::Image2d, FORMAT, &[1, 1]).unwrap(),
            engine,
        };
        match wait(&mut fragile) {
            Ok(()) => assert_eq!(fragile.x.read().expect("the wait before this one said nothing"), Fragile::RESULT),
            Err(error) => assert!(may_fail && !error.is_bad_input(), "{strategy:?}: {error}"),
        }
    }
}

#[test]
fn run_reports_a_failed_launch() {
    // SAFETY: `x` has an element for each item.
    assert_reports_failure(|fragile| unsafe { fragile.plan.run() });
}

#[test]
fn finish_reports_a_failed_launch() {
    assert_reports_failure(|fragile| fragile.start().and_then(|()| fragile.engine.finish()));
}

#[test]
fn reading_a_buffer_reports_a_failed_launch() {
    assert_reports_failure(|fragile| {
        fragile.start()?;
        fragile.x.read().map(|values| assert_eq!(values, Fragile::RESULT))
    });
}

#[test]
fn writing_a_buffer_reports_a_failed_launch() {
    assert_reports_failure(|fragile| fragile.start().and_then(|()| fragile.others[0].write(&[6; 4])));
}

#[test]
fn read_many_reports_a_failed_launch() {
    assert_reports_failure(|fragile| {
        fragile.start()?;
        let packed = fragile.engine.read_many([&fragile.x, &fragile.others[1]])?;
        assert_eq!([0, 1].map(|at| packed.get::<i32>(at).unwrap()), [&Fragile::RESULT[..], &[5; 4]]);
        Ok(())
    });
}

#[test]
fn write_many_reports_a_failed_launch() {
    assert_reports_failure(|fragile| {
        fragile.start()?;
        fragile.engine.write_many(fragile.others.iter().map(|buffer| (buffer, &[6; 4][..])))
    });
}

#[test]
fn reading_an_image_reports_a_failed_launch() {
    assert_reports_failure(|fragile| {
        fragile.start()?;
        fragile.image.read::<i32>().map(|pixels| assert_eq!(pixels, [0; 4]))
    });
}

/// Queues a run behind an unset user event, and gives the only handle of the engine to `action`, which must not wait.
fn behind_a_user_event<T>(engine: Engine, action: impl FnOnce(Engine) -> T) -> T {
    let theirs = engine.queue().unwrap();
    let queue = ocl::Queue::new(&theirs.context(), theirs.device(), None).unwrap();
    drop(theirs);
    let (out, gate) = (own_buffer(&queue, &[0; 4]), ocl::Event::user(&queue.context()).unwrap());
    let [add] = kernels(&engine, ADD, ["add"]);
    let (from, mut batch) = (engine.buffer_from(&[1, 2, 3, 4]).unwrap(), Batch::new());
    batch.push(add.task(4).arg(&from).arg(&out).arg(0)).unwrap();
    let task = batch.push(add.task(4).arg(&out).arg(&out).arg(0)).unwrap();
    let mut plan = engine.plan(&batch).unwrap();
    run(&mut plan);
    plan.set_arg(task, "k", 10).unwrap();

    // The event is set after a while in any case, so that a wait fails the test and does not hang it.
    let ((ended, has_ended), wait) = (channel::<()>(), [gate.clone()]);
    let opener = std::thread::spawn(move || {
        let is_late = has_ended.recv_timeout(Duration::from_secs(20)) == Err(RecvTimeoutError::Timeout);
        gate.set_complete().unwrap();
        is_late
    });
    // SAFETY: each buffer has an element for each item.
    let done = unsafe { plan.enqueue_after(&wait) }.unwrap();
    drop((plan, batch, from, add));
    let result = action(engine);
    drop(ended);
    assert!(!opener.join().unwrap(), "it waited for the user event");

    let mut values = vec![0; 4];
    done.wait_for().unwrap();
    out.read(&mut values).enq().unwrap();
    assert_eq!(values, [11, 12, 13, 14]);
    result
}

#[test]
fn dropping_an_engine_does_not_wait_for_a_user_event() {
    let (engine, _watchdog) = engine();
    behind_a_user_event(engine, drop);
}

#[test]
fn dropping_an_engine_on_the_callers_queue_does_not_wait_for_a_user_event() {
    for is_in_order in [true, false] {
        let (engine, _queue, _watchdog) = embedded(is_in_order);
        behind_a_user_event(engine, drop);
    }
}

#[test]
fn making_an_image_does_not_wait_for_a_user_event() {
    let (engine, _watchdog) = engine();
    let shapes =
        [(ImageKind::Image2d, &[4, 2][..]), (ImageKind::Image3d, &[2, 2, 2]), (ImageKind::Image1dBuffer, &[8])];
    let images =
        behind_a_user_event(engine, |engine| shapes.map(|(kind, size)| engine.image(kind, FORMAT, size).unwrap()));
    images.iter().for_each(|image| assert_eq!(image.read::<i32>().unwrap(), [0; 32], "{image:?}"));
}

/// A run waits to read a flag, behind a user event that another thread sets only once it has used the engine.
#[test]
fn a_run_that_waits_for_a_flag_leaves_the_engine_to_other_threads() {
    let (engine, queue, _watchdog) = embedded(true);
    let [add] = kernels(&engine, ADD, ["add"]);
    let [left, other] = [3, 0].map(|value| engine.buffer_from(&[value]).unwrap());
    let (mut counting, mut adding) = (Batch::new(), Batch::new());
    let step = |batch: &mut Batch| batch.push(add.task(1).arg(&left).arg(&left).arg(-1).solo());
    let id = counting.repeat(Repeat::times(9).while_set(&left), step).unwrap();
    adding.push(add.task(1).arg(&other).arg(&other).arg(5)).unwrap();
    let [mut counting, mut adding] =
        [counting, adding].map(|batch| engine.plan_with(&batch, Strategy::Separate).unwrap());
    let gate = ocl::Event::user(&queue.context()).unwrap();
    std::thread::scope(|scope| {
        // SAFETY: each task touches one element.
        scope.spawn(|| unsafe { counting.enqueue_after(std::slice::from_ref(&gate)) }.map(drop).unwrap());
        std::thread::sleep(Duration::from_millis(300));
        // SAFETY: as above.
        unsafe { adding.start() }.unwrap();
        gate.set_complete().unwrap();
    });
    assert_eq!((counting.rounds(id).unwrap(), other.read().unwrap()), (3, vec![5]));
}
