description: Pays with no model
input_schema: {type: object, properties: {amount: {type: number}}, required: [amount]}
nodes:
  - {id: start, type: start, next: pay}
  - {id: pay, type: tool, data: {tool_ref: refund, parameters: {amount: "{{amount}}"}}, next: end}
  - {id: end, type: stop, data: {reply: "{{tool_result.result}}"}}
