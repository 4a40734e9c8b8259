# Revise beliefs, weigh desires, and commit to one as an intention. Use it where goals compete and
# the world changes. A blind agent drops an intention only once it is achieved; a single-minded one
# also when it is impossible; an open-minded one also when it is unwanted or outranked. It finds out
# only when it reconsiders: too seldom, and it acts on stale plans; too often, and it only thinks.
# You supply sense() -> a mapping, act(action), desires(beliefs) -> up to 20 of {goal, value}, and
# plan(beliefs, goal) -> a list of actions, which is empty if the goal holds, or None if there is no
# way. A percept with `done: true` ends the run. You may replace revise(beliefs, percept).
# Cost: no model; three tool calls a cycle, one more to reconsider, and 1 + one a desire to weigh.
version: 1
name: bdi
description: Revise beliefs, weigh desires, and commit to an intention until it is time to reconsider.

input:
  commitment:
    type: Literal['blind', 'single_minded', 'open_minded']
    default: open_minded
    description: What makes it drop an intention
  reconsider_every: {type: int, default: 3, minimum: 1, maximum: 1000, description: The most actions between two reconsiderations}
  world: {type: dict, default: {}, description: "Further arguments for `sense` and `act`, such as which room"}
  max_steps: {type: int, default: 100, minimum: 1, maximum: 1000, description: "The most cycles, each with at most one action"}

tools: ["../nodes/acting.py:revise"]
needs: [sense, act, desires, plan]
policies:
  sense: {effect: read, retry: 2, backoff: 0.2}
  act: {effect: write, retry: 2, backoff: 0.2}
  desires: {effect: read}
  plan: {effect: read}

state:
  beliefs: "{}"
  intention: null
  route: "[]" # What is left of the plan for the intention.
  since: 0 # Actions since it last reconsidered.
  actions: "[]"
  dropped: "[]"

nodes:
  look:
    role: executor
    steps:
      percept: sense(**input.world)
      beliefs: revise(beliefs=state.beliefs, percept=percept)
  status: {role: evaluator, uses: "../nodes/acting.py:status_with_beliefs"}
  cycle: {role: controller}
  due: {role: controller}

  reconsider:
    role: executor
    steps:
      route:
        call: plan(beliefs=state.beliefs, goal=state.intention)
        when: state.intention is not None
      options: # Weighed only by an agent that is free to change its mind.
        call: desires(beliefs=state.beliefs)
        when: &free >-
          state.intention is None or route == [] or input.commitment == 'open_minded'
          or (input.commitment == 'single_minded' and route is None)
  wanted: {role: observer, uses: "../nodes/acting.py:checked_desires", with: {asked: *free}}
  search:
    role: executor
    steps:
      routes:
        call: plan(beliefs=state.beliefs, goal=option.goal)
        for_each: option in wanted
        limit: 20
  check_routes: {role: observer, uses: "../nodes/acting.py:checked_routes"}
  weigh:
    role: observer
    facts:
      feasible: >-
        [{'goal': option.goal, 'value': option.value, 'route': way}
         for option, way in zip(wanted, routes) if way]
      best: max(weigh.feasible, key='value', default=None)
      held: "[option.value for option in weigh.feasible if option.goal == state.intention]"
      reason_to_drop: >-
        None if state.intention is None
        else 'achieved' if route == []
        else None if input.commitment == 'blind'
        else 'impossible' if route is None
        else None if input.commitment == 'single_minded'
        else 'unwanted' if not weigh.held
        else 'outranked' if weigh.best.value > max(weigh.held)
        else None
  commit: {role: controller}
  adopt: {role: controller}

  move:
    role: executor
    steps: # A blind agent with no way to its goal waits for one.
      acted: {call: "act(action=state.route[0], **input.world)", when: state.route}

x-output: &output
  actions: state.actions
  intention: state.intention
  dropped: state.dropped # Each has the goal, why, and the cycle, from 1.
  percept: meta.results.percept if has(meta.results.percept) else None
x-failed: &failed {escalate: failed, catch: any, output: *output}

edges:
  look: {continue: status, set: {beliefs: beliefs}}
  status: cycle
  cycle:
    - *failed
    - {stop: reached, when: status.ok, output: *output}
    - {continue: due, max: input.max_steps}
    - {escalate: out_of_steps, output: *output}
  due:
    - branch: reconsider
      when: not state.route or state.since >= input.reconsider_every
      set: {since: 0}
    - move

  reconsider: wanted
  wanted: search
  search: check_routes
  check_routes: weigh
  weigh: commit
  commit:
    - *failed
    - {branch: adopt, when: state.intention is None}
    - branch: adopt
      when: weigh.reason_to_drop
      set:
        intention: null
        dropped: >-
          state.dropped
          + [{'goal': state.intention, 'why': weigh.reason_to_drop, 'cycle': meta.visits.cycle}]
    - {continue: move, set: {route: "route or []"}}
  adopt:
    - {branch: move, when: weigh.best, set: {intention: weigh.best.goal, route: weigh.best.route}}
    - {escalate: no_plan, when: None in routes, output: *output}
    - {stop: reached, output: *output}

  move:
    continue: look
    set:
      actions: state.actions + state.route[:1]
      route: state.route[1:]
      since: state.since + 1
