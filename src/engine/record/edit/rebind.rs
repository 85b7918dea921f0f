//! Puts other buffers in the place of a recording's own, so that one plan serves new buffers in each run.

use super::changes::Stale;
use crate::engine::memory::Memory;
use crate::engine::record::recording::Recording;
use crate::error::Mistake;
use crate::work::{Id, Resource};

/// A resource, and the buffer that is to stand for it.
pub(crate) type Replacement = (Id<Resource>, Memory);

impl Recording {
    /// For pairs of an old buffer and a new one. Old ones that no task uses are left out.
    pub fn replacements(&self, pairs: &[(&Memory, &Memory)]) -> Result<Vec<Replacement>, Mistake> {
        let found = pairs.iter().filter_map(|&(old, new)| Some((self.find(old)?, new.clone())));
        let mut replacements: Vec<Replacement> = found.collect();
        replacements.sort_by_key(|(resource, _)| *resource);
        let is_replaced = |resource| replacements.binary_search_by_key(&resource, |(own, _)| *own).is_ok();
        let mut keys = Vec::from_iter(replacements.iter().map(|(_, new)| new.key()));
        keys.sort_unstable();
        // Tasks that had different buffers must still have, or they would depend on each other.
        let stay_apart = keys.is_sorted_by(|a, b| a < b)
            && replacements.is_sorted_by(|a, b| a.0 < b.0)
            && replacements.iter().all(|(_, new)| self.find(new).is_none_or(is_replaced));
        let is_alike = |(resource, new): &Replacement| {
            let old = &self.memories()[*resource];
            let is_under_image = self.images().iter().any(|image| image.view().memory.key() == old.key());
            (old.bytes(), old.scalar()) == (new.bytes(), new.scalar()) && !new.is_image() && !is_under_image
        };
        self.heap().map_or(Ok(()), |heap| replacements.iter().try_for_each(|(_, new)| new.check_owner(heap)))?;
        if stay_apart && replacements.iter().all(is_alike) { Ok(replacements) } else { Err(Mistake::RebindOfUnlike) }
    }

    /// With [`Stale::Nothing`], only the launches that hold one of those buffers as an argument of their own are out of date.
    pub fn replace(&mut self, replacements: &[Replacement]) -> Stale {
        let of_each = replacements.iter().map(|(resource, new)| staleness(&self.memories()[*resource], new));
        let stale = of_each.fold(Stale::Nothing, Stale::max);
        if stale < Stale::Schedule {
            self.objects.replace(&mut self.work, replacements);
        } else {
            let mut memories = self.memories().clone();
            replacements.iter().for_each(|(resource, new)| memories[*resource] = new.clone());
            self.rebind(&memories, &self.images().clone());
        }
        stale
    }
}

/// What it takes to put one whole buffer in the place of another of its size.
pub(super) fn staleness(old: &Memory, new: &Memory) -> Stale {
    match (old, new) {
        (Memory::Own(_), Memory::Own(_)) if old.root().key() == new.root().key() => Stale::Addresses,
        (Memory::Caller(a), Memory::Caller(b))
            if a.forbidden == b.forbidden && a.part.is_none() && b.part.is_none() =>
        {
            Stale::Nothing
        }
        _ => Stale::Schedule,
    }
}
