tool: read_total
cases:
  - name: the total is read from a PDF
    attachments: [fixtures/invoice.pdf]
    input: {pdf: invoice.pdf}
    expect: {result: {amount: 7200}}
