//! Generated tests of numbers, expressions and `.npy` files. A failure shrinks to its smallest input.

use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::eval::{Arrays, Folder, Params, Scope, Wanted, evaluate};
use super::formats::{Array, DataFile, Role, Shape, npy};
use super::syntax::{Checked, Number, encode_literal};
use crate::ScalarType;

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn value_of(text: &str) -> Checked<Number> {
    let folder = Folder::of("job.json".as_ref());
    let arrays = Arrays::default();
    evaluate(text, Wanted::Real, &Scope::new(&folder, &Params::default(), &arrays))
}

/// An expression of integers with its value in C, or none if it has none.
fn integer_expression() -> impl Strategy<Value = (String, Option<i128>)> {
    let literal = (-50i128..50).prop_map(|value| (value.to_string(), Some(value)));
    literal.prop_recursive(4, 16, 2, |inner| {
        (inner.clone(), 0..5usize, inner).prop_map(|((left_text, left), operator, (right_text, right))| {
            let symbol = ["+", "-", "*", "/", "%"][operator];
            let apply = [i128::checked_add, i128::checked_sub, i128::checked_mul, i128::checked_div, i128::checked_rem];
            let value = left.zip(right).and_then(|(left, right)| apply[operator](left, right));
            (format!("({left_text} {symbol} {right_text})"), value)
        })
    })
}

fn array_with_values() -> impl Strategy<Value = (ScalarType, Vec<usize>, Vec<u8>)> {
    (select(ScalarType::ALL.to_vec()), vec(0..5usize, 0..4)).prop_flat_map(|(scalar, shape)| {
        let bytes = scalar.size() * shape.iter().product::<usize>();
        (Just(scalar), Just(shape), vec(any::<u8>(), bytes))
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_long_is_exact_in_every_spelling(value: i64) {
        for text in [format!("{value}"), format!("{value}.0"), format!("{value:e}"), format!("{value}00e-2")] {
            let element = encode_literal(&text, ScalarType::Long).unwrap().unwrap();
            prop_assert_eq!(&element[..], value.to_ne_bytes(), "{}", text);
        }
    }

    #[test]
    fn a_printed_double_reads_back_bit_for_bit(value: f64) {
        for text in [format!("{value}"), format!("{value:e}")] {
            let element = encode_literal(&text, ScalarType::Double).unwrap().unwrap();
            prop_assert_eq!(&element[..], value.to_ne_bytes(), "{}", text);
        }
    }

    #[test]
    fn integer_arithmetic_is_that_of_c((text, value) in integer_expression()) {
        prop_assert_eq!(value_of(&text).ok(), value.map(Number::Integer));
    }

    #[test]
    fn a_literal_with_an_exponent_divides_as_a_real(dividend in -999..999, exponent in -9..9) {
        let divisor = format!("2e{exponent}");
        let quotient = f64::from(dividend) / divisor.parse::<f64>().unwrap();
        prop_assert_eq!(value_of(&format!("{dividend} / {divisor}")).ok(), Some(Number::Real(quotient)));
    }

    #[test]
    fn a_written_npy_reads_back((scalar, shape, values) in array_with_values()) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.npy");
        let mut header = Vec::new();
        let element = scalar.into();
        npy::write_header(&element, &shape, &mut header).unwrap();
        fs::write(&path, [&header[..], &values].concat()).unwrap();

        let file = DataFile { path, ..DataFile::default() };
        let shape = Shape::from_vec(shape);
        prop_assert_eq!(file.inspect(None), Ok((element.clone(), shape.clone())));
        let array = Array { name: "a".into(), element, shape, role: Role::Buffer { from_png: false }, is_temporary: false };
        prop_assert_eq!(file.read_expected(&array), Ok(values));
    }
}
