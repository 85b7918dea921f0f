//! Each mistake in a call gets an error that names the task, the parameter and the cause.

use uberkernel::{Access, Arg, Batch, Engine, Error, Strategy};

use crate::ADD;
use crate::support::{embedded, engine, kernels, own_buffer, run};

fn message<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    let error = result.unwrap_err();
    assert!(error.is_bad_input(), "{error}");
    error.to_string()
}

#[test]
fn a_refused_task_is_explained_and_leaves_the_batch_as_it_was() {
    let ((engine, _watchdog), (other, other_queue, _)) = (engine(), embedded(true));
    let code = format!("{ADD} kernel void wide(global float4 *p, local int *scratch, float by) {{ *p *= by; }}");
    let ([add, wide], [foreign]) = (kernels(&engine, &code, ["add", "wide"]), kernels(&other, ADD, ["add"]));
    let (ints, floats, strangers) =
        (engine.buffer::<i32>(8).unwrap(), engine.buffer::<f32>(8).unwrap(), other.buffer::<i32>(8).unwrap());
    let mut batch = Batch::new();
    let first = batch.push(add.task(8).arg(&ints).arg(&ints).arg(1u64)).unwrap();
    let two = |range: [usize; 2]| add.task(range).arg(&ints).arg(&ints);
    for (task, expected) in [
        (
            two([8, 1]).name("mine"),
            "task 1 `mine` (test.add): the kernel takes 3 arguments (from, to, k), but was given 2",
        ),
        (
            two([8, 1]).arg(1.5f32),
            "task 1 (test.add), parameter `k`: it is an int, but was given a value of type float",
        ),
        (two([8, 1]).arg(1u64 << 31), "parameter `k`: 2147483648 does not fit its type, int"),
        (two([8, 1]).arg(Arg::bytes(&[0; 3])), "parameter `k`: it is an int, but was given 3 bytes"),
        (
            two([8, 1]).arg(Arg::from(1).access(Access::Read)),
            "parameter `k`: only a buffer or an image can have an `access`",
        ),
        (two([8, 1]).arg(1).local([3, 1]), "`global` (8 x 1) is not a multiple of `local` (3 x 1)"),
        (two([8, 1]).arg(1).local(4), "`local` has 1 dimensions, but `global` has 2"),
        (two([8, 1]).arg(1).local([0, 1]), "`local` is 0 x 1"),
        (two([1 << 20, 1]).arg(1).local([1 << 20, 1]), "items a group"),
        (two([usize::MAX; 2]).arg(1), "passes the limit of 4294967295 items"),
        (two([8, 1]).arg(1).offset([usize::MAX, 0]), "its offset passes"),
        (
            add.task(8).arg(&floats).arg(&ints).arg(1),
            "parameter `from`: it is a global pointer to int, but the buffer holds float values",
        ),
        (add.task(8).arg(&ints).arg(&strangers).arg(1), "parameter `to`: the buffer belongs to another engine"),
        (add.task(8).arg(&ints).arg(&own_buffer(&other_queue, &[0])).arg(1), "belongs to another OpenCL context"),
        (foreign.task(8).arg(&strangers).arg(&strangers).arg(1), "its kernel belongs to another engine"),
        (
            wide.task(1).arg(floats.slice(1..).unwrap()).arg(Arg::local(4)).arg(1f32),
            "must start on a multiple of 16 bytes, not at byte 4",
        ),
        (
            wide.task(1).arg(&floats).arg(Arg::local(usize::MAX)).arg(1f32),
            "parameter `scratch`: local memory must be from 1 to",
        ),
        (
            wide.task(1).arg(&floats).arg(Arg::local(4)).arg(1f64),
            "parameter `by`: it is a float, but was given a value of type double",
        ),
        (engine.copy(&ints, ints.slice(1..).unwrap()), "task 1, copy: the buffers differ in size"),
        (engine.copy(ints.slice(..4).unwrap(), ints.slice(3..7).unwrap()), "copy: the two buffers overlap"),
        (engine.fill(&ints, 1f32), "task 1, fill: the buffer holds int values, not float"),
    ] {
        let message = message(batch.push(task));
        assert!(message.contains(expected), "{message}");
    }
    assert!(message(other.plan(&batch)).contains("another engine"));
    let mut plan = engine.plan_with(&batch, Strategy::Separate).unwrap();
    assert!(message(plan.set_arg(first, "too", &ints)).ends_with("has no parameter `too`; did you mean `to`?"));
    assert!(message(plan.set_arg(first, "k", &ints)).contains("but was given a buffer"));
    assert!(message(plan.swap(&ints, &floats)).contains("the same size and type"));
    assert!(message(plan.swap(ints.slice(..4).unwrap(), ints.slice(4..).unwrap())).contains("lies only partly in one"));
    let mut vectors = Batch::new();
    vectors.push(wide.task(1).arg(floats.slice(..4).unwrap()).arg(Arg::local(4)).arg(1f32)).unwrap();
    let odd = engine.buffer::<f32>(5).unwrap().slice(1..).unwrap();
    let swapped = engine.plan(&vectors).unwrap().swap(floats.slice(..4).unwrap(), odd);
    assert!(message(swapped).contains("parameter `p`: it is a global pointer to float4, so a slice must start"));
    run(&mut plan);
    assert_eq!((batch.len(), ints.read().unwrap()), (1, vec![1; 8]));
}

#[test]
fn sizes_and_settings_out_of_range_are_refused() {
    let (engine, _watchdog) = engine();
    let buffer = engine.buffer_from(&[1, 2, 3]).unwrap();
    assert!(message(engine.buffer::<f64>(usize::MAX)).contains("passes the device's limit"));
    assert!(message(buffer.slice(2..=usize::MAX)).contains("does not lie within a buffer of 3"));
    assert!(message(buffer.write(&[1])).contains("1 values cannot be written to a buffer of 3"));
    assert!(message(engine.write_many([(&buffer, &[7, 7, 7][..]), (&buffer, &[7][..])])).starts_with("write 1:"));
    assert_eq!(buffer.read().unwrap(), [1, 2, 3]);
    assert!(message(Engine::builder().warp(0).build()).contains("warp width"));
    assert!(message(Engine::builder().device("no such name").build()).contains("the devices are 0 ("));
}

#[test]
fn an_empty_batch_and_empty_buffers_do_nothing() {
    let (engine, _watchdog) = engine();
    let (nothing, mut batch) = (engine.buffer::<f32>(0).unwrap(), Batch::new());
    run(&mut engine.plan(&batch).unwrap());
    batch.push(engine.fill(&nothing, 1f32)).unwrap();
    let mut plan = engine.plan(&batch).unwrap();
    // SAFETY: it has no work.
    unsafe { plan.enqueue() }.unwrap().wait_for().unwrap();
    assert_eq!((plan.launches(), nothing.read().unwrap()), (0, vec![]));
}
