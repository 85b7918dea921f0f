//! Attributes and pragmas mean the same once stitched.

use uberkernel::Source;

use crate::{case, check, on_device, optional_case, register};

const ATTRIBUTES: &str = r#"
#define ID ((int)get_global_id(0))
int inner(void) __attribute__((__const__));
int inner(void) { return ID; }
__attribute__((const, OUT_OF_LINE)) int outer(int by) { return inner() * by; }
int __attribute__((pure, OUT_OF_LINE)) group(void) { return get_group_id(0); }
kernel void promises(global int *out) { out[ID] = outer(10) + group(); }

__attribute__((nonnull(2), noinline)) int either(global int *maybe, global int *surely) { return maybe ? -1 : ID; }
__attribute__((alloc_size(1), returns_nonnull)) global int *own(int bytes, global int *all) { return all + ID; }
kernel void positions(global int *out) { *own(4, out) = either(0, out); }

#pragma clang attribute push(__attribute__((overloadable)), apply_to = function)
int kind(int x) { return ID; }
int kind(float x) { return 100; }
#pragma clang attribute pop
kernel void applied(global int *out) { out[ID] = kind(1) + kind(1.0f); }

kernel __attribute__((noinline)) void not_inlined(global int *out) {
    local int tile[4] __attribute__((aligned(64), unused));
    tile[get_local_id(0)] = ID;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = tile[3 - get_local_id(0)];
}

#if __clang_major__ >= 17
[[gnu::const, gnu::OUT_OF_LINE]] int bracketed(void) { return ID; }
kernel void brackets(global int *out) { [[maybe_unused]] int spare; out[ID] = bracketed(); }
#endif

__attribute__((novel)) int seven(void) { return 7; }
kernel void unknown(global int *out) { out[ID] = seven(); }

int three(void);
kernel void last(global int *out) { out[ID] = three(); }
#pragma clang attribute push(__attribute__((annotate("last"))), apply_to = function)
#pragma clang optimize off
int three(void) { return 3; }
#pragma clang optimize on
#pragma clang attribute pop
"#;

#[test]
fn attributes_stay_true() {
    on_device(|engine| {
        // Intel's runtime itself gives such a helper wrong ids in a launch of its own, unless it is inlined.
        let out_of_line = if engine.device().platform.contains("Intel") { "unused" } else { "noinline" };
        let module = &register(engine, Source::code(ATTRIBUTES).option(format!("-DOUT_OF_LINE={out_of_line}")));
        let cases = [
            case(module, "promises", |id| 10 * id + id / 4),
            case(module, "positions", |id| id),
            case(module, "applied", |id| id + 100),
            case(module, "not_inlined", |id| id ^ 3),
            case(module, "unknown", |_| 7).solo("the attribute `novel`"),
            case(module, "last", |_| 3),
        ];
        check(engine, cases.into_iter().chain(optional_case(module, "brackets", |id| id)));
    });
}

#[test]
fn sources_that_silence_warnings_share_a_launch() {
    const SILENCED: [&str; 2] = [
        r#"#pragma clang diagnostic push
        #pragma clang diagnostic ignored "-Wimplicit-int"
        kernel void k(global int *out) { const id = get_global_id(0); out[id] = id; }"#,
        r#"void unreached(void) { _Pragma("GCC diagnostic ignored \"-Wparentheses\"") }
        #pragma clang diagnostic error "-Wunused-function"
        kernel void k(global int *out) { int id; if (id = get_global_id(0)) out[id] = id; else *out = 0; }"#,
    ];
    on_device(|engine| {
        let modules = SILENCED.map(|code| register(engine, Source::code(code).option("-Werror")));
        assert_eq!(check(engine, modules.iter().map(|module| case(module, "k", |id| id))), 1);
    });
}
