//! From a source to a module. The driver compiles the user's own text first, and has the last word
//! on what is valid: whatever our front end cannot follow still runs, solo.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::compile_error;
use super::kernel::Module;
use super::sharing::family;
use super::source::{self, Source};
use super::text::{KernelText, Text};
use crate::device::{Build, BuildError, Device, KernelFacts};
use crate::engine::announce;
use crate::engine::memory::Heap;
use crate::error::{Error, Mistake, Result};
use crate::source::{
    Answers, File, Input, KernelInfo, Options, ParamKind, Preprocessed, Unit, Uses, parse, preprocess, probe_text,
    read_probe,
};
use crate::stitch::CONSTANT_AXES;
use crate::work::Profile;

/// Each round can open one more level of nested `#if`.
const MAX_PROBE_ROUNDS: usize = 64;

/// Why the front end's reading of a source cannot be used.
#[derive(Debug, thiserror::Error)]
enum Unread {
    #[error("it is C++ for OpenCL")]
    Cpp,
    #[error("its conditions depend too deeply on the driver's macros")]
    OpenQuestions,
    #[error("the parser cannot follow its source ({0})")]
    Syntax(String),
    #[error("the driver finds other kernels in its source than the parser does")]
    Disagreement,
}

pub(crate) fn register(heap: &Arc<Heap>, source: &Source) -> Result<Module> {
    let (device, profile) = (heap.device(), heap.profile());
    let (name, input, options) = source.load()?;
    let stitch_options = without_warnings(&options);
    let mut on_disk = FxHashMap::default();
    let mut load = |path: &Path| {
        let read = || path.is_file().then(|| source::read(path).ok()).flatten();
        on_disk.entry(path.to_owned()).or_insert_with(read).clone()
    };
    let Preprocessed { tokens, mut flattened, files, questions } = preprocess_for(device, &input, &options, &mut load)?;
    if profile.needs_constant_axes && memchr::memmem::find(&flattened, b"get_group_id").is_some() {
        flattened = [CONSTANT_AXES, &flattened].concat();
    }
    let is_whole = tokens.is_ok() && questions.is_empty();
    let unit = match tokens.and_then(|tokens| parse(tokens, profile.pointer_bytes)) {
        Err(fault) if fault.is_limit => return Err(Mistake::FrontEnd(fault.message).into()),
        _ if options.standard().is_some_and(|standard| standard.contains("++")) => Err(Unread::Cpp),
        _ if !questions.is_empty() => Err(Unread::OpenQuestions),
        unit => unit.map_err(|fault| Unread::Syntax(fault.message)),
    };

    let keeps_warnings = options.for_driver.iter().any(|option| option == "-Werror");
    let mut own_options = if keeps_warnings { options.for_driver.join(" ") } else { stitch_options.clone() };
    if !is_whole {
        own_options += &include_options(&input);
    }
    let build = Build { text: &flattened, options: &own_options, may_be_cached: is_whole, needs_registers: true };
    let described = announce::building(format_args!("the source `{name}`"), || device.describe(build));
    let (facts, program) = described.map_err(|error| match error {
        BuildError::Rejected(log) => Error::Compile(compile_error::render(&name, &log, &files, &flattened, profile)),
        BuildError::Failed(error) => error,
    })?;
    let (kernels, unit) = match unit.and_then(|unit| Ok((agree(&unit, &facts, profile)?, unit))) {
        Ok((kernels, unit)) => (kernels, Some(unit)),
        Err(reason) => {
            log::info!("the kernels of {name} run solo: {reason}");
            // Asked for only now, since one driver's assembler then fails on a kernel with no parameters.
            let with_signatures = Build { options: &format!("{own_options} -cl-kernel-arg-info"), ..build };
            let facts = device.describe(with_signatures).map_or(facts, |(facts, _)| facts);
            (facts.into_iter().map(|facts| by_driver(facts, &reason, profile)).collect(), None)
        }
    };

    let is_modern = options.standard().is_some_and(|standard| !standard.starts_with("CL1"));
    let asks_for_even_groups = stitch_options.contains("-cl-uniform-work-group-size");
    let text = Text {
        family: (!source.suits_any_options).then(|| family(&options, &stitch_options, unit.as_ref())),
        can_be_copied: unit.as_ref().is_some_and(|unit| !unit.leaks()),
        allows_uneven_groups: is_modern && !asks_for_even_groups && profile.allows_uneven_groups,
        files: files.into_iter().filter_map(|file| file.identity).collect(),
        name,
        digest: blake3::Hasher::new().update(&flattened).update(own_options.as_bytes()).finalize(),
        flattened,
        own_options,
        stitch_options,
        is_whole,
        unit,
        kernels,
        opaque: None,
    };
    Ok(Module::new(heap, Arc::new(text), program))
}

