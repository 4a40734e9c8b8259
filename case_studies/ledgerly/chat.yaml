# A model talks with the customer, and holds the refund tool. Only the rules below bind it.
#
# The model has two tools: review_charges() and issue_refund(charge_id). The app says who the
# customer is, and the ledger what the amount is.
extends: rolegraph:graphs/chat.yaml
name: billing-chat
description: Talk with a signed-in customer about their charges, and refund only true duplicates.
tools: [account_review.py, tools.py:issue_refund]

models:  # It has no name, so nothing is spent until --model gives one.
  default: {max_tokens: 2000, timeout: 600}

input:
  email:
    type: str | None
    description: The customer's address, from the app's sign-in and never from what they write.

nodes:
  think:
    tools: [review_charges, issue_refund]
    prompt: >-
      You are Ledgerly's billing assistant. For any question about charges, first call
      review_charges. If it lists refundable duplicates, call issue_refund for each. If not,
      explain the charges. Say that money was refunded only after issue_refund succeeds.
      To use a tool, reply with only its call, and wait for the result, which comes between
      <data> tags. Never describe a call or make up a result. Else reply in a few plain sentences.

policies:
  review_charges:
    bind: {email: input.email}
    require:
      the customer must be signed in: input.email

  issue_refund:  # Its key, in tools.py, pays a charge once, whichever graph asks.
    given:
      review: examine_account(email=input.email)
    bind:
      amount: review.charges[charge_id].amount
    require:
      the charge must be on the customer's account: charge_id in review.charges
      the charge must have settled: review.charges[charge_id].status == "settled"
      the charge must not be refunded already: not review.charges[charge_id].refunded
      the records must agree, with no chargeback: review.finding.outcome != "records_conflict"
      the charge must be recent: charge_id not in [c.id for c in review.finding.late]
      # This one is enough alone. Those above it give a refusal its exact reason.
      the charge must be a duplicate, not the original: >-
        [charge_id, amount] in [[c.id, c.amount] for c in review.finding.due]
    confirm: >-
      Shall I refund {amount} {review.account.currency} for the duplicate charge {charge_id}?
      Say yes to go ahead.
    # What is due counts with what was returned, so a large refund cannot pass as small ones.
    approve: >-
      review.finding.total + sum([c.refunded for c in review.finding.returned])
      > review.policy.auto_approve_limit
    quota:  # Counts, since amounts in different currencies cannot be added.
      - {max: 3, per: 1d, by: review.account.id}
      - {max: 200, per: 1d}
