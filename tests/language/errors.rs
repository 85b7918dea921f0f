//! A compile error shows the user's own file, line and text.

use std::fs;

use uberkernel::{Error, Source};

use crate::on_device;

#[test]
fn compile_errors_point_at_the_users_text() {
    on_device(|engine| {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("good.h", "#define USE(x) (x + 1)\r\n\r\n"),
            ("bad.h", "\n\nint f(void) { return in_header; }"),
            ("after.cl", "#include \"good.h\"\r\nkernel void k(global int *p) {\r\n\t*p = USE(nowhere);\r\n}\r\n"),
            ("inside.cl", "// first\n#include \"bad.h\"\n"),
            ("stop.cl", "#include \"good.h\"\n#ifndef N\n#error N is needed\n#endif\n"),
            ("missing.cl", "#include \"good.h\"\n\n#include \"absent.h\"\n"),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let file = |name| Source::files(["good.h", name]).base_dir(folder.path()).define("OTHER", 1);
        for (source, place, line) in [
            (file("after.cl"), "after.cl:3:", "*p = USE(nowhere);"),
            (file("inside.cl"), "bad.h:3:22", "3 | int f(void) { return in_header; }"),
            (file("stop.cl"), "stop.cl:3:", "3 | #error N is needed"),
            (file("missing.cl"), "missing.cl:3:", "3 | #include \"absent.h\""),
            (
                Source::code("\nkernel void k() { int x = 1 }").name("mine"),
                "<mine>:2:",
                "2 | kernel void k() { int x = 1 }",
            ),
        ] {
            let Err(Error::Compile(message)) = engine.register(source) else { panic!("{place} is no compile error") };
            assert!(message.contains(place) && message.contains(line) && message.contains('^'), "{message}");
            assert!(!message.contains("uk_"), "{message}");
        }
    });
}

#[test]
fn a_limit_is_reported_before_the_driver_sees_the_text() {
    on_device(|engine| {
        let builds = engine.builds();
        let error = engine.register(Source::code(format!("constant int x = {}", "(".repeat(100_000)))).unwrap_err();
        assert_eq!(error.to_string(), "<code>:1: nesting passes the limit of 256 levels");
        assert_eq!(engine.builds(), builds);
    });
}
