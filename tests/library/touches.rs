//! Promises to stay in a range of a buffer.

use ocl::prm::Int4;
use uberkernel::harness::{DifferenceKind, VerifyOptions, verify};
use uberkernel::{Access, Arg, Batch, Buffer, Engine, Kernel, Order, Plan, Strategy};

use crate::support::{assert_contains, embedded, engine, kernels, own_buffer, run, waits};

const CODE: &str = "kernel void step(global const int *x, int from, global int *y, int to, int n) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) y[to + i] = 2 * x[from + i] + 1;
}
kernel void next(global const int *x, int from, global int *y, int to, int n) {
    int i = get_global_id(0);
    if (i < n) y[to + i] = 2 * x[from + i] + 1;
}
kernel void looked_up(constant int *x, int from, global int *y, int to, int n) {
    int i = get_global_id(0);
    if (i < n) y[to + i] = 2 * x[from + i] + 1;
}
kernel void scatter(global const int *places, global int *y, int value) { y[places[get_global_id(0)]] = value; }
kernel void quads(global int4 *y, int to) { y[to + get_global_id(0)] = to; }";

/// The elements of one task. It is not a multiple of the range.
const N: usize = 20;

fn counting(len: usize) -> Vec<i32> {
    (0..len as i32).collect()
}

fn piece(buffer: &Buffer<i32>, start: usize) -> Arg {
    Arg::from(buffer).touches(start..start + N)
}

fn step<'k>(kernel: &'k Kernel, x: (&Buffer<i32>, usize), y: (&Buffer<i32>, usize)) -> uberkernel::Task<'k> {
    kernel.task(32).arg(piece(x.0, x.1)).arg(x.1).arg(piece(y.0, y.1)).arg(y.1).arg(N)
}

fn on_host(pool: &mut [i32], from: usize, to: usize) {
    (0..N).for_each(|i| pool[to + i] = 2 * pool[from + i] + 1);
}

fn orders(plan: &Plan) -> Vec<Order> {
    let tasks = plan.explain().launches.into_iter().flat_map(|launch| launch.tasks);
    tasks.filter_map(|task| Some(task.waits?.order)).collect()
}

fn checked(engine: &Engine, batch: &Batch) -> uberkernel::harness::Verification {
    // SAFETY: the tasks stay within their buffers, whatever they promise.
    unsafe { verify(engine, batch, &VerifyOptions::default()) }.unwrap()
}

#[test]
fn tasks_in_one_pool_wait_only_where_their_ranges_overlap() {
    let (engine, _watchdog) = engine();
    let [kernel] = kernels(&engine, CODE, ["step"]);
    let mut expected = counting(64 * N);
    let pool = engine.buffer_from(&expected).unwrap();
    let (mut plain, mut batch) = (Batch::new(), Batch::new());
    let mut moves: Vec<_> = (0..64).map(|task| (task * N, task * N)).collect();
    for &(at, _) in &moves {
        plain.push(kernel.task(32).arg(&pool).arg(at).arg(&pool).arg(at).arg(N)).unwrap();
        batch.push(step(&kernel, (&pool, at), (&pool, at))).unwrap();
    }
    assert_eq!(waits(&engine.plan_with(&plain, Strategy::Waves).unwrap()), 0);
    let free = engine.plan_with(&batch, Strategy::Waves).unwrap();
    assert_eq!((waits(&free), free.launches(), free.explain().warnings.len()), (0, 1, 0));

    moves.push((N + 1, 5 * N + 3));
    batch.push(step(&kernel, (&pool, N + 1), (&pool, 5 * N + 3))).unwrap();
    assert!(checked(&engine, &batch).equal);
    for strategy in [Strategy::Waves, Strategy::Pipelines, Strategy::Links, Strategy::Stitched, Strategy::Queues] {
        let mut plan = engine.plan_with(&batch, strategy).unwrap();
        run(&mut plan);
        moves.iter().for_each(|&(from, to)| on_host(&mut expected, from, to));
        assert_eq!((waits(&plan), &pool.read().unwrap()), (1, &expected), "{strategy}");
    }
}

