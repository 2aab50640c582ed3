# Continues the schemas of components.yaml, with those for the operator's changes to the settings.
    Settings:
      type: object
      required: [tables, problems, packages]
      properties:
        tables: {type: object, description: "By section. Keys and commands that are written in the file read `(hidden)`"}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}, description: Why the file cannot be read}
        packages: {$ref: "#/components/schemas/Packages"}
    Packages:
      type: object
      additionalProperties: false
      properties:
        npm: {type: array, items: {type: string}}
        python: {type: array, items: {type: string}}
        php: {type: array, items: {type: string}}
    SettingsSection: {enum: [model, providers, mcp, apis, connections, triggers, knowledge, signers]}
    GuestKind: {enum: [tools, nodes, plugins]}
    SettingsChange:
      type: object
      description: One change, under the name of its kind
      minProperties: 1
      maxProperties: 1
      additionalProperties: false
      properties:
        set:
          type: object
          required: [section, values]
          properties:
            section: {$ref: "#/components/schemas/SettingsSection"}
            name: {type: string, description: Left out for `model` and `signers`}
            values: {type: object, description: A JSON merge patch of the table}
            spec_text: {type: string, description: The OpenAPI file of an API}
        remove: {type: object, required: [section, name], properties: {section: {$ref: "#/components/schemas/SettingsSection"}, name: {type: string}}}
        grant: {type: object, required: [name, add], properties: {name: {type: string}, add: {type: object}}}
        revoke: {type: object, required: [name, key], properties: {name: {type: string}, key: {type: string}, index: {type: integer, minimum: 0}}}
        grant_needs:
          type: object
          required: [kind, name, needs]
          properties: {kind: {$ref: "#/components/schemas/GuestKind"}, name: {type: string}, needs: {type: array, items: {type: string}}}
        add_plugin:
          type: object
          required: [source, needs]
          properties: {source: {type: string}, name: {type: string}, signer: {type: string}, needs: {type: array, items: {type: string}}}
        update_plugin:
          type: object
          required: [name, needs]
          properties: {name: {type: string}, source: {type: string}, needs: {type: array, items: {type: string}}}
        remove_plugin: {type: object, required: [name], properties: {name: {type: string}}}
        install_packages: {$ref: "#/components/schemas/Packages"}
        add_template: {type: object, required: [id], properties: {id: {type: string}}}
    ApplyChange:
      type: object
      additionalProperties: false
      required: [change, preview]
      properties:
        change: {$ref: "#/components/schemas/SettingsChange"}
        preview: {type: string, description: The `id` of its preview}
        keys: {type: object, additionalProperties: {type: string}, description: Secrets for any of the missing keys}
    ChangePreview:
      type: object
      required: [id, diff, effects, missing_keys]
      properties:
        id: {type: string}
        diff: {type: array, items: {type: object, required: [change, text], properties: {change: {enum: [kept, added, removed]}, text: {type: string}}}}
        effects: {type: array, items: {type: string}}
        missing_keys: {type: array, items: {type: string}}
        plugin: {$ref: "#/components/schemas/PluginOffer"}
    PluginOffer:
      type: object
      required: [report, questions, changes]
      properties:
        questions: {type: array, items: {$ref: "#/components/schemas/Need"}}
        changes: {type: array, items: {type: string}}
        report:
          type: object
          required: [name, version, description, source, digest, signature, tools, nodes, notes]
          properties:
            name: {type: string}
            version: {type: string}
            description: {type: string}
            source: {type: string}
            digest: {type: string}
            signature: {type: object, required: [status], properties: {status: {enum: [unsigned, unknown, verified]}, key: {type: string}}}
            tools: {type: array, items: {type: object, required: [name], properties: {name: {type: string}}}}
            nodes: {type: array, items: {type: object, required: [name], properties: {name: {type: string}}}}
            notes: {type: array, items: {type: string}}
    Need:
      type: object
      required: [id, description]
      properties:
        id: {type: string}
        description: {type: string}
        credential: {type: string}
        help: {type: string}
        granted: {type: boolean}
    GuestAccess:
      type: object
      required: [needs, grant, missing_keys, problems]
      properties:
        needs: {type: array, items: {$ref: "#/components/schemas/Need"}}
        grant: {type: object}
        missing_keys: {type: array, items: {type: string}}
        problems: {type: array, items: {type: string}}
    GrantOffer:
      type: object
      required: [offer]
      properties:
        offer: {type: [object, "null"], required: [name, add], properties: {name: {type: string}, add: {type: object}}}
    Trigger:
      type: object
      required: [name, workflow, when, next, recent_runs]
      properties:
        name: {type: string}
        workflow: {type: string, description: Or `event NAME`}
        when: {type: string}
        next: {type: array, items: {type: string, format: date-time}}
        recent_runs: {type: array, items: {$ref: "#/components/schemas/RunSummary"}}
