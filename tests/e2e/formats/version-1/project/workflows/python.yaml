nodes:
  - {id: start, type: start, next: a}
  - {id: a, type: python, next: end}
  - {id: end, type: stop, data: {reply: Done}}
