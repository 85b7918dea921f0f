//! Seeded random macro programs against `cpp`. `UBERKERNEL_TEST_MACROS` sets how many.

use fastrand::Rng;

use super::preprocessor::agrees_with_cpp;

const OBJECTS: [&str; 3] = ["A", "B", "AB"];
/// With the number of arguments that each needs. `V` takes more too.
const FUNCTIONS: [(&str, usize); 4] = [("F", 1), ("G", 2), ("FA", 1), ("V", 2)];

fn pick<'a>(rng: &mut Rng, words: &[&'a str]) -> &'a str {
    words[rng.usize(..words.len())]
}

fn phrase(rng: &mut Rng, parameters: &[&str], is_body: bool, depth: u32) -> String {
    let word = |rng: &mut Rng| match rng.bool() && !parameters.is_empty() {
        true => pick(rng, parameters),
        false => pick(rng, &["A", "B", "F", "x", "1"]),
    };
    let piece = |rng: &mut Rng| match rng.u8(..12) {
        0 | 1 => pick(rng, &OBJECTS).to_owned(),
        2..=4 if depth > 0 => {
            let (name, count) = FUNCTIONS[rng.usize(..FUNCTIONS.len())];
            let count = count + usize::from(name == "V" && rng.bool());
            let arguments: Vec<_> = (0..count).map(|_| phrase(rng, parameters, is_body, depth - 1)).collect();
            format!("{name}({})", arguments.join(","))
        }
        5 if depth > 0 => format!("({})", phrase(rng, parameters, is_body, depth - 1)),
        6 if is_body => format!("{} ## {}", word(rng), word(rng)),
        7 if !parameters.is_empty() => format!("#{}", pick(rng, parameters)),
        8 => pick(rng, &["+", "\"s\\n\"", "FA"]).to_owned(),
        _ => word(rng).to_owned(),
    };
    (0..rng.usize(..4)).map(|_| piece(rng)).collect::<Vec<_>>().join(" ")
}

fn arithmetic(rng: &mut Rng, depth: u32) -> String {
    let inner = |rng: &mut Rng| arithmetic(rng, depth - 1);
    match if depth == 0 { 0 } else { rng.u8(..8) } {
        0 => pick(rng, &["0", "1", "2", "7", "3u", "0x100000000", "'a'", "defined A", "defined(V)"]).to_owned(),
        1 => format!("{} {}", pick(rng, &["-", "~", "!", "+"]), inner(rng)),
        2 => format!("({} ? {} : {})", inner(rng), inner(rng), inner(rng)),
        3 => format!("(({}) {} {})", inner(rng), pick(rng, &["<<", ">>", "/", "%"]), rng.u8(1..9)),
        _ => {
            let operator = pick(rng, &["+", "-", "*", "<", ">=", "==", "!=", "&", "|", "^", "&&", "||"]);
            format!("{} {operator} {}", inner(rng), inner(rng))
        }
    }
}

fn program(rng: &mut Rng) -> String {
    let mut text = String::new();
    for name in OBJECTS {
        text += &format!("#define {name} {}\n", phrase(rng, &[], true, 1));
    }
    for (head, parameters) in
        [("F(p)", &["p"][..]), ("G(p, q)", &["p", "q"]), ("FA(p)", &["p"]), ("V(p, ...)", &["p", "__VA_ARGS__"])]
    {
        text += &format!("#define {head} {}\n", phrase(rng, parameters, true, 1));
    }
    for _ in 0..3 {
        let (yes, no) = (phrase(rng, &[], false, 3), phrase(rng, &[], false, 3));
        text += &format!("#if {}\nyes {yes};\n#else\nno {no};\n#endif\n", arithmetic(rng, 3));
    }
    text
}

#[test]
fn generated_programs_expand_as_in_cpp() {
    let count = std::env::var("UBERKERNEL_TEST_MACROS").map_or(200, |count| count.parse().unwrap());
    let first = std::env::var("UBERKERNEL_SEED").map_or(0, |seed| seed.parse().unwrap());
    let valid = (first..first + count).filter(|&seed| agrees_with_cpp(&program(&mut Rng::with_seed(seed)))).count();
    assert!(valid as u64 > count / 2, "only {valid} of {count} programs were valid");
}
