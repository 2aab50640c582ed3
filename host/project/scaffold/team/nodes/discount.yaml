label: Discount
description: Gives the price of an order after any discount for its size
toolable: true
config_schema:
  type: object
  properties:
    total: {type: number, description: The price before the discount}
    from_total: {type: number}
    percent: {type: number, minimum: 0, maximum: 100}
  required: [total, from_total, percent]
body: |
  const percent = data.total >= data.from_total ? data.percent : 0;
  state.set("price", Math.round(data.total * (100 - percent)) / 100);
