//! Which ways to write an index make a chain, and which leave a temporary unstored.

use std::sync::Arc;

use crate::schedule::{Problem, Schedule, Strategy};
use crate::source::analyse_text;
use crate::work::{Argument, By, Case, Forbidden, Id, NdRange, Profile, Resource, Span, Task, Touch, Work};

const LINE: [u64; 3] = [1024, 1, 1];
const BLOCK: [u64; 3] = [32, 8, 4];
const OWN: &str = "y[get_global_id(0)] = x[get_global_id(0)];";
const HELPERS: &str = "size_t id(void) { return get_global_id(0); }
    float get(global const float *from, int at) { return from[at]; }
    typedef struct { float a, b; } pair;";

#[derive(Debug, PartialEq)]
enum Outcome {
    Apart,
    Chained,
    Unstored,
}

use Outcome::*;

/// Of two kernels `(x, y, n, k)`, where the first's `y` is a temporary and the second's `x`. `n` is 1000 and `k` is 8.
fn outcome(fused_kernels: [&str; 2], global: [u64; 3]) -> Outcome {
    let kernel = |name, fused_kernel| {
        format!("kernel void {name}(global const float *x, global float *y, int n, int k) {{ {fused_kernel} }}")
    };
    let unit =
        analyse_text([HELPERS, &kernel("a", fused_kernels[0]), &kernel("b", fused_kernels[1])].join("\n").as_bytes())
            .unwrap();
    let cases: By<Case> = unit.kernels.into_iter().map(|kernel| Case::light(Arc::new(kernel))).collect();
    let (mut work, bytes) = (Work::default(), 1 << 20);
    let resources = [false, true, false].map(|is_temporary| {
        let base = bytes * work.resources().len() as u64;
        work.push_resource(Resource {
            root: Id::new(0),
            base,
            bytes,
            forbidden: Forbidden::empty(),
            is_temporary,
            is_in_arena: false,
        })
    });
    for (case, pair) in cases.ids().zip(resources.windows(2)) {
        let start = work.checkpoint();
        for (&resource, touch) in pair.iter().zip([Touch::Read, Touch::Write]) {
            work.push_argument(Argument::Global(Span::new(resource, touch, 0, bytes)));
        }
        for scalar in [1000i32, 8] {
            let value = work.push_value(&scalar.to_ne_bytes()).unwrap();
            work.push_argument(Argument::Value(value));
        }
        let range =
            NdRange { global, offset: [0; 3], local: Some([16, 1, 1]), dimensions: if global == LINE { 1 } else { 3 } };
        work.push_task(Task::new(case, range), start);
    }
    let schedule =
        Schedule::new(Problem { work: &work, cases: &cases, profile: &Profile::portable(), strategy: Strategy::Auto })
            .unwrap();
    match (schedule.fusion().has_chains(), schedule.fusion().unstored.len()) {
        (false, _) => Apart,
        (true, 0) => Chained,
        _ => Unstored,
    }
}

#[test]
fn readers_of_their_own_element() {
    for reader in [
        "int i = get_global_id(0); if (i < n) y[i] = x[i];",
        "uint i = id(); if (i >= n) return; y[n - i] = get(x, i);",
        "const int i = get_group_id(0) * get_local_size(0) + get_local_id(0); y[i] = i < n ? *(x + i) : 0;",
        "x += id(); y[id()] = *x * x[0];",
        "y[id()] = x[id() + k - 8];",
        "y[id()] = *(global const float *)((global const char *)x + 4 * id() + k / 2 - 4);",
        "if (k < 8) y[id()] = x[0]; else y[id()] = x[id()];",
        "float sum = 0; for (int j = 0; j < n; j++) sum += x[id()] * j; y[id()] = sum;",
        "for (int i = id(); i < n; i += get_global_size(0)) y[i] = x[i];",
        "int i = id(); y[id()] = x[i++];",
        "int i = id(); y[i] = i < n && x[i] > 0.1f;",
        "int2 at; at.x = id(); at.y = k; y[id()] = x[at.x + at.y - 8];",
    ] {
        assert_eq!(outcome([OWN, reader], LINE), Unstored, "{reader}");
    }
}

