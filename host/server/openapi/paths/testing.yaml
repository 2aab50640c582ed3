# Continues the paths of openapi.yaml, with tests and evaluations.
  /api/tests:
    get:
      operationId: listTests
      summary: The files of tests. For the operator, in the studio
      responses:
        200: {description: The files, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/TestingFile"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/tests/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getTests
      summary: The text of a file of tests, by its path from `tests/`. For the operator, in the studio
      responses:
        200: {description: The file, content: {application/json: {schema: {$ref: "#/components/schemas/Text"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: saveTests
      summary: Writes a file of tests, even with errors. Replacing one needs `If-Match`, and fails with 412 if it has changed. For the operator, in the studio
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      requestBody: {required: true, content: {text/plain: {schema: {type: string}}}}
      responses:
        200: {$ref: "#/components/responses/Saved"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteTests
      summary: Deletes a file of tests. For the operator, in the studio
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      responses:
        204: {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /api/tests/{name}/check:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: checkTests
      summary: The problems that this text would have. It is neither saved nor run. For the operator, in the studio
      requestBody: {required: true, content: {text/plain: {schema: {type: string}}}}
      responses:
        200: {$ref: "#/components/responses/Checked"}
        default: {$ref: "#/components/responses/Error"}
  /api/test-runs:
    post:
      operationId: runTests
      summary: Runs tests, as `tenon test` does. For the operator, in the studio
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunTests"}}}}
      responses:
        200: {description: How each case ended, content: {application/json: {schema: {$ref: "#/components/schemas/TestReport"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/runs/{id}/test:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: recordTest
      summary: Writes a new file of tests from a run. For the operator, in the studio
      responses:
        200: {description: The new file, content: {application/json: {schema: {$ref: "#/components/schemas/RecordedTest"}}}}
        default: {$ref: "#/components/responses/Error"}

  /api/datasets/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getDataSet
      summary: The text of a data set, by its path from `evals/`. For the operator, in the studio
      responses:
        200: {description: The file, content: {application/json: {schema: {$ref: "#/components/schemas/Text"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: saveDataSet
      summary: Writes a data set, even with errors. Replacing one needs `If-Match`, and fails with 412 if it has changed. For the operator, in the studio
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      requestBody: {required: true, content: {text/plain: {schema: {type: string}}}}
      responses:
        200: {$ref: "#/components/responses/Saved"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteDataSet
      summary: Deletes a data set. For the operator, in the studio
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      responses:
        204: {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /api/datasets/{name}/check:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: checkDataSet
      summary: The problems that this text would have. It is neither saved nor run. For the operator, in the studio
      requestBody: {required: true, content: {text/plain: {schema: {type: string}}}}
      responses:
        200: {$ref: "#/components/responses/Checked"}
        default: {$ref: "#/components/responses/Error"}

  /api/evaluations:
    get:
      operationId: listEvaluations
      summary: The evaluations, each with the progress of the one that this server started last. For the operator, in the studio
      responses:
        200: {description: The evaluations, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/EvaluationFile"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/evaluations/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: getEvaluation
      summary: The text of an evaluation, by its name. For the operator, in the studio
      responses:
        200: {description: The file, content: {application/json: {schema: {$ref: "#/components/schemas/Text"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: saveEvaluation
      summary: Writes an evaluation, even with errors. Replacing one needs `If-Match`, and fails with 412 if it has changed. For the operator, in the studio
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      requestBody: {required: true, content: {text/plain: {schema: {type: string}}}}
      responses:
        200: {$ref: "#/components/responses/Saved"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteEvaluation
      summary: Deletes an evaluation. For the operator, in the studio
      parameters: [{$ref: "#/components/parameters/IfMatch"}]
      responses:
        204: {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /api/evaluations/{name}/check:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: checkEvaluation
      summary: The problems that this text would have. It is neither saved nor run. For the operator, in the studio
      requestBody: {required: true, content: {text/plain: {schema: {type: string}}}}
      responses:
        200: {$ref: "#/components/responses/Checked"}
        default: {$ref: "#/components/responses/Error"}
  /api/evaluations/{name}/plan:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: planEvaluation
      summary: What running an evaluation would do. For the operator, in the studio
      responses:
        200: {description: The plan, content: {application/json: {schema: {$ref: "#/components/schemas/EvaluationPlan"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/evaluations/{name}/start:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: startEvaluation
      summary: Starts or resumes an evaluation in the background. Fails with 409 while one of this name runs. For the operator, in the studio
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/StartEvaluation"}}}}
      responses:
        202: {description: It has begun, content: {application/json: {schema: {$ref: "#/components/schemas/EvaluationProgress"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/evaluations/{name}/cancel:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: cancelEvaluation
      summary: Stops the running evaluation, and keeps its finished samples. For the operator, in the studio
      responses:
        204: {description: None of this name is running now}
        default: {$ref: "#/components/responses/Error"}
  /api/evaluations/{name}/results:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: listEvaluationResults
      summary: The summaries of the 50 newest results. For the operator, in the studio
      responses:
        200: {description: The summaries, content: {application/json: {schema: {$ref: "#/components/schemas/EvaluationResults"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/evaluations/{name}/results/{id}:
    parameters: [{$ref: "#/components/parameters/Name"}, {$ref: "#/components/parameters/Id"}]
    delete:
      operationId: deleteEvaluationResults
      summary: Deletes stored results. For the operator, in the studio
      responses:
        204: {description: Deleted}
        default: {$ref: "#/components/responses/Error"}
  /api/evaluations/{name}/cases:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: listEvaluationCases
      summary: Fifty cases of one variant, alone or beside a baseline. For the operator, in the studio
      parameters:
        - {name: candidate, in: query, required: true, description: "`ID:VARIANT`, where the id may be `latest` or `previous`", schema: {type: string}}
        - {name: baseline, in: query, description: In the same form, schema: {type: string}}
        - {name: offset, in: query, description: How many cases to leave out, schema: {type: integer, minimum: 0}}
      responses:
        200: {description: The cases, content: {application/json: {schema: {$ref: "#/components/schemas/EvaluationCases"}}}}
        default: {$ref: "#/components/responses/Error"}
