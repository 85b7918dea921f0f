//! One source's macros, pragmas and options never reach another's kernels.

use uberkernel::{Batch, Engine, Module, Source, Strategy};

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

#[test]
fn options_that_only_permit_something_keep_no_sources_apart() {
    on_device(|engine| {
        let options = ["-cl-mad-enable -cl-no-signed-zeros", "", "-cl-kernel-arg-info -cl-mad-enable"];
        let cases =
            options.map(|options| case(&module(engine, "", "x * 2", options), "k", |_| 6).with(|task| task.arg(3f32)));
        assert_eq!(check(engine, cases), 1);
    });
}

#[test]
fn fills_and_copies_join_a_source_with_options_and_leave_it_those() {
    on_device(|engine| {
        let source = Source::code("kernel void k(global int *out) { *out = sizeof(1.0); }");
        let kernel = register(engine, source.option("-cl-single-precision-constant")).kernel("k").unwrap();
        let [filled, size] = [0, 0].map(|_| engine.buffer::<i32>(1).unwrap());
        let mut batch = Batch::new();
        batch.push(engine.fill(&filled, 7)).unwrap();
        batch.push(kernel.task(1).arg(&size)).unwrap();
        let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
        // SAFETY: the kernel writes one element.
        unsafe { plan.run().unwrap() };
        assert_eq!((plan.launches(), filled.read().unwrap(), size.read().unwrap()), (1, vec![7], vec![4]));
    });
}
