//! The work of `examples/tasks1024` in any shape.

use std::fmt;
use std::str::FromStr;

use uberkernel::{Batch, Buffer, Engine, Source};

use crate::common::{Result, Workload, expect_close, noise};

/// A kernel's name, its scalar `a`, and what it makes of `x` and `a` while `y` is 0.
type OneLiner = (&'static str, f32, fn(f32, f32) -> f32);

const KERNELS: [OneLiner; 8] = [
    ("scale", 2.5, |x, a| a * x),
    ("shift", 1.5, |x, a| x + a),
    ("axpy", 0.75, |x, a| a * x),
    ("square", 3.0, |x, a| a * x * x),
    ("relu", 0.25, |x, a| (x - a).max(0.0)),
    ("limit", 0.5, |x, a| x.clamp(-a, a)),
    ("distance_to", 0.125, |x, a| (x - a).abs()),
    ("root", 1.0, |x, a| (x.abs() + a).sqrt()),
];

#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub tasks: usize,
    pub items: usize,
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let number = |text: &str| {
            let (digits, unit) = text.strip_suffix('M').map_or((text, 1), |digits| (digits, 1 << 20));
            digits.parse::<usize>().ok()?.checked_mul(unit).filter(|&number| number > 0)
        };
        text.split_once('x')
            .and_then(|(tasks, items)| Some(Self { tasks: number(tasks)?, items: number(items)? }))
            .ok_or_else(|| format!("`{text}` is not a shape such as 1024x1000 or 8x16M"))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {}", readable(self.tasks), readable(self.items))
    }
}

/// With commas, or with M for 2^20.
pub fn readable(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ if number.is_multiple_of(1 << 20) => format!("{}M", number >> 20),
        _ => format!("{},{:03}", readable(number / 1000), number % 1000),
    }
}

pub struct OneLiners {
    batch: Batch,
    ys: Vec<Buffer<f32>>,
}

impl OneLiners {
    pub fn new(engine: &Engine, Shape { tasks, items }: Shape) -> Result<Self> {
        let module = engine.register(Source::code(include_str!("../../examples/tasks1024/kernels.cl")))?;
        let (mut batch, mut ys) = (Batch::new(), Vec::new());
        for (task, (name, a, _)) in KERNELS.iter().cycle().take(tasks).enumerate() {
            // The output first: the engine refuses a size that the host could not hold either.
            let (y, x) = (engine.buffer::<f32>(items)?, engine.buffer_from(&noise(task, items))?);
            batch.push(module.kernel(name)?.task(items).arg(x).arg(&y).arg(*a))?;
            ys.push(y);
        }
        Ok(Self { batch, ys })
    }
}

impl Workload for OneLiners {
    fn batch(&self) -> &Batch {
        &self.batch
    }

    fn check(&self, _: &Engine) -> Result {
        for (task, (y, (name, a, on_host))) in self.ys.iter().zip(KERNELS.iter().cycle()).enumerate() {
            let expected: Vec<f32> = noise(task, y.len()).into_iter().map(|x| on_host(x, *a)).collect();
            expect_close(&format!("the output of task {task} ({name})"), &y.read()?, &expected)?;
        }
        Ok(())
    }
}
