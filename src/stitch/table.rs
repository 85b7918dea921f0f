//! The task table: 32-bit words that `templates/uber.cl.tera` reads.
//!
//! Each launch has a *map* with one word for each physical group. The word is the position of a
//! task's *record*, or, with [`PACKED`] set, of a list of records with one for each warp. Position 0
//! means no task, and holds the table's length.
//! A record is the [`FIELDS`], then the global pointers, then the other arguments.

use rustc_hash::FxHashMap;

use crate::schedule::{Argument, Member, Place, Problem, Stitched, Task};
use crate::source::{KernelInfo, ParamKind, Space};

pub(super) const PACKED: u32 = 1 << 31;
/// The slot of a null pointer, and the offset of a null constant pointer.
pub(super) const NULL: u32 = 0xffff;
pub(super) const NULL_CONSTANT: u32 = u32::MAX;

/// `KIND` is the case, the dimensions << 16 and the number of global pointers << 20. `FIRST`, `STRIDE`
/// and `COUNT` are in items for a free task and in groups for a cooperative one. `NEXT` is the next step.
pub(super) const FIELDS: [(&str, usize); 8] =
    [("KIND", 0), ("FIRST", 1), ("STRIDE", 2), ("COUNT", 3), ("NEXT", NEXT), ("OFFSET", 5), ("SIZE", 8), ("LOCAL", 11)];
const NEXT: usize = 4;
pub(super) const HEADER_WORDS: usize = 14;

/// Where a kernel's arguments lie in its records.
pub(super) struct Record {
    /// By parameter.
    pub positions: Vec<usize>,
    pub pointers: usize,
    pub words: usize,
}

impl Record {
    pub fn of(kernel: &KernelInfo) -> Self {
        let is_pointer = |kind: ParamKind| matches!(kind, ParamKind::Pointer { space: Space::Global, .. });
        let pointers = kernel.params.iter().filter(|param| is_pointer(param.kind)).count();
        let (mut next_pointer, mut words) = (HEADER_WORDS, HEADER_WORDS + 2 * pointers);
        let positions = kernel.params.iter().map(|param| {
            let (next, size) = match param.kind {
                kind if is_pointer(kind) => (&mut next_pointer, 2),
                ParamKind::Value(value) => (&mut words, value.size().unwrap_or(0).div_ceil(4)),
                ParamKind::Sampler => (&mut words, 0),
                _ => (&mut words, 1),
            };
            *next += size;
            *next - size
        });
        Self { positions: positions.collect(), pointers, words }
    }
}

#[derive(Default)]
pub(crate) struct Table {
    pub words: Vec<u32>,
    /// By task, where its record is; 0 if it has none.
    records: Vec<u32>,
}

impl Table {
    /// Overwrites a by-value argument, and gives the words that it takes.
    pub fn set_value(
        &mut self,
        task: usize,
        kernel: &KernelInfo,
        parameter: usize,
        bytes: &[u8],
    ) -> Option<std::ops::Range<usize>> {
        let record = *self.records.get(task).filter(|&&record| record != 0)? as usize;
        let start = record + Record::of(kernel).positions[parameter];
        bytemuck::cast_slice_mut::<u32, u8>(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
        Some(start..start + bytes.len().div_ceil(4))
    }

    /// Sets the case of each task in `places`, once the program is known.
    pub fn set_cases(&mut self, places: &[Place], case_of: impl Fn(u32) -> u32) {
        for place in places {
            self.words[self.records[place.task as usize] as usize] |= case_of(place.task);
        }
    }
}

pub(crate) struct Encoder<'a> {
    problem: Problem<'a>,
    table: Table,
    /// By member.
    layouts: Vec<Record>,
    /// By root, for the launch being written.
    slots: Vec<u32>,
    constants: FxHashMap<(u32, u64, u64), u32>,
}

impl<'a> Encoder<'a> {
    /// `spare` lends its memory.
    pub fn new(problem: Problem<'a>, spare: Table) -> Self {
        let tasks = &problem.work.tasks;
        let layouts: Vec<_> = problem.members.iter().map(|member| Record::of(member.kernel)).collect();
        let Table { mut words, mut records } = spare;
        words.clear();
        words.reserve(tasks.iter().map(|task| layouts[task.member as usize].words + 4).sum::<usize>() + 64);
        records.clear();
        records.resize(tasks.len(), 0);
        words.push(0);
        Self {
            problem,
            table: Table { words, records },
            layouts,
            slots: vec![0; problem.work.roots],
            constants: FxHashMap::default(),
        }
    }

    /// `None` if the table has outgrown the positions that a map can hold.
    pub fn finish(mut self) -> Option<Table> {
        self.table.words[0] = self.table.words.len() as u32;
        (self.table.words.len() < PACKED as usize).then_some(self.table)
    }

