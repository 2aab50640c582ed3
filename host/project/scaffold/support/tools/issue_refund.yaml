description: Pays back an order, in full or in part. An order can be refunded once
# Whoever calls this tool, the run pauses until a person has decided.
require_approval: true
input_schema:
  type: object
  properties:
    order_id: {type: string}
    amount: {type: number, exclusiveMinimum: 0}
  required: [order_id, amount]
body: |
  // `kv` outlives the run, and this `swap` writes only if the key holds nothing yet.
  const isFirst = await kv.swap(input.order_id, undefined, input.amount);
  if (!isFirst) throw new Error(`order ${input.order_id} has already been refunded`);
  return `Refunded ${input.amount.toFixed(2)} for order ${input.order_id}.`;
