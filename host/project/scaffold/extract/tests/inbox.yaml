# Run these with `tenon test`. Each case plays the model itself, so they also pass with a real provider.
workflow: inbox
cases:
  - name: ten seats go to sales
    message: I am Ana, and we need 10 seats
    model: [{json: {intent_id: lead}}, {json: {name: Ana, seats: 10}}]
    expect: {reply: Call Ana today about 10 seats.}

  - name: nine seats sign up
    message: Bo here, I need 9 seats
    model: [{json: {intent_id: lead}}, {json: {name: Bo, seats: 9}}]
    expect: {reply: Send Bo the link to sign up.}

  - name: a problem is not taken for a lead
    message: My login is broken
    model: [{json: {intent_id: support}}]
    expect: {reply: Pass this on to support., visits: {extract: 0}}
