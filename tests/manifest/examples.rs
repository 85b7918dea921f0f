//! The example manifests, against plain implementations on the host.

#[path = "../../examples/frames/generate.rs"]
mod generate;

use std::collections::VecDeque;

use uberkernel::Strategy;
use uberkernel::manifest::{Loader, Manifest};

use crate::support::{Job, engine, in_repository, run};

#[test]
fn three_hundred_frames_are_normalised_and_histogrammed_in_a_few_launches() {
    let job = Job::new(std::fs::read_to_string("examples/frames/manifest.json").unwrap());
    job.write("kernels.cl", std::fs::read("examples/frames/kernels.cl").unwrap());
    generate::write_frames(&job.path("input")).unwrap();
    for strategy in ["auto", "stitched"] {
        let report = job.call(&["run", "job.json", "--out", "out", "--json", "--strategy", strategy]).json();
        assert_eq!(report["tasks"], 4 * generate::FRAMES);
        assert!(report["launches"].as_u64().unwrap() <= 6, "{strategy}: {}", report["launches"]);
        assert_eq!(job.list("out").len(), 2 * generate::FRAMES);

        for number in 0..generate::FRAMES {
            let (shape, values) = generate::frame(number);
            let low = *values.iter().min().unwrap();
            let spread = values.iter().max().unwrap() - low;
            let normalised = job.output(&format!("frame{number:03}.normalised"));
            assert_eq!(normalised.shape, shape);
            let mut bins = [0u32; 64];
            for (value, found) in values.iter().zip(normalised.values::<f32>()) {
                // OpenCL allows a division an error of 2.5 units in the last place.
                let wanted = f32::from(value - low) / f32::from(spread);
                assert!(found.to_bits().abs_diff(wanted.to_bits()) <= 3, "frame {number}: {found} for {wanted}");
                bins[usize::from(value - low) * 64 / (usize::from(spread) + 1)] += 1;
            }
            assert_eq!(job.output(&format!("frame{number:03}.histogram")).values::<u32>(), bins);
        }
    }
}

#[test]
fn the_demo_is_one_launch_and_equals_separate_dispatch() {
    let (job, manifest) = (Job::empty(), in_repository("examples/tasks1024/manifest.json"));
    let report = job.call(&["run", &manifest, "--out", "out", "--json"]).json();
    assert_eq!((report["tasks"].as_u64(), report["launches"].as_u64()), (Some(1024), Some(1)));
    assert_eq!(job.list("out").len(), 1024);
    // The last task is `sqrt(fabs(x) + 1)`, for an x between -1 and 1.
    assert!(job.output("y1023").values::<f32>().iter().all(|y| (0.999..1.415).contains(y)));
    assert_eq!(job.call(&["verify", &manifest, "--json"]).json()["equal"], true);
}

/// Plain conjugate gradients on the system that the manifest has built. Returns the iterations and the solution.
fn solve_on_host(manifest: &Manifest, system: usize) -> (u64, Vec<f64>) {
    let [starts, columns] = ["starts", "columns"].map(|name| manifest.read::<i32>(&format!("{name}{system}")).unwrap());
    let [values, b] = ["values", "b"].map(|name| manifest.read::<f64>(&format!("{name}{system}")).unwrap());
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (mut x, mut r, mut p) = (vec![0.0; b.len()], b.clone(), b.clone());
    let (mut residual, goal) = (dot(&b, &b), manifest.param("tolerance").unwrap().powi(2) * dot(&b, &b));
    let mut iterations = 0;
    while residual > goal {
        let row = |bounds: &[i32]| {
            (bounds[0]..bounds[1]).map(|at| values[at as usize] * p[columns[at as usize] as usize]).sum()
        };
        let q: Vec<f64> = starts.windows(2).map(row).collect();
        let alpha = residual / dot(&p, &q);
        x.iter_mut().zip(&p).for_each(|(x, p)| *x += alpha * p);
        r.iter_mut().zip(&q).for_each(|(r, q)| *r -= alpha * q);
        let previous = std::mem::replace(&mut residual, dot(&r, &r));
        p.iter_mut().zip(&r).for_each(|(p, r)| *p = r + residual / previous * *p);
        iterations += 1;
    }
    (iterations, x)
}

#[test]
fn each_system_stops_at_the_iteration_of_a_host_solver_with_its_solution() {
    let (engine, _watchdog) = engine();
    for (n, systems) in [(16_384, 1), (1024, 64)] {
        let loader = Loader::new().set("n", n).set("systems", systems);
        let manifest = loader.load(&engine, "examples/solver/manifest.json").unwrap();
        let mut plan = engine.plan_with(manifest.batch(), Strategy::Stitched).unwrap();
        run(&mut plan);
        assert_eq!(plan.launches(), 1, "{}", plan.explain());
        let mut counts = Vec::new();
        for (system, id) in manifest.loops("iterations").unwrap().into_iter().enumerate() {
            let (iterations, solution) = solve_on_host(&manifest, system);
            assert_eq!(plan.rounds(id).unwrap(), iterations, "system {system} of {systems}");
            let found = manifest.read::<f64>(&format!("x{system}")).unwrap();
            assert!(
                found.iter().zip(solution).all(|(found, x)| (found - x).abs() <= 1e-9 * x.abs()),
                "system {system}"
            );
            counts.push(iterations);
        }
        assert_eq!(counts.len(), systems);
        assert!(systems == 1 || counts.iter().any(|&count| count != counts[0]), "{counts:?}");
    }
}

#[test]
fn the_plan_of_64_systems_is_explained_on_one_screen() {
    let manifest = in_repository("examples/solver/manifest.json");
    let text = Job::empty().call(&["explain", &manifest, "--set", "n=1024", "--set", "systems=64"]).text();
    assert!(text.lines().count() <= 60, "{text}");
    let costliest = text.lines().find(|line| line.starts_with("1. up to ")).expect(&text);
    assert!(costliest.split(' ').nth(3).unwrap().parse::<u64>().unwrap() >= 100_000, "{text}");
}

#[test]
fn the_search_ends_by_itself_with_the_distances_of_a_host_search() {
    let (engine, _watchdog) = engine();
    let manifest = Manifest::load(&engine, "examples/search/manifest.json").unwrap();
    let [nodes, degree, reach] = ["nodes", "degree", "reach"].map(|name| manifest.param(name).unwrap() as usize);
    let edges = manifest.read::<i32>("edges").unwrap();
    let (mut depths, mut waiting) = (vec![-1; nodes], VecDeque::from([0]));
    depths[0] = 0;
    while let Some(node) = waiting.pop_front() {
        for &edge in &edges[node * degree..][..degree] {
            let target = (node + nodes - reach + edge as usize % (2 * reach + 1)) % nodes;
            if depths[target] < 0 {
                depths[target] = depths[node] + 1;
                waiting.push_back(target);
            }
        }
    }
    for strategy in [Strategy::Stitched, Strategy::Auto, Strategy::Separate] {
        let mut plan = engine.plan_with(manifest.batch(), strategy).unwrap();
        run(&mut plan);
        assert!(manifest.read::<i32>("depths").unwrap() == depths, "{strategy}");
        let rounds = plan.rounds(manifest.loops("levels").unwrap()[0]).unwrap();
        assert_eq!(rounds as i32, depths.iter().max().unwrap() + 1);
        assert!(strategy != Strategy::Stitched || plan.launches() == 1, "{}", plan.explain());
    }
}