#[test]
fn chains_and_temporaries_count_from_the_pointer() {
    let (engine, _watchdog) = engine();
    let [next] = kernels(&engine, CODE, ["next"]);
    let (pool, between) = (engine.buffer_from(&counting(4 * N)).unwrap(), engine.temporary(4 * N).unwrap());
    // With `shift`, an item reads what another wrote, though both ranges are of one length.
    for (shift, is_chain) in [(0, true), (1, false)] {
        let (mut batch, mut expected) = (Batch::new(), pool.read().unwrap());
        for (from, to) in [(0, N), (N + shift, 3 * N)] {
            batch.push(step(&next, (&pool, from), (&pool, to))).unwrap();
            on_host(&mut expected, from, to);
        }
        let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
        run(&mut plan);
        assert_eq!((orders(&plan) == [Order::Chain], pool.read().unwrap()), (is_chain, expected));
    }
    let (mut batch, mut expected) = (Batch::new(), pool.read().unwrap());
    for at in [0, 2 * N] {
        batch.push(step(&next, (&pool, at), (&between, at + 3))).unwrap();
        batch.push(step(&next, (&between, at + 3), (&pool, at))).unwrap();
        (0..2).for_each(|_| on_host(&mut expected, at, at));
    }
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert_eq!((orders(&plan), plan.unstored().len()), (vec![Order::Chain; 2], 1));
    assert_eq!(pool.read().unwrap(), expected);
}

#[test]
fn a_constant_argument_waits_only_for_its_range_and_a_solo_copy_keeps_the_rest() {
    let (engine, _watchdog) = engine();
    let [next, looked_up] = kernels(&engine, CODE, ["next", "looked_up"]);
    // A slice that starts here can be no sub-buffer.
    let pool = engine.buffer_from(&counting(1 + 4 * N)).unwrap().slice(1..).unwrap();
    for (read, strategy, launches) in
        [(2 * N, Strategy::Stitched, 1), (N, Strategy::Stitched, 2), (N, Strategy::Separate, 2)]
    {
        let (mut batch, mut expected) = (Batch::new(), pool.read().unwrap());
        for (kernel, from, to) in [(&next, 0, N), (&looked_up, read, 3 * N)] {
            batch.push(step(kernel, (&pool, from), (&pool, to))).unwrap();
            on_host(&mut expected, from, to);
        }
        let mut plan = engine.plan_with(&batch, strategy).unwrap();
        run(&mut plan);
        assert_eq!((plan.launches(), pool.read().unwrap()), (launches, expected));
    }
}

#[test]
fn a_promise_that_the_source_refutes_is_ignored_until_it_holds_again() {
    let (engine, _watchdog) = engine();
    let [kernel] = kernels(&engine, CODE, ["step"]);
    let [pool, other] = [(); 2].map(|()| engine.buffer_from(&counting(4 * N)).unwrap());
    let record = |from: usize| {
        let mut batch = Batch::new();
        batch.push(step(&kernel, (&pool, 0), (&pool, N))).unwrap();
        let second = kernel.task(32).arg(piece(&pool, 2 * N)).arg(from).arg(piece(&pool, 3 * N)).arg(3 * N).arg(N);
        (batch.push(second).unwrap(), batch)
    };
    let check = |plan: &mut Plan, pool: &Buffer<i32>, from: usize, waits_and_warnings: (usize, usize)| {
        let mut expected = counting(4 * N);
        pool.write(&expected).unwrap();
        on_host(&mut expected, 0, N);
        on_host(&mut expected, from, 3 * N);
        run(plan);
        assert_eq!(
            ((waits(plan), plan.explain().warnings.len()), pool.read().unwrap()),
            (waits_and_warnings, expected)
        );
    };
    let (second, batch) = record(2 * N);
    let mut plan = engine.plan_with(&batch, Strategy::Waves).unwrap();
    check(&mut plan, &pool, 2 * N, (0, 0));
    // It differs only in a scalar, and must not get the first one's schedule.
    check(&mut engine.plan_with(&record(N).1, Strategy::Waves).unwrap(), &pool, N, (1, 1));

    plan.set_arg(second, "from", 2 * N - 1).unwrap();
    check(&mut plan, &pool, 2 * N - 1, (1, 1));
    assert_contains(&plan.explain().warnings[0], &["task 1", "reads element 39", "`x`", "40..60", "<test>:2"]);
    assert_eq!(checked(&engine, &plan.batch()).differences[0].kind, DifferenceKind::OutsidePromise);
    plan.set_arg(second, "from", 2 * N).unwrap();
    check(&mut plan, &pool, 2 * N, (0, 0));
    plan.set_arg(second, "from", N).unwrap();
    plan.set_arg(second, "x", piece(&pool, N).access(Access::Read)).unwrap();
    check(&mut plan, &pool, N, (1, 0));
    plan.swap(&pool, &other).unwrap();
    check(&mut plan, &other, N, (1, 0));
}

