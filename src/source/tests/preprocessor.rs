//! The preprocessor against the system's `cpp`, which also stands in for the driver.

use std::fs;
use std::process::Command;

use super::preprocess_files;
use crate::source::lex::lexer::lex;
use crate::source::lex::token::Symbols;
use crate::source::{Answers, Kind, Preprocessed, probe_text, read_probe};

type Files<'a> = [(&'a str, &'a [u8])];

const DRIVER_MACROS: [&str; 5] =
    ["-D__OPENCL_VERSION__=300", "-Dcl_khr_fp64=1", "-DNEGATIVE=(-7)", "-DWIDE=0xffffffffffffffffu", "-DM_PI=3.14"];

/// What `cpp` makes of the first file; `None` if it finds an error.
fn cpp(files: &Files<'_>) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let mut command = Command::new("cpp");
    command.args(["-P", "-undef", "-nostdinc", "-std=c99", "-w", "-Iinc"]).args(DRIVER_MACROS).arg(files[0].0);
    let output = command.current_dir(folder.path()).output().expect("these tests need `cpp`");
    output.status.success().then_some(output.stdout)
}

fn spellings(text: &[u8]) -> Vec<String> {
    let mut symbols = Symbols::default();
    let tokens = lex(text, 0, &mut symbols);
    tokens
        .iter()
        .filter(|token| token.kind != Kind::DirectiveEnd)
        .map(|token| symbols.text(token.symbol).into())
        .collect()
}

fn answered(files: &Files<'_>) -> Preprocessed {
    let mut answers = Answers::default();
    loop {
        let result = preprocess_files(files, &answers);
        if result.questions.is_empty() {
            return result;
        }
        for question in result.questions {
            let names = cpp(&[("probe.c", probe_text(std::slice::from_ref(&question)).as_bytes())]);
            let answer = names.map(|text| read_probe(1, spellings(&text).iter().map(String::as_str))[0]);
            answers.insert(question, answer);
        }
    }
}

fn our_spellings(result: &Preprocessed) -> Option<Vec<String>> {
    let tokens = result.tokens.as_ref().ok()?;
    let spell = |&token: &crate::source::Token| match token.kind {
        Kind::Pragma | Kind::End => spellings(tokens.text(token).as_bytes()),
        _ => vec![tokens.text(token).to_owned()],
    };
    Some(tokens.list.iter().flat_map(spell).collect())
}

/// Asserts that we and `cpp` give the same tokens or both refuse, and tells which. Compilers
/// differ on the spaces that empty expansions leave in a quoted argument, so those are not compared.
pub(super) fn agrees_with_cpp(text: &str) -> bool {
    let files = [("main.c", text.as_bytes())];
    let join = |words: Vec<String>| words.iter().map(|word| word.replace(' ', "") + " ").collect::<String>();
    let expected = cpp(&files).map(|text| join(spellings(&text)));
    assert_eq!(our_spellings(&answered(&files)).map(join), expected, "in\n{text}");
    expected.is_some()
}

/// The flattened text must mean the same too, with none of the files to hand.
fn check_files(files: &Files<'_>) {
    let shown = String::from_utf8_lossy(files[0].1);
    let expected = spellings(&cpp(files).unwrap_or_else(|| panic!("cpp refuses\n{shown}")));
    let result = answered(files);
    assert_eq!(our_spellings(&result).as_ref(), Some(&expected), "{:?} in\n{shown}", result.tokens.as_ref().err());
    assert_eq!(cpp(&[("flat.c", &result.flattened)]).map(|text| spellings(&text)), Some(expected), "in\n{shown}");
}

fn check(cases: &[&str]) {
    cases.iter().for_each(|text| check_files(&[("main.c", text.as_bytes())]));
}

#[test]
fn macros_expand_and_rescan() {
    check(&[
        "#define A B + 1\n#define B A * 2\nA B",
        "#define F(x) (x + F(x))\nF(F(1)) F F (2) F\n(3)",
        "#define CALL(f) f(1)\n#define G(x) [x]\nCALL(G) CALL(CALL)",
        "#define OPEN G(\n#define G(x) [x]\nOPEN 1)",
        "#define P(a) a*Q\n#define Q(a) P(a)\nP(2)(9)",
        "#define E\n#define F() 1\n#define G(a) <a>\nF() F( ) G() G(E) G((a, b)) F E ()",
        "#define N (1)\n#define M(x)(x)\nN M(N)\n#undef N\nN",
        "#define E()\n#define LATER(f) f E()\n#define SCAN(x) x\n#define A() 1\nLATER(A)() SCAN(LATER(A)())",
        "#define I(x) x\n#define SELF a SELF\nI(I(SELF)) I(I)(1)",
        "#define F(x) x\nF(\n#ifdef F\n1\n#else\n2\n#endif\n)",
        "#define M -\n-M M- +M 1e+M 0x1p-M",
    ]);
}

