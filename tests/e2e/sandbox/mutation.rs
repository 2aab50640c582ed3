//! A seeded mutation fuzzer. `TENON_TEST_SEED` varies it, and `TENON_TEST_FUZZ` multiplies its cases.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use crate::support::setting;

/// Texts that mean something to one parser or another, with spaces between.
const PIECES: &str =
    r#"{ } [ ] {{ }} " ' \ : , . .. / * & # - + @ % %2e %2F ? = é 🙂 \ud800 null [] {} true"#;
const NUMBERS: [&str; 8] =
    ["0", "1", "-1", "99", "4294967295", "9223372036854775807", "18446744073709551615", "1e308"];

/// Gives `accepts` each sample, which it must accept, and then mutants, of which it must refuse
/// some. If it panics, the test names the input.
pub fn fuzz_bytes(cases: u64, samples: &[impl AsRef<[u8]>], mut accepts: impl FnMut(&[u8]) -> bool) {
    let mut accepts = |input: &[u8]| {
        let verdict = catch_unwind(AssertUnwindSafe(|| accepts(input)));
        verdict.unwrap_or_else(|_| panic!("the input was b\"{}\"", input.escape_ascii()))
    };
    for sample in samples.iter().map(AsRef::as_ref) {
        assert!(accepts(sample), "the sample was refused: {}", sample.escape_ascii());
    }
    let (mut random, mut refused) = (Rng::with_seed(setting("TENON_TEST_SEED", 6)), 0);
    for _ in 0..cases * setting("TENON_TEST_FUZZ", 1) {
        let mut input = random.choice(samples).unwrap().as_ref().to_vec();
        for _ in 0..random.usize(1..4) {
            let donor = random.choice(samples).unwrap().as_ref();
            mutate(&mut input, donor, &mut random);
        }
        refused += u64::from(!accepts(&input));
    }
    assert!(refused > 0, "no mutant was refused");
}

/// [`fuzz_bytes`], for a parser of text.
pub fn fuzz(cases: u64, samples: &[impl AsRef<[u8]>], mut accepts: impl FnMut(&str) -> bool) {
    fuzz_bytes(cases, samples, |input| accepts(&String::from_utf8_lossy(input)));
}

fn mutate(input: &mut Vec<u8>, donor: &[u8], random: &mut Rng) {
    let (mut place, given) = (stretch(input, random), stretch(donor, random));
    let pieces: Vec<_> = PIECES.split(' ').chain([" ", "\n", "\r", "\0"]).collect();
    let new = match random.u8(..8) {
        0 => Vec::new(),
        1 => input[place.clone()].repeat(random.usize(2..200)),
        2 => donor[given].to_vec(),
        3 => {
            place.end = place.start;
            random.choice(pieces).unwrap().into()
        }
        4 => input[place.clone()].iter().map(|byte| byte ^ (random.u8(..) & random.u8(..))).collect(),
        // Whole numbers and whole lines leave the syntax intact, and so reach what lies behind it.
        5 | 6 => {
            place = run_from(input, place.start, u8::is_ascii_digit);
            random.choice(NUMBERS).unwrap().into()
        }
        _ => {
            let line_at = |bytes: &[u8], at| {
                run_from(bytes, run_from(bytes, at, |byte| *byte == b'\n').end, |byte| *byte != b'\n')
            };
            place = line_at(input, place.start);
            donor[line_at(donor, given.start)].to_vec()
        }
    };
    input.splice(place, new);
}

fn stretch(bytes: &[u8], random: &mut Rng) -> std::ops::Range<usize> {
    let start = random.usize(..=bytes.len());
    start..bytes.len().min(start + random.usize(1..9))
}

/// The first run of such bytes at or after `start`.
fn run_from(bytes: &[u8], start: usize, belongs: fn(&u8) -> bool) -> std::ops::Range<usize> {
    let start = start + bytes[start..].iter().take_while(|byte| !belongs(byte)).count();
    start..start + bytes[start..].iter().take_while(|byte| belongs(byte)).count()
}
