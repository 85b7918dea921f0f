//! Runs the `uberkernel` program on files in a scratch folder.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::npy::Npy;
use super::watchdog::TIMEOUT;

/// Under the build folder, or the system's where this program was built on another machine.
fn scratch_root() -> PathBuf {
    let built_in = Path::new(env!("CARGO_TARGET_TMPDIR"));
    if built_in.is_dir() { built_in.into() } else { std::env::temp_dir() }
}

/// A path in the repository, whose root is the current folder.
pub fn in_repository(path: &str) -> String {
    std::path::absolute(path).unwrap().to_str().unwrap().into()
}

/// A scratch folder, in which the program runs.
pub struct Job {
    folder: TempDir,
}

impl Job {
    pub fn empty() -> Self {
        Self { folder: tempfile::tempdir_in(scratch_root()).unwrap() }
    }

    /// A folder with `job.json` in it.
    pub fn new(manifest: impl ToString) -> Self {
        let job = Self::empty();
        job.write("job.json", manifest.to_string());
        job
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let program = std::env::var("UBERKERNEL_BIN").unwrap_or(env!("CARGO_BIN_EXE_uberkernel").into());
        let mut command = Command::new(in_repository(&program));
        command.args(args).current_dir(self.folder.path()).env_remove("RUST_LOG");
        // To store a program, PoCL generates code for all its kernels, which costs more than the cache would save here.
        command.env("UBERKERNEL_CACHE", "off");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn call(&self, args: &[&str]) -> Ended {
        Ended::wait(self.command(args).spawn().unwrap())
    }

    /// The most bytes that a successful call was seen to hold.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self, args: &[&str]) -> usize {
        let child = self.command(args).spawn().unwrap();
        let status = format!("/proc/{}/status", child.id());
        let peak_so_far = move || -> Option<usize> {
            let text = fs::read_to_string(&status).ok()?;
            let kilobytes = text.split_once("VmHWM:")?.1.split_whitespace().next()?;
            std::thread::sleep(Duration::from_millis(1));
            Some(kilobytes.parse::<usize>().ok()? << 10)
        };
        let watcher = std::thread::spawn(move || std::iter::from_fn(peak_so_far).max());
        Ended::wait(child).text();
        watcher.join().unwrap().unwrap()
    }

    /// Runs `job.json` into `out`, and gives the report.
    #[track_caller]
    pub fn run(&self) -> Value {
        self.call(&["run", "job.json", "--out", "out", "--json"]).json()
    }

    pub fn output(&self, name: &str) -> Npy {
        Npy::parse(&self.read(&format!("out/{name}.npy")))
    }

    /// Checks that `job.json` is bad input, that the error has all these words, and that nothing is written.
    #[track_caller]
    pub fn refused(&self, words: &[&str]) -> String {
        let ended = self.call(&["run", "job.json", "--out", "refused"]);
        assert!(!self.path("refused").exists(), "{}", ended.stderr);
        ended.refusal(words)
    }
}

pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn wait(mut child: Child) -> Self {
        fn drain(pipe: Option<impl Read + Send + 'static>) -> std::thread::JoinHandle<String> {
            std::thread::spawn(move || {
                let mut bytes = Vec::new();
                pipe.map(|mut pipe| pipe.read_to_end(&mut bytes).unwrap());
                String::from_utf8_lossy(&bytes).into()
            })
        }
        let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
        let started = Instant::now();
        let status = loop {
            match child.try_wait().unwrap() {
                Some(status) => break status.code(),
                None if started.elapsed() < TIMEOUT => std::thread::sleep(Duration::from_millis(5)),
                None => {
                    child.kill().unwrap();
                    child.wait().unwrap();
                    panic!("no result after {TIMEOUT:?}");
                }
            }
        };
        let ended = Self { status, stdout: stdout.join().unwrap(), stderr: stderr.join().unwrap() };
        // Oclgrind reports a race or a bad access on standard error, and leaves the exit status alone.
        for alarm in ["panicked", "data race", "\tKernel: ", "Oclgrind - ", "OCLGRIND FATAL", "divergence detected"] {
            assert!(!ended.stderr.contains(alarm), "{}", ended.stderr);
        }
        ended
    }

    /// Standard output, of a run that must have succeeded.
    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// Standard error, of a run that must have been refused with all these words.
    #[track_caller]
    pub fn refusal(self, words: &[&str]) -> String {
        assert_eq!(self.status, Some(2), "wanted {words:?}: {}{}", self.stdout, self.stderr);
        assert_contains(&self.stderr, words);
        self.stderr
    }
}

#[track_caller]
pub fn assert_contains(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

/// Small kernels that many tests share, so that the driver builds them once.
pub const KERNELS: &str = "
kernel void set(global int *out, int value) { out[get_global_id(0)] = value; }
kernel void add(global const int *from, global int *to, int amount) {
    to[get_global_id(0)] = from[get_global_id(0)] + amount;
}
kernel void keep(global float *out, float value) { out[0] = value; }
";

/// A manifest whose one source, `k`, is [`KERNELS`].
pub fn manifest(buffers: Value, tasks: Value) -> Value {
    serde_json::json!({"sources": {"k": {"code": KERNELS}}, "buffers": buffers, "tasks": tasks})
}
