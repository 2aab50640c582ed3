workflow: review
cases:
  - name: doubled and large charges are flagged
    message: |
      Date,Description,Amount
      2026-03-05,BLUEFIN AIRLINES,"1,184.60"
      2026-03-10,STONE OVEN PIZZA,58.30
      2026-03-10,STONE OVEN PIZZA,58.30
    expect:
      reply:
        $all:
          - $contains: 3 charges, 1301.20 in all
          - $contains: "BLUEFIN AIRLINES: 1184.60, a large amount"
          - $contains: "STONE OVEN PIZZA: 58.30, charged 2 times"

  - name: an ordinary statement is approved
    message: "Date,Description,Amount\n2026-03-02,HARBOUR CAFÉ,8.40"
    expect: {visits: {approve: 1, question: 0}}

  - name: a refund in European notation is negative
    tool: read_statement
    input: {csv: "Date;Description;Amount\n2026-03-17;HOTEL;(1.042,00)"}
    expect: {result: {charges: [{cents: -104200}]}}

  - name: a missing column is named
    tool: read_statement
    input: {csv: "Date,Amount\n2026-03-17,1.00"}
    expect: {error: no "description" column}
