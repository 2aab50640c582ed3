# Try it: tenon node call NAME '{"bar": 5}' --state '{"score": 7}'
description: Compares the score with a bar
category: logic
handles: [high, low]
config_schema:
  type: object
  properties:
    bar: {type: number, default: 10}
language: rust
body: |
  let bar = data["bar"].as_f64().context("`bar` is not a number")?;
  let margin = state::get::<f64>("score")?.unwrap_or(0.0) - bar;
  state::set("margin", &margin)?;
  Ok(if margin >= 0.0 { "high" } else { "low" })
