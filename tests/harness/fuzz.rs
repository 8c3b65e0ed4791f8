//! A seeded mutation fuzzer for text. The crates that have parsers include this file in their own tests.

#![allow(dead_code, reason = "each crate uses a part")]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// A name, samples of input, and a property that must hold for any text. `tests/fuzz` gives the same to libFuzzer.
pub type Parser = (&'static str, fn() -> Vec<String>, fn(&str));

const TROUBLE: &str = "\n|\r\n|\r|\t| |\0|\u{feff}|é|İ|🚀|\u{2028}|\"|'|\\|(|)|[|]|{|}|<|>|&|:|,|.|/|#|@|*|-|---|```|\
    0|-1|1.5|255|32767|4294967295|18446744073709551615|1e999|null|true|[]|{}|\"\"";

struct Dice(u64);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % count.max(1)
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

pub fn owned(samples: &[&str]) -> Vec<String> {
    samples.iter().map(|sample| sample.to_string()).collect()
}

pub fn fuzz_each(parsers: &[Parser]) {
    for (name, samples, property) in parsers {
        eprintln!("fuzzing {name}");
        fuzz(&samples(), property);
    }
}

/// Gives `target` damaged copies of the samples. `ROUNDS` and `SEED` say how many and which.
pub fn fuzz(samples: &[impl AsRef<str>], target: impl Fn(&str)) {
    let mut dice = Dice(setting("SEED", 1));
    for at in (0..setting("ROUNDS", 300)).map(|round| round as usize % samples.len()) {
        let text = (0..=dice.below(4)).fold(samples[at].as_ref().to_owned(), |text, _| damage(&text, &mut dice));
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| target(&text))) {
            eprintln!("the input was: {text:?}");
            resume_unwind(panic);
        }
    }
}

/// Changes one line, word or character. Whole words mostly keep the syntax, and so reach what lies behind it.
fn damage(text: &str, dice: &mut Dice) -> String {
    let mut pieces: Vec<&str> = match dice.below(4) {
        0 => text.split_inclusive('\n').collect(),
        1 => text.split_inclusive(|_| true).collect(),
        _ => words(text),
    };
    pieces.push("");
    let (at, other) = (dice.below(pieces.len()), dice.below(pieces.len()));
    let trouble = TROUBLE.split('|').nth(dice.below(TROUBLE.split('|').count())).unwrap();
    let is_alike = |it: &&&str| it.starts_with(char::is_numeric) == pieces[at].starts_with(char::is_numeric);
    let alike = pieces[other..].iter().filter(|it| it.starts_with(char::is_alphanumeric)).find(is_alike).copied();
    match dice.below(12) {
        0 => pieces.truncate(at),
        1 => pieces.swap(at, other),
        2 | 3 => pieces[at] = "",
        4 => pieces.insert(at, pieces[other]),
        5 | 6 => pieces.insert(at, trouble),
        7 | 8 => pieces[at] = trouble,
        _ => pieces[at] = alike.unwrap_or_default(),
    }
    pieces.concat()
}

/// The words, and each character between them.
fn words(text: &str) -> Vec<&str> {
    let is_gap = |c: char| !c.is_alphanumeric() && c != '_';
    let halves = text.split_inclusive(is_gap).map(|piece| piece.split_at(piece.trim_end_matches(is_gap).len()));
    halves.flat_map(|(word, gap)| [word, gap]).filter(|piece| !piece.is_empty()).collect()
}
