//! Reads and writes beyond a slice, and beyond a buffer.

use uberkernel::{Batch, Buffer, Engine, Error, Kernel, Source, Strategy};

use super::after_every_run;
use crate::ADD;
use crate::support::{engine, run, waits};

/// `add`, and a kernel `(to, from, n)` for each body.
fn with_bodies(engine: &Engine, space: &str, bodies: &[&str]) -> (Kernel, Vec<Kernel>) {
    let kernel = |(number, body)| {
        format!(
            "kernel void k{number}(global int *to, {space} int *from, int n) {{ int i = get_global_id(0); {body} }}\n"
        )
    };
    let code: String = bodies.iter().enumerate().map(kernel).collect();
    let module = engine.register(Source::code(code + ADD).name("test")).unwrap();
    (
        module.kernel("add").unwrap(),
        (0..bodies.len()).map(|number| module.kernel(&format!("k{number}")).unwrap()).collect(),
    )
}

fn sum(buffer: &Buffer<i32>) -> i32 {
    buffer.read().unwrap().iter().sum()
}

/// Each body reads one element beyond its slice of 8, which a task that is late in the order has just written.
fn assert_halos_are_read(space: &str, bodies: &[&str]) {
    let (engine, _watchdog) = engine();
    let (add, readers) = with_bodies(&engine, space, bodies);
    let (mut batch, mut outputs) = (Batch::new(), Vec::new());
    for reader in &readers {
        let [x, steps, y] = [24, 8, 8].map(|len| engine.buffer::<i32>(len).unwrap());
        batch.push(engine.fill(&x, 0)).unwrap();
        batch.push(engine.fill(&steps, 0)).unwrap();
        batch.push(add.task(8).arg(&steps).arg(&steps).arg(2).solo()).unwrap();
        for start in [0, 16] {
            batch.push(add.task(8).arg(&steps).arg(x.slice(start..start + 8).unwrap()).arg(3).solo()).unwrap();
        }
        batch.push(reader.task(8).arg(&y).arg(x.slice(8..16).unwrap()).arg(8)).unwrap();
        batch.push(engine.fill(x.slice(..8).unwrap(), -1)).unwrap();
        batch.push(engine.fill(x.slice(16..).unwrap(), -1)).unwrap();
        outputs.push(y);
    }
    after_every_run(&engine, &batch, |plan| {
        assert_eq!(Vec::from_iter(outputs.iter().map(sum)), vec![5; bodies.len()], "{}", plan.explain());
    });
}

#[test]
fn a_halo_waits_for_the_neighbouring_slices() {
    assert_halos_are_read(
        "global const",
        &[
            "to[i] = from[i + 1];",
            "to[i] = from[i - 1];",
            "size_t at = get_global_id(0); to[at] = from[at - 1];",
            "to[i] = 0; for (int j = 0; j < 2; j++) to[i] += from[i + j];",
            "to[i] = from[i] == 0 ? from[i + 1] : 0;",
            "to[i] = from[min(i + 1, n)];",
            "to[i] = i % 2 == 0 ? from[i + 2] : 0;",
            "to[i] = from[(i + 1) % (n + 1)];",
            "to[i] = vload2(0, from + i).y;",
            "for (int j = i; j < n; j += get_global_size(0)) to[j] = from[j - 1];",
            "to[i] = from[i + 1] + 0 * __func__[0];",
        ],
    );
}

#[test]
fn a_halo_is_part_of_any_copy_of_its_slice() {
    assert_halos_are_read("constant", &["to[i] = from[i + 1];", "to[i] = from[i - 1];"]);
    // On most devices no wrapper can call this kernel, so an unaligned slice is copied for it.
    assert_halos_are_read("global const", &["local int own[8]; own[i] = from[i + 1]; to[i] = own[i];"]);
}

#[test]
fn slices_whose_guards_keep_them_apart_do_not_wait() {
    let (engine, _watchdog) = engine();
    let bodies = [
        "if (i < n) to[i] = 1;",
        "int at = get_global_id(1) * get_global_size(0) + i; if (at < n) to[at] = 1;",
        "if (i < n && i % 6 > 0) to[i - 1] = 1;",
        "if (i < n && i / 6 > 0) to[i - 6] = 1;",
        "for (int j = i; j < n; j++) to[j] = 1;",
        "for (int j = 2 * i; j < n; j += 2 * get_global_size(0)) to[j] = 1;",
        "to[clamp(i - 1, 0, n - 1)] = 1;",
        "int j = i + 1; if (j >= n) j = 0; to[j] = 1;",
        "to[from[i]] = 1;",
    ];
    let (x, indices) = (engine.buffer::<i32>(3 * 30).unwrap(), engine.buffer::<i32>(32).unwrap());
    for (body, kernel) in bodies.iter().zip(with_bodies(&engine, "global const", &bodies).1) {
        let mut batch = Batch::new();
        for start in [0, 30, 60] {
            batch.push(kernel.task([32, 2]).arg(x.slice(start..start + 30).unwrap()).arg(&indices).arg(30)).unwrap();
        }
        let plan = engine.plan_with(&batch, Strategy::Separate).unwrap();
        assert_eq!((waits(&plan), plan.explain().warnings), (0, vec![]), "{body}");
    }
}