#[test]
fn a_range_counts_a_callers_own_elements_and_is_checked_against_a_new_range() {
    let (engine, queue, _watchdog) = embedded(true);
    let [quads] = kernels(&engine, CODE, ["quads"]);
    let pool = own_buffer(&queue, &[Int4::splat(-1); 8]);
    let mut batch = Batch::new();
    let [first, _] =
        [0, 4].map(|at| batch.push(quads.task(4).arg(Arg::from(&pool).touches(at..at + 4)).arg(at)).unwrap());
    let mut plan = engine.plan_with(&batch, Strategy::Waves).unwrap();
    assert_eq!((waits(&plan), plan.explain().warnings.len()), (0, 0));
    plan.set_range(first, 5).unwrap();
    plan.update().unwrap();
    assert_eq!((waits(&plan), plan.explain().warnings.len()), (1, 1));
}

#[test]
fn verify_finds_a_stray_write_that_no_result_shows() {
    let (engine, _watchdog) = engine();
    let [scatter] = kernels(&engine, CODE, ["scatter"]);
    let (pool, places) = (engine.buffer::<i32>(4 * N).unwrap(), engine.buffer_from(&[N as i32, 47]).unwrap());
    pool.set_name("pool");
    let with_promise = |end: usize| {
        let mut batch = Batch::new();
        batch.push(engine.fill(&pool, 5)).unwrap();
        batch.push(scatter.task(1).arg(&places).arg(piece(&pool, N)).arg(6)).unwrap();
        batch.push(scatter.task(2).arg(&places).arg(Arg::from(&pool).touches(N..end)).arg(7)).unwrap();
        batch.push(engine.fill(&pool, 0)).unwrap();
        checked(&engine, &batch)
    };
    assert!(with_promise(48).equal);
    let verification = with_promise(47);
    let [found] = &verification.differences[..] else { panic!("{verification}") };
    assert_eq!((found.kind, found.task, found.index), (DifferenceKind::OutsidePromise, Some(2), 47));
    assert_contains(&found.message, &["task 2", "writes element 47 of `pool` through `y`", "20..47"]);
}

#[test]
fn a_promise_must_be_of_a_kernels_buffer_and_lie_within_it() {
    let (engine, _watchdog) = engine();
    let [scatter] = kernels(&engine, CODE, ["scatter"]);
    let pool = engine.buffer::<i32>(8).unwrap();
    let mut batch = Batch::new();
    for (y, value, words) in [
        (Arg::from(pool.slice(4..).unwrap()).touches(2..5), Arg::from(0), ["`y`", "2..5", "4 elements"]),
        (Arg::from(&pool).touches(9..), Arg::from(0), ["`y`", "`touches`", "8 elements"]),
        (Arg::from(&pool).touches(..=usize::MAX), Arg::from(0), ["`y`", "`touches`", "8 elements"]),
        (Arg::null().touches(..), Arg::from(0), ["`y`", "`touches`", "null"]),
        (Arg::from(&pool), Arg::from(0).touches(..), ["`value`", "`touches`", "only a buffer"]),
    ] {
        assert_contains(&batch.push(scatter.task(1).arg(&pool).arg(y).arg(value)).unwrap_err().to_string(), &words);
    }
    let fill = batch.push(engine.fill(&pool, 1)).unwrap();
    let refused = engine.plan(&batch).unwrap().set_arg(fill, "to", Arg::from(&pool).touches(..4)).unwrap_err();
    assert_contains(&refused.to_string(), &["a fill or a copy cannot have `touches`"]);
}

#[test]
fn tasks_at_disjoint_offsets_need_no_promise_and_follow_a_new_offset() {
    let (engine, _watchdog) = engine();
    let code = "kernel void step(global uint *pool, uint at, uint by) { pool += at; pool[get_global_id(0)] = 3 * pool[get_global_id(0)] + by; }";
    let ([step], pool) = (kernels(&engine, code, ["step"]), engine.buffer::<u32>(64 * 32).unwrap());
    for (stride, launches) in [(0, 64), (32, 1), (31, 64)] {
        let (mut batch, mut offsets) = (Batch::new(), Vec::from_iter((0..64).map(|task| task * stride)));
        let ids = Vec::from_iter(
            (0..64).map(|task| batch.push(step.task(32).arg(&pool).arg(offsets[task]).arg(task)).unwrap()),
        );
        let mut plan = engine.plan_with(&batch, Strategy::Waves).unwrap();
        assert_eq!(plan.launches(), launches);
        let mut expected = pool.read().unwrap();
        for moved in [0, 1] {
            offsets[9] += moved;
            plan.set_arg(ids[9], "at", offsets[9]).unwrap();
            run(&mut plan);
            for (task, &at) in offsets.iter().enumerate() {
                expected[at..at + 32]
                    .iter_mut()
                    .for_each(|value| *value = value.wrapping_mul(3).wrapping_add(task as u32));
            }
            assert_eq!(pool.read().unwrap(), expected);
        }
        assert!(stride != 32 || plan.launches() == 2, "{}", plan.explain());
    }
}
