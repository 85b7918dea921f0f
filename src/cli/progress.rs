//! One line on a terminal that says what is taking so long. Anywhere else, only the log says it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use log::{LevelFilter, Log, Metadata, Record};

use crate::manifest::printable;

/// The library logs the start and the end of each build to this target.
const BUILDS: &str = "uberkernel::build";
const TICK: Duration = Duration::from_millis(100);

/// The line of the stage that is going on.
static LINE: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn line() -> MutexGuard<'static, Option<ProgressBar>> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A part of a command's work. Its line is cleared when it is dropped.
pub struct Stage(ProgressBar);

impl Stage {
    pub fn begin(what: String) -> Self {
        log::info!("{what}");
        let bar = ProgressBar::with_draw_target(None, terminal())
            .with_style(style(""))
            .with_prefix(printable(&what).into_owned());
        if !bar.is_hidden() {
            bar.tick();
            bar.enable_steady_tick(TICK);
        }
        *line() = Some(bar.clone());
        Self(bar)
    }

    pub fn advance(&self, done: usize, total: usize, what: String) {
        if self.0.length().is_none() {
            self.0.set_style(style("{bar:20} {pos}/{len} "));
        }
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
        self.0.set_message(printable(&what).into_owned());
    }

    /// Ends the thread that redraws the line, which could disturb a timing.
    pub fn stop_ticking(&self) {
        self.0.disable_steady_tick();
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        line().take();
        self.stop_ticking();
        self.0.finish_and_clear();
    }
}

pub fn during<T>(what: String, work: impl FnOnce() -> T) -> T {
    let _stage = Stage::begin(what);
    work()
}

/// Takes the line away while something else is printed.
pub fn aside<T>(print: impl FnOnce() -> T) -> T {
    let bar = line().clone();
    match bar {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

fn style(count: &str) -> ProgressStyle {
    ProgressStyle::with_template(&format!("{{spinner}} {{prefix}} [{{elapsed}}] {count}{{wide_msg}}"))
        .unwrap_or_else(|_| ProgressStyle::default_spinner())
}

/// With a descriptor of its own, which stays on the terminal while a driver's words are held back.
#[cfg(unix)]
fn terminal() -> ProgressDrawTarget {
    use std::os::fd::AsFd;
    const REDRAWS_A_SECOND: u8 = 20;
    let copy = || std::io::stderr().as_fd().try_clone_to_owned().ok().map(std::fs::File::from);
    copy().zip(copy()).map_or_else(ProgressDrawTarget::hidden, |(read, write)| {
        ProgressDrawTarget::term(::console::Term::read_write_pair(read, write), REDRAWS_A_SECOND)
    })
}

#[cfg(not(unix))]
fn terminal() -> ProgressDrawTarget {
    ProgressDrawTarget::stderr()
}

/// Shows the library's builds on the line, and keeps the log from writing over it.
struct Logger(env_logger::Logger);

pub fn log_through(logger: env_logger::Logger) {
    let level = logger.filter().max(LevelFilter::Info);
    if log::set_boxed_logger(Box::new(Logger(logger))).is_ok() {
        log::set_max_level(level);
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target() == BUILDS || self.0.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        let message = || printable(&record.args().to_string()).into_owned();
        if let Some(bar) = line().as_ref().filter(|_| record.target() == BUILDS) {
            bar.set_message(message());
        }
        if self.0.matches(record) {
            let metadata = record.metadata().clone();
            aside(|| self.0.log(&Record::builder().metadata(metadata).args(format_args!("{}", message())).build()));
        }
    }

    fn flush(&self) {
        self.0.flush();
    }
}
