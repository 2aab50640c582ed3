description: Makes a CSV table of the invoices and what was decided
input_schema:
  type: object
  properties:
    ids: {type: array, items: {type: string}}
    reviews: {type: array, description: "What each invoice's branch wrote, in the same order"}
  required: [ids, reviews]
body: |
  const decision = ({ error, answer }) => {
    if (error) return `not read: ${error.message}`;
    if (answer === undefined) return "within the limit";
    return /^(yes|ja)$/i.test(answer.trim()) ? "approved" : "rejected";
  };
  const rows = input.reviews.map((review, n) => [input.ids[n], review.total?.result?.text ?? "", decision(review)]);
  const line = (cells) => cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(";") + "\r\n";
  return new File([["Invoice", "Total", "Decision"], ...rows].map(line), "invoices.csv");
