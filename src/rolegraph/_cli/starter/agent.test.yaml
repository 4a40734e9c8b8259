# `rolegraph test` runs each scenario, with these stubs in place of the real tools.
tools:
  find_order:
    - {args: {id: A1}, returns: {id: A1, total: 40, shipped: false}}
    - {args: {id: A2}, returns: {id: A2, total: 240, shipped: false}}
    - {args: {id: A3}, returns: {id: A3, total: 15, shipped: true}}
  pay_back: {returns: refund-1}
scenarios:
  a small order is refunded:
    input: {order_id: A1}
    expect: {reason: refunded, output: {refund_id: refund-1, amount: 40}}
  a large order waits for approval:
    input: {order_id: A2}
    expect: {status: waiting, not_called: pay_back}
  a shipped order is not refunded:
    input: {order_id: A3}
    expect: {reason: already_shipped, not_called: pay_back}
  a lookup that fails once is tried again:
    input: {order_id: A1}
    faults: [{tool: find_order, call: 1}]
    expect: {reason: refunded, writes: {pay_back: 1}}
