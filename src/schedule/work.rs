//! A batch as plain data, in flat lists so that recording allocates nothing per task.

use super::Profile;
use crate::source::{KernelInfo, Uses};

#[derive(Clone, Debug, Default)]
pub(crate) struct Work {
    pub tasks: Vec<Task>,
    pub arguments: Vec<Argument>,
    /// The bytes of all by-value arguments.
    pub values: Vec<u8>,
    pub resources: Vec<Resource>,
    pub roots: usize,
}

impl Work {
    pub fn arguments_of(&self, task: &Task) -> &[Argument] {
        &self.arguments[task.first_argument as usize..][..usize::from(task.argument_count)]
    }

    /// Where a span starts in its root buffer.
    pub fn address(&self, span: Span) -> (u32, u64) {
        let resource = &self.resources[span.resource as usize];
        (resource.root, resource.base + span.start)
    }

    /// Whether a span can be a sub-buffer of its own.
    pub fn can_be_cut(&self, span: Span, profile: &Profile) -> bool {
        profile.sub_buffers_may_overlap && self.address(span).1.is_multiple_of(profile.base_align)
    }

    /// Whether a solo launch can be given the argument with no wrapper and no copy.
    pub fn binds_directly(&self, argument: &Argument, profile: &Profile) -> bool {
        match *argument {
            Argument::Global(span) if !profile.has_sub_buffers => self.address(span).1 == 0 || span.bytes == 0,
            Argument::Constant(span) if !profile.has_sub_buffers => span.bytes == 0,
            Argument::Global(span) => span.start == 0 || span.bytes == 0 || self.can_be_cut(span, profile),
            // The whole resource may be too large for a constant buffer.
            Argument::Constant(span) => {
                [0, self.resources[span.resource as usize].bytes].contains(&span.bytes)
                    || self.can_be_cut(span, profile)
            }
            _ => true,
        }
    }

    pub fn is_direct(&self, task: &Task, profile: &Profile) -> bool {
        self.arguments_of(task).iter().all(|argument| self.binds_directly(argument, profile))
    }

    /// Whether two buffer arguments share some bytes but not all, and one of them is written.
    pub fn has_partial_overlap(&self, task: &Task) -> bool {
        let spans = || self.arguments_of(task).iter().filter_map(Argument::buffer);
        spans().any(|a| {
            a.touch != Touch::Read && spans().any(|b| a.overlaps(b) && (a.start, a.bytes) != (b.start, b.bytes))
        })
    }

    /// For each resource, whether any task may write to it.
    pub fn written_resources(&self) -> Vec<bool> {
        let mut written = vec![false; self.resources.len()];
        for span in self.arguments.iter().filter_map(Argument::span).filter(|span| span.touch != Touch::Read) {
            written[span.resource as usize] = true;
        }
        written
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Task {
    pub range: NdRange,
    pub member: u32,
    pub first_argument: u32,
    pub argument_count: u16,
    pub is_solo: bool,
    /// The user chose the local size, so it stays when the range changes.
    pub keeps_local: bool,
}

/// Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NdRange {
    pub global: [u64; 3],
    pub offset: [u64; 3],
    /// `None` only where the kernel cannot tell.
    pub local: Option<[u16; 3]>,
    pub dimensions: u8,
}

impl NdRange {
    /// The product is known to fit: it is checked when the task is recorded.
    pub fn items(&self) -> u64 {
        self.global[0].saturating_mul(self.global[1]).saturating_mul(self.global[2])
    }

    pub fn local_sides(&self) -> [u32; 3] {
        self.local.unwrap_or([1; 3]).map(u32::from)
    }

    pub fn group_size(&self) -> u32 {
        self.local_sides().iter().product()
    }

    pub fn groups(&self) -> u64 {
        self.items() / u64::from(self.group_size())
    }

    pub fn is_uniform(&self) -> bool {
        self.local.is_none_or(|local| (0..3).all(|axis| self.global[axis].is_multiple_of(local[axis].into())))
    }

