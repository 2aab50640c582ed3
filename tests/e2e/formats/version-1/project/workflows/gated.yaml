nodes:
  - {id: start, type: start, next: a}
  - {id: a, type: order, next: end}
  - {id: end, type: stop, data: {reply: Done}}
