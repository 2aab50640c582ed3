description: Pays money back
require_approval: true
input_schema: {type: object, properties: {amount: {type: number}}, required: [amount]}
body: |
  const total = (await kv.get("total", 0)) + input.amount;
  await kv.set("total", total);
  return `paid ${input.amount}, ${total} in all`;
