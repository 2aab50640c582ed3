description: Makes a file
nodes:
  - {id: start, type: start, next: call}
  - {id: call, type: tool, data: {tool_ref: note}, next: end}
  - {id: end, type: stop}
