//! Task ids and values that do not belong where they are given.

use uberkernel::{Arg, Batch};

use super::refusal;
use crate::ADD;
use crate::support::{engine, kernels, run};

#[test]
fn a_task_id_of_another_batch_is_refused() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let x = engine.buffer::<i32>(4).unwrap();
    let (mut ours, mut theirs) = (Batch::new(), Batch::default());
    let [own, foreign] = [&mut ours, &mut theirs].map(|batch| batch.push(add.task(4).arg(&x).arg(&x).arg(1)).unwrap());
    assert_eq!((own.index(), foreign.index()), (0, 0));
    let mut plan = engine.plan(&ours).unwrap();
    refusal("set_arg", plan.set_arg(foreign, "k", 100));
    refusal("set_range", plan.set_range(foreign, 2));
    run(&mut plan);
    assert_eq!(x.read().unwrap(), [1; 4]);
}

#[test]
fn a_task_id_holds_for_every_clone_and_plan_of_its_batch() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let x = engine.buffer::<i32>(4).unwrap();
    let adding = |k: i32| add.task(4).arg(&x).arg(&x).arg(k);
    let mut batch = Batch::new();
    let first = batch.push(adding(1)).unwrap();
    let (mut early, same, mut longer) = (engine.plan(&batch).unwrap(), batch.clone(), batch.clone());
    let in_longer = longer.push(adding(1)).unwrap();
    let later = batch.push(adding(1)).unwrap();
    refusal("a task pushed after the plan was made", early.set_arg(later, "k", 5));

    let [of_same, mut of_longer, mut late] = [same, longer, batch].map(|batch| engine.plan(&batch).unwrap());
    of_longer.set_arg(in_longer, "k", 20).unwrap();
    late.set_arg(later, "k", 30).unwrap();
    for (mut plan, second) in [(early, 0), (of_same, 0), (of_longer, 20), (late, 30)] {
        x.write(&[0; 4]).unwrap();
        plan.set_arg(first, "k", 100).unwrap();
        plan.set_range(first, 2).unwrap();
        run(&mut plan);
        assert_eq!(x.read().unwrap(), [100 + second, 100 + second, second, second]);
    }
}

#[test]
fn a_struct_given_to_arg_ocl_is_refused_with_the_way_to_pass_it() {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    #[repr(C)]
    struct Pair(i32, i32);
    // SAFETY: it is plain data, laid out as the kernel's struct.
    unsafe impl ocl::OclPrm for Pair {}

    let (engine, _watchdog) = engine();
    let code =
        "typedef struct { int a, b; } pair; kernel void join(global int *out, pair p) { *out = 10 * p.a + p.b; }";
    let [join] = kernels(&engine, code, ["join"]);
    let (out, mut batch) = (engine.buffer::<i32>(1).unwrap(), Batch::new());
    let pushed = refusal("push", batch.push(join.task(1).arg(&out).arg(Arg::ocl(Pair(1, 2)))));
    let task = batch.push(join.task(1).arg(&out).arg(Arg::bytes(bytemuck::bytes_of(&[3, 4])))).unwrap();
    let mut plan = engine.plan(&batch).unwrap();
    let changed = refusal("set_arg", plan.set_arg(task, "p", Arg::ocl(Pair(5, 6))));
    for message in [pushed, changed] {
        assert!(message.contains("parameter `p`") && message.contains("Arg::bytes"), "{message}");
    }
    run(&mut plan);
    assert_eq!((batch.len(), out.read().unwrap()), (1, vec![34]));
}
