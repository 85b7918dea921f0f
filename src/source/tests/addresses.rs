//! Which kernels may reach memory that is none of their arguments.

use super::kernel;
use crate::source::Uses;

fn reaches_any_buffer(body: &str) -> bool {
    let prelude = "typedef struct { global int *to; int n; } link; typedef union { ulong bits; global int *p; } pun;
        int first(global int *p) { return *p; } global int *at(ulong address) { return (global int *)address; }
        int count(link *own) { return own->to[own->n]; }";
    let text = format!("{prelude} kernel void k(global int *x, global ulong *p, ulong n) {{ {body} }}");
    kernel(&text).uses.contains(Uses::ANY_ADDRESS)
}

#[test]
fn pointers_from_memory_or_from_integers() {
    for body in [
        "*x = *(global int *)p[0];",
        "*x = *(global int *)n;",
        "*x = *at(n);",
        "global int *q = p[0]; *q = 1;",
        "global int *q; q = n; *q = 1;",
        "*x = first(p[0]);",
        "*x = *((global int *global *)p)[0];",
        "*x = *((global link *)p)->to;",
        "link own = *(global link *)p; *x = count(&own);",
        "pun u; u.bits = p[0]; *x = *u.p;",
        "*x = **(global int **)&n;",
        "global int *q; __builtin_memcpy(&q, &n, 8); *q = 1;",
        "*x = *(global int *)as_ulong(vload2(0, x));",
        "*x = *(global int *)((ulong)x + p[0]);",
        "__asm__(\"nop\");",
    ] {
        assert!(reaches_any_buffer(body), "{body}");
    }
    let by_value = kernel("typedef struct { global int *to; } link; kernel void k(link l) { *l.to = 1; }");
    assert!(by_value.uses.contains(Uses::ANY_ADDRESS));
    assert!(kernel("global int *global kept; kernel void k(void) { *kept = 1; }").uses.contains(Uses::ANY_ADDRESS));
}

#[test]
fn pointers_that_stem_from_arguments() {
    for body in [
        "p[0] = (ulong)x;",
        "global int *q = 0, *r = (global int *)0, *s = NULL, *t = (global int *)NULL; *x = q == r && s == t;",
        "*x = *(global int *)(((size_t)x + 15) & ~15);",
        "*x = *(global int *)((global char *)p + n);",
        "link own = {x, 1}; *x = count(&own);",
        "global int *both[2] = {x, x + 1}; *both[n] = 1;",
        "global int *q = x; q += n; *q = first(q + p[0]);",
    ] {
        assert!(!reaches_any_buffer(body), "{body}");
    }
}
