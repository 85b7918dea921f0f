//! Signatures, layouts, and what kernels are found to do.

use super::{kernel, unit};
use crate::source::{ParamKind, Uses};

fn size_by_value(declaration: &str) -> Option<usize> {
    match kernel(&format!("{declaration}\nkernel void k(T value) {{}}")).params[0].kind {
        ParamKind::Value(value) => value.size(),
        other => panic!("{other}"),
    }
}

#[test]
fn signatures() {
    for (parameter, expected) in [
        ("__global const float *restrict x", "a global pointer to float"),
        ("float4 global *const x", "a global pointer to float4"),
        ("global unsigned x[static 4]", "a global pointer to uint"),
        ("global short (*x)[3][2]", "a global pointer to short"),
        ("constant struct pair *x", "a constant pointer"),
        ("local void *x", "a local pointer"),
        ("bytes x", "a global pointer to uchar"),
        ("global row *x", "a global pointer to double"),
        ("long unsigned int x", "a ulong"),
        ("const signed char x __attribute__((unused))", "a char"),
        ("half3 (x)", "a half3"),
        ("enum mode x", "an int"),
        ("struct pair x", "a value of 16 bytes"),
        ("image2d_t x", "a read_only image2d_t"),
        ("__write_only volume x", "a write_only image3d_t"),
        ("sampler_t x", "a sampler"),
    ] {
        let types = "typedef global uchar *bytes; typedef double row[4]; typedef image3d_t volume; enum mode {A};";
        let found = kernel(&format!("{types} struct pair {{ char a; long b; }}; kernel void k({parameter}) {{}}"));
        assert_eq!((found.params[0].name.as_str(), found.params[0].kind.to_string().as_str()), ("x", expected));
        assert_eq!(found.obstacle, None);
    }
}

#[test]
fn kernels_are_found_in_every_form() {
    let text =
        "kernel void a(void); void kernel a() {} __attribute__((vec_type_hint(float4))) __kernel void b(void) {};
        kernel __attribute__((reqd_work_group_size(1, 1, 1))) void (c)(void) {} void helper(void) {}
        kernel void only_declared(void); __kernel_exec(64, float4) void d(generic int *p) {}";
    assert_eq!(unit(text).kernels.iter().map(|kernel| kernel.name.as_str()).collect::<String>(), "abcd");
}

#[test]
fn layouts() {
    for (declaration, size) in [
        ("typedef struct { char a; short b; char c; } T;", Some(6)),
        ("typedef struct { char a; float3 b; } T;", Some(32)),
        ("typedef union { char a[5]; int b; } T;", Some(8)),
        ("typedef struct { char a; struct { long b; }; enum {X} c[2][3]; } T;", Some(40)),
        ("typedef struct __attribute__((packed)) { char a; int b; } T;", Some(5)),
        ("typedef struct { char a; int b __attribute__((packed)); short c; } T;", Some(8)),
        ("typedef struct { char a; } __attribute__((aligned(32))) T;", Some(32)),
        ("typedef int wide __attribute__((aligned(16))); typedef struct { char a; wide b; } T;", Some(32)),
        ("#pragma pack(push, 2)\ntypedef struct { char a; long b; } T;\n#pragma pack(pop)", Some(10)),
        ("#pragma pack(push, 1)\n#pragma pack(pop)\ntypedef struct { char a; long b; } T;", Some(16)),
        ("#pragma pack(1)\ntypedef struct { char a; int b; }\n#pragma pack()\nT;", Some(5)),
        ("#pragma pack(push, name, 1)\ntypedef struct { char a; int b; } T;", None),
        ("typedef struct { char a; } __attribute__((aligned)) T;", None),
        ("typedef struct { char a[CHAR_BIT]; } T;", None),
    ] {
        assert_eq!(size_by_value(declaration), size, "{declaration}");
    }
}

#[test]
fn constant_expressions_have_their_own_widths_and_signs() {
    for (expression, size) in [
        ("~0u >> 28", 15),
        ("0xffffffff + 3", 2),
        ("(4294967295 + 3) >> 31", 2),
        ("1 + (-1 < 0u) + 2 * (-1L < 0u)", 3),
        ("1 + (-1 < sizeof(int))", 1),
        ("1 << 33", 2),
        ("(uchar)-1 + (char)255", 254),
        ("(bool)4 + true", 2),
        ("(1 ? -1 : 0u) / 0x10000000", 15),
        ("C + sizeof(table) / sizeof table[0]", 9),
        ("vec_step(float3) * sizeof(short3) + '\\n'", 42),
    ] {
        let declaration = format!(
            "enum {{ B = 5, C }}; constant int table[] = {{1, 2, 3}}; typedef struct {{ char a[{expression}]; }} T;"
        );
        assert_eq!(size_by_value(&declaration), Some(size), "{expression}");
    }
}

#[test]
fn memory_is_counted_through_calls() {
    let found = kernel(
        "constant int used[8] = {0}; constant int unused[100] = {0};
        int helper(void) { float scratch[16]; return used[0]; }
        kernel void inner(void) { local char three[3]; }
        kernel void k(void) { const int n = 4; local float tile[n][n + 1]; inner(); helper(); }",
    );
    assert_eq!((found.constant_bytes, found.private_bytes, found.local_bytes), (32, 64, 96));
}

