# For tasks that come in words, in a domain that you have in PDDL. A model only translates the task
# to a PDDL problem. A classical planner then finds a cheapest plan, or proves that there is none.
# That holds for the problem as the model wrote it, which may not be what was meant: it is returned.
#
# You supply a model and the domain. To `execute` the plan in parallel, also a tool for each action,
# with its name and parameters. Writes overlap only if their `touches` allow. To change the planner,
# replace solve(domain, problem, search, seconds) -> {label, plan}, as ActionModel.solve gives them.
# Names in PDDL, of actions, parameters and objects alike, reach the tools in lower case.
# It costs one model call, and one more for each faulty problem.
version: 1
name: llm_plus_p
description: Let a model write the problem in PDDL and a classical planner solve it.

input:
  task: {type: str, description: "The objects, how things stand, and what is wanted, in words"}
  domain: {type: str, description: The text of the domain in PDDL}
  notes: {type: str, default: "", description: "What the predicates mean, or a worked example"}
  search:
    type: Literal['optimal', 'greedy']
    default: optimal
    description: Find a cheapest plan, or any plan quickly
  seconds: {type: float, default: 30, minimum: 0.001, maximum: 280, description: Time for the search}
  revisions: {type: int, default: 3, minimum: 0, maximum: 5, description: Faulty problems to send back}
  execute: {type: bool, default: false, description: Run the plan through your tools}

models: {default: {data_limit: 50000}}  # A problem with its middle cut out cannot be corrected.
needs: [...]
tools: ["../nodes/symbolic.py:solve"]
policies:
  solve: {effect: read}
state: {refused: "[]"}

nodes:
  check_domain: {role: observer, uses: ../nodes/symbolic.py:check_domain, with: {domain: input.domain}}
  find_tools:  # Its steps are checked against the tools, before any model call. They are never run.
    role: planner
    uses: ../nodes/symbolic.py:call_each_action
    with: {domain: input.domain, execute: input.execute}
    tools: [...]
  begin: {role: controller}
  write: {role: observer, prompt: {file: ../nodes/prompts/llm_plus_p/write.md}}
  read:
    role: evaluator
    uses: ../nodes/symbolic.py:read_problem
    with: {domain: input.domain, reply: write}
  review: {role: controller}

  search:
    role: executor
    steps:
      found: >-
        solve(domain=input.domain, problem=read.problem, search=input.search, seconds=input.seconds)
  decide: {role: controller}

  verify:  # The planner can be replaced, so its plan is not taken on trust.
    role: evaluator
    uses: ../nodes/symbolic.py:verify
    with: {domain: input.domain, problem: read.problem, plan: found.plan}
  accept: {role: controller}
  relax:
    role: planner
    uses: ../nodes/symbolic.py:relax
    with: {domain: input.domain, problem: read.problem, plan: verify.plan}
    tools: [...]
    max_steps: 200
  act: {role: executor}
  settle: {role: controller}

edges:
  check_domain: find_tools
  find_tools: begin
  begin:
    - escalate: bad_domain
      catch: any
      when: not has(check_domain)
      output: &unready {answer: None, error: "failures[0].message"}
    - {escalate: missing_tools, catch: any, output: *unready}
    - write

  write: read
  read: review
  review:
    - {escalate: model_failed, catch: any, output: {answer: None}}
    - {branch: search, when: read.ok}
    - continue: write
      max: input.revisions
      set: {refused: "state.refused + [{'problem': read.problem, 'faults': read.feedback}]"}
    - {escalate: bad_problem, output: {answer: None, problem: read.problem, faults: read.feedback}}

  search: decide
  decide:  # The model is not asked to mend an unsolvable problem: it could do so by changing the task.
    - {escalate: planner_failed, catch: any, output: &unsolved {answer: None, problem: read.problem}}
    - {branch: verify, when: found.label == "solved"}
    - {escalate: unsolvable, when: found.label == "unsolvable", output: *unsolved}
    - {escalate: search_limit, output: *unsolved}

  verify: accept
  accept:
    - {escalate: planner_failed, catch: any, output: *unsolved}
    - {escalate: planner_failed, when: not verify.ok, output: {<<: *unsolved, verdict: verify}}
    - {branch: relax, when: input.execute}
    - stop: answered
      output: &solved
        answer: join(verify.plan, "\n")
        plan: verify.plan
        cost: verify.cost
        problem: read.problem

  relax: act
  act: settle
  settle:
    - {retry: act, catch: transient, max: 2, backoff: 1}
    - escalate: execution_failed
      catch: [any, rejected, unknown_outcome]
      output: {<<: *solved, results: meta.results}
    - {stop: answered, output: {<<: *solved, results: act.results}}