#[test]
fn variadic_macros() {
    check(&[
        "#define F(...) [__VA_ARGS__]\nF() F(1) F(1, (2, 3), 4)",
        "#define F(a, ...) a: #__VA_ARGS__\nF(1) F(1,) F(1,2 ,  3)",
        "#define F(a, rest...) g(a, ## rest)\nF(1) F(1, 2, 3)",
        "#define THIRD(a, b, c, ...) c\n#define COUNT(...) THIRD(x, ## __VA_ARGS__, 1, 0)\nCOUNT() COUNT(y)",
    ]);
    let text = b"#define E\n#define F(a, ...) g(a __VA_OPT__(,) __VA_ARGS__)\nF(1) F(1, E) F(1, 2)";
    assert_eq!(our_spellings(&answered(&[("main.c", text)])).unwrap().concat(), "g(1)g(1)g(1,2)");
}

#[test]
fn quoting_and_pasting() {
    check(&[
        "#define S(x) #x\n#define X(x) S(x)\n#define N 4\nS(N) X(N) S() S(  a  +\n b/**/c ) S(\"q\\n\" '\\'' '\"')",
        "#define C(a, b) a ## b\nC(x, 1) C(, y) C(z,) C(,) C(<, <=) C(1, e5) C(a b, c d) C(-, >) C(., 5)",
        "#define C(a, b, c) a ## b ## c\nC(1,,3) C(,,3) C(1,,) C(,2,) C(,,)",
        "#define C(a, b) a ## b\n#define X(a, b) C(a, b)\n#define T float\n#define TT 7\nC(T, 4) X(T, 4) C(T, T)",
        "#define S(...) #__VA_ARGS__\n#define F(p, q) S(a p,b p ## q,c)\nF(,) F(,x)",
        "#define JOINED a ## b\n#define ab 1\n#define HASHES # ## #\nJOINED x HASHES",
        "#define S(x) #x\n#define X(x) S(x)\n#define E\n#define F(a) [a]\nX(a E b) X(F( 1 )F(2)) X(E+E)",
        "#define C(a, b) a ## b\n#define X(a, b) C(a, b)\nX(v, __OPENCL_VERSION__) C(v, __OPENCL_VERSION__)",
    ]);
}

#[test]
fn conditions() {
    let conditions =
        "1 + 2 * 3 == 7; -1 < 0u; -1 < 0; (1 ? -1 : 0u) > 0; 7 / -2 == -3; -7 % 4 == -3; 1 << 40 > 1 << 31;
        -8 >> 1 == -4; ~0 == -1; ~0u > 5; !0 + !5 == 1; 0 && 1 / 0; 1 || 1 % 0; 0 ? 1 / 0 : 2; 010 == 8; 0x10L == 16ul;
        'a' == 97; '\\n' == 10; '\\x41' == '\\101'; '\\377' < 0; 0xffffffff > 0; 0xffffffffffffffff == -1; UNKNOWN;
        defined ONE && !defined(TWO); ONE + TWICE(3) == 7; HAS_ONE; 3 > 2 > 1; 6 & 3 ^ 2 | 8; 0 ? 1 : 0 ? 2 : 0;
        (2 < 3u) - 2 < 0; (1 << 2u) - 5 < 0; __LINE__ > 3; __OPENCL_VERSION__ >= 200; NEGATIVE == -7; NEGATIVE > 0;
        WIDE > 0; WIDE + 1 == 0; defined(cl_khr_fp64) && cl_khr_fp64; defined cl_khr_fp16; defined(M_PI); GONE";
    let mut text = "#define ONE 1\n#define TWICE(x) (2 * x)\n#define HAS_ONE defined(ONE)\n#undef GONE\n".to_owned();
    for (index, condition) in conditions.split(';').enumerate() {
        text += &format!("#if {}\nyes{index}\n#else\nno{index}\n#endif\n", condition.trim());
    }
    check(&[
        &text,
        "#if 0\n#if 1\na\n#else\nb\n#endif\n#elif 0\nc\n#elif 1\nd\n#elif 1 / 0\ne\n#else\nf\n#endif",
        "#if 0\ndon't \"stop\n#nonsense\n#error no\n/*\n#endif\n*/\n#endif\nx",
        "#ifdef cl_khr_fp64\n#if __OPENCL_VERSION__ > 100\n#ifndef OTHER\ndeep\n#endif\n#endif\n#endif",
        "#undef cl_khr_fp64\n#ifdef cl_khr_fp64\na\n#endif\n  #  /* c */ if 1 // d\nb\n#\n# endif",
    ]);
}

#[test]
fn conditions_that_depend_on_the_width_of_integers_go_to_the_driver() {
    for condition in
        ["~0u == 0xffffffffffffffff", "1 << 63 < 0", "0x7fffffffffffffff * 2 > 0", "-1 / 2u > 1", "1 << 64"]
    {
        let text = format!("#if {condition}\n#endif");
        let questions = preprocess_files(&[("main.c", text.as_bytes())], &Answers::default()).questions;
        assert!(matches!(&questions[..], [question] if question.starts_with("!!(")), "{condition}: {questions:?}");
    }
}

