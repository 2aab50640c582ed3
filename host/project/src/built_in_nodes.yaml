# How the built-in node types look in an editor. `tenon-graph` reads their data; these schemas only
# describe it. `x-ref` says what a field names, and `x-template` that it is rendered. Icons are Lucide's.
groups:
  rule:
    state_key: {type: string, default: input, description: The path to test}
    operator:
      enum: [not_empty, empty, is_null, is_not_null, is_true, is_false, equals, not_equals, gt, gte, lt, lte, contains]
      default: not_empty
    value: {description: What to compare with; never a template}
    value_type: {enum: [auto, string, number, boolean, "null", date], default: auto}
    strict: {type: boolean, default: false, description: The value must have that JSON type too}
  model:
    instructions: {type: string, x-template: true, description: The system prompt}
    provider: {type: string, x-ref: provider}
    model: {type: string}
    temperature: {type: number, minimum: 0, maximum: 2}
    top_p: {type: number, minimum: 0, maximum: 1}
    max_tokens: {type: integer, minimum: 1}
    reasoning: {enum: [none, low, medium, high], description: How much the model thinks first}
    fallback: {type: array, items: {type: string}, description: "Models to ask when this one fails, as PROVIDER/MODEL"}
    provider_options: {type: object, description: Fields that are merged into the provider's request}
    vision: {type: boolean, description: Send the run's attachments}
  answer:
    stream: {type: boolean, default: false, description: Report tokens as they come}
    publish_reasoning: {type: boolean, default: true, description: Show the model's reasoning in chat streams}
    output_class: {type: string, x-ref: schema, description: The schema that the answer must fit}
    output_schema: {type: object, description: "A JSON Schema for the answer, in place of a named one"}

types:
  start:
    label: Start
    icon: play
    category: flow
    description: Leads to the first step
  stop:
    label: Stop
    icon: square
    category: flow
    description: Ends the path
    handles: []
    fields:
      reply: {type: string, x-template: true, description: What the run answers}
  human:
    label: Ask a person
    icon: user
    category: flow
    description: Pauses until someone answers
    fields:
      prompt: {type: string, x-template: true, default: Please provide your input.}
      output_key: {type: string, default: human_response}
      scope: {type: string, enum: [run, approve], default: run, description: The scope that a token needs in order to answer}
  wait:
    label: Wait for an event
    icon: mail
    category: flow
    description: Pauses until an event comes with this key
    required: [event, key]
    fields:
      event: {type: string, x-template: true, description: The event's name}
      key: {type: string, x-template: true, description: What the event is about}
      output_key: {type: string, default: event}
  delay:
    label: Delay
    icon: clock
    category: flow
    description: Waits, across restarts too
    fields:
      seconds: {type: number, minimum: 0, default: 1}
  fork:
    label: Fork
    icon: git-fork
    category: flow
    description: Runs branches at the same time. `default` leads to their join
    handles_from: edges
  join:
    label: Join
    icon: merge
    category: flow
    description: Waits for the branches of a fork
    fields:
      output_key: {type: string, default: parallel_results}
  each:
    label: For each
    icon: list
    category: flow
    description: Runs a branch for each element of a list
    handles: [item, default]
    required: [items]
    fields:
      items: {type: string, description: The path of the list}
      item_key: {type: string, default: item}
      index_key: {type: string, default: index}
      concurrency: {type: integer, minimum: 1, maximum: 1024, default: 8}
      on_error: {enum: [continue, fail], default: continue}
      output_key: {type: string, default: results}
      errors_key: {type: string, default: errors}
  run_workflow:
    label: Run workflow
    icon: workflow
    category: flow
    description: Runs a child workflow
    toolable: true
    required: [workflow_ref]
    fields:
      workflow_ref: {type: string, x-ref: workflow}
      message: {type: string, x-template: true, description: The child's input; by default this run's}
      state_map:
        type: array
        description: The child's initial state
        items: {type: object, required: [key], properties: {key: {type: string}, value: {x-template: true}}}
      output_mode: {enum: [reply, state], default: reply}
      output_key: {type: string, default: child_output}

  condition:
    label: Condition
    icon: git-branch
    category: logic
    description: Tests a value of the state
    handles: ["true", "false"]
    include: [rule]
  switch:
    label: Switch
    icon: split
    category: logic
    description: Leaves by the first case that holds
    handles_from: cases
    required: [cases]
    fields:
      cases:
        type: array
        minItems: 1
        description: Each is an id and a rule, as in a condition
        items:
          type: object
          required: [id]
          properties:
            id: {type: string}
            state_key: {type: string, default: input}
            operator:
              enum: [not_empty, empty, is_null, is_not_null, is_true, is_false, equals, not_equals, gt, gte, lt, lte, contains]
              default: not_empty
            value: {}
  loop:
    label: Loop
    icon: repeat
    category: logic
    description: Continues until its rule holds, or only counts
    handles: [continue, exit]
    include: [rule]
    fields:
      max_steps: {type: integer, minimum: 1, default: 10, description: The most passes}
      on_limit: {enum: [fail, exit], default: fail}
  set_state:
    label: Set state
    icon: pencil
    category: logic
    description: Writes one value
    fields:
      key: {type: string, default: value, description: The path to write}
      value: {x-template: true}
      from_key: {type: string, description: Copy the value at this path instead}
      append_from_key: {type: string, description: Add the value at this path to a text or a list instead}

  agent:
    label: Agent
    icon: bot
    category: ai
    description: One turn of an agent, with its tools
    handles: [default, rejected]
    toolable: true
    include: [model, answer]
    fields:
      agent_ref: {type: string, x-ref: agent, description: "Without one, the node's own fields are the agent"}
      message: {type: string, x-template: true, description: By default the run's input}
      output_key: {type: string, default: agent_response}
      tools: {type: array, items: {x-ref: tool}}
      require_tool_approval: {type: [boolean, array], items: {type: string}, description: "For every call, or for the tools listed"}
      tool_choice: {type: string, default: auto, description: "auto, none, required, or the tool that a turn must begin with"}
      tool_max_runs: {type: integer, minimum: 1, default: 10, description: The most rounds of tool calls}
      parallel_tool_calls: {type: boolean, default: false}
      code_mode: {description: 'Whether the model calls its tools from programs: true, python, or an object'}
      find_tools: {type: boolean, description: Whether the model searches for its tools}
      memory_config: {type: object}
  llm:
    label: Model
    icon: sparkles
    category: ai
    description: One turn of a model
    include: [model, answer]
    fields:
      prompt: {type: string, x-template: true, description: By default the run's input}
      output_key: {type: string, default: llm_response}
      memory: {type: boolean, default: false, description: Continue the thread}
  intent_classifier:
    label: Classifier
    icon: tags
    category: ai
    description: Leaves by the intent that a model picks
    handles: []
    handles_from: intents
    required: [intents]
    include: [model]
    fields:
      intents:
        type: array
        minItems: 2
        items: {type: object, required: [id], properties: {id: {type: string}, name: {type: string}, description: {type: string}}}
      message: {type: string, x-template: true, description: By default the run's input}
      output_key: {type: string, default: intent}
  rag:
    label: Search knowledge
    icon: book-open
    category: ai
    description: Searches a knowledge base
    fields:
      knowledge_base_id: {type: string, x-ref: knowledge_base, description: Needed if there are several}
      query: {type: string, x-template: true, description: By default the run's input}
      top_k: {type: integer, minimum: 1, maximum: 100}
      threshold: {type: number, minimum: 0, maximum: 1}
      output_key: {type: string, default: rag_context}

  tool:
    label: Tool
    icon: wrench
    category: tools
    description: Calls a tool
    required: [tool_ref]
    fields:
      tool_ref: {type: string, x-ref: tool}
      parameters: {type: object, x-template: true}
      output_key: {type: string, default: tool_result}
  mcp:
    label: MCP tool
    icon: plug
    category: tools
    description: Calls a tool of an MCP server
    required: [mcp_server]
    fields:
      mcp_server: {type: string, x-ref: mcp_server}
      tool_name: {type: string}
      parameters: {type: object, x-template: true}
      output_key: {type: string, default: mcp_result}
  invoke:
    label: Invoke hook
    icon: code
    category: tools
    description: Calls a tool with the whole state
    required: [hook_class]
    fields:
      hook_class: {type: string, x-ref: tool, description: A tool that `invoke_hooks` lists}
      output_key: {type: string, default: invoke_result}

  note:
    label: Note
    icon: sticky-note
    category: canvas
    description: A remark, which never runs
    handles: []
    fields:
      text: {type: string}
