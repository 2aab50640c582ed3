# Run this with `tenon eval inbox`. It asks the provider in tenon.toml.
workflow: inbox
data: inbox.csv
scorers:
  - {name: intent, expect: {state: {intent: "{{intent}}"}}}
