//! Snapshots of the generated OpenCL C. After a change, read the difference with `cargo insta review`.

use super::{CaseSource, FEW_SLOTS, Mode, Variant, render};
use crate::source::{ImageAccess, ImageKind, ImageType, ParamKind, ScalarType, Site, analyse_text};
use crate::work::{
    Atomics, CompiledLoop, Edit, FlagTest, FusedKernel, FusedKernelStep, Held, NdRange, Profile, Statement, Step, Wait,
};

const FREE: &str = "#define SCALE 3
typedef struct { int gain; float bias; } settings;
constant int table[2] = {1, 2};
int unused(void) { return 0; }
static inline size_t cell(void) { return get_global_id(1) * get_global_size(0) + get_global_id(0); }
kernel void apply(global const int *restrict in, global int *out, settings s, constant int *taps) {
    out[cell()] = in[cell()] * SCALE * s.gain + table[0] + taps[1];
}";

const COOPERATIVE: &str = "kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void apply(global float *data, local float *scratch) {
    constant float half_way = 0.5f;
    local float tile[64];
    size_t lane = get_local_id(0);
    tile[lane] = scratch[lane] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = half_way * (tile[63 - lane] + scratch[lane]);
}";

const IMAGES: &str = "kernel void flip(read_only image2d_t from, write_only image2d_t to, sampler_t edges) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, edges, (int2)(get_image_width(from) - 1 - at.x, at.y)));
}";

fn stitched(sources: &[(&str, &str)], variant: &Variant, profile: &Profile) -> String {
    let units: Vec<_> = sources.iter().map(|(_, text)| analyse_text(text.as_bytes()).unwrap()).collect();
    let cases = units.iter().zip(sources).map(|(unit, (source_name, _))| {
        let kernel = &unit.kernels[0];
        let samplers = kernel.params.iter().filter(|param| param.kind == ParamKind::Sampler).map(|_| 0).collect();
        CaseSource { source_name, unit, kernel, samplers }
    });
    render(&cases.collect::<Vec<_>>(), &[], variant, profile).unwrap().0
}

fn few_slots() -> Variant {
    Variant { buffer_slots: FEW_SLOTS, ..Variant::default() }
}

#[test]
fn two_sources_with_the_same_names_on_a_gpu() {
    let profile = Profile { spare_items_may_exit: true, ..Profile::portable() };
    insta::assert_snapshot!(stitched(&[("free", FREE), ("tiled", COOPERATIVE)], &few_slots(), &profile));
}

#[test]
fn pipelines_on_a_cpu_with_the_table_by_value() {
    let profile = Profile { warp: 8, loops_over_items: true, needs_case_markers: true, ..Profile::portable() };
    let variant = Variant { is_inline: true, mode: Mode::Pipelines, ..few_slots() };
    insta::assert_snapshot!(stitched(&[("free", FREE), ("tiled", COOPERATIVE)], &variant, &profile));
}

#[test]
fn links_on_nvidia() {
    let profile = Profile { spare_items_may_exit: true, links: Some(Atomics::Ptx), ..Profile::portable() };
    let variant = Variant { mode: Mode::Links, ..few_slots() };
    insta::assert_snapshot!(stitched(&[("free", FREE), ("tiled", COOPERATIVE)], &variant, &profile));
}

#[test]
fn grids_on_nvidia() {
    let profile = Profile { spare_items_may_exit: true, links: Some(Atomics::Ptx), ..Profile::portable() };
    let variant = Variant { mode: Mode::Grids, copies_grids: true, ..few_slots() };
    insta::assert_snapshot!(stitched(&[("free", FREE), ("tiled", COOPERATIVE)], &variant, &profile));
}

#[test]
fn a_compiled_loop_on_nvidia() {
    let profile = Profile { spare_items_may_exit: true, links: Some(Atomics::Ptx), ..Profile::portable() };
    let range = NdRange { global: [4000, 1, 1], offset: [0; 3], local: None, dimensions: 1 };
    let rounds = Statement::Rounds(
        [Wait::Within(1), Wait::All].map(|wait| Step { wait, case: 0, range, defers_stores: false }).into(),
    );
    let stop = FlagTest { wait: Wait::All, bytes: 4, stops_if_zero: false };
    let code =
        CompiledLoop { group: 256, workers: 8, statements: vec![Statement::Loop(vec![(vec![rounds], Some(stop))])] };
    let variant = Variant { mode: Mode::Compiled, compiled: Some(code.into()), ..few_slots() };
    insta::assert_snapshot!(stitched(&[("free", FREE)], &variant, &profile));
}

