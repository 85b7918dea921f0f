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
    for (pragma, rest) in [("OPENCL FP_CONTRACT OFF", "asm(\"nop\");"), ("float_control(precise, off)", "")] {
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

#[test]
fn promises_are_dropped_in_every_spelling_and_position() {
    for declaration in [
        "__attribute__((const)) int f(void);",
        "int __attribute((__const__)) f(void);",
        "int f(void) __attribute__((__const, pure));",
        "int (__attribute__((__pure__)) f)(void);",
        "[[gnu::const]] int f(void);",
        "int f [[__gnu__::__const__]] (void);",
        "int f(void) [[unsequenced]];",
        "int f(void) __attribute__((nonnull(1), format(printf, 1, 2), alloc_size(1), weak));",
    ] {
        let text =
            rewritten(&format!("{declaration} int f(void) {{ return get_work_dim(); }} kernel void k() {{ f(); }}"));
        assert!(text.contains("uk0_k") && !text.contains("__") && !text.contains('['), "{text}");
    }
    let text = rewritten("[[gnu::const, gnu::noinline]] int f() { return 1; } kernel void k() { f(); }");
    assert!(text.starts_with("[[, gnu::noinline]] int uk0_f()"), "{text}");
}

#[test]
fn a_kernel_that_forbids_inlining_is_not_forced_inline() {
    let text = rewritten("kernel void k(void); kernel __attribute__((optnone)) void k(void) {}");
    assert_eq!(text, "void uk0_k(void); __attribute__((optnone)) void uk0_k(void) {}");
}

#[test]
fn warnings_are_silenced_for_one_source() {
    let source = r#"_Pragma("GCC diagnostic warning \"-Wa\"") _Pragma("clang diagnostic error \"-Wb\"")
        _Pragma("clang diagnostic pop") kernel void k(void) {} _Pragma("clang diagnostic ignored \"-Wa\"")"#;
    assert_eq!(
        rewritten(source),
        "#pragma clang diagnostic push #pragma clang diagnostic ignored \"-Wa\" \
         UK_BODY void uk0_k(void) {} #pragma clang diagnostic pop"
    );
    assert!(!unit(source).leaks());
}

#[test]
fn pragmas_that_apply_attributes_follow_their_rules_and_end_with_the_source() {
    let source = |attribute| {
        format!(
            "#pragma clang attribute mine.push({attribute}, apply_to = any(function, variable(is_parameter)))
            kernel void k(void) {{}}
            #pragma clang attribute mine.pop"
        )
    };
    assert_eq!(
        rewritten(&source("__attribute__((const, nonnull(1)))")),
        "#pragma clang attribute mine.push UK_BODY void uk0_k(void) {} #pragma clang attribute mine.pop"
    );
    assert!(rewritten(&source("[[clang::overloadable]]")).contains("overloadable"));
    assert!(!unit(&source("[[clang::overloadable]]")).leaks());
    for attribute in ["__attribute__((cleanup(f)))", "[[gnu::packed]]", "__attribute__((const, overloadable))"] {
        assert!(unit(&source(attribute)).kernels[0].obstacle.is_some(), "{attribute}");
    }
}

#[test]
fn pragmas_that_would_reach_other_text_are_dropped_or_undone() {
    for pragma in ["pack(pop)", "GCC poison uint", "GCC visibility push(hidden)", "weak k", "clang system_header"] {
        assert_eq!(rewritten(&format!("#pragma {pragma}\nkernel void k(void) {{}}")), "UK_BODY void uk0_k(void) {}");
    }
    assert!(rewritten("#pragma clang optimize off\nkernel void k(void) {}").ends_with("#pragma clang optimize on"));
}
