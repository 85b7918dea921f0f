//! Each command, its flags and its exit statuses.

#![cfg(feature = "cli")]

#[cfg(unix)]
mod escapes;
mod explain;
#[cfg(unix)]
mod originals;
#[cfg(unix)]
mod progress;
#[cfg(unix)]
mod signals;
#[path = "../support/mod.rs"]
mod support;
mod volume;

use serde_json::{Value, json};
use support::{Ended, Job, assert_contains, in_repository, manifest, npy};

/// Two independent tasks.
fn small() -> Value {
    manifest(
        json!({"a": {"type": "int", "len": 3}, "b": {"type": "int", "len": 100}}),
        json!([{"kernel": "set", "global": 3, "args": ["a", 7]}, {"kernel": "set", "global": 100, "args": ["b", -1]}]),
    )
}

#[test]
fn run_previews_its_outputs_and_writes_nothing() {
    let job = Job::new(small());
    let text = job.call(&["run", "job.json", "--strategy", "stitched"]).text();
    assert_contains(&text, &["2 tasks in 1 launch", "a: int[3] = [7, 7, 7]", "b: int[100] = [-1, -1,", "..."]);
    assert_eq!(job.list("."), ["job.json"]);
}

#[test]
fn run_reports_solo_tasks() {
    let mut manifest = small();
    manifest["tasks"][1]["solo"] = true.into();
    let report = Job::new(manifest).call(&["run", "job.json", "--strategy", "stitched", "--json"]).json();
    assert_eq!((&report["tasks"], &report["launches"]), (&json!(2), &json!(2)));
    assert!(report["device"].is_string());
    assert!(report["solo"].as_array().unwrap().iter().any(|solo| solo["task"] == 1 && solo["reason"].is_string()));
}

#[test]
fn global_flags_work_before_and_after_the_command() {
    let job = Job::new(small());
    let devices = job.call(&["devices", "--json"]).json();
    let first = &devices["devices"][0];
    assert!(first["compute_units"].as_u64() >= Some(1) && first["warp"].as_u64() >= Some(1));
    assert_contains(&job.call(&["devices"]).text(), &[first["name"].as_str().unwrap(), "compute units", "warp width"]);

    let before = job.call(&["--json", "--device", "0", "--warp", "64", "-v", "run", "job.json"]);
    assert_contains(&before.stderr, &["loaded 2 tasks"]);
    let after = job.call(&["run", "job.json", "--json", "--device", "0", "--warp", "64"]).json();
    assert_eq!(after["device"], first["name"]);
    assert_eq!(before.json(), after);
}

