//! Dependent tasks in one work-item.

use uberkernel::{Batch, Engine, Order, Plan, Strategy, Wait};

use crate::support::{engine, kernels, run};

const STEPS: &str = "kernel void blur(global const int *x, global int *y, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = x[max(i - 1, 0)] + x[min(i + 1, n - 1)];
}
kernel void shift(global const int *x, global int *y, int n, int by) {
    int i = get_global_id(0);
    if (i >= n) return;
    y[i] = 2 * x[i + by];
}";

fn waits(plan: &Plan) -> Vec<Wait> {
    plan.explain().launches.into_iter().flat_map(|launch| launch.tasks).filter_map(|task| task.waits).collect()
}

fn counting(engine: &Engine, len: usize) -> uberkernel::Buffer<i32> {
    engine.buffer_from(&(0..len as i32).collect::<Vec<_>>()).unwrap()
}

#[test]
fn a_stencil_may_start_a_chain_and_explain_shows_the_line_that_breaks_one() {
    const N: usize = 100_000;
    let (engine, _watchdog) = engine();
    let [blur, shift] = kernels(&engine, STEPS, ["blur", "shift"]);
    let [a, b, c, d] = [(); 4].map(|()| counting(&engine, N));
    let mut batch = Batch::new();
    batch.push(blur.task(N).arg(&a).arg(&b).arg(N)).unwrap();
    batch.push(shift.task(N).arg(&b).arg(&c).arg(N).arg(0)).unwrap();
    batch.push(blur.task(N).arg(&c).arg(&d).arg(N)).unwrap();
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert!((2..N - 2).zip(&d.read().unwrap()[2..]).all(|(i, &value)| value == 8 * i as i32));
    let [chained, broken] = &waits(&plan)[..] else { panic!("{}", plan.explain()) };
    assert_eq!((chained.order, &chained.why_no_chain), (Order::Chain, &None));
    assert!(broken.why_no_chain.as_ref().unwrap().ends_with("<test>:3"), "{broken:?}");
    assert!(plan.explain().to_string().contains("fused with task 0"));
}

#[test]
fn a_chain_follows_a_scalar_that_is_part_of_an_index() {
    const N: usize = 50_000;
    let (engine, _watchdog) = engine();
    let [shift] = kernels(&engine, STEPS, ["shift"]);
    let [a, b, c] = [(); 3].map(|()| counting(&engine, N + 7));
    let mut batch = Batch::new();
    let first = batch.push(shift.task(N).arg(&a).arg(&b).arg(N).arg(0)).unwrap();
    let second = batch.push(shift.task(N).arg(&b).arg(&c).arg(N - 7).arg(0)).unwrap();
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    for (task, by, total, is_chained) in [(first, 3, 3, true), (second, 7, 10, false), (first, 0, 7, false)] {
        plan.set_arg(task, "by", by).unwrap();
        run(&mut plan);
        assert!((0..N - 7).zip(c.read().unwrap()).all(|(i, value)| value == 4 * (i as i32 + total)));
        assert_eq!(waits(&plan)[0].order == Order::Chain, is_chained);
    }
}

#[test]
fn a_batch_of_a_known_shape_is_checked_for_its_own_scalars() {
    const N: usize = 50_000;
    let (engine, _watchdog) = engine();
    let [shift] = kernels(&engine, STEPS, ["shift"]);
    for by in [0, 5000] {
        let [a, b, c] = [(); 3].map(|()| counting(&engine, N));
        let mut batch = Batch::new();
        batch.push(shift.task(N).arg(&a).arg(&b).arg(N).arg(0)).unwrap();
        batch.push(shift.task(N).arg(&b).arg(&c).arg(N - 5000).arg(by)).unwrap();
        let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
        run(&mut plan);
        assert_eq!(waits(&plan)[0].order == Order::Chain, by == 0);
        assert!((0..N - 5000).zip(c.read().unwrap()).all(|(i, value)| value == 4 * (i as i32 + by)));
    }
}

