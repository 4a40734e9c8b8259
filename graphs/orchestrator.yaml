# Use it for a large task whose parts a cheaper model can do, and whose result can be tested.
# You supply two models, the tester judge(task, answer) -> bool | {ok, feedback}, and any tools,
# which go to worker(task) -> str | {answer}: react on the cheap model, unless you replace it. You may
# also replace review(task, answer), which answers as the judge does. Both must pass the work.
# Each round costs three calls of the strong model, and a run of the worker for each subtask.
version: 1
name: orchestrator
description: A strong model splits a task among cheap workers, and a tester and a reviewer judge it.

needs: [judge, ...]
tools:
  - {graph: react.yaml, name: worker, model: cheap}
  - name: review  # It is given the task and the work: not the split, the workers or the tests.
    model: strong
    prompt: {file: ../nodes/prompts/orchestrator/review.md}
    returns:
      feedback: {type: str, description: "Your reasons, and what must change"}
      ok: {type: bool, description: Whether the work passes}
models:
  strong: {}
  cheap: {}
policies:
  judge: {effect: read, retry: 2, backoff: 0.5}
  review: {effect: read}

input:
  task: {type: str, description: The work to do.}
  max_subtasks:
    type: int
    default: 4
    minimum: 1
    maximum: 8
    description: The most subtasks in a round. A longer list goes back to the model to be merged.
  rounds:
    type: int
    default: 1
    minimum: 0
    maximum: 3
    description: How often rejected work is redone.

state:
  correction: "[]"
  rejected: "{}"  # The last version, and the feedback on it.

budget:  # The workers' own limits multiply, to far more than any sound run needs.
  model_calls: 1000
  output: {answer: &last state.rejected.answer if state.rejected else None}

nodes:
  split:
    role: observer
    model: strong
    prompt: {file: ../nodes/prompts/orchestrator/split.md}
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
        limit: 8
        call: >-
          worker(task='You are helping with one part of this task:\n\n' + input.task
                      + '\n\nDo only this part: ' + subtask)
  solved:
    role: observer
    facts:
      subtasks: >-
        [{'task': task, 'answer': part.answer if has(part.answer) else part}
         for task, part in zip(split.subtasks, parts)]
    expect:
      every subtask has an answer: all([part.answer not in [None, ''] for part in solved.subtasks])
  settle: {role: controller}

  merge:
    role: observer
    model: strong
    prompt: {file: ../nodes/prompts/orchestrator/merge.md}
    data_limit: 100000000  # Too long a prompt must fail, not lose its middle.
  assess:
    role: executor
    steps: |
      tested = judge(task=input.task, answer=merge)
      reviewed = review(task=input.task, answer=merge)
  tester: {role: evaluator, uses: "../nodes/judging.py:verdict", with: {judgement: tested}}
  reviewer: {role: evaluator, uses: "../nodes/judging.py:verdict", with: {judgement: reviewed}}
  outcome:
    role: observer
    facts:
      answer: merge
      feedback: >-
        join([f'The {who} rejected it. {verdict.feedback}'
              for who, verdict in [['tester', tester], ['reviewer', reviewer]] if not verdict.ok], '\n')
  decide: {role: controller}

edges:
  split: check
  check: accept
  accept:
    - escalate: model_failed
      catch: any
      output: &failed
        answer: *last
        error: failures[0].message
    - {continue: act, when: check.ok}
    - continue: split
      max: 1
      set:
        correction: >-
          state.correction + [{'role': 'assistant', 'content': str(split)},
                              {'role': 'user', 'content': check.feedback}]
    - {escalate: bad_split, output: {answer: *last, error: check.feedback}}

  act: solved
  solved: settle
  settle:
    - {retry: act, catch: [transient, escalated], max: 1, backoff: 0.5}
    - {escalate: subtask_failed, catch: [any, rejected, unknown_outcome], output: *failed}
    - {continue: merge}

  merge: assess
  assess: tester
  tester: reviewer
  reviewer: outcome
  outcome: decide
  decide:
    - escalate: judge_failed
      catch: [any, rejected, unknown_outcome]
      when: has(merge)
      output: {<<: *failed, answer: merge}
    - {escalate: model_failed, catch: any, output: *failed}
    - {stop: answered, when: tester.ok and reviewer.ok, output: {answer: merge}}
    - continue: split
      max: input.rounds
      set:
        rejected: outcome
        correction: >-
          [{'role': 'assistant', 'content': str(split)},
           {'role': 'user', 'content': 'That led to this work:\n\n' + merge + '\n\n' + outcome.feedback
             + '\n\nGive subtasks only for what must be redone. Put in each all that its worker'
             + ' needs to know, since it will see neither this work nor the feedback.'}]
    - {escalate: out_of_rounds, output: outcome}
