# A study for `rolegraph eval --vary version=fresh,original,irrelevant`. generate.py writes its cases.
# The answer differs with the version, so the graph marks it. The model sees only the problem.
version: 1
name: perturbation
description: Solve one word problem as it stands, with fresh names and numbers, or with an aside.

models:
  default: {max_tokens: 300}

input:
  versions: {type: "dict[str, dict]", description: The `problem` and `answer` of each version.}
  version: {type: "Literal['original', 'fresh', 'irrelevant']", default: original}
  system: {type: str, default: "", description: More text for the system message.}

output: {reasoning: str, answer: float}

nodes:
  solve:
    role: observer
    prompt: "{input.system}\nSolve the problem. Keep your reasoning to one short sentence."
    messages: [{role: "'user'", content: "input.versions[input.version].problem"}]
    returns: {reasoning: str, answer: float}
  mark: {role: controller}

edges:
  solve: mark
  mark:
    - {escalate: model_failed, catch: any}
    - {stop: right, when: "solve.answer == input.versions[input.version].answer", output: solve}
    - {stop: wrong, output: solve}
