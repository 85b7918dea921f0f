//! Whether a chain can keep a temporary in registers, and the edits to its kernels' text that this takes.

use super::footprint::Footprint;
use super::survey::{Reach, Surveyor, Visit};
use crate::source::{Access, ImageAccess, ImageKind, KernelInfo, ParamKind, ScalarType, Site};
use crate::work::{Argument, Edit, FusedKernel, Held, Id, Image, Resource, Task};

/// Of one item's part of a temporary.
const MAX_HELD_BYTES: i128 = 256;

/// A temporary, as one chain holds it.
pub(super) struct Holding {
    pub held: Held,
    /// Each with its step.
    pub edits: Vec<(usize, Edit)>,
    pub writing_steps: Vec<usize>,
    pub has_rounds: bool,
    /// It reads only what the chain has written.
    pub is_self_contained: bool,
    /// Each access is `p[i]` or `*p`, of all that a work-item holds.
    pub is_one_element: bool,
}

/// An access to a temporary.
struct Use {
    step: usize,
    access: Access,
    /// From the temporary's start.
    footprint: Footprint,
    is_exact: bool,
    stride_end: Option<i128>,
}

/// All that a chain does with a temporary.
#[derive(Default)]
struct Uses {
    accesses: Vec<Use>,
    queries: Vec<(usize, Edit)>,
    image: Option<Image>,
}

impl<'a> Surveyor<'a> {
    pub(super) fn kernel(&self, task: Id<Task>) -> &'a KernelInfo {
        &self.problem.case(self.problem.work.task(task)).kernel
    }

    /// `position` is its place among those that the chain holds.
    pub(super) fn hold(&mut self, tasks: &[Id<Task>], resource: Id<Resource>, position: usize) -> Option<Holding> {
        let mut uses = Uses::default();
        for (step, &task) in tasks.iter().enumerate() {
            self.gather(&mut uses, (step, task), resource)?;
        }
        let (all, pixel) = (&uses.accesses, uses.image.map(|image| image.pixel.ok_or(())).transpose().ok()?);
        let first = all.first()?;
        let (scalar, has_rounds) = (first.access.scalar?, first.footprint.has_rounds());
        let whole = all.iter().try_fold(first.footprint, |whole, one| whole.with(&one.footprint))?;
        let (width, size) = (whole.window[1] - whole.window[0], scalar.size() as i128);
        let is_alike = |one: &Use| one.access.scalar == Some(scalar) && one.footprint.has_rounds() == has_rounds;
        let fits = match pixel {
            Some(pixel) => width == 1 && pixel.lane_type() == scalar,
            None => width <= MAX_HELD_BYTES && scalar != ScalarType::Half,
        };
        (fits && whole.is_exclusive() && all.iter().all(is_alike)).then_some(())?;

        let mut edits = Vec::new();
        for one in all {
            let offset = one.footprint.window[0] - whole.window[0];
            let alignment = if let Site::Element { .. } = one.access.site { one.access.bytes.into() } else { size };
            (offset % alignment == 0).then_some(())?;
            edits
                .push((one.step, Edit::Access { site: one.access.site, held: position, at: (offset / size) as usize }));
        }
        edits.sort_unstable();
        edits.dedup();
        // A helper that is called twice must go to one place both times.
        let site = |(step, edit): &(usize, Edit)| {
            (*step, if let Edit::Access { site, .. } = edit { site.key() } else { None })
        };
        edits.windows(2).all(|pair| site(&pair[0]) != site(&pair[1])).then_some(())?;
        edits.extend(&uses.queries);
        let is_written_before =
            |at: usize| all[at].access.is_write || all[..at].iter().any(|write| write.supplies(&all[at]));
        Some(Holding {
            held: Held {
                scalar,
                len: if pixel.is_some() { 4 } else { (width / size) as usize },
                pixel,
                is_kept: false,
            },
            edits,
            writing_steps: all.iter().filter(|one| one.access.is_write).map(|one| one.step).collect(),
            has_rounds,
            is_one_element: all.iter().all(|Use { access, .. }| {
                matches!(access.site, Site::Element { .. }) && access.is_whole && i128::from(access.bytes) == width
            }),
            is_self_contained: (0..all.len()).all(is_written_before),
        })
    }

    /// `None` if the task does something with the temporary that needs real memory.
    fn gather(&mut self, uses: &mut Uses, (step, task): (usize, Id<Task>), resource: Id<Resource>) -> Option<()> {
        let (survey, kernel, work) = (self.survey(task), self.kernel(task), self.problem.work);
        let (indexing, arguments) = (&kernel.indexing, work.arguments_of(work.task(task)));
        let span_of = |parameter: usize| arguments[parameter].span().filter(|span| span.resource == resource);
        if self.overruns_of_temporaries(task).any(|overrun| overrun.resource == resource) {
            return None;
        }
        for parameter in (0..arguments.len()).filter(|&parameter| span_of(parameter).is_some()) {
            let used = indexing.parameters.get(parameter)?;
            (used.tested_at.is_none() && !matches!(survey.reaches[parameter], Reach::Unknown(_))).then_some(())?;
            match (arguments[parameter], kernel.params[parameter].kind) {
                (Argument::Global(_), _) => {}
                (Argument::Image { image, .. }, ParamKind::Image(ty))
                    if ty.access != ImageAccess::ReadWrite
                        && matches!(ty.kind, ImageKind::Image2d | ImageKind::Image3d) =>
                {
                    let size = uses.image.insert(work.images()[image]).size;
                    for &name in &used.queries {
                        let mut asked =
                            indexing.parameters.iter().enumerate().filter(|(_, other)| other.queries.contains(&name));
                        asked.all(|(other, _)| span_of(other).is_some()).then_some(())?;
                        uses.queries.push((step, Edit::Query { name, kind: ty.kind, size }));
                    }
                }
                _ => return None,
            }
        }
        let access_of = |visit: &Visit| &indexing.accesses[visit.access];
        for visit in &survey.visits {
            let access = access_of(visit);
            let Some(span) = span_of(access.parameter) else { continue };
            let key = access.site.key().filter(|_| visit.is_fixed)?;
            let mut same_text = survey.visits.iter().map(access_of).filter(|other| other.site.key() == Some(key));
            same_text.all(|other| span_of(other.parameter).is_some()).then_some(())?;
            let footprint = visit.footprint?.moved_by(span.start);
            uses.accesses.push(Use {
                step,
                access: access.clone(),
                footprint,
                is_exact: visit.is_exact,
                stride_end: visit.stride_end,
            });
        }
        Some(())
    }
}

impl Holding {
    pub fn add_to(self, fused_kernel: &mut FusedKernel) {
        let position = fused_kernel.held.len();
        self.edits.into_iter().for_each(|(step, edit)| fused_kernel.steps[step].edits.push(edit));
        self.writing_steps.into_iter().for_each(|step| fused_kernel.steps[step].writes.push(position));
        fused_kernel.goes_by_rounds |= self.has_rounds;
        fused_kernel.held.push(self.held);
    }
}

impl Use {
    /// Whether it is sure to have written all that a later step reads.
    fn supplies(&self, read: &Self) -> bool {
        let lasts = match (self.stride_end, read.stride_end) {
            (Some(own), Some(its)) => own >= its,
            (own, _) => own.is_none(),
        };
        let is_sure = self.access.is_write && self.access.is_whole && self.is_exact;
        is_sure && lasts && self.step < read.step && self.footprint.covers(&read.footprint)
    }
}
