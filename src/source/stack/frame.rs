//! What one function keeps on the stack for each work-item, gathered while its body is read.
//!
//! A CPU runtime such as PoCL runs a group as loops over its items, and gives each item a copy of
//!
//! - every variable that stays in memory, and
//! - every value that is set before a *pause* and needed after it. A pause is a barrier, and in a kernel
//!   that has barriers also the start and the end of any loop.
//!
//! [`super::estimate`] adds the frames up along the calls.

use crate::source::entity::EntityId;

/// Compilers split an array this short into plain values, unasked.
const SPLIT_ELEMENTS: u64 = 64;

#[derive(Default)]
pub(crate) struct Frame {
    /// Arrays, and structs that hold them.
    pub array_bytes: u64,
    /// Small arrays, plain structs, and values whose address is taken. Most of them end up in registers.
    pub loose_bytes: u64,
    /// Values that live across a pause, which cost nothing in a free kernel.
    pub carried_bytes: u64,
    pub calls: Vec<CallSite>,
    pub pauses: bool,
}

pub(crate) struct CallSite {
    pub callee: EntityId,
    /// How many times unrolled loops repeat it.
    pub copies: u64,
}

/// A private variable or a parameter that is in scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PrivateId(u32);

/// What matters of a private variable's type.
#[derive(Clone, Copy)]
pub(crate) enum Storage {
    /// A scalar, a vector or a pointer.
    Value,
    /// A pointer to a value of the caller's, which has the size given.
    Reference,
    /// A struct with no array in it.
    Fields,
    /// An array of this many elements, or a struct that holds one.
    Elements(u64),
}

/// Counts events in the order of the text.
type Time = u64;

struct Private {
    bytes: u64,
    storage: Storage,
    declared_at: Time,
    /// When it last changed, if that was after the latest pause.
    changed_at: Option<Time>,
    /// What its value from before a pause costs, should it be named again.
    owed_bytes: u64,
    is_addressed: bool,
}

struct Loop {
    started_at: Time,
    /// Of its body, after unrolling it and the loops round it.
    copies: u64,
}

#[derive(Default)]
pub(crate) struct FrameBuilder {
    frame: Frame,
    now: Time,
    paused_at: Time,
    in_scope: Vec<Private>,
    /// Those changed since the latest pause, and some that have gone out of scope.
    changed: Vec<PrivateId>,
    /// Outermost first.
    loops: Vec<Loop>,
}

impl FrameBuilder {
    pub fn finish(self) -> Frame {
        self.frame
    }

    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    fn copies(&self) -> u64 {
        self.loops.last().map_or(1, |innermost| innermost.copies)
    }

    /// What [`Self::leave_scope`] takes.
    pub fn enter_scope(&self) -> usize {
        self.in_scope.len()
    }

    pub fn leave_scope(&mut self, start: usize) {
        self.in_scope.truncate(start);
    }

    /// Room for something that has no name, such as a compound literal.
    pub fn reserve(&mut self, bytes: u64, storage: Storage) {
        let total = match storage {
            Storage::Value | Storage::Reference => return,
            Storage::Elements(_) if bytes >= 64 => &mut self.frame.array_bytes,
            Storage::Elements(_) | Storage::Fields => &mut self.frame.loose_bytes,
        };
        *total = total.saturating_add(bytes);
    }

    /// Room for the function's result, unless a variable that large can serve as it.
    pub fn reserve_result(&mut self, bytes: u64, storage: Storage) {
        if self.frame.array_bytes.max(self.frame.loose_bytes) < bytes {
            self.reserve(bytes, storage);
        }
    }

    pub fn declare(&mut self, bytes: u64, storage: Storage) -> PrivateId {
        self.reserve(bytes, storage);
        let now = self.tick();
        let id = PrivateId(self.in_scope.len() as u32);
        self.in_scope.push(Private {
            bytes,
            storage,
            declared_at: now,
            changed_at: None,
            owed_bytes: 0,
            is_addressed: false,
        });
        self.change(id);
        id
    }

    pub fn name(&mut self, id: PrivateId) {
        let Some(variable) = self.in_scope.get_mut(id.0 as usize) else { return };
        self.frame.carried_bytes = self.frame.carried_bytes.saturating_add(std::mem::take(&mut variable.owed_bytes));
        // Writes to parts and through pointers are not followed, so any use may be one.
        if variable.is_addressed || !matches!(variable.storage, Storage::Value) {
            self.change(id);
        }
    }

    pub fn change(&mut self, id: PrivateId) {
        let now = self.tick();
        let longest_split = self.copies().max(SPLIT_ELEMENTS);
        let Some(variable) = self.in_scope.get_mut(id.0 as usize) else { return };
        let stays_in_memory = matches!(variable.storage, Storage::Elements(count) if count > longest_split);
        if !stays_in_memory && variable.changed_at.replace(now).is_none() {
            self.changed.push(id);
        }
    }

    pub fn take_address(&mut self, id: PrivateId) {
        let Some(variable) = self.in_scope.get_mut(id.0 as usize) else { return };
        if matches!(variable.storage, Storage::Value) && !std::mem::replace(&mut variable.is_addressed, true) {
            self.frame.loose_bytes = self.frame.loose_bytes.saturating_add(variable.bytes);
        }
        self.change(id);
    }

    pub fn call(&mut self, callee: EntityId) {
        self.frame.calls.push(CallSite { callee, copies: self.copies() });
    }

    /// A value with no name that may have to outlast a pause.
    pub fn carry(&mut self, bytes: u64) {
        self.frame.carried_bytes = self.frame.carried_bytes.saturating_add(bytes.saturating_mul(self.copies()));
    }

    pub fn pause(&mut self) {
        self.frame.pauses = true;
        self.paused_at = self.tick();
        for id in self.changed.drain(..) {
            let Some(variable) = self.in_scope.get_mut(id.0 as usize) else { continue };
            let Some(changed_at) = variable.changed_at.take() else { continue };
            let round_the_change = &self.loops[..self.loops.partition_point(|open| open.started_at < changed_at)];
            let copies = round_the_change.last().map_or(1, |innermost| innermost.copies);
            let bytes = variable.bytes.saturating_mul(copies);
            // The next round of a loop, or the caller, names it again further up the text.
            let is_needed_again = matches!(variable.storage, Storage::Reference)
                || round_the_change.last().is_some_and(|innermost| variable.declared_at < innermost.started_at);
            let total = if is_needed_again { &mut self.frame.carried_bytes } else { &mut variable.owed_bytes };
            *total = total.saturating_add(bytes);
        }
    }

    /// `unrolled` is how many copies of its body the compiler is told to make. A loop that is unrolled is gone,
    /// and so is no pause.
    pub fn enter_loop(&mut self, unrolled: Option<u64>) {
        if unrolled.is_none() {
            self.pause();
        }
        let copies = self.copies().saturating_mul(unrolled.unwrap_or(1));
        let started_at = self.tick();
        self.loops.push(Loop { started_at, copies });
    }

    pub fn leave_loop(&mut self, unrolled: Option<u64>) {
        let has_paused = self.loops.last().is_some_and(|innermost| innermost.started_at < self.paused_at);
        if unrolled.is_none() || has_paused {
            self.pause();
        }
        self.loops.pop();
    }
}
