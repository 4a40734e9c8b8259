# Use it when something outside the model, such as a test suite, can tell a good answer from a bad.
# You supply a model and judge(task, answer) -> bool | {ok, feedback, score}. You may replace
# worker(task) -> str | {answer} with a function or a graph such as react. Any further tools go to that
# graph, and the judge does not. Each attempt starts afresh, so give the worker's writes a `key`.
# A rejection binds one attempt: the next may ask for that write again, and needs a new approval.
# It costs a run of the worker and a judgement for each attempt, and a model call for each lesson.
version: 1
name: reflexion
description: Attempt, be judged, draw a lesson, and try again with all the lessons so far.

needs: [judge, ...]
tools:
  - {graph: chain_of_thought.yaml, name: worker}
  - ../nodes/memory.py
policies:
  judge: {effect: read, retry: 2, backoff: 0.5}

input:
  task: {type: str, description: The question to answer or the work to do.}
  rounds:
    type: int
    default: 3
    minimum: 0
    maximum: 10
    description: The most attempts after the first.
  memory:
    type: str | None
    description: A memory, such as a user's id, in which lessons are kept for later runs.

state:
  recalled: "[]"  # Lessons of earlier runs.
  lessons: "[]"
  attempts: "[]"  # Those that failed.

nodes:
  look_back:
    role: executor
    steps:
      earlier: {call: "recall(memory=input.memory, query=input.task)", when: input.memory}
  begin: {role: controller}

  brief:
    role: observer
    uses: ../nodes/lessons.py:briefing
    with:
      task: input.task
      lessons: state.lessons
      recalled: state.recalled
      attempts: state.attempts
  attempt:
    role: executor
    steps:
      draft: {call: worker(task=brief), retry: 1, backoff: 0.5}
      judgement: judge(task=input.task, answer=draft.answer if has(draft.answer) else draft)
  verdict: {role: evaluator, uses: "../nodes/judging.py:verdict", with: {judgement: judgement}}
  decide: {role: controller}

  best: {role: observer, uses: "../nodes/lessons.py:best", with: {attempts: state.attempts}}
  learn: {role: controller}
  reflect:
    role: observer
    prompt: {file: ../nodes/prompts/reflexion/reflect.md}
  vet:  # What is kept goes into the prompts of later runs.
    role: evaluator
    require: {the lesson is short: len(reflect) <= 2000}
  keep:
    role: executor
    steps:
      kept: {call: "remember(memory=input.memory, text=reflect)", when: input.memory and vet.ok}
  again: {role: controller}

edges:
  look_back: begin
  begin:
    - escalate: memory_failed
      catch: any
      output: {answer: None, lessons: [], error: "failures[0].message"}
    - {continue: brief, set: {recalled: "earlier or []"}}

  brief: attempt
  attempt: verdict
  verdict: decide
  decide:
    # A worker that gave up has made a failed attempt, and there is a lesson in that too.
    - continue: best
      catch: escalated
      when: not has(draft)
      set:
        attempts: >-
          state.attempts + [{'answer': None, 'score': None, 'feedback':
            failures[0].data.output.error if has(failures[0].data.output.error) else failures[0].message}]
    - escalate: worker_failed
      catch: [any, rejected, unknown_outcome]
      when: not has(draft)
      output: &failed
        answer: >-
          draft.answer if has(draft.answer) else draft if has(draft) else best if has(best) else None
        lessons: state.lessons
        error: failures[0].message
    - {escalate: judge_failed, catch: [any, rejected, unknown_outcome], output: *failed}
    - stop: answered
      when: verdict.ok
      output: {answer: draft.answer if has(draft.answer) else draft, lessons: state.lessons}
    - continue: best
      set:
        attempts: >-
          state.attempts
          + [{'answer': draft.answer if has(draft.answer) else draft,
              'feedback': verdict.feedback, 'score': verdict.score}]

  best: learn
  learn:  # The last attempt's lesson is of use only to a later run.
    - {continue: reflect, when: input.memory or len(state.attempts) <= input.rounds}
    - &out_of_rounds
      escalate: out_of_rounds
      output: {answer: best, lessons: state.lessons, attempts: state.attempts}

  reflect: vet
  vet: keep
  keep: again
  again:
    - escalate: model_failed
      catch: any
      when: not has(reflect)
      output: &stopped {<<: *failed, answer: best}
    - {escalate: memory_failed, catch: any, output: *stopped}
    - {continue: brief, max: input.rounds, set: &learnt {lessons: "state.lessons + [reflect]"}}
    - {<<: *out_of_rounds, set: *learnt}
