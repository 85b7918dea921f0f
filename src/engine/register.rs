//! From a source to a module. The driver compiles the user's own text first, and has the last word
//! on what is valid: whatever our front end cannot follow still runs, solo.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::module::{Module, Text};
use super::{Engine, Source, compile_error};
use crate::device::{Build, KernelFacts};
use crate::source::{
    Answers, Input, KernelInfo, Options, ParamKind, Preprocessed, Unit, Uses, parse, preprocess, probe_text, read_probe,
};
use crate::{Error, Result};

/// Each round can open one more level of nested `#if`.
const MAX_PROBE_ROUNDS: usize = 64;

impl Engine {
    /// Reads and compiles a source. A compile error comes back from here, at the user's own file and line.
    pub fn register(&self, source: Source) -> Result<Module> {
        let (name, input, options) = source.load()?;
        let device = &self.session.device;
        // Some drivers print warnings to the terminal themselves, and the library never prints.
        let stitch_options = options
            .for_driver
            .iter()
            .filter(|option| !matches!(option.as_str(), "-w" | "-Werror"))
            .fold("-w".to_owned(), |all, option| all + " " + option);
        let Preprocessed { tokens, flattened, files, questions } = self.preprocess(&input, &stitch_options)?;
        let flattened =
            match device.profile.needs_constant_axes && memchr::memmem::find(&flattened, b"get_group_id").is_some() {
                true => [include_bytes!("../../templates/constant_axes.cl").as_slice(), &flattened].concat(),
                false => flattened,
            };
        let is_whole = tokens.is_ok() && questions.is_empty();
        let unit = match tokens.and_then(|tokens| parse(tokens, device.profile.pointer_bytes)) {
            Err(fault) if fault.is_limit => return Err(Error::Input(fault.message)),
            _ if options.standard().is_some_and(|standard| standard.contains("++")) => {
                Err("it is C++ for OpenCL".to_owned())
            }
            _ if !questions.is_empty() => Err("its conditions depend too deeply on the driver's macros".to_owned()),
            unit => unit.map_err(|fault| format!("the parser cannot follow its source ({})", fault.message)),
        };
        let mut own_options = if options.for_driver.iter().any(|option| option == "-Werror") {
            options.for_driver.join(" ")
        } else {
            stitch_options.clone()
        };
        if !is_whole {
            own_options += &include_options(&input);
        }
        let describe = |options: &str| {
            device.describe(Build { text: &flattened, options, may_be_cached: is_whole, needs_registers: true })
        };
        let (facts, program) = describe(&own_options).map_err(|error| match error {
            Error::Compile(log) => Error::Compile(compile_error::render(&name, &log, &files, &flattened)),
            other => other,
        })?;
        let (unit, kernels) = match unit.and_then(|unit| Ok((agree(&unit, &facts)?, unit))) {
            Ok((kernels, unit)) => (Some(unit), kernels),
            Err(reason) => {
                log::info!("the kernels of {name} run solo: {reason}");
                // Asked for only now, since NVIDIA's assembler then fails on a kernel with no parameters.
                let facts = describe(&format!("{own_options} -cl-kernel-arg-info")).map_or(facts, |(facts, _)| facts);
                (None, facts.into_iter().map(|facts| (by_driver(&facts, &reason), facts)).collect())
            }
        };
        let is_modern = options.standard().is_some_and(|standard| !standard.starts_with("CL1"));
        let text = Text {
            family: family(&options, &stitch_options, unit.as_ref()),
            allows_uneven_groups: is_modern
                && !stitch_options.contains("-cl-uniform-work-group-size")
                && device.allows_uneven_groups(),
            name,
            flattened,
            own_options,
            stitch_options,
            is_whole,
            unit,
            kernels,
        };
        Ok(Module::new(&self.session, Arc::new(text), program))
    }

