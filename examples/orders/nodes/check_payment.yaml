label: Check payment
description: Compares what was paid with what is due, in cents
handles: [enough, short]
config_schema:
  type: object
  properties:
    due: {type: integer}
    paid: {type: integer}
  required: [due, paid]
body: |
  return data.paid >= data.due ? "enough" : "short";
