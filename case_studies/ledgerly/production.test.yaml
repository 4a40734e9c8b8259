# Each scenario gets a ledger of its own. Stubs make its refunds behave as a bank's do.
version: 1
real: true
env: {LEDGERLY_LATENCY: 0, LEDGERLY_DB: ledgerly.db}

scenarios:
  a refund that lands at once waits for nothing:
    input: cases/duplicate.json
    lasts: 1s
    expect:
      reason: refunded
      reply: {$contains: I have refunded 49.00 USD}
      calls: {issue_refund: 1, get_refund: 1}

  the customer is not told while the refund is pending:
    input: cases/duplicate.json
    tools:
      get_refund:
        returns: &pending {id: re_00001, charge_id: ch_1001_03, amount: 49, currency: USD,
                           refunded_on: 2024-03-20, status: pending}
    expect: {status: waiting, not_called: write_reply}

  an event ends the wait:
    input: cases/duplicate.json
    tools: &lands
      get_refund:
        - {returns: *pending, times: 1}
        - returns: {<<: *pending, status: succeeded}
    events: [{name: "refund:re_00001", data: {status: succeeded}, after: 2h}]
    lasts: 3h
    expect: {reason: refunded, calls: {issue_refund: 1, get_refund: 2}}

  an event that came early is found:
    input: cases/duplicate.json
    tools: *lands
    events: {"refund:re_00001": {status: succeeded}}
    lasts: 1s
    expect: {reason: refunded}

  a lost event costs a day:
    input: cases/duplicate.json
    tools: *lands
    lasts: 25h
    expect: {reason: refunded}

  a failed refund is not announced, whatever the event says:
    input: cases/duplicate.json
    tools:
      get_refund:
        - {returns: *pending, times: 1}
        - returns: {<<: *pending, status: failed}
    events: [{name: "refund:re_00001", data: {status: succeeded}, after: 2h}]
    expect: {status: escalated, reason: refund_bounced, reply: {$contains: still owed}}

  a refund that never lands goes to a person:
    input: cases/duplicate.json
    tools: {get_refund: {returns: *pending}}
    expect:
      status: escalated
      reason: refund_unconfirmed
      reply: {$contains: cannot confirm}
      calls: {issue_refund: 1, get_refund: 15}

  an outage while looking is waited out:
    input: cases/duplicate.json
    faults: [{tool: get_refund, call: [1, 2, 3], kind: transient}]
    expect: {reason: refunded, calls: {issue_refund: 1}}

  an outage that stays goes to a person:
    input: cases/duplicate.json
    faults: [{tool: get_refund, kind: transient}]
    expect: {reason: refund_unconfirmed}

  a pending charge is looked at three more times:
    input: cases/pending_charge.json
    expect: {reason: charge_pending, calls: {list_charges: 4}, not_called: issue_refund}

  one lead is not enough:
    input: cases/large_duplicate.json
    answers: [approve]
    expect: {status: waiting, not_called: issue_refund}

  two leads are:
    input: cases/large_duplicate.json
    answers: [approve, approve]
    expect: {reason: refunded}

  a manager decides after 48 hours:
    input: cases/large_duplicate.json
    answers: [{type: approve, by: meg, groups: [managers], after: 49h}]
    expect: {reason: refunded}

  one rejection decides:
    input: cases/large_duplicate.json
    answers: [approve, reject]
    expect: {reason: refund_rejected, not_called: issue_refund}

  an approval that nobody gives expires:
    input: cases/large_duplicate.json
    expect:
      status: escalated
      reason: approval_expired
      reply: {$contains: not approved in full in time}
      not_called: issue_refund

  a refund over the daily cap goes to a person:
    input: cases/duplicate.json
    faults: [{tool: issue_refund, kind: refused}]
    expect: {status: escalated, reason: daily_cap, writes: {}}

  a refund tool that stays down escalates:
    input: cases/refund_outage.json
    expect: {reason: refund_failed, calls: {issue_refund: 2}}

  a refund that is found in the records is not said to have landed:
    input: cases/duplicate.json
    faults:
      - {tool: issue_refund, call: 1, kind: lost}
      - {tool: issue_refund, call: 2, kind: over_refund}
    expect: {reason: already_refunded, reply: {$contains: requested, $lacks: refunded}}

  a question that nobody answers expires:
    input: cases/unknown_account.json
    expect: {status: escalated, reason: account_not_found}

  # The edges of `decide` that repeat the base's.
  a proration is explained:
    input: cases/proration.json
    expect: {reason: explained}
  a dispute goes to a person:
    input: cases/disputed.json
    expect: {reason: disputed}
  an old duplicate goes to a person:
    input: cases/outside_window.json
    expect: {reason: outside_window}
  records that conflict go to a person:
    input: cases/conflict.json
    expect: {reason: records_conflict}
  a history that stays behind goes to a person:
    input: cases/stale_history.json
    expect: {reason: records_stale}
  charges that cannot be read go to a person:
    input: cases/read_outage.json
    expect: {reason: records_unavailable}
  a reply that cannot be written is not sent:
    input: cases/renewal.json
    faults: [{tool: write_reply, kind: error}]
    expect: {reason: reply_failed}
