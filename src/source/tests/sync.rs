//! Loops that wait on memory, barriers that some work-items skip, and work-items in lockstep.

use super::kernel;
use crate::source::{KernelInfo, Uses};

const PRELUDE: &str = "#define WAIT barrier(CLK_LOCAL_MEM_FENCE)
    typedef struct { volatile int flag; int sum; } status; typedef union { uint u; float f; } both;
    int peek(global int *p) { return atomic_or(p, 0); }
    bool is_set(volatile int *generic_pointer) { return *generic_pointer != 0; }
    bool tries(global int *p, int old) { return atomic_cmpxchg(p, old, old * 2) == old; }
    float add(volatile global float *to, float by) {
        both seen, expected, next;
        seen.f = *to;
        do {
            expected.f = seen.f;
            next.f = expected.f + by;
            seen.u = atomic_cmpxchg((volatile global uint *)to, expected.u, next.u);
        } while (seen.u != expected.u);
        return seen.f;
    }
    void meet(int i, int n) { if (i >= n) return; WAIT; }
    int first_above(global int *x, int i) { for (;; i++) if (x[i] > 0) return i; }
    __attribute__((overloadable)) void sync(int i) { if (i) WAIT; }
    __attribute__((overloadable)) void sync(float f) { if (f > 0) WAIT; }";

fn with_body(body: &str) -> KernelInfo {
    kernel(&format!(
        "{PRELUDE} kernel void k(global int *x, volatile global int *v, global status *s, global atomic_int *a, int n) {{
            int i = get_global_id(0), l = get_local_id(0), g = get_group_id(0), old, seen; local int shared; {body} }}"
    ))
}

fn assert_all(uses: Uses, expected: bool, bodies: &[&str]) {
    let wrong: Vec<_> = bodies.iter().filter(|body| with_body(body).uses.contains(uses) != expected).collect();
    assert!(wrong.is_empty(), "{uses:?} should be {expected} for {wrong:#?}");
}

#[test]
fn loops_that_wait_for_another_group() {
    let bodies = [
        "while (atomic_or(x, 0) < n) {}",
        "while (atomic_add(x, 0) < n);",
        "int zero = 0; while (atomic_add(x, zero) < n);",
        "while (atomic_load_explicit(a, memory_order_acquire) != n);",
        "while (v[g - 1] == 0);",
        "while (*(volatile global int *)x == 0);",
        "while (!s[g - 1].flag);",
        "while (!is_set(x));",
        "do seen = v[0]; while (seen < n);",
        "for (;;) { if (peek(x) == n) break; }",
        "for (;;) { if (peek(x) == n) return; }",
        "bool done = false; while (!done) { if (peek(x) == n) done = true; }",
        "for (int tries = 0; tries < 100000 && !v[0]; tries++);",
        "do { seen = 1; for (int j = 0; j < n; j++) seen &= v[j]; } while (!seen);",
        "do { if (l == 0) shared = peek(x); WAIT; seen = shared; WAIT; } while (seen < n);",
        "for (int j = g - 1; j >= 0;) { int f = v[j]; if (f == 2) break; if (f == 1) j--; }",
        "again: if (v[0] == 0) goto again;",
        "while (({ int now = v[0]; now; }) == 0);",
        "while (1) { switch (v[0]) { case 1: return; default: break; } }",
        "while (atomic_cmpxchg(x, g, g + 1) != g);",
        "while (atomic_xchg(x, 1));",
        "old = 0; do old = atomic_cmpxchg(x, old, old); while (old != n);",
        "do old = v[0]; while (old == 0 || atomic_cmpxchg(v, old, old - 1) != old);",
        "do old = 0; while (!atomic_compare_exchange_strong(a, &old, 1));",
        "while (add((global float *)x, 0) < n);",
        "while (x[0] < n) mem_fence(CLK_GLOBAL_MEM_FENCE);",
        "while (x[0] < n) barrier(CLK_GLOBAL_MEM_FENCE);",
    ];
    assert_all(Uses::WAITS, true, &bodies);
    let obstacle = with_body(bodies[0]).obstacle.unwrap();
    assert!(obstacle.contains("wait for another work-group") && obstacle.contains("source.cl:"), "{obstacle}");
}

#[test]
fn loops_that_make_their_own_progress() {
    let bodies = [
        "add((global float *)x, 1);",
        "for (int j = 0; j < n; j++) add((global float *)x + j, x[j]);",
        "do old = v[0]; while (atomic_cmpxchg(v, old, old * 2) != old);",
        "do old = x[0]; while (!tries(x, old));",
        "old = x[0]; while ((seen = atomic_cmpxchg(x, old, old * 2)) != old) old = seen;",
        "old = v[0]; while (old < n && (seen = atomic_cmpxchg(v, old, n)) != old) old = seen;",
        "for (;;) { old = v[0]; if (old >= n) break; if (atomic_cmpxchg(v, old, n) == old) break; }",
        "old = atomic_load(a); while (!atomic_compare_exchange_weak(a, &old, old * 2));",
        "old = n; while ((old = atomic_xchg(x, atomic_xchg(x, 0) + old)) != 0);",
        "for (int slot = i; atomic_cmpxchg(x + slot, 0, i) != 0; slot = (slot + 1) % n);",
        "while ((i = atomic_inc(x)) < n) x[1 + i] = i;",
        "for (;;) { if (l == 0) shared = atomic_add(x, 64); WAIT; if (shared >= n) break; WAIT; }",
        "for (int j = 0; j < n; j++) x[j] = v[j] + atomic_max(x, j);",
        "seen = v[0]; for (int j = 0; j < seen; j++) x[j] = 0;",
        "do { if (v[0]) break; x[i] = 1; } while (0);",
        "volatile local int *flag = &shared; do { *flag = 0; WAIT; if (x[i]-- > 0) *flag = 1; WAIT; } while (*flag);",
        "for (int j = x[g]; j < x[g + 1]; j++) WAIT;",
        "while (x[i] > 1) { x[i] /= 2; mem_fence(CLK_GLOBAL_MEM_FENCE); }",
        "if (i >= n) goto end; atomic_add(x, i); end:;",
    ];
    assert_all(Uses::WAITS, false, &bodies);
}

