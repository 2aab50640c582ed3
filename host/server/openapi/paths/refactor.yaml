# Continues the paths of openapi.yaml, with renaming and deleting definitions.
  /api/refactorings:
    get:
      operationId: listRefactorings
      summary: The renames and deletions that can be undone, newest first. For the operator, in the studio
      responses:
        200: {description: The refactorings, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/AppliedRefactoring"}}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: applyRefactoring
      summary: Renames or deletes, whole or not at all. For the operator, in the studio
      parameters:
        - {name: version, in: query, description: "The `version` of the plan that was shown. If the plan has changed, the answer is 412", schema: {type: string}}
        - {name: force, in: query, description: Go ahead although the plan has `needs_force`, schema: {type: boolean}}
        - {name: erase, in: query, description: "Keep nothing for undoing, so that what is deleted is gone for good", schema: {type: boolean}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Refactoring"}}}}
      responses:
        200: {description: What was done, content: {application/json: {schema: {$ref: "#/components/schemas/AppliedRefactoring"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/refactorings/plan:
    post:
      operationId: planRefactoring
      summary: What a rename or a deletion would change. Nothing is written. For the operator, in the studio
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Refactoring"}}}}
      responses:
        200: {description: The plan, content: {application/json: {schema: {$ref: "#/components/schemas/RefactoringPlan"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/refactorings/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    delete:
      operationId: forgetRefactoring
      summary: Erases what was kept to undo a refactoring. For the operator, in the studio
      parameters:
        - {name: force, in: query, description: Go ahead although the refactoring was made with another store, schema: {type: boolean}}
      responses:
        204: {description: Erased}
        default: {$ref: "#/components/responses/Error"}
  /api/refactorings/{id}/undo:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      operationId: undoRefactoring
      summary: Undoes a refactoring, and keeps the edits made since. For the operator, in the studio
      parameters:
        - {name: force, in: query, description: "Go ahead although unfinished runs use the new name, or the refactoring was made with another store", schema: {type: boolean}}
      responses:
        200: {description: What was undone, content: {application/json: {schema: {$ref: "#/components/schemas/AppliedRefactoring"}}}}
        default: {$ref: "#/components/responses/Error"}
