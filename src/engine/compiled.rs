//! A schedule with its table, programs and solo launches: all that a run needs.

use std::sync::Arc;

use super::constants::Constants;
use super::programs::{Request, Uber};
use super::tuning::limit_groups;
use super::{Engine, Preparer, Recording, SoloLaunch, lock};
use crate::device::{Geometry, Mem, Queue};
use crate::schedule::{
    Costs, Launch, LaunchKind, Problem, Reason, Schedule, Stitched, Strategy, Unit, schedule, slot_class,
};
use crate::stitch::{Encoder, FEW_SLOTS, Form, Table, inline_words};
use crate::{Error, Result};

/// How one of the schedule's launches is made.
pub(super) enum Step {
    Stitched { uber: Arc<Uber>, map: u32, constants: Option<usize> },
    Solo(Box<SoloLaunch>),
}

/// A program, and by member its case there.
type Chosen = (Arc<Uber>, Vec<u32>);

#[derive(Default)]
pub(super) struct Compiled {
    pub schedule: Schedule,
    pub table: Table,
    pub is_inline: bool,
    /// One for each launch.
    pub steps: Vec<Step>,
    constants: Constants,
}

fn is_light(launch: &Stitched) -> bool {
    launch.bindings.roots.len() <= FEW_SLOTS as usize && launch.bindings.images.is_empty()
}

fn request(recording: &Recording, unit: &Unit, launches: &[&Stitched], is_inline: bool, costs: &Costs) -> Request {
    let most = |count: &dyn Fn(&Stitched) -> usize| launches.iter().map(|launch| count(launch)).max().unwrap_or(0);
    let image_slots = unit.max_image_slots.iter().filter_map(|&(ty, limit)| {
        Some(most(&|launch| launch.bindings.images_of(ty).count()))
            .filter(|&needed| needed > 0)
            .map(|needed| (ty, slot_class(needed, 2, limit, costs)))
    });
    Request {
        variants: unit.members.iter().map(|&member| recording.variants[member as usize].clone()).collect(),
        form: Form {
            buffer_slots: slot_class(
                most(&|launch| launch.bindings.roots.len()),
                FEW_SLOTS,
                unit.max_buffer_slots,
                costs,
            ),
            image_slots: image_slots.collect(),
            is_inline,
            walks: launches.iter().any(|launch| launch.has_pipelines),
        },
        group: most(&|launch| launch.group as usize) as u32,
        constant_bytes: most(&|launch| launch.bindings.constant_bytes() as usize) as u64,
        max_weight: if unit.is_weighed { unit.weight } else { u32::MAX },
        will_run: true,
    }
}

impl Compiled {
    /// `kept` is a schedule that still holds, though addresses have changed.
    pub fn new(engine: &Engine, recording: &Recording, strategy: Strategy, mut kept: Option<Schedule>) -> Result<Self> {
        // Each failed round has set some kernel apart or lowered its limit, so this ends.
        loop {
            let members = recording.members();
            let problem =
                Problem { work: &recording.work, members: &members, profile: &engine.session.device.profile, strategy };
            if let Some(compiled) =
                Self::attempt(engine, recording, problem, kept.take().unwrap_or_else(|| schedule(problem)))?
            {
                return Ok(compiled);
            }
        }
    }

    fn attempt(
        engine: &Engine,
        recording: &Recording,
        problem: Problem<'_>,
        schedule: Schedule,
    ) -> Result<Option<Self>> {
        let stitched = || {
            schedule
                .launches
                .iter()
                .filter_map(|launch| Some((launch.stitched()?, &schedule.places[launch.places.clone()])))
        };
        let mut encoder = Encoder::new(problem, std::mem::take(&mut lock(&engine.session.spare_table)));
        let maps: Vec<u32> = stitched().map(|(launch, places)| encoder.launch(launch, places)).collect();
        let mut table = encoder
            .finish()
            .ok_or_else(|| Error::Input("the batch's task table passes the limit of 8 GiB: split the batch".into()))?;
        let is_inline =
            table.words.len() <= inline_words(problem.profile) && stitched().all(|(launch, _)| is_light(launch));
        if is_inline {
            table.words.resize(inline_words(problem.profile), 0);
        }

        // A light launch would pay for every unused slot of its unit's other launches, so it has a program of its own.
        let costs = &problem.profile.costs;
        let goes_light = |launch: &Stitched| is_light(launch) && !costs.slots_are_cheap();
        // By unit, the program for its other launches and that for its light ones.
        let mut programs: Vec<[Option<Chosen>; 2]> = schedule.units.iter().map(|_| [None, None]).collect();
        let mut sorted: Vec<&Stitched> = stitched().map(|(launch, _)| launch).collect();
        sorted.sort_by_key(|launch| (launch.unit, goes_light(launch)));
        for alike in sorted.chunk_by(|a, b| (a.unit, goes_light(a)) == (b.unit, goes_light(b))) {
            let unit = &schedule.units[alike[0].unit];
            let request = request(recording, unit, alike, is_inline, costs);
            let Some(uber) = engine.program_for(&request)? else { return Ok(None) };
            if uber.max_group < request.group {
                log::info!("an uber-kernel is planned again, since it cannot run groups of {}", request.group);
                limit_groups(request.variants.iter().map(|variant| &variant.kernel), uber.max_group);
                return Ok(None);
            }
            let mut cases = vec![0; recording.variants.len()];
            unit.members.iter().for_each(|&member| {
                cases[member as usize] = uber.case_of(&recording.variants[member as usize]).unwrap_or(0) as u32
            });
            programs[alike[0].unit][usize::from(goes_light(alike[0]))] = Some((uber, cases));
        }

        let (mut constants, mut preparer, mut maps) =
            (Constants::default(), Preparer::new(&engine.session, recording), maps.into_iter());
        let mut steps = Vec::with_capacity(schedule.launches.len());
        for launch in &schedule.launches {
            let places = &schedule.places[launch.places.clone()];
            steps.push(
                match launch.stitched().and_then(|launch| {
                    Some((launch, programs[launch.unit][usize::from(goes_light(launch))].as_ref()?, maps.next()?))
                }) {
                    Some((launch, (uber, cases), map)) => {
                        table.set_cases(places, |task| cases[recording.work.tasks[task as usize].member as usize]);
                        Step::Stitched {
                            uber: uber.clone(),
                            map,
                            constants: constants.arena_for(&engine.session, recording, &launch.bindings)?,
                        }
                    }
                    None => Step::Solo(Box::new(preparer.prepare(places[0].task as usize)?)),
                },
            );
        }
        Ok(Some(Self { schedule, table, is_inline, steps, constants }))
    }

