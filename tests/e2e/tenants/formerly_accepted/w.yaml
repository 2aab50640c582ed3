nodes:
  - {id: start, type: start, next: ask}
  - {id: ask, type: human, data: {prompt: "Cancel it?"}, next: cancel}
  - {id: cancel, type: tool, data: {tool_ref: cancel, parameters: {order_id: "7", limit: 1}}, next: {default: end, error: end}}
  - {id: end, type: stop, data: {reply: "{{error.kind}}: {{error.message}}"}}
