/** The fields of an agent, which docs/agents.md describes, as schemas for its forms. */

export const MEMORY = {
  title: "Memory",
  properties: {
    driver: {
      title: "Remembers",
      default: "eloquent",
      oneOf: [
        { const: "eloquent", title: "The whole thread" },
        { const: "in_memory", title: "Nothing, after each turn" },
      ],
    },
    context_window: { type: "integer", default: 150000, description: "Tokens of conversation in a prompt" },
    shared_history: { type: "string", description: "Agents that give the same name share a conversation" },
    summarization_enabled: { type: "boolean", title: "Summarize old turns" },
    summarization_threshold: { type: "number", default: 1, description: "The share of the window at which to do so" },
    summarizer_provider: { type: "string", "x-ref": "provider" },
    summarizer_model: { type: "string" },
    budget_tool_results: { type: "integer", title: "Budget for a tool’s result", description: "In tokens" },
    budget_rag: {
      type: "integer",
      title: "Budget for knowledge",
      description: "Tokens for each placeholder that a search filled",
    },
    budget_state: { type: "integer", title: "Budget for state", description: "Tokens for any other placeholder" },
  },
};

export const AGENT = {
  properties: {
    description: { type: "string" },
    instructions: {
      type: "string",
      "x-template": true,
      description: "The system prompt. `{{var.NAME}}` and `{{__studio_today}}` are filled in",
    },
    provider: { type: "string", "x-ref": "provider" },
    model: { type: "string" },
    api_key: { type: "string", title: "API key", description: "`var:NAME` or `env:NAME`; by default the provider’s" },
    temperature: { type: "number" },
    top_p: { type: "number" },
    max_tokens: { type: "integer", description: "For one answer" },
    reasoning: { enum: ["none", "low", "medium", "high"], description: "How much the model thinks first" },
    publish_reasoning: { type: "boolean", default: true, title: "Show its reasoning in chat streams" },
    fallback: {
      type: "array",
      items: { type: "string" },
      description: "Models to ask when this one fails, as `PROVIDER/MODEL`",
    },
    provider_options: { type: "object", description: "Fields that are merged into the provider’s request" },
    tool_choice: {
      type: "string",
      default: "auto",
      description: "`auto`, `none`, `required`, or the tool that a turn must begin with",
    },
    tools: { type: "array" },
    mcp_bindings: {
      type: "array",
      title: "MCP servers",
      description: "Those under `[mcp.NAME]` in `tenon.toml`",
      items: {
        required: ["mcp_server_slug"],
        properties: {
          mcp_server_slug: { type: "string", title: "Server", "x-ref": "mcp_server" },
          only_tools: { type: "array", items: { type: "string" } },
          exclude_tools: { type: "array", items: { type: "string" } },
        },
      },
    },
    require_tool_approval: {
      title: "Approval",
      description: "The run pauses before such a call, until a person decides",
    },
    code_mode: { description: "The model writes short programs that call its tools, and they run in the sandbox" },
    find_tools: {
      title: "The model sees",
      default: "Whichever suits their number",
      oneOf: [
        { const: false, title: "All its tools" },
        { const: true, title: "A search for its tools" },
      ],
    },
    tool_max_runs: { type: "integer", title: "Rounds of tool calls", default: 10, description: "The most in one turn" },
    parallel_tool_calls: { type: "boolean", title: "Run the calls of a round at the same time" },
    output_class: {
      type: "string",
      title: "Answer as",
      "x-ref": "schema",
      description: "A schema of the project, for a structured answer",
    },
    output_schema: { type: "object", description: "A JSON Schema for the answer, in place of a named one" },
  },
};
