//! The contents of a batch: plain data for the scheduler, and the objects that it numbers.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::heap::Allocation;
use super::{ImageObject, Kernel, Memory, Session, View};
use crate::Sampler;
use crate::schedule::{Argument, Member, Resource, Span, Touch, Work};

pub(super) type Samplers = SmallVec<[Sampler; 4]>;

/// One case of an uber-kernel. Samplers cannot be selected at run time, so they are part of it.
#[derive(Clone)]
pub(crate) struct Variant {
    pub kernel: Kernel,
    pub samplers: Samplers,
}

impl PartialEq for Variant {
    fn eq(&self, other: &Self) -> bool {
        self.kernel.key() == other.kernel.key() && self.samplers == other.samplers
    }
}

#[derive(Clone, Default)]
pub(crate) struct Recording {
    pub work: Work,
    /// By member.
    pub variants: Vec<Variant>,
    /// By resource.
    pub memories: Vec<Memory>,
    pub images: Vec<Arc<ImageObject>>,
    pub names: FxHashMap<u32, String>,
    /// By root, a resource that lies in it.
    roots: Vec<u32>,
    /// Each from an object's key to its number.
    member_numbers: FxHashMap<usize, SmallVec<[u32; 2]>>,
    resource_numbers: FxHashMap<usize, u32>,
    /// For the engine's buffers, by id. An entry counts only if the resource that it names is that buffer.
    own_numbers: Vec<u32>,
    root_numbers: FxHashMap<usize, u32>,
    last_root: (usize, u32),
    image_numbers: FxHashMap<usize, u32>,
}

impl Recording {
    pub fn session(&self) -> Option<&Arc<Session>> {
        self.variants.first().map(|variant| variant.kernel.session())
    }

    pub fn kernel(&self, task: usize) -> &Kernel {
        &self.variants[self.work.tasks[task].member as usize].kernel
    }

    pub fn root(&self, root: u32) -> &crate::device::Mem {
        self.memories[self.roots[root as usize] as usize].root()
    }

