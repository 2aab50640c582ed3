# tenon run words --state '{"texts": ["to be or not", "to be"]}'
description: Counts the words of several texts side by side, and adds up the counts
input_schema: {type: object, properties: {texts: {type: array, items: {type: string}}}, required: [texts]}
nodes:
  - {id: start, type: start, next: all}
  - id: all
    type: map_reduce
    data: {items: "{{texts}}", initial: {}}
    next: {map: count, reduce: add, default: done}
  - {id: count, type: tool, data: {tool_ref: count_words, parameters: {text: "{{item}}"}}}
  - {id: add, type: add_counts, data: {a: "{{total}}", b: "{{value.result}}"}}
  - {id: done, type: stop, data: {reply: "{{total}}"}}
