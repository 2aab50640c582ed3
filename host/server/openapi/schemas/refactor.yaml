# Continues the schemas of components.yaml, with those for renaming and deleting definitions.
    Refactoring:
      type: object
      required: [action, name]
      additionalProperties: false
      properties:
        action: {type: string, enum: [rename, rename_handle, delete]}
        kind: {type: string, enum: [workflows, agents, tools, nodes, schemas, variables], description: For `rename` and `delete`}
        node: {type: string, description: "For `rename_handle`, the custom node type"}
        name: {type: string}
        to: {type: string, description: The new name}
    AppliedRefactoring:
      type: object
      required: [id, time_ms, refactoring, summary, is_interrupted]
      properties:
        id: {type: string}
        time_ms: {type: integer}
        refactoring: {$ref: "#/components/schemas/Refactoring"}
        summary: {type: string}
        is_interrupted: {type: boolean, description: "It was cut short, and no other starts until it is undone"}
    RefactoringPlan:
      type: object
      required: [summary, version, files, mentions, notes, runs, needs_force]
      properties:
        summary: {type: string}
        version: {type: string}
        files:
          type: array
          items:
            type: object
            required: [file, is_deleted, hunks]
            properties:
              file: {type: string}
              moved_to: {type: string}
              is_deleted: {type: boolean}
              hunks:
                type: array
                items:
                  type: object
                  required: [line, removed, added]
                  properties: {line: {type: integer}, removed: {type: array, items: {type: string}}, added: {type: array, items: {type: string}}}
        mentions:
          description: "What a rename leaves as it is, or what depends on what is deleted"
          type: array
          items:
            type: object
            required: [file, line, text, reason]
            properties: {file: {type: string}, line: {type: integer}, text: {type: string}, reason: {type: string}}
        notes: {type: array, items: {type: string}}
        runs:
          description: The unfinished runs whose own copy of the definitions has a name that changes
          type: array
          items:
            type: object
            required: [run_id, workflow]
            properties: {run_id: {type: string}, workflow: {type: string}, tenant: {type: string}}
        needs_force: {type: boolean, description: Those runs would go on with other settings or data}
