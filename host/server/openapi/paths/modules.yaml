# Continues the paths of openapi.yaml, with the project's own code that bodies import.
  /api/modules:
    get:
      operationId: listModules
      summary: The source files under `lib/`, `nodes/`, `src/` and `tools/`. For the operator, in the studio
      responses:
        200: {description: Their paths in order, content: {application/json: {schema: {type: array, items: {type: string}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/modules/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}, description: "The file's path, with `%2F` for each slash"}
    get:
      operationId: getModule
      summary: One such file. For the operator, in the studio
      responses:
        200: {description: The file, content: {application/json: {schema: {$ref: "#/components/schemas/Text"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: saveModule
      summary: Creates or replaces the file. For the operator, in the studio
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      requestBody: {required: true, content: {text/plain: {schema: {type: string}}}}
      responses:
        200: {description: The file as it was saved, content: {application/json: {schema: {$ref: "#/components/schemas/Text"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteModule
      summary: Deletes the file. For the operator, in the studio
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      responses:
        204: {description: It was deleted}
        default: {$ref: "#/components/responses/Error"}
