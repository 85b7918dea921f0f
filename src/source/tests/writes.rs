//! Which pointer parameters are written. A write that is missed gives wrong results.

use super::kernel;
use crate::source::ParamKind;

const PRELUDE: &str = "
    #define OVERLOAD __attribute__((overloadable))
    typedef global int *pointer;
    typedef struct { int x; int row[4]; float4 v; struct { int deep[2]; } inner; union { int either; }; } record;
    typedef struct { global int *p; } holder;
    void set(global int *p) { *p = 1; }
    void set_later(global int *p);
    void set_through(global int *p) { set_later(p + 1); }
    void set_later(global int *p) { p[0]++; }
    void set_array(global int p[4]) { p[1] = 0; }
    void copy(global int *to, global int *from) { *to = *from; }
    void point(global int **to, global int *p) { *to = p; }
    int get(global int *p) { return *p; }
    global int *next(global int *p) { return p + 1; }
    holder hold(global int *p) { holder h = {p}; return h; }
    OVERLOAD void touch(global float *p) {}
    OVERLOAD void touch(global int *p) { *p = 0; }
    OVERLOAD global float *same(global float *p) { return p; }
    OVERLOAD global int *same(global int *p) { return p; }
    void undefined(global int *p);
    void unreadable(global int *p) { asm(\"\" :: \"r\"(p)); }
    kernel void other(global int *p) { *p = 2; }
";

/// The names of the parameters that a kernel with this body is found to write.
fn written(body: &str) -> String {
    let parameters =
        "global int *a, global int *b, const global int *c, global record *r, global float4 *v, global int m[][4]";
    let found = kernel(&format!("{PRELUDE} kernel void k({parameters}, int n) {{ {body} }}"));
    let is_unreadable = found.obstacle.is_some_and(|reason| reason.contains("cannot follow"));
    assert_eq!(is_unreadable, body.contains("__real__"), "{body}");
    let written = found.params.iter().filter(|param| matches!(param.kind, ParamKind::Pointer { is_written: true, .. }));
    written.map(|param| param.name.as_str()).collect()
}

/// Each line of `bodies` writes exactly the parameters `expected`.
fn check(expected: &str, bodies: &str) {
    let wrong: Vec<_> =
        bodies.lines().map(|body| (body.trim(), written(body))).filter(|(_, found)| found != expected).collect();
    assert!(wrong.is_empty(), "expected `{expected}`: {wrong:#?}");
}

#[test]
fn reading_is_not_writing() {
    check(
        "",
        "int x = a[n] + *b + c[0] + r->row[1] + r[1].inner.deep[0] + v[0].x + m[1][2];
        a += n; b++; a = b; n = *a++;
        global int *p = n ? a : b; n = p[0] + get(a) + *next(b);
        if (a && a != b && !c) n = a < b;
        int t[2]; t[a[0]] = b[0]; record mine = *r; mine.row[0] = 1; float4 w = *v; w.x = 1;
        int4 x = vload4(0, a) + vload4(0, &b[4]); float h = vload_half(0, (global half *)b); prefetch(c, 4);
        n = max(a[0], r->x) + sizeof(*a) + dot(v[0], v[1]); printf(\"%d\", a[0]);
        const global int *p = (const global int *)a; n = ((const global char *)c)[1] + *p; (void)b;
        local int t[4]; async_work_group_copy(t, a, 4, 0);
        { int a[2]; a[0] = 1; } for (int b = 0; b < 2; b++) {}
        n = ({ int t = a[0]; t; });",
    );
}

#[test]
fn direct_writes() {
    check(
        "a",
        "*a = *b;
        a[b[0]] += c[0];
        a[0]++;
        --*a;
        (*(a + n)) <<= 1;
        *(n + a - 1) = 0;
        n[a] = 0;
        *a++ = 0;
        *(a += 2) = 0;
        *&a[1] = 0;
        (&*a)[1] = 0;
        n = a[0] = 1;
        *(n++, b, a) = 0;
        for (;; a[0]++) {}
        switch (n) { case 1: default: done: *a = 0; }
        int t[2] = {a[0] = 1, 2};
        __extension__ a[0] = 1;",
    );
}

#[test]
fn writes_through_aliases() {
    check(
        "a",
        "global int *p = a; *p = *b;
        pointer p, q; q = p = a; *q = 0;
        global int *p = 0, *q = 0; for (;;) { *q = 0; q = p; p = a; }
        global int *p = &a[n]; { global int *a = p; a[0] = 1; }
        global int *p = {a}; *p = 0;
        global int *all[1] = {a}; *all[0] = 0;
        global int *all[1]; all[0] = a; *all[0] = 0;
        global int **pp = &a; **pp = 0;
        global int *p; global int **pp = &p; *pp = a; *p = 0;
        global int *p; point(&p, a); *p = 0;
        holder h; h.p = a; *h.p = 0;
        holder h = {.p = a}; *h.p = 0;
        *(holder){a}.p = 0;
        global int *local shared; shared = a; *shared = 0;
        __typeof__(a) p = a; *p = 0;
        __auto_type p = a; *p = 0;",
    );
    check("ab", "b = a; *b = 0;\n*(n ? a : b) = 0;\n*(n ? 0 : n > 1 ? a : b) = 0;\n*(a ?: b) = 0;\nb[a - b] = 0;");
    check("ab", "0[n ? (global char *)a : (global short *)b] = 0;");
}

#[test]
fn writes_in_helpers() {
    check(
        "a",
        "set(a);
        (set)(&a[1]);
        set_through(a);
        set_array(a);
        copy(a, b);
        *next(next(a)) = get(b);
        *hold(a).p = 0;
        touch(a);
        *same(a) = 0;
        0[same(a)] = 0;
        other(a);
        undefined(a);
        unreadable(a);
        unheard_of(a);",
    );
}

#[test]
fn writes_to_members_and_lanes() {
    check(
        "r",
        "r->x = 1;
        (*r).either++;
        r[n].row[2] = 1;
        *r->row = 1;
        r->inner.deep[1] = 1;
        r->v.lo.x = 1;
        set(r->row);
        set(&r[1].x);
        global int *p = r->inner.deep + 1; *p = 0;
        *(n ? r->row : r[1].row) = 0;
        *(0, r->row) = 0;
        *r = r[1];",
    );
    check(
        "v",
        "v->x = 1;\nv[n].s01 = 0;\n(*v).hi.y++;\nv[0][1] = 1;\nv[0][get_global_id(0)] = 1;\nv->xy[min(n, 1)] = 1;",
    );
    check("m", "m[1][2] = 0;\n**m = 0;\nset(m[1]);\nset(*m + 1);\nglobal int (*row)[4] = m + 1; (*row)[0] = 0;");
}

#[test]
fn writes_by_builtins() {
    check(
        "a",
        "vstore4(vload4(0, b), 0, a);
        vstore_half_rte(1.0f, 0, (global half *)a);
        atomic_add(a, b[0]);
        atom_inc(&a[1]);
        atomic_store_explicit((global atomic_int *)a, 1, memory_order_relaxed);
        frexp(1.0f, a);
        remquo(1.0f, 2.0f, a + 1);
        lgamma_r(1.0f, &a[n]);
        local int t[4]; async_work_group_strided_copy(a, t, 4, 1, 0);
        *to_global(a) = 0;
        __builtin_memset(a, 0, 4);",
    );
    check("v", "sincos(v[1], v);\nfract(v[1], &v[0]);\nmodf(1.0f, (global float *)v);");
}

#[test]
fn writes_through_casts_and_statement_expressions() {
    check(
        "a",
        "((global float4 *)a)->x = 1;
        *(global char *)(global void *)a = 0;
        *(global int *)((size_t)a + 4) = 0;
        *(global int *)as_ulong(a) = 0;
        ulong address = a; *(global int *)address = 0;
        *({ n++; a; }) = 0;
        *({ a;; }) = 0;
        *({ global int *p = a; ({ p + 1; }); }) = 0;
        n = ({ *a = 1; 2; });",
    );
}

#[test]
fn const_decides_nothing() {
    check("", "n = *(global int *)c;\nglobal int *p = c; n = *p;\nn = get(c) + *next((pointer)c);");
    check(
        "c",
        "*(global int *)c = 0;
        *(global int *)(size_t)c = 0;
        global int *p = c; p[n]++;
        set(c);
        *next((pointer)c) = 0;
        atomic_inc((global int *)c);
        holder h = {(pointer)c}; *h.p = 0;",
    );
}

#[test]
fn parameters_that_are_never_used() {
    let helpers = "void ignore(global int *p, int n) { (void)p; } void later(global int *p);
        void relay(global int *p) { ignore(p, 0); } OVERLOAD float fract(global int *p) { return 0; }";
    let used = |body: &str| {
        let found = kernel(&format!(
            "{PRELUDE} {helpers} kernel void k(global int *a, image2d_t i) {{ {body} }}
            void later(global int *p) {{ get(p); }}"
        ));
        found.params.iter().filter(|param| param.is_used).map(|param| param.name.as_str()).collect::<String>()
    };
    for body in ["", "(void)a; (void)((i));", "relay(a); ignore((a), 1);", "{ int a[1]; *a = 0; }", "record r; r.a;"] {
        assert_eq!(used(body), "", "{body}");
    }
    for body in [
        "int x = *a;",
        "if (a) {}",
        "(void)a[0];",
        "(void)(a)[0]++;",
        "(void)(*a = 1, a);",
        "(void)a; get(a);",
        "ignore(a, *a);",
        "ignore(a + *a, 0);",
        "later(a);",
        "touch(a);",
        "undefined(a);",
        "unreadable(a);",
        "vload4(0, a);",
        "fract(a);",
    ] {
        assert_eq!(used(body), "a", "{body}");
    }
    assert_eq!(used("get_image_width(i);"), "i");
    assert_eq!(used("asm(\"nop\");"), "ai");
}

#[test]
fn a_body_that_cannot_be_read_writes_everything() {
    check("abcrvm", "__real__ a[0] = 1;");
}
