# Use it to catch a model that is guessing at a question with a short answer: its samples then
# disagree in meaning. A mistake that it makes every time passes.
# You supply the models `cheap`, with a temperature above 0, and `strong`; they may be one model.
# You may replace `cluster(task, answers)`, which gives a label for each answer, equal where the
# meaning is; and `think_harder(task)` and `sample(task)`, which give an answer or {answer}.
# It costs `samples` cheap calls side by side, one more to cluster, and a strong one to think harder.
version: 1
name: semantic_entropy
description: Sample answers, group them by meaning, and act on the doubt when the groups disagree.

input:
  task: {type: str, description: The question to answer.}
  samples: {type: int, default: 8, minimum: 2, maximum: 16, description: How many answers to draw.}
  threshold:
    type: float
    default: 0.5
    minimum: 0
    description: The most entropy, in nats, that counts as agreement. 7 to 1 is 0.38, and 6 to 2 is 0.56.
  on_doubt:
    type: "Literal['think', 'abstain', 'escalate']"
    default: think
    description: Ask the strong model, end with no answer, or escalate with the likeliest one.

models:
  cheap: {data_limit: 100000}  # Every answer has to be seen to be labelled.
  strong: {effort: high}
tools:
  - {name: sample, model: cheap, prompt: {file: ../nodes/prompts/semantic_entropy/sample.md}}
  - name: cluster
    model: cheap
    prompt: {file: ../nodes/prompts/semantic_entropy/cluster.md}
    returns:
      labels: {type: "list[str]", description: "One label for each answer, in their order"}
  - {graph: chain_of_thought.yaml, name: think_harder, model: strong}

nodes:
  draw:
    role: executor
    steps:
      drawn:
        call: sample(task=input.task)
        for_each: n in range(input.samples)
        optional: some
        merge: false
  wordings: {role: observer, uses: "../nodes/meanings.py:wordings", with: {samples: drawn}}
  group:
    role: executor
    steps:
      clusters:
        call: cluster(task=input.task, answers=wordings.answers)
        when: len(wordings.answers) > 1
        optional: true
  spread:
    role: observer
    uses: ../nodes/meanings.py:measure
    with: {answers: wordings.answers, counts: wordings.counts, clusters: clusters}
  agreed:
    role: evaluator
    require:
      # A sample that is left alone agrees with itself.
      most samples gave an answer: sum(wordings.counts) > max(1, input.samples // 2)
      the answers agree in meaning: spread.entropy <= input.threshold
  decide: {role: controller}
  think: {role: executor, steps: {thought: think_harder(task=input.task)}}
  reply:
    role: observer
    facts: {answer: thought.answer if has(thought.answer) else thought}
    expect: {think_harder gave an answer: reply.answer is not None}
  finish: {role: controller}

edges:
  draw: wordings
  wordings: group
  group: spread
  spread: agreed
  agreed: decide
  decide:
    - {escalate: no_samples, catch: [any, rejected, unknown_outcome], output: {answer: None}}
    - stop: answered
      when: agreed.ok
      output: &likeliest
        answer: spread.likeliest
        agreed: agreed.ok
        entropy: spread.entropy
        wording_entropy: spread.wording_entropy
        meanings: spread.meanings
        clustered: spread.clustered
    - {branch: think, when: input.on_doubt == 'think'}
    - {stop: abstained, when: input.on_doubt == 'abstain', output: {<<: *likeliest, answer: None}}
    - {escalate: uncertain, output: *likeliest}

  think: reply
  reply: finish
  finish:
    - {escalate: uncertain, catch: [any, rejected, unknown_outcome], output: *likeliest}
    - {stop: answered, output: {<<: *likeliest, answer: reply.answer}}
