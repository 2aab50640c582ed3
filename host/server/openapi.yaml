# The paths. openapi-clients.yaml and openapi-components.yaml continue this document.
openapi: 3.1.0
info:
  title: Tenon
  version: 0.1.0
  description: >-
    Runs, threads and definitions of one project. A token has some of the scopes `run`, `author` and
    `approve`, and each operation says which it needs. A `/` within a name is written `%2F`. A tenant's
    token sees only what is that tenant's, and what is shared with it. Work beyond a tenant's limits is
    refused with 429, and beyond the server's with 503. A request, or the reading of a run, that would not
    fit within `host_memory_mb` even alone is refused with 413.
security: [{token: []}]
paths:
  /api/health:
    get:
      operationId: health
      summary: Whether the server takes requests. Needs no token
      security: []
      responses:
        200: {description: It does, content: {application/json: {schema: {type: object, required: [status], properties: {status: {const: ok}}}}}}
        503: {description: It is stopping or cannot write to its store, content: {application/json: {schema: {type: object, required: [status], properties: {status: {enum: [draining, store_unreachable]}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/openapi.json:
    get:
      operationId: openapi
      summary: This document. Needs no token
      security: []
      responses:
        200: {description: The document, content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus. Any scope, but no tenant's token
      responses:
        200: {description: OpenMetrics text, content: {application/openmetrics-text: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/session:
    get:
      operationId: session
      summary: What this token may do. Any scope
      responses:
        200: {description: The session, content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/changes:
    get:
      operationId: changes
      summary: Changes as they happen. Any scope
      description: >-
        Events are `definitions` with `files`, `run` with `run_id` and `status`, and `resync`, which comes
        first and whenever changes were missed, and means that all should be read again. `Accept` must be
        `text/event-stream`.
      responses:
        200: {description: A stream without end, content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Error"}

  /api/runs:
    post:
      operationId: startRun
      summary: Runs a workflow. Scope `run`
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/StartRun"}}}}
      responses:
        200: {$ref: "#/components/responses/Advanced"}
        202: {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listRuns
      summary: One page of runs, newest first. Scope `run` or `approve`
      parameters:
        - {name: status, in: query, explode: false, schema: {type: array, items: {$ref: "#/components/schemas/Status"}}}
        - {name: message, in: query, description: Text in the message that the run began with, schema: {type: string, minLength: 1, maxLength: 1000}}
        - {name: thread, in: query, description: The id of the run's thread, schema: {type: string, minLength: 1, maxLength: 1000}}
        - {name: error, in: query, description: Text in the error that the run failed with, schema: {type: string, minLength: 1, maxLength: 1000}}
        - {name: details, in: query, description: "Adds each run's message, thread, starter and error, which takes reading its journal", schema: {type: boolean}}
        - {$ref: "#/components/parameters/Workflow"}
        - {$ref: "#/components/parameters/After"}
        - {$ref: "#/components/parameters/Limit"}
      responses:
        200: {description: The runs, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/DetailedRun"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/runs/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getRun
      summary: Where a run stands. Scope `run` or `approve`
      responses:
        200: {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}
  /api/runs/{id}/trace:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getTrace
      summary: All that a run has done. Scope `run` or `approve`
      responses:
        200: {description: The trace, content: {application/json: {schema: {$ref: "#/components/schemas/Trace"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/runs/{id}/events:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: followRun
      summary: A run's events, until it ends or pauses. Scope `run` or `approve`
      description: Each has an `id`, its name as `event`, and as `data` the JSON that `tenon run --events` prints.
      parameters: [{name: Last-Event-ID, in: header, description: Continue after this event, schema: {type: integer, minimum: 0}}]
      responses:
        200: {description: The events, content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}}
        204: {description: The run has stopped and there is no later event}
        default: {$ref: "#/components/responses/Error"}
  /api/runs/{id}/resume:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: resumeRun
      summary: Answers a pause, or continues a run that failed
      description: >-
        `approve`, `reject`, `retry`, `done` and `fail` need the scope `approve`. A `message` alone needs
        `run` or `approve`, and no answer needs `run`.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/ResumeRun"}}}}
      responses:
        200: {$ref: "#/components/responses/Advanced"}
        202: {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /api/runs/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: cancelRun
      summary: Stops a run for good. Scope `run`
      responses:
        200: {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}
  /api/runs/{id}/replay:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: replayRun
      summary: Runs a run again offline, and names the first step that differs. Scopes `run` and `author`
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {latest: {type: boolean}}}}}}
      responses:
        200: {description: The replay, content: {application/json: {schema: {$ref: "#/components/schemas/Replayed"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/runs/{id}/fork:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: forkRun
      summary: Starts a new run from one of a run's steps. Scopes `run` and `approve`
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ForkRun"}}}}
      responses:
        200: {$ref: "#/components/responses/Advanced"}
        202: {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /api/events:
    post:
      operationId: sendEvent
      summary: Sends an event to the runs that wait for it, or keeps it for the first that does. Scope `run`, and a token that names the event
      parameters: [{name: Idempotency-Key, in: header, description: The same as `id`, schema: {type: string}}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [event, key]
              properties:
                event: {type: string}
                key: {type: [string, integer]}
                data: {description: What the `wait` node writes to the state}
                id: {type: string, description: A second event with the same name and key and id is dropped}
                ttl_ms: {type: integer, minimum: 0, description: How long it is kept if no run waits. The default is 7 days}
      responses:
        200: {description: The event is a repeat, content: {application/json: {schema: {$ref: "#/components/schemas/SentEvent"}}}}
        202: {description: The event is stored, content: {application/json: {schema: {$ref: "#/components/schemas/SentEvent"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/upgrades:
    post:
      operationId: upgradeRuns
      summary: Moves unfinished runs to the present definitions. Scopes `run` and `author`
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Upgrade"}}}}
      responses:
        200: {description: What became of the runs, content: {application/json: {schema: {$ref: "#/components/schemas/UpgradeReport"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/inbox:
    get:
      operationId: inbox
      summary: The runs that wait for a person, newest first. Scope `run` or `approve`
      parameters: [{$ref: "#/components/parameters/After"}, {$ref: "#/components/parameters/Limit"}]
      responses:
        200: {description: The runs, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Waiting"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/usage:
    get:
      operationId: usage
      summary: Tokens and cost of up to 10,000 runs, newest first. Scope `run` or `approve`
      parameters:
        - {name: since_ms, in: query, description: Only runs begun from this Unix time on, schema: {type: integer, minimum: 0}}
        - {$ref: "#/components/parameters/Workflow"}
        - {$ref: "#/components/parameters/After"}
      responses:
        200: {description: The sums, content: {application/json: {schema: {$ref: "#/components/schemas/UsageReport"}}}}
        default: {$ref: "#/components/responses/Error"}

  /api/chat:
    post:
      operationId: chat
      summary: One turn of an agent, in a new thread unless one is named. Scope `run`
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Chat"}}}}
      responses:
        200: {$ref: "#/components/responses/Advanced"}
        202: {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /api/threads:
    get:
      operationId: listThreads
      summary: One page of threads, in the order of their ids. Scope `run` or `approve`
      parameters: [{$ref: "#/components/parameters/After"}, {$ref: "#/components/parameters/Limit"}]
      responses:
        200: {description: The threads, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Thread"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/threads/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getThread
      summary: All that has been said in a thread. Scope `run` or `approve`
      responses:
        200: {description: One for each agent, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Conversation"}}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteThread
      summary: Deletes a thread, the contents of its runs, and the files that nothing else names. Scope `run`
      responses:
        204: {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /api/attachments:
    post:
      operationId: upload
      summary: Stores a file of any type and up to 100 MB, for runs to attach. Scope `run` or `approve`
      parameters: [{name: name, in: query, required: true, description: Its ending gives its type, schema: {type: string, examples: [notes.txt]}}]
      requestBody: {required: true, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        201: {description: What to list in `attachments`, content: {application/json: {schema: {$ref: "#/components/schemas/Attachment"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/attachments/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: download
      summary: The file with this `storage_key`, which was uploaded or which a run made. Scope `run` or `approve`
      parameters: [{name: name, in: query, description: The name under which a browser saves it, schema: {type: string}}]
      responses:
        200: {description: Its bytes, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
        default: {$ref: "#/components/responses/Error"}

  /api/workflows:
    get:
      operationId: listWorkflows
      summary: The workflows, those in named bundles included. Any scope
      responses:
        200: {$ref: "#/components/responses/Definitions"}
        default: {$ref: "#/components/responses/Error"}
  /api/agents:
    get:
      operationId: listAgents
      summary: The agents, those in named bundles included. Any scope
      responses:
        200: {$ref: "#/components/responses/Definitions"}
        default: {$ref: "#/components/responses/Error"}
  /api/tools:
    get:
      operationId: listTools
      summary: The tools that load, those of plugins and toolkits included. Any scope
      responses:
        200: {description: The tools, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Tool"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/nodes:
    get:
      operationId: listNodeTypes
      summary: The node types that load, built-in ones included. Any scope
      responses:
        200: {description: The node types, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/NodeType"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/tools/{name}/call:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: callTool
      summary: Calls a tool once. Scopes `run` and `author`
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {input: {}}}}}}
      responses:
        200: {$ref: "#/components/responses/Trial"}
        default: {$ref: "#/components/responses/Error"}
  /api/nodes/{name}/call:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: callNode
      summary: Runs a custom node once. Its `result` is `{handle, state}`. Scopes `run` and `author`
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {data: {type: object}, state: {type: object}}}}}}
      responses:
        200: {$ref: "#/components/responses/Trial"}
        default: {$ref: "#/components/responses/Error"}
  /api/plugins:
    get:
      operationId: listPlugins
      summary: The plugins that load, with their needs and grants. Scope `author`
      responses:
        200: {description: The plugins, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Plugin"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/services:
    get:
      operationId: listServices
      summary: The providers and MCP servers that `tenon.toml` names. Scope `author`
      responses:
        200: {description: Their names, content: {application/json: {schema: {$ref: "#/components/schemas/Services"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/templates:
    get:
      operationId: listTemplates
      summary: Files to start from. Scope `author`
      responses:
        200: {description: The templates, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Template"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/templates/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: addTemplate
      summary: Writes those of a template's files that the project lacks. For the operator, in the studio
      responses:
        200: {description: What became of them, content: {application/json: {schema: {$ref: "#/components/schemas/Added"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/knowledge:
    get:
      operationId: listKnowledgeBases
      summary: The names of the knowledge bases. Scope `author`
      responses:
        200: {description: The names, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/knowledge/{name}/search:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: search
      summary: Searches a knowledge base, after indexing what has changed. Scope `author`
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Search"}}}}
      responses:
        200: {description: The hits, content: {application/json: {schema: {$ref: "#/components/schemas/Found"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/variables:
    get:
      operationId: listVariables
      summary: The variables, without the values of credentials. Scope `author`
      responses:
        200: {description: The variables, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Variable"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/variables/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    put:
      operationId: setVariable
      summary: Stores a variable. A credential cannot be empty or change its kind. For the operator in the studio, or a tenant with the scope `author`
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SetVariable"}}}}
      responses:
        204: {description: Stored}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeVariable
      summary: Deletes a variable, on the same terms as storing it
      responses:
        204: {description: Deleted}
        default: {$ref: "#/components/responses/Error"}

  /api/quotas:
    get:
      operationId: quotas
      summary: How much of its quotas of disk and spending the token's tenant has used
      responses:
        200:
          description: One entry for each quota
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [name, used, limit]
                  properties:
                    name: {enum: [disk_mb, daily_tokens, daily_cost, monthly_tokens, monthly_cost]}
                    used: {type: number}
                    limit: {type: [number, "null"]}
        default: {$ref: "#/components/responses/Error"}
  /api/tenants/{name}/export:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: exportTenant
      summary: All of a tenant's data but its credentials. For the operator's own token
      responses:
        200: {description: One JSON object a line. The last has the type `end`, content: {application/x-ndjson: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/tenants/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    delete:
      operationId: eraseTenant
      summary: Revokes a tenant's tokens and deletes all its data. For the operator's own token
      responses:
        200:
          description: What was removed
          content:
            application/json:
              schema:
                type: object
                required: [runs, tokens, bytes]
                properties: {runs: {type: integer}, tokens: {type: integer}, bytes: {type: integer}}
        default: {$ref: "#/components/responses/Error"}

  /api/submissions:
    get:
      operationId: listSubmissions
      summary: All that has been submitted. Scope `author`
      responses:
        200: {description: The submissions, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Submission"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/components/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}, {$ref: "#/components/parameters/IfMatch"}]
    put:
      operationId: submitComponent
      summary: Submits a `.wasm` file of up to 32 MB, whose members become `NAME/MEMBER`. Scope `author`
      requestBody: {required: true, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        200: {$ref: "#/components/responses/Saved"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: withdrawComponent
      summary: Deletes a submitted component and its key-value data. Scope `author`
      responses:
        204: {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /api/connections:
    get:
      operationId: listConnections
      summary: The tenant's connections, by name. For a tenant with the scope `author`
      responses:
        200: {description: The connections, content: {application/json: {schema: {type: object, additionalProperties: {$ref: "#/components/schemas/TenantConnection"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/connections/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    put:
      operationId: setConnection
      summary: Sets a connection that the tenant's grants can name. For a tenant with the scope `author`
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TenantConnection"}}}}
      responses:
        204: {description: Stored}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeConnection
      summary: Removes it with its tokens. For a tenant with the scope `author`
      responses:
        204: {description: Removed}
        default: {$ref: "#/components/responses/Error"}
  /api/grants:
    get:
      operationId: listGrants
      summary: The tenant's grants, by name. For a tenant with the scope `author`
      responses:
        200: {description: The grants, content: {application/json: {schema: {type: object, additionalProperties: {$ref: "#/components/schemas/TenantGrant"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/grants/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    put:
      operationId: setGrant
      summary: Sets what the tenant's own tool, node type or component may do. For a tenant with the scope `author`
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TenantGrant"}}}}
      responses:
        204: {description: Stored}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeGrant
      summary: Revokes it, also for runs that are under way. For a tenant with the scope `author`
      responses:
        204: {description: Revoked}
        default: {$ref: "#/components/responses/Error"}

  /api/definitions:
    get:
      operationId: listDefinitions
      summary: Every definition, broken ones included. Scope `author`
      responses:
        200: {$ref: "#/components/responses/Definitions"}
        default: {$ref: "#/components/responses/Error"}
  /api/check:
    get:
      operationId: checkProject
      summary: Every problem in the project. Scope `author`
      responses:
        200: {$ref: "#/components/responses/Checked"}
        default: {$ref: "#/components/responses/Error"}
  /api/{kind}/{name}:
    parameters: [{$ref: "#/components/parameters/Kind"}, {$ref: "#/components/parameters/Name"}]
    get:
      operationId: getDefinition
      summary: A definition's text, with its version as the `ETag`. Scope `author`
      description: Literal keys are withheld, except from the operator in the studio.
      responses:
        200: {description: The definition, content: {application/json: {schema: {$ref: "#/components/schemas/Definition"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: saveDefinition
      summary: Saves a definition. Scope `author`
      description: >-
        For the operator in the studio this writes the project's file, byte for byte and even if it has
        errors. Replacing a file needs `If-Match`, and fails with 412 if the file has changed. For anyone
        else it is a submission, which needs `accept_submissions`, is kept in the store, and is refused
        with 422 if it has errors. There `If-Match` is optional.
      parameters:
        - {$ref: "#/components/parameters/IfMatch"}
        - name: leftovers
          in: query
          description: >-
            What becomes of the access and the key-value data that the name of a new file's tool or node
            type already has. Without it, such a name is refused with 409.
          schema: {type: string, enum: [keep, remove]}
      requestBody: {$ref: "#/components/requestBodies/Definition"}
      responses:
        200: {$ref: "#/components/responses/Saved"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteDefinition
      summary: Deletes a definition, on the same terms as saving it. A file takes its grant and its key-value data with it. Scope `author`
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      responses:
        204: {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /api/{kind}/{name}/check:
    parameters: [{$ref: "#/components/parameters/Kind"}, {$ref: "#/components/parameters/Name"}]
    post:
      operationId: checkDefinition
      summary: The problems that this text would have. It is compiled, and neither saved nor run. Scope `author`
      requestBody: {$ref: "#/components/requestBodies/Definition"}
      responses:
        200: {$ref: "#/components/responses/Checked"}
        default: {$ref: "#/components/responses/Error"}
  /api/{kind}/{name}/source:
    parameters: [{$ref: "#/components/parameters/Kind"}, {$ref: "#/components/parameters/Name"}]
    get:
      operationId: getSource
      summary: The file that a tool or a node names as its `source`. For the operator, in the studio
      responses:
        200: {description: The file, content: {application/json: {schema: {$ref: "#/components/schemas/Text"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: saveSource
      summary: Replaces that file. For the operator, in the studio
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      requestBody: {required: true, content: {text/plain: {schema: {type: string}}}}
      responses:
        200: {$ref: "#/components/responses/Saved"}
        default: {$ref: "#/components/responses/Error"}