/// Some drivers print warnings to the terminal themselves, and the library never prints.
fn without_warnings(options: &Options) -> String {
    let others = options.for_driver.iter().filter(|option| !matches!(option.as_str(), "-w" | "-Werror"));
    others.fold("-w".to_owned(), |all, option| all + " " + option)
}

/// Preprocesses, and asks the driver for the macros that only it knows.
pub(crate) fn preprocess_for(
    device: &Device,
    input: &Input,
    options: &Options,
    load: &mut dyn FnMut(&Path) -> Option<File>,
) -> Result<Preprocessed> {
    let mut answers = Answers::default();
    let mut result = preprocess(input, &answers, load);
    for _ in 0..MAX_PROBE_ROUNDS {
        if result.questions.is_empty() {
            break;
        }
        ask(device, &result.questions, &without_warnings(options), &mut answers)?;
        result = preprocess(input, &answers, load);
    }
    Ok(result)
}

/// One question with no number for an answer fails the whole probe, so a failed one is halved.
fn ask(device: &Device, questions: &[String], options: &str, answers: &mut Answers) -> Result<()> {
    let text = probe_text(questions);
    match device.describe(Build { text: text.as_bytes(), options, may_be_cached: true, needs_registers: false }) {
        Ok((kernels, _)) => {
            let found = read_probe(questions.len(), kernels.iter().map(|kernel| kernel.name.as_str()));
            answers.extend(questions.iter().cloned().zip(found.into_iter().map(Some)));
        }
        Err(BuildError::Rejected(_)) if questions.len() == 1 => drop(answers.insert(questions[0].clone(), None)),
        Err(BuildError::Rejected(_)) => {
            for half in questions.chunks(questions.len().div_ceil(2)) {
                ask(device, half, options, answers)?;
            }
        }
        Err(BuildError::Failed(error)) => return Err(error),
    }
    Ok(())
}

/// For the includes that we did not reach. A folder whose name would split into several options is left out.
fn include_options(input: &Input) -> String {
    let folders = input.files.iter().filter_map(|file| file.folder.as_ref()).chain(&input.include_dirs);
    let absolute = folders
        .filter_map(|folder| Path::new(".").join(folder).canonicalize().ok()?.into_os_string().into_string().ok());
    absolute
        .filter(|folder| !folder.contains(|c: char| c.is_whitespace() || c == '"' || c == '\''))
        .fold(String::new(), |all, folder| all + " -I " + &folder)
}

/// A driver that renames built-in functions with macros also renames the kernels that have their names.
fn own_name<'a>(facts: &'a KernelFacts, profile: &Profile) -> &'a str {
    profile.renamed_kernel_prefix.and_then(|prefix| facts.name.strip_prefix(prefix)).unwrap_or(&facts.name)
}

/// Pairs our kernels with the driver's. If the two differ at all, our reading is not to be trusted.
fn agree(unit: &Unit, facts: &[KernelFacts], profile: &Profile) -> Result<Vec<KernelText>, Unread> {
    let by_name: FxHashMap<&str, &KernelFacts> =
        facts.iter().flat_map(|facts| [(own_name(facts, profile), facts), (&facts.name, facts)]).collect();
    let pair = |kernel: &KernelInfo| {
        let facts = *by_name.get(kernel.name.as_str())?;
        let is_same = facts.param_count() == kernel.params.len()
            && kernel.params.iter().zip(facts.params()).all(|(ours, its)| may_be_same(ours.kind, its.kind));
        is_same.then(|| KernelText { info: Arc::new(kernel.clone()), facts: facts.clone() })
    };
    let pairs: Option<Vec<_>> = unit.kernels.iter().map(pair).collect();
    pairs.filter(|pairs| pairs.len() == facts.len()).ok_or(Unread::Disagreement)
}

/// The driver's account does not see through typedefs, but it does know each pointer's address space.
fn may_be_same(ours: ParamKind, drivers: ParamKind) -> bool {
    match (ours, drivers) {
        (ParamKind::Pointer { space: ours, .. }, ParamKind::Pointer { space, .. }) => ours == space,
        (ParamKind::Value(_), ParamKind::Pointer { .. }) => false,
        _ => true,
    }
}

/// The worst that a kernel with this signature could do.
fn by_driver(facts: KernelFacts, reason: &Unread, profile: &Profile) -> KernelText {
    let info = KernelInfo::unread(own_name(&facts, profile), facts.params(), Uses::UNKNOWN, reason.to_string());
    KernelText { info: Arc::new(info), facts }
}
