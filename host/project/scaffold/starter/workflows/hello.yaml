description: Counts the words of a message, and answers by its length
nodes:
  - {id: start, type: start, next: count}

  - id: count
    type: tool
    data:
      tool_ref: tool:word_count
      parameters: {text: "{{input}}"}
      output_key: counted
    next: judge

  - id: judge
    type: by_length
    data: {words: "{{counted.result.words}}"}
    next: {short: brief, long: lengthy}

  - id: brief
    type: stop
    data: {reply: "Hello! That was {{length}}."}

  - id: lengthy
    type: stop
    data: {reply: "Hello! That was {{length}}, and the longest was \"{{counted.result.longest}}\"."}
