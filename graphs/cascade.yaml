# Use it when a program can check an answer and a cheap model often passes that check.
# You supply the models `cheap` and `strong`, and `judge(task, answer)`, which returns a bool or a
# mapping with `ok` and `feedback`. You may replace `solve_cheap(task)` and `solve_strong(task)`,
# which give an answer, or a mapping with `answer`.
# It costs one cheap call and one judgement. If those fail, it adds one strong call and one more.
version: 1
name: cascade
description: Try the cheap model, and turn to the strong one only if a judge rejects the answer.

input:
  task: {type: str, description: The question to answer or the work to do.}

models: {cheap: {}, strong: {}}
tools:
  - {graph: chain_of_thought.yaml, name: solve_cheap, model: cheap}
  - {graph: chain_of_thought.yaml, name: solve_strong, model: strong}
needs: [judge]
policies:
  judge: {effect: read, retry: 2, backoff: 1}

state: {best: "{'answer': None, 'model': None, 'feedback': ''}"}

nodes:
  try_cheap:
    role: executor
    steps: |
      quick = solve_cheap(task=input.task)
      judgement = judge(task=input.task, answer=quick.answer if has(quick.answer) else quick)
  cheap_verdict: &verdict
    role: evaluator
    uses: ../nodes/judging.py:verdict
    with: {judgement: judgement}
  after_cheap: {role: controller}

  try_strong:
    role: executor
    steps: |
      careful = solve_strong(task=input.task)
      judgement = judge(task=input.task, answer=careful.answer if has(careful.answer) else careful)
  strong_verdict: *verdict
  after_strong: {role: controller}

edges:
  try_cheap: cheap_verdict
  cheap_verdict: after_cheap
  after_cheap:
    # A strong answer could not be checked either, so none is paid for.
    - escalate: judge_failed
      catch: [any, rejected, unknown_outcome]
      when: failures[0].step != 'quick'
      output: &unjudged_cheap
        answer: quick.answer if has(quick.answer) else quick
        model: "'cheap'"
        feedback: "''"
    - {continue: try_strong, catch: any, when: "failures[0].step == 'quick'"}
    # The strong model would only try the same write again.
    - {escalate: model_failed, catch: [rejected, unknown_outcome], output: state.best}
    - stop: answered
      when: cheap_verdict.ok
      output: &cheap {<<: *unjudged_cheap, feedback: cheap_verdict.feedback}
    - {continue: try_strong, set: {best: *cheap}}

  try_strong: strong_verdict
  strong_verdict: after_strong
  after_strong:
    - escalate: judge_failed
      catch: [any, rejected, unknown_outcome]
      when: failures[0].step != 'careful'
      output: &unjudged_strong
        answer: careful.answer if has(careful.answer) else careful
        model: "'strong'"
        feedback: "''"
    - {escalate: model_failed, catch: [any, rejected, unknown_outcome], output: state.best}
    - stop: answered
      when: strong_verdict.ok
      output: &strong {<<: *unjudged_strong, feedback: strong_verdict.feedback}
    - {escalate: not_accepted, output: *strong}
