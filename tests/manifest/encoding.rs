//! Bytes of a manifest that are not valid in its encoding.

use serde_json::{Value, json};

use crate::support::Job;

/// A manifest of this source in UTF-8 and in UTF-16, with something invalid for each `@`.
fn damaged(source: Value) -> [Job; 2] {
    let manifest = json!({
        "sources": {"k": source},
        "buffers": {"a": {"type": "int", "len": 1}},
        "tasks": [{"kernel": "f", "global": 1, "args": ["a"]}],
    });
    let text = format!("// caf@\n{manifest:#}").replace("ESCAPE", r"\uFFFD");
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
    let [utf8, utf16] = damaged(json!({"code": "constant char s[] = \"@\";"}));
    utf8.refused(&["not valid UTF-8", "job.json:11:38"]);
    utf16.refused(&["not valid UTF-16", "job.json:11:38"]);
    for source in [
        json!({"code": "constant char s[] = \"\\\" // @\";"}),
        json!({"code": ["/* ESCAPE @ */", "constant int c = '@';"]}),
        json!({"code": "", "defines": {"S": "\"@\""}}),
        json!({"code": "", "defines": {"@": 1}}),
        json!({"path": "// @.cl"}),
    ] {
        for job in damaged(source) {
            job.refused(&["not valid UTF-"]);
        }
    }
}

#[test]
fn invalid_bytes_in_comments_and_real_replacement_characters_load() {
    let code = [
        "constant char s[] = \"\u{fffd}ESCAPE\"; // d@j@ \\",
        "vu @",
        "constant char quote = '\"'; /* @",
        "@ */ kernel void f(global int *a) { *a = sizeof(s); }",
    ];
    for job in damaged(json!({"code": code})) {
        job.run();
        assert_eq!(job.output("a").integers(), [7]);
    }
}
