//! Control characters in names, sources and paths are spelt out, and never reach the terminal.

use std::io::Read;

use serde_json::{Value, json};

use crate::progress::terminal;
use crate::support::{Job, assert_contains};

/// It sets a window's title, clears the screen by the one-character form of `ESC [`, and reverses what follows.
const HOSTILE: &str = "\u{1b}]0;title\u{7}\u{9b}2J\u{202e}";
const SPELT_OUT: &str = r"\u{1b}]0;title\u{7}\u{9b}2J\u{202e}";

/// All that a terminal gets from both streams.
#[track_caller]
fn shown(job: &Job, args: &[&str]) -> String {
    let (mut screen, device) = terminal();
    let mut child =
        job.command(args).env("TERM", "xterm").stdout(device.try_clone().unwrap()).stderr(device).spawn().unwrap();
    let mut bytes = Vec::new();
    // On Linux a terminal ends with an error.
    let _ = screen.read_to_end(&mut bytes);
    child.wait().unwrap();
    let text = String::from_utf8(bytes).unwrap();
    // The progress line and the colours have escape codes of their own.
    for raw in ["\u{1b}]", "\u{7}", "\u{9b}", "\u{202e}"] {
        assert!(!text.contains(raw), "{args:?}: {text:?}");
    }
    text
}

/// A source and a task with hostile names. The kernel draws a warning from the compiler, and one from planning.
fn hostile_job() -> Value {
    let code = format!("#warning {HOSTILE}\nkernel void k(global int *x) {{ x[0] = sizeof(\"{HOSTILE}\"); }}");
    json!({
        "sources": {HOSTILE: {"code": code}},
        "buffers": {"x": {"type": "int", "len": 1}},
        "tasks": [
            {"kernel": "k", "name": HOSTILE, "global": 2, "args": ["x"], "solo": true},
            {"name": HOSTILE, "repeat": 1, "until": "x", "tasks": [{"kernel": "k", "global": 1, "args": ["x"]}]},
        ],
    })
}

#[test]
fn results_logs_and_progress_spell_out_control_characters() {
    let (job, file) = (Job::empty(), &format!("{HOSTILE}.json"));
    job.write(file, hostile_job().to_string());
    for args in [
        &["run", file, "--out", HOSTILE][..],
        &["run", file, "-vvv"],
        &["explain", file, "--all", "--source", "--strategy", "stitched"],
        &["verify", file],
        &["bench", file, "--samples", "1", "--per-kernel", "--only", "in-order"],
    ] {
        assert_contains(&shown(&job, args), &[SPELT_OUT]);
    }
    shown(&job, &["explain", file, "--json"]);
    assert_eq!(job.call(&["run", file, "--json"]).json()["loops"][0]["name"], HOSTILE);
}

#[test]
fn errors_spell_out_control_characters() {
    let (job, source) = (Job::empty(), &format!("{HOSTILE}.cl"));
    job.write(source, format!("#error {HOSTILE}\n")).write("good.cl", "kernel void k() {}");
    std::fs::copy(job.path("good.cl"), job.path(&format!("{HOSTILE}.good.cl"))).unwrap();
    assert_contains(&shown(&job, &["check", source, &format!("{HOSTILE}.good.cl")]), &[SPELT_OUT, "k stitches"]);
    for args in [&["run", HOSTILE][..], &["run", "x", "--strategy", HOSTILE], &["run", "x", "--device", HOSTILE]] {
        assert_contains(&shown(&job, args).to_lowercase(), &[&SPELT_OUT.to_lowercase()]);
    }
    for manifest in [
        json!({"sources": {"s": {"path": source}}, "tasks": []}),
        json!({"buffers": {"x": {"file": HOSTILE}}, "tasks": []}),
        json!({"tasks": [{"kernel": HOSTILE}]}),
    ] {
        // A compiler has its own way to spell some of them.
        assert_contains(&shown(job.write("job.json", manifest.to_string()), &["run", "job.json"]), &[r"\u{9b}2J"]);
    }
}
