//! Numbers in a saved batch come back bit for bit.

use uberkernel::Batch;
use uberkernel::manifest::{Manifest, save};

use crate::support::{Job, engine, kernels, run};

const CODE: &str = "kernel void keep(global uint *floats, global ulong *doubles, int at, float f, double d) {
    floats[at] = as_uint(f);
    doubles[at] = as_ulong(d);
}";

/// The two whose shortest decimal rounds wrongly through a double, zeros, the extremes, and NaNs with payloads.
const FLOATS: [u32; 10] =
    [0x15ae_43fd, 0x15ae_43fe, 0, 1 << 31, 1, 0x7f7f_ffff, 0xff80_0000, 0x7fc0_0000, 0xffc0_1234, 0x7f80_0001];
const DOUBLES: [u64; 10] = [
    0,
    1 << 63,
    1,
    0x7fef_ffff_ffff_ffff,
    0x7ff << 52,
    0xfff << 52,
    0x7ff8 << 48,
    u64::MAX,
    (0x7ff << 52) + 1,
    0x47e << 52,
];

#[test]
fn every_kind_of_float_survives_as_an_argument_and_as_a_fill() {
    let (job, (engine, _watchdog), mut random) = (Job::empty(), engine(), fastrand::Rng::with_seed(1));
    let floats: Vec<u32> = FLOATS.into_iter().chain((0..200).map(|_| random.u32(..))).collect();
    let doubles: Vec<u64> = DOUBLES.into_iter().chain((0..200).map(|_| random.u64(..))).collect();
    let [keep] = kernels(&engine, CODE, ["keep"]);
    let (kept_floats, kept_doubles) =
        (engine.buffer::<u32>(floats.len()).unwrap(), engine.buffer::<u64>(floats.len()).unwrap());
    let filled = engine.buffer::<f32>(floats.len()).unwrap();
    kept_floats.set_name("floats");
    kept_doubles.set_name("doubles");
    filled.set_name("filled");
    let mut batch = Batch::new();
    for (at, (&float, &double)) in floats.iter().zip(&doubles).enumerate() {
        let (float, double) = (f32::from_bits(float), f64::from_bits(double));
        batch.push(keep.task(1).arg(&kept_floats).arg(&kept_doubles).arg(at as i32).arg(float).arg(double)).unwrap();
        batch.push(engine.fill(filled.slice(at..=at).unwrap(), float)).unwrap();
    }
    save(&engine, &batch, job.path("saved")).unwrap();

    let saved = Manifest::load(&engine, job.path("saved/manifest.json")).unwrap();
    run(&mut engine.plan(saved.batch()).unwrap());
    assert_eq!(saved.read::<u32>("floats").unwrap(), floats);
    assert_eq!(saved.read::<u64>("doubles").unwrap(), doubles);
    assert_eq!(saved.read::<u8>("filled").unwrap(), bytemuck::cast_slice::<u32, u8>(&floats));
}
