# Run these with `tenon test`. Each case plays the models itself, so they also pass with a real provider.
cases:
  - name: the writer gets the discounted price
    workflow: quote
    message: 12 chairs at 45 each
    model:
      - {when: {system: letters}, text: "Dear customer, that comes to 486."}
      - tool_calls: [{name: discount, arguments: {total: 540}}]
      - {when: {message: "486"}, tool_calls: [{name: writer, arguments: {input: The price is 486.}}]}
      - {when: {after_tool: writer}, text: "{{message}}"}
    expect: {reply: "Dear customer, that comes to 486."}

  - name: a small order gets no discount
    node: discount
    input: {total: 499, from_total: 500, percent: 10}
    expect: {state: {price: 499}}