#[test]
fn cooperative_or_free() {
    let prelude =
        "void later(void); void wait(void) { later(); } void later(void) { barrier(1); } int plain(void), also(void);
        int plain(void) { return 1; } int also(void) { wait(); } kernel void tiled(void) { local int x; }";
    for (rest, is_cooperative) in [
        ("global int *p) { p[get_global_id(0)] = get_local_id(0) + plain();", false),
        ("global int *p) { atomic_inc(p); int barrier = 1;", false),
        ("global int *p) { atomic_inc(p); mem_fence(2);", true),
        ("void) { local int *unused;", false),
        ("void) { wait();", true),
        ("void) { tiled();", true),
        ("local int *p) {", true),
        ("void) { work_group_reduce_add(1);", true),
        ("void) { get_sub_group_id();", true),
        ("void) { wait_group_events(0, 0);", true),
        (
            "global atomic_int *p) { atomic_fetch_add_explicit(p, 1, memory_order_relaxed, memory_scope_work_group);",
            true,
        ),
    ] {
        let found = kernel(&format!("{prelude} kernel void k({rest} }}"));
        assert_eq!((found.uses.is_cooperative(), found.obstacle), (is_cooperative, None), "{rest}");
    }
}

#[test]
fn obstacles_name_their_cause_and_spare_other_kernels() {
    for (prelude, body, cause) in [
        ("", "__asm__ volatile(\"nop\");", "inline assembly (source.cl:1)"),
        ("", "enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{});", "device-side enqueue"),
        ("", "void (^block)(void) = ^{};", "cannot follow"),
        ("global int total;", "total++;", "`total`, a program-scope variable"),
        ("global int total; void add(void) { total++; }", "int x = total;", "`total`, a program-scope variable"),
        ("", "static global int calls; calls = 1;", "`calls`, a program-scope variable"),
        ("", "__nvvm_read_ptx_sreg_tid_x();", "may depend on the physical work-item"),
        ("void missing(void);", "missing();", "`missing`, which the source does not define"),
        ("", "printf(__func__);", "its own name"),
        ("", "local int x[CHAR_BIT];", "size of a local variable"),
        ("", "goto end; local int x; end:;", "a jump may pass"),
        ("", "local int x __attribute__((aligned(256)));", "more than 128 bytes"),
        ("", "int a[2]; constant int n = sizeof(a);", "depends on a variable"),
        ("", "work_group_broadcast(1, 0, 0);", "2-D or 3-D"),
        ("__attribute__((intel_reqd_sub_group_size(8)))", "", "sub-group size"),
        ("__attribute__((novel(1))) void f(void) {}", "f();", "the attribute `novel`"),
        ("void f(int *x) {}", "int x __attribute__((cleanup(f)));", "the attribute `cleanup`"),
        ("global int a; extern global int b __attribute__((alias(\"a\")));", "int x = a;", "`a`, a program-scope"),
        ("", "local int x __attribute__((aligned(64))); __alignof__(x);", "alignment of a local variable"),
        ("constant int table = 1;", "_Pragma(\"novel table\")", "an unknown pragma names `table`"),
        ("void f(void) {} _Pragma(\"novel(f)\")", "f();", "an unknown pragma names `f`"),
        ("", "_Pragma(\"pack(1)\") struct s { char a; int b; }; constant int n = 1;", "`#pragma pack` of its own"),
        ("", "int f(void) __asm__(\"g\");", "an `asm` label"),
        ("float dot(float a) { return get_global_id(0); }", "dot(1);", "overloads a built-in"),
    ] {
        let found = unit(&format!("{prelude} kernel void k(void) {{ {body} }} kernel void fine(void) {{}}")).kernels;
        assert!(
            found[0].obstacle.as_ref().is_some_and(|reason| reason.contains(cause)),
            "{body}: {:?}",
            found[0].obstacle
        );
        assert_eq!(found[1].obstacle, None, "{body}");
    }
}

#[test]
fn program_state_is_seen_through_a_pointer_at_program_scope() {
    let found = kernel("global int total; global int *constant at = &total; kernel void k(void) { *at += 1; }");
    assert!(found.uses.contains(Uses::PROGRAM_STATE) && found.obstacle.is_some());
    assert_eq!(kernel("global int limit = 3; kernel void k(global int *p) { *p = limit; }").obstacle, None);
}

#[test]
fn a_kernel_may_call_the_builtin_whose_name_it_has() {
    let found = unit(
        "kernel void sqrt(global float *x) { *x = sqrt(*x); } kernel void k(global float *x) { *x = sqrt(x[1]); }",
    );
    assert!(found.kernels.iter().all(|kernel| kernel.obstacle.is_none()));
}

#[test]
fn a_loop_may_be_long_unless_its_header_shows_otherwise() {
    for (code, may_be_long) in [
        ("for (int i = 0; i < n; i++) *p += i;", true),
        ("for (int i = 0; i < 1000; i++) *p += i;", true),
        ("while (*p) p++;", true),
        ("do p++; while (*p);", true),
        ("for (int i = -1; i <= 1; i++) *p += i;", false),
        ("for (int i = n / 2; i > 0; i >>= 1) *p += i;", false),
        ("do { *p = 1; } while (0);", false),
    ] {
        let unit = crate::source::analyse_text(format!("kernel void k(global int *p, int n) {{ {code} }}").as_bytes());
        assert_eq!(unit.unwrap().kernels[0].uses.contains(Uses::LONG_LOOPS), may_be_long, "{code}");
    }
}
