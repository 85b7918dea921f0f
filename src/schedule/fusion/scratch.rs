//! The memory of the temporaries that are stored. Those whose lives do not overlap share it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::FxHashMap;

use super::survey::Surveyor;
use super::{Fusion, Overrun};
use crate::schedule::graph::dependencies::Graph;
use crate::schedule::graph::levels::Levels;
use crate::work::{Argument, By, Case, Forbidden, Id, Image, Profile, Resource, Span, Task, Touch, Work};

/// To share puts two tasks in order. From this size on that costs little, since each task then fills the device.
const LARGE_BYTES: u64 = 1 << 20;
/// How many of the latest free places a small temporary looks at.
const MAX_CANDIDATES: usize = 16;

/// The memory that a plan must provide.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ScratchLayout {
    /// The size of each root.
    pub roots: Vec<u64>,
    /// In the order of their roots.
    pub buffers: Vec<Piece>,
    /// Each is like this one of the work's images, and has this many bytes.
    pub images: Vec<(Id<Image>, Image, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub root: usize,
    pub start: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub(crate) struct Scratch {
    pub layout: ScratchLayout,
    /// One for each resource of the work; none if it has no temporaries.
    homes: By<Resource, Home>,
}

#[derive(Clone, Copy)]
enum Home {
    Own,
    Nowhere,
    /// With a position in the layout, and for a buffer its start in that piece.
    Buffer(usize, u64),
    Image(usize),
}

/// When a temporary is in use, and what it needs. A free place is described as the last that it held.
#[derive(Clone, Copy)]
struct Life {
    /// The first and the last, of the tasks in whose place its users run, and of their levels.
    tasks: [Id<Task>; 2],
    levels: [u32; 2],
    component: Id<Task>,
    bytes: u64,
    /// The room before its start, for a task that passes that.
    lead: u64,
    image: Option<(Id<Image>, Image)>,
    /// A task passes its end, or has `shared` access, which would give no order against another temporary's tasks.
    /// Or it is a flag, is in a loop or may be reached by its address, and so lives longer than its tasks show.
    needs_own_place: bool,
}

impl ScratchLayout {
    pub fn bytes(&self) -> u64 {
        self.roots.iter().chain(self.images.iter().map(|(.., bytes)| bytes)).sum()
    }

    fn add(&mut self, place: &Life, profile: &Profile) -> Home {
        if let Some((like, image)) = place.image {
            self.images.push((like, image, place.bytes));
            return Home::Image(self.images.len() - 1);
        }
        let lead = place.lead.min(profile.max_buffer_bytes / 2).next_multiple_of(profile.arena_align());
        let bytes = place.bytes.saturating_add(lead).clamp(1, profile.max_buffer_bytes);
        let next = self.roots.last().map(|end| end.next_multiple_of(profile.arena_align()));
        let start = next.filter(|start| start + bytes <= profile.max_buffer_bytes).unwrap_or(0);
        self.roots.truncate(self.roots.len() - usize::from(start > 0));
        self.roots.push(start + bytes);
        self.buffers.push(Piece { root: self.roots.len() - 1, start, bytes });
        Home::Buffer(self.buffers.len() - 1, lead)
    }
}

impl Scratch {
    pub(super) fn new(surveyor: &mut Surveyor<'_>, graph: &Graph, fusion: &Fusion) -> Self {
        let problem = surveyor.problem;
        let mut lives: Vec<(Id<Resource>, Life)> = lives(surveyor, graph, fusion).into_iter().collect();
        lives.sort_unstable_by_key(|(resource, life)| (life.tasks[0], *resource));
        let mut places = Places::default();
        let taken: Vec<usize> = lives.iter().map(|(_, life)| places.take(life)).collect();

        let mut layout = ScratchLayout::default();
        let place_homes: Vec<Home> = places.all.iter().map(|place| layout.add(place, problem.profile)).collect();
        let mut homes =
            problem.work.resources().map(|resource| if resource.is_temporary { Home::Nowhere } else { Home::Own });
        for ((resource, _), place) in lives.iter().zip(taken) {
            homes[*resource] = place_homes[place];
        }
        Self { layout, homes }
    }

    /// Whether the work has no temporaries.
    pub fn is_empty(&self) -> bool {
        self.homes.is_empty()
    }

    /// The work with the layout's memory, which is numbered after its own: first the buffers, and then the images.
    pub(in crate::schedule) fn placed(&self, work: &Work) -> Work {
        let (mut placed, roots) = (work.clone(), work.root_count());
        let mut push = |root: usize, base, bytes| {
            let (root, forbidden) = (Id::new(roots + root), Forbidden::empty());
            placed.push_resource(Resource { root, base, bytes, forbidden, is_temporary: false, is_in_arena: false });
        };
        self.layout.buffers.iter().for_each(|piece| push(piece.root, piece.start, piece.bytes));
        (self.layout.roots.len()..).zip(&self.layout.images).for_each(|(root, &(.., bytes))| push(root, 0, bytes));
        self.layout.images.iter().for_each(|&(_, image, _)| placed.push_image(image));
        self.redirect(&mut placed);
        placed
    }

    /// How many resources the work has with the layout's.
    pub fn resources(&self) -> usize {
        self.homes.len() + self.layout.buffers.len() + self.layout.images.len()
    }

    /// Points the arguments of a work that has the layout's memory at that, and those of unstored temporaries at nothing.
    pub fn redirect(&self, work: &mut Work) {
        let (first_buffer, first_image) = (self.homes.len(), work.images().len() - self.layout.images.len());
        for flag in work.control_mut().flags_mut() {
            if let Home::Buffer(at, lead) = self.homes[flag.resource] {
                (flag.resource, flag.start) = (Id::new(first_buffer + at), flag.start + lead);
            }
        }
        for argument in work.arguments_mut() {
            let Some(span) = argument.span_mut() else { continue };
            match self.homes[span.resource] {
                Home::Own => {}
                Home::Nowhere => *argument = Argument::Null,
                Home::Buffer(at, lead) => (span.resource, span.start) = (Id::new(first_buffer + at), span.start + lead),
                Home::Image(at) => {
                    span.resource = Id::new(first_buffer + self.layout.buffers.len() + at);
                    *argument = Argument::Image { span: *span, image: Id::new(first_image + at) };
                }
            }
        }
    }
}

fn lives(surveyor: &mut Surveyor<'_>, graph: &Graph, fusion: &Fusion) -> FxHashMap<Id<Resource>, Life> {
    let work = surveyor.problem.work;
    let (levels, components) = (Levels::of(graph), graph.components());
    let mut lives: FxHashMap<Id<Resource>, Life> = FxHashMap::default();
    for Span { resource, .. } in work.control().flags().filter(|flag| work.resources()[flag.resource].is_temporary) {
        let (first, bytes) = (Id::new(0), work.resources()[resource].bytes);
        let life = Life {
            tasks: [first; 2],
            levels: [0; 2],
            component: first,
            bytes,
            lead: 0,
            image: None,
            needs_own_place: true,
        };
        lives.insert(resource, life);
    }
    let loops = work.control().looping_tasks();
    let follows_addresses = surveyor.problem.cases.iter().any(Case::reaches_any_buffer);
    for (id, task) in work.tasks().entries().filter(|(_, task)| task.range.items() > 0) {
        let is_in_loop =
            loops.get(loops.partition_point(|tasks| tasks.end <= id)).is_some_and(|tasks| tasks.contains(&id));
        let (anchor, level) = (fusion.anchor_of(id), levels.level(id));
        let mut has_any = false;
        for argument in work.arguments_of(task) {
            let Some(Span { resource, touch, .. }) = argument.span() else { continue };
            if !work.resources()[resource].is_temporary || fusion.unstored.binary_search(&resource).is_ok() {
                continue;
            }
            let life = lives.entry(resource).or_insert(Life {
                tasks: [anchor; 2],
                levels: [level; 2],
                component: components[id],
                bytes: work.resources()[resource].bytes,
                lead: 0,
                image: if let Argument::Image { image, .. } = *argument {
                    Some((image, work.images()[image]))
                } else {
                    None
                },
                needs_own_place: false,
            });
            life.tasks = [life.tasks[0].min(anchor), life.tasks[1].max(anchor)];
            life.levels = [life.levels[0].min(level), life.levels[1].max(level)];
            life.needs_own_place |= touch == Touch::Shared || is_in_loop || follows_addresses;
            has_any = true;
        }
        for Overrun { resource, side, room, .. } in
            has_any.then(|| surveyor.overruns_of_temporaries(id)).into_iter().flatten()
        {
            let Some(life) = lives.get_mut(&resource) else { continue };
            match side {
                0 => life.lead = life.lead.max(room),
                _ => life.bytes = life.bytes.max(work.resources()[resource].bytes.saturating_add(room)),
            }
            life.needs_own_place = true;
        }
    }
    lives
}

/// Hands out places to temporaries, in the order in which their lives start.
#[derive(Default)]
struct Places {
    all: Vec<Life>,
    /// By the end of the life in them.
    busy: BinaryHeap<Reverse<(Id<Task>, usize)>>,
    /// By the kind of image, and there by size.
    free_and_large: FxHashMap<Option<Image>, BTreeSet<(u64, usize)>>,
    /// By component, the latest last.
    free_and_small: FxHashMap<Id<Task>, Vec<usize>>,
}

impl Life {
    fn kind(&self) -> Option<Image> {
        self.image.map(|(_, image)| image)
    }
}

impl Places {
    fn take(&mut self, life: &Life) -> usize {
        self.free_before(life.tasks[0]);
        let found = if life.needs_own_place { None } else { self.take_large(life).or_else(|| self.take_small(life)) };
        let place = found.unwrap_or(self.all.len());
        match self.all.get_mut(place) {
            Some(old) => *old = Life { bytes: old.bytes.max(life.bytes), ..*life },
            None => self.all.push(*life),
        }
        if !life.needs_own_place {
            self.busy.push(Reverse((life.tasks[1], place)));
        }
        place
    }

    fn free_before(&mut self, task: Id<Task>) {
        while let Some(&Reverse((_, place))) = self.busy.peek().filter(|Reverse((last, _))| *last < task) {
            self.busy.pop();
            let old = &self.all[place];
            if old.bytes >= LARGE_BYTES {
                self.free_and_large.entry(old.kind()).or_default().insert((old.bytes, place));
            } else {
                self.free_and_small.entry(old.component).or_default().push(place);
            }
        }
    }

    /// The smallest that fits, or else the largest, which then grows.
    fn take_large(&mut self, life: &Life) -> Option<usize> {
        let free = self.free_and_large.get_mut(&life.kind()).filter(|_| life.bytes >= LARGE_BYTES)?;
        let best = *free.range((life.bytes, 0)..).next().or(free.last())?;
        free.take(&best).map(|(_, place)| place)
    }

    /// Only one whose users come in earlier levels anyway, so that no tasks are put in a row that could run side by side.
    fn take_small(&mut self, life: &Life) -> Option<usize> {
        let free = self.free_and_small.get_mut(&life.component)?;
        let candidates = free.iter().map(|&place| &self.all[place]).enumerate().rev().take(MAX_CANDIDATES);
        let suitable = candidates.filter(|(_, old)| old.kind() == life.kind() && old.levels[1] < life.levels[0]);
        let (best, _) = suitable.min_by_key(|(_, old)| (old.bytes < life.bytes, old.bytes.abs_diff(life.bytes)))?;
        Some(free.remove(best))
    }
}
