//! When the engine compiles, and when it does not.

use uberkernel::{Batch, Engine, Kernel, Source, Strategy};

use crate::ADD;
use crate::support::{engine, kernels, run, watchdog};

const THREE: &str = "#define SET(name, value) kernel void name(global int *p, int k) { p[get_global_id(0)] = value; }
    SET(once, k) SET(twice, 2 * k) SET(thrice, 3 * k)";

/// Runs the kernels in turn on new buffers, and checks every value.
fn run_mix(engine: &Engine, mix: &[(&Kernel, i32)], tasks: usize, items: usize, k: i32) {
    let buffers: Vec<_> = (0..tasks).map(|_| engine.buffer::<i32>(items).unwrap()).collect();
    let mut batch = Batch::new();
    for (buffer, (kernel, _)) in buffers.iter().zip(mix.iter().cycle()) {
        batch.push(kernel.task(items).arg(buffer).arg(k)).unwrap();
    }
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert_eq!(plan.launches(), 1);
    let values = engine.read_many(&buffers).unwrap();
    for (index, (_, factor)) in mix.iter().cycle().take(tasks).enumerate() {
        assert_eq!(values.get::<i32>(index).unwrap(), vec![factor * k; items]);
    }
}

#[test]
fn new_sizes_scalars_buffers_counts_and_mixes_cause_no_build() {
    let (engine, _watchdog) = engine();
    let [once, twice, thrice] = kernels(&engine, THREE, ["once", "twice", "thrice"]);
    let all = [(&once, 1), (&twice, 2), (&thrice, 3)];
    run_mix(&engine, &all, 3, 10, 1);
    run_mix(&engine, &all, 500, 10, 1);
    let builds = engine.builds();
    assert!((2..=3).contains(&builds), "the source, the large form, and the small form where there is one");
    for (tasks, items, k) in [(3, 1, 5), (4, 33, -7), (9, 1000, 2), (2000, 3, 9), (3, 300_000, 4)] {
        for mix in [&all[..], &all[1..], &[all[2], all[0]], &all[..1]] {
            run_mix(&engine, mix, tasks, items, k);
        }
    }
    assert_eq!(engine.builds(), builds);
}

#[test]
fn a_mix_that_changes_grows_one_program() {
    let (engine, _watchdog) = engine();
    let [once, twice, thrice] = kernels(&engine, THREE, ["once", "twice", "thrice"]);
    for mix in [[(&once, 1), (&twice, 2)], [(&twice, 2), (&thrice, 3)], [(&thrice, 3), (&once, 1)]] {
        run_mix(&engine, &mix, 2, 5, 1);
    }
    assert_eq!(engine.builds(), 3, "the source, the first pair and all three");
}

#[test]
fn the_disk_cache_spares_a_second_start_and_its_failures_cost_only_time() {
    let (folder, _watchdog) = (tempfile::tempdir().unwrap(), watchdog());
    let start = |cache: &std::path::Path, factor: i32| {
        let engine = Engine::builder().cache_dir(cache).build().unwrap();
        let code =
            "#ifndef NEVER_DEFINED\nkernel void k(global int *p, int k) { p[get_global_id(0)] = F * k; }\n#endif";
        let kernel = engine.register(Source::code(code).define("F", factor)).unwrap().kernel("k").unwrap();
        run_mix(&engine, &[(&kernel, factor)], 2, 7, 3);
        engine.builds()
    };
    let cache = folder.path().join("cache");
    std::thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(|| start(&cache, 2)))));
    assert_eq!(start(&cache, 2), 0);
    assert_eq!(start(&cache, 5), 2, "a new define is a new source and a new uber-kernel");
    for entry in std::fs::read_dir(&cache).unwrap() {
        std::fs::write(entry.unwrap().path(), "damaged").unwrap();
    }
    assert_eq!(start(&cache, 2), 3);
    std::fs::write(folder.path().join("file"), "").unwrap();
    assert_eq!(start(&folder.path().join("file/cannot be made"), 2), 3);
}

#[test]
fn a_process_may_end_during_a_build_in_the_background() {
    const DELAY: &str = "UBERKERNEL_TEST_EXIT_AFTER_MS";
    let _watchdog = watchdog();
    let Ok(delay) = std::env::var(DELAY) else {
        for delay in ["0", "40", "150"] {
            let mut child = std::process::Command::new(std::env::current_exe().unwrap());
            child.args(["--exact", "builds::a_process_may_end_during_a_build_in_the_background"]);
            let ended = child.env(DELAY, delay).env("POCL_KERNEL_CACHE", "0").output().unwrap();
            assert_eq!((ended.status.code(), String::from_utf8_lossy(&ended.stderr)), (Some(42), "".into()), "{delay}");
        }
        return;
    };
    let cache = tempfile::tempdir().unwrap();
    let engine = Engine::builder().cache_dir(cache.path()).build_in_background(true).build().unwrap();
    let [add] = kernels(&engine, ADD, ["add"]);
    let (x, mut batch) = (engine.buffer::<i32>(100).unwrap(), Batch::new());
    batch.push(add.task(100).arg(&x).arg(&x).arg(1)).unwrap();
    let _plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(delay.parse().unwrap()));
    drop(cache);
    std::process::exit(42);
}
