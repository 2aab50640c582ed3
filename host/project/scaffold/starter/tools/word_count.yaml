description: Counts the words of a text, and finds the longest
input_schema:
  type: object
  properties:
    text: {type: string}
  required: [text]
body: |
  const words = input.text.match(/[\p{L}\p{N}']+/gu) ?? [];
  const longest = words.reduce((best, word) => (word.length > best.length ? word : best), "");
  return { words: words.length, longest };
