# Continues openapi.yaml.
components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string, minLength: 1, examples: [order-4821]}}
    Name: {name: name, in: path, required: true, schema: {type: string, minLength: 1, examples: [word_count, by_length, hello]}}
    Kind: {name: kind, in: path, required: true, schema: {$ref: "#/components/schemas/Kind"}}
    Runnable: {name: kind, in: path, required: true, schema: {enum: [agents, workflows]}}
    Workflow: {name: workflow, in: query, description: Only runs of this workflow, schema: {type: string}}
    After: {name: after, in: query, description: The last id of the page before, schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
    IdempotencyKey: {name: Idempotency-Key, in: header, description: Makes the request safe to repeat; for a new run it is the `id`, schema: {type: string, minLength: 1, maxLength: 200}}
    IfMatch: {name: If-Match, in: header, description: The `ETag` of the text that is replaced, schema: {type: string}}

  requestBodies:
    Definition:
      required: true
      description: The definition itself. The content type chooses the ending of a new file
      content:
        application/json: {schema: {type: object, examples: [{description: Doubles a number, body: "return input.n * 2"}]}}
        application/yaml: {schema: {type: object}}

  responses:
    Error:
      description: A refusal that names the cause and the remedy
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Outcome:
      description: Where the run stands
      content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
    Advanced:
      description: Where the run stopped, or its events if `Accept` is `text/event-stream`
      content:
        application/json: {schema: {$ref: "#/components/schemas/Outcome"}}
        text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}
    Accepted:
      description: With `background`, the run is stored and goes on
      content:
        application/json:
          schema: {type: object, required: [run_id, status], properties: {run_id: {type: string}, status: {const: running}, thread_id: {type: string}}}
    Definitions:
      description: The definitions
      content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/DefinitionSummary"}}}}
    Checked:
      description: The problems
      content: {application/json: {schema: {$ref: "#/components/schemas/Checked"}}}
    Saved:
      description: It was saved. The `ETag` is the new version
      content:
        application/json:
          schema: {allOf: [{$ref: "#/components/schemas/Checked"}], properties: {file: {type: string}, version: {type: string}}}
    Trial:
      description: How the call ended
      content: {application/json: {schema: {$ref: "#/components/schemas/Trial"}}}

  schemas:
    Error:
      type: object
      required: [ok, error]
      properties:
        ok: {const: false}
        error: {$ref: "#/components/schemas/Failure"}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    Failure:
      type: object
      required: [kind, message]
      properties: {kind: {type: string}, message: {type: string}, node_id: {type: string}}
    Event:
      type: object
      description: One event of a stream. Its `data` is a JSON object that repeats its name as `event`
      required: [event, data]
      properties: {id: {type: string}, event: {type: string}, data: {type: string}}
    Session:
      type: object
      required: [version, scopes, edits_files]
      properties:
        version: {type: string}
        scopes: {type: array, items: {enum: [run, author, approve]}}
        edits_files: {type: boolean, description: Whether saving writes the project's files}
        project: {type: string, description: "The project's folder, if saving does"}
        tenant: {type: string, description: The tenant that the token acts as}
        languages: {type: array, description: "The languages of bodies, the default first, each with a tool and a node to start from. In those, `NAME` stands for the name",
          items: {type: object, required: [names, label, tool, node], properties: {names: {type: array, items: {type: string}}, label: {type: string}, toolchain: {type: string}, tool: {type: string}, node: {type: string}}}}

    RunInput:
      type: object
      properties:
        message: {type: string}
        state: {type: object, description: No key may begin with `__`}
        attachments: {type: array, maxItems: 10, items: {$ref: "#/components/schemas/Attachment"}}
        id: {type: string, minLength: 1, maxLength: 200, examples: [order-4821], description: "Repeating it joins that run, or returns its result"}
        thread: {type: string, minLength: 1, maxLength: 200}
        timezone: {type: string, examples: [Europe/Lisbon]}
        locale: {type: string}
        strict: {type: boolean}
        background: {type: boolean, description: Answer as soon as the run is stored}
    StartRun:
      allOf: [{$ref: "#/components/schemas/RunInput"}]
      required: [workflow]
      properties: {workflow: {type: string, examples: [hello]}}
    Chat:
      allOf: [{$ref: "#/components/schemas/RunInput"}]
      required: [agent, message]
      properties: {agent: {type: string, examples: [support]}}
    ResumeRun:
      type: object
      additionalProperties: false
      description: At most one of `approve`, `reject`, `retry`, `done` and `fail`
      properties:
        message: {type: string, description: "The answer to a question, or with a decision, words for the model"}
        pause: {type: string, description: Needed if several are open}
        attachments: {type: array, maxItems: 10, items: {$ref: "#/components/schemas/Attachment"}}
        approve: {type: boolean}
        reject: {type: boolean}
        except: {type: array, items: {type: string}, description: The calls to decide the other way}
        edits: {type: object, additionalProperties: {type: object}, description: "Arguments to lay over those of a call, by its id. The others stay"}
        arguments: {type: object, additionalProperties: true, description: "The whole arguments of a call, by its id. Nothing of the original ones is sent"}
        retry: {type: boolean}
        done: {type: string}
        fail: {type: boolean}
        latest: {type: boolean}
        background: {type: boolean}
    ForkRun:
      type: object
      additionalProperties: false
      required: [from]
      properties: {from: {type: integer, minimum: 1, description: The first step to run again}, latest: {type: boolean}, background: {type: boolean}}
    Attachment:
      type: object
      required: [storage_key, name]
      properties: {storage_key: {type: string}, name: {type: string}, type: {type: string}, mime_type: {type: string}}

    Status: {type: string, enum: [running, interrupted, paused, completed, failed, cancelled]}
    RunSummary:
      type: object
      required: [run_id, workflow, status, started_ms, updated_ms]
      properties:
        run_id: {type: string}
        workflow: {type: string}
        status: {$ref: "#/components/schemas/Status"}
        started_ms: {type: integer}
        updated_ms: {type: integer}
    DetailedRun:
      allOf: [{$ref: "#/components/schemas/RunSummary"}]
      properties:
        message: {type: string, description: The first 500 characters of the message that the run began with}
        thread_id: {type: string}
        forks_thread: {const: true, description: "The run is a fork, which reads its thread and adds nothing to it"}
        started_by: {$ref: "#/components/schemas/Actor"}
        error: {$ref: "#/components/schemas/Failure"}
    Actor:
      type: object
      description: Who started a run or answered a pause. `operator` is the token in TENON_TOKEN
      required: [kind]
      properties:
        kind: {enum: [command_line, studio, operator, token, trigger]}
        name: {type: string, description: The name of the token or the trigger}
    Outcome:
      type: object
      required: [run_id, status, reply, state, pauses, error, warnings, usage]
      properties:
        run_id: {type: string}
        status: {$ref: "#/components/schemas/Status"}
        reply: {type: string}
        state: {type: object}
        files: {type: array, description: The files of the result, items: {$ref: "#/components/schemas/Attachment"}}
        pauses: {type: array, items: {$ref: "#/components/schemas/Pause"}}
        error: {oneOf: [{$ref: "#/components/schemas/Failure"}, {type: "null"}]}
        warnings: {type: array, items: {type: object, required: [node_id, message], properties: {node_id: {type: string}, message: {type: string}}}}
        usage: {$ref: "#/components/schemas/Usage"}
        thread_id: {type: string}
        outdated: {const: true, description: A repeated id led to a run that began before its definitions were edited}
    Pause:
      type: object
      required: [id, kind, node_id, prompt]
      properties:
        id: {type: string}
        kind: {enum: [input, approval, unknown_outcome, event]}
        node_id: {type: string}
        prompt: {type: string}
        request: {description: "For an unknown outcome, what was sent"}
        pending_tools:
          type: array
          items: {type: object, required: [name, arguments, call_id], properties: {name: {type: string}, arguments: {}, call_id: {type: string}, parent_call_id: {type: string}}}
        event:
          type: object
          description: What a `wait` node waits for
          required: [name, key]
          properties: {name: {type: string}, key: {type: string}}
        deadline_ms: {type: integer, description: When the pause expires}
        needs_approver: {type: boolean, description: Whether an answer needs the scope `approve`}
        follows_approval: {type: boolean, description: "Whether an earlier attempt at the step has had calls approved, which these may repeat"}
    SentEvent:
      type: object
      required: [repeat, runs]
      properties:
        repeat: {type: boolean}
        runs: {type: array, items: {type: string}, description: The runs that took an event during this request}
    Waiting:
      allOf: [{$ref: "#/components/schemas/DetailedRun"}]
      required: [pauses]
      properties:
        pauses: {type: array, items: {$ref: "#/components/schemas/Pause"}}
        unreadable: {type: string, description: "Why its journal cannot be read, if so. `pauses` is then empty"}
    Replayed:
      allOf: [{$ref: "#/components/schemas/Outcome"}]
      required: [difference]
      properties: {difference: {type: [object, "null"], description: The first step that did not match}}
    Trace:
      allOf: [{$ref: "#/components/schemas/Outcome"}]
      required: [workflow, start_us, duration_us, steps]
      properties:
        workflow: {type: string}
        started_by: {$ref: "#/components/schemas/Actor"}
        start_us: {type: integer}
        duration_us: {type: integer}
        steps: {type: array, items: {$ref: "#/components/schemas/Span"}}
    Span:
      type: object
      description: With the further fields of its kind, which docs/runs.md lists
      required: [kind, name, start_us, duration_us]
      properties:
        kind: {type: string}
        name: {type: string}
        start_us: {type: integer}
        duration_us: {type: [integer, "null"]}
        answers:
          type: array
          description: Who answered the span's pauses, and when
          items: {type: object, required: [by, time_us], properties: {by: {$ref: "#/components/schemas/Actor"}, time_us: {type: integer}}}
        children: {type: array, items: {$ref: "#/components/schemas/Span"}}
    Usage:
      type: object
      required: [prompt_tokens, completion_tokens, total_tokens, estimated_cost, currency]
      properties:
        prompt_tokens: {type: integer}
        cache_read_tokens: {type: integer, description: "The part of `prompt_tokens` that came from the provider's cache. Absent if 0"}
        cache_write_tokens: {type: integer, description: "The part of `prompt_tokens` that was added to that cache. Absent if 0"}
        completion_tokens: {type: integer}
        total_tokens: {type: integer}
        estimated_cost: {type: [number, "null"]}
        currency: {type: string}
    Used:
      type: object
      required: [runs, usage]
      properties: {runs: {type: integer}, usage: {$ref: "#/components/schemas/Usage"}}
    Upgrade:
      type: object
      additionalProperties: false
      properties:
        runs: {type: array, minItems: 1, items: {type: string}, description: Only these runs. The default is every unfinished run}
        workflow: {type: [string, "null"], description: Only the runs of this workflow}
        dry_run: {type: boolean, description: Reports what would happen and changes nothing}
        allow_changed_tools: {type: boolean, description: Also moves runs that still wait for approval of a tool that has changed. Scope `approve`}
    UpgradeReport:
      type: object
      required: [dry_run, upgraded, current, left]
      properties:
        dry_run: {type: boolean}
        upgraded: {type: array, items: {type: string}, description: The ids of the runs that moved}
        current: {type: integer, description: How many runs had the present definitions already}
        left:
          type: array
          description: The runs that keep their definitions
          items: {type: object, required: [run_id, workflow, reason], properties: {run_id: {type: string}, workflow: {type: string}, reason: {type: string}}}
    UsageReport:
      allOf: [{$ref: "#/components/schemas/Used"}]
      required: [workflows, models, days, next, unreadable]
      properties:
        workflows: {type: object, additionalProperties: {$ref: "#/components/schemas/Used"}}
        models: {type: object, description: By PROVIDER/MODEL, additionalProperties: {$ref: "#/components/schemas/Used"}}
        days: {type: object, description: By the date in UTC, additionalProperties: {$ref: "#/components/schemas/Used"}}
        next: {type: [string, "null"], description: The `after` of the runs that were left out}
        unreadable:
          type: array
          description: The runs that are not counted because their journals cannot be read
          items: {type: object, required: [run_id, message], properties: {run_id: {type: string}, message: {type: string}}}
    Thread:
      type: object
      required: [thread_id, agents]
      properties: {thread_id: {type: string}, agents: {type: array, items: {type: string}}}
    Conversation:
      type: object
      required: [agent, turns]
      properties:
        agent: {type: string}
        turns:
          type: array
          items: {type: object, required: [number, messages], properties: {number: {type: integer}, messages: {type: array, items: {type: object}}, summary: {type: object}, ended_us: {type: integer}, run_id: {type: string}}}

    Origin: {type: string, description: "`built_in`, `project`, `plugin` or `submitted`"}
    Tool:
      type: object
      required: [name, description, input_schema, idempotent, require_approval, origin]
      properties:
        name: {type: string, description: Its ref}
        description: {type: string}
        input_schema: {type: [object, boolean]}
        idempotent: {type: boolean}
        require_approval: {type: boolean}
        origin: {$ref: "#/components/schemas/Origin"}
    NodeType:
      type: object
      required: [name, description, label, icon, category, handles, config_schema, toolable, origin]
      properties:
        name: {type: string}
        description: {type: string}
        label: {type: string}
        icon: {type: string}
        category: {type: string}
        handles: {type: array, items: {type: string}, description: Beside `error`}
        handles_from: {type: string, description: "A list in `data` whose ids are further handles, or `edges` if the author names them freely"}
        config_schema: {type: [object, boolean], description: "In a built-in type, `x-ref` says what a field names, and `x-template` that it is rendered"}
        toolable: {type: boolean}
        tool_exposure: {}
        require_approval: {type: boolean}
        idempotent: {type: boolean}
        origin: {$ref: "#/components/schemas/Origin"}
    Plugin:
      type: object
      required: [name, version, description, tools, nodes, needs, grant, unmet]
      properties:
        name: {type: string}
        version: {type: string}
        description: {type: string}
        tools: {type: array, items: {type: string}}
        nodes: {type: array, items: {type: string}}
        needs: {type: object}
        grant: {type: object, description: "As in `tenon.toml`, without what it adds to requests"}
        unmet: {type: array, items: {type: object, required: [what, remedy], properties: {what: {type: string}, remedy: {type: string}}}}
    Services:
      type: object
      required: [providers, mcp_servers]
      properties:
        default_provider: {type: [string, "null"]}
        default_model: {type: [string, "null"]}
        providers: {type: array, items: {type: string}}
        mcp_servers: {type: array, items: {type: string}}
    Template:
      type: object
      required: [id, description, files]
      properties: {id: {type: string}, description: {type: string}, files: {type: object, additionalProperties: {type: string}}}
    Added:
      type: object
      required: [written, kept]
      properties:
        written: {type: array, items: {type: string}}
        kept: {type: array, items: {type: string}, description: The project's own files that differ from the template's}
    Trial:
      type: object
      required: [ok, logs, denials, duration_ms]
      properties:
        ok: {type: boolean}
        result: {}
        error: {$ref: "#/components/schemas/Failure"}
        run_id: {type: string, description: If the call was stored as a run}
        status: {$ref: "#/components/schemas/Status"}
        pauses: {type: array, items: {$ref: "#/components/schemas/Pause"}}
        logs: {type: array, items: {type: object, required: [level, message], properties: {level: {type: string}, message: {type: string}}}}
        denials: {type: array, items: {type: string}, description: Also those that the guest caught}
        duration_ms: {type: number}
    Search:
      type: object
      additionalProperties: false
      required: [query]
      properties: {query: {type: string}, top_k: {type: integer, minimum: 1, maximum: 100}, threshold: {type: number, minimum: 0, maximum: 1}}
    Found:
      type: object
      required: [hits, index]
      properties:
        hits:
          type: array
          items:
            type: object
            required: [id, content, score, source_name]
            properties: {id: {type: string}, content: {type: string}, score: {type: number}, source_name: {type: string}, page: {type: [integer, "null"]}}
        index: {type: object, description: "`documents`, `chunks`, `changed` and `skipped`"}
    Variable:
      type: object
      required: [name, kind]
      properties: {name: {type: string}, kind: {enum: [credential, generic]}, value: {type: string}}
    SetVariable:
      type: object
      additionalProperties: false
      required: [value]
      properties: {value: {type: string}, kind: {enum: [credential, generic], default: credential}}

    Kind: {type: string, enum: [workflows, agents, tools, nodes, schemas]}
    DefinitionSummary:
      type: object
      required: [kind, name, file, description]
      properties:
        kind: {$ref: "#/components/schemas/Kind"}
        name: {type: string}
        file: {type: string}
        description: {type: string}
        input_schema: {description: As it is written}
    Submission:
      type: object
      required: [kind, name, file, version, bytes]
      properties:
        kind: {enum: [workflows, agents, tools, nodes, schemas, components]}
        name: {type: string}
        file: {type: string, description: What problems call it}
        version: {type: string}
        bytes: {type: integer}
    TenantConnection:
      type: object
      description: As a `[connections.NAME]` table. Each of its secrets is one variable of the tenant's
      required: [type]
      properties:
        type: {type: string, enum: [oauth2, basic, jwt, hmac, aws_sigv4]}
    TenantGrant:
      type: object
      additionalProperties: false
      description: As a `[grants.NAME]` table. It names credentials only as variables of the tenant's
      properties:
        http: {type: array, items: {type: [string, object]}, examples: [["https://api.example.com"]]}
        model: {type: boolean}
        tools: {type: array, items: {type: string}}
        sign: {type: array, items: {type: string}}
        state: {type: [object, "null"], properties: {read: {type: array, items: {type: string}}, write: {type: array, items: {type: string}}}}
    Text:
      type: object
      required: [file, text, version]
      properties: {file: {type: string}, text: {type: string}, version: {type: string}}
    Definition:
      allOf: [{$ref: "#/components/schemas/Text"}]
      required: [value]
      properties: {value: {description: "The text parsed, or null if it cannot be"}}
    Checked:
      type: object
      required: [ok, problems]
      properties: {ok: {type: boolean, description: Whether none is an error}, problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}}
    Problem:
      type: object
      required: [file, line, column, severity, message, help]
      properties:
        file: {type: string}
        line: {type: integer, description: From 1; 0 for the whole file}
        column: {type: integer}
        severity: {enum: [error, warning]}
        message: {type: string}
        help: {type: string}
        pointer: {type: string, description: "Where it is in the value, as a JSON pointer"}
        node_id: {type: string, description: "The node, or the source of the edge"}