#[test]
fn chains_of_the_same_kernels_take_no_new_build() {
    let (engine, _watchdog) = engine();
    let [blur, shift] = kernels(&engine, STEPS, ["blur", "shift"]);
    let buffers = [(); 8].map(|()| counting(&engine, 1 << 16));
    let builds_after = |steps: usize| {
        let mut batch = Batch::new();
        batch.push(blur.task(1 << 16).arg(&buffers[0]).arg(&buffers[1]).arg(1 << 16)).unwrap();
        for pair in buffers[1..].windows(2).take(steps) {
            batch.push(shift.task(1 << 16).arg(&pair[0]).arg(&pair[1]).arg(1 << 16).arg(0)).unwrap();
        }
        let mut plan = engine.plan_with(&batch, Strategy::Chains).unwrap();
        run(&mut plan);
        assert_eq!((plan.launches(), buffers[steps + 1].read().unwrap()[9]), (1, 18 << steps));
        engine.builds()
    };
    assert_eq!(builds_after(1), builds_after(6));
}

#[test]
fn a_range_that_passes_the_end_of_a_buffer_is_warned_of() {
    let (engine, _watchdog) = engine();
    let [shift] = kernels(&engine, STEPS, ["shift"]);
    let (long, short) = (counting(&engine, 1024), counting(&engine, 1000));
    short.set_name("short");
    let warnings = |n: usize| {
        let mut batch = Batch::new();
        batch.push(shift.task(1024).arg(&long).arg(&short).arg(n).arg(0)).unwrap();
        engine.plan(&batch).unwrap().explain().warnings
    };
    assert_eq!(warnings(1000), [""; 0]);
    let [warning] = &warnings(1001)[..] else { panic!("not one warning") };
    assert!(["task 0", "`short`", "<test>:8", "4004 bytes"].iter().all(|part| warning.contains(part)), "{warning}");
}

#[test]
fn stride_loops_take_turns_and_store_every_result() {
    const N: usize = 50_001;
    let code = "#define EACH for (int i = get_global_id(0); i < n; i += get_global_size(0))
        kernel void twice(global const int *x, global int *y, int n) { EACH y[i] = 2 * x[i]; }
        kernel void odd(global const int *x, global int *y, int n) { EACH if (i % 2) y[i] += x[i]; }";
    let (engine, _watchdog) = engine();
    let [twice, odd] = kernels(&engine, code, ["twice", "odd"]);
    // Chains that fill their work-groups, that leave the last one part empty, and that share one.
    let chains = [1024, 1000, 40, 7].map(|items| (items, [(); 4].map(|()| counting(&engine, N))));
    let mut batch = Batch::new();
    for (items, [a, b, c, d]) in &chains {
        for (kernel, from, to) in [(&twice, a, b), (&odd, a, b), (&odd, b, c), (&twice, c, d)] {
            batch.push(kernel.task(*items).arg(from).arg(to).arg(N)).unwrap();
        }
    }
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    for (buffer, factors) in chains.iter().flat_map(|(_, buffers)| buffers.iter().zip([[1, 1], [2, 3], [1, 4], [2, 8]]))
    {
        assert!(buffer.read().unwrap().into_iter().enumerate().all(|(i, value)| value == i as i32 * factors[i % 2]));
    }
    assert!(plan.sources()[0].contains("uk_held.target0"), "{}", plan.explain());
}

#[test]
fn stride_loops_may_store_vectors_that_are_not_aligned() {
    const N: usize = 10_000;
    let code = "typedef int4 __attribute__((aligned(4))) loose;
        #define EACH for (int i = get_global_id(0); i < n; i += get_global_size(0))
        kernel void put(global int *x, int n) { EACH ((global loose *)(x + 1))[i] = i; }
        kernel void get(global int *x, global int *y, int n) { EACH { int4 all = ((global loose *)(x + 1))[i]; y[i] = all.w + 1; } }";
    let (engine, _watchdog) = engine();
    let ([put, get], [x, y]) =
        (kernels(&engine, code, ["put", "get"]), [4 * N + 1, N].map(|len| counting(&engine, len)));
    let mut batch = Batch::new();
    batch.push(put.task(256).arg(&x).arg(N)).unwrap();
    batch.push(get.task(256).arg(&x).arg(&y).arg(N)).unwrap();
    run(&mut engine.plan_with(&batch, Strategy::Stitched).unwrap());
    assert!(y.read().unwrap().into_iter().eq(1..=N as i32));
}
