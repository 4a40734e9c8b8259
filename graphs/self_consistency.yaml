# Use it when the answer is short enough to compare (a number, a name, a choice) and the model is
# right more often than it makes any one mistake. A vote cannot mend a mistake that it always makes.
# You supply a model whose temperature is above 0. You may replace `sample(task)`, which gives an
# answer or a mapping with `answer`.
# It costs `samples` model calls, side by side. The adaptive form costs 3 where those 3 agree.
version: 1
name: self_consistency
description: Sample several answers at once and take the commonest.

input:
  task: {type: str, description: The question to answer.}
  samples: {type: int, default: 5, minimum: 1, maximum: 15, description: How many answers to draw in all.}
  adaptive:
    type: bool
    default: false
    description: Draw 3 first, and the rest only if those disagree. It suits 9 samples or more.

tools:
  - {graph: chain_of_thought.yaml, name: sample}

state: {earlier: "[]"}

nodes:
  choose: {role: controller}

  draw_first:
    role: executor
    steps:
      first:
        call: sample(task=input.task)
        for_each: n in range(3)
        optional: some
        merge: false
  early_vote: {role: observer, uses: "../nodes/voting.py:vote", with: {samples: first}}
  settle: {role: controller}
  draw_rest:
    role: executor
    steps:
      drawn:
        call: sample(task=input.task)
        for_each: n in range(input.samples - 3)
        optional: true
        merge: false

  draw_all:
    role: executor
    steps:
      drawn:
        call: sample(task=input.task)
        for_each: n in range(input.samples)
        optional: some
        merge: false

  vote: {role: observer, uses: "../nodes/voting.py:vote", with: {samples: state.earlier + drawn}}
  decide: {role: controller}

edges:
  choose:
    - {branch: draw_first, when: input.adaptive and input.samples > 3}
    - {continue: draw_all}

  draw_first: early_vote
  early_vote: settle
  settle:
    - &none_left {escalate: no_samples, catch: [any, rejected, unknown_outcome], output: {answer: None}}
    - {stop: answered, when: early_vote.agreement == 1, output: early_vote}
    - {continue: draw_rest, set: {earlier: first}}
  draw_rest: vote

  draw_all: vote

  vote: decide
  decide:
    - *none_left
    - {stop: answered, when: vote.agreement > 0, output: vote}
    - {escalate: no_samples, output: vote}