#[test]
fn a_halo_follows_its_scalar() {
    let (engine, _watchdog) = engine();
    let (add, writers) = with_bodies(&engine, "global const", &["to[i + n] = 1;"]);
    let (x, y) = (engine.buffer::<i32>(16).unwrap(), engine.buffer::<i32>(8).unwrap());
    let record = |shift: i32| {
        let mut batch = Batch::new();
        let id = batch.push(writers[0].task(8).arg(x.slice(..8).unwrap()).arg(&y).arg(shift)).unwrap();
        batch.push(add.task(8).arg(x.slice(8..).unwrap()).arg(&y).arg(0)).unwrap();
        (engine.plan_with(&batch, Strategy::Stitched).unwrap(), id)
    };
    let (mut plan, id) = record(0);
    for shift in [3, 0, 5] {
        x.write(&[0; 16]).unwrap();
        plan.set_arg(id, "n", shift).unwrap();
        run(&mut plan);
        assert_eq!((sum(&y), waits(&plan)), (shift, usize::from(shift > 0)));
        assert_eq!(waits(&record(shift).0), usize::from(shift > 0), "recorded anew");
    }
}

#[test]
fn a_write_beyond_a_buffer_leaves_its_neighbours_alone() {
    let (engine, _watchdog) = engine();
    let bodies = [
        "to[i] = 7;",
        "to[i - 200] = 7;",
        "if (i < 32) for (int j = i; j < n; j += 32) to[j] = 7;",
        "int all = 0; for (int j = i; j < 2 * n; j += get_global_size(0)) { to[j] = 7; all += j; }",
        "if (i % 2 == 1) to[i] = to[i - 1] = 7;",
        "local int own[64]; own[get_local_id(0)] = 7; to[i] = own[get_local_id(0)];",
    ];
    let (add, writers) = with_bodies(&engine, "global const", &bodies);
    let (mut batch, mut buffers) = (Batch::new(), Vec::new());
    for writer in &writers {
        let [before, x, after] = [256, 500, 2048].map(|len| engine.buffer::<i32>(len).unwrap());
        batch.push(engine.fill(&x, 0)).unwrap();
        batch.push(writer.task(1024).local(64).arg(&x).arg(&before).arg(1024)).unwrap();
        batch.push(add.task(500).arg(&x).arg(&x).arg(1)).unwrap();
        buffers.push([before, x, after]);
    }
    after_every_run(&engine, &batch, |plan| {
        for (body, buffers) in bodies.iter().zip(&buffers) {
            assert_eq!(buffers.each_ref().map(sum), [0, 8 * 500, 0], "{body}\n{}", plan.explain());
        }
    });
    let warnings = engine.plan(&batch).unwrap().explain().warnings;
    assert!(warnings[0].contains("passes the end") && warnings[1].contains("passes the start"), "{warnings:?}");
}

#[test]
fn a_temporary_has_room_before_its_start() {
    let (engine, _watchdog) = engine();
    let (add, writers) = with_bodies(&engine, "global const", &["to[i - n] = 7;"]);
    let ([first, second], y) =
        ([(); 2].map(|()| engine.temporary::<i32>(64).unwrap()), engine.buffer::<i32>(64).unwrap());
    let mut batch = Batch::new();
    batch.push(engine.fill(&first, 1)).unwrap();
    batch.push(writers[0].task(128).arg(&second).arg(&first).arg(64)).unwrap();
    batch.push(add.task(32).arg(&second).arg(y.slice(..32).unwrap()).arg(0)).unwrap();
    batch.push(add.task(32).arg(&first).arg(y.slice(32..).unwrap()).arg(0).solo()).unwrap();
    after_every_run(&engine, &batch, |_| assert_eq!(sum(&y), 32 * 7 + 32));
}

#[test]
fn a_wild_write_is_refused() {
    let (engine, _watchdog) = engine();
    let (_, writers) = with_bodies(&engine, "global const", &["to[(uint)i - 1] = 7;"]);
    let (x, mut batch) = (engine.buffer::<i32>(8).unwrap(), Batch::new());
    x.set_name("x");
    batch.push(writers[0].task(8).arg(&x).arg(&x).arg(0)).unwrap();
    let error = engine.plan(&batch).unwrap_err();
    assert!(matches!(&error, Error::Input(text) if text.contains("passes the end of `x` at <test>:1")), "{error}");
}

#[test]
fn a_loop_that_may_not_run_proves_nothing() {
    let (engine, _watchdog) = engine();
    let bodies = [
        "for (int j = 0; j < from[i]; j++) to[i] = 100;",
        "to[i] = from[7 - i] % 2;",
        "for (int j = 0; j < from[0]; j++) to[i + 4096] = 1;",
    ];
    let (add, kernels) = with_bodies(&engine, "global const", &bodies);
    let [counts, before, after, zeros] = [(); 4].map(|()| engine.buffer::<i32>(8).unwrap());
    let (x, kept) = (engine.buffer_from(&[1, 2, 3, 4, 5, 6, 7, 8]).unwrap(), engine.temporary::<i32>(8).unwrap());
    let mut batch = Batch::new();
    batch.push(add.task(8).arg(&x).arg(&kept).arg(0)).unwrap();
    batch.push(add.task(8).arg(&kept).arg(&before).arg(0)).unwrap();
    batch.push(kernels[1].task(8).arg(&counts).arg(&before).arg(0)).unwrap();
    batch.push(kernels[0].task(8).arg(&kept).arg(&counts).arg(0)).unwrap();
    batch.push(add.task(8).arg(&kept).arg(&after).arg(0)).unwrap();
    batch.push(kernels[2].task(8).arg(uberkernel::Arg::from(&x).touches(0..1)).arg(&zeros).arg(0)).unwrap();
    after_every_run(&engine, &batch, |plan| {
        assert_eq!((after.read().unwrap(), plan.explain().warnings), (vec![1, 100, 3, 100, 5, 100, 7, 100], vec![]));
    });
}
