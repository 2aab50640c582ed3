workflow: fulfil
trigger: {body: {id: A-17, cents: 4000, address: "Hauptstraße 1, Köln"}}
cases:
  - name: a paid order is shipped, although the carrier is busy at first
    events: [{name: payment_intent.succeeded, key: A-17, data: {data: {object: {amount_received: 4000}}}}]
    http:
      - {url: "https://carrier.example.com/shipments", status: 503}
      - {url: "https://carrier.example.com/shipments", body: {tracking: T-1}}
    expect:
      reply: A-17 is shipped as T-1
      requests:
        - &booking {method: POST, headers: {idempotency-key: A-17}, body: {address: "Hauptstraße 1, Köln"}}
        - *booking

  - name: too small a payment ships nothing
    events: [{name: payment_intent.succeeded, key: A-17, data: {data: {object: {amount_received: 400}}}}]
    expect: {reply: A-17 was not paid in full, requests: []}

  - name: another order's payment does not count
    events: [{name: payment_intent.succeeded, key: A-18, data: {data: {object: {amount_received: 4000}}}, ignored: true}]
    answers: [{timeout: true}]
    expect: {reply: A-17 was not paid in time, requests: []}
