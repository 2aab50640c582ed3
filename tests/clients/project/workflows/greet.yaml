description: Asks for a name and a town
nodes:
  - {id: start, type: start, next: name}
  - {id: name, type: human, data: {prompt: "Who?", output_key: name}, next: town}
  - {id: town, type: human, data: {prompt: "Where?", output_key: town}, next: end}
  - {id: end, type: stop, data: {reply: "Hello {{name}} of {{town}}"}}
