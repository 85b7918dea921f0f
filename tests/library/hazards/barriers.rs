//! Barriers that some work-items of a group skip.

use uberkernel::{Arg, Batch, Buffer, Engine, Kernel, Plan, Repeat, Source, Strategy};

use crate::ADD;
use crate::support::{engine, run};

/// Each buffer has room for all items, since a CPU may let the first item of a group decide for the rest.
const PRELUDE: &str = "#define WAIT barrier(CLK_LOCAL_MEM_FENCE)
#define MIX s[l] = from[i]; WAIT; int v = s[l ^ 1] * 3 + s[0]; WAIT; s[l] = v; WAIT; to[i] = (s[l ^ 2] + s[1]) % 1000;
void mix_below(global int *to, global const int *from, local int *s, int i, int l, int n) { if (i >= n) return; MIX }";
const BODIES: [&str; 5] = [
    "if (i >= n) return; MIX",
    "if (i < n) { MIX }",
    "mix_below(to, from, s, i, l, n);",
    "for (int round = 0; round < 2; round++) { if (i >= n) return; MIX WAIT; }",
    "if (i >= n || from[i] < 0) return; MIX",
];

fn mixers(engine: &Engine) -> (Kernel, Vec<Kernel>) {
    let kernel = |(number, body)| {
        format!(
            "\nkernel void k{number}(global int *to, global const int *from, int n) {{
                local int s[128]; int i = get_global_id(0), l = get_local_id(0); {body} }}"
        )
    };
    let code = format!("{PRELUDE}{}{ADD}", String::from_iter(BODIES.iter().enumerate().map(kernel)));
    let module = engine.register(Source::code(code)).unwrap();
    (
        module.kernel("add").unwrap(),
        (0..BODIES.len()).map(|number| module.kernel(&format!("k{number}")).unwrap()).collect(),
    )
}

/// Three rounds back and forth with each kernel, in a loop that ends on data or one after another.
fn outcome(
    engine: &Engine,
    (add, mixers): &(Kernel, Vec<Kernel>),
    [items, n]: [usize; 2],
    is_loop: bool,
    strategy: Strategy,
) -> (Plan, Vec<i32>) {
    let a: Buffer<i32> = engine.buffer_from(&Vec::from_iter((0..items as i32).map(|i| i % 97))).unwrap();
    let (b, left, mut batch) = (engine.buffer::<i32>(items).unwrap(), engine.buffer_from(&[3]).unwrap(), Batch::new());
    let round = |batch: &mut Batch| {
        for (mixer, (to, from)) in mixers.iter().flat_map(|mixer| [(mixer, (&b, &a)), (mixer, (&a, &b))]) {
            batch.push(mixer.task(items).local(128).arg(to).arg(from).arg(n as i32))?;
        }
        batch.push(add.task(1).arg(&left).arg(&left).arg(-1))
    };
    match is_loop {
        true => drop(batch.repeat(Repeat::times(5).while_set(&left), round).unwrap()),
        false => (0..3).for_each(|_| _ = round(&mut batch).unwrap()),
    }
    let mut plan = engine.plan_with(&batch, strategy).unwrap();
    run(&mut plan);
    (plan, a.read().unwrap()[..n].to_vec())
}

#[test]
fn skipped_barriers_give_what_a_launch_of_their_own_does() {
    let (engine, _watchdog) = engine();
    let kernels = mixers(&engine);
    for (sizes, is_loop) in
        [([128, 72], false), ([16_384, 16_328], false), ([256, 200], true), ([16_384, 16_328], true)]
    {
        let (_, expected) = outcome(&engine, &kernels, sizes, is_loop, Strategy::Separate);
        for strategy in [Strategy::Stitched, Strategy::Pipelines, Strategy::Waves, Strategy::Auto] {
            let (plan, values) = outcome(&engine, &kernels, sizes, is_loop, strategy);
            assert!(values == expected, "{strategy} {sizes:?}\n{}", plan.explain());
        }
    }
}

#[test]
fn a_guard_between_groups_costs_no_launch() {
    let (engine, _watchdog) = engine();
    let mut kernels = mixers(&engine);
    // The last one's guard also depends on data.
    kernels.1.pop();
    let (_, expected) = outcome(&engine, &kernels, [512, 384], true, Strategy::Separate);
    let (plan, values) = outcome(&engine, &kernels, [512, 384], true, Strategy::Stitched);
    assert!(values == expected && plan.launches() == 1, "{}", plan.explain());
}

/// A histogram and a serial scan, as in a radix sort. One condition stands both before and straight after a barrier.
const COUNT_AND_SCAN: &str = "
kernel void count(global const int *keys, global int *counts, global int *last, local int *tally) {
    const uint l = get_local_id(0);
    if (l < 16) tally[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) < 96) atomic_inc(tally + keys[get_global_id(0)] % 16);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l < 16) {
        counts[16 * get_group_id(0) + l] += tally[l];
        if (get_group_id(0) == get_num_groups(0) - 1) last[l] = tally[l];
    }
}
kernel void scan(global const int *counts, global int *last) {
    int sum = 0;
    for (uint i = 0; i < 16; i++) {
        const int count = last[i] + counts[i];
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        last[i] = sum;
        sum += count;
    }
}";

#[test]
fn a_branch_straight_after_a_barrier_and_a_group_of_one_are_right() {
    let (engine, _watchdog) = engine();
    let source = Source::code(COUNT_AND_SCAN);
    let module = engine.register(source).unwrap();
    let [count, scan] = ["count", "scan"].map(|name| module.kernel(name).unwrap());
    let keys = engine.buffer_from(&Vec::from_iter(0..128)).unwrap();
    for strategy in [Strategy::Waves, Strategy::Pipelines, Strategy::Stitched] {
        let ([counts, last], mut batch) = ([(); 2].map(|()| engine.buffer::<i32>(16).unwrap()), Batch::new());
        for _ in 0..2 {
            batch.push(count.task(128).local(128).arg(&keys).arg(&counts).arg(&last).arg(Arg::local(64))).unwrap();
        }
        batch.push(scan.task(1).local(1).arg(&counts).arg(&last)).unwrap();
        run(&mut engine.plan_with(&batch, strategy).unwrap());
        assert_eq!(last.read().unwrap(), Vec::from_iter((0..16).map(|bin| 18 * bin)), "{strategy}");
    }
}
