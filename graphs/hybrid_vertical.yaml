# Control rises only as far as it must: a reflex acts if one holds; else the sequencer takes the
# next step of the plan, if that is safe; else the planner makes a new one. Use it where planning is
# dear and surprises are rare. It keeps to a plan until the very next step is unsafe.
# You supply sense() -> a mapping, act(action), plan(beliefs, goal) as in sense_plan_act.yaml, and
# rules as in reflex.yaml. An action is unsafe if the percept lists it under `unsafe`. You may
# replace safe(percept, action), revise(beliefs, percept) and respond(percept, rules).
# Cost: no model; five tool calls a cycle while the plan holds, and up to ten when it does not.
version: 1
name: hybrid_vertical
description: Control rises from reflex to sequencer to planner, only when needed.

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
  route: "[]"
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

  react:
    role: executor
    steps:
      reflex: respond(percept=percept, rules=input.rules)
      reflex_is_safe: {call: "safe(percept=percept, action=reflex)", when: reflex is not None}
  check_reflex:
    role: observer
    uses: ../nodes/acting.py:checked_safety
    with: {actions: [reflex], answers: [reflex_is_safe]}
  reflex_layer: {role: controller}

  recall:
    role: executor
    steps:
      next_is_safe: {call: "safe(percept=percept, action=state.route[0])", when: state.route}
  check_next:
    role: observer
    uses: ../nodes/acting.py:checked_safety
    with: {actions: ["state.route[0] if state.route else None"], answers: [next_is_safe]}
  sequencer_layer: {role: controller}

  search:
    role: executor
    steps:
      route: {call: "plan(beliefs=state.beliefs, goal=input.goal)", timeout: input.deadline}
  in_time: {role: controller}
  way: {role: observer, uses: "../nodes/acting.py:checked_route"}
  screen:
    role: executor
    steps:
      route_is_safe: {call: "safe(percept=percept, action=way[0])", when: way}
      fallback:
        call: respond(percept=percept, rules=input.fallback)
        when: way != [] and not route_is_safe
      fallback_is_safe: {call: "safe(percept=percept, action=fallback)", when: fallback is not None}
  check_first:
    role: observer
    uses: ../nodes/acting.py:checked_safety
    with: {actions: ["way[0] if way else None", fallback], answers: [route_is_safe, fallback_is_safe]}
  planner_layer: {role: controller}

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
    - {continue: react, max: input.max_steps}
    - {escalate: out_of_steps, output: *output}

  react: check_reflex
  check_reflex: reflex_layer
  reflex_layer:
    - *failed
    # The plan did not foresee this action, so it is dropped.
    - {branch: move, when: reflex_is_safe, set: {action: reflex, layer: "'reflex'", route: "[]"}}
    - recall

  recall: check_next
  check_next: sequencer_layer
  sequencer_layer:
    - *failed
    - branch: move
      when: next_is_safe
      set: {action: "state.route[0]", layer: "'sequencer'", route: "state.route[1:]"}
    - {continue: search, set: {route: "[]"}}

  search: in_time
  in_time:
    - continue: way # A planner that is late, or out of reach, proposes nothing. A broken one ends the run.
      catch: transient
      when: all([failure.step == 'route' for failure in failures])
      set: {missed: "{'plans': state.missed.plans + 1, 'why': failures[0].message}"}
    - *failed
    - way
  way: screen
  screen: check_first
  check_first: planner_layer
  planner_layer:
    - *failed
    - {stop: reached, when: "way == []", output: *output}
    - branch: move
      when: route_is_safe
      set: {action: "way[0]", layer: "'planner'", route: "way[1:]"}
    - {branch: move, when: fallback_is_safe, set: {action: fallback, layer: "'fallback'"}}
    - look # Nothing is safe: wait.

  move:
    continue: look
    set: {actions: "state.actions + [state.action]", layers: "state.layers + [state.layer]"}
