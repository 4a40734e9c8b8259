# For puzzles and designs in which an early step can doom the rest, and an answer can be checked.
# Each round proposes next thoughts for the best paths and scores them side by side. At a dead end
# it goes back to the best thoughts that it had set aside. A thought that begins "Answer:" is judged.
#
# You supply judge(task, answer), and either a model or functions in place of both of these:
#   propose(task, thoughts, count, left) -> list[str]    up to `count` thoughts to follow `thoughts`
#   score(task, thoughts) -> float                       from 0, hopeless, to 1
# A round costs up to width * (1 + branches) calls. A run stops at 400 model calls.
version: 1
name: tree_of_thoughts
description: Search a tree of thoughts, breadth- or depth-first, and backtrack from dead ends.

input:
  task: {type: str, description: The problem to solve}
  search:
    type: Literal['breadth', 'depth']
    default: breadth
    description: Extend the best `width` paths of a level together, or only the best one
  width: {type: int, default: 3, minimum: 1, maximum: 5, description: Paths in a breadth-first round}
  branches: {type: int, default: 3, minimum: 1, maximum: 40, description: Thoughts for each path}
  depth: {type: int, default: 4, minimum: 1, maximum: 20, description: Thoughts in the longest path}
  threshold: {type: float, default: 0.1, minimum: 0, description: A thought that scores less is dropped}
  rounds: {type: int, default: 12, minimum: 1, maximum: 200, description: Times to propose and score}
  backtracks: {type: int, default: 200, minimum: 0, maximum: 200, description: Times to go back from a dead end}

models: {default: {}}
needs: [judge]
tools:
  - name: propose
    prompt: {file: ../nodes/prompts/tree_of_thoughts/propose.md}
    returns:
      next: {type: "list[str]", description: "Different next steps, each an alternative to the others"}
  - name: score
    prompt: {file: ../nodes/prompts/tree_of_thoughts/score.md}
    returns:
      reason: {type: str, description: One or two sentences}
      score: {type: float, description: From 0 to 1}
policies:
  judge: {effect: read, retry: 2, backoff: 1}
  propose: {effect: read, retry: 2, backoff: 1}
  score: {effect: read, retry: 2, backoff: 1}

state:
  levels: "[[{'thoughts': [], 'score': 1}]]"  # The paths not yet extended, by length, best first.
  best: "{'answer': None, 'thoughts': [], 'feedback': '', 'score': None}"

budget:
  model_calls: 400
  output: state.best

nodes:
  pick: {role: observer, uses: ../nodes/thoughts.py:pick, with: {levels: state.levels}}
  extend:
    role: executor
    steps:
      proposals:
        call: >-
          propose(task=input.task, thoughts=path, count=input.branches,
                  left=input.depth - len(path))
        for_each: path in pick.paths
        limit: 5
        optional: some  # A failure loses one path, and the others go on.
  children:
    role: observer
    uses: ../nodes/thoughts.py:children
    with: {paths: pick.paths}
  weigh:
    role: executor
    steps:
      scores:
        call: score(task=input.task, thoughts=path)
        for_each: path in children.paths
        limit: 200
        optional: true
      judgements:
        call: judge(task=input.task, answer=leaf.answer)
        for_each: leaf in children.leaves
        limit: 200
  keep:
    role: evaluator
    uses: ../nodes/thoughts.py:keep
    with: {levels: pick.levels, best: state.best, threshold: input.threshold}
  decide: {role: controller}
  again: {role: controller}

edges:
  pick: extend
  extend: children
  children: weigh
  weigh: keep
  keep: decide
  decide:
    - branch: again  # No thought could be proposed here, which is a dead end too.
      catch: any
      when: has(pick) and pick.levels and not has(proposals)
      max: input.backtracks
      set: {levels: pick.levels}
    - {escalate: search_failed, catch: [any, rejected, unknown_outcome], output: state.best}
    - {stop: answered, when: keep.ok, output: keep.best}
    - {branch: again, when: keep.label == "deeper", set: &kept {levels: keep.levels, best: keep.best}}
    - {branch: again, when: keep.label == "dead_end", max: input.backtracks, set: *kept}
    - {escalate: no_answer, output: keep.best}
  again:
    - {continue: pick, max: input.rounds - 1}
    - {escalate: out_of_rounds, output: state.best}
