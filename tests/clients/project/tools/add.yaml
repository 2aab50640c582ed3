description: Adds two numbers
idempotent: true
input_schema: {type: object, properties: {a: {type: number}, b: {type: number}, note: true}, required: [a, b]}
body: "return { sum: input.a + input.b }"
