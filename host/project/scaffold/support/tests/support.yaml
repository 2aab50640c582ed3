# Run these with `tenon test`. Each case plays the model itself, so they also pass with a real provider.
agent: support
cases:
  - name: the model is told where an order is
    message: Where is order 4822?
    model:
      - tool_calls: [{name: find_order, arguments: {order_id: "4822"}}]
      - Your chisels are on their way.
    expect:
      prompts: [{tools: {$contains: find_order}}, {message: {$contains: is on its way}}]

  - name: a search finds the policy on returns
    tool: search_policies
    input: {query: return an item}
    expect: {result: {$contains: returns.md}}

  - name: a refund waits for a person
    message: Please refund order 4821
    model:
      - tool_calls: &refund [{name: issue_refund, arguments: {order_id: "4821", amount: 50}}]
    expect:
      pauses: [{kind: approval}]
      calls: []

  - name: an approved refund is paid
    message: Please refund order 4821
    model: [{tool_calls: *refund}, "{{message}}"]
    answers: [{approve: true}]
    expect: {kv: {issue_refund: {"4821": 50}}}

  - name: an order is refunded only once
    tool: issue_refund
    kv: {issue_refund: {"4821": 50}}
    input: {order_id: "4821", amount: 20}
    answers: [{approve: true}]
    expect: {error: already been refunded}
