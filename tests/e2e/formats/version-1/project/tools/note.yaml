type: webhook
description: Leaves a note
input_schema:
  type: object
  properties: {order: {type: integer}, tags: {type: array}, comment: {type: [string, "null"]}}
config:
  url: http://shop.test/note
  headers: {Content-Type: application/x-www-form-urlencoded}
