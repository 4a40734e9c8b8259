# Reflexes and a planner all propose at once, and an arbiter picks the first safe proposal of:
# reflex, planner, fallback. Use it where the world changes often and planning is cheap: it plans in
# every cycle, and even a reflex waits until the planner has answered or been cut off.
# You supply sense() -> a mapping, act(action), plan(beliefs, goal) as in sense_plan_act.yaml, and
# rules as in reflex.yaml. An action is unsafe if the percept lists it under `unsafe`. You may
# replace safe(percept, action), revise(beliefs, percept) and respond(percept, rules).
# Cost: no model; up to nine tool calls a cycle, of which one is a plan.
version: 1
name: hybrid_horizontal
description: Reflexes and a planner propose at once, and an arbiter picks.

input:
  goal: {type: Any, description: "What `plan` is to reach, if the beliefs do not say"}
  rules: {type: Any, default: [], description: "Reflexes that override the plan, as in reflex.yaml"}
  fallback: {type: Any, default: [], description: Reflexes for when no plan comes in time}
  deadline: {type: float, default: 1, minimum: 0.001, maximum: 300, description: The seconds after which the planner is cut off}
  world: {type: dict, default: {}, description: "Further arguments for `sense` and `act`, such as which room"}
  max_steps: {type: int, default: 100, minimum: 1, maximum: 1000, description: "The most cycles, each with at most one action"}

tools: [../nodes/rules.py, ../nodes/acting.py]
needs: [sense, act, plan]
policies:
  sense: {effect: read, retry: 2, backoff: 0.2}
  act: {effect: write, retry: 2, backoff: 0.2}
  plan: {effect: read}

state:
  beliefs: "{}"
  action: null
  layer: null
  actions: "[]"
  layers: "[]"
  missed: "{'plans': 0, 'why': None}"

nodes:
  look:
    role: executor
    steps:
      percept: sense(**input.world)
      beliefs: revise(beliefs=state.beliefs, percept=percept)
  status: {role: evaluator, uses: "../nodes/acting.py:status_with_beliefs"}
  cycle: {role: controller}
  propose:
    role: executor
    steps:
      reflex: respond(percept=percept, rules=input.rules)
      fallback: respond(percept=percept, rules=input.fallback)
      route: {call: "plan(beliefs=state.beliefs, goal=input.goal)", timeout: input.deadline}
  in_time: {role: controller}
  proposed: {role: observer, uses: "../nodes/acting.py:proposals"}
  screen:
    role: executor
    steps:
      answers:
        call: safe(percept=percept, action=action)
        for_each: action in proposed.actions
        limit: 3
        when: action is not None
  allowed:
    role: observer
    uses: ../nodes/acting.py:checked_safety
    with: {actions: proposed.actions, answers: answers}
  arbiter: {role: controller}
  move:
    role: executor
    steps:
      acted: act(action=state.action, **input.world)

x-output: &output
  actions: state.actions
  layers: state.layers # Whose each action was.
  missed: state.missed # How many plans did not come in time, and why the last did not.
  percept: meta.results.percept if has(meta.results.percept) else None
x-failed: &failed {escalate: failed, catch: any, output: *output}

edges:
  look: {continue: status, set: {beliefs: beliefs}}
  status: cycle
  cycle:
    - *failed
    - {stop: reached, when: status.ok, output: *output}
    - {continue: propose, max: input.max_steps}
    - {escalate: out_of_steps, output: *output}
  propose: in_time
  in_time:
    - continue: proposed # A planner that is late, or out of reach, proposes nothing. A broken one ends the run.
      catch: transient
      when: all([failure.step == 'route' for failure in failures])
      set: {missed: "{'plans': state.missed.plans + 1, 'why': failures[0].message}"}
    - *failed
    - proposed
  proposed: screen
  screen: allowed
  allowed: arbiter
  arbiter:
    - *failed
    - {branch: move, when: "allowed[0]", set: {action: "proposed.actions[0]", layer: "'reflex'"}}
    - {stop: reached, when: "proposed.route == []", output: *output}
    - {branch: move, when: "allowed[1]", set: {action: "proposed.actions[1]", layer: "'planner'"}}
    - {branch: move, when: "allowed[2]", set: {action: "proposed.actions[2]", layer: "'fallback'"}}
    - look # Nothing is safe: wait.
  move:
    continue: look
    set: {actions: "state.actions + [state.action]", layers: "state.layers + [state.layer]"}
