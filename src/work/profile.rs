//! All that differs between devices and vendors, as data.

#[derive(Clone, Debug)]
pub(crate) struct Profile {
    /// The width that free tasks are padded to.
    pub warp: u32,
    pub compute_units: u32,
    pub max_group: u32,
    pub max_group_sides: [u64; 3],
    pub local_bytes: u64,
    pub constant_bytes: u64,
    pub parameter_bytes: u64,
    pub max_buffer_bytes: u64,
    /// The most cases, or slots of one kind, that the driver's compiler takes in a switch.
    pub max_switch_arms: u32,
    pub pointer_bytes: u64,
    /// What a sub-buffer's start must be a multiple of.
    pub base_align: u64,
    pub max_read_images: u32,
    pub max_write_images: u32,
    pub max_samplers: u32,
    /// The last group of a range may be smaller than the others, in OpenCL C 2.0 and later.
    pub allows_uneven_groups: bool,
    /// It has memory of its own, which it copies fastest to and from pinned host memory.
    pub pins_host_memory: bool,
    /// Work-items are iterations of a loop on one core, so each should take a long run of a free task.
    pub loops_over_items: bool,
    /// Reading a struct argument at a variable index is known not to copy it into each item's private memory.
    pub takes_table_by_value: bool,
    /// After a command has failed, every wait is an error, so commands need no events to find that out.
    pub finish_reports_failures: bool,
    /// Each barrier on an out-of-order queue makes all later commands slower to enqueue.
    pub barriers_slow_queue: bool,
    /// The optimiser merges similar endings of barrier code wrongly unless each has its own marker.
    pub needs_case_markers: bool,
    /// A barrier does not wait for work-items that have returned.
    pub spare_items_may_exit: bool,
    /// False where the driver crashes on releasing sub-buffers that overlap, so that slices get none.
    pub sub_buffers_may_overlap: bool,
    /// False where a command on a buffer can crash while one of its sub-buffers is being destroyed.
    pub has_sub_buffers: bool,
    /// `get_group_id` works only with a constant argument.
    pub needs_constant_axes: bool,
    /// A kernel's local variables stay its group's own when another kernel calls it.
    pub calls_keep_locals: bool,
    /// Asking for a program's binary generates code for all its kernels, used or not, which for some with barriers takes minutes.
    pub binary_compiles_all: bool,
    /// It generates a kernel's code at the first launch with each group size, and holds up all other launches meanwhile.
    pub compiles_at_first_launch: bool,
    /// The compiler can abort on an uber-kernel whose work-groups are smaller than this.
    pub least_shared_group: u32,
    /// Sub-groups depend only on the size of a 1-D group, not on the kernel.
    pub keeps_sub_groups: bool,
    /// What a read gives as the alpha of an integer pixel that has none. OpenCL says 1.
    pub missing_integer_alpha: u8,
    /// What the driver puts before the name of a kernel that is called as a built-in function is.
    pub renamed_kernel_prefix: Option<&'static str>,
    /// Set where messages ignore `#line`, and count the lines of the whole text under this name.
    pub whole_text_name: Option<&'static str>,
    /// Set where the build log tells register counts and the driver's own group limit tells nothing.
    pub register_report: Option<RegisterReport>,
    /// Set where a group's private arrays all lie on one thread's stack.
    pub private_bytes_per_group: Option<u64>,
    /// It may kill a launch that runs for a second or so.
    pub has_watchdog: bool,
    /// Set where links are on. A started group must then run on while others spin.
    pub links: Option<Atomics>,
    /// False only where the caller has turned them off.
    pub has_chains: bool,
    /// Set by tests, so that a missing link shows.
    pub delay: Option<Delay>,
    /// Set by tests.
    pub checks_schedules: bool,
    pub costs: Costs,
}

/// How one group tells another that its writes can be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Atomics {
    /// NVIDIA's own instructions. Its first-level caches are not coherent, so `mem_fence` gives wrong values.
    Ptx,
    /// Those of OpenCL C 1.2, which are enough where caches are coherent.
    Coherent,
    /// Acquire and release at the device's scope, in OpenCL C of this major version.
    Scoped(u8),
}

/// Some groups of each linked launch start their work late.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub(crate) struct Delay {
    pub one_in: u32,
    /// Each is one atomic operation.
    pub rounds: u32,
}

impl Profile {
    /// What the start and the size of each buffer in an arena are a multiple of.
    pub fn arena_align(&self) -> u64 {
        self.base_align.max(128)
    }

    /// The largest group whose private arrays, of this size for each item, fit the stack.
    pub fn group_by_stack(&self, private_bytes: u64) -> u32 {
        self.private_bytes_per_group.map_or(u32::MAX, |bytes| (bytes / private_bytes.max(1)).max(1) as u32)
    }

