description: Turns a card statement in CSV into a list of charges, with amounts in cents
input_schema:
  type: object
  properties:
    csv: {type: string, description: "With the columns date, description and amount"}
  required: [csv]
source: read_statement.js
