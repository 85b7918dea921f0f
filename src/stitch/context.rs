//! Every value that the templates of an uber-kernel can read.

use serde::Serialize;

use super::images::Handle;
use crate::work::Delay;

#[derive(Serialize)]
pub(super) struct Program {
    pub entry: &'static str,
    /// The entry's, as declarations.
    pub parameters: Vec<String>,
    pub sources: Vec<Source>,
    pub cooperative: Vec<Case>,
    pub free: Vec<Case>,
    pub fused_kernels: Vec<FusedKernel>,
    pub has_paced_kernels: bool,
    pub has_chains: bool,
    pub defers_stores: bool,
    pub has_constant_ranges: bool,
    pub images: Vec<Handle>,
    pub has_images: bool,
    pub has_pool: bool,
    pub has_constants: bool,
    #[serde(flatten)]
    pub table: Table,
    #[serde(flatten)]
    pub style: Style,
    #[serde(flatten)]
    pub counters: Option<Counters>,
    #[serde(flatten)]
    pub links: Option<Links>,
    #[serde(flatten)]
    pub grids: Option<Grids>,
    #[serde(flatten)]
    pub compiled: Option<Compiled>,
}

#[derive(Serialize)]
pub(super) struct Counters {
    pub counter_words: usize,
    /// `None` where links are off.
    pub atomics: Option<&'static str>,
    pub delay: Option<Delay>,
    /// How often the first worker looks for the others, before it goes on without them.
    pub discovery_polls: u32,
}

#[derive(Serialize)]
pub(super) struct Grids {
    pub grid_fields: Vec<Field>,
    pub op_fields: Vec<Field>,
    pub max_depth: usize,
    /// The room for a copy of a grid's part of the table, or 0 if it is read in place.
    pub grid_copy_words: usize,
}

#[derive(Serialize)]
pub(super) struct Compiled {
    pub group: u32,
    pub workers: u32,
    /// By case.
    pub calls: Vec<Case>,
    pub deferring: Vec<Deferring>,
    pub lines: Vec<Line>,
    /// A worker's own band has code apart from the loop over missing workers' bands, so its indices are worked out only once.
    pub peels_own_band: bool,
    /// The room in local memory for the fixed part of the table, and for the next rounds.
    pub fixed_words: usize,
    pub window_words: usize,
    /// How many work-items each wait for a neighbour.
    pub pollers: u32,
}

/// The copy of a case that leaves its stores in a private struct.
#[derive(Clone, Serialize)]
pub(super) struct Deferring {
    pub case: usize,
    pub call: String,
    pub stores: Vec<DeferredStore>,
}

#[derive(Clone, Serialize)]
pub(super) struct DeferredStore {
    pub element: String,
    pub reads_first: bool,
}

/// A step, or the start or the end of a block. `at` is the position of its operand, and `depth` counts the loops round it.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Line {
    Step(CompiledStep),
    /// With the words of one round.
    Rounds {
        at: usize,
        words: usize,
    },
    EndRounds,
    When {
        test: FlagTest,
    },
    EndWhen,
    Loop {
        depth: usize,
    },
    EndRound {
        at: usize,
        depth: usize,
        test: Option<FlagTest>,
    },
    EndLoop {
        at: usize,
        depth: usize,
    },
}

#[derive(Serialize)]
pub(super) struct CompiledStep {
    /// An expression.
    pub at: String,
    pub wait: Wait,
    pub call: usize,
    pub is_cooperative: bool,
    /// As `UK_SET_RANGE` takes it.
    pub range: String,
    /// The items or the work-groups of one worker, and of all.
    pub band: u64,
    pub count: u64,
    /// For a free step: the items of one work-item, and whether some have fewer.
    pub turns: u64,
    pub is_padded: bool,
    /// With how many of those items a work-item runs before it stores.
    pub deferring: Option<Deferring>,
    pub turns_at_once: u64,
}

#[derive(Serialize)]
pub(super) struct FlagTest {
    pub at: usize,
    pub wait: Wait,
    pub bytes: u64,
    pub stops_if_zero: bool,
}

/// Its two halves, as statements.
#[derive(Serialize)]
pub(super) struct Wait {
    pub arrive: String,
    pub wait: String,
}

#[derive(Serialize)]
pub(super) struct Links {
    pub link_fields: Vec<Field>,
    /// How much of a record a group copies to local memory before it waits; 0 if it reads the table itself.
    pub copied_words: usize,
    /// Some case must count its items out, since they may end at different barriers.
    pub counts_leavers: bool,
}

/// How to read the table.
#[derive(Serialize)]
pub(super) struct Table {
    /// 0 if it is in a buffer.
    pub inline_words: usize,
    pub fields: Vec<Field>,
    /// The numbers of the buffer slots.
    pub slots: Vec<u32>,
    pub has_few_slots: bool,
    /// Of any one case.
    pub most_pointers: usize,
    pub packed: String,
    pub chained: String,
    /// `None` if no task can have that flag.
    pub by_columns: Option<String>,
    pub null_slot: String,
    pub null_constant: String,
}

#[derive(Serialize)]
pub(super) struct Field {
    pub name: &'static str,
    pub at: usize,
}

/// What the mode and the device ask of the code.
#[derive(Serialize)]
pub(super) struct Style {
    pub warp: u32,
    pub loops_over_items: bool,
    pub marks_cases: bool,
    pub spare_items_may_exit: bool,
    /// A physical group may stand in for several groups of a cooperative task, one after another.
    pub walks_groups: bool,
    pub prefetches_records: bool,
    /// A linked task waits within its case, once it has worked out its arguments and ids.
    pub waits_in_cases: bool,
}

#[derive(Serialize)]
pub(super) struct Source {
    pub name: String,
    pub text: String,
    pub sets_contraction: bool,
}

#[derive(Serialize)]
pub(super) struct Case {
    pub number: usize,
    pub title: String,
    pub arguments: Vec<Argument>,
    /// The length of its record.
    pub words: usize,
    /// Empty where there is a fused kernel.
    pub call: String,
    pub fused_kernel: Option<FusedKernel>,
    pub may_leave_barriers: bool,
    /// The layout gives each work-item one item of it, so it needs no loop.
    pub takes_one_item: bool,
}

/// What stands in the place of a case's call, for a chain that holds temporaries.
#[derive(Clone, Serialize)]
pub(super) struct FusedKernel {
    pub number: usize,
    pub held: Vec<Held>,
    pub steps: Vec<Step>,
    pub goes_by_rounds: bool,
    pub is_paced: bool,
}

#[derive(Clone, Serialize)]
pub(super) struct Held {
    pub is_kept: bool,
    pub scalar: &'static str,
    pub len: usize,
    pub alignment: usize,
}

#[derive(Clone, Serialize)]
pub(super) struct Step {
    pub call: String,
    /// Statements that do to what it has written what a store and a load would.
    pub stores: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Argument {
    pub name: String,
    /// The user's name for it.
    pub of: String,
    #[serde(flatten)]
    pub kind: ArgumentKind,
}

/// `at` and `words` are positions in the record.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(super) enum ArgumentKind {
    Global { pointer: usize },
    Constant { at: usize },
    Local { at: usize },
    Image { at: usize, handle: String },
    Value { words: Vec<usize>, spelling: String, size: usize, is_struct: bool },
}
