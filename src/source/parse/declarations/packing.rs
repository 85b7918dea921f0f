//! What `#pragma pack` does to layouts.

const UNPACKED: u64 = u64::MAX;

pub(crate) struct Packing {
    /// The largest alignment that a field may have; `None` after a form that we do not model.
    pub current: Option<u64>,
    saved: Vec<Option<u64>>,
    /// Those not yet popped, in any form.
    pushes: usize,
}

impl Default for Packing {
    fn default() -> Self {
        Self { current: Some(UNPACKED), saved: Vec::new(), pushes: 0 }
    }
}

impl Packing {
    /// False for a `pop` with nothing to pop, which does nothing.
    pub fn apply(&mut self, operand: &str) -> bool {
        let bytes = |word: &str| word.parse().ok().filter(|bytes| [1, 2, 4, 8, 16].contains(bytes));
        let inside = operand.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let words: Vec<&str> = inside.into_iter().flat_map(|inside| inside.split(',')).map(str::trim).collect();
        match words[..] {
            ["pop"] if self.pushes == 0 => return false,
            ["pop", ..] => self.pushes = self.pushes.saturating_sub(1),
            ["push", ..] => self.pushes += 1,
            _ => {}
        }
        match words[..] {
            [""] => self.current = Some(UNPACKED),
            ["push"] => self.saved.push(self.current),
            ["push", word] => self.saved.push(std::mem::replace(&mut self.current, bytes(word))),
            ["pop"] => self.current = self.saved.pop().flatten(),
            [word] => self.current = bytes(word),
            _ => self.lose_track(),
        }
        true
    }

    pub fn lose_track(&mut self) {
        self.current = None;
        self.saved.clear();
    }
}
