//! Asks the driver's preprocessor for the value of expressions, without running a kernel.
//!
//! The probe program declares one empty kernel for each bit that is set in each answer.

use std::fmt::Write;

use rustc_hash::FxHashMap;

/// The value of an `#if` expression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Answer {
    pub value: i64,
    pub unsigned: bool,
}

/// Answers by question, such as `defined(cl_khr_fp64)`. `None` where the driver has no number for it.
pub(crate) type Answers = FxHashMap<String, Option<Answer>>;

const UNSIGNED_BIT: u32 = 64;

pub(crate) fn probe_text(questions: &[String]) -> String {
    let mut text = String::from("__kernel void uk_probe(void) {}\n");
    for (index, question) in questions.iter().enumerate() {
        let bits = if question.starts_with("defined(") { 0 } else { UNSIGNED_BIT };
        for bit in 0..=bits {
            let test = match bit {
                UNSIGNED_BIT => format!("({question}) * 0 - 1 > 0"),
                _ => format!("(({question}) >> {bit}) & 1"),
            };
            let _ = writeln!(text, "#if {test}\n__kernel void uk_bit_{index}_{bit}(void) {{}}\n#endif");
        }
    }
    text
}

pub(crate) fn read_probe<'a>(questions: usize, kernel_names: impl Iterator<Item = &'a str>) -> Vec<Answer> {
    let mut answers = vec![Answer::default(); questions];
    let position = |name: &str| {
        let (index, bit) = name.strip_prefix("uk_bit_")?.split_once('_')?;
        Some((index.parse::<usize>().ok().filter(|&index| index < questions)?, bit.parse::<u32>().ok()?))
    };
    for (index, bit) in kernel_names.filter_map(position) {
        match bit {
            UNSIGNED_BIT.. => answers[index].unsigned = true,
            _ => answers[index].value |= 1 << bit,
        }
    }
    answers
}
