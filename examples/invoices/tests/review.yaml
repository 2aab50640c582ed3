# Run `tenon install` first.
workflow: review
trigger: {scheduled_for: "2026-03-02T07:00:00Z", previous: null}
http:
  - {url: "https://books.example.com/v1/invoices?*", body: {items: [{id: R-1}]}}
  - {url: "https://books.example.com/v1/invoices/R-1/pdf", headers: {content-type: application/pdf}, body_file: fixtures/invoice.pdf}
  - {url: "https://books.example.com/v1/reports", status: 201, body: {id: 7}}
  - {url: "https://chat.example.com/messages"}
cases:
  - name: a large invoice that nobody decides on is escalated
    answers: [{timeout: true}, "yes"]
    expect:
      reply: Uploaded the report 7
      requests:
        - {url: {$contains: until=2026-03-02}}
        - {url: {$contains: R-1/pdf}}
        - {body: {channel: accounting, text: {$contains: "7.200,00"}}}
        - {body: {channel: management}}
        - {method: POST, body: {$contains: '"approved"'}}

  - name: with no invoices there is no report
    http: [{url: "https://books.example.com/v1/invoices?*", body: {items: []}}]
    expect: {reply: No new invoices, requests: {$length: 1}}

  - name: a failure is reported to the operators
    workflow: alert
    trigger: {workflow: review, run_id: r1, error: {message: the books are down}}
    expect: {requests: [{body: {channel: operations, text: {$contains: the books are down}}}]}
