# Use it when the tool calls can be planned before their results are known.
# You supply a model, and any tools.
# It costs two model calls, however many tools it calls: one plans, and one answers or asks for a
# new plan. A replan costs two more, and a finished call that it lists again is not made again.
version: 1
name: llm_compiler
description: Plan all the tool calls at once, run them in parallel, then answer or replan.

needs: [...]
models:
  default: {data_limit: 100000}

input:
  task: {type: str, description: The question to answer or the work to do.}
  max_replans:
    type: int
    default: 2
    minimum: 0
    maximum: 5
    description: How often to plan again, after a call fails or the results fall short.

state:
  calls: "[]"  # With their results, from every plan so far.
  failed: "[]"  # The calls that the model has seen fail.
  answer: None

nodes:
  plan:
    role: planner
    prompt: {file: ../nodes/prompts/llm_compiler/plan.md}
    tools: [...]
    max_steps: 20
  act: {role: executor}
  settle: {role: controller}

  observe:  # A replan is shown the latest verdict: this one, or that of `join`.
    role: evaluator
    uses: ../nodes/progress.py:track
    with: {steps: plan.steps, failed: state.failed}
  evidence:
    role: observer
    facts:
      latest: >-
        [{'step': step, 'call': call, 'result': meta.results[step]}
         for step, call in items(plan.steps) if step in meta.results]
      calls: "[call for call in state.calls if call not in evidence.latest] + evidence.latest"
  route: {role: controller}

  join:
    role: evaluator
    prompt: {file: ../nodes/prompts/llm_compiler/join.md}
    returns:
      answer: {type: str, description: "The answer to the task, as text"}
  decide: {role: controller}
  replan: {role: controller}

edges:
  plan: act
  act: settle
  settle:
    - escalate: unknown_outcome
      catch: unknown_outcome
      output: &failed {answer: state.answer, calls: state.calls, error: "failures[0].message"}
    - {retry: act, catch: transient, when: has(plan), max: 2, backoff: 0.5}
    - {continue: observe, catch: [any, rejected], when: has(plan)}
    - {repair: plan, catch: invalid, max: 2}
    - {escalate: no_progress, catch: no_progress, output: *failed}
    - {escalate: model_failed, catch: any, output: *failed}
    - {continue: observe, when: plan.steps}
    - {stop: answered, output: {answer: plan.answer, calls: state.calls}}

  observe: evidence
  evidence: route
  route:
    - {continue: join, when: observe.ok, set: &seen {calls: evidence.calls, failed: observe.failed}}
    - {continue: replan, when: observe.label != 'repeated', set: *seen}
    - escalate: no_progress
      output: {answer: state.answer, calls: evidence.calls, error: observe.feedback}

  join: decide
  decide:
    - {escalate: model_failed, catch: any, output: *failed}
    - stop: answered
      when: join.ok and strip(join.answer)
      output: {answer: join.answer, calls: state.calls}
    - {continue: replan, set: {answer: join.answer or state.answer}}

  replan:
    - {repair: plan, max: input.max_replans}
    - {escalate: out_of_replans, output: {answer: state.answer, calls: state.calls}}
