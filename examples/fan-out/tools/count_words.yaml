description: Counts how often each word occurs in a text
input_schema: {type: object, properties: {text: {type: string}}, required: [text]}
body: |
  const words = input.text.normalize().toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return Object.fromEntries([...Map.groupBy(words, (word) => word)].map(([word, all]) => [word, all.length]));
