description: Calls a tool that fails
nodes:
  - {id: start, type: start, next: call}
  - {id: call, type: tool, data: {tool_ref: broken}, next: end}
  - {id: end, type: stop}
