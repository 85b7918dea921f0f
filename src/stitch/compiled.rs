//! The words of the table that a compiled loop reads, and its statements as the templates take them.
//!
//! A launch's words start with the length of their *fixed part*, which has the operands of the statements in order. After that
//! come the arguments of each loop's rounds. A step's are a word that is 0 if it is left out, and its record without the header.

use super::context::{self, Line};
use super::encoder::Encoder;
use super::record::{HEADER_WORDS, RecordLayout};
use super::render::CaseSource;
use crate::error::{Invariant, Result};
use crate::schedule::{Compiled, NEAR_WORDS, Operand, Stitched};
use crate::source::KernelInfo;
use crate::work::{CompiledLoop, FlagTest, Id, Profile, Statement, Step, Task, Wait};

/// Those of a flag's pointer, of a loop's most rounds and number, or of the position and the number of some rounds.
const OPERAND_WORDS: usize = 2;
/// One lets workers join, and one counts their arrivals. Each worker has one more, for its neighbours.
const SHARED_COUNTERS: u32 = 2;

fn step_words(kernel: &KernelInfo) -> usize {
    1 + RecordLayout::of(kernel).words - HEADER_WORDS
}

impl Encoder<'_> {
    /// Appends a launch's words, and returns how many counters it takes.
    pub(super) fn compiled(&mut self, launch: &Stitched, compiled: &Compiled) -> Result<u32> {
        let (start, mut loops) = (self.table.words.len(), Vec::new());
        // The first record's missing header would lie here.
        self.table.words.resize(start + HEADER_WORDS, 0);
        for operand in &compiled.operands {
            match *operand {
                Operand::Task(task) => self.step(launch, task)?,
                Operand::Flag(span) => self.table.words.extend(self.pointer(span)),
                Operand::Loop { id, most } => self.table.words.extend([most, id.index() as u32]),
                Operand::Rounds { skipped, ref tasks } => {
                    loops.push((self.table.words.len(), skipped, tasks));
                    self.table.words.extend([0; OPERAND_WORDS]);
                }
            }
        }
        self.table.words[start] = (self.table.words.len() - start) as u32;
        for ((at, skipped, tasks), steps) in loops.into_iter().zip(compiled.code.rounds()) {
            let rounds = (skipped + tasks.len()).div_ceil(steps.len());
            [self.table.words[at], self.table.words[at + 1]] =
                [self.table.words.len() - start, rounds].map(|it| it as u32);
            let mut turns = std::iter::repeat_n(None, skipped).chain(tasks.iter().map(Some));
            for step in steps.iter().cycle().take(rounds * steps.len()) {
                let kernel = &self.problem.cases[compiled.cases[step.case]].kernel;
                match turns.next().flatten() {
                    Some(&task) => self.step(launch, task)?,
                    None => self.table.words.extend(std::iter::repeat_n(0, step_words(kernel))),
                }
            }
        }
        Ok(if compiled.code.workers > 1 { SHARED_COUNTERS + compiled.code.workers } else { 0 })
    }

    fn step(&mut self, launch: &Stitched, task: Id<Task>) -> Result<()> {
        self.table.words.push(1);
        let record = self.table.words.len() - HEADER_WORDS;
        self.table.words.resize(record + self.layouts[self.problem.work.task(task).case].words, 0);
        self.arguments(launch, task, record, record)
    }
}

