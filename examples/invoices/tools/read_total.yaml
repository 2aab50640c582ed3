description: Finds the total in an invoice's PDF, and formats it for the run's locale
input_schema:
  type: object
  properties:
    pdf: {type: object, format: file}
  required: [pdf]
body: |
  import { extractText } from "unpdf";

  const pdf = await files.read(input.pdf);
  const { text } = await extractText(await pdf.bytes(), { mergePages: true });
  const total = text.match(/\bTotal: (\d+\.\d\d) EUR/);
  if (!total) throw new Error('the PDF has no line such as "Total: 119.00 EUR"');
  const amount = Number(total[1]);
  return { amount, text: amount.toLocaleString(undefined, { style: "currency", currency: "EUR" }) };