#[test]
fn bad_usage_is_status_2() {
    let job = Job::new(small());
    job.call(&[]).refusal(&["Usage"]);
    job.call(&["run"]).refusal(&["MANIFEST"]);
    job.call(&["run", "absent.json"]).refusal(&["absent.json"]);
    job.call(&["run", "job.json", "--strategy", "stiched"]).refusal(&["stitched"]);
    job.call(&["run", "job.json", "--warp", "0"]).refusal(&["--warp"]);
    job.call(&["run", "job.json", "--device", "no such device"]).refusal(&["no such device"]);
    let from_environment = job.command(&["run", "job.json"]).env("UBERKERNEL_DEVICE", "not this either").spawn();
    Ended::wait(from_environment.unwrap()).refusal(&["not this either"]);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let job = Job::new(small());
    for args in [&["schema"][..], &["completions", "bash"], &["run", "job.json"], &["explain", "job.json", "--json"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = Ended::wait(job.command(args).stdout(writer).spawn().unwrap());
        assert_eq!(ended.status, Some(0), "{args:?}: {}", ended.stderr);
    }
}

#[test]
fn a_kernels_printf_does_not_spoil_the_json() {
    let code = r#"kernel void greet(int n) { printf("hello %d\n", n); }"#;
    let job =
        Job::new(json!({"sources": {"k": {"code": code}}, "tasks": [{"kernel": "greet", "global": 1, "args": [5]}]}));
    assert_contains(&job.call(&["run", "job.json"]).text(), &["hello 5"]);
    let ended = job.call(&["run", "job.json", "--json"]);
    assert_contains(&ended.stderr, &["hello 5"]);
    assert_eq!(ended.json()["tasks"], 1);
}

#[test]
fn verify_checks_expected_values() {
    let mut manifest = small();
    manifest["buffers"]["a"]["expect"] = "known.npy".into();
    let job = Job::new(manifest);
    job.run();
    job.call(&["verify", "job.json"]).refusal(&["`expect`", "`a`", "known.npy"]);

    job.write("known.npy", npy("<i4", "3,", &[7, 7, 7]));
    let report = job.call(&["verify", "job.json", "--json"]).json();
    assert_eq!((&report["equal"], &report["differences"]), (&json!(true), &json!([])));

    job.write("known.npy", npy("<i4", "3,", &[7, 4242, 7]));
    let ended = job.call(&["verify", "job.json"]);
    assert_eq!(ended.status, Some(1));
    assert_contains(&ended.stdout, &["4242"]);

    job.write("known.npy", npy("<i4", "2,", &[7, 7]));
    job.call(&["verify", "job.json"]).refusal(&["[2]", "[3]"]);
    job.write("known.npy", npy("<f4", "3,", &[7f32; 3]));
    job.call(&["verify", "job.json"]).refusal(&["`float`", "`int`"]);
}

#[test]
fn verify_allows_the_tolerance_asked_for() {
    let buffers = json!({"a": {"type": "float", "len": 1, "expect": "known.npy"}});
    let job = Job::new(manifest(buffers, json!([{"kernel": "keep", "global": 1, "args": ["a", 1.5]}])));
    job.write("known.npy", npy("<f4", "1,", &[1.5f32.next_up().next_up()]));
    assert_eq!(job.call(&["verify", "job.json", "--ulp", "1"]).status, Some(1));
    assert_eq!(job.call(&["verify", "job.json", "--ulp", "2"]).status, Some(0));

    job.write("known.npy", npy("<f4", "1,", &[2f32]));
    assert_eq!(job.call(&["verify", "job.json", "--rtol", "0.2"]).status, Some(1));
    assert_eq!(job.call(&["verify", "job.json", "--rtol", "0.2", "--atol", "2e-1"]).status, Some(0));
    job.call(&["verify", "job.json", "--atol", "-1e-3"]).refusal(&["`atol`", "-0.001"]);
    job.call(&["bench", "job.json", "--rtol", "nan"]).refusal(&["`rtol`"]);
}

#[test]
fn bench_times_only_the_strategies_asked_for() {
    let job = Job::new(small());
    let only = |names: &str, more: &[&str]| job.call(&[&["bench", "job.json", "--only", names], more].concat());
    for (names, has_speedup) in [("auto,multi-queue", true), ("fresh", false), ("in-order", false)] {
        let report = only(names, &["--samples", "2", "--json"]).json();
        assert!(report["strategies"].as_object().unwrap().keys().eq(names.split(',')), "{report}");
        assert_eq!((report["speedup"].is_number(), &report["unavailable"]), (has_speedup, &json!({})));
    }
    let table = only("stitched", &["--samples", "2", "--svg", "times.svg"]).text();
    assert!(!table.contains("auto") && !String::from_utf8(job.read("times.svg")).unwrap().contains("NaN"), "{table}");
    only("auto,inorder", &[]).refusal(&["`inorder`", "did you mean `in-order`"]);
}

#[test]
fn bench_gives_a_table_json_and_a_chart() {
    let job = Job::new(small());
    let report = job.call(&["bench", "job.json", "--samples", "3", "--json", "--svg", "charts/times.svg"]).json();
    assert!(report["floor_us"].as_f64() > Some(0.0) && report["speedup"].as_f64() > Some(0.0));
    let chart = String::from_utf8(job.read("charts/times.svg")).unwrap();
    let table = job.call(&["bench", "job.json", "--samples", "3", "--per-kernel"]).text();
    assert_contains(&table, &["set"]);
    for strategy in ["auto", "stitched", "fresh", "in-order", "multi-queue"] {
        let time = |key: &str| report["strategies"][strategy][key].as_f64().unwrap();
        assert!(time("p10_us") <= time("median_us") && time("median_us") <= time("p90_us"));
        assert_contains(&table, &[strategy]);
        assert_contains(&chart, &[&format!(">{strategy}</text>")]);
    }
    assert_eq!(report["strategies"]["in-order"]["launches"], 2);
}

#[test]
fn explain_shows_the_plan_and_its_source() {
    let job = Job::new(small());
    let plan = job.call(&["explain", "job.json", "--strategy", "stitched", "--json", "--source"]).json();
    assert_eq!(plan["launches"][0]["tasks"].as_array().unwrap().len(), 2);
    let source = plan["sources"][0].as_str().unwrap().trim_end();
    assert_contains(source, &["get_global_id"]);
    assert_contains(&job.call(&["explain", "job.json", "--strategy", "stitched", "--source"]).text(), &[source]);
    assert!(!job.call(&["explain", "job.json", "--strategy", "stitched"]).text().contains(source));
}

#[test]
fn names_stay_text_in_a_picture() {
    let mut manifest = small();
    manifest["tasks"][1]["name"] = "</text><script>&{{7*7}}{\u{1}".into();
    let job = Job::new(manifest);
    job.call(&["explain", "job.json", "--svg", "plan.svg"]).text();
    let picture = String::from_utf8(job.read("plan.svg")).unwrap();
    assert_contains(&picture, &["&lt;/text&gt;&lt;script&gt;&amp;{{7*7}}{"]);
    assert!(!picture.contains("<script") && !picture.contains('\u{1}'));
}

#[test]
fn a_picture_of_a_thousand_tasks_has_each_and_fits_a_page() {
    let job = Job::empty();
    job.call(&["explain", &in_repository("examples/tasks1024/manifest.json"), "--svg", "plan.svg"]).text();
    let picture = String::from_utf8(job.read("plan.svg")).unwrap();
    assert_eq!(picture.matches("<title>task ").count(), 1024);
    let height: f64 = picture.split_once("height=\"").unwrap().1.split_once('"').unwrap().0.parse().unwrap();
    assert!(height < 1200.0, "{height}");
}

#[test]
fn check_reports_good_files_beside_a_bad_one() {
    let job = Job::empty();
    job.write("include/step.h", "#define STEP 2\n").write("prelude.cl", "typedef int Count;\n");
    job.write(
        "good.cl",
        "#include \"step.h\"\nkernel void NAME(global Count *p) { p[get_global_id(0)] = STEP + ON; }\n",
    );
    job.write("bad.cl", "kernel void broken(global int *p) {\n    p[0] = nowhere;\n}\n");
    let flags = ["-D", "NAME=fine", "-DON", "-I", "include", "--prelude", "prelude.cl", "--option", "-cl-mad-enable"];
    let wanted = json!([{"file": "good.cl", "name": "fine", "stitchable": true, "reason": null}]);
    assert_eq!(job.call(&[&["check", "good.cl", "--json"], &flags[..]].concat()).json()["kernels"], wanted);

    let ended = job.call(&[&["check", "bad.cl", "absent.cl", "good.cl", "--json"], &flags[..]].concat());
    let report: Value = serde_json::from_str(&ended.stdout).unwrap();
    assert_eq!((&report["kernels"], &report["errors"][0]["file"]), (&wanted, &json!("bad.cl")));
    ended.refusal(&["bad.cl:2", "nowhere", "absent.cl"]);
}

#[test]
fn help_version_schema_and_completions_need_no_device() {
    let job = Job::empty();
    let call = |args: &[&str]| Ended::wait(job.command(args).env("OCL_ICD_VENDORS", job.path(".")).spawn().unwrap());
    assert_eq!(call(&["--version"]).text().trim(), concat!("uberkernel ", env!("CARGO_PKG_VERSION")));
    assert!(call(&["schema"]).json()["properties"]["tasks"].is_object());
    for shell in ["bash", "zsh", "fish"] {
        assert_contains(&call(&["completions", shell]).text(), &["verify", "strategy"]);
    }
    for command in ["run", "verify", "bench", "explain", "check", "devices", "schema", "completions"] {
        assert_contains(&call(&["--help"]).text(), &[command]);
        assert_contains(
            call(&[command, "--help"]).text().split_once("Example").unwrap().1,
            &[&format!("uberkernel {command}")],
        );
    }
}

#[test]
fn a_failed_run_leaves_every_earlier_file_as_it_was() {
    let mut manifest = manifest(json!({"x{i}": {"type": "int", "len": 2, "count": 4}}), json!([]));
    manifest["outputs"] = json!(["x{i}"]);
    let job = Job::new(&manifest);
    job.write("out/x0.npy", "earlier").write("out/x2.npy/in the way", "").write("out/x3.npy", "earlier too");
    let ended = job.call(&["run", "job.json", "--out", "out"]);
    assert_ne!(ended.status, Some(0));
    assert_contains(&ended.stderr, &["x2.npy"]);
    assert_eq!(job.list("out"), ["x0.npy", "x2.npy", "x3.npy"]);
    assert_eq!((job.read("out/x0.npy"), job.read("out/x3.npy")), (b"earlier".into(), b"earlier too".into()));

    std::fs::remove_dir_all(job.path("out/x2.npy")).unwrap();
    job.run();
    assert_eq!(job.list("out"), ["x0.npy", "x1.npy", "x2.npy", "x3.npy"]);
    assert_eq!(job.output("x0").integers(), [0, 0]);
}
