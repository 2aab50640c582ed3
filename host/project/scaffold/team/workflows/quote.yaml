description: A supervisor works out a price, and has a specialist write the offer
nodes:
  - {id: start, type: start, next: supervisor}

  - id: supervisor
    type: agent
    data:
      instructions: |
        You prepare quotes. Work out the total with the calculator, apply the discount,
        and give the figures to the writer. Answer with the writer's text.
      tools:
        - {ref: toolkit:calculator, only: [sum, multiply]}
        - node:discount
        - node:writer
      output_key: offer
    next: done

  # In tool mode a node is a tool, and never a step. The model sets only what `data` leaves open.
  - id: discount
    type: discount
    data: {tool_mode: true, from_total: 500, percent: 10}

  - id: writer
    type: agent
    data:
      tool_mode: true
      agent_ref: writer
      tool_exposure: {slug: writer}

  - {id: done, type: stop, data: {reply: "{{offer}}"}}
