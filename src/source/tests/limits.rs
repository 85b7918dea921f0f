//! Input past a limit is refused as such, on a small stack; long but ordinary code passes.

use super::preprocess_files;
use crate::source::fault::Fault;
use crate::source::{Answers, MAX_SOURCE_BYTES, analyse_text};
use crate::stitch::rewrite_all;

/// Gives the number of kernels that stitch.
fn on_small_stack(text: String) -> Result<usize, Fault> {
    let run = move || {
        let unit = analyse_text(text.as_bytes())?;
        assert!(rewrite_all(&unit).contains("uk0_k"));
        Ok(unit.kernels.iter().filter(|kernel| kernel.obstacle.is_none()).count())
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap()
}

fn assert_limit(text: String, cause: &str) {
    let start: String = text.chars().take(80).collect();
    let result = on_small_stack(text);
    assert!(result.as_ref().is_err_and(|fault| fault.is_limit && fault.message.contains(cause)), "{start}: {result:?}");
}

fn in_kernel(body: &str) -> String {
    format!("int f(int x) {{ return x; }} kernel void k(global int *p, int n) {{ {body} }}")
}

fn numbered(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

/// What goes before, what opens a level, the core, what closes a level, and what goes after.
const NESTINGS: [[&str; 5]; 22] = [
    ["n = ", "(", "1", ")", ";"],
    ["n = ", "1 || 1 && 1 | 1 ^ 1 & 1 == 1 < 1 << 1 + 1 * (", "1", ")", ";"],
    ["n = ", "1 || 1 && 1 | 1 ^ 1 & 1 == 1 < 1 << 1 + 1 * f(", "1", ")", ";"],
    ["n = ", "p[", "1", "]", ";"],
    ["n = ", "- ", "1", "", ";"],
    ["n = ", "(int)", "1", "", ";"],
    ["n = ", "sizeof ", "n", "", ";"],
    ["n = ", "n = ", "1", "", ";"],
    ["n = ", "n ? ", "1", " : 0", ";"],
    ["n = ", "({ int x = 1 || 1 && 1 | 1 ^ 1 & 1 == 1 < 1 << 1 + 1 * ", "1", "; x; })", ";"],
    ["n = ", "sizeof(char[", "1", "])", ";"],
    ["", "{", "", "}", ""],
    ["", "if (n) ", ";", "", ""],
    ["", "for (;;) switch (n) ", ";", "", ""],
    ["", "do ", ";", " while (n);", ""],
    ["int ", "(", "x", ")", ";"],
    ["int ", "*", "x", "", ";"],
    ["int x", "[1]", "", "", ";"],
    ["int x[1] = ", "{", "1", "}", ";"],
    ["", "struct { ", "int x;", "} x;", ""],
    ["", "__typeof__(", "int", ")", " x;"],
    ["n = ", "sizeof(enum { E = ", "1", "})", ";"],
];

#[test]
fn deep_nesting_in_code() {
    for [before, open, core, close, after] in NESTINGS {
        let nested = |depth| in_kernel(&[before, &open.repeat(depth), core, &close.repeat(depth), after].concat());
        assert_eq!(on_small_stack(nested(63)), Ok(1), "{open}");
        assert_limit(nested(2000), "nesting passes the limit");
    }
    assert_limit(format!("void f({});", "int g(".repeat(2000)), "nesting");
    assert_limit(format!("typedef int T0;{}", numbered(2000, |n| format!("typedef T{n} T{}[1];", n + 1))), "nesting");
}

#[test]
fn deep_nesting_in_the_preprocessor() {
    for open in ["(", "!", "1 ? ", "1 || 1 && 1 | 1 ^ 1 & 1 == 1 < 1 << 1 + 1 * ("] {
        assert_limit(format!("#if {}", open.repeat(2000)), "nesting");
    }
    assert_limit(format!("#define F(x) x\n{}{}", "F(".repeat(1000), ")".repeat(1000)), "nesting");
    assert_limit(format!("#define F(...) {}{}\nF(1)", "__VA_OPT__(".repeat(1000), ")".repeat(1000)), "nesting");
}

#[test]
fn macro_bombs() {
    let doubling =
        |core: &str| format!("#define M0 {core}\n{}M40", numbered(40, |n| format!("#define M{} M{n} M{n}\n", n + 1)));
    assert_limit(doubling(&"x ".repeat(500)), "tokens");
    assert_limit(doubling(&format!("\"{}\"", "x".repeat(100_000))), "tokens");
    let applied =
        |body: &str| format!("#define G(x) {body}\n#define F(x) G(x)\n{}a{}", "F(".repeat(60), ")".repeat(60));
    assert_limit(applied("x x"), "tokens");
    assert_limit(applied("x ## x"), "a token passes the limit");
    assert_limit(applied("#x"), "a token passes the limit");
}

#[test]
fn include_cycles_and_bombs() {
    let fault = |files: &[(&str, &[u8])]| {
        let result = preprocess_files(files, &Answers::default());
        assert!(result.flattened.len() < 2 * MAX_SOURCE_BYTES);
        Some(result.tokens.unwrap_err()).filter(|fault| fault.is_limit).unwrap().message
    };
    assert!(fault(&[("a", b"#include \"b\""), ("b", b"#include \"a\"")]).contains("200 files"));
    let padded = format!("#include \"a\"\n/*{}*/", " ".repeat(1 << 20));
    assert!(fault(&[("a", padded.as_bytes())]).contains("64 MiB"));
    let many = |name: &str| format!("#include \"{name}\"\n").repeat(1000).into_bytes();
    assert!(fault(&[("a", &many("b")), ("b", &many("c")), ("c", &many("d")), ("d", b"")]).contains("tokens"));
    assert!(fault(&[("a", &vec![b';'; MAX_SOURCE_BYTES + 1])]).contains("64 MiB"));
    assert!(fault(&[("a", format!("#line 1 \"{}\"", "x".repeat(5000)).as_bytes())]).contains("4096 bytes"));
}

#[test]
fn long_but_ordinary_code_passes() {
    let empty = in_kernel("");
    for text in [
        in_kernel(&(numbered(1000, |n| format!("if (n == {n}) {{ *p = {n}; }} else ")) + ";")),
        in_kernel(&format!("*p = {} 0;", numbered(1000, |n| format!("n == {n} ? {n} : ")))),
        in_kernel(&format!("switch (n) {{ {} break; }}", numbered(5000, |n| format!("case {n}: ")))),
        in_kernel(&format!("*p = {} 0;", "p[1] * n + ".repeat(20_000))),
        format!("constant float table[] = {{ {} }};{}", "-1.5f, ".repeat(200_000), in_kernel("*p = table[n];")),
        format!("enum {{ {} }};{}", numbered(50_000, |n| format!("E{n},")), in_kernel("*p = E7;")),
        format!("#if {} 1\n{empty}\n#endif", "0 ? 0 : ".repeat(1000)),
        format!("#if 0\n{}#else\n{empty}\n#endif", "#elif 0\n".repeat(5000)),
        format!("{}{empty}\n{}", "#if 1\n".repeat(5000), "#endif\n".repeat(5000)),
        format!(
            "#define M0 1\n{}{}",
            numbered(5000, |n| format!("#define M{} M{n}\n", n + 1)),
            in_kernel("*p = M5000;")
        ),
        format!(
            "void g0() {{}}{}{}",
            numbered(5000, |n| format!("void g{}() {{ g{n}(); }}", n + 1)),
            in_kernel("g5000();")
        ),
    ] {
        let start: String = text.chars().take(120).collect();
        assert_eq!(on_small_stack(text), Ok(1), "{start}");
    }
}