#[test]
fn lines_and_pragmas() {
    check(&[
        "__LINE__\n/* a\nb */ __LINE__ \\\n__LINE__\n#line 100\n__LINE__\n#line 7 \"x.cl\"\n__FILE__ __LINE__",
        "#define N 50\n#line N\n__LINE__ __COUNTER__ __COUNTER__ __FILE__",
        "#pragma OPENCL EXTENSION some_name : enable\na\n#pragma unroll 4\nb",
        "#define DO(x) _Pragma(#x)\n#define I(x) x\na DO(unroll 2) b I(_Pragma(\"nounroll\") c)",
        "#define A 1\n#pragma push_macro(\"A\")\n#undef A\n#define A 2\nA\n#pragma pop_macro(\"A\")\nA",
    ]);
}

#[test]
fn splices_and_encodings() {
    let texts: [&[u8]; 8] = [
        b"#def\\\nine LO\\\nNG 1 + \\\n 2\nLONG /\\\n* c *\\\n/ // d \\\n hidden\n\"a\\\nb\" +\\\n+",
        b"#define A 1 \\  \n + 2\nA",
        b"\xef\xbb\xbf#define A 1\nA",
        b"#define A 1 \\\r\n + 2\r\n#if A\r\nA __LINE__\r\n#endif\r\n",
        b"#define A 1\r/* \r */ A __LINE__\r",
        b"/* caf\xe9 */ a // \xfc\n\"\xe9t\xe9\" b",
        b"??=define A(x) x??(0??) ??/\n + 1\nA(v) a ? b ?? c\n%:define B 2\nB",
        b"/*/ a */ b /**/ c /***/ d \"/*\" '//' \"\\\\\" e\n#if 1\nf\n#endif",
    ];
    texts.into_iter().for_each(|text| check_files(&[("main.c", text)]));
}

#[test]
fn includes() {
    let headers: [(&str, &[u8]); 7] = [
        ("a.h", b"beside __FILE__ __LINE__"),
        ("inc/a.h", b"in_folder\n#include \"sub/b.h\"\n"),
        ("inc/sub/b.h", b"#include \"c.h\"\nb __LINE__ // no line break"),
        ("inc/sub/c.h", b"\xef\xbb\xbf#pragma once\r\nc __LINE__\r\n"),
        ("guard.h", b"#ifndef GUARD\n#define GUARD\nguarded\n#include \"guard.h\"\n#endif"),
        ("typed.h", b"T NAME(T);\n#undef T\n"),
        ("empty.h", b""),
    ];
    for main in [
        "#include \"a.h\"\n__LINE__\n#include <a.h>\n#include <a.h> /* two\nlines */\n__FILE__ __LINE__",
        "#include \"guard.h\"\n#include \"guard.h\"\n#include \"empty.h\"",
        "#define S(x) #x\n#define H <sub/c.h>\n#include S(a.h)\n#include H\n",
        "#define NAME(t) f(t)\n#define T int\n#include \"typed.h\"\n#define T float\n#inc\\\nlude \"typed.h\"\n__LINE__",
        "#if 0\n#include \"missing.h\"\n#else\n#line 40\n#include \"a.h\"\n#endif\n__LINE__",
        "#if __has_include(\"missing.h\")\nno\n#elif __has_include(<sub/c.h>) \\\n && 1\nyes\n#else\nno\n#endif\n__LINE__",
    ] {
        check_files(&[&[("main.c", main.as_bytes())], &headers[..]].concat());
    }
}

#[test]
fn mistakes_are_faults_with_their_place() {
    for (text, cause) in [
        ("\n#error too  old", "main.c:2: #error too old"),
        ("#include \"missing.h\"", "main.c:1: the file \"missing.h\" is not found"),
        ("#if 1\nx", "#endif"),
        ("#endif", "#endif"),
        ("#if 1 +\n#endif", "not an integer expression"),
        ("#if 1 / 0\n#endif", "no number"),
        ("#if M_PI > 3\n#endif", "no number for `M_PI`"),
        ("#define F(a, b)\nF(1)", "main.c:2: the macro `F` takes 2 arguments"),
        ("#define F(a)\nF(1", "left open"),
        ("#define F(a, a)", "two parameters"),
        ("#define C(a, b) a ## b\nC(+, -)", "not one token"),
    ] {
        assert!(!agrees_with_cpp(text));
        let fault = answered(&[("main.c", text.as_bytes())]).tokens.unwrap_err();
        assert!(fault.message.contains(cause) && !fault.is_limit, "{fault:?}");
    }
}

#[test]
fn the_spelling_of_a_drivers_macro_is_not_guessed() {
    let fault = answered(&[("main.c", b"#define S(x) #x\n#define X(x) S(x)\nX(M_PI)")]).tokens.unwrap_err();
    assert!(fault.message.contains("how its macro `M_PI` is spelt"), "{fault:?}");
}
