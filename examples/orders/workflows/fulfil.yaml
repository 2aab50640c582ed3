# With no server, secret or carrier, this places an order and pays too little for it:
#
#   tenon trigger fire orders '{"body": {"id": "A-17", "cents": 4000, "address": "Hauptstraße 1, Köln"}}'
#   tenon send payment_intent.succeeded A-17 '{"data": {"object": {"amount_received": 400}}}'
description: Waits for an order's payment, and then books its shipment
input_schema:
  type: object
  properties:
    trigger:
      type: object
      properties:
        body:
          type: object
          properties: {id: {type: string, minLength: 1}, cents: {type: integer}, address: {type: string}}
          required: [id, cents, address]
  required: [trigger]
nodes:
  - {id: start, type: start, next: payment}

  - id: payment
    type: wait
    timeout_ms: 259200000 # three days
    data: {event: payment_intent.succeeded, key: "{{trigger.body.id}}", output_key: payment}
    next: {default: check, timeout: unpaid}

  - id: check
    type: check_payment
    data: {due: "{{trigger.body.cents}}", paid: "{{payment.data.object.amount_received}}"}
    next: {enough: ship, short: underpaid}

  - id: ship
    type: tool
    retry: {max_attempts: 4, backoff_ms: 1000}
    data:
      tool_ref: ship
      parameters: {order: "{{trigger.body.id}}", address: "{{trigger.body.address}}"}
      output_key: tracking
    next: shipped

  - {id: shipped, type: stop, data: {reply: "{{trigger.body.id}} is shipped as {{tracking.result}}"}}
  - {id: underpaid, type: stop, data: {reply: "{{trigger.body.id}} was not paid in full"}}
  - {id: unpaid, type: stop, data: {reply: "{{trigger.body.id}} was not paid in time"}}
