//! What cannot be stitched still runs, with its reason, and costs its neighbours nothing.

use uberkernel::Source;

use crate::{case, check, on_device, optional_case, register};

const OBSTACLES: &str = r#"
#define ID ((int)get_global_id(0))
kernel void plain(global int *out) { out[ID] = ID; }
void nothing(void) { __asm__ volatile("nop"); }
kernel void assembly(global int *out) { nothing(); out[ID] = ID + 1; }
kernel void arithmetic(global int *out) { int id = ID; __asm__ volatile("" : "+r"(id)); out[id] = id; }
kernel void own_name(global int *out) { out[ID] = sizeof(__func__); }
kernel void unknown_call(global int *out) { out[ID] = __builtin_abs(-ID); }
kernel void unreadable(global int *out) { _Alignas(16) int one = 1; out[ID] = one; }
kernel void unsized(global int *out) { local int tile[CHAR_BIT]; tile[ID] = ID; out[ID] = tile[ID]; }
kernel void over_aligned(global int *out) { local int tile[8] __attribute__((aligned(256))); tile[ID] = 2; out[ID] = tile[ID]; }
kernel void jumps(global int *out) { goto on; on:; local int tile[8]; tile[ID] = 3; out[ID] = tile[ID]; }
kernel void leaning(global int *out) { int pair[2]; constant int size = sizeof pair; out[ID] = size; }
typedef struct { char bytes[CHAR_BIT]; } opaque;
kernel void unknown_layout(global int *out, opaque value) { out[ID] = value.bytes[ID]; }
struct box { int value; };
int __attribute__((overloadable)) popcount(struct box box) { return box.value + ID; }
kernel void overloads(global int *out) { out[ID] = popcount((struct box){4}); }
#undef FLT_DIG
kernel void rejected(global int *out) { int FLT_DIG = 5; out[ID] = FLT_DIG; }
#ifdef __opencl_c_program_scope_global_variables
global int state[8];
kernel void stateful(global int *out) { state[ID] = 6; out[ID] = state[ID]; }
#endif
"#;

#[test]
fn obstacles_in_one_kernel() {
    on_device(|engine| {
        let module = &register(engine, Source::code(OBSTACLES).option("-cl-std=CL3.0"));
        let cases = [
            case(module, "plain", |id| id),
            case(module, "assembly", |id| id + 1).solo("inline assembly (<code>:4)"),
            case(module, "arithmetic", |id| id),
            case(module, "own_name", |_| 9).solo("its own name"),
            case(module, "unknown_call", |id| id).solo("`__builtin_abs`"),
            case(module, "unreadable", |_| 1).solo("the parser cannot follow it"),
            case(module, "unsized", |id| id).solo("the size of a local variable"),
            case(module, "over_aligned", |_| 2).solo("more than 128 bytes"),
            case(module, "jumps", |_| 3).solo("a jump may pass"),
            case(module, "leaning", |_| 8).solo("depends on a variable"),
            case(module, "unknown_layout", |_| 7).with(|task| task.arg(uberkernel::Arg::bytes(&[7; 8]))).solo("layout"),
            case(module, "overloads", |id| id + 4).solo("overloads a built-in"),
            case(module, "rejected", |_| 5).solo("the driver rejects its uber-kernel"),
        ];
        let stateful = optional_case(module, "stateful", |_| 6).map(|case| case.solo("a program-scope variable"));
        check(engine, cases.into_iter().chain(stateful));
    });
}

#[test]
fn a_source_that_only_the_driver_can_read() {
    on_device(|engine| {
        let kernel = "kernel void k(global int *out, int by) { out[get_global_id(0)] = by; }";
        let cases = ["#if 'ab'\n#endif\n", "constant _Alignas(16) int odd = 1;\n"].map(|before| {
            let module = register(engine, Source::code(format!("{before}{kernel}")));
            case(&module, "k", |_| 4).with(|task| task.arg(4)).solo("the parser cannot follow its source (<code>:1")
        });
        check(engine, cases);
    });
}
