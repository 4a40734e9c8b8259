# Sense, and act on the first rule that holds. Use it where the present percept is enough to choose
# by: it has no memory and no plan, so it is quick, and can walk in circles.
# You supply sense() -> a mapping, act(action), and the input `rules` (see plans/thermostat.yaml) or
# a tool respond(percept, rules) -> an action or None. A percept with `done: true` ends the run.
# Cost: no model; three tool calls a cycle.
version: 1
name: reflex
description: Sense, and act on the first condition-action rule that holds.

input:
  rules: {type: Any, description: "A list of {when, do} or {when, choose}, or what your own `respond` takes"}
  world: {type: dict, default: {}, description: "Further arguments for `sense` and `act`, such as which room"}
  max_steps: {type: int, default: 100, minimum: 1, maximum: 1000, description: "The most cycles, each with at most one action"}

tools: [../nodes/rules.py]
needs: [sense, act]
policies:
  sense: {effect: read, retry: 2, backoff: 0.2}
  act: {effect: write, retry: 2, backoff: 0.2}

state: {actions: "[]"}

nodes:
  look:
    role: executor
    steps: {percept: sense(**input.world)}
  status: {role: evaluator, uses: "../nodes/acting.py:status"}
  cycle: {role: controller}
  react:
    role: executor
    steps:
      action: respond(percept=percept, rules=input.rules)
      acted: {call: "act(action=action, **input.world)", when: action is not None}

x-output: &output
  actions: state.actions
  percept: meta.results.percept if has(meta.results.percept) else None

edges:
  look: status
  status: cycle
  cycle:
    - {escalate: failed, catch: any, output: *output}
    - {stop: reached, when: status.ok, output: *output}
    - {continue: react, max: input.max_steps}
    # A world that never speaks of `done`, such as a thermostat's, has no goal to miss.
    - {escalate: out_of_steps, when: has(percept.done), output: *output}
    - {stop: ran, output: *output}
  react:
    continue: look
    set: {actions: "state.actions + ([] if action is None else [action])"}
