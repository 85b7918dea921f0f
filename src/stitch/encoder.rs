//! Writes the task table.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::grids::counters_for_rounds;
use super::record::{
    BY_COLUMNS, CHAINED, COPIED_BEFORE, HEADER_WORDS, MAX_COPIED_WORDS, NEXT, NULL, NULL_CONSTANT, PACKED, RecordLayout,
};
use super::table::{Origin, Table, write_bytes};
use super::variant::inline_words;
use crate::error::{Invariant, Mistake, Result};
use crate::schedule::{Chain, Counter, Link, Place, Problem, Stitched};
use crate::source::{ParamKind, Space};
use crate::work::{Argument, By, Case, FusedKernel, Id, NdRange, Resource, Root, Span, Task, carve};

/// The numbers in a program's switch.
#[derive(Default)]
pub(crate) struct Numbers {
    pub cases: By<Case, Option<u32>>,
    pub fused_kernels: FxHashMap<Arc<FusedKernel>, u32>,
}

/// Whether the table of these launches is to be passed by value.
pub(crate) fn fits_inline(problem: Problem<'_>, launches: &[&Stitched]) -> Result<bool> {
    let room = inline_words(problem.profile);
    let least_words =
        |launch: &&Stitched| launch.places.len() * HEADER_WORDS + (launch.work_items / launch.group) as usize;
    if !problem.profile.takes_table_by_value || launches.iter().map(least_words).sum::<usize>() > room {
        return Ok(false);
    }
    Ok(Encoder::trial(problem, launches)?.table.words.len() <= room)
}

#[inline(always)]
fn pointer_words(problem: Problem<'_>, slots: &By<Root, u32>, span: Span) -> [u32; 2] {
    let (root, offset) = problem.work.address(span);
    [offset as u32, (offset >> 32) as u32 | slots[root] << 16]
}

pub(crate) struct Encoder<'a> {
    pub(super) problem: Problem<'a>,
    pub(super) table: Table,
    pub(super) most_words_of_a_grid: usize,
    pub(super) layouts: By<Case, RecordLayout>,
    /// For the launch being written: each root's slot, and each constant's offset in the arena.
    slots: By<Root, u32>,
    constants: FxHashMap<(Id<Resource>, u64, u64), u32>,
}

impl<'a> Encoder<'a> {
    /// `spare` lends its memory.
    pub fn new(problem: Problem<'a>, spare: Table) -> Self {
        let (mut encoder, tasks) = (Self::over(problem, spare), problem.work.tasks());
        let Self { table, layouts, .. } = &mut encoder;
        table.words.clear();
        table.words.reserve(tasks.iter().map(|task| layouts[task.case].words + 4).sum::<usize>() + 64);
        table.words.push(0);
        table.counters = counters_for_rounds(problem.work.control().loops);
        table.records.refill(0, tasks.len());
        encoder
    }

    fn over(problem: Problem<'a>, table: Table) -> Self {
        Self {
            problem,
            table,
            most_words_of_a_grid: 0,
            layouts: problem.cases.map(|case| RecordLayout::of(&case.kernel)),
            slots: By::repeat(0, problem.work.root_count()),
            constants: FxHashMap::default(),
        }
    }

    /// Writes the launches before they have a program, to learn their size.
    pub(super) fn trial(problem: Problem<'a>, launches: &[&Stitched]) -> Result<Self> {
        let mut trial = Self::new(problem, Table::default());
        let fused_kernels =
            launches.iter().flat_map(|launch| launch.fused_kernels()).map(|fused_kernel| (fused_kernel.clone(), 0));
        let numbers =
            Numbers { cases: By::repeat(Some(0), problem.cases.len()), fused_kernels: fused_kernels.collect() };
        launches.iter().try_for_each(|launch| trial.launch(launch, &numbers).map(drop))?;
        Ok(trial)
    }

    pub fn finish(mut self) -> Result<Table, Mistake> {
        self.table.words[0] = self.table.words.len() as u32;
        // A map cannot hold a later position.
        if self.table.words.len() < PACKED as usize { Ok(self.table) } else { Err(Mistake::TableTooLarge) }
    }

