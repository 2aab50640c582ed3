cases:
  - name: the counts of all texts are added
    workflow: words
    state: {texts: [to be or not, to be]}
    expect:
      state: {total: {$exact: {to: 2, be: 2, or: 1, not: 1}}}
      visits: {count: 2, add: 2}

  - name: both people are asked
    workflow: sign_off
    message: the March invoices
    expect: {pauses: {$unordered: [{node_id: manager}, {node_id: deputy}]}}

  - name: the first answer counts
    workflow: sign_off
    message: the March invoices
    answers: [{node: deputy, text: "yes"}]
    expect: {reply: "The answer is: yes", state: {winner: {handle: b}}}
