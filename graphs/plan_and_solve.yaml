# Use it for a task with several separate parts, of which one reply tends to miss some.
# You supply a model. You may replace worker(task) -> str | {answer}, which solves one subtask, with a
# function or a graph such as react. Any further tools go to that graph.
# It costs two model calls, and a run of the worker for each subtask, all at the same time.
# No subtask is dropped: if one cannot be solved, or there are too many, the run escalates.
version: 1
name: plan_and_solve
description: Name the subtasks, solve them side by side, and combine the answers.

needs: [...]
tools:
  - {graph: chain_of_thought.yaml, name: worker}
models:
  default: {}

input:
  task: {type: str, description: The question to answer or the work to do.}
  max_subtasks:
    type: int
    default: 6
    minimum: 1
    maximum: 10
    description: The most subtasks. A longer list goes back to the model to be merged.

state: {correction: "[]"}

nodes:
  split:
    role: observer
    prompt: {file: ../nodes/prompts/plan_and_solve/split.md}
    messages: state.correction
    returns:
      subtasks: {type: "list[str]", description: Each is complete in itself}
  check:
    role: evaluator
    uses: ../nodes/subtasks.py:check
    with: {subtasks: split.subtasks, limit: input.max_subtasks}
  accept: {role: controller}

  act:
    role: executor
    steps:
      parts:
        for_each: subtask in split.subtasks
        limit: 10
        call: >-
          worker(task='You are helping with one part of this task:\n\n' + input.task
                      + '\n\nAnswer only this part: ' + subtask)
  solved:
    role: observer
    facts:
      subtasks: >-
        [{'task': task, 'answer': part.answer if has(part.answer) else part}
         for task, part in zip(split.subtasks, parts)]
    expect:
      every subtask has an answer: all([part.answer not in [None, ''] for part in solved.subtasks])
  settle: {role: controller}

  combine:
    role: observer
    prompt: {file: ../nodes/prompts/plan_and_solve/combine.md}
    data_limit: 100000000  # Too long a prompt must fail, not lose its middle.
  finish: {role: controller}

edges:
  split: check
  check: accept
  accept:
    - {escalate: model_failed, catch: any, output: {answer: None, error: "failures[0].message"}}
    - {continue: act, when: check.ok}
    - continue: split
      max: 1
      set:
        correction:
          - {role: "'assistant'", content: str(split)}
          - {role: "'user'", content: check.feedback}
    - {escalate: bad_split, output: {answer: None, error: check.feedback}}

  act: solved
  solved: settle
  settle:
    - {retry: act, catch: [transient, escalated], max: 1, backoff: 0.5}
    - escalate: subtask_failed
      catch: [any, rejected, unknown_outcome]
      output:
        answer: None
        error: failures[0].message
        failed: "[split.subtasks[f.item] for f in failures if f.item is not None]"
    - {continue: combine}

  combine: finish
  finish:
    - escalate: model_failed
      catch: any
      output: {answer: None, error: "failures[0].message", subtasks: solved.subtasks}
    - {stop: answered, output: {answer: combine, subtasks: solved.subtasks}}
