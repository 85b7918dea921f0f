//! A source as a program built it, from which the engine can build the same kernels later.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::headers::Headers;
use super::kernels::HIDDEN_EFFECTS;
use crate::device::Build;
use crate::engine::preprocess_for;
use crate::source::{Answers, File, ImageAccess, Input, KernelInfo, Options, ParamKind, parse, preprocess};
use crate::{Engine, Module, Source};

/// The text, the options and the headers of one call of `clBuildProgram`.
#[derive(Serialize, Deserialize)]
pub struct BuiltSource {
    text: Vec<u8>,
    options: String,
    /// The current folder at the time of the build.
    folder: PathBuf,
    headers: Headers,
    #[serde(skip)]
    digest: OnceLock<[u8; 32]>,
    #[serde(skip)]
    kernels: OnceLock<FxHashMap<String, Effects>>,
}

/// What the parser finds that a kernel does.
struct Effects {
    /// By parameter.
    usages: Vec<Usage>,
    are_hidden: bool,
}

/// What a command may do with a buffer or an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    /// It does not write.
    Reads,
    /// It does not read.
    Writes,
    /// It may do both.
    Updates,
}

impl BuiltSource {
    /// Copies the headers as they are now. It makes no OpenCL call.
    pub fn new(text: Vec<u8>, options: String) -> Self {
        let mut source = Self {
            text,
            options,
            folder: std::env::current_dir().unwrap_or_default(),
            headers: Headers::default(),
            digest: OnceLock::new(),
            kernels: OnceLock::new(),
        };
        if let Ok((input, _)) = source.input("source") {
            source.headers = Headers::read(&input);
        }
        source
    }

    /// The options as the program gave them.
    pub fn options(&self) -> &str {
        &self.options
    }

    /// It is equal for builds that give the same kernels.
    pub fn digest(&self) -> [u8; 32] {
        *self.digest.get_or_init(|| {
            let mut hasher = blake3::Hasher::new();
            for part in [self.options.as_bytes(), self.folder.as_os_str().as_encoded_bytes(), &self.text] {
                hasher.update(part).update(&[0]);
            }
            self.headers.hash_into(&mut hasher);
            hasher.finalize().into()
        })
    }

    /// The kernels that the program built. The error says why the engine cannot be sure to get the same.
    pub fn register(&self, engine: &Engine, name: &str) -> Result<Module, String> {
        let failed = |error: crate::Error| {
            format!("its source does not build again ({})", error.to_string().lines().next().unwrap_or_default())
        };
        let (input, options) = self.input(name)?;
        if let Some(option) = options.for_driver.iter().find(|option| option.starts_with("-i")) {
            return Err(format!("its build option `{option}` makes the driver read other files"));
        }
        if !self.driver_agrees_on_macros(engine, &options) {
            return Err("the driver has its own reading of the quotes or backslashes in its build options".into());
        }
        if self.headers.is_empty() {
            return engine
                .register(Source::of_bytes(self.text.clone()).name(name).option(&self.options))
                .map_err(failed);
        }
        let mut unknown = None;
        let mut load = |path: &_| self.headers.file(path).map_err(|why| unknown = Some(why)).ok().flatten();
        let preprocessed = preprocess_for(engine.heap().device(), &input, &options, &mut load).map_err(failed)?;
        if let Err(fault) = preprocessed.tokens {
            return Err(unknown.unwrap_or(format!("the preprocessor cannot follow its source ({})", fault.message)));
        }
        if !preprocessed.questions.is_empty() {
            return Err("its conditions depend too deeply on the driver's macros".into());
        }
        unknown.map_or(Ok(()), Err)?;
        let source = Source::of_bytes(preprocessed.flattened).name(name).option(options.for_driver.join(" "));
        engine.register(source).map_err(failed)
    }

