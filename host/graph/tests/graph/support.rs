use fastrand::Rng;
use serde_json::{Value, json};
use tenon_graph::{State, Template, TemplateScope};

/// Pieces of text that mean something to YAML, JSON, pointers or terminals.
const AWKWARD: &[&str] = &[
    "a", "key", "é", "日本", "🙂", " ", "\n", "\t", "\"", "'", "\\", "/", "~", ": ", " #", "- ", "{", "]",
    "*", "&", "null", "true", "007", "1.5", "\u{1b}",
];

pub fn seeds(count: u64) -> impl Iterator<Item = Rng> {
    (0..count).map(Rng::with_seed)
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn text(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pick(rng, pieces)).collect()
}

pub fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 5 } else { 9 }) {
        0 => pick(rng, &[None, Some(true), Some(false)]).into(),
        1 => json!(rng.i64(..) >> rng.u32(..64)),
        2 => json!(rng.f64() * 10_f64.powi(rng.i32(-20..20))),
        3 | 4 => text(rng, AWKWARD, 4).into(),
        5 | 6 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..4)).map(|_| (text(rng, AWKWARD, 3), value(rng, depth - 1))).collect(),
    }
}

pub fn state_of(object: &Value) -> State {
    State::new(object.as_object().unwrap().clone())
}

/// The rendered text, and the paths that had no value.
pub fn render(template: &str, state: &State) -> (String, Vec<String>) {
    let mut scope = TemplateScope::new(state, &|| 0);
    (Template::parse(template).render(&mut scope).unwrap(), scope.missing)
}
