//! Files, encodings and the driver's own macros.

use std::fs;

use uberkernel::Source;

use crate::{case, check, on_device, register};

/// Each `#if` is checked against the same test in code, which the driver decides.
const MAIN: &[u8] = b"\xef\xbb\xbf// caf\xe9\r
#include \"beside.h\"\r
#include <nested/far.h>\r
#include \"beside.h\"\r
#define THIRD(a, b, c, ...) c\r
#define COUNT(...) THIRD(x, ## __VA_ARGS__, 1, 0)\r
#if __OPENCL_VERSION__ >= CL_VERSION_1_2 && INT_MAX == 2147483647 && -INT_MAX < 0 && defined(__ENDIAN_LITTLE__)\r
#define MODERN 1\r
#endif\r
#if __OPENCL_C_VERSION__ >= 200\r
#define AGREES (__OPENCL_C_VERSION__ >= 200)\r
#else\r
#define AGREES (__OPENCL_C_VERSION__ < 200)\r
#endif\r
#if __has_include(\"beside.h\")\r
#define FOUND 1\r
#endif\r
KERNEL(macros) { out[ID] = MODERN + 2 * AGREES + 4 * FOUND + 8 * COUNT() + 16 * SCALED(ID); }\r
KERNEL(text) { out[ID] = (uchar)\"\xe9\"[0] + sizeof(\"a\\\r
b\") + sizeof(WORD) + 1000 * (__LINE__ + far_line); }";

#[test]
fn includes_encodings_and_driver_macros() {
    on_device(|engine| {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir_all(folder.path().join("my headers/nested")).unwrap();
        for (name, bytes) in [
            ("main.cl", MAIN),
            ("beside.h", b"#pragma once\nconstant int once = 1;\n#define ID ((int)get_global_id(0))"),
            ("my headers/nested/far.h", b"#include \"near.h\"\nconstant int far_line = __LINE__;\n"),
            ("my headers/nested/near.h", b"#define KERNEL(name) kernel void name ## _k(global int *out)\n"),
        ] {
            fs::write(folder.path().join(name), bytes).unwrap();
        }
        let source = Source::file("main.cl").base_dir(folder.path()).include_dir("my headers");
        let module = &register(engine, source.define("SCALED(x)", "(3 * (x))").option(r#"-DWORD=\"word\""#));
        check(engine, [case(module, "macros_k", |id| 15 + 48 * id), case(module, "text_k", |_| 0xe9 + 3 + 5 + 22_000)]);
    });
}

#[test]
fn conditions_are_as_wide_as_the_drivers() {
    on_device(|engine| {
        let condition = "#if ~0u == 0xffffffffffffffff\n";
        let code = format!(
            "{condition}kernel void narrow(global int *out)\n#else\nkernel void wide(global int *out)\n#endif\n"
        );
        let module = &register(engine, Source::code(code + "{ out[get_global_id(0)] = 1; }"));
        // Had we taken the other branch, we would know another kernel than the driver, and it would be solo.
        check(engine, [case(module, module.kernels()[0].name(), |_| 1)]);
    });
}
