label: Add counts
description: Adds two tables of counts, and writes the sum at `total`
config_schema: {type: object, properties: {a: {type: object}, b: {type: object}}, required: [a, b]}
body: |
  const sum = new Map(Object.entries(data.a));
  for (const [word, count] of Object.entries(data.b)) sum.set(word, (sum.get(word) ?? 0) + count);
  state.set("total", Object.fromEntries(sum));
