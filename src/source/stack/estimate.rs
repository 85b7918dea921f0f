//! The stack that a kernel needs for each work-item, were every call in it inlined.

use super::frame::Frame;
use crate::source::builtins::Uses;
use crate::source::unit::Entity;

/// More than any stack holds, and little enough that sums over many kernels cannot overflow.
const MOST_BYTES: u64 = 1 << 32;
/// Values are counted generously and the limit for a group leaves most of the stack spare, so they weigh less
/// than arrays. At full weight, a hundred ordinary kernels could not share a launch.
const VALUE_DISCOUNT: u64 = 4;

/// A function's frame with those of all its calls.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stack {
    array_bytes: u64,
    loose_bytes: u64,
    carried_bytes: u64,
}

impl Stack {
    fn of(frame: &Frame) -> Self {
        Self { array_bytes: frame.array_bytes, loose_bytes: frame.loose_bytes, carried_bytes: frame.carried_bytes }
    }

    fn combined(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            array_bytes: combine(self.array_bytes, other.array_bytes),
            loose_bytes: combine(self.loose_bytes, other.loose_bytes),
            carried_bytes: combine(self.carried_bytes, other.carried_bytes),
        }
    }

    /// With a call that unrolling repeats `copies` times.
    fn with_call(self, callee: Self, uses: Uses, copies: u64) -> Self {
        // Most helpers are inlined before loops are unrolled, so the copies share their memory. One that
        // needs the work-item is inlined later, whatever its size.
        let memory_copies = if uses.needs_item() || uses.is_cooperative() { copies } else { 1 };
        let repeated = Self {
            array_bytes: callee.array_bytes.saturating_mul(memory_copies),
            loose_bytes: callee.loose_bytes.saturating_mul(memory_copies),
            carried_bytes: callee.carried_bytes.saturating_mul(copies),
        };
        self.combined(repeated, u64::saturating_add)
    }

    /// For a kernel with these uses.
    pub fn bytes(self, uses: Uses) -> u64 {
        let carried_bytes = if uses.is_cooperative() { self.carried_bytes } else { 0 };
        let value_bytes = self.loose_bytes.saturating_add(carried_bytes) / VALUE_DISCOUNT;
        self.array_bytes.saturating_add(value_bytes).min(MOST_BYTES)
    }
}

/// One for each entity. `frames` has, for each, the frame of every overload that it defines.
pub(crate) fn stacks(entities: &[Entity], frames: &[&[Frame]]) -> Vec<Stack> {
    // A call that closes a circle, as those between overloads can seem to, counts the callee's own frame.
    let mut stacks: Vec<Stack> = frames.iter().map(|overloads| largest(overloads.iter().map(Stack::of))).collect();
    for entity in callees_first(frames) {
        // An overload that calls others of its name comes after those that do not.
        let mut overloads: Vec<&Frame> = frames[entity].iter().collect();
        overloads.sort_by_cached_key(|frame| frame.calls.iter().any(|call| call.callee.index() == entity));
        for frame in overloads {
            let mut stack = Stack::of(frame);
            for call in &frame.calls {
                let callee = call.callee.index();
                stack = stack.with_call(stacks[callee], entities[callee].uses, call.copies);
            }
            stacks[entity] = largest([stacks[entity], stack]);
        }
    }
    stacks
}

fn largest(stacks: impl IntoIterator<Item = Stack>) -> Stack {
    stacks.into_iter().fold(Stack::default(), |largest, stack| largest.combined(stack, u64::max))
}

/// The entities, each after all that it calls. The walk keeps its own list, since chains of calls may be long.
fn callees_first(frames: &[&[Frame]]) -> Vec<usize> {
    enum Visit {
        Enter(usize),
        Leave(usize),
    }
    let mut order = Vec::new();
    let mut is_entered = vec![false; frames.len()];
    let mut visits: Vec<Visit> = (0..frames.len()).map(Visit::Enter).collect();
    while let Some(visit) = visits.pop() {
        match visit {
            Visit::Enter(entity) if is_entered[entity] => {}
            Visit::Enter(entity) => {
                is_entered[entity] = true;
                visits.push(Visit::Leave(entity));
                let calls = frames[entity].iter().flat_map(|frame| &frame.calls);
                visits.extend(calls.map(|call| Visit::Enter(call.callee.index())));
            }
            Visit::Leave(entity) => order.push(entity),
        }
    }
    order
}