    /// Each program that it uses, once.
    pub fn ubers(&self) -> Vec<&Uber> {
        let mut ubers: Vec<&Uber> = Vec::new();
        for step in &self.steps {
            match step {
                Step::Stitched { uber, .. } if !ubers.iter().any(|known| std::ptr::eq(*known, &**uber)) => {
                    ubers.push(uber)
                }
                _ => {}
            }
        }
        ubers
    }

    /// Enqueues every launch. False if the driver rejected one, whose tasks then ran solo.
    ///
    /// # Safety
    /// Every task stays within its arguments.
    pub unsafe fn enqueue(
        &mut self,
        engine: &Engine,
        recording: &Recording,
        queue: &mut Queue,
        table: Option<&Mem>,
        wants_event: bool,
    ) -> Result<bool> {
        self.constants.start_run(&engine.session, recording);
        let (mut index, mut is_accepted) = (0, true);
        while index < self.steps.len() {
            let wants_event = wants_event && index + 1 == self.steps.len();
            // SAFETY: the caller's promise.
            match unsafe { self.enqueue_step(index, recording, queue, table, wants_event) } {
                Err(error)
                    if error.may_be_a_rejected_launch() && matches!(self.steps[index], Step::Stitched { .. }) =>
                {
                    log::warn!(
                        "the driver rejected an uber-kernel's launch, so its tasks run solo until it is split: {error}"
                    );
                    self.dissolve(index, engine, recording).map_err(|_| error)?;
                    is_accepted = false;
                }
                outcome => index += outcome.map(|()| 1)?,
            }
        }
        Ok(is_accepted)
    }

    unsafe fn enqueue_step(
        &mut self,
        index: usize,
        recording: &Recording,
        queue: &mut Queue,
        table: Option<&Mem>,
        wants_event: bool,
    ) -> Result<()> {
        let (uber, map, constants, launch) = match (&self.steps[index], self.schedule.launches[index].stitched()) {
            (Step::Stitched { uber, map, constants }, Some(launch)) => (uber, map, constants, launch),
            // SAFETY: the caller's promise.
            (Step::Solo(solo), _) => return unsafe { solo.enqueue(queue, recording, wants_event) },
            _ => return Ok(()),
        };
        let constants = constants.map(|arena| self.constants.refresh(arena, queue, recording)).transpose()?;
        let mut kernel = lock(&uber.kernel);
        let mut set = kernel.arguments();
        if self.is_inline {
            set.value(bytemuck::cast_slice(&self.table.words))?
        } else {
            set.memory(table)?
        }
        set.value(&map.to_ne_bytes())?;
        if uber.parameters.has_pool {
            set.local(launch.pool_bytes.max(1))?;
        }
        if uber.parameters.has_constants {
            set.memory(constants)?;
        }
        uber.samplers.iter().try_for_each(|sampler| set.sampler(sampler))?;
        (0..uber.form.buffer_slots as usize)
            .try_for_each(|slot| set.memory(launch.bindings.roots.get(slot).map(|&root| recording.root(root))))?;
        for (&(ty, slots), dummy) in uber.form.image_slots.iter().zip(&uber.dummies) {
            let images = launch
                .bindings
                .images_of(ty)
                .map(|image| &recording.images[image as usize])
                .chain(std::iter::repeat(dummy));
            images.take(slots as usize).try_for_each(|image| set.memory(Some(&image.mem)))?;
        }
        if wants_event {
            queue.want_event();
        }
        // SAFETY: the table gives each task its own arguments and range; the rest is the caller's promise.
        unsafe { queue.launch(&kernel, &Geometry::line(launch.work_items as usize, launch.group as usize)) }
    }

    /// Replaces a stitched launch by a solo one for each of its tasks, and lowers the limits for the next plan.
    fn dissolve(&mut self, index: usize, engine: &Engine, recording: &Recording) -> Result<()> {
        let Launch { wave, ref places, .. } = self.schedule.launches[index];
        let places = places.clone();
        if let (Step::Stitched { uber, .. }, Some(launch)) =
            (&self.steps[index], self.schedule.launches[index].stitched())
        {
            limit_groups(uber.variants.iter().map(|variant| &variant.kernel), launch.group / 2);
        }
        let mut preparer = Preparer::new(&engine.session, recording);
        let solo = |at: usize| Ok(Step::Solo(Box::new(preparer.prepare(self.schedule.places[at].task as usize)?)));
        let steps = places.clone().map(solo).collect::<Result<Vec<_>>>()?;
        self.steps.splice(index..=index, steps);
        self.schedule.launches.splice(
            index..=index,
            places.map(|at| Launch { wave, places: at..at + 1, kind: LaunchKind::Solo(Reason::Rejected) }),
        );
        Ok(())
    }
}
