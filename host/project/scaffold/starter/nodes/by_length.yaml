label: By length
description: Routes by a number of words
category: logic
handles: [short, long]
config_schema:
  type: object
  properties:
    words: {type: integer}
    most_for_short: {type: integer, default: 3}
  required: [words]
body: |
  state.set("length", data.words === 1 ? "one word" : `${data.words} words`);
  return data.words <= data.most_for_short ? "short" : "long";
