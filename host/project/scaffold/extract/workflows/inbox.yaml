description: Sorts a message, and routes a sales lead by its size
nodes:
  - {id: start, type: start, next: classify}

  - id: classify
    type: intent_classifier
    data:
      intents:
        - {id: lead, description: Wants to buy or asks for a price}
        - {id: support, description: Has a problem with the product}
        - {id: other, description: Anything else}
    next: {lead: extract, support: to_support, other: to_archive}

  # The answer is checked against schemas/Lead.json, and written as an object.
  - id: extract
    type: llm
    data:
      instructions: Extract the sales lead from this message. Invent nothing.
      output_class: Lead
      output_key: lead
    next: is_large

  - id: is_large
    type: condition
    data: {state_key: lead.seats, operator: gte, value: 10}
    next: {"true": to_sales, "false": to_sign_up}

  - {id: to_sales, type: stop, data: {reply: "Call {{lead.name}} today about {{lead.seats}} seats."}}
  - {id: to_sign_up, type: stop, data: {reply: "Send {{lead.name}} the link to sign up."}}
  - {id: to_support, type: stop, data: {reply: Pass this on to support.}}
  - {id: to_archive, type: stop, data: {reply: Nothing to do.}}
