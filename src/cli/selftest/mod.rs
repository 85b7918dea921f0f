//! `uberkernel selftest`. Each of the `checks` runs its `work` in a child process, so that a hang or a crash is a finding.

mod checks;
mod work;

use std::fmt;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;

use self::checks::{Check, Outcome};
use super::args::{Options, Selftest};
use super::commands::{builder, describe_device};
use super::console::{Console, counted};
use super::progress::Stage;
use super::status::Status;
use crate::{DeviceInfo, Error, Result};

#[derive(Serialize)]
struct Report {
    version: &'static str,
    system: String,
    device: DeviceInfo,
    passed: bool,
    checks: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    name: String,
    /// The engine counts on it.
    required: bool,
    #[serde(flatten)]
    outcome: Outcome,
    seconds: f32,
}

impl Finding {
    fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed(_))
    }
}

pub fn selftest(args: &Selftest, options: &Options, console: &mut Console) -> Result<Status> {
    let (builder, mut checks) = (builder(options)?, checks::all());
    checks.retain(|check| args.only.as_ref().is_none_or(|part| check.name.contains(part)));
    let Some(first) = checks.first() else {
        let names = Vec::from_iter(checks::all().into_iter().map(|check| check.name)).join(", ");
        return Err(Error::Input(format!("no check has such a name; they are: {names}")));
    };
    if args.in_this_process {
        let outcome = first.run(&builder).unwrap_or_else(|error| Outcome::Failed(error.to_string()));
        return console.result(&outcome, String::new).map(|()| Status::Success);
    }
    let (engine, stage) = (builder.build()?, Stage::begin("testing the device".into()));
    let (device, mut findings) = (engine.device().clone(), Vec::new());
    for check in &checks {
        stage.advance(findings.len(), checks.len(), check.name.clone());
        let (start, limit) = (Instant::now(), Duration::from_secs(args.time_limit));
        let outcome = in_child(check, &device, options, limit)
            .map_err(|cause| Error::Input(format!("a check cannot be started as a process of its own: {cause}")))?;
        let (name, seconds) = (check.name.clone(), start.elapsed().as_secs_f32());
        findings.push(Finding { name, required: check.is_required(&engine), outcome, seconds });
    }
    drop(stage);
    let report = Report {
        version: env!("CARGO_PKG_VERSION"),
        system: format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH),
        device,
        passed: !findings.iter().any(|finding| finding.required && finding.has_failed()),
        checks: findings,
    };
    console.result(&report, || &report)?;
    Ok(if report.passed { Status::Success } else { Status::Failure })
}

fn in_child(check: &Check, device: &DeviceInfo, options: &Options, limit: Duration) -> std::io::Result<Outcome> {
    let mut command = match options.host.command.split_first() {
        Some((program, words)) => {
            let mut command = Command::new(program);
            command.args(words);
            command
        }
        None => Command::new(std::env::current_exe()?),
    };
    let (mut output, mut log) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.args([
        "selftest",
        "--in-this-process",
        "--json",
        "--only",
        &check.name,
        "--device",
        &device.index.to_string(),
    ]);
    command.args(options.warp.map(|warp| format!("--warp={warp}")));
    let mut child = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if start.elapsed() > limit {
            // A process that is stuck in a driver may never end, so it is not waited for.
            return child.kill().map(|()| Outcome::Failed(format!("it had not ended after {} s", limit.as_secs())));
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    output.rewind()?;
    let mut said = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut said))?;
    let last_words = String::from_utf8_lossy(&said).lines().last().map(|line| format!(": {line}")).unwrap_or_default();
    let outcome = serde_json::from_reader(output).ok().filter(|_| status.success());
    Ok(outcome.unwrap_or_else(|| Outcome::Failed(format!("its process ended with {status}{last_words}"))))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "uberkernel {}, {}\n{}", self.version, self.system, describe_device(&self.device))?;
        for Finding { name, required, outcome, seconds } in &self.checks {
            let (verdict, why) = match outcome {
                Outcome::Passed => ("ok", ""),
                Outcome::Failed(why) => (if *required { "FAILED" } else { "unfit" }, &**why),
                Outcome::NotApplicable(why) => ("n/a", &**why),
            };
            writeln!(f, "{}", format!("{verdict:8}{name:32}{seconds:5.1} s  {why}").trim_end())?;
        }
        let failed = self.checks.iter().filter(|finding| finding.required && finding.has_failed()).count();
        let optional = Vec::from_iter(self.checks.iter().filter(|finding| !finding.required));
        match failed {
            0 => writeln!(f, "\nThe device does all that uberkernel counts on.")?,
            _ => writeln!(f, "\n{} failed. Please paste this into a bug report.", counted(failed, "check", "checks"))?,
        }
        match optional.iter().all(|finding| matches!(finding.outcome, Outcome::Passed)) {
            _ if optional.is_empty() => Ok(()),
            true => {
                writeln!(f, "Links are off on this device, but passed their checks. UBERKERNEL_LINKS=on turns them on.")
            }
            false => writeln!(f, "Links are off on this device, and should stay off."),
        }
    }
}
