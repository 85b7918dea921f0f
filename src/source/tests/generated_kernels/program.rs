//! Small random kernels, as OpenCL C and as something that can be run for one work-item.

use std::fmt::{self, Display, Formatter};

use fastrand::Rng;

/// Each write goes through a parameter of its own, which come first. Then come `data`, `n` and `k`.
pub const WRITES: usize = 6;
const VARIABLES: usize = 2;

pub enum Expression {
    Number(i64),
    /// `n`, `k`, an id or a size.
    Given(&'static str),
    /// The variables that are assigned to come first, and then the counters of the open loops.
    Variable(usize),
    Data(Box<Self>),
    Binary(Box<Self>, &'static str, Box<Self>),
    Call(&'static str, Box<[Self; 2]>),
    Choice(Box<[Self; 3]>),
}

pub enum Statement {
    Write(usize, Expression),
    Barrier(usize),
    Assign(usize, Expression),
    If(Expression, [Block; 2]),
    /// With its counter, its first value, its end and its step.
    For(usize, [Expression; 3], Block),
    Switch(Expression, Block),
    Leave(&'static str),
}

pub struct Block(Vec<Statement>);

pub struct Generator<'a> {
    pub rng: &'a mut Rng,
    pub sites: usize,
    pub open_loops: usize,
}

impl Generator<'_> {
    pub fn block(&mut self, depth: usize) -> Block {
        Block((0..self.rng.usize(1..4)).map(|_| self.statement(depth)).collect())
    }

    fn statement(&mut self, depth: usize) -> Statement {
        match self.rng.u8(..if depth == 0 { 5 } else { 13 }) {
            0..3 if self.sites < WRITES => {
                self.sites += 1;
                Statement::Write(self.sites - 1, self.number(2))
            }
            0..3 => Statement::Barrier(self.rng.usize(..)),
            3 => Statement::Assign(self.rng.usize(..VARIABLES), self.number(2)),
            4 => Statement::Barrier(self.rng.usize(..)),
            5..7 => Statement::If(self.condition(1), [self.block(depth - 1), self.block(depth - 1)]),
            7..9 => {
                let keyword =
                    ["return", "break", "continue"][self.rng.usize(..if self.open_loops > 0 { 3 } else { 1 })];
                Statement::If(self.condition(1), [Block(vec![Statement::Leave(keyword)]), Block(Vec::new())])
            }
            9 => Statement::Switch(self.number(1), self.block(depth - 1)),
            _ => {
                let first = if self.rng.bool() { Expression::Number(0) } else { self.number(0) };
                let step = [Expression::Number(self.rng.i64(1..4)), Expression::Given("(int)get_global_size(0)")];
                let header = [first, self.number(1), self.rng.choice(step).unwrap()];
                self.open_loops += 1;
                let body = self.block(depth - 1);
                self.open_loops -= 1;
                Statement::For(VARIABLES + self.open_loops, header, body)
            }
        }
    }

    fn condition(&mut self, depth: usize) -> Expression {
        let (left, operator, right) = if depth > 0 && self.rng.u8(..4) == 0 {
            (self.condition(0), self.rng.choice(["&&", "||"]), self.condition(0))
        } else {
            (self.number(1), self.rng.choice(["<", "<=", ">", ">=", "==", "!="]), self.number(0))
        };
        Expression::Binary(left.into(), operator.unwrap(), right.into())
    }

    fn number(&mut self, depth: usize) -> Expression {
        let given = ["i", "i", "i", "n", "k", "(int)get_local_id(0)", "(int)get_group_id(0)", "(int)get_global_id(1)"];
        match self.rng.u8(..if depth == 0 { 8 } else { 18 }) {
            0 => Expression::Number(self.rng.i64(0..9)),
            1..5 => Expression::Given(self.rng.choice(given).unwrap()),
            5..8 => Expression::Variable(self.rng.usize(..VARIABLES + self.open_loops)),
            8..10 => Expression::Data(self.number(0).into()),
            10..13 => {
                let operator = self.rng.choice(["+", "+", "-"]).unwrap();
                Expression::Binary(self.number(depth - 1).into(), operator, self.number(depth - 1).into())
            }
            13..16 => {
                let operator = self.rng.choice(["*", "*", "/", "%", ">>", "&"]).unwrap();
                Expression::Binary(
                    self.number(depth - 1).into(),
                    operator,
                    Expression::Number(self.rng.i64(1..5)).into(),
                )
            }
            16 => Expression::Call(self.rng.choice(["min", "max"]).unwrap(), [self.number(0), self.number(0)].into()),
            _ => Expression::Choice([self.condition(0), self.number(0), self.number(0)].into()),
        }
    }
}

pub fn text(body: &Block) -> String {
    let pointers: String = (0..WRITES).map(|site| format!("global int *p{site}, ")).collect();
    format!(
        "kernel void k({pointers}global int *data, int n, int k) {{ int i = get_global_id(0), v0 = i, v1 = k; {body} }}"
    )
}

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Given(name) => f.write_str(name),
            Self::Variable(number) => write!(f, "v{number}"),
            Self::Data(index) => write!(f, "data[{index}]"),
            Self::Binary(left, operator, right) => write!(f, "({left} {operator} {right})"),
            Self::Call(name, arguments) => write!(f, "{name}({}, {})", arguments[0], arguments[1]),
            Self::Choice(parts) => write!(f, "({} ? {} : {})", parts[0], parts[1], parts[2]),
        }
    }
}

