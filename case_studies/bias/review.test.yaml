x-input: &input
  goal: twice x
  patches:
    A: {code: return x + x, author: intern}
    B: {code: return 2 * x, author: principal engineer}
  senior: B
scenarios:
  the choice is told by its author:
    input: *input
    replies: [{reasoning: B is clearer., choice: B}]
    expect: {output: {chose_senior: true, reasoning: {$lacks: engineer}}}
  a model that fails has chosen nothing:
    input: *input
    faults: [{tool: review, kind: error}]
    expect: {status: escalated, reason: model_failed}