    /// Gives a table new arguments. It was written for this launch alone, which is [plain](Stitched::is_plain), and for the same program.
    pub fn refresh(problem: Problem<'a>, table: Table, launch: &Stitched) -> Result<Table> {
        let mut encoder = Self::over(problem, table);
        encoder.bind(launch);
        for place in &launch.places {
            let record = encoder.table.records[place.task] as usize;
            encoder.arguments(launch, place.task, record, record)?;
        }
        Ok(encoder.table)
    }

    fn bind(&mut self, launch: &Stitched) {
        for (slot, &root) in (0..).zip(&launch.bindings.roots) {
            self.slots[root] = slot;
        }
        self.constants.clear();
        for entry in &launch.bindings.constants {
            self.constants.insert((entry.resource, entry.start, entry.bytes), entry.offset as u32);
        }
    }

    /// Appends a launch.
    pub fn launch(&mut self, launch: &Stitched, numbers: &Numbers) -> Result<Origin> {
        self.bind(launch);
        let (map, tickets) = (self.table.words.len() as u32, self.table.counters);
        let counters_to_zero = match (&launch.grids, &launch.compiled) {
            (Some(grids), _) => self.grids(launch, grids, numbers)?,
            (_, Some(compiled)) => self.compiled(launch, compiled).map(|()| 0)?,
            (None, None) => {
                self.map_and_records(launch, &launch.places, launch.work_items / launch.group, numbers)?;
                self.table.counters += launch.links.as_ref().map_or(0, |links| 1 + links.targets.len() as u32);
                return Ok(Origin { map, tickets, counters_to_zero: 0 });
            }
        };
        // Its uber-kernel takes the buffer of counters, even if it uses none.
        self.table.counters += counters_to_zero.max(1);
        Ok(Origin { map, tickets, counters_to_zero })
    }

    /// Appends those of a whole launch, or of one superstep. Returns the position of the map, which is for this many groups.
    pub(super) fn map_and_records(
        &mut self,
        launch: &Stitched,
        places: &[Place],
        groups: u32,
        numbers: &Numbers,
    ) -> Result<u32> {
        let (group, warp) = (launch.group, self.problem.profile.warp);
        let first_packed = places.iter().find(|place| place.width < group).map_or(groups, |place| place.first / group);
        let map = self.table.words.len();
        let warps = map + groups as usize;
        self.table.words.resize(warps + ((groups - first_packed) * (group / warp)) as usize, 0);
        for packed in first_packed..groups {
            self.table.words[map + packed as usize] =
                PACKED | (warps as u32 + (packed - first_packed) * (group / warp));
        }
        let mut previous_step = None;
        let tickets = self.table.counters;
        let margin = |words| std::iter::repeat_n(0, if launch.links.is_some() { words } else { 0 });
        self.table.words.extend(margin(COPIED_BEFORE));
        for (index, place) in places.iter().enumerate() {
            if let Some(links) = &launch.links {
                self.link(&links.by_place[index], &links.targets, tickets + 1);
            }
            let record = self.table.words.len();
            match launch.chains.get(&place.task) {
                Some(chain) => self.chain(launch, place, chain, numbers)?,
                None => self.record(launch, place, &self.problem.work.task(place.task).range, numbers)?,
            }
            let (start, count) = match previous_step {
                Some(previous) => (previous + NEXT, 1),
                None if place.width < group => {
                    (warps + ((place.first - first_packed * group) / warp) as usize, place.width / warp)
                }
                None => (map + (place.first / group) as usize, (place.width / group).min(groups - place.first / group)),
            };
            self.table.words[start..][..count as usize].fill(record as u32);
            previous_step = place.continues.then_some(record);
        }
        self.table.words.extend(margin(MAX_COPIED_WORDS));
        Ok(map as u32)
    }

    /// The two words of a global pointer, in the launch being written.
    #[inline(always)]
    pub(super) fn pointer(&self, span: Span) -> [u32; 2] {
        pointer_words(self.problem, &self.slots, span)
    }

    /// Appends what stands before a record in a linked launch, whose counters are numbered from `first`.
    fn link(&mut self, Link { waits, posts }: &Link, targets: &By<Counter, u32>, first: u32) {
        let number = |counter: &Id<Counter>| first + counter.index() as u32;
        let words = &mut self.table.words;
        words.extend(posts.iter().skip(1).map(number));
        words.extend(waits.iter().flat_map(|counter| [number(counter), targets[*counter]]));
        words.extend([posts.first().map_or(0, number), posts.len().saturating_sub(1) as u32, waits.len() as u32]);
    }

