//! Bytes of a manifest that are not valid in its encoding.

use serde_json::{Value, json};

use crate::support::Job;

fn running(source: Value) -> Value {
    json!({
        "sources": {"k": source},
        "buffers": {"a": {"type": "int", "len": 1}},
        "tasks": [{"kernel": "f", "global": 1, "args": ["a"]}],
    })
}

/// A manifest of this source in UTF-8 and in UTF-16, with something invalid for each `@`.
fn damaged(source: Value) -> [Job; 2] {
    let text = format!("// caf@\n{:#}", running(source)).replace("ESCAPE", r"\uFFFD");
    let utf8 = text.bytes().map(|byte| if byte == b'@' { 0xe9 } else { byte }).collect();
    let utf16 = text.encode_utf16().map(|code| if code == u16::from(b'@') { 0xd800 } else { code });
    let utf16 = [0xfeff].into_iter().chain(utf16).flat_map(u16::to_le_bytes).collect();
    [utf8, utf16].map(|bytes: Vec<u8>| {
        let job = Job::empty();
        job.write("job.json", bytes);
        job
    })
}

#[test]
fn invalid_bytes_in_a_string_are_an_error_with_their_place() {
    for job in damaged(json!({"code": "constant char s[] = \"@\";"})) {
        job.refused(&["not valid UTF-8", "UTF-16", "job.json:11:15"]);
    }
    for source in [
        json!({"code": "constant char s[] = \"\\\" // @\";"}),
        json!({"code": ["/* ESCAPE @ */", "constant int c = '@';"]}),
        json!({"code": "", "defines": {"S": "\"@\""}}),
        json!({"code": "", "defines": {"@": 1}}),
        json!({"code": "", "options": ["-DS=\"@\""]}),
        json!({"path": "// @.cl"}),
    ] {
        for job in damaged(source) {
            job.refused(&["not valid UTF-"]);
        }
    }
}

#[test]
fn invalid_bytes_in_comments_load() {
    let code = [
        "constant char s[] = \"abcdef\"; // d@j@ \\",
        "vu @",
        "constant char quote = '\"'; /* @",
        "@ */ kernel void f(global int *a) { *a = sizeof(s); }",
    ];
    for job in damaged(json!({"code": code})) {
        job.run();
        assert_eq!(job.output("a").integers(), [7]);
    }
}

#[test]
fn real_replacement_characters_load() {
    let code = "constant char s[] = \"\u{fffd}\"; kernel void f(global int *a) { *a = sizeof(s); }";
    let job = Job::new(running(json!({"code": code})));
    job.run();
    assert_eq!(job.output("a").integers(), [4]);
}

#[test]
fn utf16_with_no_byte_order_mark_is_refused_with_the_remedy() {
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let text: Vec<_> = r#"{"tasks": []}"#.encode_utf16().flat_map(bytes).collect();
        Job::empty().write("job.json", text).refused(&["UTF-16 with no byte-order mark", "save it as UTF-8"]);
    }
}
