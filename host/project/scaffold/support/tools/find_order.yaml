description: Looks up an order's item, total and status
input_schema:
  type: object
  properties:
    order_id: {type: string}
  required: [order_id]
body: |
  // To `fetch` these from your own system, grant its address in tenon.toml.
  const orders = [
    { id: "4821", item: "dovetail saw", total: 189.9, status: "delivered" },
    { id: "4822", item: "set of chisels", total: 74.5, status: "on its way" },
  ];
  const order = orders.find(({ id }) => id === input.order_id);
  if (!order) throw new Error(`there is no order ${input.order_id}`);
  return `Order ${order.id}, a ${order.item} for ${order.total.toFixed(2)}, is ${order.status}.`;
