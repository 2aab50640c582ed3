# Continues the paths of openapi.yaml, with those that speak the protocols of others.
  /hooks/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      operationId: deliverWebhook
      summary: Starts the run of a webhook in tenon.toml. Needs no token, but what the webhook's `verify` asks for
      security: []
      requestBody: {content: {application/json: {schema: {}}, application/x-www-form-urlencoded: {schema: {type: object}}, multipart/form-data: {schema: {type: object}}}}
      responses:
        200: {description: "The run's reply, or the id of the run that an earlier request started", content: {application/json: {schema: {}}, text/plain: {schema: {type: string}}}}
        202: {description: The run is stored, content: {application/json: {schema: {type: object, required: [run_id], properties: {run_id: {type: string}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /mcp:
    post:
      operationId: mcp
      summary: One message of MCP's Streamable HTTP transport, without sessions. Scope `run`
      description: "`Accept` must list both `application/json` and `text/event-stream`."
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [jsonrpc, method]
              properties: {jsonrpc: {const: "2.0"}, id: {type: [string, integer]}, method: {type: string, examples: [tools/list]}, params: {type: object}}
      responses:
        200: {description: "The response, as a stream if progress comes first", content: {application/json: {schema: {type: object}}, text/event-stream: {schema: {type: object}}}}
        202: {description: A notification was taken}
        default: {description: "A refusal, or a JSON-RPC error", content: {application/json: {schema: {type: object}}}}
  /api/{kind}/{name}/ag-ui:
    parameters: [{$ref: "#/components/parameters/Runnable"}, {$ref: "#/components/parameters/Name"}]
    post:
      operationId: agUi
      summary: A message or answers from an AG-UI client. Scope `run`, or `approve` for a decision
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [threadId, runId, messages]
              properties:
                threadId: {type: string, minLength: 1, maxLength: 200}
                runId: {type: string}
                messages:
                  type: array
                  description: "Only the last is read, if it is the user's"
                  items: {type: object, required: [role], properties: {id: {type: string}, role: {type: string, examples: [user]}, content: {examples: [Hello]}}}
                state: {type: object, description: The initial state of a new run}
                resume:
                  type: array
                  items: {type: object, required: [interruptId, status], properties: {interruptId: {type: string}, status: {enum: [resolved, cancelled]}, payload: {}}}
      responses:
        200: {description: AG-UI events, content: {text/event-stream: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/{kind}/{name}/ai-sdk:
    parameters: [{$ref: "#/components/parameters/Runnable"}, {$ref: "#/components/parameters/Name"}]
    post:
      operationId: aiSdk
      summary: A message or approvals from the Vercel AI SDK. Scope `run`, or `approve` for a decision
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id, messages]
              properties:
                id: {type: string, minLength: 1, maxLength: 200, description: The thread}
                messages:
                  type: array
                  minItems: 1
                  description: "Only one is read: the one that `messageId` names, or else the last"
                  items:
                    type: object
                    required: [role, parts]
                    properties: {id: {type: string}, role: {type: string, examples: [user]}, parts: {type: array, items: {type: object, examples: [{type: text, text: Hello}]}}}
                trigger: {enum: [submit-message, regenerate-message]}
                messageId: {type: string}
                state: {type: object, description: The initial state of a new run}
      responses:
        200: {description: A UI message stream, content: {text/event-stream: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/{kind}/{name}/ai-sdk/{id}/stream:
    parameters: [{$ref: "#/components/parameters/Runnable"}, {$ref: "#/components/parameters/Name"}, {$ref: "#/components/parameters/Id"}]
    get:
      operationId: aiSdkRejoin
      summary: "The response to a chat's latest message, from its beginning. Scope `run` or `approve`"
      responses:
        200: {description: A UI message stream, content: {text/event-stream: {schema: {type: object}}}}
        204: {description: "The chat has no run, or a client has read it to its end"}
        default: {$ref: "#/components/responses/Error"}
