description: Speaks, waits, and speaks again
nodes:
  - {id: start, type: start, next: first}
  - {id: first, type: llm, data: {prompt: "Before the wait", stream: true}, next: aside}
  - {id: aside, type: llm, data: {prompt: "Not for the user", stream: true, publish_reply: false}, next: wait}
  - {id: wait, type: delay, data: {seconds: 0.6}, next: end}
  - {id: end, type: stop, data: {reply: After the wait}}
