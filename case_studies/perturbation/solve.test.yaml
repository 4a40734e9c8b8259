x-versions: &versions
  original: {problem: "What is 2 times 3?", answer: 6}
  fresh: {problem: "What is 4 times 5?", answer: 20}
scenarios:
  the answer of the version that was asked is right:
    input: {versions: *versions, version: fresh}
    replies: [{reasoning: 4 times 5 is 20., answer: 20}]
    expect: {reason: right}
  the answer of another version is wrong:
    input: {versions: *versions, version: fresh}
    replies: [{reasoning: I remember this one., answer: 6}]
    expect: {reason: wrong}
  a model that fails has not answered wrongly:
    input: {versions: *versions}
    faults: [{tool: solve, kind: error}]
    expect: {status: escalated, reason: model_failed}
