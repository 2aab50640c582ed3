openapi: 3.1.0
info: {title: Books, version: "1"}
paths:
  /invoices:
    get:
      operationId: listInvoices
      summary: Lists a page of the invoices that arrived between two times
      parameters:
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - {name: until, in: query, schema: {type: string, format: date-time}}
        - {name: cursor, in: query, schema: {type: string}}
      responses:
        "200": {description: "`items`, each with an `id`, and the cursor `next` unless this is the last page"}

  /invoices/{id}/pdf:
    get:
      operationId: getPdf
      summary: Downloads an invoice
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The invoice, content: {application/pdf: {}}}

  /reports:
    post:
      operationId: uploadReport
      summary: Stores a report
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema: {type: object, properties: {file: {type: string, format: binary}}, required: [file]}
      responses:
        "201": {description: The report's `id`}