    /// What a kernel does with one of its arguments. It needs no build, and takes the driver's macros to be undefined.
    pub fn usage(&self, kernel: &str, position: usize) -> Usage {
        self.effects(kernel).and_then(|effects| effects.usages.get(position)).copied().unwrap_or(Usage::Updates)
    }

    /// What [`has_hidden_effects`](super::has_hidden_effects) is likely to say, in the same way.
    pub fn has_hidden_effects(&self, kernel: &str) -> bool {
        self.effects(kernel).is_none_or(|effects| effects.are_hidden)
    }

    fn effects(&self, kernel: &str) -> Option<&Effects> {
        let effects = |kernel: &KernelInfo| Effects {
            usages: usages(kernel),
            are_hidden: kernel.uses.intersects(HIDDEN_EFFECTS),
        };
        let kernels = self.kernels.get_or_init(|| {
            let unit = self.input("source").ok().and_then(|(input, _)| {
                let mut load = |path: &_| self.headers.file(path).ok().flatten();
                parse(preprocess(&input, &Answers::default(), &mut load).tokens.ok()?, 8).ok()
            });
            unit.iter().flat_map(|unit| &unit.kernels).map(|kernel| (kernel.name.clone(), effects(kernel))).collect()
        });
        kernels.get(kernel)
    }

    fn input(&self, name: &str) -> Result<(Input, Options), String> {
        let mut options = Options::default();
        options.add(&self.options).map_err(|cause| format!("its build options are not understood ({cause})"))?;
        let files = vec![
            File::new("<defines>", None, options.definitions.as_bytes()),
            File::new(&format!("<{name}>"), Some(&self.folder), &self.text),
        ];
        let given = options.include_dirs.iter().map(|folder| self.folder.join(folder));
        Ok((Input { files, include_dirs: given.chain([self.folder.clone()]).collect() }, options))
    }

    /// Drivers keep or drop quotes and backslashes as they please, which changes the length of a macro's text.
    fn driver_agrees_on_macros(&self, engine: &Engine, options: &Options) -> bool {
        if options.macros.is_empty() || !self.options.contains(['"', '\'', '\\']) {
            return true;
        }
        let mut probe = String::from("#define UK_QUOTE(x) #x\n#define UK_LENGTH(x) sizeof(UK_QUOTE(x))\n");
        for (index, name) in options.macros.iter().enumerate() {
            let group = format!("__attribute__((reqd_work_group_size(UK_LENGTH(({name})), 1, 1)))");
            let _ = writeln!(probe, "{group} __kernel void uk_macro_{index}(void) {{}}");
        }
        let lengths = |definitions: &str, options: &str| {
            let (text, options) = (definitions.to_owned() + &probe, format!("-w {options}"));
            let build = Build { text: text.as_bytes(), options: &options, may_be_cached: true, needs_registers: false };
            let (kernels, _) = engine.heap().device().describe(build).ok()?;
            kernels.into_iter().map(|kernel| Some((kernel.name, kernel.required_group?))).collect::<Option<Vec<_>>>()
        };
        let theirs = lengths("", &self.options);
        theirs.is_some() && theirs == lengths(&options.definitions, &options.for_driver.join(" "))
    }
}

fn usages(kernel: &KernelInfo) -> Vec<Usage> {
    let indexing = &kernel.indexing;
    let is_never_read = |position: usize| {
        indexing.parameters.get(position).is_some_and(|used| used.lost_at.is_none())
            && indexing.accesses.iter().all(|access| access.parameter != position || access.is_write)
    };
    let usage = |(position, kind)| match kind {
        ParamKind::Pointer { is_written: true, .. } if is_never_read(position) => Usage::Writes,
        ParamKind::Pointer { is_written: true, .. } => Usage::Updates,
        ParamKind::Image(image) if image.access != ImageAccess::ReadOnly => Usage::Updates,
        _ => Usage::Reads,
    };
    kernel.params.iter().map(|param| param.kind).enumerate().map(usage).collect()
}
