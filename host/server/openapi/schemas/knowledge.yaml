# Continues the schemas of components.yaml, with those for the documents of knowledge bases.
    KnowledgeIndex:
      type: object
      required: [documents, chunks, changed, skipped]
      properties:
        documents: {type: integer}
        chunks: {type: integer}
        changed: {type: integer}
        skipped: {type: array, items: {type: object, required: [file, reason], properties: {file: {type: string}, reason: {type: string}}}}
    KnowledgeDocument:
      type: object
      required: [name, bytes, pending, chunks, skipped]
      properties:
        name: {type: string}
        bytes: {type: integer}
        pending: {type: boolean, description: Whether it waits to be indexed}
        chunks: {type: integer}
        skipped: {type: [string, "null"], description: Why the index leaves it out}
    DocumentPreview:
      type: object
      required: [chunks, total, skipped]
      properties:
        chunks: {type: array, items: {type: object, required: [text, page], properties: {text: {type: string}, page: {type: [integer, "null"]}}}}
        total: {type: integer}
        skipped: {type: [string, "null"]}
