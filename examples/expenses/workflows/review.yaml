description: Reads a card statement, sorts its charges, and flags those worth a second look
nodes:
  - {id: start, type: start, next: read}

  - id: read
    type: tool
    data:
      tool_ref: tool:read_statement
      parameters: {csv: "{{input}}"}
      output_key: statement
    next: audit

  - id: audit
    type: audit_charges
    data:
      charges: "{{statement.result.charges}}"
      large_from: 500
      categories:
        Travel: [airlines, hotel, rail, taxi, parking]
        Meals: [cafe, café, restaurant, bakery, pizza]
        Software: [cloud, hosting, software, domain]
        Office: [office, print, courier]
    next: {clean: approve, flagged: question}

  - id: approve
    type: stop
    data:
      reply: |
        {{summary}}

        Nothing needs a second look.

  - id: question
    type: stop
    data:
      reply: |
        {{summary}}

        Worth a second look:
        {{findings}}
