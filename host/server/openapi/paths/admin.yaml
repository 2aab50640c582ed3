# Continues the paths of openapi.yaml, with the operator's changes to the settings.
  /api/settings:
    get:
      operationId: getSettings
      summary: The tables of `tenon.toml` without their secrets, and the packages. For the operator, in the studio
      responses:
        200: {description: The settings, content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/settings/preview:
    post:
      operationId: previewChange
      summary: Checks a change and says what it would do. For the operator, in the studio
      description: >-
        Nothing is written, but a plugin is fetched. The body may have 32 MB. A change that only an editor may make gets 403.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SettingsChange"}}}}
      responses:
        200: {description: The preview, content: {application/json: {schema: {$ref: "#/components/schemas/ChangePreview"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/settings/apply:
    post:
      operationId: applyChange
      summary: Makes the change that a preview showed. For the operator, in the studio
      description: >-
        If the change would no longer do what the preview showed, nothing is written and the status is 412.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ApplyChange"}}}}
      responses:
        200: {description: It is made, content: {application/json: {schema: {type: object, required: [warnings], properties: {warnings: {type: array, items: {type: string}}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/settings/offer:
    post:
      operationId: offerGrant
      summary: The grant that would lift a denial which the run recorded, and which the message quotes. For the operator, in the studio
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false, required: [run_id, message], properties: {run_id: {type: string}, message: {type: string}}}}}}
      responses:
        200: {description: The grant or null, content: {application/json: {schema: {$ref: "#/components/schemas/GrantOffer"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/{kind}/{name}/access:
    parameters:
      - {name: kind, in: path, required: true, schema: {$ref: "#/components/schemas/GuestKind"}}
      - {$ref: "#/components/parameters/Name"}
    get:
      operationId: getAccess
      summary: What a guest needs and what it has. For the operator, in the studio
      responses:
        200: {description: Its needs and its grant, content: {application/json: {schema: {$ref: "#/components/schemas/GuestAccess"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/connections/{name}/sign-in:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: signIn
      summary: Signs in to a connection of `tenon.toml`, or tries it. For the operator, in the studio
      description: >-
        The event `prompt` has the `url` that a person must open, and any `code` to enter there. `done` or `error` comes last.
        Closing the stream ends the sign-in.
      responses:
        200: {description: The events, content: {text/event-stream: {schema: {$ref: "#/components/schemas/Event"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: signOut
      summary: Deletes the stored tokens of a connection. For the operator, in the studio
      responses:
        204: {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /api/triggers:
    get:
      operationId: listTriggers
      summary: The triggers with their next times and newest runs. For the operator, in the studio
      responses:
        200: {description: The triggers, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Trigger"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/triggers/{name}/fire:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: fireTrigger
      summary: Starts the run of a trigger now. For the operator, in the studio
      requestBody: {required: true, content: {application/json: {schema: {type: object, description: Replaces fields of the sample in `trigger`}}}}
      responses:
        200: {description: The run is stored, content: {application/json: {schema: {type: object, required: [run_id], properties: {run_id: {type: string}}}}}}
        default: {$ref: "#/components/responses/Error"}
