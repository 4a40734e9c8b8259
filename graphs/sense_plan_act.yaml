# Model the world, search for a plan, then act on all of it, or on its first `horizon` steps before
# looking again. Use it where the world holds still: between looks it acts blind.
# You supply sense() -> a mapping, act(action), and plan(beliefs, goal) -> a list of actions, which
# is empty if the goal holds, or None if there is no way. A percept with `done: true` also ends the
# run. You may replace revise(beliefs, percept).
# Cost: no model; one call for each action, and three for each plan.
version: 1
name: sense_plan_act
description: Model the world, search for a plan, and act on all of it or on its first steps.

input:
  goal: {type: Any, description: "What `plan` is to reach, if the beliefs do not say"}
  horizon: {type: int, default: 1000, minimum: 1, maximum: 1000, description: The most actions between two looks}
  world: {type: dict, default: {}, description: "Further arguments for `sense` and `act`, such as which room"}
  max_steps: {type: int, default: 100, minimum: 1, maximum: 1000, description: The most actions}

tools: ["../nodes/acting.py:revise"]
needs: [sense, act, plan]
policies:
  sense: {effect: read, retry: 2, backoff: 0.2}
  act: {effect: write, retry: 2, backoff: 0.2}
  plan: {effect: read}

budget: {tool_calls: 8005}  # The most that the largest `max_steps` can take, with every retry.

state: {beliefs: "{}", actions: "[]"}

nodes:
  look:
    role: executor
    steps:
      percept: sense(**input.world)
      beliefs: revise(beliefs=state.beliefs, percept=percept)
  status: {role: evaluator, uses: "../nodes/acting.py:status_with_beliefs"}
  search:
    role: executor
    steps:
      route: {call: "plan(beliefs=beliefs, goal=input.goal)", when: not status.ok}
  check_route: {role: observer, uses: "../nodes/acting.py:checked_route"}
  cycle: {role: controller}
  sequence:
    role: planner
    uses: ../nodes/acting.py:steps_of
    with: {actions: "route[:input.max_steps - len(state.actions)]"}
    tools: [act]
    max_steps: 1000
  perform: {role: executor, take: input.horizon}
  progress: {role: controller}

x-output: &output
  actions: state.actions
  percept: meta.results.percept if has(meta.results.percept) else None

edges:
  look: {continue: status, set: {beliefs: beliefs}}
  status: search
  search: check_route
  check_route: cycle
  cycle:
    - {escalate: failed, catch: any, output: *output}
    - {stop: reached, when: "status.ok or route == []", output: *output}
    - {escalate: no_plan, when: route is None, output: *output}
    - {continue: sequence, when: len(state.actions) < input.max_steps, max: input.max_steps}
    - {escalate: out_of_steps, output: *output}
  sequence: perform
  perform: progress
  progress:
    # The steps are move_0, move_1 and so on. Those before the one that failed were made.
    - escalate: failed
      catch: any
      set:
        actions: >-
          state.actions + [action for f in failures if startswith(f.step, 'move_')
                                  for action in route[:int(f.step[5:])]]
      output: *output
    - continue: look
      set: {actions: "state.actions + route[:len(perform.results)]"}
