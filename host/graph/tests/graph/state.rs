use fastrand::Rng;
use serde_json::{Value, json};
use tenon_graph::{MAX_DEPTH, State, Write};

use crate::support::{pick, seeds, state_of};

fn path(rng: &mut Rng) -> Vec<&'static str> {
    (0..rng.usize(1..=4)).map(|_| pick(rng, &["a", "é", "0", "1", "2"])).collect()
}

/// The reference implementation: `old` with `new` at the path, or `None` if the path is invalid.
fn written(old: &Value, path: &[&str], new: &Value) -> Option<Value> {
    let [key, rest @ ..] = path else { return Some(new.clone()) };
    let mut copy = old.clone();
    match &mut copy {
        Value::Array(list) => match key.parse::<usize>().ok()? {
            index if index == list.len() => list.push(written(&Value::Null, rest, new)?),
            index => list[index] = written(list.get(index)?, rest, new)?,
        },
        Value::Null | Value::Object(_) => copy[key] = written(&old[key], rest, new)?,
        _ => return None,
    }
    Some(copy)
}

#[test]
fn writes_reads_and_branches_agree_with_plain_json() {
    let values = [json!(null), json!(1), json!("x"), json!([]), json!([{"a": 1}, [2]]), json!({"é": {}})];
    for mut rng in seeds(300) {
        let mut copies = vec![(State::default(), json!({}))];
        for _ in 0..40 {
            let chosen = rng.usize(..copies.len());
            let (state, model) = &mut copies[chosen];
            let (path, value) = (path(&mut rng), rng.choice(&values).unwrap());
            let expected = written(model, &path, value);
            assert_eq!(
                state.apply(&Write::new(path.join("."), value.clone())).is_ok(),
                expected.is_some(),
                "{path:?} in {model}"
            );
            *model = expected.unwrap_or_else(|| model.clone());
            if rng.usize(..8) == 0 {
                let copy = (if rng.bool() { state.branch() } else { state.clone() }, model.clone());
                copies.push(copy);
            }
            for (state, model) in &copies {
                // Comparing text checks the order of keys too.
                assert_eq!(Value::from(state.to_map()).to_string(), model.to_string());
                let path = self::path(&mut rng);
                let expected = model.pointer(&format!("/{}", path.join("/")));
                assert_eq!(state.get(&path.join(".")).as_deref(), expected, "{path:?} in {model}");
                assert_eq!(state.get_shared(&path.join(".")).as_deref(), expected, "{path:?} in {model}");
            }
        }
    }
}

#[test]
fn reads_map_over_a_list_and_pick_its_ends() {
    let state = state_of(&json!({"rows": [{"id": 1}, {}, {"id": 3}], "none": []}));
    for (path, expected) in [
        ("rows.*.id", Some(json!([1, null, 3]))),
        ("rows.{first}.id", Some(json!(1))),
        ("rows.{last}.id", Some(json!(3))),
        ("none.*", Some(json!([]))),
        ("none.{last}", None),
        ("rows.-1", None),
    ] {
        assert_eq!(state.get(path).as_deref(), expected.as_ref(), "{path}");
    }
}

#[test]
fn the_path_and_the_value_together_may_nest_to_the_limit() {
    for (keys, lists, fits) in
        [(MAX_DEPTH, 0, true), (MAX_DEPTH + 1, 0, false), (50, 50, true), (50, 51, false)]
    {
        let write =
            Write::new(vec!["k"; keys].join("."), (0..lists).fold(json!(1), |inner, _| json!([inner])));
        assert_eq!(State::default().apply(&write).is_ok(), fits, "{keys} keys and {lists} lists");
    }
}
