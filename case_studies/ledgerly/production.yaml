# The investigation, for a service in which charges, people and banks take days.
#
#   decide -> (3 days) -> investigate                     while a copy is pending
#   settle -> track -> landed -> plan_reply               once every refund has landed
#   landed -> (an event, or a day) -> track               until then
version: 1
extends: investigation.yaml
name: billing-production
description: Investigate a claim of a double charge, and see any refund through until it lands.

state:
  freed: "[]"  # The charges whose refunds failed, and whose keys this run has released.

budget: {tool_calls: 200, seconds: 180}

policies:
  issue_refund:
    quota: {max: 200, per: 1d}  # A count, since amounts are in six currencies.

nodes:
  plan_refund:  # plans/refund.yaml with terms. Its own approval has no expiry, and so no bound.
    role: planner
    steps:
      refunds:
        for_each: charge in classify.due
        call: issue_refund(charge_id=charge.id, amount=charge.amount)
        limit: 10
        approve:
          when: classify.total > policy.auto_approve_limit
          say: >-
            Refund {charge.amount} {charge.currency} to {account.name} ({account.email})? Our
            records show that their charge of {charge.charged_on} ({charge.id}) repeats another,
            which stays paid. Their duplicates come to {classify.total} {charge.currency}, and
            anything above {policy.auto_approve_limit} {charge.currency} needs approval. If you
            approve, the money goes back to their card. If you reject, the billing team takes over.
          group: leads
          count: 2
          decisions: [approve, reject]
          expires: 48h
          then: {group: managers, expires: 72h}
        recheck:
          - "[c for c in charges.items if c.id not in [d.id for d in classify.due]]"
          - support.tickets
          - policy
  track:
    role: executor
    goal: Find out how each refund stands. An event is only the cue to look.
    steps:
      current:  # Not `refunds`, which is unset if one of several was not paid.
        for_each: made in meta.calls.issue_refund
        call: get_refund(refund_id=made.result.id)
        limit: 10
        retry: 2
        backoff: 0.1
  progress:
    role: observer
    facts:
      pending: "[r.id for r in current if r.status == 'pending']"
      to_free: "[r.charge_id for r in current if r.status == 'failed' and r.charge_id not in state.freed]"
  landed: {role: controller}

edges:
  decide:  # A node's edges are replaced whole. Those that are marked differ from the base's.
    - {retry: fetch, catch: [transient, doubt], max: 2, backoff: 0.1}
    - ask: investigate
      catch: no_account
      for: email
      say: I could not find your account. Which email address is on it?
      max: 2
      expires: 3d  # New.
    - escalate: account_not_found
      catch: [no_account, expired]  # Changed.
      output:
        reply: >-
          "I could not find an account with that email address, so I have not looked at any
          charges. I have passed this to our billing team, who will help you find it."
    - escalate: records_stale
      catch: doubt
      output: &unread
        reply: >-
          "I am sorry, I cannot get your up-to-date billing records just now. I have passed this
          to our billing team, who will review it and write to you."
    - {escalate: records_unavailable, catch: any, output: *unread}
    - {branch: plan_refund, when: classify.ok}
    - {wait: investigate, after: 3d, when: classify.outcome == "charge_pending", max: 3}  # New.
    # New. The records count a pending refund as made, so this must not say that it has landed.
    - stop: already_refunded
      when: classify.outcome == "already_refunded"
      output:
        reply: >-
          "You were charged more than once. A refund has already been requested, so I have not
          asked for another. If it is not on your card within two weeks, please write back."
    - {repair: plan_reply, when: dispute.raised, set: {outcome: "'disputed'"}}
    - repair: plan_reply
      when: classify.label in ["proration", "renewal"]
      set: {outcome: "'explained'"}
    - {repair: plan_reply, set: {outcome: classify.outcome}}

  settle:  # However the paying ends, some of several refunds may have been made.
    - {continue: track, catch: rejected, set: {outcome: "'refund_rejected'"}}
    - {continue: track, catch: expired, set: {outcome: "'approval_expired'"}}
    - {continue: track, catch: refused, set: {outcome: "'daily_cap'"}}
    - {retry: pay, catch: transient, max: 1, backoff: 0.1}
    - {continue: investigate, catch: [doubt, over_refund], max: 1}
    - {continue: track, catch: [any, unknown_outcome], set: {outcome: "'refund_failed'"}}
    - {continue: track, set: {outcome: "'refunded'"}}

  track: progress
  progress: landed
  landed:
    - {wait: track, catch: transient, after: 1h, max: 6}
    - escalate: refund_unconfirmed
      catch: any
      output: &unconfirmed
        reply: >-
          "You were charged more than once. I have asked for your money to be returned, but cannot
          confirm that it has all reached your card. I have passed this to our billing team, who
          will follow it up and write to you."
    - repair: track
      when: progress.to_free
      release: "refund:{progress.to_free[0]}"
      set: {freed: "state.freed + [progress.to_free[0]]"}
      max: 10
    - wait: track
      when: progress.pending
      event: "refund:{progress.pending[0]}"
      timeout: 1d  # The event may be lost.
      max: 14
    - {escalate: refund_unconfirmed, when: progress.pending, output: *unconfirmed}
    - escalate: refund_bounced
      when: state.freed
      output:
        reply: >-
          "You were charged more than once. I tried to return the money, but a refund to your card
          failed, so you are still owed it. I have passed this to our billing team, who will write
          to you."
    - escalate: approval_expired
      when: state.outcome == "approval_expired"
      output:
        reply: >-
          "You were charged more than once. A refund of this size needs approval, and I am sorry
          that it was not approved in full in time. I have passed this to our billing team, who
          will review it and write to you."
    - escalate: daily_cap
      when: state.outcome == "daily_cap"
      output:
        reply: >-
          "You were charged more than once. I am sorry that I could not refund you in full today.
          I have passed this to our billing team, who will review it and write to you."
    - {continue: plan_reply}
