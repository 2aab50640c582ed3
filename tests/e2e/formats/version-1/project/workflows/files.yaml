nodes:
  - {id: start, type: start, next: a}
  - {id: a, type: human, data: {prompt: 'The receipt?'}, next: b}
  - {id: b, type: human, data: {prompt: 'Read it?'}, next: c}
  - {id: c, type: llm, data: {prompt: 'What does it say?'}, next: end}
  - {id: end, type: stop, data: {reply: Done}}