    /// Whether loops are compiled unasked. On a CPU that takes seconds, and saves little.
    pub fn compiles_loops(&self) -> bool {
        !self.loops_over_items && !self.compiles_at_first_launch
    }
}

/// How to learn a kernel's registers from the build log, and its largest group from those.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RegisterReport {
    /// The build option that asks for it.
    pub option: &'static str,
    /// A log that has the report holds this.
    pub telltale: &'static str,
    /// Finds the registers of the kernel with this name.
    pub read: fn(log: &str, kernel: &str) -> Option<u32>,
    pub per_group: u32,
    /// Registers are handed out this many at a time, and to this many items at a time.
    pub register_multiple: u32,
    pub item_multiple: u32,
}

impl RegisterReport {
    pub fn max_group(&self, registers: u32) -> u32 {
        let items = self.per_group / registers.max(1).next_multiple_of(self.register_multiple);
        items / self.item_multiple * self.item_multiple
    }
}

/// Rough figures for the cost model. Only their ratios matter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Costs {
    pub launch_us: f32,
    /// What one of many launches in a row takes at best.
    pub least_launch_us: f32,
    /// What the driver charges at each launch for one memory argument.
    pub argument_us: f32,
    /// From the end of a task to the start of one that is linked to it.
    pub link_us: f32,
    /// What each group of a linked launch adds, since all take their tickets from one word.
    pub ticket_us: f32,
    /// How many times as long the same work takes in a linked launch.
    pub linked_slowdown: f32,
    /// How many groups of a thousand items the device works on at once.
    pub groups_at_once: u32,
    /// From these many items on, the launch is a small part of a task's time.
    pub large_free_task: u64,
    pub large_heavy_task: u64,
}

impl Costs {
    pub fn gpu(compute_units: u32) -> Self {
        let groups_at_once = 2 * compute_units;
        let full = u64::from(groups_at_once) << 10;
        Self {
            launch_us: 4.0,
            least_launch_us: 2.5,
            argument_us: 0.5,
            link_us: 0.6,
            ticket_us: 0.003,
            linked_slowdown: 1.1,
            groups_at_once,
            large_free_task: 128 * full,
            large_heavy_task: 8 * full,
        }
    }

    pub fn cpu(compute_units: u32) -> Self {
        let cores = u64::from(compute_units);
        Self {
            launch_us: 15.0,
            least_launch_us: 3.0,
            argument_us: 0.1,
            link_us: 0.5,
            ticket_us: 0.2,
            linked_slowdown: 1.3,
            groups_at_once: compute_units,
            large_free_task: cores << 17,
            large_heavy_task: cores << 12,
        }
    }

    /// Whether unused slots cost so little beside a build that fewer, roomier programs are better.
    pub fn slots_are_cheap(&self) -> bool {
        self.argument_us * 64.0 < self.launch_us
    }

    /// Whether so many items run at once anyway, so that occupancy does not matter and launches do.
    pub fn is_small(&self, items: u64) -> bool {
        items <= self.full_device()
    }

    /// How many items keep the whole device busy.
    pub fn full_device(&self) -> u64 {
        u64::from(self.groups_at_once) << 10
    }
}

#[cfg(test)]
impl Profile {
    /// A GPU with no vendor's quirks, and the smallest limits that OpenCL allows.
    pub fn portable() -> Self {
        Self {
            warp: 32,
            compute_units: 16,
            max_group: 1024,
            max_group_sides: [1024; 3],
            local_bytes: 32 << 10,
            constant_bytes: 64 << 10,
            max_buffer_bytes: 1 << 30,
            parameter_bytes: 1024,
            max_switch_arms: u32::MAX,
            pointer_bytes: 8,
            base_align: 128,
            max_read_images: 128,
            max_write_images: 8,
            max_samplers: 16,
            allows_uneven_groups: false,
            pins_host_memory: true,
            loops_over_items: false,
            takes_table_by_value: true,
            finish_reports_failures: false,
            barriers_slow_queue: false,
            needs_case_markers: false,
            spare_items_may_exit: false,
            sub_buffers_may_overlap: true,
            has_sub_buffers: true,
            needs_constant_axes: false,
            calls_keep_locals: false,
            binary_compiles_all: false,
            compiles_at_first_launch: false,
            least_shared_group: 1,
            keeps_sub_groups: false,
            missing_integer_alpha: 1,
            renamed_kernel_prefix: None,
            whole_text_name: None,
            register_report: None,
            private_bytes_per_group: None,
            has_watchdog: false,
            links: None,
            has_chains: true,
            delay: None,
            checks_schedules: true,
            costs: Costs::gpu(16),
        }
    }
}