    /// The group for a task that gave none: on each axis the largest divisor that still fits,
    /// and on the first a multiple of the warp width if there is one.
    pub fn default_local(&self, max_group: u32, profile: &Profile) -> [u16; 3] {
        let mut room = u64::from(max_group.clamp(1, 256));
        [0, 1, 2].map(|axis| {
            let size = self.global[axis].max(1);
            let most = room.min(size).min(profile.max_group_sides[axis]);
            let largest =
                |step: u64| (1..=most / step).rev().map(|count| count * step).find(|&side| size.is_multiple_of(side));
            let side = largest(if axis == 0 { profile.warp.into() } else { 1 }).or_else(|| largest(1)).unwrap_or(1);
            room /= side;
            side as u16
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Argument {
    Global(Span),
    Constant(Span),
    Null,
    Local(u32),
    Value {
        at: u32,
        bytes: u32,
    },
    /// `image` tells images apart where several lie over one resource.
    Image {
        image: u32,
        span: Span,
    },
    /// Its value is part of the task's member.
    Sampler,
}

impl Argument {
    pub fn buffer(&self) -> Option<Span> {
        match *self {
            Self::Global(span) | Self::Constant(span) => Some(span),
            _ => None,
        }
    }

    pub fn span(&self) -> Option<Span> {
        match *self {
            Self::Image { span, .. } => Some(span),
            _ => self.buffer(),
        }
    }
}

/// Bytes of a resource, and what a task does to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub resource: u32,
    pub touch: Touch,
    pub start: u64,
    pub bytes: u64,
}

impl Span {
    pub fn end(self) -> u64 {
        self.start + self.bytes
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.resource == other.resource && self.start.max(other.start) < self.end().min(other.end())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Touch {
    Read,
    /// A write that needs no order among its own kind.
    Shared,
    Write,
}

impl Touch {
    pub fn conflicts_with(self, other: Self) -> bool {
        self != other || self == Self::Write
    }
}

/// Memory that shares no byte with any other resource: one buffer or image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resource {
    /// The memory object that it lies in, and where.
    pub root: u32,
    pub base: u64,
    pub bytes: u64,
}

/// One case of an uber-kernel: a kernel, with the samplers that it is given.
#[derive(Clone, Debug)]
pub(crate) struct Member<'a> {
    pub kernel: &'a KernelInfo,
    /// Only members of one family can share a program.
    pub family: u64,
    pub has_obstacle: bool,
    /// The largest physical group of an uber-kernel that holds it.
    pub max_group: u32,
    pub registers: u32,
    /// One bit for each distinct sampler value.
    pub samplers: u32,
}

impl Member<'_> {
    pub fn is_cooperative(&self) -> bool {
        self.kernel.uses.is_cooperative()
    }

    /// Output and program state are ordered as if they were one more buffer that such tasks write.
    pub fn has_side_effects(&self) -> bool {
        self.kernel.uses.intersects(Uses::PRINTF | Uses::PROGRAM_STATE)
    }

    /// Whether a wrapper kernel can call it. A call to a kernel with local variables is
    /// implementation-defined, and a second program would have its own program-scope variables.
    pub fn can_be_wrapped(kernel: &KernelInfo, profile: &Profile) -> bool {
        (profile.calls_keep_locals || !kernel.uses.contains(Uses::LOCAL_VARIABLES))
            && !kernel.uses.contains(Uses::PROGRAM_STATE)
    }

    /// 0 for a light kernel, and one more each time that its registers halve a GPU's occupancy.
    pub fn weight(&self) -> u32 {
        u32::from(self.registers > 48) + u32::from(self.registers > 96)
    }

    /// Where each `__local` parameter starts in the pool, and after each the bytes used so far.
    pub fn carve(end: &mut u64, bytes: u32) -> u64 {
        let start = end.next_multiple_of(u64::from(bytes).next_power_of_two().min(128));
        *end = start + u64::from(bytes);
        start
    }

    pub fn pool_bytes(&self, arguments: &[Argument]) -> u64 {
        let mut end = self.kernel.local_bytes;
        if self.kernel.uses.contains(Uses::LOCAL_PARAMETERS) {
            for argument in arguments {
                if let Argument::Local(bytes) = argument {
                    Self::carve(&mut end, *bytes);
                }
            }
        }
        end
    }
}
