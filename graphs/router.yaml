# Use it when tasks vary in difficulty and nothing can check an answer. With a check, use `cascade`.
# You supply the models `cheap` and `strong`, which may be one model: the first is asked for low
# reasoning effort and the second for high, where it has that setting. You may replace
# `classify(task)`, which gives a mapping with `difficulty` ('easy' or 'hard'), and `solve_cheap(task)`
# and `solve_strong(task)`, which give an answer, or a mapping with `answer`.
# It costs one short cheap call, and then one cheap or one strong call.
version: 1
name: router
description: Classify a task first, then spend a model and a reasoning effort to match.

input:
  task: {type: str, description: The question to answer or the work to do.}

models:
  cheap: {effort: low}
  strong: {effort: high}
tools:
  - name: classify
    model: cheap
    prompt: {file: ../nodes/prompts/router/classify.md}
    returns:
      difficulty: "Literal['easy', 'hard']"
  - {graph: direct.yaml, name: solve_cheap, model: cheap}
  - {graph: chain_of_thought.yaml, name: solve_strong, model: strong}

state: {difficulty: None}

nodes:
  rate: {role: executor, steps: {rating: classify(task=input.task)}}
  read: {role: observer, facts: {difficulty: rating.difficulty}}
  route: {role: controller}
  try_cheap: {role: executor, steps: {quick: solve_cheap(task=input.task)}}
  cheap_reply:
    role: observer
    facts: {answer: quick.answer if has(quick.answer) else quick}
    expect: {solve_cheap gave an answer: cheap_reply.answer is not None}
  after_cheap: {role: controller}
  try_strong: {role: executor, steps: {careful: solve_strong(task=input.task)}}
  strong_reply:
    role: observer
    facts: {answer: careful.answer if has(careful.answer) else careful}
    expect: {solve_strong gave an answer: strong_reply.answer is not None}
  after_strong: {role: controller}

edges:
  rate: read
  read: {continue: route, set: {difficulty: read.difficulty}}
  route:
    # A task that cannot be rated is taken as hard: that wastes money, and not the answer.
    - {continue: try_strong, catch: [any, rejected, unknown_outcome]}
    - {branch: try_cheap, when: state.difficulty == 'easy'}
    - {continue: try_strong}

  try_cheap: cheap_reply
  cheap_reply: after_cheap
  after_cheap:
    - {continue: try_strong, catch: any}
    - escalate: model_failed # The strong model would only try the same write again.
      catch: [rejected, unknown_outcome]
      output: &failed {answer: None, difficulty: state.difficulty, error: "failures[0].message"}
    - stop: answered
      output: {answer: cheap_reply.answer, difficulty: state.difficulty, model: "'cheap'"}

  try_strong: strong_reply
  strong_reply: after_strong
  after_strong:
    - {escalate: model_failed, catch: [any, rejected, unknown_outcome], output: *failed}
    - stop: answered
      output: {answer: strong_reply.answer, difficulty: state.difficulty, model: "'strong'"}
