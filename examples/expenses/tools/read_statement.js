// Excel may write a first line that names the separator.
const text = input.csv.trim().replace(/^sep=.\r?\n/, "");
if (!text) throw new Error("the statement is empty; pass one with --message-file statement.csv");

const separator = text.split("\n", 1)[0].match(/[,;\t]/)?.[0] ?? ",";
const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\r\n]*))(${separator}|\r\n?|\n|$)`, "g");
const rows = [[]];
for (const [, quoted, bare, end] of text.matchAll(cell)) {
  rows.at(-1).push((quoted?.replaceAll('""', '"') ?? bare).trim());
  if (!end) break;
  if (end !== separator) rows.push([]);
}

const [header, ...records] = rows.filter((row) => row.some(Boolean));
const [date, description, amount] = ["date", "description", "amount"].map((name) => {
  const column = header.findIndex((title) => title.toLowerCase() === name);
  if (column < 0) throw new Error(`the statement has no "${name}" column, only: ${header.join(", ")}`);
  return column;
});

// Banks write 1,234.50 or 1.234,50, and a refund as -12.00 or (12.00).
function cents(written) {
  const plain = written.replace(/[\s$€£]/g, "").replace(/^\((.*)\)$/, "-$1");
  const parts = plain.match(/^(-?)(\d+|[1-9]\d{0,2}(?:[.,]\d{3})+(?=[.,]))(?:[.,](\d\d?))?$/);
  if (!parts) throw new Error(`"${written}" is not an amount; write it with two decimals, as in 1234.50`);
  const [, minus, whole, fraction = ""] = parts;
  return (minus ? -1 : 1) * Number(whole.replace(/\D/g, "") + fraction.padEnd(2, "0"));
}

const charges = records.map((row) => {
  if (row.length !== header.length) throw new Error(`this row does not fit the header: ${row.join(separator)}`);
  return { date: row[date], merchant: row[description].replace(/\s+/g, " "), cents: cents(row[amount]) };
});
console.log(`read ${charges.length} charges`);
return { charges };
