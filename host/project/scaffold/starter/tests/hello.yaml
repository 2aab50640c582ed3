# Run these with `tenon test`.
workflow: hello
cases:
  - name: a short message gets a short answer
    message: Hello there
    expect: {reply: Hello! That was 2 words.}

  - name: a long one is told its longest word
    message: Tenon joins the wooden parts
    expect:
      reply: {$contains: '"wooden"'}
      visits: {brief: 0, lengthy: 1}

  - name: punctuation is no word
    tool: word_count
    input: {text: "Well, isn't it?"}
    expect: {result: {words: 3, longest: isn't}}

  - name: one word is singular
    node: by_length
    input: {words: 1}
    expect: {handle: short, state: {length: one word}}
