//! The estimate of a kernel's stack. One that is too low crashes PoCL, and one that is too high costs launches.

use super::kernel;

const PRELUDE: &str = r#"
    #define WAIT barrier(CLK_LOCAL_MEM_FENCE);
    #define UNROLL _Pragma("unroll")
    #define TEN(code) code code code code code code code code code code
    #define OVERLOAD __attribute__((overloadable))
    typedef struct { int words[250]; } block;
    int later(int n);
    int table(int n) { int words[250]; return words[n]; }
    int own_table(void) { return table(get_local_id(0)); }
    int ten_tables(int n) { TEN(n = later(n);) return n; }
    int by_value(block copy) { return copy.words[0]; }
    block made(void) { block result; return result; }
    OVERLOAD int each(int n) { return table(n); }
    OVERLOAD int each(int2 n) { return each(n.x) + each(n.y); }
    void step(long16 *v) { *v *= *v; WAIT }
    void ten_steps(long16 *v) { TEN(step(v);) }
    int later(int n) { return table(n); }
"#;

fn bytes(body: &str) -> u64 {
    kernel(&format!("{PRELUDE} kernel void k(global long16 *p, int n) {{ {body} }}")).private_bytes
}

#[test]
fn arrays_count_once_for_each_inlined_copy() {
    for (body, copies) in [
        ("table(n);", 1),
        ("TEN(table(n);)", 10),
        ("TEN(ten_tables(n);)", 100),
        ("block mine; TEN(by_value(mine);)", 11),
        ("TEN(made();)", 10),
        ("TEN(n = (block){0}.words[n];)", 10),
        ("TEN(each((int2)n);)", 20),
        ("for (int i = 0; i < 50; i++) own_table();", 1),
        ("UNROLL for (int i = 0; i < 50; i++) table(n);", 1),
        ("UNROLL for (int i = 0; i < 5 * 10; i++) own_table();", 50),
        ("UNROLL for (int i = 0; i < 50; i += 10) UNROLL for (int j = 128; j; j >>= 1) own_table();", 40),
        ("_Pragma(\"unroll 4\") while (n--) own_table();", 4),
        ("__attribute__((opencl_unroll_hint(6))) do own_table(); while (n--);", 6),
        ("_Pragma(\"nounroll\") for (int i = 0; i < 50; i++) own_table();", 1),
    ] {
        assert_eq!(bytes(body), 1000 * copies, "{body}");
    }
}

#[test]
fn values_count_once_for_each_pause_that_they_outlive() {
    for (body, copies) in [
        ("long16 v = *p; TEN(TEN(v *= v; WAIT)) *p = v;", 100),
        ("long16 v = *p; TEN(TEN(v.x++; WAIT)) *p = v;", 100),
        ("long16 v = *p; UNROLL for (int i = 0; i < 100; i++) { WAIT v *= v; *p = v; }", 100),
        ("long16 v = *p; TEN(ten_steps(&v);)", 100),
        ("long16 v = *p; WAIT TEN(TEN(while (n) v *= v;))", 100),
        ("TEN(TEN({ long16 v = *p; WAIT *p = v; }))", 100),
        ("struct { long16 a, b; } v; TEN(TEN(v.a *= v.b; WAIT))", 200),
        ("long16 v[4]; TEN(TEN(v[0] *= v[3]; WAIT))", 400),
    ] {
        // A vector has 128 bytes, and a value weighs a quarter.
        let (found, expected) = (bytes(body), 32 * copies);
        assert!((expected * 9 / 10..=expected * 5 / 2).contains(&found), "{body}: {found}");
    }
}

#[test]
fn ordinary_kernels_count_little() {
    for body in [
        "long16 v = *p; TEN(TEN(while (n) v *= v;))",
        "TEN(TEN({ long16 v = *p; *p = v * v; WAIT }))",
        "int x = n; TEN(TEN(p[x] = 0; WAIT))",
        "local int t[256]; int me = get_local_id(0); t[me] = p[me].x;
        for (int half_ = 128; half_; half_ /= 2) { WAIT if (me < half_) t[me] += t[me + half_]; } p[me] = t[0];",
    ] {
        // So that 128 of them can share groups of 256.
        assert!(bytes(body) <= 32, "{body}: {}", bytes(body));
    }
    assert!(bytes("int words[250]; TEN(TEN(words[n]++; WAIT))") < 1010);
}

#[test]
fn calls_that_double_saturate() {
    let doubling: String = (0..200).map(|n| format!("void f{}(void) {{ f{n}(); f{n}(); }}", n + 1)).collect();
    let found =
        kernel(&format!("void f0(void) {{ int words[16]; }} {doubling} kernel void k(void) {{ f200(); k(); }}"));
    assert_eq!(found.private_bytes, 1 << 32);
}
