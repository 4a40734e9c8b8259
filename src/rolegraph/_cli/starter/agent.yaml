description: Refund an order, unless it has been shipped.
tools: [tools.py]
input: {order_id: str}
output: {refund_id: str, amount: Decimal}
nodes:
  act:
    role: executor
    steps:                      # a step waits for the steps that it names
      order: find_order(id=input.order_id)
      refund:
        call: pay_back(order_id=order.id, amount=order.total)
        when: not order.shipped
        approve: order.total > 100
  decide: {role: controller}
edges:
  act: decide
  decide:                       # a controller takes the first edge that applies
    - {retry: act, catch: transient, max: 2}
    - {escalate: already_shipped, when: order.shipped}
    - {stop: refunded, output: {refund_id: refund, amount: order.total}}
