# Patch, test, review, merge and deploy three small services, with no model.
#
#   look -> choose -> find -> verify                       the planner finds a plan
#           choose ---------> verify                       or a person brings one
#   verify -> decide -> schedule -> act -> settle          only a valid plan runs, in parallel
#   settle -> look_again -> reread -> confirm -> report -> close
version: 1
name: release
description: Verify a release plan for three services, or find one, and run it in parallel.
tools: [pipeline.py]

input:
  services:
    type: list[Literal['pricing', 'checkout', 'mailer']]
    default: [pricing, checkout, mailer]
    description: The services that must end up live
  plan:
    type: str | None
    description: Your own plan, with one action on each line. Without it the planner finds one.

state:
  plan: input.plan
  trouble: "[]"  # The failures that stopped the plan.

nodes:
  look: {role: executor, steps: {before: survey()}}
  choose: {role: controller}
  find: {role: evaluator, uses: planning.py:find, with: {services: input.services}}
  verify:
    role: evaluator
    uses: planning.py:verify
    with: {services: input.services, plan: state.plan}
  decide: {role: controller}

  schedule:  # Keeps only the orderings that the actions need.
    role: planner
    uses: planning.py:relax
    with: {services: input.services, plan: verify.plan}
    tools: [write_patch, run_tests, request_review, merge, deploy]
    max_steps: 30
  act: {role: executor}
  settle: {role: controller}

  look_again: {role: planner, steps: {after: survey()}}
  reread: {role: executor}
  confirm:  # The goal is tested against the files, and not inferred from the plan.
    role: evaluator
    uses: planning.py:confirm
    with: {services: input.services}
  report:
    role: observer
    uses: reporting.py:report
    with:
      services: input.services
      plan: verify.plan
      results: meta.results
      trouble: state.trouble
      is_released: confirm.ok
  close: {role: controller}

edges:
  look: choose
  choose:
    - {branch: find, when: input.plan is None}
    - {branch: verify}
  find: {continue: verify, set: {plan: find.plan}}
  verify: decide
  decide:
    - {branch: schedule, when: verify.ok}
    - escalate: plan_refused
      output:
        reply: f"The plan was refused, and nothing was changed.\n\n{verify.feedback}"
        label: verify.label

  schedule: act
  act: settle
  settle:
    - {retry: act, catch: transient, max: 2, backoff: 0.5}
    - {branch: look_again, catch: [any, rejected, unknown_outcome], set: {trouble: failures}}
    - {branch: look_again}

  look_again: {continue: reread, max: 1}  # A new lap, or after a retry the first survey would be kept.
  reread: confirm
  confirm: report
  report: close
  close:
    - {stop: released, when: confirm.ok and not state.trouble, output: &told {reply: report}}
    - {escalate: release_stopped, output: *told}