/// `calls` describes each of the cases.
pub(super) fn describe(
    code: &CompiledLoop,
    cases: &[CaseSource<'_>],
    calls: Vec<context::Case>,
    profile: &Profile,
) -> Result<context::Compiled> {
    let mut writer = Writer { code, cases, warp: profile.warp, lines: Vec::new(), at: HEADER_WORDS };
    writer.statements(&code.statements, 0);
    let Writer { lines, at: fixed_words, .. } = writer;
    let fits = |line: &Line| !matches!(line, Line::Rounds { words, .. } if *words > NEAR_WORDS);
    (fixed_words <= NEAR_WORDS && lines.iter().all(fits))
        .then_some(())
        .or_internal("a compiled loop has too many arguments")?;
    Ok(context::Compiled {
        group: code.group,
        workers: code.workers,
        calls,
        window_words: if code.rounds().is_empty() { 0 } else { NEAR_WORDS },
        lines,
        fixed_words,
        pollers: if profile.loops_over_items { 1 } else { profile.warp.min(code.group) },
    })
}

struct Writer<'a> {
    code: &'a CompiledLoop,
    cases: &'a [CaseSource<'a>],
    warp: u32,
    lines: Vec<Line>,
    /// The position of the next operand.
    at: usize,
}

impl Writer<'_> {
    /// Gives its position.
    fn operand(&mut self, words: usize) -> usize {
        self.at += words;
        self.at - words
    }

    /// `depth` counts the loops round them.
    fn statements(&mut self, statements: &[Statement], depth: usize) {
        let words = |cases: &[CaseSource<'_>], step: &Step| step_words(cases[step.case].kernel);
        for statement in statements {
            match statement {
                Statement::Step(step) => {
                    let at = self.operand(words(self.cases, step));
                    self.step(step, at.to_string());
                }
                Statement::Rounds(steps) => {
                    let (at, mut within) = (self.operand(OPERAND_WORDS), 0);
                    self.lines.push(Line::Rounds { at, words: steps.iter().map(|step| words(self.cases, step)).sum() });
                    for step in steps {
                        self.step(step, format!("uk_round + {within}"));
                        within += words(self.cases, step);
                    }
                    self.lines.push(Line::EndRounds);
                }
                Statement::When(test, body) => {
                    let test = self.test(test);
                    self.lines.push(Line::When { test });
                    self.statements(body, depth);
                    self.lines.push(Line::EndWhen);
                }
                Statement::Loop(rounds) => {
                    let at = self.operand(OPERAND_WORDS);
                    self.lines.push(Line::Loop { depth });
                    for (body, test) in rounds {
                        self.statements(body, depth + 1);
                        let test = test.as_ref().map(|test| self.test(test));
                        self.lines.push(Line::EndRound { at, depth, test });
                    }
                    self.lines.push(Line::EndLoop { at, depth });
                }
            }
        }
    }

    fn test(&mut self, &FlagTest { wait, bytes, stops_if_zero }: &FlagTest) -> context::FlagTest {
        context::FlagTest { at: self.operand(OPERAND_WORDS), wait: self.wait(wait), bytes, stops_if_zero }
    }

    fn step(&mut self, &Step { wait, case, range }: &Step, at: String) {
        let is_cooperative = self.cases[case].kernel.uses.is_cooperative();
        let (band, group) = (self.code.band(&range, is_cooperative, self.warp), u64::from(self.code.group));
        let count = if is_cooperative { range.groups() } else { range.items() };
        let sides = [range.global, range.local_sides().map(u64::from), range.offset].concat();
        self.lines.push(Line::Step(context::CompiledStep {
            at,
            wait: self.wait(wait),
            call: case,
            is_cooperative,
            range: sides.iter().fold(range.dimensions.to_string(), |all, side| format!("{all}, {side}")),
            band,
            count,
            turns: band.div_ceil(group),
            is_padded: !band.is_multiple_of(group) || band * u64::from(self.code.workers) > count,
        }));
    }

    fn wait(&self, wait: Wait) -> context::Wait {
        let (whom, reach) = match wait {
            Wait::Nothing => ("NOBODY", String::new()),
            _ if self.code.workers == 1 || wait == Wait::Within(0) => ("OWN_GROUP", String::new()),
            Wait::Within(reach) => ("NEIGHBOURS", format!("({reach})")),
            Wait::All => ("ALL", String::new()),
        };
        context::Wait { arrive: format!("UK_{whom}_ARRIVE"), wait: format!("UK_{whom}_AWAIT{reach}") }
    }
}
