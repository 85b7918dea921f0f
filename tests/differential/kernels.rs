//! Generates sources. Every kernel is free of races as long as what it reads is not what it writes.

use fastrand::Rng;
use uberkernel::{Engine, Kernel, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `(in, out, n, k, from, to)`, and cannot tell its groups.
    Map,
    Floats,
    /// The same parameters, and reads its local and group ids.
    Grouped,
    LocalVariable,
    Constant,
    /// Adds atomically to `out[0..n]`.
    Histogram,
    /// With a local pointer after them.
    LocalParameter,
    /// With an image in place of `out`, or of `in`; the last takes a sampler too.
    WritesImage,
    ReadsImage,
}

pub const SHAPES: [Shape; 10] = {
    use Shape::*;
    [Map, Map, Floats, Grouped, LocalVariable, Constant, Histogram, LocalParameter, WritesImage, ReadsImage]
};

fn expression(rng: &mut Rng, leaves: &[&str], operators: &[&str], depth: u32) -> String {
    if depth == 0 {
        return leaves[rng.usize(..leaves.len())].to_owned();
    }
    let (left, right) = (expression(rng, leaves, operators, depth - 1), expression(rng, leaves, operators, depth - 1));
    format!("({left} {} {right})", operators[rng.usize(..operators.len())])
}

/// A source, with the kernel of each of `SHAPES`, and last one that sets a flag.
pub fn register(engine: &Engine, rng: &mut Rng) -> (String, Vec<Kernel>) {
    let code = source(rng);
    let module = engine.register(Source::code(&code)).unwrap();
    let names = (0..SHAPES.len()).map(|index| format!("k{index}")).chain(["decide".into()]);
    (code, names.map(|name| module.kernel(&name).unwrap()).collect())
}

fn source(rng: &mut Rng) -> String {
    let mut text = String::from(
        "#pragma OPENCL FP_CONTRACT OFF
#define AXIS(d) (get_global_id(d) - get_global_offset(d))
uint item(void) { return (AXIS(2) * get_global_size(1) + AXIS(1)) * get_global_size(0) + AXIS(0); }
uint lane(void) { return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0); }
uint lanes(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }
void put(global uint *to, uint value) { *to = *to * 31 + value; }
kernel void decide(global uint *state, global uint *flag, uint zeros) {
    *state = *state * 747796405u + 2891336453u;
    *flag = (*state >> 29) < zeros ? 0 : 1u << (*state >> 8 & 31);
}
",
    );
    for (index, shape) in SHAPES.into_iter().enumerate() {
        let mut leaves = vec![
            "a",
            "k",
            "i",
            "(uint)get_global_id(0)",
            "(uint)get_global_id(1)",
            "(uint)get_global_id(2)",
            "(uint)get_global_size(k % 3)",
            "get_work_dim()",
            "7u",
        ];
        if matches!(shape, Shape::Grouped | Shape::LocalVariable | Shape::LocalParameter) {
            leaves.extend([
                "lane()",
                "(uint)get_group_id(0)",
                "(uint)get_group_id(k % 3)",
                "(uint)get_num_groups(1)",
                "(uint)get_local_id(k % 3)",
            ]);
        }
        let mixed = format!("(a + {})", expression(rng, &leaves, &["+", "-", "*", "^"], 3));
        let (constness, restrict) = (["const", ""][rng.usize(..2)], ["restrict", ""][rng.usize(..2)]);
        let (mut input, mut output) = (format!("global {constness} uint *in"), format!("global uint *{restrict} out"));
        let (mut extra, mut read) = ("", format!("uint a = in[(i * {} + k) % n];", rng.u32(1..9)));
        let body = match shape {
            Shape::Map | Shape::Grouped => format!("if (i % {} == 1) return; put(out + i, {mixed});", rng.u32(2..40)),
            Shape::Floats => {
                (input, output) = (format!("global {constness} float *{restrict} in"), format!("global float *{restrict} out"));
                read = "float a = in[(i + k) % n], b = out[i];".into();
                let value = expression(rng, &["a", "b", "a", "b", "0.3f", "(k % 5 * 0.7f)"], &["+", "-", "*"], 3);
                format!("float v = {value} + a * b; out[i] = v - 2 * floor(v * 0.5f) - 0.9f;")
            }
            Shape::LocalVariable => format!(
                "local uint tile[256], total; if (!lane()) total = 0; tile[lane()] = {mixed}; barrier(CLK_LOCAL_MEM_FENCE);
                atomic_add(&total, a); barrier(CLK_LOCAL_MEM_FENCE);
                if (lane() % 5 == 3) return; put(&out[i], tile[(lane() + {}) % lanes()] + total);",
                rng.u32(1..9)
            ),
            Shape::LocalParameter => {
                extra = ", local uint *sums";
                format!(
                    "sums[lane()] = {mixed};
                    for (uint step = 1; step < lanes(); step *= 2) {{
                        barrier(CLK_LOCAL_MEM_FENCE);
                        if (lane() % (2 * step) == 0 && lane() + step < lanes()) sums[lane()] += sums[lane() + step];
                    }}
                    barrier(CLK_LOCAL_MEM_FENCE); out[i] ^= sums[0];"
                )
            }
            Shape::Constant => {
                input = "constant uint *in".into();
                format!("out[i] += {mixed};")
            }
            Shape::Histogram => {
                output = "global uint *out".into();
                format!("atomic_add(out + i % 4, {mixed});")
            }
            Shape::WritesImage => {
                output = "write_only image2d_t out".into();
                format!("int w = get_image_width(out); if (i < w * get_image_height(out)) write_imageui(out, (int2)(i % w, i / w), (uint4)({mixed}, a, i, k));")
            }
            Shape::ReadsImage => {
                (input, extra) = ("read_only image2d_t in".into(), ", sampler_t sampler");
                read = "uint4 pixel = read_imageui(in, sampler, (int2)((int)(i % 23) - 2, i / 23 % 19)); uint a = pixel.x + pixel.z;".into();
                format!("put(out + i, {mixed});")
            }
        };
        let shifts = match shape {
            Shape::WritesImage => "in += from;",
            Shape::ReadsImage => "out += to;",
            _ => "in += from; out += to;",
        };
        text += &format!(
            "kernel void k{index}({input}, {output}, uint n, uint k, uint from, uint to{extra}) {{\n {shifts} uint i = item(); {read}\n {body}\n}}\n"
        );
    }
    text
}