    pub fn members(&self) -> Vec<Member<'_>> {
        self.variants
            .iter()
            .map(|variant| {
                variant.kernel.member(variant.samplers.iter().fold(0, |bits, sampler| bits | 1 << sampler.number()))
            })
            .collect()
    }

    /// Empties it, and keeps its allocations.
    pub(super) fn clear(&mut self) {
        self.work.tasks.clear();
        self.work.arguments.clear();
        self.work.values.clear();
        self.variants.clear();
        self.member_numbers.clear();
        self.names.clear();
        self.clear_memories();
    }

    fn clear_memories(&mut self) {
        self.work.resources.clear();
        self.work.roots = 0;
        self.memories.clear();
        self.images.clear();
        self.roots.clear();
        self.resource_numbers.clear();
        self.root_numbers.clear();
        self.last_root = (0, 0);
        self.image_numbers.clear();
    }

    #[inline]
    pub(super) fn member(&mut self, kernel: &Kernel, samplers: &[Sampler]) -> u32 {
        let numbers = self.member_numbers.entry(kernel.key()).or_default();
        numbers
            .iter()
            .copied()
            .find(|&number| samplers.is_empty() || *self.variants[number as usize].samplers == *samplers)
            .unwrap_or_else(|| {
                numbers.push(self.variants.len() as u32);
                self.variants.push(Variant { kernel: kernel.clone(), samplers: samplers.into() });
                self.variants.len() as u32 - 1
            })
    }

    /// Undoes [`Self::member`], for a task that was refused.
    pub(super) fn forget_members_from(&mut self, first: usize) {
        self.variants.truncate(first);
        self.member_numbers.values_mut().for_each(|numbers| numbers.retain(|number| (*number as usize) < first));
    }

    pub fn find(&self, memory: &Memory) -> Option<u32> {
        match memory {
            Memory::Own(allocation) => self.find_own(allocation),
            _ => self.resource_numbers.get(&memory.key()).copied(),
        }
    }

    #[inline]
    fn find_own(&self, allocation: &Arc<Allocation>) -> Option<u32> {
        let number = *self.own_numbers.get(allocation.id as usize)?;
        matches!(self.memories.get(number as usize), Some(Memory::Own(found)) if Arc::ptr_eq(found, allocation))
            .then_some(number)
    }

    #[inline]
    fn note_own(&mut self, id: u32, number: u32) {
        if self.own_numbers.len() <= id as usize {
            self.own_numbers.resize((id as usize + 1).next_power_of_two(), 0);
        }
        self.own_numbers[id as usize] = number;
    }

    fn note(&mut self, number: u32) {
        match &self.memories[number as usize] {
            Memory::Own(allocation) => self.note_own(allocation.id, number),
            other => drop(self.resource_numbers.insert(other.key(), number)),
        }
    }

    /// The number of the root that the next resource lies in.
    #[inline]
    fn root_number(&mut self, key: usize) -> u32 {
        // Neighbours mostly share an arena.
        if self.last_root.0 != key {
            let number = *self.root_numbers.entry(key).or_insert(self.roots.len() as u32);
            if number as usize == self.roots.len() {
                self.roots.push(self.memories.len() as u32);
                self.work.roots += 1;
            }
            self.last_root = (key, number);
        }
        self.last_root.1
    }

    #[inline(always)]
    pub(super) fn own_resource(&mut self, allocation: Arc<Allocation>) -> u32 {
        self.find_own(&allocation).unwrap_or_else(|| {
            let (number, root) = (self.memories.len() as u32, self.root_number(allocation.root.key()));
            self.note_own(allocation.id, number);
            self.work.resources.push(Resource { root, base: allocation.base, bytes: allocation.bytes });
            self.memories.push(Memory::Own(allocation));
            number
        })
    }

    fn resource(&mut self, memory: Memory) -> u32 {
        if let Memory::Own(allocation) = memory {
            return self.own_resource(allocation);
        }
        self.find(&memory).unwrap_or_else(|| {
            let (number, root) = (self.memories.len() as u32, self.root_number(memory.root().key()));
            self.work.resources.push(Resource { root, base: 0, bytes: memory.extent().1 });
            self.memories.push(memory);
            self.note(number);
            number
        })
    }

    #[inline]
    pub(super) fn span(&mut self, view: View, touch: Touch) -> Span {
        Span { start: view.start, bytes: view.bytes, resource: self.resource(view.memory), touch }
    }

    pub(super) fn image(&mut self, image: Arc<ImageObject>) -> u32 {
        *self.image_numbers.entry(image.mem.key()).or_insert_with(|| {
            self.images.push(image);
            self.images.len() as u32 - 1
        })
    }

    /// Makes two whole buffers of one size trade places. Every span stays as it is.
    pub(super) fn trade(&mut self, a: u32, b: u32) {
        let (a, b) = (a as usize, b as usize);
        self.memories.swap(a, b);
        self.work.resources.swap(a, b);
        for resource in [a, b] {
            self.note(resource as u32);
            self.roots[self.work.resources[resource].root as usize] = resource as u32;
        }
    }

    /// Lets go of the memory that no task uses.
    pub(super) fn drop_unused(&mut self) {
        let (memories, images) = (std::mem::take(&mut self.memories), std::mem::take(&mut self.images));
        self.rebind(&memories, &images);
    }

    /// Numbers the memory anew, as these objects: one for each resource and image. What no task uses is dropped.
    pub fn rebind(&mut self, memories: &[Memory], images: &[Arc<ImageObject>]) {
        self.clear_memories();
        let mut arguments = std::mem::take(&mut self.work.arguments);
        for argument in &mut arguments {
            if let Argument::Image { image, .. } = argument {
                *image = self.image(images[*image as usize].clone());
            }
            if let Argument::Global(span) | Argument::Constant(span) | Argument::Image { span, .. } = argument {
                span.resource = self.resource(memories[span.resource as usize].clone());
            }
        }
        self.work.arguments = arguments;
    }

    /// `task 3 (blas.axpy)`, with its own name if it has one.
    pub fn label(&self, task: usize) -> String {
        label(task, self.names.get(&(task as u32)).map(String::as_str), self.kernel(task))
    }

    /// Its own name, or else its kernel's.
    pub fn task_name(&self, task: usize) -> String {
        self.names.get(&(task as u32)).cloned().unwrap_or_else(|| self.kernel(task).full_name())
    }

    pub fn resource_name(&self, resource: u32) -> String {
        let memory = &self.memories[resource as usize];
        memory.name().unwrap_or_else(|| {
            format!("{} {resource}", if matches!(memory, Memory::Image(_)) { "image" } else { "buffer" })
        })
    }
}

pub(super) fn label(task: usize, name: Option<&str>, kernel: &Kernel) -> String {
    format!("task {task}{} ({})", name.map(|name| format!(" `{name}`")).unwrap_or_default(), kernel.full_name())
}
