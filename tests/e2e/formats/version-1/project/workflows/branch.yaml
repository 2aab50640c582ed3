nodes:
  - {id: start, type: start, next: a}
  - {id: a, type: fork, next: {left: left, right: right, default: join}}
  - {id: left, type: send, data: {path: left, asks: true}, next: join}
  - {id: right, type: tool, data: {tool_ref: note, parameters: {order: 1, tags: [a, b]}}, next: ask}
  - {id: ask, type: human, data: {prompt: 'And here?'}, next: join}
  - {id: join, type: join, next: plugin}
  - {id: plugin, type: tool, data: {tool_ref: loud/shout, parameters: {text: '{{said}}'}}, next: end}
  - {id: end, type: stop, data: {reply: Done}}
