openapi: 3.0.3
info: {title: Shop, version: "1"}
servers:
  - url: /v2
paths:
  /orders:
    get:
      operationId: listOrders
      summary: Lists the orders
      parameters:
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: sizes, in: query, style: pipeDelimited, explode: false, schema: {type: array, items: {type: integer}}}
        - name: filter
          in: query
          style: deepObject
          explode: true
          schema: {type: object, properties: {city: {type: string}, paid: {type: boolean}}}
        - name: near
          in: query
          content: {application/json: {schema: {type: object, properties: {km: {type: number}}}}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, default: 20}}
        - {name: X-Trace, in: header, schema: {type: string}}
        - {name: X-Key, in: header, required: true, schema: {type: string}}
        - {name: region, in: cookie, schema: {type: string}}
      responses: &json
        "200": {description: Done, content: {application/json: {schema: {type: object}}}}
    post:
      operationId: createOrder
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
      responses: *json
  /orders/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
    get:
      operationId: getOrder
      parameters:
        - {name: id, in: query, schema: {type: integer}}
      responses: *json
    delete:
      operationId: deleteOrder
      responses: *json
  /orders/{id}/invoice:
    parameters:
      - $ref: "#/components/parameters/Id"
    get:
      operationId: invoices/get
      responses:
        "200": {description: The invoice, content: {application/pdf: {schema: {type: string, format: binary}}}}
    put:
      operationId: invoices/replace
      requestBody:
        content: {application/pdf: {schema: {type: string, format: binary}}}
      responses: *json
  /payments:
    post:
      operationId: pay
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [amount]
              properties:
                amount: {type: integer}
                note: {type: string}
                card: {type: object, properties: {holder: {type: string}}}
            encoding: {card: {style: deepObject, explode: true}}
      responses: *json
  /documents:
    post:
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              required: [title, file]
              properties:
                title: {type: string}
                file: {type: string, format: binary}
      responses: *json
components:
  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}}
  schemas:
    Order:
      type: object
      required: [id, item]
      properties:
        id: {type: string, readOnly: true}
        item: {type: string}
        note: {type: string, nullable: true}
        parts: {type: array, items: {$ref: "#/components/schemas/Order"}}