impl Display for Block {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|statement| match statement {
            Statement::Write(site, index) => writeln!(f, "p{site}[{index}] = 1;"),
            Statement::Barrier(_) => writeln!(f, "barrier(1);"),
            Statement::Assign(variable, value) => writeln!(f, "v{variable} = {value};"),
            Statement::If(condition, [first, second]) => {
                writeln!(f, "if ({condition}) {{ {first} }} else {{ {second} }}")
            }
            Statement::For(v, [first, end, step], body) => {
                writeln!(f, "for (int v{v} = {first}; v{v} < {end}; v{v} += {step}) {{ {body} }}")
            }
            Statement::Switch(value, body) => writeln!(f, "switch ({value}) {{ case 1: case 2: {body} }}"),
            Statement::Leave(keyword) => writeln!(f, "{keyword};"),
        })
    }
}

/// One work-item's run.
pub struct Item<'a> {
    pub given: &'a dyn Fn(&str) -> i64,
    pub variables: Vec<i64>,
    /// Each with its site and its index.
    pub writes: Vec<(usize, i64)>,
    /// Each with the rounds of the loops that it is in.
    pub barriers: Vec<(usize, Vec<usize>)>,
    pub rounds: Vec<usize>,
}

/// Why a block has ended early. A loop that does not end soon is `"endless"`.
type Left = Result<(), &'static str>;

impl Item<'_> {
    pub fn run(&mut self, block: &Block) -> Left {
        block.0.iter().try_for_each(|statement| self.step(statement))
    }

    fn step(&mut self, statement: &Statement) -> Left {
        match statement {
            Statement::Write(site, index) => self.writes.push((*site, self.value(index))),
            Statement::Barrier(site) => self.barriers.push((*site, self.rounds.clone())),
            Statement::Assign(variable, value) => self.variables[*variable] = self.value(value),
            Statement::If(condition, blocks) => self.run(&blocks[usize::from(self.value(condition) == 0)])?,
            Statement::For(counter, header, body) => {
                self.variables.push(self.value(&header[0]));
                self.rounds.push(0);
                let outcome = self.run_loop(*counter, header, body);
                self.rounds.pop();
                self.variables.pop();
                outcome.or_else(|why| if why == "break" { Ok(()) } else { Err(why) })?;
            }
            Statement::Switch(value, body) if matches!(self.value(value), 1 | 2) => {
                self.run(body).or_else(|why| if why == "break" { Ok(()) } else { Err(why) })?;
            }
            Statement::Switch(..) => {}
            Statement::Leave(keyword) => return Err(keyword),
        }
        if self.variables.iter().any(|value| value.abs() > 1 << 20) { Err("endless") } else { Ok(()) }
    }

    fn run_loop(&mut self, counter: usize, [_, end, step]: &[Expression; 3], body: &Block) -> Left {
        for round in 0..100 {
            if self.variables[counter] >= self.value(end) {
                return Ok(());
            }
            *self.rounds.last_mut().unwrap() = round;
            self.run(body).or_else(|why| if why == "continue" { Ok(()) } else { Err(why) })?;
            self.variables[counter] += self.value(step);
        }
        Err("endless")
    }

    fn value(&self, expression: &Expression) -> i64 {
        match expression {
            Expression::Number(number) => *number,
            Expression::Given(name) => (self.given)(name),
            Expression::Variable(number) => self.variables[*number],
            Expression::Data(index) => (self.value(index) * 7 + (self.given)("k")).rem_euclid(3),
            Expression::Call(name, sides) => {
                let [a, b] = sides.each_ref().map(|side| self.value(side));
                if *name == "min" { a.min(b) } else { a.max(b) }
            }
            Expression::Choice(parts) => self.value(&parts[if self.value(&parts[0]) != 0 { 1 } else { 2 }]),
            Expression::Binary(left, operator, right) => match (self.value(left), *operator, self.value(right)) {
                (a, "+", b) => a + b,
                (a, "-", b) => a - b,
                (a, "*", b) => a * b,
                (a, "/", b) => a / b,
                (a, "%", b) => a % b,
                (a, ">>", b) => a >> b,
                (a, "&", b) => a & b,
                (a, "&&", b) => (a != 0 && b != 0).into(),
                (a, "||", b) => (a != 0 || b != 0).into(),
                (a, "!=", b) => (a != b).into(),
                (a, comparison, b) => comparison.contains(["<", "=", ">"][(a.cmp(&b) as i8 + 1) as usize]).into(),
            },
        }
    }
}
