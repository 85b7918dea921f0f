//! Which uber-kernel runs each stitched command of a schedule.

use std::sync::Arc;

use crate::engine::compile::{Answer, Request, Store, Uber};
use crate::engine::module::limit_groups;
use crate::engine::record::{CaseKernel, Recording};
use crate::error::{Invariant, Result};
use crate::schedule::{Command, KernelSet, LINK_PARAMETERS, Problem, Schedule, Stitched, slot_class};
use crate::stitch::{FEW_SLOTS, Mode, Numbers, Variant, fits_inline, grids_fit_local_memory};
use crate::work::{By, Costs, FusedKernel, Id};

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
    kernel_set: Id<KernelSet>,
    /// A light launch would pay for every unused slot of its kernel set's other launches.
    goes_light: bool,
    is_linked: bool,
    has_grids: bool,
    is_compiled: bool,
}

impl Kind {
    fn of(command: &Stitched, costs: &Costs) -> Self {
        Self {
            kernel_set: command.kernel_set,
            goes_light: is_light(command) && !costs.slots_are_cheap(),
            is_linked: command.links.is_some(),
            has_grids: command.grids.is_some(),
            is_compiled: command.compiled.is_some(),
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
            let kernel_set = &schedule.kernel_sets()[alike[0].kernel_set];
            let mut fused_kernels: Vec<&Arc<FusedKernel>> = Vec::new();
            for fused_kernel in alike.iter().flat_map(|command| command.fused_kernels()) {
                fused_kernels.extend(
                    (!fused_kernels.iter().any(|known| Arc::ptr_eq(known, fused_kernel))).then_some(fused_kernel),
                );
            }
            let with_kernels = |fused_kernel: &&Arc<FusedKernel>| {
                fused_kernel.try_map(|&case| Ok(recording.case_kernels()[case].clone()))
            };
            let request = Request {
                fused_kernels: fused_kernels.iter().map(with_kernels).collect::<Result<_>>()?,
                ..request(recording, problem, kernel_set, alike, is_inline)?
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
                match request.variant.mode {
                    Mode::Compiled => request.cases.iter().for_each(|case| case.kernel.stop_copying()),
                    _ => limit_groups(request.cases.iter().map(|case| &case.kernel), uber.max_group()),
                }
                return Ok(Answer::ScheduleAgain);
            }
            // How many groups run at once decides the layout of links, and is known only now.
            let learns = |case: &&CaseKernel| case.kernel.note_linked_registers(uber.registers());
            if request.variant.mode == Mode::Links && request.cases.iter().filter(learns).count() > 0 {
                return Ok(Answer::ScheduleAgain);
            }
            let mut numbers = Numbers { cases: By::repeat(None, problem.cases.len()), ..Numbers::default() };
            for &case in &kernel_set.cases {
                numbers.cases[case] = uber.number_of(&recording.case_kernels()[case]);
            }
            for (fused_kernel, asked) in fused_kernels.into_iter().zip(&request.fused_kernels) {
                numbers
                    .fused_kernels
                    .extend(uber.number_of_fused_kernel(asked).map(|number| (fused_kernel.clone(), number)));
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
    kernel_set: &KernelSet,
    commands: &[&Stitched],
    is_inline: bool,
) -> Result<Request> {
    let costs = &problem.profile.costs;
    let most = |count: &dyn Fn(&Stitched) -> usize| commands.iter().map(|command| count(command)).fold(0, usize::max);
    let mut image_slots = Vec::new();
    for &(ty, limit) in &kernel_set.max_image_slots {
        let needed = most(&|command| command.bindings.images_of(ty).count());
        if needed > 0 {
            image_slots.push((ty, slot_class(needed, 1, limit, costs)));
        }
    }
    let roots = most(&|command| command.bindings.roots.len());
    // A schedule has at most one.
    let compiled = commands[0].compiled.as_ref();
    let cases = compiled.map_or(&kernel_set.cases, |compiled| &compiled.cases);
    let (mode, taken_slots) = if commands[0].links.is_some() {
        (Mode::Links, LINK_PARAMETERS)
    } else if commands[0].grids.is_some() {
        (Mode::Grids, LINK_PARAMETERS)
    } else if compiled.is_some() {
        (Mode::Compiled, LINK_PARAMETERS)
    } else if commands.iter().any(|command| command.has_pipelines) {
        (Mode::Pipelines, 0)
    } else {
        (Mode::Plain, 0)
    };
    let buffer_slots = slot_class(roots, FEW_SLOTS, kernel_set.max_buffer_slots - taken_slots, costs);
    let has_chains = commands.iter().any(|command| command.chains.values().any(|chain| chain.fused_kernel.is_none()));
    let copies_grids = mode == Mode::Grids && grids_fit_local_memory(problem, commands)?;
    let compiled = compiled.map(|compiled| compiled.code.clone());
    Ok(Request {
        cases: cases.iter().map(|&case| recording.case_kernels()[case].clone()).collect(),
        fused_kernels: Vec::new(),
        variant: Variant { mode, buffer_slots, image_slots, is_inline, has_chains, copies_grids, compiled },
        group: most(&|command| command.group as usize) as u32,
        constant_bytes: most(&|command| command.bindings.constant_bytes() as usize) as u64,
        max_weight: if kernel_set.is_weighed { kernel_set.weight } else { u32::MAX },
        will_run: true,
    })
}
