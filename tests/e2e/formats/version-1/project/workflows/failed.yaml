nodes:
  - {id: start, type: start, next: a}
  - {id: a, type: send, data: {path: failed, checks: true}, next: end}
  - {id: end, type: stop, data: {reply: Done}}
