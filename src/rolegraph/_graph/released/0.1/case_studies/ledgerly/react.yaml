# autonomous.yaml's job, one native tool call at a time, for comparison. The same review, validator
# and plans bind the model. It takes a model call for each read, where a plan takes one for all.
#
#   identify -> think (model) -> review -> act -> evidence -> think ...    until all is read
#   evidence -> classify -> decide
#   decide -> [plan_refund -> pay ->] plan_reply -> word (model) -> proofread -> close
version: 1
name: billing-react
tools: [tools.py, memory.py, replies.py]

models:  # Neither has a name, so nothing is spent until --model gives one.
  planner: {max_tokens: 2000, timeout: 600, data_limit: 600}  # The validator gets results whole.
  writer: {max_tokens: 2000, timeout: 600}

input:
  message: {type: str, maximum: 4000}
  email: str | None

state:
  outcome: "None"  # How the case ends. The edge into plan_reply sets it.
  wording: "None"  # The model's reply, once it has passed its check.
  conversation: "[]"
  records: "{}"  # The evidence so far.

budget:
  tool_calls: 60
  model_calls: 30
  output: &unfinished
    reply: >-
      "I am sorry, I could not finish looking into this. I have passed it to our billing team,
      who will check your charges and any refund, and write to you."

nodes:
  identify:  # Whose account it is, is never the model's choice.
    role: planner
    steps:
      account: find_account(email=input.email)
      earlier: recall_outcomes(account_id=account.id)
  look_up: {role: executor}
  admit: {role: controller}

  think:
    role: planner
    model: planner
    tools: [billing_period, list_charges, plan_history, refund_policy, support_history]
    max_steps: 1
    messages: state.conversation
    prompt: |-
      Complaint: "{input.message}"
      Their account_id is {account.id} and their currency is {account.currency}.
      Check this claim. Call each of the five tools, one at a time.
  review:  # Before the call is made.
    role: evaluator
    uses: evidence.py:review_turn
    with: {steps: think.steps, records: state.records}
  permit: {role: controller}
  act: {role: executor}
  evidence:
    role: evaluator
    uses: evidence.py:accumulate
    with: {steps: think.steps, results: act.results, records: state.records}
  next: {role: controller}

  classify:  # The validator. It is shown neither the message nor a word of the model's.
    role: evaluator
    uses: rules.py:classify
    with:
      period: evidence.records.period
      charges: evidence.records.charges
      history: evidence.records.history
      policy: evidence.records.policy
      support: evidence.records.support
  dispute:
    role: observer
    uses: memory.py:find_dispute
    with: {message: input.message, finding: classify, support: evidence.records.support}
  decide: {role: controller}

  plan_refund:
    role: planner
    plan: plans/refund.yaml
    with:
      auto_approve_limit: evidence.records.policy.auto_approve_limit
      charges: evidence.records.charges
      policy: evidence.records.policy
      support: evidence.records.support
  pay: {role: executor}
  settle: {role: controller}

  plan_reply: {role: planner, plan: plans/reply.yaml}
  answer: {role: executor}
  word:  # It is shown the template's reply and nothing else, so the message cannot steer it.
    role: observer
    model: writer
    prompt: |-
      Draft: {reply}

      Say this to the customer in two or three plain sentences. Keep any refund amount and reference. Add no facts.
  proofread:
    role: evaluator
    uses: wording.py:check
    with:
      text: word
      template: reply
      outcome: state.outcome
      finding: classify
      refunds: refunds if has(refunds) else []
  choose: {role: controller}
  close: {role: controller}

edges:
  identify: look_up
  look_up: admit
  admit:
    - {retry: look_up, catch: transient, max: 2, backoff: 0.1}
    - ask: identify
      catch: no_account
      for: email
      say: I could not find your account. Which email address is on it?
      max: 2
    - escalate: account_not_found
      catch: no_account
      output:
        reply: >-
          "I could not find an account with that email address, so I have not looked at any
          charges. I have passed this to our billing team, who will help you find it."
    - escalate: records_unavailable
      catch: any
      output: &unread
        reply: >-
          "I am sorry, I cannot get your up-to-date billing records just now. I have passed this
          to our billing team, who will review it and write to you."
    - {continue: think}

  think: review
  review: permit
  permit:
    - {repair: think, catch: invalid, max: 2}
    - {escalate: no_plan, catch: [invalid, no_progress], output: *unfinished}
    - {escalate: model_unavailable, catch: any, output: *unfinished}
    - {continue: act, when: review.ok}
    - {repair: think, max: 2}
    - {escalate: no_plan, output: *unfinished}

  act: evidence
  evidence: next
  next:
    - {retry: act, catch: transient, max: 2, backoff: 0.1}
    - {escalate: records_unavailable, catch: any, output: *unread}
    - {continue: classify, when: evidence.ok}
    - continue: think
      when: evidence.label == "stale"
      max: 2
      set:
        conversation: "think.messages + [{'role': 'user', 'content': evidence.feedback}]"
        records: evidence.records
    - {escalate: records_stale, when: evidence.label == "stale", output: *unread}
    - {continue: think, max: 12, set: {conversation: think.messages, records: evidence.records}}
    - {escalate: no_plan, output: *unfinished}

  classify: dispute
  dispute: decide
  decide:
    - {escalate: records_unavailable, catch: any, output: *unread}
    - {branch: plan_refund, when: classify.ok}
    - {branch: plan_reply, when: dispute.raised, set: {outcome: "'disputed'"}}
    - {branch: plan_reply, set: {outcome: classify.outcome}}

  plan_refund: pay
  pay: settle
  settle:
    - {continue: plan_reply, catch: rejected, set: {outcome: "'refund_rejected'"}}
    - {retry: pay, catch: transient, max: 1, backoff: 0.1}
    # The records changed since they were read: start again, and judge them afresh.
    - continue: think
      catch: [doubt, over_refund]
      max: 1
      set: {conversation: "[]", records: "{}"}
    - {continue: plan_reply, catch: [any, unknown_outcome], set: {outcome: "'refund_failed'"}}
    - {continue: plan_reply, set: {outcome: "'refunded'"}}

  plan_reply: answer
  answer: word
  word: proofread
  proofread: choose
  choose:  # Unless the model's wording passes, the customer gets the template's.
    - {continue: close, catch: any, when: has(reply)}
    - {escalate: reply_failed, catch: [any, unknown_outcome], output: *unfinished}
    - {continue: close, when: proofread.ok, set: {wording: word}}
    - {continue: close}
  close:
    - stop: refunded
      when: state.outcome == "refunded"
      output: &result
        reply: state.wording or reply
        worded_by: "'model' if state.wording else 'template'"
        label: classify.label
        why: classify.feedback
    - {stop: already_refunded, when: state.outcome == "already_refunded", output: *result}
    - {stop: explained, when: state.outcome == "explained", output: *result}
    - {stop: charge_pending, when: state.outcome == "charge_pending", output: *result}
    - {escalate: outside_window, when: state.outcome == "outside_window", output: *result}
    - {escalate: disputed, when: state.outcome == "disputed", output: *result}
    - {escalate: refund_rejected, when: state.outcome == "refund_rejected", output: *result}
    - {escalate: refund_failed, when: state.outcome == "refund_failed", output: *result}
    - {escalate: records_conflict, output: *result}
