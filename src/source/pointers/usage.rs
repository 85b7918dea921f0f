//! Which parameters a function uses at all. A task need not wait for a buffer that its kernel ignores.
//!
//! Naming a parameter is a use, unless the name is only cast to `void` or handed to a parameter that is unused.

/// A position among a function's parameters, shared by its overloads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ParameterId(u32);

#[derive(Default)]
pub(crate) struct Usage {
    /// For each parameter, how often it is named and not excused.
    uses: Vec<usize>,
    /// The first is given the second as an argument.
    handovers: Vec<(ParameterId, ParameterId)>,
}

impl Usage {
    pub fn parameter(&mut self) -> ParameterId {
        self.uses.push(0);
        ParameterId(self.uses.len() as u32 - 1)
    }

    pub fn name(&mut self, parameter: Option<ParameterId>) {
        if let Some(parameter) = parameter {
            self.uses[parameter.0 as usize] += 1;
        }
    }

    /// Takes back the latest [`Self::name`].
    pub fn excuse(&mut self, parameter: ParameterId) {
        let uses = &mut self.uses[parameter.0 as usize];
        *uses = uses.saturating_sub(1);
    }

    /// `from`, which has just been named, is used only if `to` is.
    pub fn hand_over(&mut self, to: ParameterId, from: ParameterId) {
        self.excuse(from);
        self.handovers.push((to, from));
    }

    /// Carries uses back to the callers. Call it before [`Self::is_used`].
    pub fn settle(&mut self) {
        self.handovers.sort_unstable();
        let all = (0..self.uses.len() as u32).map(ParameterId);
        let mut used: Vec<ParameterId> = all.filter(|&parameter| self.is_used(parameter)).collect();
        while let Some(parameter) = used.pop() {
            let first = self.handovers.partition_point(|&(to, _)| to < parameter);
            for &(_, from) in self.handovers[first..].iter().take_while(|&&(to, _)| to == parameter) {
                if std::mem::replace(&mut self.uses[from.0 as usize], 1) == 0 {
                    used.push(from);
                }
            }
        }
    }

    pub fn is_used(&self, parameter: ParameterId) -> bool {
        self.uses[parameter.0 as usize] > 0
    }
}
