//! An integer division that drops a remainder on its way to a floating-point value.

use serde_json::{Value, json};

use crate::params::{holding, run_with};
use crate::support::{Job, manifest};

const REMEDIES: &[&str] = &["drops its remainder", "`1.0 * a / b`", "`div(a, b)`"];

#[test]
fn a_quotient_from_the_command_line_reaches_a_float_exactly() {
    for own in [json!(0.5), json!(2.0), json!(1), json!(1e3), json!("1 / 2")] {
        let job = holding(json!({"dt": own, "n": 8}), "float", json!(["dt", "2 * dt"]));
        for setting in ["dt=1/4", "dt=2 / n"] {
            run_with(&job, &[setting]).text();
            assert_eq!(job.output("x").values::<f32>(), [0.25, 0.5], "{setting} for {own}");
        }
    }
    let job = holding(json!({"dt": 0.5, "half": "dt / 2"}), "float", json!(["half"]));
    run_with(&job, &["dt=1/4"]).text();
    assert_eq!(job.output("x").values::<f32>(), [0.125]);
}

#[test]
fn a_quotient_from_the_command_line_stays_whole_in_a_size() {
    let sized = |fill| {
        let buffers = json!({"x": {"type": "float", "len": "n", "fill": fill}});
        Job::new(json!({"params": {"n": 1}, "buffers": buffers, "tasks": [], "outputs": ["x"]}))
    };
    let job = sized("1");
    run_with(&job, &["n=7/2"]).text();
    assert_eq!(job.output("x").shape, [3]);
    run_with(&sized("n"), &["n=7/2"]).refusal(&[&["cannot set `n`", "3.5"], REMEDIES].concat());
}

#[test]
fn a_dropped_remainder_is_refused_wherever_a_float_goes() {
    let with_x = |x: Value| json!({"buffers": {"x": x}, "tasks": []});
    let with_task = |task: Value| manifest(json!({"x": {"type": "float", "len": 1}}), json!([task]));
    let with_define =
        json!({"params": {"dt": "1 / 4"}, "sources": {"k": {"code": "", "defines": {"DT": "{dt}"}}}, "tasks": []});
    for text in [
        with_x(json!({"type": "double", "data": ["1 / 4"]})),
        with_x(json!({"type": "half", "len": 1, "fill": "0.5 * (3 / 2)"})),
        with_x(json!({"type": "complex64", "len": 1, "fill": [0, "{1 / 4}"]})),
        with_x(json!({"type": "float", "len": 1, "random": {"max": "pow(8, 1 / 3)"}})),
        with_task(json!({"fill": "x", "value": "1 / 4 + 7 % 2"})),
        with_task(json!({"kernel": "keep", "global": 1, "args": ["x", "i / 10"], "repeat": 2})),
        with_define,
    ] {
        Job::new(text).refused(REMEDIES);
    }
    for params in [json!({"dt": "1 / 4"}), json!({"dt": "1.5 * step", "step": "7 / 2"})] {
        holding(params, "float", json!(["dt"])).refused(&[&["parameter `", "job.json:1:"], REMEDIES].concat());
    }
}

#[test]
fn a_division_that_is_plainly_meant_for_integers_is_taken() {
    let values = ["8 / 2", "div(7, 2)", "7 / 2 % 2", "7 / 2 << 1", "round_up(7 / 2, 2)", "1.5 * blocks"];
    let job = Job::new(json!({
        "params": {"blocks": "(100 + 63) / 64", "padded": "64 * blocks", "unused": "1 / 4"},
        "buffers": {"x": {"type": "float", "data": values}, "y": {"type": "int", "len": "padded", "fill": "7 / 2"}},
        "tasks": [],
        "outputs": ["x", "y"],
    }));
    job.run();
    assert_eq!(job.output("x").values::<f32>(), [4.0, 3.0, 1.0, 6.0, 4.0, 3.0]);
    assert_eq!(job.output("y").values::<i32>(), [3; 128]);
}
