//! What becomes of each attribute when its declaration is rewritten.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Treatment {
    /// It means the same in the uber-kernel.
    Keep,
    /// A promise or a hint, which the code does not need and which rewriting could make false.
    Drop,
    /// Its meaning could change, or we do not know it.
    RunSolo,
}

const LAYOUTS: &str = "aligned packed ext_vector_type vector_size mode may_alias transparent_union endian";
const CALLS: &str =
    "overloadable enable_if pass_object_size convergent noconvergent noduplicate nomerge noreturn nothrow
    always_inline noinline optnone gnu_inline flatten minsize hot cold target disable_tail_calls not_tail_called
    no_builtin internal_linkage nosvm";
const STATEMENTS: &str = "opencl_unroll_hint fallthrough likely unlikely uninitialized";
const MESSAGES: &str = "unused maybe_unused deprecated unavailable warn_unused_result nodiscard nodebug artificial
    annotate flag_enum enum_extensibility";

/// A helper that reads an id now reads it from memory, and a pointer now leads into an arena or the pool.
const PROMISES: &str = "const pure leaf malloc noalias noescape returns_nonnull assume_aligned align_value assume
    reproducible unsequenced";
/// Hidden parameters go first, which shifts the positions that these count.
const BY_POSITION: &str = "nonnull format format_arg alloc_size alloc_align access callback sentinel diagnose_if
    ownership_holds ownership_returns ownership_takes argument_with_type_tag pointer_with_type_tag";
/// Nothing links to an uber-kernel, and a `local` variable that has become a pointer cannot have these.
const LINKING: &str = "used retain weak visibility section common nocommon externally_visible loader_uninitialized";
/// A kernel becomes an ordinary function.
const KERNEL_HINTS: &str = "reqd_work_group_size work_group_size_hint vec_type_hint intel_vec_len_hint launch_bounds
    max_work_group_size num_simd_work_items num_compute_units max_global_work_dim uses_global_work_offset
    max_constant_size optimize";

/// `name` has no underscores round it, and no name space.
pub(super) fn treatment(name: &str) -> Treatment {
    let is_in = |lists: &[&str]| lists.iter().flat_map(|list| list.split_whitespace()).any(|known| known == name);
    let is_vendor_hint = name.starts_with("amdgpu_") || name.starts_with("xcl_");
    if is_in(&[LAYOUTS, CALLS, STATEMENTS, MESSAGES]) {
        Treatment::Keep
    } else if is_vendor_hint || is_in(&[PROMISES, BY_POSITION, LINKING, KERNEL_HINTS]) {
        Treatment::Drop
    } else {
        Treatment::RunSolo
    }
}

pub(super) fn changes_layout(name: &str) -> bool {
    LAYOUTS.split_whitespace().any(|known| known == name)
}
