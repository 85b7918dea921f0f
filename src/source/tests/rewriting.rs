//! The marks on tokens, seen through the text that the rewriter makes of them.

use super::unit;
use crate::stitch::rewrite_all;

fn rewritten(text: &str) -> String {
    rewrite_all(&unit(text)).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn names_follow_scopes_and_name_spaces() {
    assert_eq!(
        rewritten(
            "typedef int t; struct t { t t; }; int unused; kernel void k(void) { t: ; struct t s; { int t = s.t, uk_a; } }"
        ),
        "typedef int uk0_t; struct uk0_t { uk0_t t; }; \
         UK_BODY void uk0_k(void) { t: ; struct uk0_t s; { int t = s.t, uk_user_uk_a; } }"
    );
}

#[test]
fn tokens_from_macros_do_not_run_together() {
    let text =
        rewritten("#define M -\n#define H 0xe\n#define S *\nkernel void k(global int *p) { p[0] = -M H+1/S p; }");
    assert!(text.contains("= - - 0xe +1 / * p;"), "{text}");
}

#[test]
fn constants_move_out_with_the_values_that_they_need() {
    assert_eq!(
        rewritten("kernel void k(void) { const int n = ~0u >> 28; constant int a = n, *p = &a; }"),
        "constant int uk0_1_a = (15); UK_BODY void uk0_k(void) { const int n = ~0u >> 28; constant int *p = &uk0_1_a; }"
    );
}

#[test]
fn a_pragma_in_a_function_stays_there() {
    for (pragma, rest) in [("OPENCL FP_CONTRACT OFF", "asm(\"\");"), ("float_control(precise, off)", "")] {
        let text = rewritten(&format!("void f(void) {{\n#pragma {pragma}\n{rest} }} kernel void k(void) {{}}"));
        assert_eq!(text, "UK_BODY void uk0_k(void) {}");
    }
}

#[test]
fn packing_ends_with_its_source() {
    assert_eq!(
        rewritten("#pragma pack(1)\nkernel void k(void) {}"),
        "#pragma pack (1) UK_BODY void uk0_k(void) {} #pragma pack()"
    );
    assert!(unit("#pragma clang fp contract(fast)\nkernel void k(void) {}").leaks());
}
