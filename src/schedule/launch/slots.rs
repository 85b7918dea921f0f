//! Fills the slots and the constant arena of one launch, until one of them runs out.

use rustc_hash::FxHashMap;

use super::kernel_sets::KernelSet;
use crate::schedule::command::{Bindings, ConstantEntry};
use crate::schedule::problem::Problem;
use crate::source::ParamKind;
use crate::work::{Argument, Costs, Id, Resource, Span, Task};

/// Rounds a number of slots up to one of few, so that programs are reused. Unused slots cost time too.
pub(crate) fn slot_class(needed: usize, least: u32, most: u32, costs: &Costs) -> u32 {
    let power = (needed as u32).max(least).next_power_of_two();
    let class = match power {
        _ if costs.slots_are_cheap() => power << (power.ilog2() % 2),
        32.. if needed as u32 <= power / 4 * 3 => power / 4 * 3,
        _ => power,
    };
    class.min(most)
}

#[derive(Default)]
pub(crate) struct Filler {
    bindings: Bindings,
    /// By root.
    is_bound: Vec<bool>,
    copies: FxHashMap<(Id<Resource>, u64, u64), usize>,
}

impl Filler {
    #[inline]
    pub fn fits_alone(problem: Problem<'_>, kernel_set: &KernelSet, task: &Task) -> bool {
        let arguments = problem.work.arguments_of(task);
        let is_plain = |argument: &Argument| !matches!(argument, Argument::Constant(_) | Argument::Image { .. });
        (arguments.len() <= kernel_set.max_buffer_slots as usize && arguments.iter().all(is_plain))
            || Self::default().add(problem, kernel_set, task)
    }

    /// Binds the task's arguments; false, with nothing changed, if they do not fit.
    #[inline]
    pub fn add(&mut self, problem: Problem<'_>, kernel_set: &KernelSet, task: &Task) -> bool {
        let before = (self.bindings.roots.len(), self.bindings.images.len(), self.bindings.constants.len());
        let mut fits = true;
        for (argument, param) in problem.work.arguments_of(task).iter().zip(&problem.case(task).kernel.params) {
            match (*argument, param.kind) {
                (Argument::Global(span) | Argument::Fetched(span), _) => self.add_root(problem, span),
                (Argument::Constant(span), _) => self.add_constant(problem, span.with_halo()),
                (Argument::Image { image, .. }, ParamKind::Image(ty))
                    if !self.bindings.images.contains(&(ty, image)) =>
                {
                    self.bindings.images.push((ty, image));
                    fits &= kernel_set
                        .max_image_slots
                        .iter()
                        .any(|&(other, most)| other == ty && self.bindings.images_of(ty).count() <= most as usize);
                }
                _ => {}
            }
        }
        fits &= self.bindings.roots.len() <= kernel_set.max_buffer_slots as usize
            && self.bindings.constant_bytes() <= kernel_set.constant_room;
        if !fits {
            self.bindings.roots.drain(before.0..).for_each(|root| self.is_bound[root.index()] = false);
            self.bindings.images.truncate(before.1);
            self.bindings.constants.truncate(before.2);
            self.copies.retain(|_, index| *index < before.2);
        }
        fits
    }

    /// The same for a flag that a grid reads.
    pub fn add_flag(&mut self, problem: Problem<'_>, kernel_set: &KernelSet, flag: Span) -> bool {
        let is_bound = self.is_bound.get(problem.work.address(flag).0.index()) == Some(&true);
        let fits = is_bound || self.bindings.roots.len() < kernel_set.max_buffer_slots as usize;
        if fits {
            self.add_root(problem, flag);
        }
        fits
    }

    #[inline(always)]
    fn add_root(&mut self, problem: Problem<'_>, span: Span) {
        let root = problem.work.address(span).0;
        if self.is_bound.len() <= root.index() {
            self.is_bound.resize(root.index() + 1, false);
        }
        if !std::mem::replace(&mut self.is_bound[root.index()], true) {
            self.bindings.roots.push(root);
        }
    }

    fn add_constant(&mut self, problem: Problem<'_>, span: Span) {
        self.copies.entry(span.key()).or_insert_with(|| {
            // The copy is aligned as the original is, for every type that fits in it.
            let align = span.bytes.next_power_of_two().min(128);
            let offset = self.bindings.constant_bytes().next_multiple_of(align) + problem.work.address(span).1 % align;
            self.bindings.constants.push(ConstantEntry {
                resource: span.resource,
                start: span.start,
                bytes: span.bytes,
                offset,
            });
            self.bindings.constants.len() - 1
        });
    }

    pub fn roots(&self) -> usize {
        self.bindings.roots.len()
    }

    /// Hands over what is bound, and starts the next launch.
    pub fn take(&mut self) -> Bindings {
        self.bindings.roots.iter().for_each(|&root| self.is_bound[root.index()] = false);
        self.copies.clear();
        std::mem::take(&mut self.bindings)
    }
}
