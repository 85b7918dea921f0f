//! An integer division that drops a remainder on its way to a floating-point value.

use serde_json::json;

use crate::params::{holding, run_with};
use crate::support::Job;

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
fn a_manifest_s_own_quotients_follow_c() {
    let job = holding(json!({"dt": "1 / 4"}), "float", json!(["dt", "7 / 2", "div(7, 2)", "7.0 / 2"]));
    job.run();
    assert_eq!(job.output("x").values::<f32>(), [0.0, 3.0, 3.0, 3.5]);
}
