//! Which uber-kernel runs each stitched command of a schedule.

use std::sync::Arc;

use crate::engine::compile::{Answer, Request, Store, Uber};
use crate::engine::module::limit_groups;
use crate::engine::record::{CaseKernel, Recording};
use crate::error::{Invariant, Result};
use crate::schedule::{Bundle, Command, LINK_PARAMETERS, Problem, Schedule, Stitched, slot_class};
use crate::stitch::{FEW_SLOTS, Form, Mode, Numbers, fits_inline, teams_fit_local_memory};
use crate::work::{Body, By, Costs, Id};

pub(crate) struct Programs {
    /// The table is an argument, not a buffer.
    pub is_inline: bool,
    costs: Costs,
    /// Sorted.
    chosen: Vec<(Kind, Program)>,
}

pub(crate) struct Program {
    pub uber: Arc<Uber>,
    pub numbers: Numbers,
}

/// Commands of one kind share a program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    bundle: Id<Bundle>,
    /// A light launch would pay for every unused slot of its bundle's other launches.
    goes_light: bool,
    is_linked: bool,
    has_teams: bool,
}

impl Kind {
    fn of(command: &Stitched, costs: &Costs) -> Self {
        Self {
            bundle: command.bundle,
            goes_light: is_light(command) && !costs.slots_are_cheap(),
            is_linked: command.links.is_some(),
            has_teams: command.teams.is_some(),
        }
    }
}

fn is_light(command: &Stitched) -> bool {
    command.bindings.roots.len() <= FEW_SLOTS as usize && command.bindings.images.is_empty()
}

impl Programs {
    pub fn choose(
        store: &Store,
        recording: &Recording,
        problem: Problem<'_>,
        schedule: &Schedule,
        may_build: bool,
    ) -> Result<Answer<Self>> {
        let costs = problem.profile.costs;
        let mut commands: Vec<&Stitched> = schedule.commands().iter().filter_map(Command::stitched).collect();
        let all_are_light = commands.iter().all(|command| is_light(command) && !command.has_counters());
        let is_inline = commands.is_empty() || (all_are_light && fits_inline(problem, &commands)?);
        commands.sort_by_key(|command| Kind::of(command, &costs));
        let mut chosen = Vec::new();
        for alike in commands.chunk_by(|a, b| Kind::of(a, &costs) == Kind::of(b, &costs)) {
            let bundle = &schedule.bundles()[alike[0].bundle];
            let mut bodies: Vec<&Arc<Body>> = Vec::new();
            for body in alike.iter().flat_map(|command| command.bodies()) {
                bodies.extend((!bodies.iter().any(|known| Arc::ptr_eq(known, body))).then_some(body));
            }
            let with_kernels = |body: &&Arc<Body>| body.try_map(|&case| Ok(recording.case_kernels()[case].clone()));
            let request = Request {
                bodies: bodies.iter().map(with_kernels).collect::<Result<_>>()?,
                ..request(recording, problem, bundle, alike, is_inline)?
            };
            let uber = match store.find(&request) {
                Some(uber) => uber,
                None if !may_build => return Ok(Answer::NotBuilt),
                None => match store.program_for(&request)? {
                    Answer::Ready(uber) => uber,
                    _ => return Ok(Answer::ScheduleAgain),
                },
            };
            if uber.max_group() < request.group {
                log::info!("an uber-kernel is planned again, since it cannot run groups of {}", request.group);
                limit_groups(request.cases.iter().map(|case| &case.kernel), uber.max_group());
                return Ok(Answer::ScheduleAgain);
            }
            // How many groups run at once decides the layout of links, and is known only now.
            let learns = |case: &&CaseKernel| case.kernel.note_linked_registers(uber.registers());
            if request.form.mode == Mode::Links && request.cases.iter().filter(learns).count() > 0 {
                return Ok(Answer::ScheduleAgain);
            }
            let mut numbers = Numbers { cases: By::repeat(None, problem.cases.len()), ..Numbers::default() };
            for &case in &bundle.cases {
                numbers.cases[case] = uber.number_of(&recording.case_kernels()[case]);
            }
            for (body, asked) in bodies.into_iter().zip(&request.bodies) {
                numbers.bodies.extend(uber.number_of_body(asked).map(|number| (body.clone(), number)));
            }
            chosen.push((Kind::of(alike[0], &costs), Program { uber, numbers }));
        }
        Ok(Answer::Ready(Self { is_inline, costs, chosen }))
    }

    /// What the kernels' own constants leave, in the program where that is least.
    pub fn constant_room(&self) -> u64 {
        self.chosen.iter().map(|(_, program)| program.uber.constant_room()).fold(u64::MAX, u64::min)
    }

    pub fn of(&self, command: &Stitched) -> Result<&Program> {
        let found = self.chosen.binary_search_by_key(&Kind::of(command, &self.costs), |(kind, _)| *kind);
        found.ok().map(|at| &self.chosen[at].1).or_internal("a stitched command has no program")
    }
}

fn request(
    recording: &Recording,
    problem: Problem<'_>,
    bundle: &Bundle,
    commands: &[&Stitched],
    is_inline: bool,
) -> Result<Request> {
    let costs = &problem.profile.costs;
    let most = |count: &dyn Fn(&Stitched) -> usize| commands.iter().map(|command| count(command)).fold(0, usize::max);
    let mut image_slots = Vec::new();
    for &(ty, limit) in &bundle.max_image_slots {
        let needed = most(&|command| command.bindings.images_of(ty).count());
        if needed > 0 {
            image_slots.push((ty, slot_class(needed, 1, limit, costs)));
        }
    }
    let roots = most(&|command| command.bindings.roots.len());
    let (mode, taken_slots) = if commands[0].links.is_some() {
        (Mode::Links, LINK_PARAMETERS)
    } else if commands[0].teams.is_some() {
        (Mode::Teams, LINK_PARAMETERS)
    } else if commands.iter().any(|command| command.has_pipelines) {
        (Mode::Pipelines, 0)
    } else {
        (Mode::Plain, 0)
    };
    let buffer_slots = slot_class(roots, FEW_SLOTS, bundle.max_buffer_slots - taken_slots, costs);
    let has_chains = commands.iter().any(|command| command.chains.values().any(|chain| chain.body.is_none()));
    let copies_teams = mode == Mode::Teams && teams_fit_local_memory(problem, commands)?;
    Ok(Request {
        cases: bundle.cases.iter().map(|&case| recording.case_kernels()[case].clone()).collect(),
        bodies: Vec::new(),
        form: Form { mode, buffer_slots, image_slots, is_inline, has_chains, copies_teams },
        group: most(&|command| command.group as usize) as u32,
        constant_bytes: most(&|command| command.bindings.constant_bytes() as usize) as u64,
        max_weight: if bundle.is_weighed { bundle.weight } else { u32::MAX },
        will_run: true,
    })
}
