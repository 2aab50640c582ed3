# Continues the schemas of components.yaml, with those for tests and evaluations.
    TestingFile:
      type: object
      required: [name, file, description]
      properties:
        name: {type: string}
        file: {type: string}
        description: {type: string}
    RunTests:
      type: object
      additionalProperties: false
      properties:
        names: {type: array, items: {type: string}, description: Files or folders of `tests/`. The default is all}
        case: {type: string, description: Text that the name of a case must contain}
    TestReport:
      type: object
      required: [passed, failed, duration_ms, cases]
      properties:
        passed: {type: integer}
        failed: {type: integer}
        duration_ms: {type: number}
        cases: {type: array, items: {$ref: "#/components/schemas/TestCaseResult"}}
    TestCaseResult:
      type: object
      required: [file, name, duration_ms, failures]
      properties:
        file: {type: string}
        name: {type: string}
        duration_ms: {type: number}
        failures: {type: array, items: {type: object, required: [line, message, path, diff], properties: {line: {type: integer}, message: {type: string}, path: {type: array, items: {type: string}}, diff: {type: [string, "null"]}}}}
    RecordedTest:
      type: object
      required: [file, unstable_keys]
      properties:
        file: {type: string}
        unstable_keys: {type: array, items: {type: string}, description: Keys of the state that vary and so are not expected}
    EvaluationFile:
      type: object
      required: [name, file, description, progress]
      properties:
        name: {type: string}
        file: {type: string}
        description: {type: string}
        progress: {oneOf: [{$ref: "#/components/schemas/EvaluationProgress"}, {type: "null"}]}
    EvaluationProgress:
      type: object
      required: [id, done, total, running, error]
      properties:
        id: {type: string}
        done: {type: integer}
        total: {type: integer}
        running: {type: boolean}
        error: {type: [string, "null"], description: Why it stopped early}
    EvaluationPlan:
      type: object
      required: [cases, variants, repeats, max_cost, allow]
      properties:
        cases: {type: integer}
        variants: {type: array, items: {type: string}}
        repeats: {type: integer}
        max_cost: {type: [number, "null"]}
        allow: {type: array, items: {type: string}}
    StartEvaluation:
      type: object
      additionalProperties: false
      properties:
        variants: {type: array, items: {type: string}, description: The default is all}
        repeats: {type: integer, minimum: 1, maximum: 65535}
        limit: {type: integer, minimum: 1, description: Runs only the first cases}
        resume: {type: string, description: The id of results whose missing or failed samples are run. It stands alone}
    EvaluationResults:
      type: object
      required: [results, unreadable, total]
      properties:
        results: {type: array, items: {$ref: "#/components/schemas/EvaluationSummary"}}
        unreadable: {type: array, items: {type: object, required: [id, message], properties: {id: {type: string}, message: {type: string}}}}
        total: {type: integer}
    EvaluationSummary:
      type: object
      required: [id, cases, repeats, finished, variants, failures]
      properties:
        id: {type: string}
        cases: {type: integer}
        repeats: {type: integer}
        finished: {type: boolean}
        variants: {type: array, items: {$ref: "#/components/schemas/VariantSummary"}}
        failures: {type: array, items: {type: string}, description: Why it does not pass}
    VariantSummary:
      type: object
      required: [name, score, scores, samples, errors, duration_ms, tokens, cost, scoring_cost]
      properties:
        name: {type: string}
        score: {type: [number, "null"]}
        scores: {type: object, additionalProperties: {type: [number, "null"]}}
        samples: {type: integer}
        errors: {type: integer}
        duration_ms: {type: [number, "null"]}
        tokens: {type: [number, "null"]}
        cost: {type: [number, "null"]}
        scoring_cost: {type: [number, "null"]}
    EvaluationCases:
      type: object
      required: [comparison, total, cases]
      properties:
        comparison: {oneOf: [{$ref: "#/components/schemas/Comparison"}, {type: "null"}]}
        total: {type: integer}
        cases: {type: array, items: {$ref: "#/components/schemas/EvaluationCase"}}
    EvaluationCase:
      type: object
      required: [case, label, baseline, candidate, difference]
      properties:
        case: {type: string}
        label: {type: string}
        baseline: {oneOf: [{$ref: "#/components/schemas/CaseSide"}, {type: "null"}]}
        candidate: {oneOf: [{$ref: "#/components/schemas/CaseSide"}, {type: "null"}]}
        difference: {type: [number, "null"], description: Null if the case was not compared}
    CaseSide:
      type: object
      required: [score, samples]
      properties:
        score: {type: [number, "null"]}
        samples: {type: array, items: {$ref: "#/components/schemas/Sample"}}
    Sample:
      type: object
      required: [repeat, output, scores, error, scorer_error, duration_ms, tokens, cost]
      properties:
        repeat: {type: integer}
        output: {description: "The reply, or a tool's result"}
        scores: {type: object, additionalProperties: {type: object, required: [score], properties: {score: {type: number}, reason: {type: string}}}}
        error: {type: [string, "null"]}
        scorer_error: {type: [string, "null"]}
        duration_ms: {type: number}
        tokens: {type: integer}
        cost: {type: [number, "null"]}
    Comparison:
      type: object
      required: [baseline, candidate, overall, scorers, changed_cases, skipped_cases, skipped_scorers]
      properties:
        baseline: {type: string}
        candidate: {type: string}
        overall: {$ref: "#/components/schemas/ScoreChange"}
        scorers: {type: object, additionalProperties: {$ref: "#/components/schemas/ScoreChange"}}
        changed_cases: {type: array, items: {type: object, required: [case, label, baseline, candidate], properties: {case: {type: string}, label: {type: string}, baseline: {type: number}, candidate: {type: number}}}}
        skipped_cases: {type: integer}
        skipped_scorers: {type: array, items: {type: string}}
    ScoreChange:
      type: object
      required: [cases, baseline, candidate, difference, interval, p_value, verdict]
      properties:
        cases: {type: integer}
        baseline: {type: number}
        candidate: {type: number}
        difference: {type: number}
        interval: {type: [array, "null"], items: {type: number}}
        p_value: {type: number}
        verdict: {enum: [better, worse, within_noise, too_few_cases]}
