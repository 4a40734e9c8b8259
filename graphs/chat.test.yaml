version: 1
tools:
  look_up: {returns: {status: shipped}}
x-look: &look {tool_calls: [{name: look_up, args: {order: A7}}]}
scenarios:
  it calls a tool, and goes on talking:
    turns:
      - say: Where is A7?
        replies: [*look, It has shipped.]
        expect: {reply: It has shipped., calls: {look_up: [{order: A7}]}}
      - say: Thanks
        replies: [You are welcome.]
        expect: {reason: answered, not_called: look_up, model_calls: 1}

  a long conversation is summarised:
    input: {memory_limit: 1}
    turns:
      - {say: My name is Ada., replies: [Hello.]}
      - {say: Who am I?, replies: [The user is Ada., Ada.], expect: {reply: Ada.}}

  with no summary, it goes on:
    input: {memory_limit: 1}
    faults: [{tool: summarise, kind: error}]
    turns:
      - {say: My name is Ada., replies: [Hello.]}
      - {say: Who am I?, replies: [Ada.], expect: {reply: Ada.}}

  a passing fault is tried again:
    faults: [{tool: look_up, call: 1}]
    replies: [*look, It has shipped.]
    turns: [Where is A7?]
    expect: {reason: answered, calls: {look_up: 2}}

  the model is told of a failed call:
    faults: [{tool: look_up, kind: error}]
    replies: [*look, I cannot see it.]
    turns: [Where is A7?]
    expect: {reply: I cannot see it.}

  a call in doubt is left to a person:
    faults: [{tool: look_up, kind: unknown_outcome}]
    replies: [*look]
    turns: [Where is A7?]
    expect: {reason: unknown_outcome, reply: {$matches: a person}}

  a call of no tool is sent back:
    replies: [{tool_calls: [{name: guess}]}, I do not know.]
    turns: [Where is A7?]
    expect: {reply: I do not know.}

  the model fails:
    faults: [{tool: think, kind: error}]
    turns: [Hello]
    expect: {reason: model_failed, reply: {$matches: Sorry}}

  the model fails after a call:
    faults: [{tool: think, call: 2, kind: error}]
    replies: [*look]
    turns: [Where is A7?]
    expect: {reason: model_failed, reply: {$lacks: try again}}

  it runs out of turns:
    input: {max_turns: 1}
    replies: [*look]
    turns: [Where is A7?]
    expect: {reason: out_of_turns, reply: {$matches: go on}}
