//! The built-in functions of OpenCL C, by what calling them means for stitching.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::typing::scalar::ScalarType;

bitflags::bitflags! {
    /// What a function, or anything that it calls, does.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Uses: u32 {
        /// Calls any work-item function.
        const WORK_ITEM = 1;
        /// Reads an id that differs between items.
        const ID = 1 << 1;
        /// Can tell how its range is cut into groups.
        const GROUPS = 1 << 2;
        const BARRIER = 1 << 3;
        const LOCAL_VARIABLES = 1 << 4;
        const LOCAL_PARAMETERS = 1 << 5;
        /// Calls something other than `barrier` that needs a group of its exact size.
        const COLLECTIVE = 1 << 6;
        const SUB_GROUPS = 1 << 7;
        const IMAGES = 1 << 8;
        const PRINTF = 1 << 9;
        /// Touches a program-scope variable that some function writes.
        const PROGRAM_STATE = 1 << 10;
        const LOOPS = 1 << 11;
        /// Has atomics, fences or volatile accesses, by which work-items can signal to each other.
        const SIGNALS = 1 << 12;
        /// Has a loop whose header does not show it to be short.
        const LONG_LOOPS = 1 << 13;
        /// Loads a pointer or makes one from an integer, and so may touch buffers that are none of its arguments.
        const ANY_ADDRESS = 1 << 14;
        /// A kernel has a loop that waits for another work-group.
        const WAITS = 1 << 15;
        /// A kernel's work-items may pass values through memory with no barrier, so they must stay in their groups.
        const LOCKSTEP = 1 << 16;
        /// Some work-items of a kernel's group may skip a barrier. That is undefined, but GPUs let it work.
        const DIVERGENT_BARRIERS = 1 << 17;
    }
}

impl Uses {
    /// What must be assumed of code that could not be parsed.
    pub const UNKNOWN: Self = Self::WORK_ITEM
        .union(Self::ID)
        .union(Self::GROUPS)
        .union(Self::LOCAL_VARIABLES)
        .union(Self::PROGRAM_STATE)
        .union(Self::ANY_ADDRESS)
        .union(Self::WAITS);

    pub fn is_cooperative(self) -> bool {
        let local_memory = Self::LOCAL_VARIABLES | Self::LOCAL_PARAMETERS;
        self.intersects(local_memory | Self::BARRIER | Self::COLLECTIVE | Self::SUB_GROUPS | Self::LOCKSTEP)
    }

