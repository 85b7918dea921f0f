//! What planning knows of a kernel.

use std::sync::Arc;

use super::argument::Argument;
use super::profile::Profile;
use crate::source::{KernelInfo, Uses};

/// One case of an uber-kernel's switch: a kernel, with the samplers that it is given.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub kernel: Arc<KernelInfo>,
    /// It tells kernels apart in the same way in every batch and every process.
    pub identity: u64,
    /// Only cases of one family can share a program. With `None` it can join any.
    pub family: Option<u64>,
    pub has_obstacle: bool,
    /// The largest physical group of an uber-kernel that holds it.
    pub max_group: u32,
    pub registers: u32,
    /// The most that a linked uber-kernel which holds it has had; 0 until one is built, or where the driver does not tell.
    pub linked_registers: u32,
    /// One bit for each distinct sampler value.
    pub samplers: u32,
    /// A copy of its text may be a step of a fused kernel or of a compiled loop.
    pub can_be_copied: bool,
    /// More than 1 where it stands for a chain of so many tasks.
    pub steps: u32,
    /// It stands for a chain with no fused kernel, whose steps pass their values through the cache.
    pub is_walked: bool,
}

impl PartialEq for Case {
    fn eq(&self, other: &Self) -> bool {
        let facts = |&Self {
                         kernel: _,
                         identity: _,
                         family,
                         has_obstacle,
                         max_group,
                         registers,
                         linked_registers,
                         samplers,
                         can_be_copied,
                         steps,
                         is_walked,
                     }: &Self| {
            (family, has_obstacle, max_group, registers, linked_registers, samplers, can_be_copied, steps, is_walked)
        };
        Arc::ptr_eq(&self.kernel, &other.kernel) && facts(self) == facts(other)
    }
}

/// Whether cases of these families can share a program.
pub(crate) fn are_related(a: Option<u64>, b: Option<u64>) -> bool {
    a.zip(b).is_none_or(|(a, b)| a == b)
}

impl Case {
    #[inline]
    pub fn is_cooperative(&self) -> bool {
        self.kernel.uses.is_cooperative()
    }

    #[inline]
    pub fn is_chain(&self) -> bool {
        self.steps > 1
    }

    #[inline]
    pub fn has_loops(&self) -> bool {
        self.kernel.uses.contains(Uses::LOOPS)
    }

    #[inline]
    pub fn has_long_loops(&self) -> bool {
        self.kernel.uses.contains(Uses::LONG_LOOPS)
    }

    /// Whether all its samplers take coordinates in pixels and the nearest pixel, as every fourth value does.
    pub fn has_plain_samplers(&self) -> bool {
        self.samplers & !0x1111_1111 == 0
    }

    /// Output and program state are ordered as if they were one more buffer that such tasks write.
    pub fn has_side_effects(&self) -> bool {
        self.kernel.uses.intersects(Uses::PRINTF | Uses::PROGRAM_STATE)
    }

    pub fn reaches_any_buffer(&self) -> bool {
        self.kernel.uses.contains(Uses::ANY_ADDRESS)
    }

    /// 0 for a light kernel, and one more each time that its registers halve a GPU's occupancy.
    pub fn weight(&self) -> u32 {
        u32::from(self.registers > 48) + u32::from(self.registers > 96)
    }

    /// The local memory of one of its tasks.
    #[inline]
    pub fn pool_bytes(&self, arguments: &[Argument]) -> u64 {
        let mut end = self.kernel.local_bytes;
        if self.kernel.uses.contains(Uses::LOCAL_PARAMETERS) {
            for argument in arguments {
                if let Argument::Local(bytes) = argument {
                    carve(&mut end, *bytes);
                }
            }
        }
        end
    }
}

impl Case {
    /// One with few registers, of which the engine has learnt nothing.
    pub fn light(kernel: Arc<KernelInfo>) -> Self {
        Self {
            kernel,
            identity: 0,
            family: Some(0),
            has_obstacle: false,
            max_group: 1024,
            registers: 16,
            linked_registers: 0,
            samplers: 0,
            can_be_copied: true,
            steps: 1,
            is_walked: false,
        }
    }
}

impl Profile {
    /// Whether each item of this free kernel has a work-item to itself, outside pipelines and links. The device then deals out
    /// items of unknown length, and no loop of ours takes the registers that the kernel's own loops need for loads in flight.
    #[inline]
    pub fn gives_one_item(&self, kernel: &KernelInfo) -> bool {
        !self.loops_over_items && kernel.uses.contains(Uses::LONG_LOOPS)
    }

    /// Whether the items of a warp go down a column of this kernel's range, so that its accesses coalesce.
    #[inline]
    pub fn turns_warps(&self, kernel: &KernelInfo) -> bool {
        kernel.indexing.prefers_columns && !self.loops_over_items && !kernel.uses.is_cooperative()
    }

    /// Whether a wrapper kernel can call this one. A call to a kernel with local variables is
    /// implementation-defined, and a second program would have its own program-scope variables.
    pub fn can_wrap(&self, kernel: &KernelInfo) -> bool {
        (self.calls_keep_locals || !kernel.uses.contains(Uses::LOCAL_VARIABLES))
            && !kernel.uses.contains(Uses::PROGRAM_STATE)
    }
}

/// Takes room for a `local` parameter from a pool that is used up to `end`, and gives its start.
pub(crate) fn carve(end: &mut u64, bytes: u32) -> u64 {
    let start = end.next_multiple_of(u64::from(bytes).next_power_of_two().min(128));
    *end = start + u64::from(bytes);
    start
}
