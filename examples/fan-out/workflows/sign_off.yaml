# tenon run sign_off "the March invoices"
description: Asks two people, and goes on with the first answer
nodes:
  - {id: start, type: start, next: either}
  - {id: either, type: race, next: {a: manager, b: deputy, default: done}}
  - {id: manager, type: human, data: {prompt: "Manager, do you sign off {{input}}?"}}
  - {id: deputy, type: human, data: {prompt: "Deputy, do you sign off {{input}}?"}}
  - {id: done, type: stop, data: {reply: "The answer is: {{winner.result}}"}}
