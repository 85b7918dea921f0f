//! Struct arguments by `fields`. The kernels read the fields back, so the driver's own layout is the judge.

use serde_json::{Value, json};

use crate::support::Job;

const SOURCE: &str = "
typedef struct { char tag; double weight; } Inner;
typedef struct __attribute__((packed)) { char a; int b; } Packed;
#pragma pack(push, 2)
typedef struct { char a; long b; } Pragma;
#pragma pack(pop)
typedef enum { OFF, ON } Mode;
typedef struct {
    char first;
    float3 direction;
    short grid[2][3];
    Inner inner[2];
    Packed packed;
    char aligned __attribute__((aligned(32)));
    Pragma pragma;
    union { int whole; float real; };
    Mode mode;
    ulong last;
} Settings;
kernel void unpack(global double *out, Settings s) {
    double all[] = {
        s.first, s.direction.x, s.direction.z, s.grid[0][2], s.grid[1][0], s.inner[0].tag, s.inner[0].weight,
        s.inner[1].tag, s.inner[1].weight, s.packed.a, s.packed.b, s.aligned, s.pragma.a, s.pragma.b, s.real, s.mode, s.last,
    };
    for (int at = 0; at < 17; at++) out[at] = all[at];
}";

fn fields() -> Value {
    json!({
        "first": -1, "direction": [2, 0, 3], "grid": [[0, 0, 4], [5, 0, 0]],
        "inner": [{"tag": 6, "weight": 7.5}, {"fields": {"tag": 8, "weight": "n / 2.0"}}],
        "packed": {"a": 10, "b": 11}, "aligned": 12, "pragma": {"a": 13, "b": 14}, "real": 15, "mode": 1, "last": "1 << 40",
    })
}

fn unpacking(argument: Value) -> Job {
    Job::new(json!({
        "params": {"n": 19},
        "sources": {"k": {"code": SOURCE}},
        "buffers": {"out": {"type": "double", "len": 17}},
        "tasks": [{"kernel": "unpack", "global": 1, "args": ["out", argument]}],
    }))
}

#[test]
fn fields_land_where_the_driver_puts_them() {
    let job = unpacking(json!({"fields": fields()}));
    for strategy in ["stitched", "separate"] {
        job.call(&["run", "job.json", "--out", "out", "--strategy", strategy]).text();
        let expected = [-1., 2., 3., 4., 5., 6., 7.5, 8., 9.5, 10., 11., 12., 13., 14., 15., 1., 2f64.powi(40)];
        assert_eq!(job.output("out").values::<f64>(), expected);
    }
}

#[test]
fn a_missing_unknown_or_misshapen_field_is_named() {
    for (key, value, words) in [
        ("first", None, &["field `first` has no value"][..]),
        ("frist", Some(json!(1)), &["no field `frist`", "did you mean `first`"]),
        ("first", Some(json!(300)), &["field `first`", "out of range"]),
        ("packed", Some(json!({"a": 1})), &["field `packed`: field `b` has no value"]),
        ("packed", Some(json!(1)), &["field `packed`", "an object"]),
        ("direction", Some(json!([1, 2, 3, 4])), &["field `direction`", "3 numbers", "found 4"]),
        ("grid", Some(json!([1, 2])), &["field `grid`", "a list of 3"]),
        ("whole", Some(json!(1)), &["exactly one", "`whole`, `real`"]),
        ("real", None, &["exactly one"]),
    ] {
        let mut fields = fields();
        match value {
            Some(value) => fields[key] = value,
            None => drop(fields.as_object_mut().unwrap().remove(key)),
        }
        unpacking(json!({"fields": fields})).refused(&[&["parameter `s`"], words].concat());
    }
    unpacking(fields()).refused(&["`{\"fields\"", "`{\"bytes\""]);
}

#[test]
fn a_struct_of_unknown_layout_is_not_guessed() {
    let code = "typedef struct { char a; int b __attribute__((aligned)); } S; kernel void f(S s) {}";
    let tasks = json!([{"kernel": "f", "global": 1, "args": [{"fields": {"a": 1, "b": 2}}]}]);
    Job::new(json!({"sources": {"k": {"code": code}}, "tasks": tasks})).refused(&["layout", "bytes"]);
}
