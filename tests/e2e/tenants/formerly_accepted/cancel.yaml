type: webhook
input_schema: {properties: {order_id: {type: string}, limit: {type: integer, default: ten}}}
config: {method: DELETE, url: "https://shop.example.com/orders/{orderId}"}
