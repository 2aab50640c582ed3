description: Refunds an order
input_schema: {type: object, properties: {id: {type: integer}, amount: {type: number}}, required: [id, amount]}
body: |
  if (input.amount > 100) await host.ask("So much?");
  await fetch("http://shop.test/refund", {method: "POST", body: JSON.stringify(input)});
  return input;
