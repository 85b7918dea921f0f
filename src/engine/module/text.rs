//! What registering learnt of a source. Unless it is opaque, it holds nothing of any context.

use std::path::PathBuf;
use std::sync::Arc;

use crate::device::{Build, KernelFacts, Program};
use crate::source::{KernelInfo, Unit};
use crate::work::Profile;

pub(super) struct Text {
    pub name: String,
    /// The user's own text, with its includes in place.
    pub flattened: Vec<u8>,
    /// Every file that was read for it.
    #[cfg_attr(not(feature = "manifest"), expect(dead_code))]
    pub files: Vec<PathBuf>,
    pub own_options: String,
    /// Of the text and its options, or for an opaque one of its kernel's name. It is the same in every process.
    pub digest: blake3::Hash,
    pub stitch_options: String,
    /// No include was left for the driver to read.
    pub is_whole: bool,
    pub allows_uneven_groups: bool,
    /// `None` if it can join any.
    pub family: Option<u64>,
    /// An uber-kernel may hold its functions more than once.
    pub can_be_copied: bool,
    /// `None` if the front end could not follow it.
    pub unit: Option<Unit>,
    pub kernels: Vec<KernelText>,
    pub opaque: Option<Opaque>,
}

/// What runs in place of a kernel built from the module's text.
pub(super) enum Opaque {
    Program(Program),
    /// The text is that of an empty kernel, which is never launched.
    DriverCommand,
}

/// One kernel, by the front end's account and by the driver's.
pub(super) struct KernelText {
    pub info: Arc<KernelInfo>,
    pub facts: KernelFacts,
}

impl Text {
    pub fn build(&self, profile: &Profile) -> Build<'_> {
        // A kernel that no task uses must not hold up those that do.
        let is_quick = matches!(&self.kernels[..], [only] if !only.info.uses.is_cooperative());
        let may_be_cached = self.is_whole && (is_quick || !profile.binary_compiles_all);
        Build { text: &self.flattened, options: &self.own_options, may_be_cached, needs_registers: true }
    }
}

impl KernelText {
    /// The largest group that we would choose for the kernel: the driver's limit misses private arrays.
    pub fn safe_group(&self, profile: &Profile) -> u32 {
        profile.group_by_stack(self.info.private_bytes).min(self.facts.max_group)
    }
}
