//! One source's macros, pragmas and options never reach another's kernels.

use uberkernel::{Engine, Module, Source};

use crate::{case, check, on_device, register};

fn module(engine: &Engine, before: &str, value: &str, options: &str) -> Module {
    let code = format!("{before}\nkernel void k(global int *out, float x) {{ out[get_global_id(0)] = {value}; }}");
    register(engine, Source::code(code).option(options))
}

#[test]
fn macros_names_and_pragmas_in_one_uber_kernel() {
    // With this `x`, the product's rounding error shows only if it is contracted.
    const X: f32 = 1.0 + 1.0 / 4096.0;
    const ERROR: &str = "(x * x - 1.00048828125f) * 16777216.0f";
    on_device(|engine| {
        let pair = "struct pair { char a; int b; };";
        let sources = [
            (
                "#pragma OPENCL FP_CONTRACT ON\n#define uint char\n#define uk_self 1\n#undef M_PI_F",
                "sizeof(uint) + N",
                "-DN=10",
                11,
            ),
            (
                "#pragma OPENCL FP_CONTRACT OFF\nenum { N = 20 };",
                &format!("{ERROR} + sizeof(uint) + N + (int)M_PI_F"),
                "",
                27,
            ),
            (&format!("{pair}\n#pragma pack(1)\nstruct tight {{ char a; int b; }};"), "sizeof(struct tight)", "", 5),
            (pair, "sizeof(struct pair)", "", 8),
            ("#pragma OPENCL EXTENSION cl_khr_byte_addressable_store : enable\nconstant int N = 30;", "N", "", 30),
        ];
        let cases = sources.map(|(before, value, options, expected)| {
            case(&module(engine, before, value, options), "k", |_| expected).with(|task| task.arg(X))
        });
        assert_eq!(check(engine, cases), 1);
    });
}

#[test]
fn options_and_lasting_pragmas_keep_sources_apart() {
    on_device(|engine| {
        let relaxed = "#ifdef __FAST_RELAXED_MATH__\n#define RELAXED 1\n#else\n#define RELAXED 0\n#endif";
        let sources = [
            (relaxed, "RELAXED", "-cl-fast-relaxed-math", 1),
            (relaxed, "RELAXED + isnan(x)", "", 1),
            ("#pragma OPENCL EXTENSION all : disable", "3", "", 3),
        ];
        let cases = sources.map(|(before, value, options, expected)| {
            case(&module(engine, before, value, options), "k", |_| expected).with(|task| task.arg(f32::NAN))
        });
        assert_eq!(check(engine, cases), 3);
    });
}
