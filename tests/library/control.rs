//! Conditions, loops and scalars from the device.

use uberkernel::{Arg, Batch, Buffer, Engine, Error, Order, Repeat, Strategy};

use crate::ADD;
use crate::support::{engine, kernels, run};

#[test]
fn independent_loops_share_a_launch_and_each_ends_by_itself() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let mut batch = Batch::new();
    let system = |rounds: i32| {
        let (left, x) = (engine.buffer_from(&[rounds]).unwrap(), engine.buffer::<i32>(100).unwrap());
        let id = batch.repeat(Repeat::times(30).while_set(&left), |batch| {
            batch.push(add.task(100).arg(&x).arg(&x).arg(Arg::element_of(&left, 0)))?;
            batch.push(add.task(1).arg(&left).arg(&left).arg(-1))
        });
        (rounds, id.unwrap(), x)
    };
    let systems: Vec<_> = (1..=40).map(system).collect();
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    assert!(plan.rounds(systems[0].1).unwrap_err().to_string().contains("no run"));
    run(&mut plan);
    assert_eq!(plan.launches(), 1);
    for (rounds, id, x) in &systems {
        assert_eq!(plan.rounds(*id).unwrap(), *rounds.min(&30) as u64);
        assert_eq!(x.read().unwrap(), [(1..=*rounds).rev().take(30).sum::<i32>(); 100]);
    }
}

#[test]
fn the_host_reads_the_flag_for_solo_work_and_explain_says_why() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let left = engine.buffer_from(&[5]).unwrap();
    let mut batch = Batch::new();
    let step = |batch: &mut Batch| batch.push(add.task(1).arg(&left).arg(&left).arg(-1).solo());
    let id = batch.repeat(Repeat::times(9).while_set(&left), step).unwrap();
    let mut plan = engine.plan(&batch).unwrap();
    run(&mut plan);
    assert_eq!((plan.rounds(id).unwrap(), plan.launches()), (5, 5));
    let explanation = plan.explain();
    assert_eq!((explanation.limits[0].order, explanation.limits[0].count), (Order::Read, 9));
    assert!(explanation.to_string().contains("the host runs 1 loop,"), "{explanation}");
    assert!(explanation.limits[0].reasons[0].contains("runs solo"), "{explanation}");
}

#[test]
fn a_task_that_writes_its_own_scalar_gets_the_value_from_before() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let x = engine.buffer_from(&vec![3; 5000]).unwrap();
    let mut batch = Batch::new();
    batch
        .repeat(Repeat::times(2), |batch| batch.push(add.task(5000).arg(&x).arg(&x).arg(Arg::element_of(&x, 7))))
        .unwrap();
    let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
    run(&mut plan);
    assert!(x.read().unwrap().iter().all(|&x| x == 12));
    assert!(plan.solo()[0].reason.contains("the host must read its scalar"));
    assert!(plan.explain().to_string().contains("2 reads: the host reads the scalars of"), "{}", plan.explain());
}

#[test]
fn a_loop_stays_on_the_device_unless_it_writes_what_it_takes_as_constant() {
    let (engine, _watchdog) = engine();
    let code = "kernel void add(global int *x, constant int *by) { x[0] += by[0]; }";
    let [add] = kernels(&engine, code, ["add"]);
    for (second, launches, values) in [(2, 1, [5, 1, 5]), (1, 5, [31, 32, 0])] {
        let pool = engine.buffer_from(&[0, 1, 0]).unwrap();
        let [first, by, second] = [0, 1, second].map(|at| pool.slice(at..=at).unwrap());
        let mut batch = Batch::new();
        let round = |batch: &mut Batch| {
            batch.push(add.task(1).arg(&first).arg(&by))?;
            batch.push(add.task(1).arg(&second).arg(&by))
        };
        batch.repeat(Repeat::times(5), round).unwrap();
        let mut plan = engine.plan_with(&batch, Strategy::Stitched).unwrap();
        run(&mut plan);
        assert_eq!((plan.launches(), pool.read().unwrap()), (launches, values.to_vec()), "{:#}", plan.explain());
    }
}

#[test]
fn a_temporary_keeps_its_values_from_round_to_round_and_can_be_a_flag() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    for strategy in [Strategy::Stitched, Strategy::Auto, Strategy::Separate] {
        let [carried, passing, other, left] = [64, 64, 64, 1].map(|len| engine.temporary::<i32>(len).unwrap());
        let out = engine.buffer::<i32>(64).unwrap();
        let step = |from: &Buffer<i32>, to: &Buffer<i32>, k: i32| add.task(to.len()).arg(from).arg(to).arg(k);
        let mut batch = Batch::new();
        batch.push(engine.fill(&carried, 0)).unwrap();
        batch.push(engine.fill(&left, 4)).unwrap();
        let round = |batch: &mut Batch| {
            batch.push(step(&carried, &passing, 1))?;
            batch.push(step(&passing, &carried, 10))?;
            batch.push(step(&carried, &other, 100))?;
            batch.push(step(&other, &out, 1000))?;
            batch.push(step(&left, &left, -1))
        };
        batch.repeat(Repeat::times(9).while_set(&left), round).unwrap();
        let mut plan = engine.plan_with(&batch, strategy).unwrap();
        run(&mut plan);
        assert_eq!(out.read().unwrap(), [1144; 64], "{:#}", plan.explain());
        assert!(strategy != Strategy::Stitched || plan.unstored().len() == 2, "{:#}", plan.explain());
    }
}

#[test]
fn a_block_that_fails_leaves_the_batch_as_it_was() {
    let (engine, _watchdog) = engine();
    let (x, real) = (engine.buffer_from(&[1]).unwrap(), engine.buffer_from(&[1f32]).unwrap());
    let foreign = Engine::builder().no_cache().build().unwrap().buffer_from(&[1]).unwrap();
    let mut batch = Batch::new();
    batch.push(engine.fill(&x, 2)).unwrap();
    let spoil = |batch: &mut Batch| batch.push(engine.fill(&x, 9));
    fn deeply(batch: &mut Batch, flag: &Buffer<i32>) -> Result<(), Error> {
        batch.when(flag, |batch| deeply(batch, flag))
    }
    for (error, words) in [
        (batch.when(&real, spoil).unwrap_err(), "integers"),
        (batch.repeat(Repeat::times(2).until(&foreign), spoil).unwrap_err(), "engine"),
        (batch.when(&x, |batch| spoil(batch).and(Err::<(), _>(Error::Input("mine".into())))).unwrap_err(), "mine"),
        (deeply(&mut batch, &x).unwrap_err(), "nested 32 deep"),
    ] {
        assert!(error.to_string().contains(words), "{error}");
    }
    assert_eq!(batch.len(), 1);
    run(&mut engine.plan(&batch).unwrap());
    assert_eq!(x.read().unwrap(), [2]);
}