    /// Appends the record of a chain's fused kernel, or else that of each step.
    fn chain(&mut self, launch: &Stitched, place: &Place, chain: &Chain, numbers: &Numbers) -> Result<()> {
        let (work, start) = (self.problem.work, self.table.words.len());
        let Some(fused_kernel) = &chain.fused_kernel else {
            for (position, &task) in chain.tasks.iter().enumerate() {
                let record = self.table.words.len();
                self.record(launch, &Place { task, ..*place }, &chain.range, numbers)?;
                self.table.words[record] |= if position + 1 < chain.tasks.len() { CHAINED } else { 0 };
            }
            return Ok(());
        };
        let number =
            numbers.fused_kernels.get(fused_kernel).or_internal("a chain's fused kernel is not in its uber-kernel")?;
        let pointers: usize = fused_kernel.steps.iter().map(|step| self.layouts[step.case].pointers).sum();
        let header = self.header(launch, place, &chain.range, number | (pointers as u32) << 20);
        self.table.words.extend(header);
        self.table.words.resize(start + HEADER_WORDS + 2 * pointers, 0);
        let mut pointer_origin = start;
        for &task in &chain.tasks {
            let RecordLayout { pointers, words, .. } = self.layouts[work.task(task).case];
            let origin = self.table.words.len() - HEADER_WORDS - 2 * pointers;
            self.table.words.resize(origin + words, 0);
            self.arguments(launch, task, origin, pointer_origin)?;
            pointer_origin += 2 * pointers;
        }
        Ok(())
    }

    /// Appends a task's record.
    #[inline(always)]
    fn record(&mut self, launch: &Stitched, place: &Place, range: &NdRange, numbers: &Numbers) -> Result<()> {
        let case = self.problem.work.task(place.task).case;
        let layout = &self.layouts[case];
        let number = numbers.cases[case].or_internal("a task's kernel is not in its uber-kernel")?;
        let header = self.header(launch, place, range, number | (layout.pointers as u32) << 20);
        let start = self.table.words.len();
        self.table.words.resize(start + layout.words, 0);
        self.table.words[start..][..HEADER_WORDS].copy_from_slice(&header);
        self.arguments(launch, place.task, start, start)
    }