    fn preprocess(&self, input: &Input, options: &str) -> Result<Preprocessed> {
        let (mut answers, mut files) = (Answers::default(), FxHashMap::default());
        let mut load = |path: &Path| {
            files
                .entry(path.to_owned())
                .or_insert_with(|| path.is_file().then(|| super::source::read(path).ok()).flatten())
                .clone()
        };
        let mut result = preprocess(input, &answers, &mut load);
        for _ in 0..MAX_PROBE_ROUNDS {
            if result.questions.is_empty() {
                break;
            }
            self.ask(&result.questions, options, &mut answers)?;
            result = preprocess(input, &answers, &mut load);
        }
        Ok(result)
    }

    /// One question with no number for an answer fails the whole probe, so a failed one is halved.
    fn ask(&self, questions: &[String], options: &str, answers: &mut Answers) -> Result<()> {
        let text = probe_text(questions);
        match self.session.device.describe(Build {
            text: text.as_bytes(),
            options,
            may_be_cached: true,
            needs_registers: false,
        }) {
            Ok((kernels, _)) => {
                let found = read_probe(questions.len(), kernels.iter().map(|kernel| kernel.name.as_str()));
                answers.extend(questions.iter().cloned().zip(found.into_iter().map(Some)));
            }
            Err(Error::Compile(_)) if questions.len() == 1 => drop(answers.insert(questions[0].clone(), None)),
            Err(Error::Compile(_)) => {
                questions.chunks(questions.len().div_ceil(2)).try_for_each(|half| self.ask(half, options, answers))?
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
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

/// PoCL renames built-in functions with macros, and so also the kernels that have their names.
fn own_name(facts: &KernelFacts) -> &str {
    facts.name.strip_prefix("_cl_").unwrap_or(&facts.name)
}

/// Pairs our kernels with the driver's. If the two differ at all, our reading is not to be trusted.
fn agree(unit: &Unit, facts: &[KernelFacts]) -> Result<Vec<(KernelInfo, KernelFacts)>, String> {
    let by_name: FxHashMap<&str, &KernelFacts> =
        facts.iter().flat_map(|facts| [(own_name(facts), facts), (&facts.name, facts)]).collect();
    let pair = |kernel: &KernelInfo| {
        by_name
            .get(kernel.name.as_str())
            .filter(|facts| facts.param_count() == kernel.params.len())
            .filter(|facts| {
                kernel.params.iter().zip(facts.params()).all(|(ours, its)| may_be_same(ours.kind, its.kind))
            })
            .map(|&facts| (kernel.clone(), facts.clone()))
    };
    let pairs = unit.kernels.iter().map(pair).collect::<Option<Vec<_>>>().filter(|pairs| pairs.len() == facts.len());
    pairs.ok_or_else(|| "the driver finds other kernels in its source than the parser does".to_owned())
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
fn by_driver(facts: &KernelFacts, reason: &str) -> KernelInfo {
    KernelInfo {
        name: own_name(facts).to_owned(),
        params: facts.params(),
        uses: Uses::UNKNOWN,
        obstacle: Some(reason.to_owned()),
        entity: None,
        local_bytes: 0,
        private_bytes: 0,
        constant_bytes: 0,
    }
}

/// Equal for sources that can share a program without changing each other's meaning.
fn family(options: &Options, stitch_options: &str, unit: Option<&Unit>) -> u64 {
    let mut hasher = DefaultHasher::new();
    stitch_options.hash(&mut hasher);
    if let Some(unit) = unit {
        // Before 1.2, enabling an extension changes the type of literals.
        if matches!(options.standard(), Some("CL1.0" | "CL1.1")) {
            unit.lasting_pragmas
                .iter()
                .for_each(|&pragma| unit.tokens.text(unit.tokens.list[pragma]).hash(&mut hasher));
        }
        // Not even a second copy of the same text may follow one that leaks.
        unit.leaks().then(|| RandomState::new().hash_one(())).hash(&mut hasher);
    }
    hasher.finish()
}
