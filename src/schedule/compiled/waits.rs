//! Gives each statement the least wait that serves it in every round.
//!
//! Waits add up: a worker that has waited for its neighbours twice has also waited for theirs. To lengthen a wait later only
//! orders more, so what was found for earlier steps stays true.

use super::Operand;
use super::needs::{Class, Needs};
use crate::work::{FlagTest, Id, Statement, Wait};

/// With more that may still be running, all workers meet.
const MAX_PENDING: usize = 48;

/// What some work-items may not have ended, each with the waits since then added up.
#[derive(Clone, Default)]
struct Pending(Vec<(Id<Class>, Wait)>);

impl Pending {
    /// For the end of either of two ways through the code.
    fn merge(&mut self, other: &Self) {
        for &(class, since) in &other.0 {
            match self.0.iter_mut().find(|own| own.0 == class) {
                Some(own) => own.1 = own.1.min(since),
                None => self.0.push((class, since)),
            }
        }
    }
}

pub(super) fn add(mut statements: Vec<Statement>, operands: &[Operand], needs: &mut Needs<'_>) -> Vec<Statement> {
    Walk { needs, operands, pending: Pending::default() }.statements(&mut statements);
    statements
}

struct Walk<'a, 'b> {
    needs: &'b mut Needs<'a>,
    /// Those of the statements to come.
    operands: &'b [Operand],
    pending: Pending,
}

impl Walk<'_, '_> {
    fn statements(&mut self, statements: &mut [Statement]) {
        for statement in statements {
            match (statement, self.operands.split_off_first()) {
                (Statement::Step(step), Some(&Operand::Task(task))) => {
                    let class = self.needs.class_of(task);
                    self.run(class, &mut step.wait);
                }
                (Statement::Rounds(steps), Some(Operand::Rounds { skipped, tasks })) => {
                    for (at, &task) in (*skipped..).zip(tasks) {
                        let (class, period) = (self.needs.class_of(task), steps.len());
                        self.run(class, &mut steps[at % period].wait);
                    }
                }
                (Statement::When(test, body), flag) => {
                    self.test(test, flag);
                    let skipped = self.pending.clone();
                    self.statements(body);
                    self.pending.merge(&skipped);
                }
                (Statement::Loop(rounds), _) => self.repeat(rounds),
                (Statement::Step(_) | Statement::Rounds(_), _) => {}
            }
        }
    }

    /// The second time through shows what a round needs of the one before. Later ones are like it.
    fn repeat(&mut self, rounds: &mut [(Vec<Statement>, Option<FlagTest>)]) {
        let (operands, mut at_exit) = (self.operands, Pending::default());
        for _ in 0..2 {
            self.operands = operands;
            for (body, test) in &mut *rounds {
                self.statements(body);
                if let Some(test) = test {
                    let flag = self.operands.split_off_first();
                    self.test(test, flag);
                }
                at_exit.merge(&self.pending);
            }
        }
        self.pending = at_exit;
    }

    fn test(&mut self, test: &mut FlagTest, flag: Option<&Operand>) {
        if let Some(&Operand::Flag(flag)) = flag {
            let class = self.needs.class_of_flag(flag);
            self.run(class, &mut test.wait);
        }
    }

    /// Lengthens the wait before it as far as it needs.
    fn run(&mut self, class: Id<Class>, wait: &mut Wait) {
        let workers = self.needs.team.workers;
        for &(earlier, since) in &self.pending.0 {
            if *wait != Wait::All {
                *wait = (*wait).max(shortfall(self.needs.between([earlier, class]), since));
            }
        }
        if self.pending.0.len() >= MAX_PENDING || (workers == 1 && *wait != Wait::Nothing) {
            *wait = Wait::All;
        }
        self.pending.0.retain_mut(|(earlier, since)| {
            *since = sum(*since, *wait);
            *earlier != class && *since < Wait::Within(workers - 1)
        });
        self.pending.0.push((class, Wait::Nothing));
    }
}

fn sum(a: Wait, b: Wait) -> Wait {
    if let (Wait::Within(a), Wait::Within(b)) = (a, b) { Wait::Within(a + b) } else { a.max(b) }
}

fn shortfall(need: Wait, since: Wait) -> Wait {
    match (need, since) {
        _ if need <= since => Wait::Nothing,
        (Wait::Within(need), Wait::Within(since)) => Wait::Within(need - since),
        _ => need,
    }
}
