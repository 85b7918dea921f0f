//! How far skipped waits have let the host get ahead of one device.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::driver::Held;

const MAX_PIECES: usize = 64;
/// Of buffers that the program has released, and that commands may still use.
const MAX_RELEASED_BYTES: usize = 64 << 20;

/// How many of a device's events, in the order of their making, came before the last wait of each sort.
#[derive(Default)]
pub struct Waits {
    pub skipped: AtomicU64,
    pub real: AtomicU64,
}

#[derive(Default)]
pub struct Lead {
    /// Since the last real wait.
    pieces: usize,
    /// Since the last real wait, and since the last piece.
    released_bytes: [usize; 2],
    events: u64,
    waits: Arc<Waits>,
    /// The program believes that commands have ended which are still held.
    pub covers_backlog: bool,
    /// The end of the last piece of which it has believed that.
    pub believed_end: Option<Arc<Held>>,
}

impl Lead {
    pub fn is_zero(&self) -> bool {
        self.pieces == 0
    }

    pub fn may_grow(&self) -> bool {
        self.pieces < MAX_PIECES && self.released_bytes[0] <= MAX_RELEASED_BYTES
    }

    /// The number of a new event, and the way to learn later which waits have followed it.
    pub fn next_event(&mut self) -> (u64, Arc<Waits>) {
        self.events += 1;
        (self.events - 1, self.waits.clone())
    }

    /// Says whether the commands that are held may now keep too much memory alive.
    pub fn note_release(&mut self, bytes: usize) -> bool {
        self.released_bytes = self.released_bytes.map(|earlier| earlier.saturating_add(bytes));
        self.released_bytes[1] > MAX_RELEASED_BYTES
    }

    pub fn note_sent(&mut self, end: Option<&Arc<Held>>) {
        (self.pieces, self.released_bytes[1]) = (self.pieces + 1, 0);
        if std::mem::take(&mut self.covers_backlog) {
            self.believed_end = end.cloned();
        }
    }

    pub fn note_skipped_wait(&mut self) {
        self.covers_backlog = true;
        self.waits.skipped.store(self.events, Ordering::Relaxed);
    }

    pub fn note_real_wait(&mut self) {
        (self.pieces, self.released_bytes[0]) = (0, 0);
        self.waits.real.store(self.events, Ordering::Relaxed);
    }
}