    /// Appends a launch, and gives the position of its map.
    pub fn launch(&mut self, launch: &Stitched, places: &[Place]) -> u32 {
        (0..).zip(&launch.bindings.roots).for_each(|(slot, &root)| self.slots[root as usize] = slot);
        self.constants.clear();
        self.constants.extend(
            launch
                .bindings
                .constants
                .iter()
                .map(|entry| ((entry.resource, entry.start, entry.bytes), entry.offset as u32)),
        );

        let (group, warp) = (launch.group, self.problem.profile.warp);
        let groups = launch.work_items / group;
        let first_packed = places.iter().find(|place| place.width < group).map_or(groups, |place| place.first / group);
        let map = self.table.words.len();
        let warps = map + groups as usize;
        self.table.words.resize(warps + ((groups - first_packed) * (group / warp)) as usize, 0);
        for packed in first_packed..groups {
            self.table.words[map + packed as usize] =
                PACKED | (warps as u32 + (packed - first_packed) * (group / warp));
        }
        let mut previous_step = None;
        for place in places {
            let record = self.record(launch, place);
            let words = &mut self.table.words;
            match previous_step {
                Some(previous) => words[previous + NEXT] = record as u32,
                None if place.width < group => words[warps + ((place.first - first_packed * group) / warp) as usize..]
                    [..(place.width / warp) as usize]
                    .fill(record as u32),
                None => {
                    words[map + (place.first / group) as usize..][..(place.width / group) as usize].fill(record as u32)
                }
            }
            previous_step = place.continues.then_some(record);
        }
        map as u32
    }

    #[inline]
    fn record(&mut self, launch: &Stitched, place: &Place) -> usize {
        let work = self.problem.work;
        let task = &work.tasks[place.task as usize];
        let (member, layout) = (&self.problem.members[task.member as usize], &self.layouts[task.member as usize]);
        let (start, header) = (self.table.words.len(), self.header(launch, place, task, layout.pointers));
        self.table.records[place.task as usize] = start as u32;
        self.table.words.resize(start + layout.words, 0);
        let record = &mut self.table.words[start..];
        record[..HEADER_WORDS].copy_from_slice(&header);
        let mut pool_end = member.kernel.local_bytes;
        for ((argument, &at), param) in work.arguments_of(task).iter().zip(&layout.positions).zip(&member.kernel.params)
        {
            match (*argument, param.kind) {
                (Argument::Global(span), _) => {
                    let (root, offset) = work.address(span);
                    (record[at], record[at + 1]) =
                        (offset as u32, (offset >> 32) as u32 | self.slots[root as usize] << 16);
                }
                (Argument::Null, ParamKind::Pointer { space: Space::Global, .. }) => record[at + 1] = NULL << 16,
                (Argument::Null, _) => record[at] = NULL_CONSTANT,
                (Argument::Constant(span), _) => record[at] = self.constants[&(span.resource, span.start, span.bytes)],
                (Argument::Local(bytes), _) => record[at] = Member::carve(&mut pool_end, bytes) as u32,
                (Argument::Value { at: from, bytes: 4 }, _) => {
                    record[at] = bytemuck::pod_read_unaligned(&work.values[from as usize..][..4])
                }
                (Argument::Value { at: from, bytes }, _) => {
                    bytemuck::cast_slice_mut::<u32, u8>(&mut record[at..])[..bytes as usize]
                        .copy_from_slice(&work.values[from as usize..][..bytes as usize]);
                }
                (Argument::Image { image, .. }, ParamKind::Image(ty)) => {
                    record[at] = launch.bindings.images_of(ty).take_while(|&other| other != image).count() as u32
                }
                _ => {}
            }
        }
        start
    }

    #[inline(always)]
    fn header(&self, launch: &Stitched, place: &Place, task: &Task, pointers: usize) -> [u32; HEADER_WORDS] {
        let range = &task.range;
        let items = range.items() as u32;
        let (first, stride, count) = if self.problem.members[task.member as usize].is_cooperative() {
            (place.first / launch.group, place.width / launch.group, range.groups() as u32)
        } else if self.problem.profile.loops_over_items {
            (place.first, place.run(items), items)
        } else {
            (place.first, place.width, items)
        };
        let kind = u32::from(range.dimensions) << 16 | (pointers as u32) << 20;
        let ([ox, oy, oz], [x, y, z], [lx, ly, lz]) =
            (range.offset.map(|offset| offset as u32), range.global.map(|size| size as u32), range.local_sides());
        [kind, first, stride, count, 0, ox, oy, oz, x, y, z, lx, ly, lz]
    }
}