#[test]
fn barriers_that_some_items_may_skip() {
    let bodies = [
        "if (i >= n) return; WAIT;",
        "if (i < n) { WAIT; }",
        "if (i < n) x[i] = 0; else WAIT;",
        "meet(i, n);",
        "for (int j = 0; j < n; j++) { WAIT; if (j == l) return; }",
        "for (int j = 0; j < n; j++) { WAIT; if (x[i] == j) break; }",
        "for (int j = 0; j < n; j++) { if (j == l) continue; WAIT; }",
        "for (int j = 0; j < 4; j++) if (x[i] == j) return; WAIT;",
        "for (int j = l; j < n; j += 64) WAIT;",
        "seen = 1; if (l == 0) seen = 0; if (seen) WAIT;",
        "for (seen = 0; seen < l; seen++); if (seen) WAIT;",
        "if (first_above(x, i) > n) return; WAIT;",
        "switch (l) { case 0: return; } WAIT;",
        "l && (WAIT, 1);",
        "int own[1]; own[0] = l; if (own[0]) WAIT;",
        "int *p = &seen; seen = 0; *p = l; if (seen) WAIT;",
        "if (atomic_inc(x) > n) return; WAIT;",
        "if (i >= n) goto end; WAIT; end:;",
        "sync(l);",
        "if (i < n) work_group_reduce_add(1);",
    ];
    assert_all(Uses::DIVERGENT_BARRIERS, true, &bodies);
}

#[test]
fn barriers_that_whole_groups_reach() {
    let bodies = [
        "if (i < n) shared = x[i]; WAIT; if (l > 0) return; x[g] = shared;",
        "if (g >= n || x[g] == 0) return; WAIT;",
        "for (int step = get_local_size(0) / 2; step > 0; step >>= 1) { if (l < step) shared++; WAIT; }",
        "for (i = l; i < n; i += 64) x[i] = 0; for (i = 0; i < n; i++) WAIT;",
        "for (int j = 0; j < n; j++) { WAIT; if (j == l) continue; x[i]++; }",
        "for (int j = 0; j < n; j++) { for (int m = 0; m < n; m++) if (x[i + m]) break; WAIT; }",
        "x[i] = first_above(x, i); meet(g, n); sync(n);",
        "if (l == 0) shared = x[i]; WAIT; if (shared) return; WAIT;",
        "switch (l) { case 0: x[0] = 1; break; default: break; } WAIT;",
        "while (work_group_any(x[i]-- > 0)) WAIT;",
    ];
    assert_all(Uses::DIVERGENT_BARRIERS, false, &bodies);
}

#[test]
fn items_that_talk_through_memory_keep_their_groups() {
    let talking = [
        "if (l == 0) v[g] = 1; x[i] = v[g];",
        "if (l == 0) x[g] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); x[n + i] = x[g];",
        "if (l == 0) atomic_xchg(x + g, 1); x[n + i] = peek(x + g);",
        "s[i].flag = 1;",
    ];
    assert_all(Uses::LOCKSTEP, true, &talking);
    assert_all(
        Uses::LOCKSTEP,
        false,
        &["atomic_add(&v[i], 1);", "add((global float *)x, 1);", "volatile int own = l; x[i] = own;"],
    );
}

#[test]
fn a_reduction_with_no_barriers_runs_solo_unless_it_is_volatile() {
    for (body, races) in [
        ("if (l < 2) t[l] = max(t[l], t[l + 2]); if (l < 1) t[l] = max(t[l], t[l + 1]);", true),
        ("for (int k = 16; k; k /= 2) if (l < k) t[l] += t[l + k];", true),
        ("for (int k = 16; k; k /= 2) { if (l < k) t[l] += t[l + k]; WAIT; }", false),
        ("for (int k = 16; k; k /= 2) { WAIT; if (l < k) t[l] += t[l + k]; }", false),
        ("if (l < 2) t[l] += t[l + 2]; WAIT; if (l < 1) t[l] += t[l + 1];", false),
        ("volatile local int *w = t; w[l] += w[l + 2]; w[l] += w[l + 1];", false),
        ("if (l == 0) for (int k = 1; k < 64; k++) t[0] += t[k];", false),
    ] {
        let obstacle = with_body(&format!("local int t[64]; t[l] = x[i]; WAIT; {body} x[i] = t[0];")).obstacle;
        assert_eq!(obstacle.is_some_and(|why| why.contains("reduction")), races, "{body}");
    }
}
