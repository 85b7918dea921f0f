//! One set of memory of every kind, and tasks described apart from it so that two sets can run the same ones.

use std::ops::Range;

use fastrand::Rng;
use uberkernel::{
    Access, Addressing, Arg, Batch, Buffer, ChannelType, Channels, Dims, Engine, Image, ImageFormat, ImageKind, Kernel,
    Region, Sampler, TaskId,
};

use crate::kernels::{SHAPES, Shape};
use crate::support::own_buffer;

pub const LEN: usize = 32_768;
/// Buffers are numbered: the engine's integers, the caller's, then floats.
pub const ENGINE: Range<usize> = 0..4;
pub const CALLER: Range<usize> = 4..10;
pub const FLOATS: Range<usize> = 10..12;
pub const IMAGES: usize = 3;
/// A sub-buffer of the caller's covers the second half of each buffer.
const HALF: usize = LEN / 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    pub buffer: usize,
    pub range: Range<usize>,
}

impl Slice {
    pub fn swap_buffers(&mut self, [first, second]: [usize; 2]) {
        if [first, second].contains(&self.buffer) {
            self.buffer = first + second - self.buffer;
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Kernel(usize),
    Fill,
    Copy,
    /// Stirs the element `input`, and sets the element `output` by it: to 0 in `scalar` cases of eight.
    Decide,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub step: Step,
    pub global: Vec<usize>,
    pub local: Option<Vec<usize>>,
    pub offset: Vec<usize>,
    pub input: Slice,
    /// How much of `input` is read. The rest may overlap `output`.
    pub read: usize,
    pub output: Slice,
    pub image: usize,
    pub scalar: u32,
    /// An element that a kernel takes in place of `scalar`.
    pub fetched: Option<Slice>,
    pub is_solo: bool,
    /// Where it is set, a kernel's pointers start up to this many elements before its slices. It is given offsets, and mostly `touches`.
    pub lead: Option<usize>,
}

pub fn dims(sides: &[usize]) -> Dims {
    match *sides {
        [x] => x.into(),
        [x, y] => [x, y].into(),
        _ => [sides[0], sides[1], sides[2]].into(),
    }
}

pub struct World {
    engine: Engine,
    integers: Vec<Buffer<u32>>,
    callers: Vec<(ocl::Buffer<u32>, ocl::Buffer<u32>)>,
    floats: Vec<Buffer<f32>>,
    images: Vec<Image>,
}

impl World {
    pub fn new(engine: &Engine, queue: &ocl::Queue, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut noise = |len| (0..len).map(|_| rng.u32(..)).collect::<Vec<_>>();
        let with_half = |whole: ocl::Buffer<u32>| (whole.create_sub_buffer(None, HALF, HALF).unwrap(), whole);
        let format = ImageFormat::new(Channels::Rgba, ChannelType::UInt32);
        Self {
            engine: engine.clone(),
            integers: ENGINE.map(|_| engine.buffer_from(&noise(LEN)).unwrap()).collect(),
            callers: CALLER.map(|_| with_half(own_buffer(queue, &noise(LEN)))).collect(),
            floats: FLOATS
                .map(|_| {
                    engine.buffer_from(&noise(LEN).iter().map(|&bits| bits as f32 / 4e9).collect::<Vec<_>>()).unwrap()
                })
                .collect(),
            images: (0..IMAGES)
                .map(|index| engine.image(ImageKind::Image2d, format, &[16 + index, 9]).unwrap())
                .collect(),
        }
    }

    pub fn region(&self, Slice { buffer, range }: &Slice) -> Region {
        if ENGINE.contains(buffer) {
            return self.integers[*buffer].slice(range.clone()).unwrap().into();
        }
        if FLOATS.contains(buffer) {
            return self.floats[buffer - FLOATS.start].slice(range.clone()).unwrap().into();
        }
        let (half, whole) = &self.callers[buffer - CALLER.start];
        match range.start.checked_sub(HALF) {
            Some(start) => Region::slice(half, start..range.end - HALF),
            None => Region::slice(whole, range.clone()),
        }
        .unwrap()
    }

    pub fn whole(&self, buffer: usize) -> Region {
        self.region(&Slice { buffer, range: 0..LEN })
    }

    /// A pointer to a slice of which the first `used` elements are touched, and the offset for the kernel to add.
    pub fn pointer(&self, slice: &Slice, used: usize, lead: Option<usize>) -> (Arg, usize) {
        let Some(lead) = lead else { return (self.region(slice).into(), 0) };
        let offset = lead.min(slice.range.start);
        let range = slice.range.start - offset..(slice.range.end + lead).min(LEN);
        let pointer = Arg::from(self.region(&Slice { buffer: slice.buffer, range }));
        (if lead % 3 == 0 { pointer } else { pointer.touches(offset..offset + used) }, offset)
    }

    pub fn scalar(&self, task: &Task) -> Arg {
        task.fetched.as_ref().map_or(task.scalar.into(), |element| Arg::element_of(self.region(element), 0))
    }

    pub fn element(&self, slice: &Slice) -> u32 {
        bytemuck::pod_read_unaligned(self.engine.read_many([self.region(slice)]).unwrap().bytes(0).unwrap())
    }

    pub fn record(&self, kernels: &[Kernel], tasks: &[Task]) -> (Batch, Vec<TaskId>) {
        let mut batch = Batch::new();
        let ids = tasks.iter().map(|task| batch.push(self.task(kernels, task)).unwrap()).collect();
        (batch, ids)
    }

    pub fn task<'a>(&'a self, kernels: &'a [Kernel], task: &Task) -> uberkernel::Task<'a> {
        let (input, output) = (self.region(&task.input), self.region(&task.output));
        let index = match task.step {
            Step::Fill => return self.engine.fill(output, task.scalar),
            Step::Copy => return self.engine.copy(input, output),
            Step::Decide => return kernels[SHAPES.len()].task(1).arg(input).arg(output).arg(task.scalar),
            Step::Kernel(index) => index,
        };
        let image = Arg::from(&self.images[task.image]);
        let (input, from) = self.pointer(&task.input, task.read, task.lead);
        let written = task.global.iter().product::<usize>().max(4).min(task.output.range.len());
        let (output, to) = self.pointer(&task.output, written, task.lead);
        let (input, output) = match SHAPES[index] {
            Shape::WritesImage => (input, image),
            Shape::ReadsImage => (image, output),
            Shape::Histogram => (input, output.access(Access::Shared)),
            _ => (input, output),
        };
        let mut made = kernels[index]
            .task(dims(&task.global))
            .offset(dims(&task.offset))
            .arg(input)
            .arg(output)
            .arg(task.read)
            .arg(self.scalar(task))
            .arg(from)
            .arg(to);
        made = match SHAPES[index] {
            Shape::LocalParameter => made.arg(Arg::local(4 * task.local.iter().flatten().product::<usize>())),
            Shape::ReadsImage => {
                made.arg(Sampler::new().addressing([Addressing::ClampToEdge, Addressing::Clamp][task.image % 2]))
            }
            _ => made,
        };
        if let Some(local) = &task.local {
            made = made.local(dims(local));
        }
        if task.is_solo { made.solo() } else { made }
    }

    /// The number of a buffer or an image, and of an element.
    pub fn first_difference(&self, other: &Self) -> Option<(usize, usize)> {
        let pairs = self.contents().into_iter().zip(other.contents());
        pairs
            .enumerate()
            .find_map(|(buffer, (own, other))| Some((buffer, own.iter().zip(&other).position(|(a, b)| a != b)?)))
    }

    /// Every buffer, then every image.
    fn contents(&self) -> Vec<Vec<u32>> {
        let packed = self.engine.read_many((0..FLOATS.end).map(|buffer| self.whole(buffer))).unwrap();
        let buffers = (0..FLOATS.end).map(|buffer| bytemuck::pod_collect_to_vec(packed.bytes(buffer).unwrap()));
        buffers.chain(self.images.iter().map(|image| image.read().unwrap())).collect()
    }
}
