# Four of the library's classical agents cross the same map, each in a world of its own, and their
# paths are drawn side by side. One file of tools serves them all. No model is used.
version: 1
name: gridworld
description: Reflex, deliberative, hybrid and BDI agents cross one map, drawn side by side.

input:
  map:
    type: str
    description: "Rows of . (free), # (wall), * (coin), S (start) and G (goal), at most 40 by 40"
    default: |
      .......
      .#####.
      .....#.
      ####.#.
      .....#.
      .#####.
      .......
  obstacle:
    type: dict | None
    description: "A wall that appears on the way: {at: [ROW, COLUMN], after: MOVES}"
  max_steps: {type: int, default: 200, maximum: 1000, description: When an agent gives up}
  rules:
    type: list
    description: The reflex agent's rules, on which the hybrid also falls back
    default: # Step to the free neighbour nearest the goal, off the recent footprints if possible.
      - when: any([not e.trodden for e in exits])
        choose: min([e for e in exits if not e.trodden], key='distance').move
      - when: exits
        choose: min(exits, key='distance').move
  reflexes:
    type: list
    description: The rules that override the hybrid's plan
    default: # In a dead end there is nothing to think about.
      - when: len(exits) == 1
        choose: exits[0].move

tools:
  - tools.py
  - {graph: "rolegraph:graphs/reflex.yaml", name: reflex}
  - {graph: "rolegraph:graphs/sense_plan_act.yaml", name: deliberative}
  - {graph: "rolegraph:graphs/hybrid_vertical.yaml", name: hybrid}
  - {graph: "rolegraph:graphs/bdi.yaml", name: bdi}
policies: # The agents share nothing, so they run together, and one that gives up stops no other.
  reflex: {touches: []}
  deliberative: {touches: []}
  hybrid: {touches: []}
  bdi: {touches: []}

state:
  names: "['reflex', 'deliberative', 'hybrid', 'bdi']"
  worlds: "[]"
  gave_up: "[]"

nodes:
  map_check:
    role: evaluator
    uses: world.py:judge_map
    with: {map: input.map, obstacle: input.obstacle}
  admit: {role: controller}
  setup:
    role: executor
    steps:
      worlds:
        call: open_world(name=f'{meta.id}/{name}', map=input.map, obstacle=input.obstacle)
        for_each: name in state.names
        limit: 4
  race:
    role: executor
    steps: |
      reflex = reflex(world=state.worlds[0], max_steps=input.max_steps, rules=input.rules)
      deliberative = deliberative(world=state.worlds[1], max_steps=input.max_steps)
      hybrid = hybrid(world=state.worlds[2], max_steps=input.max_steps,
                      rules=input.reflexes, fallback=input.rules)
      bdi = bdi(world=state.worlds[3], max_steps=input.max_steps, reconsider_every=3)
  finish: {role: controller}
  tidy:
    role: executor
    steps:
      walked: {call: survey(name=world.name), for_each: world in state.worlds, limit: 4}
      closed: {call: close_world(name=world.name), for_each: world in state.worlds, limit: 4}
  draw:
    role: observer
    uses: drawing.py:compare
    with: {names: state.names, worlds: walked, gave_up: state.gave_up}
  report: {role: controller}

edges:
  map_check: admit
  admit:
    - {continue: setup, when: map_check.ok}
    - {escalate: bad_map, output: {reply: map_check.feedback}}
  setup: {continue: race, set: {worlds: worlds}}
  race: finish
  finish:
    - {continue: tidy, catch: escalated, set: {gave_up: failures}}
    - tidy
  tidy: draw
  draw: report
  report: # To find no way is a result. To fail, as on a rule that cannot be read, is not.
    - escalate: agent_failed
      when: any([agent.ending == 'failed' for agent in values(draw.agents)])
      output: &output {agents: draw.agents, reply: draw.picture}
    - {stop: drawn, output: *output}
