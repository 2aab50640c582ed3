nodes:
  - {id: start, type: start, next: a}
  - {id: a, type: send, data: {path: before}, next: nap}
  - {id: nap, type: delay, data: {seconds: 60}, next: b}
  - {id: b, type: send, data: {path: woke}, next: end}
  - {id: end, type: stop, data: {reply: Done}}
