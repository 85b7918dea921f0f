//! Changes to a fill or a copy, which must pass the same checks as making one.

use std::ops::Range;

use uberkernel::{Arg, Batch, Buffer, Engine, Plan, Result, Strategy, TaskId};

use super::{STRATEGIES, refusal};
use crate::support::{engine, run};

const FILLED: Range<usize> = 8..16;
const FROM: Range<usize> = 24..32;
const TO: Range<usize> = 40..48;
const SPARE: Range<usize> = 56..64;
const LEN: usize = 80;

/// A fill with 7 and a copy, on slices of one buffer, so that any stray write shows.
struct Steps {
    all: Buffer<f32>,
    plan: Plan,
    fill: TaskId,
    copy: TaskId,
}

impl Steps {
    fn new(engine: &Engine, strategy: Strategy) -> Self {
        let (all, mut batch) = (engine.buffer::<f32>(LEN).unwrap(), Batch::new());
        let fill = batch.push(engine.fill(all.slice(FILLED).unwrap(), 7f32)).unwrap();
        let copy = batch.push(engine.copy(all.slice(FROM).unwrap(), all.slice(TO).unwrap())).unwrap();
        Self { all, plan: engine.plan_with(&batch, strategy).unwrap(), fill, copy }
    }

    fn part(&self, range: Range<usize>) -> Buffer<f32> {
        self.all.slice(range).unwrap()
    }

    /// Checks that a run does just this fill and this copy.
    #[track_caller]
    fn assert_does(&mut self, (filled, value): (Range<usize>, f32), (from, to): (Range<usize>, Range<usize>)) {
        let mut expected: Vec<f32> = (100..100 + LEN).map(|value| value as f32).collect();
        self.all.write(&expected).unwrap();
        run(&mut self.plan);
        expected[filled].fill(value);
        expected.copy_within(from, to.start);
        assert_eq!(self.all.read().unwrap(), expected);
    }
}

