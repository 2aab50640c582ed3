description: Asks a question and an approval at once
nodes:
  - {id: start, type: start, next: fork}
  - {id: fork, type: fork, next: {ask: ask, pay: pay, default: join}}
  - {id: ask, type: human, data: {prompt: "Why?", output_key: why}, next: join}
  - {id: pay, type: tool, data: {tool_ref: refund, parameters: {amount: 7}}, next: join}
  - {id: join, type: join, next: end}
  - {id: end, type: stop, data: {reply: "{{why}}: {{tool_result.result}}"}}
