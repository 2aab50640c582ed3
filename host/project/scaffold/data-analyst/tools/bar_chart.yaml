description: Draws a bar chart as an SVG file. Return the file from your program to give it to the user.
input_schema:
  type: object
  properties:
    title: {type: string}
    bars:
      type: array
      minItems: 1
      maxItems: 50
      items:
        type: object
        properties: {label: {type: string}, value: {type: number, minimum: 0}}
        required: [label, value]
  required: [title, bars]
output_schema: {type: object, format: file}
body: |
  const escape = (text) => text.replace(/[<>&]/g, (letter) => `&#${letter.charCodeAt(0)};`);
  const highest = Math.max(...input.bars.map((bar) => bar.value)) || 1;
  const rows = input.bars.map(({ label, value }, index) => {
    const [y, width] = [44 + 28 * index, Math.round((400 * value) / highest)];
    return `<text x="130" y="${y + 15}" text-anchor="end">${escape(label)}</text>
      <rect x="140" y="${y}" width="${width}" height="20" fill="#2f6f8f"/>
      <text x="${146 + width}" y="${y + 15}">${Math.round(value * 100) / 100}</text>`;
  });
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="680" height="${56 + 28 * rows.length}" font-family="sans-serif" font-size="14">
    <rect width="100%" height="100%" fill="white"/>
    <text x="12" y="26" font-size="18">${escape(input.title)}</text>
    ${rows.join("\n")}
  </svg>`;
  return new File([svg], "chart.svg");
