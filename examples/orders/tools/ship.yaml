description: Books a shipment, and gives its tracking number
input_schema:
  type: object
  properties:
    order: {type: string}
    address: {type: string}
  required: [order, address]
needs: {http: [{url: "https://carrier.example.com/shipments", methods: [POST]}]}
body: |
  // Tenon signs the request as it leaves. The key lets the carrier recognise an order that the shop announced twice.
  const response = await fetch("https://carrier.example.com/shipments", {
    method: "POST",
    headers: { "content-type": "application/json", "idempotency-key": input.order },
    body: JSON.stringify(input),
  });
  if (!response.ok) throw new Error(`the carrier answered ${response.status}`);
  return (await response.json()).tracking;
