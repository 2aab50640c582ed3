# Continues the paths of openapi.yaml, with the documents of knowledge bases.
  /api/knowledge/{name}/index:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: indexKnowledgeBase
      summary: Indexes what has changed. For the operator, in the studio
      responses:
        200: {description: The state of the index, content: {application/json: {schema: {$ref: "#/components/schemas/KnowledgeIndex"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/knowledge/{name}/documents:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: listDocuments
      summary: The files of a knowledge base. Nothing is indexed. For the operator, in the studio
      responses:
        200: {description: The files, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/KnowledgeDocument"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/knowledge/{name}/documents/{id}:
    parameters: [{$ref: "#/components/parameters/Name"}, {$ref: "#/components/parameters/Id"}]
    get:
      operationId: previewDocument
      summary: The first 100 chunks of a document, by its path within the base. For the operator, in the studio
      responses:
        200: {description: The chunks, content: {application/json: {schema: {$ref: "#/components/schemas/DocumentPreview"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: uploadDocument
      summary: Writes a document of up to 20 MB. For the operator, in the studio
      parameters: [{name: replace, in: query, description: Without it a name that is taken fails with 409, schema: {type: boolean}}]
      requestBody: {required: true, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        204: {description: Written}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteDocument
      summary: Deletes a document. For the operator, in the studio
      responses:
        204: {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
