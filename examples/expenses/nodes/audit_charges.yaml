label: Audit charges
description: Totals charges by category, and finds large and doubled ones
icon: receipt
category: finance
handles: [clean, flagged]
config_schema:
  type: object
  properties:
    charges: {type: array}
    categories: {type: object, description: "Words of a merchant's name, by category"}
    large_from: {type: number, default: 1000}
  required: [charges, categories]
body: |
  const money = (cents) => (cents / 100).toFixed(2);
  const categoryOf = ({ merchant }) => {
    const words = merchant.normalize().toLowerCase().split(/\P{L}+/u);
    return Object.keys(data.categories).find((name) => data.categories[name].some((word) => words.includes(word))) ?? "Other";
  };
  const sum = (charges) => charges.reduce((total, charge) => total + charge.cents, 0);

  const totals = Object.entries(Object.groupBy(data.charges, categoryOf)).map(([name, charges]) => [name, sum(charges)]);
  const lines = totals.sort((a, b) => b[1] - a[1]).map(([name, cents]) => `  ${name.padEnd(10)}${money(cents).padStart(10)}`);
  state.set("summary", [`${data.charges.length} charges, ${money(sum(data.charges))} in all`, ...lines].join("\n"));

  const findings = [];
  for (const same of Map.groupBy(data.charges, (charge) => JSON.stringify(charge)).values()) {
    const { date, merchant, cents } = same[0];
    if (cents > 0 && same.length > 1) findings.push(`  ${date} ${merchant}: ${money(cents)}, charged ${same.length} times`);
    else if (cents >= data.large_from * 100) findings.push(`  ${date} ${merchant}: ${money(cents)}, a large amount`);
  }
  state.set("findings", findings.join("\n"));
  return findings.length ? "flagged" : "clean";
