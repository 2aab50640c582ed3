cases:
  - name: links are found in a text
    tool: example/find
    input: {text: "See https://example.com/a and more"}
    expect: {result: ["https://example.com/a"]}

  - name: a missing page is a broken link
    node: example/check
    message: https://example.com/here https://example.com/gone
    http: [{url: "https://example.com/here"}, {url: "https://example.com/gone", status: 404}]
    expect: {handle: broken, state: {broken: ["https://example.com/gone"]}}
