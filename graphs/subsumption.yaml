# Layers of reflexes all respond to each percept, and the highest that wants to act overrides those
# below. Use it to add behaviours one at a time, safety on top. No layer plans or remembers.
# You supply sense() -> a mapping, act(action), and the input `layers`, whose rules are data as in
# reflex.yaml, or go to your own respond(percept, rules) -> an action or None.
# A percept with `done: true` ends the run.
# Cost: no model; two tool calls a cycle, and one for each layer.
version: 1
name: subsumption
description: Layers of reflexes, in which a higher one overrides a lower.

input:
  layers: {type: "list[dict]", maximum: 16, description: "A list of {name, rules}, the highest first"}
  world: {type: dict, default: {}, description: "Further arguments for `sense` and `act`, such as which room"}
  max_steps: {type: int, default: 100, minimum: 1, maximum: 1000, description: "The most cycles, each with at most one action"}

tools: [../nodes/rules.py]
needs: [sense, act]
policies:
  sense: {effect: read, retry: 2, backoff: 0.2}
  act: {effect: write, retry: 2, backoff: 0.2}

state: {actions: "[]", layers: "[]"}

nodes:
  look:
    role: executor
    steps: {percept: sense(**input.world)}
  status: {role: evaluator, uses: "../nodes/acting.py:status"}
  cycle: {role: controller}
  propose:
    role: executor
    steps:
      wishes: {call: "respond(percept=percept, rules=layer.rules)", for_each: layer in input.layers}
  subsume:
    role: observer
    facts:
      active: >-
        [{'layer': layer.name, 'action': wish}
         for layer, wish in zip(input.layers, wishes) if wish is not None]
      highest: subsume.active[:1]
  move:
    role: executor
    steps:
      acted: {call: "act(action=subsume.highest[0].action, **input.world)", when: subsume.highest}

x-output: &output
  actions: state.actions
  layers: state.layers # Whose each action was.
  percept: meta.results.percept if has(meta.results.percept) else None

edges:
  look: status
  status: cycle
  cycle:
    - {escalate: failed, catch: any, output: *output}
    - {stop: reached, when: status.ok, output: *output}
    - {continue: propose, max: input.max_steps}
    # A world that never speaks of `done` has no goal to miss.
    - {escalate: out_of_steps, when: has(percept.done), output: *output}
    - {stop: ran, output: *output}
  propose: subsume
  subsume: move
  move:
    continue: look
    set:
      actions: state.actions + [winner.action for winner in subsume.highest]
      layers: state.layers + [winner.layer for winner in subsume.highest]
