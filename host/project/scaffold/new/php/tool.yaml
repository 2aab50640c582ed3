# Try it: tenon tool call NAME '{"name": "Ana"}'
description: Greets someone
input_schema:
  type: object
  properties:
    name: {type: string}
  required: [name]
# To use Tenon\Http, ask here, and allow it under [grants.NAME] in tenon.toml:
# needs: {http: ["https://api.example.com"]}
language: php
body: |
  return "Hello, $name!";
