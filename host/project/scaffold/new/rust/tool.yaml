# Try it: tenon tool call NAME '{"name": "Ana"}'
description: Greets someone
input_schema:
  type: object
  properties:
    name: {type: string}
  required: [name]
# To use http::get, ask here, and allow it under [grants.NAME] in tenon.toml:
# needs: {http: ["https://api.example.com"]}
language: rust
body: |
  let name = input["name"].as_str().context("`name` is not text")?;
  Ok(format!("Hello, {name}!"))