#[test]
fn near_misses() {
    for reader in [
        "y[id()] = x[id() + 1];",
        "y[id()] = x[id() + k];",
        "y[id()] = x[id()] + x[0];",
        "y[id()] = x[1023 - id()];",
        "y[id()] = x[id() / 2];",
        "y[id()] = x[id() % n];",
        "y[id()] = x[(uchar)id()];",
        "y[id()] = x[get_local_id(0)];",
        "y[id()] = x[get_group_id(0) * k + get_local_id(0)];",
        "y[id()] = x[(int)x[id()]];",
        "y[id()] = ((global const short *)x)[id()];",
        "y[id()] = ((global const float2 *)x)[id()].x;",
        "y[id()] = vload2(0, x + id()).x;",
        "int i = id(); if (x[i] > 0) i++; y[id()] = x[i];",
        "int i = id(), *p = &i; *p += 1; y[id()] = x[i];",
        "int i = id(); for (int j = 0; j < 2; j++) y[id()] = x[i++];",
        "int i = id(); switch (k) { case 8: i++; default: y[id()] = x[i]; }",
        "int i = id(); again: y[id()] = x[i++]; if (i < 5) goto again;",
        "global const float *both[1] = {x}; y[id()] = both[0][id() + 1];",
        "y[id()] = x[id()] + atomic_add((global int *)x + id(), 0);",
        "y[id()] = (id() < 5000 || (int4)x[1023 - id()]).x;",
        "y[id()] = x[id()]; barrier(CLK_GLOBAL_MEM_FENCE);",
    ] {
        assert_eq!(outcome([OWN, reader], LINE), Apart, "{reader}");
    }
}

#[test]
fn chains_whose_temporary_needs_memory() {
    for reader in [
        "if (x) y[id()] = x[id()];",
        "y[id()] = get(x, id()) + get(y, id());",
        "y[id()] = ((global const int *)x)[id()];",
    ] {
        assert_eq!(outcome([OWN, reader], LINE), Chained, "{reader}");
    }
    let pairs = "((global pair *)y)[id()] = ((global const pair *)x)[id()];";
    assert_eq!(outcome([pairs; 2], LINE), Chained);
}

#[test]
fn several_elements_an_item() {
    let channels = "int i = 4 * id(); y[i] = x[i + 2]; y[i + 1] = x[i + 1]; y[i + 2] = x[i]; y[i + 3] = 1;";
    for (reader, expected) in [
        (channels, Unstored),
        ("y[id()] = ((global const float4 *)x)[id()].z;", Unstored),
        ("vstore2(vload4(id(), x).xy + vload2(2 * id() + 1, x), id(), y);", Unstored),
        ("for (int c = 0; c < 4; c++) y[4 * id() + c] = x[4 * id() + c];", Chained),
        ("y[id()] = x[4 * id() + 4];", Apart),
        ("y[id()] = vload3(id(), x).x;", Apart),
    ] {
        assert_eq!(outcome([channels, reader], LINE), expected, "{reader}");
    }
}

#[test]
fn rows_and_planes() {
    let at = |index: &str| {
        format!("int u = get_global_id(0), v = get_global_id(1), w = get_global_id(2); y[{index}] = x[{index}];")
    };
    let (dense, narrow) = (at("(w * k + v) * 32 + u"), at("(w * k + v) * 31 + u"));
    assert_eq!(outcome([&dense, &at("u + get_global_size(0) * mad24(w, k, v)")], BLOCK), Unstored);
    assert_eq!(outcome([&dense, &at("(w * 32 + u) * k + v")], BLOCK), Apart);
    assert_eq!(outcome([&narrow, &narrow], BLOCK), Apart);
    for guard in [
        "get_global_id(0) >= 31",
        "(get_global_id(0) >= 31) | (get_global_id(1) >= k)",
        "any((int2)(get_global_id(0), get_global_id(1)) >= (int2)(31, k))",
        "!all((int2)(get_global_id(0), get_global_id(1)) < 31)",
    ] {
        let guarded = format!("if ({guard}) return; {narrow}");
        assert_eq!(outcome([&guarded, &guarded], BLOCK), Unstored, "{guard}");
    }
}

#[test]
fn stride_loops() {
    let over =
        |step: &str, fused_kernel: &str| format!("for (size_t i = id(); i < 5 * n; i += {step}) {{ {fused_kernel} }}");
    let plain = over("get_global_size(0)", "y[i] = x[i];");
    assert_eq!(outcome([&plain, &over("get_local_size(0) * get_num_groups(0)", "y[i] += x[i];")], LINE), Unstored);
    assert_eq!(outcome([&plain, &over("get_global_size(0)", "y[id()] += x[i];")], LINE), Chained);
    assert_eq!(outcome([&plain, &plain.replace("i +=", "i = i +")], LINE), Unstored);
    let planes = "for (int i = id(); i < 1024; i += get_global_size(0)) for (int c = 0; c < 3; c++) y[c * 1024 + i] = x[c * 1024 + i];";
    assert_eq!(outcome([planes; 2], LINE), Chained);
    assert_eq!(outcome([&plain, &over("get_global_size(0)", "if (id() == 0) y[0] += x[i];")], LINE), Chained);
    assert_eq!(outcome([&plain, &over("n", "y[i] = x[i];")], LINE), Apart);
    assert_eq!(outcome([&plain, &over("get_global_size(0)", "y[i] = x[i + 1];")], LINE), Apart);
}