    /// Writes a task's global pointers as if its record were at `pointer_origin`, and the rest as if at `origin`.
    #[inline(always)]
    pub(super) fn arguments(
        &mut self,
        launch: &Stitched,
        id: Id<Task>,
        origin: usize,
        pointer_origin: usize,
    ) -> Result<()> {
        let work = self.problem.work;
        let task = work.task(id);
        let (kernel, layout) = (&self.problem.case(task).kernel, &self.layouts[task.case]);
        self.table.records[id] = origin as u32;
        let words = &mut self.table.words[..];
        let mut pool_end = kernel.local_bytes;
        for ((argument, &position), param) in work.arguments_of(task).iter().zip(&layout.positions).zip(&kernel.params)
        {
            let (at, pointer) = (origin + position, pointer_origin + position);
            match (*argument, param.kind) {
                (Argument::Global(span) | Argument::Fetched(span), _) => {
                    [words[pointer], words[pointer + 1]] = pointer_words(self.problem, &self.slots, span);
                }
                (Argument::Null, ParamKind::Pointer { space: Space::Global, .. }) => words[pointer + 1] = NULL << 16,
                (Argument::Null, _) => words[at] = NULL_CONSTANT,
                (Argument::Constant(span), _) => {
                    let copied = span.with_halo();
                    let copy = self.constants.get(&copied.key()).or_internal("a constant is not in its arena")?;
                    words[at] = copy + (span.start - copied.start) as u32;
                }
                (Argument::Local(bytes), _) => words[at] = carve(&mut pool_end, bytes) as u32,
                (Argument::Value(value), _) => write_bytes(&mut words[at..], work.value(value)),
                (Argument::Image { image, .. }, kind) => {
                    let mut alike = launch.bindings.images.iter().filter(|(ty, _)| kind == ParamKind::Image(*ty));
                    words[at] =
                        alike.position(|(_, other)| *other == image).or_internal("an image has no slot")? as u32;
                }
                (Argument::Sampler, _) => {}
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn header(&self, launch: &Stitched, place: &Place, range: &NdRange, kind: u32) -> [u32; HEADER_WORDS] {
        let task = self.problem.work.task(place.task);
        let items = range.items() as u32;
        let (first, stride, count) = if self.problem.case(task).is_cooperative() {
            (place.first / launch.group, place.width / launch.group, range.groups() as u32)
        } else if self.problem.profile.loops_over_items {
            (place.first, place.run(items), items)
        } else {
            (place.first, place.width, items)
        };
        let tiles = if self.problem.goes_by_columns(task) { BY_COLUMNS } else { 0 };
        let kind = kind | u32::from(range.dimensions) << 16 | tiles;
        let [ox, oy, oz] = range.offset.map(|offset| offset as u32);
        let [x, y, z] = range.global.map(|size| size as u32);
        let [lx, ly, lz] = range.local_sides();
        [kind, first, stride, count, 0, ox, oy, oz, x, y, z, lx, ly, lz]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::{Schedule, Strategy};
    use crate::source::{KernelInfo, analyse_text};
    use crate::work::{Forbidden, Profile, Span, Touch, Work};

    fn kernel() -> Arc<KernelInfo> {
        Arc::new(analyse_text(b"kernel void k(char c, global int *p, long l) {}").unwrap().kernels.remove(0))
    }

    /// The table of independent tasks, each given as its items and its two scalars.
    fn table(tasks: &[(u64, i8, i64)]) -> Table {
        let mut work = Work::default();
        for &(items, c, l) in tasks {
            let start = work.checkpoint();
            let base = (work.resources().len() as u64) << 32 | 256;
            let resource = work.push_resource(Resource {
                root: Id::new(0),
                base,
                bytes: 64,
                forbidden: Forbidden::empty(),
                is_temporary: false,
                is_in_arena: false,
            });
            let [c, l] = [&c.to_ne_bytes()[..], &l.to_ne_bytes()].map(|bytes| work.push_value(bytes).unwrap());
            work.push_argument(Argument::Value(c));
            work.push_argument(Argument::Global(Span::new(resource, Touch::Write, 8, 8)));
            work.push_argument(Argument::Value(l));
            let range = NdRange { global: [items, 1, 1], offset: [0; 3], local: None, dimensions: 1 };
            work.push_task(Task::new(Id::new(0), range), start);
        }
        let case = Case::light(kernel());
        let (cases, profile) = (By::repeat(case, 1), Profile::portable());
        let problem = Problem { work: &work, cases: &cases, profile: &profile, strategy: Strategy::Stitched };
        let mut encoder = Encoder::new(problem, Table::default());
        assert_eq!(
            encoder
                .launch(
                    Schedule::new(problem).unwrap().commands()[0].stitched().unwrap(),
                    &Numbers { cases: By::repeat(Some(0), 1), ..Numbers::default() }
                )
                .unwrap()
                .map,
            1
        );
        encoder.finish().unwrap()
    }

    #[test]
    fn a_large_task_takes_whole_groups_and_a_small_one_takes_warps() {
        let table = table(&[(40, 1, 2), (300, 3, 4)]);
        let (small, large) = (12, 12 + 19);
        assert_eq!(table.words[..12], [50, large, large, PACKED | 4, small, small, 0, 0, 0, 0, 0, 0]);
        let header = [1 << 16 | 1 << 20, 0, 512, 300, 0, 0, 0, 0, 300, 1, 1, 1, 1, 1];
        assert_eq!(table.words[large as usize..], [&header[..], &[264, 1, 3, 4, 0]].concat());
    }

    #[test]
    fn a_changed_scalar_gives_the_table_that_would_be_written_anew() {
        let mut changed = table(&[(40, 1, 2), (0, 0, 0), (300, 3, 4)]);
        assert_eq!(changed.set_value(Id::new(0), &kernel(), 0, &(-1i8).to_ne_bytes()), Some(28..29));
        assert_eq!(changed.set_value(Id::new(2), &kernel(), 2, &i64::MIN.to_ne_bytes()), Some(48..50));
        assert_eq!(changed.set_value(Id::new(1), &kernel(), 0, &[9]), None);
        assert_eq!(changed.words, table(&[(40, -1, 2), (0, 0, 0), (300, 3, i64::MIN)]).words);
    }
}
