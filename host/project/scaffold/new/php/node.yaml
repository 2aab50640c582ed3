# Try it: tenon node call NAME '{"bar": 5}' --state '{"score": 7}'
description: Compares the score with a bar
category: logic
handles: [high, low]
config_schema:
  type: object
  properties:
    bar: {type: number, default: 10}
language: php
body: |
  $margin = $state->get('score', 0) - $data['bar'];
  $state->set('margin', $margin);
  return $margin >= 0 ? 'high' : 'low';