/// Each change must be refused, and leave the plan as it was.
fn assert_refused<T>(
    changes: impl Fn(&Engine, &Steps) -> Vec<(&'static str, T)>,
    make: fn(&mut Steps, T) -> Result<()>,
) {
    let (engine, _watchdog) = engine();
    for strategy in STRATEGIES {
        let mut steps = Steps::new(&engine, strategy);
        for (what, change) in changes(&engine, &steps) {
            refusal(what, make(&mut steps, change));
            steps.assert_does((FILLED, 7.0), (FROM, TO));
        }
    }
}

/// Floats, but not eight.
fn other_sizes(engine: &Engine, steps: &Steps) -> Vec<(&'static str, Arg)> {
    vec![
        ("a smaller slice", steps.part(56..60).into()),
        ("a larger slice", steps.part(56..72).into()),
        ("an empty slice", steps.part(56..56).into()),
        ("a smaller buffer", engine.buffer::<f32>(7).unwrap().into()),
        ("a larger buffer", engine.buffer::<f32>(9).unwrap().into()),
    ]
}

fn other_types(engine: &Engine, _: &Steps) -> Vec<(&'static str, Arg)> {
    vec![
        ("a buffer of ints", engine.buffer::<i32>(8).unwrap().into()),
        ("as many bytes of doubles", engine.buffer::<f64>(4).unwrap().into()),
        ("a null pointer", Arg::null()),
    ]
}

#[test]
fn a_fill_refuses_a_target_of_another_type() {
    assert_refused(other_types, |steps, to| steps.plan.set_arg(steps.fill, "to", to));
}

#[test]
fn a_fill_covers_a_new_target_of_any_size() {
    let (engine, _watchdog) = engine();
    for strategy in STRATEGIES {
        let mut steps = Steps::new(&engine, strategy);
        for target in [56..60, 56..72, 56..56, 1..4] {
            steps.plan.set_arg(steps.fill, "to", steps.part(target.clone())).unwrap();
            steps.assert_does((target, 7.0), (FROM, TO));
        }
        let mut batch = Batch::new();
        refusal("an offset", batch.push(engine.fill(&steps.all, 7f32).offset(1)));
    }
}

#[test]
fn a_copy_can_be_turned_round() {
    let (engine, _watchdog) = engine();
    for strategy in STRATEGIES {
        let mut steps = Steps::new(&engine, strategy);
        steps.plan.set_arg(steps.copy, "from", steps.part(TO)).unwrap();
        steps.assert_does((FILLED, 7.0), (TO, TO));
        steps.plan.set_arg(steps.copy, "to", steps.part(FROM)).unwrap();
        steps.assert_does((FILLED, 7.0), (TO, FROM));
    }
}

#[test]
fn a_fill_refuses_a_value_of_another_type() {
    let values = |_: &Engine, _: &Steps| {
        vec![
            ("an int", Arg::from(2)),
            ("a uint", 2u32.into()),
            ("a double", 2f64.into()),
            ("four chars", [2u8; 4].into()),
            ("three bytes", Arg::bytes(&[2; 3])),
        ]
    };
    assert_refused(values, |steps, value| steps.plan.set_arg(steps.fill, "value", value));
}

#[test]
fn a_copy_refuses_a_buffer_of_another_size_or_type() {
    for unfit in [other_sizes, other_types] {
        assert_refused(unfit, |steps, from| steps.plan.set_arg(steps.copy, "from", from));
        assert_refused(unfit, |steps, to| steps.plan.set_arg(steps.copy, "to", to));
    }
}

#[test]
fn a_copy_refuses_buffers_that_overlap() {
    let overlaps = |_: &Engine, _: &Steps| {
        vec![("a target over the source's end", ("to", 31..39)), ("a source over the target's start", ("from", 33..41))]
    };
    assert_refused(overlaps, |steps, (parameter, range)| steps.plan.set_arg(steps.copy, parameter, steps.part(range)));
}

#[test]
fn a_fill_or_a_copy_refuses_a_range_past_its_buffers() {
    let ranges = |_: &Engine, steps: &Steps| {
        vec![
            ("one more item to fill", (steps.fill, 9)),
            ("one more item to copy", (steps.copy, 9)),
            ("a fill's size in bytes", (steps.fill, 32)),
            ("a copy's size in bytes", (steps.copy, 32)),
        ]
    };
    assert_refused::<(TaskId, usize)>(ranges, |steps, (task, items)| steps.plan.set_range(task, items));
}

#[test]
fn a_swap_refuses_what_a_fill_or_a_copy_could_not_take() {
    let pairs = |_: &Engine, _: &Steps| {
        vec![
            ("a smaller target", (FILLED, 56..60)),
            ("a larger target", (TO, 56..72)),
            ("half of a target", (8..12, 56..60)),
            ("a slice over the source's end", (TO, 28..36)),
            ("slices that overlap", (FROM, 28..36)),
        ]
    };
    assert_refused(pairs, |steps, (a, b)| steps.plan.swap(steps.part(a), steps.part(b)));
}

#[test]
fn a_fill_of_bytes_refuses_a_target_that_is_not_aligned_for_its_value() {
    let (engine, _watchdog) = engine();
    for strategy in STRATEGIES {
        let (bytes, mut batch) = (engine.buffer::<u8>(32).unwrap(), Batch::new());
        let [target, odd, even] = [0, 9, 20].map(|start| bytes.slice(start..start + 8).unwrap());
        let fill = batch.push(engine.fill_bytes(&target, &[1, 2, 3, 4])).unwrap();
        let mut plan = engine.plan_with(&batch, strategy).unwrap();
        refusal("set_arg", plan.set_arg(fill, "to", &odd));
        refusal("swap", plan.swap(&target, &odd));
        run(&mut plan);
        plan.swap(&target, &even).unwrap();
        plan.set_arg(fill, "value", Arg::bytes(&[5, 6, 7, 8])).unwrap();
        run(&mut plan);
        let expected = [[1, 2, 3, 4].repeat(2), vec![0; 12], [5, 6, 7, 8].repeat(2), vec![0; 4]];
        assert_eq!(bytes.read().unwrap(), expected.concat());
    }
}

#[test]
fn a_fill_or_a_copy_takes_every_change_that_fits() {
    let (engine, _watchdog) = engine();
    for strategy in STRATEGIES {
        let mut steps = Steps::new(&engine, strategy);
        let (fill, copy) = (steps.fill, steps.copy);
        steps.plan.set_arg(fill, "value", 2f32).unwrap();
        steps.assert_does((FILLED, 2.0), (FROM, TO));
        steps.plan.set_arg(fill, "value", Arg::bytes(&3f32.to_ne_bytes())).unwrap();
        steps.plan.set_arg(fill, "to", steps.part(1..9)).unwrap();
        steps.assert_does((1..9, 3.0), (FROM, TO));
        steps.plan.set_arg(copy, "to", steps.part(32..40)).unwrap();
        steps.assert_does((1..9, 3.0), (FROM, 32..40));
        steps.plan.set_arg(copy, "from", steps.part(1..9)).unwrap();
        steps.assert_does((1..9, 3.0), (1..9, 32..40));
        steps.plan.swap(steps.part(1..9), steps.part(SPARE)).unwrap();
        steps.assert_does((SPARE, 3.0), (SPARE, 32..40));
        steps.plan.swap(steps.part(32..40), steps.part(SPARE)).unwrap();
        steps.assert_does((32..40, 3.0), (32..40, SPARE));
        for (items, filled) in [(0, 32..32), (8, 32..40)] {
            [fill, copy].into_iter().for_each(|task| steps.plan.set_range(task, items).unwrap());
            steps.assert_does((filled.clone(), 3.0), (filled, SPARE));
        }
    }
}

#[test]
fn a_fill_of_integers_takes_an_integer_and_refuses_a_float() {
    let (engine, _watchdog) = engine();
    let ([first, second], mut batch) = ([(); 2].map(|()| engine.buffer::<i32>(3).unwrap()), Batch::new());
    let fill = batch.push(engine.fill(&first, 7)).unwrap();
    let mut plan = engine.plan(&batch).unwrap();
    plan.set_arg(fill, "value", -2).unwrap();
    plan.set_arg(fill, "to", &second).unwrap();
    refusal("a float", plan.set_arg(fill, "value", 2f32));
    run(&mut plan);
    assert_eq!([first, second].map(|buffer| buffer.read().unwrap()), [[0; 3], [-2; 3]]);
}
