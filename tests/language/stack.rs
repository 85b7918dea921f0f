//! Kernels that would overflow a CPU runtime's stack in the large groups of a neighbour.

use uberkernel::{Batch, Engine, Source, Strategy};

use crate::{on_device, register};

const CODE: &str = r#"
#define ID get_global_id(0)
#define WAIT barrier(CLK_LOCAL_MEM_FENCE);
#define FIVE(code) code code code code code
#define NEXT(seed) seed = seed * 1664525u + 1013904223u
typedef struct { uint words[512]; } block;
uint churn(uint seed) {
    uint words[512];
    for (int at = 0; at < 512; at++) words[at] = NEXT(seed);
    return words[seed >> 23];
}
uint five_churns(uint seed) { FIVE(seed = churn(seed);) return seed; }
block filled(uint seed) {
    block result;
    for (int at = 0; at < 512; at++) result.words[at] = NEXT(seed);
    return result;
}
uint swapped(block copy, uint seed) { copy.words[seed & 511] = 1; return copy.words[seed >> 23] + seed * 3; }

kernel void nested(global uint *x) { uint seed = ID; FIVE(seed = five_churns(seed);) x[ID] = seed; }
kernel void returned(global uint *x) { uint seed = ID; FIVE(FIVE(seed = filled(seed).words[seed & 511];)) x[ID] = seed; }
kernel void by_value(global uint *x) {
    uint seed = ID;
    block mine = filled(seed);
    FIVE(FIVE(seed = swapped(mine, seed);))
    x[ID] = seed;
}
kernel void carried(global uint *x) {
    ulong16 v = (ulong16)(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16) * (ID + 1);
    #pragma unroll
    for (int round = 0; round < 80; round++) { v = v * 3 + v.s123456789abcdef0; x[ID] += v.s0; WAIT }
}
kernel void mirror(global uint *x) {
    local uint ids[1024];
    ids[get_local_id(0)] = ID;
    WAIT
    x[ID] = ids[get_local_size(0) - 1 - get_local_id(0)];
}
"#;

fn beside_large_groups(name: &str, engine: &Engine) {
    let module = register(engine, Source::code(CODE));
    let (hungry, mirror) = (module.kernel(name).unwrap(), module.kernel("mirror").unwrap());
    let group = engine.device().max_group_size.min(1024) as usize;
    let results = [Strategy::Separate, Strategy::Stitched].map(|strategy| {
        let buffers = [(); 3].map(|()| engine.buffer_from(&vec![0u32; group]).unwrap());
        let mut batch = Batch::new();
        batch.push(hungry.task(32).arg(&buffers[0])).unwrap();
        batch.push(hungry.task(32).arg(&buffers[1])).unwrap();
        batch.push(mirror.task(group).local(group).arg(&buffers[2])).unwrap();
        let mut plan = engine.plan_with(&batch, strategy).unwrap();
        // SAFETY: each item touches its own element.
        unsafe { plan.run().unwrap() };
        assert!(strategy == Strategy::Separate || plan.launches() <= 2, "{:?}", plan.solo());
        buffers.map(|buffer| buffer.read().unwrap())
    });
    assert_eq!(results[0], results[1]);
    assert!(results[1][0][..32].iter().all(|&word| word != 0));
    assert!(results[1][2].iter().copied().eq((0..group as u32).rev()));
}

#[test]
fn helpers_inlined_many_times() {
    on_device(|engine| beside_large_groups("nested", engine));
}

#[test]
fn structs_copied_many_times() {
    on_device(|engine| beside_large_groups("returned", engine));
    on_device(|engine| beside_large_groups("by_value", engine));
}

#[test]
fn values_that_outlive_many_barriers() {
    on_device(|engine| beside_large_groups("carried", engine));
}