#[test]
fn images_and_many_slots() {
    let slots = |access| (ImageType { kind: ImageKind::Image2d, access }, 2);
    let variant = Variant {
        buffer_slots: 8,
        image_slots: vec![slots(ImageAccess::ReadOnly), slots(ImageAccess::WriteOnly)],
        ..Variant::default()
    };
    insta::assert_snapshot!(stitched(&[("pictures", IMAGES)], &variant, &Profile::portable()));
}

#[test]
fn a_chain_that_holds_a_temporary() {
    let code =
        "kernel void twice(global const float *x, global float *y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }";
    let unit = analyse_text(code.as_bytes()).unwrap();
    let kernel = &unit.kernels[0];
    let step = |is_write: bool| {
        let site = kernel.indexing.accesses.iter().find(|access| access.is_write == is_write).unwrap().site;
        FusedKernelStep {
            case: 0,
            edits: vec![Edit::Access { site, held: 0, at: 0 }],
            writes: Vec::from_iter(is_write.then_some(0)),
        }
    };
    let held = vec![Held { scalar: ScalarType::Float, len: 1, pixel: None, is_kept: false }];
    let fused_kernel = FusedKernel { steps: vec![step(true), step(false)], held, goes_by_rounds: false };
    let case = CaseSource { source_name: "steps", unit: &unit, kernel, samplers: Vec::new() };
    insta::assert_snapshot!(
        render(&[case], &[fused_kernel], &Variant { has_chains: true, ..few_slots() }, &Profile::portable()).unwrap().0
    );
}

#[test]
fn stride_loops_on_nvidia() {
    let code = "kernel void add(global float *x, int n) { for (int i = get_global_id(0); i < n; i += get_global_size(0)) x[i] += 1; }";
    let unit = analyse_text(code.as_bytes()).unwrap();
    let (kernel, indexing) = (&unit.kernels[0], &unit.kernels[0].indexing);
    let Site::Element { first, last, .. } = indexing.accesses[0].site else { panic!("{indexing:?}") };
    let edits = [Edit::Round { test: indexing.stride_loop.unwrap().test }, Edit::Prefetch { tokens: [first, last] }];
    let step = |edits: &[Edit]| FusedKernelStep { case: 0, edits: edits.into(), writes: Vec::new() };
    let fused_kernel =
        FusedKernel { steps: vec![step(&edits), step(&edits[..1])], held: Vec::new(), goes_by_rounds: true };
    let case = CaseSource { source_name: "steps", unit: &unit, kernel, samplers: Vec::new() };
    let profile = Profile { spare_items_may_exit: true, links: Some(Atomics::Ptx), ..Profile::portable() };
    let (cases, temporary) = ([case], Held { scalar: ScalarType::Float, len: 1, pixel: None, is_kept: false });
    let text = |fused_kernel| render(&cases, &[fused_kernel], &few_slots(), &profile).unwrap().0;
    assert!(
        !text(FusedKernel { steps: vec![step(&edits[..1]); 2], held: vec![temporary], ..fused_kernel }).contains("asm")
    );
    insta::assert_snapshot!(text(fused_kernel));
}

#[test]
fn names_and_code_from_users_stay_text() {
    let code =
        "kernel void k(global int *p) { int a[1][1] = {{0}}; printf(\"{{ entry }} {% if %} <&>\"); *p = a[0][0]; }";
    let text = stitched(&[("*/ #error\n{{ entry }} /*", code)], &few_slots(), &Profile::portable());
    assert!(text.contains("= {{0}}; printf(\"{{ entry }} {% if %} <&>\");"), "{text}");
    assert!(!text.contains("#error"), "{text}");
    assert_eq!(text.matches("/*").count(), text.matches("*/").count());
}
