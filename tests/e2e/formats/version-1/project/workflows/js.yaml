nodes:
  - {id: start, type: start, next: a}
  - {id: a, type: js, next: end}
  - {id: end, type: stop, data: {reply: Done}}
