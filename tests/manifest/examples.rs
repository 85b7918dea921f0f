//! The example manifests, against plain implementations on the host.

#[path = "../../examples/frames/generate.rs"]
mod generate;

use crate::support::{Job, in_repository};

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
