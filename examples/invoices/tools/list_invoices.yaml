description: Lists the ids of the invoices that arrived between two times, from all pages
input_schema:
  type: object
  properties:
    since: {type: [string, "null"], description: "Null in the first run, which takes every invoice"}
    until: {type: string}
needs: {tools: ["api:books:listInvoices"]}
body: |
  const ids = [];
  let cursor;
  do {
    const page = await host.tool("api:books:listInvoices", { ...input, cursor });
    ids.push(...page.items.map((invoice) => invoice.id));
    cursor = page.next;
  } while (cursor);
  return ids;