    /// Whether the rewritten function needs the virtual work-item.
    pub fn needs_item(self) -> bool {
        self.intersects(Self::WORK_ITEM | Self::LOCAL_VARIABLES)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Builtin {
    /// Answered from the virtual work-item.
    WorkItem(Uses),
    Image,
    /// Called as it stands. It only reads through the arguments whose bits are set in `reads`.
    Plain {
        uses: Uses,
        reads: u32,
    },
    /// Keeps a kernel solo, for this reason.
    Obstacle(&'static str),
}

const COMPUTES: Builtin = Builtin::Plain { uses: Uses::empty(), reads: 0 };
const READS: Builtin = Builtin::Plain { uses: Uses::empty(), reads: !0 };
const SIGNALS: Builtin = Builtin::Plain { uses: Uses::SIGNALS, reads: 0 };
const ON_GROUP: Builtin = Builtin::Plain { uses: Uses::COLLECTIVE, reads: 0 };
const ON_SUB_GROUP: Builtin = Builtin::Plain { uses: Uses::SUB_GROUPS.union(Uses::ID), reads: 0 };

const COMPUTING: &str = "acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt ceil copysign cos cosh cospi
    erfc erf exp exp2 exp10 expm1 fabs fdim floor fma fmax fmin fmod fract frexp hypot ilogb ldexp lgamma lgamma_r log log2 log10
    log1p logb mad maxmag minmag modf nan nextafter pow pown powr remainder remquo rint rootn round rsqrt sin sincos sinh sinpi
    sqrt tan tanh tanpi tgamma trunc abs abs_diff add_sat hadd rhadd clamp clz ctz mad_hi mad_sat max min mul_hi rotate sub_sat
    upsample popcount mad24 mul24 degrees mix radians step smoothstep sign cross dot distance length normalize fast_distance
    fast_length fast_normalize isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isfinite isinf isnan
    isnormal isordered isunordered signbit any all bitselect select shuffle shuffle2
    to_global to_local to_private bit_reverse bitfield_insert bitfield_extract_signed
    bitfield_extract_unsigned dot_acc_sat ATOMIC_VAR_INIT amd_bitalign amd_bytealign amd_lerp amd_pack amd_sad amd_sad4 amd_sadhi
    amd_unpack0 amd_unpack1 amd_unpack2 amd_unpack3 amd_bfe amd_bfm amd_max3 amd_median3 amd_min3 __builtin_expect __builtin_assume
    __builtin_unreachable __builtin_clz __builtin_ctz __builtin_popcount __builtin_bswap32 __builtin_bswap64
    __builtin_memset __builtin_inff __builtin_inf __builtin_nanf __builtin_huge_valf __builtin_constant_p";

static BY_NAME: LazyLock<FxHashMap<&str, Builtin>> = LazyLock::new(|| {
    let plain = |uses, reads| Builtin::Plain { uses, reads };
    let work_item = |uses| Builtin::WorkItem(Uses::WORK_ITEM | uses);
    let groups = [
        (COMPUTING, COMPUTES),
        ("prefetch get_fence", READS),
        ("mem_fence read_mem_fence write_mem_fence atomic_work_item_fence", SIGNALS),
        ("atomic_load atomic_load_explicit", plain(Uses::SIGNALS, 0b1)),
        ("__builtin_memcpy", plain(Uses::empty(), 0b10)),
        ("printf", plain(Uses::PRINTF, !0)),
        ("get_work_dim get_global_size get_global_offset", work_item(Uses::empty())),
        ("get_global_id get_global_linear_id", work_item(Uses::ID)),
        ("get_local_id get_group_id get_local_linear_id", work_item(Uses::ID | Uses::GROUPS)),
        ("get_local_size get_enqueued_local_size get_num_groups", work_item(Uses::GROUPS)),
        ("barrier work_group_barrier", plain(Uses::BARRIER, 0)),
        ("async_work_group_copy async_work_group_strided_copy", plain(Uses::COLLECTIVE, 0b10)),
        (
            "wait_group_events work_group_all work_group_any work_group_broadcast work_group_reduce_add work_group_reduce_min
            work_group_reduce_max work_group_scan_exclusive_add work_group_scan_exclusive_min work_group_scan_exclusive_max
            work_group_scan_inclusive_add work_group_scan_inclusive_min work_group_scan_inclusive_max",
            ON_GROUP,
        ),
        (
            "get_sub_group_size get_max_sub_group_size get_num_sub_groups get_enqueued_num_sub_groups get_sub_group_id
            get_sub_group_local_id sub_group_barrier sub_group_all sub_group_any sub_group_broadcast sub_group_reduce_add
            sub_group_reduce_min sub_group_reduce_max sub_group_scan_exclusive_add sub_group_scan_exclusive_min
            sub_group_scan_exclusive_max sub_group_scan_inclusive_add sub_group_scan_inclusive_min sub_group_scan_inclusive_max
            sub_group_shuffle sub_group_shuffle_xor sub_group_shuffle_up sub_group_shuffle_down sub_group_ballot",
            ON_SUB_GROUP,
        ),
        (
            "read_imagef read_imagei read_imageui write_imagef write_imagei write_imageui get_image_width get_image_height
            get_image_depth get_image_dim get_image_array_size get_image_channel_data_type get_image_channel_order",
            Builtin::Image,
        ),
        (
            "enqueue_kernel enqueue_marker get_default_queue ndrange_1D ndrange_2D ndrange_3D",
            Builtin::Obstacle("it uses device-side enqueue"),
        ),
    ];
    by_name(&groups)
});

const EXTENSION_COMPUTING: &str = "dot_4x8packed_uu_uint dot_4x8packed_ss_int dot_4x8packed_us_int dot_4x8packed_su_int
    dot_acc_sat_4x8packed_uu_uint dot_acc_sat_4x8packed_ss_int dot_acc_sat_4x8packed_us_int dot_acc_sat_4x8packed_su_int
    clock_read_device clock_read_hilo_device __builtin_expect_with_probability";
const EXTENSION_SUB_GROUPS: &str = "sub_group_elect sub_group_non_uniform_all sub_group_non_uniform_any
    sub_group_non_uniform_all_equal sub_group_non_uniform_broadcast sub_group_broadcast_first sub_group_inverse_ballot
    sub_group_ballot_bit_extract sub_group_ballot_bit_count sub_group_ballot_inclusive_scan sub_group_ballot_exclusive_scan
    sub_group_ballot_find_lsb sub_group_ballot_find_msb get_sub_group_eq_mask get_sub_group_ge_mask get_sub_group_gt_mask
    get_sub_group_le_mask get_sub_group_lt_mask sub_group_rotate sub_group_clustered_rotate clock_read_sub_group
    clock_read_hilo_sub_group";
const EVENTS: &str = "retain_event release_event create_user_event is_valid_event set_user_event_status
    capture_event_profiling_info get_kernel_work_group_size get_kernel_preferred_work_group_size_multiple
    get_kernel_sub_group_count_for_ndrange get_kernel_max_sub_group_size_for_ndrange";
const PIPES: &str = "read_pipe write_pipe reserve_read_pipe reserve_write_pipe commit_read_pipe commit_write_pipe
    work_group_reserve_read_pipe work_group_reserve_write_pipe work_group_commit_read_pipe work_group_commit_write_pipe
    sub_group_reserve_read_pipe sub_group_reserve_write_pipe sub_group_commit_read_pipe sub_group_commit_write_pipe
    is_valid_reserve_id get_pipe_num_packets get_pipe_max_packets";

pub(super) const USES_PIPES: &str = "it uses a pipe";
pub(super) const USES_MIP_LEVELS: &str = "it uses the mip levels of an image";
pub(super) const USES_SPECIAL_IMAGES: &str = "it uses a depth or multi-sample image";

/// The functions that few drivers have, so that a source may well define its own of the same name.
static OPTIONAL: LazyLock<FxHashMap<&str, Builtin>> = LazyLock::new(|| {
    let plain = |uses, reads| Builtin::Plain { uses, reads };
    by_name(&[
        (EXTENSION_COMPUTING, COMPUTES),
        (EXTENSION_SUB_GROUPS, ON_SUB_GROUP),
        ("async_work_group_copy_2D2D async_work_group_copy_3D3D", plain(Uses::COLLECTIVE, 0b100)),
        ("async_work_group_copy_fence", ON_GROUP),
        // Its readings agree only among the items of one physical group.
        ("clock_read_work_group clock_read_hilo_work_group", plain(Uses::BARRIER | Uses::GROUPS, 0)),
        ("read_imageh write_imageh", Builtin::Image),
        ("get_image_num_mip_levels", Builtin::Obstacle(USES_MIP_LEVELS)),
        ("get_image_num_samples", Builtin::Obstacle(USES_SPECIAL_IMAGES)),
        (EVENTS, Builtin::Obstacle("it uses device-side enqueue")),
        (PIPES, Builtin::Obstacle(USES_PIPES)),
    ])
});

fn by_name(groups: &[(&'static str, Builtin)]) -> FxHashMap<&'static str, Builtin> {
    groups.iter().flat_map(|&(names, builtin)| names.split_whitespace().map(move |name| (name, builtin))).collect()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

pub(super) fn builtin(name: &str) -> Option<Builtin> {
    common_builtin(name).or_else(|| optional_builtin(name))
}

fn optional_builtin(name: &str) -> Option<Builtin> {
    if let Some(&found) = OPTIONAL.get(name) {
        return Some(found);
    }
    // Reductions and scans, named by who takes part, what is done, and the operator.
    let takers =
        [("work_group_", ON_GROUP), ("sub_group_non_uniform_", ON_SUB_GROUP), ("sub_group_clustered_", ON_SUB_GROUP)];
    let (action, found) = takers.iter().find_map(|&(taker, found)| Some((name.strip_prefix(taker)?, found)))?;
    let operator =
        ["reduce_", "scan_inclusive_", "scan_exclusive_"].iter().find_map(|done| action.strip_prefix(done))?;
    is_among("add mul min max and or xor logical_and logical_or logical_xor", operator).then_some(found)
}

/// Those of OpenCL C itself, and of the extensions that most drivers have.
pub(super) fn common_builtin(name: &str) -> Option<Builtin> {
    if let Some(&found) = BY_NAME.get(name) {
        return Some(found);
    }
    let unrounded = ["_rte", "_rtz", "_rtp", "_rtn"].iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
    match unrounded.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "vload" | "vload_half" | "vloada_half" => return Some(READS),
        "vstore" | "vstore_half" | "vstorea_half" => return Some(COMPUTES),
        _ => {}
    }
    let (family, rest) = unrounded.split_once('_')?;
    let is_known = match (family, rest) {
        ("as", ty) => ScalarType::with_lanes(ty).is_some() || is_among("size_t ptrdiff_t intptr_t uintptr_t", ty),
        ("convert", ty) => ScalarType::with_lanes(ty.strip_suffix("_sat").unwrap_or(ty)).is_some(),
        ("native" | "half", function) => is_among("cos divide exp exp2 exp10 log log2 log10 powr recip rsqrt sin sqrt tan", function),
        ("atomic" | "atom", operation) => is_among(
            "add sub xchg inc dec cmpxchg min max and or xor init store exchange compare_exchange_strong compare_exchange_weak
            fetch_add fetch_sub fetch_or fetch_xor fetch_and fetch_min fetch_max flag_test_and_set flag_clear",
            operation.strip_suffix("_explicit").unwrap_or(operation),
        ),
        _ => false,
    };
    is_known.then_some(if family.starts_with("atom") { SIGNALS } else { COMPUTES })
}
