//! An inner loop whose index or file hides that of a loop around it.

use serde_json::{Value, json};

use crate::support::{Job, manifest};

/// With `x0` to `x3`, `y0` to `y2`, `total`, `cells.i`, and `f_a` and `f_b` for the files `in/*`.
fn job(task: Value) -> Job {
    let one = json!({"type": "int", "len": 1});
    let buffers = json!({
        "x{i}": {"type": "int", "len": 1, "count": 4},
        "y{i}": {"type": "int", "len": 1, "count": 3},
        "f_{name}": {"type": "int", "len": 1, "each": "in/*"},
        "total": one,
        "cells.i": one,
    });
    let job = Job::new(manifest(buffers, json!([task])));
    job.write("in/a", "").write("in/b", "");
    job
}

fn add(buffer: &str, amount: impl Into<Value>) -> Value {
    json!({"kernel": "add", "global": 1, "args": [buffer, buffer, amount.into()]})
}

/// Each loop holds the next, and the last holds the task.
fn nest(loops: Value, task: Value) -> Value {
    loops.as_array().unwrap().iter().rfold(task, |inner, looping| {
        let mut outer = looping.clone();
        outer["tasks"] = json!([inner]);
        outer
    })
}

#[test]
fn an_index_that_could_be_either_is_refused() {
    for (loops, task) in [
        (json!([{"count": 4}, {"repeat": 2}]), add("x{i}", 1)),
        (json!([{"count": 4}, {"repeat": 4}]), add("x{i}", 1)),
        (json!([{"count": 4}, {"count": 2}]), add("x{i}", 1)),
        (json!([{"repeat": 4}, {"count": 2}]), add("x{i}", 1)),
        (json!([{"count": 5}, {"repeat": 2}]), add("total", "2 * i")),
        (json!([{"repeat": 5}, {"repeat": 2}]), add("total", "i")),
        (json!([{"each": "in/*"}, {"repeat": 5}]), add("total", "i")),
        (json!([{"count": 4}, {"repeat": 9, "until": "x{i}"}]), add("total", 1)),
        (json!([{"count": 4}, {"when": "total"}, {"repeat": 2, "when": "x{i}"}]), add("total", 1)),
        (json!([{"count": 5}, {"repeat": 6}, {"count": 2}]), add("total", "i + 0")),
        (json!([{"count": 5}, {"repeat": 2}, {"repeat": "i + 1", "index": "t"}]), add("total", 1)),
        (json!([{"repeat": 5, "index": "t"}, {"count": 2, "index": "t"}]), add("total", "t")),
        (json!([{"count": 4}]), json!({"fill": {"buffer": "x{i}"}, "value": 1, "repeat": 2})),
    ] {
        job(nest(loops, task)).refused(&["unclear which one", "\"index\"", "job.json:1:"]);
    }
    job(nest(json!([{"each": "in/*"}, {"each": "in/*"}]), add("f_{name}", 1))).refused(&["hides the `{name}`"]);
}

#[test]
fn an_index_whose_meaning_is_plain_is_taken() {
    let after = |first: Value, outer: Value, inner: Value, task| {
        let mut outer = outer;
        outer["tasks"] = json!([first, nest(json!([inner]), task)]);
        outer
    };
    for (task, name, value) in [
        (nest(json!([{"count": 4}, {"repeat": 2, "index": "t"}]), add("x{i}", 1)), "x3", 2),
        (nest(json!([{"count": 4}, {"repeat": 2}]), add("cells.i", 1)), "cells.i", 8),
        (nest(json!([{"repeat": 4}, {"count": 4}]), add("x{i}", "i")), "x3", 12),
        (nest(json!([{"repeat": 5}, {"repeat": 3}]), add("y{i}", 1)), "y2", 5),
        (nest(json!([{"count": 5}, {"repeat": 3, "index": "i"}]), add("total", "1 * i")), "total", 15),
        (nest(json!([{"each": "in/*"}, {"repeat": 5}]), add("f_{name}", "1 * i")), "f_b", 10),
        (after(add("x{i}", 1), json!({"count": 4}), json!({"count": 4}), add("x{i}", 10)), "x3", 41),
        (after(add("f_{name}", 1), json!({"each": "in/*"}), json!({"each": "in/*"}), add("f_{name}", 10)), "f_a", 21),
    ] {
        let job = job(task);
        job.run();
        assert_eq!(job.output(name).values::<i32>(), [value], "{name}");
    }
}
